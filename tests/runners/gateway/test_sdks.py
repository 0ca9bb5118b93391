"""Unchanged programs on the real SDKs and a real agent framework, through the gateway."""

import pytest

from tests.support.agents import agent, errors
from tests.support.provider import looks_up_then_answers, says

ON_OPENAI = """
    from openai import OpenAI

    client = OpenAI()
    ask = {"model": "m", "messages": [{"role": "user", "content": "Where?"}]}
    whole = client.chat.completions.create(**ask).choices[0].message
    print(whole.content, whole.tool_calls[0].function.arguments)
    # This fails on an event with no choice, which a program that asks for no usage never gets.
    chunks = client.chat.completions.create(**ask, stream=True)
    print("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
    print(client.responses.create(model="m", input="Where?").output_text)
    with client.responses.stream(model="m", input="Where?") as stream:
        print(stream.get_final_response().output[1].name)
"""
ON_ANTHROPIC = """
    from anthropic import Anthropic

    client = Anthropic()
    ask = {"model": "m", "max_tokens": 10, "messages": [{"role": "user", "content": "Where?"}]}
    print(client.messages.create(**ask).content[1].input)
    with client.messages.stream(**ask) as stream:
        print([block.type for block in stream.get_final_message().content])
"""
ON_AGENTS = """
    from agents import Agent, Runner, function_tool

    @function_tool
    def lookup(id: str) -> str:
        return f"{id} shipped"

    print(Runner.run_sync(Agent("Desk", model="m", tools=[lookup]), "Where?").final_output)
"""
PROGRAMS = {
    "openai": (ON_OPENAI, 'Looking. {"id": "A1"}\nLooking.\nLooking.\nlookup\n', 4),
    "anthropic": (ON_ANTHROPIC, "{'id': 'A1'}\n['text', 'tool_use']\n", 2),
    "agents": (ON_AGENTS, "It is A1 shipped.\n", 2),
}


def gateway_for(name):
    return f'max_tokens = 10\nrunner = "{"anthropic" if name == "anthropic" else "openai"}"'


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_runs_unchanged_is_billed_by_the_call_and_replays_for_free(project, server, name):
    code, printed, steps = PROGRAMS[name]
    server.answer = looks_up_then_answers
    agent(project, code, gateway=gateway_for(name), client=False)
    ran = project.json("measure", "s.toml")
    assert (project.replies(), errors(project)) == ([printed], [None])
    assert ran.json["cost_usd"] == float(server.billed) == steps / 100
    first = project.json("show", "R1").json["steps"][0]
    assert (first["reply"], first["cost_usd"]) == ("Looking.", 0.01)
    assert [(x["name"], x["arguments"]) for x in first["tool_calls"]] == [("lookup", {"id": "A1"})]

    made = project.json("capture", "--run", "R1", "--step", steps + 1, "--name", "again")
    assert made.code == 0, made.err
    ran = project.json("measure", "again.toml")
    assert (project.replies()[1], len(server.received)) == (printed, steps)
    assert (ran.json["cost_usd"], ran.json["warnings"]) == (0, [])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("openai", 'OpenAI().responses.create(model="m", input="Go.")'),
        ("anthropic", 'Anthropic().messages.create(model="m", max_tokens=10, messages=[])'),
    ],
)
def test_the_sdk_does_not_retry_a_refusal(project, server, name, call):
    server.answer = lambda received: says(received, "More.")
    code = f"""
        import sys
        from {name} import *
        try:
            while True:
                {call}
        except APIStatusError as error:
            print(error.status_code, error.request.headers["x-stainless-retry-count"])
    """
    keys = "runs = 1\nbudget_runs = 1\nmax_run_usd = 0.025"
    agent(project, code, keys, gateway_for(name), client=False)
    assert project.json("measure", "s.toml").counts() == [0, 0, 0, 1]
    assert (project.replies(), len(server.received)) == (["402 0\n"], 2)
    assert "`max_run_usd` of $0.025" in errors(project)[0]
