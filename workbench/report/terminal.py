"""Results for a terminal. Text from users and models goes in as Text, never as markup."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from workbench.common.money import Spend, usd
from workbench.common.text import count, printable
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.plan import Plan
from workbench.investigation.state import Account, Investigation
from workbench.procedures import sentences
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.calibrate import Calibration
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import words
from workbench.report.blame import blame_lines
from workbench.report.figures import GLYPHS, fired, rate_interval
from workbench.report.plan import plan_rows
from workbench.report.standings import ledger_total, standing_lines

_COLOURS = {
    **dict.fromkeys(("better", "held", "supported", "reproduced"), "green"),
    **dict.fromkeys(("worse", "no_gain", "not_reproduced", "eliminated"), "red"),
    **dict.fromkeys(("unclear", "inconclusive"), "yellow"),
}


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def term(name: str) -> Text:
    return Text(words(name), f"bold {_COLOURS.get(name, '')}")


def indented(content: RenderableType, by: int = 2) -> Padding:
    return Padding(content, (0, 0, 0, by), expand=False)


def table(*headings: str, right: tuple[int, ...] = ()) -> Table:
    grid = Table(box=None, pad_edge=False, header_style="dim")
    for index, heading in enumerate(headings):
        grid.add_column(heading, justify="right" if index in right else "left", overflow="fold")
    return grid


def batch_lines(result: BatchResult) -> Iterator[RenderableType]:
    batch = result.batch
    if isinstance(result, BlameResult):
        yield from (text(*line) for line in blame_lines(result))
        return
    yield text(f"{batch.name}  {batch.command} {batch.hypothesis or batch.file}", "bold")
    if result.status:
        yield text(result.summary, _COLOURS[result.status])
    elif batch.exploratory:
        yield text(sentences.EXPLORATORY, "yellow")
    for case in result.cases:
        yield ""
        yield from _case_lines(result, case)
    yield ""
    if isinstance(result, Calibration):
        yield from (text(problem.message, "red") for problem in result.checked.problems)
        yield text(result.headline(), "bold")
    yield text(batch.result.why_stopped)
    yield text(f"{count(batch.spend.runs, 'run')}, {batch.spend}")


def _case_lines(result: BatchResult, case: CaseResult) -> Iterator[RenderableType]:
    heading = Text.assemble(text(case.name, "bold"), (f"  {case.design.kind}  ", "dim"))
    if case.verdict:
        heading += term(case.verdict)
        # A hypothesis's own sentence has already told of its only case.
        if not result.status or len(result.cases) > 1:
            heading += text(f": {sentences.case_sentence(result.batch, case)}")
    if not any(tally.outcomes for tally in case.arms.values()):
        yield heading + Text("  not run" if case.verdict else "not run", "dim")
        return
    yield heading
    yield indented(_arms_table(case, notional=bool(result.batch.spend.notional)))
    for arm, tally in case.arms.items():
        if tally.fired:
            yield indented(text(f"{arm} failed on: {fired(tally)}"))
    if case.fisher_p is not None:
        yield indented(Text(f"Fisher's {sentences.p_value(case.fisher_p)}", "dim"))


def _arms_table(case: CaseResult, notional: bool) -> Table:
    priced = any(tally.cost for tally in case.arms.values())
    costs = ["per run (notional)" if notional else "per run", "per pass"] if priced else []
    arms = table("", "passed", "95% interval", *costs)
    for arm, tally in case.arms.items():
        cells = [arm, sentences.rate(tally), rate_interval(tally.count)]
        if priced:
            cells += [usd(x) if x else "–" for x in (tally.cost_per_run, tally.cost_per_pass)]
        arms.add_row(*cells)
    return arms


def notebook_lines(investigation: Investigation) -> Iterator[RenderableType]:
    yield text(investigation.notebook.question or investigation.root.name, "bold")
    for note in investigation.notebook.loose_notes:
        yield text(
            f"Note on {note.hypothesis}: {note.text}" if note.hypothesis else f"Note: {note.text}"
        )
    if not investigation.standings:
        yield 'No hypotheses yet. Add one: workbench add "CLAIM" --scenario FILE'
    for standing in investigation.standings:
        hypothesis = standing.hypothesis
        yield ""
        yield Text.assemble(
            text(f"{GLYPHS[standing.status]} {hypothesis.id} ", "bold"),
            term(standing.status),
            (" (stale)" if standing.stale else "", "yellow"),
            text(f"  {hypothesis.claim}"),
        )
        spent = f"{hypothesis.scenario}, {count(standing.spend.runs, 'run')}, {standing.spend}"
        yield from (indented(text(line)) for line in standing_lines(standing).in_order)
        yield indented(text(spent, "dim"))


def ledger_lines(investigation: Investigation) -> Iterator[RenderableType]:
    if not investigation.accounts:
        yield "Nothing has been spent yet."
        return
    scenarios = table("scenario", "runs", "cost", "cap", "left", "eliminated", right=(1, 5))
    for account in investigation.accounts:
        scenarios.add_row(text(account.scenario), *_account_cells(account), str(account.eliminated))
    yield scenarios
    if investigation.standings:
        hypotheses = table("hypothesis", "runs", "cost", "status", right=(1,))
        for each in investigation.standings:
            hypotheses.add_row(*_standing_cells(each))
        yield ""
        yield hypotheses
    yield ""
    yield text(ledger_total(investigation), "bold")


def _account_cells(account: Account) -> list[str]:
    cap, spend = account.cap, account.spend
    runs = f"{spend.runs:,}" + (f" of {cap.runs:,}" if cap.runs is not None else "")
    if cap.usd is None:
        return [runs, _cost(spend), "–", "–"]
    notional = 0 < spend.notional == spend.cost
    return [runs, _cost(spend), usd(cap.usd, notional), usd(cap.left(spend), notional)]


def _standing_cells(standing: Standing) -> list[RenderableType]:
    spend = standing.spend
    return [text(standing.hypothesis.id), f"{spend.runs:,}", _cost(spend), term(standing.status)]


def _cost(spend: Spend) -> str:
    return str(spend) + (f" + {usd(spend.reserved)} reserved" if spend.reserved else "")


def plan_lines(plan: Plan) -> Iterator[RenderableType]:
    rows = Table.grid(padding=(0, 2))
    for label, sentence in plan_rows(plan):
        rows.add_row(Text(label, "dim"), text(sentence))
    yield rows
    for warning in plan.warnings:
        yield text(f"Warning: {warning}", "yellow")
