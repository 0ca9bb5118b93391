"""`defect_rate`, the bound on a clean result, and looking harder on the runs so far."""

import random

import pytest

from tests.support.project import NO_BAD
from workbench.engine.specification import Options, specify
from workbench.evidence import verdicts
from workbench.evidence.decisions import Observation
from workbench.scenario.loading.load import load_scenario


def hypothesis(project, keys="", cases=NO_BAD, fix=False):
    project.scenario(f"concurrency = 1\n{keys}", cases, fix=fix)
    project.write("notebook.toml", "format = 1\n")
    project.run("add", "It happens", "--scenario", "s.toml")


def set_rate(project, rate):
    file = project.root / "s.toml"
    file.write_text(f"defect_rate = {rate}\n{file.read_text()}")


def share_of(verdict, file, *failing, tries=400):
    """How often the scenario's own rule gives this verdict, when its arms fail so often."""
    design = specify(load_scenario(file), "test", Options()).design
    chance, found = random.Random(1), 0
    runs = Observation("pass"), Observation("fail")
    for _ in range(tries):
        observed = {
            arm: [runs[chance.random() < rate] for _ in range(design.runs)]
            for arm, rate in zip(design.arms, failing, strict=True)
        }
        found += verdicts.decide(design, design.cases[0], observed).verdict == verdict
    return found / tries


def test_a_defect_of_six_percent_is_reproduced_and_its_fix_is_shown(project):
    assert share_of("reproduced", project.scenario("defect_rate = 0.05"), 0.06) >= 0.95
    assert share_of("better", project.scenario("defect_rate = 0.05", fix=True), 0.06, 0) >= 0.8


@pytest.mark.parametrize("failing", [0.06, 0.5])
def test_equal_arms_are_seldom_better_however_long_they_run(project, failing):
    file = project.scenario("defect_rate = 0.05", fix=True)
    assert share_of("better", file, failing, failing, tries=200) <= 0.05


@pytest.mark.parametrize(("keys", "clean"), [("", 9), ("defect_rate = 0.05", 59)])
def test_a_harmful_change_does_not_get_the_baseline_called_clean_early(
    project, server, keys, clean
):
    server.answer = lambda got: "bad" if "FIX" in got.system else f"fine {got.number}"
    hypothesis(project, keys, fix=True)
    ran = project.json("test", "H1")
    assert ran.verdicts == ["not_reproduced"]
    assert f"never failed in {clean} runs" in ran.json["summary"]


def test_too_few_runs_for_the_rate_are_warned_of_and_give_no_clean_verdict(project, server):
    hypothesis(project, "defect_rate = 0.05\nruns = 20", fix=True)
    assert "too few to show that a defect in 5%" in project.run("plan", "s.toml").out
    ran = project.json("test", "H1")
    assert ran.verdicts == ["unclear"]
    assert "too few to rule out" in ran.json["summary"]


@pytest.mark.parametrize("fix", [False, True])
@pytest.mark.parametrize("rows", [False, True])
def test_looking_harder_keeps_the_runs_so_far(project, server, fix, rows):
    server.answer = lambda got: f"fine {got.number}"
    project.write("rows.csv", "x\n" + "\n".join(map(str, range(20))))
    on_rows = NO_BAD.replace('"Write."', '"{{x}}"\ndataset = "rows.csv"\nmin_effect = 0.3')
    hypothesis(project, cases=on_rows if rows else NO_BAD, fix=fix)
    project.run("test", "H1")
    first = len(server.received)
    said = project.run("notebook").out
    assert "H1 not seen: under" in said and "set `defect_rate = 0.05`" in said
    set_rate(project, 0.05)
    ran = project.json("test", "H1")
    arms = 2 if fix else 1
    assert 59 * arms <= len(server.received) <= 75 * arms
    assert (ran.verdicts, ran.json["runs"]) == (["not_reproduced"], len(server.received) - first)
    assert f"It also counts {first} runs of B1" in ran.json["why_stopped"]
    assert "drift" not in ran.out
    assert project.json("notebook").json["hypotheses"][0]["defect_under"] <= 0.05


def test_runs_of_another_prompt_are_not_kept(project, server):
    hypothesis(project)
    project.run("test", "H1")
    set_rate(project, 0.1)
    project.write("base.md", "You write briefly.")
    assert project.json("test", "H1").json["runs"] == 29


def test_a_defect_that_shows_reads_differently_from_a_fix_that_works(project, server):
    server.answer = lambda got: "bad" if got.number == 40 else "fine"
    hypothesis(project, cases=NO_BAD + "defect_rate = 0.05")
    assert project.json("test", "H1").verdicts == ["reproduced"]
    assert "✓ H1 reproduced" in project.run("notebook").out


@pytest.mark.parametrize(
    ("keys", "on_case", "effect"),
    [
        ("defect_rate = 0.05", "", 0.05),
        ("defect_rate = 0.05\nmin_effect = 0.3", "", 0.3),
        ("min_effect = 0.3", "defect_rate = 0.05", 0.05),
        ("defect_rate = 0.05", "min_effect = 0.4", 0.4),
    ],
)
def test_the_nearest_key_says_what_gain_to_look_for(project, keys, on_case, effect):
    scenario = load_scenario(project.scenario(keys, NO_BAD + on_case, fix=True))
    design = specify(scenario, "test", Options()).design
    assert design.for_case(design.cases[0]).min_effect == effect


def test_a_rate_that_no_case_uses_is_warned_of(project):
    project.scenario("defect_rate = 0.05", NO_BAD.replace("target", "regression"))
    assert "no case here uses it" in project.run("plan", "s.toml").out
