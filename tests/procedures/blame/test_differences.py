"""`blame` on arms that differ in more than their system prompts."""

import json

import pytest

from tests.procedures.blame.test_lines import PAID, named
from tests.support.agents import agent
from tests.support.project import NO_BAD
from tests.support.provider import says
from tests.support.server import PRICE, refusal

SUSPECTS = f"""
[baseline]
template = "bare.md"
vars = {{ tone = "calm", unused = "a" }}
params = {{ top_p = 0.5 }}

[proposed]
model = "other"
{PRICE}
system = ["base.md", "fix.md"]
template = "chat.json"
vars = {{ tone = "loud", unused = "b" }}
params = {{ temperature = 1.5 }}
max_turns = 3
tool = [{{ name = "lookup", result = "x" }}, {{ name = "refund", result = "y" }}]

[[case]]
name = "clean"
graders = [{{ not_contains = "bad" }}]
"""
CHAT = [("user", "Hello."), ("assistant", "Ahoy!"), ("user", "Be {{tone}}.\nHurry up.")]


def production(project, server, triggers):
    """The proposed arm has ten things that the baseline lacks."""
    project.write("bare.md", "Be {{tone}}.")
    project.write("chat.json", json.dumps([{"role": x, "content": text} for x, text in CHAT]))
    project.scenario(PAID, SUSPECTS)
    server.answer = lambda got: says(got, f"{'bad' if triggers(got) else 'good'} {got.number}")


@pytest.mark.parametrize(
    ("triggers", "part", "text"),
    [
        (lambda got: got.body["model"] == "other", "setting", 'model = "other"'),
        (lambda got: "temperature" in got.body, "setting", "params.temperature = 1.5"),
        (lambda got: "top_p" not in got.body, "setting", "params.top_p = 0.5"),
        (lambda got: "loud" in got.prompt, "setting", 'vars.tone = "loud"'),
        (
            lambda got: "refund" in str(got.body),
            "setting",
            'tool {"name": "refund", "result": "y"}',
        ),
        (lambda got: "Ahoy" in str(got.body), "turn", "assistant: Ahoy!"),
        (lambda got: "Hurry" in got.prompt, "prompt", "Hurry up."),
    ],
)
def test_one_of_ten_suspects_is_named_and_becomes_a_hypothesis(
    project, server, triggers, part, text
):
    production(project, server, triggers)
    ran = project.json("blame", "s.toml", "--add")
    assert [(x["part"], x["text"]) for x in ran.json["pieces"]] == [(part, text)]
    assert (len(ran.json["suspicion"]), ran.json["cost_usd"]) == (10, float(server.billed))
    assert (ran.json["hypothesis"], ran.json["warnings"]) == ("H1", [])
    assert project.json("test", "H1").verdicts == ["better"]


def test_suspects_that_trigger_nothing_are_cleared_together_with_a_bound(project, server):
    project.write("notebook.toml", "")
    production(project, server, lambda _: False)
    ran = project.json("blame", "s.toml")
    runs = ran.json["arms"]["proposed"]["pass"]
    bound = f"not seen in {runs} runs, so its rate is under {1 - 0.05 ** (1 / runs):.0%}"
    assert (
        f"All 10 pieces together did not trigger the defect: it was {bound}" in ran.json["summary"]
    )
    assert bound in (project.root / "notebook.toml").read_text()


def test_mixes_that_the_provider_refuses_do_not_end_the_search(project, server):
    production(project, server, lambda got: "FIX" in got.system)
    answer = server.answer
    server.answer = lambda got: (
        refusal(400) if got.body["model"] == "other" and "top_p" in got.body else answer(got)
    )
    assert named(project.json("blame", "s.toml")) == ["FIX"]


def test_a_key_goes_only_to_the_endpoint_and_model_that_it_came_with(project, server, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "secret-of-the-other")
    other = (
        f"model = 'other'\nbase_url = '{server.url}/other'\napi_key_env = 'OTHER_KEY'\n{PRICE}\n"
    )
    project.scenario(PAID, other + "params = { top_p = 0.5 }\n" + NO_BAD, fix=True)
    server.answer = lambda got: f"{'bad' if 'top_p' in got.body else 'good'} {got.number}"
    ran = project.json("blame", "s.toml", "--save", "least.md")
    assert named(ran) == ["params.top_p = 0.5"]
    assert "no line of the system prompt" in ran.json["warnings"][-1]
    sent = {
        (x.body["model"], "/other" in x.path, "secret" in str(x.headers)) for x in server.received
    }
    assert sent == {("m", False, False), ("other", True, True)}


def test_a_file_of_the_fixture_is_named(project):
    for name in (
        "bare/same",
        "bare/gone",
        "bare/edited",
        "full/same",
        "full/new",
        "full/deep/memo",
    ):
        project.write(name, "fine")
    project.write("full/edited", "changed")
    command = "command = 'test -f same && if test -f deep/memo; then echo bad; else echo good; fi'"
    arms = "[baseline]\nfixture = 'bare'\n[proposed]\nfixture = 'full'\n"
    project.write("s.toml", f"runner = 'command'\n{command}\nmax_run_usd = 0\n{arms}{NO_BAD}")
    ran = project.json("blame", "s.toml", "--add")
    assert (named(ran), len(ran.json["suspicion"])) == (["deep/memo"], 4)
    assert project.json("test", "H1").verdicts == ["better"]


def test_a_replacement_of_the_gateway_is_named(project, server):
    edits = ", ".join(f"{{ old = '{x}', new = '{x}{x}' }}" for x in ("Be", "brief"))
    agent(project, "print(ask('Hi.'))", "", f"[proposed.gateway]\nreplace = [{edits}]")
    server.answer = lambda got: says(
        got, f"{'good' if 'briefb' in got.system else 'bad'} {got.number}"
    )
    ran = project.json("blame", "s.toml", "--concurrency", "1", "--add")
    assert named(ran) == ['gateway.replace {"old": "brief", "new": "briefbrief"}']
    assert ran.json["cost_usd"] == float(server.billed)
    (added,) = project.json("notebook").json["hypotheses"]
    kept = (project.root / added["scenario"]).read_text()
    assert ("briefbrief" in kept, "BeBe" in kept) == (True, False)
