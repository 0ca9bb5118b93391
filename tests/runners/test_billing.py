"""Tiers, proxies, inherited prices, and calls that never started."""

import errno
import os
import resource

import pytest

from tests.runners.test_claude import claude  # noqa: F401
from tests.runners.test_openai import DONE, delta
from tests.support.messages import message
from tests.support.project import NO_BAD, finish
from tests.support.server import PRICE, Raw, sse
from workbench.investigation.authoring.branching import branches_from
from workbench.runners import make_runner
from workbench.runners.api import http
from workbench.scenario.loading.load import load_scenario

TOKENS = {"prompt_tokens": 1000, "completion_tokens": 1000}
# The list's prices for gpt-5, at which TOKENS cost $0.01125. Priority is twice that, flex half.
GPT_5 = "price = { input = 1.25, output = 10, cache_write = 1.25 }"


def answer(usage=TOKENS, headers=None, **fields):
    body = sse(delta("stop", content="fine") | fields, {"choices": [], "usage": usage}) + DONE
    return Raw(body, headers={"content-type": "text/event-stream", **(headers or {})})


@pytest.fixture
def measure(project, server, monkeypatch):
    """Measures a scenario that names the provider itself, with its calls sent to our server."""

    class OnLoopback(http.Endpoint):
        def __init__(self, url, *rest):
            super().__init__(http.httpx.URL(server.origin + url.path), *rest)

    def run(keys, reply):
        server.answer = lambda _: reply
        return project.json("measure", project.write("s.toml", keys + NO_BAD))

    monkeypatch.setattr(http, "Endpoint", OnLoopback)
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key")
    return run


def worst_case(project, text, arm="baseline"):
    scenario = load_scenario(project.write("w.toml", text + NO_BAD))
    request = scenario.request(arm, scenario.cases[0])
    return make_runner(request.settings).worst_case(request)


@pytest.mark.parametrize("price", ["", GPT_5], ids=["listed", "declared"])
@pytest.mark.parametrize(
    ("asked", "served", "cost"),
    [
        ("priority", "priority", 0.0225),
        ("priority", None, 0.0225),
        ("priority", "default", 0.01125),
        ("auto", "priority", 0.0225),
        ("auto", "flex", 0.005625),
        ("auto", "default", 0.01125),
    ],
)
def test_a_call_is_settled_at_the_tier_that_served_it(measure, price, asked, served, cost):
    keys = f"model = 'gpt-5'\nruns = 1\nbudget_usd = 1\nparams.service_tier = '{asked}'\n{price}"
    spend = measure(keys, answer(service_tier=served)).json
    assert (spend["cost_usd"], spend["unconfirmed_usd"]) == (cost, 0)


def test_a_price_written_beside_a_tier_is_that_tier_s(measure):
    keys = "model = 'gpt-5'\nruns = 1\nbudget_usd = 1\nparams.service_tier = 'priority'\n"
    ran = measure(keys + "price = { input = 3, output = 30 }", answer(service_tier="priority"))
    assert ran.json["cost_usd"] == 0.033


def test_anthropic_s_fast_mode_is_settled_at_its_price(measure):
    keys = "runner = 'anthropic'\nmodel = 'claude-opus-4-8'\nruns = 1\nbudget_usd = 1"
    usage = {"input_tokens": 1000, "output_tokens": 200, "speed": "fast"}
    assert measure(keys, message("fine", usage=usage)).json["cost_usd"] == 0.02


@pytest.mark.parametrize(
    ("keys", "tier"),
    [
        ("model = 'gpt-5'", "service_tier = 'priority'"),
        (f"model = 'gpt-5'\n{GPT_5}", "service_tier = 'priority'"),
        ("runner = 'anthropic'\nmodel = 'claude-opus-4-8'", "speed = 'fast'"),
    ],
)
def test_a_call_is_reserved_at_the_tier_that_it_asks_for(project, keys, tier):
    assert worst_case(project, f"{keys}\nparams.{tier}") == 2 * worst_case(project, keys)


def test_the_cap_holds_when_only_the_reply_names_a_dearer_tier(measure, server):
    reply = answer({"prompt_tokens": 5, "completion_tokens": 1000}, service_tier="priority")
    ran = measure("model = 'gpt-5'\nmax_tokens = 1000\nruns = 20\nbudget_usd = 0.09", reply)
    assert (ran.json["stop"], len(server.received)) == ("budget", 4)
    assert ran.json["cost_usd"] == 0.08005


def test_a_dearer_tier_with_no_listed_price_is_unconfirmed(measure):
    keys = f"model = 'm'\nmax_tokens = 1000\nruns = 1\nbudget_usd = 1\n{GPT_5}"
    spend = measure(keys, answer(service_tier="priority")).json
    assert spend["cost_usd"] == spend["unconfirmed_usd"] == 0.03375


LITELLM = {"x-litellm-version": "1.91.0"}
COST = {"x-litellm-response-cost": "0.1"}


def behind_litellm(reply, headers):
    reply.headers = reply.headers | headers
    return reply


@pytest.mark.parametrize(
    ("keys", "reply"),
    [
        ("", answer(TOKENS | {"cost": 0.1}, LITELLM)),
        ("", answer(headers=COST)),
        ("runner = 'anthropic'", behind_litellm(message("fine"), COST)),
    ],
)
def test_a_keyless_proxy_s_cost_counts_and_the_cap_holds(project, server, keys, reply):
    server.answer = lambda _: reply
    project.scenario(f"runs = 20\nbudget_usd = 0.45\n{keys}")
    ran = project.json("measure", "s.toml")
    assert (ran.json["stop"], ran.counts(), ran.json["cost_usd"]) == ("budget", [3, 0, 0, 0], 0.3)
    for _ in range(3):
        project.json("resume")
    assert len(server.received) == 4


@pytest.mark.parametrize("headers", [LITELLM, {"x-litellm-response-cost": "0.0"}])
def test_a_keyless_proxy_with_no_cost_stops_for_a_price_and_keeps_its_reply(
    project, server, headers
):
    server.answer = lambda _: answer(headers=headers)
    project.scenario("runs = 3\nbudget_usd = 1")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts(), len(server.received)) == (3, [1, 0, 0, 0], 1)
    assert "Add `price" in ran.json["why_stopped"]
    project.scenario(f"runs = 3\nbudget_usd = 1\n{GPT_5}")
    ran = project.json("resume")
    assert (ran.code, ran.counts(), len(server.received)) == (0, [3, 0, 0, 0], 3)


@pytest.mark.parametrize(
    ("keys", "usage"), [("", TOKENS | {"cost": 0}), ("price = { input = 0, output = 0 }", TOKENS)]
)
def test_a_proxy_to_a_free_model_is_free(project, server, keys, usage):
    server.answer = lambda _: answer(usage, LITELLM)
    project.scenario(f"runs = 3\nbudget_usd = 1\n{keys}")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts(), ran.json["cost_usd"]) == (0, [3, 0, 0, 0], 0)


CHEAP = "price = { input = 0.01, output = 0.01 }"


@pytest.mark.parametrize(
    ("base", "child"),
    [
        (f"model = 'small'\n{CHEAP}", "model = 'gpt-5'"),
        (f"model = 'small'\n{CHEAP}", "proposed.model = 'gpt-5'"),
        (f"{CHEAP}\nbaseline.model = 'small'", "proposed.model = 'gpt-5'"),
        (f"model = 'small'\nproposed.{CHEAP}", "model = 'gpt-5'"),
    ],
)
def test_a_listed_model_does_not_take_another_model_s_price(project, base, child):
    project.write("base.toml", base)
    text = f"extends = 'base.toml'\n{child}\nproposed.retries = 1"
    assert worst_case(project, "model = 'gpt-5'") == worst_case(project, text, "proposed")
    assert (
        "`price` was written for `small`" in load_scenario(project.root / "w.toml").doubts[-1].text
    )


@pytest.mark.parametrize(
    ("proposed", "warned"),
    [
        ("model = 'other'", True),
        ("model = 'other'\nprice.output = 5", True),
        ("params.service_tier = 'priority'", True),
        ("base_url = 'https://elsewhere.invalid/v1'", True),
        (f"model = 'other'\n{CHEAP}", False),
        ("model = 'm'\nparams.top_p = 0.5", False),
    ],
)
def test_a_price_that_follows_an_arm_elsewhere_is_warned_of(project, proposed, warned):
    scenario = load_scenario(project.scenario(f"{PRICE}\n[proposed]\n{proposed}"))
    assert any("was written for `m`" in each.text for each in scenario.doubts) == warned
    assert scenario.arms["proposed"].settings.price


def test_a_branch_to_another_model_warns_before_anything_is_spent(project, server):
    parent = load_scenario(project.scenario(f"budget_usd = 1\nmax_tokens = 9\n{PRICE}"))
    project.write("notebook.toml", "")
    branches_from(parent)["model"].write("bigger", "big", "")
    ran = project.run("plan", "bigger.toml")
    assert "`price` was written for `m`" in ran.out + ran.err
    assert not server.received


def fail_with(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


COMMAND = "runner = 'command'\ncommand = 'echo fine'\nmax_run_usd = 0.5"


@pytest.mark.parametrize("keys", [COMMAND, "runner = 'claude'"], ids=["command", "claude"])
@pytest.mark.parametrize(
    ("target", "code", "said"),
    [
        ("tempfile.mkdtemp", errno.ENOSPC, "No space left on device. Free some space"),
        ("subprocess.Popen._execute_child", errno.EACCES, "Permission denied"),
    ],
)
@pytest.mark.usefixtures("claude")
def test_a_program_that_never_started_costs_nothing(project, monkeypatch, keys, target, code, said):
    project.write("s.toml", f"{keys}\nruns = 2\nbudget_usd = 9{NO_BAD}")
    monkeypatch.setattr(target, fail_with(code))
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["cost_usd"]) == (3, 0)
    assert said in ran.json["why_stopped"]


def test_a_call_with_no_socket_costs_nothing_and_names_the_cause(ask, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", fail_with(errno.EMFILE))
    reply, error = ask("fine", PRICE)
    assert reply.cost == 0
    assert "Too many open files. Lower `concurrency`" in error.message


@pytest.mark.parametrize("runner", ["openai", "command"])
def test_with_few_descriptors_only_calls_that_started_are_charged(project, server, runner):
    keys = "runs = 60\nconcurrency = 60\nbudget_usd = 99"
    project.write("started", "")
    if runner == "openai":
        project.scenario(f"{keys}\nmax_tokens = 30\n{PRICE}")
    else:
        script = 'echo >>"$WORKBENCH_SCENARIO_DIR/started"; echo fine'
        project.write("s.toml", f"{keys}\n{COMMAND.replace('echo fine', script)}{NO_BAD}")

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))

    ran = finish(project.start("measure", "s.toml", "--json", preexec_fn=few_descriptors))
    assert "Traceback" not in ran.err
    started = len(server.received) or len((project.root / "started").read_text())
    assert project.rows("SELECT count(*) FROM call WHERE cost IS NOT 0") == [(started,)]


def test_a_turn_that_is_cached_for_an_hour_is_reserved_at_that_price(project):
    def reserved(ttl):
        text = f"""
            runner = "anthropic"
            model = "m"
            price = {{ input = 1, output = 0 }}
            [[case]]
            name = "cached"
            [[case.turns]]
            role = "user"
            content = "Go."
            extra.cache_control = {{ type = "ephemeral", ttl = "{ttl}" }}
        """
        return worst_case(project, text)

    # Twice the input price, against 1.25 times.
    assert reserved("1h") * 5 == reserved("5m") * 8


@pytest.mark.parametrize(
    ("model", "hint"), [("gpt-4o", "input = 2.5, output = 10 "), ("ours", "input = …, output = … ")]
)
def test_the_price_that_is_suggested_is_the_models_own_or_none(project, monkeypatch, model, hint):
    monkeypatch.setenv("OUR_KEY", "made-up-0123456789")
    keys = f'runner = "openai"\nmodel = "{model}"\nbase_url = "{project.server.url}"\n'
    case = '[[case]]\nname = "c"\nprompt = "Go."\ngraders = [{ contains = "a" }]'
    project.write("s.toml", f'{keys}api_key_env = "OUR_KEY"\nbudget_usd = 1\n{case}')
    assert hint in " ".join(project.run("measure", "s.toml").err.split())
