"""The JSON rules: `is_json`, `json_schema` and path assertions."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationInfo

from workbench.common.text import one_line
from workbench.graders.base import Grader, Output
from workbench.graders.json_text import NotJson, parse
from workbench.scenario import fields
from workbench.scenario.graders import GraderSpec
from workbench.scenario.json_paths import parse_assertion, select
from workbench.store.runs import Check

_KEPT_FAULTS = 20


def _assertions(sources: list[str]) -> list[str]:
    return [parse_assertion(source).source for source in sources]


def _table_or_file(value: object, info: ValidationInfo) -> object:
    if isinstance(value, dict):
        return fields.plain(value)
    return TypeAdapter(fields.File).validate_python(value, context=info.context)


class JsonSpec(GraderSpec):
    selected_by = ("is_json", "json_schema", "json")

    is_json: Literal[True] | None = None
    json_schema: Annotated[Path | dict[str, Any], BeforeValidator(_table_or_file)] | None = None
    assertions: Annotated[fields.Texts, AfterValidator(_assertions)] = Field([], alias="json")

    @property
    def files_read(self) -> list[Path]:
        return [self.json_schema] if isinstance(self.json_schema, Path) else []

    @property
    def wants_field_as_json(self) -> bool:
        # A schema or an assertion must be able to tell "3" from 3.
        return not self.is_json


class JsonGrader(Grader):
    settings_model = JsonSpec

    def __init__(self, spec: JsonSpec) -> None:
        self.spec = spec
        self._assertions = [parse_assertion(each) for each in spec.assertions]
        self._schema = None
        if spec.json_schema is not None:
            # jsonschema is slow to import, and most JSON graders have no schema.
            from workbench.graders.json_schema import Schema

            self._schema = Schema(spec.json_schema)

    async def grade(self, output: Output) -> Check:
        label = self.spec.label
        try:
            faults = await asyncio.to_thread(lambda: [*self._faults(parse(output.text))])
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
        several = self._schema or len(self._assertions) > 1
        rules = list(dict.fromkeys(rule for rule, _ in faults if several))
        return Check(label, "fail" if faults else "pass", detail, rules[:_KEPT_FAULTS])

    def _faults(self, value: Any) -> Iterator[tuple[str, str]]:
        """The rule that was broken, and what was there."""
        for assertion in self._assertions:
            found = select(value, assertion.path)
            if not any(map(assertion.holds_for, found)):
                seen = ", ".join(json.dumps(each, ensure_ascii=False) for each in found[:20])
                yield one_line(assertion.source), f"found {one_line(seen, 120) or 'nothing there'}"
        if self._schema:
            yield from self._schema.faults(value, _KEPT_FAULTS)
