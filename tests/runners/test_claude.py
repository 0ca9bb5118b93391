"""The claude runner, on what Claude Code 2.1.358 was recorded printing against a mock API."""

import json
import os
from pathlib import Path

import pytest

RECORDINGS = Path(__file__).parents[1] / "wire/claude-cli"
# The $1 limit, 32,000 tokens of reply at $10 a million, and 100,006 of input at $2.50.
RESERVED = 1.570015
HELLO = "Hello from the mock."

# Exit code, cost, reply, and what the error says. A cost of None is unknown.
EXPECTED = {
    "text_ok": (0, 0.004, HELLO, None),
    "tool_write": (0, 0.008, "Done.", None),
    "tool_denied": (0, 0.008, "Done.", None),
    "max_tokens_continued": (0, 0.008, "Part one, part two.", None),
    "stream_cut_retry": (0, 0.00603, "Second try.", None),
    "budget_abort_text": (1, 0.004, HELLO, "per-run limit of $1.00. Raise `max_run_usd`"),
    "budget_abort_tools": (1, 0.008, "Writing it.", "per-run limit"),
    "refusal": (1, 0.008, HELLO, None),
    "error_400": (1, 0, "", "400 mock: bad request"),
    "error_401": (1, 0, "", "Invalid API key"),
    "error_429": (1, 0, "", "(429)"),
    "error_529": (1, 0, "", "529 Overloaded"),
    "not_logged_in": (1, 0, "", "claude auth login"),
    # It reports $0, for a request of which the provider had already streamed a part.
    "error_midstream": (1, None, "Hello from", "Overloaded"),
    "sigint": (0, 0.00603, "Hello from", "interrupted"),
    "sigterm": (143, None, "Hello from", "signal 15"),
}


class Replay:
    """A `claude` on PATH that prints a recording, and notes how it was started."""

    def __init__(self, project):
        self.project, self.folder = project, project.root / "bin"
        self.play("text_ok")

    def play(self, name, edit=lambda text: text):
        self.prints(edit((RECORDINGS / f"{name}.jsonl").read_text()), EXPECTED[name][0])

    def prints(self, text, code, stderr=""):
        self.project.write("bin/out", text.encode())
        script = f"""\
            #!/bin/sh
            cd '{self.folder}'; printf '%s\\n' "$@" >args; env >env; cat >stdin
            cat out; printf '%s' '{stderr}' >&2; exit {code}
            """
        self.project.write("bin/claude", script).chmod(0o755)

    def measure(self, keys="budget_runs = 1", case='prompt = "Write."', model="claude-sonnet-5"):
        head = f'runner = "claude"\nmodel = "{model}"\nbudget_usd = 9\nruns = 1\n{keys}\n'
        graders = 'graders = [{ not_contains = "bad" }]'
        self.project.write("s.toml", f'{head}[[case]]\nname = "c"\n{graders}\n{case}')
        return self.project.json("measure", "s.toml")

    def noted(self, name):
        return (self.folder / name).read_text().splitlines()

    def option(self, flag):
        arguments = self.noted("args")
        return arguments[arguments.index(flag) + 1] if flag in arguments else None

    @property
    def printed(self):
        return "".join(text for (text,) in self.project.rows("SELECT text FROM printed"))


@pytest.fixture
def claude(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project.root / 'bin'}:/usr/bin:/bin")
    # With a token it does not go through the gateway, so its own output is all there is to go by.
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "dummy-token")
    return Replay(project)


@pytest.mark.parametrize("name", sorted(file.stem for file in RECORDINGS.glob("*.jsonl")))
def test_every_recording_gives_the_right_outcome_and_cost(claude, project, name):
    _, cost, reply, said = EXPECTED[name]
    claude.play(name)
    ran = claude.measure()
    if name != "refusal":  # Its outcome is the graders' to decide.
        assert ran.counts() == ([0, 0, 0, 1] if said else [1, 0, 0, 0])
    charged = (RESERVED, RESERVED) if cost is None else (cost, 0)
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == pytest.approx(charged, abs=1e-9)
    ((stored, error),) = project.rows("SELECT reply, error FROM run")
    assert stored == reply
    assert said in error if said else error is None


@pytest.mark.parametrize("name", ["error_401", "not_logged_in", "error_429"])
def test_an_error_that_every_run_would_meet_stops_the_batch_at_once(claude, name):
    claude.play(name)
    ran = claude.measure("")
    assert (ran.code, ran.json["stop"], ran.json["runs"]) == (3, "errors", 1)


@pytest.mark.parametrize(
    ("recording", "code", "unconfirmed"),
    [
        ("text_ok", None, RESERVED),
        ("error_400", "ECONNRESET", RESERVED),
        ("error_400", "ECONNREFUSED", 0),
    ],
)
def test_a_connection_that_breaks_before_any_event_has_an_unknown_bill(
    claude, recording, code, unconfirmed
):
    def broken(text):
        events = [json.loads(line) for line in text.splitlines()]
        for event in (each for each in events if each.get("is_api_error_message")):
            event |= {"api_error": "connection_failed", "api_error_params": cause}
        return "\n".join(map(json.dumps, [retry, *events]))

    retry = {"type": "system", "subtype": "api_retry", "error_status": None}
    cause = {"connection_code": code}
    claude.play(recording, broken)
    assert claude.measure().json["unconfirmed_usd"] == pytest.approx(unconfirmed)


def test_a_run_that_overshoots_its_limit_is_charged_in_full_within_its_reservation(claude):
    claude.play("budget_abort_text", lambda text: text.replace('usd":0.004', 'usd":1.07'))
    ran = claude.measure()
    assert (ran.json["cost_usd"], ran.json["warnings"]) == (1.07, [])


def test_a_run_starts_only_if_its_overshoot_fits_too(claude):
    ran = claude.measure("max_run_usd = 8.5")
    assert (ran.json["stop"], ran.json["runs"]) == ("budget", 0)


def test_the_transcript_is_kept_and_a_denied_tool_is_shown(claude, project):
    claude.play("tool_denied")
    claude.measure('tools = ["Wirte"]')
    transcript = json.loads(project.rows("SELECT details FROM run")[0][0])["transcript"]
    assert [entry["type"] for entry in transcript] == ["text", "tool_call", "tool_result", "text"]
    assert transcript[1]["text"].startswith('Write {"file_path": "/sandbox/run/out.json"')
    assert "Write was denied" in claude.printed
    assert "no tool `Wirte`" in claude.printed


def test_a_long_line_and_a_stray_one_lose_nothing(claude, project):
    long = "é\u2028" * 70_000
    claude.play("text_ok", lambda text: "a wrapper's banner\n" + text.replace(HELLO, long).strip())
    assert claude.measure().counts() == [1, 0, 0, 0]
    assert project.rows("SELECT reply FROM run") == [(long,)]
    assert "a wrapper's banner" in claude.printed


def test_a_start_that_fails_costs_nothing_and_says_why(claude):
    claude.prints("", 1, stderr="error: unknown option --effort")
    ran = claude.measure("")
    assert (ran.json["stop"], ran.json["cost_usd"]) == ("errors", 0)
    assert "unknown option --effort" in ran.json["why_stopped"]


@pytest.mark.parametrize(
    ("keys", "confirmed"), [("", 0), ("price = { input = 10, output = 50 }", 0.02)]
)
def test_a_price_that_claude_code_guessed_is_never_taken_for_the_bill(claude, keys, confirmed):
    claude.play("text_ok", lambda text: text.replace('Basis":"list"', 'Basis":"unknown"'))
    spend = claude.measure(keys, model="in-house").json
    assert spend["cost_usd"] > 0.004
    assert spend["cost_usd"] - spend["unconfirmed_usd"] == confirmed


@pytest.mark.parametrize(("source", "notional"), [("none", 0.004), ("/login managed key", 0)])
def test_dollars_are_notional_only_on_a_subscription(claude, monkeypatch, source, notional):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN")
    claude.play("text_ok", lambda text: text.replace("ANTHROPIC_API_KEY", source))
    assert claude.measure().json["notional_usd"] == notional


def test_the_login_is_inherited_and_habits_are_not(claude, server, monkeypatch):
    kept = ["CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK"]
    dropped = ["CLAUDECODE", "CLAUDE_CODE_EFFORT_LEVEL", "MAX_THINKING_TOKENS", "ANTHROPIC_MODEL"]
    for name in kept + dropped:
        monkeypatch.setenv(name, "inherited")
    claude.measure("")
    assert _inherited(claude) == {*kept}
    claude.measure("user_settings = true")
    assert _inherited(claude) == {*kept, *dropped}
    claude.measure(f'base_url = "{server.url}"')
    assert _inherited(claude) == {"CLAUDE_CONFIG_DIR"}
    # Behind the gateway, its key is the run's own token, and the gateway is its endpoint.
    given = dict(line.partition("=")[::2] for line in claude.noted("env"))
    assert given["ANTHROPIC_API_KEY"] not in ("", "no-key", "dummy-token")
    assert given["ANTHROPIC_BASE_URL"] != server.origin
    monkeypatch.setenv("CLAUDE_CODE_CLIENT_CERT", os.devnull)  # This keeps the gateway out.
    claude.measure(f'base_url = "{server.url}"')
    assert _inherited(claude) == {"CLAUDE_CONFIG_DIR"}
    assert "ANTHROPIC_API_KEY=no-key" in claude.noted("env")
    assert f"ANTHROPIC_BASE_URL={server.origin}" in claude.noted("env")


@pytest.mark.parametrize("switch", ["ANTHROPIC_AWS", "MANTLE", "ANTHROPIC_GOOGLE_CLOUD", "NEWER"])
def test_every_switch_of_provider_passes_and_keeps_the_gateway_out(claude, monkeypatch, switch):
    kept = {f"CLAUDE_CODE_USE_{switch}", "CLAUDE_CODE_CERT_STORE", "ANTHROPIC_API_KEY"}
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN")
    for name in (*kept, "CLAUDE_CODE_USE_POWERSHELL_TOOL"):
        monkeypatch.setenv(name, "inherited")
    claude.measure("")
    assert _inherited(claude) == kept


def _inherited(claude):
    return {line.partition("=")[0] for line in claude.noted("env") if line.endswith("=inherited")}


@pytest.mark.parametrize(
    ("keys", "case", "tools", "allowed", "permission"),
    [
        ("", "", "", None, None),
        ('mode = "artifact"', "", "default", None, "acceptEdits"),
        ("", 'fixture = "bin"', "default", None, "acceptEdits"),
        ('mode = "text"\ntools = ["Read"]', "", "Read", None, None),
        ('tools = ["Edit", "Bash(git *)"]', "", "Edit,Bash", "Bash(git *)", "acceptEdits"),
    ],
)
def test_mode_and_tools_decide_what_it_may_do(claude, keys, case, tools, allowed, permission):
    claude.measure(keys, f'prompt = "Write."\n{case}')
    flags = ("--tools", "--allowedTools", "--permission-mode")
    assert [claude.option(flag) for flag in flags] == [tools, allowed, permission]


@pytest.mark.parametrize(("prompt", "sent"), [("/trim it", "/trim it"), ("/cost", " /cost")])
def test_a_leading_slash_can_call_only_an_installed_skill(claude, project, prompt, sent):
    project.write("trim.md", "Trim.")
    claude.measure('skills = ["trim.md"]\nskill_delivery = "install"', f'prompt = "{prompt}"')
    assert claude.noted("stdin") == [sent]


@pytest.mark.parametrize(
    ("keys", "case", "said"),
    [
        ("", 'prompt = "See."\nimages = ["a.png"]', "cannot send `images`"),
        ("", 'prompt = "Again."\nturns = [{ role = "user", content = "Hi" }]', "replay `turns`"),
        ("", 'prompt = " "', "empty prompt"),
        ("max_run_usd = 0", 'prompt = "Hi"', "must be above 0"),
        ('effort = "hihg"', 'prompt = "Hi"', "Did you mean `high`?"),
        ('skills = ["bin"]\nskill_delivery = "install"', 'prompt = "Hi"', "SKILL.md"),
        ('api_key_env = "NO_SUCH_KEY"', 'prompt = "Hi"', "$NO_SUCH_KEY is not set"),
    ],
)
def test_what_it_cannot_be_given_is_refused_before_it_starts(claude, project, keys, case, said):
    project.write("a.png", b"\x89PNG\r\n\x1a\n")
    ran = claude.measure(keys, case)
    assert (ran.code, said in ran.err) == (2, True)
    assert not (claude.folder / "args").exists()


def test_a_missing_program_says_how_to_install_it(claude, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    ran = claude.measure()
    assert (ran.code, "npm install" in ran.err) == (2, True)


@pytest.mark.parametrize(
    "keys", ['skills = ["kit"]\nskill_delivery = "install"', 'add_dirs = ["kit"]']
)
def test_a_skill_or_an_added_folder_that_changes_under_a_run_stops_the_batch(claude, project, keys):
    skill, program = project.write("kit/SKILL.md", "Be brief."), claude.folder / "claude"
    program.write_text(program.read_text().replace("cat out;", f"echo edit >>{skill}; cat out;"))
    ran = claude.measure(keys)
    assert (ran.code, ran.counts(), ran.json["cost_usd"]) == (3, [0, 0, 0, 0], 0.004)
    assert "kit/SKILL.md changed" in ran.err
