"""A stream gives one answer, whether a runner, the gateway, a replay or `capture` reads it."""

import json
from pathlib import Path

import pytest

from tests.runners.conftest import ask  # noqa: F401
from tests.runners.test_openai import DONE, delta
from tests.runners.test_reading_replies import piece
from tests.runners.test_responses import REASONING, answer, said
from tests.support.agents import agent
from tests.support.messages import events, in_turn, message, thinking, tool_use
from tests.support.server import Raw, refusal, sse
from tests.support.traces import read
from workbench.wire.model import Answer, ToolCall
from workbench.wire.table import DIALECTS

HERE = Path(__file__).parent
RUNNERS = {"chat": "", "responses": "api = 'responses'", "messages": "runner = 'anthropic'"}
ASKED = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Go."}]}
TWO = '{"tool": "weather", "arguments": {"a": 1}}\n{"tool": "refund", "arguments": {}}'
TWO_CALLS = {
    "both at index 0": [
        piece("weather", '{"a"', index=0, id="1"),
        piece(None, ": 1}", index=0),
        piece("refund", "{}", index=0, id="2"),
    ],
    "interleaved at index 0": [
        piece("weather", '{"a"', index=0, id="1"),
        piece("refund", "", index=0, id="2"),
        piece(None, ": 1}", index=0, id="1"),
    ],
    "no index and no id": [piece("weather", '{"a": 1}'), piece("refund", "{}")],
    "one id for both": [
        piece("weather", {"a": 1}, index=0, id="x"),
        piece("refund", "{}", index=1, id="x"),
    ],
    "the name in every piece": [
        piece("weather", '{"a"', index=0, id="1"),
        piece("weather", ": 1}", index=0, id="1"),
        piece("weather", "", index=0, id="1"),
        piece("refund", "{}", index=1, id="2"),
    ],
    "the older function_call": [
        delta(function_call={"name": "weather", "arguments": '{"a"'}),
        delta(function_call={"arguments": ": 1}"}),
        delta(function_call={"name": "refund"}),
    ],
    "a custom tool": [
        piece("weather", '{"a": 1}', index=0, id="1"),
        delta(tool_calls=[{"index": 1, "id": "2", "custom": {"name": "refund", "input": "{"}}]),
        delta(tool_calls=[{"index": 1, "custom": {"input": "}"}}]),
    ],
}


def first_message_in(recording):
    """The events of the first reply that Claude Code printed."""
    lines = map(json.loads, (HERE / "claude-cli" / recording).read_text().splitlines())
    found = [line["event"] for line in lines if line["type"] == "stream_event"]
    return events(*found[: [each["type"] for each in found].index("message_stop") + 1])


def whole(raw):
    return b"".join(raw.body[::2])


TWO_BLOCKS = whole(message(thinking("Hm."), tool_use("weather", a=1), tool_use("refund")))
TWO_ITEMS = [
    {"type": "function_call", "call_id": "1", "name": "weather", "arguments": '{"a": 1}'},
    {"type": "custom_tool_call", "call_id": "2", "name": "refund", "input": "{}"},
]
COMMENTED = [said("Hm.", phase="commentary"), said("Fine.", phase="final_answer")]
WRITE = ToolCall("Write", {"file_path": "/sandbox/run/out.json", "content": '{"ok": true}\n'})
HALVES = [delta(content="\ud83d"), delta("stop", content="\ude00")]
# By API: the bytes of each stream, and the reply as it is graded.
STREAMS = {
    "chat": {
        **{name: (sse(*x, delta("tool_calls")) + DONE, TWO) for name, x in TWO_CALLS.items()},
        "llama.cpp": ((HERE / "llama-server/stream.sse").read_bytes(), "Answer briefly: Red."),
        "a split character": ("".join(f"data: {json.dumps(x)}\n\n" for x in HALVES).encode(), "😀"),
    },
    "responses": {
        "two calls": (answer(REASONING, *TWO_ITEMS).body, TWO),
        "commentary": (answer(*COMMENTED).body, "Fine."),
    },
    "messages": {
        "two calls": (TWO_BLOCKS, TWO),
        "two calls at one index": (TWO_BLOCKS.replace(b'"index": 2', b'"index": 1'), TWO),
        "Claude Code": (first_message_in("tool_write.jsonl"), f"Writing it.\n{WRITE.line}"),
    },
}
EACH = pytest.mark.parametrize(("api", "name"), [(x, y) for x in STREAMS for y in STREAMS[x]])


def test_every_api_has_streams_here():
    assert STREAMS.keys() == DIALECTS.keys()


@EACH
def test_through_the_runner(ask, api, name):  # noqa: F811
    stream, expected = STREAMS[api][name]
    reply, error = ask(Raw(stream), RUNNERS[api])
    assert (reply.text, error) == (expected, None)


@EACH
def test_through_capture(tmp_path, api, name):
    stream, expected = STREAMS[api][name]
    assert read(tmp_path, [{"request": ASKED, "response": stream.decode()}]).reply == expected


@pytest.mark.parametrize("api", STREAMS)
def test_through_the_gateway_and_again_in_a_replay(project, server, api):
    dialect, (streams, expected) = DIALECTS[api], zip(*STREAMS[api].values(), strict=True)
    server.answer = in_turn(*map(Raw, streams))
    body = ASKED | {"stream": True}
    code = (
        f"print(json.dumps([post({body}, {dialect.path!r}).read().decode() for _ in {expected}]))"
    )
    agent(project, code, gateway=f"runner = '{dialect.provider.name}'", price="")
    project.json("measure", "s.toml")
    stored = [
        Answer(x["reply"], tuple(ToolCall(y["name"], y["arguments"]) for y in x["tool_calls"]))
        for x in project.json("show", "R1").json["steps"]
    ]
    assert tuple(each.as_graded for each in stored) == expected
    project.run("capture", "--run", "R1", "--step", len(streams) + 1, "--output", "again.toml")
    project.json("measure", "again.toml")
    assert len(server.received) == len(streams)
    passed_on, replayed = map(json.loads, project.replies())
    for got in passed_on, replayed:
        logged = ([{"request": ASKED, "response": each}] for each in got)
        assert tuple(read(project.root, each).reply for each in logged) == expected


def test_a_tool_call_with_no_name_is_an_error(ask):  # noqa: F811
    _, error = ask(Raw(sse(piece(None, "{}", id="1"), delta("tool_calls"))))
    assert "tool call with no name" in error.message


def test_the_gateway_sends_its_limit_under_the_key_that_the_model_wants(project, server):
    wrong_key = refusal(400, message="Use 'max_completion_tokens' instead.")
    fine = Raw(sse(delta("stop", content="Fine.")))
    server.answer = lambda received: wrong_key if "max_tokens" in received.body else fine
    code = "print([post(x).status for x in ({'messages': []}, {'messages': [], 'max_tokens': 5})])"
    agent(project, code, gateway="max_tokens = 10")
    project.json("measure", "s.toml")
    # The program's own mistake is still its own to meet.
    assert project.replies() == ["[200, 400]\n"]
    assert server.received[1].body == {"messages": [], "max_completion_tokens": 10}
