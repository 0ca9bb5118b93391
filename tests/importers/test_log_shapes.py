"""A log in an unusual shape gives the conversation that was sent, or says why it cannot."""

import json

import pytest

from tests.support import traces
from tests.support.traces import read
from workbench.common.errors import InputError
from workbench.common.secrets import MASK

ONE = {"role": "user", "content": "One?"}
HISTORY = [ONE, {"role": "assistant", "content": "1."}]
CONTINUED = ["user: One?", "assistant: 1.", "user: Two?"]
WITH_A_TOOL = ["user: One?", "assistant: {'id': 7}", "tool: of c1"]


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def asked(*messages, **fields):
    return {"model": "m", "messages": list(messages), **fields}


def span(attributes, **fields):
    return traces.span("s", {"gen_ai.request.model": "m", **attributes}) | fields


def generation(sent, **fields):
    return traces.generation(4, input=sent, **fields)


def in_brief(said):
    turns = []
    for turn in said.turns:
        arguments = "".join(str(call["arguments"]) for call in turn.get("tool_calls", []))
        turns.append(f"{turn['role']}: {turn['content']}{arguments}")
    return [f"system: {said.system}", *turns] if said.system else turns


BEDROCK = asked(
    user([{"text": "One?"}, {"cachePoint": {"type": "default"}}]),
    {
        "role": "assistant",
        "content": [
            {"reasoningContent": {"reasoningText": {"text": "Hm."}}},
            {"toolUse": {"toolUseId": "c1", "name": "find", "input": {"id": 7}}},
        ],
    },
    user([{"toolResult": {"toolUseId": "c1", "content": [{"text": "of c1"}]}}]),
)
BLOCKS_AS_JSON = [
    user(json.dumps([{"type": "text", "text": "One?"}])),
    {
        "role": "assistant",
        "content": "null",
        "tool_calls": [{"id": "c1", **traces.CALL["function"]}],
    },
    user(json.dumps([traces.result("c1")])),
]
STREAMED_BY_LANGCHAIN = asked(
    ONE,
    {
        "type": "ai",
        "content": [traces.use("c1") | {"input": {}}],
        "tool_calls": [{"id": "c1", "name": "find", "args": {"id": 7}}],
    },
    {"type": "tool", "tool_call_id": "c1", "content": "of c1"},
)
KOOG = [ONE, {"role": "tool", "content": [traces.CALL]}, {"role": "tool", "content": "of c1"}]
STRANDS = [{"name": "gen_ai.user.message", "attributes": {"content": '[{"text": "One?"}]'}}]


@pytest.mark.parametrize(
    ("logged", "sent", "named"),
    [
        ({"model": "m", "chat_history": HISTORY, "input": "Two?"}, CONTINUED, "`input` is taken"),
        (
            {"history": HISTORY, "question": "Two?", "answer": "2."},
            CONTINUED,
            "`question` is taken",
        ),
        (asked(*HISTORY, prompt="Two?", response="2."), CONTINUED, "`prompt` is taken"),
        (asked(*HISTORY, prompt="One?"), ["user: One?"], "taken for the reply"),
        (asked(*HISTORY, query="1", response="1."), ["user: One?"], "`query` is left out"),
        ({"output_messages": [*HISTORY, user("?")], "sent": [ONE]}, ["user: One?"], ""),
        ({"system_prompt": "S", "request": asked(ONE)}, ["system: S", "user: One?"], "is taken"),
        (asked({"role": "USER", "message": "One?"}), ["user: One?"], ""),
        (asked(user("", parts=[{"type": "text", "text": "One?"}])), ["user: One?"], ""),
        (asked(user("One?", images=["AAAA"])), ["user: One?"], "`images` is left out"),
        (asked(user([{"id": 7}])), ['user: [{"id": 7}]'], ""),
        (asked(user('[{"text": "One?"}]')), ['user: [{"text": "One?"}]'], ""),
        (BEDROCK, WITH_A_TOOL, "`cachePoint` is left out"),
        (STREAMED_BY_LANGCHAIN, WITH_A_TOOL, ""),
        (span(traces.spread("gen_ai.prompt", BLOCKS_AS_JSON)), WITH_A_TOOL, ""),
        (span({}, events=STRANDS), ["user: One?"], ""),
        (
            span({"gen_ai.prompt": "System: S\nHuman: Hi"}),
            ["user: System: S\nHuman: Hi"],
            "one text",
        ),
        (generation("system: S\n\nuser: One?"), ["system: S\n", "user: One?"], "is split"),
        (asked(user("system: S\nuser: One?")), ["user: system: S\nuser: One?"], ""),
        (span({"llm.prompts": ["One?"]}), ["user: One?"], ""),
        (generation(KOOG), WITH_A_TOOL, ""),
        (asked(ONE, model="gemini-2.5-flash"), ["user: One?"], "no address for its provider"),
        (generation({"args": [], "kwargs": asked(ONE)}), ["user: One?"], ""),
    ],
)
def test_the_conversation_is_the_one_that_was_sent(tmp_path, logged, sent, named):
    said = read(tmp_path, [logged])
    assert in_brief(said) == sent
    assert named in " ".join(said.lost)


@pytest.mark.parametrize(
    ("logged", "cause"),
    [
        (asked({"role": "user", "utterance": "One?"}), "has no `content`"),
        (span({}, events=[{"name": "gen_ai.user.message"}]), "has no `content`"),
        (generation("<truncated due to size exceeding limit>"), "cut short"),
        (generation(json.dumps(HISTORY, indent=1)[:30]), "cut short"),
        (generation(str(asked(ONE))), "is not JSON"),
        (generation("One?", model="text-embedding-3-small"), "no chat"),
        ({"url": "/v1/embeddings", "body": {"model": "m", "input": "One?"}}, "no chat"),
    ],
)
def test_what_is_no_conversation_is_refused(tmp_path, logged, cause):
    with pytest.raises(InputError, match=f"log.json, record 1: .*{cause}"):
        read(tmp_path, [logged])


@pytest.mark.parametrize(
    ("output", "reply"),
    [([{"type": "text", "text": "1."}], "1."), ([{"choices": [{"delta": {"content": "1"}}]}], "")],
)
def test_blocks_or_chunks_are_not_taken_for_a_reply_in_json(tmp_path, output, reply):
    assert read(tmp_path, [generation([ONE], output=output)]).reply == reply


def test_a_tracers_marks_for_no_value_are_not_sent(tmp_path):
    given = {"seed": "", "max_tokens": -1, "stop_sequences": '{"arrayValue":{}}', "top_p": 1}
    settings = read(tmp_path, [generation([ONE], modelParameters=given)]).settings
    assert (settings["params"], settings["max_tokens"]) == ({"top_p": 1}, None)


def test_a_system_key_does_not_send_an_openai_model_to_anthropic(tmp_path):
    said = read(tmp_path, [asked(ONE, model="gpt-5", system="S")])
    assert (said.settings["runner"], said.system) == ("openai", "S")


def test_what_was_typed_while_claude_code_worked_is_sent(tmp_path):
    def attached(uuid, parent, **fields):
        return {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": fields}

    log = [
        traces.claude_line("u", None, "user", "One?"),
        attached("q", "u", type="queued_command", prompt="Two?"),
        attached("r", "q", type="todo_reminder"),
        traces.claude_line("a", "r", "assistant", "2.", "m1"),
    ]
    said = read(tmp_path, log)
    assert in_brief(said) == ["user: One?", "user: Two?"]
    assert "reminders and files" in said.lost[1]


@pytest.mark.parametrize(
    "arguments",
    [{"password": "made-up-1"}, {"newPassword": "made-up-1"}, {"http.api_key": ["made-up-1"]}],
)
def test_a_credential_in_a_replys_tool_call_is_masked(tmp_path, arguments):
    call = {"id": "c1", "function": {"name": "log_in", "arguments": json.dumps(arguments)}}
    said = read(tmp_path, [asked(ONE, response={"role": "assistant", "tool_calls": [call]})])
    assert said.reply == json.dumps({"tool": "log_in", "arguments": arguments}).replace(
        "made-up-1", MASK
    )
    assert "credential" in said.lost[0]


def test_a_listing_masks_a_credential_in_a_replys_tool_call(project):
    call = {"id": "c1", "function": {"name": "in", "arguments": '{"password": "made-up-1"}'}}
    logged = asked(ONE, response={"role": "assistant", "tool_calls": [call]})
    project.write("log.json", traces.lines([logged]))
    (record,) = project.json("capture", "log.json", "--list").json["records"]
    assert record["reply"] == json.dumps({"tool": "in", "arguments": {"password": MASK}})
