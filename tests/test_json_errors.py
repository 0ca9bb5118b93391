"""Under `--json`, whatever ends a command is an `error` on stdout."""

import pytest

from tests.support.server import PRICE, refusal


@pytest.mark.parametrize(
    ("command", "kind", "file", "next_step", "said"),
    [
        ("measure", "usage", None, "workbench measure --help", "FILE"),
        ("measure s.toml --rnus 3", "usage", None, "workbench measure --help", "--rnus"),
        ("mesure", "usage", None, "workbench --help", "mesure"),
        ("measure s.toml", "input", "s.toml", None, "Did you mean `runs`?"),
        ("plan gone.toml", "input", "gone.toml", None, "is not a file"),
        ("plan paid.toml", "input", "paid.toml", None, "a cap is required"),
        ("capture gone.jsonl --list", "input", "gone.jsonl", None, "gone.jsonl"),
        ("init s.toml/inside", "system", "s.toml/inside/prompts", None, "Not a directory"),
    ],
)
def test_a_refusal_is_json_with_the_same_exit_and_message(
    project, command, kind, file, next_step, said
):
    project.scenario("rnus = 3")
    project.scenario(f"{PRICE}\nmax_tokens = 10", name="paid.toml")
    plain, ran = project.run(*command.split()), project.json(*command.split())
    assert (plain.code, plain.out, ran.code) == (2, "", 2)
    message = ran.json["error"]["message"]
    expected = {"kind": kind, "message": message, "exit": 2, "file": file, "next_step": next_step}
    assert ran.json == {"error": expected}
    assert said in message and message in plain.err and message in ran.err


@pytest.mark.parametrize(
    ("raised", "kind", "code"),
    [(KeyError("x"), "crash", 3), (KeyboardInterrupt(), "interrupted", 130)],
)
def test_a_crash_and_ctrl_c_are_json(project, monkeypatch, raised, kind, code):
    def breaks(*_):
        raise raised

    monkeypatch.setattr("workbench.cli.reading.show_plan", breaks)
    ran = project.json("plan", "s.toml")
    assert (ran.code, ran.json["error"]["kind"], ran.json["error"]["exit"]) == (code, kind, code)


def test_a_programs_own_flag_is_not_taken_for_ours(project):
    ran = project.run("record", "--budget-usd", "much", "--", "true", "--json")
    assert (ran.code, ran.out) == (2, "")


def test_a_batch_that_is_stopped_has_an_error_beside_what_was_paid_for(project, server):
    project.scenario("budget_runs = 2\nruns = 3")
    capped = project.json("measure", "s.toml")
    error = capped.json["error"]
    assert (capped.code, capped.json["runs"], capped.json["stop"]) == (3, 2, "budget")
    assert (error["kind"], error["file"]) == ("cap", "s.toml")
    finished = project.json(*error["next_step"].split()[1:])
    assert (finished.code, finished.json["runs"], "error" in finished.json) == (0, 3, False)

    server.answer = lambda _: refusal(401)
    project.scenario("runs = 3", name="other.toml")
    assert project.json("measure", "other.toml").json["error"]["kind"] == "runs"
