"""A finding's cases as a report shows them: a pass rate for each arm, or a block of its own."""

from dataclasses import dataclass

from workbench.common.text import count, words
from workbench.evidence.design import BASELINE
from workbench.investigation.hypothesis_status import counts_of
from workbench.notebook.entries import CaseFinding, Finding
from workbench.procedures.cases import CaseResult
from workbench.procedures.counted import as_counted
from workbench.procedures.metric_sentences import gain_in_words, interval_in_words
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import change_between, percent
from workbench.report.arms import arm_parts
from workbench.report.breakdown.parts import PAGE, breakdown_parts, not_counted
from workbench.report.breakdown.tables import Asked, read_breakdowns
from workbench.report.figures import fired, rate_ends, rate_interval
from workbench.report.listing import urgency
from workbench.report.parts import Part, Rows
from workbench.scenario.keys.metrics import METRICS
from workbench.store.database import Store


@dataclass(frozen=True)
class Rate:
    case: str
    kind: str
    verdict: str
    arm: str
    passes: int
    graded: int
    dropped: int
    fired: str
    rows: int | None = None  # For a dataset or a total: how many rows the runs were on.
    defect_under: float | None = None

    @property
    def interval(self) -> tuple[float, float]:
        return rate_ends((self.passes, self.graded), self.rows, self.defect_under)

    @property
    def interval_text(self) -> str:
        return rate_interval((self.passes, self.graded), self.rows, self.defect_under)

    @property
    def passed(self) -> str:
        passed = f"{self.passes}/{self.graded}"
        if self.rows and self.graded:
            passed = f"{percent((self.passes, self.graded))} ({passed})"
        return f"{passed}, {self.dropped} not graded" if self.dropped else passed


@dataclass(frozen=True)
class Block:
    """A dataset, a total or a metric. The notebook has its figures, and a store the rest."""

    case: CaseFinding
    rates: list[Rate]
    parts: list[Part]

    @property
    def title(self) -> str:
        case = self.case
        verdict = f": {words(case.verdict)}" if case.verdict else ""
        facts = [case.kind, case.metric, count(case.rows, "row") if case.rows else None]
        return f"{case.name} ({', '.join(filter(None, facts))}){verdict}"

    @property
    def change(self) -> str:
        """The gain and the rows better and worse, as far as the arms were compared."""
        case = self.case
        if not (case.gain_interval and (case.rows_seen or case.metric)):
            return ""
        gain, (low, high) = case.gain or 0, case.gain_interval
        said = f"{round(gain * 100):+} points ({change_between(low, high)})."
        if metric := case.metric:
            change = f"{gain_in_words(metric, gain)} ({interval_in_words(metric, (low, high))})"
            said = f"{'Mean' if metric == 'score' else 'Typical'} {METRICS[metric].noun}: {change}."
        if not case.rows_seen:
            return said
        return (
            f"{said} Of {count(case.rows_seen, 'row')} compared, {case.improved or 0:,} got better "
            f"and {case.worsened or 0:,} worse."
        )


def deciding_first(case: CaseFinding) -> tuple[bool, bool, int, int]:
    """Sorts the cases that decide a finding first, or with no verdicts, those that failed most."""
    failures = 0 if case.verdict else case.baseline[1]
    return case.verdict != "worse", case.kind == "regression", urgency(case.verdict), -failures


def stored_cases(result: BatchResult | None) -> dict[str, CaseResult]:
    """A batch's cases by name, with the runs that their verdicts rest on."""
    return {case.name: as_counted(result.runs, case) for case in result.cases} if result else {}


def blocks_of(
    store: Store, finding: Finding, result: BatchResult | None, metrics: list[CaseFinding]
) -> list[Block]:
    """A block for each dataset and total, and for `metrics`: cases of one input with a metric."""
    # A batch that was regraded since no longer shows what this finding did.
    if result and result.batch.exploratory != finding.exploratory:
        result = None
    breakdowns = read_breakdowns(store, result, Asked()) if result else {}
    stored = stored_cases(result)
    stored |= {name: breakdown.case for name, breakdown in breakdowns.items()}
    blocks = []
    for case in sorted((x for x in finding.as_written if x.rows), key=deciding_first) + metrics:
        parts: list[Part] = []
        if case.metric and result and case.name in stored:
            parts += arm_parts(result, stored[case.name])
        elif case.metric and case.means:
            metric = METRICS[case.metric]
            means = [(finding.arm or arm, metric.written(mean)) for arm, mean in case.means.items()]
            parts.append(Rows(("", f"mean {metric.noun}"), means))
        if breakdown := breakdowns.get(case.name):
            parts += [*not_counted(breakdown), *breakdown_parts(breakdown, PAGE)]
        blocks.append(Block(case, rates_of(case, stored.get(case.name), finding.arm), parts))
    return blocks


def rates_of(case: CaseFinding, stored: CaseResult | None, measured: str | None) -> list[Rate]:
    """A row per arm. The notebook has the counts, and the store the rules that fired."""
    if case.metric:
        return []
    rates, verdict = [], words(case.verdict or "")
    for arm, counts in counts_of(case).items():
        dropped = sum((case.baseline if arm == BASELINE else case.proposed or [])[2:])
        tally = stored.arms.get(arm) if stored else None
        rules = fired(tally) if tally and tally.count == counts else ""
        rows = case.rows_seen or case.rows
        name = measured or arm
        rates.append(
            Rate(
                case.name,
                case.kind,
                verdict,
                name,
                *counts,
                dropped,
                rules,
                rows,
                case.defect_under,
            )
        )
    return rates
