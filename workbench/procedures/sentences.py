"""Verdicts in plain words. The notebook stores them, so they are here and not among the views."""

import math
from collections.abc import Iterator, Sequence

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.text import at_most, count, words
from workbench.evidence.decisions import Decision, RowChanges, Verdict
from workbench.evidence.design import CaseDesign, Design, Metric
from workbench.evidence.figures import clean_runs_needed, gain_interval, rate_ruled_out
from workbench.evidence.min_pass import PassMark
from workbench.procedures.cases import CaseResult
from workbench.procedures.phrases import (
    as_percent,
    change_between,
    interval_in_words,
    margin_in_words,
    p_value,
    percent,
    points,
    rate,
    with_irregular_runs,
)
from workbench.scenario.keys.metrics import METRICS
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch

# A killed batch is "interrupted" too, so nothing here says who stopped it.
STOPPED = {"budget": "stopped at its cap", "errors": "stopped on errors", "interrupted": "cut off"}
EXPLORATORY = (
    "Exploratory: the graders changed after these replies could be read, so the error rates do "
    "not hold. Confirm it with a fresh batch."
)
REUSED = "Baseline runs came from earlier batches, so drift could explain a difference."
SIZE_UNKNOWN = "It stopped at the verdict, so the exact size of the change is not known."
BOTH_ARMS = "both"  # As `measure --arm` names them.
HARM_NOT_TESTED = "harm to inputs that pass today was not tested"
MAY_BE_ONE_RUN = "an arm's replies were all identical, as a cache would make them"
ONE_ARM = "only one arm was run, which proves no change"
CHANGES = {"target": "gain", "regression": "drop", "compare": "difference"}
_EACH_ONCE = "when rows with the same input or cluster count as one"
_MOVED = {"better": "rose", "worse": "fell"}
NAMED = 3  # The most cases that a sentence names.


def case_sentence(batch: Batch, case: CaseResult) -> str:
    """What the verdict means, to follow the verdict's name."""
    said, names = _of_its_verdict(batch, case), (case.name, case.design.group)
    alike = any(x.case in names for x in batch.result.doubts if is_about_repeats(x))
    return f"{said}, but {MAY_BE_ONE_RUN}" if said and alike else said


def is_about_repeats(doubt: Doubt) -> bool:
    """Whether it says that a verdict which stands may rest on one run."""
    return doubt.kind == "identical_replies" and bool(doubt.case) and not doubt.voids


def _of_its_verdict(batch: Batch, case: CaseResult) -> str:
    design, decision = batch.design.for_case(case.design), case.decision
    if not design.has_verdict(case.design) or (case.is_total and not design.groups):
        return ""
    if case.voided_by:
        return "its runs prove nothing, since the test is void"
    if not decision.verdict:
        return _still_open(batch, design, case)
    if case.design.min_pass:
        return _of_min_pass(batch.design, case)
    return _as_decided(batch, design, case, decision.verdict)


def _as_decided(batch: Batch, design: Design, case: CaseResult, verdict: Verdict) -> str:
    decision = case.decision
    if decision.reason == "every_row":
        return f"each of the {case.design.rows:,} rows is `{words(verdict)}` by itself"
    if left_beside_worse(batch, case):
        return (
            f"a drop of {points(design.max_drop)} or more is ruled out on this input, and its "
            "runs stopped there, since another case is worse"
        )
    if decision.reason:
        return _reason(design, case)
    if not design.contrast:
        return _one_arm(design, case)
    if decision.measured and case.design.metric:
        return _of_metric(design, case, case.design.metric)
    if decision.rows:
        said = _on_rows(design, case, decision.rows)
        if case.only_failures and not (_is_one_input(case.design) or _is_guarded(batch, case)):
            said += f", but the baseline passed few rows, so {HARM_NOT_TESTED}"
            said += " (on rows that were picked for failing, any rewording can gain)"
        return said
    said = _two_arms(design, case, verdict)
    if not decision.justified:
        p = f" ({p_value(case.fisher_p)})" if case.fisher_p is not None else ""
        said += f", but noise could explain this{p}"
    return said


def left_beside_worse(batch: Batch, case: CaseResult) -> bool:
    """Whether it is unclear only because its runs stopped when another case was found worse."""
    decisions = batch.result.decisions
    guards = (decisions.get(each.name) for each in batch.design.cases if each.joins_guards)
    return case.decision.reason == "mean_drop" and any(x and x.verdict == "worse" for x in guards)


def _still_open(batch: Batch, design: Design, case: CaseResult) -> str:
    if not batch.stop and design.fixed_size:
        return f"the verdict comes after {count(design.runs_for(case.design), 'run')} per arm"
    if not batch.stop:
        what = "it passed its screening, and confirming that" if case.screening else "a verdict"
        return f"{what} needs at least {count(max(case.decision.soonest, 1), 'more run')} per arm"
    if batch.result.status and not batch.result.beaten_by:
        return "the hypothesis's status was known before this case needed an answer"
    if case.screening:
        return "it passed its screening, but the batch stopped before that was confirmed"
    return "the batch stopped before a verdict"


def among_tries(cases: Sequence[CaseResult]) -> str | None:
    """What was asked of a claim because the baseline had been tried before, as a sentence."""
    if any(
        x.design.kind == "regression" and x.design.contest and x.design.share < 1 for x in cases
    ):
        return "Other changes were tested against this baseline, so “no worse” took more evidence."
    for case in (x for x in cases if x.screening and not x.design.held_back_use):
        if case.verdict != "better":
            return None
        number = case.design.try_number
        why = f"It was try {number} on this baseline, so it" if number > 1 else "It"
        return f"{why} was screened first, and then confirmed on fresh runs."
    for case in (x for x in cases if x.design.share < 1 and x.verdict in ("better", "unclear")):
        if use := case.design.held_back_use:
            before = f"by {count(use - 1, 'earlier test')}" if use > 1 else "by later tests too"
            used = "were already used" if use > 1 else "may be used"
            return f"The held-back rows {used} {before}, so a gain took more evidence."
        return (
            f"It was try {case.design.try_number} on this baseline, so a gain took more evidence."
        )
    return None


def _two_arms(design: Design, case: CaseResult, verdict: Verdict) -> str:
    baseline, proposed = (case.decision.counts[arm] for arm in design.arms)
    if verdict == "not_reproduced":
        bound = at_most(rate_ruled_out(max(baseline[1], 1), design.alpha))
        return (
            f"the baseline never failed in {count(baseline[1], 'run')}, so its defect rate is "
            f"under {bound} and no fix can be tested on this input"
        )
    # Its runs went on, for another case or with `--fast`, by more than the usual spare pair.
    pairs_run = min(tally.count[1] for tally in case.arms.values())
    went_on = pairs_run > max(baseline[1], proposed[1]) + 1
    when = f" over the first {count(baseline[1], 'pair')} of runs" if went_on else ""
    seen = "{}/{} against the baseline's {}/{}{}".format(*proposed, *baseline, when)
    if design.rule == "noise-floor" and verdict in ("better", "worse", "unclear"):
        reach = "within" if verdict == "unclear" else "beyond"
        return f"the median score moved {reach} the baseline's own range on this input ({seen})"
    if verdict in ("better", "worse"):
        by = "" if design.fixed_size else f" by {_span(case)}"
        sure = ", more than chance explains" if case.decision.justified else ""
        return f"passes {_MOVED[verdict]}{by} on this input{sure} ({seen})"
    change, effect = CHANGES[case.design.kind], design.effect(case.design.kind)
    if verdict == "unclear":
        return f"{_neither(f'a {change}', points(effect), 'on this input')} ({seen}; raise `runs`)"
    if design.fixed_size:
        low, high = gain_interval(baseline, proposed)
        effect = {"gain": high, "drop": -low, "difference": max(high, -low)}[change]
    effect = case.margin or effect
    only = "only " if effect > design.effect(case.design.kind) else ""
    return f"{only}a {change} of {points(effect)} or more is ruled out on this input ({seen})"


def _span(case: CaseResult) -> str:
    """How far passes rose or fell, such as "between 4 and 27 points"."""
    assert case.gain_range
    least, most = sorted(round(abs(end) * 100, 6) for end in case.gain_range)
    if case.gain_range[0] <= 0 <= case.gain_range[1]:
        least = 0
    return f"between {max(math.floor(least), 1)} and {math.ceil(most)} points"


def _neither(change: str, size: str, where: str) -> str:
    return f"the runs neither show {change} {where} nor rule out one of {size}"


def _on_rows(design: Design, case: CaseResult, rows: RowChanges) -> str:
    verdict, kind = case.decision.verdict, case.design.kind
    if verdict == "not_reproduced":
        seen = f"{rows.rows_seen:,} of {count(case.design.rows or 0, 'row')}"
        return f"the baseline never failed on {seen}, so no fix can be tested on them"
    facts = []
    changed = f"{rows.improved:,} got better and {rows.worsened:,} worse"
    if verdict in _MOVED and rows.speaks_for == "new_inputs":  # It has said how many were run.
        facts.append(changed)
    elif not _is_one_input(case.design):
        facts.append(f"of {count(rows.rows_seen, 'row')} run, {changed}")
    if verdict in _MOVED:
        shown = f"passes {_MOVED[verdict]} by {_span(case)}"
    else:
        shown = ""
        facts.insert(0, change_between(*rows.interval))
    if case.size_known:
        facts.insert(0, "from {} to {}".format(*map(percent, case.decision.counts.values())))
    return _told(case, shown, (f"a {CHANGES[kind]}", points(design.effect(kind))), facts)


def _of_metric(design: Design, case: CaseResult, metric: Metric) -> str:
    decision, kind = case.decision, case.design.kind
    if decision.verdict == "not_reproduced":
        return "the baseline always had the full score, so no fix can be tested on this case"
    found, shown = what_was_measured(metric, case), ""
    facts = [_measured_over(decision)]
    if decision.verdict in _MOVED:
        shown = found
    else:
        facts.insert(0, found)
    if metric != "score" and (drop := decision.drop_ruled_out):
        facts.append(f"a drop of {points(drop)} in its graders' passes is ruled out")
    return _told(case, shown, margin_in_words(metric, kind, design.effect(kind)), facts)


def _told(case: CaseResult, shown: str, margin: tuple[str, str], facts: list[str]) -> str:
    """One sentence: what was shown or else ruled out, for which inputs, and on what evidence."""
    (change, size), rows, where = margin, case.decision.rows, _where(case)
    if rows and rows.needs_rows:
        said = _neither(change, size, where)
        if rows.improved and not rows.worsened:
            said = f"the proposed arm did better {where}, but on so few that it could be chance"
        facts = [*facts, _rows_not_reached(case) or "add rows"]
    elif case.decision.verdict == "unclear":
        said = _neither(change, size, where)
        more = "add rows, or raise `runs`" if rows else "raise `runs`"
        facts = [*facts, _rows_not_reached(case) or more]
    elif not shown:
        said = f"{change} of {size} or more is ruled out {where}"
    elif rows and rows.speaks_for == "new_inputs":
        unseen = count(rows.rows_seen, "row")
        # A search's own proposals cannot be fitted to rows, whoever else has seen them.
        by_whom = "the search never saw" if case.design.holds_for else "you were never shown"
        said = f"{shown} {where}, confirmed on {unseen} that {by_whom}"
    else:
        said = f"{shown} {where}, more than chance explains"
    if facts := [*facts, *_rows_set_apart(case)]:
        said += f" ({'; '.join(facts)})"
    return said


def _rows_not_reached(case: CaseResult) -> str:
    """Said in place of advice to add rows, which would not be run either."""
    unrun = case.design.rows_beyond_its_pairs
    return f"no runs were left for {count(unrun, 'more row')}" if unrun else ""


def _is_guarded(batch: Batch, case: CaseResult) -> bool:
    """Whether a regression case on other inputs got an answer."""
    decisions = batch.result.decisions | batch.result.groups
    return any(
        each.kind == "regression" and each.input != case.design.input
        for each in batch.design.cases + batch.design.groups
        if (decision := decisions.get(each.name)) and decision.verdict not in (None, "unclear")
    )


def _where(case: CaseResult) -> str:
    """The inputs that its verdict holds for."""
    design, rows = case.design, case.decision.rows
    if not rows or _is_one_input(design):
        return "on this input"
    if rows.speaks_for == "new_inputs":
        return "on new inputs like these"
    return f"on these {count(len(design.rows_run), 'row')}"


def _is_one_input(design: CaseDesign) -> bool:
    return bool(design.units) and len(design.units_run) == 1


def _rows_set_apart(case: CaseResult) -> Iterator[str]:
    design = case.design
    if design.left_out:
        hides = case.is_biased and design.kind != "regression"
        bias = ", which understates a gain if they were the baseline's failures" if hides else ""
        yield f"it leaves out {count(len(design.left_out), 'row')} that a prompt holds{bias}"
    if pasted := len(design.pasted.intersection(design.rows_run)):
        what = "count against the rate" if design.min_pass else "show harm but no gain"
        its = count(pasted, "row") if design.rows else "this input"
        yield f"a prompt holds {its}, which can {what}"
    if _is_one_input(design):
        yield "its rows count as one input"
    elif design.first_of_copies and design.kind != "regression" and not design.min_pass:
        yield (
            "every row weighs the same, but a gain must also show when rows with the same input "
            f"or cluster count as one, which makes {len(design.units_run):,}"
        )


def size_in_words(case: CaseResult) -> str:
    """What a measurement of two arms found, such as "passes went from 46% to 74% on …"."""
    if not case.is_biased:
        return _both_arms_measured(case)
    if case.is_total:  # Each of its rows is run, as a case.
        return (
            f"{_both_arms_measured(case)}, but that is not the size of the change: a prompt holds "
            f"{count(case.pasted, 'row')} of them (measure on new rows)"
        )
    return (
        f"{_both_arms_measured(case)}, but that is not the size of the change: it leaves out "
        f"{count(case.pasted, 'row')} that a prompt holds, and if those were the baseline's "
        "failures, it overstates the baseline and understates a gain (measure on new rows)"
    )


def _both_arms_measured(case: CaseResult) -> str:
    rows, graded = case.design.rows, min(graded for _, graded in case.counts.values())
    where = f"on {count(graded, 'pair')} of runs"
    if rows and graded == rows:
        where = f"on all {count(rows, 'row')}"
    if case.only_held_back:
        where += " on the held-back rows"
    if (metric := case.design.metric) and len(case.means) == 2:
        before, after = map(METRICS[metric].written, case.means.values())
        said = f"the mean {METRICS[metric].noun} went from {before} to {after} {where}"
        return said + with_irregular_runs(Tally.of_all(case.arms.values()))
    if not case.gain_range:
        return "an arm had no run that could be graded"
    before, after = map(percent, case.counts.values())
    said, change = f"passes went from {before} to {after}", change_between(*case.gain_range)
    if case.rests_on_ungraded:
        strict = " to ".join(map(percent, case.counts_of_all_runs.values()))
        where = f"of graded runs, but from {strict} if the others count as failures"
    if case.effective_rows:
        change += ", since a few inputs or clusters fill the file"
    said += f" {where} ({change})"
    return said + with_irregular_runs(Tally.of_all(case.arms.values()))


def to_find_the_size(file: str, cases: Sequence[CaseResult]) -> NextStep:
    """The offer to measure both arms of these cases in full."""
    on = "every row" if all(case.design.rows for case in cases) else "further runs"
    if any(case.pasted for case in cases):
        on = "the held-back rows"
    return NextStep("measure", f"{{Do}} to measure the size on {on}.", file, arm=BOTH_ARMS)


def _one_arm(design: Design, case: CaseResult) -> str:
    clean, graded = case.decision.counts[design.arms[0]]
    found = f"{count(graded - clean, 'defect')} in {count(graded, 'run')}"
    if case.verdict == "reproduced":
        return f"{found}, so this setup can trigger it"
    if not graded:
        return "no run could be graded"
    ruled_out = f"a rate above {at_most(rate_ruled_out(graded, design.alpha))} is ruled out"
    if case.verdict == "not_reproduced":
        return f"{found}, so {ruled_out}"
    needed = math.ceil(clean_runs_needed(design.min_effect, design.alpha) / (case.design.rows or 1))
    return f"{found}, so only {ruled_out}; {design.min_effect:.0%} takes `runs = {needed}`"


def _of_min_pass(design: Design, case: CaseResult) -> str:
    own, decision = case.design, case.decision
    mark, (passes, graded) = PassMark.of(design, own), decision.counts[design.arms[0]]
    least, where = as_percent(mark.rate), "on this input"
    if own.rows and not _is_one_input(own):
        where = f"on these {count(len(own.rows_run), 'row')}"
    facts = [f"{passes:,} of {count(decision.seen, 'run')} passed"]
    if decision.seen > graded:
        copied = " or may have been copied" * bool(own.pasted)
        facts.append(f"{decision.seen - graded:,} gave no grade{copied}")
    facts += _rows_set_apart(case)
    which = "the stored replies" if own.has_fixed_replies else "runs"
    if decision.verdict != "unclear":
        how_many = "at least" if decision.verdict == "met" else "fewer than"
        said = f"{how_many} {least} of {which} pass {where}"
    elif decision.reason == "pasted":
        said = f"{least} is not shown without what a prompt holds, so measure on new rows"
    elif decision.reason == "copies":
        said = f"{least} of runs pass {where}, but that is not shown {_EACH_ONCE}"
    elif decision.reason:
        said = f"the runs that gave no grade leave open whether {least} pass {where}, so read them"
    else:
        said = f"the runs show neither that {least} pass {where} nor that fewer do"
        facts.append("raise `runs`")
    return f"{said} ({'; '.join(facts)})"


def _reason(design: Design, case: CaseResult) -> str:
    rates = " against ".join(rate(case.arms[arm]) for arm in design.arms[::-1])
    found = f"passes were {rates}"
    if case.design.metric and case.decision.measured:
        found = what_was_measured(case.design.metric, case)
        found += f" ({_measured_over(case.decision)})"
    drop = points(case.design.drop_in_passes or 0)
    more = "; add rows, or raise `runs`" if case.design.rows else ""
    if case.decision.reason == "graders" and case.verdict == "worse":
        return f"its graders passed less often ({rates}), more than chance explains"
    if case.decision.reason in ("pasted", "copies"):
        return _reweighed(design, case)
    passed = case.decision.counts.get(design.arms[0], (0, 0))
    if case.decision.reason == "guards_nothing" and passed[0]:
        least = min(design.max_drop, case.design.drop_in_passes or 1)
        return (
            f"the baseline passed only {passed[0]}/{passed[1]}, too seldom to drop by "
            f"{points(least)}, so this case guards nothing (lower `max_drop`)"
        )
    if case.decision.reason == "too_few_clean" and not case.design.defect_rate:
        return f"the baseline never failed ({rates}), but not every row could be graded"
    return {
        "near_ceiling": (
            f"{found}, which rules out a gain of {points(design.min_effect)}, but not that "
            "failures were halved (set `min_effect` to the smallest gain worth finding)"
        ),
        "mean_drop": (
            f"{found}, which rules out a drop of {points(design.max_drop)}, but not "
            f"{mean_drop(design)} of {drop} (set `max_drop` to the drop that you accept)"
        ),
        "fell_together": f"{found}, and the regression cases together passed less often",
        "graders": (
            f"{found}, but a drop of {drop} in its graders' passes is not ruled out ({rates}{more})"
        ),
        "totals": f"{found}: a few unusual runs keep the total from following the typical run",
        "silent": f"the proposed arm more often gave nothing to grade ({rates})",
        "errors": f"the proposed arm breaks more often, which its pass rate hides ({rates})",
        "dropped": f"the runs that gave no grade could explain the result ({rates}), so read them",
        "retest": (
            f"{found}, which is not enough on a retest of the same arms; what it "
            "showed is kept for the next one"
        ),
        "unconfirmed": (
            "it passed its screening, but "
            f"{'the held-back rows' if case.design.held_back_use else 'fresh runs'} did not "
            f"confirm a gain ({rates})"
        ),
        "few_graded": f"too few runs could be graded ({rates})",
        "guards_nothing": "the baseline never passed, so this case guards nothing",
        "rare_defect": (
            f"only the baseline ever failed ({rates}), but too rarely to show a gain of "
            f"{points(design.min_effect)}; it may well be fixed, so set `defect_rate` to how "
            "rare it is"
        ),
        "too_few_clean": (
            f"the baseline never failed ({rates}), but `runs` allows too few to rule out a "
            "defect as rare as `defect_rate`"
        ),
    }[case.decision.reason or ""]


def _reweighed(design: Design, case: CaseResult) -> str:
    """Tells of a drop that was shown, or not ruled out, under another weighting of the rows."""
    own, rows, kind = case.design, case.decision.rows, case.design.kind
    where, advice = _EACH_ONCE, "read the rows that got worse, or raise `runs`"
    if case.decision.reason == "pasted":
        where, advice = "on the rows that no prompt holds", "add such rows"
        advice += ", or raise `runs`" if own.units_for_a_gain else ""
    if not rows and kind != "regression":
        return "a prompt holds this input, so its gain may show only that the model can copy"
    if not rows:
        return f"{mean_drop(design)} of {points(own.drop_in_passes or 0)} is not ruled out {where}"
    facts = [f"{rows.improved:,} got better and {rows.worsened:,} worse"]
    if case.decision.reason == "pasted":
        facts.append(f"a prompt holds {len(own.pasted):,} of {count(len(own.rows_run), 'row')}")
    else:
        facts.append(f"its {count(len(own.rows_run), 'row')} make {len(own.units_run):,}")
    if case.verdict == "worse":
        what = f"the {METRICS[own.metric].noun} got worse" if own.metric else "passes fell"
        return f"{what} {where}, more than chance explains ({'; '.join(facts)})"
    change, size = "a drop", points(design.effect(kind))
    if own.metric:
        change, size = margin_in_words(own.metric, "regression", design.effect(kind))
    return f"{change} of {size} is not ruled out {where} ({'; '.join([*facts, advice])})"


def mean_drop(design: Design) -> str:
    """What the regression cases rule out together. One case alone has no mean."""
    return "a mean drop" if design.guards_joined > 1 else "a drop"


def ruled_out(cases: Sequence[CaseResult]) -> str:
    """What the cases that held rule out, such as "a drop of 10 points". The widest counts."""
    held = [case for case in cases if case.verdict == "held"]
    widest: dict[Metric | None, float] = {}
    for case in held:
        margin = case.margin or -gain_interval(*case.counts.values())[0]
        widest[case.design.metric] = max(widest.get(case.design.metric, 0), margin)
    each = " in any one" if len(held) > 1 else ""
    said = [
        "{} of {} in {}".format(*margin_in_words(metric, "regression", x), METRICS[metric].noun)
        if metric
        else f"a drop of {points(x)}{each}"
        for metric, x in widest.items()
    ]
    together = [case for case in held if case.design.joins_guards and case.decision.drop_ruled_out]
    if len(together) > 1:
        over = "" if len(together) == len(held) else f" over {len(together):,} of them"
        said.insert(0, f"a mean drop of {points(together[0].decision.drop_ruled_out or 0)}{over}")
    return ", and ".join(said)


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


def some_cases(parts: list[str]) -> str:
    """Joins the first few parts, and says how many more there are."""
    more = [f"and {count(len(parts) - NAMED, 'more case')}"] if len(parts) > NAMED else []
    return "; ".join(parts[:NAMED] + more)


def what_was_measured(metric: Metric, case: CaseResult) -> str:
    """Such as "the typical cost was 2% to 53% lower"."""
    assert case.decision.measured
    interval = interval_in_words(metric, case.decision.measured.interval, brief=True)
    if metric == "score":
        return f"the mean score changed by {interval}"
    return f"the typical {METRICS[metric].noun} was {interval}"


def _measured_over(decision: Decision) -> str:
    assert decision.measured
    if decision.rows:
        return f"{count(decision.rows.rows_seen, 'row')} run"
    return f"{count(decision.measured.pairs, 'pair')} of runs"
