"""Replies that a file already holds as the thing under test."""

import shutil

import pytest

from workbench.common.errors import InputError
from workbench.common.places import STORE
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

CASE = """
[[case]]
name = "c"
kind = "target"
dataset = "rows.csv"
graders = [{ not_contains = "bad" }]
"""
STORED = 'runner = "stored"\ncolumn = "a"\n'
TWO_COLUMNS = STORED + '[proposed]\ncolumn = "b"\n'


def write(project, keys, rows=30, case=""):
    lines = (f"ticket {n},{'bad' if n else ''},good {n}\n" for n in range(rows))
    project.write("rows.csv", "ticket,a,b\n" + "".join(lines))
    return project.write("s.toml", keys + CASE + case)


def replies_of(file):
    scenario = load_scenario(file)
    return [scenario.request("baseline", case).vars["reply"] for case in scenario.cases]


def test_each_reply_is_graded_once_for_nothing_and_can_be_graded_again(project):
    write(project, STORED, rows=6)
    ran = project.json("measure", "s.toml", "--runs", 5)
    assert (ran.counts(), ran.json["cost_usd"]) == ([0, 5, 1, 0], 0)
    assert ran.arm()["seconds_per_run"] is None
    assert [doubt["kind"] for doubt in ran.json["doubts"]] == ["unused_key"]
    assert project.json("resume", "B1", "--runs", 3).counts() == [0, 5, 1, 0]
    project.write("s.toml", STORED + CASE.replace("not_contains", "contains"))
    assert project.json("regrade", "s.toml").counts() == [5, 0, 1, 0]
    assert project.rows("SELECT count(*) FROM run") == [(6,)]


def test_two_columns_are_compared_and_asking_again_adds_no_evidence(project):
    write(project, "runs = 9\n" + TWO_COLUMNS, rows=4)
    assert [project.json("compare", "s.toml").verdicts for _ in range(3)] == [["unclear"]] * 3
    write(project, TWO_COLUMNS, rows=80, case="hold_back = 0.5\n")
    assert project.json("compare", "s.toml").verdicts == ["better"]
    assert project.rows("SELECT 1 FROM run GROUP BY batch, arm, row HAVING count(*) > 1") == []
    ran = project.run("blame", "s.toml")
    assert ran.code == 2 and "blame needs new replies" in ran.err


def test_no_column_of_replies_is_a_lead(project):
    lines = (f"t{n},bad,sorry,late\n" if n % 2 else f"t{n},good,fine,early\n" for n in range(40))
    project.write("rows.csv", "ticket,a,b,shift\n" + "".join(lines))
    project.write("s.toml", TWO_COLUMNS + CASE)
    project.run("measure", "s.toml", "--arm", "both")
    leads = project.json("patterns").json["leads"]
    assert {lead["column"] for lead in leads} - {None} == {"shift"}


def test_the_baseline_beside_a_grid_can_be_calibrated_and_replaced_by_a_cell(project):
    grid = '[grid]\ncolumn = ["a", "b"]\n'
    project.write("notebook.toml", "")
    file = write(project, 'runner = "stored"\n' + grid, rows=12)
    assert "only its [grid] leads to stored replies" in project.run("calibrate", file).err
    write(project, STORED + grid, rows=12)
    file.write_text(file.read_text().replace("target", "regression"))
    assert project.json("measure", file).json["choice"] == "b"
    assert project.json("calibrate", file).counts() == [0, 11, 1, 0]
    assert project.run("adopt", "B1", "--yes").code == 0
    assert project.json("calibrate", file).counts() == [12, 0, 0, 0]


def against_live(project, server, replies, case=CASE):
    project.write("t.md", "Answer {{ticket}}")
    project.write(
        "rows.csv", "ticket,a\n" + "".join(f"ticket {n},{x}\n" for n, x in enumerate(replies))
    )
    live = f'runner = "openai"\nmodel = "m"\nbase_url = "{server.url}"\ntemplate = "t.md"\n'
    project.write("s.toml", f"{STORED}[proposed]\n{live}{case}")


def on_stored_replies(ran):
    return [(x["kind"], x["voids"]) for x in ran.json["doubts"] if x["kind"].startswith("stored")]


@pytest.mark.parametrize("grader", ['not_contains = "bad"', 'command = "grep -qv bad"'])
def test_no_rerun_is_better_than_logged_failures(project, server, grader):
    against_live(
        project, server, ["good"] + ["bad"] * 29, CASE.replace('not_contains = "bad"', grader)
    )
    project.write("notebook.toml", '[[hypothesis]]\nid = "H1"\nclaim = "c"\nscenario = "s.toml"\n')
    is_a_rule = "command" not in grader
    if is_a_rule:
        refused = project.run("test", "H1")
        assert (refused.code, "baseline live" in refused.err, server.received) == (2, True, [])
    ran = project.json(*(("compare", "s.toml") if is_a_rule else ("test", "H1")))
    assert (ran.code, ran.verdicts) == (3, ["unclear"])
    assert on_stored_replies(ran) == [("stored_failures", True)]


def test_an_ordinary_log_is_not_void_for_the_few_failures_that_an_early_verdict_saw(
    project, server
):
    replies = [f"bad{n}x" for n in range(60)]
    against_live(project, server, replies)
    project.run("compare", "s.toml")
    seen = [x for (x,) in project.rows("SELECT reply FROM run WHERE arm = 'baseline'")]
    shutil.rmtree(project.root / STORE)  # A second try would take more rows.
    only_those = f"not_matches = '{'|'.join(seen)}'"
    against_live(project, server, replies, CASE.replace('not_contains = "bad"', only_those))
    ran = project.json("compare", "s.toml")
    passes, _ = ran.json["cases"][0]["counted"]["baseline"]
    assert (ran.verdicts, passes, on_stored_replies(ran)) == (["better"], 0, [])


@pytest.mark.parametrize(("failures", "doubts"), [(0, [("stored_passes", False)]), (6, [])])
def test_a_loss_to_replies_that_all_pass_stands_with_a_doubt(project, server, failures, doubts):
    server.answer = lambda got: "bad"
    replies = ["bad"] * failures + ["good"] * (30 - failures)
    against_live(project, server, replies, CASE.replace("target", "regression"))
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.verdicts, on_stored_replies(ran)) == (1, ["worse"], doubts)


def test_a_live_arm_is_tested_against_a_stored_baseline(project, server):
    against_live(project, server, ["bad", "good"] * 20)
    assert project.json("compare", "s.toml").verdicts == ["better"]
    prompts = [got.prompt for got in server.received]
    assert len(set(prompts)) == len(prompts) and prompts[0].startswith("Answer ticket")


def test_a_judge_sees_the_rows_input_and_is_all_that_costs(project, server):
    write(project, STORED, rows=3)
    project.write("rubric.md", "Is it polite?")
    price = "price = { input = 1, output = 1 }"
    judge = f'judge = "rubric.md", model = "j", base_url = "{server.url}", {price}'
    project.write(
        "s.toml", "budget_usd = 1\n" + STORED + CASE.replace('not_contains = "bad"', judge)
    )
    assert project.json("measure", "s.toml").json["cost_usd"] > 0
    assert {n for n in range(3) for got in server.received if f"ticket {n}" in got.prompt} == {1, 2}


def test_a_file_is_joined_by_name_or_input_and_an_edit_changes_the_fingerprint(project):
    def joined(rows, old):
        project.write("rows.csv", rows)
        project.write("old.csv", old)
        return project.write("s.toml", STORED + 'file = "old.csv"\n' + CASE)

    rows = "ticket\nWhere?\nWhen?\n"
    assert replies_of(joined(rows, "a,ticket\nsoon, When?\nhere,Where?\nx,Why?\n")) == [
        "here",
        "soon",
    ]
    file = joined(rows, "input,a\nWhen?,\nWhere?,here\n")
    assert replies_of(file) == ["here", ""]
    before = Digests(load_scenario(file)).fingerprint()
    assert (
        Digests(load_scenario(joined(rows, "input,a\nWhen?,x\nWhere?,here\n"))).fingerprint()
        != before
    )
    assert replies_of(joined("name,ticket\np,Hi\nq,Hi\n", "name,a\nq,two\np,one\n")) == [
        "one",
        "two",
    ]
    for dataset, old, said in [
        (rows, "ticket,a\nWhere?,here\n", "no reply for 1 row of .*rows.csv, such as `c/when`"),
        (rows, "ticket,a\nWhere?,x\nWhen?,y\nWhere?,z\n", "line 2 and line 4 have the same"),
        ("ticket\nHi\nHi\n", "ticket,a\nHi,x\n", "could be either's"),
        (rows, "other,a\nWhere?,x\n", "cannot be matched"),
        (rows, "ticket,b\nWhere?,x\nWhen?,y\n", "has no column `a`"),
    ]:
        with pytest.raises(InputError, match=said):
            load_scenario(joined(dataset, old))


@pytest.mark.parametrize(
    ("keys", "case", "said"),
    [
        ('runner = "stored"\n', "", "`column` is missing"),
        (STORED + '[proposed]\nvars = { x = "1" }\n', "", "both arms read the same"),
        (STORED + '[proposed]\nsystem = ["rows.csv"]\n', "", "does not use `system`"),
        (TWO_COLUMNS, 'metric = "seconds"\n', "no seconds to measure"),
        (STORED, '[[case]]\nname = "one"\nprompt = "Hi"\n', "`one` has no `dataset`"),
    ],
)
def test_what_stored_replies_cannot_show_is_refused(project, keys, case, said):
    with pytest.raises(InputError, match=said):
        load_scenario(write(project, keys, case=case))
