"""`workbench blame`, against a model whose replies follow a rule that the test knows."""

import shutil
import subprocess
import threading
from decimal import Decimal

import pytest

from tests.support.project import NO_BAD, finish, until
from tests.support.server import PRICE, chat, refusal

RULES = ["Be kind.", "Use [/tags].", "Stay short.", "Cite it.", "Say sorry.", "Avoid puns."]
PAID = f"budget_usd = 5\nmax_tokens = 20\n{PRICE}\n"


def with_rules(project, passes, keys=PAID, cases=NO_BAD):
    """The proposed arm adds RULES. `passes` takes the system prompt."""
    project.scenario(keys, cases, fix=True)
    project.write("fix.md", "\n".join(RULES))
    project.server.answer = lambda got: f"{'good' if passes(got.system) else 'bad'} {got.number}"


def named(ran):
    return [piece["text"] for piece in ran.json["pieces"]]


@pytest.mark.parametrize(
    ("passes", "pieces", "effect", "relation", "smallest"),
    [
        (lambda s: "Cite" in s, [3], "better", "alone", [3]),
        (lambda s: "sorry" not in s, [4], "worse", "alone", [4]),
        (lambda s: "tags" in s and "puns" in s, [1, 5], "better", "together", [1, 5]),
        (lambda s: "tags" in s or "puns" in s, [1, 5], "better", "either", [1]),
    ],
)
def test_it_names_the_pieces_and_saves_the_smallest_prompt(
    project, server, passes, pieces, effect, relation, smallest
):
    with_rules(project, passes)
    ran = project.json("blame", "s.toml", "--case", "clean", "--save", "least.md")
    assert (ran.code, ran.json["confirmed"]) == (0, True)
    assert named(ran) == [RULES[each] for each in pieces]
    assert (ran.json["effect"], ran.json["relation"]) == (effect, relation)
    assert (ran.json["runs"], ran.json["cost_usd"]) == (len(server.received), float(server.billed))
    saved = (project.root / "least.md").read_text()
    assert saved.splitlines() == ["You write.", *(RULES[each] for each in smallest)]
    assert saved.strip() in {each.system for each in server.received}
    assert server.most_in_flight <= 4


@pytest.mark.parametrize(("fix", "says"), [("FIX", "do not differ by 30"), ("", "are the same")])
def test_arms_that_do_not_differ_name_no_culprit(project, server, fix, says):
    with_rules(project, lambda _: True)
    project.write("fix.md", fix)
    ran = project.json("blame", "s.toml", "--save", "least.md", "--add")
    assert (ran.code, ran.json["confirmed"], named(ran)) == (3, False, [])
    assert says in ran.json["summary"]
    assert bool(server.received) == bool(fix)
    assert not [*project.root.glob("least.md"), *project.root.glob("blame*")]


def test_it_stops_at_the_cap_and_goes_on_after_a_top_up(project, server):
    with_rules(project, lambda s: "Cite" in s, PAID.replace("= 5", "= 0.12"))
    ran = project.json("blame", "s.toml", "--save", "least.md")
    assert (ran.code, ran.json["stop"], named(ran)) == (3, "budget", [])
    assert server.billed <= Decimal("0.12")
    ran = project.run("topup", "s.toml", "5", "--resume")
    assert ran.code == 0
    assert "+ Cite it." in ran.out
    assert (project.root / "least.md").exists()
    assert project.json("ledger").json["runs"] == len(server.received)


def test_a_slow_run_keeps_its_place_and_a_killed_search_resumes(project, server):
    with_rules(project, lambda s: "Cite" in s)
    answer, never = server.answer, threading.Event()
    server.answer = lambda got: chat(answer(got), wait_for=never if got.number == 9 else None)
    process = project.start("blame", "s.toml")
    until(lambda: len(server.received) >= 9)
    held = "SELECT 1 FROM run WHERE state = 'graded' AND id = 3 + (SELECT min(id) FROM run "
    until(lambda: project.rows(held + "WHERE state = 'running')"))
    process.kill()
    finish(process)
    never.set()
    assert len(server.received) <= 15
    ran = project.json("resume")
    assert (ran.code, named(ran)) == (0, ["Cite it."])


def test_errors_are_replaced_and_an_edit_that_silences_the_model_is_blamed(project, server):
    with_rules(project, bool)
    server.answer = lambda got: (
        refusal(400) if got.number % 7 == 0 else f"good {got.number}" * ("short" not in got.system)
    )
    ran = project.json("blame", "s.toml")
    assert (named(ran), ran.json["effect"]) == (["Stay short."], "worse")
    assert "no signal" in ran.json["summary"]


def test_a_mended_grader_grades_the_stored_mixes(project, server):
    broken = NO_BAD.replace('not_contains = "bad"', 'command = "no-such-program"')
    with_rules(project, lambda s: "Cite" in s, cases=broken)
    assert project.json("blame", "s.toml").json["stop"] == "errors"
    with_rules(project, lambda s: "Cite" in s)
    assert named(project.json("resume")) == ["Cite it."]
    assert project.rows("SELECT 1 FROM grade WHERE outcome != 'error' AND run = 1")


@pytest.mark.parametrize("passes", [lambda s: "Cite" in s, lambda s: "Cite" not in s])
def test_the_answer_becomes_a_hypothesis_whose_cost_counts_once(project, server, passes):
    rows = NO_BAD.replace('"Write."', '"Write {{what}}."\ncases_file = "rows.csv"')
    project.write("rows.csv", "what\nthis\n")
    with_rules(project, passes, cases=rows.replace("target", "regression"))
    ran = project.json("blame", "s.toml", "--add")
    assert ran.json["hypothesis"] == "H1", ran.err
    assert "has its answer" in project.run("resume", "B1").err
    assert "is a search" in project.run("regrade", "s.toml", "--batch", "B1").err
    assert "Cite it." in project.run("report").out
    for _ in ("here", "in a fresh clone"):
        (hypothesis,) = project.json("notebook").json["hypotheses"]
        assert (hypothesis["status"], hypothesis["stale"]) == ("supported", False)
        (pooled,) = hypothesis["pooled"].values()
        fresh = ran.json["confirmation"][0]["with"]
        pairs = fresh["pass"] + fresh["fail"]
        assert pooled == {"baseline": [0, pairs], "proposed": [pairs, pairs]}
        assert project.json("ledger").json["cost_usd"] == float(server.billed)
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)
    assert project.json("test", "H1").json["status"] == "supported"


def test_it_searches_the_change_that_the_gate_sees(project, server):
    project.scenario(PAID.replace("= 5", "= 0.1"))
    project.write("base.md", "\n".join(RULES))
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Base"]):
        subprocess.run([*git, *command], cwd=project.root, check=True, capture_output=True)
    project.write("base.md", "Be kind.\nStay very short.\nSay sorry.\nRhyme.")
    server.answer = lambda got: f"{'good' if 'Cite' in got.system else 'bad'} {got.number}"
    assert project.json("blame", "s.toml", "--base", "HEAD", "--add").code == 3
    ran = project.json("topup", "s.toml", "5", "--resume")
    (piece,) = ran.json["pieces"]
    assert (piece["change"], piece["text"], ran.json["hypothesis"]) == ("removed", "Cite it.", "H1")


@pytest.mark.parametrize(
    ("cases", "flags", "says"),
    [
        (NO_BAD + NO_BAD.replace("clean", "other"), [], "Valid cases: clean, other"),
        (NO_BAD, ["--case", "claen"], "Did you mean `clean`"),
        (NO_BAD, ["--runs", "2"], "no result could confirm"),
        (NO_BAD, ["--save", "base.md"], "base.md already exists"),
        (NO_BAD, ["--save", "no/such.md"], "no folder"),
        (NO_BAD, ["--head", "x"], "needs `--base`"),
    ],
)
def test_what_cannot_work_is_refused_before_spending(project, server, cases, flags, says):
    with_rules(project, bool, cases=cases)
    ran = project.run("blame", "s.toml", *flags)
    assert (ran.code, server.received) == (2, [])
    assert says in ran.err
