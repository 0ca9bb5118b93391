"""The `answer` grader: it passes a reply whose one answer is the expected one."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Self

from pydantic import BeforeValidator, WithJsonSchema

from workbench.common.text import one_line, shortened
from workbench.graders.answer_text import accepted_in, labels_of, mark, question_in
from workbench.graders.base import Grader, Output
from workbench.graders.written_values import may_be_same_value, puts_day_first
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.templates.filling import fill_whole, names_in
from workbench.scenario.templates.values import NULL, Value, is_null
from workbench.store.runs import NO_CLEAR_ANSWER, Check

_KEPT_CHARS = 200


def _as_texts(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(isinstance(each, list | dict) for each in items):
        raise ValueError("should be one answer or a list of them. For JSON, use `fields`")
    texts = [str(Value.of(each)) for each in items]
    if not all(map(str.strip, texts)):
        raise ValueError("should not be empty")
    return texts


_Answers = Annotated[
    list[str],
    BeforeValidator(_as_texts),
    WithJsonSchema({"type": ["string", "number", "boolean", "array"]}),
]


class AnswerSpec(GraderSpec):
    selected_by = SELECTED_BY["answer"]

    answer: _Answers
    choices: fields.Texts = []
    tolerance: fields.Tolerance = 0
    day_first: bool | None = None

    @property
    def templates(self) -> list[str]:
        return [*super().templates, *self.answer]

    @property
    def columns_needed(self) -> tuple[str, ...]:
        return tuple(name for each in self.answer for name in names_in(each))

    @property
    def names_searched_for(self) -> list[str]:
        return list(self.columns_needed)

    def empty_names(self, values: Mapping[str, str]) -> list[str]:
        return [x for x in self.names_used if x in values and not accepted_in(values[x])]

    def accepted(self, values: Mapping[str, str]) -> list[str]:
        return [x for each in self.answer for x in accepted_in(fill_whole(each, values))]

    def expected(self, values: Mapping[str, str]) -> str:
        return " or ".join(self.accepted(values))

    def among(self, rows: Iterable[Mapping[str, str]]) -> Self:
        if self.choices:
            return self
        accepted = list(map(self.accepted, rows))
        order = puts_day_first(each for its in accepted for each in its)
        found = {
            "choices": labels_of(accepted),
            "day_first": order if self.day_first is None else None,
        }
        update = {key: value for key, value in found.items() if value not in ([], None)}
        return self.model_copy(update=update) if update else self


class AnswerGrader(Grader):
    settings_model = AnswerSpec
    spec: AnswerSpec

    def __init__(self, spec: AnswerSpec) -> None:
        self.spec = spec

    @property
    def needs_whole_reply(self) -> bool:
        return False  # It marks what the user would have been given.

    async def grade(self, output: Output) -> Check:
        spec, expected = self.spec, self.spec.expected(output.vars)
        marking = partial(
            mark,
            NULL if is_null(output.text) else output.text,
            spec.accepted(output.vars),
            question=question_in(output.turns),
            labels=spec.choices,
            tolerance=spec.tolerance,
            day_first=spec.day_first,
            cut=output.cut,
        )
        marked = await asyncio.to_thread(marking)
        wanted = f"expected `{one_line(expected, 120)}`"
        if marked.read is None:
            detail = f"{wanted}, but there is {NO_CLEAR_ANSWER}"
            return Check(spec.label, "fail", detail, [NO_CLEAR_ANSWER], expected=expected)
        read = f"read `{one_line(marked.read, 120)}`"
        if marked.right:
            return Check(spec.label, "pass", read, expected=expected, given=expected)
        given = shortened(marked.read, _KEPT_CHARS)
        detail, alike = f"{wanted}, but {read}", may_be_same_value(expected, given, spec.day_first)
        return Check(
            spec.label, "fail", detail, expected=expected, given=given, in_other_form=alike
        )
