"""A lane is the runs of one input in every arm, and the decisions of the cases that share them."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.evidence import tries, verdicts
from workbench.evidence.decisions import Decision, Observation, StoppingRule
from workbench.evidence.design import ArmName, CaseDesign
from workbench.evidence.order import order_of
from workbench.store.batch_runs import BatchRuns, Run

# Runs per arm that may be started beyond those that a verdict is sure to need. More would be
# faster, but each one that is still running at the verdict is paid for and unused.
SPARE = 1
# In multiples of `runs`: the most runs per arm and input that one command starts, outages included.
_MOST_TRIES = 3


def spare_pairs(setup: Setup) -> int:
    """The runs per arm that an input may start beyond those that its verdict will need."""
    if not setup.specification.options.fast:
        return SPARE
    return math.ceil(setup.concurrency / len(setup.design.arms))


def lane_of(setup: Setup, runs: BatchRuns, cases: Sequence[CaseDesign]) -> "Lane":
    """The lane of the cases that share an input."""
    if any(case.confirm_share is not None for case in cases):
        return TwoStageLane(setup, runs, cases)
    return (DatasetLane if cases[0].rows else InputLane)(setup, runs, cases)


class Lane(ABC):
    def __init__(self, setup: Setup, runs: BatchRuns, cases: Sequence[CaseDesign]) -> None:
        self._setup, self._design, self._runs = setup, setup.design, runs
        self.input, self.cases = cases[0].input, cases
        self._arms = list(setup.design.arms)  # Those that are still run.
        self.judged = [case for case in cases if setup.design.has_verdict(case)]
        self.decisions = {case.name: Decision() for case in cases}
        self.most_runs = max(map(setup.design.most_pairs, cases))  # Per arm.
        self._spare = spare_pairs(setup)
        # Beside a case with a `min_pass`, a measurement's other cases still get their set runs.
        counted = [x for x in cases if setup.design.measures and x not in self.judged]
        self.set_runs = max(map(setup.design.runs_for, counted), default=0)
        self.fixed_size = setup.design.fixed_size or len(counted) == len(cases)
        if not self.fixed_size:  # The spare runs can start before any rule is built.
            self.decisions |= {
                x.name: Decision(room=1 if x.warms_up else setup.design.runs_for(x))
                for x in self.judged
            }
        # The pairs that this input owes to each test besides its cases' own, in either stage.
        self.pairs_owed: dict[Hashable, int] = {}
        self.confirming_pairs_owed: dict[Hashable, int] = {}

    @abstractmethod
    def take_in(self, changed: Sequence[Run]) -> None:
        """Brings the decisions up to date with these new or changed runs."""

    @abstractmethod
    def wanted(self) -> list[Slot]:
        """What to start next: a pair of runs, the missing half of one, or nothing for now."""

    @abstractmethod
    def started(self, slot: Slot) -> None: ...

    @abstractmethod
    def not_started(self) -> int:
        """How many of a fixed number of runs are still to be started, in all arms."""

    @abstractmethod
    def late_runs(self) -> int:
        """How many graded runs came after the last that a verdict looked at."""

    def drop(self, arm: ArmName) -> None:
        """Wants no more runs of this arm, and lets the others go on without it."""
        self._arms.remove(arm)

    @property
    def open_decisions(self) -> list[Decision]:
        return [self.decisions[name] for name in self.undecided]

    @property
    def undecided(self) -> list[str]:
        """The names of the cases that their own rules have not yet decided."""
        return [case.name for case in self.judged if not self.decisions[case.name].verdict]

    def runs_left(self) -> tuple[int, int]:
        """The fewest and the most further runs, in all arms."""
        if self.fixed_size:
            return self.not_started(), self.not_started()
        arms, waiting = len(self._design.arms), self.open_decisions
        fewest = max((decision.soonest for decision in waiting), default=0)
        return arms * fewest, arms * max((decision.room for decision in waiting), default=0)

    @property
    def _looked_at(self) -> int:
        return max(each.seen + each.skipped for each in self.decisions.values())

    @property
    def _pairs_wanted(self) -> int:
        """How far the runs of each arm should have got by now."""
        if self.fixed_size:
            return self.most_runs
        reach = (
            x.seen + x.skipped + min(x.likely + self._spare, x.room) for x in self.open_decisions
        )
        return max([self.set_runs, *reach, *self.pairs_owed.values()])


class InputLane(Lane):
    """One input, run again and again."""

    def __init__(self, setup: Setup, runs: BatchRuns, cases: Sequence[CaseDesign]) -> None:
        super().__init__(setup, runs, cases)
        self._rules: dict[str, StoppingRule] = {}
        # By arm: the runs that count, and the errors that `resume` has replaced.
        self._started: Counter[ArmName] = Counter()
        self._retried: Counter[ArmName] = Counter()
        for arm in self._design.arms:
            evidence = [run for run in runs.series(self.cases[0], arm) if run.is_evidence]
            self._started[arm] = sum(run.counts for run in evidence)
            self._retried[arm] = len(evidence) - self._started[arm]

    def take_in(self, changed: Sequence[Run]) -> None:
        design = self._design
        self._started.subtract(run.arm for run in changed if run.state == "lost")
        started = min(self._started[arm] for arm in design.arms)
        for case in self.judged:
            if not design.fixed_size or started >= design.runs_for(case):
                observed = {arm: self._runs.observed(case, arm) for arm in design.arms}
                if case.name not in self._rules:  # Only now has `prepare` done the slow part.
                    self._rules[case.name] = verdicts.rule_for(design, case)
                self.decisions[case.name] = self._rules[case.name].decide(observed)

    def wanted(self) -> list[Slot]:
        places = self._started.copy()
        if not self.fixed_size:
            places += self._retried  # The stopping rule is shown these too.
        behind = min(places[arm] for arm in self._arms)
        arms = [arm for arm in self._arms if places[arm] == behind]
        # An input that a `cases_file` repeats is owed a pair for each of its rows.
        most = max([self.most_runs, *self.pairs_owed.values()])
        worn_out = self._started[arms[0]] >= _MOST_TRIES * most
        if worn_out or behind >= self._pairs_wanted:
            return []
        return [self._setup.resources.slots[self.input, arm] for arm in arms]

    def started(self, slot: Slot) -> None:
        self._started[slot.arm] += 1

    def not_started(self) -> int:
        return sum(max(self.most_runs - self._started[arm], 0) for arm in self._arms)

    def late_runs(self) -> int:
        late = 0
        for arm in self._design.arms:
            shown = [run for run in self._runs.series(self.cases[0], arm) if run.is_evidence]
            unseen = shown[max([self._looked_at, self.set_runs, *self.pairs_owed.values()]) :]
            late += sum(run.state == "graded" and not run.reused for run in unseen)
        return late


class DatasetLane(Lane):
    """A dataset. The runs at one place in its order are on the same row, and make a pair."""

    def __init__(self, setup: Setup, runs: BatchRuns, cases: Sequence[CaseDesign]) -> None:
        super().__init__(setup, runs, cases)
        design = self._design
        self._order = order_of(design, cases[0])
        self._rules = {case.name: verdicts.rule_for(design, case) for case in self.judged}
        self._observed: dict[str, dict[ArmName, list[Observation]]] = {
            case.name: {arm: [] for arm in design.arms} for case in self.judged
        }
        self._placed: dict[tuple[int, ArmName], Run] = {}
        for arm in design.arms:
            self._place(runs.series(self.cases[0], arm))
        self._next_place = max((place + 1 for place, _ in self._placed), default=0)
        self._missing = {
            (place, arm) for place in range(self._next_place) for arm in design.arms
        } - self._placed.keys()

    def take_in(self, changed: Sequence[Run]) -> None:
        self._place(changed)
        lost = (run for run in changed if run.state == "lost" and run.arm in self._arms)
        self._missing |= {(run.place or 0, run.arm) for run in lost}
        for name, rule in self._rules.items():
            for arm, observed in self._observed[name].items():
                while (run := self._placed.get((len(observed), arm))) and (
                    observation := run.observation(name)
                ):
                    observed.append(observation)
            self.decisions[name] = rule.decide(self._observed[name])

    def wanted(self) -> list[Slot]:
        reach = self._pairs_wanted
        if not self._missing and self._next_place < reach:
            self._missing = {(self._next_place, arm) for arm in self._arms}
            self._next_place += 1
        place = min((place for place, _ in self._missing), default=reach)
        if place >= reach:
            return []
        rows, row = self._setup.resources.row_slots, self._order.row_at(place)
        arms = [arm for arm in self._design.arms if (place, arm) in self._missing]
        return [replace(rows[self.input, arm][row], place=place) for arm in arms]

    def started(self, slot: Slot) -> None:
        self._missing.discard((slot.place or 0, slot.arm))

    def drop(self, arm: ArmName) -> None:
        super().drop(arm)
        self._missing = {(place, its) for place, its in self._missing if its != arm}

    def not_started(self) -> int:
        fresh = max(self.most_runs - self._next_place, 0)
        return len(self._missing) + fresh * len(self._arms)

    def late_runs(self) -> int:
        seen = max([self._looked_at, self.set_runs, *self.pairs_owed.values()])
        unseen = (run for (place, _), run in self._placed.items() if place >= seen)
        return sum(run.state == "graded" and not run.reused for run in unseen)

    def _place(self, runs: Sequence[Run]) -> None:
        """Notes which run stands at each place. Only a measurement runs a retried error again."""
        for run in runs:
            holds_its_place = run.counts if self.fixed_size else run.is_evidence
            if holds_its_place:
                self._placed[run.place or 0, run.arm] = run


class TwoStageLane(Lane):
    """A lane that screens its cases, and then a second that confirms those that passed."""

    def __init__(self, setup: Setup, runs: BatchRuns, cases: Sequence[CaseDesign]) -> None:
        super().__init__(setup, runs, cases)
        self.most_runs = setup.design.runs_by_input[self.input]
        self._screening = lane_of(setup, runs, [case.stages[0] for case in cases])
        self._screening.pairs_owed = self.pairs_owed
        self._confirmation: Lane | None = None

    def take_in(self, changed: Sequence[Run]) -> None:
        self._screening.take_in([run for run in changed if not run.confirms])
        screened = self._screening.decisions
        self.decisions = dict(screened)
        passed = [
            x for x in self.cases if tries.passed_screening(self._design, x, screened[x.name])
        ]
        if self._confirmation:
            self._confirmation.take_in([run for run in changed if run.confirms])
        elif passed and all(screened[x.name].verdict for x in self.cases if x.stages[1:]):
            self._confirmation = lane_of(self._setup, self._runs, [x.stages[1] for x in passed])
            self._confirmation.pairs_owed = self.confirming_pairs_owed
            self._confirmation.take_in([])
        for case in passed:
            confirmed = (
                self._confirmation.decisions[case.name] if self._confirmation else Decision()
            )
            self.decisions[case.name] = tries.after_screening(case, screened[case.name], confirmed)

    def wanted(self) -> list[Slot]:
        if (slots := self._screening.wanted()) or not self._confirmation:
            return slots
        return [replace(slot, confirms=True) for slot in self._confirmation.wanted()]

    def started(self, slot: Slot) -> None:
        lane = self._confirmation if slot.confirms else self._screening
        assert lane
        lane.started(slot)

    def not_started(self) -> int:
        return self._screening.not_started()

    def late_runs(self) -> int:
        return sum(lane.late_runs() for lane in (self._screening, self._confirmation) if lane)
