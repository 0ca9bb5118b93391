"""The sequential rule's promises, by a calculation apart from the one that built it."""

from collections import Counter
from dataclasses import astuple
from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.special import betainc

from benchmarks import verdicts as benchmark
from workbench.evidence import figures
from workbench.evidence.boundary import build
from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.forecast import forecast
from workbench.evidence.verdicts import decide

GRID = np.linspace(0, 1, 101)
RATES = st.lists(st.floats(0, 1), min_size=20, max_size=20).map(np.array)


def exactly(rule, first, second):
    """The chances of "gain" and "no gain", and the mean pairs, at each pair of rates."""
    going = np.ones((1, 1, len(first)))
    ended = {"gain": 0, "no_gain": 0}
    pairs = 0
    for n in range(1, rule.pairs + 1):
        pairs += going.sum(axis=(0, 1))
        before, going = going, np.zeros((n + 1, n + 1, len(first)))
        for (a, p), (b, q) in product(
            enumerate([1 - first, first]), enumerate([1 - second, second])
        ):
            going[a : n + a, b : n + b] += before * (p * q)
        answers = np.array([[rule.answer(n, a, b) for b in range(n + 1)] for a in range(n + 1)])
        for answer in ended:
            ended[answer] += going[answers == answer].sum(axis=0)
            going[answers == answer] = 0
    return ended["gain"], ended["no_gain"], pairs


@settings(max_examples=30)
@given(
    pairs=st.integers(1, 36),
    alpha=st.sampled_from([1e-6, 0.001, 0.005, 0.05, 0.5]) | st.floats(0.001, 0.2),
    beta=st.sampled_from([1e-6, 0.01, 0.1, 0.5]) | st.floats(0.01, 0.3),
    effect=st.floats(0.02, 0.98),
    rates=RATES,
    further=RATES,
)
@example(pairs=30, alpha=0.05, beta=0.1, effect=0.3, rates=GRID, further=GRID[::-1])
@example(pairs=30, alpha=0.005, beta=0.1, effect=0.5, rates=GRID, further=GRID)
@example(pairs=70, alpha=0.05, beta=0.1, effect=0.15, rates=GRID[::20], further=GRID[::20])
def test_both_promises_hold_at_every_rate(pairs, alpha, beta, effect, rates, further):
    rule = build(pairs, alpha, beta, effect)
    # On the edge of each promise, and then anywhere beyond the edge.
    base, beyond = np.append(GRID, rates), np.append(0 * GRID, further)
    assert exactly(rule, base, base * (1 - beyond))[0].max() <= alpha
    low = base * (1 - effect)
    high = low + effect + beyond * (1 - low - effect)
    assert exactly(rule, low, np.minimum(high, 1))[1].max() <= beta


def test_the_default_rule_uses_the_error_that_it_is_allowed():
    rule = build(30, 0.05, 0.1, 0.3)
    assert exactly(rule, GRID, GRID)[0].max() > 0.045
    assert exactly(rule, GRID * 0.7, GRID * 0.7 + 0.3)[1].max() > 0.09


@pytest.mark.parametrize(("baseline", "proposed"), [(0.02, 0.98), (0.3, 0.7), (0.5, 0.5), (1, 0)])
def test_a_forecast_is_exact(baseline, proposed):
    ahead = forecast(benchmark.design_of("target"), "target", baseline, proposed)
    expected = exactly(build(30, 0.05, 0.1, 0.3), np.array([baseline]), np.array([proposed]))
    assert (ahead.gain, ahead.no_gain, ahead.runs) == pytest.approx(np.ravel(expected))


@pytest.mark.parametrize(
    ("kind", "cases", "alarms", "allowed"),
    [
        ("target", 1, {"better"}, 0.3),
        ("regression", 3, {"worse"}, 0.1),
        ("compare", 1, {"better", "worse"}, 0.3),
    ],
)
def test_verdicts_keep_alpha_over_every_possible_sequence_of_runs(kind, cases, alarms, allowed):
    each = tuple(CaseDesign(str(n), kind, "") for n in range(cases))
    design = Design("compare", ("baseline", "proposed"), each, runs=5, alpha=0.3)
    chance = sum(
        GRID ** (a + b) * (1 - GRID) ** (10 - a - b)
        for a, b, decision in every_sequence(design)
        if decision.verdict in alarms
    )
    assert allowed / 3 < chance.max() <= allowed


@pytest.mark.parametrize(("baseline", "proposed"), [(0.6, 0.7), (0.9, 0.2), (0, 0.5)])
def test_a_guards_forecast_is_what_its_verdicts_come_to(baseline, proposed):
    design = benchmark.design_of("regression", runs=5)
    found = Counter()
    for a, b, decision in every_sequence(design):
        chance = baseline**a * (1 - baseline) ** (5 - a) * proposed**b * (1 - proposed) ** (5 - b)
        found.update({decision.verdict: chance, "runs": chance * decision.seen})
    expected = [found[key] for key in ("worse", "held", "unclear", "runs")]
    assert astuple(forecast(design, "regression", baseline, proposed)) == pytest.approx(expected)


def every_sequence(design):
    """Each arm's passes and the decision, for every way that five pairs can go."""
    for passes in product([False, True], repeat=10):
        runs = [Observation("pass" if passed else "fail") for passed in passes]
        observed = {"baseline": runs[:5], "proposed": runs[5:]}
        yield sum(passes[:5]), sum(passes[5:]), decide(design, design.cases[0], observed)


@given(effect=st.floats(0.01, 0.99), alpha=st.floats(1e-6, 0.5))
def test_one_arm_takes_the_fewest_clean_runs_that_rule_a_rate_out(effect, alpha):
    runs = figures.clean_runs_needed(effect, alpha)
    assert (1 - effect) ** runs <= alpha * (1 + 1e-6)
    assert (1 - effect) ** (runs - 1) > alpha


@pytest.mark.parametrize(
    ("first", "second", "p"),
    [((0, 3), (3, 3), 0.10), ((0, 6), (6, 6), 0.00216), ((5, 6), (3, 6), 0.545)],
)
def test_fishers_p_has_its_known_values(first, second, p):
    assert figures.fisher_p(first, second) == pytest.approx(p, rel=0.003)


@pytest.mark.parametrize("alternative", ["two-sided", "less"])
@given(cells=st.tuples(*[st.integers(0, 8) | st.integers(0, 300)] * 4))
def test_fishers_p_is_the_share_of_splits_that_are_as_extreme(alternative, cells):
    a, b, c, d = cells
    ways = [comb(a + b, own) * comb(c + d, a + c - own) for own in range(a + c + 1)]
    extreme = ways[: a + 1] if alternative == "less" else [x for x in ways if x <= ways[a]]
    ours = figures.fisher_p((a, a + b), (c, c + d), alternative)
    assert ours == pytest.approx(sum(extreme) / sum(ways), rel=1e-8, abs=1e-200)


@pytest.mark.parametrize(
    ("count", "ends"), [((0, 10), (0, 0.3085)), ((5, 10), (0.1871, 0.8129)), ((4, 4), (0.3976, 1))]
)
def test_intervals_are_clopper_pearson(count, ends):
    assert figures.interval(*count) == pytest.approx(ends, abs=1e-4)


@pytest.mark.parametrize("graded", [1, 2, 7, 30, 1000, 1_000_000])
def test_intervals_leave_out_the_same_chance_on_each_side(graded):
    # A dataset's passes are scaled to its rows, so they need not be whole.
    for passes in (1e-9, 0.001, 0.5, graded / 3, graded / 2, graded - 0.5, graded - 1e-9):
        fails = graded - passes
        low, high = figures.interval(passes, graded)
        for a, b, end, chance in (passes, fails + 1, low, 0.025), (passes + 1, fails, high, 0.975):
            assert (
                betainc(a, b, max(end - 1e-11, 0)) <= chance <= betainc(a, b, min(end + 1e-11, 1))
            )


def test_the_rule_meets_its_targets_and_the_manual_has_its_tables(capsys, request):
    targets = benchmark.one_target() | benchmark.ten_cases()
    assert [target for target, met in targets.items() if not met] == []
    manual = (request.config.rootpath / "docs/reference/benchmarks.md").read_text()
    for table in capsys.readouterr().out.strip().split("\n\n"):
        assert table in manual
