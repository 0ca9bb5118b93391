"""A few of the races that the benchmark runs."""

from benchmarks import race as benchmark

GOOD, USELESS = benchmark.FIELDS[:2]


def test_a_race_on_one_input_saves_runs_and_names_only_a_good_rival():
    targets = benchmark.against_separate_tests([GOOD, USELESS], 400)
    assert list(targets.values()) == [True] * 3


def test_a_missed_target_is_reported():
    weak = benchmark.Field("Weak", benchmark.SLIGHT[0].rows)
    assert not benchmark.against_separate_tests([weak], 20)["Weak: named at least 90%"]


def test_the_engine_names_the_rival_that_the_rules_do_on_the_same_luck():
    for field in (GOOD, benchmark.FIELDS[2]):
        chances = field.rows.baseline, field.rivals
        runs, best = benchmark.by_engine(*chances, 0)
        fewest, named = benchmark.by_rules(*chances, 0)
        assert best == named == 0 and fewest <= runs
