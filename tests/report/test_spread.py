"""Each arm's values are drawn over one shared axis."""

import pytest

from workbench.procedures.presenting.arms import spread_lines


def test_the_arms_share_an_axis_and_a_single_run_shows():
    values = {"baseline": [20] * 16 + [19], "proposed": [10, 10, 11]}
    assert spread_lines("steps", values, 31) == [
        "baseline  ··················▁·█",
        "proposed  █·▄··················",
        "          10 steps     20 steps",
    ]


def test_a_score_is_drawn_from_0_to_1():
    assert spread_lines("score", {"a": [0.5], "b": []}, 14) == [
        "a  ·····█·····",
        "b  ···········",
        "   0.00   1.00",
    ]


def test_a_runaway_run_turns_the_axis_logarithmic():
    assert spread_lines("cost", {"a": [0.01, 0.1, 1.0]}, 24) == [
        "a  █·········█·········█",
        "   $0.01 log scale $1.00",
    ]


@pytest.mark.parametrize("values", [[0], [7, 7], [0, 1e9], [1e-9, 3]])
@pytest.mark.parametrize("width", [50, 120])
def test_any_values_fit_the_width(values, width):
    lines = spread_lines("length", {"baseline": values, "proposed": values[:1]}, width)
    assert max(map(len, lines)) == width and "█" in lines[0]


def test_without_values_there_is_nothing_to_draw():
    assert spread_lines("cost", {"baseline": [], "proposed": []}, 60) == []
