"""Agents with no code: the scenario answers tool calls, and sends further messages."""

import sys

import pytest

from tests.support.agents import errors
from tests.support.messages import events, in_turn, message, tool_use
from tests.support.provider import looks_up_then_answers, says, tool_results
from tests.support.server import PRICE, Raw

KEYS = f"runs = 1\nbudget_runs = 1\nbudget_usd = 1\nmax_tokens = 10\n{PRICE}\n"
LOOKUP = '[[tool]]\nname = "lookup"\n'
SHIPPED = LOOKUP + 'result = "shipped"\n'
PNG = b"\x89PNG\r\n\x1a\n"


@pytest.mark.parametrize("runner", ["openai", "anthropic"])
def test_a_tool_is_answered_and_each_step_is_charged_and_stored(project, server, runner):
    server.answer = looks_up_then_answers
    tool = LOOKUP + 'description = "Finds {{what}}."\nresult = { status = "{{status}}" }\n'
    case = 'vars = { what = "an order", status = "lost" }'
    project.graded_by('contains = "lost"', keys=f'runner = "{runner}"\n{KEYS}{tool}', case=case)
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.02)
    assert "Finds an order." in str(server.received[0].body["tools"])
    first, second = project.json("show", "R1").json["steps"]
    assert first["tool_calls"][0]["result"] == '{"status": "lost"}'
    assert (second["reply"], second["cost_usd"]) == ('It is {"status": "lost"}.', 0.01)


def test_a_command_gets_the_arguments_and_the_runs_folder_but_no_key(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-0123456789")
    server.answer = looks_up_then_answers
    project.write("job/order.txt", "shipped")
    tool = LOOKUP + """command = 'cat - order.txt; echo "[$MY_KEY]"'\n"""
    project.graded_by(
        'contains = "is"', keys=f'fixture = "job"\napi_key_env = "MY_KEY"\n{KEYS}{tool}'
    )
    project.json("measure", "s.toml")
    assert tool_results(server.received[1]) == ['{"id": "A1"}shipped[]']


def test_a_broken_tool_is_an_error_and_an_unknown_one_is_the_models_mistake(project, server):
    server.answer = lambda x: says(x, tool="lookup" if tool_results(x) else "other")
    project.graded_by('contains = "is"', keys=f'{KEYS}{LOOKUP}command = "echo oops >&2; exit 3"')
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]
    assert tool_results(server.received[1]) == ["Error: there is no tool named other."]
    assert "The tool `lookup` exited with 3: oops." in errors(project)[0]


@pytest.mark.parametrize(("limit", "steps"), [("max_turns = 3", 3), ("max_run_usd = 0.025", 2)])
def test_a_model_that_loops_ends_at_a_limit_that_is_named(project, server, limit, steps):
    server.answer = lambda received: says(received, tool="lookup")
    project.graded_by('contains = "is"', keys=f"{KEYS}{limit}\n{SHIPPED}")
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]
    assert len(server.received) == steps and f"`{limit.split()[0]}`" in errors(project)[0]


@pytest.mark.parametrize("runner", ["openai", "anthropic"])
def test_each_follow_up_answers_a_live_reply_and_the_last_is_graded(project, server, runner):
    server.answer = lambda received: says(received, f"Reply {received.number}")
    project.write("a.png", PNG)
    project.write("g.py", "def grade(output):\n    return output.prompt == 'Why, Ann?'")
    case = 'follow_ups = ["Sure?", "Why, {{who}}?"]\nvars = { who = "Ann" }\nimages = ["a.png"]'
    graders = 'equals = "Reply 3"', 'python = "g.py"'
    project.graded_by(*graders, keys=f'runner = "{runner}"\n{KEYS}', case=case)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    first, *rest = (each["content"] for each in server.received[2].body["messages"][-5:])
    assert rest == ["Reply 1", "Sure?", "Reply 2", "Why, Ann?"]
    assert "image" in str(first)


def test_anthropic_gets_its_signed_thinking_back_with_a_tools_result(project, server):
    thought = {"type": "thinking", "thinking": "Hmm."}
    opening, *rest = message(thought, tool_use("lookup")).body
    signature = {"type": "signature_delta", "signature": "SIGNED"}
    signed = events({"type": "content_block_delta", "index": 0, "delta": signature})
    server.answer = in_turn(Raw([opening, signed, *rest]), message("It is shipped."))
    keys = f'runner = "anthropic"\nruns = 1\n{SHIPPED}'
    project.graded_by('contains = "shipped"', keys=keys)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert server.received[1].body["messages"][1]["content"][0] == thought | {"signature": "SIGNED"}


def test_a_conversation_replays_up_to_a_step_and_is_live_from_there(project, server):
    server.answer = looks_up_then_answers
    project.graded_by('contains = "shipped"', keys=KEYS + SHIPPED)
    project.json("measure", "s.toml")
    made = project.json("capture", "--run", "R1", "--step", 2).json
    ran = project.json("measure", made["scenario"])
    assert (ran.counts(), ran.json["cost_usd"], len(server.received)) == ([1, 0, 0, 0], 0.01, 3)
    assert [x["replayed"] for x in project.json("show", "R2").json["steps"]] == [True, False]


def test_editing_a_tools_result_or_listed_file_makes_a_finding_stale(project, server):
    from workbench.scenario.fingerprint import Digests
    from workbench.scenario.loading.load import load_scenario

    def fingerprint(tool):
        file = project.graded_by('contains = "x"', keys=KEYS + tool)
        return str(Digests(load_scenario(file)).fingerprint())

    project.write("tool.py", "print(1)")
    scripted = f"""{LOOKUP}command = '{sys.executable} tool.py'\nfiles = ["tool.py"]"""
    seen = {fingerprint(SHIPPED), fingerprint(LOOKUP + 'result = "lost"'), fingerprint(scripted)}
    project.write("tool.py", "print(2)")
    assert len(seen | {fingerprint(scripted)}) == 4


@pytest.mark.parametrize(
    ("keys", "case", "said"),
    [
        (LOOKUP, "", "either a `result` or a `command`"),
        (SHIPPED + SHIPPED, "", "2 tools are named `lookup`"),
        (LOOKUP + 'command = "find {{id}}"', "", "JSON on stdin"),
        (SHIPPED + 'parameters = { id = "string" }', "", "should be a JSON schema"),
        (LOOKUP + 'result = "{{status}}"', "", "status"),
        ("params = { tools = [] }\n" + SHIPPED, "", "both [[tool]] and `params.tools`"),
        ("max_turns = 3", "", "without a [[tool]] or `follow_ups`"),
        ("max_turns = 1", 'follow_ups = ["More."]', "leaves no step"),
        ("max_run_usd = 0", 'follow_ups = ["More."]', "`max_run_usd` is 0"),
    ],
)
def test_what_cannot_work_is_refused_before_spending(project, server, keys, case, said):
    project.graded_by('contains = "x"', keys=KEYS + keys, case=case)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and said in ran.err
