"""`workbench promptdiff` stands in for promptdiff: its flags, exit codes and files."""

import hashlib
import json
import sys

import pytest

from tests.support.project import fixed_by_proposed
from tests.support.promptdiff import install, on_claude, scenario
from tests.support.server import chat, refusal
from workbench.procedures.table import read_result
from workbench.receipts.write import Receipts
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store

COMPARE = ("promptdiff", "compare", "--scenario", "s.json")
MEASURE = ("promptdiff", "measure", "--scenario", "s.json")
RECORDED = ("--receipts", "out", "--report", "ndjson", "--report-out", "out/history.ndjson")


def read(project, name):
    return json.loads((project.root / name).read_text())


def lines(project, name="out/history.ndjson"):
    return list(map(json.loads, (project.root / name).read_text().splitlines()))


def hashed(project, name):
    return {"path": name, "sha256": hashlib.sha256((project.root / name).read_bytes()).hexdigest()}


def test_a_receipt_is_overwritten_and_the_report_grows(project, server):
    server.answer = fixed_by_proposed
    scenario(project, runs=4, pricing={"m": {"input": 0, "output": 1000}})
    assert [project.run(*COMPARE, *RECORDED).code for _ in "12"] == [0, 0]
    receipt, (_, line) = read(project, "out/clean.receipt.json"), lines(project)
    arm = {"totalRuns": 4, "costUsd": 0.04, "noSignal": 0, "errors": 0}
    arms = {
        "baseline": arm | {"passes": 0, "passRate": 0},
        "proposed": arm | {"passes": 4, "passRate": 1},
    }
    shared = {"comparison": "clean", "scenario": "clean", "kind": "target", "batch": "B2"}
    shared["samplingP"] = pytest.approx(2 / 70)
    assert receipt == shared | {
        "command": "compare",
        "ranAt": line["ts"],
        "verdict": "pass",
        "rule": "contracts",
        "results": arms,
        "prompts": {
            "agent": hashed(project, "agent.md"),
            "baselineSkills": [],
            "proposedSkills": [hashed(project, "fix.md")],
        },
    }
    sent = {"baseline": b"You write.", "proposed": b"You write.\n\nFIX"}
    assert line == shared | {
        "ts": receipt["ranAt"],
        **{name: each | {"model": "m", "runner": "openai"} for name, each in arms.items()},
        "deltaPassRate": 1,
        "failedAssertions": [],
        "passed": True,
        "promptSha256": {name: hashlib.sha256(text).hexdigest() for name, text in sent.items()},
    }


@pytest.mark.parametrize(
    ("kind", "baseline", "proposed", "expected"),
    [
        ("target", "good", "good", (1, "fail", False)),
        ("target", "bad", "bad", (1, "fail", False)),
        ("target", "bad", refusal(400), (3, "none", False)),
        ("regression", "good", "good", (0, "pass", True)),
        ("regression", "good", "bad", (1, "fail", False)),
        ("regression", "bad", "bad", (3, "none", False)),
        ("compare", "good", "bad", (0, "none", True)),
    ],
)
def test_only_a_contract_that_held_earns_a_pass(
    project, server, kind, baseline, proposed, expected
):
    server.answer = lambda got: proposed if "FIX" in got.system else baseline
    scenario(project, scenarios=[{"name": "a", "kind": kind}])
    code = project.run(*COMPARE, *RECORDED).code
    (line,) = lines(project)
    assert (code, read(project, "out/a.receipt.json")["verdict"], line["passed"]) == expected
    assert bool(line["failedAssertions"]) != line["passed"]


def test_a_receipt_names_the_text_that_was_tested_even_if_edited_since(project, server):
    scenario(project)
    tested = hashed(project, "agent.md")
    server.answer = lambda _: project.write("agent.md", "Edited.") and "bad"
    assert project.run(*MEASURE, "--skill", "fix.md", "--receipts", "out").code == 0
    receipt = read(project, "out/clean.receipt.json")
    assert receipt["prompts"] == {"agent": tested, "skills": [hashed(project, "fix.md")]}
    assert (receipt["verdict"], receipt["results"]["measured"]["passes"]) == ("measured", 0)


def test_receipts_need_no_promptdiff_file(project, server):
    server.answer = fixed_by_proposed
    scenario = load_scenario(project.scenario(fix=True))
    receipts = Receipts(scenario, scenario)
    project.run("compare", "s.toml")
    receipts.write(read_result(Store(project.root), 1), project.root)
    receipt = read(project, "s.receipts/clean.receipt.json")
    assert (receipt["comparison"], receipt["verdict"]) == ("s.toml", "pass")
    assert receipt["prompts"]["proposedSkills"] == [hashed(project, "fix.md")]


def test_every_case_gets_its_own_file_inside_the_folder(project):
    names = ["../a", "a/b", "a%2Fb", "é" * 300, "é" * 301]
    scenario(project, runs=1, scenarios=[{"name": name} for name in names])
    project.run(*MEASURE, "--receipts", "out")
    assert {read(project, f)["scenario"] for f in (project.root / "out").iterdir()} == set(names)


def test_flags_replace_the_files_keys_and_outlast_a_stop(project, server):
    server.answer = lambda _: refusal(401)
    project.write("in/other.md", "Other.")
    scenario(project, runner="claude-p", model=None, baseUrl=None)
    flags = ["--agent", "in/other.md", "--runner", "openai", "--base-url", server.url, "--runs", 1]
    flags += ["--model", "a", "--proposed-model", "b", "--receipts", "out"]
    flags += ["--baseline", "agent.md", "--proposed", "agent.md", "--proposed", "fix.md"]
    assert project.run(*COMPARE, *flags).code == 3
    assert read(project, "out/clean.receipt.json")["verdict"] == "none"
    server.answer, server.received = fixed_by_proposed, []
    assert project.run("resume").code == 0
    assert read(project, "out/clean.receipt.json")["verdict"] == "pass"
    assert project.json("regrade", "s.json").verdicts == ["better"]
    assert sorted((each.body["model"], each.system) for each in server.received) == [
        ("a", "Other.\n\nYou write."),
        ("b", "Other.\n\nYou write.\n\nFIX"),
    ]


def test_the_cache_pays_for_the_baseline_only_until_it_changes(project, server):
    server.answer = fixed_by_proposed
    scenario(project)
    sent = []
    for flags in ([], ["--cache-dir", "cache"], ["--baseline-model", "n"]):
        assert project.run(*COMPARE, "--cache", *flags).code == 0
        sent.append(len(server.received))
    assert sent == [4, 6, 10]


def test_each_run_leaves_its_result_transcript_and_folder_where_asked(project, monkeypatch):
    project.write("seed/a.txt", "")
    flags = ["--raw-out", "raw", "--transcript-out", "said", "--sandbox", "kept", "--keep-sandbox"]
    flags += ["--seed", "seed", "--add-dir", "seed", "--tools", "Write", "--max-budget-usd", "0.5"]
    (call,) = on_claude(project, monkeypatch, "measure", *flags, "--timeout-ms", 60_000)
    assert (call["--tools"], call["--max-budget-usd"]) == ("Write", "0.5")
    raw = read(project, "raw/clean_measure_1.json")
    assert (raw["outcome"], raw["output"], raw["costUsd"]) == ("pass", "fine", 0.01)
    said = lines(project, "said/clean_measured_1.jsonl")
    assert [each["text"] for each in said] == ["You write.", "Write.", "fine"]
    kept = project.root / "kept/B1/clean_measured_1"
    assert sorted(each.name for each in kept.iterdir()) == ["a.txt", "made.txt"]


def test_a_result_that_cannot_be_written_is_recovered_without_paying_again(project, server):
    scenario(project)
    (blocked := project.root / "out/clean.receipt.json").mkdir(parents=True)
    ran = project.run(*MEASURE, "--receipts", "out")
    assert (ran.code, "workbench resume B1" in ran.err) == (3, True)
    blocked.rmdir()
    assert project.run("resume", "B1").code == 0
    assert (read(project, blocked)["verdict"], len(server.received)) == ("measured", 2)


def once(project):
    scenario(project)
    model = ("--runner", "openai", "--base-url", project.server.url, "--model", "m")
    return "promptdiff", "run", "--agent", "agent.md", *model


def test_run_prints_one_reply_and_its_cost_reaches_the_ledger(project, server):
    server.answer = lambda _: chat("[bold]fine")
    project.write("ask.txt", "{{a}} {{b}}")
    project.write("b.txt", "from a file")
    project.write("a.png", b"\x89PNG\r\n\x1a\n")
    flags = ["--prompt-file", "ask.txt", "--var", "a=x=y", "--var", "b=b.txt", "--image", "a.png"]
    ran = project.run(*once(project), *flags, "--skill", "fix.md", "--price", "0,1000")
    assert (ran.code, ran.out) == (0, "[bold]fine\n")
    (got,) = server.received
    assert (got.system, got.prompt[0]["text"]) == ("You write.\n\nFIX", "x=y from a file")
    assert got.prompt[1]["type"] == "image_url"
    assert project.json("ledger").json["cost_usd"] == 0.01


@pytest.mark.parametrize(("answer", "said"), [("", "empty"), (refusal(400), "refused")])
def test_run_without_a_reply_is_no_success(project, server, answer, said):
    server.answer = lambda _: answer
    ran = project.run(*once(project), "--prompt", "Write.")
    assert (ran.code, ran.out, said in ran.err) == (3, "", True)


@pytest.mark.parametrize(("strict", "code"), [(True, 0), (False, 1)])
def test_a_judge_grades_only_after_it_passes_calibration(project, server, strict, code):
    def answer(got):
        if got.body["model"] == "m":
            return fixed_by_proposed(got)
        return json.dumps({"verdict": "fail" if strict and "bad" in got.prompt else "pass"})

    server.answer = answer
    project.write("tone.md", "Pass what is good.")
    project.write("tone.fixtures/pass/a.md", "good")
    project.write("tone.fixtures/fail/a.md", "bad")
    judge = {"model": "j", "runner": "openai", "baseUrl": server.url}
    scenario(project, grader={"type": "judge", "rubric": "tone.md", **judge})
    ran = project.run(*COMPARE)
    assert (ran.code, server.received) == (2, [])
    assert "calibrate" in ran.err
    flags = ("--model", "j", "--runner", "openai", "--base-url", server.url, "--price", "0,1000")
    assert project.run("promptdiff", "calibrate", "--rubric", "tone.md", *flags).code == code
    record = read(project, "tone.md.calibration.json")
    assert (record["model"], record["accuracy"]) == ("j", {"pass": 1, "fail": int(strict)})
    assert project.json("ledger").json["cost_usd"] == float(server.billed) == 0.02
    assert "a verdict needs 10 of each" in project.run(*COMPARE).err
    for number in range(9):
        project.write(f"tone.fixtures/pass/{number}.md", f"good {number}")
        project.write(f"tone.fixtures/fail/{number}.md", f"bad  {number}")
    assert project.run("promptdiff", "calibrate", "--rubric", "tone.md", *flags).code == code
    assert project.run(*COMPARE).code == 2 * code


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ((*COMPARE, "--report", "ndjson"), "--report-out"),
        ((*COMPARE, "--receipts", "fix.md/out"), "cannot be written"),
        ((*COMPARE, "--proposed", "gone.md"), "gone.md"),
        ((*MEASURE, "--max-budget-usd", "lots"), "`lots` is not an amount"),
        ((*MEASURE, "--case", "typo"), "Valid cases: clean"),
        ((), "either `--prompt TEXT` or `--prompt-file FILE`"),
        (("--prompt", "x", "--price", "1"), "--price 0.15,0.60"),
        (("--prompt", "x", "--var", "a"), "--var name=value"),
        (("--prompt", "{{b}}", "--var", "a=1"), "no value for {{b}}"),
    ],
)
def test_a_bad_flag_is_refused_before_anything_is_sent(project, server, flags, said):
    run = once(project)
    ran = project.run(*(flags if "--scenario" in flags else (*run, *flags)))
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err


def test_max_turns_reaches_claude_code(project, monkeypatch):
    (call,) = on_claude(project, monkeypatch, "measure", "--max-turns", "8")
    assert call["--max-turns"] == "8"


def test_a_judge_on_claude_code_can_be_calibrated(project, monkeypatch):
    script = """
import json, sys
verdict = json.dumps({"verdict": "fail" if "rude" in sys.stdin.read() else "pass"})
print(json.dumps({"type": "result", "num_turns": 1, "result": verdict, "total_cost_usd": 0.01}))
"""
    install(project, monkeypatch, "claude", f"#!{sys.executable} -S{script}")
    project.write("tone.md", "Pass what is kind.")
    project.write("tone.fixtures/pass/a.md", "kind")
    project.write("tone.fixtures/fail/a.md", "rude")
    assert (
        project.run("promptdiff", "calibrate", "--rubric", "tone.md", "--model", "haiku").code == 0
    )
    assert read(project, "tone.md.calibration.json")["accuracy"] == {"pass": 1, "fail": 1}
