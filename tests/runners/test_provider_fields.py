"""A provider's own fields on a turn: written in a case, or sent back within a run."""

import json

import pytest

from tests.support.agents import agent
from tests.support.messages import in_turn
from tests.support.provider import says
from tests.support.server import PRICE, Raw, sse
from tests.support.shapes import check_responses_request

KEYS = f"runs = 1\nbudget_usd = 1\nmax_tokens = 20\n{PRICE}\n"
SIGNED = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
TURNS = """
[[case]]
name = "c"
graders = [{ contains = "x" }]
[[case.turns]]
role = "user"
content = "Go."
[[case.turns]]
role = "assistant"
extra.reasoning_content = "Hm."
extra.thinking_blocks = [{ type = "thinking", thinking = "Hm.", signature = "s" }]
extra.reasoning_items = [{ type = "reasoning", id = "rs", summary = [], encrypted_content = "e" }]
[[case.turns.tool_calls]]
id = "1"
name = "lookup"
extra.extra_content.google.thought_signature = "c2ln"
[[case.turns]]
role = "tool"
tool_call_id = "1"
content = "Lost."
"""


def sent_with(project, server, keys):
    server.answer = lambda received: says(received, "x")
    project.scenario(KEYS + keys, TURNS)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    return server.received[-1].body


def test_each_api_gets_the_fields_that_it_takes(project, server):
    turn = sent_with(project, server, "")["messages"][2]
    assert turn["reasoning_content"] == "Hm." and "reasoning_items" not in turn
    assert turn["tool_calls"][0].items() >= SIGNED.items()
    blocks = sent_with(project, server, 'runner = "anthropic"')["messages"][1]["content"]
    assert blocks == [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "tool_use", "id": "1", "name": "lookup", "input": {}},
    ]
    body = sent_with(project, server, 'api = "responses"')
    check_responses_request(body)
    assert body["input"][1]["encrypted_content"] == "e"


@pytest.mark.parametrize("extra", ['content = "x"', 'thinking_blocks = "x"'])
def test_fields_that_cannot_be_sent_are_refused(project, extra):
    project.scenario(KEYS, f"{TURNS}extra.{extra}")
    ran = project.run("plan", "s.toml")
    assert ran.code == 2 and f"`{extra.split()[0]}`" in ran.err


def test_a_file_of_messages_keeps_them(project, server):
    call = {"id": "1", "function": {"name": "lookup", "arguments": "{}"}, **SIGNED}
    asked = {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": "Lost."}
    project.write("chat.json", json.dumps([{"role": "user", "content": "Go."}, asked, result]))
    case = '[[case]]\nname = "c"\nprompt_file = "chat.json"\ngraders = [{ contains = "x" }]'
    project.scenario(KEYS, case)
    project.json("measure", "s.toml")
    turn = server.received[0].body["messages"][2]
    assert (turn["reasoning_content"], turn["tool_calls"]) == ("Hm.", [call | {"type": "function"}])


def signed_call():
    def text(**more):
        return {"reasoning_details": [{"type": "reasoning.text", "index": 0, **more}]}

    call = {"id": "1", "function": {"name": "lookup", "arguments": "{}"}, **SIGNED}
    deltas = [
        {"reasoning_content": "H", **text(text="H")},
        {"reasoning_content": "m.", **text(text="m.")},
        {"reasoning_content": None, "tool_calls": [call], **text(signature="s")},
    ]
    ending = {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    return Raw(sse(*({"choices": [{"delta": each}]} for each in deltas), ending))


def test_a_tool_loop_sends_back_what_the_provider_streamed(project, server):
    server.answer = in_turn(signed_call(), "x")
    project.graded_by('equals = "x"', keys=KEYS + '[[tool]]\nname = "lookup"\nresult = "ok"')
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    turn = server.received[1].body["messages"][2]
    assert turn["reasoning_content"] == "Hm." and turn["tool_calls"][0].items() >= SIGNED.items()
    whole = {"type": "reasoning.text", "index": 0, "text": "Hm.", "signature": "s"}
    assert turn["reasoning_details"] == [whole]


def test_a_replay_through_the_gateway_gives_them_to_the_program(project, server):
    server.answer = lambda _: signed_call()
    code = 'print(post({"model": "m", "messages": [], "stream": True}).read().decode())'
    agent(project, code, gateway="max_tokens = 10")
    project.json("measure", "s.toml")
    project.run("capture", "--run", "R1", "--step", "2", "--output", "again.toml")
    project.json("measure", "again.toml")
    assert len(server.received) == 1 and json.dumps(SIGNED)[1:-1] in project.replies()[1]
