"""A service behind a URL as the thing under test."""

import json
import random
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote

import pytest

from workbench.runners.base import RunError
from workbench.runners.http import filled_body, filled_url
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.templates.values import Value

KEY = "a-key-for-the-service-0123"
ASKS = 'body = { q = "{{prompt}}" }\n'
CASE = '[[case]]\nname = "c"\nprompt = "Hi"\ngraders = [{ not_contains = "bad" }]\n'


@pytest.fixture
def service():
    """Its `answer` gives the status, the JSON and the headers for a request."""
    state = SimpleNamespace(received=[], answer=lambda got: (200, {"text": "fine"}, {}))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            got = SimpleNamespace(
                path=self.path, headers=self.headers, body=json.loads(sent or "0")
            )
            got.method = self.command
            state.received.append(got)
            status, data, headers = state.answer(got)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(data).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}"
        yield state
        server.shutdown()


def scenario(project, service, keys, case=CASE, path="/ask", limit=0.25):
    head = f'runner = "http"\nurl = "{service.url}{path}"\nmax_run_usd = {limit}\nconcurrency = 1\n'
    return project.write("s.toml", f"{head}budget_usd = 1\n{keys}\n{case}")


def measure(project, service, keys, runs=1, **more):
    scenario(project, service, keys, **more)
    return project.json("measure", "s.toml", "--runs", runs)


def test_any_value_stays_one_part_of_the_url_and_one_value_of_the_body():
    draw = random.Random(1)
    pieces = [*"/?#&=%@:\\\"' \r\n+.é", "..", "%2F", "{{b}}", "//other", '", "x": "']
    for _ in range(300):
        text = "x" + "".join(draw.choices(pieces, k=5))
        values = {"a": text, "b": "B"}
        url = filled_url("http://127.0.0.1:8/u/{{a}}/ask?q={{ a }}&n=1", values)
        path, _, query = url.raw_path.decode().partition("?")
        assert (url.netloc, url.fragment) == (b"127.0.0.1:8", "")
        assert list(map(unquote, path.split("/"))) == ["", "u", text, "ask"]
        assert parse_qs(query) == {"q": [text], "n": ["1"]}
        assert filled_body({"k": ["{{a}}", "<{{a}}>", 1]}, values) == {"k": [text, f"<{text}>", 1]}
    assert filled_body({"k": "{{a}}"}, {"a": Value.of([1, None])}) == {"k": [1, None]}
    for dots in ("", ".", ".."):
        with pytest.raises(RunError, match="would change the path"):
            filled_url("http://127.0.0.1:8/u/{{a}}/ask", {"a": dots})


def test_rows_reach_the_service_with_a_key_that_is_never_stored(project, service, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", KEY)
    project.write("rows.csv", 'ticket,customer\n"Say ""hi""",a/b\n"Say ""hi""",c\n')
    project.write("system.md", "Be kind.")
    service.answer = lambda got: (
        200,
        {"data": {"answer": got.headers["x-api-key"]}, "usage": {"usd": 0.01}},
        {"set-cookie": "session=1"},
    )
    keys = """body = { q = "{{prompt}}", rules = "{{system}}" }\nsystem = ["system.md"]
        reply = "data.answer"\ncost = "usage.usd"\nheaders_env = { x-api-key = "SHOP_KEY" }"""
    case = CASE.replace('"Hi"', '"{{ticket}}"\ndataset = "rows.csv"')
    ran = measure(project, service, keys, case=case, path="/{{customer}}")
    assert (ran.counts(), ran.json["cost_usd"], ran.json["warnings"]) == ([2, 0, 0, 0], 0.02, [])
    assert sorted(got.path for got in service.received) == ["/a%2Fb", "/c"]
    for got in service.received:
        assert got.body == {"q": 'Say "hi"', "rules": "Be kind."}
        assert (got.headers["x-api-key"], got.headers["cookie"]) == (KEY, None)
    files = [file for file in project.root.rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


def test_a_get_needs_no_prompt_and_the_cap_holds_without_a_cost(project, service):
    case = CASE.replace('prompt = "Hi"', 'vars = { city = "São Paulo" }')
    ran = measure(project, service, "", runs=9, case=case, path="/w?city={{city}}")
    assert (ran.counts(), ran.json["cost_usd"]) == ([4, 0, 0, 0], 1)
    assert {(x.method, x.path) for x in service.received} == {("GET", "/w?city=S%C3%A3o%20Paulo")}
    assert project.replies()[0] == '{"text": "fine"}'


def test_only_what_was_turned_away_is_retried_for_free(project, service):
    answers = [(429, {}, {"retry-after": "0.01"}), (500, {}, {"retry-after": "0.01"})]
    service.answer = lambda got: answers.pop(0) if answers else (200, {"usd": 0.3}, {})
    ran = measure(project, service, ASKS + 'cost = "usd"')
    assert (ran.counts(), ran.json["cost_usd"], len(service.received)) == ([1, 0, 0, 0], 0.55, 3)
    assert [doubt["kind"] for doubt in ran.json["doubts"]].count("billed_above_worst_case") == 1


def test_a_bill_above_max_run_usd_is_reserved_from_then_on(project, service):
    service.answer = lambda got: (200, {"usd": 0.3}, {})
    file = scenario(project, service, ASKS + 'cost = "usd"', limit=0.01)
    file.write_text(file.read_text().replace("concurrency = 1", "concurrency = 8"))
    assert project.json("measure", "s.toml", "--runs", 9).json["stop"] == "budget"
    assert len(service.received) == 3
    for again in (["resume"], ["measure", "s.toml"]):
        assert (project.json(*again).json["stop"], len(service.received)) == ("budget", 3)


def test_a_measurement_that_graded_nothing_has_no_answer(project, service):
    service.answer = lambda got: (200, {"text": ""}, {})
    assert measure(project, service, ASKS + 'reply = "text"').code == 3
    to_read = CASE.partition("graders")[0]
    assert measure(project, service, ASKS + 'reply = "text"', case=to_read).code == 0


def test_a_top_up_makes_good_what_was_overspent(project, service):
    service.answer = lambda got: (200, {"usd": 1.5}, {})
    ran = measure(project, service, ASKS + 'cost = "usd"', runs=2)
    assert "$0.50 more than $1.00 is spent" in ran.json["why_stopped"]
    assert "topup s.toml 2.00" in ran.json["why_stopped"]


def test_a_service_is_never_said_to_be_the_same_version(project, service):
    project.write("notebook.toml", 'question = "Why?"\n')
    scenario(project, service, ASKS, limit=0.4)
    project.json("measure", "s.toml", "--runs", 3)
    assert "resumed_unseen" in [x["kind"] for x in project.json("resume").json["doubts"]]
    scenario(project, service, ASKS, limit=0)
    for _ in range(2):
        project.json("measure", "s.toml", "--runs", 1)
    assert "settings as in B2" in project.run("history", "s.toml").out


def test_a_wrong_path_shows_the_shape_and_a_redirect_is_not_followed(project, service):
    service.answer = lambda got: (200, {"data": [{"text": "private", "n": 1}]}, {})
    assert measure(project, service, ASKS + 'reply = "answer"').json["cost_usd"] == 0.25
    service.answer = lambda got: (307, {}, {"location": f"{service.url}/other"})
    assert measure(project, service, ASKS, runs=3).json["cost_usd"] == 0
    shape, redirect = (error for (error,) in project.rows("SELECT error FROM run ORDER BY id"))
    assert shape.endswith("{data: [{text: text, n: number}]}.")
    assert "/other. It is not followed" in redirect
    assert [got.path for got in service.received] == ["/ask", "/ask"]


@pytest.mark.parametrize(
    ("keys", "path", "said"),
    [
        ('body = { q = "fixed" }', "/", "the prompt would never reach the service"),
        (ASKS + 'system = ["system.md"]', "/", "the system prompt would never reach"),
        (ASKS + 'model = "m"', "/", "does not use `model`"),
        (ASKS, "{{host}}/", "only in its path or query"),
        (ASKS, "/{{who}}", "no value for {{who}}"),
        ('body = { "{{prompt}}" = 1 }', "/", "only values are filled in"),
        (ASKS + 'headers_env = { x-api-key = "UNSET_KEY" }', "/", "$UNSET_KEY is not set"),
    ],
)
def test_what_cannot_work_is_refused_before_any_request(project, service, keys, path, said):
    project.write("system.md", "Be kind.")
    scenario(project, service, keys, path=path)
    ran = project.run("measure", "s.toml")
    assert (ran.code, service.received) == (2, [])
    assert said in " ".join(ran.err.split())


def test_a_key_stays_with_the_host_that_it_was_named_for(project, service):
    def kept(proposed):
        keys = ASKS + f'headers_env = {{ x-api-key = "SHOP_KEY" }}\n[proposed]\n{proposed}'
        return bool(
            load_scenario(scenario(project, service, keys)).arms["proposed"].settings.headers_env
        )

    assert kept(f'url = "{service.url}/v2"')
    assert not kept('url = "http://127.0.0.1:9/ask"')
    assert not kept('runner = "openai"\nmodel = "m"')


def test_the_gate_does_not_claim_to_have_tested_a_services_code(project, service):
    def git(*arguments):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *who, *arguments], cwd=project.root, check=True, capture_output=True)

    scenario(project, service, ASKS)
    project.write("app.py", "old = 1\n")
    git("init", "-b", "main"), git("add", "."), git("commit", "-m", "First")
    project.write("app.py", "new = 1\n")
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 3
    assert "app.py was not tested, since both sides call" in " ".join(ran.out.split())
    scenario(project, service, ASKS, path="/elsewhere")
    ran = project.run("gate", "s.toml", "--base", "main")
    assert "sets another `url`" in " ".join((ran.out + ran.err).split())
    assert not service.received
