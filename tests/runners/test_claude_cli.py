"""The real Claude Code CLI, against a mock Messages API on loopback."""

import json
import os
import signal
import tempfile
import threading
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.messages import api_error, events, in_turn, message, tool_use
from tests.support.project import finish, until
from tests.support.server import Raw, json_answer

BIN = Path(__file__).parents[2] / ".tools/node_modules/.bin"
pytestmark = pytest.mark.skipif(
    not (BIN / "claude").exists(),
    reason="Claude Code is not in .tools/. Install it as .ci/run does: "
    "npm install --prefix .tools @anthropic-ai/claude-code@2.1.358",
)

SKILL = "---\nname: trim\ndescription: {}\n---\nTRIM-BODY\n"
MARKED = {
    "home/.claude/CLAUDE.md": "LEAK-user-memory",
    "home/.claude/skills/mine/SKILL.md": SKILL.format("LEAK-user-skill"),
    "parent/CLAUDE.md": "LEAK-parent-memory",
    "parent/AGENTS.md": "LEAK-parent-agents",
    "parent/.claude/rules/rule.md": "LEAK-parent-rule",
    "parent/.claude/skills/theirs/SKILL.md": SKILL.format("LEAK-parent-skill"),
}


@pytest.fixture(autouse=True)
def _a_machine_of_its_own(tmp_path, server, monkeypatch):
    """An emptied environment, and a home and parent folders full of things that must not leak."""
    hook = {"hooks": [{"type": "command", "command": "echo LEAK-user-hook"}]}
    settings = json.dumps({"hooks": {"UserPromptSubmit": [hook]}})
    for name, text in {**MARKED, "home/.claude/settings.json": settings}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    environment = {
        "PATH": f"{BIN}:/usr/bin:/bin",
        "HOME": str(tmp_path / "home"),
        "TMPDIR": str(tmp_path / "parent"),
        "ANTHROPIC_API_KEY": "dummy-key",
        "ANTHROPIC_BASE_URL": server.origin,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    monkeypatch.setattr(tempfile, "tempdir", environment["TMPDIR"])
    with patch.dict(os.environ, environment, clear=True):
        yield


def scenario(project, keys="", prompt="Plan it.", case='graders = [{ contains = "Done" }]'):
    project.write("agent.md", "AGENT-PROMPT")
    project.write(
        "s.toml",
        f'runner = "claude"\nmodel = "claude-sonnet-5"\nsystem = ["agent.md"]\nruns = 1\n'
        f'budget_usd = 5\n{keys}\n[[case]]\nname = "plan"\nprompt = "{prompt}"\n{case}',
    )


def sent(server):
    return json.dumps([received.body for received in server.received])


def test_it_writes_a_file_that_a_grader_reads_at_a_cost_in_the_ledger_and_sees_nothing_of_ours(
    project, server
):
    server.answer = in_turn(
        message("Writing.", tool_use("Write", file_path="plan.txt", content="keep 0-12")),
        message("Done."),
    )
    graders = """[{ contains = "keep 0-12" }, { command = "grep -q keep plan.txt" }]"""
    scenario(project, case=f'artifact = "plan.txt"\ngraders = {graders}')
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    ledger = project.json("ledger").json
    assert (ledger["cost_usd"], ledger["unconfirmed_usd"], ledger["notional_usd"]) == (0.008, 0, 0)
    assert "AGENT-PROMPT" in sent(server)
    assert "LEAK" not in sent(server)
    assert [file.read_text() for file in project.root.rglob("plan.txt")] == ["keep 0-12"]


def test_user_settings_lets_memory_and_hooks_in(project, server):
    server.answer = lambda _: message("Done.")
    scenario(project, "user_settings = true")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    for marker in ("LEAK-user-memory", "LEAK-parent-memory", "LEAK-user-hook"):
        assert marker in sent(server)


def test_a_prompt_is_only_text_and_a_continued_reply_is_graded_whole(project, server):
    server.answer = in_turn(message("Do", stop="max_tokens"), message("ne."))
    os.environ["CLAUDE_CODE_EFFORT_LEVEL"] = "max"
    project.write("job/notes.txt", "LEAK-inlined")
    project.write("job/CLAUDE.md", "LEAK-fixture-memory")
    keys = f'mode = "text"\nfixture = "job"\nmax_tokens = 500\nbase_url = "{server.url}"'
    scenario(project, keys, prompt="/context of @notes.txt")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    first = server.received[0]
    assert "/context of @notes.txt" in json.dumps(first.body["messages"][0])
    assert (first.body["tools"], first.body["max_tokens"]) == ([], 500)
    assert first.body["output_config"]["effort"] != "max"
    assert first.headers["x-api-key"] == "no-key"
    assert "LEAK" not in sent(server)


def test_an_installed_skill_is_listed_and_loads_only_when_it_is_called(project, server):
    server.answer = in_turn(message(tool_use("Skill", skill="trim")), message("Done."))
    project.write("trim/SKILL.md", SKILL.format("TRIM-DESCRIPTION"))
    project.write("job/CLAUDE.md", "FIXTURE-MEMORY")
    scenario(project, 'skills = ["trim"]\nskill_delivery = "install"\nfixture = "job"')
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    first, second = (json.dumps(received.body) for received in server.received)
    assert "AGENT-PROMPT" in first and "TRIM-DESCRIPTION" in first and "FIXTURE-MEMORY" in first
    assert "TRIM-BODY" not in first and "TRIM-BODY" in second
    assert "LEAK" not in sent(server)
    assert not list((project.root / ".workbench").rglob("SKILL.md"))


def test_named_tools_work_but_file_tools_stay_in_the_folder(project, server, tmp_path):
    outside = tmp_path / "outside.txt"
    server.answer = in_turn(
        message(
            tool_use("Write", file_path=str(outside), content="x"),
            tool_use("Bash", command="sh -c 'echo made > made.txt'"),
        ),
        message("Done."),
    )
    case = 'artifact = "made.txt"\ngraders = [{ contains = "made" }]'
    scenario(project, 'tools = ["Write", "Bash"]', case=case)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert not outside.exists()


@pytest.mark.parametrize(
    ("keys", "answer", "said", "cost"),
    [
        ("max_run_usd = 0.001", message("Done."), "`max_run_usd` of $0.001", 0),
        ("max_run_usd = 0.001\nuser_settings = true", message("Done."), "limit of $0.001", 0.004),
        ('max_turns = 1\ntools = ["Glob"]', message(tool_use("Glob", pattern="*")), "turn", 0.004),
        ("retries = 0", api_error(401, "authentication_error", "no"), "ANTHROPIC_API_KEY", 0),
    ],
)
def test_a_limit_or_a_refusal_is_named_and_its_cost_kept(project, server, keys, answer, said, cost):
    server.answer = lambda _: answer
    scenario(project, f"{keys}\nbudget_runs = 1")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([0, 0, 0, 1], cost)
    assert said in project.rows("SELECT error FROM run")[0][0]


def test_an_overloaded_error_as_the_first_event_is_tried_again_at_no_cost(project, server):
    busy = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    server.answer = in_turn(Raw(events(busy)), message("Done."))
    scenario(project, "budget_runs = 1")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.004), ran.err


def test_a_reply_still_cut_after_its_continuations_is_graded_and_marked(project, server):
    server.answer = lambda _: message("Done.", stop="max_tokens")
    scenario(project)
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.arm()["cut"], ran.json["cost_usd"]) == ([1, 0, 0, 0], 1, 0.016)
    assert project.rows("SELECT reply FROM run") == [("Done." * 4,)]


def test_a_stopped_run_streams_its_tool_calls_and_still_reports_its_cost(project, server):
    os.environ["ANTHROPIC_AUTH_TOKEN"] = os.environ.pop("ANTHROPIC_API_KEY")  # So, no gateway.
    never = threading.Event()
    server.answer = in_turn(
        message(tool_use("Write", file_path="plan.txt", content="x")),
        message("Half way", wait_for=never),
    )
    scenario(project, 'tools = ["Write"]')
    process = project.start("measure", "s.toml", "--json")
    until(lambda: len(server.received) == 2)
    ((live,),) = until(lambda: project.rows("SELECT reply FROM run WHERE reply LIKE '%Half way%'"))
    process.send_signal(signal.SIGINT)
    ran = finish(process)
    never.set()
    assert '→ Write {"file_path"' in live
    assert (ran.code, ran.json["unconfirmed_usd"]) == (130, 0)
    assert 0.006 < ran.json["cost_usd"] < 0.008


def globs_for_ever(received):
    if "count_tokens" in received.path:
        return json_answer({"input_tokens": 1000})
    call = {**tool_use("Glob", pattern=f"*{received.number}"), "id": f"toolu_{received.number}"}
    return replace(message(call), bill=Decimal("0.004"))


def test_with_a_key_it_cannot_pass_its_limit(project, server):
    server.answer = globs_for_ever
    scenario(project, 'tools = ["Glob"]\nmax_run_usd = 0.04\nbudget_runs = 1')
    ran = project.json("measure", "s.toml")
    assert ran.counts() == [0, 0, 0, 1]
    assert Decimal("0.012") <= server.billed <= Decimal("0.04")
    assert ran.json["cost_usd"] == float(server.billed)
    assert "`max_run_usd` of $0.04" in project.rows("SELECT error FROM run")[0][0]
    assert all(each.body.get("max_tokens", 0) < 4000 for each in server.received)


@pytest.mark.parametrize("login", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_its_tool_calls_are_steps_with_or_without_the_gateway(project, server, login):
    os.environ[login] = os.environ.pop("ANTHROPIC_API_KEY")
    server.answer = in_turn(message(tool_use("Bash", command="env")), message("Done."))
    rule = """graders = [{ calls = "Bash", arguments = 'command == "env"' }]"""
    scenario(project, 'tools = ["Bash"]', case=rule)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    first, second = project.json("show", "R1").json["steps"]
    assert "PATH=" in first["tool_calls"][0]["result"] and second["reply"] == "Done."
    assert login != "ANTHROPIC_API_KEY" or "dummy-key" not in sent(server)
