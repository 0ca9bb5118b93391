"""What the gateway lets through, changes and refuses."""

import pytest

from tests.support.agents import agent, errors
from tests.support.provider import says
from tests.support.server import refusal
from workbench.common import limits

KEY = "sk-real-0123456789abcdef"
ONCE = "runs = 1\nbudget_runs = 1"


@pytest.fixture(autouse=True)
def _a_model_that_answers(server):
    server.answer = lambda received: says(received, f"Fine {received.number}.")


def test_the_real_key_reaches_the_provider_and_never_the_program(project, server, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("COPY", f"Bearer {KEY}")
    server.answer = lambda _: refusal(400, message=f"{KEY} may not do that")
    code = """
        seen = f"{dict(os.environ)} {ask('a')}"
        open(os.environ["WORKBENCH_SCENARIO_DIR"] + "/seen", "w").write(seen)
    """
    agent(project, code, gateway='api_key_env = "MY_KEY"')
    project.json("measure", "s.toml")
    seen = (project.root / "seen").read_text()
    assert "may not do that" in seen and KEY not in seen
    assert server.received[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_token_is_good_for_its_own_run_alone(project, server):
    code = """
        import pathlib
        kept = pathlib.Path(os.environ["WORKBENCH_SCENARIO_DIR"], "token")
        print(post({"messages": []}, key=kept.read_text() if kept.exists() else "guess").status)
        kept.write_text(os.environ["OPENAI_API_KEY"])
    """
    agent(project, code, "runs = 2\nconcurrency = 1", price="")
    ran = project.json("measure", "s.toml")
    assert (project.replies(), server.received) == (["401\n", "401\n"], [])
    assert "made no call through the gateway" in " ".join(ran.json["warnings"])


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ("post({}, '/images/generations')", "cannot price POST /v1/images/generations"),
        ("post({}, '/messages')", 'Set runner = "anthropic"'),
        ("post([])", "not a JSON object"),
        ("ask('a', max_tokens='many')", "no positive whole number"),
        ("ask('a', tools=[{'type': 'web_search'}])", "own tool `web_search`"),
        ("ask('a' * 2000)", "passed the limit"),
    ],
)
def test_what_cannot_be_priced_is_refused_and_named(project, server, monkeypatch, call, said):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    agent(project, f"{call}; print('good')", ONCE)
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]
    assert said in errors(project)[0] and not server.received


def test_a_free_program_that_loops_ends_at_the_limit_of_steps(project, server, monkeypatch):
    monkeypatch.setattr(limits, "STEPS", 5)
    agent(project, "while isinstance(ask('a'), str): pass", ONCE, price="")
    project.json("measure", "s.toml")
    assert len(server.received) == 5 and "limit of 5 steps" in errors(project)[0]


def test_an_arm_changes_the_model_and_the_system_prompt_and_nothing_else(project, server):
    proposed = """[proposed.gateway]
        model = "other"
        params = { temperature = 0.2 }
        replace = [{ old = "Be brief.", new = "Be long." }, { old = "Absent", new = "" }]
    """
    agent(project, "print(ask('Be brief.'))", 'runs = 1\nrule = "contracts"', proposed)
    ran = project.json("compare", "s.toml")
    sent = {
        (x.body["model"], x.body.get("temperature"), x.system, x.prompt) for x in server.received
    }
    assert sent == {("m", None, "Be brief.", "Be brief."), ("other", 0.2, "Be long.", "Be brief.")}
    assert "never found “Absent”" in " ".join(ran.json["warnings"])


def test_a_long_conversation_is_stored_once(project, server):
    code = """
        said = []
        for number in range(40):
            said.append(f"{number} " * 5000)
            ask(*said)
        print("good")
    """
    agent(project, code)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    ((stored,),) = project.rows("SELECT sum(length(body)) FROM text")
    last = project.json("show", "R1", "--all").json["steps"][-1]["request"]
    assert last == server.received[-1].body
    assert stored < 1.1 * len(str(last))


def test_a_model_with_no_price_stops_the_batch_before_anything_is_sent(
    project, server, monkeypatch
):
    monkeypatch.setenv("MY_KEY", KEY)
    agent(project, "ask('a')", "runs = 8", 'api_key_env = "MY_KEY"', price="")
    refused = project.run("measure", "s.toml")
    assert (refused.code, "no price is known for any model" in refused.err) == (2, True)
    # This one might only embed, so it takes a run to show that a price is missing.
    agent(project, "ask('a')", "runs = 8", 'api_key_env = "MY_KEY"', price="embedding_price = 1")
    assert project.json("measure", "s.toml").code != 0
    assert len(errors(project)) == 1 and "no price is known for `m`" in errors(project)[0]
    assert not server.received
