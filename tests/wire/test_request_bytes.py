"""A request keeps the bytes that it was released with: a provider's cache and replies rest on them.

requests.json holds, for each scenario here, the path, the headers and the body of every request.
"""

import json
from pathlib import Path

import pytest

from tests.runners.conftest import ask  # noqa: F401
from tests.support.agents import agent
from tests.support.provider import says, tool_results
from tests.support.server import PRICE, refusal

RELEASED = Path(__file__).with_name("requests.json")
KEY = "sk-made-up-0123456789abcdef"
APIS = {"chat": "", "responses": "api = 'responses'", "messages": "runner = 'anthropic'"}
TOOL = """
[[tool]]
name = "lookup"
description = "Finds an order."
parameters = { type = "object", properties = { id = { type = "string" } } }
result = "shipped"
"""
TURNS = """turns = [
  { role = "user", content = "Où est A1?" },
  { role = "assistant", content = "Looking.", extra = { EXTRA }, tool_calls = [
    { id = "c1", name = "lookup", arguments = { id = "é" }, extra = { thought_signature = "s" } },
    { id = "c2", name = "lookup", arguments = {} },
  ] },
  { role = "tool", tool_call_id = "c1", content = "lost", extra = { is_error = true } },
  { role = "tool", tool_call_id = "c2", content = "" },
  { role = "assistant", content = "It is lost." },
]""".replace(
    "EXTRA",
    'reasoning_content = "Hm.", phase = "commentary", own = 1, '
    'thinking_blocks = [{ type = "thinking", thinking = "Hm.", signature = "s" }], '
    'reasoning_items = [{ type = "reasoning", id = "r1" }]',
)
PARAMS = """[params]
temperature = 0.5
reasoning_effort = "low"
response_format = { type = "json_schema", json_schema = { name = "n", schema = {} } }
tool_choice = { type = "function", function = { name = "f" } }
tools = [{ type = "function", function = { name = "f" } }]
"""
CONTAINS = "graders = [{ contains = 'x' }]"
# The keys of the arm, and of the case.
DIRECT = {
    "plain": ("", CONTAINS),
    "priced": (f"{PRICE}\napi_key_env = 'MY_KEY'\nheaders = {{ x-team = 'a' }}", CONTAINS),
    "bearer": (f"{PRICE}\napi_key_env = 'MY_KEY'\nauth = 'bearer'\nmax_tokens = 50", CONTAINS),
    "params": (PARAMS, CONTAINS),
    "turns and an image": ("", f"images = ['a.png']\n{TURNS}\n{CONTAINS}"),
    "tools and follow-ups": (TOOL, f"images = ['a.png']\nfollow_ups = ['Sure?']\n{CONTAINS}"),
}
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Où?"}]
# The path, the body and the gateway's runner.
PROGRAMS = {
    "chat": ("/chat/completions", {"messages": MESSAGES}, "openai"),
    "responses": ("/responses", {"instructions": "Be brief.", "input": "Où?"}, "openai"),
    "messages": (
        "/messages?beta=true",
        {"system": [{"type": "text", "text": "Be brief."}], "messages": MESSAGES[1:]},
        "anthropic",
    ),
}
GATEWAYS = {
    "plain": "",
    "changed": "model = 'other'\nmax_tokens = 7\nparams = { top_p = 0.5 }\napi_key_env = 'MY_KEY'\n"
    "replace = [{ old = 'brief', new = 'long' }]",
}
OF_THE_CLIENT = ("host", "accept-encoding", "user-agent")


@pytest.fixture(autouse=True)
def _a_model_that_looks_up(server, monkeypatch):
    def answer(received):
        is_due = "lookup" in str(received.body.get("tools")) and not tool_results(received)
        return says(received, "Fine.", "lookup" if is_due else None, id="A1")

    monkeypatch.setenv("MY_KEY", KEY)
    server.answer = answer


def check(server, name):
    sent = [
        {
            "path": each.path,
            "headers": {k: v for k, v in each.headers.items() if k not in OF_THE_CLIENT},
            "body": each.raw.decode(),
        }
        for each in server.received
    ]
    assert sent
    assert sent == json.loads(RELEASED.read_text())[name]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("name", DIRECT)
def test_a_runner_s_requests_keep_their_bytes(project, server, api, name):
    keys, case = DIRECT[name]
    project.write("a.png", b"\x89PNG\r\n\x1a\n0000")
    head = f"runs = 1\nbudget_usd = 50\n{APIS[api]}\n{keys}"
    project.scenario(head, f"[[case]]\nname = 'c'\nprompt = 'Écris.'\n{case}")
    project.run("measure", "s.toml")
    check(server, f"{api}: {name}")


@pytest.mark.parametrize("api", APIS)
def test_a_request_with_a_schema_keeps_its_bytes(ask, server, api):  # noqa: F811
    ask(refusal(500), APIS[api], reply_schema={"type": "object"})
    check(server, f"{api}: schema")


@pytest.mark.parametrize("api", PROGRAMS)
@pytest.mark.parametrize("name", GATEWAYS)
def test_the_gateway_s_requests_keep_their_bytes(project, server, api, name):
    path, body, runner = PROGRAMS[api]
    code = f"for on in False, True: post({{'model': 'm', **{body}, 'stream': on}}, {path!r}).read()"
    keys = "runs = 1\nbudget_runs = 1\nmax_run_usd = 5"
    agent(project, code, keys, f"runner = '{runner}'\n{GATEWAYS[name]}")
    project.json("measure", "s.toml")
    check(server, f"gateway, {api}: {name}")
