"""How messages list and count things."""

from collections.abc import Iterable

MAX_LISTED = 8


def listed(things: Iterable[object]) -> str:
    """`a, b and c`, cut short when it is long."""
    words = [str(thing) for thing in things]
    if len(words) > MAX_LISTED + 1:
        words[MAX_LISTED:] = [f"{len(words) - MAX_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(texts: Iterable[str]) -> str:
    return listed(f"`{text[:120]}`" for text in texts)


def plural(noun: str) -> str:
    return noun + ("es" if noun.endswith("ch") else "s")


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural(noun)}"
