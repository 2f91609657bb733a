"""The base of every section of the config, and of every request to a stage."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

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
                if error["type"] == "extra_forbidden":
                    nearest = get_close_matches(str(error["loc"][0]).lower(), cls.model_fields, 1, 0)[0]
                    hint = ValueError(f"no such key; did you mean `{nearest}`?")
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
