"""Nothing that was made while one of its files differed ever counts."""

import os
import shutil
import threading

import pytest

from tests.support.github import Repository
from tests.support.project import finish, fixed_by_proposed, until
from tests.support.server import PRICE, chat
from workbench.investigation.run_record import read_run
from workbench.scenario.scripts import scripts_named
from workbench.store import search
from workbench.store.database import Store

DIR = "$WORKBENCH_SCENARIO_DIR"
PRICED = f"budget_usd = 1\nmax_tokens = 10\nconcurrency = 1\nruns = 4\n{PRICE}"
GRADERS = {
    "listed": (f"""command = 'sh "{DIR}/check.sh"', files = ["check.sh"]""", "check.sh"),
    "unlisted": (f"""command = 'sh "{DIR}/check.sh"'""", "check.sh"),
    "listed data": (f"""command = 'eval $(cat {DIR}/check.sh)', files = ["*.sh"]""", "check.sh"),
    "python": ("python = 'check.py'", "check.py"),
    "fixture": ("command = 'sh check.sh'", "job/check.sh"),
}
PASSES = {".sh": "exit 0\n", ".py": "def grade(output):\n    return True\n"}
FAILS = {".sh": "exit 1\n", ".py": "def grade(output):\n    return False\n"}
# On its second call, a script waits while the test changes files, and again after it has read them.
PAUSING = f"""cd "{DIR}"; echo >> calls; second() {{ [ "$(wc -l < calls)" -eq 2 ]; }}
pause() {{ if second; then touch "at-$1"; until [ -e "go-$1" ]; do sleep 0.01; done; fi; }}
pause 1; word=$(cat word); pause 2
"""


def at_call(server, number, act, answer=lambda got: "fine"):
    def answering(got):
        if got.number == number:
            act()
        return answer(got)

    server.answer = answering


def pipeline(project, script, keys='files = ["word"]'):
    project.write("word", "good")
    project.write("run.sh", script)
    runner = f"""runner = "command"\ncommand = 'sh "{DIR}/run.sh"'\nmax_run_usd = 0.01"""
    case = '[[case]]\nname = "c"\nprompt = ""\ngraders = [{ contains = "good" }]'
    project.write("s.toml", f"budget_usd = 1\nruns = 4\nconcurrency = 1\n{runner}\n{keys}\n{case}")


def while_paused(project, first, second):
    """Runs the scenario, and acts at each pause of its script."""

    def act():
        for number, action in enumerate((first, second), 1):
            until((project.root / f"at-{number}").exists)
            action()
            project.write(f"go-{number}", "")

    (thread := threading.Thread(target=act)).start()
    ran = project.json("measure", "s.toml")
    thread.join()
    return ran


@pytest.fixture
def no_polling(monkeypatch):
    """Leaves only the looks before and after each run, as if the change were very quick."""
    monkeypatch.setattr("workbench.engine.file_watch.FileWatch.poll", lambda self: None)


@pytest.mark.parametrize("how", ["edited", "removed"])
@pytest.mark.parametrize(("grader", "name"), GRADERS.values(), ids=GRADERS)
def test_a_changed_grader_stops_the_batch_and_its_reply_is_graded_on_resume(
    project, server, grader, name, how
):
    file = project.write(name, PASSES[name[-3:]])
    project.graded_by(grader, keys=PRICED, case='fixture = "job"' if "job" in name else "")
    change = file.unlink if how == "removed" else lambda: file.write_text(FAILS[file.suffix])
    at_call(server, 2, change)
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts(), ran.json["cost_usd"]) == (3, [1, 0, 0, 0], 0.02)
    assert f"{name} changed" in ran.err
    if how == "removed":
        assert project.run("resume").code == 2
    file.write_text(PASSES[file.suffix])
    resumed = project.json("resume")
    assert (resumed.counts(), len(server.received)) == ([4, 0, 0, 0], 4)
    assert not resumed.json["exploratory"]


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ('files = ["word"]', "word"),
        ("", "run.sh"),
        ('fixture = "job"', "job/new"),
        ('files = ["job"]', "job/new"),
        ('files = ["job/*"]', "job/new"),
    ],
    ids=["listed", "unlisted script", "added to the fixture", "added to a folder", "new match"],
)
def test_a_run_that_may_have_seen_a_change_is_kept_and_charged_but_never_counts(
    project, keys, name
):
    project.write("job/old", "")
    pipeline(project, script := PAUSING + "echo $word\n", keys)
    file = project.root / name
    before = file.exists() and file.read_text()
    ran = while_paused(project, lambda: None, lambda: project.write(name, script + "# bad\n"))
    assert (ran.code, ran.counts(), ran.json["cost_usd"]) == (3, [1, 0, 0, 0], 0.02)
    assert f"{name} changed" in ran.err
    assert project.rows("SELECT state, trim(reply, char(10)) FROM run")[1] == ("lost", "good")
    refused = project.run("resume")
    assert (refused.code, f"{name} changed since it began" in refused.err) == (2, True)
    file.write_text(before) if before else file.unlink()
    assert project.json("resume").counts() == [4, 0, 0, 0]


def test_a_run_does_not_count_even_if_its_file_was_changed_back_unseen(project, no_polling):
    pipeline(project, PAUSING + "echo $word")
    word, then = project.root / "word", (project.root / "word").stat()

    def change_back():
        word.write_text("good")
        os.utime(word, ns=(then.st_atime_ns, then.st_mtime_ns))

    ran = while_paused(project, lambda: word.write_text("evil"), change_back)
    assert (ran.code, ran.counts(), ran.json["runs"]) == (0, [4, 0, 0, 0], 5)
    assert project.replies()[1].strip() == "evil"
    assert "word was rewritten" in ran.err


def test_a_folder_that_was_swapped_and_swapped_back_unseen_is_noticed(project, no_polling):
    pipeline(project, PAUSING.replace("cat word", "cat a/word") + "echo $word", 'files = ["a/*"]')
    a, b = project.write("a/word", "good").parent, project.write("b/word", "evil").parent

    def swap():
        aside = a.rename(project.root / "aside")
        b.rename(a)
        aside.rename(b)

    assert while_paused(project, swap, swap).counts() == [4, 0, 0, 0]
    assert project.replies()[1].strip() == "evil"


def test_a_grade_is_given_again_if_its_file_was_changed_back_unseen(project, server, no_polling):
    word = project.write("word", "good")
    project.write("check.sh", PAUSING + '[ "$word" = good ]')
    project.graded_by(f"""command = 'sh "{DIR}/check.sh"', files = ["word"]""", keys=PRICED)
    ran = while_paused(project, lambda: word.write_text("evil"), lambda: word.write_text("good"))
    assert (ran.code, ran.counts(), len(server.received)) == (0, [4, 0, 0, 0], 4)


def test_a_new_file_among_a_graders_files_stops_the_batch(project, server):
    project.write("rules/first.txt", "bad")
    command = f"! cat {DIR}/rules/* | grep -qf - $WORKBENCH_OUTPUT"
    project.graded_by(f"command = '{command}', files = ['rules/*.txt']", keys=PRICED)
    at_call(server, 2, lambda: project.write("rules/second.txt", "fine"))
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), "rules/second.txt changed" in ran.err) == ([1, 0, 0, 0], True)


def test_a_touched_file_stops_nothing(project, server):
    file = project.write("check.sh", "exit 0")
    project.graded_by(GRADERS["listed"][0], keys="runs = 20")
    server.answer = lambda _: file.touch() or "fine"
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts(), len(server.received)) == (0, [20, 0, 0, 0], 20)


def test_a_command_that_rewrites_its_own_file_is_not_paid_for_ever(project):
    pipeline(project, f'sleep 0.02; printf good > "{DIR}/word"; echo good')
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts()) == (3, [0, 0, 0, 0])
    assert ran.json["runs"] <= 4
    assert "word" in ran.json["why_stopped"]


def test_data_that_a_command_writes_and_our_own_files_are_not_watched(project):
    project.run("init")
    project.write("log", "")
    project.graded_by(f"""command = 'cat >> "{DIR}/log"; grep -q fine {DIR}/log'""", keys=PRICED)
    assert project.json("measure", "s.toml").counts() == [4, 0, 0, 0]
    project.graded_by("command = 'true', files = ['.']", keys=PRICED)
    assert project.json("measure", "s.toml").counts() == [4, 0, 0, 0]


def test_a_scenario_with_no_such_files_is_not_watched(project, server, monkeypatch):
    monkeypatch.delattr("workbench.engine.file_watch.files_in")
    project.scenario(PRICED)
    at_call(server, 2, lambda: project.write("base.md", "Edited."))
    assert project.json("measure", "s.toml").counts() == [4, 0, 0, 0]
    assert len({got.system for got in server.received}) == 1


def test_grades_from_two_versions_of_an_unlisted_script_never_mix(project, server):
    project.write("check.sh", "exit 0")
    project.graded_by(GRADERS["unlisted"][0], keys=PRICED)
    at_call(server, 3, lambda: project.write("check.sh", "exit 1"))
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]
    ran = project.json("resume")
    assert (ran.counts(), ran.json["exploratory"], len(server.received)) == ([0, 4, 0, 0], True, 4)


GRADED = f"""
[[case]]
name = "c"
kind = "KIND"
prompt = "Write."
graders = [{{ command = 'sh "{DIR}/check.sh"', files = ["check.sh"] }}]
"""


def test_a_queued_batch_spends_nothing_on_files_that_changed_while_it_waited(project, server):
    project.run("init")
    project.write("check.sh", "grep -q good")
    project.scenario("concurrency = 1", fix=True)
    project.scenario("", GRADED.replace("KIND", "target"), fix=True, name="t.toml")
    for file in ("s.toml", "t.toml"):
        project.run("add", "It helps", "--scenario", file)
    at_call(server, 1, lambda: project.write("check.sh", "exit 1"), fixed_by_proposed)
    first, second = project.json("test", "H1", "H2").json
    assert (first["status"], second["runs"]) == ("supported", 0)
    assert "check.sh changed" in second["why_stopped"]


@pytest.mark.parametrize(("command", "kind"), [("blame", "target"), ("calibrate", "regression")])
def test_a_search_or_a_calibration_stops_too(project, server, command, kind):
    project.write("check.sh", "grep -q good")
    project.scenario("concurrency = 1", GRADED.replace("KIND", kind), fix=True)
    answer = fixed_by_proposed if command == "blame" else lambda _: "good"
    at_call(server, 2, lambda: project.write("check.sh", "exit 1"), answer)
    ran = project.json(command, "s.toml")
    assert (ran.code, len(server.received)) == (3, 2)
    assert "check.sh changed" in ran.err
    project.write("check.sh", "grep -q good")
    assert project.json("resume").code == 0


def test_the_gate_stops_when_its_working_tree_changes(project):
    repository = Repository(project)
    pipeline(project, "echo good", 'files = ["run.sh"]')
    repository.commit()
    project.write("run.sh", f'cd "{DIR}" && git checkout -q run.sh; echo evil; exit')
    ran = project.run("gate", "s.toml", "--base", "HEAD")
    assert (ran.code, "run.sh changed" in ran.out + ran.err) == (3, True)
    assert project.rows("SELECT state FROM run WHERE reply LIKE 'evil%'") == [("lost",)]


def test_an_interrupted_regrade_is_finished_by_resume_and_shows_no_old_grade(project, server):

    project.write("rule", "exit 1")
    project.graded_by(f"""command = 'eval "$(cat {DIR}/rule)"'""", keys=PRICED)
    assert project.json("measure", "s.toml").counts() == [0, 4, 0, 0]
    project.write("rule", f"cd {DIR}; if [ -e once ]; then touch held; sleep 60; fi; touch once")
    process = project.start("regrade", "s.toml", "--json")
    until((project.root / "held").exists)
    process.terminate()
    assert finish(process).counts() == [1, 0, 0, 0]
    store = Store(project.root)
    assert search.find(store, search.Filter(outcome="fail"), 10) == []
    assert search.rules_fired(store, 1) == []
    assert (read_run(store, 4).grades, read_run(store, 4).earlier[0].outcome) == ([], "fail")
    project.write("rule", "exit 0")
    ran = project.json("resume")
    assert (ran.code, ran.counts(), len(server.received)) == (0, [4, 0, 0, 0], 4)
    assert "no unfinished batch" in project.run("resume").err


@pytest.fixture
def h1(project, server):
    project.scenario(f"budget_usd = 1\nmax_tokens = 10\nconcurrency = 1\n{PRICE}", fix=True)
    project.run("init")
    project.run("add", "The fix helps", "--scenario", "s.toml")
    return project.root / "notebook.toml"


def standing(project):
    (hypothesis,) = project.json("notebook").json["hypotheses"]
    return hypothesis["status"], hypothesis["cost_usd"]


@pytest.mark.parametrize("how", ["another H1", "stashed"])
def test_a_finding_waits_for_the_notebook_that_has_its_hypothesis(project, server, h1, how):
    mine = h1.read_text()
    theirs = mine.replace("The fix helps", "Something else")
    at_call(
        server,
        2,
        h1.unlink if how == "stashed" else lambda: h1.write_text(theirs),
        fixed_by_proposed,
    )
    assert "`workbench resume B1` records it" in project.run("test", "H1").err
    if how == "stashed":
        assert (project.run("resume").code, h1.exists()) == (2, False)
    else:
        project.run("resume")
        assert (standing(project), h1.read_text()) == (("open", 0), theirs)
    h1.write_text(mine)
    paid = server.billed
    assert (project.run("resume").code, server.billed) == (0, paid)
    assert standing(project) == ("supported", float(paid))


def test_a_renamed_folder_keeps_every_run_and_nothing_is_made_at_its_old_path(project, server, h1):
    old, new = project.root, project.root.with_name("renamed")
    at_call(server, 2, lambda: old.rename(new), fixed_by_proposed)
    ran = project.run("test", "H1", "--receipts", "receipts")
    assert (old.exists(), f"was moved to {new}" in ran.err) == (False, True)
    project.root, paid = new, server.billed
    assert project.run("resume").code == 0
    assert (old.exists(), server.billed) == (False, paid)
    assert list(new.glob("receipts/*/*.json"))
    assert standing(project) == ("supported", float(paid))


def test_the_files_of_a_run_follow_a_renamed_folder(project):
    old, new = project.root, project.root.with_name("renamed")
    command = f"command = 'echo made > out; [ -e {new} ] || mv {old} {new}; echo good'"
    case = '[[case]]\nname = "c"\nprompt = ""\ngraders = [{ command = "test -s out" }]'
    keys = 'runner = "command"\nmax_run_usd = 0\nruns = 2\nconcurrency = 1'
    project.write("s.toml", f"{keys}\n{command}\n{case}")
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]
    assert (old.exists(), len(list(new.glob(".workbench/runs/*/out")))) == (False, 2)


def test_a_deleted_store_stops_the_batch_and_the_notebook_keeps_its_cost(project, server, h1):
    store = project.root / ".workbench"
    at_call(server, 2, lambda: shutil.rmtree(store), lambda _: chat("bad", delay=0.15))
    ran = project.run("test", "H1")
    assert (ran.code, ".workbench was deleted" in ran.out, store.exists()) == (3, True, False)
    assert standing(project) == ("inconclusive", float(server.billed))


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ('python3 -u "$D/a.py" --log "$D/log" --out $D/b.py', ["a.py"]),
        ('X=1 "${D}"/plain arg | jq -f $D/c.jq', ["plain", "c.jq"]),
        ("sh $D/plain && timeout 5 $D/tool", ["plain", "tool"]),
        ('cd "$D" && uv run a.py', ["a.py"]),
        ("""sh -c 'python "$D/a.py"'""", ["a.py"]),
        ('test "$(python $D/a.py)" = ok', ["a.py"]),
        ('cp "$D/a.py" . && cp out.py "$D/b.py"', ["a.py"]),
        ('cat > "$D/b.py"; tee $D/a.py; wc -l < $D/log', []),
        ("sh $D/missing.sh; pytest --out $D/new.py", ["missing.sh"]),
        ("cat > $D/a.py; python $D/a.py", []),
        ("sh $D/plain # it's fine", ["plain"]),
    ],
)
def test_the_scripts_of_a_command_are_told_from_its_data(tmp_path, command, found):
    (folder := tmp_path / "it's here").mkdir()
    for name in ("a.py", "b.py", "c.jq", "plain", "log", "tool"):
        (folder / name).write_text("#!/bin/sh" if name == "tool" else "")
    command = command.replace("$D", DIR).replace("${D}", "${WORKBENCH_SCENARIO_DIR}")
    assert scripts_named(command, folder) == [folder / name for name in found]
