"""Runs what the screening asks for, and then the confirmation of its leader."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice, zip_longest
from typing import NamedTuple

from workbench.common.errors import InputError
from workbench.common.money import ZERO
from workbench.common.text import count
from workbench.engine import void_tests
from workbench.engine.budget import Caps
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence import screening as rules
from workbench.evidence.design import BASELINE, PROPOSED, ArmName, CaseDesign, Design, Stop
from workbench.evidence.order import order_of
from workbench.evidence.screening import Fate, Screening
from workbench.procedures.improve.outlook import SearchSize, guards_in, runs_to_screen, total_under
from workbench.procedures.improve.proposals import model
from workbench.procedures.improve.proposals.brief import Brief, ShownRun, Tried
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.procedures.improve.proposals.table import propose
from workbench.procedures.improve.result import SearchDetails
from workbench.procedures.improve.target import check_prompts, target_in, with_candidate
from workbench.procedures.sampler import Sampler
from workbench.scenario.model import Case, Scenario
from workbench.scenario.rows.given_away import answer_sent, pasted_rows
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import StoredResult
from workbench.store.database import Store, dollars

_ROWS_OF_A_GUARD, _RUNS_OF_A_GUARD, _MOST_GUARD_PLACES = 16, 4, 24
_CRASHES_TO_STOP = 8


class _Seat(NamedTuple):
    """Which arm a run of the screening belongs to, and its place in the order of rows."""

    guards: bool  # Whether its place is among the regression cases.
    arm: ArmName
    place: int


def guard_places(design: Design) -> list[tuple[CaseDesign, int | None]]:
    """The regression cases, and their shown rows, that a new leader is checked on."""

    def of_one(case: CaseDesign) -> list[tuple[CaseDesign, int | None]]:
        if not case.rows:
            return [(case, None)] * _RUNS_OF_A_GUARD
        order = order_of(design, case.on("shown"))
        return [(case, order.row_at(at)) for at in range(min(order.rows, _ROWS_OF_A_GUARD))]

    in_turn = zip_longest(*map(of_one, guards_in(design)))
    return list(islice((each for turn in in_turn for each in turn if each), _MOST_GUARD_PLACES))


class Screener(Strategy):
    """Screens the candidates. It runs only shown rows, so no proposer sees a held-back one."""

    def __init__(self, store: Store, batch: int, setup: Setup, given: Sequence[Candidate]) -> None:
        """`given` are the user's own candidates. If there are any, no others are proposed."""
        self._store, self._setup, self._given = store, setup, given
        self.runs, design = BatchRuns(batch), setup.design
        self._target, stored = target_in(design), batches.get(store, batch)
        self._caps = Caps(store, stored, setup.specification, setup.budget)
        self._order, self._guards = order_of(design, self._target), guard_places(design)
        self._found = stored.read("details", SearchDetails)
        if not self._found.input:
            rows = len(self._target.rows_run) if self._target.rows else 0
            begun = Screening(rows, len(self._guards), 1 if given else rules.MOST_ROUNDS)
            self._found = SearchDetails(begun, self._target.input)
        self._screening = self._found.screening
        self._scenarios: dict[ArmName, Scenario] = {}
        self._quoted: dict[ArmName, set[int]] = {BASELINE: set()}
        self._seated: dict[_Seat, Run] = {}
        self._to_start: deque[_Seat] = deque()
        self._planned = 0  # The runs of the whole search, as last worked out.
        self._stop: tuple[Stop, str] | None = None
        self._asks_a_model, self._is_prepared = bool(setup.scenario.improve and not given), False
        self._take_in()

    async def prepare(self, worker: Worker) -> None:
        """Asks the model for fixes, if a round is due. Each such round is a stage of the batch."""
        self.update()
        if self._screening.phase == "proposing" and not self.ending:
            worker.live.progress = "Asking for fixes"
            most = self._screening.room_for(self._runs_left)
            written, doubts = await model.write(
                self._brief(), most, self._setup, worker, self._reserve
            )
            self._found.doubts = list(dict.fromkeys([*self._found.doubts, *doubts]))
            self._begin_a_round(written)
            batches.update(self._store, self.runs.batch, details=self._found)
        self._is_prepared = True
        self.update()

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        graders = {case.name: case.graders for case in self._setup.design.cases}
        work = []
        for seat, run in self._seated.items():
            stale = any(graded.graders != graders[name] for name, graded in run.grades.items())
            broke = run.state == "graded" and (stale or not run.grades or run.outcome == "error")
            if broke or run.state == "replied":
                work.append((run, slot := self._slot(seat), list(slot.cases)))
        return work

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        while self._to_start:
            for seat in self._to_start:
                if allowed(slot := self._slot(seat)):
                    return slot
            # Only arms that keep breaking are left. If the leader is one, it is an outage.
            broken = {seat.arm for seat in self._to_start}
            if self._is_running or not broken.issubset(self._screening.racing):
                return None
            for arm in broken:
                self._screening.drop(arm, "broke")
            self.update()
        return None

    def started(self, slot: Slot) -> None:
        self._to_start.remove(self._seat_of(slot))

    def update(self) -> None:
        self._take_in()
        while not self.ending:
            wanted = self._wanted()
            self._to_start = deque(seat for seat in wanted if seat not in self._seated)
            if self._to_start or self._is_running:
                return
            if self._screening.phase == "proposing":
                self._stop = self._reason_not_to_begin()
                if self._stop or self._asks_a_model:
                    return
                self._begin_a_round()
            elif self._screening.phase == "looking" and self._baseline_only_breaks:
                return
            else:
                self._screening.advance(self._passed(), self._passed(guards=True), self._runs_left)
            batches.update(self._store, self.runs.batch, details=self._found)

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if self._screening.phase == "proposing" and self._asks_a_model and self._is_prepared:
            return self._stop or ("finished", "")
        if self._screening.phase != "over":
            return self._stop
        return "finished", "No candidate was worth confirming, so nothing more was spent."

    def result(self, *, final: bool) -> StoredResult:
        planned = self._planned or self._setup.specification.options.runs or 0
        fewest = len(self._to_start) + 2 * rules.FEWEST_HELD_BACK
        most = len(self._to_start) + 2 * (len(self._target.held_back) or rules.PAIRS_ON_ONE_INPUT)
        left = fewest, max(most, fewest, planned - len(self.runs.runs))
        return StoredResult(runs_left=left, doubts=list(self._found.doubts))

    def details(self, *, final: bool) -> object:
        return self._found

    def total(self, arms: Iterable[ArmName]) -> SearchSize:
        """The search's total of runs, pricing those to come between the baseline and `arms`."""
        self._caps.refresh()
        with self._store.reading():
            limits = self._caps.limits()
        arms = [BASELINE, *arms]
        prices = [self._price(arm) for arm in arms]
        worst = max(self._slot(_Seat(False, arm, 0)).worst_graded for arm in arms)
        asked, price = self._setup.specification.options.runs, (prices[0] + max(prices)) / 2
        return total_under(asked, len(self.runs.runs), limits, price, worst)

    # Its runs.

    def _take_in(self) -> None:
        for run in self.runs.refresh(self._store):
            seat = self._seat_of(run)
            if run.counts:
                self._seated[seat] = run
            elif self._seated.get(seat) is run:
                del self._seated[seat]

    def _seat_of(self, run: Run | Slot) -> _Seat:
        return _Seat(run.input != self._target.input, run.arm, run.place or 0)

    @property
    def _is_running(self) -> bool:
        return any(run.state in ("running", "replied") for run in self._seated.values())

    @property
    def _baseline_only_breaks(self) -> bool:
        return all(run.outcome == "error" for run in self._seated.values())

    def _wanted(self) -> list[_Seat]:
        """The runs that the screening needs now. Arms take turns, so drift meets them alike."""
        screening, guards = self._screening, self._screening.phase == "guarding"
        seats = (_Seat(guards, arm, place) for place in screening.places for arm in screening.arms)
        return [x for x in seats if guards or self._row_at(x.place) not in self._quoted_by(x.arm)]

    def _row_at(self, place: int) -> int | None:
        return self._order.row_at(place) if self._target.rows else None

    def _slot(self, seat: _Seat) -> Slot:
        case, row = self._target, self._row_at(seat.place)
        if seat.guards:
            case, row = self._guards[seat.place]
        resources = self._setup.resources
        slot = resources.row_slots[case.input, BASELINE][row or 0]
        if seat.arm != BASELINE:
            if seat.arm not in self._scenarios:
                arm = self._with(seat.arm).arms[PROPOSED]
                self._scenarios[seat.arm] = replace(self._setup.scenario, arms={seat.arm: arm})
            slot = resources.slot(seat.arm, case.input, slot.cases, row, self._scenarios[seat.arm])
        return replace(slot, place=seat.place)

    def _passed(self, *, guards: bool = False) -> dict[ArmName, dict[int, bool]]:
        """By arm and place, whether the run passed.

        A run must pass every case that grades it. One that broke or said nothing has failed.
        """
        passed: dict[ArmName, dict[int, bool]] = defaultdict(dict)
        for seat, run in self._seated.items():
            if seat.guards == guards:
                passed[seat.arm][seat.place] = run.outcome == "pass"
        return passed

    def _on_target(self, arm: ArmName) -> list[Run]:
        return [run for seat, run in self._seated.items() if seat.arm == arm and not seat.guards]

    # Its money.

    @property
    def _runs_left(self) -> int:
        """What the screening may still spend. The confirmation's runs are set aside first."""
        screening = self._screening
        total = self.total([screening.leader, *screening.racing]).runs
        self._planned = total
        left = runs_to_screen(self._setup.design, total) - len(self.runs.runs)
        return left - 2 * len(self._guards)

    @property
    def _reserve(self) -> Decimal:
        """The money that asking for fixes must leave, for the confirmation and a small round."""
        leader = self._screening.leader
        total = self.total([leader]).runs
        runs = total - runs_to_screen(self._setup.design, total) + rules.runs_to_race(0)
        return runs * (self._price(BASELINE) + self._price(leader)) / 2

    def _price(self, arm: ArmName) -> Decimal:
        """A run's mean cost. Before any has run, the baseline's, scaled by the prompts' length."""
        if made := [run.cost for run in self._on_target(arm) if run.state == "graded"]:
            return dollars(sum(made)) / len(made)
        if arm == BASELINE:
            return ZERO
        return self._price(BASELINE) * max(self._length(arm) / self._length(BASELINE), Decimal(1))

    def _length(self, arm: ArmName) -> Decimal:
        request = self._slot(_Seat(False, arm, 0)).request
        candidate = self._found.candidate(arm)
        replacements = candidate.change.replacements if candidate else ()
        added = sum(len(new) - len(old) for old, new in replacements)
        return Decimal(max(len(request.system) + len(str(request.turns)) + added, 1))

    # Its candidates.

    def _begin_a_round(self, written: Sequence[Candidate] = ()) -> None:
        screening, brief = self._screening, self._brief()
        most = screening.room_for(self._runs_left)
        new = [_fitted(x, brief) for x in self._given] or propose(brief, most, written)
        sizes = {}
        for candidate in new:
            self._found.candidates.append(candidate)
            if fate := self._flaw_of(candidate):
                screening.fates[candidate.name] = fate
            else:
                worst = self._slot(_Seat(False, candidate.name, 0)).worst
                sizes[candidate.name] = float(worst), int(self._length(candidate.name))
        screening.racing = list(sizes)  # They may be dearer, and so leave fewer runs.
        screening.enter(sizes, self._runs_left, given=bool(self._given))

    def _reason_not_to_begin(self) -> tuple[Stop, str] | None:
        if self._screening.round:
            return None
        found = void_tests.in_runs(self._store, self._setup, self.runs.batch, _CRASHES_TO_STOP)
        if any(doubt.voids for doubt in found):
            return "errors", "Stopped because a search would be void, as the warning says."
        if self._runs_left >= rules.runs_to_race(len(self._given)) // 2:
            return None
        return "budget", (
            "Stopped because the cap leaves too little to screen fixes and then confirm one. Raise "
            "it with `workbench topup`, and then run `workbench resume`."
        )

    def _brief(self) -> Brief:
        leader, rows = self._screening.leader, self._setup.scenario.inputs_of[self._target.name]
        graded = (
            x for x in self._on_target(leader) if x.state == "graded" and x.outcome != "error"
        )
        passed = self._passed()
        return Brief(
            self._setup.scenario.arms[BASELINE],
            [ShownRun.read(self._store, run.id, rows[run.row or 0]) for run in graded],
            self._found.leader,
            [
                Tried(each, sum(passed[each.name].values()), len(passed[each.name]))
                for each in self._found.candidates
            ],
            self._setup.design.seed,
        )

    def _with(self, arm: ArmName) -> Scenario:
        candidate = self._found.candidate(arm)
        assert candidate
        return with_candidate(self._setup.scenario, candidate)

    def _flaw_of(self, candidate: Candidate) -> Fate | None:
        """Why the candidate is not worth a run, or None if it is."""
        name, scenario, target = candidate.name, self._with(candidate.name), self._target
        others = (x.change for x in self._found.candidates if x is not candidate)
        if scenario.arms[PROPOSED] == scenario.arms[BASELINE] or candidate.change in others:
            return "same"
        try:
            check_prompts(scenario)
            self._setup.require_cap(self._slot(_Seat(False, name, 0)).worst_graded)
        except InputError:
            return "broke"
        if answer_sent(scenario, scenario.inputs_of[target.name][0]):
            return "quotes"
        if not target.rows:
            return "quotes" if candidate.quotes else None
        sides = {rules.FEWEST_SHOWN: target.rows_run, rules.FEWEST_HELD_BACK: target.held_back}
        quoted = self._quoted_by(name)
        too_few = any(2 * len(set(rows) - quoted) < fewest for fewest, rows in sides.items())
        return "quotes" if too_few else None

    def _quoted_by(self, arm: ArmName) -> set[int]:
        """The rows of the target that its prompts hold, with their copies."""
        if arm not in self._quoted:
            candidate, scenario = self._found.candidate(arm), self._with(arm)
            rows = scenario.inputs_of[self._target.name] if self._target.rows else []
            held = set(pasted_rows(scenario, rows) if rows else ())
            held |= {
                at for at, row in enumerate(rows) if candidate and row.name in candidate.quotes
            }
            units = (unit for unit in self._target.all_units if not held.isdisjoint(unit))
            self._quoted[arm] = {row for unit in units for row in unit}
        return self._quoted[arm]


def _fitted(given: Candidate, brief: Brief) -> Candidate:
    """A user's system prompt, as a replacement of the program's own if the arm gives it none."""
    sent = [run.agent_prompts for run in brief.runs if run.agent_prompts]
    if brief.baseline.system or not sent or given.change.system is None:
        return given
    in_every_run = (prompt for prompt in sent[0] if all(prompt in each for each in sent))
    if not (own := next(in_every_run, None)):
        return given
    return replace(given, change=ArmChange(replacements=((own, given.change.system),)))


class Confirmer(Sampler):
    """The ordinary test of two arms, in a batch that has the screening's runs too."""

    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        super().__init__(store, batch, setup)
        self._found = batches.get(store, batch).read("details", SearchDetails)

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if not (ending := super().ending):
            return None
        inputs = {case.input for case in self._design.cases}
        own = sum(run.input in inputs for run in self.runs.runs.values())
        screened = count(len(self.runs.runs) - own, "run")
        return ending[0], f"The screening took {screened}, and the confirmation {own:,}."

    def result(self, *, final: bool) -> StoredResult:
        result = super().result(final=final)
        result.doubts += self._found.doubts
        return result

    def details(self, *, final: bool) -> object:
        return self._found
