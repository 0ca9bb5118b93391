"""`workbench record`: a program in real use, behind the gateway."""

import errno
import json
import random
import signal
import subprocess
import sys
import threading
from textwrap import dedent

import pytest

from tests.support.agents import CLIENT, agent
from tests.support.github import Repository
from tests.support.project import finish, until
from tests.support.provider import says
from tests.support.server import PRICE, chat, json_answer, refusal
from workbench.common.errors import InputError
from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.log import Log
from workbench.investigation.record.conversations import Conversations
from workbench.investigation.record.log_file import LogFile
from workbench.notebook import file as notebook
from workbench.steps.step import Step
from workbench.wire.model import ToolCall

KEY = "the-real-key-0123456789"
PROGRAM = ("--", sys.executable, "-S", "agent.py")


def lines_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_with_no_scenario_a_program_is_recorded_and_a_call_becomes_a_failing_case(
    project, server, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    server.answer = lambda got: refusal(400) if got.prompt == "Break." else says(got, "So sorry.")
    code = """
        assert os.environ["OPENAI_API_KEY"].startswith("sk-workbench")
        def on_disk():
            return len(open("my calls.jsonl").readlines())
        def user(text):
            return {"role": "user", "content": text}
        def chat(*messages, **more):
            return post({"model": "gpt-4o-mini", "max_tokens": 10, "messages": messages, **more})
        assert post({}, "/images/generations").status == 404
        said = json.load(chat(user("Hi.")))["choices"][0]["message"]
        assert on_disk() == 1
        assert chat(user("Break.")).status == 400
        for line in chat(user("Is " + "the-real-key-0123456789 mine?"), stream=True):
            assert b'"stop"' not in line or on_disk() == 3
        chat(user("Hi."), said, user("Where is it?")).read()
        sys.exit(7)
    """
    project.write("agent.py", CLIENT + dedent(code))
    ran = project.run("record", "-o", "my calls.jsonl", *PROGRAM)
    assert (ran.code, ran.out) == (7, ""), ran.err
    assert "Recorded 4 calls" in ran.err
    assert {got.headers["authorization"] for got in server.received} == {f"Bearer {KEY}"}
    log = project.root / "my calls.jsonl"
    assert KEY not in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600
    assert subprocess.run(["git", "check-ignore", "-q", log], cwd=project.root).returncode == 0

    listed = project.json("capture", log, "--list").json["records"]
    assert [(x["trace"], x["step"], x["input"][:5]) for x in listed] == [
        (1, 1, "Hi."),
        (1, 2, "Where"),
        (2, 1, "Break"),
        (3, 1, "Is [h"),
    ]
    (account,) = project.json("ledger").json["scenarios"]
    assert account["scenario"] == "record"
    assert account["cost_usd"] == pytest.approx(sum(x["cost_usd"] for x in lines_of(log))) != 0
    assert project.run("report", "--format", "csv", "--table", "ledger").out.count("\n") == 5

    assert project.run("capture", log, "--record", 2, "--not-contains", "sorry").code == 0
    measured = project.json("measure", "captured.toml", "--runs", 1)
    assert (measured.json["batch"], measured.arm()["fail"]) == ("B1", 1)
    assert server.received[-1].headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize("as_argument", [True, False])
def test_a_recorded_program_gets_a_scenario_that_replays_it(
    project, server, monkeypatch, as_argument
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.answer = lambda got: says(got, "So sorry.")
    code = """
        turns = [{"role": "user", "content": sys.argv[3] if sys.argv[3:] else "Where is it?"}]
        for _ in range(2):
            sent = {"model": "gpt-4o-mini", "max_tokens": 10, "messages": turns}
            turns += [json.load(post(sent))["choices"][0]["message"], turns[0]]
        print(turns[-2]["content"])
    """
    code = dedent(code).replace(": turns}", ': [{"role": "system", "content": "Help."}, *turns]}')
    project.write("agent.py", CLIENT + code)
    Repository(project, files={"prompts/own.md": "Help.\n"}, as_it_is=True)
    command = (*PROGRAM, "--password", "open-sesame", *["Where is it?"] * as_argument)
    project.run("record", "-o", "log.jsonl", *command)
    project.run("record", "-o", "log.jsonl", "--", "true")
    flags = ("--recording", "--step", 2, "--not-contains", "sorry")
    told = " ".join(project.json("capture", "log.jsonl", *flags).json["next"])
    assert ("change the line `command`" in told, "masked" in told) == (not as_argument, True)
    text = (project.root / "agent.toml").read_text()
    assert KEY not in text and "open-sesame" not in text
    assert 'files = ["agent.py", "prompts/own.md"]' in text and "max_run_usd = 0.01\n" in text
    assert ("$(cat)" in text) == as_argument
    ran = project.json("measure", "agent.toml", "--runs", 1)
    assert (ran.counts(), ran.json["warnings"], len(server.received)) == ([0, 1, 0, 0], [], 3)
    assert server.received[-1].headers["authorization"] == f"Bearer {KEY}"
    assert ran.json["cost_usd"] == pytest.approx(
        lines_of(project.root / "log.jsonl")[1]["cost_usd"]
    )
    # The command is in the store, so a log from elsewhere can have none run.
    project.write("copy.jsonl", (project.root / "log.jsonl").read_text())
    assert "scenario" not in project.json("capture", "copy.jsonl", "--recording").json


def test_a_key_in_the_providers_address_is_sent_but_never_written(project, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}?api-version=7&code=hush")
    server.answer = lambda got: says(got, "fine")
    body = {
        "model": "gpt-4o-mini",
        "max_tokens": 9,
        "messages": [{"role": "user", "content": "Hi"}],
    }
    project.write("agent.py", f"{CLIENT}post({body}).read()")
    assert project.run("record", "-o", "calls.jsonl", *PROGRAM).code == 0
    assert "code=hush" in server.received[0].path
    assert "api-version=7" in lines_of(project.root / "calls.jsonl")[0]["url"]
    assert not [x for x in project.root.rglob("*") if x.is_file() and b"hush" in x.read_bytes()]


def test_a_full_disk_loses_no_paid_reply_and_stops_further_calls(project, server, monkeypatch):
    server.answer = lambda got: says(got, "fine")
    agent(project, 'sys.exit([ask(x) == "fine" for x in "abc"].count(True))')
    synced = []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("workbench.investigation.record.log_file.os.fsync", fsync)
    ran = project.run("record", "--scenario", "s.toml", "-o", "calls.jsonl", *PROGRAM)
    assert (ran.code, len(server.received)) == (2, 2)
    assert "calls.jsonl cannot be written" in ran.err
    (logged,) = lines_of(project.root / "calls.jsonl")
    assert project.json("ledger").json["cost_usd"] == pytest.approx(2 * logged["cost_usd"])


def test_both_caps_hold_with_parallel_calls_and_the_notebook_keeps_the_cost(project, server):
    server.answer = lambda got: says(got, "fine")
    agent(
        project,
        """
        from concurrent.futures import ThreadPoolExecutor
        answers = list(ThreadPoolExecutor(8).map(ask, "abcdefgh"))
        sys.exit(answers.count("fine"))
        """,
    )
    notebook.create(project.root)
    project.run("topup", "notebook.toml", "0.055")
    record = ("record", "--scenario", "s.toml", "-o", "calls.jsonl", "--budget-usd", "0.035")
    first, second = (project.run(*record, *PROGRAM) for _ in range(2))
    assert (first.code, second.code, len(server.received)) == (3, 2, 5)
    assert "`--budget-usd`" in first.err
    assert "the investigation's cap" in second.err
    assert len(lines_of(project.root / "calls.jsonl")) == 5
    assert "cap" in project.run("measure", "s.toml").err
    assert project.run("report").code == 0

    (project.root / ".workbench").rename(project.root / "lost")
    assert project.run(*record, *PROGRAM).code == 0
    assert len(server.received) == 5


def test_a_kill_loses_no_finished_call_and_charges_the_one_in_flight(project, server):
    gate = threading.Event()
    server.answer = lambda got: says(got, "fine") if got.number == 1 else chat("x", wait_for=gate)
    agent(project, 'print(ask(input()), flush=True)\nask("Two.", stream=True)')
    record = ("record", "--scenario", "s.toml", *PROGRAM)
    process = project.start(*record, stdin=subprocess.PIPE)
    print("One.", file=process.stdin, flush=True)
    until(lambda: len(server.received) == 2)
    process.send_signal(signal.SIGKILL)
    assert finish(process).out == "fine\n"
    gate.set()
    (log,) = (project.root / ".workbench/logs").iterdir()
    (listed,) = project.json("capture", log, "--list").json["records"]
    assert listed["input"] == "One."
    ledger = project.json("ledger").json
    assert (ledger["cost_usd"], ledger["unconfirmed_usd"]) == (0.02, 0.01)


def test_a_signal_is_the_programs_to_act_on(project):
    agent(project, "os.kill(os.getppid(), 15)\nimport time\ntime.sleep(60)")
    ran = project.run("record", "--scenario", "s.toml", *PROGRAM)
    assert ran.code == 128 + signal.SIGTERM
    assert "neither logged nor capped" in ran.err


def test_what_cannot_work_is_refused_before_anything_is_written(project, monkeypatch):
    project.scenario()
    kept = project.write("kept.jsonl", '{"messages": []}\n')
    assert "No provider has a key" in project.run("record", "true").err
    assert "no [gateway]" in project.run("record", "--scenario", "s.toml", "true").err
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "nonsense")
    assert "$OPENAI_BASE_URL" in project.run("record", "true").err
    assert "no program" in project.run("record", "./absent").err
    assert not (project.root / ".workbench").exists()
    monkeypatch.setenv("OPENAI_BASE_URL", project.server.url)
    assert "left as it is" in project.run("record", "-o", kept, "true").err
    assert kept.read_text() == '{"messages": []}\n'


def test_a_log_torn_at_any_byte_is_read_and_added_to(tmp_path):
    call = {"api": "chat", "request": {"messages": [{"role": "user", "content": "é"}]}}
    path = tmp_path / "calls.jsonl"
    log = LogFile(path)
    log.add(call)
    with pytest.raises(InputError, match="Another"):
        LogFile(path)
    log.close()
    line = path.read_bytes()
    for kept in range(len(line)):
        path.write_bytes(line + line[:kept])
        whole = 1 + (kept == len(line) - 1)
        with Log([path]) as read:
            assert read.size == whole
        LogFile(path).close()
        assert path.read_bytes() == line * whole


def test_what_the_provider_held_is_put_back_from_the_earlier_calls(project, server):
    vectors = json_answer({"data": [{"embedding": [1.0]}], "usage": {"prompt_tokens": 1}})
    server.answer = lambda got: says(got, f"Reply {got.number - 1}.") if got.number > 1 else vectors
    code = """
        held = {}
        assert json.load(post({"model": "e", "input": "Find."}, "/embeddings"))["data"]
        for text in "One.", "Two.", "Three.":
            body = {"model": "m", "max_output_tokens": 10, "input": text, **held}
            held = {"previous_response_id": json.load(post(body, "/responses"))["id"]}
    """
    agent(project, code, gateway="embedding_price = 1")
    assert project.run("record", "--scenario", "s.toml", "-o", "calls.jsonl", *PROGRAM).code == 0
    with Log([project.root / "calls.jsonl"]) as log:
        _, _, last = log.calls()
        said = conversation_in(log, last)
    assert lines_of(project.root / "calls.jsonl")[0]["cost_usd"] == 1e-6
    assert (last.step, said.lost) == (3, [])
    assert [x["content"] for x in said.turns] == ["One.", "Reply 1.", "Two.", "Reply 2.", "Three."]


@pytest.mark.parametrize("seed", range(5))
def test_interleaved_conversations_are_told_apart(seed):
    """All open alike, and keep a short history under a system prompt that changes."""
    dice, conversations = random.Random(seed), Conversations()
    histories = [[] for _ in range(6)]
    found = [set() for _ in histories]
    for number in range(60):
        history = histories[who := dice.randrange(6)]
        if not history or history[-1]["role"] == "assistant":
            history.append({"role": "user", "content": f"{who} asks" if history else "Hi."})
        system = {"role": "system", "content": f"It is {number} o'clock."}
        calls = ()
        if len(history) == 1 or (history[-1]["role"] == "user" and dice.random() < 0.5):
            calls = (ToolCall("look", {}, f"call{number}"),)
        text = "" if calls else "Done."
        step = Step(1, "chat", {"messages": [system, *history[-7:]]}, text, calls)
        if history[-1]["role"] == "tool" and len(history) == 3:
            text = f"Hello {who}."
            step = Step(1, "chat", step.request, text)
        found[who].add(conversations.place(step))
        written = [{"id": x.id, "function": {"name": x.name, "arguments": "{}"}} for x in calls]
        history.append({"role": "assistant", "content": text, "tool_calls": written})
        history += [{"role": "tool", "tool_call_id": x.id, "content": "ok"} for x in calls]
    assert [len(each) for each in found] == [1] * 6
    assert len(set().union(*found)) == 6


STAGES = """
    def answer(question):
        embed = {"model": "text-embedding-3-small", "input": [question]}
        vector = json.load(post(embed, "/embeddings"))["data"][0]["embedding"]
        asked = f"{question}\\nPassage: {vector}"
        body = {"model": "m", "max_tokens": 10, "system": "Plan."}
        body["messages"] = [{"role": "user", "content": asked}]
        url, key = os.environ["ANTHROPIC_BASE_URL"], os.environ["ANTHROPIC_API_KEY"]
        sent = json.dumps(body).encode()
        request = urllib.request.Request(f"{url}/v1/messages", sent, {"x-api-key": key})
        plan = json.load(urllib.request.urlopen(request))["content"][0]["text"]
        return ask(f"{asked}\\nPlan: {plan}")

    for question in sys.argv[1:] or [sys.stdin.read().strip()]:
        print(answer(question))
"""


def test_a_recorded_agent_with_two_providers_and_embeddings_replays_whole(project, server):
    def answer(got):
        if got.path.endswith("/embeddings"):
            data = [{"index": 0, "embedding": [got.number]}]
            return json_answer({"data": data, "usage": {"prompt_tokens": 5}})
        return says(got, "Look it up." if got.path.endswith("/messages") else "bad")

    server.answer = answer
    planner = f'[gateway.providers.planner]\nrunner = "anthropic"\nbase_url = "{server.url}"'
    agent(project, STAGES, gateway=f"embedding_price = 1\n{planner}\n{PRICE}")
    questions = ["Can I return my mug?", "Can I return my mug?", "Hat?"]
    ran = project.run("record", "-o", "log.jsonl", "--scenario", "s.toml", *PROGRAM, *questions)
    assert ran.code == 0, ran.err
    listed = project.json("capture", "log.jsonl", "--list").json["records"]
    assert [(x["trace"], x["step"]) for x in listed] == [(n, m) for n in (1, 2, 3) for m in (1, 2)]

    capture = ("capture", "log.jsonl", "--trace", 2, "--recording", "--into", "s.toml")
    assert "`--step N`" in project.run(*capture).err
    project.run(*capture, "--step", 2, "--name", "late", "--not-contains", "bad")
    replayed = project.json("measure", "s.toml", "--case", "late")
    assert (replayed.counts(), replayed.json["warnings"]) == ([0, 1, 0, 0], [])
    assert [got.prompt for got in server.received[9:]] == [server.received[5].prompt]


def test_an_agents_stages_join_by_question_and_reply_and_strangers_do_not():
    now = [0]
    conversations = Conversations(lambda: now[0])

    def place(system, user, reply):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return conversations.place(Step(1, "chat", {"messages": messages}, reply))

    mug, hat = (place("Plan.", f"Where is my {x}?", "Look.") for x in ("mug", "hat"))
    assert place("Work.", "Where is my mug? Plan: Look.", "Here.") == mug != hat
    assert place("Check.", "Where is my hat?", "Safe.") == hat
    assert place("Work.", "Who are you? Look.", "Me.") not in (mug, hat)
    draft = place("Draft.", "How long have I?", "30 days.")
    assert place("Sum up.", "Is it 30 days.", "Yes!") != draft == place("Tidy.", "30 days.", "Ok.")
    now[0] = 60
    assert place("Translate.", "Where is my hat?", "Wo?") not in (mug, hat)
