"""`api = "responses"`. Requests are checked against the types of the `openai` package."""

import json

import pytest

from tests.support.agents import errors
from tests.support.messages import events, in_turn
from tests.support.provider import says
from tests.support.server import PRICE, Raw, refusal
from tests.support.shapes import check_responses_request
from workbench.wire.model import Usage

API = 'api = "responses"\n'
KEYS = f"{API}runs = 1\nbudget_runs = 1\nbudget_usd = 1\nmax_tokens = 20\n{PRICE}\n"
TOOL = '[[tool]]\nname = "lookup"\nresult = "shipped"\n'
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
    "output_tokens": 10,
    "output_tokens_details": {"reasoning_tokens": 7},
    "total_tokens": 110,
}
SUMMARY = [{"type": "summary_text", "text": "It is bad."}]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "lookup", "arguments": "{}"}


def said(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    head = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
    return {**head, "content": content, **more}


def answer(*output, status="completed", **more):
    parts = [part for item in output for part in item.get("content", ()) if "text" in part]
    deltas = [{"type": "response.output_text.delta", "delta": part["text"]} for part in parts]
    response = {"model": "m", "status": status, "output": output, "usage": USAGE, **more}
    return Raw(events(*deltas, {"type": f"response.{status}", "response": response}))


def test_a_request_has_the_shape_that_the_sdk_declares(project, server):
    server.answer = lambda received: says(received, "Fine.")
    project.write("a.png", b"\x89PNG\r\n\x1a\n")
    case = """images = ["a.png"]
    turns = [
      { role = "user", content = "Where is it?" },
      { role = "assistant", content = "Looking.", tool_calls = [{ id = "1", name = "lookup" }] },
      { role = "tool", tool_call_id = "1", content = "Lost." },
    ]"""
    params = 'params = { reasoning = { effort = "low" } }'
    project.graded_by('equals = "Fine."', keys=KEYS + params, case=case)
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.01)
    (sent,) = server.received
    check_responses_request(sent.body)
    assert (sent.path, sent.body["instructions"]) == ("/v1/responses", "You write.")
    assert (sent.body["max_output_tokens"], sent.body["store"]) == (20, False)
    kinds = ["message", "message", "function_call", "function_call_output", "message"]
    assert [item["type"] for item in sent.body["input"]] == kinds
    assert sent.body["input"][-1]["content"][1]["image_url"].startswith("data:image/png")


def test_params_for_chat_completions_are_moved_to_their_places(ask, server):
    params = """[params]
    reasoning_effort = "high"
    reasoning = { summary = "auto" }
    response_format = { type = "json_schema", json_schema = { name = "n", schema = {} } }
    tools = [{ type = "function", function = { name = "f" } }]
    tool_choice = { type = "function", function = { name = "f" } }
    """
    ask(answer(said("ok")), API + params)
    body = server.received[0].body
    check_responses_request(body)
    assert body["reasoning"] == {"effort": "high", "summary": "auto"}
    assert body["text"] == {"format": {"type": "json_schema", "name": "n", "schema": {}}}
    assert (body["tools"][0]["strict"], body["tool_choice"]["name"]) == (False, "f")


def test_reasoning_commentary_and_the_providers_own_calls_are_not_graded(ask):
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    final = said("Fine.", phase="final_answer")
    reply, error = ask(answer(REASONING, said("Hm.", phase="commentary"), search, final), API)
    assert (reply.text, reply.thinking, error) == ("Fine.", "It is bad.\nHm.", None)
    assert reply.usage == Usage(input=40, output=10, cache_read=60)


def test_a_cut_a_refusal_and_a_failure_are_told_apart(ask):
    cut = answer(REASONING, status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert ask(cut, API)[0].cut
    declined = said("") | {"content": [{"type": "refusal", "refusal": "No."}]}
    reply, _ = ask(answer(declined), API)
    assert (reply.refused, reply.text) == (True, "No.")
    failed = answer(status="failed", error={"code": "server_error", "message": "Oops"})
    assert ask(failed, API)[1].retry
    unfinished = Raw(events({"type": "response.output_text.delta", "delta": "I am"}))
    assert "before the reply was finished" in ask(unfinished, API)[1].message


def test_a_tool_loop_and_a_follow_up_send_the_reasoning_back(project, server):
    first = said("Shipped.", phase="final_answer")
    server.answer = in_turn(answer(REASONING, CALL), answer(first), answer(said("Monday.")))
    graders = ('equals = "Monday."', 'calls = "lookup"')
    project.graded_by(*graders, keys=KEYS + TOOL, case='follow_ups = ["When?"]')
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.03)
    for received in server.received:
        check_responses_request(received.body)
    result = {"type": "function_call_output", "call_id": "c1", "output": "shipped"}
    assert server.received[2].body["input"][1:-1] == [REASONING, CALL, result, first]


def test_reasoning_that_is_only_an_id_is_not_sent_back(project, server):
    bare = {"type": "reasoning", "id": "rs_1", "summary": []}
    server.answer = in_turn(answer(bare, CALL), answer(said("Done.")))
    project.graded_by('equals = "Done."', keys=KEYS + TOOL)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert "rs_1" not in (sent := json.dumps(server.received[1].body)) and "fc_1" not in sent


def test_a_judge_can_use_it(project, server):
    def judged(received):
        verdict = "fail" if "rude" in str(received.body["input"]) else "pass"
        return says(received, json.dumps({"reason": "So.", "verdict": verdict}))

    server.answer = lambda x: judged(x) if x.path.endswith("responses") else "Hello."
    project.write("tone.md", "Be kind.")
    project.write("tone.fixtures/pass/a.md", "kind")
    project.write("tone.fixtures/fail/a.md", "rude")
    project.graded_by(f'judge = "tone.md", model = "j", base_url = "{server.url}", {API.strip()}')
    assert project.json("calibrate", "s.toml").json["failed"] is False
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    check_responses_request(server.received[0].body)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("params = { max_output_tokens = 9 }", "set `max_tokens`"),
        ('params = { previous_response_id = "r" }', "the cap cannot allow"),
        ('params = { reasoning_effort = "low", reasoning = { effort = "high" } }', "Keep one"),
        ('runner = "anthropic"', "does not use `api`"),
    ],
)
def test_what_cannot_work_is_refused_before_spending(project, server, keys, said):
    project.scenario(KEYS + keys)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and said in ran.err


def test_a_model_that_refuses_tools_in_chat_completions_gets_advice(project, server):
    message = "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
    server.answer = lambda _: refusal(400, message=message, param="reasoning_effort")
    project.graded_by('contains = "x"', keys=KEYS.removeprefix(API) + TOOL)
    project.json("measure", "s.toml")
    assert 'Set `api = "responses"`' in errors(project)[0]
