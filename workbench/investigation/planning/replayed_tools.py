"""Says which tools a batch's replays may really run, since each may send a mail or a payment."""

from collections.abc import Sequence

from workbench.common.text import count, one_line
from workbench.engine.setup import Setup
from workbench.scenario.model import Case
from workbench.wire.reading import tools_offered

_MOST_NAMED = 12


def tools_run_again(setup: Setup) -> str | None:
    """How many replays may run which tools, or None if none can."""
    design = setup.design
    if own := setup.specification.own_replays:
        cases, most = [own[0]], own[1]
    else:
        cases = [case for case in setup.scenario.cases if case.replay]
        names = {case.verdict_name for case in cases}
        inputs = {case.input for case in design.cases if case.name in names}
        most = len(design.arms) * sum(design.runs_by_input[each] for each in inputs)
    if not (tools := _tools_in(setup, cases)):
        return None
    named = ", ".join(f"`{one_line(tool, 40)}`" for tool in tools[:_MOST_NAMED])
    if more := tools[_MOST_NAMED:]:
        named += f" and {len(more):,} more"
    return (
        f"Up to {count(most, 'replay')} may each really run the agent's tools: {named}. "
        "A tool can tell by WORKBENCH_REPLAY=1."
    )


def _tools_in(setup: Setup, cases: Sequence[Case]) -> list[str]:
    """The tools that the recordings called, and then those that a live step could call."""
    if not (replays := [case.replay for case in cases if case.replay]):
        return []
    steps = [step for replay in replays for step in replay.steps]
    tools = []
    for name, arm in setup.scenario.arms.items():
        if arm.settings.tool:  # One with a fixed `result` does nothing.
            tools += [tool.name for tool in arm.settings.tool if tool.command]
        elif name in setup.resources.runners and setup.resources.runners[name].runs_program:
            tools += [call.name for step in steps for call in step.tool_calls]
            tools += [tool for step in steps for tool in tools_offered(step.request)]
    return list(dict.fromkeys(tools))
