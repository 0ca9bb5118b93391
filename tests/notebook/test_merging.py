"""Clones work on one notebook at once, and git joins their work."""

import random
import re
import shutil
import subprocess
import tomllib
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.project import Project, fixed_by_proposed
from tests.support.server import PRICE
from workbench.common import limits
from workbench.common.errors import InputError
from workbench.investigation import actions
from workbench.investigation.authoring.branching import branches_from
from workbench.notebook import file as notebook
from workbench.notebook import layout
from workbench.notebook.entries import Adoption, Hypothesis, Label, Note, TopUp, now
from workbench.scenario.loading.load import load_scenario

RELEASED = Path(__file__).parent.parent / "released"
START = (
    'question = "Why?"\n\n[[hypothesis]]\nid = "H1"\nclaim = "By hand" # Kept.\nscenario = "s.toml"'
)
LONG = "".join(f"Line {number} is the same in every clone.\n" for number in range(8))


def git(folder, *arguments, check=True):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    ran = subprocess.run(["git", *who, *map(str, arguments)], cwd=folder, capture_output=True)
    assert not (check and ran.returncode), ran.stdout + ran.stderr


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--message=Work", check=False)


def clones_of(project, number):
    """Of an investigation that an earlier release began, so it has no .gitattributes."""
    project.write("notebook.toml", START)
    git(project.root, "init", "--initial-branch=main")
    commit(project.root)
    git(project.root.parent, "clone", "--bare", project.root, "origin")
    for name in range(number):
        git(project.root.parent, "clone", "origin", name)
    return [project.root.parent / str(name) for name in range(number)]


def share(clone, how="--no-rebase"):
    commit(clone)
    git(clone, "pull", how, "origin", "main")
    git(clone, "push", "origin", "main")


def a_label(number, reply=LONG):
    keys = {"run": "B1/R1", "scenario": "s.toml", "case": "c", "input": LONG}
    return Label(**keys, label="bad", reply=reply, digest=str(number))


class Work:
    """Does random work in a clone, and remembers what the notebook must then hold."""

    def __init__(self, seed):
        self.random, self.done, self.number = random.Random(seed), Counter(), 0
        self.finding = notebook.read(RELEASED / "every-kind-2").findings[0]

    def one_step(self, root):
        self.number += 1
        book, name = notebook.read(root), str(self.number)
        about = self.random.choice(book.hypothesis)
        match self.random.choice(["add", "add", "test", "test", "label", "note", "aside", "top"]):
            case "add":
                notebook.append(root, Hypothesis(id=book.next_id(), claim=name, scenario="s.toml"))
                self.done["hypothesis", name] += 1
            case "test":
                own = {"uid": f"{self.random.getrandbits(48):012x}", "hypothesis": about.id}
                own |= {"batch": f"B{book.last_batch() + 1}", "cost_usd": Decimal(self.number)}
                added = notebook.append(root, self.finding.model_copy(update=own))
                self.done["finding", about.claim, added.uid, added.cost_usd] += 1
                keys = {"finding": added.uid, "fingerprint": added.fingerprint, "at": now()}
                notebook.append(root, Adoption(hypothesis=about.id, difference=LONG, **keys))
                self.done["adoption", about.claim, added.uid] += 1
            case "label":
                notebook.append(root, a_label(name))
                self.done["label", name, LONG] += 1
            case "note":
                actions.add_note(root, about.id, LONG)
                self.done["note", about.claim] += 1
            case "aside":
                actions.set_aside(root, about.id, "Later")
                self.done["set_aside", about.claim] += 1
            case "top":
                notebook.append(root, TopUp(scenario="s.toml", usd=Decimal(1)))
                self.done["topup", 1] += 1


def held_in(book):
    claim = {each.id: each.claim for each in book.hypothesis}
    return Counter(
        [("hypothesis", x.claim) for x in book.hypothesis if x.entry]
        + [("finding", claim[x.hypothesis], x.uid, x.cost_usd) for x in book.finding]
        + [("adoption", claim[x.hypothesis], x.finding) for x in book.adoption]
        + [("label", x.digest, x.reply) for x in book.label]
        + [("note", claim[x.hypothesis]) for x in book.note]
        + [("set_aside", claim[x.hypothesis]) for x in book.set_aside]
        + [("topup", x.usd) for x in book.topup]
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_work_in_several_clones_is_neither_lost_nor_doubled_nor_moved(project, seed):
    clones, work = clones_of(project, 2 + seed % 2), Work(seed)
    claim_named = {}
    for _ in range(4):
        for clone in clones:
            for _ in range(work.random.randint(1, 4)):
                work.one_step(clone)
            commit(clone)
        from_each_other = seed >= 3  # Then the same entries arrive in different orders.
        pulling = work.random.sample(clones, 2)
        for clone in pulling * from_each_other:
            git(clone, "fetch", work.random.choice([x for x in clones if x != clone]), "main")
        for clone in pulling:
            if from_each_other:
                git(clone, "merge", "FETCH_HEAD")
            else:
                share(clone, work.random.choice(["--rebase", "--no-rebase"]))
            for each in notebook.read(clone).hypothesis:
                if each.shared_id:
                    assert claim_named.setdefault(each.id, each.claim) == each.claim
    for clone in clones * 2:
        share(clone)
    books = [notebook.read(clone) for clone in clones]
    for book in books:
        assert held_in(book) == work.done
        assert len(book.by_id) == len(book.hypothesis)
        assert len({each.batch for each in book.findings}) == len(book.findings)
        assert book.by_id == books[0].by_id
    assert (clones[0] / "notebook.toml").read_text().startswith(START)


def test_an_entry_that_a_merge_dropped_is_read_and_written_back_unless_a_person_deleted_it(project):
    ours, theirs = clones_of(project, 2)
    file = ours / "notebook.toml"
    lost, deleted = (layout.entry_text(Note(text=text)) for text in ("Dropped", "Deleted"))
    file.write_text(START + lost + deleted)
    share(ours)
    share(theirs)
    (theirs / "notebook.toml").write_text(START + lost)
    for clone in (theirs, ours):
        actions.add_note(clone, None, f"In {clone.name}")
    share(theirs)
    commit(ours)
    git(ours, "pull", "--no-rebase", "origin", "main")
    # The merge that git makes of a ring of pulls depends on the commits' times, so it is imitated.
    kept = "".join(layout.entry_text(Note(text=text)).lstrip() for text in ("One", "Two"))
    file.write_text(f"{START}\n{kept}")
    git(ours, "commit", "--all", "--amend", "--no-edit")
    assert [note.text for note in notebook.read(ours).note] == ["One", "Two", "Dropped"]
    actions.add_note(ours, None, "Later")
    written = tomllib.loads(file.read_text())["note"]
    assert [note["text"] for note in written] == ["One", "Two", "Dropped", "Later"]
    assert len(notebook.read(ours).note) == 4


def test_two_clones_branch_and_test_and_each_claim_keeps_its_own_verdict_and_cost(project, server):
    server.answer = fixed_by_proposed
    project.scenario(f"budget_usd = 5\nmax_tokens = 10\n{PRICE}", fix=True)
    ours, theirs = (Project(each, server) for each in clones_of(project, 2))
    for clone, prompt in ((ours, "FIX it."), (theirs, "Try hard.")):
        branches_from(load_scenario(clone.root / "s.toml"))["prompt"].write("Reword it", prompt)
        clone.run("test", "H2")
        clone.run("test", "H1")
    own = [clone.json("notebook").json["hypotheses"] for clone in (ours, theirs)]
    assert [each[1]["status"] for each in own] == ["supported", "eliminated"]
    for clone in (ours, theirs, ours):
        share(clone.root, "--rebase")

    for clone in (ours, theirs):
        first, *both = clone.json("notebook").json["hypotheses"]
        keys = ("scenario", "status", "cost_usd", "stale")
        assert [[x[key] for key in keys] for x in both] == [[x[1][k] for k in keys] for x in own]
        assert clone.json("ledger").json["cost_usd"] == len(server.received) / 100
        graded = [x["pooled"]["clean"]["baseline"][1] for x in (first, own[0][0], own[1][0])]
        assert graded[0] == graded[1] + graded[2]
    name = both[0]["id"]
    assert f"also added as H2, so this one is {name}." in ours.run("notebook").out
    refused = ours.run("test", "H2")
    assert refused.code == 2
    assert all(each["id"] in refused.err for each in both)
    assert ours.run("note", name, "Seen.").out == f"Noted on {name}.\n"
    assert [x.run("show", both[0]["attempts"][0]["batch"]).code for x in (ours, theirs)] == [0, 2]
    assert ours.run("add", "Next", "--scenario", "s.toml").out == "H3\n"


def test_one_clone_edits_a_new_notebooks_cap_while_another_adds_an_entry(project):
    one, other = clones_of(project, 2)
    file = one / "notebook.toml"
    file.unlink()
    notebook.create(one, "Why?", Decimal(5))
    share(one)
    share(other)
    file.write_text(file.read_text().replace("budget_usd = 5", "budget_usd = 7"))
    notebook.append(other, Note(text="Seen."))
    share(one)
    share(other)
    book = notebook.read(other)
    assert (book.budget_usd, len(book.note)) == (7, 1)


def test_keeping_both_sides_of_a_conflict_by_hand_is_right_too(project):
    clones, work = clones_of(project, 2), Work(1)
    for clone in clones:
        (clone / ".gitattributes").write_text("notebook.toml merge=text\n")
        for _ in range(12):
            work.one_step(clone)
        commit(clone)
    git(clones[0], "pull", "--no-rebase", clones[1], "main", check=False)
    file = clones[0] / "notebook.toml"
    text, markers = re.subn(r"(?m)^[<=>]{7}.*\n", "", file.read_text())
    file.write_text(text)
    assert (markers, held_in(notebook.read(clones[0]))) == (3, work.done)


def test_an_entry_that_arrives_twice_counts_once_but_two_alike_by_hand_both_count(project):
    file = project.write("notebook.toml", '[[topup]]\nscenario = "s.toml"\nusd = 1\n' * 2)
    notebook.append(project.root, TopUp(scenario="s.toml", usd=Decimal(5)))
    file.write_text(file.read_text() + file.read_text().split("\n\n")[-1])
    assert [each.usd for each in notebook.read(project.root).topup] == [1, 1, 5]


def test_entries_follow_their_claim_when_its_id_is_edited_and_never_pass_to_another(project):
    notebook.append(project.root, Hypothesis(id="H1", claim="Ours", scenario="s.toml"))
    notebook.append(project.root, Note(hypothesis="H1", text="On ours"))
    notebook.append(project.root, Hypothesis(id="H2", claim="Theirs", scenario="s.toml"))
    file = project.root / "notebook.toml"
    file.write_text(file.read_text().replace('id = "H1"', 'id = "H5"').replace('"H2"', '"H1"'))
    assert notebook.read(project.root).note[0].hypothesis == "H5"
    file.write_text("\n\n".join(x for x in file.read_text().split("\n\n") if "H5" not in x))
    assert [each.text for each in notebook.read(project.root).loose_notes] == ["On ours"]


@pytest.mark.parametrize("second_id", ["H2", "H3"], ids=["as merged", "renamed by hand"])
def test_a_notebook_merged_from_two_clones_of_an_earlier_release(project, second_id):
    old = (RELEASED / "every-kind-2/notebook.toml").read_text().split("\n\n")
    finding = next(each for each in old if each.startswith('[[finding]]\nhypothesis = "H2"'))
    claim = '[[hypothesis]]\nid = "{}"\nclaim = "{}"\nscenario = "{}.toml"\n'.format
    tested = claim(second_id, "Tested", "kind") + finding + "\n"
    for text in (claim("H2", "Not", "guard") + tested, tested + claim("H2", "Not", "guard")):
        project.write("notebook.toml", text)
        found = {x["claim"]: x["status"] for x in project.json("notebook").json["hypotheses"]}
        assert found == {"Tested": "eliminated", "Not": "open"}


def test_a_finding_dated_ahead_does_not_outlast_setting_it_aside(project):
    shutil.copytree(RELEASED / "every-kind-2", project.root, dirs_exist_ok=True)
    file = project.root / "notebook.toml"
    file.write_text(file.read_text().replace("at = 2026-", "at = 2126-"))
    project.run("set-aside", "H1", "--reason", 'Quoting\n[[finding]]\n"""')
    assert project.json("notebook").json["hypotheses"][0]["status"] == "set_aside"


def test_a_label_that_would_fill_the_notebook_is_refused_and_other_work_goes_on(
    project, monkeypatch
):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    notebook.append(project.root, a_label(1))
    with pytest.raises(InputError, match="is full, so nothing was added"):
        notebook.append(project.root, a_label(2, "x" * 1000))
    actions.add_note(project.root, None, "x" * 2000)
    assert [each["digest"] for each in project.json("notebook").json["labels"]] == ["1"]


def test_what_a_person_put_in_gitattributes_stays(project):
    file = project.write(".gitattributes", "*.png binary")
    for _ in range(2):
        actions.add_note(project.root, None, "Seen.")
    lines = [line for line in file.read_text().splitlines() if not line.startswith("#")]
    assert lines == ["*.png binary", "/notebook.toml merge=union"]
