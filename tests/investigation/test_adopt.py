"""After adopting, the baseline sends what the winner sent; or else nothing has changed."""

import io
import shutil
import tomllib

import pytest

from tests.support.agents import agent
from tests.support.project import NO_BAD
from tests.support.provider import says
from workbench.common.errors import InputError
from workbench.investigation.adopt import adopting
from workbench.investigation.adopt.by_hand import edits_by_hand
from workbench.investigation.adopt.rewrites import rewrites_for
from workbench.scenario.loading.load import load_scenario

TEXTS = {"a.md": "A\n", "b.md": "B\n", "c.md": "C\n", "fix.md": "FIX\n", "blank.md": "\n"}
TEXTS |= {"fix2.md": "FIX 2\n", "whole.md": "A\n\nB FIX\n\nC\n", "new.md": "All new. FIX\n"}


def answer(got):
    is_fixed = "FIX" in got.system + got.prompt or got.body["model"] == "big"
    return f"{'good' if is_fixed else 'bad'} {got.number}"


@pytest.fixture
def won(project, server):
    """Writes a scenario with these arm keys, and has H1 supported on it."""
    server.answer = answer
    for name, text in TEXTS.items():
        project.write(name, text)
    project.write("notebook.toml", "format = 1\n")

    def win(baseline='system = ["a.md"]', proposed='system = ["a.md", "fix.md"]', cases=NO_BAD):
        project.write("base.toml", f'model = "m"\nbase_url = "{server.url}"\n{baseline}\n{cases}')
        project.write("s.toml", f'extends = "base.toml"\n[proposed]\n{proposed}\n')
        project.run("add", "The fix helps", "--scenario", "s.toml")
        assert project.json("test", "H1").json["status"] == "supported"

    return win


def contents(project):
    files = (f for f in project.root.rglob("*") if f.is_file() and ".workbench" not in f.parts)
    return {file.name: file.read_bytes() for file in files}


def reads(project, index=0):
    found = project.json("notebook").json["hypotheses"][index]
    return found["status"], found["adopted"], found["stale"]


def edit(project, name, old, new):
    text = (project.root / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def system(names):
    return f"system = {[f'{name}.md' for name in names.split()]}"


ADOPTED, STALE, CURRENT = (
    ("supported", *x) for x in ((True, False), (False, True), (False, False))
)


@pytest.mark.parametrize(
    ("baseline", "proposed", "written"),
    [
        ("a", "new", {"a.md": "All new. FIX\n"}),
        ("a", "a fix", {"a.md": "A\n\nFIX\n"}),
        ("a b", "fix a b", {"a.md": "FIX\n\nA\n"}),
        ("a b", "a b fix", {"b.md": "B\n\nFIX\n"}),
        ("a b c", "a fix c", {"b.md": "FIX\n"}),
        ("a b c", "fix b fix2", {"a.md": "FIX\n", "c.md": "FIX 2\n"}),
        ("a b c", "whole", {"b.md": "B FIX\n"}),
        ("blank", "blank fix", {"blank.md": "FIX\n"}),
    ],
)
def test_the_baseline_sends_what_the_winner_sent(project, server, won, baseline, proposed, written):
    won(system(baseline), system(proposed))
    (sent,) = {each.system for each in server.received if "FIX" in each.system}
    before = contents(project)
    ran = project.json("adopt", "h1", "--yes")
    assert (ran.code, ran.json["adopted"], ran.json["wrote"]) == (0, True, list(written))
    changed = {x: text.decode() for x, text in contents(project).items() if text != before[x]}
    assert "[[adoption]]" in changed.pop("notebook.toml")
    assert changed == written | {"s.toml": 'extends = "base.toml"\n'}
    project.run("measure", "s.toml", "--runs", 1)
    assert server.received[-1].system == sent
    assert reads(project) == ADOPTED


def test_a_template_keeps_its_files_mark_line_ends_and_mode(project, server, won):
    file = project.write("t.md", b"\xef\xbb\xbfOne\r\n{{x}}\r\n")
    file.chmod(0o640)
    project.write("t2.md", "One\n{{x}} FIX é")
    cases = NO_BAD.replace('prompt = "Write."', 'vars = { x = "y" }')
    won('template = "t.md"', 'template = "t2.md"', cases)
    assert project.run("adopt", "H1", "--yes").code == 0
    assert file.read_bytes() == "\ufeffOne\r\n{{x}} FIX é".encode()
    assert (file.stat().st_mode & 0o777, reads(project)) == (0o640, ADOPTED)


@pytest.mark.parametrize(
    ("baseline", "proposed"), [("", "fix"), ("a b", "new"), ("a b", "b a fix"), ("a a", "a fix")]
)
def test_a_prompt_that_fits_none_of_the_baselines_files_is_pointed_at(
    project, won, baseline, proposed
):
    won(system(baseline), system(proposed))
    ran = project.json("adopt", "H1", "--yes").json
    assert (ran["wrote"], reads(project)) == (["base.toml"], ADOPTED)
    assert "FIX" in ran["difference"] and system(proposed).replace("'", '"') in ran["difference"]
    assert all((project.root / name).read_text() == text for name, text in TEXTS.items())
    assert ("no longer send a.md, b.md" in str(ran["warnings"])) == (proposed == "new")


def test_example_turns_are_not_written_over_a_plain_template(project):
    project.write("t.md", "Write.")
    project.write("t.json", '[{"role": "user", "content": "Write."}]')
    keys = 'model = "m"\ntemplate = "t.md"\n[proposed]\ntemplate = "t.json"\n'
    scenario = load_scenario(
        project.write("s.toml", keys + NO_BAD.replace('prompt = "Write."', ""))
    )
    (rewrite,) = rewrites_for(scenario, scenario.arms["proposed"])
    assert tomllib.loads(rewrite.new_text)["template"] == "t.json"


def test_what_cannot_be_written_is_done_by_hand_and_then_noted(project, won):
    (project.root.parent / "live.md").write_text("Live.\n")
    won('system = ["../live.md"]', system("new"))
    before = contents(project)
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, contents(project)) == (2, before)
    assert 'In base.toml, set: system = ["new.md"]' in ran.err
    edit(project, "base.toml", "../live.md", "new.md")
    assert reads(project) == STALE
    assert project.json("adopt", "H1", "--yes").json["wrote"] == []
    assert reads(project) == ADOPTED


def test_a_file_outside_is_written_only_within_the_repository(project, won):
    outside = project.root.parent / "live.md"
    outside.write_text("Live.\n")
    won('system = ["../live.md"]', system("new"))
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, outside.read_text()) == (2, "Live.\n") and "outside" in ran.err
    (project.root.parent / ".git").mkdir()
    assert "outside the investigation" in project.run("adopt", "H1", "--yes").out
    assert outside.read_text() == TEXTS["new.md"]


def test_settings_are_written_where_the_baseline_has_them(project, won):
    keys = 'model = "big" \nparams = { top_p = 0.9 }\nsystem = ["new.md"]\nmax_tokens = 50'
    old = 'system = ["a.md"] # Mine.\n[baseline]\n# Why.\nparams = { presence_penalty = 1 }'
    won(
        f"budget_usd = 1\nprice = {{ input = 1, output = 2 }}\n{old}",
        f"{keys}\nprice.input = 3\nprice.output = 4",
    )
    ran = project.json("adopt", "H1", "--yes").json
    assert (ran["adopted"], ran["wrote"], ran["by_hand"]) == (True, ["a.md", "base.toml"], [])
    text = (project.root / "base.toml").read_text()
    assert "# Mine." in text and "# Why." in text
    written = tomllib.loads(text)
    assert (written["model"], written["max_tokens"]) == ("big", 50)
    assert written["price"] == {"input": 3, "output": 4}
    assert written["baseline"] == {"params": {"top_p": 0.9}}
    shutil.rmtree(project.root / ".workbench")
    assert reads(project) == ADOPTED and not load_scenario(project.root / "s.toml").doubts


def test_an_adopted_finding_stays_so_until_the_prompt_is_edited(project, server, won):
    won()
    tested = (project.root / "s.toml").read_text()
    assert "Removed [proposed] from s.toml" in project.run("adopt", "H1", "--yes").out
    shutil.rmtree(project.root / ".workbench")
    assert "supported (adopted)" in project.run("notebook").out
    for name in ("report.md", "report.html"):
        assert project.run("report", "-o", name).code == 0
        report = (project.root / name).read_text()
        assert "Adopted on" in report and "+ FIX" in report and "Stale" not in report
    server.received.clear()
    ran = project.run("test", "H1")
    assert (ran.code, server.received) == (2, []) and "H1 is adopted" in ran.err
    assert "adopted already" in project.run("adopt", "H1").out

    project.write("a.md", "A\n\nFIX\n\nMore.\n")
    assert reads(project) == STALE
    assert "a.md changed since it was adopted" in project.run("notebook").out
    assert project.run("adopt", "H1", "--yes").code == 2
    project.write("a.md", "A\n")
    project.write("s.toml", tested)
    assert reads(project) == CURRENT
    assert project.run("adopt", "H1", "--yes").code == 0
    project.write("s.toml", 'extends = "base.toml"\n')
    (project.root / "fix.md").unlink()
    assert reads(project) == ADOPTED


def test_testing_it_after_a_later_edit_is_refused_or_warned_of(project, won):
    won()
    tested = (project.root / "s.toml").read_text()
    project.run("adopt", "H1", "--yes")
    project.write("a.md", "A, edited\n\nFIX\n")
    ran = project.run("test", "H1")
    assert (ran.code, "no longer has a proposed arm" in ran.err) == (2, True)
    project.write("s.toml", tested)
    assert "H1 was adopted" in project.run("test", "H1", "--runs", 8).err


def test_a_rival_says_that_the_baseline_has_moved_on(project, won):
    won()
    project.write("r.toml", f'extends = "base.toml"\n[proposed]\n{system("a fix2")}\n')
    project.run("add", "Another fix helps", "--scenario", "r.toml")
    assert "H2 is open" in project.run("adopt", "H2", "--yes").err
    project.run("test", "H2")
    assert "also used by base.toml, r.toml" in project.run("adopt", "H1", "--yes").out
    assert reads(project, 1) == STALE
    assert "the baseline has moved on, with the adoption of H1" in project.run("notebook").out
    assert project.run("adopt", "H2", "--yes").code == 2


@pytest.mark.parametrize(
    "edits",
    [
        [("a.md", "A", "Mine")],
        [("fix.md", "FIX", "FIX, untested"), ("a.md", "A", "A\n\nFIX, untested")],
        [("a.md", "A", "A\n\nFIX"), ("base.toml", 'contains = "bad"', 'contains = "x"')],
    ],
)
def test_what_was_not_tested_is_not_adopted(project, won, edits):
    won()
    for each in edits:
        edit(project, *each)
    before = contents(project)
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, contents(project)) == (2, before) and "stale" in ran.err


@pytest.mark.parametrize(
    ("terminal", "typed", "code"), [(True, "y\n", 0), (True, "\n", 3), (False, "y\n", 2)]
)
def test_it_writes_only_on_a_yes(project, won, monkeypatch, terminal, typed, code):
    won()
    stdin = io.StringIO(typed)
    stdin.isatty = lambda: terminal
    monkeypatch.setattr("sys.stdin", stdin)
    before = contents(project)
    ran = project.run("adopt", "H1")
    assert (ran.code, contents(project) != before) == (code, code == 0)
    assert "+ FIX" in ran.out


def test_an_edit_made_while_the_question_is_open_is_kept(project, won):
    won()
    proposal = adopting.propose(project.root, "H1")
    project.write("a.md", "Mine\n")
    with pytest.raises(InputError):
        adopting.adopt(proposal)
    assert contents(project)["a.md"] == b"Mine\n"


@pytest.mark.parametrize("blocked", [".c.md.new", ".notebook.toml.new"])
def test_a_failed_write_leaves_everything_as_it_was(project, won, blocked):
    won(system("a b c"), system("fix b fix2"))
    (project.root / blocked).mkdir()
    before = contents(project)
    ran = project.run("adopt", "H1", "--yes")
    assert (ran.code, contents(project)) == (2, before) and "cannot be written" in ran.err


def test_a_write_that_would_change_more_than_the_prompt_is_undone(project, won):
    project.write("job/a.md", "A\n")
    won('system = ["job/a.md"]\nfixture = "job"', system("new"))
    ran = project.run("adopt", "H1", "--yes")
    assert ran.code == 2 and "not run exactly as the winner did" in ran.err
    assert (project.root / "job/a.md").read_text() == "A\n"


def test_a_key_under_a_header_is_written_there(project, won):
    won(
        'system = ["a.md"]\n[params]\npresence_penalty = 1 # Mine.',
        'system = ["new.md"]\nparams = { top_p = 0.9 }',
    )
    project.run("adopt", "H1", "--yes")
    assert "presence_penalty = 1 # Mine.\ntop_p = 0.9" in (project.root / "base.toml").read_text()


def test_neither_a_key_nor_a_price_follows_the_baseline_to_another_endpoint(project):
    old = 'base_url = "https://a.example"\napi_key_env = "A"\nprice = { input = 1, output = 2 }'
    project.write("base.toml", f'model = "m"\n{old}\n{NO_BAD}')
    new = 'runner = "anthropic"\nmodel = "claude-haiku-4-5"\nbase_url = "https://api.anthropic.com"'
    scenario = load_scenario(project.write("s.toml", f'extends = "base.toml"\n[proposed]\n{new}'))
    base, _ = rewrites_for(scenario, scenario.arms["proposed"])
    assert tomllib.loads(base.new_text).keys() == {"runner", "model", "base_url", "case"}


def test_an_unlisted_model_is_adopted_only_with_a_price_of_its_own(project, won):
    won("budget_usd = 1\nprice = { input = 1, output = 2 }", 'model = "big"')
    base, fix = project.root / "base.toml", project.root / "s.toml"
    before, ran = base.read_text(), project.run("adopt", "H1", "--yes")
    assert (ran.code, base.read_text()) == (2, before)
    assert "output = … }` under [proposed]" in " ".join(ran.err.split())
    fix.write_text(fix.read_text() + "price = { input = 3, output = 4 }\n")
    assert project.run("adopt", "H1", "--yes").code == 0
    assert tomllib.loads(base.read_text())["price"] == {"input": 3, "output": 4}


def test_a_free_local_model_needs_no_price_to_be_adopted(project, won):
    won("price = { input = 0, output = 0 }", 'model = "big"')
    assert project.run("adopt", "H1", "--yes").code == 0
    assert "price" not in tomllib.loads((project.root / "base.toml").read_text())


def test_a_replacement_in_the_gateway_is_adopted_in_the_program_itself(project):
    proposed = '[proposed.gateway]\nreplace = [{ old = "brief", new = "kind" }]'
    scenario = load_scenario(agent(project, "print(ask('a'))", gateway=proposed, price=""))
    assert edits_by_hand(scenario) == [
        "In the program's own system prompt, replace “brief” with “kind”."
    ]


def test_a_rival_that_lacks_the_adopted_change_is_warned_of(project, won):
    won(proposed='system = ["new.md"]')
    project.write("rival.toml", 'extends = "base.toml"\n[proposed]\nsystem = ["b.md"]\n')
    project.write("top.toml", 'extends = "base.toml"\n[proposed]\nsystem = ["a.md", "b.md"]\n')
    for name in ("rival", "top"):
        project.run("add", name, "--scenario", f"{name}.toml")
    project.run("adopt", "H1", "--yes")
    assert "tests H2 in place of H1" in project.run("test", "H2").err
    assert "in place of" not in project.run("test", "H3").err


def test_a_prompt_file_with_the_same_text_is_not_among_the_edits(project, won):
    project.write("copy.md", TEXTS["a.md"])
    won(proposed='model = "big"\nsystem = ["copy.md"]')
    assert project.json("adopt", "H1", "--yes").json["wrote"] == ["base.toml"]
    assert "copy.md" not in (project.root / "base.toml").read_text()


def won_by_rewording(project, code, keys='files = ["agent.py"]'):
    project.server.answer = lambda got: says(got, answer(got))
    project.write("notebook.toml", "format = 1\n")
    proposed = '[proposed.gateway]\nreplace = [{ old = "Be curt.", new = "Be curt. FIX" }]'
    agent(project, code, f"{keys}\nconcurrency = 1", proposed)
    project.run("add", "The fix helps", "--scenario", "s.toml")
    assert project.json("test", "H1").json["status"] == "supported"
    return project.json("adopt", "H1", "--yes").json


def test_a_replacement_reads_as_adopted_once_the_program_has_it(project):
    noted = won_by_rewording(project, "print(ask('a', system='Be curt.'))")
    assert (noted["warnings"], reads(project)) == ([], CURRENT)
    edit(project, "agent.py", "Be curt.", "Be curt. FIX")
    assert reads(project) == ADOPTED
    assert "H1 is adopted" in project.run("test", "H1").err
    edit(project, "agent.py", "FIX", "FIX, untested")
    assert reads(project) == STALE
    assert project.run("adopt", "H1", "--yes").code == 2


def test_a_replacement_is_written_to_a_programs_prompt_file(project):
    file = project.write("own.md", "Be curt.")
    code = f"print(ask('a', system=open({str(file)!r}).read()))"
    assert won_by_rewording(project, code, 'files = ["agent.py", "own.md"]')["wrote"] == ["own.md"]
    assert (file.read_text(), reads(project)) == ("Be curt. FIX", ADOPTED)


@pytest.mark.parametrize(
    ("system", "keys"),
    [
        ("'Be curt.'", ""),
        ("'Be ' + 'curt.'", 'files = ["agent.py"]'),
        ("'Be curt.' or 'Be curt.'", 'files = ["agent.py"]'),
    ],
)
def test_a_replacement_that_could_not_be_seen_in_the_program_is_warned_of(project, system, keys):
    (warning,) = won_by_rewording(project, f"print(ask('a', system={system}))", keys)["warnings"]
    assert "cannot tell when you have made this edit" in warning
    assert "Noted. Now make that change." in project.run("adopt", "H1", "--yes").out
