"""config/config.yaml and its schema, written from the model. `make config` runs this."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml
from pydantic import BaseModel

from bagflow.config import Config


def commented(config: Config) -> str:
    """Every key with its value, under its explanation."""
    return "\n".join(_lines(config, indent="")).lstrip() + "\n"


def schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=2, ensure_ascii=False) + "\n"


def _lines(section: BaseModel, indent: str) -> Iterator[str]:
    plain = section.model_dump(mode="json")
    for key, field in type(section).model_fields.items():
        if not indent:
            yield ""
        comment = f"{indent}# "
        yield from textwrap.wrap(
            field.description or "", 110, initial_indent=comment, subsequent_indent=comment
        )
        if isinstance(value := getattr(section, key), BaseModel):
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        else:
            flow = yaml.safe_dump([plain[key]], default_flow_style=True, width=100).strip()[1:-1]
            yield textwrap.indent(f"{key}: {flow}", indent)


if __name__ == "__main__":
    Path("config/config.yaml").write_text(commented(Config()), encoding="utf-8")
    Path("workflow/schemas/config.schema.json").write_text(schema(), encoding="utf-8")
