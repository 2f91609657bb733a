"""What the names of an annotation's classes mean."""

import re
from collections.abc import Collection

from bagflow.utils.wording import quoted

# Camelyon16 calls its tumours `_0` and `_1`, and its exclusions `_2`.
EXCLUSION = re.compile(r"exclu(de|ded|sions?)|ignored?\*?|holes?|art[ei]facts?|_2")
LESION = re.compile(
    r"\b(tumou?r|lesion|cancer|malignan|(micro|macro)?metasta|neoplas|invasive|[dl]cis\b|in situ|gleason)"
    r"|carcinoma|sarcoma|melanoma|lymphoma|^[01]$"
)
HEALTHY = re.compile(
    r"^(normal|benign|healthy|stroma)\b|^negative$|^(non?|not) ?(tumou?r|cancer|neoplas|malignan|lesion"
    r"|metasta|carcinoma)|\b(tumou?r|cancer) free\b"
)
OTHER_TISSUE = re.compile(
    r"\b(necro|stroma\b|bed\b|margin|border|front\b|immune|lymphocyt|inflamm|fat\b|adipos|blood|vessel|muscle"
    r"|mucin\b|background|fold|blur|ink\b|pen\b)(?!.*(oma|cancer)$)|\b(peri ?tumo|adjacent)"
    r"|^(whole )?(tissue|region|roi|other|section|slide|core)s?( ?\d+)?$"
)


def is_exclusion(name: str) -> bool:
    return bool(EXCLUSION.fullmatch(name.strip().casefold()))


def is_healthy(name: str) -> bool:
    """Tell whether the class says that there is no lesion in its area."""
    return bool(HEALTHY.search(_words(name)))


def lesion_classes(present: Collection[str], named: Collection[str]) -> set[str]:
    """Choose which of a file's classes outline the lesion. Raises ValueError rather than guess.

    `named` are the config's `lesion_classes`. Shapes that have no class are under the empty name.
    """
    if set(present) == {""}:
        return {""}
    if named:
        wanted = set(map(_words, named))
        # QuPath's `Tumor: Positive` is a kind of `Tumor`.
        return {name for name in present if {_words(name), _words(name.partition(":")[0])} & wanted}
    candidates = {name for name in present if not (is_healthy(name) or OTHER_TISSUE.search(_words(name)))}
    if recognised := {name for name in candidates if LESION.search(_words(name)) and not name.isdigit()}:
        return recognised
    if all(map(is_healthy, present)) or (candidates and len(present) == 1):
        return candidates
    names = quoted(name or "no class" for name in sorted(present))
    raise UnknownLesionError(f"it is not clear which of its classes, {names}, is the lesion")


class UnknownLesionError(ValueError):
    """A file that can be read, but whose lesion has to be named."""


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()
