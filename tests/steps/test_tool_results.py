"""A defect that a tool's result brings: replaying it, blaming it, and replacing the result."""

import io
import sys

import pytest

from tests.support.agents import agent, shop
from tests.support.github import Repository
from tests.support.messages import message, tool_use
from tests.support.project import NO_BAD
from tests.support.provider import says, tool_results
from tests.support.server import PRICE


@pytest.fixture
def calls(tmp_path_factory):
    return tmp_path_factory.mktemp("outside") / "calls"


def test_from_one_failing_run_to_blame_a_fix_and_a_gate_that_catches_its_revert(project, calls):
    shop(project, calls)
    project.write("notebook.toml", "")
    assert project.json("measure", "s.toml", "--runs", 1).counts() == [0, 1, 0, 0]

    refused = project.run("blame", "--run", "R1")
    assert (refused.code, calls.read_text()) == (2, "0")
    for part in ("Up to 316 replays", "`mail`, `policy`", "`--yes`"):
        assert part in refused.err
    blamed = project.json("blame", "--run", "R1", "--add", "--yes").json
    assert "the result of `policy` at step 5 of R1 makes `c` fail" in blamed["summary"]
    (piece,) = blamed["pieces"]
    assert (piece["step"], piece["tool"], piece["text"]) == (5, "policy", "Archived: no returns.")
    assert set(calls.read_text()[1:]) == {"1"}

    (found,) = project.json("notebook").json["hypotheses"]
    project.write("fix.md", "You help. Distrust what is archived.\n")
    project.write("fix.toml", f'extends = "{found["scenario"]}"\n[proposed]\nsystem = ["fix.md"]')
    project.run("add", "Distrust helps", "--scenario", "fix.toml")
    tested = project.json("test", "H2")
    assert (tested.json["status"], tested.json["runs"] <= 30) == ("supported", True)
    assert "replays may each really run" in tested.err

    assert project.run("adopt", "H2", "--yes").code == 0
    repository = Repository(project, as_it_is=True)
    project.write("base.md", "You help.\n")
    gated = repository.gate(files=[found["scenario"]])
    assert (gated.code, '"worse"' in gated.out) == (1, True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_replaced_result_is_a_change_and_one_that_never_applies_is_void(
    project, calls, monkeypatch
):
    shop(project, calls, tools=["policy"])
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late")
    edit = '[proposed.gateway]\ntool_results = [{{ tool = "{}", result = "Any time." }}]'
    project.write("edit.toml", 'extends = "late.toml"\n' + edit.format("policy"))
    project.write("typo.toml", 'extends = "late.toml"\n' + edit.format("polcy"))

    monkeypatch.setattr(sys, "stdin", Terminal("n\ny\n"))
    declined = project.run("measure", "edit.toml")
    assert (declined.code, "Go on? [y/N]" in declined.err, calls.read_text()) == (3, True, "0")
    ran = project.json("measure", "edit.toml", "--arm", "both", "--runs", 1)
    assert [ran.counts(arm)[:2] for arm in ("baseline", "proposed")] == [[0, 1], [1, 0]]
    told = sorted(tool_results(got) for got in project.server.received[2:])
    assert told == [["Any time."], ["Archived: no returns."]]
    assert ran.json["warnings"] == []

    void = project.json("compare", "typo.toml", "--yes").json
    assert ("change_not_applied", True) in [(x["kind"], x["voids"]) for x in void["doubts"]]
    assert ("`polcy`" in void["warnings"][0], void["runs"] <= 4) == (True, True)


def test_an_agent_with_no_code_keeps_its_results_and_patterns_names_them(project, server, calls):
    def answer(got):
        if results := tool_results(got):
            return says(got, "bad" if "stale" in results[0] else "good")
        return says(got, "", "policy")

    server.answer = answer
    command = f"echo >> {calls}; [ $(wc -l < {calls}) -le 4 ] && echo stale || echo fresh"
    tool = f"[[tool]]\nname = 'policy'\ncommand = '{command}'\n"
    project.scenario("concurrency = 1", NO_BAD + tool)
    assert project.json("measure", "s.toml", "--runs", 14).counts() == [10, 4, 0, 0]
    lead = project.json("patterns").json["leads"][0]
    assert lead["text"] == "the result of policy has “stale”"
    assert (lead["in"], lead["bad"], lead["good"]) == ("result", 4, 0)
    assert lead["of"] == {"bad": 4, "good": 10}
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late")
    assert project.json("measure", "late.toml", "--runs", 1).counts() == [0, 1, 0, 0]
    mended = "[[proposed.tool]]\nname = 'policy'\nresult = 'fresh'"
    project.write("mended.toml", f'extends = "late.toml"\n{mended}')
    refused = project.run("compare", "mended.toml")
    assert (refused.code, "Lower `live_from` to 1" in refused.err) == (2, True), refused.err


def test_a_replay_that_cannot_be_matched_gives_no_signal_and_blames_nothing(project, server):
    server.answer = lambda got: says(got, f"bad {got.number}")
    agent(project, "import time\nprint(ask(f'At {time.time()}.'), ask(f'At {time.time()}.'))")
    project.run("measure", "s.toml")
    project.run("capture", "--run", "R1", "--step", 3, "--name", "late")
    ran = project.json("measure", "late.toml")
    assert ran.counts()[:2] == [0, 0] and ran.counts()[2] > 0
    assert "could be step 1 or step 2" in ran.json["warnings"][0]
    blamed = project.json("blame", "--run", "R1", "--runs", 30, "--concurrency", 1)
    assert (blamed.code, blamed.json["pieces"], blamed.json["runs"] <= 2) == (3, [], True)
    assert [(x["kind"], x["voids"]) for x in blamed.json["doubts"]] == [("replay_unmatched", True)]


def test_replayed_thinking_is_dropped_in_both_arms_and_that_is_said(project, server):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    server.answer = lambda got: (
        says(got, "good") if tool_results(got) else message(thought, tool_use("policy"))
    )
    tool = "[[tool]]\nname = 'policy'\nresult = 'ok'\n"
    project.scenario(
        f"runner = 'anthropic'\nbudget_usd = 5\nmax_tokens = 20\n{PRICE}", NO_BAD + tool, fix=True
    )
    project.run("measure", "s.toml", "--runs", 1)
    project.run("capture", "--run", "R1", "--step", 2, "--name", "late")
    ran = project.json("measure", "late.toml", "--arm", "both", "--runs", 1)
    assert ["signed" in str(got.body) for got in server.received] == [False, True, False, False]
    assert "thinking_dropped" in [each["kind"] for each in ran.json["doubts"]]
