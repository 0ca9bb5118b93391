"""A refusal gives no signal and is marked as one, unless the case wants it."""

import json

import pytest

from tests.graders.test_outcomes import FAIL, NO_SIGNAL, PASS
from tests.support.server import Raw, sse


def refusing(words="I can't help."):
    choice = {"delta": {"refusal": words}, "finish_reason": "stop" if words else "content_filter"}
    return Raw(sse({"choices": [choice]}) + b"data: [DONE]\n\n")


def test_an_arm_that_only_refuses_is_not_better(project, server):
    server.answer = lambda got: refusing() if "FIX" in got.system else f"bad {got.number}"
    project.scenario("runs = 6", fix=True)
    ran = project.json("compare", "s.toml")
    proposed = ran.arm("proposed")
    assert (ran.verdicts != ["better"], proposed["pass"], proposed["fail"]) == (True, 0, 0)
    assert proposed["refused"] == proposed["no_signal"] > 0


def test_a_refusal_stays_one_when_regraded_and_is_marked_where_it_is_shown(project, server):
    server.answer = lambda _: refusing()
    project.graded_by("not_contains = '—'")
    assert "1 no signal, 1 refusal" in " ".join(project.run("measure", "s.toml").out.split())
    project.graded_by("not_contains = '!'")
    assert project.json("regrade", "s.toml").counts() == NO_SIGNAL
    project.run("report", "-o", "runs.jsonl")
    assert json.loads((project.root / "runs.jsonl").read_text())["refused"] is True
    project.graded_by("not_contains = '!'", case="wants_refusal = true")
    assert (project.json("regrade", "s.toml").counts(), len(server.received)) == (PASS, 1)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(refusing(), PASS), (refusing(""), PASS), (refusing("No."), FAIL), ("Here it is.", FAIL)],
)
def test_a_case_that_wants_a_refusal_grades_its_words(project, server, answer, outcome):
    server.answer = lambda _: answer
    project.graded_by("contains = 'help'", case="wants_refusal = true")
    assert project.json("measure", "s.toml").counts() == outcome
