"""`measure` with a `min_pass`, from the command to what it leaves behind."""

import json
from itertools import cycle

import pytest

from tests.support.github import Repository
from tests.support.models import use_seeded

SEEDED = 'runner = "seeded"\nsystem = ["base.md"]\n'
RULE = 'graders = [{ not_contains = "bad" }]\n'


def case(name, keys="min_pass = 0.9", prompt=None):
    return f'[[case]]\nname = "{name}"\nprompt = "{prompt or name}"\n{keys}\n{RULE}'


@pytest.fixture
def write(project, monkeypatch):
    """Writes a scenario whose model fails if its prompt says "poor"."""
    use_seeded(monkeypatch, lambda request, _: "fail" if "poor" in request.prompt else "pass")
    project.write("base.md", "You write.")
    project.write("notebook.toml", "")
    return lambda text: project.write("s.toml", SEEDED + text)


def test_a_perfect_arm_meets_it_across_a_stop_at_the_cap(project, write):
    write("budget_runs = 10\n" + case("good"))
    assert "met after 29 runs" in " ".join(project.run("plan", "s.toml").out.split())
    stopped = project.json("measure", "s.toml")
    assert (stopped.code, stopped.verdicts, stopped.json["stop"]) == (3, ["unclear"], "budget")

    write("budget_runs = 100\n" + case("good"))
    ran = project.json("resume")
    assert (ran.code, ran.verdicts, ran.json["runs"]) == (0, ["met"], 29)
    assert "at least 90% of runs pass on this input (29 of 29" in ran.json["summary"]
    assert (ran.json["cases"][0]["min_pass"], ran.json["cases"][0]["size_known"]) == (0.9, False)
    assert 'verdict = "met"' in (project.root / "notebook.toml").read_text()

    write(case("good", "min_pass = 0.5"))
    regraded = project.json("regrade", "s.toml")
    assert regraded.json["cases"][0]["min_pass"] == 0.9
    assert "began with" in regraded.json["warnings"][0]


def test_each_case_gets_its_own_verdict_or_its_set_runs(project, write):
    project.write("rows.csv", "text\n" + "".join(f"row {n}\n" for n in range(5)))
    rows = case("rows", 'min_pass = 0.9\ndataset = "rows.csv"', "{{text}}")
    write(rows + case("plain", "") + case("poor") + case("shared", "", "poor"))
    ran = project.json("measure", "s.toml", "--receipts", "receipts")
    assert (ran.code, ran.verdicts) == (1, ["met", None, "missed", None])
    assert [sum(ran.counts(case=n)) for n in (0, 1, 3)] == [29, 12, 12]
    assert ran.json["summary"].startswith("Measured: poor: missed: fewer than 90% of runs pass")
    assert "on these 5 rows" in ran.json["summary"]
    receipts = [json.loads(x.read_text()) for x in sorted(project.root.rglob("*.receipt.json"))]
    assert [x["verdict"] for x in receipts] == ["measured", "fail", "pass", "measured"]


def test_a_measurement_of_two_arms_says_that_it_does_not_check_it(project, write):
    write("runs = 2\n[proposed]\nsystem = []\n" + case("poor"))
    ran = project.json("measure", "--arm", "both", "s.toml")
    assert any("`min_pass` of `poor` is not checked" in x for x in ran.json["warnings"])
    assert project.json("measure", "s.toml", "--arm", "proposed").verdicts == ["missed"]


def passing(monkeypatch, before, after):
    """Each arm follows its pattern of passes again and again. The changed one says "new"."""
    arms = {False: cycle(before), True: cycle(after)}
    use_seeded(monkeypatch, lambda x, _: "pass" if next(arms["new" in x.system]) else "fail")


@pytest.mark.parametrize(
    ("keys", "passes", "code", "said"),
    [
        ("", [1], 0, "meets the `min_pass` of `c`, 90%."),
        ("dataset = 'rows.csv'", [1], 0, "meets the `min_pass` of `c`, 90%."),
        ("", [1, 0, 1, 0, 1], 1, "misses the `min_pass` of `c`, 90%"),
        ("cases_file = 'rows.csv'", [1, 0, 1, 0, 1], 1, "of its 2 rows"),
        ("", [1] * 6 + [0], 3, "not shown to meet the `min_pass` of `c`, 90%, or to miss it"),
    ],
)
def test_the_gate_passes_only_a_rate_that_is_met(
    project, write, monkeypatch, keys, passes, code, said
):
    passing(monkeypatch, passes, passes)
    project.write("rows.csv", "text\na\nb\n")
    runs = "runs = 12\n" * (code == 3)
    write(runs + case("c", f"min_pass = 0.9\nmax_drop = 0.6\n{keys}", "{{text}}" if keys else None))
    repository = Repository(project, as_it_is=True)
    project.write("base.md", "You write new things.")
    ran = repository.gate()
    assert (ran.code, ran.json["cases"][0]["min_pass"]) == (code, 0.9)
    assert said in ran.json["summary"] and "worse" not in ran.verdicts
    assert ran.json["runs"] < 150 and not any("not checked" in x for x in ran.json["warnings"])
    if code == 3:
        assert repository.gate("--allow-unclear").code == 0


@pytest.mark.parametrize(("after", "code"), [([1], 0), ([1, 1, 0], 1)])
def test_a_fix_that_helps_is_also_held_to_it(project, write, monkeypatch, after, code):
    passing(monkeypatch, [0], after)
    project.write("new.md", "Something new.")
    text = "[proposed]\nsystem = ['new.md']\n" + case("c", "kind = 'target'\nmin_pass = 0.9")
    write("budget_runs = 30\n" + text)
    project.run("add", "It helps", "--scenario", "s.toml")
    assert "met after 29 runs" in " ".join(project.run("plan", "s.toml").out.split())
    if not code:
        stopped = project.json("test", "H1")
        assert (stopped.code, stopped.json["stop"]) == (3, "budget")
    write("budget_runs = 900\n" + text)
    ran = project.json("test", "H1") if code else project.json("resume")
    assert (ran.code, ran.json["status"]) == (code, "supported")
    assert ("misses" if code else "meets") + " the `min_pass`" in ran.json["summary"]
    assert ("misses" in project.run("adopt", "H1", "--yes").out) == bool(code)


def test_a_race_passes_if_its_winner_meets_it(project, write, monkeypatch):
    turns = {"You write.": cycle([0]), "half": cycle([1, 1, 0, 0, 1]), "whole": cycle([1])}
    use_seeded(monkeypatch, lambda x, _: "pass" if next(turns[x.system]) else "fail")
    write(case("c", "kind = 'target'\nmin_pass = 0.9"))
    for name in ("half", "whole"):
        project.write(f"{name}.md", name)
        project.write(f"{name}.toml", f"extends = 's.toml'\n[proposed]\nsystem = ['{name}.md']")
        project.run("add", name, "--scenario", f"{name}.toml")
    ran = project.json("race", "H1", "H2")
    assert (ran.code, ran.json["best"]) == (0, "H2")


@pytest.mark.parametrize(
    ("written", "said"), [(1, "Write 0.99"), (100, "Write 0.99"), (90, "For 90%, write 0.9")]
)
def test_a_rate_that_cannot_be_shown_is_refused(project, write, written, said):
    write(case("good", f"min_pass = {written}"))
    ran = project.run("measure", "s.toml")
    assert ran.code == 2
    assert said in " ".join(ran.err.split())


def test_a_fixed_seed_or_an_unchecked_judge_is_refused_before_any_run(project, server):
    project.write("tone.md", "Pass a polite reply.")
    judge = f'judge = "tone.md", model = "j", base_url = "{server.url}"'
    for grader, keys, said in [
        (judge, "", "take out `min_pass`"),
        ('contains = "a"', "params = { seed = 1 }", "fixes a `seed`"),
    ]:
        project.graded_by(grader, keys=keys, case="min_pass = 0.9")
        ran = project.run("measure", "s.toml")
        assert (ran.code, server.received) == (2, [])
        assert said in " ".join(ran.err.split())


def test_stored_replies_are_all_graded_and_their_exact_rate_decides(project):
    project.write("old.csv", "n,reply\n0,bad\n" + "".join(f"{n},good\n" for n in range(1, 10)))
    for least, code, verdict in [(0.9, 0, "met"), (0.91, 1, "missed")]:
        rows = case("old", f'min_pass = {least}\ndataset = "old.csv"', "{{n}}")
        project.write("s.toml", f'runner = "stored"\ncolumn = "reply"\n{rows}')
        ran = project.json("measure", "s.toml")
        assert (ran.code, ran.verdicts, ran.counts()) == (code, [verdict], [9, 1, 0, 0])
