"""A batch's cases as parts of a page: a paragraph for each, with its figures under it."""

from collections.abc import Iterator

from workbench.common.text import count, one_line, words
from workbench.pages.parts import Heading, Paragraph, Part, Rows, Toned
from workbench.procedures import phrases, sentences
from workbench.procedures.cases import CaseResult, as_counted
from workbench.procedures.presenting import listing
from workbench.procedures.presenting.arms import arm_parts, fired, mean_of
from workbench.procedures.presenting.breakdown import (
    EVERYTHING,
    SCREEN,
    Breakdown,
    Breakdowns,
    breakdown_parts,
    not_counted,
)
from workbench.procedures.presenting.checks import MOST_CHECKS, check_parts
from workbench.procedures.result import BatchResult


def case_paragraphs(
    result: BatchResult, case: CaseResult, breakdowns: Breakdowns, most_rows: int
) -> Iterator[Paragraph]:
    """Tells of one case as it is written. Of a long `cases_file` it lists at most `most_rows`."""
    if case.design.only_gathers and case.tested.outcomes:
        heading = Heading(case.name, then=[Toned(phrases.gathered(case.tested))])
        command = f"`workbench show {result.batch.name}`"
        how = f"Read and label them in the app, or list them with {command}."
        yield Paragraph([heading, Toned(how, "quiet")])
    elif case.design.rows:
        yield from _dataset(result, breakdowns[case.name], most_rows)
    else:
        yield _paragraph(result, case)


def worst_cases(result: BatchResult, cases: list[CaseResult]) -> Part:
    """In place of a paragraph for each case: a line for each of the worst."""
    failing = listing.needing_a_look(result.conclusion, cases)
    shown = failing[: listing.FEW_ROWS]
    hidden = len(failing) - len(shown)
    which = f"of which {hidden:,} did not always pass" if hidden else "which all passed"
    rest = Toned(f"Left out: {count(len(cases) - len(shown), 'more case')}, {which}.", "quiet")
    return Paragraph([_row_lines(result, shown, "case"), rest]) if shown else rest


def _paragraph(
    result: BatchResult, case: CaseResult, rows: int | None = None, checks: int = MOST_CHECKS
) -> Paragraph:
    said = []
    if case.verdict:
        said.append(Toned(words(case.verdict), case.verdict))
        # A hypothesis's own sentence has already told of its only case.
        if not result.status or len(result.as_written) > 1 or case.design.group:
            said.append(Toned(f": {sentences.case_sentence(result.batch, case)}"))
    elif rows:
        said.append(Toned(count(rows, "row")))
    if not (was_run := any(tally.outcomes for tally in case.arms.values())):
        said.append(Toned("  not run" if case.verdict else "not run", "quiet"))
    figures = list(_figures(result, case, rows, checks)) if was_run else []
    return Paragraph([Heading(case.name, case.design.kind, said)], figures)


def _figures(
    result: BatchResult, stored: CaseResult, rows: int | None, checks: int
) -> Iterator[Part]:
    case = as_counted(result.runs, stored)
    yield from arm_parts(result, case, rows)
    yield from check_parts(case, checks)
    for arm, tally in case.arms.items():
        if tally.checks and not any(each.line for each in tally.fired):
            continue  # The table has said it all.
        # Where one rule fails every failing row, naming it adds nothing to the counts.
        if len(tally.fired) > (1 if case.design.rows else 0):
            yield f"{result.batch.design.true_arm(arm)} failed on: {fired(tally)}"
    later = sum(stored.arms[arm].count[1] - x.count[1] for arm, x in case.arms.items())
    if later and len(result.cases) > 1:  # With one case, why the batch stopped says the same.
        said = f"Stored, but not counted here: {count(later, 'run')} that the verdict did not use."
        yield Toned(said, "quiet")
    # Only a fixed number of runs is judged by it. After an early stop it would mislead.
    if (
        case.fisher_p is not None
        and result.batch.design.fixed_size
        and case.verdict
        and not case.design.bets
    ):
        yield Toned(f"Fisher's {phrases.p_value(case.fisher_p)}", "quiet")


def _dataset(result: BatchResult, breakdown: Breakdown, most_rows: int) -> Iterator[Paragraph]:
    case, everything = breakdown.case, breakdown.asked.everything
    checks = len(case.checks) if everything else MOST_CHECKS
    opening = _paragraph(result, case, breakdown.rows_graded, checks)
    under = [*opening.under, *(Toned(line, "quiet") for line in not_counted(breakdown))]
    members = result.conclusion.rows_of(case) if case.is_total else []
    if is_long := len(members) > listing.FEW_ROWS:
        under += _row_table(result, members, most_rows, everything)
    under += breakdown_parts(breakdown, EVERYTHING if everything else SCREEN)
    yield Paragraph(opening.parts, under)
    if not is_long:
        yield from (_paragraph(result, member) for member in members)


def _row_table(
    result: BatchResult, rows: list[CaseResult], most: int, everything: bool
) -> Iterator[Part]:
    """The rows of a long `cases_file`, a line each."""
    doubtful = listing.needing_a_look(result.conclusion, rows)
    shown = doubtful[:most]
    if everything:
        first = {row.name for row in doubtful}
        shown = doubtful + [row for row in rows if row.name not in first]
    verb = "needs" if len(doubtful) == 1 else "need"
    yield Heading(f"{count(len(doubtful), 'row')} {verb} a look", listing.rows_told(rows))
    if shown:
        yield _row_lines(result, shown)
    if len(shown) < len(rows):
        more = count(len(rows) - len(shown), "more row")
        yield f"Left out: {more}. `workbench rows {result.batch.as_arguments} --all` shows all."


def _row_lines(result: BatchResult, rows: list[CaseResult], noun: str = "row") -> Rows:
    rows = [as_counted(result.runs, row) for row in rows]
    columns = {noun: [one_line(row.name, 60) for row in rows]}
    if judged := any(row.verdict for row in rows):
        columns["verdict"] = [row.verdict or "" for row in rows]
    metric = rows[0].design.metric
    for arm in rows[0].arms:
        columns[result.batch.design.true_arm(arm)] = [
            mean_of(metric, row.arms[arm]) if metric else phrases.rate(row.arms[arm])
            for row in rows
        ]
    if len({rule for row in rows for rule in row.tested.fired}) > 1:
        columns["failed on"] = [fired(row.tested) for row in rows]
    return Rows(tuple(columns), list(zip(*columns.values(), strict=True)), 1 if judged else None)
