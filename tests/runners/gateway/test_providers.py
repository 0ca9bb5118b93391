"""Agents that embed their queries, use several providers, or meet a rate limit."""

import base64
import json
import struct
import tomllib
from dataclasses import replace
from decimal import Decimal
from types import SimpleNamespace

import pytest

from tests.support.agents import agent, errors
from tests.support.provider import says
from tests.support.server import PRICE, json_answer, refusal
from workbench.common.errors import SetupError
from workbench.common.variables import Variables
from workbench.procedures.blame.parts.settings import SettingsDifference
from workbench.procedures.gate.scenarios import guarded_changes
from workbench.runners.gateway.server import time_waited
from workbench.runners.gateway.upstreams import Upstreams
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.settings import GatewayKeys
from workbench.scenario.writing.new_files import NewFiles, dump
from workbench.wire.dialect import Refusal
from workbench.wire.embeddings import EMBEDDINGS
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Usage

VECTOR = [0.1, -0.006929283, 1e-9]
PACKED = base64.b64encode(struct.pack("<3f", *VECTOR)).decode()
KEYS = {name: f"sk-{name.lower()}-0123456789" for name in ("A_KEY", "B_KEY", "GROQ_API_KEY")}
RETRIEVES = """
    def embed(given, **more):
        body = {"model": "text-embedding-3-small", "input": given, **more}
        return json.load(post(body, "/embeddings"))["data"][0]["embedding"]

    def call(url, key, path):
        body = {"model": "m", "max_tokens": 10, "messages": [{"role": "system", "content": "Plan"}]}
        sent = json.dumps(body).encode()
        headers = {"x-api-key": os.environ[key]}
        urllib.request.urlopen(urllib.request.Request(os.environ[url] + path, sent, headers)).read()

    print(embed("one"), embed([[1, 2], [3]], encoding_format="base64"))
    call("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/v1/messages")
    call("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "/messages")
    print(embed(["two", "three"]))
    call("GROQ_BASE_URL", "GROQ_API_KEY", "/openai/v1/chat/completions")
    ask("Where?", system="Plan")
    print(embed([4, 5]), [x for x in os.environ.values() if "0123456789" in x])
"""


def answer(received):
    if not received.path.endswith("/embeddings"):
        return says(received, "Fine.")
    vector = PACKED if received.body.get("encoding_format") == "base64" else VECTOR
    body = {"data": [{"index": 0, "embedding": vector}], "usage": {"prompt_tokens": 50}}
    return replace(json_answer(body), bill=Decimal("0.000001"))  # At $0.02 for a million.


def test_an_agent_with_retrieval_and_three_providers_is_billed_shown_and_replayed(
    project, server, monkeypatch
):
    for name, key in {**KEYS, "MISTRAL_API_KEY": "unrouted-0123456789"}.items():
        monkeypatch.setenv(name, key)
    server.answer = answer
    gateway = f"""api_key_env = "A_KEY"
        model = "other"
        params = {{ temperature = 0 }}
        max_tokens = 10
        replace = [{{ old = "Plan", new = "Think" }}]
        [gateway.providers.planner]
        runner = "anthropic"
        base_url = "{server.origin}/planner"
        api_key_env = "B_KEY"
        {PRICE}
        [gateway.providers.groq]
        base_url = "{server.origin}/groq"
        api_key_env = "GROQ_API_KEY"
        base_url_env = "GROQ_BASE_URL"
        {PRICE}"""
    agent(project, RETRIEVES, "runs = 1\nmax_run_usd = 0.25", gateway)
    ran = project.json("measure", "s.toml")
    printed = f"{VECTOR} {PACKED}\n{VECTOR}\n{VECTOR} []\n"
    assert (project.replies(), errors(project)) == ([printed], [None])
    assert ran.json["cost_usd"] == float(server.billed) == 0.040004
    sent = {
        x.path: x.headers.get("x-api-key") or x.headers["authorization"] for x in server.received
    }
    assert sent == {
        "/v1/embeddings": f"Bearer {KEYS['A_KEY']}",
        "/planner/v1/messages": KEYS["B_KEY"],
        "/groq/chat/completions": f"Bearer {KEYS['GROQ_API_KEY']}",
        "/v1/chat/completions": f"Bearer {KEYS['A_KEY']}",
    }
    assert server.received[0].body == {"model": "text-embedding-3-small", "input": "one"}
    chats = [(x.body["model"], x.system) for x in server.received if "messages" in x.body]
    assert chats == [("m", "Think")] * 3 + [("other", "Think")]

    shown = project.json("show", "R1").json
    assert [step["number"] for step in shown["steps"]] == [1, 2, 3, 4]
    assert [each["after_step"] for each in shown["embeddings"]] == [0, 0, 2, 4]
    assert json.loads(project.rows("SELECT details FROM run")[0][0])["steps"] == 4
    brief, whole = project.run("show", "R1").out, project.run("show", "R1", "--all").out
    assert "Embedded 3 texts in 2 calls" in brief and "three" not in brief and "three" in whole

    made = project.json("capture", "--run", "R1", "--step", 4, "--name", "again")
    assert made.code == 0, made.err
    ran = project.json("measure", "again.toml")
    assert (project.replies()[1], ran.json["warnings"]) == (printed, [])
    assert [x.path for x in server.received[8:]] == ["/v1/chat/completions", "/v1/embeddings"]


def test_other_keys_are_withheld_and_a_file_that_could_undo_the_gateway_is_a_doubt(
    project, server, monkeypatch
):
    for name in ("GROQ_API_KEY", "MISTRAL_API_KEY"):
        monkeypatch.setenv(name, f"{name}-0123456789")
    server.answer = answer
    project.write(".env", "OPENAI_API_KEY=a\nOPENAI_BASE_URL=b\nXAI_API_KEY=c\nMISTRAL_API_KEY=d\n")
    code = "ask('a'); os.environ['MISTRAL_API_KEY']; os.environ['GROQ_API_KEY']"
    agent(project, code, 'runs = 1\nbudget_runs = 1\npass_env = ["MISTRAL_API_KEY"]')
    ran = project.json("measure", "s.toml")
    assert "The program did not get $GROQ_API_KEY, as" in errors(project)[0]
    (doubt,) = (x for x in ran.json["doubts"] if x["kind"] == "gateway_bypassed")
    assert doubt["text"].startswith(".env sets $OPENAI_BASE_URL, $XAI_API_KEY. ")


def test_a_wait_for_a_rate_limit_is_shown_and_left_out_of_the_runs_time(project, server):
    server.answer = lambda x: refusal(429) if x.number == 1 else says(x, "Fine.")
    code = """
        import time
        ask("a"); time.sleep(0.3); ask("a")
    """
    agent(project, code)
    project.json("measure", "s.toml")
    shown = project.json("show", "R1").json
    assert shown["seconds_waited"] >= 0.3 and shown["seconds"] > 0
    assert "waited" in project.run("show", "R1").out
    # The batch's own time covers the run's, so it would be passed if the wait counted twice.
    ((batch,),) = project.rows("SELECT seconds FROM batch")
    assert shown["seconds"] + shown["seconds_waited"] <= batch


def test_a_wait_counts_once_and_only_while_no_call_is_being_answered():
    assert time_waited([(0, 4), (2, 6), (8, 9)], [(3, 5), (9, 12)]) == 5


def upstreams(**keys):
    return Upstreams(GatewayKeys.model_validate(keys))


def test_naming_a_provider_is_enough_and_two_cannot_share_a_variable(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "one")
    planner = {"planner": {"runner": "anthropic"}}
    both = upstreams(runner="openai", providers=planner)
    with pytest.raises(SetupError, match=r"\[gateway.providers.planner\], \$ANTHROPIC_API_KEY is"):
        both.check(Variables())
    monkeypatch.setenv("ANTHROPIC_API_KEY", "two")
    both.check(Variables())
    assert [both.for_call(None, x).access.key for x in (EMBEDDINGS, MESSAGES)] == ["one", "two"]
    monkeypatch.delenv("OPENAI_API_KEY")
    (alone := upstreams(providers=planner)).check(Variables())
    with pytest.raises(Refusal, match=r"under \[gateway.providers.openai\]"):
        alone.for_call(None, EMBEDDINGS)
    assert len(upstreams(providers=planner | {"worker": {}}).all) == 2
    with pytest.raises(SetupError, match="Set `base_url_env`"):
        upstreams(runner="anthropic", providers=planner)


def test_an_embedding_model_that_is_not_listed_never_takes_the_chat_models_price():
    def price(**keys):
        chat = {"base_url": "http://127.0.0.1:1", "price": {"input": 5, "output": 5}}
        billing = upstreams(**chat, **keys).for_call(None, EMBEDDINGS).billing({"model": "own"})
        return billing.tiers.at("standard").pricing(Usage(1_000_000))

    assert (price(), price(api_key_env="KEY", embedding_price=2)) == (0, 2)
    with pytest.raises(SetupError, match="Add `embedding_price"):
        price(api_key_env="KEY")


FURTHER = "[gateway.providers.b]\nrunner = 'anthropic'\n"


def test_a_further_provider_bears_on_findings_as_the_first_does(project):
    def of(keys):
        agent(project, "", gateway=FURTHER + keys)
        return Digests(load_scenario(project.root / "s.toml")).fingerprint()

    assert of("") == of(f"api_key_env = 'B'\nembedding_price = 1\n{PRICE}") != of("model = 'x'")


def test_blame_changes_one_key_of_a_further_provider_at_a_time(project):
    more = "[proposed.gateway.providers.b]\nmax_tokens = 5\nparams = { top_k = 1 }"
    agent(project, "", gateway=f"{FURTHER}api_key_env = 'B'\n{more}")
    scenario = load_scenario(project.root / "s.toml")
    old, new = (arm.settings for arm in scenario.arms.values())
    difference = SettingsDifference(old, new, Digests(scenario))
    assert [piece.text for piece in difference.pieces] == [
        "gateway.providers.b.max_tokens = 5",
        "gateway.providers.b.params.top_k = 1",
    ]
    mixed = difference.mixed([1]).gateway.providers["b"]
    assert (mixed.api_key_env, mixed.max_tokens, mixed.params) == ("B", None, {"top_k": 1})
    assert new.model_keys.secret_variables == ["B"]
    written = tomllib.loads(dump(NewFiles(scenario.file).table(old)))
    assert written["gateway"]["providers"] == {"b": {"runner": "anthropic", "api_key_env": "B"}}


def test_a_change_cannot_send_a_key_elsewhere_in_its_own_gate(project):
    def side(keys):
        agent(project, "", gateway=keys)
        scenario = load_scenario(project.root / "s.toml")
        return SimpleNamespace(arm=scenario.arms["baseline"])

    base = side(FURTHER)
    assert guarded_changes(side(""), base) == ["gateway.providers.b"]
    moved = side(f"{FURTHER}base_url = 'http://127.0.0.1:1'")
    assert guarded_changes(base, moved) == ["gateway.providers.b.base_url"]
