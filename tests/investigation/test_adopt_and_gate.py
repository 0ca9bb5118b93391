"""What is adopted reaches the real prompt, and the gate then guards it."""

import pytest

from tests.support.agents import agent
from tests.support.github import CASES, KEYS, Repository
from tests.support.provider import says
from workbench.investigation.adopt.originals import with_edit
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.store import batches
from workbench.store.database import Store

NOTEBOOK = {"notebook.toml": "format = 1\n"}


@pytest.mark.parametrize("winner", ['["base.md", "fix.md"]', '["fix.md"]'])
@pytest.mark.parametrize("file", ["s.toml", "branch.toml"])
def test_a_wrecked_prompt_fails_the_gate_after_an_adoption(project, server, file, winner):
    proposed = f"[proposed]\nsystem = {winner}\n"
    files = NOTEBOOK | {"fix.md": "FIX\n", "branch.toml": f'extends = "s.toml"\n{proposed}'}
    keys = f"# Mine.\n{KEYS}{proposed if file == 's.toml' else ''}"
    repository = Repository(project, keys, files=files)
    server.answer = lambda got: f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    project.run("add", "The fix helps", "--scenario", file)
    assert project.json("test", "H1").json["status"] == "supported"
    assert project.run("adopt", "H1", "--yes").code == 0
    assert "[proposed]" not in (project.root / file).read_text()
    assert "# Mine." in (project.root / "s.toml").read_text()
    repository.commit()
    project.write("base.md", "Wrecked.\n")
    for gated in dict.fromkeys(["s.toml", file]):
        assert project.run("gate", gated, "--base", "HEAD").code == 1


@pytest.mark.parametrize(
    ("head", "mended", "doubted"),
    [
        ("You write.\nBROKEN\n", "You write.\n", False),
        ("Hello.\nYou write.\nBROKEN\nBye.\n", "Hello.\nYou write.\nBye.\n", True),
    ],
)
def test_what_blame_found_is_adopted_in_the_real_prompt(project, head, mended, doubted):
    Repository(project, KEYS.replace("usd = 1", "usd = 9"), files=NOTEBOOK)
    project.write("base.md", head)
    assert project.run("blame", "s.toml", "--base", "main", "--add").code == 0
    ran = project.json("adopt", "H1", "--yes")
    assert (ran.json["wrote"], (project.root / "base.md").read_text()) == (["base.md"], mended)
    assert ("other_edits_kept" in [each["kind"] for each in ran.json["doubts"]]) == doubted
    assert project.json("notebook").json["hypotheses"][0]["adopted"]
    assert "Adopted: H1 on" in project.run("report").out
    project.write("base.md", head)
    (undone,) = project.json("notebook").json["hypotheses"]
    assert (undone["adoption"], undone["adopted"], undone["changed"]) == (
        "dropped",
        False,
        ["base.md"],
    )


def test_nothing_is_adopted_if_the_real_prompt_has_no_place_for_it(project):
    Repository(project, KEYS.replace("usd = 1", "usd = 9"), files=NOTEBOOK).break_prompt()
    project.run("blame", "s.toml", "--base", "main", "--add")
    project.write("base.md", "All new.\n")
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, "s.toml" in ran.err) == (2, True)
    assert not project.json("notebook").json["hypotheses"][0]["adopted"]


@pytest.mark.parametrize(
    ("keys", "text"),
    [("", "You write.\n"), ("skills = ['k.md']", "---\nname: k\n---\nBe kind.\n")],
)
def test_undoing_what_the_gate_found_is_adopted_in_the_real_prompt(project, keys, text):
    file = "k.md" if keys else "base.md"
    repository = Repository(project, KEYS + keys, files=NOTEBOOK | {file: text})
    project.write(file, text + "BROKEN\n")
    assert repository.gate().code == 1
    hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    project.run("test", "H1")
    assert project.json("adopt", "H1", "--yes").json["wrote"] == [file]
    assert (project.root / file).read_text() == text


@pytest.mark.parametrize("where", ["template", "prompt_file"])
def test_what_blame_found_in_a_users_message_is_adopted_there(project, server, where):
    key = f"{where} = 'ask.md'\n"
    cases = CASES.replace('prompt = "Greet."', key if where == "prompt_file" else "")
    keys = KEYS.replace("usd = 1", "usd = 9") + (key if where == "template" else "")
    Repository(project, keys, cases, NOTEBOOK | {"ask.md": "Greet.\n"})
    server.answer = lambda got: f"{'bad' if 'BROKEN' in got.prompt else 'good'} {got.number}"
    project.write("ask.md", "Greet.\nBROKEN\n")
    assert project.run("blame", "s.toml", "--base", "main", "--add").code == 0
    assert project.json("adopt", "H1", "--yes").json["wrote"] == ["ask.md"]
    assert (project.root / "ask.md").read_text() == "Greet.\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "edited"),
    [
        ("xabcy", "abc", "ac", "xacy"),
        ("xacy", "ac", "abc", "xabcy"),
        ("xabcy", "ac", "abc", "xabcy"),
        ("xabcy", "abc", "zbw", "xzbwy"),
        ("xacy", "abc", "ac", None),
        ("xy", "ac", "abc", None),
    ],
)
def test_an_edit_is_carried_over_line_by_line(text, old, new, edited):
    assert with_edit(*map("\n".join, (text, old, new))) == (edited and "\n".join(edited))


def test_adopt_shows_the_findings_doubts(project, server):
    keys = f"{KEYS}production_model = 'other'\n[proposed]\nsystem = ['fix.md']\n"
    Repository(project, keys, files=NOTEBOOK | {"fix.md": "FIX"})
    server.answer = lambda got: f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    project.run("add", "The fix helps", "--scenario", "s.toml")
    doubts = project.json("test", "H1").json["doubts"]
    shown = project.json("adopt", "H1", "--yes").json["doubts"]
    assert doubts and shown[: len(doubts)] == doubts


def test_a_void_test_is_neither_adopted_nor_let_through_the_gate(project, server):
    repository = Repository(project, files=NOTEBOOK)
    server.answer = lambda got: says(got, f"good {got.number}")
    agent(project, "print(ask('a'))", "runs = 8")
    repository.commit()
    missing = "[proposed.gateway]\nreplace = [{ old = 'Not there', new = 'x' }]"
    agent(project, "print(ask('a'))", "runs = 8", missing)
    project.run("add", "The fix helps", "--scenario", "s.toml")
    assert project.run("test", "H1").code == 3
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, "void" in ran.err, "never found" in ran.err) == (2, True, True)
    gated = project.json("gate", "s.toml", "--base", "HEAD", "--allow-unclear")
    assert (gated.code, gated.json["passed"]) == (3, False)
