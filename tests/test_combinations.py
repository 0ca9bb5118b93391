"""Each runner under each procedure. A cell works, or is refused before anything is spent.

One line of the baseline's prompt makes every reply fail. A cell works if it finds that, although it
is stopped and resumed, and if the ledger, the JSON, the report and a regrade all agree.
"""

from dataclasses import dataclass

import pytest

from tests.support import stand_ins
from tests.support.github import Repository
from tests.support.stand_ins import DEFECT
from workbench.procedures.table import PROCEDURES
from workbench.scenario.runner_table import RUNNERS

STAND_INS = {
    "openai": stand_ins.OpenAI,
    "anthropic": stand_ins.Anthropic,
    "claude": stand_ins.Claude,
    "local": stand_ins.Local,
    "command": stand_ins.Command,
    "command+gateway": stand_ins.Gateway,
    "python": stand_ins.Python,
    "http": stand_ins.Http,
    "stored": stand_ins.Stored,
}
# Every other cell works.
REFUSED = {
    ("stored", "race"): "a stored reply cannot change",
    ("stored", "blame"): "blame needs new replies",
    ("stored", "improve"): "`improve` needs new replies",
}
NOT_REGRADED = dict.fromkeys(("blame", "improve"), "is a search, whose grades chose its runs")

GOOD, BAD = ["You write."], ["You write.", DEFECT]
RULE = 'not_contains = "bad"'


def scenario(runner, baseline=BAD, *, rows=12, keys="", case='kind = "target"', **arms):
    """Writes s.toml, and for each of the `arms` a file that proposes it."""
    project, runner.rows = runner.project, rows
    project.write("notebook.toml", "")
    project.write("rows.csv", "ticket\n" + "".join(f"Ticket {n}.\n" for n in range(rows)))
    key, value = runner.arm("now", *baseline)
    project.write(
        "s.toml",
        f"{runner.keys()}{key} = {value}\nbudget_usd = 5\nconcurrency = 2\n{keys}\n"
        f'[[case]]\nname = "c"\ndataset = "rows.csv"\nprompt = "{{{{ticket}}}}"\n{case}\n'
        f"graders = [{{ {RULE} }}]\n",
    )
    for name, lines in arms.items():
        key, value = runner.arm(name, *lines)
        project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\n{key} = {value}\n')


def add(runner, *names):
    return [runner.project.run("add", x, "--scenario", f"{x}.toml").out.split()[0] for x in names]


# Each of these writes its files and returns its command.


def measure(runner):
    scenario(runner, rows=6)
    return "measure", "s.toml", "--runs", 1


def min_pass(runner):
    scenario(runner, case="min_pass = 0.6")
    return "measure", "s.toml"


def grid(runner):
    scenario(runner)
    (key, now), (_, fix) = runner.arm("now", *BAD), runner.arm("fix", *GOOD)
    with (runner.project.root / "s.toml").open("a") as file:
        file.write(f'[grid]\narm = [{{ name = "now", {key} = {now} }}, ')
        file.write(f'{{ name = "fix", {key} = {fix} }}]\n')
    return "measure", "s.toml"


def compare(runner):
    scenario(runner, fix=GOOD)
    return "compare", "fix.toml"


def hypothesis(runner):
    scenario(runner, fix=GOOD)
    return "test", *add(runner, "fix")


def race(runner):
    scenario(runner, fix=GOOD, idle=[*BAD, "Try hard."])
    return "race", *add(runner, "fix", "idle"), "--runs", 1


def calibrate(runner):
    scenario(runner, rows=6, case='kind = "regression"')
    return "calibrate", "s.toml", "--runs", 1


def blame(runner):
    scenario(runner, GOOD, fix=[*BAD, "Be brief."])
    return "blame", "fix.toml"


def gate(runner):
    scenario(runner, GOOD)
    Repository(runner.project, as_it_is=True)
    runner.arm("now", *BAD)
    return "gate", "s.toml", "--base", "main"


def improve(runner):
    scenario(runner, rows=40)
    return "improve", "s.toml", "--runs", 111


def verdicts(found):
    return [case["verdict"] for case in found["cases"]]


def passes(found):
    """Each arm's share of passes."""
    arms = found.get("grid") or [
        {"name": name, "passes": arm["pass"], "graded": arm["pass"] + arm["fail"]}
        for name, arm in found["cases"][0]["arms"].items()
    ]
    return {arm["name"]: arm["passes"] / arm["graded"] for arm in arms}


@dataclass(frozen=True)
class Job:
    procedure: str
    start: object
    code: int
    read: object  # From its JSON to what must be the `truth`.
    truth: object


JOBS = {
    "measure": Job("measure", measure, 0, lambda x: x["cases"][0]["arms"]["baseline"]["fail"], 6),
    "min_pass": Job("measure", min_pass, 1, verdicts, ["missed"]),
    "grid": Job("grid", grid, 0, lambda x: x["choice"], "fix"),
    "compare": Job("compare", compare, 0, verdicts, ["better"]),
    "test": Job("test", hypothesis, 0, lambda x: x["status"], "supported"),
    "race": Job("race", race, 0, lambda x: x["best"], "H1"),
    "calibrate": Job(
        "calibrate", calibrate, 1, lambda x: [y["kind"] for y in x["problems"]], ["always_fails"]
    ),
    "blame": Job("blame", blame, 0, lambda x: [y["text"] for y in x["pieces"]], [DEFECT]),
    "gate": Job("gate", gate, 1, verdicts, ["worse"]),
    "improve": Job("improve", improve, 0, lambda x: x["confirmed"], True),
}


def test_the_table_has_every_runner_and_every_procedure():
    assert {name.partition("+")[0] for name in STAND_INS} == set(RUNNERS)
    assert {job.procedure for job in JOBS.values()} == set(PROCEDURES)


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("kind", STAND_INS)
def test_a_cell_works_or_is_refused_before_spending(project, server, monkeypatch, kind, name):
    runner, job = STAND_INS[kind](project, monkeypatch), JOBS[name]
    runner.stop_at = 2
    stopped = project.json(*job.start(runner))
    if cause := REFUSED.get((kind, name)):
        assert (stopped.code, runner.calls) == (2, 0)
        assert cause in stopped.json["error"]["message"]
        return
    assert stopped.code == 130, stopped.err
    assert job.read(stopped.json) != job.truth  # It claims nothing yet.

    done = project.json("resume")
    assert (done.code, job.read(done.json)) == (job.code, job.truth), done.err
    first = done.json.get("hypotheses", [done.json])[0]
    unseen = {"resumed_unseen"} if kind == "http" else set()  # A service may have changed.
    assert {doubt["kind"] for doubt in first["doubts"]} <= {"few_rows", *unseen}
    # A run that was paid for twice would be in the ledger twice, or missing from it.
    calls, ledger = runner.calls, project.json("ledger").json
    # The stop may catch a program before its first call, which makes a run that cost nothing.
    ((cut_off,),) = project.rows("SELECT count(*) FROM run WHERE state = 'lost' AND cost = 0")
    assert (ledger["runs"] - cut_off, ledger["cost_usd"]) == (calls, float(server.billed))
    assert done.json["runs"] == ledger["runs"]
    assert (ledger["unconfirmed_usd"], ledger["reserved_usd"]) == (0, 0)
    assert len(project.rows("SELECT id FROM run WHERE state != 'graded'")) == cut_off

    report = project.run("report", "B1")
    assert first["summary"] in report.out, report.err
    assert "Run `workbench measure`" not in report.out

    text = (project.root / "s.toml").read_text()
    project.write("s.toml", text.replace(RULE, 'contains = "bad"'))
    regraded = project.json("regrade", first["scenario"], "--batch", "B1")
    if cause := NOT_REGRADED.get(name):
        assert (regraded.code, cause in regraded.err) == (2, True), regraded.err
    elif name == "gate":  # Its graders are the base's, so a change cannot weaken its own test.
        assert passes(regraded.json) == passes(first)
    else:
        assert passes(regraded.json) == {arm: 1 - x for arm, x in passes(first).items()}
    assert runner.calls == calls


def test_the_gate_runs_the_baseline_beside_a_grid(project, monkeypatch):
    runner = stand_ins.OpenAI(project, monkeypatch)
    grid(runner)
    runner.arm("now", *GOOD)
    repository = Repository(project, as_it_is=True)
    runner.arm("now", *BAD)
    ran = repository.gate()
    assert (ran.code, passes(ran.json)) == (1, {"baseline": 1, "proposed": 0})


def test_claude_code_is_not_charged_for_a_run_that_is_all_replayed(project, server, monkeypatch):
    scenario(stand_ins.Claude(project, monkeypatch), rows=1)
    project.run("measure", "s.toml", "--runs", 1)
    replays = project.json("blame", "--run", "R1", "--yes").json
    assert replays["runs"] > len(server.received) - 1
    assert project.json("ledger").json["cost_usd"] == float(server.billed)
