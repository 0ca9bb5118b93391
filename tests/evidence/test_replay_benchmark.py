"""The benchmark that replays real results, tried here on made-up ones."""

import math

import pytest

from benchmarks import datasets as benchmark
from benchmarks.simulated_rows import Rows, design_for

HEADER = "gpt-3.5-turbo-0613,gpt-3.5-turbo-0613+cot,gpt-4-0613,gpt-4-0613+cot\n"


@pytest.mark.parametrize(
    ("cells", "missed"),
    [
        ("0000,1111,1100,1111", "gpt-4 unchanged"),
        ("0000,0011,1111,1111", "gpt-4 → with chain of thought"),
    ],
    ids=["too slow", "wrong verdict"],
)
def test_it_names_the_changes_that_miss_a_target(tmp_path, capsys, cells, missed):
    (tmp_path / "r.csv").write_text(HEADER + f"{cells}\n" * 800)
    assert benchmark.main([str(tmp_path / "r.csv"), "--replays", "20"]) == 1
    printed = capsys.readouterr().out
    assert f"MISSED: {missed}\n" in printed and "MISSED: gpt-3.5 → gpt-4" not in printed


def test_a_file_of_another_form_is_refused(tmp_path, capsys):
    (tmp_path / "r.csv").write_text(HEADER + "0.5,1,1,1\n")
    with pytest.raises(SystemExit, match="2"):
        benchmark.main([str(tmp_path / "r.csv")])
    assert "a column `gpt-3.5-turbo-0613` whose cells are digits" in capsys.readouterr().err


def test_the_floor_has_its_known_value_for_a_biased_coin():
    rows = Rows([0] * 3 + [1], [1] * 3 + [0])
    truth = benchmark.KnownTruth.of(rows, design_for(rows, "target"), "better")
    divergence = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    assert truth.fewest_runs(right=1) == pytest.approx(2 * math.log(20) / divergence)
    assert truth.mean_runs(400, 2000) == pytest.approx(truth.fewest_runs(right=1), rel=0.1)
