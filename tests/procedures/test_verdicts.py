"""Verdicts through the whole engine: when a batch stops, and what it then says."""

import itertools
import random
import threading
from collections import Counter

import pytest

from tests.support.project import NO_BAD, fixed_by_proposed, until
from tests.support.server import chat, refusal
from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.verdicts import decide

GUARD = """
[[case]]
name = "guard"
prompt = "Guard."
graders = [{ not_contains = "bad" }]
"""


def in_turn(baseline, proposed="+"):
    """Each arm goes round its series, in which + passes, - fails, 0 is empty and ! is refused."""
    asked = Counter()

    def answer(received):
        series = proposed if "FIX" in received.system else baseline
        key = received.system, received.prompt
        mark = series[asked[key] % len(series)]
        asked[key] += 1
        replies = {"+": f"good {received.number}", "-": f"bad {received.number}", "0": ""}
        return refusal(400) if mark == "!" else replies[mark]

    return answer


def hypothesis(project, *arguments, **keys):
    project.scenario(*arguments, **keys)
    assert project.run("add", "It helps.", "--scenario", "s.toml").code == 0


@pytest.mark.parametrize(("concurrency", "most"), [(1, 8), (16, 10)])
def test_a_complete_fix_is_better_within_a_few_runs(project, server, concurrency, most):
    server.answer = fixed_by_proposed
    project.scenario(fix=True)
    ran = project.json("compare", "s.toml", "--concurrency", concurrency)
    assert (ran.code, ran.json["stop"], ran.verdicts) == (0, "decided", ["better"])
    assert ran.json["runs"] == len(server.received) <= most
    late = ran.json["runs"] - 8
    assert (f"{late} run" in ran.json["why_stopped"].split(".")[1]) == bool(late)


def test_failures_that_answer_first_do_not_jump_the_queue(project, server):
    """The baseline's first run passes, but answers only once later failures are in."""
    first_asked, failures_stored = threading.Event(), threading.Event()

    def answer(received):
        if "FIX" in received.system:
            # With two workers, no second baseline run can start before this one ends.
            return chat("good", wait_for=first_asked)
        if first_asked.is_set():
            return "bad"
        first_asked.set()
        return chat("good", wait_for=failures_stored)

    def release():
        until(first_asked.is_set)
        until(lambda: project.rows("SELECT count(*) >= 2 FROM grade WHERE outcome = 'fail'")[0][0])
        failures_stored.set()

    server.answer = answer
    # At this alpha, 0/2 against 2/2 is enough: the order of completion would stop there.
    project.scenario("alpha = 0.2\nconcurrency = 2", fix=True)
    threading.Thread(target=release, daemon=True).start()
    ran = project.json("compare", "s.toml")
    assert counts_in_order(project, "run.id", alpha=0.2) in ran.json["cases"][0]["summary"]
    assert counts_in_order(project, "grade.id", alpha=0.2) not in ran.json["cases"][0]["summary"]


def counts_in_order(project, order, **keys):
    rows = project.rows(f"SELECT arm, outcome FROM run JOIN grade ON run = run.id ORDER BY {order}")
    design = Design("compare", ("baseline", "proposed"), (CaseDesign("", "target", ""),), **keys)
    observed = {arm: [Observation(o) for a, o in rows if a == arm] for arm in design.arms}
    decision = decide(design, design.cases[0], observed)
    assert decision.verdict == "better"
    before, after = ("{}/{}".format(*decision.counts[arm]) for arm in design.arms)
    return f"more than chance explains ({after} against the baseline's {before})"


def test_the_arms_take_turns_in_random_order(project, server):
    random.seed(1)
    project.scenario('rule = "contracts"\nruns = 12\nconcurrency = 1', fix=True)
    project.run("compare", "s.toml")
    arms = ["FIX" in received.system for received in server.received]
    assert set(zip(arms[::2], arms[1::2], strict=True)) == {(True, False), (False, True)}


@pytest.mark.parametrize(
    ("keys", "arms", "code", "says", "why"),
    [
        (
            "",
            ["-", "+"],
            0,
            "Supported: passes rose by between 1 and 100 points on this input",
            "was settled",
        ),
        (
            "",
            ["-", "-"],
            0,
            "a gain of 30 points or more is ruled out on this input",
            "was settled",
        ),
        ("", ["-", "0"], 0, "Eliminated: the proposed arm more often gave nothing", "was settled"),
        (
            "",
            ["+", "+"],
            3,
            "Inconclusive: the baseline never failed in 9 runs, so its defect rate is under 28%",
            "more runs could not settle",
        ),
        ("", ["-" + "+" * 30, "+"], 3, "set `defect_rate`", "more of the same"),
        ("runs = 4", ["+-", "-++"], 3, "neither show a gain", "`runs` allows no more than 4"),
        ("", ["++-"], 0, "Reproduced: 1 defect in 3 runs", "after 3 runs"),
        (
            "",
            ["+"],
            0,
            "Not seen: 0 defects in 9 runs, so a rate above 28% is ruled out; a real rate",
            "after 9 runs",
        ),
        ("runs = 4", ["+"], 3, "only a rate above 53% is ruled out", "allows no more than 4"),
        (
            'rule = "contracts"\nruns = 3',
            ["-", "+"],
            3,
            "noise could explain this (p = 0.1)",
            "after 6 runs, as planned",
        ),
        ('rule = "contracts"\nruns = 4', ["-", "+"], 0, "Supported", "after 8 runs, as planned"),
        (
            'rule = "contracts"\nruns = 3',
            ["-", "-"],
            3,
            "only a gain of 71 points",
            "after 6 runs, as planned",
        ),
        (
            'rule = "noise-floor"\nruns = 4',
            ["-", "+"],
            0,
            "Supported: the median",
            "after 8 runs, as planned",
        ),
    ],
)
def test_a_finding_says_what_was_shown_and_why_it_stopped(
    project, server, keys, arms, code, says, why
):
    server.answer = in_turn(*arms)
    hypothesis(project, f"concurrency = 1\n{keys}", fix=len(arms) == 2)
    ran = project.json("test", "H1")
    assert ran.code == code
    assert says in ran.json["summary"]
    assert why in ran.json["why_stopped"]
    assert why in project.run("notebook").out


def test_a_verdict_says_which_runs_it_rests_on_when_another_case_needed_more(project, server):
    server.answer = in_turn("-", "+")
    slower = GUARD.replace("Guard.", "Write.").replace('"bad"', '"never"')
    project.scenario("concurrency = 1\nmax_drop = 0.2", NO_BAD + slower, fix=True)
    target, guard = project.json("compare", "s.toml").json["cases"]
    assert target["arms"]["proposed"]["pass"] > 5
    assert "4/4 against the baseline's 0/4 over the first 4 pairs of runs" in target["summary"]
    assert "over the first" not in guard["summary"]


def test_many_clean_runs_never_rule_a_defect_out_altogether(project, server):
    server.answer = in_turn("+")
    hypothesis(project, 'rule = "contracts"\nruns = 800\nconcurrency = 16')
    said = project.run("test", "H1").out
    assert "0 defects in 800 runs, so a rate above 0.4% is ruled out" in said
    assert "99%–100%" in said


def test_a_test_stops_once_settled_but_a_comparison_decides_every_case(project, server):
    server.answer = lambda got: (
        "good" if (got.prompt, "FIX" in got.system) == ("Guard.", False) else "bad"
    )
    hypothesis(project, "concurrency = 1", NO_BAD + GUARD, fix=True)
    tested, compared = project.json("test", "H1"), project.json("compare", "s.toml")
    assert (tested.code, tested.json["status"]) == (0, "eliminated")
    assert tested.verdicts == ["unclear", "worse"]
    assert "in `guard`, passes fell" in tested.json["summary"]
    assert (compared.code, compared.verdicts) == (1, ["no_gain", "worse"])
    assert tested.json["runs"] < compared.json["runs"]


@pytest.mark.parametrize(
    ("kind", "arms", "verdict", "code", "says"),
    [
        ("regression", "++", "held", 0, "a drop of 15 points or more is ruled out"),
        ("regression", "--", "unclear", 3, "guards nothing"),
        ("target", "++", "not_reproduced", 1, "no fix can be tested"),
        ("compare", "+-", "worse", 0, "passes fell"),
        ("compare", "++", "same", 0, "a difference of 30 points or more is ruled out"),
    ],
)
def test_a_comparison_exits_by_its_verdicts(project, server, kind, arms, verdict, code, says):
    server.answer = in_turn(*arms)
    project.scenario(cases=NO_BAD.replace("target", kind), fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.verdicts, ran.code) == ([verdict], code)
    assert says in ran.json["cases"][0]["summary"]


def test_a_test_with_no_case_that_makes_a_claim_is_refused(project, server):
    hypothesis(project, cases=GUARD, fix=False)
    ran = project.run("test", "H1")
    assert (ran.code, server.received) == (2, [])
    assert 'kind = "target"' in ran.err


def test_a_claim_is_not_settled_on_some_of_its_cases(project):
    hypothesis(project, cases=NO_BAD + NO_BAD.replace("clean", "other"))
    ran = project.json("test", "H1", "--case", "clean")
    assert (ran.code, ran.verdicts) == (3, ["not_reproduced"])
    assert "`--case` left out 1 case" in ran.json["summary"]


def test_only_the_sequential_rule_replaces_runs_that_gave_no_grade(project, server):
    project.scenario("concurrency = 1\nruns = 6", fix=True)
    server.answer = in_turn("-!-0", "++0")
    ran = project.json("compare", "s.toml")
    assert ran.verdicts == ["better"]
    assert (ran.counts(), ran.counts("proposed")) == ([0, 4, 2, 2], [6, 0, 2, 0])
    server.answer = in_turn("-!-0", "++0")
    ran = project.json("compare", "s.toml", "--rule", "contracts")
    assert (ran.counts(), ran.counts("proposed")) == ([0, 3, 1, 2], [4, 0, 2, 0])


def test_replacements_end_at_runs_per_arm(project, server):
    server.answer = in_turn("-0000000", "+0000000")
    project.scenario("concurrency = 1\nruns = 6", fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.json["runs"], ran.verdicts) == (3, 24, ["unclear"])
    assert "too few runs could be graded" in ran.json["cases"][0]["summary"]


def test_resume_continues_the_same_test_and_no_other(project, server):
    server.answer = fixed_by_proposed
    hypothesis(project, "budget_runs = 5\nconcurrency = 1", fix=True)
    assert project.json("test", "H1").json["stop"] == "budget"
    project.run("topup", "s.toml", "0", "--runs", "50")
    assert "fixed before its first run" in project.run("resume", "--runs", "60").err
    project.write("fix.md", "FIX it\n")
    refused = project.run("resume")
    assert (refused.code, len(server.received)) == (2, 5)
    assert "fix.md changed" in refused.err
    project.write("fix.md", "FIX\n")
    ran = project.json("resume")
    assert (ran.json["batch"], ran.json["status"], len(server.received)) == ("B1", "supported", 8)


def test_five_runs_twice_are_ten_calls(project, server):
    project.scenario("runs = 5")
    assert [project.json("measure", "s.toml").counts() for _ in range(2)] == [[5, 0, 0, 0]] * 2
    assert len(server.received) == 10


def test_resume_retries_an_error_but_never_a_failure(project, server):
    server.answer = in_turn("++-+!+-")
    project.scenario("runs = 6\nconcurrency = 1")
    assert project.json("measure", "s.toml").counts() == [4, 1, 0, 1]
    assert (project.json("resume").counts(), len(server.received)) == ([4, 2, 0, 0], 7)


@pytest.mark.parametrize(
    ("keys", "reply", "warned"),
    [("params = { seed = 1 }", "{}", True), ("", "same", True), ("", "{}", False)],
)
def test_repeats_that_are_not_independent_get_a_warning(project, server, keys, reply, warned):
    server.answer = lambda received: reply.format(received.number)
    project.scenario(f"runs = 3\n{keys}")
    assert ("independent" in project.run("measure", "s.toml").err) == warned


def test_identical_arms_get_a_warning_before_anything_is_spent(project, server):
    project.scenario('budget_runs = 0\n[proposed]\nsystem = ["base.md"]')
    assert "The two arms are identical" in project.run("compare", "s.toml").err
    assert not server.received


def test_errors_that_fall_on_the_proposed_arm_alone_get_a_warning(project, server):
    turns = itertools.cycle([refusal(400), "good"])
    server.answer = lambda got: next(turns) if "FIX" in got.system else "bad"
    project.scenario("concurrency = 1", fix=True)
    ran = project.json("compare", "s.toml")
    assert "The proposed arm had 10 errors, and the baseline 0" in ran.err
    assert (ran.code, ran.verdicts) == (3, ["unclear"])
