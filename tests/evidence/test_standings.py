"""How several arms on the same rows are ranked."""

import random

import pytest

from workbench.evidence.standings import RowCounts, drop_p, fewest_to_choose, standings


def arm(outcomes):
    """Of one run a row: 1 is a pass, 0 a failure, and None an error."""
    graded = [int(each is not None) for each in outcomes]
    return RowCounts([each or 0 for each in outcomes], graded, [1] * len(outcomes))


def safe(arms, **more):
    places = standings({name: arm(x) for name, x in arms.items()}, 0.1, 0.05, **more)
    return {name for name, place in places.items() if place.safe}


def test_agreeing_rows_rule_out_a_drop_just_as_clean_runs_rule_out_a_defect():
    assert drop_p(((0, 30),), 0.1) == pytest.approx(0.9**30)


@pytest.mark.parametrize("arms", [2, 12])
def test_equals_are_safe_only_with_enough_rows_for_their_number(arms):
    rows = fewest_to_choose(arms, 0.1, 0.05)
    assert rows == {2: 29, 12: 52}[arms]
    assert not safe({str(x): [1] * (rows - 1) for x in range(arms)})
    assert len(safe({str(x): [1] * rows for x in range(arms)})) == arms
    assert not safe({str(x): [1] * rows for x in range(arms)}, in_full=False)


def test_copies_count_once_as_evidence_and_in_full_as_losses():
    assert not safe({"a": [1] * 100, "b": [1] * 100}, unit_of=[row % 5 for row in range(100)])
    arms = {"fails the common one": [1] * 100 + [0] * 50, "sound": [1] * 150}
    assert safe(arms, unit_of=[min(row, 100) for row in range(150)]) == {"sound"}


def test_an_arm_that_breaks_on_the_hard_rows_is_not_safe():
    assert safe({"dodges": [1] * 70 + [None] * 30, "tries": [1] * 98 + [0] * 2}) == {"tries"}


def test_a_large_case_cannot_hide_a_fall_in_a_small_one():
    arms = {"cheap": [1] * 400 + [0] * 12, "dear": [1] * 412}
    assert safe(arms) == {"cheap", "dear"}
    assert safe(arms, cases={"rows": range(400), "guard": range(400, 412)}) == {"dear"}


@pytest.mark.parametrize("rows", [15, 150])
def test_arms_just_past_the_margin_are_seldom_safe(rows):
    draw, wrong = random.Random(rows), 0
    for _ in range(100):
        rates = {"best": 0.95, "a": 0.849, "b": 0.849, "c": 0.849}
        found = safe({x: [int(draw.random() < p) for _ in range(rows)] for x, p in rates.items()})
        wrong += bool(found - {"best"})
    assert wrong <= 5
