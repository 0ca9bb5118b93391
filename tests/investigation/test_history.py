"""`history` and `rows --against`."""

import random
import shutil
import subprocess
from contextlib import closing

import pytest

from workbench.evidence.decisions import Observation
from workbench.investigation.history.against import BatchDifference
from workbench.investigation.history.sharing import brief, holds_a_row
from workbench.investigation.state import read_investigation
from workbench.procedures.arm_table import ArmLine, ArmTable, StoredArm
from workbench.procedures.rows import RowResult, RowResults
from workbench.report.history import history_chart
from workbench.store.batch_runs import Graded, Run
from workbench.store.database import Store
from workbench.store.input_rows import InputRow
from workbench.tui import arm_tabs

CASE = """
[[case]]
name = "c"
kind = "target"
dataset = "rows.csv"
prompt = "{{question}}"
graders = [{ name = "right", contains = "{{expected}}" }, { name = "calm", not_contains = "!" }]
"""


def question(number):
    return f"private question number {number}"


def answer(received):
    """Right on as many rows as the system prompt's last word says."""
    known = int(received.system.split()[-1])
    return "yes" if int(received.prompt.split()[-1]) < known else "no"


@pytest.fixture
def measured(project, server):
    """Measures the scenario under a system prompt."""
    server.answer = answer
    project.write("notebook.toml", "format = 1\n")
    rows = "".join(f"{question(number)},yes\n" for number in range(12))
    project.write("rows.csv", f"question,expected\n{rows}")
    project.scenario(cases=CASE)

    def measure(system, *flags, file="s.toml"):
        project.write("base.md", f"You answer.\n{system}\n")
        return project.run("measure", file, *flags)

    return measure


def edit(project, name, old, new):
    project.write(name, (project.root / name).read_text().replace(old, new))


def git(project, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *who, *arguments], cwd=project.root, check=True, capture_output=True)


def history(project, file="s.toml"):
    return project.json("history", file).json["versions"]


def without_store(project):
    shutil.rmtree(project.root / ".workbench")


def test_a_history_tells_edits_repeats_reverts_and_other_graders_apart(project, measured):
    assert "No version" in project.run("history", "s.toml").out
    for system in ("Know 2", "Know 11", "Know 11"):
        measured(system)
    (project.root / "s.toml").rename(project.root / "t.toml")
    measured("Know 2", file="t.toml")
    edit(project, "t.toml", '"!"', '"?"')
    measured("Know 3", file="t.toml")
    found = history(project, "t.toml")
    assert [(x["passes"], x["graded"]) for x in found] == [(n, 12) for n in (2, 11, 11, 2, 3)]
    assert [x["changed"] for x in found] == [
        [],
        ["base.md"],
        [],
        ["base.md"],
        ["base.md", "graders"],
    ]
    assert [x["same_as"] for x in found] == [None, None, "B2", "B1", None]
    assert [x["comparable"] for x in found] == [True] * 4 + [False]
    shown = project.run("history", "t.toml").out
    for said in ("same as B2", "back to B1", "B5 cannot be compared with B4: the graders changed"):
        assert said in shown

    broke = project.json("rows", "B4", "--against", "B3").json
    assert (broke["shared"], broke["broke"], broke["mended"]) == (12, 9, 0)
    assert (broke["p"], broke["beyond_noise"]) == (pytest.approx(2 / 2**9, 0.01), True)
    assert {x["input"] for x in broke["rows_broke"]} == set(map(question, range(2, 11)))
    assert [(name, x["broke"]) for name, x in broke["checks"].items()] == [
        ("right", 9),
        ("calm", 0),
    ]
    assert "- Know 11\n+ Know 2" in broke["diff"]
    unfair = project.json("rows", "--against", "B4").json
    assert (unfair["graders"], unfair["mended"], unfair["beyond_noise"]) == ("different", 1, None)

    edit(project, "base.md", "3", "2")
    assert project.run("regrade", "t.toml", "--batch", "B4").code == 0
    found = history(project, "t.toml")
    assert [x["comparable"] for x in found] == [True, True, True, False, True]
    assert "Noise could explain that" in project.run("rows", "B5", "--against", "B4").out

    without_store(project)
    cloned = history(project, "t.toml")
    for here, there in zip(found, cloned, strict=True):
        assert there | {"stored": True, "diff": here["diff"]} == here
    assert "- Know 2\n+ Know 11" in cloned[1]["diff"]
    assert "private" not in (project.root / "notebook.toml").read_text()
    assert "not stored here" in project.run("rows", "B5", "--against", "B4").err


def test_the_notebook_gets_no_row_secret_or_ignored_text(project, measured, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tok-5512-abc")
    git(project, "init")
    edit(project, "s.toml", "[[case]]", 'params = { user = "confidential", top_p = 0.5 }\n[[case]]')
    measured("Know 1")
    measured("Send tok-5512-abc. Know 2")
    measured(f"For example: {question(7).upper()}? Know 3")
    measured("Know 4")
    project.write(".gitignore", "base.md\n")
    measured("Confidential. Know 5")
    assert "Confidential" in history(project)[-1]["diff"]
    written = (project.root / "notebook.toml").read_text().lower()
    assert "send [hidden key]" in written
    assert history(project)[0]["settings"] == {
        "model": "m",
        "system": "base.md",
        "params.top_p": "0.5",
    }
    assert not [x for x in ("tok-5512", "5512-abc", "private", "confidential") if x in written]
    without_store(project)
    diffs = [x["diff"] for x in history(project)]
    assert "from the rows" in diffs[2]
    assert "from the rows" in diffs[3]  # It would quote the row as a removed line.
    assert "git leaves out" in diffs[4]


def test_git_gives_the_diff_in_a_clone_and_for_an_earlier_release(project, measured):
    git(project, "init")
    measured("Know 1")
    git(project, "add", "-A")
    git(project, "commit", "-m", "First")
    without_store(project)
    measured("Know 5")
    notebook = project.root / "notebook.toml"
    assert "+ Know 5" in notebook.read_text()
    without_store(project)
    lines = notebook.read_text().splitlines(keepends=True)
    notebook.write_text("".join(x for x in lines if not x.startswith("versions")))
    first, second = history(project)
    assert (first["passes"], second["passes"], second["comparable"]) == (1, 5, True)
    assert second["changed"] == ["base.md"]
    assert "- Know 1\n+ Know 5" in second["diff"]


def test_changed_rows_are_matched_and_held_back_ones_are_only_counted(project, measured):
    edit(project, "s.toml", "prompt =", "hold_back = 0.5\nprompt =")
    measured("Know 12")
    shown = {text for (text,) in project.rows("SELECT text FROM input_row")}
    edit(project, "rows.csv", "expected\n", "expected\nanother one 99,yes\n")
    edit(project, "rows.csv", f"{min(shown)},yes", f"{min(shown)},no")
    measured("Know 0")
    ran = project.json("rows", "B2", "--against", "B1")
    assert (ran.json["broke"], ran.json["held_back"]) == (11, 12 - len(shown))
    assert ran.json["left_out"] == {
        "only_in_batch": 1,
        "only_in_against": 0,
        "edited": 1,
        "unpaired_runs": 0,
    }
    printed = ran.out + project.run("rows", "B2", "--against", "B1", "--all").out
    hidden = set(map(question, range(2, 12))) - shown
    assert hidden
    assert not [text for text in hidden if text in printed]
    assert history(project)[1]["changed"] == ["base.md", "rows"]

    edit(project, "s.toml", 'model = "m"', 'budget_runs = 30\nmodel = "n"')
    measured("Know 0")
    stopped = history(project)[2]
    assert (stopped["changed"], stopped["complete"], stopped["interval"]) == (
        ["model"],
        False,
        None,
    )
    assert "B3 has no score" in project.run("history", "s.toml").out


def test_an_adopted_fix_has_no_score_until_it_is_measured(project, measured):
    project.write("new.md", "You answer.\nKnow 12\n")
    edit(project, "s.toml", "[[case]]", '[proposed]\nsystem = ["new.md"]\n[[case]]')
    measured("Know 0")
    project.run("add", "More helps", "--scenario", "s.toml")
    assert project.json("test", "H1").json["status"] == "supported"
    within = project.json("rows", "B2", "--against", "B2:baseline").json
    assert (within["batch"], within["broke"], within["beyond_noise"]) == ("B2:proposed", 0, None)
    assert "no arm `x`" in project.run("rows", "B2:x", "--against", "B1").err
    assert project.run("adopt", "H1", "--yes").code == 0
    told = [(x["batch"], x["adopted"], x["complete"]) for x in history(project)]
    assert told == [("B1", None, True), ("B2", "H1", False)]
    project.run("measure", "s.toml")
    told = [(x["batch"], x["adopted"], x["complete"]) for x in history(project)]
    assert told == [("B1", None, True), ("B3", "H1", True)]


def test_a_setting_adopted_from_another_file_is_a_version_of_this_one(project, measured, server):
    server.answer = lambda received: "yes" if received.body["model"] == "large" else "no"
    project.write("h.toml", 'extends = "s.toml"\n[proposed]\nmodel = "large"\n')
    measured("Know 0")
    project.run("add", "A larger model helps", "--scenario", "h.toml")
    project.run("test", "H1")
    assert project.run("adopt", "H1", "--yes").code == 0
    told = [(x["adopted"], x["changed"], x["comparable"]) for x in history(project)]
    assert told == [(None, [], True), ("H1", ["model"], True)]


OTHER_CASE = """
[[case]]
name = "other"
kind = "target"
prompt = "Say {{word}} 0"
vars = { word = "it" }
graders = [{ contains = "yes" }]
"""
MAKING_A_FIX = {
    "test": [("add", "More helps", "--scenario", "h.toml"), ("test", "H1"), ("adopt", "H1", "-y")],
    "improve": [("improve", "s.toml", "--case", "c", "--try", "new.md"), ("adopt", "H1", "-y")],
    "grid": [("measure", "g.toml"), ("adopt", "B2", "--cell", "new.md", "-y")],
}


@pytest.mark.parametrize("procedure", MAKING_A_FIX)
def test_no_change_after_an_adoption_is_lost_or_put_down_to_the_graders(
    project, measured, procedure
):
    if searches := procedure == "improve":  # It needs more rows, and leaves out the other case.
        rows = "".join(f"{question(number)},yes\n" for number in range(36))
        project.write("rows.csv", f"question,expected\n{rows}")
    project.scenario("runs = 1\nprice = { input = 0, output = 0 }", CASE + OTHER_CASE * searches)
    project.write("new.md", "You answer.\nKnow 99\n")
    project.write("h.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["new.md"]\n')
    project.write("g.toml", 'extends = "s.toml"\n[grid]\nsystem = [["base.md"], ["new.md"]]\n')
    measured("Know 0")
    for command in MAKING_A_FIX[procedure]:
        assert (ran := project.run(*command)).code == 0, ran.err
    edit(project, "s.toml", 'model = "m"', 'model = "big"\nparams = { stop = "END" }')
    edit(project, "s.toml", "input = 0,", "input = 0.001,")
    edit(project, "s.toml", "runs = 1", "runs = 1\nbudget_usd = 1")
    if procedure != "grid":
        assert "workbench measure s.toml" in " ".join(project.run("notebook").out.split())
        assert "workbench measure s.toml" in project.run("test", "H1").err
        assert "Next:** Run `workbench measure s.toml`" in project.run("report").out
    project.run("measure", "s.toml")
    assert not [x for x in project.json("notebook").json["hypotheses"] if x["stale"]]
    edit(project, "s.toml", "output = 0 ", "output = 0.002 ")
    project.run("measure", "s.toml")
    fix = "new.md" if procedure == "grid" else "proposed"
    assert project.run("rows", "B3", "--against", f"B2:{fix}").code == 0
    if searches:
        with closing(Store(project.root)) as store:
            known = read_investigation(project.root)
            tab = arm_tabs._history(known, known.standings[0].hypothesis.scenario, store)
        assert [x.name for x in tab.lines] == ["B1", "B2:proposed", "B3", "B4"]

    for _ in ("with the store", "as in a clone"):
        _, adopted, edited, dearer = found = history(project)
        assert [x["comparable"] for x in found] == [True] * 4
        assert (adopted["arm"], adopted["adopted"]) == (fix, "H1" if fix == "proposed" else fix)
        assert "+ Know 99" in adopted["diff"]
        assert sorted(edited["changed"]) == ["model", "params.stop", "price.input"]
        assert "- model = m\n+ model = big" in edited["diff"]
        assert all(key in edited["diff"] for key in edited["changed"])
        assert "Know" not in edited["diff"] and ".md" not in edited["diff"]
        assert (dearer["changed"], "price.output" in dearer["diff"]) == (["price.output"], True)
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)

    # Blame's finding has no record of its arms, nor has an earlier release's.
    notebook = project.root / "notebook.toml"
    lines = notebook.read_text().splitlines(keepends=True)
    lines.remove([x for x in lines if x.startswith("versions")][1])
    notebook.write_text("".join(lines))
    (edited,) = (x for x in history(project) if x["batch"] == "B3")
    assert edited["comparable"]
    assert all(said in edited["diff"] for said in ("+ model = big", "price.input", "+ Know 99"))


def test_an_adopted_cell_is_named_as_what_made_a_finding_stale(project, server):
    server.answer = lambda received: "fine"
    project.scenario("runs = 1")
    project.write("h.toml", 'extends = "s.toml"\n[proposed]\nmax_tokens = 9\n')
    project.write("g.toml", 'extends = "s.toml"\n[grid]\nmodel = ["m", "big"]\n')
    project.run("add", "Shorter helps", "--scenario", "h.toml")
    project.run("test", "H1")
    project.run("measure", "g.toml")
    project.run("adopt", "B2", "--cell", "big", "-y")
    assert "with the adoption of `big` (s.toml)" in " ".join(project.run("notebook").out.split())


def test_cells_of_a_grid_are_compared_by_name(project, measured):
    project.write("new.md", "Know 12\n")
    edit(project, "s.toml", "[[case]]", '[grid]\nsystem = [["base.md"], ["new.md"]]\n[[case]]')
    measured("Know 4")
    found = project.json("rows", "B1", "--arm", "new.md", "--against", "B1:base.md").json
    assert (found["batch"], found["mended"], found["beyond_noise"]) == ("B1:new.md", 8, True)
    assert "+ Know 12" in found["diff"]
    assert "Name a cell" in project.run("rows", "B1:new.md", "--against", "B1").err
    assert "has a [grid]" in project.run("history", "s.toml").err


def test_one_input_is_compared_by_its_repeats(project, server):
    server.answer = lambda received: "bad" if "FIX" in received.system else "fine"
    project.scenario("runs = 6")
    project.run("measure", "s.toml")
    project.write("base.md", "FIX")
    project.run("measure", "s.toml", "--runs", "7")
    found = project.json("rows", "B2", "--against", "B1").json
    assert (found["broke"], found["beyond_noise"], found["left_out"]["unpaired_runs"]) == (
        1,
        True,
        1,
    )
    assert [x["passes"] for x in history(project)] == [6, 0]  # There is no notebook.
    edit(project, "s.toml", "Write.", "Sing.")
    project.run("measure", "s.toml", "--runs", "1")
    assert project.json("rows", "B3", "--against", "B2").json["shared"] == 0


def test_the_chart_joins_only_scores_that_can_be_compared():
    def chart(**second):
        lines = [ArmLine("B1", {}, 5, 10, (0.2, 0.8)), ArmLine("B2", {}, 9, 10, (0.6, 1), **second)]
        return "\n".join(line for line, _ in history_chart(ArmTable(lines)))

    assert (chart().count("●"), "·" in chart(), "┊" in chart()) == (2, True, False)
    apart = chart(comparable=False)
    assert (apart.count("●"), "·" in apart, "┊" in apart) == (2, False, True)
    assert not chart(figure="stopped")


def test_what_counts_as_a_rows_text():
    long = "my parcel from the shop in the old town has still not come and I want a refund"
    rows = [
        {"ticket": long, "mail": "ann@example.com", "label": "delivery"},
        {"ticket": "refund?", "mail": "bo@example.com", "label": "billing"},
    ]

    def holds(text):
        return holds_a_row([text], rows, {row["ticket"] for row in rows})

    assert not holds("Say billing or delivery about my parcel.")
    assert all(map(holds, ["Such as: " + long[10:60], "Write to ann@example.com", "REFUND"]))
    kept = brief([(f"+ line {x} key sk-{'a1' * 20}", "added") for x in range(500)])
    assert (len(kept) < 1400, "a1a1" in kept, kept.endswith("more lines")) == (True, False, True)


def test_noise_is_seldom_called_a_change_even_where_rows_move_together():
    chance = random.Random(1)

    def difference():
        rows, units = RowResults(("a", "b")), {}
        for unit in range(15):
            outcomes = [chance.choice(["pass", "fail"]) for _ in rows.arms]
            for number in range(4 * unit, 4 * unit + 4):
                runs = {
                    arm: [(Run(number, arm, "", False, grades={"c": graded(x)}), x)]
                    for arm, x in zip(rows.arms, outcomes, strict=True)
                }
                rows.rows.append(RowResult(InputRow("c", number, "", "", None, {}), runs))
                units[number] = unit
        sides = StoredArm(1, "a"), StoredArm(2, "b")
        return BatchDifference(*sides, rows, units, (0, 0), 0, 0, "same", [], False, False, [])

    def graded(outcome):
        return Graded(Observation(outcome), "", ())

    assert sum(difference().moves.beyond_noise for _ in range(200)) <= 10
