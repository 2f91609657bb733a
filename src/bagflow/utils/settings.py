"""The base of every section of the config, and of every request to a stage."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, ValidationError, model_validator

from bagflow.utils.files import atomic_write


class Settings(BaseModel):
    """Immutable and strict about its keys. A field's docstring is its comment in config.yaml."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )

    @model_validator(mode="wrap")
    @classmethod
    def _name_the_nearest_key(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(given)
        except ValidationError as failure:
            errors: list[Any] = failure.errors()
            for error in errors:
                if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
                    hint = ValueError(_unknown_key(str(error["loc"][0]), cls))
                    error |= {"type": "value_error", "ctx": {"error": hint}}
                elif error["type"] == "path_type":  # pydantic cannot rebuild this one from its name
                    error |= {"type": "value_error", "ctx": {"error": ValueError("give one path, as text")}}
            raise ValidationError.from_exception_data(cls.__name__, errors) from None

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft:
            draft.write_text(self.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


def _unknown_key(key: str, section: type[BaseModel]) -> str:
    homes = [name for name, field in section.model_fields.items() if key in _keys_inside(field.annotation)]
    nearest = get_close_matches(key.lower(), section.model_fields, 1, 0.7)
    hints = [f"did you mean `{name}`?" for name in nearest]
    hints += [f"it belongs inside {' or '.join(f'`{home}`' for home in homes)}."] if homes else []
    return f"no such key; {' If not, '.join(hints)}" if hints else "no such key. Correct or remove it."


def _keys_inside(annotation: Any) -> Iterator[str]:
    yield from getattr(annotation, "model_fields", ())
    for part in get_args(annotation):
        yield from _keys_inside(part)
