"""Further headers, bearer tokens and .env files. A secret goes only to its own endpoint."""

import re
import tomllib
from pathlib import Path

import httpx
import pytest
import tomli_w

from tests.support.agents import agent
from tests.support.github import Repository
from tests.support.provider import looks_up_then_answers, says, tool_results
from tests.support.server import PRICE, chat, refusal
from workbench.runners.api.http import Access
from workbench.wire.providers import OPENAI

TOKEN = "tok-0123456789abcdefghij"
KEYS = f"budget_usd = 1\nmax_tokens = 10\nruns = 1\n{PRICE}\n"
HEADERS = 'headers = { X-Team = "search" }\nheaders_env = { Proxy-Auth = "MINE" }\n'
KEYED = f'{KEYS}api_key_env = "THEIRS"\n'
MANUAL = (Path(__file__).parents[2] / "docs/reference/runners.md").read_text()
PROVIDERS = re.findall(r"```toml\n(.*?)```", MANUAL.split("### Other")[1].split("###")[0], re.S)


@pytest.fixture(autouse=True)
def _secret(monkeypatch, server):
    monkeypatch.setenv("MINE", f"Bearer {TOKEN}")
    server.answer = lambda received: says(received, "fine")


def stored(project):
    files = (file for file in (project.root / ".workbench").rglob("*") if file.is_file())
    return b"".join(file.read_bytes() for file in files).decode(errors="replace")


@pytest.mark.parametrize("kind", ["", 'api = "responses"', 'runner = "anthropic"'])
def test_headers_and_a_bearer_token_are_sent(project, server, kind):
    project.scenario(f'{KEYS}{HEADERS}api_key_env = "MINE"\nauth = "bearer"\n{kind}')
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    headers = server.received[0].headers
    assert headers["authorization"] == headers["proxy-auth"] == f"Bearer {TOKEN}"
    assert headers["x-team"] == "search" and "x-api-key" not in headers


@pytest.mark.parametrize(
    ("access", "header"),
    [
        (Access("0123abcd"), {"api-key": "0123abcd"}),
        (Access("0123abcd", is_bearer=True), {"authorization": "Bearer 0123abcd"}),
        (Access("eyJa.b.c"), {"authorization": "Bearer eyJa.b.c"}),
    ],
)
def test_azure_gets_a_key_or_a_bearer_token(access, header):
    assert access.headers(OPENAI, "x.openai.azure.com") == header


@pytest.mark.parametrize("answer", [chat(TOKEN), refusal(401, message=f"Bad token {TOKEN}")])
def test_a_header_from_the_environment_is_never_stored(project, server, answer):
    server.answer = lambda _: answer
    project.scenario(KEYS + HEADERS)
    ran = project.run("measure", "s.toml")
    assert "[hidden key]" in stored(project) and TOKEN not in stored(project) + ran.out + ran.err


def test_a_tool_does_not_get_it(project, server):
    server.answer = looks_up_then_answers
    project.scenario(f"""{KEYS}{HEADERS}[[tool]]\nname = "lookup"\ncommand = 'echo "[$MINE]"'""")
    project.run("measure", "s.toml")
    assert tool_results(server.received[1]) == ["[]"]


def test_it_does_not_follow_an_arm_to_another_endpoint(project, server):
    elsewhere = server.url.replace("127.0.0.1", "localhost")  # Another name for this server.
    own = f'[proposed]\nbase_url = "{elsewhere}"\nheaders_env = {{ X-Own = "MINE" }}'
    project.scenario(KEYS + HEADERS + own)
    ran = project.run("measure", "s.toml", "--arm", "proposed")
    assert {"x-own", "proxy-auth"} & server.received[0].headers.keys() == {"x-own"}
    assert "repeat `headers_env`" in " ".join(ran.err.split())


def test_a_gateway_sends_them_and_its_program_never_sees_the_secret(project, server):
    server.answer = lambda _: refusal(400, message=f"Bad token {TOKEN}")
    code = 'print((json.dumps(ask("Hi")) + json.dumps(dict(os.environ)))[::-1])'
    agent(project, code, gateway=HEADERS)
    project.run("measure", "s.toml")
    headers = server.received[0].headers
    assert (headers["proxy-auth"], headers["x-team"]) == (f"Bearer {TOKEN}", "search")
    seen = project.replies()[0][::-1]
    assert "Bad token [hidden key]" in seen and TOKEN not in seen


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        (f'{KEYS}headers = {{ Authorization = "Bearer {TOKEN}" }}', "would be stored"),
        (KEYS + 'headers = { X-Team = "${TEAM}" }', "would be sent as written"),
        (KEYS + 'headers = { X-Team = "a\\nb" }', "no header can"),
        (KEYS + 'headers = { "X Team" = "a" }', "no header can have"),
        (KEYS + 'headers = { Host = "a" }', "Workbench writes"),
        (f'{KEYS}headers_env = {{ X-Own = "{TOKEN}" }}', "never the key itself"),
        (KEYS + 'headers_env = { X-Own = "UNSET" }', "$UNSET is not set"),
        (KEYS + 'headers.a = "b"\nheaders_env.A = "MINE"', "Keep one"),
        (KEYS + 'auth = "bearer"', "no token to send"),
        ('headers_env = { Authorization = "MINE" }', "no price is known"),
    ],
)
def test_a_header_that_cannot_work_is_refused_without_showing_it(project, server, keys, said):
    project.scenario(keys)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received, TOKEN in ran.err) == (2, [], False)
    assert said in " ".join(ran.err.split())


def test_a_key_is_read_from_a_dotenv_file_and_nothing_else_is(project, server, monkeypatch):
    server.answer = lambda received: received.headers["authorization"]
    project.write(".env", f'\ufeff# Keys\r\nexport THEIRS="{TOKEN}x"\r\nOTHER=1\r\n'.encode())
    monkeypatch.delenv("MINE")
    project.graded_by("""command = 'test -z "$OTHER$THEIRS"'""", keys=KEYED)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert server.received[0].headers["authorization"] == f"Bearer {TOKEN}x"
    assert project.replies() == ["Bearer [hidden key]"]
    monkeypatch.setenv("THEIRS", "exported")
    project.run("measure", "s.toml")
    assert server.received[1].headers["authorization"] == "Bearer exported"


def test_a_dotenv_file_that_cannot_be_read_matters_only_for_a_missing_key(project):
    project.write(".env", "THEIRS=abc".encode("utf-16"))
    project.scenario(KEYS)
    assert project.run("measure", "s.toml").code == 0
    project.scenario(KEYED)
    assert ".env is not UTF-8" in " ".join(project.run("measure", "s.toml").err.split())


def test_the_gate_takes_no_key_or_header_from_the_change(project, server):
    repository = Repository(project, KEYED + HEADERS)
    repository.break_prompt()
    project.write(".env", "THEIRS=from-the-change")
    repository.commit()
    for flags in ((), ("--head", "change")):
        ran = repository.gate(*flags)
        assert (ran.code, server.received) == (2, []) and "$THEIRS is not set" in ran.err
    repository.git("rm", "--quiet", "--cached", ".env")
    project.write(".env", "THEIRS=the-users-own")
    repository.gate("--head", "change")
    assert {x.headers["authorization"] for x in server.received} == {"Bearer the-users-own"}
    repository.edit('"MINE"', '"HOME"')
    assert "sets another `headers_env`" in repository.gate().err
    repository.edit('"search"', '"other"')
    assert "sets another `headers`" in repository.gate().err


@pytest.mark.parametrize("block", PROVIDERS, ids=lambda block: block.split()[1])
def test_the_manuals_lines_for_each_provider(project, server, monkeypatch, block):
    keys = tomllib.loads(block) | {"budget_usd": 1, "runs": 1}
    keys["case"] = [{"name": "c", "prompt": "Go.", "graders": [{"equals": "fine"}]}]
    project.write("s.toml", tomli_w.dumps(keys))
    assert project.run("plan", "s.toml").code == 0  # So its price is known, or is given.
    if variable := keys.get("api_key_env"):
        monkeypatch.setenv(variable, TOKEN)
    path = httpx.URL(keys["base_url"]).path.rstrip("/")
    here = {"base_url": server.origin + path, "price": {"input": 1, "output": 1}}
    project.write("s.toml", tomli_w.dumps(keys | here))
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    (sent,) = server.received
    assert (sent.path, sent.body["model"]) == (f"{path}/chat/completions", keys["model"])
    assert sent.headers.get("authorization") == (variable and f"Bearer {TOKEN}")
