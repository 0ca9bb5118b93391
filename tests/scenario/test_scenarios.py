"""What a scenario sends, and the mistakes that are refused before anything is spent."""

from pathlib import Path

import pytest

from tests.support.project import NO_BAD
from workbench.common import limits
from workbench.scenario.loading.load import load_scenario


def case(name="c", keys='prompt = "Write."', grader="min_length = 1"):
    return f'[[case]]\nname = "{name}"\n{keys}\ngraders = [{{ {grader} }}]\n'


MISTAKES = [
    ("", "", "there are no cases"),
    ("", case(grader="not_contain = 'x'"), "Did you mean `not_contains`?"),
    ("budget = 1", NO_BAD, "unknown key `budget`. Did you mean `budget_usd`?"),
    ("budget_usd = '$5'", NO_BAD, "`budget_usd`: should be a number, with no quotes"),
    ("budget_usd = -1", NO_BAD, "`budget_usd`: should be greater than or equal to 0"),
    ("budget_usd = nan", NO_BAD, "`budget_usd`: should be a finite number"),
    ("runs = 0", NO_BAD, "`runs`: should be greater than or equal to 1"),
    ("runs = true", NO_BAD, "`runs`: should be a whole number"),
    ("min_effect = 30", NO_BAD, "`min_effect`: should be less than 1"),
    ("runner = 'ollama'", NO_BAD, "`runner`: should be 'openai'"),
    ("format = 2", NO_BAD, "from a newer Workbench"),
    ("vars = { x = nan }", NO_BAD, "`vars.x`: should be a finite number"),
    ("params = { n = 3 }", NO_BAD, "raise `runs` instead"),
    ("command = 'x'", NO_BAD, "the openai runner does not use `command`"),
    ("extends = 's.toml'", NO_BAD, "`extends` goes in a circle"),
    ("fixture = '.'", NO_BAD, "holds the investigation itself"),
    ("fixture = 'base.md'", NO_BAD, "base.md is not a folder"),
    ("[proposed]\nsystem = ['fixx.md']", NO_BAD, "Did you mean `fix.md`?"),
    ("[proposed]\nsystem = 'You write well.'", NO_BAD, "the path of a file that holds the text"),
    (f"[proposed]\nsystem = '{'Be brief. ' * 50}'", NO_BAD, "path of a file that holds the text"),
    ("[proposed]\nbase_url = 'localhost:8080'", NO_BAD, "should start with http://"),
    ("[proposed]\nbase_url = 'http://127.0.0.1/v1 '", NO_BAD, "holds a space"),
    ("[proposed]\nruns = 3", NO_BAD, "unknown key `runs` in `proposed`"),
    ("runs =\xa03", NO_BAD, "no-break space"),
    ("```toml", NO_BAD, "Delete the backticks"),
    ("id = ''", NO_BAD, "`id`: should not be empty."),
    ("id = “x”", NO_BAD, "Replace curly quotes"),
    ("<<<<<<< HEAD\nruns = 1\n=======\n>>>>>>> b", NO_BAD, "Line 4 starts a merge conflict"),
    ("", case().replace("[[case]]", "[case]"), "[[double brackets]]"),
    ("", case() + case(), "2 cases are named `c`"),
    ("", case(keys=""), "has no input"),
    ("", case(keys="prompt = ''\nprompt_file = 'base.md'"), "Keep one"),
    ("", case(keys="prompt = '{{prodcut}}'\nvars.product = 'x'"), "Did you mean `product`?"),
    ("", case(keys="prompt = ''\nartifact = '../x'"), "inside the run's folder"),
    ("", case(grader="matches = '('"), '`case "c".graders[1].matches`: `(` is not a valid'),
    ("", case(grader='matches = "\\d"'), "'single quotes'"),
    ("", case(grader='matches = "\\bword"'), "holds a backspace"),
    ("", case(grader="name = 'x'"), "checks nothing"),
    ("", case(grader="contains = 'a', command = 'b'"), "make two graders"),
    ("", case(grader="command = 'x', files = ['*.py']"), "`*.py` matches no file"),
    (f"runs = {limits.RUNS + 1}", NO_BAD, "less than or equal to 100000"),
    (f"concurrency = {limits.CONCURRENCY + 1}", NO_BAD, "less than or equal to 256"),
    (f"budget_usd = {limits.USD + 1}", NO_BAD, "less than or equal to 1000000"),
    (f"params.x = {'[' * 25}{']' * 25}", NO_BAD, "nested more than 20 deep"),
    (f"params.x = {'[' * 5000}{']' * 5000}", NO_BAD, "nested too deeply"),
]


@pytest.mark.parametrize(("keys", "cases", "said"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_a_mistake_is_refused_with_its_file_and_fix(project, server, keys, cases, said):
    project.scenario(keys, cases)
    ran = project.run("measure", "s.toml")
    assert (ran.code, ran.out, server.received) == (2, "", [])
    assert ran.err.startswith("Error: s.toml")
    assert said in ran.err
    assert not (project.root / ".workbench").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["measure", "s.toml", "--case", "claen"], "Did you mean `clean`? Valid cases: clean."),
        (["measure", "t.toml"], "Valid scenarios: s.toml."),
        (["measure", "s.toml", "--arm", "proposed"], "there is no [proposed] arm"),
        (["compare", "s.toml"], "only one arm"),
        (["measure", "."], ". is not a scenario. Valid scenarios: s.toml."),
        (["measure", "notebook.toml"], "notebook.toml is not a scenario"),
        (["measure", "loop.toml"], "loop.toml is not a file"),
    ],
)
def test_a_command_that_does_not_fit_the_scenario_is_refused(project, arguments, said):
    project.scenario()
    project.write("notebook.toml", "")
    (project.root / "loop.toml").symlink_to("loop.toml")
    ran = project.run(*arguments)
    assert ran.code == 2
    assert said in ran.err


def test_one_broken_scenario_among_good_ones_spends_nothing(project, server):
    for name in ("good.toml", "bad.toml"):
        project.run("add", "It fails", "--scenario", project.scenario(name=name))
    project.scenario("rnus = 3", name="bad.toml")
    ran = project.run("test", "H1", "H2")
    assert (ran.code, server.received) == (2, [])
    assert "bad.toml: unknown key `rnus`" in ran.err


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [
        ("FILE_BYTES", 100, "s.toml is larger than the limit of 100 bytes"),
        ("CASES", 1, "more than 1 cases"),
        ("FIXTURE_FILES", 1, "job holds more than 1 files"),
    ],
)
def test_past_a_limit_a_scenario_is_refused(project, monkeypatch, limit, value, said):
    monkeypatch.setattr(limits, limit, value)
    for name in ("job/a", "job/b"):
        project.write(name, "")
    project.scenario("fixture = 'job'", case("a") + case("b"), fix=True)
    ran = project.run("compare", "s.toml")
    assert ran.code == 2
    assert said in ran.err


def test_a_byte_order_mark_and_crlf_change_nothing(project, server):
    file = project.scenario("runs = 1", case(keys='prompt = """a\n---\nb"""'))
    prompt = project.write("base.md", "One.\n---\nTwo.\n")
    project.run("measure", file)
    for each in (file, prompt):
        each.write_bytes(b"\xef\xbb\xbf" + each.read_bytes().replace(b"\n", b"\r\n"))
    project.run("measure", file)
    clean, saved = server.received
    assert (clean.system, clean.prompt) == ("One.\n---\nTwo.", "a\n---\nb")
    assert saved.body == clean.body
    assert len(project.rows("SELECT DISTINCT fingerprint FROM batch")) == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["s.toml", "base.md"])
def test_a_file_that_is_not_utf_8_is_named(project, name, encoding):
    project.scenario()
    project.write(name, "# café\n".encode(encoding))
    assert f"{name} is not UTF-8 text. Save it as UTF-8." in project.run("measure", "s.toml").err


def test_an_empty_prompt_file_is_warned_of(project, server):
    project.scenario("runs = 1", fix=True)
    project.write("base.md", "\n")
    assert "Warning: base.md is empty" in project.run("measure", "s.toml", "--arm", "proposed").err
    assert server.received[0].system == "FIX"


def test_variables_are_filled_in_once(project, server):
    keys = r"""prompt = '{{ a }} {{b}} {{c}} {"j": {{n}}} {{}}'
vars = { a = '{{a.*}}\1', b = '{{c}}', n = 1.50 }"""
    project.scenario("runs = 1\nvars = { c = 'arm', b = 'lost' }", case(keys=keys))
    project.write("base.md", "For {{c}}.")
    project.run("measure", "s.toml")
    (got,) = server.received
    assert (got.system, got.prompt) == ("For arm.", r'{{a.*}}\1 {{c}} arm {"j": 1.50} {{}}')


def test_extends_merges_tables_replaces_lists_and_keeps_paths_with_their_file(project):
    project.scenario("runs = 3\nparams = { top_p = 0.5, temperature = 1 }\nprice.input = 1")
    project.write("sub/own.md", "Own.")
    child = """
        extends = '..\\s.toml'
        params.temperature = 0
        price.output = 2
        [proposed]
        system = ["own.md", "../fix.md"]
    """
    scenario = load_scenario(project.write("sub/child.toml", child))
    baseline, proposed = scenario.arms.values()
    assert (baseline.system, proposed.system) == ("You write.", "Own.\n\nFIX")
    assert proposed.settings.params == {"top_p": 0.5, "temperature": 0}
    assert (proposed.settings.price.input, proposed.settings.price.output) == (1, 2)
    assert (scenario.experiment.runs, scenario.cases[0].name) == (3, "clean")


def test_cases_with_the_same_input_share_their_runs(project, server):
    cases = case("a") + case("b", grader="contains = 'x'") + case("c", "prompt = 'Other.'")
    project.scenario("runs = 3", cases)
    ran = project.json("measure", "s.toml")
    assert [ran.counts(case=each)[:2] for each in range(3)] == [[3, 0], [0, 3], [3, 0]]
    assert ran.json["runs"] == len(server.received) == 6


def test_arms_take_turns_and_concurrency_is_bounded(project, server):
    project.scenario("runs = 6\nrule = 'contracts'\nconcurrency = 2", fix=True)
    project.run("compare", "s.toml")
    arms = [arm for (arm,) in project.rows("SELECT arm FROM run ORDER BY id")]
    assert [set(arms[n : n + 2]) for n in range(0, 12, 2)] == [{"baseline", "proposed"}] * 6
    assert server.most_in_flight <= 2


def test_each_run_and_case_gets_a_fresh_fixture_outside_the_project(project):
    project.write("job/deep/data", "1")
    check = f'command = "pwd -P >> {project.root}/seen; grep -qx 1 deep/data && echo 2 > deep/data"'
    project.scenario("runs = 2\nfixture = 'job'", case("a", grader=check) + case("b", grader=check))
    ran = project.json("measure", "s.toml")
    assert ran.counts(case=0) == ran.counts(case=1) == [2, 0, 0, 0]
    assert (project.root / "job/deep/data").read_text() == "1"
    folders = set(map(Path, (project.root / "seen").read_text().split()))
    assert len(folders) == 4
    assert not any(each.exists() or each.is_relative_to(project.root) for each in folders)


def test_an_artifact_is_graded_in_place_of_the_reply_and_a_missing_one_has_no_signal(project):
    project.write("job/draft.txt", "the plan")
    keys = "prompt = ''\nartifact = 'out/plan.txt'"
    cases = case("has", f"{keys}\nfixture = 'job'", "contains = 'plan'") + case("lacks", keys)
    command = "mkdir out; cp draft.txt out/plan.txt; echo done"
    project.write(
        "s.toml", f"runner = 'command'\ncommand = '{command}'\nmax_run_usd = 0\nruns = 1\n{cases}"
    )
    ran = project.json("measure", "s.toml")
    assert (ran.counts(case=0), ran.counts(case=1)) == ([1, 0, 0, 0], [0, 0, 1, 0])


def test_a_run_that_writes_no_artifact_stays_out_of_the_rate(project):
    once = f"mkdir {project.root}/once 2>/dev/null || echo plan > plan.txt"
    keys = f"runner = 'command'\ncommand = '{once}; echo done'\nmax_run_usd = 0\nruns = 5\n"
    project.write("s.toml", keys + case(keys="prompt = ''\nartifact = 'plan.txt'"))
    assert "4/4, 1 no signal" in project.run("measure", "s.toml").out
    assert len(list(project.root.glob(".workbench/runs/*/plan.txt"))) == 4
