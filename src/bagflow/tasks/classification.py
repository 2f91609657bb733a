"""Predicting one of several classes."""

from bagflow.utils.settings import Settings


class Classification(Settings):
    """The labels in their one order: the negative class first, the positive last, the rest by name."""

    names: tuple[str, ...]
    negative: str | None = None
    positive: str | None = None
