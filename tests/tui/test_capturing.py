"""Turning a stored run, or a log, into a case."""

import subprocess
import sys

from tests.support import traces
from tests.support.agents import agent
from tests.support.project import finish
from tests.support.provider import says
from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario


async def test_a_stored_run_becomes_a_case_with_its_reply_as_the_example(
    tested, project, server, opened
):
    paid, before = len(server.received), (project.root / "s.toml").read_text()
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.press("n")
        await user.sees("baseline · fail")
        reply = user.app.screen.record.run.reply
        await user.fills("N", "Case from B1/", "absent")
        await user.sees("passes the bad reply")
        assert (project.root / "s.toml").read_text() == before
        await user.press("escape")
        await user.fills("N", "Case from B1/", "bad", None, None, "again")
        await user.is_told("Added the case again")
    case = load_scenario(project.root / "s.toml").cases[-1]
    assert (case.name, case.kind, case.prompt) == ("again", "target", "Write.")
    assert case.graders[0].should_fail[0].read_text() == reply
    assert len(server.received) == paid


async def test_a_log_is_browsed_and_gives_a_case_and_a_dataset(project, server, opened):
    marked = {"messages": [{"role": "user", "content": "[bold]Hi[/x]"}]}
    project.write("log.jsonl", traces.lines([traces.langfuse(), marked, {"messages": []}]))
    async with opened(size=(80, 24)) as user:
        await user.sees("Welcome", "Open a log")
        await user.fills("o", "Open a log", "log.jsonl", verb="Open")
        await user.sees("4 of 4 calls", "Record 1 · step 1 of 2", "[bold]Hi[/x]", "tone 0.5")
        await user.press("slash")
        await user.type("sorry & right=0")
        await user.sees("1 of 4 calls", "reply  So sorry.", "system  Be brief.")
        await user.press("enter")
        await user.fills("N", "Case from record 2", "sorry", None, None, "lost", None, server.url)
        await user.sees("Captured the case lost", "Added H1")
        await user.press("escape")
        await user.fills("D", "Dataset from the log", None, None, None, None, None, server.url)
        await user.sees("Added 1 row to production.jsonl")
    scenario = load_scenario(project.root / "lost.toml")
    assert scenario.request("baseline", scenario.cases[0]).prompt == '{"status": "lost"}'
    tied = [each.scenario for each in notebook.read(project.root).hypothesis]
    assert (tied, server.received) == (["lost.toml", "production.toml"], [])


async def test_after_capture_in_an_empty_folder_the_app_offers_that_scenario(project, opened):
    project.write("log.json", traces.lines([traces.request()]))
    project.run("capture", "log.json", "--not-contains", "sorry")
    project.write("other.toml", "[tool]")
    async with opened(size=(80, 24)) as user:
        await user.sees("This folder has a scenario, captured.toml")
        await user.press("enter")
        await user.sees("◇ captured.toml")
        await user.fills("a", "Add a hypothesis", "It apologises")
        await user.sees("H1")
        await user.fills("ctrl+p Open a log", "Open a log", "other.toml", verb="Open")
        await user.sees("other.toml: the record that starts on line 1 is not JSON")
    assert notebook.read(project.root).hypothesis[0].scenario == "captured.toml"


async def test_a_running_recording_opens_by_itself_and_its_calls_appear(project, server, opened):
    server.answer = lambda got: says(got, f"So sorry, {got.prompt}")
    agent(project, "print(flush=True)\nfor line in sys.stdin: ask(line.strip())")
    command = ("record", "--scenario", "s.toml", "--", sys.executable, "-S", "agent.py")
    program = project.start(*command, stdin=subprocess.PIPE)
    program.stdout.readline()
    async with opened(size=(80, 24)) as user:
        await user.sees("· recording", "Waiting for the first call")
        for name in ("Ann", "Bo"):
            print(name, file=program.stdin, flush=True)
            await user.sees(f"reply  So sorry, {name}")
        await user.press("up")
        print("Cy", file=program.stdin, flush=True)
        await user.sees("3 of 3 calls", "reply  So sorry, Ann")
        await user.fills("N", "Case from record 1", "sorry")
        await user.sees("Captured the case captured", "Added H1")
    assert finish(program).code == 0
    assert load_scenario(project.root / "captured.toml").arms["baseline"].settings.price
