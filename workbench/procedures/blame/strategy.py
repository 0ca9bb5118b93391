"""Runs the mixes of two prompts that the search asks for."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace

from workbench.common.text import count
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence.blame import BASELINE, MixComparison, Search, fewest_to_confirm, most_runs
from workbench.evidence.design import PROPOSED, Design, Outcome, Stop
from workbench.evidence.order import RowOrder
from workbench.evidence.pieces import Difference, Mix
from workbench.procedures.blame.answer import Answer, Suspect, Trial
from workbench.scenario.model import Arm, Case, Scenario
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import StoredResult
from workbench.store.database import Store

# The arm of a run whose prompt is neither arm's. Its input lists its pieces.
MIX = "mix"


def difference_of(scenario: Scenario) -> Difference:
    return Difference(*(arm.system for arm in scenario.arms.values()))


def design_of_search(design: Design) -> Design:
    """A batch's design with its one case's own effect and number of runs."""
    return design.for_case(design.cases[0])


def mixed_arm(scenario: Scenario, system: str) -> Arm:
    """An arm with this prompt. It has the variables of both, as it may hold a line of either."""
    old, new = (arm.settings for arm in scenario.arms.values())
    proposed = list(scenario.arms.values())[-1]
    skills = new.skills if new.installs_skills else []
    settings = new.model_copy(update={"vars": old.vars | new.vars, "skills": skills})
    return replace(proposed, settings=settings, system=system)


class Searcher(Strategy):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        self._store, self._setup = store, setup
        self.runs = BatchRuns(batch)
        (self._case,) = setup.design.cases
        self._design = design_of_search(setup.design)
        self._difference = difference_of(setup.scenario)
        self._search = self._new_search()
        self._landed: list[tuple[Mix, Outcome]] = []
        self._pending: list[Mix] = []
        self._rows = setup.scenario.inputs_of[self._case.name]
        self._order = RowOrder(setup.design.seed, len(self._rows))
        self._mixed: dict[Mix, Scenario] = {}

    async def prepare(self, worker: Worker) -> None:
        worker.live.progress = "Building the stopping rule"
        await asyncio.to_thread(fewest_to_confirm, self._design)
        self.update()

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        replied = (run for run in self.runs.runs.values() if run.state in ("replied", "graded"))
        return [
            (run, slot := self._slot(self._mix_of(run), run.row), list(slot.cases))
            for run in replied
            if self._outcome(run) in (None, "error")
        ]

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        if (mix := self._search.next(self._pending)) is None:
            return None
        place = self._search.place_for(mix, self._pending)
        slot = self._slot(mix, self._order.row_at(place) if self._case.rows else None)
        return slot if allowed(slot) else None

    def started(self, slot: Slot) -> None:
        self._pending.append(self._mix_of(slot))

    def update(self) -> None:
        """Takes in runs up to the first still in flight, so fast failures cannot jump the queue."""
        self.runs.refresh(self._store)
        runs = [run for run in self.runs.runs.values() if run.is_evidence]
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

    def result(self, *, final: bool) -> StoredResult:
        search, design = self._search, self._design
        if search.ending:
            return StoredResult()
        fewest = 1 if search.confirmation else fewest_to_confirm(design) or 1
        return StoredResult(runs_left=(fewest, most_runs(design) - search.seen))

    def details(self, *, final: bool) -> object:
        return self._setup.resources.secrets.hide_in(asdict(self._answer()))

    def _answer(self) -> Answer:
        search, difference = self._search, self._difference
        chances = search.suspicion.of_pieces() if difference.pieces else []
        found = Answer(
            self._case.name,
            search.stage,
            search.ending,
            [
                Suspect(number, piece.change, piece.text, piece.was, round(chances[number - 1], 3))
                for number, piece in enumerate(difference.pieces, 1)
            ],
            (dict(Counter(search.runs[BASELINE])), dict(Counter(search.runs[search.proposed]))),
            self._design.min_effect,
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
        return Search(len(self._difference.pieces), self._design, seed=self.runs.batch)

    def _outcome(self, run: Run) -> Outcome | None:
        """The run's outcome, or None until it has a grade from today's graders."""
        graded = run.grades.get(self._case.name)
        if run.state in ("failed", "retried"):
            return "error"
        return (
            graded.observation.outcome if graded and graded.graders == self._case.graders else None
        )

    def _mix_of(self, run: Run | Slot) -> Mix:
        if run.arm == MIX:
            return frozenset(int(number) - 1 for number in run.input.split())
        return BASELINE if run.arm == self._design.arms[0] else self._search.proposed

    def _slot(self, mix: Mix, row: int | None) -> Slot:
        resources, scenario = self._setup.resources, self._setup.scenario
        for arm, whole in zip(scenario.arms, (BASELINE, self._search.proposed), strict=True):
            if mix == whole:
                return resources.row_slots[self._case.input, arm][row or 0]
        if mix not in self._mixed:
            mixed = mixed_arm(scenario, self._difference.prompt(mix))
            self._mixed[mix] = replace(scenario, arms={PROPOSED: mixed})
        pieces = " ".join(map(str, _numbers(mix)))
        slot = resources.slot(PROPOSED, pieces, (self._rows[row or 0],), row, self._mixed[mix])
        return replace(slot, arm=MIX)


def _trial(contrast: MixComparison) -> Trial:
    without, with_ = contrast.outcomes
    return Trial(_numbers(contrast.without), _numbers(contrast.with_), (dict(without), dict(with_)))


def _numbers(mix: Mix) -> list[int]:
    return sorted(piece + 1 for piece in mix)
