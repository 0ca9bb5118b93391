"""promptdiff's scenario files run unchanged."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.project import fixed_by_proposed
from tests.support.promptdiff import NO_BAD, install, on_claude, scenario
from tests.support.server import chat
from workbench.common import limits

PRICING = {"m": {"input": 0, "output": 1000}}


def test_a_file_is_compared_under_the_contracts_rule_unless_told_otherwise(project, server):
    server.answer = fixed_by_proposed
    cases = [{"name": "a", "prompt": "A"}, {"name": "b", "prompt": "B", "runs": 2}]
    scenario(project, runs=None, scenarios=[cases[0], cases[1] | {"grader": _has(" ")}])
    ran = project.json("compare", "s.json")
    assert (ran.code, ran.verdicts, ran.json["runs"]) == (0, ["better", "held"], 14)
    assert [case["kind"] for case in ran.json["cases"]] == ["target", "regression"]
    assert {each.system for each in server.received} == {"You write.", "You write.\n\nFIX"}
    ran = project.json("compare", "s.json", "--rule", "sequential", "--runs", 30, "--case", "a")
    assert (ran.json["stop"], ran.verdicts) == ("decided", ["better"])


def test_a_file_is_planned_tested_as_a_hypothesis_and_regraded(project, server):
    server.answer = fixed_by_proposed
    scenario(project, runs=5)
    assert project.run("plan", "s.json").code == 0
    project.run("add", "The fix works", "--scenario", "s.json")
    assert project.json("test", "H1").json["status"] == "supported"
    scenario(project, runs=5, grader=_has("good"))
    assert project.json("notebook").json["hypotheses"][0]["stale"]
    assert project.json("regrade", "s.json").counts("proposed") == [5, 0, 0, 0]
    assert len(server.received) == 10


def test_the_sample_shows_its_fix(project, server, monkeypatch):
    def triage(got):
        unsafe = "brakes" in got.prompt and "brakes" in got.system
        return f'Sorted:\n```json\n{{"queue": "{"safety" if unsafe else "billing"}"}}\n```'

    server.answer = triage
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    shutil.copytree(Path(__file__).parents[2] / "sample_scenarios/promptdiff", project.root / "it")
    ran = project.json("promptdiff", "compare", "--scenario", "it/triage.json")
    assert (ran.code, ran.verdicts) == (0, ["better", "held"])
    assert server.received[0].system.startswith("You sort support tickets for Tern Cycles")


@pytest.mark.parametrize(
    ("keys", "sent"),
    [
        ({"skills": ["fix.md"], "baseline": [], "proposedSkills": None}, [("m", 0), ("m", 1)]),
        ({"proposed": ["fix.md"], "proposedSkills": None}, [("m", 0), ("m", 1)]),
        ({"skills": ["fix.md"], "proposed": {"model": "n"}}, [("m", 1), ("n", 1)]),
        ({"baselineSkills": ["skill"], "proposedSkills": []}, [("m", 0), ("m", 1)]),
    ],
)
def test_an_arm_takes_what_it_does_not_set_from_the_top(project, server, keys, sent):
    project.write("skill/SKILL.md", "---\nname: x\n---\nFIX")
    scenario(project, runs=1, **keys)
    project.run("compare", "s.json")
    assert sorted((each.body["model"], "FIX" in each.system) for each in server.received) == sent


@pytest.mark.parametrize(
    ("keys", "prompt"),
    [
        ({}, "{{a}} {{b}}"),
        (
            {"render": {"vars": {"a": "fix.md", "b": "x" * 300}}},
            f"---\nn: 1\n---\nFIX\n {'x' * 300}",
        ),
        (
            {
                "render": {"vars": {"a": "top", "b": "{{a}}"}},
                "scenarios": [{"name": "c", "render": {"vars": {"a": "own"}}}],
            },
            "own {{a}}",
        ),
    ],
)
def test_braces_are_filled_only_under_a_render_block(project, server, keys, prompt):
    scenario(project, prompt="{{a}} {{b}}", **keys)
    assert project.run("measure", "s.json").code == 0
    assert server.received[0].prompt == prompt


def test_a_file_saved_on_windows_with_remarks_gives_the_same_request(project, server):
    path = scenario(project, runs=1)
    project.run("measure", "s.json")
    text = json.dumps({"$schema": "x", "_why": "y", **json.loads(path.read_text())}, indent=1)
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    project.write("agent.md", b"\xef\xbb\xbf---\r\nname: a\r\n---\r\nYou write.\r\n")
    project.run("measure", "s.json")
    assert server.received[0].body == server.received[1].body


def test_request_params_are_merged_but_never_replace_the_model_or_messages(project, server):
    params = {"temperature": 0.5, "max_tokens": 7, "model": "other", "messages": []}
    scenario(project, requestParams=params, productionModel="big")
    assert "production uses big" in project.run("measure", "s.json").err
    body = server.received[0].body
    assert (body["temperature"], body["max_tokens"], body["model"]) == (0.5, 7, "m")
    assert len(body["messages"]) == 2


@pytest.mark.parametrize("key", [None, "sk-not-a-real-key"])
def test_the_endpoint_and_the_optional_key_come_from_the_environment(
    project, server, monkeypatch, key
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", key or "")
    scenario(project, baseUrl=None)
    ran = project.run("measure", "s.json")
    assert (ran.code, "taken as free" in ran.err) == (0, bool(key))
    assert server.received[0].headers.get("authorization") == (key and f"Bearer {key}")


def test_each_batch_has_a_cap_of_its_own(project, server):
    server.answer = lambda _: chat("fine", tokens=100)
    scenario(project, runs=3, pricing=PRICING, requestParams={"max_tokens": 100})
    assert [project.json("measure", "s.json").json["cost_usd"] for _ in "12"] == [0.3, 0.3]
    ran = project.json("measure", "s.json", "--budget-usd", "0.25")
    assert (ran.code, ran.json["stop"], ran.json["runs"]) == (3, "budget", 2)
    assert project.json("resume", "--budget-usd", "0.3").json["runs"] == 3
    assert float(server.billed) == project.json("ledger").json["cost_usd"] == 0.9


def _has(text):
    return {"type": "text", "contains": [text]}


def _matches(pattern):
    return {"type": "text", "regex": [pattern]}


def _runs(command, **keys):
    return {"type": "command", "command": command, **keys}


@pytest.mark.parametrize(
    ("grader", "reply", "outcome"),
    [
        (_has("Good"), "good", "fail"),
        (NO_BAD, "", "no_signal"),
        (_has("a") | {"regex": ["b"]}, "a", "fail"),
        (_matches(r"(?<n>é)[^]\k<n>"), "é\né", "pass"),
        (_matches(r"^\d$"), "٣", "fail"),
        (_matches("a$"), "a\n", "fail"),
        (_matches("(a+)+$"), "a" * 60 + "!", "error"),
        ({"type": "json", "assert": ["a[*].n >= 2"]}, '{} so {"a": [{"n": 1}, {"n": 2}]}.', "pass"),
        ({"type": "json", "assert": ["n == 2"]}, '{"n": "2"}', "fail"),
        ({"type": "json", "assert": ["n == 2"]}, "no JSON here", "fail"),
        (_runs('grep -q good "$PROMPTDIFF_OUTPUT_FILE"'), "good", "pass"),
        (_runs("exit $PROMPTDIFF_NO_ARTIFACT_EXIT_CODE"), "x", "no_signal"),
        (_runs("exit 3", expectExitCode=3), "x", "pass"),
        (_runs("true", expectExitCode=3), "x", "fail"),
        (_runs("test -f here.txt", cwd="a b"), "x", "pass"),
        (_runs("true", cwd="absent"), "x", "no_signal"),
        (_runs("no-such-grader"), "x", "error"),
        (_runs("sleep 60", timeoutMs=50), "x", "error"),
    ],
)
def test_graders_keep_promptdiffs_meaning(project, server, monkeypatch, grader, reply, outcome):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.2)
    server.answer = lambda _: reply
    project.write("seed/a b/here.txt", "")
    scenario(project, runs=1, grader=grader, sandbox={"seed": "seed"})
    assert project.json("measure", "s.json").arm()[outcome] == 1


def test_a_typescript_grader_is_run_by_promptdiff_where_that_is_installed(project, monkeypatch):
    script = project.write("my checks/grade.eval.ts", "")
    scenario(project, runs=1, grader={"file": "my checks/grade.eval.ts", "name": "it's fine"})
    grade = ("promptdiff", "grade", "--file", script, "--name", "it's fine")
    monkeypatch.setenv("PATH", str(project.root))
    for ran in (project.run("measure", "s.json"), project.run(*grade)):
        assert (ran.code, "Install promptdiff" in ran.err) == (2, True)
    check = f'#!/bin/sh\ntest "$*" = "grade --file {script} --name it\'s fine"'
    install(project, monkeypatch, "promptdiff", check)
    assert project.json("measure", "s.json").counts() == [1, 0, 0, 0]
    assert (project.run(*grade).code, project.run(*grade[:-1], "other").code) == (0, 1)


def test_a_promptdiff_that_is_only_a_wrapper_around_us_is_a_grader_error(project, monkeypatch):
    project.write("g.ts", "")
    scenario(project, runs=1, grader={"file": "g.ts", "name": "n"})
    wrapper = f'#!/bin/sh\nexec "{sys.executable}" -P -m workbench promptdiff "$@"'
    install(project, monkeypatch, "promptdiff", wrapper)
    ran = project.json("measure", "s.json")
    assert (ran.counts(), "Install promptdiff" in ran.err) == ([0, 0, 0, 1], True)


def test_a_misspelt_file_name_is_met_with_the_right_one(project):
    scenario(project)
    assert "Did you mean `s.json`?" in project.run("compare", "ss.json").err


@pytest.mark.parametrize(
    ("keys", "tools"),
    [
        ({}, ""),
        ({"grader": _runs("true")}, "default"),
        ({"grader": _runs("true"), "mode": "text"}, ""),
        ({"scenarios": [{"mode": "artifact"}], "mode": "text"}, "default"),
        ({"scenarios": [{"tools": "Read, Bash(git *)"}], "tools": "Write"}, "Read,Bash"),
    ],
)
def test_claude_gets_the_tools_of_its_mode(project, monkeypatch, keys, tools):
    (call,) = on_claude(project, monkeypatch, "measure", **keys)
    assert call["--tools"] == tools


def test_claude_gets_the_files_limits_and_an_inlined_prompt(project, monkeypatch):
    project.write("seed/a.txt", "")
    case = {"seed": "seed", "addDirs": ["seed"]}
    keys = {"maxTurns": 4, "maxBudgetUsd": 0.25, "skills": ["fix.md"], "scenarios": [case]}
    (call,) = on_claude(project, monkeypatch, "measure", **keys)
    assert (call["--model"], call["--max-turns"], call["--max-budget-usd"]) == ("m", "4", "0.25")
    assert (call["--add-dir"], call["files"]) == (str(project.root / "seed"), ["a.txt"])
    assert (call["--system-prompt-file"], call["stdin"]) == ("You write.\n\nFIX", "Write.")
    assert project.json("ledger").json["cost_usd"] == 0.01


def test_an_installed_skill_brings_its_folder_and_the_agent_is_appended(project, monkeypatch):
    project.write("tidy/SKILL.md", "FIX")
    project.write("tidy/more.md", "")
    keys = {"delivery": "install", "skills": ["tidy/SKILL.md"]}
    (call,) = on_claude(project, monkeypatch, "measure", **keys)
    assert call["files"] == [".claude/skills/tidy/SKILL.md", ".claude/skills/tidy/more.md"]
    assert call["--append-system-prompt-file"] == "You write."


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"propsedSkills": []}, "Did you mean `proposedSkills`?"),
        ({"grader": {"type": "text", "notContain": ["x"]}}, "Did you mean `notContains`?"),
        ({"scenarios": [{"name": "a", "promtFile": "x"}]}, "Did you mean `promptFile`?"),
        ({"grader": {"type": "text", "contains": []}}, "checks nothing"),
        ({"grader": _has("x") | {"cwd": "."}}, "`cwd` does not go with a text grader"),
        ({"grader": {"contains": ["x"]}}, "needs a `type`"),
        ({"grader": _matches("(?P<n>x)")}, "not a valid JavaScript pattern"),
        ({"grader": {"type": "json", "assert": ["n === 2"]}}, "n === 2"),
        ({"grader": {"type": "judge", "rubric": "fix.md"}}, "judge's own `model`"),
        ({"grader": None}, "has no `grader`"),
        ({"prompt": None}, "no cases"),
        ({"promptFile": "fix.md"}, "either `prompt` or `promptFile`"),
        ({"prompt": "{{a}}", "render": {}}, "Add it to `render.vars`"),
        ({"agent": "agnet.md"}, "Did you mean `agent.md`?"),
        ({"proposed": []}, "both list skills"),
        ({"proposedSkills": None}, "Add `proposedSkills`"),
        ({"sandbox": "seed"}, "should be an object"),
        ({"runs": 0}, "`runs`"),
        ({"mode": "artifact"}, "the openai runner has no tools"),
        ({"delivery": "install"}, "the openai runner has no tools"),
        ({"addDirs": ["."]}, "the openai runner has no tools"),
        ({"baseUrl": None}, 'Add `"pricing": {'),
        ({"scenarios": [{"name": "a"}, {"name": "a"}]}, "2 cases are named `a`"),
        ('{"runs": 1,}', "not valid JSON"),
        ('{"runs": 1, "runs": 2}', "`runs` stands twice"),
        ('{"prompt": "\\ud800"}', "not valid JSON"),
        ('{"requestParams": {"top_p": NaN}}', "finite number"),
        ("[]", "one JSON object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_sent(project, server, keys, said):
    project.write("s.json", keys) if isinstance(keys, str) else scenario(project, **keys)
    ran = project.run("compare", "s.json")
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err and "s.json" in ran.err
