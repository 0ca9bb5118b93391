"""Bills that are more than a call's plain tokens: each is reserved for and charged, or refused."""

# ruff: noqa: F811
import ssl
import sys
import threading

import pytest
import trustme

from tests.runners.test_billing import answer, measure  # noqa: F401
from tests.runners.test_claude import claude  # noqa: F401
from tests.support.agents import agent, errors
from tests.support.messages import message
from tests.support.project import NO_BAD
from tests.support.provider import says
from tests.support.server import PRICE, Raw, Server, chat, json_answer, sse

SONNET = "runner = 'anthropic'\nmodel = 'claude-sonnet-5'\nmax_tokens = 100\n"
# A prompt that has as many tokens as bytes, so that a reservation has nothing to spare.
TOKENS = 100_000
ONCE = "runs = 1\nbudget_usd = 9\n"
ASKS = """
    import json, os, urllib.request as web
    body = json.dumps({"model": "claude-sonnet-5", "max_tokens": 200, "messages": []}).encode()
    key = {"x-api-key": os.environ["ANTHROPIC_API_KEY"]}
    web.urlopen(web.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, key)).read()
"""


@pytest.fixture
def long_prompt(project):
    project.write("long.md", "x" * TOKENS)
    return "system = ['long.md']\n"


def whole_message(**usage):
    said = {"content": [{"type": "text", "text": "fine"}], "stop_reason": "end_turn"}
    return json_answer({"type": "message", **said, "usage": usage})


def charged(ran):
    """The cost, if all of it is confirmed and no bill passed its reservation."""
    assert ran.json["unconfirmed_usd"] == 0
    assert "billed_above_worst_case" not in [each["kind"] for each in ran.json["doubts"]]
    return ran.json["cost_usd"]


def test_a_compaction_is_reserved_and_summed(measure, long_prompt):
    reply = {"input_tokens": 4000, "output_tokens": 100}
    summary = {"type": "compaction", "input_tokens": TOKENS, "output_tokens": 4000}
    passes = [summary | {"cache_creation": None}, {"type": "message", **reply}]
    keys = f"{SONNET}{long_prompt}runs = 20\nbudget_usd = 2\n"
    keys += "params.context_management.edits = [{ type = 'compact_20260112' }]"
    ran = measure(keys, whole_message(**reply, iterations=passes))
    assert ran.json["stop"] == "budget"
    assert 1 < charged(ran) == pytest.approx(0.249 * ran.json["runs"]) and charged(ran) <= 2


@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [("", "us", 0.2211), ("us", None, 0.2211), ("", "global", 0.201), ("", "not_available", 0.201)],
)
def test_a_region_is_reserved_and_charged(measure, long_prompt, asked, served, cost):
    keys = SONNET + long_prompt + ONCE + (asked and f"params.inference_geo = '{asked}'")
    usage = {"input_tokens": TOKENS, "output_tokens": 100, "inference_geo": served}
    assert charged(measure(keys, message("fine", usage=usage))) == cost


def test_a_region_is_reserved_on_top_of_a_cache_write(measure, long_prompt):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": TOKENS, "output_tokens": 100}
    reply = whole_message(**usage, inference_geo="us")
    assert charged(measure(SONNET + long_prompt + ONCE, reply)) == 0.2761


@pytest.mark.parametrize("price", ["", "price = { input = 5, output = 30 }"], ids=["listed", "own"])
@pytest.mark.parametrize(("ttl", "cost"), [("30m", 0.625), ("12h", 1)])
def test_openais_cache_writes_are_reserved_and_charged(measure, long_prompt, price, ttl, cost):
    written = {f"ttl_{ttl}_tokens": TOKENS}
    details = {"cache_write_tokens": TOKENS, "cache_write_tokens_details": written}
    usage = {"input_tokens": TOKENS, "output_tokens": 0, "input_tokens_details": details}
    said = {"type": "message", "content": [{"type": "output_text", "text": "fine"}]}
    keys = f"model = 'gpt-5.6'\napi = 'responses'\nmax_tokens = 1\n{long_prompt}{ONCE}{price}\n"
    keys += f"params.prompt_cache_options.ttl = '{ttl}'"
    assert charged(measure(keys, json_answer({"output": [said], "usage": usage}))) == cost


def test_deepseeks_cache_hits_are_charged_as_such(project, server):
    usage = {"prompt_tokens": 100, "completion_tokens": 0}
    usage |= {"prompt_cache_hit_tokens": 90, "prompt_cache_miss_tokens": 10}
    server.answer = lambda _: answer(usage)
    project.scenario(f"{ONCE}price = {{ input = 1000, cache_read = 100, output = 0 }}")
    assert charged(project.json("measure", "s.toml")) == 0.019


@pytest.mark.parametrize("through_gateway", [False, True])
def test_an_unknown_count_is_charged_at_the_reservation_and_named(project, server, through_gateway):
    usage = {"prompt_tokens": 5, "completion_tokens": 10, "searches": 2, "zero": 0, "time": 0.2}
    choice = {"message": {"content": "fine"}, "finish_reason": "stop"}
    server.answer = lambda _: json_answer({"choices": [choice], "usage": usage})
    if through_gateway:
        agent(project, "print(ask('a', max_tokens=50))")
    else:
        project.scenario(f"{ONCE}max_tokens = 50\n{PRICE}")
    ran = project.json("measure", "s.toml")
    assert ran.counts() == [1, 0, 0, 0]
    assert ran.json["cost_usd"] == ran.json["unconfirmed_usd"] == 0.05
    assert "counted `searches`, for which" in " ".join(ran.json["warnings"])


def test_fallbacks_are_refused_unless_the_server_is_free(project, server):
    server.answer = lambda received: says(received, "fine")
    keys = f"runner = 'anthropic'\n{ONCE}params.fallbacks = [{{ model = 'claude-opus-4-8' }}]\n"
    project.scenario(keys + PRICE)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and "`fallbacks`" in ran.err
    project.scenario(keys + "price = { input = 0, output = 0 }")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]


def test_the_gateway_refuses_its_own_params_before_any_run(project):
    agent(project, "ask('a')", gateway="params.multi_agent.enabled = true")
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "`multi_agent`" in ran.err


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("ask('a', from_next_year={})", "uses `from_next_year`"),
        ("ask([{'type': 'video_url'}], max_tokens=9)", "`video_url`, whose tokens cannot be"),
    ],
)
def test_the_gateway_names_what_it_cannot_bound(project, server, call, said):
    agent(project, call, "runs = 1\nbudget_runs = 1", price="price = { input = 2, output = 2 }")
    project.json("measure", "s.toml")
    assert said in errors(project)[0] and not server.received


@pytest.mark.parametrize(
    ("keys", "runs"),
    [
        ("model = 'gpt-4o'\nbudget_usd = 1", False),
        ("model = 'anthropic/claude-sonnet-5'\nbudget_usd = 1", False),
        ("model = 'gpt-4o'\nbudget_usd = 1\nprice = { input = 0, output = 0 }", True),
        ("model = 'gpt-oss-20b'\nbudget_usd = 1", True),
        ("model = 'gpt-4o'", True),
    ],
)
def test_a_paid_model_on_loopback_needs_a_price_under_a_cap(project, server, keys, runs):
    project.write("s.toml", f"base_url = '{server.url}'\nruns = 1\n{keys}\n{NO_BAD}")
    ran = project.run("measure", "s.toml")
    assert (len(server.received), "with zeros if it is free" in ran.err) == (runs, not runs)


def test_the_investigations_cap_asks_for_it_too_and_stored_runs_can_be_regraded(project, server):
    project.write("s.toml", f"base_url = '{server.url}'\nruns = 1\nmodel = 'gpt-4o'\n{NO_BAD}")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    project.write("notebook.toml", "budget_usd = 1\n")
    assert "`gpt-4o` is a paid model" in project.run("measure", "s.toml").err
    assert project.json("regrade", "s.toml").counts() == [1, 0, 0, 0]
    assert len(server.received) == 1


def test_a_paid_model_that_a_program_asks_for_needs_a_price(project, server):
    agent(project, "ask('a', model='gpt-4o')", price="")
    project.json("measure", "s.toml")
    assert "`gpt-4o` is a paid model" in errors(project)[0] and not server.received


def test_reasoning_beyond_the_limit_is_found_by_one_call_alone(project, server):
    usage = {"prompt_tokens": 5, "completion_tokens": 10, "total_tokens": 85}
    server.answer = lambda _: chat("fine", usage=usage, delay=0.05)
    keys = f"model = 'grok-4'\nmax_tokens = 10\nbudget_usd = 0.25\nruns = 8\n{PRICE}"
    project.write("s.toml", f"base_url = '{server.url}'\nconcurrency = 8\n{keys}\n{NO_BAD}")
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], ran.json["cost_usd"], server.most_in_flight) == ("budget", 0.16, 1)


@pytest.mark.parametrize(("model", "alone"), [("grok-4", True), ("gpt-4o", False), ("m", False)])
def test_only_a_first_call_to_an_unknown_provider_goes_alone(project, server, model, alone):
    together = threading.Barrier(2 if alone else 3)

    def reply(received):
        is_alone = alone and received is server.received[0]
        return chat("fine", wait_for=None if is_alone else together)

    server.answer = reply
    keys = f"model = '{model}'\nmax_tokens = 10\nbudget_usd = 1\nruns = 3\nconcurrency = 3\n{PRICE}"
    project.write("s.toml", f"base_url = '{server.url}'\n{keys}\n{NO_BAD}")
    project.json("measure", "s.toml")
    assert server.most_in_flight == (2 if alone else 3)


def test_the_gateway_trusts_the_certificates_that_claude_code_does(claude, project, monkeypatch):
    issuer, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1").configure_cert(tls)
    secure = Server(lambda _: message("fine"), tls=tls)
    bundle = project.write("ca.pem", issuer.cert_pem.bytes())
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(bundle))
    project.write("bin/ask.py", ASKS)
    script = project.root / "bin/claude"
    script.write_text(
        script.read_text().replace("cat out;", f"{sys.executable} -S ask.py; cat out;")
    )
    try:
        ran = claude.measure(f'base_url = "{secure.origin}"')
    finally:
        secure.close()
    assert (ran.counts(), len(secure.received)) == ([1, 0, 0, 0], 1)
    assert f"ANTHROPIC_BASE_URL={secure.origin}" not in claude.noted("env")


def test_groqs_own_place_for_usage_is_read(project, server):
    choice = {"delta": {"content": "fine"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 5, "completion_tokens": 2, "queue_time": 0}
    server.answer = lambda _: Raw(
        sse({"choices": [choice], "x_groq": {"usage": usage}}) + b"data: [DONE]\n\n"
    )
    project.scenario("runs = 1\nbudget_usd = 1\nprice = { input = 0, output = 100 }")
    ran = project.json("measure", "s.toml")
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (0.0002, 0)
