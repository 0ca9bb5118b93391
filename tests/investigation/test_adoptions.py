"""Every view says the same of what has become of an adoption, also after two clones' merge."""

import re
import shutil

import pytest

from tests.support.datasets import DATASET, answering, tickets
from tests.support.project import NO_BAD
from workbench.scenario.difference import presence_in, text_difference


def rewards(server, needed):
    server.answer = lambda got: f"{'good' if needed in got.system else 'bad'} {got.number}"


def add(project, name, proposed):
    project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\n{proposed}\n')
    assert project.run("add", name, "--scenario", f"{name}.toml").code == 0


def add_line(project, line):
    project.write(f"{line}.md", f"{line}\n")
    add(project, line, f'system = ["base.md", "{line}.md"]')


def adopt_in_two_clones(project, *names):
    """Each is adopted from today's files, and the notebook gets both entries as git joins them."""
    files = {x: x.read_text() for x in project.root.iterdir() if x.suffix in (".md", ".toml")}
    notebook = project.root / "notebook.toml"
    joined, edits = files[notebook], {}
    for name in names:
        for file, text in files.items():
            file.write_text(text)
        assert project.run("adopt", name, "--yes").code == 0
        joined += notebook.read_text().removeprefix(files[notebook])
        edits |= {x: x.read_text() for x, text in files.items() if x.read_text() != text}
    for file, text in (edits | {notebook: joined}).items():
        file.write_text(text)


def marks(project):
    hypotheses = project.json("notebook").json["hypotheses"]
    return [(x["adoption"], x["adopted"], x["stale"]) for x in hypotheses]


def report(project):
    return re.sub(r" on \d{4}-\d\d-\d\d", "", project.run("report").out)


@pytest.mark.parametrize(
    ("before", "after", "today", "presence"),
    [
        ("a", "a\n\nFix.", "a\nOther.\nFix.", "all"),
        ("a", "a\nFix.", "a\nFix. And more.", "all"),
        ("a", "a\n\nFix.", "a\n\nOther.", "none"),
        ("a", "a\nOne.\nTwo.", "a\nTwo.", "some"),
        ("a\nBad.", "a", "a\nOther.", "all"),
        ("a\nBad.", "a", "b\nBad.", "none"),
        ("Be kind. Be long.", "Be kind.", "Be kind. Be long.\nOther.", "none"),
        ("Old.", "New.", "Third.", "none"),
        ("Old.", "New.", "Old.\nNew.", "some"),
        ("a", "a\n", "b", "some"),
    ],
)
def test_how_much_of_a_change_a_text_has(before, after, today, presence):
    assert presence_in(today, text_difference(before, after)) == presence


def test_two_clones_adopt_and_both_are_kept_or_one_is_dropped(project, server):
    project.write("notebook.toml", "format = 1\n")
    project.scenario()
    for name, line in (("H1", "STEPS"), ("H2", "UNITS")):
        add_line(project, line)
        rewards(server, line)
        assert project.json("test", name).json["status"] == "supported"
    adopt_in_two_clones(project, "H1", "H2")
    project.write("STEPS.toml", 'extends = "s.toml"\n')

    assert marks(project) == [("dropped", False, True), ("as_adopted", True, False)]
    assert "Adopted: H1 (since dropped); H2." in report(project)
    assert "adopted H1, since dropped" in project.run("history", "s.toml").out
    for command in ("test", "adopt"):
        ran = project.run(command, "H1")
        assert ran.code == 2 and "write its change under [proposed]" in ran.err

    project.write("base.md", "You write.\nSTEPS\nUNITS\n")
    assert marks(project) == [("kept", False, True)] * 2
    assert "## Today's setup has all that was adopted, but is not measured" in report(project)
    assert project.run("measure", "s.toml", "--runs", 4).code == 0
    assert marks(project) == [("kept", True, False)] * 2
    add_line(project, "TIP")
    rewards(server, "what no arm has")
    assert project.json("test", "H3").json["status"] == "eliminated"
    page = report(project)
    assert "Of 3 hypotheses, no further change is supported." in page
    assert "Adopted: H1; H2." in page and page.count("supported, adopted |") == 2

    project.write("base.md", "You write.\n\nUNITS\n")
    project.write("STEPS.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["base.md", "STEPS.md"]')
    rewards(server, "STEPS")
    again = project.json("test", "H1").json
    assert again["status"] == "supported" and "already_adopted" not in str(again["doubts"])
    assert project.run("adopt", "H1", "--yes").code == 0
    assert marks(project)[:2] == [("as_adopted", True, False)] * 2
    assert "Adopted: H2; H1." in report(project)


def test_a_searched_fix_a_cell_and_a_tested_fix_are_adopted_in_a_row(project, server):
    server.answer = answering(lambda row: False, lambda row: True)
    tickets(project, 45)
    project.write("notebook.toml", "format = 1\n")
    project.scenario("budget_usd = 9\nprice = { input = 1, output = 2 }\nmax_tokens = 9", DATASET)
    project.write("try.md", "You write.\nFIX\n")
    assert project.run("improve", "s.toml", "--try", "try.md").code == 0
    assert (
        "the baseline passed few rows" in project.json("notebook").json["hypotheses"][0]["summary"]
    )
    assert project.run("adopt", "H1", "--yes").code == 0
    assert "Adopted: H1." in report(project)
    assert "stale" not in project.run("history", "s.toml").out
    project.run("measure", "s.toml")
    searched, version = project.json("history", "s.toml").json["versions"]
    assert (searched["batch"], searched["complete"], version["comparable"]) == ("B1", False, True)
    assert (version["batch"], version["adopted"], version["changed"]) == ("B2", "H1", ["base.md"])

    project.write("grid.toml", 'extends = "s.toml"\nbudget_usd = 9\n[grid]\nmax_tokens = [9, 8]')
    cell = project.json("measure", "grid.toml").json["grid"][1]["name"]
    assert project.run("adopt", "B3", "--cell", cell, "--yes").code == 0
    add_line(project, "MORE")
    server.answer = answering(lambda row: False, lambda row: True, "MORE")
    project.run("test", "H2")
    assert project.run("adopt", "H2", "--yes").code == 0
    assert marks(project) == [("as_adopted", True, False)] * 2
    assert f"Adopted: H1; `{cell}`; H2." in report(project)

    file = project.root / "s.toml"
    file.write_text(file.read_text().replace("max_tokens = 8", "max_tokens = 80"))
    assert f"Adopted: H1; `{cell}` (since dropped); H2." in report(project)


EXAMPLE = '[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "FIX"}, '


@pytest.mark.parametrize(
    ("fix", "written"),
    [
        ('template = "shown.json"', "s.toml"),
        ('template = "fixed.md"', "s.toml"),
        ("max_tokens = 9", "s.toml"),
        ('system = ["fixed-system.md"]', "base.md"),
    ],
)
def test_a_fix_of_copies_has_the_fate_of_the_real_scenario(project, server, fix, written):
    def answer(got):
        is_fixed = "FIX" in str(got.body) or got.body.get("max_tokens") == 9
        return f"{'good' if is_fixed else 'bad'} {got.number}"

    server.answer = answer
    real = project.scenario()
    for name, text in {
        "own.md": "You write.\n",
        "fixed-system.md": "You write.\nFIX\n",
        "input.md": "Write.",
        "fixed.md": "Write. FIX",
        "shown.json": EXAMPLE + '{"role": "user", "content": "Write."}]',
    }.items():
        project.write(name, text)
    copy = real.read_text().replace("base.md", "own.md").replace('prompt = "Write."', "")
    project.write("copy.toml", f'template = "input.md"\n{copy}\n[proposed]\n{fix}\n')
    entry = 'id = "H1"\nclaim = "c"\nscenario = "copy.toml"\ncopied_from = "s.toml"'
    project.write("notebook.toml", f"[[hypothesis]]\n{entry}\n")
    file = project.root / written
    before = file.read_text()
    assert project.json("test", "H1").json["status"] == "supported"
    assert project.json("adopt", "H1", "--yes").code == 0
    assert marks(project) == [("as_adopted", True, False)]
    assert "measure copy.toml" not in report(project)

    adopted = file.read_text()
    file.write_text(before)
    assert marks(project) == [("dropped", False, True)]
    page = report(project)
    assert "Ship" not in page and "H1 (since dropped)" in page and "measure s.toml" in page
    for command in (("adopt", "H1", "--yes"), ("test", "H1")):
        ran = project.run(*command)
        assert ran.code == 2 and "no longer has its change" in ran.err
        assert "measure s.toml" in ran.err

    file.write_text(adopted)
    real.write_text(real.read_text().replace("base.md", "input.md"))
    assert marks(project) == [("dropped" if written == "base.md" else "kept", False, True)]


def test_each_diff_of_two_clones_fixes_is_from_the_version_that_it_names(project, server):
    def history():
        return " ".join(project.run("history", "s.toml").out.replace("│", "").split())

    project.write("notebook.toml", "format = 1\n")
    project.scenario()
    project.run("measure", "s.toml", "--runs", 2)
    for name, line in (("H1", "STEPS"), ("H2", "UNITS")):
        add_line(project, line)
        rewards(server, line)
        project.run("test", name)
    adopt_in_two_clones(project, "H1", "H2")
    shutil.rmtree(project.root / ".workbench")
    shown = history()
    assert "adopted H2, branched from B1" in shown and "B2:proposed →" not in shown
    assert re.search(r"B1 → B3:proposed \S+ base.md You write. \+ \+ UNITS", shown)

    project.write("base.md", "You write.\nSTEPS\nUNITS\n")
    project.run("measure", "s.toml", "--runs", 2)
    last = project.json("history", "s.toml").json["versions"][-1]
    assert "there is no diff" in last["diff"]


def test_a_measurement_of_an_adopted_fix_is_not_said_to_lack_it(project, server):
    def snapshot():
        return {x: x.read_text() for x in project.root.iterdir() if x.suffix in (".md", ".toml")}

    def restore(files):
        for file, text in files.items():
            file.write_text(text)

    notebook = project.root / "notebook.toml"
    notebook.write_text("format = 1\n")
    project.scenario()
    project.run("measure", "s.toml", "--runs", 2)
    for name, line in (("H1", "STEPS"), ("H2", "UNITS")):
        add_line(project, line)
        rewards(server, line)
        project.run("test", name)
    shared = snapshot()
    project.run("adopt", "H1", "--yes")
    ours = snapshot()
    restore(shared)
    project.run("adopt", "H2", "--yes")
    project.run("measure", "s.toml", "--runs", 2)
    theirs = notebook.read_text().removeprefix(shared[notebook])
    restore(ours)
    shutil.rmtree(project.root / ".workbench")
    project.run("measure", "s.toml", "--runs", 2)
    notebook.write_text(notebook.read_text() + theirs)
    shown = " ".join(project.run("history", "s.toml").out.split())
    assert "it was made from B2:proposed, without the changes since" in shown


CONFLICT = "<<<<<<< HEAD\nOurs.\n=======\nTheirs.\n>>>>>>> 1a2b3c4 (Edit)\n"


def test_a_conflict_in_a_prompt_or_scenario_is_refused_but_not_one_in_the_data(project, server):
    def refusal(*arguments):
        ran = project.run(*arguments)
        assert (ran.code, server.received) == (2, [])
        return ran.err

    file = project.scenario("runs = 1", NO_BAD.replace('"Write."', f'"""\n{CONFLICT}"""'))
    assert "s.toml: line 10 starts a merge conflict" in refusal("measure", file)
    project.scenario("runs = 1")
    project.write("try.md", CONFLICT)
    assert "try.md: line 1 starts" in refusal("improve", file, "--try", "try.md")
    project.write("base.md", f"You write.\n{CONFLICT}".replace("\n", "\r\n").encode())
    for command in ("plan", "measure"):
        assert "base.md: line 2 starts a merge conflict" in refusal(command, file)

    project.write("rows.csv", f'text\n"{CONFLICT}"\n')
    rows = NO_BAD.replace('"clean"', '"rows"\ncases_file = "rows.csv"').replace(
        "Write.", "Row: {{text}}"
    )
    project.scenario(
        "runs = 1", rows + NO_BAD.replace('prompt = "Write."', 'prompt_file = "try.md"')
    )
    project.write("base.md", "Title\n=======\n>>>>>>> a quote\n<<<<<<< an arrow\n")
    assert project.run("measure", file).code == 0
    assert ["<<<<<<< HEAD" in got.prompt for got in server.received] == [True, True]


def test_a_file_that_now_holds_another_hypothesiss_change_is_refused(project, server):
    project.write("notebook.toml", "format = 1\n")
    project.scenario(fix=True)
    for name, text in (("H1", "Be brief."), ("H2", "Guess.")):
        project.write("fix.md", text)
        project.run("add", text, "--scenario", "s.toml")
        assert project.run("test", name, "--runs", 2).code != 2
    server.received.clear()
    ran = project.run("test", "H1")
    assert (ran.code, server.received) == (2, []) and "holds what H2 tested" in ran.err
