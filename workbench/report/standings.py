"""A hypothesis's history, and the ledger's total, in plain words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from workbench.common.doubts import Doubt
from workbench.common.money import Spend, usd
from workbench.common.next_steps import Advice
from workbench.common.text import at_most, count, series, words
from workbench.engine.budget import Limit
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.state import Investigation
from workbench.notebook.entries import Finding, Note
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import conclusion_of
from workbench.procedures.phrases import interval_in_words
from workbench.procedures.presenting.arms import rate_ends
from workbench.procedures.sentences import STOPPED
from workbench.procedures.table import is_measurement
from workbench.scenario.keys.metrics import METRICS
from workbench.store.batches import Batch

_CASES_SHOWN = 5
_HARDER = (0.05, 0.01, 0.002)


@dataclass(frozen=True)
class StandingLines:
    """All that is said about a hypothesis, in groups that a view can order as it needs."""

    finding: list[str]
    problems: list[str]  # Its scenario is broken, or its finding is stale.
    warnings: list[str]
    history: list[str]
    notes: list[str]
    adoption: list[str]

    @property
    def in_order(self) -> list[str]:
        doubts = self.problems + self.warnings
        return self.finding + self.adoption + doubts + self.history + self.notes


def standing_lines(
    standing: Standing, worded: Callable[[Advice | Doubt], str] = str
) -> StandingLines:
    """All that is said of a hypothesis. `worded` writes out advice, by default with a command."""
    problems = []
    if standing.current.error:
        problems.append(standing.current.error)
    elif standing.stale:
        step, measured = standing.to_test, standing.fate and standing.fate.checked_by
        advice = worded(Advice(next_step=step)).strip()
        if step.action == "measure" and measured:
            advice = f"{measured} ran the baseline as it is now."
        elif step.action == "test" and not standing.is_merged:
            advice = "Test it again."
        problems.append(f"{why_stale(standing)} {advice}")
    history = attempt_lines(standing) if len(standing.attempts) > 1 else []
    if shared := standing.hypothesis.shared_id:
        name = standing.hypothesis.id
        history.append(f"Another hypothesis was also added as {shared}, so this one is {name}.")
    if standing.attempts:
        latest = standing.attempts[-1]
        stored = (
            x.result.stop_advice for x in standing.batches if x.uid == latest.uid and x.recorded
        )
        history.append(f"{latest.batch}: {worded(next(stored, Advice(latest.why_stopped)))}")
    if live := standing.live:
        history.append(f"{live.name} is running.")
    notes = list(map(note_line, standing.notes))
    finding = [standing.summary] if standing.summary else []
    if offer := standing.to_find_the_size:
        finding.append(worded(Advice("", offer)).strip())
    return StandingLines(
        finding,
        problems,
        warning_lines(standing, worded),
        history,
        notes,
        adoption_lines(standing),
    )


def note_line(note: Note) -> str:
    return f"Note: {note.text}" + (f" (run {note.run})" if note.run else "")


def status_in_words(found: Standing | Conclusion) -> str:
    """A status as a list of hypotheses gives it. A clean result carries its bound."""
    if bound := found.defect_under:
        return f"not seen: under {at_most(bound)}"
    return "reproduced" if found.reproduced else words(found.status or "")


def batch_in_words(investigation: Investigation, batch: Batch) -> str:
    """A stored batch's status, worded as `status_in_words` does. Empty if it gave none."""
    status, finding = batch.status, investigation.notebook.finding_of.get(batch.uid)
    if status and finding and finding.status == status:
        return status_in_words(conclusion_of(finding, batch.design.alpha))
    if status in ("supported", "eliminated") and not batch.design.contrast:
        return "reproduced" if status == "supported" else "not seen"
    return status or ""


def mark_of(standing: Standing) -> str:
    """The word that goes beside its status, if any."""
    if standing.stale:
        return "stale"
    if standing.adopted:
        return "adopted"
    return "to_adopt" if standing.left_to_do else ""


def look_harder(standing: Standing) -> str:
    """How to go on from a result that saw no defect."""
    rate = next((each for each in _HARDER if each * 1.5 < (standing.defect_under or 0)), 0.001)
    return (
        f"To look harder, set `defect_rate = {rate}` in {standing.hypothesis.scenario} and test it "
        "again. The runs so far are kept."
    )


def why_stale(standing: Standing) -> str:
    changed = ", ".join(standing.changed)
    if standing.dropped:
        return f"Stale: it was adopted, but the baseline no longer has its change ({changed})."
    if standing.fate and standing.fate.name == "kept":
        return f"Stale: {changed} changed since it was adopted. The baseline still has its change."
    if winners := series([each.subject for each in standing.overtaken_by]):
        return f"Stale: the baseline has moved on, with the adoption of {winners} ({changed})."
    since = " it was adopted" if standing.adoption or standing.part_of else ""
    return f"Stale: {changed} changed since{since}."


def adoption_lines(standing: Standing) -> list[str]:
    if standing.left_to_do:
        return ["To adopt: the baseline does not have the change yet.", *standing.left_to_do]
    if (other := standing.part_of) and standing.adopted:
        return [f"Adopted with {other.subject} on {other.at:%Y-%m-%d}."]
    if not (standing.adoption and standing.adopted):
        return []
    holder = ", ".join(standing.adoption.wrote) or "the baseline"
    said = f"Adopted on {standing.adoption.at:%Y-%m-%d}: the change is now in {holder}."
    if standing.fate and (batch := standing.fate.checked_by):
        said += f" The baseline has changed since, and {batch} ran it as it is now."
    return [said]


def warning_lines(standing: Standing, worded: Callable[[Doubt], str] = str) -> list[str]:
    """What may make its finding mislead."""
    return [f"Warning: {worded(each)}" for each in standing.doubts]


def attempt_lines(standing: Standing) -> list[str]:
    lines = [_attempt(standing, each) for each in standing.attempts]
    if len(standing.counted) > 1:
        metrics = {case.name for case in standing.cases if case.design.metric}
        pooled = [each for each in standing.pooled_as_written.items() if each[0] not in metrics]
        for case, arms in pooled[:_CASES_SHOWN]:
            rates = [f"{arm} {n[0]}/{n[1]}" for arm, n in arms.items() if n[1]]
            if rates:
                lines.append(f"Pooled, as a description only: {case}: {', '.join(rates)}")
        lines += islice(disagreements(standing), _CASES_SHOWN)
    return lines


def _attempt(standing: Standing, attempt: Finding) -> str:
    """One attempt in a line, such as "B1 supported (8 runs, $0.08): no-tells 0/4 → 4/4"."""
    conclusion = conclusion_of(attempt, standing.alpha)
    cases, facts = conclusion.as_written, [count(attempt.runs, "run"), str(attempt.spend)]
    if attempt.stop in STOPPED:
        facts.append(STOPPED[attempt.stop])
    if conclusion.reused:
        facts.append("baseline reused")
    if attempt not in standing.counted:
        facts.append("exploratory regrade" if attempt.exploratory else "on earlier inputs")
    rates = [f"{case.name} " + " → ".join(_figures(case)) for case in cases[:_CASES_SHOWN]]
    if len(cases) > _CASES_SHOWN:
        rates.append("…")
    status = status_in_words(conclusion)
    return f"{attempt.batch} {status} ({', '.join(facts)}): {'; '.join(rates)}"


def _figures(case: CaseResult) -> list[str]:
    if case.design.metric and case.gain_range and not case.size_known:
        return [interval_in_words(case.design.metric, case.gain_range)]
    if case.design.metric and case.means:
        return [METRICS[case.design.metric].written(mean) for mean in case.means.values()]
    return [f"{passes}/{graded}" for passes, graded in case.counts.values()]


def _rows_of(standing: Standing, name: str) -> int | None:
    return next((case.design.rows for case in standing.cases if case.name == name), None)


def disagreements(standing: Standing) -> Iterator[str]:
    """Batches on the same inputs whose 95% intervals do not even overlap."""
    for (case, arm), counts in standing.samples.items():
        rows = _rows_of(standing, case)
        ends = {batch: rate_ends(counted, rows) for batch, counted in counts.items()}
        low, high = min(ends, key=lambda b: ends[b][1]), max(ends, key=lambda b: ends[b][0])
        if ends[low][1] < ends[high][0]:
            first, second = ("{}/{} in {}".format(*counts[batch], batch) for batch in (low, high))
            yield (
                f"The batches disagree on {case}: the {arm} arm passed {first} but {second}. "
                "The model may have drifted."
            )


def measurements(standing: Standing, batches: Sequence[Batch]) -> list[Batch]:
    """The batches that measured its scenario. They stand in for tests until it has had one."""
    if standing.attempts or standing.batches:
        return []
    own = (batch for batch in batches if batch.file == standing.hypothesis.scenario)
    return [batch for batch in own if is_measurement(batch)]


def spent_on(standing: Standing, batches: Sequence[Batch]) -> tuple[str, str, str]:
    """A hypothesis's scenario, its runs and their cost."""
    file, spend = standing.hypothesis.scenario, standing.spend
    if measured := measurements(standing, batches):
        spend = sum((batch.spend for batch in measured), Spend())
        return file, f"{count(spend.runs, 'run')} measured", str(spend)
    return file, count(spend.runs, "run"), str(spend)


def ledger_total(investigation: Investigation) -> str:
    spend, total = investigation.spend, len(investigation.standings)
    parts = [str(spend), count(spend.runs, "run")]
    if total:
        eliminated = len(investigation.ruled_out)
        parts.append(f"{eliminated} of {count(total, 'hypothesis', 'hypotheses')} eliminated")
    if clean := investigation.not_seen:
        parts.append(f"{len(clean)} not seen")
    if aside := investigation.having("set_aside"):
        parts.append(f"{len(aside)} set aside")
    return " · ".join(parts)


def cap_in_words(investigation: Investigation) -> str | None:
    """What is left of the investigation's own cap, if it has one."""
    limit = investigation.limit
    if limit.cap.usd is None:
        return None
    notional = limit.spend.is_all_notional
    cap = f"the investigation's cap of {usd(limit.cap.usd, notional)}"
    over = limit.cap.passed_by(limit.spend)
    said = (
        f"{usd(over)} more than {cap} is spent." if over else f"{usd(limit.left)} is left of {cap}."
    )
    if by_the_gate := investigation.spend.cost - limit.spend.cost:
        said += f" The gate's {usd(by_the_gate)} does not count towards it."
    return said


def limit_json(limit: Limit) -> dict[str, Decimal | None]:
    left = None if limit.cap.usd is None else limit.left
    return {"cap_usd": limit.cap.usd, "left_usd": left}
