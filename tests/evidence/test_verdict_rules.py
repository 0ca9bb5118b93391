"""From outcomes to verdicts and statuses. In a series, + passes, - fails, 0 is empty, ! broke."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.verdicts import decide, status

OUTCOMES = {"+": "pass", "-": "fail", "0": "no_signal", "!": "error"}
BOTH = ("baseline", "proposed")
TWO_ARM_VERDICTS = {
    "target": ["better", "no_gain", "worse", "not_reproduced", "unclear"],
    "regression": ["held", "worse", "unclear"],
    "compare": ["better", "worse", "same", "unclear"],
}


def design_of(kinds, arms=BOTH, mode="test", **keys):
    cases = tuple(CaseDesign(str(n), kind, "") for n, kind in enumerate(kinds))
    return Design(mode, arms, cases, **keys)


def decided(kind, *series, **keys):
    design = design_of([kind], BOTH[: len(series)], **keys)
    runs = [[Observation(OUTCOMES[mark], float(mark == "+")) for mark in each] for each in series]
    return decide(design, design.cases[0], dict(zip(design.arms, runs, strict=True)))


def status_of(pairs, arms=BOTH, **keys):
    design = design_of([kind for kind, _ in pairs], arms, **keys)
    return status(design, {str(n): Decision(verdict) for n, (_, verdict) in enumerate(pairs)})


def parsed(cases):
    pairs = [each.split(":") for each in cases.split()]
    return [(kind, verdict or None) for kind, verdict in pairs]


@pytest.mark.parametrize(
    ("kind", "baseline", "proposed", "verdict", "reason"),
    [
        ("target", "-", "+", "better", None),
        ("target", "-", "-", "no_gain", None),
        ("target", "+-", "-", "no_gain", None),
        ("target", "+-", "+-+", "unclear", None),
        ("target", "+", "+", "not_reproduced", None),
        ("target", "+", "-", "not_reproduced", None),
        ("target", "-" + "+" * 59, "+", "unclear", "rare_defect"),
        ("regression", "+", "+", "held", None),
        ("regression", "+-", "+", "held", None),
        ("regression", "-----" + "+" * 55, "+", "held", None),
        ("regression", "-----+", "+", "unclear", "guards_nothing"),
        ("regression", "+", "-", "worse", None),
        ("regression", "-", "-", "unclear", "guards_nothing"),
        ("regression", "-", "+", "unclear", "guards_nothing"),
        ("compare", "-", "+", "better", None),
        ("compare", "+", "-", "worse", None),
        ("compare", "+", "+", "same", None),
        ("compare", "+-", "+-+", "unclear", None),
        *((kind, "+-", "0", "worse", "silent") for kind in TWO_ARM_VERDICTS),
        ("target", "-", "+00", "worse", "silent"),
        ("regression", "+", "+00", "worse", "silent"),
        ("target", "-0", "+0", "better", None),
        ("target", "-!", "!!+", "better", None),
        ("target", "0", "0", "unclear", "few_graded"),
    ],
)
def test_the_sequential_rule_gives_each_verdict(kind, baseline, proposed, verdict, reason):
    decision = decided(kind, baseline * 60, proposed * 60)
    assert (decision.verdict, decision.reason) == (verdict, reason)


@given(
    kind=st.sampled_from(list(TWO_ARM_VERDICTS)),
    series=st.lists(st.text("++--0!", min_size=40, max_size=60), min_size=2, max_size=2),
    cut=st.integers(0, 40),
)
def test_later_runs_never_move_a_verdict(kind, series, cut):
    early = decided(kind, *(each[:cut] for each in series))
    late = decided(kind, *series)
    assert early == late if early.verdict else late.seen >= early.seen


@pytest.mark.parametrize(
    ("series", "runs", "verdict", "seen"),
    [
        ("++-+++", 30, "reproduced", 3),
        ("+" * 8, 30, None, 8),
        ("+" * 9 + "-", 30, "not_reproduced", 9),
        ("+0!" * 9, 30, "not_reproduced", 17),
        ("++++", 4, "unclear", 4),
        ("0" * 30, 30, "unclear", 10),
    ],
)
def test_one_arm_reproduces_at_once_and_takes_nine_clean_runs(series, runs, verdict, seen):
    decision = decided("target", series, runs=runs)
    assert (decision.verdict, decision.seen) == (verdict, seen)


def test_error_rates_are_divided_among_the_cases_of_a_claim():
    kinds = ["target"] * 2 + ["regression"] * 5 + ["compare"] * 4
    shares = {
        mode: [(d.alpha_for(k), d.beta_for(k), d.effect(k)) for k in TWO_ARM_VERDICTS]
        for mode in ("test", "compare")
        for d in [design_of(kinds, mode=mode)]
    }
    assert shares["test"] == [(0.05, 0.05, 0.3), (0.01, 0.1, 0.5), (0.00625, 0.1, 0.3)]
    assert shares["compare"] == [(0.05, 0.1, 0.3), (0.01, 0.1, 0.5), (0.025, 0.1, 0.3)]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ("target:better target:better regression:held compare:worse", "supported"),
        ("target:better regression:better", "supported"),
        ("target:better compare:", "supported"),
        ("target:better target:unclear", "inconclusive"),
        ("target:better regression:unclear", "inconclusive"),
        ("target:not_reproduced regression:held", "inconclusive"),
        ("target:better target:no_gain", "eliminated"),
        ("target:no_gain regression:", "eliminated"),
        ("target: regression:worse", "eliminated"),
        ("target:worse", "eliminated"),
        ("target:better regression:", None),
        ("target:unclear regression:", None),
        ("compare:better compare:unclear", "supported"),
        ("compare:better compare:worse", "eliminated"),
        ("compare:same regression:", "eliminated"),
        ("compare:same compare:unclear", "inconclusive"),
        ("compare:worse compare:unclear compare:", "inconclusive"),
        ("compare:better compare:", None),
    ],
)
def test_two_arms_give_each_status(cases, expected):
    assert status_of(parsed(cases)) == expected


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ("target:reproduced target:", "supported"),
        ("target:not_reproduced target:not_reproduced regression:", "eliminated"),
        ("target:not_reproduced target:unclear", "inconclusive"),
        ("target:not_reproduced target:", None),
    ],
)
def test_one_arm_gives_each_status(cases, expected):
    assert status_of(parsed(cases), BOTH[:1]) == expected


def test_a_status_is_settled_exactly_when_no_open_case_could_change_it():
    for kinds in product(["target", "compare"], TWO_ARM_VERDICTS, TWO_ARM_VERDICTS):
        for verdicts in product(*([None, *TWO_ARM_VERDICTS[kind]] for kind in kinds)):
            pairs = list(zip(kinds, verdicts, strict=True))
            ways = [[(k, v)] if v else [(k, end) for end in TWO_ARM_VERDICTS[k]] for k, v in pairs]
            ends = {status_of(way) for way in product(*ways)}
            assert status_of(pairs) == (ends.pop() if len(ends) == 1 else None), pairs


def test_a_case_left_out_keeps_a_claim_from_being_supported():
    assert status_of(parsed("target:better"), left_out=("regression",)) == "inconclusive"
    assert status_of(parsed("target:no_gain"), left_out=("regression",)) == "eliminated"


@pytest.mark.parametrize(
    ("rule", "kind", "baseline", "proposed", "verdict", "justified"),
    [
        ("contracts", "target", "+++", "+++", "not_reproduced", True),
        ("contracts", "target", "+--", "++-", "better", False),
        ("contracts", "target", "------", "++++++", "better", True),
        ("contracts", "target", "++-", "+--", "no_gain", False),
        ("contracts", "target", "-" * 12, "-" * 12, "no_gain", True),
        ("contracts", "regression", "+++", "++-", "worse", False),
        ("contracts", "regression", "++-", "+++", "held", True),
        ("contracts", "regression", "---", "---", "unclear", True),
        ("contracts", "regression", "+++", "++0", "unclear", True),
        ("contracts", "regression", "+++", "+!!", "unclear", True),
        ("contracts", "target", "------", "+00000", "worse", True),
        ("contracts", "compare", "++-", "-++", "same", False),
        ("noise-floor", "regression", "+++", "++-", "held", True),
        ("noise-floor", "regression", "+++", "+--", "worse", False),
        ("noise-floor", "regression", "++-", "---", "unclear", True),
        ("noise-floor", "target", "---", "++-", "better", False),
        ("noise-floor", "target", "+--", "+--", "no_gain", False),
    ],
)
def test_the_fixed_rules_say_when_noise_could_explain_a_verdict(
    rule, kind, baseline, proposed, verdict, justified
):
    decision = decided(kind, baseline, proposed, rule=rule, runs=len(baseline))
    assert (decision.verdict, decision.justified) == (verdict, justified)
    assert decided(kind, baseline, proposed[:-1], rule=rule, runs=len(baseline)).verdict is None


@pytest.mark.parametrize("lost", ["fail", "no_signal"])
@pytest.mark.parametrize(("guards", "justified"), [(1, True), (100, False)])
def test_a_drop_that_chance_gives_one_of_many_cases_settles_nothing(lost, guards, justified):
    design = design_of(["regression"] * guards, rule="contracts", runs=5)
    observed = {"baseline": [Observation("pass")] * 5, "proposed": [Observation(lost)] * 5}
    decision = decide(design, design.cases[0], observed)
    assert (decision.verdict, decision.justified) == ("worse", justified)


@pytest.mark.parametrize(
    ("scores", "judged", "verdict"),
    [
        ([0.75, 0.75, 0.25], [0.5] * 3, "held"),
        ([0.5] * 3, [0.5] * 3, "unclear"),
        ([0.25] * 3, [1.0] * 3, "worse"),
        ([0.75] * 3, [0.25] * 3, "worse"),
    ],
)
def test_noise_floor_keeps_judges_apart_and_the_worse_result_counts(scores, judged, verdict):
    design = design_of(["regression"], rule="noise-floor", runs=3)
    observed = {
        "baseline": [Observation("pass", score, 0.5) for score in (1.0, 0.75, 0.75)],
        "proposed": [Observation("fail", *each) for each in zip(scores, judged, strict=True)],
    }
    assert decide(design, design.cases[0], observed).verdict == verdict
