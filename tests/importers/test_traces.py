"""`capture` reads each tool's export of one trace as the same calls."""

import gzip
import io
import json
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import traces
from tests.support.messages import message
from tests.support.traces import EXPORTS, MESSAGES, lines, read
from workbench.common import limits
from workbench.common.errors import InputError
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.listing import summaries
from workbench.importers.logs.log import Log
from workbench.investigation.capture.case import Wanted, as_scenario

ASKS_FOR_THE_TOOL = '{"tool": "find", "arguments": {"id": 7}}'


def listed(project, values, *flags):
    project.write("log.json", lines(values))
    return project.json("capture", "log.json", "--list", *flags).json["records"]


def sent_by(project, *flags):
    url = ("--base-url", project.server.url)
    made = project.json("capture", "log.json", *flags, *url, "--not-contains", "sorry").json
    assert project.json("measure", made["scenario"], "--runs", 1).counts() == [1, 0, 0, 0]
    body = project.server.received[-1].body
    return made, {key: value for key, value in body.items() if not key.startswith("stream")}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_is_listed_by_step_and_replays_what_was_sent(project, name):
    first, second = listed(project, EXPORTS[name])
    assert (first["input"], first["reply"]) == ("Where is order 7?", ASKS_FOR_THE_TOOL)
    assert (second["model"], second["reply"]) == ("m", "So sorry.")
    if name not in ("batch", "any messages"):
        assert [(x["trace_id"], x["step"]) for x in (first, second)] == [("t1", 1), ("t1", 2)]
    made, sent = sent_by(project, "--record", 2)
    assert sent == traces.request()
    assert made["not_carried"] == []
    assert "defect_rate = 0.05" in (project.root / made["scenario"]).read_text()


def test_a_claude_code_request_is_rebuilt_along_its_own_branch(project, server):
    server.answer = lambda got: message("fine")
    found = listed(project, traces.claude_code())
    assert [(x["trace"], x["step"], x["input"]) for x in found] == [
        (1, 1, "Where is order 7?"),
        (1, 2, "of c2"),
        (2, 1, "Search."),
    ]
    made, sent = sent_by(project, "--trace", 1, "--step", 2)
    asking = [{"type": "text", "text": "Looking."}, traces.use("c1"), traces.use("c2")]
    assert [each["content"] for each in sent["messages"]] == [
        "Where is order 7?",
        asking,
        [traces.result("c1"), traces.result("c2")],
    ]
    assert "neither its system prompt" in made["not_carried"][0]


def test_a_claude_code_log_with_no_links_is_read_in_order(tmp_path):
    said = ["One?", "1.", "Two?", "2."]
    log = [
        traces.claude_line(text, None, *(("assistant", text, text) if n % 2 else ("user", text)))
        for n, text in enumerate(said)
    ]
    assert [turn["content"] for turn in read(tmp_path, log, 2).turns] == said[:3]


def test_a_call_that_two_libraries_traced_is_one_step_but_a_tools_own_call_is_another(project):
    spans = [
        traces.span("outer", traces.open_inference(2), 1),
        traces.span("between", {}, 2, "outer"),
        traces.span("inner", traces.gen_ai(2), 3, "between"),
        traces.span("tool", {"gen_ai.operation.name": "execute_tool"}, 4, "inner"),
        traces.span("its own", traces.gen_ai(4), 5, "tool"),
        traces.span("inner", traces.gen_ai(2), 0, trace="t2"),
    ]
    found = listed(project, [traces.otlp(spans), traces.otlp(spans[2:3])])
    assert [(x["trace_id"], x["step"]) for x in found] == [("t1", 1), ("t1", 2), ("t2", 1)]


def test_scores_belong_to_their_trace_or_to_one_step(project):
    scores = [each["scores"] for each in listed(project, EXPORTS["langfuse"])]
    assert scores == [{"tone": 0.5}, {"tone": 0.5, "right": 0}]
    assert listed(project, EXPORTS["langsmith"])[0]["scores"] == {"tone": 0.5}
    assert [x["step"] for x in listed(project, EXPORTS["langfuse"], "--where", "right<1")] == [2]


def test_litellm_sends_anthropic_what_it_would_have_and_nothing_about_the_user(tmp_path):
    payload = traces.litellm(4) | {"custom_llm_provider": "anthropic", "model": "claude-x"}
    payload["model_parameters"] |= {"stop": "END", "tool_choice": "required", "user": "ann@a.b"}
    said = read(tmp_path, [payload])
    tool = {"name": "find", "description": "Finds an order.", "input_schema": traces.SCHEMA}
    assert said.settings["runner"] == "anthropic"
    assert said.settings["params"] == {
        "temperature": 0.2,
        "tools": [tool],
        "tool_choice": {"type": "any"},
        "stop_sequences": ["END"],
    }


def test_a_langfuse_list_of_messages_is_no_responses_request(tmp_path):
    said = read(tmp_path, [{"model": "m", "input": MESSAGES[:4], "output": MESSAGES[4]}])
    assert (said.settings["api"], len(said.turns), said.reply) == (None, 3, "So sorry.")


def test_the_files_of_a_batch_are_joined_unless_that_would_be_a_guess(project):
    project.write("in.jsonl", lines(traces.batch()[:2]))
    project.write("out.jsonl", lines(traces.batch()[2:]))
    found = project.json("capture", "out.jsonl", "in.jsonl", "--list").json["records"]
    assert [each["reply"] for each in found] == [ASKS_FOR_THE_TOOL, "So sorry."]
    assert "input file too" in project.run("capture", "out.jsonl").err
    said = read(project.root, traces.batch() * 2)
    assert not said.reply and "more than once" in said.lost[0]


def without(attributes, *starts):
    return {key: value for key, value in attributes.items() if not key.startswith(starts)}


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        (without(traces.gen_ai(4), "gen_ai.system_i"), "no system prompt"),
        (without(traces.gen_ai(4), "gen_ai.request.model"), "names no model"),
        (without(traces.gen_ai(4), "gen_ai.tool"), "no tool's definition"),
        (without(traces.older_gen_ai(4), "gen_ai.prompt.1"), "are missing from the log"),
        (traces.gen_ai(4) | {"gen_ai.provider.name": "groq"}, "no address for its provider"),
    ],
)
def test_what_a_trace_lacks_is_named(tmp_path, attributes, said):
    (lost,) = read(tmp_path, [traces.span("s", attributes)]).lost
    assert said in lost


def zipped(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("log.json", data)
    return file.getvalue()


def one_span(attributes):
    return json.dumps(traces.otlp([traces.span("s", attributes)])).encode()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (zipped("{}"), "is a zip archive"),
        (gzip.compress(b"{}" * 99)[:-9], "cut or damaged gzip"),
        (b"id,input\n1,Hello\n", "is not JSON. Export"),
        (b'{}\n{"a": "caf\xe9"}\n', "not UTF-8 text, on line 2"),
        (json.dumps(traces.langfuse(), indent=1).encode()[:900], "it is cut short"),
        (one_span({"gen_ai.request.model": "m"}), "CAPTURE_MESSAGE_CONTENT"),
        (one_span({"gen_ai.input.messages": '[{"role": "us'}), "cut short by a limit"),
        (
            json.dumps(traces.litellm(2) | {"messages": "redacted-by-litellm"}).encode(),
            "not to log",
        ),
    ],
    ids=range(8),
)
def test_a_log_that_cannot_be_used_gets_its_true_cause(project, content, said):
    project.write("log.json", content)
    ran = project.run("capture", "log.json")
    assert ran.code == 2 and "log.json" in ran.err and said in ran.err


@pytest.mark.parametrize(
    "saved",
    [
        lambda values: gzip.compress(lines(values).encode()),
        lambda values: lines(values).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda values: "".join(
            json.dumps(x, indent=2, ensure_ascii=False) for x in values
        ).encode(),
        lambda values: json.dumps(values, ensure_ascii=False).encode("utf-8-sig"),
    ],
)
def test_a_log_reads_the_same_however_it_was_saved(project, saved):
    values = [{"note": "café ☕"}, *EXPORTS["litellm"]]
    expected = listed(project, values)
    project.write("log.json", saved(values))
    assert project.json("capture", "log.json", "--list").json["records"] == expected


def test_past_a_limit_a_log_is_refused(project, monkeypatch):
    monkeypatch.setattr(limits, "LOG_VALUE_BYTES", 2000)
    assert len(listed(project, [traces.request()] * 9)) == 9
    project.write("log.json", json.dumps([traces.request()] * 9, indent=1))
    assert "Export it as JSON Lines" in project.run("capture", "log.json").err
    monkeypatch.setattr(limits, "LOG_BYTES", 2000)
    project.write("log.json", gzip.compress(lines([traces.request()] * 9).encode()))
    assert "larger than the limit of 2,000 bytes" in project.run("capture", "log.json").err


EVERY = {**EXPORTS, "claude code": traces.claude_code()}
ODD = st.sampled_from(
    [
        *(None, True, -1, 1e400, 10**30, "", "x", "[", '{"a', '"', "\ud83d", "tool", "user", "²"),
        *([], [[]], [None], ["x"], [{}], [{"type": "text"}]),
        *({}, {"type": []}, {"role": "tool"}, {"0": 1}),
    ]
)
seeded = settings(max_examples=150, suppress_health_check=list(HealthCheck))


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def gives_cases_or_a_message(folder, content):
    (folder / "log.json").write_bytes(content)
    try:
        with Log([folder / "log.json"]) as log:
            json.dumps([each.brief for each in summaries(log, log.calls())], allow_nan=False)
            said = conversation_in(log, next(log.calls(log.size)))
    except InputError as error:
        assert "log.json" in str(error)
        return str(error)
    said.settings["base_url"] = "http://127.0.0.1/v1"  # Free, so no price is looked up. Never sent.
    as_scenario(said, Wanted(), folder / "s.toml", 1)
    return None


@seeded
@given(st.sampled_from(list(EVERY)), st.data())
def test_a_mangled_trace_gives_a_case_or_a_message(tmp_path_factory, name, data):
    values = json.loads(json.dumps(EVERY[name]))
    for _ in range(data.draw(st.integers(1, 3))):
        places = list(places_in(values))
        holder, key = places[data.draw(st.integers(0, len(places) - 1))]
        if isinstance(holder, dict) and data.draw(st.booleans()):
            del holder[key]
        else:
            holder[key] = json.loads(json.dumps(data.draw(ODD)))
    gives_cases_or_a_message(tmp_path_factory.mktemp("log"), lines(values).encode())


@settings(seeded, max_examples=80)
@given(st.sampled_from(list(EVERY)), st.sampled_from([None, 1]), st.data())
def test_a_cut_trace_is_refused_with_its_line(tmp_path_factory, name, indent, data):
    *whole, last = (json.dumps(each, indent=indent) + "\n" for each in EVERY[name])
    content = "".join(whole) + last[: data.draw(st.integers(1, len(last) - 2))]
    said = gives_cases_or_a_message(tmp_path_factory.mktemp("log"), content.encode())
    line = "".join(whole).count("\n") + 1
    assert f"starts on line {line} is not JSON" in said


def test_a_log_in_utf_16_is_refused_with_the_fix(tmp_path):
    (file := tmp_path / "log.jsonl").write_bytes('{"messages": []}'.encode("utf-16"))
    with pytest.raises(InputError, match=r"not UTF-8 text, on line 1\. Export it as JSON in UTF-8"):
        Log([file])
