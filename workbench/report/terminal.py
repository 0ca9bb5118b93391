"""Results for a terminal. Text from users and models goes in as Text, never as markup."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from workbench.common.money import Spend, usd
from workbench.common.text import count, one_line, printable
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Account, Investigation
from workbench.report import sentences
from workbench.report.blame import blame_lines
from workbench.report.plan import Plan, plan_rows
from workbench.report.result import BatchResult, CaseResult
from workbench.report.sentences import GLYPHS, words
from workbench.report.standings import ledger_total, standing_lines
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch

_COLOURS = {
    **dict.fromkeys(("better", "held", "supported", "reproduced"), "green"),
    **dict.fromkeys(("worse", "no_gain", "not_reproduced", "eliminated"), "red"),
    **dict.fromkeys(("unclear", "inconclusive"), "yellow"),
}
_FIRED_SHOWN = 6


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
    if batch.command == "blame":
        yield from (text(*line) for line in blame_lines(batch))
        return
    yield text(f"{batch.name}  {batch.command} {batch.hypothesis or batch.file}", "bold")
    if batch.design.mode == "test":
        yield text(sentences.finding_sentence(result), _COLOURS[batch.result.status or "unclear"])
    elif batch.exploratory:
        yield text(sentences.EXPLORATORY, "yellow")
    for case in result.cases:
        yield ""
        yield from case_lines(batch, case)
    yield ""
    for problem in batch.result.extra.get("problems", ()):
        yield text(problem["message"], "red")
    if summary := batch.result.extra.get("summary"):
        yield text(summary, "bold")
    yield text(batch.result.why_stopped)
    yield text(f"{count(batch.spend.runs, 'run')}, {batch.spend}")


def case_lines(batch: Batch, case: CaseResult) -> Iterator[RenderableType]:
    heading = Text.assemble(text(case.name, "bold"), (f"  {case.design.kind}  ", "dim"))
    if case.verdict:
        heading += term(case.verdict)
        if batch.design.mode != "test" or len(batch.design.cases) > 1:
            heading += text(f": {sentences.case_sentence(batch, case)}")
    if not any(tally.outcomes for tally in case.arms.values()):
        yield heading + Text("  not run" if case.verdict else "not run", "dim")
        return
    yield heading
    priced = any(tally.cost for tally in case.arms.values())
    label = " (notional)" if batch.spend.notional else ""
    arms = table("", "passed", "95% interval", *[f"per run{label}", "per pass"] * priced)
    for arm, tally in case.arms.items():
        costs = [usd(cost) if cost else "–" for cost in (tally.cost_per_run, tally.cost_per_pass)]
        arms.add_row(
            arm, sentences.rate(tally), sentences.rate_interval(tally.count), *costs * priced
        )
    yield indented(arms)
    for arm, tally in case.arms.items():
        if tally.fired:
            yield indented(text(f"{arm} failed on: {fired(tally)}"))
    if case.fisher_p is not None:
        yield indented(Text(f"Fisher's {sentences.p_value(case.fisher_p)}", "dim"))


def fired(tally: Tally) -> str:
    """Such as `tells ×6 (em-dash ×6, bang ×1)`: each grader, with the lines that it printed."""
    lines: dict[str, list[str]] = {}
    for name, times in sorted(tally.fired.items(), key=lambda each: (-each[1], len(each[0]))):
        grader = next((each for each in lines if name.startswith(f"{each}: ")), name)
        if grader == name:
            lines[name] = []
        else:
            lines[grader].append(f"{one_line(name.removeprefix(f'{grader}: '), 70)} ×{times}")
    return _some(
        [
            f"{one_line(name, 70)} ×{tally.fired[name]}" + (f" ({_some(said)})" if said else "")
            for name, said in lines.items()
        ]
    )


def _some(parts: list[str]) -> str:
    rest = len(parts[_FIRED_SHOWN:])
    return ", ".join(parts[:_FIRED_SHOWN] + [f"and {rest} more"] * bool(rest))


def notebook_lines(investigation: Investigation) -> Iterator[RenderableType]:
    yield text(investigation.notebook.question or investigation.root.name, "bold")
    for note in investigation.notebook.loose_notes:
        yield text(f"Note{f' on {note.hypothesis}' * bool(note.hypothesis)}: {note.text}")
    if not investigation.standings:
        yield 'No hypotheses yet. Add one: workbench add "CLAIM" --scenario FILE'
    for standing in investigation.standings:
        hypothesis = standing.hypothesis
        yield ""
        yield Text.assemble(
            text(f"{GLYPHS[standing.status]} {hypothesis.id} ", "bold"),
            term(standing.status),
            (" (stale)" * standing.stale, "yellow"),
            text(f"  {hypothesis.claim}"),
        )
        spent = f"{hypothesis.scenario}, {count(standing.spend.runs, 'run')}, {standing.spend}"
        for line in [*standing_lines(standing), spent]:
            yield indented(text(line, "dim" if line is spent else ""))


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
