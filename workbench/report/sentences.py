"""Verdicts and findings in plain words: what was shown, and what was not."""

from collections.abc import Sequence

from workbench.common.text import at_least, at_most, count
from workbench.evidence.design import Design, Status, Verdict
from workbench.evidence.figures import clean_runs_needed, gain_interval, interval, rate_ruled_out
from workbench.report.result import BatchResult, CaseResult
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch

# Each has its own glyph, so that colour is never the only signal.
GLYPHS = {
    "pass": "✓",
    "fail": "✗",
    "no_signal": "∅",
    "error": "!",
    "open": "○",
    "supported": "✓",
    "eliminated": "✗",
    "inconclusive": "?",
    "set_aside": "–",
}
# A killed batch is "interrupted" too, so nothing here says who stopped it.
STOPPED = {"budget": "stopped at its cap", "errors": "stopped on errors", "interrupted": "cut off"}
EXPLORATORY = (
    "Exploratory: the graders changed after these replies could be read, so the error rates do "
    "not hold. Confirm it with a fresh batch."
)
REUSED = "Baseline runs came from earlier batches, so drift could explain a difference."
CHANGES = {"target": "gain", "regression": "drop", "compare": "difference"}
_NAMED = 3


def words(term: str) -> str:
    return term.replace("_", " ")


def rate(tally: Tally) -> str:
    """Such as "4/4, 1 no signal". Only passes and failures enter a rate."""
    passes, graded = tally.count
    silent, errors = tally.outcomes["no_signal"], tally.outcomes["error"]
    parts = [f"{passes}/{graded}" + (f" graded of {tally.outcomes.total()}" if errors else "")]
    parts += [f"{silent} no signal"] * bool(silent) + [count(errors, "error")] * bool(errors)
    return ", ".join(parts + [f"{tally.cut} cut short"] * bool(tally.cut))


def rate_interval(counted: tuple[int, int]) -> str:
    if not counted[1]:
        return ""
    low, high = interval(*counted)
    return f"{at_least(low)}–{at_most(high)}"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def case_sentence(batch: Batch, case: CaseResult) -> str:
    """What the verdict means, to follow the verdict's name."""
    design, decision = batch.design, case.decision
    if not design.has_verdict(case.design):
        return ""
    if not decision.verdict:
        if not batch.stop and design.fixed_size:
            return f"the verdict comes after {count(design.runs_for(case.design), 'run')} per arm"
        if not batch.stop:
            return f"a verdict needs at least {count(max(decision.soonest, 1), 'more run')} per arm"
        if batch.result.status:
            return "the hypothesis's status was known before this case needed an answer"
        return "the batch stopped before a verdict"
    if decision.reason:
        return _reason(design, case)
    if len(design.arms) == 1:
        return _one_arm(design, case)
    sentence = _two_arms(design, case, decision.verdict)
    if not decision.justified:
        p = f" ({p_value(case.fisher_p)})" if case.fisher_p is not None else ""
        sentence += f", but noise could explain this{p}"
    return sentence


def finding_sentence(result: BatchResult) -> str:
    """One sentence for the whole batch."""
    batch, status = result.batch, result.batch.result.status
    if summary := batch.result.extra.get("summary"):
        sentence = str(summary)
    elif batch.command == "blame":
        sentence = "No culprit is named: the search had not begun."
    elif batch.design.mode == "test":
        status = status or "inconclusive"
        sentence = f"{status.capitalize()}: {_grounds(result, status)}."
    elif batch.design.mode == "measure":
        rates = [f"{case.name} passed {rate(case.arms['baseline'])}" for case in result.cases]
        sentence = f"Measured: {_some(rates)}."
    else:
        verdicts = [f"{case.name}: {words(case.verdict or 'open')}" for case in result.cases]
        sentence = f"Compared: {_some(verdicts)}."
    reused = any(case.reused for case in result.cases)
    return " ".join([sentence, *[REUSED] * reused, *[EXPLORATORY] * batch.exploratory])


def _grounds(result: BatchResult, status: Status) -> str:
    batch = result.batch
    cases = [case for case in result.cases if batch.design.has_verdict(case.design)]
    claims = [case for case in cases if case.design.kind == "target"]
    claims = claims or [case for case in cases if case.design.kind == "compare"]
    guards = [case for case in cases if case.design.kind == "regression"]

    def told(chosen: Sequence[CaseResult]) -> str:
        named = len(cases) > 1
        return _some([f"in `{c.name}`, " * named + case_sentence(batch, c) for c in chosen])

    def having(*verdicts: Verdict) -> list[CaseResult]:
        return [c for c in claims + guards if c.verdict in verdicts and c.decision.justified]

    if status == "eliminated":
        if harmed := having("worse"):
            return f"{told(harmed)}, so the change is not harmless"
        return told(having("no_gain") or claims)
    if status == "supported":
        shown = told([case for case in having("better", "reproduced") if case in claims])
        if len(guards) == 1 or (guards and batch.design.fixed_size):
            return f"{shown}; {told(guards)}"
        drop = f"so a drop of {_points(batch.design.max_drop)} or more is ruled out"
        return f"{shown}; {len(guards)} regression cases held, {drop}" if guards else shown
    if not batch.result.status:
        return _cut_short(batch)
    one_arm = len(batch.design.arms) == 1
    sound = having("not_reproduced") if one_arm else having("better", "held", "same")
    if doubtful := [c for c in claims + guards if c.decision.verdict and c not in sound]:
        return told(doubtful)
    return f"`--case` left out {count(len(batch.design.left_out), 'case')} that the claim rests on"


def _cut_short(batch: Batch) -> str:
    runs = count(batch.spend.runs, "run")
    if batch.stop == "finished":  # A regrade, which starts no runs.
        return f"with today's graders, a verdict takes more than the {runs} stored"
    return f"{STOPPED.get(batch.stop or '', 'cut off')} after {runs}, before a verdict"


def _two_arms(design: Design, case: CaseResult, verdict: Verdict) -> str:
    baseline, proposed = (case.decision.counts[arm] for arm in design.arms)
    before, after = "{}/{}".format(*baseline), "{}/{}".format(*proposed)
    # Its runs went on for another case, so the counts on show are higher. One more was in flight.
    went_on = (
        min(tally.count[1] for tally in case.arms.values()) > max(baseline[1], proposed[1]) + 1
    )
    when = f" over the first {count(baseline[1], 'pair')} of runs" * went_on
    went = f"passes went from {before} to {after}{when}"
    went = f"passes stayed at {after}{when}" if before == after else went
    if verdict == "not_reproduced":
        return f"the baseline never failed, so this fixture cannot test the fix ({before} passed)"
    if design.rule == "noise-floor" and verdict in ("better", "worse", "unclear"):
        reach = "within" if verdict == "unclear" else "beyond"
        return f"the median score moved {reach} the baseline's own range, and {went}"
    if verdict in ("better", "worse"):
        moved = f"passes {'rose' if verdict == 'better' else 'fell'} from {before} to {after}"
        return moved + when + ", more than chance explains" * case.decision.justified
    change, effect = CHANGES[case.design.kind], design.effect(case.design.kind)
    if verdict == "unclear":
        return (
            f"{went}, which neither shows a {change} nor rules out one of {_points(effect)} "
            "(raise `runs`)"
        )
    if design.fixed_size:
        low, high = gain_interval((baseline[0], baseline[1]), (proposed[0], proposed[1]))
        effect = {"gain": high, "drop": -low, "difference": max(high, -low)}[change]
    only = "only " * (effect > design.effect(case.design.kind))
    return f"{went}, so {only}a {change} of {_points(effect)} or more is ruled out"


def _one_arm(design: Design, case: CaseResult) -> str:
    clean, graded = case.decision.counts["baseline"]
    found = f"{count(graded - clean, 'defect')} in {count(graded, 'run')}"
    if case.verdict == "reproduced":
        return f"{found}, so this setup can trigger it"
    if not graded:
        return "no run could be graded"
    ruled_out = f"a rate above {at_most(rate_ruled_out(graded, design.alpha))} is ruled out"
    if case.verdict == "not_reproduced":
        return f"{found}, so {ruled_out}"
    needed = clean_runs_needed(design.min_effect, design.alpha)
    return f"{found}, so only {ruled_out}; {design.min_effect:.0%} takes `runs = {needed}`"


def _reason(design: Design, case: CaseResult) -> str:
    rates = " against ".join(rate(case.arms[arm]) for arm in design.arms[::-1])
    return {
        "silent": f"the proposed arm more often gave nothing to grade ({rates})",
        "few_graded": f"too few runs could be graded ({rates})",
        "guards_nothing": "the baseline never passed, so this case guards nothing",
        "rare_defect": (
            f"only the baseline ever failed ({rates}), but too rarely to show a gain of "
            f"{_points(design.min_effect)}; it may well be fixed, so lower `min_effect`"
        ),
    }[case.decision.reason or ""]


def _points(share: float) -> str:
    return count(max(round(share * 100), 1), "point")


def _some(parts: list[str]) -> str:
    more = [f"and {count(len(parts) - _NAMED, 'more case')}"] if len(parts) > _NAMED else []
    return "; ".join(parts[:_NAMED] + more)
