"""Says where today's rules would have asked more of a finding than those that gave it did.

A finding does not hold its runs, so it cannot be decided again. It keeps its status and gains a
doubt, unless one of its own warnings shows that the test was void.
"""

from collections.abc import Iterator, Sequence

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.text import count
from workbench.evidence.design import RULES
from workbench.evidence.figures import gain_at_any_stop
from workbench.notebook.entries import CaseFinding, Finding, Notebook

_OPENING = "Today's rules might not give this finding"
# What one input's margins were by default, and the pairs that a saving now takes.
_MIN_EFFECT, _MAX_DROP, _PAIRS_FOR_A_SAVING = 0.3, 0.5, 60
# Words of the warnings that now void a test: always, or in most cases.
_VOIDS = ("`replace` never found", "no run was offered that tool", "The two arms are identical")
_MAY_VOID = ("`params` fixes a `seed`", "ends in a traceback", "but a block of thinking")
_NAMED = 3


def doubted(notebook: Notebook) -> Notebook:
    """The notebook, with these doubts on each verdict of earlier rules."""
    if not any(map(is_by_earlier_rules, notebook.finding)):
        return notebook
    findings = [
        _doubted(each, notebook.finding[:at]) if is_by_earlier_rules(each) else each
        for at, each in enumerate(notebook.finding)
    ]
    return notebook.model_copy(update={"finding": findings})


def is_by_earlier_rules(finding: Finding) -> bool:
    """Whether it settled a hypothesis, or compared two arms, by rules that have since changed."""
    settled = finding.status in ("supported", "eliminated")
    return finding.rules < RULES and (settled or finding.command == "compare")


def of_a_judge(finding: Finding) -> Doubt:
    """For a finding that a judge graded, which only its scenario shows."""
    return _doubt(
        finding,
        "a judge graded it, and needed only one example of each kind. It now needs ten, and its "
        "mistakes narrow the margins",
    )


def _doubted(finding: Finding, before: Sequence[Finding]) -> Finding:
    # Identical arms can still differ in price.
    on_cost = any(case.metric == "cost" for case in finding.cases)
    if finding.status and _warned(finding, _VOIDS[:2] if on_cost else _VOIDS):
        text = "Today's rules void this test, for the reason that its other warning gives."
        doubts = [*finding.doubts, Doubt("earlier_rules", text, voids=True)]
        summary = f"Inconclusive: the test is void. An earlier release said: {finding.summary}"
        return finding.model_copy(update={"doubts": doubts, "summary": summary})
    if not (reasons := list(_reasons(finding, before))):
        return finding
    doubts = [*finding.doubts, _doubt(finding, "; and ".join(reasons))]
    return finding.model_copy(update={"doubts": doubts})


def _doubt(finding: Finding, reason: str) -> Doubt:
    name = finding.hypothesis
    step = NextStep("test", "{Do} to check it.", name) if name else None
    return Doubt("earlier_rules", f"{_OPENING}: {reason}.", next_step=step)


def _warned(finding: Finding, phrases: Sequence[str]) -> bool:
    return any(phrase in doubt.text for doubt in finding.doubts for phrase in phrases)


def _reasons(finding: Finding, before: Sequence[Finding]) -> Iterator[str]:
    if _warned(finding, _MAY_VOID):
        yield "its other warning can now void a test"
    names_by_reason: dict[str, list[str]] = {}
    for case in (*finding.totals, *(case for case in finding.cases if not case.group)):
        if reason := _of_a_case(finding, case):
            names_by_reason.setdefault(reason, []).append(f"`{case.name}`")
    for reason, names in names_by_reason.items():
        named = ", ".join(names) if len(names) <= _NAMED else count(len(names), "case")
        yield f"in {named}, {reason}"
    if others := _other_tries(finding, before):
        yield (
            f"it followed {count(others, 'other try', 'other tries')} on the same case, and was "
            "not confirmed on fresh runs"
        )


def _of_a_case(finding: Finding, case: CaseFinding) -> str | None:
    if not case.proposed:
        return None
    at_old_margin = not (case.rows or case.metric) and case.margin in (None, _MAX_DROP)
    if case.verdict == "held" and at_old_margin and finding.status != "eliminated":
        return "only a drop of 50 points was ruled out, where the default is now 15"
    if case.verdict == "no_gain" and not case.metric and _may_have_halved_failures(case):
        return "a fix that halves the failures was not ruled out"
    if case.verdict == "not_reproduced" and (case.rows_seen or 0) < (case.rows or 0):
        return "the baseline was not run on every row"
    if case.verdict == "better" and case.kind != "regression":
        return _of_a_gain(case)
    return None


def _of_a_gain(case: CaseFinding) -> str | None:
    (passed, graded), (passed_after, graded_after) = _counts(case)
    if case.metric not in (None, "score") and passed_after * graded < passed * graded_after:
        return "the graders passed less often, which did not count against a saving"
    if case.metric in ("cost", "seconds") and graded < _PAIRS_FOR_A_SAVING:
        return f"the saving rests on fewer than {_PAIRS_FOR_A_SAVING} pairs of runs"
    if case.rows_seen and graded > case.rows_seen:
        return "a row counted each time that it was run, so a few lucky rows could explain the gain"
    if case.rows:
        return (
            "the gain holds only for these rows, and both copies of a row and rows that a prompt "
            "holds were counted"
        )
    return None


def _may_have_halved_failures(case: CaseFinding) -> bool:
    baseline, proposed = _counts(case)
    if not (baseline[1] and proposed[1]):
        return False
    half = (1 - baseline[0] / baseline[1]) / 2
    most = case.gain_interval[1] if case.gain_interval else gain_at_any_stop(baseline, proposed)[1]
    return half < min(most, case.margin or _MIN_EFFECT)


def _counts(case: CaseFinding) -> list[tuple[int, int]]:
    """Each arm's passes and graded runs."""
    if case.counted and len(case.counted) == 2:
        return [(passes, graded) for passes, graded in case.counted.values()]
    return [(x[0], x[0] + x[1]) for x in (case.baseline, case.proposed or case.baseline)]


def _other_tries(finding: Finding, before: Sequence[Finding]) -> int:
    """How many other changes had been tested on its cases. Their baseline is not recorded."""
    if finding.status != "supported" or finding.command not in ("test", "race"):
        return 0
    claims = _claims(finding)
    tried = (x for x in before if x.command in ("test", "race") and claims & _claims(x))
    # The rivals of one race shared its `alpha`.
    arms = {x.fingerprint.runs for x in tried if not (x.race and x.race == finding.race)}
    return len(arms - {finding.fingerprint.runs})


def _claims(finding: Finding) -> set[str]:
    return {x.group or x.name for x in finding.cases if x.proposed and x.kind != "regression"}
