"""Finds a change that a case's replay hides: one to a replayed step, or to a tool that it calls.

Such a step cannot just go live in one arm. The other would keep the answer that was recorded for
being bad, and any change at all would look like a fix. So this also finds an arm that got away from
the recording by itself.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.common.doubts import Doubt
from workbench.common.text import one_line
from workbench.engine.setup import Setup
from workbench.evidence.decisions import Verdict
from workbench.scenario.model import Scenario
from workbench.scenario.scripts import own_program
from workbench.steps.embeddings import after_which
from workbench.steps.replay import Replay
from workbench.steps.unheard import INSTRUCTIONS, Unheard
from workbench.store import replays
from workbench.store.batches import StoredResult
from workbench.store.database import Store

_OF_ITS_CODE = ("command", "function", "files", "fixture")


class _Hidden(NamedTuple):
    step: int
    what: str  # As the rest of a sentence that starts with the case.
    # Whether the change was seen there, and nowhere after. If not, the case may test it well.
    wholly: bool
    is_a_tool: bool = False


def doubts_on_replays(
    store: Store, setup: Setup, batch: int, result: StoredResult
) -> Iterator[Doubt]:
    """A doubt for each case whose replay kept the change from being tested.

    A case that is `better` or `worse` gets one only if its arms were not held to the same past.
    """
    scenario, design = setup.scenario, setup.design
    if not (arms := design.contrast):
        return
    told = set()
    for case in design.cases:
        name = case.group or case.name
        written = scenario.written_cases.get(name)
        if name in told or not (written and (replay := written.replay)):
            continue
        before, after = (replays.unheard(store, batch, arm, case.input) for arm in arms)
        hidden = [*_in_requests(before, after), *_in_tools(scenario, replay, before, after)]
        decision = result.groups.get(name) or result.decisions.get(case.name)
        verdict = decision.verdict if decision else None
        if lost := _lost_alone(store, batch, arms, case.input):
            told.add(name)
            yield _not_comparable(name, f"the {lost} arm's runs never matched it", 0)
            continue
        if escaped := _escaped_alone(setup, replay, verdict, before, after):
            told.add(name)
            step, what = min(escaped)
            yield _not_comparable(
                name, f"only one arm was held to {what} {after_which(step)}", step
            )
            continue
        if not (before and after and hidden) or verdict in ("better", "worse"):
            continue
        if case.kind == "regression":
            hidden = [
                each
                for each in hidden
                if (each.wholly or each.is_a_tool) and not _runs_live(setup, replay, each.step)
            ]
            voids = verdict in ("held", "same") and any(each.wholly for each in hidden)
        else:
            voids = verdict in ("no_gain", "same")
            hidden = [each for each in hidden if each.wholly or voids]
        if hidden:
            told.add(name)
            first = min(hidden, key=lambda each: (not each.wholly, each.step))
            fix = f"Lower its `live_from` to {first.step}"
            if case.kind == "regression":
                fix = f"Add a case with `live_from = {first.step}`, or one with no `recording`"
            yield Doubt("hidden_by_replay", f"`{name}` {first.what}. {fix}.", voids, name)


def _lost_alone(store: Store, batch: int, arms: Sequence[str], input_: str) -> str | None:
    """The arm that never matched the input's recording, if the other did."""
    lost = [arm for arm in arms if replays.is_never_matched(store, batch, arm, input_)]
    return lost[0] if len(lost) == 1 else None


def _escaped_alone(
    setup: Setup,
    replay: Replay,
    verdict: Verdict | None,
    before: Sequence[Unheard],
    after: Sequence[Unheard],
) -> set[tuple[int, str]]:
    """What only the arm that the verdict favours did not take from the recording."""
    old, new = ({(n, what) for run in arm for n, what in run.escaped} for arm in (before, after))
    if verdict in ("held", "same"):
        return {each for each in new - old if not _runs_live(setup, replay, each[0])}
    return new - old if verdict == "better" else old - new if verdict == "worse" else set()


def _not_comparable(name: str, why: str, step: int) -> Doubt:
    lower = f"Lower its `live_from` to {step}, or test" if step else "Test"
    return Doubt(
        "replay_unmatched",
        f"`{name}` replays a recording, but {why}, so its arms cannot be compared. {lower} this "
        "change on a case with no `recording`.",
        True,
        name,
    )


def _in_requests(before: Sequence[Unheard], after: Sequence[Unheard]) -> Iterator[_Hidden]:
    live = {each for run in after for each in run.live}
    new = _by_place(run.asked for run in after)
    for step, _ in _changed(_by_place(run.asked for run in before), new):
        wholly = live.isdisjoint(new[step, INSTRUCTIONS])
        tested = "was not tested" if wholly else "was tested only on later steps"
        said = f"replays the answer to step {step}, which the change alters, so the change"
        yield _Hidden(step, f"{said} {tested}", wholly)


def _in_tools(
    scenario: Scenario, replay: Replay, before: Sequence[Unheard], after: Sequence[Unheard]
) -> Iterator[_Hidden]:
    """Each replayed tool result that could hide a change to the program's tools.

    Even equal results could: a tool that is wrong only now and then may not show it in a few runs.
    """
    arms = [dict(arm.settings) for arm in scenario.arms.values()]
    same_code = all(arms[0].get(key) == arms[-1].get(key) for key in _OF_ITS_CODE)
    if not any(map(own_program, arms)) or (same_code and not scenario.copies):
        return
    seen = _changed(*(_by_place(run.returned for run in runs) for runs in (before, after)))
    for each in replay.results:
        said = f"replays what `{one_line(each.tool, 60)}` returned at step {each.step}, so"
        if (each.step, each.tool) in seen:
            yield _Hidden(each.step, f"{said} the change to that tool was not tested", True, True)
        else:
            yield _Hidden(each.step, f"{said} it tests no change to that tool", False, True)


# By step and name, what each run had there.
_Places = dict[tuple[int, str], set[str]]


def _by_place(runs: Iterable[Sequence[tuple[int, str, str]]]) -> _Places:
    places: _Places = defaultdict(set)
    for notes in runs:
        own = defaultdict(list)  # A step may call one tool several times.
        for step, name, digest in notes:
            own[step, name].append(digest)
        for place, digests in own.items():
            places[place].add(" ".join(sorted(digests)))
    return places


def _changed(before: _Places, after: _Places) -> list[tuple[int, str]]:
    """The places where one arm always had one value, and the other never had it.

    Any other difference could be chance.
    """
    return [
        place
        for place in sorted(before.keys() & after.keys())
        if before[place].isdisjoint(after[place]) and 1 in (len(before[place]), len(after[place]))
    ]


def _runs_live(setup: Setup, replay: Replay, step: int) -> bool:
    """Whether another case of the batch puts that step to the model."""
    names = {case.group or case.name for case in setup.design.cases}
    others = (case.replay for name, case in setup.scenario.written_cases.items() if name in names)
    return any(
        not each or each.live_from <= (step if each.file == replay.file else 1) for each in others
    )
