"""A run's grade in each case, and how grades are written and read."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from workbench.evidence.design import Outcome
from workbench.store.checks import by_name, passes_column
from workbench.store.database import Store
from workbench.store.runs import Check, State, is_held_back, update

# Counting a failure beside a broken grader, while a pass beside one is dropped, would bend the
# pass rate.
_WORST_FIRST: tuple[Outcome, ...] = ("error", "no_signal", "fail", "pass")
# The condition, in SQL, that no regrade has set a grade aside.
IS_CURRENT = "grade.id > (SELECT grades_after FROM batch WHERE batch.id = grade.batch)"
# The one check of a case that only gathers replies.
NO_GRADER = Check("no grader", "no_signal", "This reply is only here to be read.")


class Fired(NamedTuple):
    """A grader that failed, or one line that it printed. Each is counted across runs."""

    grader: str
    line: str | None = None

    def __str__(self) -> str:
        return self.grader if self.line is None else f"{self.grader}: {self.line}"


def fired_in(stored: str) -> tuple[Fired, ...]:
    """Reads a grade's `fired` column."""
    return tuple(Fired(*each) for each in json.loads(stored))


def _weighted_mean(checks: list[Check]) -> float:
    if not checks:
        return 0.0
    return sum(each.earned * each.weight for each in checks) / sum(each.weight for each in checks)


@dataclass(frozen=True)
class Grade:
    case: str
    graders: str  # Their digest.
    checks: list[Check]
    at: float = field(default_factory=time.time)
    value: float | None = None  # Of the case's `metric`.

    @property
    def outcome(self) -> Outcome:
        return min((check.outcome for check in self.checks), key=_WORST_FIRST.index)

    @property
    def had_no_grader(self) -> bool:
        return self.checks == [NO_GRADER]

    @property
    def fired(self) -> list[Fired]:
        failed = [check for check in self.checks if check.outcome == self.outcome == "fail"]
        lines = [Fired(check.grader, line) for check in failed for line in check.lines]
        return list(dict.fromkeys([Fired(check.grader) for check in failed] + lines))

    @property
    def mean_score(self) -> float:
        """What `metric = "score"` measures: the mean of the graders' scores, by their weights."""
        return _weighted_mean(self.checks)

    @property
    def is_scored(self) -> bool:
        """Whether it has a score that says more than its graders' passes and failures do."""
        if self.outcome not in ("pass", "fail"):
            return False
        return any(
            check.score is not None or check.weight != 1 or 0 < check.earned < 1
            for check in self.checks
        )

    @property
    def scores(self) -> tuple[float, float | None]:
        """For the noise-floor rule: the mean score of the rule graders, and that of the judges."""
        rules = [check for check in self.checks if check.judged is None]
        judged = [check for check in self.checks if check.judged is not None]
        return _weighted_mean(rules), _weighted_mean(judged) if judged else None


def worst_outcome(state: State, outcomes: Iterable[Outcome]) -> str:
    """A run's worst outcome among its cases; or "running" or "lost" if it has none."""
    ungraded = {"failed": "error", "retried": "error", "lost": "lost"}.get(state, "running")
    return min(outcomes, key=_WORST_FIRST.index, default=None) or ungraded


def add(store: Store, batch: int, run: int, grades: Iterable[Grade]) -> None:
    if is_held_back(store, run):
        grades = map(_without_text, grades)
    for grade in grades:
        checks = json.dumps(grade.checks, default=vars)
        store.execute(
            "INSERT INTO grade (batch, run, case_name, graders, at, outcome, score, judged, "
            "value, fired, checks, passes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            batch,
            run,
            grade.case,
            grade.graders,
            grade.at,
            grade.outcome,
            *grade.scores,
            grade.value,
            json.dumps(grade.fired),
            checks,
            passes_column(checks, grade.value),
        )
    update(store, run, state="graded")


def _without_text(grade: Grade) -> Grade:
    checks = [check if check == NO_GRADER else check.without_text() for check in grade.checks]
    return replace(grade, checks=checks)


def overturns(store: Store, run: int, grade: Grade) -> bool:
    """Whether the run passed or failed this case before, and now has another outcome."""
    earlier = "SELECT 1 FROM grade WHERE run = ? AND case_name = ? AND outcome IN ('pass', 'fail')"
    return bool(store.rows(f"{earlier} AND outcome != ?", run, grade.case, grade.outcome))


def last_id(store: Store) -> int:
    """The id of the newest grade. Any later one is higher."""
    return store.rows("SELECT max(id) FROM grade")[0][0] or 0


def of_run(store: Store, run: int, *, set_aside: bool = False) -> list[Grade]:
    """The run's grades, oldest first. With `set_aside`, only those from before a regrade."""
    which = f"NOT {IS_CURRENT}" if set_aside else IS_CURRENT
    rows = store.rows(
        "SELECT case_name, graders, checks, at, value FROM grade "
        f"WHERE run = ? AND {which} ORDER BY id",
        run,
    )
    return [
        Grade(case, graders, list(map(Check.from_json, json.loads(checks))), at, value)
        for case, graders, checks, at, value in rows
    ]


def checks_of(store: Store, run: int, case: str) -> dict[str, Check]:
    """The checks of the run's newest grade in this case, by name."""
    newest = "SELECT checks, value FROM grade WHERE run = ? AND case_name = ? ORDER BY id DESC"
    for stored in store.rows(f"{newest} LIMIT 1", run, case):
        return {name: Check.from_json(each) for name, each in by_name(*stored).items()}
    return {}


def failures_among_several(store: Store, batch: int) -> dict[int, dict[str, Check]]:
    """By run, the checks that failed in the cases that have several."""
    failures: dict[int, dict[str, Check]] = {}
    for run, *stored in store.each(
        "SELECT run, checks, value FROM grade WHERE outcome = 'fail' AND passes != '{}' AND id IN "
        f"(SELECT max(id) FROM grade WHERE batch = ? AND {IS_CURRENT} GROUP BY run, case_name)",
        batch,
    ):
        failed = {name: x for name, x in by_name(*stored).items() if x["outcome"] == "fail"}
        failures.setdefault(run, {}).update(
            {name: Check.from_json(x) for name, x in failed.items()}
        )
    return failures
