"""What becomes of a finding: more attempts, changed inputs, and changed graders."""

import shutil

import pytest

from tests.procedures.test_verdicts import hypothesis, in_turn
from tests.support.project import NO_BAD, Project, fixed_by_proposed

RESTS_ON_MUCH = """
[[case]]
name = "clean"
kind = "target"
prompt = "Write {{thing}}."
vars = { thing = "a poem" }
fixture = "job"
graders = [{ command = 'sh "$WORKBENCH_SCENARIO_DIR/check.sh"', files = ["check.sh"] }]
"""


def standing(project):
    return project.json("notebook").json["hypotheses"][0]


def edit(project, name, old, new):
    content = (project.root / name).read_text()
    assert old in content
    project.write(name, content.replace(old, new).encode())


@pytest.fixture
def supported(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "concurrency = 1", fix=True)
    assert standing(project)["status"] == "open"
    assert project.json("test", "H1").json["status"] == "supported"
    return project


@pytest.fixture
def reproduced(project):
    project.write("job/notes.txt", "One\nTwo\n")
    project.write("check.sh", "exit 1\n")
    keys = "budget_runs = 9\nconcurrency = 1\nparams = { temperature = 0.8 }"
    hypothesis(project, keys, RESTS_ON_MUCH)
    assert project.run("test", "H1").code == 0
    return project


def test_every_attempt_is_shown_and_only_the_rate_is_pooled(supported):
    supported.run("test", "H1", "--runs", "2")
    now = standing(supported)
    assert [each["status"] for each in now["attempts"]] == ["supported", "inconclusive"]
    assert now["status"] == "supported"
    assert now["pooled"] == {"clean": {"baseline": [0, 6], "proposed": [6, 6]}}
    shown = supported.run("notebook").out
    assert "B1 supported (8 runs, $0.00): clean 0/4 → 4/4" in shown
    assert "B2 inconclusive (4 runs, $0.00): clean 0/2 → 2/2" in shown
    assert "clean: baseline 0/6, proposed 6/6" in shown
    assert "disagree" not in shown


def test_an_attempt_that_contradicts_the_first_makes_it_inconclusive(supported, server):
    server.answer = in_turn("-", "-")
    assert supported.json("test", "H1").json["status"] == "eliminated"
    assert standing(supported)["status"] == "inconclusive"
    assert "B1 supported it, and B2 eliminated it" in standing(supported)["summary"]


def test_batches_whose_rates_disagree_are_flagged(supported, server):
    server.answer = in_turn("+", "+")
    supported.run("test", "H1")
    assert standing(supported)["status"] == "supported"
    assert "the baseline arm passed 0/4 in B1 but 9/9 in B2" in supported.run("notebook").out


def test_the_status_comes_from_attempts_on_the_current_inputs(supported, server):
    supported.write("fix.md", "Another idea\n")
    supported.run("test", "H1")
    assert [standing(supported)[key] for key in ("status", "stale")] == ["eliminated", False]
    assert "on earlier inputs" in supported.run("notebook").out
    supported.write("fix.md", "FIX\n")
    assert [standing(supported)[key] for key in ("status", "stale")] == ["supported", False]


def test_set_aside_is_counted_apart_from_eliminated(supported):
    supported.run("set-aside", "H1", "--reason", "Too slow.")
    ledger = supported.json("ledger").json
    assert (ledger["set_aside"], ledger["eliminated"]) == (1, 0)
    assert standing(supported)["summary"] == "Set aside: Too slow."


def test_a_reused_baseline_is_not_paid_for_or_pooled_twice_and_says_so(supported, server):
    ran = supported.json("test", "H1", "--reuse-baseline")
    assert (ran.json["status"], ran.json["runs"]) == ("supported", 4)
    assert all("FIX" in received.system for received in server.received[8:])
    assert "came from earlier batches" in ran.json["summary"]
    assert ran.json["why_stopped"].startswith("Stopped after 4 runs")
    assert standing(supported)["pooled"] == {"clean": {"baseline": [0, 4], "proposed": [8, 8]}}


def test_runs_of_another_baseline_are_never_reused(supported):
    supported.write("base.md", "You write well.\n")
    ran = supported.json("test", "H1", "--reuse-baseline")
    assert ran.json["runs"] == 8
    assert "`--reuse-baseline` did nothing" in ran.err


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("base.md", "write", "sing"),
        ("s.toml", "a poem", "a song"),
        ("s.toml", "0.8", "0.2"),
        ("s.toml", "budget_runs = 9", "min_effect = 0.1"),
        ("job/notes.txt", "Two", "Three"),
        ("check.sh", "1", "0"),
    ],
)
def test_a_change_makes_a_finding_stale_and_is_named(reproduced, file, old, new):
    edit(reproduced, file, old, new)
    assert [standing(reproduced)[key] for key in ("stale", "changed")] == [True, [file]]
    assert f"Stale: {file} changed" in reproduced.run("notebook").out


def test_budgets_comments_line_ends_and_a_move_leave_a_finding_fresh(reproduced, tmp_path):
    edit(reproduced, "s.toml", "budget_runs = 9", "budget_runs = 90\nbudget_usd = 2  # More.")
    for name in ("s.toml", "base.md", "job/notes.txt", "check.sh"):
        file = reproduced.root / name
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    clone = tmp_path.resolve() / "clone"
    shutil.copytree(reproduced.root, clone, ignore=shutil.ignore_patterns(".workbench"))
    for each in (reproduced, Project(clone, None)):
        assert [standing(each)[key] for key in ("status", "stale")] == ["supported", False]


def test_a_regrade_calls_no_model_keeps_the_old_grades_and_is_exploratory(supported, server):
    edit(
        supported, "s.toml", 'not_contains = "bad" }', 'not_contains = "bad" }, { min_length = 2 }'
    )
    ran = supported.json("regrade", "s.toml")
    assert (len(server.received), ran.verdicts, ran.json["exploratory"]) == (8, ["better"], True)
    assert "Confirm it with a fresh batch" in ran.json["summary"]
    assert supported.rows("SELECT count(*) FROM grade GROUP BY graders") == [(8,), (8,)]
    assert standing(supported)["stale"]
    assert "exploratory regrade" in supported.run("notebook").out
    supported.run("test", "H1")
    assert not standing(supported)["stale"]


def test_a_regrade_with_the_same_graders_changes_nothing(supported):
    before = standing(supported)
    assert not supported.json("regrade", "s.toml").json["exploratory"]
    assert standing(supported) == before


def test_a_regrade_that_needs_more_runs_says_so_and_settles_nothing(supported, server):
    edit(supported, "s.toml", 'not_contains = "bad"', 'contains = "never"')
    ran = supported.json("regrade", "s.toml")
    assert (ran.code, ran.json["stop"], len(server.received)) == (3, "finished", 8)
    assert "a verdict takes more than the 8 runs stored" in ran.json["summary"]
    resumed = supported.json("resume", "B1")
    assert (resumed.json["status"], resumed.json["exploratory"]) == ("eliminated", True)
    assert standing(supported)["status"] == "supported"


def test_mending_a_broken_grader_recovers_its_runs_and_is_not_exploratory(project, server):
    hypothesis(project, cases=NO_BAD.replace('not_contains = "bad"', 'command = "no-such-grader"'))
    broken = project.json("test", "H1")
    paid = len(server.received)
    assert (broken.json["stop"], broken.counts()) == ("errors", [0, 0, 0, paid])
    edit(project, "s.toml", "no-such-grader", "false")
    ran = project.json("regrade", "s.toml")
    assert (ran.code, ran.counts(), ran.json["exploratory"]) == (0, [0, paid, 0, 0], False)
    assert len(server.received) == paid
    assert [standing(project)[key] for key in ("status", "stale")] == ["supported", False]


def test_a_regrade_sees_the_files_that_each_run_left(project):
    calls = project.root / "calls"
    project.write(
        "s.toml",
        f"""
        runner = "command"
        command = "echo . >> '{calls}'; echo 'a bad plan' > plan.txt; echo done"
        max_run_usd = 0
        runs = 2
        {NO_BAD}""",
    )
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]
    edit(project, "s.toml", "graders =", 'artifact = "plan.txt"\ngraders =')
    assert project.json("regrade", "s.toml").counts() == [0, 2, 0, 0]
    assert calls.read_text().count(".") == 2


def test_a_regrade_with_nothing_stored_is_refused(project):
    project.scenario()
    ran = project.run("regrade", "s.toml")
    assert (ran.code, "no runs of it are stored" in ran.err) == (2, True)


def test_a_regrade_keeps_the_defect_rate_that_the_batch_was_planned_with(supported):
    edit(supported, "s.toml", "concurrency = 1", "concurrency = 1\ndefect_rate = 0.05")
    ran = supported.json("regrade", "s.toml")
    assert (ran.code, ran.verdicts, ran.json["status"]) == (0, ["better"], "supported")
