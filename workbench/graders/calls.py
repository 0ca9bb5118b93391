"""Rules on the tools that a run called, in any of its steps: `calls` and `not_calls`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from workbench.common.text import count, one_line
from workbench.graders.base import MASKED, Grader, Output
from workbench.graders.json import checked_assertions, in_normal_form
from workbench.graders.normal_form import normal_json, plain_spelling
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.keys.json_paths import Assertion, parse_assertion, select
from workbench.scenario.templates.filling import TemplateError, braced, fill, names_in
from workbench.scenario.templates.values import items_of
from workbench.store.runs import Check
from workbench.wire.model import ToolCall

_LISTED = 20


class CallsSpec(GraderSpec):
    selected_by = SELECTED_BY["calls"]
    needs_steps = True

    calls: fields.Texts = []
    not_calls: fields.Texts = []
    at_least: fields.Whole | None = None
    at_most: fields.Whole | None = None
    arguments: Annotated[fields.Texts, AfterValidator(checked_assertions)] = []

    @cached_property
    def assertions(self) -> list[Assertion]:
        return [parse_assertion(each) for each in self.arguments]

    @property
    def templates(self) -> list[str]:
        return [*self.calls, *self.not_calls, *self.arguments]

    @property
    def tools_named(self) -> list[str]:
        return [name for name in self.calls + self.not_calls if not names_in(name)]

    @property
    def fewest(self) -> int:
        """How often the tool must be called. `at_most` alone sets only a ceiling."""
        if self.at_least is not None:
            return self.at_least
        return 1 if self.at_most is None else 0

    @property
    def names_compared(self) -> list[str]:
        return [name for each in self.assertions for name in each.names_compared]

    def grades_otherwise_now(self, values: Mapping[str, str]) -> bool:
        return bool(self.not_calls and self.arguments) or super().grades_otherwise_now(values)

    def check_values(self, values: Mapping[str, str]) -> None:
        for name in (name for tool in self.calls + self.not_calls for name in names_in(tool)):
            if items_of(values.get(name, "")) is not None:
                raise TemplateError(
                    f"{braced(name)} is a list, but it stands for the name of one tool. List the "
                    "tools in the grader itself, or give each its own variable."
                )
        if not self.empty_names(values):
            for assertion in self.assertions:
                assertion.filled(values)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.narrows:
            raise ValueError(
                "checks tool calls, not the reply. Use `arguments` in place of `field`"
            )
        if (self.at_least, self.at_most) != (None, None) and len(self.calls) != 1:
            raise ValueError("`at_least` and `at_most` count one tool. Name just one in `calls`")
        if self.at_most is not None and self.fewest > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so no run could pass")
        if self.at_least == 0 and self.at_most is None and not (self.arguments or self.not_calls):
            raise ValueError("checks nothing with `at_least = 0`. Add `at_most` or `arguments`")
        if self.arguments and len(self.calls + self.not_calls) != 1:
            raise ValueError("`arguments` are of one tool. Make a grader for each")
        if both := set(self.calls) & set(self.not_calls):
            raise ValueError(f"`{min(both)}` is in both `calls` and `not_calls`. Keep one")
        return self


class CallsGrader(Grader):
    settings_model = CallsSpec
    spec: CallsSpec

    def __init__(self, spec: CallsSpec) -> None:
        self.spec = spec

    @property
    def needs_whole_reply(self) -> bool:
        return bool(self.spec.not_calls or self.spec.arguments) or self.spec.at_most is not None

    async def grade(self, output: Output) -> Check:
        spec, steps = self.spec, output.steps()
        if not steps:
            return Check(spec.label, "no_signal", "The run made no model call that Workbench saw.")
        if output.has_masked_calls:
            return Check(spec.label, "no_signal", MASKED)
        made = [(step.number, call) for step in steps for call in step.tool_calls]
        names = [call.name for _, call in made]
        wanted = [fill(name, output.vars).strip() for name in spec.calls]
        faults = [*self._wrong_order_or_count(wanted, names), *self._wrong_calls(made, output.vars)]
        called = ", ".join(names[:_LISTED]) or "no tool"
        if len(names) > _LISTED:
            called += ", …"
        detail = f"{'; '.join(faults[:_LISTED])}. " if faults else ""
        return Check(spec.label, "fail" if faults else "pass", f"{detail}It called {called}.")

    def _wrong_order_or_count(self, wanted: list[str], names: list[str]) -> Iterator[str]:
        if len(wanted) == 1:
            times, most = names.count(wanted[0]), self.spec.at_most
            if times < self.spec.fewest or (most is not None and times > most):
                yield f"{wanted[0]} was called {count(times, 'time')}"
            return
        rest = iter(names)
        for place, name in enumerate(wanted):
            if name not in rest:  # This uses up the calls as far as the one that it finds.
                yield f"{name} was not called" + (f" after {wanted[place - 1]}" if place else "")
                return

    def _wrong_calls(
        self, made: Sequence[tuple[int, ToolCall]], values: Mapping[str, str]
    ) -> Iterator[str]:
        wanted = {fill(name, values).strip() for name in self.spec.calls}
        forbidden = {fill(name, values).strip() for name in self.spec.not_calls}
        rules = [in_normal_form(each.filled(values)) for each in self.spec.assertions]
        for number, call in made:
            broken = [rule.source for rule in rules if not _holds(rule, call)]
            said = f"Step {number} called {call.name} {one_line(call.arguments_text, 120)}"
            if call.name in forbidden and not broken:
                yield said
            elif call.name in forbidden and all(_may_hold(rule, call) for rule in rules):
                yield f"{said}, which cannot be cleared of `{broken[0]}`"
            elif call.name in wanted and broken:
                yield f"{said}, which breaks `{broken[0]}`"


def _holds(rule: Assertion, call: ToolCall) -> bool:
    return any(map(rule.holds_for, select(normal_json(call.arguments), rule.path)))


def _may_hold(rule: Assertion, call: ToolCall) -> bool:
    """Whether a tool might act on the call as if the rule held, as it would on "500" for 500."""
    if not isinstance(call.arguments, dict):
        return True
    rule = replace(rule, literal=normal_json(rule.literal, plain_spelling))
    return any(
        map(rule.may_hold_for, select(normal_json(call.arguments, plain_spelling), rule.path))
    )
