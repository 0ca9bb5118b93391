"""The anthropic runner, against a mock of the documented Messages API."""

import json

import pytest

from tests.support.messages import api_error, events, in_turn, message, thinking, tool_use
from tests.support.server import Raw, json_answer

PRICED = "price = { input = 1, output = 10, cache_read = 0.1 }"
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


def measure(project, keys=PRICED):
    project.scenario(f'runner = "anthropic"\nruns = 1\nbudget_runs = 1\nbudget_usd = 1\n{keys}')
    return project.json("measure", "s.toml")


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/messages"])
def test_a_request_holds_only_what_the_user_set(project, server, monkeypatch, path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-for-this-endpoint")
    server.answer, server.url = lambda _: message("fine"), server.origin + path
    assert measure(project).counts() == [1, 0, 0, 0]
    (got,) = server.received
    assert (got.path, got.headers["anthropic-version"]) == ("/v1/messages", "2023-06-01")
    assert "x-api-key" not in got.headers
    assert got.body == {
        "model": "m",
        "max_tokens": 4096,
        "system": "You write.",
        "messages": [{"role": "user", "content": "Write."}],
        "stream": True,
    }


def test_the_named_key_and_params_are_sent(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "secret-key")
    server.answer = lambda _: message("fine")
    measure(project, f'{PRICED}\napi_key_env = "MY_KEY"\nparams = {{ top_k = 5 }}')
    (got,) = server.received
    assert (got.headers["x-api-key"], got.body["top_k"]) == ("secret-key", 5)


@pytest.mark.parametrize(
    ("cached", "cost"),
    [
        ({"cache_read_input_tokens": 900}, 0.00029),
        ({"cache_creation_input_tokens": 800, "cache_creation": None}, 0.0012),
        (
            {
                "cache_creation_input_tokens": 800,
                "cache_creation": {"ephemeral_1h_input_tokens": 400},
            },
            0.0015,
        ),
    ],
)
def test_cached_tokens_have_their_own_prices(project, server, cached, cost):
    server.answer = lambda _: message(
        "ok", usage={"input_tokens": 100, "output_tokens": 10} | cached
    )
    spend = measure(project).json
    assert (spend["cost_usd"], spend["unconfirmed_usd"]) == (cost, 0)


def test_a_listed_model_needs_no_price(project):
    case = '[[case]]\nname = "c"\nprompt = "Hi"\ngraders = [{ contains = "x" }]'
    for model, code in (("claude-sonnet-5", 0), ("claude-unheard-of", 2)):
        project.write("s.toml", f'runner = "anthropic"\nmodel = "{model}"\nbudget_usd = 1\n{case}')
        assert project.run("plan", "s.toml").code == code


def test_thinking_is_kept_apart_and_a_tool_call_is_graded_as_json(project, server):
    server.answer = lambda _: message(thinking("bad idea"), "a\u2028b", tool_use("cut", at=3))
    assert measure(project).counts() == [1, 0, 0, 0]
    ((reply, details),) = project.rows("SELECT reply, details FROM run")
    assert reply == 'a\u2028b\n{"tool": "cut", "arguments": {"at": 3}}'
    assert json.loads(details)["transcript"] == [{"type": "thinking", "text": "bad idea"}]


WHOLE = {
    "type": "message",
    "content": [{"type": "text", "text": "fine"}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 1000, "output_tokens": 200},
}
BEGUN = message("fine").body[0]


@pytest.mark.parametrize(
    ("answer", "counts", "cut", "confirmed"),
    [
        (json_answer(WHOLE), [1, 0, 0, 0], 0, True),
        (message("fine", stop="max_tokens"), [0, 0, 1, 0], 1, True),
        (message(stop="refusal"), [0, 0, 1, 0], 1, True),
        (message("fine", stop="schema_enforcement_failed"), [0, 0, 0, 1], 0, True),
        (message("fine", usage=None), [1, 0, 0, 0], 0, False),
        (message("ok", usage={"input_tokens": -5, "output_tokens": 9}), [1, 0, 0, 0], 0, False),
        (Raw(BEGUN), [0, 0, 0, 1], 0, False),
        (Raw(BEGUN + events(OVERLOADED)), [0, 0, 0, 1], 0, False),
        (json_answer({"choices": []}), [0, 0, 0, 1], 0, False),
    ],
)
def test_each_ending_has_its_outcome_and_cost(project, server, answer, counts, cut, confirmed):
    server.answer = lambda _: answer
    ran = measure(project)
    assert (ran.counts(), ran.arm()["cut"]) == (counts, cut)
    if confirmed:
        assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (0.003, 0)
    else:
        assert ran.json["cost_usd"] == ran.json["unconfirmed_usd"] > 0.04


def test_an_overloaded_api_is_tried_again_at_no_cost(project, server):
    busy = json_answer(OVERLOADED, 529, {"retry-after-ms": "1"})
    server.answer = in_turn(busy, message("fine"))
    ran = measure(project)
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.003)


def test_an_empty_account_stops_the_batch_at_once(project, server):
    server.answer = lambda _: api_error(400, "invalid_request_error", "credit balance is too low")
    project.scenario('runner = "anthropic"\nconcurrency = 1')
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], len(server.received)) == ("errors", 1)
    assert "out of credit" in ran.json["why_stopped"]
