"""`improve`, from the command to the hypothesis that it leaves."""

import json
import re

import pytest

from tests.support.datasets import DATASET, KINDS, answering, row_in, tickets
from tests.support.project import NO_BAD
from tests.support.server import PRICE, refusal
from workbench.scenario.loading.load import load_scenario

JUDGE = 'name = "kind", rubric = "Is it kind?", model = "j", base_url = "URL"'
GUARD = """
[[case]]
name = "polite"
kind = "regression"
max_drop = 0.5
prompt = "Greet."
graders = [{ not_contains = "rude" }]
"""


def trying(project, **prompts):
    for name, text in prompts.items():
        project.write(f"{name}.md", text + "\n")
    return [each for name in prompts for each in ("--try", f"{name}.md")]


def held_back_rows(project, file):
    cases = load_scenario(project.root / file).cases
    return {row_in(case.row.text) for case in cases if case.held_back}


def standings(ran):
    return {each["name"]: each["standing"] for each in ran.json["candidates"]}


def test_a_fix_is_screened_guarded_confirmed_adopted_and_counted_as_a_try(project, server):
    on_rows = answering(lambda row: row % 2, lambda row: True)

    def answer(received):
        if received.prompt == "Greet.":
            return "rude" if "CURT" in received.system else f"hello {received.number}"
        return refusal(400) if "BREAK" in received.system else on_rows(received)

    server.answer = answer
    tickets(project, 45)
    file = project.scenario(f"budget_usd = 3\nmax_tokens = 10\n{PRICE}", DATASET + GUARD)
    prompts = trying(project, long="FIX, at length.", fix="FIX now", curt="Be CURT.", bad="BREAK")
    plan = project.json("plan", file, *prompts).json
    assert plan["rows_shown"] + plan["rows_held_back"] == 45
    assert (plan["runs"], plan["try_number"], server.received) == (285, 1, [])

    ran = project.json("improve", file, *prompts)
    found = ran.json
    assert (ran.code, found["confirmed"], found["leader"]["name"]) == (0, True, "fix.md")
    assert "8 times in 10" in ran.err
    assert (found["tried"], found["runs"], found["hypothesis"]) == (4, len(server.received), "H1")
    assert (found["speaks_for"], ran.verdicts) == ("new_inputs", ["better", "held"])
    assert 0 < found["gain_interval"][0] < 0.5 < found["gain_interval"][1]
    assert found["cost_usd"] == float(server.billed) <= 3
    assert standings(ran)["fix.md"] == "confirmed"

    (hypothesis,) = project.json("notebook").json["hypotheses"]
    assert (hypothesis["status"], hypothesis["stale"]) == ("supported", False)
    held_back = held_back_rows(project, hypothesis["scenario"])
    assert len(held_back) == plan["rows_held_back"]
    views = [("show", "B1", "--all"), ("rows", "B1", "--all"), ("report",), ("ledger",)]
    said = [project.run(*view) for view in views]
    assert [each.code for each in said] == [0] * len(views)
    assert not [row for row in held_back for each in said if f"Ticket {row}." in each.out]
    assert "+ FIX now" in said[1].out
    assert "| long.md |" in said[2].out
    assert "search" in project.run("regrade", file, "--batch", "B1").err
    assert "has ended with H1" in project.run("resume", "B1").err

    project.run("topup", file, 3)
    assert project.json("plan", file, "--improve").json["try_number"] == 2
    adopted = project.run("adopt", "H1", "--yes")
    assert adopted.code == 0 and "will be stale" not in " ".join(adopted.out.split())
    assert (project.root / "base.md").read_text() == "FIX now\n"
    assert "B1:proposed was confirmed as better" in project.run("history", file).out


def test_a_leader_that_harms_a_regression_case_gives_way_to_the_next(project, server):
    on_rows = answering(lambda row: row % 2, lambda row: True)
    server.answer = lambda received: (
        on_rows(received)
        if received.prompt != "Greet."
        else ("rude" if received.system == "FIX" else f"hello {received.number}")
    )
    tickets(project, 45)
    file = project.scenario("", DATASET + GUARD)
    ran = project.json("improve", file, *trying(project, curt="FIX", kind="FIX, kindly"))
    assert standings(ran) == {"kind.md": "confirmed", "curt.md": "harms a guard"}


def test_no_held_back_row_reaches_a_proposer_or_a_candidate(project, server):
    edit = {"claim": "A rule helps", "prompt": 1, "old": "", "new": "Be exact."}

    def rows_in(received):
        return [int(x) for x in re.findall(r"Ticket (\d+)", str(received.body["messages"]))]

    def answer(received):
        if received.body["model"] == "writer":
            return json.dumps({"edits": [edit]})
        *examples, row = rows_in(received)
        return KINDS[(row + (row % 2 and not examples)) % 4]

    server.answer = answer
    tickets(project, 60)
    writer = f'[improve]\nmodel = "writer"\nbase_url = "{server.url}"\n'
    file = project.scenario(writer, DATASET + "hold_back = 0.6")
    found = project.json("improve", file, "--runs", 200).json
    assert found["confirmed"], found
    assert "A rule helps" in [each["claim"] for each in found["candidates"]]
    (asked,) = (rows_in(x) for x in server.received if x.body["model"] == "writer")
    runs = [rows_in(x) for x in server.received if x.body["model"] != "writer"]
    quoted = {row for rows in runs for row in rows[:-1]}
    assert asked
    assert quoted
    assert held_back_rows(project, file).isdisjoint([*asked, *quoted])
    assert not [rows for rows in runs if rows[-1] in rows[:-1]]
    assert not project.json("notebook").json["hypotheses"][0]["stale"]


def test_useless_and_memorising_prompts_are_not_confirmed(project, server):
    def answer(received):
        row = row_in(received.prompt)
        return KINDS[(row + (row % 2 and f"Ticket {row}." not in received.system)) % 4]

    server.answer = answer
    tickets(project, 45)
    file = project.scenario("", DATASET)
    failures = " ".join(f"Ticket {row}." for row in range(1, 45, 2))
    ran = project.json("improve", file, *trying(project, a="Try hard.", b=failures, c="You write."))
    assert (ran.code, ran.json["leader"], ran.json["hypothesis"]) == (3, None, None)
    assert ran.json["summary"].startswith("Nothing helped")
    assert f"3 candidates in {len(server.received)} runs" in ran.json["summary"]
    assert standings(ran)["c.md"] == "no change"
    assert not [x for x in server.received if x.prompt in x.system]


def test_a_lead_stays_open_and_its_test_is_another_try(project, server):
    tickets(project, 45)
    file = project.scenario("", DATASET + "hold_back = 0.667")
    held_back = held_back_rows(project, file)
    mended = {*sorted(x for x in held_back if x % 2 == 0)[:3]}
    server.answer = answering(lambda x: x % 2, lambda x: x % 2 or x in mended or x not in held_back)
    ran = project.json("improve", file, *trying(project, fix="FIX"))
    assert (ran.code, ran.json["confirmed"], ran.json["hypothesis"]) == (3, False, "H1")
    assert "only a lead" in ran.json["summary"]
    assert project.json("notebook").json["hypotheses"][0]["status"] == "open"
    retest = project.json("test", "H1").json
    assert (retest["status"], retest["cases"][0]["try_number"]) == ("inconclusive", 2)


@pytest.mark.parametrize(
    ("keys", "runs", "limit"),
    [("budget_runs = 100", 300, "The cap"), ("", 100, "The search's `--runs`")],
)
def test_a_confirmation_that_ran_out_names_its_limit(project, server, keys, runs, limit):
    tickets(project, 120)
    file = project.scenario(keys, DATASET + "hold_back = 0.7")
    held_back, fixed = held_back_rows(project, file), set()

    def proposed(row):
        """It mends every shown row, but only two of the held-back ones."""
        if row in held_back and not row % 2 and len(fixed) < 2:
            fixed.add(row)
        return row % 2 or row in fixed or row not in held_back

    server.answer = answering(lambda row: row % 2, proposed)
    ran = project.run("improve", file, *trying(project, fix="FIX"), "--runs", runs)
    said = " ".join(ran.out.split())
    unrun = len(held_back - {row_in(x.prompt) for x in server.received})
    assert f"{limit} cut the confirmation short by {2 * unrun} runs." in said
    assert ("add rows" in said, "adding rows" in said) == (False, False)
    assert ("after raising the cap" in said) == bool(keys)


def test_a_search_goes_on_from_either_stage_and_says_whom_it_speaks_for(project, server):
    on_rows, outages = answering(lambda row: row % 2, lambda row: True), {65, 105}

    def answer(received):
        return refusal(401) if received.number in outages else on_rows(received)

    server.answer = answer
    tickets(project, 45)
    cases = DATASET.replace('kind = "target"', "")
    file = project.scenario("concurrency = 1", cases, fix=True)
    assert project.run("measure", file).code == 0
    screening = project.json("improve", file, *trying(project, good="FIX"))
    assert (screening.code, screening.json["cases"]) == (3, [])
    project.scenario("concurrency = 1", cases + "hold_back = 0.8", fix=True)
    assert "holds back other rows" in project.run("resume").err
    project.scenario("concurrency = 1", cases, fix=True)
    confirming = project.json("resume")
    assert (confirming.json["stop"], confirming.json["hypothesis"]) == ("errors", None)
    done = project.json("resume")
    assert (done.code, done.json["speaks_for"]) == (0, "these_rows")
    assert "shown_before" in [doubt["kind"] for doubt in done.json["doubts"]]
    assert done.json["runs"] == len(server.received) - 45
    assert not project.json("notebook").json["hypotheses"][0]["stale"]
    project.write("base.md", "Edited.\n")
    assert project.json("notebook").json["hypotheses"][0]["stale"]


def test_on_one_input_it_confirms_on_fresh_runs(project, server):
    server.answer = lambda x: f"{'good' if 'FIX' in x.system else 'bad'} {x.number}"
    file = project.scenario("", NO_BAD)
    ran = project.run("improve", file, "--runs", 80, *trying(project, fix="FIX", other="Other."))
    assert ran.code == 0
    assert "holds for this input only" in " ".join(ran.out.split())
    assert "workbench adopt H1" in ran.out


@pytest.mark.parametrize(
    ("rows", "keys", "cases", "prompt", "said"),
    [
        (20, "", DATASET, "FIX", "too few distinct rows"),
        (45, "budget_runs = 30", DATASET, "FIX", "leaves room for 30 runs"),
        (45, '[grid]\nmodel = ["a", "b"]', DATASET, "FIX", "[grid] has many"),
        (45, "", DATASET + NO_BAD, "FIX", "Name it with `--case`"),
        (45, "", DATASET.replace("dataset", "cases_file"), "FIX", "in place of `cases_file`"),
        (45, "", DATASET, "Say {{expected}}", "the expected answer"),
        (45, "", DATASET, "Say {{nothing}}", "a.md cannot be tried"),
        (
            45,
            "",
            DATASET.replace('equals = "{{expected}}", ignore_case = true', JUDGE),
            "A",
            "calibrate",
        ),
        (45, "params = { seed = 1 }", NO_BAD, "FIX", "would be void"),
    ],
)
def test_refusals_come_before_any_run(project, server, rows, keys, cases, prompt, said):
    tickets(project, rows)
    file = project.scenario(keys, cases.replace("URL", server.url))
    ran = project.run("improve", file, *trying(project, a=prompt))
    assert (ran.code, server.received) == (2, [])
    assert said in ran.err


def test_a_plan_allows_for_fixes_that_lengthen_the_prompt(project, server):
    server.answer = answering(lambda row: row % 2, lambda row: True)
    tickets(project, 45)
    file = project.scenario(f"budget_usd = 4\nmax_tokens = 10\n{PRICE}", DATASET)
    project.run("measure", file)
    left = 4 - float(server.billed)

    own = project.json("plan", file, "--improve", "--runs", 200).json
    assert (own["expected_usd"], own["high_usd"]) == (2, pytest.approx(left))
    assert "If a long prompt leads, the cap allows only about" in own["summary"]
    short = project.json("plan", file, *trying(project, short="FIX"), "--runs", 200).json
    assert (short["expected_usd"], short["high_usd"]) == (2, 2)
    assert "It costs about $2.00." in short["summary"]
