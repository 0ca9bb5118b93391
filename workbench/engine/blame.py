"""`blame`: runs the mixes of two prompts that the search asks for."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace

from workbench.common.errors import suggest
from workbench.common.text import count
from workbench.engine.setup import Options, Setup, Slot
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence.blame import BASELINE, MixComparison, Search, fewest_to_confirm, most_runs
from workbench.evidence.design import Design, Outcome, Stop
from workbench.evidence.pieces import Difference, Mix
from workbench.report.blame import Findings, Suspect, Trial
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.settings import any_runner_settings
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import Result
from workbench.store.database import Store

# The arm of a run whose prompt is neither arm's. Its input lists its pieces.
MIX = "mix"


def setup_to_blame(scenario: Scenario, case: str | None, options: Options) -> Setup:
    chosen = scenario.only([case] if case else []).cases
    if len(chosen) > 1:
        hint = suggest("", (each.name for each in chosen), "cases")
        raise scenario.error(f"blame searches on one case. Name it with `--case`. {hint}")
    # Under another rule, `runs` is a fixed number, and usually too few for this one.
    runs = options.runs or (None if scenario.experiment.rule == "sequential" else Design.runs)
    options = replace(options, cases=[chosen[0].name], rule="sequential", runs=runs)
    setup = Setup(scenario, "compare", options)
    if other := _other_differences(setup):
        raise scenario.error(
            f"the arms differ in {', '.join(other)}, and blame searches only the system prompt. "
            "Make that the same in both, or test it by itself with `workbench compare`."
        )
    if not fewest_to_confirm(setup.design):
        raise scenario.error(
            f"with `runs` at {setup.design.runs}, no result could confirm a culprit. Raise it."
        )
    return setup


def difference_of(scenario: Scenario) -> Difference:
    return Difference(*(arm.system for arm in scenario.arms.values()))


def mixed_arm(scenario: Scenario, system: str) -> Arm:
    """It has the variables of both arms, since it may hold a line of either."""
    old, new = (arm.settings for arm in scenario.arms.values())
    skills = new.skills if new.installs_skills else []
    return Arm(new.model_copy(update={"vars": old.vars | new.vars, "skills": skills}), system)


class Blame(Strategy):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        self._store, self._setup = store, setup
        self.runs = BatchRuns(batch)
        (self._case,) = setup.design.cases
        self._difference = difference_of(setup.scenario)
        self._search = self._new_search()
        self._landed: list[tuple[Mix, Outcome]] = []
        self._pending: list[Mix] = []
        self._slots = {
            mix: setup.slots[self._case.input, arm]
            for arm, mix in (("baseline", BASELINE), ("proposed", self._search.proposed))
        }

    async def prepare(self, worker: Worker) -> None:
        worker.live.progress = "Building the stopping rule"
        await asyncio.to_thread(fewest_to_confirm, self._setup.design)
        self.update()

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        return [
            (run, self._slot(self._mix_of(run)), list(self._setup.scenario.cases))
            for run in self.runs.runs.values()
            if run.state in ("replied", "graded") and self._outcome(run) in (None, "error")
        ]

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        mix = self._search.next(self._pending)
        return slot if mix is not None and allowed(slot := self._slot(mix)) else None

    def started(self, slot: Slot) -> None:
        self._pending.append(self._mix_of(slot))

    def update(self) -> None:
        """Takes in runs up to the first still in flight, so fast failures cannot jump the queue."""
        self.runs.refresh(self._store)
        runs = [run for run in self.runs.runs.values() if run.counts]
        landed: list[tuple[Mix, Outcome]] = []
        for run in runs:
            if not (outcome := self._outcome(run)):
                break
            landed.append((self._mix_of(run), outcome))
        if landed[: len(self._landed)] != self._landed:  # A stored run was graded again.
            self._search, self._landed = self._new_search(), []
        for mix, outcome in landed[len(self._landed) :]:
            self._search.add(mix, outcome)
        self._landed, self._pending = landed, [self._mix_of(run) for run in runs[len(landed) :]]

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if not (ending := self._search.ending):
            return None
        runs, pieces = count(len(self.runs.runs), "run"), len(self._difference.pieces)
        stop: Stop = "finished" if ending in ("unclear", "not_found") else "decided"
        return stop, f"Searched {count(pieces, 'piece')} in {runs}."

    def result(self, *, final: bool) -> Result:
        found, design = self._findings(), self._setup.design
        extra = {"summary": found.summary, "confirmed": found.confirmed, "blame": asdict(found)}
        fewest = 1 if self._search.confirmation else fewest_to_confirm(design) or 1
        left = (0, 0) if found.ending else (fewest, most_runs(design) - self._search.seen)
        return Result(runs_left=left, extra=self._setup.secrets.hide_in(extra))

    def _findings(self) -> Findings:
        search, difference = self._search, self._difference
        chances = search.suspicion.of_pieces() if difference.pieces else []
        found = Findings(
            self._case.name,
            search.stage,
            search.ending,
            [
                Suspect(number, piece.change, piece.text, piece.was, round(chances[number - 1], 3))
                for number, piece in enumerate(difference.pieces, 1)
            ],
            (dict(Counter(search.runs[BASELINE])), dict(Counter(search.runs[search.proposed]))),
            self._setup.design.min_effect,
        )
        if not (confirmation := search.confirmation):
            return found
        return replace(
            found,
            relation=confirmation.explanation.relation,
            helps=confirmation.explanation.helps,
            trials=[_trial(each) for each in confirmation.contrasts],
            prompts=[difference.prompt(mix) for mix in (BASELINE, confirmation.smallest)],
        )

    def _new_search(self) -> Search:
        return Search(len(self._difference.pieces), self._setup.design, seed=self.runs.batch)

    def _outcome(self, run: Run) -> Outcome | None:
        """None until it has a grade from today's graders."""
        graded = run.grades.get(self._case.name)
        if run.state == "failed":
            return "error"
        return (
            graded.observation.outcome if graded and graded.graders == self._case.graders else None
        )

    def _mix_of(self, run: Run | Slot) -> Mix:
        if run.arm == MIX:
            return frozenset(int(number) - 1 for number in run.input.split())
        return BASELINE if run.arm == "baseline" else self._search.proposed

    def _slot(self, mix: Mix) -> Slot:
        if mix not in self._slots:
            scenario = self._setup.scenario
            arm = mixed_arm(scenario, self._difference.prompt(mix))
            request = replace(scenario, arms={"proposed": arm}).request("proposed", *scenario.cases)
            pieces = " ".join(map(str, _numbers(mix)))
            slot = self._setup.slot("proposed", pieces, request, scenario.cases)
            self._slots[mix] = replace(slot, arm=MIX)
        return self._slots[mix]


def _trial(contrast: MixComparison) -> Trial:
    without, with_ = contrast.outcomes
    return Trial(_numbers(contrast.without), _numbers(contrast.with_), (dict(without), dict(with_)))


def _numbers(mix: Mix) -> list[int]:
    return sorted(piece + 1 for piece in mix)


def _other_differences(setup: Setup) -> list[str]:
    """The settings that the arms do not share. Files count by their content."""
    old, new = (slot.request for slot in setup.slots.values())
    inline = not (old.settings.installs_skills or new.settings.installs_skills)
    # The arms may have different runners, and so different keys.
    every_key = any_runner_settings()
    old, new = (replace(each, settings=each.settings.read_as(every_key)) for each in (old, new))
    # Inline skills are a part of the system prompt.
    keys = [key for key in type(old.settings).model_fields if not (inline and key == "skills")]
    same = setup.digests.request(old)

    def differs(key: str) -> bool:
        settings = old.settings.model_copy(update={key: getattr(new.settings, key)})
        return setup.digests.request(replace(old, settings=settings)) != same

    (case,) = setup.scenario.cases
    values = [case.values(each.settings) for each in (old, new)]
    shared = values[0].keys() & values[1].keys()
    variables = any(values[0][name] != values[1][name] for name in shared)
    return [f"`{key}`" for key in keys if differs(key) or (key == "vars" and variables)]
