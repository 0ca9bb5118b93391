"""One cap for a whole investigation, and the ways in which spending could be forgotten."""

import re
import shutil
import threading
from decimal import Decimal

import pytest

from tests.support.agents import agent
from tests.support.project import finish, until
from tests.support.server import PRICE, chat
from workbench.investigation.authoring.answers import NO_RULE, CaseAnswers
from workbench.investigation.authoring.branching import branches_from
from workbench.investigation.authoring.first_scenario import ArmAnswers, first_scenario
from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario

KEYS = f"max_tokens = 10\n{PRICE}"  # A cent a run.
NAMES = ["H1", "H2", "H3", "H4", "H5"]


def five_fixes(project, cap=None):
    project.scenario(f"budget_usd = 1\n{KEYS}")
    text = "" if cap is None else f"budget_usd = {cap}\n"
    for name in NAMES:
        project.write(f"{name}.md", f"Fix {name}.\n")
        project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\nsystem = ["{name}.md"]')
        text += f'[[hypothesis]]\nid = "{name}"\nclaim = "{name}"\nscenario = "{name}.toml"\n'
    project.write("notebook.toml", text)
    project.server.answer = lambda got: f"bad {got.number}"


def capped(project, whole, own=1, keys="", name="s.toml"):
    project.write("notebook.toml", f"budget_usd = {whole}\n")
    return project.scenario(f"budget_usd = {own}\n{keys}\n{KEYS}", name=name)


def advice_in(ran):
    return re.findall(r"`workbench ((?:topup|resume) [^`]*)`", ran.out + ran.err)[-1].split()


def clone(project):
    shutil.rmtree(project.root / ".workbench")


def test_the_set_ups_cap_covers_five_branches(project, server):
    server.answer = lambda got: f"bad {got.number}"
    arm = ArmAnswers("", "openai", "m", server.url, "0, 1000", "Be.", "", "0.05", "10")
    first = first_scenario(project.root, arm, CaseAnswers("Write.", "does not contain", "bad"))
    branch = branches_from(load_scenario(project.root / first.scenario))["prompt"]
    added = [branch.write(f"Fix {n} helps", f"Fix {n}.").id for n in range(5)]
    project.run("test", *added)
    assert server.billed == Decimal("0.05")


def test_the_set_up_caps_a_notebook_that_was_there(project, server):
    notebook.create(project.root)
    arm = ArmAnswers("", "openai", "m", server.url, "0, 1000", cap="3", max_tokens="10")
    first_scenario(project.root, arm, CaseAnswers("Write.", NO_RULE, ""))
    assert project.json("ledger").json["cap_usd"] == 3


@pytest.mark.parametrize(("flags", "cap"), [([], 5), (["--budget-usd", "0.5"], 0.5)])
def test_init_writes_the_cap(project, flags, cap):
    project.run("init", *flags)
    assert project.json("ledger").json["cap_usd"] == cap


def test_the_cap_holds_in_a_clone_and_leads_every_view(project, server):
    capped(project, "0.05", keys="runs = 3")
    project.write("child.toml", 'extends = "s.toml"')
    project.run("measure", "s.toml")
    clone(project)
    plan = project.json("plan", "child.toml").json
    assert (plan["left_usd"], plan["investigation"]) == (0.02, {"cap_usd": 0.05, "left_usd": 0.02})
    assert "$0.02 left of the investigation's $0.05" in project.run("plan", "child.toml").out
    said = "$0.02 is left of the investigation's cap of $0.05."
    assert project.run("ledger").out.startswith(said)
    assert "is left of the investigation's cap" in project.run("report").out
    ran = project.run("measure", "child.toml")
    assert "Stopped at the investigation's cap" in ran.out and server.billed == Decimal("0.05")
    assert advice_in(ran) == ["topup", "notebook.toml", "0.01", "--resume"]
    assert project.json(*advice_in(ran)).counts() == [3, 0, 0, 0]
    assert project.json("ledger").json["cap_usd"] == float(server.billed) == 0.06
    book = project.root / "notebook.toml"
    book.write_text(book.read_text().replace("budget_usd = 0.05", "budget_usd = 0.03"))
    said = "$0.02 more than the investigation's cap of $0.04 is spent."
    assert project.run("ledger").out.startswith(said)


@pytest.mark.parametrize(("whole", "own"), [("0.03", "0.03"), ("0.05", "0.03"), ("1", "0.03")])
def test_the_advised_top_up_finishes_whichever_caps_are_short(project, whole, own):
    capped(project, whole, own, "runs = 8")
    advice = advice_in(project.run("measure", "s.toml"))
    assert ("notebook.toml" in advice) == (whole != "1")
    assert project.json(*advice).counts() == [8, 0, 0, 0]


def test_a_top_up_resumes_every_batch_of_the_command_that_the_cap_stopped(project, server):
    five_fixes(project, "0.02")
    project.run("test", "H1", "H2")
    project.run("topup", "notebook.toml", 3, "--resume")
    assert project.rows("SELECT stop FROM batch") == [("decided",)] * 2


def test_two_processes_on_two_scenarios_keep_to_it(project, server):
    capped(project, "0.09", keys="concurrency = 3")
    project.write("child.toml", 'extends = "s.toml"')
    both = threading.Event()
    server.answer = lambda got: chat("fine", wait_for=both)
    started = [project.start("measure", file) for file in ("s.toml", "child.toml")]
    until(lambda: len(server.received) == 6)
    both.set()
    assert [finish(each).code for each in started] == [3, 3]
    assert server.billed == Decimal("0.09")


@pytest.mark.parametrize(("edit", "calls"), [("budget_usd = 0.02", 2), ("", 4), ("[", 4)])
def test_an_edit_to_the_notebook_can_lower_a_running_cap_but_not_lift_it(
    project, server, edit, calls
):
    capped(project, "0.04", keys="concurrency = 1")
    server.answer = lambda got: project.write("notebook.toml", edit) and "fine"
    project.run("measure", "s.toml")
    assert len(server.received) == calls


def test_an_investigation_with_no_cap_is_offered_one(project):
    five_fixes(project)
    offer = "`workbench topup notebook.toml 5`"
    assert offer in project.run("measure", "s.toml", "--runs", 1).err
    assert offer in " ".join(project.run("ledger").out.split())
    assert project.json("topup", "notebook.toml", 5).json["left_usd"] == 4.99
    assert offer not in project.run("measure", "s.toml", "--runs", 1).err


@pytest.mark.parametrize(
    "arguments",
    [
        ["notebook.toml", "0"],
        ["notebook.toml", "1", "--runs", "2"],
        ["notebook.toml", "1", "--resume"],
        ["notebook.toml", "1", "--also", "missing.toml"],
        ["s.toml", "1", "--also", "notebook.toml"],
        ["elsewhere/notebook.toml", "1"],
    ],
)
def test_a_refused_top_up_of_the_investigation_adds_nothing(project, arguments):
    capped(project, 1)
    assert project.run("topup", *arguments).code == 2
    assert not notebook.read(project.root).topup


@pytest.mark.parametrize("command", ["test", "race"])
def test_the_flag_caps_the_whole_command_and_its_resume(project, server, command):
    five_fixes(project)
    project.run(command, *NAMES, "--budget-usd", "0.10")
    assert server.billed == Decimal("0.10")
    for batch in ("B5", "B2"):
        project.run("resume", batch)
    assert server.billed == Decimal("0.10")
    project.run("resume", "B3", "--budget-usd", "0.13")
    assert server.billed == Decimal("0.13")


def test_resume_continues_every_batch_of_a_command_in_order(project, server):
    five_fixes(project)
    project.run("test", *NAMES[:3], "--budget-usd", "0.02")
    project.run("resume", "--budget-usd", "0.04")
    assert project.rows("SELECT runs FROM batch ORDER BY id") == [(4,), (0,), (0,)]


def test_the_next_command_records_what_a_dead_batch_cost(project, server):
    five_fixes(project, "0.10")
    never = threading.Event()
    server.answer = lambda got: chat("bad", wait_for=never if got.number == 5 else None)
    process = project.start("test", "H1", "--concurrency", 1)
    until(lambda: len(server.received) == 5)
    process.kill()
    process.wait()
    never.set()
    project.run("measure", "s.toml", "--runs", 2)
    dead = notebook.read(project.root).findings[0]
    assert (dead.hypothesis, dead.status, dead.cost_usd) == ("H1", "inconclusive", Decimal("0.05"))
    clone(project)
    project.run("test", "H2")
    assert server.billed == Decimal("0.10")


@pytest.mark.parametrize("then", [["measure", "s.toml"], ["resume", "B1", "--budget-usd", "1"]])
@pytest.mark.parametrize(("whole", "own"), [("1", "0.10"), ("0.10", "1")])
def test_a_restored_store_forgets_no_spending(project, server, tmp_path_factory, whole, own, then):
    capped(project, whole, own)
    project.run("measure", "s.toml", "--budget-usd", "0.01")
    store, backup = project.root / ".workbench", tmp_path_factory.mktemp("backup") / "store"
    shutil.copytree(store, backup)
    project.run("resume", "--budget-usd", "0.08")
    clone(project)
    backup.rename(store)
    assert project.json("ledger").json["cost_usd"] == 0.08
    assert project.json("plan", "s.toml").json["left_usd"] == 0.02
    project.run(*then)
    clone(project)
    assert project.json("ledger").json["cost_usd"] == float(server.billed) == 0.10


@pytest.mark.parametrize("in_a_clone", [False, True])
@pytest.mark.parametrize("edited", ["", "s.toml", "base.md"])
def test_a_renamed_scenario_keeps_its_spending_and_its_top_ups(project, server, in_a_clone, edited):
    file = capped(project, 1, "0.04", "runs = 3")
    project.run("measure", file)
    project.run("topup", file, "0.01")
    if edited:
        project.write(edited, (project.root / edited).read_text() + "# Edited.\n")
    for name in ("t.toml", "u.toml"):
        if in_a_clone:
            clone(project)
        file = file.rename(project.root / name)
        project.run("measure", file, "--runs", 1 if name == "t.toml" else 5)
    (account,) = project.json("ledger").json["scenarios"]
    assert account["scenario"] == "u.toml"
    assert account["cost_usd"] == account["cap_usd"] == float(server.billed) == 0.05


def test_a_copy_or_an_unrelated_scenario_has_a_cap_of_its_own(project, server):
    file = capped(project, 1, "0.02")
    project.run("measure", file)
    assert project.json("measure", shutil.copy(file, project.root / "copy.toml")).json["runs"] == 2
    project.write("other.toml", file.read_text().replace("Write.", "Sing."))
    file.unlink()
    assert project.json("measure", "other.toml").json["runs"] == 2


@pytest.mark.parametrize("folder", ["", "evals/"])
def test_init_forgets_nothing_that_was_spent_before_it(project, server, folder):
    file = project.scenario(f"budget_usd = 0.05\nruns = 3\n{KEYS}", name=f"{folder}s.toml")
    project.write(f"{folder}base.md", "You write.\n")
    project.run("measure", file)
    project.run("init")
    assert project.json("plan", file).json["left_usd"] == 0.02
    project.run("measure", file)
    for store in list(project.root.rglob(".workbench")):
        shutil.rmtree(store)
    project.run("measure", file)
    (account,) = project.json("ledger").json["scenarios"]
    assert account["cost_usd"] == float(server.billed) == 0.05


def test_init_does_not_take_a_scenario_out_of_the_investigation_that_it_spent_in(project):
    project.write("evals/base.md", "You write.\n")
    project.run("measure", capped(project, 1, keys="runs = 1", name="evals/s.toml"))
    ran = project.run("init", "evals")
    assert (ran.code, "would start its cap afresh" in ran.err) == (2, True)
    assert project.run("init", "another").code == 0


def test_a_program_that_calls_its_own_address_is_stopped_at_its_first_run(project, server):
    code = f"os.environ['OPENAI_BASE_URL'] = '{server.url}'\npost({{'messages': []}}).read()"
    agent(project, code, "runs = 12\nconcurrency = 4")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["stop"], len(server.received)) == (3, "errors", 1)
    assert "spending outside the cap" in ran.err
    assert ran.json["cost_usd"] == ran.json["unconfirmed_usd"] > 0
    assert "billed_above_worst_case" not in ran.out


def test_a_program_that_says_that_a_run_was_free_goes_on(project):
    code = """open(os.environ["WORKBENCH_USAGE"], "w").write('{"cost_usd": 0}'); print("Cached.")"""
    agent(project, code, "runs = 2")
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]


def test_a_running_batch_counts_what_its_scenario_spends_under_a_new_name(project, server):
    file = capped(project, 1, "0.05", "concurrency = 1")
    go_on = threading.Event()
    server.answer = lambda got: chat("fine", wait_for=go_on if got.number == 1 else None)
    first = project.start("measure", file)
    until(lambda: server.received)
    project.run("measure", file.rename(project.root / "t.toml"), "--runs", 3)
    go_on.set()
    assert (finish(first).code, server.billed) == (3, Decimal("0.05"))
