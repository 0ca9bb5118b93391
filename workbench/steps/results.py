"""What the tools of a run returned. A result is first seen in a later step's request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.steps.step import Step
from workbench.wire.model import ToolCall
from workbench.wire.results import ToolResult, results_in, with_results

# Tells a result from every other of its run, in whichever request repeats it.
ResultKey = tuple[str, str, int]


def key_of(result: ToolResult) -> ResultKey:
    return result.call.id, result.call.line, result.repeat


@dataclass(frozen=True)
class Returned:
    step: int  # The one that called the tool.
    result: ToolResult
    told_at: int  # The first step whose request holds it.

    @property
    def tool(self) -> str:
        return self.result.call.name


def returned_in(steps: Sequence[Step]) -> list[Returned]:
    """In the order of the steps. It leaves out the results that were part of the run's input."""
    if not any(step.tool_calls for step in steps):
        return []
    found: list[Returned] = []
    seen: set[ResultKey] = set()
    calls: dict[str, ToolCall] = {}
    unanswered: list[tuple[int, ToolCall]] = []
    for step in steps:
        for result in results_in(step.request, calls):
            if key_of(result) in seen:
                continue
            seen.add(key_of(result))
            if asked := _call_behind(result, unanswered):
                unanswered.remove(asked)
                if result.content is not None:
                    found.append(Returned(asked[0], result, step.number))
        calls |= {call.id: call for call in step.tool_calls}
        unanswered += [(step.number, call) for call in step.tool_calls]
    return sorted(found, key=lambda each: each.step)


def _call_behind(
    result: ToolResult, calls: Sequence[tuple[int, ToolCall]]
) -> tuple[int, ToolCall] | None:
    """The step and the tool call that a result answers, by its id or else by its arguments.

    Either may fail, since a program may give a call an id of its own, or fill in its arguments.
    """

    def fit(made: tuple[int, ToolCall]) -> tuple[bool, bool]:
        return made[1].id == result.call.id, made[1].line == result.call.line

    fitting = (each for each in calls if each[1].name == result.call.name and any(fit(each)))
    return max(fitting, key=fit, default=None)


def without_results(steps: Sequence[Step], dropped: Sequence[Returned]) -> tuple[Step, ...]:
    """The steps as if these results had not been recorded."""
    keys = {key_of(each.result) for each in dropped}
    calls = {each.result.call.id: each.result.call for each in dropped}

    def blank(result: ToolResult) -> ToolResult | None:
        return result.saying(None) if key_of(result) in keys else None

    first = min((each.step for each in dropped), default=len(steps))
    later = (replace(x, request=with_results(x.request, blank, calls)) for x in steps[first:])
    return *steps[:first], *later
