"""The keys of `[[tool]]`, with which a scenario answers a model's tool calls itself."""

import json
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    WithJsonSchema,
    model_validator,
)

from workbench.common.validation import Strict
from workbench.scenario.keys import fields
from workbench.scenario.templates.filling import braced, names_in


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
        raise ValueError("should be up to 64 letters, digits, _ and -, such as lookup_order")
    return name


def _schema(table: dict[str, object]) -> dict[str, object]:
    if table.get("type") != "object":
        raise ValueError(
            'should be a JSON schema such as { type = "object", properties = { id = { type = '
            '"string" } } }'
        )
    return table


def _as_text(result: object) -> str:
    if isinstance(result, str):
        return result
    return json.dumps(fields.plain(result), ensure_ascii=False)


class Tool(Strict):
    name: Annotated[str, AfterValidator(_name)]
    description: str = ""
    parameters: Annotated[fields.Table, AfterValidator(_schema)] = {
        "type": "object",
        "properties": {},
    }
    result: Annotated[str | None, BeforeValidator(_as_text), WithJsonSchema({})] = None
    command: fields.Text | None = None
    files: fields.Globs = []
    folder: fields.OwnFolder = Field(Path(), exclude=True)

    @property
    def templates(self) -> list[str]:
        return [self.description, self.result or ""]

    def filled(self, fill: Callable[[str], str]) -> "Tool":
        description, result = fill(self.description), self.result and fill(self.result)
        if (description, result) == (self.description, self.result):
            return self
        return self.model_copy(update={"description": description, "result": result})

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.result is None) == (self.command is None):
            raise ValueError("needs either a `result` or a `command`, and not both")
        if names := names_in(self.command or ""):
            raise ValueError(
                f"{braced(names[0])} is not filled in a `command`, where a value could run as "
                "code. Read the call's arguments, which come as JSON on stdin"
            )
        return self


def _each_once(tools: list[Tool]) -> list[Tool]:
    for name, times in Counter(tool.name for tool in tools).items():
        if times > 1:
            raise ValueError(f"{times} tools are named `{name}`. Give each its own name")
    return tools


Tools = Annotated[list[Tool], AfterValidator(_each_once)]
