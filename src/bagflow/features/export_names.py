"""What TRIDENT and STAMP call each encoder. They find features by these names, and assume their width."""

from typing import Literal, NamedTuple

Tool = Literal["trident", "stamp"]


class Names(NamedTuple):
    width: int
    bagflow: str | None
    trident: str | None
    stamp: str | None


ENCODERS = [
    Names(1024, "resnet50", "resnet50", None),
    Names(1024, "uni", "uni_v1", "uni"),
    Names(1536, "uni2", "uni_v2", "uni2"),
    Names(2560, "virchow", "virchow", "virchow-full"),
    Names(1280, None, None, "virchow"),
    Names(2560, "virchow2", "virchow2", None),
    Names(1280, None, None, "virchow2"),
    Names(1536, "h-optimus-0", "hoptimus0", "h-optimus-0"),
    Names(1536, "h-optimus-1", "hoptimus1", "h-optimus-1"),
    Names(1536, "prov-gigapath", "gigapath", "gigapath"),
    Names(768, "phikon", "phikon", None),
    Names(1024, "phikon-v2", "phikon_v2", None),
    Names(768, "h0-mini", "h0-mini", None),
    Names(1536, None, "midnight12k", None),
    Names(768, None, "conch_v15", "conch1_5"),
    Names(512, None, "conch_v1", "conch"),
]


def exported_name(tool: Tool, name: str, width: int) -> str:
    """Return the tool's name for these features. A name that means other features to it gains a suffix.

    >>> exported_name("stamp", "virchow2", 2560)
    'virchow2-full'
    """
    name = name.partition("@")[0]  # without a pinned revision
    theirs = {getattr(names, tool): names.width for names in ENCODERS}
    for names in ENCODERS:
        if names.width == width and name in names and getattr(names, tool):
            return str(getattr(names, tool))
    if theirs.get(name, width) == width:
        return name
    return f"{name}-full" if width == 2 * theirs[name] else f"{name}-{width}"
