"""A captured system prompt is the program's own file, or else is known to be a copy."""

import json

from tests.support.github import Repository
from tests.support.provider import says
from tests.support.server import PRICE

SYSTEM = "You help.\nBe brief.\n"


def captured(project, name):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Hi."}]
    response = {"choices": [{"message": {"role": "assistant", "content": "bad"}}]}
    call = {"request": {"model": "m", "max_tokens": 10, "messages": messages}, "response": response}
    project.write("log.json", json.dumps(call))
    flags = ("--name", name, "--not-contains", "bad", "--base-url", project.server.url)
    assert project.run("capture", "log.json", *flags, "--budget-usd", 9).code == 0
    text = (project.root / f"{name}.toml").read_text()
    project.write(f"{name}.toml", f"{PRICE}\n{text}")
    return text


def test_a_fix_is_adopted_and_gated_only_where_the_program_reads_it(project, server):
    server.answer = lambda got: says(
        got, f"{'good' if 'kind' in got.system else 'bad'} {got.number}"
    )

    def adopted(name, hypothesis):
        project.write("fix.md", f"{SYSTEM}Be kind.\n")
        project.write(
            f"fix-{name}.toml", f'extends = "{name}.toml"\n[proposed]\nsystem = ["fix.md"]'
        )
        project.run("add", f"Kindness helps {name}", "--scenario", f"fix-{name}.toml")
        assert project.json("test", hypothesis).json["status"] == "supported"
        return project.json("adopt", hypothesis, "--yes").json

    assert "system_is_a_copy = true" in captured(project, "copy")
    adoption = adopted("copy", "H1")
    assert (adoption["adopted"], adoption["wrote"]) == (False, [])
    assert "in your program" in adoption["by_hand"][0]

    repository = Repository(project, files={"app/worker.md": SYSTEM}, as_it_is=True)
    real = captured(project, "real")
    assert 'system = ["app/worker.md"]' in real and "system_is_a_copy" not in real
    assert adopted("real", "H2")["wrote"] == ["app/worker.md"]

    gated = repository.gate(files=["copy.toml"])
    assert gated.code == 3
    assert "app/worker.md" in gated.json["summary"] and "only a copy" in gated.json["summary"]
