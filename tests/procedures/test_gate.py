"""The gate, on real git repositories."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import promptdiff
from tests.support.github import CASES, KEYS, Repository, bad_if_broken
from tests.support.project import until
from tests.support.server import PRICE, Server, refusal
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.procedures.gate.scenarios import scenario_between
from workbench.procedures.git import Commits
from workbench.store import batches
from workbench.store.database import Store

SCRIPTS = {
    "s.toml": """
        runner = "command"
        command = 'sh "$WORKBENCH_SCENARIO_DIR/run.sh"'
        files = ["run.sh"]
        max_run_usd = 0
        runs = 12

        [[case]]
        name = "kind"
        prompt = "Greet."
        graders = [{ command = 'sh "$WORKBENCH_SCENARIO_DIR/grade.sh"', files = ["grade.sh"] }]
    """,
    "run.sh": "echo good $$",
    "grade.sh": "grep -q good",
}


@pytest.fixture
def repository(project):
    return Repository(project)


def contents(root):
    files = (f for f in root.rglob("*") if f.is_file() and ".workbench" not in f.parts)
    return {file: file.read_bytes() for file in files}


def test_a_worse_case_is_shown_with_its_replies_and_the_checkout_is_untouched(project):
    repository = Repository(project, files={"notebook.toml": "format = 1"})
    project.write("base.md", "Staged.\n")
    repository.git("add", "base.md")
    repository.break_prompt()
    before = contents(project.root)
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 1
    assert ran.out.startswith("This change made 1 test worse.\n")
    for part in ("│ good ", "│ bad ", "Rule rude", "│ + BROKEN", "Cost: $0."):
        assert part in ran.out
    assert contents(project.root) == before


def test_the_baseline_is_the_merge_base_and_the_head_may_be_a_ref(project, server, repository):
    project.write("base.md", "You write well.\n")
    head = repository.commit()
    repository.git("switch", "--quiet", "main")
    repository.break_prompt()
    repository.commit()
    ran = repository.gate("--head", "change")
    assert (ran.code, ran.verdicts, ran.json["head"]) == (0, ["held"], head)
    assert ran.json["cases"][0]["kind"] == "regression"
    assert {each.system for each in server.received} == {"You write.", "You write well."}


def test_with_no_input_changed_nothing_is_spent(project, server, repository):
    project.write("README.md", "New.")
    project.write("base.md", b"\xef\xbb\xbfYou write.\r\n")
    repository.edit('"bad"', '"worse"')
    repository.commit()
    ran = repository.gate()
    assert (ran.code, server.received) == (0, [])
    assert {"batch": None, "runs": 0, "cost_usd": 0, "cases": []}.items() <= ran.json.items()
    assert "nothing was run" in ran.json["summary"]
    assert "edits the graders of 1 case: `kind`" in ran.json["notes"][0]


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ('"bad"', '"never"', "edits the graders"),
        ('"kind"\nkind', '"other"\nkind', "removes 1 case"),
        ("prompt =", "vars.who = 'Bob'\nfollow_ups = ['Sleep.']\nprompt =", "edits the input"),
        ('"Ann"', '"nobody"', "`vars`"),
        ("runs = 12", "runs = 1\nmax_drop = 0.99", "`runs`, `max_drop`"),
        ("output = 1000", "output = 0", "`price`"),
    ],
)
def test_a_change_cannot_weaken_its_own_test(project, server, old, new, note):
    cases = CASES.replace("Greet", "Greet {{who}}")
    repository = Repository(project, KEYS + 'vars = { who = "Ann" }', cases)
    repository.break_prompt()
    repository.edit(old, new)
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, ["worse"])
    assert note in ran.json["notes"][0]
    assert {each.prompt for each in server.received} == {"Greet Ann."}
    assert ran.json["cost_usd"] == float(server.billed)


def against_main(file):
    return scenario_between(file, Commits.between(file, "main"))


def test_a_dearer_model_is_not_charged_at_the_old_price(project):
    repository = Repository(project, files={"s.toml": f'model = "m"\n{PRICE}\n{CASES}'})
    repository.edit('"m"', '"gpt-4o"')
    price = against_main(project.root / "s.toml").arms["proposed"].settings.price
    assert (price.input, price.output) == (2.5, 1000)


def test_a_change_cannot_lower_the_prices_of_a_further_provider(project):
    keys = 'runner = "command"\ncommand = "true"\n[gateway.providers.other]\nrunner = "openai"\n'
    keys += f'base_url_env = "OTHER_URL"\nembedding_price = 7\n{PRICE}'
    repository = Repository(project, files={"s.toml": f"{keys}\n{CASES}"})
    repository.edit("output = 1000", "output = 1")
    repository.edit("embedding_price = 7", "embedding_price = 0.1")
    other = (
        against_main(project.root / "s.toml").arms["proposed"].settings.gateway.providers["other"]
    )
    assert (other.price.output, other.embedding_price) == (1000, 7)


def test_a_change_that_takes_the_price_to_an_unlisted_model_is_pointed_out(project):
    repository = Repository(project)
    repository.edit('model = "m"', 'model = "bigger"')
    assert any("at the same `price`" in note for note in repository.gate().json["notes"])


def test_the_cap_is_the_bases_and_no_flag_passes_a_gate_that_hit_it(project, server):
    repository = Repository(project, KEYS.replace("budget_usd = 1", "budget_usd = 0.05"))
    repository.break_prompt()
    repository.edit("0.05", "100")
    for times in (1, 2):
        ran = repository.gate("--allow-unclear")
        assert (ran.code, ran.json["stop"]) == (3, "budget")
        assert 0.05 * (times - 1) < server.billed <= 0.05 * times
    assert ran.json["why_stopped"].endswith("Raise `budget_usd`.")
    assert repository.gate("--budget-usd", "0.02").json["why_stopped"].endswith("`--budget-usd`.")


def test_each_arm_runs_its_own_code_and_the_grader_is_the_bases(project):
    repository = Repository(project, files=SCRIPTS)
    project.write("run.sh", "echo bad $$")
    project.write("grade.sh", "true")
    ran = repository.gate()
    assert ran.verdicts == ["worse"]
    assert "run.sh\n- echo good $$\n+ echo bad $$" in ran.json["diff"]
    regraded = project.json("regrade", "s.toml", "--batch", "B1")
    assert (regraded.code, regraded.counts("proposed")) == (1, ran.counts("proposed"))

    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    for name in (".git", *SCRIPTS):
        shutil.move(project.root / name, project.root.parent)
    assert project.json("test", added.id).json["status"] == "supported"


def test_a_lower_max_run_usd_is_not_believed(project):
    paid = SCRIPTS["s.toml"].replace("max_run_usd = 0", "max_run_usd = 0.25\nbudget_usd = 1")
    repository = Repository(project, files=SCRIPTS | {"s.toml": paid})
    project.write("run.sh", "echo bad")
    repository.edit("0.25", "0")
    assert repository.gate().json["runs"] == 4


def test_a_side_is_read_as_a_checkout_would_write_it(project, server):
    (project.root / "link.md").symlink_to("base.md")
    files = {".gitattributes": "*.md export-ignore export-subst", "base.md": "$Format:%H$"}
    repository = Repository(project, KEYS + '[proposed]\nsystem = ["link.md"]', files=files)
    repository.git("mv", "base.md", "renamed.md")
    project.write("new.md", "BROKEN")
    repository.edit('"base.md"', '"renamed.md"')
    repository.edit('"link.md"', '"renamed.md", "new.md"')
    assert repository.gate().verdicts == ["worse"]
    assert {each.system for each in server.received} == {"$Format:%H$", "$Format:%H$\n\nBROKEN"}


@pytest.mark.parametrize("kind", ["base_url", "api_key_env", "baseUrl"])
def test_a_change_cannot_choose_where_the_key_goes(project, server, monkeypatch, kind):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-a-test")
    promptdiff.scenario(project)
    repository, other = Repository(project), Server()
    file = "s.json" if kind == "baseUrl" else "s.toml"
    if kind == "api_key_env":
        repository.edit("runs =", 'api_key_env = "OPENAI_API_KEY"\nruns =')
    else:
        repository.edit(server.url, other.url, file)
    ran = repository.gate(files=[file])
    other.close()
    assert (ran.code, server.received, other.received) == (2, [], [])
    assert "who can get the API key" in ran.err


@pytest.mark.parametrize(
    ("at_base", "at_head", "message"),
    [
        (None, "{good}", "t.toml is not in the base"),
        ("{good}", None, "deletes or renames t.toml"),
        ("oops = 1\n{good}", "{good}", "At the base"),
        ("{good}", "oops = 1\n{good}", "t.toml: "),
        ("runs = 1", "{good}", "there are no cases"),
        (None, None, "t.toml is not a file"),
        ("{good}", 'extends = "s.toml"\nsystem = ["../outside.md"]', "not one of the repository's"),
        ("{good}", 'extends = "s.toml"\nsystem = [".git/config"]', "not one of the repository's"),
        ('extends = "{root}/s.toml"', "{good}", "absolute path or link"),
    ],
)
def test_one_bad_file_among_good_ones_spends_nothing(project, server, at_base, at_head, message):
    values = {"good": 'extends = "s.toml"', "root": project.root}
    project.write("../outside.md", "Private.")
    repository = Repository(project, files={"t.toml": at_base.format(**values)} if at_base else {})
    repository.break_prompt()
    (project.root / "t.toml").unlink(missing_ok=True)
    if at_head:
        project.write("t.toml", at_head.format(**values))
    ran = repository.gate(files=["s.toml", "t.toml"])
    assert (ran.code, server.received) == (2, [])
    assert message in ran.err and "job-" not in ran.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either `--base REF`"),
        (["--base", "typo"], "no commit `typo`"),
        (["--base=--all"], "no commit `--all`"),
        (["--base", "main", "--case", "typo"], "Valid cases: kind"),
        (["--base", "main", "--junit", "base.md/out.xml"], "base.md"),
        (["--pr", "7"], "--repo owner/name"),
    ],
)
def test_bad_usage_spends_nothing(project, server, repository, flags, message):
    repository.break_prompt()
    ran = project.run("gate", "s.toml", *flags)
    assert (ran.code, server.received) == (2, [])
    assert message in ran.err


def test_a_shallow_clone_is_told_how_to_deepen(project, repository):
    repository.commit()
    repository.git("clone", "-q", "--depth=1", "--no-single-branch", project.root.as_uri(), "copy")
    ran = project.run("gate", "copy/s.toml", "--base", "origin/main")
    assert ran.code == 2 and "git fetch --unshallow" in ran.err


def test_files_share_alpha_and_a_pattern_is_matched_in_the_base(project):
    extending = 'extends = "s.toml"\n'
    files = {"t.toml": extending + "max_tokens = 21", "u.toml": extending + 'system = ["fix.md"]'}
    repository = Repository(project, files=files)
    repository.break_prompt()
    project.write("new.toml", extending)
    ran = repository.gate(files=["*.toml"])
    assert (ran.code, [each["changed"] for each in ran.json]) == (1, [True, True, False])
    assert [each.design.alpha for each in batches.select(Store(project.root))] == [0.025, 0.025]


def test_a_pattern_runs_a_test_once_and_names_the_next_step(project):
    extending = 'extends = "s.toml"\n'
    files = {"a.toml": extending, "b.toml": extending + "max_drop = 0.6\n"}
    repository = Repository(project, KEYS + "max_drop = 0.5\n", files=files)
    repository.break_prompt()
    (project.root / "b.toml").unlink()
    ran = project.run("gate", "*.toml", "--base", "main")
    assert (ran.code, ran.out.splitlines()[0]) == (1, "This change made 1 test worse.")
    assert ran.out.count("Skipped, since") == 2
    assert [(x.file, x.design.alpha) for x in batches.select(Store(project.root))] == [
        ("s.toml", 0.05)
    ]
    base = repository.git("rev-parse", "main")[:7]
    assert f"`workbench blame s.toml --base {base}`" in ran.out
    assert "deletes or renames b.toml" in repository.gate(files=["*.toml", "b.toml"]).err


@pytest.mark.parametrize(
    "own",
    [
        "max_drop = 0.2",
        "max_tokens = 21",
        CASES.replace('"bad"', '"poor"'),
        CASES + "min_pass = 0.9",
        'system = ["copy.md"]',
    ],
)
def test_a_pattern_refuses_to_lose_a_test_that_no_other_file_has(project, server, own):
    files = {"t.toml": f'extends = "s.toml"\n{own}'}
    repository = Repository(project, KEYS + "max_drop = 0.5\n", files=files)
    project.write("copy.md", (project.root / "base.md").read_text())
    repository.git("branch", "--force", "main", repository.commit())
    project.write("copy.md", "BROKEN")
    (project.root / "t.toml").unlink()
    ran = repository.gate(files=["*.toml"])
    assert (ran.code, "deletes or renames t.toml" in ran.err, server.received) == (2, True, [])


def test_unclear_passes_only_with_the_flag_and_resume_exits_alike(project, server, repository):
    repository.break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main", "--runs", "1")
    assert ran.code == 3 and "1 test of 1 is unclear" in ran.out and "Unclear: kind" in ran.out

    server.answer = lambda received: refusal(401)
    assert repository.gate("--runs", "1", "--allow-unclear").code == 3
    server.answer = bad_if_broken
    project.write("base.md", "Edited again.")
    assert "changed since B2 began" in project.run("resume").err
    repository.break_prompt()
    resumed = project.json("resume")
    assert (resumed.code, resumed.verdicts, resumed.json["passed"]) == (0, ["unclear"], True)


def test_no_flag_passes_a_gate_that_had_nothing_to_grade(server, repository):
    repository.break_prompt()
    server.answer = lambda received: ""
    ran = repository.gate("--allow-unclear")
    assert (ran.code, ran.verdicts, ran.json["passed"]) == (3, ["unclear"], False)


@pytest.mark.parametrize(("breaks", "code"), [("BROKEN", 3), ("You write.", 0)])
def test_a_change_that_causes_errors_does_not_pass_though_its_graded_runs_do(
    project, server, repository, breaks, code
):
    def answer(received):
        earlier = sum(each.system == received.system for each in server.received)
        return refusal(400) if breaks in received.system and earlier % 4 != 1 else "good"

    repository.break_prompt()
    server.answer = answer
    ran = repository.gate("--allow-unclear", "--concurrency", 1, "--junit", "out.xml")
    assert (ran.code, ran.verdicts) == (code, ["unclear" if code else "held"])
    for report in (ran.json["summary"], (project.root / "out.xml").read_text()):
        assert ("Errors rose from 0 of" in report) == bool(code)


def test_one_case_that_falls_among_nine_that_hold_fails_the_gate_by_name(project, server):
    cases = "".join(CASES.replace('kind"', f'c{n}"').replace("Greet.", str(n)) for n in range(10))
    repository = Repository(project, KEYS.replace("budget_usd = 1", "budget_usd = 5"), cases)
    repository.break_prompt()
    server.answer = lambda received: bad_if_broken(received) if received.prompt == "6" else "good"
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, ["held"] * 6 + ["worse"] + ["held"] * 3)
    assert [each["name"] for each in ran.json["cases"] if "failing_reply" in each] == ["c6"]


def test_a_killed_gate_leaves_nothing_in_the_temporary_folder(project, tmp_path):
    began, temporary = tmp_path / "began", tmp_path / "temporary"
    cases = CASES.replace('not_contains = "bad"', f'command = "touch {began}; sleep 600"')
    Repository(project, cases=cases).break_prompt()
    temporary.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    process = project.start("gate", "s.toml", "--base", "main", "--concurrency", 1, env=environment)
    until(began.exists)
    assert len(list(temporary.iterdir())) == 2  # The base's copy, and the run's folder.
    process.kill()
    until(lambda: not any(temporary.iterdir()))


def test_a_promptdiff_file_is_gated_under_its_own_rule(project):
    promptdiff.scenario(project)
    repository = Repository(project)
    project.write("fix.md", "BROKEN")
    ran = repository.gate(files=["s.json"])
    assert ran.json["summary"] == "This change made 1 test worse. Noise could explain that."
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "clean")
    assert project.json("test", added.id).json["status"] == "supported"


def test_junit_stays_valid_whatever_a_model_says(project, server):
    repository = Repository(project, cases=CASES.replace('"kind"', r'"a<b \u0001"'))
    server.answer = lambda got: bad_if_broken(got) + "]]></failure>\x00\x1b[2J\uffff&"
    repository.break_prompt()
    repository.gate("--junit", "out/gate.xml")
    suites = ElementTree.parse(project.root / "out/gate.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == ("1", "1")
    assert "]]></failure>" in suites.find(".//failure").text


def test_a_change_that_holds_earns_a_receipt(project, repository):
    project.write("base.md", "You write well.\n")
    repository.commit()
    assert repository.gate("--head", "HEAD", "--receipts", "receipts").code == 0
    assert project.run("receipts", "base.md").code == 0
    (receipt,) = project.root.rglob("*.receipt.json")
    prompts = json.loads(receipt.read_text())["prompts"]
    assert [prompts[key][0]["path"] for key in ("baselineSkills", "proposedSkills")] == 2 * [
        "base.md"
    ]


def test_the_samples_edit_deletes_only_the_rule_for_empty_input(project):
    shutil.copytree(Path(__file__).parents[2] / "sample_scenarios/gate", project.root / "gate")
    Repository(project)
    shutil.copy(project.root / "gate/scorer-edited.md", project.root / "gate/scorer.md")
    scenario = against_main(project.root / "gate/scenario.toml")
    before, after = (set(arm.system.splitlines()) for arm in scenario.arms.values())
    assert len(scenario.cases) == 10
    assert [line[:21] for line in before ^ after] == ["If the entry is empty"]


def test_a_fast_gate_gives_the_same_verdict_from_more_runs_in_flight(repository):
    repository.break_prompt()
    usual, fast = (repository.gate("--concurrency", 20, *flag) for flag in ([], ["--fast"]))
    assert (fast.code, fast.verdicts) == (usual.code, usual.verdicts) == (1, ["worse"])
    assert usual.json["runs"] < 20 <= fast.json["runs"]


def test_a_stopped_gate_lists_few_of_the_rows_that_it_cut_off(project):
    by_row = CASES.replace('"Greet."', '"{{x}}"\ncases_file = "rows.csv"')
    rows = "x\n" + "".join(f"row {n}\n" for n in range(40))
    Repository(project, f"{KEYS}budget_runs = 30", by_row, {"rows.csv": rows}).break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main")
    assert (ran.code, ran.out.count("Unclear: kind/row-")) == (1, 10)
    assert "kind has 40 rows: 40 unclear" in ran.out
    assert "Rows that held or were cut off may be left out" in ran.out
    assert "0/0" not in ran.out


def test_a_stopped_gate_stores_nothing_for_rows_it_never_reached_but_reports_them(project):
    by_row = CASES.replace('"Greet."', '"{{x}}"\ncases_file = "rows.csv"')
    rows = "x\n" + "".join(f"row {n}\n" for n in range(40))
    repository = Repository(project, f"{KEYS}budget_runs = 30", by_row, {"rows.csv": rows})
    repository.break_prompt()
    assert repository.gate().verdicts == ["unclear"] * 40
    ((result,),) = project.rows("SELECT result FROM batch_record")
    assert len(json.loads(result)["decisions"]) == 15
