"""A finding's cases as a report shows them: a pass rate for each arm, or a block of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.common.text import count, one_line, words
from workbench.evidence.design import BASELINE
from workbench.evidence.figures import Count
from workbench.pages.charts import GainBar, Span
from workbench.pages.document import DocumentPart, RatedRows, Title
from workbench.pages.parts import Part, Rows
from workbench.procedures.cases import CaseResult, as_counted
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.phrases import change_between, interval_in_words, percent
from workbench.procedures.presenting.arms import arm_parts, fired, rate_ends, rate_interval
from workbench.procedures.presenting.breakdown import (
    PAGE,
    RowsAsked,
    breakdown_parts,
    not_counted,
    read_breakdowns,
)
from workbench.procedures.presenting.checks import MOST_CHECKS, check_parts
from workbench.procedures.presenting.listing import urgency
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import sentence
from workbench.scenario.keys.metrics import METRICS
from workbench.store.database import Store


@dataclass(frozen=True)
class Rate:
    """One arm's passes on one case."""

    case: CaseResult
    arm: str
    count: Count
    dropped: int
    fired: str

    @property
    def verdict(self) -> str:
        return words(self.case.verdict or "")

    @property
    def rows(self) -> int | None:
        """For a dataset or a total: how many rows the runs were on."""
        compared = self.case.decision.rows
        return compared.rows_seen if compared else self.case.design.rows

    @property
    def span(self) -> Span | None:
        passes, graded = self.count
        if not (graded and self.case.size_known):
            return None
        return Span(passes / graded, *rate_ends(self.count, self.rows, self.case.defect_under))

    @property
    def interval_text(self) -> str:
        """Of its rate or, after an early stop on one input, of the proposed arm's gain."""
        if not self.case.size_known:
            gain = self.case.gain_range
            return change_between(*gain) if gain and self.arm != BASELINE and not self.rows else ""
        return rate_interval(self.count, self.rows, self.case.defect_under)

    @property
    def passed(self) -> str:
        passed = "{}/{}".format(*self.count)
        if self.rows and self.count[1] and self.case.size_known:
            passed = f"{percent(self.count)} ({passed})"
        return f"{passed}, {self.dropped} not graded" if self.dropped else passed


@dataclass(frozen=True)
class Block:
    """A dataset, a total or a metric. The notebook has its figures, and a store the rest."""

    case: CaseResult
    rates: list[Rate]
    parts: list[Part]

    @property
    def title(self) -> str:
        case = self.case
        verdict = f": {words(case.verdict)}" if case.verdict else ""
        facts = [
            case.design.kind,
            case.design.metric,
            count(case.design.rows, "row") if case.design.rows else None,
        ]
        return f"{case.name} ({', '.join(filter(None, facts))}){verdict}"

    @property
    def change(self) -> str:
        """The gain and the rows better and worse, as far as the arms were compared."""
        case = self.case
        if not (interval := case.gain_range):
            return ""
        said = sentence(change_between(*interval))
        if metric := case.design.metric:
            change = interval_in_words(metric, interval)
            said = f"{'Mean' if metric == 'score' else 'Typical'} {METRICS[metric].noun}: {change}."
        if not (rows := case.decision.rows):
            return said
        return (
            f"{said} Of {count(rows.rows_seen, 'row')} compared, {rows.improved:,} got better "
            f"and {rows.worsened:,} worse."
        )

    def drawn(self) -> Iterator[DocumentPart]:
        case = self.case
        yield Title(self.title, 4)
        if self.change:
            yield self.change
        if case.gain_range and not case.design.metric:
            yield GainBar(*case.gain_range, case.gain[0] if case.gain and case.size_known else None)
        if self.rates:
            yield rates_table(self.rates, with_cases=False)
        yield from self.parts


def rates_table(rates: Sequence[Rate], *, with_cases: bool) -> RatedRows:
    """A table of the arms' rates, without the columns that would be empty."""
    headings = ("case", "verdict", "arm", "passed", "95% interval", "failed on")
    rows = [(x.case.name, x.verdict, x.arm, x.passed, x.interval_text, x.fired) for x in rates]
    kept = [at for at in range(0 if with_cases else 2, len(headings)) if any(x[at] for x in rows)]
    headings_kept, *cells = (tuple(row[at] for at in kept) for row in (headings, *rows))
    return RatedRows(
        Rows(headings_kept, cells), headings_kept.index("passed"), [rate.span for rate in rates]
    )


def deciding_first(case: CaseResult) -> tuple[bool, bool, int, int]:
    """Sorts the cases that decide a finding first, or with no verdicts, those that failed most."""
    failures = 0 if case.verdict else case.arms[BASELINE].outcomes["fail"]
    return (
        case.verdict != "worse",
        case.design.kind == "regression",
        urgency(case.verdict),
        -failures,
    )


def stored_cases(result: BatchResult | None) -> dict[str, CaseResult]:
    """A batch's cases by name, with the runs that their verdicts rest on."""
    return {case.name: as_counted(result.runs, case) for case in result.cases} if result else {}


def blocks_of(
    store: Store, conclusion: Conclusion, result: BatchResult | None, metrics: list[CaseResult]
) -> list[Block]:
    """A block for each dataset and total, and for `metrics`: cases of one input with a metric."""
    # A batch that was regraded since no longer shows what this finding did.
    if result and result.batch.exploratory != conclusion.exploratory:
        result = None
    breakdowns = read_breakdowns(store, result, RowsAsked()) if result else {}
    stored = stored_cases(result)
    stored |= {name: breakdown.case for name, breakdown in breakdowns.items()}
    blocks = []
    for case in (
        sorted((x for x in conclusion.as_written if x.design.rows), key=deciding_first) + metrics
    ):
        parts: list[Part] = []
        if case.design.metric and result and case.name in stored:
            parts += arm_parts(result, stored[case.name])
        elif case.design.metric and case.means and case.size_known:
            metric = METRICS[case.design.metric]
            means = [
                (conclusion.arm or arm, metric.written(mean)) for arm, mean in case.means.items()
            ]
            parts.append(Rows(("", f"mean {metric.noun}"), means))
        parts += check_parts(case)
        if breakdown := breakdowns.get(case.name):
            parts += [*not_counted(breakdown), *breakdown_parts(breakdown, PAGE)]
        blocks.append(Block(case, rates_of(case, stored.get(case.name), conclusion.arm), parts))
    return blocks


def rates_of(case: CaseResult, stored: CaseResult | None, measured: str | None) -> list[Rate]:
    """A row per arm. The notebook has the counts, and the store the rules that fired."""
    if case.design.metric:
        return []
    rates = []
    for arm, counts in case.counts.items():
        tally = stored.arms.get(arm) if stored else None
        fired_rules = tally.fired if tally else ()
        rules = fired(tally) if tally and tally.count == counts else ""
        if case.checks and not case.design.rows and not any(x.line for x in fired_rules):
            rules = _failed_checks(case, arm)
        rates.append(Rate(case, measured or arm, counts, case.arms[arm].dropped, rules))
    return rates


def _failed_checks(case: CaseResult, arm: str) -> str:
    """How often each check failed on one input, which has no table of its own."""
    failures = {name: its[arm][1] - its[arm][0] for name, its in case.checks.items()}
    said = [f"{one_line(name, 70)} ×{times}" for name, times in failures.items() if times]
    return ", ".join(said[:MOST_CHECKS])
