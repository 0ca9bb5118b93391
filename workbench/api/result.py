"""What a call returns: a batch's JSON as typed attributes. See docs/reference/json.md."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from workbench.common.errors import Exit
from workbench.common.text import one_line, printable
from workbench.procedures.presenting.presenter import Presenter

_ROWS_SHOWN = 5


class _Fields(BaseModel):
    """A field of the JSON that is not declared here is an attribute all the same."""

    model_config = ConfigDict(extra="allow", frozen=True)


class DoubtFields(_Fields):
    kind: str
    voids: bool
    case: str | None
    text: str


class _Counts(_Fields):
    pass_: int = Field(alias="pass")
    fail: int


class ArmFields(_Counts):
    no_signal: int
    error: int
    cut: int
    refused: int
    fired: dict[str, int]
    interval: list[float] | None
    cost_usd: float
    cost_per_run_usd: float | None
    cost_per_pass_usd: float | None
    input_tokens_per_run: float | None
    output_tokens_per_run: float | None
    seconds_per_run: float | None


class RowArmFields(_Counts):
    mean: float | None = None
    run: str | None = None
    reply: str | None = None


class CheckFields(_Fields):
    check: str
    expected: Any
    given: Any
    detail: str


class RowFields(_Fields):
    name: str
    input: str
    expected: str | None
    arms: dict[str, RowArmFields]
    failed_checks: list[CheckFields] = []


class CaseFields(_Fields):
    name: str
    kind: str
    verdict: str | None
    summary: str
    fisher_p: float | None
    arms: dict[str, ArmFields]
    checks: dict[str, dict[str, list[int]]]
    try_number: int | None
    screening: dict[str, list[int]] | None
    size_known: bool
    min_pass: float | None = None
    gain: float | None = None
    gain_interval: list[float | None] | None = None
    metric: str | None = None
    means: dict[str, float] = {}
    # The rest are for a dataset.
    rows: int | None = None
    rows_seen: int | None = None
    rows_held_back: int = 0
    rows_left_out: int = 0
    improved: int | None = None
    worsened: int | None = None
    failing: int | None = None
    counted: dict[str, list[int]] | None = None
    speaks_for: str | None = None
    only_these_rows: bool | None = None
    slices: dict[str, list[dict[str, Any]]] = {}
    answers: dict[str, dict[str, dict[str, int]]] = {}
    answers_of: str | None = None
    all_pass: dict[str, dict[int, float]] = {}
    failing_rows: list[RowFields] = []
    worsened_rows: list[RowFields] = []
    flickering_rows: list[RowFields] = []
    worst_rows: list[RowFields] = []


class CellFields(_Fields):
    name: str
    values: dict[str, Any]
    passes: int
    graded: int
    interval: list[float] | None
    cost_per_run_usd: float | None
    seconds_per_run: float | None
    standing: str | None


class Result(_Fields):
    """What a batch showed. `passed` says whether the command would exit 0.

    If it did not pass, `summary` goes on to say why it stopped, and quotes a few failing rows.
    """

    passed: bool
    batch: str
    scenario: str
    stop: str
    why_stopped: str
    runs: int
    cost_usd: float
    unconfirmed_usd: float
    notional_usd: float
    summary: str
    exploratory: bool
    broad_drop: bool
    doubts: list[DoubtFields]
    warnings: list[str]
    cases: list[CaseFields]
    totals: list[CaseFields]
    grid: list[CellFields] = []
    choice: str | None = None

    def __bool__(self) -> bool:
        return self.passed  # Otherwise `assert result` could never fail.

    def __repr__(self) -> str:
        head = f"{self.batch} {'passed' if self.passed else 'did not pass'}. {self.summary}"
        return "\n".join([head, *(_warnings(self) if self.passed else ())])

    __str__ = __repr__


def result_of(presenter: Presenter) -> Result:
    passed = presenter.result.exit == Exit.DONE
    result = Result.model_validate(presenter.json() | {"passed": passed})
    if passed:
        return result
    lines = [result.summary, result.why_stopped, *_warnings(result)]
    for case in result.cases:
        lines += _failures(case)
    lines.append(f"Run `workbench` in {presenter.store.root} to read the runs of {result.batch}.")
    return result.model_copy(update={"summary": printable("\n".join(filter(None, lines)))})


def _warnings(result: Result) -> list[str]:
    return [f"Warning: {each}" for each in result.warnings if each not in result.summary]


def _failures(case: CaseFields) -> Iterator[str]:
    """The first rows that got worse, or else that failed. The JSON has no held-back row."""
    rows = (case.worsened_rows or case.failing_rows)[:_ROWS_SHOWN]
    for row in rows:
        tested = list(row.arms.values())[-1]
        yield f"  {tested.run or row.name}  {one_line(row.input, 200)}"
        if row.expected is not None:
            yield f"    expected: {one_line(row.expected, 200)}"
        yield f"    reply: {one_line(tested.reply or '', 200)}"
        for each in row.failed_checks[:3]:
            yield f"    {each.check}: {one_line(each.detail, 200) or 'failed'}"
    if not case.rows:
        for said, times in list(list(case.arms.values())[-1].fired.items())[:_ROWS_SHOWN]:
            yield f"  {case.name}: {times} × {one_line(said, 200)}"
