"""The promises of the rule for a dataset, and of the test for a broad drop, by seeded simulation.

`benchmarks.dataset_promises` and `benchmarks.broad_drop` run the same simulations for longer.
"""

from statistics import mean

import pytest
from scipy.stats import binom

from benchmarks import broad_drop
from benchmarks import dataset_promises as promises
from benchmarks.simulated_rows import Rows, design_for, replays
from benchmarks.verdicts import SUITE

ALPHA, BETA = 0.05, 0.10


def allowed(promise, trials):
    """The largest share that a rule which just keeps its promise shows in 19 samples of 20."""
    return binom.ppf(0.95, trials, promise) / trials


@pytest.mark.parametrize(
    ("verdict", "promise"), [("better", ALPHA), ("no_gain", BETA), ("worse", ALPHA), ("held", BETA)]
)
def test_a_false_verdict_is_as_rare_as_promised_on_every_shape_of_dataset(verdict, promise):
    shares = {shape.name: promises.false_share(shape, verdict, 100) for shape in promises.SHAPES}
    assert {name: x for name, x in shares.items() if x > allowed(promise, 100)} == {}
    assert 0 < mean(shares.values()) <= promise


@pytest.mark.parametrize("shape", promises.SHAPES, ids=lambda shape: shape.name)
@pytest.mark.parametrize("gain", [0, promises.EFFECT])
def test_each_shape_lies_on_the_very_edge_of_its_promise(shape, gain):
    assert shape.with_gain(gain).gain == pytest.approx(gain)


@pytest.mark.parametrize(("gain", "below_at_most"), [(0, ALPHA), (0.1, BETA), (0.3, ALPHA)])
def test_the_interval_at_the_verdict_covers_the_true_gain(gain, below_at_most):
    above, below = promises.interval_misses(gain, 100)
    assert above <= allowed(ALPHA, 100) and below <= allowed(below_at_most, 100)


@pytest.mark.parametrize(("part", "dropped_as"), [(0.2, "error"), (1, "error"), (1, "no_signal")])
def test_an_arm_that_drops_its_failures_is_not_better(part, dropped_as):
    assert promises.better_by_dropping(part, dropped_as, 150) <= ALPHA


def test_twenty_retests_of_equal_arms_seldom_find_a_gain_but_those_of_a_real_gain_do():
    assert promises.ever_better(promises.coins(100)(0), 1, attempts=20, trials=120) < 1.5 * ALPHA
    real = promises.coins(50)(0.25)
    once, often = (promises.ever_better(real, 1, attempts, trials=50) for attempts in (1, 20))
    assert once < 0.8 < often


@pytest.mark.parametrize(
    ("gain", "effect"), [(0, 0.1), (0.1, 0.1), (0.4, 0.1), (0.2, 0.2), (0, 0.3)]
)
def test_the_forecast_of_pairs_is_near_what_the_rule_takes(gain, effect):
    expected, taken = promises.forecast_pairs(gain, effect, 150)
    assert expected == pytest.approx(taken, rel=0.2)


@pytest.mark.parametrize("rows", [40, 80, 200])
def test_the_change_that_a_plan_says_it_finds_is_found_about_four_times_in_five(rows):
    _, found = promises.forecast_reach(rows, 0.1, 200)
    assert found == pytest.approx(0.8, abs=0.1)


def test_a_hundred_rows_that_fall_fifteen_points_are_worse_as_a_dataset_within_250_runs():
    found, runs = broad_drop.as_dataset(broad_drop.HUNDRED_FALL, 250, 300)
    assert found >= 0.95 and runs < 100


def test_as_a_hundred_cases_they_are_found_only_by_the_test_for_a_broad_drop():
    alarms = broad_drop.suite_alarms([1] * 100, [0.85] * 100, 20)
    assert alarms.by_either == 1 and alarms.by_a_case < 0.25


def test_ten_unchanged_cases_raise_a_false_alarm_at_most_twice_in_a_hundred():
    alarms = broad_drop.suite_alarms(SUITE, SUITE, 1500)
    assert 0 < alarms.by_a_case < alarms.by_either <= 0.02


@pytest.mark.parametrize(
    ("rows", "proposed", "verdict"),
    [(100, 0, "no_gain"), (100, 1, "not_reproduced"), (2, 0, "not_reproduced")],
)
def test_a_harmful_change_is_no_gain_though_the_baseline_passed_the_few_rows_seen(
    rows, proposed, verdict
):
    dataset = Rows([1] * rows, [proposed] * rows)
    (decision,) = replays(design_for(dataset, "target"), dataset, 1)
    assert decision.verdict == verdict
