"""The JSON rules: `is_json`, `json_schema` and path assertions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo

from workbench.common.text import one_line, read_text
from workbench.graders.base import Grader, Output
from workbench.graders.json_text import NotJson, parse
from workbench.graders.normal_form import normal_json
from workbench.graders.patterns import PatternRunner
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.keys.json_paths import Assertion, parse_assertion, select
from workbench.scenario.templates.filling import braced, names_in
from workbench.scenario.templates.values import as_json
from workbench.store.runs import Check

if TYPE_CHECKING:
    from workbench.graders.json_schema import Schema

_KEPT_FAULTS = 20


def checked_assertions(sources: list[str]) -> list[str]:
    return [parse_assertion(source).source for source in sources]


def _table_or_file(value: object, info: ValidationInfo) -> object:
    if isinstance(value, dict):
        return fields.plain(value)
    return TypeAdapter(fields.File).validate_python(value, context=info.context)


class JsonSpec(GraderSpec):
    selected_by = SELECTED_BY["json"]

    is_json: Literal[True] | None = None
    json_schema: Annotated[Path | dict[str, Any], BeforeValidator(_table_or_file)] | None = None
    assertions: Annotated[fields.Texts, AfterValidator(checked_assertions)] = Field(
        [], alias="json"
    )

    @property
    def files_read(self) -> list[Path]:
        return [self.json_schema] if isinstance(self.json_schema, Path) else []

    @property
    def wants_field_as_json(self) -> bool:
        # A schema or an assertion must be able to tell "3" from 3.
        return not self.is_json

    @cached_property
    def parsed_assertions(self) -> list[Assertion]:
        return [parse_assertion(each) for each in self.assertions]

    @property
    def templates(self) -> list[str]:
        return [*super().templates, *self.assertions]

    @property
    def names_compared(self) -> list[str]:
        return [name for each in self.parsed_assertions for name in each.names_compared]

    def check_values(self, values: Mapping[str, str]) -> None:
        if not self.empty_names(values):
            for assertion in self.parsed_assertions:
                assertion.filled(values)

    def unfilled(self, values: Mapping[str, str]) -> list[tuple[str, str]]:
        schema = self.json_schema
        text = read_text(schema) if isinstance(schema, Path) else as_json(schema)
        return [
            (x, f"does not fill in {braced(x)} in its schema. Use a `json` assertion for that.")
            for x in names_in(text)
            if x in values
        ]


class JsonGrader(Grader):
    settings_model = JsonSpec
    spec: JsonSpec

    def __init__(self, spec: JsonSpec) -> None:
        self.spec = spec
        self._patterns = PatternRunner()
        self._schema = None
        if spec.json_schema is not None:
            # jsonschema is slow to import, and most JSON graders have no schema.
            from workbench.graders.json_schema import Schema

            self._schema = Schema(spec.json_schema)

    @property
    def needs_whole_reply(self) -> bool:
        return False  # JSON that was cut does not parse.

    async def grade(self, output: Output) -> Check:
        label = self.spec.label
        assertions = [each.filled(output.vars) for each in self.spec.parsed_assertions]
        check = partial(_faults, assertions, self._schema, output.text)
        try:
            faults = await self._patterns.run(check, output.workspace)
        except NotJson as error:
            detail = str(error)
            if "```" in output.text:
                detail += ". To look inside a fenced block, set `extract_json = true`."
            return Check(label, "fail", detail)
        except TimeoutError:
            return Check(label, "error", "A `pattern` in the schema took too long. Simplify it.")
        except RecursionError:
            return Check(label, "error", "The JSON or the schema is nested too deeply to check.")
        detail = "; ".join(f"{rule}: {seen}" for rule, seen in faults[:_KEPT_FAULTS])
        # A lone assertion is counted under the grader's own name.
        several = self._schema or len(assertions) > 1
        rules = list(dict.fromkeys(rule for rule, _ in faults if several))
        return Check(label, "fail" if faults else "pass", detail, rules[:_KEPT_FAULTS])


def _faults(
    assertions: list[Assertion], schema: "Schema | None", text: str, seconds: float
) -> list[tuple[str, str]]:
    """Each rule that was broken, and what was there."""
    value = parse(text)
    if assertions or schema:
        value = normal_json(value)
    faults = []
    for assertion in map(in_normal_form, assertions):
        found = select(value, assertion.path)
        if not any(map(assertion.holds_for, found)):
            seen = one_line(", ".join(map(as_json, found[:20])), 120) or "nothing there"
            if names_in(assertion.source):
                seen += f", and the rule's value is {one_line(as_json(assertion.literal), 120)}"
            faults.append((one_line(assertion.source), f"found {seen}"))
    if schema:
        faults += schema.faults(value, _KEPT_FAULTS, seconds)
    return faults


def in_normal_form(assertion: Assertion) -> Assertion:
    path = tuple(map(normal_json, assertion.path))
    return replace(assertion, path=path, literal=normal_json(assertion.literal))
