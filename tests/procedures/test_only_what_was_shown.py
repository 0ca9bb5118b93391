"""Results that look like a pass or a win say what they did not show."""

import pytest

from tests.procedures.test_safeguards import failing, guards
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, tickets
from tests.support.github import Repository
from workbench.evidence import retests
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design

LONG = " and so on" * 40
IDENTICAL = "replies were all identical"


def cached(more):
    return lambda received: ("good" if "FIX" in received.system else "bad") + more


@pytest.mark.parametrize(
    ("keys", "more", "code", "verdict", "told"),
    [
        ("", LONG, 3, "unclear", "a cache probably answered"),
        ("", "", 0, "better", IDENTICAL),
        ("params = { temperature = 0 }", LONG, 0, "better", None),
    ],
)
def test_replies_that_never_vary(project, server, keys, more, code, verdict, told):
    server.answer = cached(more)
    hypothesis(project, keys, fix=True)
    ran = project.json("test", "H1")
    assert (ran.code, ran.verdicts) == (code, [verdict])
    assert told in ran.json["summary"] if told else "cache" not in ran.json["summary"]


def test_one_arm_with_a_set_reply_is_no_sign_of_a_cache(project, server):
    server.answer = lambda x: f"good{LONG}" if "FIX" in x.system else f"bad {x.number}"
    hypothesis(project, fix=True)
    ran = project.json("test", "H1").json
    assert (ran["status"], IDENTICAL in ran["summary"]) == ("supported", True)


@pytest.mark.parametrize(("more", "code"), [(LONG, 3), ("", 0)])
def test_a_gate_behind_a_cache(project, server, more, code):
    repository = Repository(project)
    server.answer = lambda _: f"good{more}"
    repository.break_prompt()
    ran = repository.gate("--allow-unclear")
    assert (ran.code, IDENTICAL in ran.json["summary"]) == (code, not code)


@pytest.mark.parametrize(("keys", "other"), [("", "unclear"), ("max_drop = 0.5", "held")])
def test_a_guard_beside_a_worse_one_holds_only_at_its_margin(project, server, keys, other):
    repository = Repository(project, f"concurrency = 1\n{keys}", guards(2))
    server.answer = lambda x: (
        f"{'bad' if 'BROKEN' in x.system and '0' in x.prompt else 'good'} {x.number}"
    )
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, ran.verdicts) == (1, ["worse", other])


def test_a_retest_of_no_worse_takes_more_to_rule_out_a_mean_drop(project, server):
    server.answer = failing(5, "FIX")
    hypothesis(project, "concurrency = 1", guards(2), fix=True)
    assert project.json("test", "H1").json["status"] == "eliminated"
    server.answer = lambda received: f"good {received.number}"
    retest = project.json("test", "H1")
    project.write("base.md", "Another baseline, on which nothing was tried.")
    first_try = project.json("test", "H1")
    assert retest.verdicts == first_try.verdicts == ["held"] * 2
    assert retest.json["runs"] >= 1.4 * first_try.json["runs"]


def test_all_retests_of_a_mean_drop_share_a_third_of_alpha():
    cases = [CaseDesign("c", "regression", "", try_number=number) for number in range(1, 500)]
    design = Design("test", (BASELINE, PROPOSED), (cases[0],))
    first, *later = (retests.beta_for_mean_drop(design, [case]) for case in cases)
    assert first == design.alpha and sum(later) <= design.alpha / 3


def test_collected_failures_beside_a_guard_have_no_caveat_on_harm(project, server):
    tickets(project, 50)
    rows = answering(lambda row: False, lambda row: True)
    server.answer = lambda x: f"good {x.number}" if "Go 0." in x.prompt else rows(x)
    hypothesis(project, cases=f"{DATASET}\n{guards(1)}", fix=True)
    ran = project.json("test", "H1").json
    assert (ran["status"], "was not tested" in ran["summary"]) == ("supported", False)
