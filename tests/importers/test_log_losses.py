"""Logs that were refused, and parts of a call that were lost or doubled without a word."""

import json

import pytest

from tests.support import traces
from tests.support.agents import agent
from tests.support.provider import says
from tests.support.traces import FUNCTION, MESSAGES, gen_ai, open_inference, otlp, read, span
from workbench.common.errors import InputError
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.log import Log
from workbench.steps.recording import recording_text
from workbench.steps.step import Step
from workbench.wire.model import ToolCall

CALL = {"id": "c1", "name": "find", "arguments": {"id": 7}}
TURNS = [MESSAGES[1], {"role": "assistant", "content": "", "tool_calls": [CALL]}, MESSAGES[3]]


def every_call(folder, values):
    (folder / "log.json").write_text(traces.lines(values))
    with Log([folder / "log.json"]) as log:
        return [conversation_in(log, call) for call in log.calls()], log


def test_a_logged_stream_keeps_two_calls_that_have_no_index_or_id(tmp_path):
    calls = [{"function": {"name": x, "arguments": json.dumps({x: 1})}} for x in "ab"]
    chunks = [{"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls]
    chunks.append({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]})
    said = read(tmp_path, [{"request": traces.request(2), "response": chunks}])
    assert [(x.name, x.arguments) for x in said.answer.tool_calls] == [(x, {x: 1}) for x in "ab"]


@pytest.mark.parametrize(
    "item",
    [
        traces.run(4, run_type="LLM", inputs=traces.request(), outputs=traces.response()),
        traces.generation(4, type="generation"),
        span("s", open_inference(4) | {"openinference.span.kind": "llm"}),
    ],
)
def test_a_kind_of_call_is_known_in_either_case(tmp_path, item):
    said = read(tmp_path, [item])
    assert (said.turns, said.reply) == (TURNS, "So sorry.")


def inspect_log(**event):
    call = {"id": "c1", "function": "find", "arguments": {"id": 7}, "type": "function"}
    pool = [{"role": "system", "content": "attachment://a1"}, MESSAGES[1] | {"source": "input"}]
    pool += [
        MESSAGES[2] | {"content": "", "tool_calls": [call]},
        MESSAGES[3] | {"function": "find"},
    ]
    model = {"event": "model", "model": "openai/m", "tools": [FUNCTION], "tool_choice": "any"}
    model["config"] = {"temperature": 0.2, "stop_seqs": ["x"], "max_connections": 3}
    events = [
        model | {"input": pool[:2], "output": {"choices": [{"message": pool[2]}]}},
        model | {"input": [], "input_refs": [[0, 4]], "output": traces.response()} | event,
        {"event": "span_begin", "type": "scorers"},
        model | {"input": [{"role": "user", "content": "Grade."}], "output": traces.response()},
    ]
    sample = {"id": 1, "epoch": 1, "target": "", "messages": pool, "output": {}, "events": events}
    sample |= {"attachments": {"a1": "Be brief."}, "events_data": {"messages": pool}}
    sample["scores"] = {"match": {"value": "I"}}
    return {"version": 2, "eval": {"task": "t", "model": "openai/m"}, "samples": [sample]}


def test_inspects_log_gives_a_trace_for_each_sample_and_another_for_its_judge(project):
    (one, two, _), log = every_call(project.root, [inspect_log()])
    assert (log.traces, one.answer.tool_calls) == (2, (ToolCall("find", {"id": 7}, "c1"),))
    assert (two.system, two.turns, two.reply, two.lost) == ("Be brief.", TURNS, "So sorry.", [])
    params = {"temperature": 0.2, "stop": ["x"], "tools": [traces.TOOL], "tool_choice": "required"}
    assert (two.settings["model"], two.settings["params"]) == ("m", params)
    listed = project.json("capture", "log.json", "--list", "--where", "match=I").json
    assert len(listed["records"]) == 3
    assert read(project.root, inspect_log()["samples"], 2) == two
    sent = inspect_log(call={"request": traces.request() | {"seed": 5}})
    assert read(project.root, [sent], 2).settings["params"]["seed"] == 5


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (inspect_log(input_refs=[[0, 9]]), "`input_refs` name messages"),
        (inspect_log(tool_choice="attachment://gone"), "attachment that is not in the log"),
        (inspect_log() | {"samples": None}, "Inspect logged no sample"),
        ({"format": 1, "steps": [{"repeats": {"x": {"step": 4}}}]}, "log.json is not a recording"),
    ],
)
def test_a_log_that_lacks_a_part_says_which(tmp_path, log, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, [log], 2)


def test_a_shown_run_and_its_recording_are_logs(project, server):
    server.answer = lambda received: says(received, f"Reply {received.number}. " * 30)
    agent(project, "print(ask('Hello.', ask('Hello.'), 'Go on.'))")
    project.json("measure", "s.toml")
    project.json("capture", "--run", "R1", "--step", 2)
    recording = json.loads(next(project.root.glob("recordings/*.json")).read_text())
    for value in (project.json("show", "R1").json, recording):
        (one, two), log = every_call(project.root, [value])
        assert (log.traces, two.system, two.turns[1]["content"]) == (1, "Be brief.", one.reply)
        assert two.turns[-1]["content"] == "Go on." and two.reply.startswith("Reply")
    with pytest.raises(InputError, match="workbench show R12"):
        read(project.root, [project.json("show", "B1").json])


def test_a_step_that_is_kept_as_turns_keeps_a_providers_fields(tmp_path):
    turns = [TURNS[0], TURNS[1] | {"extra": {"reasoning_content": "Hm."}}, TURNS[2]]
    step = Step(1, "turns", {"system": "Be brief.", "turns": turns}, "So sorry.", seconds=0.0)
    said = read(tmp_path, [json.loads(recording_text([step]))])
    assert (said.system, said.turns, said.reply) == ("Be brief.", turns, "So sorry.")
    assert "holds only its conversation" in said.lost[0]


def test_a_parameter_with_a_dotted_name_is_kept_or_named(tmp_path):
    def with_request(request):
        nested = {"spanId": "s", "attributes": gen_ai(2) | {"gen_ai": {"request": request}}}
        said = read(tmp_path, [span("s", gen_ai(2) | traces.spread("gen_ai.request", request))])
        assert "new" in request or read(tmp_path, [nested]) == said
        return said

    said = with_request({"reasoning": {"level": "high"}})
    assert (said.settings["params"]["reasoning_effort"], said.lost) == ("high", [])
    for name in ("resp_1", "another"):
        assert with_request({"previous_response": {"id": name}}).losses[0].kind == "gap"
    assert "`n` is left out" in with_request({"choice": {"count": 3}}).lost[0]
    assert "`new.knob` is left out" in with_request({"new": {"knob": 3}}).lost[0]


def test_a_calls_signature_is_kept_and_a_texts_is_named(tmp_path):
    name = "llm.input_messages.2.message.tool_calls.0.tool_call.reasoning_signature"
    native = traces.as_gemini(4)
    native["input"]["contents"][1]["parts"][0]["thoughtSignature"] = "c2ln"
    native["input"]["contents"][1]["parts"].append({"text": "Hm.", "thoughtSignature": "dA"})
    for item in (span("s", open_inference(4) | {name: "c2ln"}), traces.generation(4, **native)):
        said = read(tmp_path, [item])
        extra = said.turns[1]["tool_calls"][0]["extra"]
        assert extra == {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    assert "In message 2, `thoughtSignature` is left out." in said.lost


def compacted(about, parent):
    def line(name, parent, role, time):
        message = {"id": name, "role": role, "content": name, "model": "claude-x"}
        ids = {"uuid": name, "parentUuid": parent, "sessionId": "s", "timestamp": time}
        return ids | {"type": role, "message": message}

    boundary = line("boundary", None, "system", 5) | {"message": None, "compactMetadata": about}
    return [
        line("old", None, "user", 1),
        line("older reply", "old", "assistant", 2),
        line("kept", "older reply", "user", 3),
        line("kept reply", "kept", "assistant", 4),
        boundary,
        line("summary", "boundary", "user", 6),
        line("new", parent, "user", 7),
        line("reply", "new", "assistant", 8),
    ]


@pytest.mark.parametrize("parent", ["summary", "kept reply"])
@pytest.mark.parametrize(
    ("key", "kept"),
    [
        ("preservedSegment", {"headUuid": "kept", "tailUuid": "kept reply"}),
        ("preservedMessages", {"uuids": ["kept", "kept reply"]}),
    ],
)
def test_turns_that_a_compaction_kept_follow_its_summary(tmp_path, key, kept, parent):
    lines = compacted({key: kept | {"anchorUuid": "summary"}}, parent)
    (_, before, after), _ = every_call(tmp_path, lines)
    assert [x["content"] for x in before.turns] == ["old", "older reply", "kept"]
    assert [x["content"] for x in after.turns] == ["summary", "kept", "kept reply", "new"]
    assert any("kept when it compacted" in x for x in read(tmp_path, lines[4:]).lost)


def test_a_call_that_two_libraries_logged_is_one_call(project):
    def calls(*values):
        return every_call(project.root, values)[0]

    def scope(name, attributes):
        return {"scope": {"name": name}, "spans": [span(name, attributes)]}

    poorer = {key: x for key, x in gen_ai(4).items() if "system" not in key}
    (said,) = calls(otlp([span("a", poorer), span("b", open_inference(4))]))
    assert said.system == "Be brief."
    assert "Left out 1 call" in project.run("capture", "log.json", "--list").err
    assert len(calls(scope("one", gen_ai(4)), scope("other", gen_ai(4)))) == 1
    proxy = traces.litellm(4) | {"trace_id": "own", "response": traces.response() | {"id": "r1"}}
    assert len(calls(proxy, span("a", gen_ai(4) | {"gen_ai.response.id": "r1"}))) == 1

    # These were really made twice.
    assert len(calls(span("a", gen_ai(4)), span("b", gen_ai(4)), span("c", open_inference(4)))) == 2
    for other in ({"llm.model_name": "n"}, {"llm.input_messages.0.message.content": "Be long."}):
        assert len(calls(span("a", gen_ai(4)), span("b", open_inference(4) | other))) == 2
    assert len(calls(span("a", gen_ai(4)), span("b", open_inference(4), trace="t2"))) == 2
