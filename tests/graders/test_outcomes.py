"""Pass, fail, no signal and error, from the text rules and from a command."""

import pytest

from tests.support.project import NO_BAD
from tests.support.server import PRICE, Raw, chat
from workbench.common import limits

PASS, FAIL, NO_SIGNAL, ERROR = ([int(i == n) for i in range(4)] for n in range(4))


@pytest.mark.parametrize(
    ("rule", "reply", "outcome"),
    [
        ("contains = 'a.c'", "abc", FAIL),
        ("contains = ['a', 'b']", "b a", PASS),
        ("contains = ['a', 'b']", "a", FAIL),
        ("contains = 'É', ignore_case = true", "é", PASS),
        ("not_contains = ['x', 'y']", "y", FAIL),
        ("not_matches = '—|–'", "a – b", FAIL),
        (r"matches = '^\p{Lu}'", "Émile", PASS),
        ("matches = '^{'", "```\n{}\n```", FAIL),
        ("matches = '!', at_most = 2", "calm", PASS),
        ("matches = '!', at_most = 2", "!!", PASS),
        ("matches = '!', at_most = 2", "!!!", FAIL),
        ("contains = 'a', at_least = 2", "a", FAIL),
        ("min_length = 2, max_length = 2", "é😀", PASS),
        ("min_length = 3", "ab", FAIL),
        ("max_length = 2", "ab\n", FAIL),
        ("not_contains = '—'", " \n", NO_SIGNAL),
        ("""command = 'grep -q hello "$WORKBENCH_OUTPUT"'""", "hello", PASS),
        ("command = 'grep -q hello'", "hello", PASS),
        ("command = 'exit 2'", "x", FAIL),
        ("command = 'exit 77'", "x", NO_SIGNAL),
        ("command = 'exit 126'", "x", ERROR),
        ("command = 'kill -9 $$'", "x", ERROR),
        ("command = 'sleep 300', timeout_s = 0.1", "x", ERROR),
        ("command = 'true'", "", NO_SIGNAL),
    ],
)
def test_a_grader_gives_its_outcome(project, server, rule, reply, outcome):
    server.answer = lambda _: reply
    project.graded_by(rule)
    assert project.json("measure", "s.toml").counts() == outcome


def test_an_empty_reply_has_no_signal_and_keeps_its_cost(project, server):
    server.answer = lambda _: ""
    project.scenario(f"runs = 1\nbudget_usd = 5\n{PRICE}", NO_BAD.replace("Write.", ""))
    ran = project.json("measure", "s.toml")
    assert (server.received[0].prompt, ran.counts(), ran.json["cost_usd"]) == ("", NO_SIGNAL, 0.01)


def test_every_grader_runs_and_each_rule_and_stderr_line_is_counted(project, server):
    server.answer = lambda got: "a — b" + "!" * (got.number == 1)
    project.graded_by(
        "name = 'dash', not_contains = '—'",
        "name = 'bang', not_contains = '!'",
        r"""name = 'sh', command = 'printf "FAIL one\r\nFAIL two\r\nFAIL one\r\n" >&2; false'""",
        keys="runs = 2",
    )
    ran = project.json("measure", "s.toml")
    assert ran.arm()["fired"] == {
        "dash": 2,
        "bang": 1,
        "sh": 2,
        "sh: FAIL one": 2,
        "sh: FAIL two": 2,
    }
    assert "R1 sh: FAIL one\nR1 sh: FAIL two\n" in ran.err


def test_a_graders_stderr_is_shown_while_it_still_runs(project):
    project.graded_by(
        """name = 'slow', command = '''echo started >&2
        until test -e "$WORKBENCH_SCENARIO_DIR/go"; do sleep 0.05; done'''"""
    )
    process = project.start("measure", "s.toml")
    assert "R1 slow: started\n" in process.stderr
    project.write("go", "")
    assert process.wait() == 0


def test_a_missing_grader_stops_the_batch_and_regrade_recovers_its_runs(project, server):
    project.graded_by(f"command = '{project.root}/check'", keys="runs = 50\nconcurrency = 2")
    ran = project.json("measure", "s.toml")
    paid = len(server.received)
    assert (ran.code, ran.json["stop"], ran.counts()) == (3, "errors", [0, 0, 0, paid])
    assert paid <= 4
    assert "was not found (exit 127)" in ran.json["why_stopped"]
    project.write("check", "#!/bin/sh\n").chmod(0o755)
    assert project.json("regrade", "s.toml").counts() == [paid, 0, 0, 0]
    assert len(server.received) == paid


def test_a_server_that_breaks_for_good_stops_a_batch_that_began_well(project, server):
    server.answer = lambda got: "ok" if got.number == 1 else Raw()
    project.scenario("runs = 50\nconcurrency = 1")
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.counts()) == (3, [1, 0, 0, 8])
    assert "1/1 graded of 9" in ran.json["summary"]


def test_a_runaway_pattern_is_an_error_not_a_hang(project, server, monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    server.answer = lambda _: "a" * 200 + "!"
    project.graded_by("matches = '^(a|aa)+$'")
    ran = project.json("measure", "s.toml")
    assert ran.counts() == ERROR
    assert "Simplify its repeats" in ran.err


def test_a_reply_past_the_limit_is_an_error(project, server, monkeypatch):
    monkeypatch.setattr(limits, "REPLY_CHARS", 100)
    server.answer = lambda _: chat("x" * 101)
    project.scenario("runs = 1")
    ran = project.json("measure", "s.toml")
    assert ran.counts() == ERROR
    assert "limit of 100 characters" in ran.err


def test_a_line_of_70_000_characters_is_read_whole(project):
    project.graded_by("""name = 'g', command = 'printf "%070000d" 0 >&2'""")
    project.run("measure", "s.toml", "--quiet")
    assert "".join(text for (text,) in project.rows("SELECT text FROM printed")) == "0" * 70_000


def test_a_flood_of_stderr_is_capped_and_the_cut_is_shown(project):
    project.graded_by("""name = 'g', command = 'printf "%05000000d" 0 >&2'""")
    ran = project.json("measure", "s.toml")
    ((kept,),) = project.rows("SELECT sum(length(text)) FROM printed")
    assert (ran.counts(), limits.PRINTED_CHARS < kept < limits.PRINTED_CHARS + 100) == (PASS, True)
    assert "cut here: only the first 1,000,000 characters are kept" in ran.err


def test_a_grader_that_never_stops_printing_times_out(project):
    project.graded_by("command = 'yes >&2', timeout_s = 0.2")
    assert project.json("measure", "s.toml", "--quiet").counts() == ERROR


@pytest.mark.parametrize("text", ["[/tmp/out.json]", "[error]", "[/", ":smile: \\[x]"])
def test_markup_is_shown_as_typed(project, server, text):
    server.answer = lambda _: text
    project.graded_by("name = 'g', command = 'cat >&2; false'", case="kind = 'target'", keys="")
    project.run("add", f"claim {text}", "--scenario", "s.toml")
    project.run("note", "H1", f"note {text}")
    ran, notebook = project.run("test", "H1", "--concurrency", 1), project.run("notebook").out
    assert f"({text} ×" in ran.out
    assert f"R1 g: {text}\n" in ran.err
    assert f"claim {text}\n" in notebook
    assert f"note {text}" in notebook


def test_escape_sequences_stay_in_the_store_and_never_reach_the_terminal(project, server):
    text = "a\x1b[2Jb\x1b]0;title\x07c\x9b1m\x1bc"
    server.answer = lambda _: text
    project.graded_by("command = 'cat >&2; false'")
    project.run("add", text, "--scenario", "s.toml")
    shown = [project.run(*each) for each in (["measure", "s.toml"], ["notebook"], ["test", text])]
    for ran in shown:
        assert "abc" in ran.out + ran.err
        assert not set(ran.out + ran.err) & set("\x1b\x07\x9b")
    assert project.replies() == [text]
