"""Fixes are combined and carried onto a new baseline, and a grid's cell is proposed or adopted."""

import json
import random
import tomllib

import pytest

from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.project import NO_BAD
from workbench.common.text_merge import Clash, merged_text
from workbench.investigation.adopt.rewrites import rewrites_in
from workbench.investigation.running.orders import RunHypotheses
from workbench.scenario.loading.load import load_scenario


def merge(*texts):
    lines = ("\n".join(each).replace("_", "") for each in texts)
    return "".join(line or "_" for line in merged_text("it", *lines).split("\n"))


@pytest.mark.parametrize(
    ("base", "first", "second", "both"),
    [
        ("ab", "Ab", "aB", "AB"),
        ("a", "a_x", "a_y", "a_x_y"),
        ("a", "a_x", "a_x_y", "a_x_y"),
        ("a", "a_x_y", "a_y", "a_x_y"),
        ("a", "a_x_y", "a_x_z", "a_x_y_z"),
        ("ab", "AB", "aB", "AB"),
        ("abc", "ac", "abC", "aC"),
        ("", "x", "y", "xy"),
    ],
)
def test_edits_that_touch_or_repeat_each_other_are_merged(base, first, second, both):
    assert merge(base, first, second) == both


def test_edits_of_different_lines_always_merge_and_of_one_line_never():
    draw = random.Random(0)
    for _ in range(25):
        base = "abcdefgh"[: draw.randint(2, 8)]
        one, other = draw.sample(base, 2)
        x, y = draw.choice(["X", "", f"{one}X"]), draw.choice(["Y", f"{other}Y"])
        first, second = base.replace(one, x), base.replace(other, y)
        assert merge(base, first, second) == first.replace(other, y)
        with pytest.raises(Clash):
            merge(base, base.replace(one, "X"), base.replace(one, "Y"))


@pytest.fixture
def fixes(project, server):
    """Adds a hypothesis for each [proposed] table. A reply is good if it was asked for with FIX."""
    server.answer = lambda got: f"{'good' if 'FIX' in got.system else 'bad'} {got.number}"
    texts = {"a": "One\nTwo", "one": "One FIX\nTwo", "two": "One\nTwo FIX", "uno": "Uno\nTwo"}
    for name, text in (texts | {"more": "More"}).items():
        project.write(f"{name}.md", f"{text}\n")
    project.write("notebook.toml", "format = 1\n")

    def add(*proposed, baseline='system = ["a.md"]'):
        project.write("base.toml", f'model = "m"\nbase_url = "{server.url}"\n{baseline}\n{NO_BAD}')
        for number, keys in enumerate(proposed, 1):
            parent, keys = keys if isinstance(keys, tuple) else ("base", keys)
            text = f'extends = "{parent}.toml"\n# Mine.\n[proposed]\n{keys}\n'
            project.write(f"h{number}.toml", text)
            assert project.run("add", f"Fix {number}", "--scenario", f"h{number}.toml").code == 0

    return add


def proposed(project, file):
    arm = load_scenario(project.root / file).arms["proposed"]
    return arm.system, arm.settings.model, arm.settings.params


PRICED = "budget_usd = 1\nprice = { input = 1, output = 2 }\n"
ONE, TWO, UNO = (f'system = ["{name}.md"]' for name in ("one", "two", "uno"))
MORE, WARM = 'system = ["a.md", "more.md"]', "params = { temperature = 0.5 }"


def test_fixes_are_combined_tested_and_adopted_together(project, fixes):
    fixes(ONE, TWO, UNO, MORE, WARM)
    before = sorted(project.root.rglob("*.toml"))
    clash = project.run("add", "--combine", "H1", "H2", "H3")
    assert (clash.code, sorted(project.root.rglob("*.toml"))) == (2, before)
    assert all(x in clash.err for x in ("H1 and H3 both change", "One FIX", "Uno"))
    assert project.run("add", "--combine", "H1", "H1").code == 2

    added = project.json("add", "--combine", "H1", "H2", "H4", "H5").json
    whole = ("One FIX\nTwo FIX\n\nMore", "m", {"temperature": 0.5})
    assert proposed(project, added["scenario"]) == whole
    assert "H6 is open" in project.run("adopt", "H6", "--yes").err
    assert "H6 has all" in project.run("add", "--combine", "H6", "H1").err
    assert project.json("test", "H6").json["status"] == "supported"
    ran = project.json("adopt", "H6", "--yes").json
    assert (ran["included"], list(ran["not_carried"])) == (["H1", "H2", "H4", "H5"], ["H3"])
    assert "adopted as part of H6" in project.run("test", "H2").err
    assert (project.root / "one.md").read_text() == "One FIX\nTwo\n"
    assert "already adopted, as part of H6" in project.run("adopt", "H1", "--yes").err
    parts = project.json("notebook").json["hypotheses"][:2]
    assert [(x["adopted"], x["stale"]) for x in parts] == [(True, False)] * 2
    assert "Adopted with H6" in project.run("notebook").out
    assert "1 of 6" in project.run("report").out.partition("Still open")[2][:20]

    # A fix that rewords one of the adopted lines is made on top of them.
    project.write("later.md", "One FIX\nDos FIX\n\nMore\n")
    project.write("later.toml", 'extends = "h1.toml"\n[proposed]\nsystem = ["later.md"]')
    project.run("add", "Reword it", "--scenario", "later.toml")
    assert "in place of" not in str(project.json("plan", "later.toml").json["warnings"])

    project.write("a.md", "Edited by hand.\n")
    page = project.run("report").out
    assert "## Today's setup is not the one that was adopted" in page and "Adopted: H6" in page
    assert "`workbench measure" in page and "test H1" not in page and "test H6" not in page


@pytest.mark.parametrize("table", ["", "[baseline]\n"])
def test_the_other_fixes_are_carried_onto_the_new_baseline(project, fixes, table):
    rivals = [TWO, MORE, f"{ONE}\n{WARM}", ("h1", WARM), UNO, f'{TWO}\nmodel = "other"']
    fixes(
        f'{ONE}\nmodel = "big"\nprice = {{ input = 3, output = 4 }}',
        *rivals,
        baseline=f'{PRICED}{table}system = ["a.md"]' + '\nmodel = "m"' * bool(table),
    )
    project.run("test", "H1")
    shown = " ".join(project.run("adopt", "H1").out.split())
    assert "In h2.toml, [proposed] gets" in shown and "H6 is not carried" in shown
    ran = project.json("adopt", "H1", "--yes").json
    assert (ran["carried"], list(ran["not_carried"])) == (["H2", "H3", "H4", "H5"], ["H6", "H7"])
    assert [proposed(project, f"h{number}.toml") for number in (2, 3, 4, 5)] == [
        ("One FIX\nTwo FIX", "big", {}),
        ("One FIX\nTwo\n\nMore", "big", {}),
        *[("One FIX\nTwo", "big", {"temperature": 0.5})] * 2,
    ]
    assert (project.root / "two.md").read_text() == "One\nTwo FIX\n"
    assert "# Mine." in (project.root / "h2.toml").read_text()
    about_to_run = RunHypotheses(project.root, ["H2", "H3", "H6", "H7"]).prepare()
    doubted = [x.hypothesis.id for x in about_to_run if "of H1" in str(x.setup.scenario.doubts)]
    assert doubted == ["H6", "H7"]
    assert "in place of H1" in str(project.json("plan", "h7.toml").json["warnings"])


def test_a_fix_stays_adopted_under_later_ones_until_one_undoes_it(project, server, fixes):
    def adopt(name, needed):
        server.answer = lambda got: f"{'good' if needed in got.system else 'bad'} {got.number}"
        assert project.json("test", name).json["status"] == "supported"
        assert project.run("adopt", name, "--yes").code == 0
        return marks()

    def marks():
        return [(x["adopted"], x["stale"]) for x in project.json("notebook").json["hypotheses"]]

    adopted, stale = (True, False), (False, True)
    fixes(ONE, TWO)
    adopt("H1", "One FIX")
    assert adopt("H2", "Two FIX") == [adopted, adopted]
    project.write("a.md", "One FIX\nTwo FIX\nBy hand\n")
    assert marks() == [stale, stale]
    project.write("a.md", "One FIX\nTwo FIX\n")
    project.write("other.md", "One FIX\nDos\n")
    project.write("h3.toml", 'extends = "base.toml"\n[proposed]\nsystem = ["other.md"]\n')
    project.run("add", "Fix 3", "--scenario", "h3.toml")
    assert adopt("H3", "Dos") == [adopted, stale, adopted]


def test_a_failed_adoption_carries_nothing(project, fixes):
    fixes(ONE, TWO)
    project.run("test", "H1")
    (project.root / ".notebook.toml.new").mkdir()
    before = (project.root / "h2.toml").read_text()
    assert project.run("adopt", "H1", "--yes").code == 2
    assert (project.root / "h2.toml").read_text() == before
    assert not (project.root / "prompts").exists()


def test_a_cell_is_proposed_or_adopted(project, server):
    def right_with_the_fix(got):
        row = row_in(got.prompt)
        return KINDS[(row + ("FIX" not in got.system)) % 4]

    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    large = '{ name = "large", model = "l", price = { input = 0, output = 9 } }'
    lists = f'system = [["base.md"], ["fix.md"]]\nsize = [{large}]'
    file = project.scenario(f"budget_usd = 1\nmax_drop = 0.3\n[grid]\n{lists}", DATASET)
    assert project.json("measure", file).json["choice"] == "fix.md, large"
    added = project.json("add", "--scenario", file, "--cell", "base.md, large").json
    assert proposed(project, added["scenario"])[:2] == ("You write.", "l")
    assert "no cell `x`" in project.run("adopt", "B1", "--cell", "x").err
    asked = project.run("adopt", "B1", "--cell", "base.md, large")
    assert (asked.code, "not shown to be as good" in " ".join(asked.out.split())) == (2, True)

    ran = project.json("adopt", "B1", "--yes").json
    assert (ran["cell"], ran["wrote"], ran["included"]) == ("fix.md, large", ["s.toml"], ["H1"])
    scenario = load_scenario(project.root / "s.toml")
    baseline = scenario.arms["baseline"]
    assert (baseline.system, baseline.settings.model, baseline.settings.price.output) == (
        "FIX",
        "l",
        9,
    )
    assert scenario.grid["base.md, large"].arm.system == "You write."
    assert "adopted already" in project.run("adopt", "B1").out
    assert project.run("notebook").code == project.run("report", "-o", "r.md").code == 0
    project.write("base.md", "Edited.\n")
    assert "stale" in project.run("adopt", "B1", "--cell", "base.md, large", "--yes").err


def test_a_fix_of_copies_is_written_to_an_inline_prompt_and_its_turns(project):
    example = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    project.write("old.md", "Write.")
    project.write("new.json", json.dumps([*example, {"role": "user", "content": "Write well."}]))
    original = load_scenario(project.write("real.toml", f'model = "m" # Mine.\n{NO_BAD}'))
    keys = 'model = "m"\ntemplate = "old.md"\n[proposed]\ntemplate = "new.json"\nmax_tokens = 9\n'
    copy = load_scenario(project.write("copy.toml", keys + NO_BAD.replace('prompt = "Write."', "")))
    (rewrite,), _ = rewrites_in(original, copy)
    written = tomllib.loads(rewrite.new_text)
    case = written["case"][0]
    assert (case["prompt"], case["turns"], written["max_tokens"]) == ("Write well.", example, 9)
    assert "# Mine." in rewrite.new_text
