"""Follows a batch's runs, reading only what changed since the last look."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from decimal import Decimal
from functools import lru_cache
from operator import itemgetter
from sqlite3 import Row
from typing import Self

from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Outcome
from workbench.store.checks import Passes
from workbench.store.database import Store, dollars
from workbench.store.grades import Fired, fired_in, worst_outcome
from workbench.store.runs import State

_BROKEN, _RETRIED = Observation("error"), Observation("error", retried=True)
_TOKENS_OUT = "json_extract(details, '$.tokens.output')"
INPUT_TOKENS = ("input", "cache_read", "cache_write", "cache_write_1h")
_TOKENS_IN = " + ".join(f"coalesce(json_extract(details, '$.tokens.{x}'), 0)" for x in INPUT_TOKENS)


@dataclass(frozen=True)
class Graded:
    observation: Observation
    graders: str
    fired: tuple[Fired, ...]
    passes: Passes = ()
    of_fields: bool = False  # Whether its checks are all fields of one grader.


@dataclass(slots=True)
class Run:
    """A run without its text, small enough to hold a whole batch of."""

    id: int
    arm: str
    input: str
    reused: bool
    row: int | None = None  # In a dataset: the row's number, and the run's place in the order.
    place: int | None = None
    confirms: bool = False  # It is of the second stage.
    held_back: bool = False
    state: State = "running"
    cut: bool = False
    refused: bool = False
    excused: bool = False  # Its error would have met any arm.
    cost: int = 0
    origin_cost: int = 0  # What another batch paid for the run that this one is a copy of.
    seconds: float | None = None
    tokens: tuple[int, int] | None = None  # In, with those of a cache, and out.
    grades: dict[str, Graded] = field(default_factory=dict)

    @property
    def counts(self) -> bool:
        """Whether it is in the counts. A lost or retried run was paid for, but is replaced."""
        return self.state not in ("lost", "retried")

    @property
    def is_evidence(self) -> bool:
        """Whether a stopping rule sees it. A retried error is seen, or `resume` could hide it."""
        return (self.counts or self.state == "retried") and not self.excused

    @property
    def outcome(self) -> str:
        return worst_outcome(self.state, (g.observation.outcome for g in self.grades.values()))

    def observation(self, case: str) -> Observation | None:
        if self.state == "failed":
            return _BROKEN
        if self.state == "retried":
            return _RETRIED
        return graded.observation if (graded := self.grades.get(case)) else None

    def passes(self, case: str) -> Passes:
        """How each of the case's checks went, if it has several and the run passed or failed."""
        seen = self.observation(case)
        return self.grades[case].passes if seen and not seen.dropped else ()


@dataclass
class Tally:
    """One case in one arm."""

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    fired: Counter[Fired] = field(default_factory=Counter)
    cut: int = 0
    refused: int = 0
    cost: Decimal = Decimal(0)
    paid_elsewhere: Decimal = Decimal(0)  # For the runs that are copies.
    # One of each for every run that has it.
    seconds: list[float] = field(default_factory=list)
    tokens: list[tuple[int, int]] = field(default_factory=list)
    values: list[float] = field(default_factory=list)  # Of the case's `metric`.
    checks: Counter[tuple[str, bool]] = field(default_factory=Counter)  # By name, and if it passed.

    @classmethod
    def of_runs(cls, runs: Iterable[tuple[Run, str]]) -> Self:
        """Counts each run as the case named beside it graded it."""
        tally, cost, elsewhere = cls(), 0, 0
        for run, case in runs:
            if run.counts and (observation := run.observation(case)):
                tally.outcomes[observation.outcome] += 1
                tally.cut += int(run.cut)
                tally.refused += int(run.refused)
                cost += run.cost
                elsewhere += run.origin_cost
                if run.state == "graded" and run.seconds is not None:
                    tally.seconds.append(run.seconds)
                if run.tokens:
                    tally.tokens.append(run.tokens)
                if observation.value is not None:
                    tally.values.append(observation.value)
                if observation.outcome == "fail":
                    tally.fired.update(run.grades[case].fired)
                if passes := run.passes(case):
                    tally.checks.update(passes)
        tally.cost, tally.paid_elsewhere = dollars(cost), dollars(elsewhere)
        return tally

    @classmethod
    def of_all(cls, tallies: Iterable["Tally"]) -> Self:
        """Adds them up in place, since `sum` would copy the lists at every step."""
        total = cls()
        for tally in (each for each in tallies if each.outcomes):
            for name, value in vars(total).items():
                value += getattr(tally, name)
                setattr(total, name, value)
        return total

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, x.name) + getattr(other, x.name) for x in fields(self)))

    @property
    def count(self) -> tuple[int, int]:
        """The passes, and the graded runs."""
        return self.outcomes["pass"], self.outcomes["pass"] + self.outcomes["fail"]

    def count_of(self, check: str) -> tuple[int, int]:
        """One check's passes, and the runs that it graded."""
        return self.checks[check, True], self.checks[check, True] + self.checks[check, False]

    @property
    def dropped(self) -> int:
        """The runs that stay out of the pass rate."""
        return self.outcomes["no_signal"] + self.outcomes["error"]

    @property
    def cost_per_run(self) -> Decimal | None:
        return self._cost_over(self.outcomes.total())

    @property
    def mean_seconds(self) -> float | None:
        return _mean(self.seconds)

    @property
    def mean_tokens(self) -> tuple[float, float] | None:
        """The mean tokens that a run sent, and those that it got back."""
        if not self.tokens:
            return None
        sent, written = (sum(map(itemgetter(at), self.tokens)) / len(self.tokens) for at in (0, 1))
        return sent, written

    @property
    def mean_value(self) -> float | None:
        return _mean(self.values)

    @property
    def cost_per_pass(self) -> Decimal | None:
        return self._cost_over(self.outcomes["pass"])

    def _cost_over(self, runs: int) -> Decimal | None:
        return (self.cost + self.paid_elsewhere) / runs if runs else None


# Shared by the thousands of rows that a stopped batch may never have reached.
NOT_RUN = Tally()
# Runs this far from the end of their series seldom change, so their sums are kept.
_RECENT_RUNS = 500
# The same in a batch of more than two arms, whose runs in flight are spread over them all.
_RECENT_OF_MANY = 100


@dataclass(frozen=True)
class _Sums:
    """Of one case, over the first runs of a series."""

    runs: int
    last_id: int
    tally: Tally
    rows: frozenset[int | None]  # Those with a pass or a failure.

    def with_runs(self, more: list[Run], case: str) -> "_Sums":
        tally = self.tally + Tally.of_runs((run, case) for run in more)
        rows = {run.row for run in more if (x := run.observation(case)) and not x.dropped}
        return _Sums(self.runs + len(more), more[-1].id, tally, self.rows | rows)


_NO_SUMS = _Sums(0, 0, NOT_RUN, frozenset())


class BatchRuns:
    """The runs of one batch and their newest grades, kept up to date by `refresh`."""

    def __init__(self, batch: int) -> None:
        self.batch = batch
        self.runs: dict[int, Run] = {}
        self._series: dict[tuple[str, str, bool], list[Run]] = defaultdict(list)
        self._sums: dict[tuple[str, str, bool], _Sums] = {}  # By case, arm and stage.
        self._arms: set[str] = set()
        self._change = self._grade = self._grades_after = 0

    @classmethod
    def read(cls, store: Store, batch: int) -> Self:
        runs = cls(batch)
        runs.refresh(store)
        return runs

    def refresh(self, store: Store) -> list[Run]:
        """Returns the runs that are new or in a new state."""
        with store.reading():
            self._forget_regraded(store)
            rows = store.each(
                "SELECT id, arm, input, origin, row, place, state, cut, refused, excused, cost, "
                f"confirms, seconds, {_TOKENS_IN} AS tokens_in, {_TOKENS_OUT} AS tokens_out, "
                "held_back, changed, "
                "(SELECT cost FROM run AS paid WHERE paid.id = run.origin) AS origin_cost "
                "FROM run INDEXED BY run_by_change WHERE batch = ? AND changed > ? ORDER BY id",
                self.batch,
                self._change,
            )
            changed = [self._updated(row) for row in rows]
            for grade_id, number, case, *grade in store.each(
                "SELECT id, run, case_name, outcome, score, judged, value, graders, fired, passes, "
                "CASE passes WHEN '{}' THEN 0 ELSE json_array_length(checks) = 1 END "
                "FROM grade WHERE batch = ? AND id > ? ORDER BY id",
                self.batch,
                self._grade,
            ):
                self.runs[number].grades[sys.intern(case)] = _graded(*grade)
                self._grade = grade_id
                self._forget_sums_with(number)
        return changed

    def _updated(self, stored: Row) -> Run:
        if not (run := self.runs.get(stored["id"])):
            arm, input_ = sys.intern(stored["arm"]), sys.intern(stored["input"])
            reused = stored["origin"] is not None
            run = Run(stored["id"], arm, input_, reused, stored["row"], stored["place"])
            run.confirms, run.held_back = bool(stored["confirms"]), bool(stored["held_back"])
            self.runs[run.id] = run
            self._arms.add(arm)
            self._series[input_, arm, run.confirms].append(run)
        run.state, run.cost, run.seconds = stored["state"], stored["cost"], stored["seconds"]
        run.origin_cost = stored["origin_cost"] or 0
        if stored["tokens_out"] is not None:
            run.tokens = stored["tokens_in"], stored["tokens_out"]
        run.cut, run.refused, run.excused = (bool(stored[x]) for x in ("cut", "refused", "excused"))
        self._change = max(self._change, stored["changed"])
        self._forget_sums_with(run.id)
        return run

    def _forget_sums_with(self, run: int) -> None:
        for key in [key for key, sums in self._sums.items() if run <= sums.last_id]:
            del self._sums[key]

    def _forget_regraded(self, store: Store) -> None:
        """Drops the grades that a regrade has set aside, so that old and new never mix."""
        for (after,) in store.rows("SELECT grades_after FROM batch WHERE id = ?", self.batch):
            if after > self._grades_after:
                self._grade = self._grades_after = after
                self._sums.clear()
                for run in self.runs.values():
                    run.grades.clear()

    def series(self, case: CaseDesign, arm: str) -> list[Run]:
        """One arm's runs on the case's input and in its stage, in starting order."""
        return self._series.get((case.input, arm, case.confirming), [])

    @property
    def inputs(self) -> set[str]:
        """The inputs that have a run."""
        return {input_ for input_, _, _ in self._series}

    def observed(self, case: CaseDesign, arm: str) -> list[Observation]:
        """The runs before the first still in flight, so that fast failures cannot jump ahead."""
        observed = []
        for run in self.series(case, arm):
            if run.is_evidence:
                if not (observation := run.observation(case.name)):
                    break
                observed.append(observation)
        return observed

    def tally(self, case: CaseDesign, arm: str) -> Tally:
        series = self.series(case, arm)
        if len(series) > self._recent:
            return self._sums_of(case, arm).tally
        return Tally.of_runs((run, case.name) for run in series) if series else NOT_RUN

    def rows_graded(self, case: CaseDesign, arm: str) -> int:
        """How many rows of a dataset have a run with a pass or a failure."""
        return len(self._sums_of(case, arm).rows)

    @property
    def _recent(self) -> int:
        return _RECENT_OF_MANY if len(self._arms) > 2 else _RECENT_RUNS

    def _sums_of(self, case: CaseDesign, arm: str) -> _Sums:
        """Adds up only the recent runs again, so that a long batch is cheap to follow."""
        key = case.name, arm, case.confirming
        series, sums = self.series(case, arm), self._sums.get(key, _NO_SUMS)
        if older := series[sums.runs : -self._recent]:
            sums = self._sums[key] = sums.with_runs(older, case.name)
        recent = series[sums.runs :]
        return sums.with_runs(recent, case.name) if recent else sums


@lru_cache(maxsize=1024)  # Most runs are graded alike, and can share one object.
def _graded(
    outcome: Outcome,
    score: float,
    judged: float | None,
    value: float | None,
    graders: str,
    fired: str,
    passes: str,
    of_fields: int,
) -> Graded:
    seen = Observation(outcome, score, judged, value)
    return Graded(
        seen, graders, fired_in(fired), tuple(json.loads(passes).items()), bool(of_fields)
    )


def _mean(numbers: list[float]) -> float | None:
    return sum(numbers) / len(numbers) if numbers else None
