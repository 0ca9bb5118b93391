"""`patterns` finds a planted phrase, and is quiet on noise. benchmarks/patterns.py does more."""

import pytest
from scipy.stats import fisher_exact

from benchmarks import patterns
from workbench.evidence.leads import Unit, find_leads


def test_a_planted_phrase_comes_first_at_least_nine_times_in_ten():
    assert patterns.found_first(patterns.one_input, 30) >= 0.9


@pytest.mark.parametrize(
    "batch",
    [
        patterns.one_input,
        patterns.repeated_rows,
        patterns.identical_replies,
        patterns.stock_replies,
    ],
)
def test_noise_gives_a_lead_at_most_one_time_in_ten(batch):
    assert patterns.false_leads(batch, 30) <= 0.1


def test_one_feature_gets_fishers_p_and_each_further_one_adds_to_it():
    def units(*others):
        having = {0, 1, 2, 3, 4, 5, 20}
        return [
            Unit(n < 8, ["x"] * (n in having) + [x for x in others if n % 4 == x and n < 28])
            for n in range(30)
        ]

    (alone,), looked_at = find_leads([[units()]])
    assert looked_at == 1
    assert alone.p == pytest.approx(fisher_exact([[6, 2], [1, 21]], "greater").pvalue)
    (among,), looked_at = find_leads([[units(0, 1, 2)]])
    assert (looked_at, among.corrected) == (4, pytest.approx(4 * alone.p))
