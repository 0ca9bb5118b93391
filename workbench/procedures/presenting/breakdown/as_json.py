"""Where a dataset fails, as fields of its case in JSON."""

from typing import Any

from workbench.evidence.figures import Count
from workbench.procedures.finding import significant
from workbench.procedures.presenting.breakdown.tables import Breakdown, Example
from workbench.procedures.presenting.figures import rate_ends
from workbench.procedures.rows import RowResult, Slice


def breakdown_json(breakdown: Breakdown) -> dict[str, Any]:
    rows, tested = breakdown.rows, breakdown.tested
    found: dict[str, Any] = {
        "slices": {name: list(map(_slice, slices)) for name, slices in breakdown.slices.items()},
        "answers": breakdown.answers,
        "all_pass": {
            arm: {tries: round(chance, 4) for tries, chance in rows.all_pass(arm).items()}
            for arm in rows.arms
        },
    }
    if breakdown.case.is_total:  # Its rows are in `cases`.
        return found
    if rows.metric:
        found["worst_rows"] = list(map(_example, breakdown.worst))
    return found | {
        "worsened_rows": list(map(_example, breakdown.worsened)),
        "failing": len(rows.failing(tested)),
        "failing_rows": list(map(_example, breakdown.failing)),
        "flickering_rows": list(map(_row, rows.flickering(tested))),
    }


def interval_json(counted: Count, rows: int | None) -> list[float] | None:
    return [round(end, 4) for end in rate_ends(counted, rows)] if counted[1] else None


def _counts(counted: Count, mean: float | None) -> dict[str, Any]:
    counts = {"pass": counted[0], "fail": counted[1] - counted[0]}
    return counts if mean is None else counts | {"mean": significant(mean)}


def _slice(part: Slice) -> dict[str, Any]:
    arms = {
        arm: _counts(counted, part.means[arm]) | {"interval": interval_json(counted, part.rows)}
        for arm, counted in part.counts.items()
    }
    return {"value": part.value, "rows": part.rows, "arms": arms}


def _row(result: RowResult) -> dict[str, Any]:
    row = result.row
    arms = {arm: _counts(result.count(arm), result.mean(arm)) for arm in result.runs}
    return {"name": row.name, "input": row.text, "expected": row.expected, "arms": arms}


def _example(example: Example) -> dict[str, Any]:
    row = _row(example.result)
    for arm, reply in example.replies.items():
        row["arms"][arm] |= {"run": f"R{example.runs[arm]}", "reply": reply}
    return row
