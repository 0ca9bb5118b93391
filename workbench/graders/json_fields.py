"""The `fields` grader: it compares each field of a JSON reply with its own expected value."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, WithJsonSchema

from workbench.common.text import one_line, shortened
from workbench.graders.answer_text import plain_text
from workbench.graders.base import Grader, Output, unreadable
from workbench.graders.json_text import NotJson, extract, parse
from workbench.graders.written_values import may_be_same_value, puts_day_first, same_value
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.fields import Tolerance
from workbench.scenario.keys.json_paths import parse_path, select
from workbench.scenario.templates.filling import PLACEHOLDER, braced, fill_whole, names_in
from workbench.scenario.templates.values import NULL, Value, as_text, data_of
from workbench.store.runs import Check

_KEPT_CHARS = 200


def _as_table(value: object) -> dict[str, str]:
    """Each field with its expected value. A field in a list expects the column of its name."""
    names = [value] if isinstance(value, str) else value
    if isinstance(names, list) and names and all(isinstance(each, str) for each in names):
        for name in (name for name in names if not PLACEHOLDER.fullmatch(braced(name))):
            raise ValueError(
                f"`{name}` cannot be the name of a column. Say which column it expects, as in "
                f'{{ "{name}" = "{braced("column")}" }}'
            )
        return {name: braced(name) for name in names}
    if not (isinstance(value, dict) and value):
        raise ValueError(
            'should name some fields, as in ["vendor", "total"] or { total = "{{amount}}" }'
        )
    for name in (name for name, each in value.items() if isinstance(each, dict)):
        raise ValueError(f'`{name}` holds a table. Put a nested field in quotes: "{name}.key"')
    return {name: str(Value.of(each)) for name, each in value.items()}


class FieldsSpec(GraderSpec):
    selected_by = SELECTED_BY["fields"]

    fields: Annotated[
        dict[str, str],
        BeforeValidator(_as_table),
        WithJsonSchema({"type": ["string", "array", "object"], "items": {"type": "string"}}),
    ]
    tolerance: Tolerance = 0
    day_first: bool | None = None

    @property
    def templates(self) -> list[str]:
        return [*super().templates, *self.fields.values()]

    @property
    def columns_needed(self) -> tuple[str, ...]:
        return tuple(name for each in self.fields.values() for name in names_in(each))

    @property
    def empty_means_null(self) -> bool:
        return True

    @property
    def wants_field_as_json(self) -> bool:
        return True

    def expected_fields(self, values: Mapping[str, str]) -> dict[str, str]:
        return {name: _shown(fill_whole(each, values)) for name, each in self.fields.items()}

    def among(self, rows: Iterable[Mapping[str, str]]) -> Self:
        cells = (row.get(name, "") for row in rows for name in self.columns_needed)
        if self.day_first is not None or (order := puts_day_first(cells)) is None:
            return self
        return self.model_copy(update={"day_first": order})


class FieldsGrader(Grader):
    settings_model = FieldsSpec
    spec: FieldsSpec

    def __init__(self, spec: FieldsSpec) -> None:
        self.spec = spec

    @property
    def needs_whole_reply(self) -> bool:
        return False  # JSON that was cut does not parse.

    async def grade(self, output: Output) -> Check:
        return await asyncio.to_thread(check_fields, self.spec, output.text, output.vars)


def check_fields(spec: FieldsSpec, reply: str, values: Mapping[str, str]) -> Check:
    """A check with one part for each field. A reply with no JSON object fails them all."""
    wanted = {name: fill_whole(each, values) for name, each in spec.fields.items()}
    try:
        found = parse(extract(reply), numbers_as_written=True)
        if not isinstance(found, dict):
            raise NotJson("the JSON is not an object")
        parts = [_check_field(spec, name, each, found) for name, each in wanted.items()]
    except NotJson as error:
        return unreadable(spec, values, str(error))
    except RecursionError:
        return unreadable(spec, values, "JSON nested too deeply to read")
    detail = "; ".join(f"{x.grader}: {x.detail}" for x in parts if x.outcome == "fail")
    share = sum(each.outcome == "pass" for each in parts) / len(parts)
    return Check(spec.label, "pass" if share == 1 else "fail", detail, score=share, parts=parts)


def _check_field(spec: FieldsSpec, name: str, cell: str, reply: dict[str, Any]) -> Check:
    found, expected = _found(name, reply), _shown(cell)
    value = found[0] if found else None
    wanted = _expected_in(cell)
    # `split` makes a list of every cell, even of one whose field holds a single value.
    if spec.split and isinstance(wanted, list) and len(wanted) == 1 and not isinstance(value, list):
        wanted = wanted[0]
    if _same(wanted, value, spec):
        return Check(name, "pass", expected=expected, given=expected)
    given = (
        None if not found else NULL if value is None else shortened(Value.of(value), _KEPT_CHARS)
    )
    said = "there is no such field" if given is None else f"got `{one_line(given, 60)}`"
    detail = f"expected `{one_line(expected, 60)}`, but {said}"
    alike = may_be_same_value(expected, given or "", spec.day_first)
    return Check(name, "fail", detail, expected=expected, given=given, in_other_form=alike)


def _shown(cell: str) -> str:
    return shortened(cell.strip(), _KEPT_CHARS) or NULL


def _found(name: str, reply: dict[str, Any]) -> list[Any]:
    """The value of the key of that name, or else of that path. It is empty if there is none."""
    if name in reply:
        return [reply[name]]
    try:
        path = parse_path(name)
    except ValueError:
        return []
    found = select(reply, path)
    return [found] if found and None in path else found


def _expected_in(cell: str) -> Any:
    """What a cell stands for. In a CSV file, null, a list and an object are all written as text."""
    if not isinstance(data := data_of(cell), str):
        return data
    if data.strip() in ("", NULL):
        return None
    with suppress(NotJson):
        if data.lstrip().startswith(("[", "{")):
            return parse(data, numbers_as_written=True)
    return data


def _same(wanted: Any, value: Any, spec: FieldsSpec) -> bool:
    """Compares amounts and dates by value, and other texts as `answer` does."""
    if isinstance(wanted, dict) and isinstance(value, dict):
        return all(_same(wanted.get(key), value.get(key), spec) for key in wanted | value)
    if isinstance(wanted, list) and isinstance(value, list):
        pairs = zip(wanted, value, strict=False)
        return len(wanted) == len(value) and all(_same(*pair, spec) for pair in pairs)
    if any(each is None or isinstance(each, list | dict) for each in (wanted, value)):
        return wanted is value
    one, other = as_text(wanted), as_text(value)
    if same_value(one, other, spec.tolerance, spec.day_first):
        return True
    return plain_text(one) == plain_text(other)
