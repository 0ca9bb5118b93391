"""A hypothesis's history, and the ledger's total, in plain words."""

from workbench.investigation.standing import Standing
from workbench.investigation.state import Investigation
from workbench.report.sentences import rate_interval, words
from workbench.text import count

_POOLED_SHOWN = 5


def standing_lines(standing: Standing) -> list[str]:
    lines = [standing.summary] if standing.summary else []
    if standing.current.error:
        lines.append(standing.current.error)
    elif standing.stale:
        lines.append(f"Stale: {', '.join(standing.changed)} changed since. Test it again.")
    if len(standing.attempts) > 1:
        lines += attempt_lines(standing)
    elif standing.attempts:
        lines.append(f"{standing.attempts[0].batch}: {standing.attempts[0].why_stopped}")
    if live := standing.live:
        lines.append(f"{live.name} is running.")
    for note in standing.notes:
        lines.append(f"Note: {note.text}" + (f" (run {note.run})" if note.run else ""))
    return lines


def attempt_lines(standing: Standing) -> list[str]:
    lines = []
    for attempt in standing.attempts:
        aside = "" if attempt in standing.counted or attempt.exploratory else ", on earlier inputs"
        spent = f"{count(attempt.runs, 'run')}, {attempt.spend}"
        lines.append(f"{attempt.batch} ({spent}{aside}): {attempt.summary}")
    if len(standing.counted) > 1:
        for case, arms in list(standing.pooled.items())[:_POOLED_SHOWN]:
            rates = [f"{arm} {n[0]}/{n[1]} ({rate_interval(n)})" for arm, n in arms.items() if n[1]]
            lines.append(f"Pooled, as a description only: {case}: {', '.join(rates)}")
    return lines


def ledger_total(investigation: Investigation) -> str:
    spend, total = investigation.spend, len(investigation.standings)
    parts = [str(spend), count(spend.runs, "run")]
    if total:
        eliminated = len(investigation.having("eliminated"))
        parts.append(f"{eliminated} of {count(total, 'hypothesis', 'hypotheses')} eliminated")
    if aside := investigation.having("set_aside"):
        parts.append(f"{len(aside)} {words('set_aside')}")
    return " · ".join(parts)
