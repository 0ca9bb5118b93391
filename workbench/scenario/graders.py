"""The keys that every grader has, and how a table in a file finds its kind of grader."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    GetJsonSchemaHandler,
    ValidationInfo,
    create_model,
    model_validator,
)
from pydantic.fields import FieldInfo
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, ValidationError

from workbench.common.text import one_line
from workbench.common.validation import Strict
from workbench.evidence.design import Outcome
from workbench.scenario.expected import as_expected, part_of, split_up
from workbench.scenario.grader_table import GRADERS, SELECTED_BY
from workbench.scenario.keys import fields
from workbench.scenario.keys.json_paths import parse_path
from workbench.scenario.templates.filling import names_in
from workbench.scenario.templates.values import is_null

Weight = Annotated[fields.Number, Field(gt=0, le=10**6)]


def _path(source: str) -> str:
    parse_path(source)
    return source


class Copier(Protocol):
    """What a grader is copied into a new scenario with. `writing.new_files.NewFiles` is one."""

    def table(self, table: BaseModel) -> dict[str, Any]: ...

    def copy_beside(self, source: Path) -> None: ...


class GraderSpec(Strict):
    """One grader's settings. Each kind subclasses it, to add its keys and say what it does."""

    # A table with any of these keys is a grader of this kind.
    selected_by: ClassVar[tuple[str, ...]] = ()
    # It runs a program, which `isolate` must confine.
    runs_program: ClassVar[bool] = False
    # It asks a model, so it costs money and must be calibrated.
    asks_model: ClassVar[bool] = False
    # It grades the run's steps and not its reply, so the runner must have some.
    needs_steps: ClassVar[bool] = False

    name: fields.Text | None = None
    field: Annotated[fields.Text, AfterValidator(_path)] | None = None
    extract_json: bool = False
    split: fields.Text | None = None
    expected_pattern: fields.Pattern | None = None
    weight: Weight = 1.0
    should_pass: fields.Globs = []
    should_fail: fields.Globs = []

    @property
    def files_read(self) -> list[Path]:
        """The files that it reads as it grades."""
        return []

    @property
    def scripts(self) -> list[Path]:
        """Scripts that it is seen to run, even if no key lists them. A batch watches them too."""
        return []

    @property
    def files_beside(self) -> list[Path]:
        """Files and folders that no key names, but that a copy of the grader needs."""
        return []

    @property
    def reads_all_values(self) -> bool:
        """Whether it may read any of the case's values, even one that no prompt uses."""
        return False

    @property
    def templates(self) -> list[str]:
        """The texts whose {{names}} it fills in as it grades, with the run's own values."""
        return [self.field] if self.field else []

    @cached_property
    def names_used(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for text in self.templates for name in names_in(text)))

    @property
    def columns_needed(self) -> tuple[str, ...]:
        """The names that a file of rows must give, because no one could mean them literally."""
        return ()

    @property
    def names_searched_for(self) -> list[str]:
        """The names whose values it looks for in the reply, item by item if one is a list."""
        return []

    @property
    def names_wanted(self) -> Sequence[str]:
        """The names whose values a reply must give in order to pass."""
        return self.columns_needed

    @property
    def names_compared(self) -> Collection[str]:
        """The names whose values it compares with what the reply has. These may be null."""
        return self.columns_needed

    @property
    def empty_means_null(self) -> bool:
        """Whether an empty value expects null, as a CSV file has no other way to say it."""
        return bool(self.field)

    def own_values(self, values: Mapping[str, str]) -> Mapping[str, str]:
        """A case's values as its rules read them, which all that follows takes.

        Raises TemplateError if `expected_pattern` finds nothing.
        """
        own, compared = dict(values), self.names_compared
        for name in (name for name in self._names_in_rules if name in values):
            value = as_expected(
                values[name], compared=name in compared, empty_is_null=self.empty_means_null
            )
            if value.strip() and not is_null(value):
                if self.expected_pattern:
                    value = part_of(name, value, self.expected_pattern)
                if self.split:
                    value = split_up(value, self.split)
            own[name] = value
        return own

    @cached_property
    def _names_in_rules(self) -> list[str]:
        return [name for name in self.names_used if name not in names_in(self.field or "")]

    def among(self, rows: Iterable[Mapping[str, str]]) -> Self:
        """Itself, with whatever it learns from the values of all the rows that it will grade."""
        return self

    def grades_otherwise_now(self, values: Mapping[str, str]) -> bool:
        """Whether earlier releases may have graded these values wrongly, so findings are stale."""
        read = (
            (
                values[x],
                as_expected(
                    values[x],
                    compared=x in self.names_compared,
                    empty_is_null=self.empty_means_null,
                ),
            )
            for x in self._names_in_rules
            if x in values
        )
        return any(written != expected for written, expected in read)

    def empty_names(self, values: Mapping[str, str]) -> list[str]:
        """The names whose values give it nothing to check against."""
        return [name for name in self.names_used if name in values and not values[name].strip()]

    def check_values(self, values: Mapping[str, str]) -> None:
        """Raises TemplateError if it cannot work with these values."""

    def unfilled(self, values: Mapping[str, str]) -> list[tuple[str, str]]:
        """Each {{name}} that it leaves as typed, and the rest of a sentence about the grader."""
        return []

    @property
    def doubt_as_a_score(self) -> str | None:
        """A warning for a case that measures scores, as the rest of a sentence about it."""
        return None

    def expected(self, values: Mapping[str, str]) -> str | None:
        """The answer that it expects with these values, if it compares the reply with one."""
        return None

    def accepted(self, values: Mapping[str, str]) -> list[str]:
        """The texts that a passing reply is, or holds, with these values."""
        return list(self.expected_fields(values).values())

    def expected_fields(self, values: Mapping[str, str]) -> dict[str, str]:
        """Each field that is a check of its own, and the value that it expects."""
        return {}

    @property
    def tools_named(self) -> list[str]:
        """The tools that it looks for. A batch warns of one that no run was offered."""
        return []

    @property
    def key_variables(self) -> list[str]:
        """The environment variables that hold its API keys."""
        return []

    @property
    def passed_variables(self) -> list[str]:
        """The variables that its program must be given."""
        return []

    @property
    def wants_field_as_json(self) -> bool:
        """Whether a `field` that holds a string reaches it as JSON, with its quotes."""
        return False

    @property
    def examples(self) -> dict[Outcome, list[Path]]:
        """The files that it should pass, and those that it should fail."""
        return {"pass": self.should_pass, "fail": self.should_fail}

    @property
    def narrows(self) -> bool:
        """Whether it grades only a part of the text."""
        return bool(self.field or self.extract_json)

    @property
    def label(self) -> str:
        """Its name, or else its first rule."""
        if self.name:
            return self.name
        return one_line(f"{self.field}: {self.first_rule}" if self.field else self.first_rule, 60)

    @property
    def first_rule(self) -> str:
        """Such as `contains a, b`."""
        key, value = next(self._rules())
        if value is True or isinstance(value, dict):
            return key
        if isinstance(value, list):
            return f"{key} {', '.join(map(str, value))}"
        return f"{key} {value.name if isinstance(value, Path) else value}"

    def as_table(self, to: Copier) -> dict[str, Any]:
        """Its keys, to write in another scenario. Raises SetupError if TOML cannot say it."""
        return to.table(self)

    def grader_class(self) -> Any:
        """The class that grades with these settings. A kind outside the table overrides this."""
        return next(grader for model, grader in _kinds(self.selected_by) if model is type(self))

    @classmethod
    def known_keys(cls) -> dict[str, FieldInfo]:
        """The keys to suggest for a misspelt one. The base class offers those of every kind."""
        if cls is GraderSpec:
            return {key: x for model, _ in _kinds() for key, x in model.known_keys().items()}
        return super().known_keys()

    @classmethod
    def __get_pydantic_json_schema__(
        cls, _: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        """Describes a grader to editors as one table, in which every kind's keys are optional."""
        keys: dict[str, Any] = {
            name: (Annotated[each.annotation, each], None if each.is_required() else each.default)
            for model, _ in _kinds()
            for name, each in model.model_fields.items()
        }
        every_kind = create_model("GraderSpec", __base__=Strict, **keys)
        every_kind.model_rebuild()
        return handler(every_kind.__pydantic_core_schema__)

    def _rules(self) -> Iterator[tuple[str, Any]]:
        """The selecting keys that were given, with their values."""
        attributes, given = _attributes(type(self)), self.model_fields_set
        for key in self.selected_by:
            if attributes[key] in given:
                yield key, getattr(self, attributes[key])

    @model_validator(mode="after")
    def _no_empty_rule(self) -> Self:
        for key, value in self._rules():
            if value == []:
                raise ValueError(f"`{key}` is empty, so it checks nothing. Fill it or remove it")
        for key in (key for key in ("split", "expected_pattern") if getattr(self, key)):
            if self.asks_model or self.runs_program:
                raise ValueError(
                    f"`{key}` is for rules. A judge or a program reads the whole value"
                )
            if not self._names_in_rules:
                raise ValueError(
                    f"`{key}` acts on a {{{{name}}}}, and this grader's rules have none"
                )
        return self


@cache
def _attributes(model: type[GraderSpec]) -> dict[str, str]:
    """The attribute that holds each key of a file."""
    return {each.alias or name: name for name, each in model.model_fields.items()}


def _kinds(keys: Collection[str] = ()) -> Iterator[tuple[type[GraderSpec], Any]]:
    """Each settings model with its grader's class. With keys, only those that they may select."""
    for name, place in GRADERS.items():
        if keys and name in SELECTED_BY and set(keys).isdisjoint(SELECTED_BY[name]):
            continue
        grader = resolve_name(place)
        yield grader.settings_model or _model_without_settings(name), grader


@cache
def _model_without_settings(name: str) -> type[GraderSpec]:
    """A model for a grader that has none. Its only key is its name, as in `upper = true`."""
    only_key: dict[str, Any] = {name: (Literal[True] | None, None)}
    model: type[GraderSpec] = create_model(name, __base__=GraderSpec, **only_key)
    model.selected_by = (name,)
    return model


def _as_its_kind(table: object, info: ValidationInfo) -> object:
    if not isinstance(table, dict):
        return table
    model = next((model for model, _ in _kinds(table) if table.keys() & model.selected_by), None)
    if model and table.keys() <= model.known_keys().keys():
        return model.model_validate(table, context=info.context)
    if unknown := [key for key in table if key not in GraderSpec.known_keys()]:
        raise ValidationError.from_exception_data(
            "grader", [{"type": "extra_forbidden", "loc": (key,), "input": key} for key in unknown]
        )
    if not model:
        keys = ", ".join(key for model, _ in _kinds() for key in model.selected_by)
        raise ValueError(f"checks nothing. Give it one of: {keys}")
    stray, own = min(table.keys() - model.known_keys()), min(table.keys() & model.selected_by)
    raise ValueError(f"`{stray}` does not go with `{own}`. Remove it, or make two graders")


# A grader in a file. It is read as the subclass that its keys select.
AnyGrader = Annotated[GraderSpec, BeforeValidator(_as_its_kind)]
