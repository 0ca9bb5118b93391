"""The keys of one grader."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from workbench.common.text import one_line
from workbench.scenario import fields
from workbench.scenario.json_paths import parse_assertion, parse_path
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import ModelSettings, settings_model

GraderKind = Literal["text", "json", "command", "python", "judge"]

_MODEL_KEYS = set(ModelSettings.model_fields) - {"folder"}
# Per kind: the keys that make a grader that kind, and the options that go with them.
_KINDS: dict[GraderKind, tuple[tuple[str, ...], set[str]]] = {
    "text": (
        ("contains", "not_contains", "matches", "not_matches", "min_length", "max_length"),
        {"at_least", "at_most", "ignore_case"},
    ),
    "json": (("is_json", "json_schema", "json"), set()),
    "command": (("command",), {"files", "timeout_s"}),
    "python": (("python",), {"function", "files", "timeout_s"}),
    "judge": (("judge",), {"threshold", "min_accuracy", "timeout_s", *_MODEL_KEYS}),
}
_ALWAYS = {"name", "field", "extract_json", "should_pass", "should_fail"}


def _path(source: str) -> str:
    parse_path(source)
    return source


def _assertions(sources: list[str]) -> list[str]:
    return [parse_assertion(source).source for source in sources]


def _table_or_file(value: object, info: ValidationInfo) -> object:
    if isinstance(value, dict):
        return fields.plain(value)
    return TypeAdapter(fields.File).validate_python(value, context=info.context)


class GraderSpec(ModelSettings):
    name: fields.Text | None = None
    field: Annotated[fields.Text, AfterValidator(_path)] | None = None
    extract_json: bool = False
    should_pass: fields.Globs = []
    should_fail: fields.Globs = []

    contains: fields.Texts = []
    not_contains: fields.Texts = []
    matches: fields.Patterns = []
    not_matches: fields.Patterns = []
    min_length: fields.Whole | None = None
    max_length: fields.Whole | None = None
    at_least: fields.Whole | None = None
    at_most: fields.Whole | None = None
    ignore_case: bool = False

    is_json: Literal[True] | None = None
    json_schema: Annotated[Path | dict[str, Any], BeforeValidator(_table_or_file)] | None = None
    assertions: Annotated[fields.Texts, AfterValidator(_assertions)] = Field([], alias="json")

    command: fields.Text | None = None
    python: fields.File | None = None
    function: fields.Text | None = None
    files: fields.Globs = []
    timeout_s: fields.Seconds = 120.0

    judge: fields.File | None = None
    threshold: Annotated[int, Field(ge=2, le=5)] | None = None
    min_accuracy: Annotated[fields.Number, Field(ge=0.9, le=1)] = 0.9

    @property
    def keys(self) -> set[str]:
        return {"json" if key == "assertions" else key for key in self.model_fields_set}

    @property
    def kind(self) -> str:
        return next(kind for kind, (own, _) in _KINDS.items() if self.keys & set(own))

    @property
    def narrows(self) -> bool:
        """Whether it grades only a part of the text."""
        return bool(self.field or self.extract_json)

    @property
    def label(self) -> str:
        """Its name, or else its first rule."""
        if self.name:
            return self.name
        key = next(key for own, _ in _KINDS.values() for key in own if key in self.keys)
        value = self.assertions if key == "json" else getattr(self, key)
        if isinstance(value, list):
            value = ", ".join(value)
        bare = value is True or isinstance(value, dict)
        rule = key if bare else f"{key} {self.function or getattr(value, 'name', value)}"
        return one_line(f"{self.field}: {rule}" if self.field else rule, 60)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [(own, rest) for own, rest in _KINDS.values() if self.keys & set(own)]
        if not kinds:
            names = ", ".join(key for own, _ in _KINDS.values() for key in own)
            raise ValueError(f"checks nothing. Give it one of: {names}")
        own, options = kinds[0]
        first = min(self.keys & set(own))
        if stray := sorted(self.keys - {*own, *options, *_ALWAYS}):
            raise ValueError(
                f"`{stray[0]}` does not go with `{first}`. Remove it, or make two graders"
            )
        for key in self.keys & set(own):
            if getattr(self, "assertions" if key == "json" else key) == []:
                raise ValueError(f"`{key}` is empty, so it checks nothing. Fill it or remove it")
        return self

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        if self.keys & {"at_least", "at_most"} and not (self.contains or self.matches):
            raise ValueError("`at_least` and `at_most` count for `contains` or `matches`. Add one")
        for low, high in (("at_least", "at_most"), ("min_length", "max_length")):
            if {low, high} <= self.keys and getattr(self, low) > getattr(self, high):
                raise ValueError(f"`{low}` is above `{high}`, so nothing can pass. Swap them")
        return self

    @model_validator(mode="after")
    def _judge_has_a_model(self) -> Self:
        if not self.judge:
            return self
        if not self.model:
            raise ValueError("a judge takes no setting from the arms. Give it its own `model`")
        if not runner_class(self.runner).can_judge:
            raise ValueError("a judge is a model. To grade with a program, use a `command` grader")
        if unread := sorted(
            self.keys & _MODEL_KEYS - settings_model(self.runner).model_fields.keys()
        ):
            raise ValueError(f"the {self.runner} runner does not use `{unread[0]}`. Remove it")
        return self
