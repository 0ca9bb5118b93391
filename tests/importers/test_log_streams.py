"""A reply that was logged as a stream is read whole, or left out with the reason."""

import json

import pytest

from tests.importers.test_log_shapes import ONE, asked, generation
from tests.support.traces import read
from workbench.common.secrets import MASK


def chunk(finish_reason=None, index=0, **delta):
    return {"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]}


def calling(index=0, id=None, **function):
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


def event(kind, index=0, **fields):
    return {"type": kind, "index": index, **fields}


def as_lines(chunks):
    return [f"data: {json.dumps(each)}\n\n" for each in chunks] + ["data: [DONE]\n\n"]


REPLY = 'One moment.\n{"tool": "find", "arguments": {"id": 7}}'
CHAT = [
    {"choices": []},
    chunk(role="assistant", content=""),
    chunk(content="One"),
    chunk(index=1, content="Another choice."),
    chunk(content=" "),
    chunk(content="moment."),
    calling(id="c1", name="find", arguments=""),
    calling(arguments='{"id"'),
    calling(arguments=": 7}"),
    chunk("tool_calls"),
]
ANTHROPIC = [
    {"type": "message_start", "message": {"type": "message", "role": "assistant", "content": []}},
    event("content_block_start", content_block={"type": "thinking", "thinking": ""}),
    event("content_block_delta", delta={"type": "thinking_delta", "thinking": "Hm."}),
    event("content_block_start", 1, content_block={"type": "text", "text": ""}),
    event("content_block_delta", 1, delta={"type": "text_delta", "text": "One "}),
    event("content_block_delta", 1, delta={"type": "text_delta", "text": "moment."}),
    event(
        "content_block_start", 2, content_block={"type": "tool_use", "name": "find", "input": {}}
    ),
    event("content_block_delta", 2, delta={"type": "input_json_delta", "partial_json": '{"id"'}),
    event("content_block_delta", 2, delta={"type": "input_json_delta", "partial_json": ": 7}"}),
    {"type": "message_stop"},
]
OUTPUT = [
    {"type": "message", "content": [{"type": "output_text", "text": "One moment."}]},
    {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"id": 7}'},
]
RESPONSES = [
    {"type": "response.created", "response": {"output": []}},
    {"type": "response.output_text.delta", "delta": "One"},
    {"type": "response.completed", "response": {"output": OUTPUT}},
]
STREAMS = pytest.mark.parametrize(
    "chunks", [CHAT, ANTHROPIC, RESPONSES], ids=["chat", "anthropic", "responses"]
)


def logged_in_every_way(chunks):
    return [
        asked(ONE, response=chunks),
        asked(ONE, response=json.dumps(chunks)),
        asked(ONE, response=list(map(json.dumps, chunks))),
        asked(ONE, response=as_lines(chunks)),
        asked(ONE, response={"body": "".join(as_lines(chunks))}),
        {"request": asked(ONE), "chunks": chunks},
        generation([ONE], output=chunks),
        generation([ONE], output={"chunks": chunks}),
    ]


@STREAMS
def test_chunks_are_joined(tmp_path, chunks):
    for logged in logged_in_every_way(chunks):
        said = read(tmp_path, [logged])
        assert said.reply == REPLY and "stream" not in " ".join(said.lost)


@STREAMS
def test_a_stream_without_its_end_is_not_taken_for_the_whole_reply(tmp_path, chunks):
    for logged in logged_in_every_way(chunks[:-1]):
        said = read(tmp_path, [logged])
        assert said.reply == "" and "may be cut short" in " ".join(said.lost)


@pytest.mark.parametrize(
    "one",
    [
        {"message": {"role": "assistant", "content": "One"}, "done": False},
        {"candidates": [{"content": {"parts": [{"text": "One"}]}}]},
        {"contentBlockDelta": {"delta": {"text": "One"}}},
        {"type": "ChatGenerationChunk", "message": {"type": "ai", "content": "One"}},
    ],
    ids=["ollama", "gemini", "bedrock", "langchain"],
)
def test_chunks_of_another_kind_are_left_out_with_the_reason(tmp_path, one):
    for logged in logged_in_every_way([one, one]):
        said = read(tmp_path, [logged])
        assert said.reply == "" and "only OpenAI's and Anthropic's" in " ".join(said.lost)


def test_calls_that_share_an_index_stay_apart(tmp_path):
    chunks = [calling(id=name, name=name, arguments="{}") for name in "ab"] + [chunk("stop")]
    calls = read(tmp_path, [asked(ONE, response=chunks)]).answer.tool_calls
    assert [(call.name, call.arguments) for call in calls] == [("a", {}), ("b", {})]


def test_a_key_that_is_split_over_chunks_is_masked(tmp_path):
    chunks = [chunk(content=piece) for piece in ["sk-", *["made-up"] * 4]] + [chunk("stop")]
    assert read(tmp_path, [asked(ONE, response=chunks)]).reply == MASK


def test_other_lists_are_not_taken_for_a_stream(tmp_path):
    tasks = [{"task": "Pack", "done": False}]
    assert read(tmp_path, [generation([ONE], output=tasks)]).reply == json.dumps(tasks)
    retrieved = {"request": asked(ONE), "chunks": [{"type": "text", "text": "A page."}]}
    assert read(tmp_path, [retrieved]).answer is None
