"""Testing the same arms again and again must not pass off luck as a result."""

import shutil

import pytest

from benchmarks.dropped_and_retested import RETESTS, ever_better
from tests.procedures.test_verdicts import hypothesis, in_turn
from workbench.notebook import file as notebook


@pytest.mark.parametrize("keys", RETESTS, ids=str)
def test_twenty_tests_of_identical_arms_give_false_support_under_one_and_a_half_alpha(keys):
    assert ever_better((0.5, 0.5), 20, 500, **keys) < 0.075


@pytest.fixture
def tried_once(project, server):
    """H1 has had one attempt, which showed nothing. From now on its fix always works."""
    server.answer = in_turn("-+", "+-")
    hypothesis(project, "concurrency = 1\nruns = 5", fix=True)
    assert project.json("test", "H1").json["status"] == "inconclusive"
    server.answer = in_turn("-")


@pytest.mark.parametrize("rule", ["sequential", "contracts"])
@pytest.mark.parametrize("forgotten", [None, ".workbench", "finding"])
def test_a_retest_needs_more_and_small_ones_add_up(project, tried_once, rule, forgotten):
    if forgotten == ".workbench":
        shutil.rmtree(project.root / forgotten)
    elif forgotten:
        text = (project.root / "notebook.toml").read_text()
        project.write("notebook.toml", text.partition("[[finding]]")[0])
    second = project.json("test", "H1", "--rule", rule)
    assert (second.json["status"], second.counts("proposed")) == ("inconclusive", [5, 0, 0, 0])
    assert "tested before" in second.err and "retest" in second.json["summary"]
    assert notebook.read(project.root).findings[-1].cases[0].wealth == pytest.approx(1.8**5)
    assert project.json("test", "H1", "--rule", rule).json["status"] == "supported"


@pytest.mark.parametrize("change", ["another min_effect", "another hypothesis"])
def test_asking_the_same_question_in_other_words_is_still_a_retest(project, tried_once, change):
    effect = "min_effect = 0.2" if change == "another min_effect" else ""
    hypothesis(project, f"concurrency = 1\nruns = 5\n{effect}", fix=True)
    assert project.json("test", "H1" if effect else "H2").json["status"] == "inconclusive"


def test_an_edited_prompt_is_a_new_question(project, tried_once):
    project.write("fix.md", "FIX it better")
    ran = project.json("test", "H1")
    assert ran.json["status"] == "supported" and "tested before" not in ran.err
