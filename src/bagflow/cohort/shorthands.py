"""Types for the config's values that accept the short ways in which people write them in YAML."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field


def _as_text(given: Any) -> Any:
    """YAML reads `yes` and `no` as booleans. As text, they match a table's yes/no and true/false alike."""
    return ("yes" if given else "no") if isinstance(given, bool) else given


def as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _as_classes(given: Any) -> Any:
    """`[G1, G2]` is short for `{G1: G1, G2: G2}`."""
    return {str(_as_text(name)): name for name in given} if isinstance(given, list | tuple) else given


def _as_pattern(given: Any) -> re.Pattern[str]:
    try:
        return given if isinstance(given, re.Pattern) else re.compile(str(given))
    except re.error as error:
        raise ValueError(f"it is not a regular expression: {error}") from None


def short_for(key: str) -> BeforeValidator:
    """Let a section be written as the value of its main key alone."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str | int | Path) else given)


ClassName = Annotated[str, BeforeValidator(_as_text)]
Value = Annotated[str, BeforeValidator(lambda given: "" if given is None else _as_text(given))]
Values = Annotated[list[Value], BeforeValidator(as_list)]
Wanted = Annotated[Values, BeforeValidator(lambda given: [None] if given is None else given)]
"""The values that a row is kept or dropped for. None stands for any missing value."""
Headings = Annotated[list[str], BeforeValidator(as_list)]
Classes = Annotated[dict[ClassName, Values], BeforeValidator(_as_classes)]
Pattern = Annotated[re.Pattern[str], BeforeValidator(_as_pattern)]
Share = Annotated[float, Field(gt=0, lt=1)]
