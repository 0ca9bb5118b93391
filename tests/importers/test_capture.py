"""`workbench capture`: a replay sends what was logged, or says what it does not."""

import base64
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.messages import message
from workbench.common.errors import InputError
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.log import Log
from workbench.investigation.capture.case import Wanted, as_scenario, run_as_case
from workbench.scenario.loading.load import load_scenario
from workbench.store import runs
from workbench.store.database import Store

PIXELS = base64.b64encode(b"\x89PNG pixels").decode()
SYSTEM = "\nGreet {{name}} or {{ name }}.\r\n---\n\n"
SCHEMA = {"type": "object", "properties": {"password": {"type": "string"}}, "required": []}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}}
OPENAI = {
    "model": "m",
    "max_tokens": 50,
    "temperature": 0.7,
    "tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}],
    "messages": [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": "\nWhere is {{name}}?\n"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": "Lost.\r\n"},
        {"role": "user", "content": [{"type": "text", "text": "And {{order}}?\u2028"}, IMAGE]},
    ],
}
USE = {"type": "tool_use", "id": "c1", "name": "find", "input": {"id": 7}}
ANTHROPIC = {
    "model": "m",
    "max_tokens": 50,
    "system": SYSTEM,
    "stop_sequences": ["\n\n"],
    "tools": [{"name": "find", "input_schema": SCHEMA}],
    "messages": [
        {"role": "user", "content": "Where is {{name}}?\n"},
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, USE]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "?"}]},
    ],
}
ASKED = {"role": "user", "content": "Hello"}
PLAIN = {"model": "m", "messages": [ASKED]}
SORRY = {"choices": [{"message": {"role": "assistant", "content": "So sorry."}}]}
LOGGED = {"request": PLAIN, "response": SORRY}
RULE = ("--not-contains", "sorry")


def capture(project, log, *flags):
    project.write("log.json", (log if isinstance(log, str) else json.dumps(log)).encode())
    to = () if "--into" in flags else ("--base-url", project.server.url)
    return project.json("capture", "log.json", *to, *flags)


def replayed(project, *flags, file="captured.toml"):
    assert project.json("measure", file, "--runs", 1, *flags).counts() == [1, 0, 0, 0]
    return {k: v for k, v in project.server.received[-1].body.items() if not k.startswith("stream")}


@pytest.mark.parametrize(
    ("body", "response", "example"),
    [
        (OPENAI, SORRY, "So sorry."),
        (
            ANTHROPIC,
            {"content": [{"type": "text", "text": "sorry"}, USE]},
            'sorry\n{"tool": "find", "arguments": {"id": 7}}',
        ),
    ],
)
def test_a_replay_sends_the_body_that_was_logged(project, server, body, response, example):
    server.answer = lambda got: message("fine") if got.path.endswith("/messages") else "fine"
    made = capture(project, {"request": body, "response": response}, *RULE).json
    assert made["not_carried"] == []
    assert (project.root / made["example"]).read_text() == example
    assert replayed(project) == body


@pytest.mark.parametrize(
    "log",
    [
        [LOGGED],
        {"data": [LOGGED]},
        {**PLAIN, "max_tokens": 200.0, "response": "So sorry."},
        {"custom_id": "1", "body": PLAIN, "response": {"status_code": 200, "body": SORRY}},
        {"requests": [{"params": PLAIN, "result": {"message": {"content": "So sorry."}}}]},
        {"request": {"body": json.dumps(PLAIN)}, "response": {"body": json.dumps(SORRY)}},
        {**PLAIN, "messages": [ASKED, SORRY["choices"][0]["message"]]},
        "\ufeff" + json.dumps(LOGGED, indent=2).replace("\n", "\r\n"),
        f'{{"level": "info"}}\n\n{json.dumps(LOGGED)}\n',
    ],
)
def test_the_usual_wrappers_give_the_same_case(project, log):
    capture(project, log, *RULE)
    scenario = load_scenario(project.root / "captured.toml")
    (case,) = scenario.cases
    assert (case.prompt, case.turns, scenario.arms["baseline"].settings.params) == ("Hello", (), {})
    assert case.graders[0].should_fail[0].read_text() == "So sorry."


def test_a_responses_request_is_replayed_as_it_was(project):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e30="}
    call = {"type": "function_call", "call_id": "c1", **CALL["function"]}
    result = {"type": "function_call_output", "call_id": "c1", "output": "Lost.\r\n"}
    body = {
        "model": "m",
        "instructions": SYSTEM,
        "input": [{"type": "message", **OPENAI["messages"][1]}, thought, call, result],
        "tools": [{"type": "function", **OPENAI["tools"][0]["function"]}],
        "reasoning": {"effort": "low"},
        "text": {"format": {"type": "json_schema", "name": "a", "schema": SCHEMA}},
        "max_output_tokens": 50,
        "store": True,
    }
    output = [{"type": "message", "content": [{"type": "output_text", "text": "sorry"}]}]
    made = capture(project, {"request": body, "response": {"output": output}}, *RULE).json
    assert made["example"] and made["not_carried"] == []
    project.run("measure", "captured.toml", "--runs", 1)
    sent = project.server.received[0]
    assert (sent.path, sent.body) == ("/v1/responses", body | {"stream": True})


def test_what_a_provider_wants_back_is_sent_back(project, server):
    signed = CALL | {"extra_content": {"google": {"thought_signature": "abc"}}}
    asking = {"role": "assistant", "content": None, "tool_calls": [signed]}
    body = PLAIN | {
        "messages": [ASKED, asking | {"reasoning_content": "Hm."}, OPENAI["messages"][3]]
    }
    capture(project, body, *RULE)
    assert replayed(project) == body
    server.answer = lambda got: message("fine")
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "abc"}
    failed = {"type": "tool_result", "tool_use_id": "c1", "content": "?", "is_error": True}
    turns = [
        {"role": "assistant", "content": [thought, USE]},
        {"role": "user", "content": [failed]},
    ]
    body = ANTHROPIC | {"messages": [ASKED, *turns]}
    capture(project, body, "-o", "b.toml", *RULE)
    assert replayed(project, file="b.toml") == body


def test_an_azure_url_keeps_its_version_and_nothing_else_of_its_query(project, server):
    path = "/openai/deployments/m/chat/completions?api-version=2024-10-21"
    project.write("log.json", json.dumps({"url": f"{server.origin}{path}&sig=s", **LOGGED}))
    (lost,) = project.json("capture", "log.json", *RULE).json["not_carried"]
    replayed(project)
    assert "query" in lost and server.received[0].path == path
    assert "`api-version`" in str(
        project.json("capture", "log.json", "--base-url", server.url).json
    )


def saying(*content, **keys):
    return {"messages": [{"role": "user", "content": list(content), **keys}]}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"tools": [{"enum": ["a", None]}]}, "null at `params.tools[1].enum[2]`"),
        ({"n": 3}, "`n` is left out"),
        ({"user": "ann@example.com", "tenant": 7}, "`user`, `tenant` are left out"),
        ({"model": None}, "names no model"),
        ({"system": "S", "messages": [ASKED, {"role": "assistant", "content": "{"}]}, "prefill"),
        ({"messages": [ASKED, {"role": "system", "content": "Late."}]}, "one system prompt"),
        (saying("a", name="ann"), "In message 1, `name` is left out"),
        (saying("a", "b"), "joined"),
        (saying("a", {"type": "document"}), "type `document`"),
        (saying({"type": "text", "text": "a", "cache_control": {"ttl": "1h"}}), "cache_control"),
        (saying("a", {"type": "image_url", "image_url": {"url": "cat.png"}}), "not in the log"),
        (saying("\ud83d"), "lone surrogate"),
    ],
)
def test_what_cannot_be_carried_over_is_said(project, change, said):
    (lost,) = capture(project, PLAIN | change).json["not_carried"]
    assert said in lost


def test_no_credential_is_written_or_shown(project, monkeypatch):
    keys = [f"made-up-key-{n}" for n in range(5)] + ["sk-" + "made-up" * 4]
    monkeypatch.setenv("SHOP_API_KEY", keys[0])
    body = saying(f"Use {keys[0]}, {keys[1]} or {keys[5]}.") | {"model": "m", "api_key": keys[2]}
    body["mcp_servers"] = [{"authorization_token": keys[3]}]
    url = f"{project.server.url}/chat/completions?key={keys[4]}".replace("//", f"//me:{keys[4]}@")
    request = {"url": url, "headers": {"Authorization": f"Bearer {keys[1]}"}, "body": body}
    project.write("log.json", json.dumps({"request": request, "response": f"It is {keys[1]}"}))
    printed = "".join(project.run("capture", "log.json", *x).out for x in ([], ["--list"]))
    (project.root / "log.json").unlink()
    kept = "".join(file.read_text() for file in project.root.rglob("*") if file.is_file())
    assert "made-up" not in printed + kept
    assert "credential" in printed and f'base_url = "{project.server.url}"' in kept


def test_with_no_rule_it_loads_and_says_what_to_do_before_anything_is_spent(project, server):
    assert "replace" in capture(project, LOGGED).json["next"][0]
    ran = project.run("measure", "captured.toml")
    assert (ran.code, server.received) == (2, [])
    assert "Replace this command with a rule" in ran.err
    capture(project, PLAIN, "-o", "bare.toml")
    assert project.json("measure", "bare.toml", "--runs", 1).counts() == [0, 0, 1, 0]


def test_a_chosen_record_is_added_to_a_scenario_that_keeps_its_own_variables(project):
    before = project.scenario("vars = { name = 'Ann' }").read_text()
    project.write("base.md", "Serve {{name}}.")
    log = [LOGGED, {"request": OPENAI, "response": SORRY}]
    refused = capture(project, log, "--into", "s.toml")
    assert refused.code == 2 and "1  m  Hello  →  So sorry." in refused.err
    made = capture(project, log, "--into", "s.toml", "--record", 2, *RULE).json
    assert "`system`" in made["not_carried"][0] and "params.tools" in str(made["not_carried"])
    assert (project.root / "s.toml").read_text().startswith(before)
    system, *turns = replayed(project, "--case", "captured", file="s.toml")["messages"]
    assert (system["content"], turns) == ("Serve Ann.", OPENAI["messages"][1:])


def test_a_stored_run_replays_as_it_was_sent(project):
    project.write("a.png", b"pixels")
    project.graded_by("min_length = 1", case="vars = { who = '{{x}}' }\nimages = 'a.png'")
    project.write("base.md", "Serve {{who}}.")
    first = replayed(project, file="s.toml")
    wanted = Wanted("kept", {"contains": "fine"}, good=True)
    run = runs.get(Store(project.root), 1)
    run_as_case(run, "c", wanted, load_scenario(project.root / "s.toml"))
    assert replayed(project, "--case", "kept", file="s.toml") == first


@pytest.mark.parametrize(
    ("log", "flags", "said"),
    [
        ("", (), "holds no request"),
        (f'{json.dumps(PLAIN)}\n{{"model": "m", "mess', (), "starts on line 2"),
        ("[" * 100_000, (), "too deep"),
        ({"messages": []}, (), "no message from a user"),
        ({"messages": [ASKED, {"role": "User"}]}, (), "not 'User'"),
        (PLAIN | {"top_p": float("nan")}, (), "record 1: `params.top_p` should be a finite"),
        (LOGGED, ("--record", 2), "holds 1 request"),
        (LOGGED, ("--not-contains", "absent"), "passes the bad reply"),
        (LOGGED, ("--good", *RULE), "fails the good reply"),
        (LOGGED, ("--matches", "("), "not a valid pattern"),
        (LOGGED, ("-o", "s.toml"), "not a new .toml file"),
        (LOGGED, ("--into", "s.toml", "--name", "clean"), "named `clean`"),
    ],
    ids=range(12),
)
def test_bad_input_is_named_and_changes_nothing(project, log, flags, said):
    before = project.scenario().read_text()
    ran = capture(project, log, *flags)
    assert ran.code == 2 and said in ran.err
    files = {file.name for file in project.root.rglob("*") if file.is_file()}
    assert files == {"s.toml", "base.md", "fix.md", "log.json"}
    assert (project.root / "s.toml").read_text() == before


def from_log(folder, entry):
    (folder / "log.json").write_text(json.dumps(entry))
    with Log([folder / "log.json"]) as log:
        said = conversation_in(log, next(log.calls()))
    said.settings["base_url"] = "http://127.0.0.1/v1"  # Free, so no price is looked up. Never sent.
    return load_scenario(as_scenario(said, Wanted(), folder / "s.toml", 1).scenario)


PIECES = ["{{", "}}", "{{a}}", "{{ a }}", "{{newline}}", "a_2", *"{a \n\r\0\"'\\\ufeff\x85é"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
WORDS = st.sampled_from(
    [
        "role",
        "user",
        "assistant",
        "tool",
        "system",
        "content",
        "type",
        "text",
        "tool_calls",
        "function",
        "name",
        "arguments",
        "id",
        "tool_use",
        "tool_result",
        "image",
        "image_url",
        "source",
        "input",
        "choices",
        "message",
        "model",
        "tools",
        "output",
    ]
)
ANY = st.recursive(
    st.none() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=6,
)
BLOCKS = st.lists(st.fixed_dictionaries({"type": WORDS}, optional={"text": ANY, "content": ANY}))
MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["user", "assistant", "tool", "system"])},
    optional={"content": ANY | BLOCKS, "tool_calls": ANY, "tool_call_id": ANY},
)
few = settings(max_examples=60, suppress_health_check=list(HealthCheck))


@few
@given(system=TEXTS, texts=st.lists(TEXTS, min_size=1, max_size=3))
def test_any_text_is_replayed_exactly(tmp_path_factory, system, texts):
    turns = [{"role": "user", "content": text} for text in texts]
    scenario = from_log(
        tmp_path_factory.mktemp("log"), PLAIN | {"system": system, "messages": turns}
    )
    request = scenario.request("baseline", scenario.cases[0])
    assert (request.system, list(request.turns)) == (system, turns)


@few
@given(st.sampled_from(["messages", "input"]), st.lists(MESSAGES, max_size=2), ANY, ANY)
def test_any_json_gives_a_scenario_or_a_message(tmp_path_factory, key, messages, tools, response):
    folder, body = tmp_path_factory.mktemp("log"), {"model": "m", key: [ASKED, *messages]}
    try:
        scenario = from_log(folder, {"request": body | {"tools": tools}, "response": response})
    except InputError:
        assert not (folder / "s.toml").exists()
    else:
        assert scenario.request("baseline", scenario.cases[0]).turns[0] == ASKED
