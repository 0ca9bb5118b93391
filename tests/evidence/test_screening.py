"""The rules of a search for a fix, played through without the engine."""

import random

import pytest

from benchmarks import improve
from workbench.evidence.design import BASELINE
from workbench.evidence.screening import Screening, pairs_to_confirm, smallest_gain


def played(chances, sizes, left=200, quotes=lambda arm, place: False):
    """`chances` gives each arm's outcome at a place."""
    screening, passed = Screening(60, most_rounds=1), {arm: {} for arm in chances}
    while screening.phase != "over":
        for arm in screening.arms:
            passed[arm] |= {x: chances[arm](x) for x in screening.places if not quotes(arm, x)}
        spare = left - sum(map(len, passed.values()))
        if screening.phase == "proposing":
            screening.enter(sizes, spare)
        else:
            screening.advance(passed, {}, spare)
    return screening


def test_of_equals_the_cheaper_and_then_the_shorter_leads():
    sizes = {"dear": (2, 1), "long": (1, 9), "short": (1, 5)}
    arms = {BASELINE: lambda x: x % 2 == 0} | dict.fromkeys(sizes, lambda x: x % 8 != 1)
    assert played(arms, sizes).leader == "short"


def test_leaving_out_the_rows_that_it_quotes_does_not_help_a_candidate():
    sizes = dict.fromkeys(["memorises", "helps", "idle"], (0, 0))
    arms = dict.fromkeys([BASELINE, *sizes], lambda x: x % 2 == 0) | {"helps": lambda x: x % 4 < 3}
    assert played(arms, sizes, quotes=lambda arm, x: arm == "memorises" and x % 2).leader == "helps"


def test_the_baseline_wins_a_tie_and_a_perfect_one_gets_no_candidates():
    sizes = dict.fromkeys("abcde", (0, 0))
    assert played(dict.fromkeys([BASELINE, *sizes], lambda x: x % 2 == 0), sizes).leader == BASELINE
    assert played({BASELINE: lambda x: True}, {}).round == 0


@pytest.mark.parametrize("seed", range(12))
def test_no_search_makes_more_runs_than_it_has(seed):
    draw = random.Random(seed)
    total = draw.choice([130, 200, 400, 900])
    found = improve.search(improve.uneven_rows(draw), improve.stacking, total, 4, draw)
    assert 0 < found.runs <= total


def test_a_real_fix_is_confirmed_and_one_that_memorises_is_not():
    real, memorising = (
        improve.searches(improve.uneven_rows, each, 600, 40)
        for each in (improve.one_in_five, improve.memorising)
    )
    assert improve.found_the_fix(real) >= 0.45
    assert sum(each.leader is not None for each in memorising) > 30
    assert sum(each.confirmed for each in memorising) <= 4


def test_repeats_show_smaller_gains_but_are_not_bought_for_a_plain_one():
    assert smallest_gain(400, 100, 0.05) < smallest_gain(100, 100, 0.05)
    assert smallest_gain(2, 100, 0.05) > 0.5
    assert (pairs_to_confirm(900, 200, 0.1), pairs_to_confirm(900, 200, 0.6)) == (450, 200)
