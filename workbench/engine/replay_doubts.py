"""Says where a batch's replays were not faithful, or a tool's result was never replaced."""

from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.common.text import count, one_line
from workbench.engine.setup import Setup
from workbench.scenario.model import Scenario
from workbench.store import replays
from workbench.store.database import Store


def before(setup: Setup) -> Iterator[Doubt]:
    """A doubt for each case that replays the result of a [[tool]] in which the arms differ."""
    scenario = setup.scenario
    if not setup.design.contrast:
        return
    changed = tools_that_differ(scenario)
    for name, case in scenario.written_cases.items() if changed else ():
        kept = case.replay.results if case.replay else []
        if first := next((each for each in kept if each.tool in changed), None):
            yield Doubt(
                "change_not_applied",
                f"`{name}` replays what `{first.tool}` returned at step {first.step}, so the "
                f"change to that tool is not tested there. Lower `live_from` to {first.step}.",
                case.kind == "target",
                name,
            )


def tools_that_differ(scenario: Scenario) -> set[str]:
    """Names each [[tool]] that the first arm and the last answer in different ways."""
    arms = [
        {tool.name: (tool.result, tool.command) for tool in arm.settings.tool}
        for arm in scenario.arms.values()
    ]
    return {name for name in arms[0].keys() & arms[-1].keys() if arms[0][name] != arms[-1][name]}


def in_runs(store: Store, setup: Setup, batch: int) -> Iterator[Doubt]:
    if doubt := unmatched_replays(store, batch):
        yield doubt
    if replays.dropped_thinking(store, batch):
        yield Doubt(
            "thinking_dropped",
            "The replayed steps were given without their thinking, in every arm. The provider "
            "signs it, and would refuse it after any change to the prompt.",
        )
    for arm in setup.design.arms:
        for tool in replays.results_never_replaced(store, batch, arm):
            yield Doubt(
                "change_not_applied",
                f"The gateway's `tool_results` never found a result of `{one_line(tool, 60)}` in "
                "a request that was sent to the model, so that change was not tested. Copy the "
                "tool's name from a step, as `workbench show` prints it.",
                voids=True,
            )


def unmatched_replays(store: Store, batch: int, *, voids: bool = False) -> Doubt | None:
    """A doubt if some replays did not match their recording.

    It voids the test if an arm has no other runs.
    """
    if not (reasons := replays.unmatched(store, batch)):
        return None
    ((commonest, _),) = reasons.most_common(1)
    return Doubt(
        "replay_unmatched",
        f"{count(reasons.total(), 'replay')} could not be matched to the recording, and gave no "
        f"signal: {commonest}. Check that the case's `prompt` is what the program was given. "
        "Else go live from an earlier step, use a case with no `recording`, or record the program "
        "anew.",
        voids or replays.has_arm_never_matched(store, batch),
    )
