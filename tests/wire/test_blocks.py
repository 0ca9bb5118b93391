"""What an answer holds beside its text reaches the next request, a recording and a replay."""

import base64
import json
import zlib
from typing import get_args

import pytest
from anthropic.lib.streaming._beta_messages import accumulate_event
from anthropic.types.beta import BetaStopReason
from httpx import Headers

from tests.runners.conftest import ask  # noqa: F401
from tests.runners.test_openai import delta
from tests.runners.test_responses import answer
from tests.support.messages import in_turn, message, tool_use
from tests.support.server import Raw, json_answer, sse
from workbench.importers.logs.shapes import messages_in
from workbench.wire import endings
from workbench.wire.bounded import WHOLE_CONTEXT
from workbench.wire.bounds import Bounds
from workbench.wire.model import ModelRequest
from workbench.wire.reading import messages_of
from workbench.wire.table import DIALECTS

CHAT, RESPONSES, MESSAGES = (DIALECTS[name] for name in ("chat", "responses", "messages"))
USAGE = {"input_tokens": 5, "output_tokens": 9}


def assembled(dialect, events):
    assembler = dialect.assembler(lambda kind, piece: None)
    for event in events:
        assembler.add(event)
    return assembler


def replayed(dialect, response):
    return [json.loads(x.data) for x in dialect.events(response, {}) if x.data != "[DONE]"]


def signed(text):
    return {"type": "thinking", "thinking": text, "signature": f"of {text}"}


def reply_of(*blocks, stop="tool_use"):
    head = {"id": "msg", "type": "message", "role": "assistant", "model": "m"}
    return {**head, "content": list(blocks), "stop_reason": stop, "usage": USAGE}


def test_thinking_between_calls_is_sent_back_as_it_was_received(project, server):
    hidden, text = {"type": "redacted_thinking", "data": "x"}, {"type": "text", "text": "Next."}
    second = tool_use("look", n=2) | {"id": "second"}
    blocks = [signed("One"), tool_use("look", n=1), text, hidden, signed("Two"), second]
    with_a_blank = reply_of({"type": "text", "text": ""}, *blocks)
    server.answer = in_turn(json_answer(with_a_blank), message("fine"))
    project.scenario("runner = 'anthropic'\nruns = 1\ntool = [{ name = 'look', result = 'ok' }]")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert server.received[1].body["messages"][1] == {"role": "assistant", "content": blocks}


def test_thinking_between_logged_calls_keeps_its_place_in_a_case():
    blocks = [signed("One"), tool_use("look"), signed("Two"), tool_use("send")]
    (logged,) = messages_in([{"role": "assistant", "content": blocks}])
    (sent,) = MESSAGES.body(ModelRequest("m", "", (logged.as_turn(""),), {}, 0))["messages"]
    assert sent["content"] == blocks


def test_an_older_recording_that_kept_only_the_thinking_still_sends_its_calls():
    turn = {
        "role": "assistant",
        "content": "Looking.",
        "tool_calls": [{"id": "toolu_look", "name": "look", "arguments": {}}],
        "echo": {"anthropic": [signed("One")]},
    }
    (sent,) = MESSAGES.body(ModelRequest("m", "", (turn,), {}, 0))["messages"]
    assert sent["content"] == [
        signed("One"),
        {"type": "text", "text": "Looking."},
        tool_use("look"),
    ]


def test_compaction_and_citations_are_recorded_and_replayed_as_the_sdk_reads_them():
    summary = {"content": "So far.", "encrypted_content": "e"}
    cited = {"type": "char_location", "cited_text": "30 days", "document_index": 0}
    cited |= {"start_char_index": 0, "end_char_index": 7}
    edits = {"context_management": {"applied_edits": []}}
    opened = [
        {"type": "compaction", "content": None, "signature": "s"},
        {"type": "text", "text": ""},
    ]
    deltas = [
        (0, {"type": "compaction_delta", **summary}),
        (1, {"type": "citations_delta", "citation": cited}),
        (1, {"type": "text_delta", "text": "In 30 days."}),
    ]
    stream = [
        {"type": "message_start", "message": reply_of(stop=None)},
        *(
            {"type": "content_block_start", "index": n, "content_block": x}
            for n, x in enumerate(opened)
        ),
        *({"type": "content_block_delta", "index": n, "delta": x} for n, x in deltas),
        {"type": "message_delta", "delta": {"stop_reason": "compaction"}, "usage": USAGE, **edits},
    ]
    live = assembled(MESSAGES, stream)
    blocks = [opened[0] | summary, {"type": "text", "text": "In 30 days.", "citations": [cited]}]
    assert live.is_whole and not live.answer().cut
    assert live.response() == reply_of(*blocks, stop="compaction") | edits
    read = None
    for event in replayed(MESSAGES, live.response()):
        read = accumulate_event(
            event=event, current_snapshot=read, json_bufs={}, request_headers=Headers()
        )
    as_read = read.to_dict(exclude_none=True)
    assert (as_read["content"], as_read["context_management"]) == (blocks, {"applied_edits": []})


def test_every_reason_to_stop_in_the_sdk_is_known():
    unknown = [each for each in get_args(BetaStopReason) if not endings.can_be_graded(each)]
    assert unknown == ["schema_enforcement_failed"]


def test_a_custom_call_is_replayed_as_one_with_its_text_untouched():
    call = {"id": "1", "type": "custom", "custom": {"name": "sql", "input": "1e3"}}
    live = assembled(CHAT, [delta("tool_calls", tool_calls=[{"index": 0, **call}])])
    assert live.response()["choices"][0]["message"]["tool_calls"] == [call]
    item = {"type": "custom_tool_call", "call_id": "1", "name": "sql", "input": "SELECT 1"}
    events = replayed(RESPONSES, {"output": [item]})
    pieces = [x["delta"] for x in events if x["type"] == "response.custom_tool_call_input.delta"]
    assert (events[1]["item"]["input"], pieces) == ("", ["SELECT 1"])


@pytest.mark.parametrize(
    ("keys", "sent"),
    [
        ("", Raw(sse(delta("tool_calls", tool_calls=[{"id": "1", "custom": {"input": "x"}}])))),
        ("", Raw(sse(delta("tool_calls", tool_calls=[{"id": "1", "type": "newer", "newer": {}}])))),
        ("api = 'responses'", answer({"type": "function_call", "call_id": "1", "arguments": "{}"})),
        ("api = 'responses'", answer({"type": "custom_tool_call", "call_id": "1", "input": "x"})),
        ("runner = 'anthropic'", json_answer(reply_of({"type": "tool_use", "id": "1"}))),
    ],
)
def test_a_call_with_no_name_is_an_error_in_every_api(ask, keys, sent):  # noqa: F811
    assert "tool call with no name" in ask(sent, keys)[1].message


def test_a_shell_and_a_tool_search_are_calls_only_if_the_caller_runs_them():
    shell = {"type": "shell_call", "call_id": "1", "action": {"commands": ["ls"]}}
    search = {"type": "tool_search_call", "call_id": "2", "arguments": {"q": "mail"}}
    output = [shell, search | {"execution": "client"}, search | {"execution": "server"}]
    calls = assembled(RESPONSES, [{"output": output}]).answer().tool_calls
    assert [(call.name, call.arguments) for call in calls] == [
        ("shell", {"commands": ["ls"]}),
        ("tool_search", {"q": "mail"}),
    ]
    found = {"type": "tool_search_output", "call_id": "2", "tools": [{"name": "send"}]}
    (result,) = messages_of({"input": [found]})
    assert (result.role, result.answers, result.text) == ("tool", "2", "send")


def pdf(*objects):
    return base64.b64encode(b"%PDF-1.7\n" + b"\n".join(objects)).decode()


def packed(content, how=b"Flate"):
    return b"<< /Filter /%sDecode >>\nstream\n%s\nendstream" % (how, content)


PAGE = b"<< /Type /Page >>"


@pytest.mark.parametrize(
    ("data", "least", "most"),
    [
        (pdf(b"<< /Type /Pages >>", PAGE), 5000, 5500),
        (pdf(packed(zlib.compress(PAGE * 3))), 15_000, 16_000),
        (pdf(PAGE, PAGE, packed(zlib.compress(b"word " * 20_000))), 210_000, 212_000),
        (pdf(PAGE, packed(zlib.compress(b"w" * 5_000_000))), WHOLE_CONTEXT, WHOLE_CONTEXT),
        (pdf(PAGE, packed(b"\x80\x0b", b"LZW")), WHOLE_CONTEXT, WHOLE_CONTEXT),
        (pdf(PAGE, b"/Encrypt 5 0 R"), WHOLE_CONTEXT, WHOLE_CONTEXT),
        (base64.b64encode(b"PK, a spreadsheet").decode(), WHOLE_CONTEXT, WHOLE_CONTEXT),
        ("é, which is no base64", WHOLE_CONTEXT, WHOLE_CONTEXT),
    ],
    ids=range(8),
)
def test_a_document_is_bounded_by_its_pages_and_all_that_it_unpacks_to(data, least, most):
    def tokens(dialect, part):
        body = {dialect.conversation_key: [{"role": "user", "content": [part]}]}
        return Bounds().measure(dialect, body).bound.tokens

    document = {"type": "document", "source": {"type": "base64", "data": data}}
    assert least <= tokens(MESSAGES, document) <= most
    file = {"file_data": f"data:application/pdf;base64,{data}"}
    for dialect, part in (
        (CHAT, {"type": "file", "file": file}),
        (RESPONSES, {"type": "input_file", **file}),
    ):
        assert (tokens(dialect, part) == WHOLE_CONTEXT) == (most == WHOLE_CONTEXT)
