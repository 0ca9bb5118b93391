"""Runs the mixes that the search asks for."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import groupby

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.text import count
from workbench.engine.replay_doubts import unmatched_replays
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence.blame.confirmation import MixComparison
from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import NO_PIECES, Mix, first
from workbench.evidence.design import Design, Outcome, Stop
from workbench.evidence.order import order_of
from workbench.procedures.blame.answer import KindName, SearchAnswer, SmallestInput, Suspect, Trial
from workbench.procedures.blame.pieces import Pieces, mix_of, numbers_of
from workbench.procedures.blame.result import wording_of
from workbench.scenario.model import Case
from workbench.store import replays, steps
from workbench.store.batch_runs import BatchRuns, Graded, Run
from workbench.store.batches import StoredResult
from workbench.store.database import Store
from workbench.store.runs import get as stored_run

# The arm of a run that is none of the scenario's own. Its input lists its pieces.
MIX = "mix"


def design_of_search(design: Design) -> Design:
    """A batch's design with its one case's own effect and number of runs."""
    return design.for_case(replace(design.cases[0], drop_in_passes=None))


class Searcher(Strategy):
    def __init__(
        self, store: Store, batch: int, setup: Setup, kind: KindName, pieces: Pieces
    ) -> None:
        self._store, self._setup, self._kind, self._pieces = store, setup, kind, pieces
        self.runs = BatchRuns(batch)
        (self._case,) = setup.design.cases
        self._design = design_of_search(setup.design)
        self._slots = MixSlots(setup, pieces)
        self._search = self._new_search()
        self._landed: list[tuple[Mix, Outcome]] = []
        self._pending: list[Mix] = []
        self._order = order_of(setup.design, self._case)
        self._defect: Graded | None = None  # The first failure, if only its rule counts.
        self._unmatched: Doubt | None = None

    async def prepare(self, worker: Worker) -> None:
        worker.live.progress = "Working out when to stop"
        await asyncio.to_thread(lambda: self._search.fewest_to_confirm)
        self.update()

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        replied = (run for run in self.runs.runs.values() if run.state in ("replied", "graded"))
        return [
            (run, slot := self._slots.slot(self._slots.mix_in(run), run.row), list(slot.cases))
            for run in replied
            if not (graded := self._grade(run)) or graded.observation.outcome == "error"
        ]

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        if self._unmatched or (mix := self._search.next(self._pending)) is None:
            return None
        place = self._search.place_for(mix, self._pending)
        slot = self._slots.slot(mix, self._order.row_at(place) if self._case.rows else None)
        return slot if allowed(slot) else None

    def started(self, slot: Slot) -> None:
        self._pending.append(self._slots.mix_in(slot))

    def update(self) -> None:
        """Takes in runs up to the first still in flight, so fast failures cannot jump the queue."""
        self.runs.refresh(self._store)
        runs = [run for run in self.runs.runs.values() if run.is_evidence]
        if any(x.observation.outcome == "no_signal" for run in runs for x in run.grades.values()):
            # No signal counts as a failure here, so such a replay would get its step blamed.
            self._unmatched = self._unmatched or self._why_unmatched()
        landed: list[tuple[Mix, Outcome]] = []
        self._defect = None
        for run in runs:
            if not (outcome := self._outcome(run)):
                break
            landed.append((self._slots.mix_in(run), outcome))
        if landed[: len(self._landed)] != self._landed:  # A stored run was graded again.
            self._search, self._landed = self._new_search(), []
        for mix, outcome in landed[len(self._landed) :]:
            self._search.add(mix, outcome)
        self._landed = landed
        self._pending = [self._slots.mix_in(run) for run in runs[len(landed) :]]

    def _why_unmatched(self) -> Doubt | None:
        store, batch = self._store, self.runs.batch
        if (number := replays.first_unmatched(store, batch)) and number in self.runs.runs:
            made = steps.of_run(store, stored_run(store, number))
            if doubt := self._pieces.why_unmatched(
                self._slots.mix_in(self.runs.runs[number]), made
            ):
                return doubt
        return unmatched_replays(store, batch, voids=True)

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if self._unmatched:
            return "finished", "A replay could not be matched to the recording."
        if not (ending := self._search.ending):
            return None
        steps_and_others = sum(not piece.follows_a_step for piece in self._pieces.listed)
        pieces = count(steps_and_others, wording_of(SearchAnswer(kind=self._kind)).noun)
        stop: Stop = "finished" if ending in ("unclear", "not_found") else "decided"
        return stop, f"Searched {pieces} in {count(len(self.runs.runs), 'run')}."

    def result(self, *, final: bool) -> StoredResult:
        search, doubts = self._search, list(self._pieces.doubts)
        doubts += [self._unmatched] if self._unmatched else []
        if search.ending or self._unmatched:
            return StoredResult(doubts=doubts)
        fewest = 1 if search.confirmation else search.fewest_to_confirm or 1
        return StoredResult(runs_left=(fewest, search.most_runs - search.seen), doubts=doubts)

    def details(self, *, final: bool) -> object:
        found = self._pieces.described(self._answer())
        return self._setup.resources.secrets.hide_in(asdict(found))

    def _answer(self) -> SearchAnswer:
        search, pieces = self._search, self._pieces.listed
        chances = search.suspicion.of_pieces() if pieces else []
        found = SearchAnswer(
            self._case.name,
            self._kind,
            rule=_rule_of(self._defect),
            stage=search.stage,
            ending=search.ending,
            suspects=[
                Suspect(**vars(piece), number=number, suspicion=round(chances[number - 1], 3))
                for number, piece in enumerate(pieces, 1)
            ],
            arms=(dict(Counter(search.runs[NO_PIECES])), dict(Counter(search.runs[search.whole]))),
            min_effect=self._design.min_effect,
            alpha=self._design.alpha,
        )
        if not (confirmation := search.confirmation):
            return found
        if small := search.smallest:
            counts = dict(Counter(small.outcomes))
            found = replace(found, smallest=SmallestInput(numbers_of(small.mix), "", counts))
        return replace(
            found,
            relation=confirmation.explanation.relation,
            helps=confirmation.explanation.helps,
            trials=[_trial(each) for each in confirmation.contrasts],
        )

    def _new_search(self) -> Search:
        pieces, seed = len(self._pieces.listed), self.runs.batch
        return self._pieces.search(pieces, self._design, seed, self._slots.can_be_made)

    def _grade(self, run: Run) -> Graded | None:
        """The run's grade from today's graders, if it has one."""
        graded = run.grades.get(self._case.name)
        return graded if graded and graded.graders == self._case.graders else None

    def _outcome(self, run: Run) -> Outcome | None:
        """What the run is to the search, or None until it is graded. Ask in starting order."""
        if run.state in ("failed", "retried"):
            return "error"
        if not (graded := self._grade(run)):
            return None
        outcome = graded.observation.outcome
        if outcome in ("pass", "error") or not self._pieces.counts_one_rule:
            return outcome
        self._defect = self._defect or graded
        rule = _rule_of(self._defect)
        if outcome == "no_signal":
            # Silence does not show that the rule would have held.
            return "error" if rule else "fail"
        return "fail" if any(each.grader == rule for each in graded.fired) else "pass"


def _rule_of(failure: Graded | None) -> str | None:
    """The first rule that fired, or None if no run failed or it gave no signal."""
    return failure.fired[0].grader if failure and failure.fired else None


def _trial(contrast: MixComparison) -> Trial:
    without, with_ = contrast.outcomes
    mixes = numbers_of(contrast.without), numbers_of(contrast.with_)
    return Trial(*mixes, (dict(without), dict(with_)))


class MixSlots:
    """The slot that runs each mix, and the mix that each stored run had."""

    def __init__(self, setup: Setup, pieces: Pieces) -> None:
        self._setup, self._pieces = setup, pieces
        (self._case,) = setup.design.cases
        self._rows = setup.scenario.inputs_of[self._case.name]
        ends = (NO_PIECES, first(len(pieces.listed)))
        self._own = {pieces.own_arm(mix): mix for mix in ends}
        self._made: dict[tuple[Mix, int | None], Slot] = {}

    def slot(self, mix: Mix, row: int | None) -> Slot:
        """Raises InputError if the mix cannot be run."""
        if arm := self._pieces.own_arm(mix):
            return self._setup.resources.row_slots[self._case.input, arm][row or 0]
        if (mix, row) not in self._made:
            self._made[mix, row] = self._new_slot(mix, row)
        return self._made[mix, row]

    def can_be_made(self, mix: Mix) -> bool:
        try:
            self.slot(mix, 0 if self._case.rows else None)
        except InputError:
            return False
        return True

    def mix_in(self, run: Run | Slot) -> Mix:
        if run.arm != MIX:
            return self._own[run.arm]
        spans = ([int(end) for end in each.split("-")] for each in run.input.split())
        return mix_of(number for span in spans for number in range(span[0], span[-1] + 1))

    def _new_slot(self, mix: Mix, row: int | None) -> Slot:
        arm, case = self._pieces.mixed(mix, self._rows[row or 0])
        scenario = replace(self._setup.scenario, arms={MIX: arm})
        slot = self._setup.resources.slot(MIX, _listed(mix), (case,), row, scenario)
        self._setup.require_cap(slot.worst_graded)
        return slot


def _listed(mix: Mix) -> str:
    """A mix as its runs store it for their `input`, such as "1-4 7". `mix_in` reads that back."""
    spans = groupby(enumerate(numbers_of(mix)), key=lambda each: each[1] - each[0])
    numbers = ([number for _, number in span] for _, span in spans)
    return " ".join(f"{x[0]}-{x[-1]}" if len(x) > 1 else str(x[0]) for x in numbers)
