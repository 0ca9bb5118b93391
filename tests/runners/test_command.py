"""A user's own pipeline as the thing under test."""

import json

import pytest

from tests.support.project import finish, until
from workbench.common import limits


def scenario(project, script, keys="max_run_usd = 0.5\nbudget_usd = 5", case=""):
    project.write("pipeline.sh", script)
    project.write("system.md", "You write {{what}}.")
    project.write(
        "s.toml",
        f"""runner = "command"\ncommand = 'exec sh "$WORKBENCH_SCENARIO_DIR/pipeline.sh"'\n"""
        f'system = ["system.md"]\nvars = {{ what = "plans" }}\nruns = 1\nbudget_runs = 1\n{keys}\n'
        f'[[case]]\nname = "c"\nprompt = "Go é"\ngraders = [{{ not_contains = "bad" }}]\n{case}',
    )


def measure(project, *arguments, **options):
    scenario(project, *arguments, **options)
    return project.json("measure", "s.toml")


def spends(cost):
    return f"""echo '{{"cost_usd": {cost}}}' >"$WORKBENCH_USAGE"; """


def test_it_gets_the_prompt_the_system_prompt_the_model_and_its_limit(project):
    script = 'cat - "$WORKBENCH_SYSTEM"; echo " $WORKBENCH_MODEL $WORKBENCH_MAX_RUN_USD"'
    ran = measure(project, script, 'max_run_usd = 0\nmodel = "m"')
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0)
    assert project.rows("SELECT reply FROM run") == [("Go éYou write plans. m 0\n",)]


def test_turns_and_images_are_passed_on_as_files(project):
    project.write("a.png", b"\x89PNG\r\n\x1a\n")
    case = 'images = ["a.png"]\nturns = [{ role = "assistant", content = "Draft." }]'
    measure(project, 'cat "$WORKBENCH_TURNS"; cp "$WORKBENCH_IMAGES"/* .', case=case)
    assert json.loads(project.rows("SELECT reply FROM run")[0][0]) == [
        {"role": "assistant", "content": "Draft."},
        {"role": "user", "content": "Go é"},
    ]
    assert next(project.root.rglob("001-a.png")).read_bytes() == b"\x89PNG\r\n\x1a\n"


@pytest.mark.parametrize(("ending", "counts"), [("", [1, 0, 0, 0]), ("exit 1", [0, 0, 0, 1])])
def test_all_that_it_writes_is_kept_however_it_ends(project, ending, counts):
    project.write("job/brief.txt", "brief")
    script = f"mkdir drafts; cp brief.txt drafts/1.txt; echo final >plan.txt; echo so far; {ending}"
    assert measure(project, script, case='fixture = "job"').counts() == counts
    kept = project.root / ".workbench"
    assert [next(kept.rglob(name)).read_text() for name in ("1.txt", "plan.txt")] == [
        "brief",
        "final\n",
    ]
    assert project.rows("SELECT reply FROM run") == [("so far\n",)]
    assert [file.name for file in (project.root / "job").iterdir()] == ["brief.txt"]


@pytest.mark.parametrize(
    ("script", "cost", "unconfirmed"),
    [
        (spends(0.02), 0.02, 0),
        (spends(0), 0, 0),
        (spends(0.02) + "exit 1", 0.02, 0),
        (r"""printf '\357\273\277{"cost_usd": 0.02}\r\n' >"$WORKBENCH_USAGE" """, 0.02, 0),
        ("", 0.5, 0.5),
        *[(spends(cost), 0.5, 0.5) for cost in ("-1", "NaN", '"0.02"', "null", "}")],
        (spends(0.02) + "kill -9 $$", 0.5, 0.5),
        (spends(0.7) + "kill -9 $$", 0.7, 0.7),
    ],
)
def test_a_cost_that_is_not_known_is_charged_at_the_limit(project, script, cost, unconfirmed):
    spend = measure(project, f"echo fine; {script}").json
    assert (spend["cost_usd"], spend["unconfirmed_usd"]) == (cost, unconfirmed)


def test_a_cost_above_the_limit_is_recorded_with_a_warning(project):
    spend = measure(project, spends(0.7) + "echo fine").json
    assert spend["cost_usd"] == 0.7
    assert "above its worst case" in spend["warnings"][0]


@pytest.mark.parametrize("limit", [0, 0.01])
def test_an_untrue_limit_is_found_out_before_runs_go_together(project, limit):
    scenario(project, spends(0.3) + "echo fine", f"max_run_usd = {limit}\nbudget_usd = 1")
    file = project.root / "s.toml"
    file.write_text(file.read_text().replace("budget_runs = 1", "concurrency = 8"))
    ran = project.json("measure", "s.toml", "--runs", 9).json
    assert (ran["stop"], ran["cost_usd"]) == ("budget", 0.9)


def test_a_free_program_runs_alone_only_once(project):
    seen = project.root / "seen"
    # Each run but the first waits for the other two.
    wait = f"while [ $(wc -l <'{seen}') -gt 1 -a $(wc -l <'{seen}') -lt 4 ]; do sleep 0.02; done"
    scenario(project, f"echo >>'{seen}'; {wait}; echo fine", "max_run_usd = 0\nbudget_usd = 1")
    file = project.root / "s.toml"
    file.write_text(file.read_text().replace("budget_runs = 1", "timeout_s = 20"))
    assert project.json("measure", "s.toml", "--runs", 4).counts() == [4, 0, 0, 0]


def test_its_output_streams_while_it_runs(project):
    gate = project.root / "gate"
    scenario(project, f"echo draft; echo reworking >&2; until [ -e '{gate}' ]; do sleep 0.05; done")
    project.run("measure", "s.toml", "--budget-usd", "0")  # Makes the store, to be read below.
    process = project.start("measure", "s.toml", "--json")
    until(lambda: project.rows("SELECT 1 FROM printed WHERE text LIKE 'reworking%'"))
    until(lambda: project.rows("SELECT 1 FROM run WHERE reply LIKE 'draft%'"))
    gate.touch()
    assert finish(process).counts() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("script", "keys", "said"),
    [
        ("echo no key >&2; exit 3", "", "exited with 3: no key."),
        ("./missing.sh", "", "$WORKBENCH_SCENARIO_DIR"),
        ("exec sleep 60", "timeout_s = 0.1", "Raise `timeout_s`"),
        ("exec yes", "", "passed the limit of 1,000 characters"),
    ],
)
def test_a_broken_command_is_an_error_that_says_why(project, monkeypatch, script, keys, said):
    monkeypatch.setattr(limits, "REPLY_CHARS", 1000)
    assert measure(project, script, f"max_run_usd = 0\n{keys}").counts() == [0, 0, 0, 1]
    assert said in project.rows("SELECT error FROM run")[0][0]


def test_it_is_refused_until_it_says_what_a_run_can_cost(project):
    ran = measure(project, 'touch "$WORKBENCH_SCENARIO_DIR/ran"', "budget_usd = 5")
    assert (ran.code, "`max_run_usd = 0` if it is free" in ran.err) == (2, True)
    assert not (project.root / "ran").exists()
