"""A batch's result for a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from workbench.common.text import count, one_line
from workbench.pages.parts import Heading, Part, Rows
from workbench.procedures import sentences
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.calibrate import Calibration
from workbench.procedures.cases import CaseResult, as_counted
from workbench.procedures.measure import Measurement
from workbench.procedures.presenting import listing
from workbench.procedures.presenting.arms import arm_parts, mean_of
from workbench.procedures.presenting.breakdown.parts import (
    EVERYTHING,
    SCREEN,
    breakdown_parts,
    not_counted,
)
from workbench.procedures.presenting.breakdown.tables import Breakdown, Breakdowns
from workbench.procedures.presenting.figures import fired
from workbench.procedures.result import BatchResult
from workbench.report.blame import blame_lines
from workbench.report.terminal import COLOURS, indented, part_lines, term, text

# A measurement's tables of where it fails say more than its rows, and need the screen.
_MEASURED_ROWS = 5


def batch_lines(result: BatchResult, breakdowns: Breakdowns) -> Iterator[RenderableType]:
    batch = result.batch
    if isinstance(result, BlameResult):
        yield from (text(*line) for line in blame_lines(result))
        return
    yield text(f"{batch.name}  {batch.command} {batch.hypothesis or batch.file}", "bold")
    yield from _finding(result)
    singles = [x for x in result.as_written if not (x.design.rows or x.design.only_gathers)]
    in_brief = isinstance(result, Measurement) and len(singles) > listing.FEW_ROWS
    listed = {x.name for x in singles if in_brief and not x.design.metric}
    if listed:
        yield from _many_measured(result, [x for x in singles if x.name in listed])
    for case in (case for case in result.as_written if case.name not in listed):
        yield ""
        if case.design.only_gathers and case.tested.outcomes:
            yield from _gathered_lines(result, case)
        elif case.design.rows:
            yield from _dataset_lines(result, breakdowns[case.name])
        else:
            yield from _case_lines(result, case)
    yield ""
    if isinstance(result, Calibration):
        yield from (text(problem.message, "red") for problem in result.checked.problems)
        yield text(result.headline(), "bold")
    yield text(batch.result.why_stopped)
    yield text(f"{count(batch.spend.runs, 'run')}, {batch.spend}")


def _many_measured(result: BatchResult, cases: list[CaseResult]) -> Iterator[RenderableType]:
    """In place of a table for each case: a line for each of the worst."""
    failing = listing.needing_a_look(result.conclusion, cases)
    if shown := failing[: listing.FEW_ROWS]:
        yield ""
        yield from part_lines(_row_lines(result, shown, "case"))
    hidden = len(failing) - len(shown)
    which = f"of which {hidden:,} did not always pass" if hidden else "which all passed"
    yield text(f"Left out: {count(len(cases) - len(shown), 'more case')}, {which}.", "dim")


def _finding(result: BatchResult) -> Iterator[Text]:
    if _opens_with_summary(result):
        colour = "red" if result.broad_drop else "bold"
        yield text(result.summary, COLOURS[result.status] if result.status else colour)
        return
    if result.broad_drop:
        yield text(sentences.sentence(result.broad_drop), "red")
    if result.batch.exploratory:
        yield text(sentences.EXPLORATORY, "yellow")


def _opens_with_summary(result: BatchResult) -> bool:
    """Whether the summary comes first: for a hypothesis, or many cases or rows with no verdict."""
    if not result.as_written:  # As in a calibration with no scenario.
        return True
    first, *others = result.as_written
    if others and isinstance(result, Measurement) and not result.batch.design.only_gathers:
        return True
    if result.status:
        return True
    if others or isinstance(result, Calibration):
        return False
    return bool(first.design.rows) and not (first.verdict or first.design.only_gathers)


def _gathered_lines(result: BatchResult, case: CaseResult) -> Iterator[Text]:
    name = result.batch.name
    yield text(case.name, "bold") + text(f"  {sentences.gathered(case.tested)}", "not bold")
    yield text(f"Read and label them in the app, or list them with `workbench show {name}`.", "dim")


def _case_lines(
    result: BatchResult, case: CaseResult, rows: int | None = None
) -> Iterator[RenderableType]:
    heading = Text.assemble(text(case.name, "bold"), (f"  {case.design.kind}  ", "dim"))
    if case.verdict:
        heading += term(case.verdict)
        # A hypothesis's own sentence has already told of its only case.
        if not result.status or len(result.as_written) > 1 or case.design.group:
            heading += text(f": {sentences.case_sentence(result.batch, case)}")
    elif rows:
        heading += text(count(rows, "row"))
    if not any(tally.outcomes for tally in case.arms.values()):
        yield heading + Text("  not run" if case.verdict else "not run", "dim")
        return
    yield heading
    stored, case = case, as_counted(result.runs, case)
    for part in arm_parts(result, case, rows):
        yield from map(indented, part_lines(part))
    for arm, tally in case.arms.items():
        # Where one rule fails every failing row, naming it adds nothing to the counts.
        if len(tally.fired) > (1 if case.design.rows else 0):
            yield indented(text(f"{result.true_arm(arm)} failed on: {fired(tally)}"))
    later = sum(stored.arms[arm].count[1] - x.count[1] for arm, x in case.arms.items())
    if later and len(result.cases) > 1:  # With one case, why the batch stopped says the same.
        said = f"Stored, but not counted here: {count(later, 'run')} that the verdict did not use."
        yield indented(text(said, "dim"))
    # Only a fixed number of runs is judged by it. After an early stop it would mislead.
    if case.fisher_p is not None and result.batch.design.fixed_size and not case.design.bets:
        yield indented(Text(f"Fisher's {sentences.p_value(case.fisher_p)}", "dim"))


def _dataset_lines(result: BatchResult, breakdown: Breakdown) -> Iterator[RenderableType]:
    case, everything = breakdown.case, breakdown.asked.everything
    yield from _case_lines(result, case, breakdown.rows_graded)
    yield from (indented(text(line, "dim")) for line in not_counted(breakdown))
    members = result.conclusion.rows_of(case) if case.is_total else []
    parts = breakdown_parts(breakdown, EVERYTHING if everything else SCREEN)
    if len(members) > listing.FEW_ROWS:
        parts = [*_row_table(result, members, everything), *parts]
    for part in parts:
        if isinstance(part, Heading):
            yield ""
        yield from map(indented, part_lines(part))
    if len(members) <= listing.FEW_ROWS:
        for member in members:
            yield ""
            yield from _case_lines(result, member)


def _row_table(result: BatchResult, rows: list[CaseResult], everything: bool) -> Iterator[Part]:
    """The rows of a long `cases_file`, a line each."""
    doubtful = listing.needing_a_look(result.conclusion, rows)
    shown = doubtful[: _MEASURED_ROWS if isinstance(result, Measurement) else listing.FEW_ROWS]
    if everything:
        first = {row.name for row in doubtful}
        shown = doubtful + [row for row in rows if row.name not in first]
    verb = "needs" if len(doubtful) == 1 else "need"
    yield Heading(f"{count(len(doubtful), 'row')} {verb} a look", listing.rows_told(rows))
    if shown:
        yield _row_lines(result, shown)
    if len(shown) < len(rows):
        more = count(len(rows) - len(shown), "more row")
        yield f"Left out: {more}. `workbench rows {result.batch.name} --all` shows all."


def _row_lines(result: BatchResult, rows: list[CaseResult], noun: str = "row") -> Rows:
    rows = [as_counted(result.runs, row) for row in rows]
    columns = {noun: [one_line(row.name, 60) for row in rows]}
    if judged := any(row.verdict for row in rows):
        columns["verdict"] = [row.verdict or "" for row in rows]
    metric = rows[0].design.metric
    for arm in rows[0].arms:
        columns[result.true_arm(arm)] = [
            mean_of(metric, row.arms[arm]) if metric else sentences.rate(row.arms[arm])
            for row in rows
        ]
    if len({rule for row in rows for rule in row.tested.fired}) > 1:
        columns["failed on"] = [fired(row.tested) for row in rows]
    return Rows(tuple(columns), list(zip(*columns.values(), strict=True)), 1 if judged else None)
