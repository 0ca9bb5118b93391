"""A call whose worst case is far above its cost still runs, and the limits still hold."""

import base64
import time
from dataclasses import replace

import pytest

from tests.support.agents import agent, errors
from tests.support.provider import says
from tests.support.server import chat, json_answer

LIMITED = "runs = 1\nbudget_runs = 1\nmax_run_usd = 0.25"
SONNET = "price = { input = 3, output = 15 }"
ANTHROPIC = "runner = 'anthropic'"


def with_a_document(source):
    content = [{"type": "document", "source": source}]
    body = {"model": "m", "max_tokens": 64000, "messages": [{"role": "user", "content": content}]}
    return f"print(post({body}, '/messages').status)"


def test_parallel_calls_for_the_longest_reply_are_lowered_to_what_the_run_has_left(project, server):
    server.answer = lambda received: says(received, "Fine.", tokens=1000)
    code = """
        from concurrent.futures import ThreadPoolExecutor
        print(set(ThreadPoolExecutor(4).map(lambda _: ask("a", max_tokens=64000, n=2), range(4))))
    """
    agent(project, code, LIMITED, price="price = { input = 0, output = 10 }")
    ran = project.json("measure", "s.toml")
    assert (project.replies(), ran.json["cost_usd"]) == (["{'Fine.'}\n"], 0.04)
    assert [x.body["max_tokens"] for x in server.received] == [12500, 12000, 11500, 11000]


@pytest.mark.parametrize(
    ("keys", "named", "stop"),
    [
        (LIMITED, "`max_run_usd` of $0.25", None),
        ("runs = 3\nbudget_usd = 0.25", "`budget_usd`", "budget"),
    ],
)
def test_a_reply_that_is_cut_by_the_lowered_limit_is_an_error(project, server, keys, named, stop):
    server.answer = lambda x: chat("Half", tokens=x.body["max_tokens"], finish="length")
    code = "post({'max_tokens': 64000, 'stream': True, 'messages': []}).read(); print('good')"
    agent(project, code, keys, price="price = { input = 0, output = 10 }")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (
        [0, 0, 0, 1],
        0.25,
        0,
    )
    assert "cut at the 25,000 tokens" in errors(project)[0] and named in errors(project)[0]
    assert project.json("show", "R1").json["steps"][0]["error"] and (
        not stop or ran.json["stop"] == stop
    )


def test_a_small_document_runs_and_another_is_counted_by_the_provider_or_named(project, server):
    counts = [json_answer({"input_tokens": 400}), json_answer({}, 404)]
    server.answer = lambda x: counts.pop(0) if "count_tokens" in x.path else says(x, "Fine.")
    small = base64.b64encode(b"%PDF-1.4\n<< /Type /Page >>").decode()
    uploaded = [with_a_document({"type": "file", "file_id": name}) for name in "ab"]
    code = "\n".join([with_a_document({"type": "base64", "data": small}), *uploaded])
    agent(project, code, LIMITED, ANTHROPIC, price=SONNET)
    project.json("measure", "s.toml")
    assert [x.path.rpartition("/")[2] for x in server.received] == ["messages", "count_tokens"] * 2
    assert all(12_000 < x.body["max_tokens"] < 15_000 for x in server.received[::2])
    assert "`document`, whose tokens cannot be counted" in errors(project)[0]


def test_a_refusal_says_when_the_input_is_the_cause(project, server):
    agent(project, "ask('a' * 100_000, max_tokens=64000)", LIMITED, price=SONNET)
    project.json("measure", "s.toml")
    (error,) = errors(project)
    assert "for its input, of up to 100," in error and "max_tokens" not in error


def test_what_the_provider_holds_is_bounded_and_read_again_live_and_in_a_replay(project, server):
    def answer(received):
        if received.method == "GET":
            return json_answer({"id": "r", "status": "stored"})
        whole = says(received, "Fine.")
        # The program has its answer, and asks again, before the connection ends.
        return replace(whole, body=[whole.body, lambda: time.sleep(0.1)])

    server.answer = answer
    code = """
        import http.client
        def said(**body):
            return json.load(post({"model": "m", **body}, "/responses"))
        first = said(input="Go.")
        said(input="More.", previous_response_id=first["id"])
        said(input=[{"type": "item_reference", "id": first["output"][0]["id"]}])
        url = os.environ["OPENAI_BASE_URL"] + "/responses/r?include[]=x"
        key = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
        print(json.load(urllib.request.urlopen(urllib.request.Request(url, None, key)))["status"])
    """
    agent(project, code, "runs = 1\nmax_run_usd = 0.25", price=SONNET)
    project.json("measure", "s.toml")
    assert [x.path for x in server.received] == [
        *["/v1/responses"] * 3,
        "/v1/responses/r?include%5B%5D=x",
    ]
    project.json("capture", "--run", "R1", "--step", 2, "--name", "again")
    project.json("measure", "again.toml")
    assert (project.replies(), errors(project)) == (["stored\n", "completed\n"], [None, None])
    assert [x.path for x in server.received[4:]] == ["/v1/responses"] * 2


def test_workspace_and_rate_limit_headers_and_a_compaction_are_passed_on(project, server):
    theirs = {"anthropic-ratelimit-tokens-remaining": "7", "x-ratelimit-limit-requests": "9"}
    summary = {"type": "message", "content": [{"type": "compaction", "content": "So far."}]}
    summary |= {"stop_reason": "compaction", "usage": {"input_tokens": 5, "output_tokens": 5}}
    server.answer = lambda _: json_answer(summary, headers=theirs | {"set-cookie": "a=b"})
    code = f"""
        ours = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-workspace-id": "w1"}}
        url, body = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", b'{{"max_tokens": 9}}'
        got = urllib.request.urlopen(urllib.request.Request(url, body, ours))
        print(json.load(got)["stop_reason"], *map(got.headers.get, {[*theirs, "set-cookie"]}))
    """
    agent(project, code, gateway=ANTHROPIC)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert project.replies() == ["compaction 7 9 None\n"]
    assert server.received[0].headers["anthropic-workspace-id"] == "w1"


@pytest.mark.parametrize("through_gateway", [False, True])
def test_an_unknown_field_is_sent_once_the_scenario_vouches_for_it(
    project, server, through_gateway
):
    server.answer = lambda received: says(received, "fine")

    def measure(keys):
        if through_gateway:
            agent(project, "print(ask('a', team='blue'))", gateway=keys)
        else:
            project.scenario(f"runs = 1\nbudget_usd = 1\n{SONNET}\nparams.team = 'blue'\n{keys}")
        ran = project.run("measure", "s.toml")
        return " ".join((ran.err + ran.out).split())

    fix = 'free_params = ["team"]'
    assert fix in measure("") and not server.received
    assert fix not in measure(fix) and server.received[0].body["team"] == "blue"
