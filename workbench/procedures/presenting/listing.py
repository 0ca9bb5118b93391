"""Which cases a view lists first, and which rows of a long `cases_file` it lists at all."""

from collections import Counter
from collections.abc import Sequence

from workbench.common.text import count, words
from workbench.evidence.decisions import Verdict
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.store.batch_runs import Tally

# A `cases_file` with more rows than this lists only those that need a look.
FEW_ROWS = 10
DOUBTFUL: tuple[Verdict, ...] = ("worse", "missed", "no_gain", "not_reproduced", "unclear")


def urgency(verdict: Verdict | None) -> int:
    """Sorts the verdicts that stand in a change's way first."""
    return DOUBTFUL.index(verdict) if verdict in DOUBTFUL else len(DOUBTFUL)


def needing_a_look(conclusion: Conclusion, rows: Sequence[CaseResult]) -> list[CaseResult]:
    """The rows that are in doubt or did not always pass, the worst first."""

    def needs_one(row: CaseResult) -> bool:
        if row.verdict in (None, "reproduced"):
            return row.tested.outcomes["pass"] < row.tested.outcomes.total()
        return row.verdict in DOUBTFUL or (bool(conclusion.broad_drop) and gain_of(row) < 0)

    return sorted(
        filter(needs_one, rows), key=lambda x: (urgency(x.verdict), gain_of(x), _share(x.tested))
    )


def rows_told(rows: Sequence[CaseResult]) -> str:
    """Such as "12 rows: 11 better, 1 no gain"."""
    verdicts = Counter(row.verdict for row in rows if row.verdict)
    said = ", ".join(f"{times:,} {words(verdict)}" for verdict, times in verdicts.most_common())
    return f"{count(len(rows), 'row')}: {said}" if said else count(len(rows), "row")


def gain_of(case: CaseResult) -> float:
    if case.decision.measured:
        return case.decision.measured.gain
    return _share(case.tested) - _share(next(iter(case.arms.values())))


def _share(tally: Tally) -> float:
    passes, graded = tally.count
    return passes / graded if graded else 0.0
