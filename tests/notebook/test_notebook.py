"""The notebook is a person's file, and the commands that read and add to it."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.project import fixed_by_proposed
from tests.support.server import PRICE
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.notebook import file as notebook
from workbench.notebook.entries import Note
from workbench.notebook.file import add_hypothesis
from workbench.scenario.loading.load import load_scenario

BY_HAND = """\
# Started after the complaint.
question = 'Why?'   # Still unsure.

[[hypothesis]]
id    = "H7"
claim = "The fix helps"  # Or so it seems.
scenario = "s.toml"
# No line end after this."""


@pytest.fixture
def investigation(project, server):
    server.answer = fixed_by_proposed
    project.scenario(f"budget_usd = 1\nmax_tokens = 10\nconcurrency = 1\n{PRICE}", fix=True)
    project.write("notebook.toml", BY_HAND)
    return project


def test_init_starts_a_sound_investigation_and_replaces_nothing(project):
    project.write("new/prompts/system.md", "Mine.")
    ran = project.json("init", "new", "--question", "Why?")
    assert ran.json["files"] == ["new/notebook.toml", "new/prompts/fix.md", "new/scenario.toml"]
    assert "cd new && workbench add" in ran.err
    assert load_scenario(project.root / "new/scenario.toml").arms["baseline"].system == "Mine."
    assert project.run("init", "new").code == 2
    assert notebook.read(project.root / "new").question == "Why?"


def test_an_empty_investigation_says_so_and_reading_it_writes_nothing(project):
    project.write("notebook.toml", "")
    assert "No hypotheses yet" in project.run("notebook").out
    assert project.run("ledger").out == "Nothing has been spent yet.\n"
    assert project.run("stop").out == "No batch is running.\n"
    assert [each.name for each in project.root.iterdir()] == ["notebook.toml"]


@pytest.mark.parametrize("command", ["notebook", "ledger", "resume", "stop", "test H1"])
def test_outside_an_investigation_a_command_points_to_init(project, command):
    ran = project.run(*command.split())
    assert ran.code == 2
    assert "`workbench init`" in ran.err


def test_a_path_with_backslashes_names_the_same_scenario(investigation):
    investigation.write("notebook.toml", BY_HAND.replace('"s.toml"', "'.\\s.toml'"))
    assert investigation.run("test", "H7").code == 0
    (found,) = investigation.json("notebook").json["hypotheses"]
    assert (found["scenario"], found["status"], found["stale"]) == ("./s.toml", "supported", False)


@pytest.mark.parametrize(
    "saved",
    [BY_HAND.encode(), b"\xef\xbb\xbf" + BY_HAND.replace("\n", "\r\n").encode()],
    ids=["plain", "from Windows"],
)
def test_hand_edits_and_comments_survive_every_command(investigation, saved):
    file = investigation.write("notebook.toml", saved)
    assert investigation.run("add", "Another", "--scenario", "s.toml").out == "H8\n"
    assert investigation.run("note", "h7", 'Two\n"""lines""" \\').out == "Noted on H7.\n"
    assert investigation.run("set-aside", "H8", "--reason", "Later").out == "H8 is set aside.\n"
    assert investigation.run("topup", "s.toml", "$0.50").out == "The cap of s.toml is now $1.50.\n"
    assert investigation.run("test", "H7").code == 0
    after = file.read_bytes()
    assert after.startswith(saved)
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in saved else 0)
    first, second = investigation.json("notebook").json["hypotheses"]
    assert (first["status"], first["notes"]) == ("supported", ['Two\n"""lines""" \\'])
    assert (second["status"], second["summary"]) == ("set_aside", "Set aside: Later")


def test_a_notebook_with_bare_carriage_returns_takes_a_note(investigation):
    investigation.write("notebook.toml", BY_HAND.replace("\n", "\r").encode())
    assert investigation.json("note", "H7", "Seen.").json["text"] == "Seen."
    assert "Note: Seen." in investigation.run("notebook").out


def test_the_notebook_and_ledger_agree_with_the_bill_with_or_without_the_store(
    investigation, server
):
    investigation.run("test", "H7")
    server.answer = lambda got: f"bad {got.number}"
    investigation.write("other.toml", 'extends = "s.toml"')
    investigation.run("add", "It helps here too", "--scenario", "other.toml")
    investigation.run("test", "H8")

    def everything():
        views = ("notebook", "ledger")
        return [
            each(view).out for view in views for each in (investigation.run, investigation.json)
        ]

    ledger, runs = investigation.json("ledger").json, len(server.received)
    assert (ledger["cost_usd"], ledger["runs"], ledger["eliminated"]) == (runs / 100, runs, 1)
    assert [each["eliminated"] for each in ledger["scenarios"]] == [0, 1]
    assert sum(each["runs"] for each in ledger["hypotheses"]) == runs
    before = everything()
    assert "✓ H7 supported  The fix helps" in before[0]
    assert f"${runs / 100:.2f} · {runs} runs · 1 of 2 hypotheses eliminated" in before[2]
    assert (investigation.root / ".workbench/.gitignore").read_text() == "*\n"
    shutil.rmtree(investigation.root / ".workbench")
    assert everything() == before


def test_testing_a_hypothesis_that_was_set_aside_takes_it_up_again(investigation):
    assert investigation.json("set-aside", "H7", "--reason", "Later").json["reason"] == "Later"
    assert investigation.json("ledger").json["set_aside"] == 1
    investigation.run("test", "H7")
    assert investigation.json("notebook").json["hypotheses"][0]["status"] == "supported"


def test_entries_written_by_hand_count(investigation):
    entries = """
[[note]]
hypothesis = "h7"
text = "On one."
at = 2026-01-31

[[note]]
text = "On all."

[[note]]
hypothesis = "H9"
text = "On a deleted one."

[[topup]]
scenario = "./s.toml"
usd = 2
"""
    investigation.write("notebook.toml", BY_HAND + entries)
    book = investigation.json("notebook").json
    assert book["hypotheses"][0]["notes"] == ["On one."]
    assert book["notes"] == ["On all.", "On a deleted one."]
    assert "Note: On all.\nNote on H9: On a deleted one." in investigation.run("notebook").out
    assert investigation.json("ledger").json["scenarios"][0]["cap_usd"] == 3
    assert investigation.json("add", "New", "--scenario", "s.toml").json["id"] == "H10"


def test_writers_at_once_lose_nothing_and_share_no_id(investigation):
    scenario, claims = load_scenario(investigation.root / "s.toml"), list(map(str, range(24)))
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda claim: add_hypothesis(claim, scenario), claims))
    assert len({each.id for each in added}) == 24
    assert set(notebook.read(investigation.root).hypothesis[1:]) == set(added)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"<<<<<<< HEAD\n{BY_HAND}\n=======\n>>>>>>> b\n", "Line 1 starts a merge conflict"),
        (f"format = 2\n{BY_HAND}", "from a newer Workbench"),
        (BY_HAND.replace("claim", "clam"), "Did you mean `claim`?"),
    ],
)
@pytest.mark.parametrize("command", ["notebook", "note H7 x", "measure s.toml"])
def test_a_broken_notebook_is_explained_and_left_alone(investigation, server, text, said, command):
    file = investigation.write("notebook.toml", text)
    ran = investigation.run(*command.split())
    assert (ran.code, file.read_text(), server.received) == (2, text, [])
    assert ran.err.startswith("Error: notebook.toml")
    assert said in ran.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["note", "H77", "x"], "Did you mean `H7`?"),
        (["note", "", "x"], "no hypothesis ``"),
        (["note", "H7", " "], "The note is empty"),
        (["note", "H7", "x"], "its own [[note]] table"),
        (["set-aside", "H7", "--reason", ""], "The reason is empty"),
        (["add", "", "--scenario", "s.toml"], "The claim is empty"),
        (["add", "x", "--scenario", "base.md"], "base.md is not valid TOML"),
    ],
)
def test_a_refused_entry_changes_nothing(investigation, arguments, said):
    file = investigation.write("notebook.toml", f"note = []\n{BY_HAND}")
    ran = investigation.run(*arguments)
    assert (ran.code, file.read_text()) == (2, f"note = []\n{BY_HAND}")
    assert said in ran.err


def test_entries_added_in_a_row_read_as_the_file_has_them(investigation):
    root = investigation.root
    for text in "abc":
        notebook.append(root, Note(hypothesis="h7", text=text))
    file = root / "notebook.toml"
    investigation.write("copy/notebook.toml", file.read_bytes())
    assert [note.hypothesis for note in notebook.read(root).note] == ["H7"] * 3
    assert notebook.read(root) == notebook.read(root / "copy")

    notebook.append(root, Note(text="d"))
    file.write_text(file.read_text().replace('"a"', '"z"'))
    notebook.append(root, Note(text="e"))
    assert [note.text for note in notebook.read(root).note] == list("zbcde")
    file.write_text("note = []\n")
    with pytest.raises(InputError, match="nothing can be added"):
        notebook.append(root, Note(text="f"))


def test_a_notebook_broken_in_mid_batch_gets_its_finding_on_resume(investigation, server):
    def answer(got):
        investigation.write("notebook.toml", "half an edit")
        return fixed_by_proposed(got)

    server.answer = answer
    assert "`workbench resume B1` records it" in investigation.run("test", "H7").err
    paid = len(server.received)
    investigation.write("notebook.toml", BY_HAND)
    assert (investigation.run("resume").code, len(server.received)) == (0, paid)
    assert [each.status for each in notebook.read(investigation.root).findings] == ["supported"]


def test_a_hypothesis_whose_scenario_is_gone_is_still_listed(investigation):
    (investigation.root / "s.toml").unlink()
    ran = investigation.run("notebook")
    assert ran.code == 0
    assert "s.toml is not a file" in ran.out


def test_a_terminal_without_unicode_still_gets_the_result(investigation):
    process = investigation.start("notebook", env={"PYTHONIOENCODING": "ascii"})
    assert "? H7 open" in process.communicate()[0]


def test_a_doubt_is_read_back_whole_with_its_next_step(project):
    shutil.copy(Path(__file__).parent.parent / "released/format-2/notebook.toml", project.root)
    step = NextStep("resume", "Then {do}.", "B1", "2.00")
    doubt = Doubt("change_not_applied", 'It said "no".', voids=True, case="c", next_step=step)
    finding = notebook.read(project.root).finding[0].model_copy(update={"doubts": [doubt]})
    notebook.append(project.root, finding)
    assert notebook.read(project.root).finding[-1].model_dump() == finding.model_dump()
