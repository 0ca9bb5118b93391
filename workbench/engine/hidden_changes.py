"""Finds a change that a case's replay hides: one to a replayed step, or to a tool that it calls.

Such a step cannot just go live in one arm. The other would keep the answer that was recorded for
being bad, and any change at all would look like a fix. So this also finds an arm that got away from
the recording by itself.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.common.doubts import Doubt
from workbench.common.text import one_line, series
from workbench.engine.changed_files import open_to_tools
from workbench.engine.replay_doubts import tools_that_differ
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
_BY_CHANCE = 0.01
_FILES_NAMED = 3


class _Hidden(NamedTuple):
    step: int
    what: str  # As the rest of a sentence that starts with the case.
    # Whether the change was seen there, and nowhere after. If not, the case may test it well.
    wholly: bool
    tool: str | None = None
    may_be_there: bool = False  # The change was not seen there, but is to a file that may be used.


def doubts_on_replays(
    store: Store, setup: Setup, batch: int, result: StoredResult
) -> Iterator[Doubt]:
    """A doubt for each case whose replay kept the change from being tested.

    A case that is `better` or `worse` gets one only if its arms were not held to the same past.
    """
    scenario, design = setup.scenario, setup.design
    if not (arms := design.contrast):
        return
    if not any(case.replay for case in scenario.written_cases.values()):
        return
    told = set()
    live_tools = replays.tools_called(store, batch, design).live
    is_a_gate = any(arm.changed_files for arm in scenario.arms.values())
    files = open_to_tools(store, scenario, batch) if is_a_gate else None
    for case in design.cases:
        name = case.group or case.name
        written = scenario.written_cases.get(name)
        if name in told or not (written and (replay := written.replay)):
            continue
        before, after = (replays.unheard(store, batch, arm, case.input) for arm in arms)
        hidden = [*_in_requests(before, after), *_in_tools(scenario, replay, files, before, after)]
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
            hidden = [x for x in hidden if _is_left_untested(x, setup, replay, live_tools)]
            # An unclear case counts too, since a gate may be told to let it pass.
            voids = bool(verdict) and any(each.wholly or each.may_be_there for each in hidden)
            voids = voids and not result.broad_drop  # The rest of the change did that harm.
        else:
            voids = verdict in ("no_gain", "same")
            hidden = [each for each in hidden if each.wholly or voids]
        if hidden:
            told.add(name)
            yield _not_tested(name, hidden, voids, is_a_guard=case.kind == "regression")


def _is_left_untested(hidden: _Hidden, setup: Setup, replay: Replay, live_tools: set[str]) -> bool:
    if hidden.tool:
        return hidden.tool not in live_tools
    return hidden.wholly and not _runs_live(setup, replay, hidden.step)


def _not_tested(name: str, hidden: list[_Hidden], voids: bool, *, is_a_guard: bool) -> Doubt:
    first = min(hidden, key=lambda each: (not each.wholly, bool(each.tool), each.step))
    said = f"`{name}` {first.what}."
    if is_a_guard and first.tool:
        fix = "Also test a fresh-start case that calls it, such as one with no `recording`."
        return Doubt("tool_only_replayed", f"{said} {fix}", voids, name)
    fix = f"Lower its `live_from` to {first.step}."
    if is_a_guard:
        fix = f"Add a case with `live_from = {first.step}`, or one with no `recording`."
    return Doubt("hidden_by_replay", f"{said} {fix}", voids, name)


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
    scenario: Scenario,
    replay: Replay,
    files: list[str] | None,
    before: Sequence[Unheard],
    after: Sequence[Unheard],
) -> Iterator[_Hidden]:
    """Each replayed tool result that could hide a change to the program's tools.

    Even equal results could: a tool that is wrong only now and then may not show it in a few runs.
    `files` are the changed ones that a tool may use, if that is known.
    """
    arms = [dict(arm.settings) for arm in scenario.arms.values()]
    same_code = all(arms[0].get(key) == arms[-1].get(key) for key in _OF_ITS_CODE)
    may_differ = bool(scenario.copies) or not same_code
    old, new = (_by_place(run.returned for run in runs) for runs in (before, after))
    seen = {*_changed(old, new), *_set_apart(old, new, len(before), len(after))}
    edited, has_code = tools_that_differ(scenario), any(map(own_program, arms))
    with_a_command = {x.name for arm in arms for x in arm["tool"] if x.command}
    for each in replay.results:
        runs_code = may_differ and (has_code or each.tool in with_a_command)
        said = f"replays what `{one_line(each.tool, 60)}` returned at step {each.step}, so"
        if each.tool in edited or (runs_code and (each.step, each.tool) in seen):
            said += " the change to that tool was not tested"
            yield _Hidden(each.step, said, True, each.tool)
        elif runs_code and files:
            named = [*files[:_FILES_NAMED], *["other files"] * (len(files) > _FILES_NAMED)]
            said += f" what the change to {series(named)} does to that tool was not tested"
            yield _Hidden(each.step, said, False, each.tool, may_be_there=True)
        elif runs_code and files is None:
            yield _Hidden(each.step, f"{said} it tests no change to that tool", False, each.tool)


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


def _set_apart(old: _Places, new: _Places, runs: int, new_runs: int) -> list[tuple[int, str]]:
    """The places where both arms varied, but shared no value, in too many runs for chance.

    Of all ways to deal the runs into two arms, at most two to the number of values part them so.
    """
    ways = math.log(math.comb(runs + new_runs, runs))
    return [
        place
        for place in old.keys() & new.keys()
        if old[place].isdisjoint(new[place])
        and len(old[place] | new[place]) * math.log(2) - ways < math.log(_BY_CHANCE)
    ]


def _runs_live(setup: Setup, replay: Replay, step: int) -> bool:
    """Whether another case of the batch puts that step to the model."""
    names = {case.group or case.name for case in setup.design.cases}
    others = (case.replay for name, case in setup.scenario.written_cases.items() if name in names)
    return any(
        not each or each.live_from <= (step if each.file == replay.file else 1) for each in others
    )
