"""The error rates of `min_pass`, on one input and on datasets."""

import random
from collections import Counter
from functools import cache

import pytest

from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design, Units
from workbench.evidence.min_pass import PassMark
from workbench.evidence.order import order_of
from workbench.evidence.verdicts import decide

RUNS = {outcome: Observation(outcome) for outcome in ("pass", "fail", "no_signal", "error")}


def decided(outcomes, **keys):
    case = CaseDesign("c", "target", "", **{"runs": 400, "min_pass": 0.9} | keys)
    design = Design("measure", ("baseline",), (case,), seed=keys.get("rows", 0))
    if callable(outcomes):
        order = order_of(design, case)
        outcomes = [outcomes(order.row_at(place)) for place in range(design.runs_for(case))]
    return decide(design, case, {"baseline": [RUNS[each] for each in outcomes]})


def chances(mark, rate):
    """The exact chance of each verdict on one input, within the default runs."""
    is_met, is_missed, found, still_open = cache(mark.is_met), mark.is_missed, Counter(), {0: 1.0}
    for runs in range(1, mark.usual_room + 1):
        after = Counter()
        for fails, chance in still_open.items():
            after[fails] += chance * rate
            after[fails + 1] += chance * (1 - rate)
        still_open = {}
        for fails, chance in after.items():
            if is_met(runs - fails, fails):
                found["met"] += chance
            elif is_missed(runs - fails, fails):
                found["missed"] += chance
            else:
                still_open[fails] = chance
    return found


@pytest.mark.parametrize(("least", "alpha"), [(0.9, 0.05), (0.5, 0.05), (0.8, 0.01)])
def test_at_the_mark_itself_neither_verdict_has_a_chance_above_alpha(least, alpha):
    found = chances(PassMark(least, alpha, alpha), least)
    assert alpha / 2 < found["met"] <= alpha
    assert alpha / 2 < found["missed"] <= alpha


def test_the_default_runs_leave_room_for_a_good_arm_and_a_poor_one():
    mark = PassMark(0.9, 0.05, 0.05)
    assert chances(mark, 0.97)["met"] > 0.98
    assert chances(mark, 0.8)["missed"] > 0.99


@pytest.mark.parametrize("rows", [9, 200])
def test_rows_that_pass_just_too_seldom_are_met_at_most_alpha_of_the_time(rows):
    draw, met = random.Random(rows), 0
    for _ in range(150):
        failing = set(draw.sample(range(rows), rows // 10 + 1))
        outcomes = ["fail" if row in failing else "pass" for row in range(rows)]
        passes = [x for _ in range(200 // rows) for x in draw.sample(outcomes, rows)]
        met += decided(passes, rows=rows, runs=200 // rows).verdict == "met"
    assert met <= 150 * 0.05


def test_it_stops_as_soon_as_it_knows():
    perfect, broken = decided(["pass"] * 400), decided(["fail"] * 400)
    assert (perfect.verdict, perfect.seen, broken.verdict, broken.seen) == ("met", 29, "missed", 2)
    assert decided(["pass"] * 28, runs=28).verdict == "unclear"


@pytest.mark.parametrize(("dropped", "most"), [("no_signal", 30), ("error", 100)])
def test_runs_without_a_grade_earn_neither_verdict(dropped, most):
    decision = decided(["pass", "pass", dropped] * 133, runs=399)
    assert (decision.verdict, decision.reason) == ("unclear", "dropped")
    assert decision.seen < most
    assert decided([dropped] + ["pass"] * 399).verdict == "met"


def test_an_outage_leaves_the_verdict_open():
    assert decided(["pass"] * 5 + ["error"] * 30).verdict is None
    assert decided(["error"] * 8 + ["pass"] * 392).verdict == "met"


@pytest.mark.parametrize(("fixed", "passes"), [(False, 40), (True, 1)])
def test_an_input_weighs_as_much_as_it_has_rows(fixed, passes):
    keys = {"rows": 300, "runs": passes, "units": Units([range(100)]), "has_fixed_replies": fixed}
    assert decided(lambda row: "fail" if row < 100 else "pass", **keys).verdict == "missed"


@pytest.mark.parametrize(
    ("last", "verdict"), [("pass", "met"), ("fail", "missed"), ("no_signal", "unclear")]
)
def test_the_rate_of_fixed_replies_is_known_once_all_are_graded(last, verdict):
    outcomes = ["pass"] * 8 + ["fail", last]
    keys = {"rows": 10, "runs": 1, "has_fixed_replies": True}
    assert decided(outcomes[:9], **keys).verdict is None
    assert decided(outcomes, **keys).verdict == verdict
