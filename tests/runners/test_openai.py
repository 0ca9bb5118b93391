"""The `openai` runner, against each server's habits. tests/wire/llama-server holds recordings."""

import asyncio
from pathlib import Path

import pytest

from tests.support.project import until
from tests.support.server import PRICE, Raw, chat, json_answer, refusal, sse
from workbench.runners.api import http
from workbench.runners.base import Call, Reply, RunError
from workbench.runners.openai import OpenAIRunner
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request
from workbench.scenario.settings import TAKEN_AS_FREE, OpenAISettings
from workbench.wire.providers import OPENAI

WIRE = Path(__file__).parents[1] / "wire/llama-server"
ONE = f"runs = 1\nbudget_usd = 1\nmax_tokens = 300\n{PRICE}"
DONE = b"data: [DONE]\n\n"
USAGE = {"prompt_tokens": 5, "completion_tokens": 7}


def recorded(name, status=200):
    kind = "text/event-stream" if name.endswith(".sse") else "application/json; charset=utf-8"
    return Raw((WIRE / name).read_bytes(), status, {"content-type": kind})


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


@pytest.fixture
def one_run(project, server):
    def run(answer, keys=ONE):
        server.answer = answer if callable(answer) else lambda _: answer
        project.scenario(keys)
        return project.json("measure", "s.toml")

    return run


WHOLE = {
    "llama.cpp": (recorded("stream.sse"), "Answer briefly: Red.", 0.006),
    "llama.cpp, no usage": (recorded("stream_without_usage.sse"), "Answer briefly: Red.", 0.3),
    "llama.cpp, not streamed": (recorded("not_streamed.json"), "1. Green", 0.004),
    "Ollama's reasoning": (
        Raw(sse(delta(reasoning="bad"), delta("stop", content="ok"), {"usage": USAGE}) + DONE),
        "ok",
        0.007,
    ),
    "vLLM's running totals": (
        Raw(
            sse(
                delta(content="o") | {"usage": USAGE | {"completion_tokens": 1}},
                delta("stop", content="k") | {"usage": USAGE},
            )
        ),
        "ok",
        0.007,
    ),
    "OpenRouter's comments and cost": (
        Raw(
            b": OPENROUTER PROCESSING\n\n"
            + sse(delta("stop", content="ok"), delta() | {"usage": USAGE | {"cost": 0.05}})
        ),
        "ok",
        0.05,
    ),
    "Azure's chunks with no choice or delta": (
        Raw(
            sse(
                {"choices": [], "model": ""},
                delta("stop", content="ok"),
                {"choices": [{"content_filter_results": {}}]},
                {"choices": [], "usage": USAGE},
            )
        ),
        "ok",
        0.007,
    ),
    "content in parts": (
        Raw(sse(delta("stop", content=[{"type": "thinking"}, {"type": "text", "text": "ok"}]))),
        "ok",
        0.3,
    ),
    "a tool call in pieces": (
        Raw(
            sse(
                delta(tool_calls=[{"index": 0, "function": {"name": "f", "arguments": '{"a"'}}]),
                delta("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": ": 1}"}}]),
            )
        ),
        '{"tool": "f", "arguments": {"a": 1}}',
        0.3,
    ),
    "line separators": (chat("a\u2028b\x85c\u2029"), "a\u2028b\x85c\u2029", 0.01),
    "a character split between packets": (
        Raw([bytes([byte]) for byte in sse(delta("stop", content="é😀"))]),
        "é😀",
        0.3,
    ),
    "a lone surrogate": (json_answer(delta("stop", content="a\ud83d")), "a?", 0.3),
}


@pytest.mark.parametrize(("answer", "reply", "cost"), WHOLE.values(), ids=WHOLE)
def test_a_whole_reply_is_read_and_billed(project, one_run, answer, reply, cost):
    ran = one_run(answer)
    assert (ran.counts(), project.replies(), ran.json["cost_usd"]) == ([1, 0, 0, 0], [reply], cost)


def test_a_refusal_is_read_and_billed_but_gives_no_signal(project, one_run):
    ran = one_run(Raw(sse(delta("stop", refusal="No.") | {"usage": USAGE})))
    assert (ran.counts(), project.replies(), ran.json["cost_usd"]) == ([0, 0, 1, 0], ["No."], 0.007)


HALF = sse(delta(content="half"))
BROKEN = {
    "Ollama just ends": (Raw(HALF), "ended before the reply was finished"),
    "vLLM errs, then says done": (Raw(HALF + sse({"error": {"message": "OOM"}}) + DONE), "OOM"),
    "OpenRouter errs": (Raw(HALF + sse(delta("error") | {"error": {"code": 502}})), "502"),
    "the connection drops": (Raw(HALF, drop=True), "broke"),
    "not JSON": (Raw(HALF + b"data: {nope\n\n"), "did not answer in the runner's format"),
    "content of no known kind": (Raw(HALF + sse(delta(content=7))), "runner's format"),
}


@pytest.mark.parametrize(("answer", "said"), BROKEN.values(), ids=BROKEN)
def test_a_broken_stream_is_an_error_whose_text_is_kept_ungraded(
    project, server, one_run, answer, said
):
    ran = one_run(answer)
    assert (ran.code, ran.counts(), len(server.received)) == (3, [0, 0, 0, 1], 1)
    assert (project.replies(), project.rows("SELECT * FROM grade")) == (["half"], [])
    assert said in ran.json["why_stopped"]


def test_a_reply_cut_at_max_tokens_is_graded_and_marked(project, one_run):
    assert one_run(recorded("cut.json")).arm()["cut"] == 1
    assert "1 no signal, 1 cut short" in project.run("measure", "s.toml").out


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}, 0.00019),
        ({"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 120}, 0.00111),
        (
            {"prompt_tokens": 10, "completion_tokens": 110, "total_tokens": 120}
            | {"completion_tokens_details": {"reasoning_tokens": 100}},
            0.00111,
        ),
        (
            {"prompt_tokens": 1, "cost": 0.0001, "is_byok": True}
            | {"cost_details": {"upstream_inference_cost": 0.002}},
            0.0021,
        ),
    ],
    ids=["cached", "reasoning apart", "reasoning inside", "own key at OpenRouter"],
)
def test_each_token_is_billed_once(one_run, usage, cost):
    keys = "runs = 1\nbudget_usd = 1\nprice = { input = 1, output = 10, cache_read = 0.10 }"
    ran = one_run(chat("ok", usage={"completion_tokens": 0} | usage), keys)
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (cost, 0)


def test_only_what_the_scenario_sets_is_sent(server, one_run):
    one_run("ok", "runs = 1\nparams = { top_p = 0.5 }")
    (got,) = server.received
    assert (got.path, "authorization" in got.headers) == ("/v1/chat/completions", False)
    assert got.body == {
        "model": "m",
        "top_p": 0.5,
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [
            {"role": "system", "content": "You write."},
            {"role": "user", "content": "Write."},
        ],
    }


def test_a_model_that_refuses_max_tokens_gets_the_newer_name(server, one_run):
    message = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
    ran = one_run(lambda got: refusal(400, message=message) if "max_tokens" in got.body else "ok")
    assert ran.counts() == [1, 0, 0, 0]
    assert server.received[-1].body["max_completion_tokens"] == 300


@pytest.mark.parametrize(
    ("base", "path", "header", "limit"),
    [
        ("https://api.openai.com/v1", "/v1/chat/completions", "authorization", "max_completion_"),
        ("http://localhost:11434/v1/", "/v1/chat/completions", "authorization", "max_"),
        (
            "https://x.openai.azure.com/d?api-version=1",
            "/d/chat/completions?api-version=1",
            "api-key",
            "max_completion_",
        ),
    ],
    ids=["OpenAI", "Ollama", "Azure"],
)
def test_each_provider_gets_its_own_header_and_limit(
    server, monkeypatch, base, path, header, limit
):
    class OnLoopback(http.Endpoint):
        def __init__(self, url, *rest):
            super().__init__(http.httpx.URL(server.origin + url.raw_path.decode()), *rest)

    async def ask():
        settings = OpenAISettings(base_url=base, api_key_env="K", price=TAKEN_AS_FREE, max_tokens=9)
        runner, request = (
            OpenAIRunner(settings),
            Request(settings, "", ({"role": "user", "content": ""},)),
        )
        runner.check()
        await runner.open(print)
        await runner.run(Call(request, Reply(), Workspace(), print, isolate=False))
        await runner.close()

    monkeypatch.setenv("K", "key")
    monkeypatch.setattr(http, "Endpoint", OnLoopback)
    asyncio.run(ask())
    (got,) = server.received
    assert (got.path, got.body[f"{limit}tokens"]) == (path, 9)
    assert got.headers.keys() & {"authorization", "api-key"} == {header}


def test_a_server_that_is_still_loading_is_asked_again(one_run):
    ran = one_run(lambda got: recorded("loading.json", 503) if got.number == 1 else "ok")
    assert ran.counts() == [1, 0, 0, 0]
    assert "Loading model" in ran.err


def test_retry_after_holds_back_every_worker(project, server, one_run):
    def answer(got):
        if got.number == 1:
            return refusal(429, {"retry-after": "1"})
        # The other worker becomes free only once the refusal is in the ledger.
        settled = "SELECT 1 FROM call WHERE cost IS NOT NULL"
        return Raw([lambda: until(lambda: project.rows(settled)), *chat("ok").body])

    assert one_run(answer, "runs = 6\nconcurrency = 2").counts() == [6, 0, 0, 0]
    first, _, *later = server.received
    assert len(later) == 5
    assert all(got.at - first.at >= 1 for got in later)


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (refusal(401), "Check the API key"),
        (refusal(402), "out of credit"),
        (refusal(404), "Check `model` and `base_url`"),
        (refusal(429, type="insufficient_quota"), "out of credit"),
        (refusal(429, code="project_spend_limit_exceeded"), "over its limit"),
        (refusal(429, {"retry-after": "86400"}), "wait 86,400 seconds"),
        (refusal(429, {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}), "asks to wait"),
    ],
)
def test_a_refusal_that_will_not_pass_stops_at_once_and_resumes(
    project, server, one_run, answer, said
):
    ran = one_run(answer, ONE.replace("runs = 1", "runs = 3\nconcurrency = 1"))
    assert (ran.code, ran.json["stop"], ran.json["cost_usd"]) == (3, "errors", 0)
    assert len(server.received) == 1
    assert said in ran.err
    server.answer = lambda _: "ok"
    assert project.json("resume").counts() == [3, 0, 0, 0]


@pytest.mark.parametrize(
    "answer",
    [
        recorded("context_overflow.json", 400),
        refusal(403, message="flagged by moderation"),
        refusal(500, {"x-should-retry": "false"}),
    ],
    ids=["400", "moderation", "told not to retry"],
)
def test_one_refusal_among_good_replies_is_one_error(server, one_run, answer):
    ran = one_run(lambda got: answer if got.number == 2 else "ok", "runs = 5")
    assert (ran.code, ran.counts(), len(server.received)) == (0, [4, 0, 0, 1], 5)


def test_an_address_that_cannot_be_parsed_is_explained():
    with pytest.raises(RunError, match="`base_url` is not valid"):
        http.url_under(OPENAI, "http://127.0.0.999/v1", "/chat/completions")


def test_a_server_that_is_down_costs_nothing_and_is_named(project):
    project.scenario(f"{ONE}\nretries = 0")
    project.server.close()
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["cost_usd"]) == (3, 0)
    assert f"Cannot reach {project.server.origin}" in ran.err
