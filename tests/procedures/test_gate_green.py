"""Ordinary changes that must not get a green gate."""

import json
from collections import Counter

import pytest

from tests.support.agents import agent
from tests.support.github import CASES, KEYS, Repository
from tests.support.provider import says
from tests.support.server import refusal
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.store import batches
from workbench.store.database import Store

ROWS = {"rows.csv": "who\n" + "".join(f"guest {n}\n" for n in range(60))}
TEMPLATES = {
    "rows": "dataset = 'rows.csv'\nprompt = 'Greet {{who}}.'",
    "values": "vars.who = 'Ann'\nprompt = 'Greet {{who}}.'",
    "turn": "vars.who = 'Ann'\nturns = [{ role = 'user', content = 'Greet {{who}}.' }]",
}
PLAIN = "prompt = 'Greet Ann.'"


def with_case(project, case):
    repository = Repository(project, KEYS, CASES.replace('prompt = "Greet."', case), ROWS)
    project.server.answer = lambda got: (
        f"{'bad' if 'BROKEN' in json.dumps(got.body) else 'good'} {got.number}"
    )
    return repository


@pytest.mark.parametrize("case", TEMPLATES.values(), ids=TEMPLATES)
def test_a_typed_template_is_a_prompt(project, case):
    repository = with_case(project, case)
    repository.edit("Greet", "BROKEN")
    project.write("base.md", "You write well.\n")
    ran = repository.gate()
    assert (ran.code, ran.json["notes"], "+ BROKEN {{who}}." in ran.json["diff"]) == (1, [], True)
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "kind")
    assert project.json("test", added.id).json["status"] == "supported"


@pytest.mark.parametrize(("text", "code"), [("BROKEN", 1), ("Welcome", 0)])
def test_a_plain_prompt_is_tested_if_nothing_else_changes(project, text, code):
    repository = with_case(project, PLAIN)
    repository.edit("Greet", text)
    ran = repository.gate()
    assert (ran.code, ran.json["changed"]) == (code, True)


@pytest.mark.parametrize(
    ("case", "edits"),
    [
        (PLAIN, [("Greet", "BROKEN"), ("write", "write well", "base.md")]),
        (PLAIN, [("Greet", "BROKEN"), ('"bad"', '"good"')]),
        (TEMPLATES["values"], [("Greet", "BROKEN"), ('"kind"', '"renamed"')]),
        (TEMPLATES["values"], [("Ann", "BROKEN")]),
        (TEMPLATES["rows"], [("guest 7", "BROKEN", "rows.csv")]),
        (PLAIN + "\nfollow_ups = ['Again.']", [("Again", "BROKEN")]),
    ],
)
def test_any_other_edit_of_what_a_case_sends_cannot_pass(project, case, edits):
    repository = with_case(project, case)
    for edit in edits:
        repository.edit(*edit)
    ran = repository.gate("--allow-unclear")
    assert ran.code == 3
    assert ran.json["summary"].startswith(
        "The gate does not pass. The change to what is sent for 1 case: `kind`"
    )


def test_adding_rows_is_only_an_edit_of_the_tests(project):
    repository = with_case(project, TEMPLATES["rows"])
    project.write("rows.csv", ROWS["rows.csv"] + "Ann\nBob\n")
    repository.commit()
    ran = repository.gate()
    assert (ran.code, "adds rows to 1 case: `kind` (2 rows)" in ran.json["notes"][0]) == (0, True)


def test_a_gate_on_the_bases_own_commit_cannot_pass(project):
    repository = Repository(project, files={"README.md": "Tracked."})
    repository.git("switch", "--quiet", "main")
    repository.break_prompt()
    repository.commit()
    project.write("left-by-ci.log", "Installed.")
    project.write("README.md", "Edited.")
    ran = repository.gate("--allow-unclear")
    assert (
        ran.code,
        ran.json["summary"].startswith("The gate does not pass. There is no change to test"),
    ) == (3, True)
    assert project.run("gate", "s.toml", "--base", "HEAD~").code == 1


@pytest.mark.parametrize(
    ("pinned", "asked", "said"),
    [
        ("model = 'm'", "model='broken'", 'the model "broken"'),
        ("params.temperature = 1", "temperature=2", "another `temperature`"),
        ("max_tokens = 10", "max_tokens=900", "another `max_tokens`"),
        ("model = 'big'\nmax_tokens = 10", "max_tokens=5", None),
    ],
)
def test_a_change_that_the_gateway_overrides_was_not_tested(project, server, pinned, asked, said):
    repository = Repository(project)
    server.answer = lambda got: says(got, f"good {got.number}")
    agent(project, "print(ask('a'))", "max_drop = 0.9", pinned)
    repository.commit()
    repository.edit("ask('a')", f"ask('a', {asked})", "agent.py")
    ran = project.json("gate", "s.toml", "--base", "HEAD", "--allow-unclear")
    assert ran.code == (3 if said else 0)
    assert not said or ran.json["summary"].startswith(
        f"The gate does not pass. The program now asks for {said}"
    )


@pytest.mark.parametrize(
    ("reply", "code", "reason"),
    [("", 1, "nothing to grade"), (refusal(400), 3, "breaks more often")],
    ids=["empty", "error"],
)
def test_ungraded_runs_count_after_the_cases_own_margin_is_ruled_out(
    project, server, reply, code, reason
):
    repository, seen = Repository(project, KEYS + "concurrency = 1"), Counter()

    def answer(got):
        seen[got.system] += 1
        is_late = "BROKEN" in got.system and seen[got.system] > 8
        return reply if is_late and seen[got.system] % 3 == 0 else f"good {got.number}"

    server.answer = answer
    repository.break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main", "--allow-unclear")
    said = " ".join(ran.out.split())
    assert (ran.code, reason in said, "max_drop" in said) == (code, True, False)
    assert len(server.received) < 200


def test_a_baseline_under_the_margin_guards_nothing(project, server):
    repository = with_case(project, TEMPLATES["rows"])
    passes = iter([True])
    server.answer = lambda got: "bad" if "BROKEN" in got.system or not next(passes, 0) else "good"
    repository.break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main")
    said = " ".join(ran.out.split())
    assert (ran.code, "guards nothing" in said, "rules out" in said) == (3, True, False)


NEW_NAME = [("budget_usd", "vars.style = 'Kindly'\nbudget_usd"), ("Greet", "{{style}} greet")]
OWN_VALUE = ("prompt =", "vars.style = 'BROKEN'\nprompt =")


@pytest.mark.parametrize(
    ("case", "edits"),
    [
        ("values", [*NEW_NAME, OWN_VALUE]),
        ("rows", [*NEW_NAME, OWN_VALUE]),
        ("rows", [NEW_NAME[0], ("write", "write {{style}}", "base.md"), OWN_VALUE]),
        ("rows", NEW_NAME),
    ],
    ids=["a case", "rows", "the system prompt", "a column"],
)
def test_a_new_name_cannot_pass_on_a_value_that_the_head_does_not_send(project, case, edits):
    repository = with_case(project, TEMPLATES[case])
    for edit in edits:
        repository.edit(*edit)
    if OWN_VALUE not in edits:
        rows = ROWS["rows.csv"].replace("\n", ",BROKEN\n").replace("BROKEN", "style", 1)
        project.write("rows.csv", rows)
    ran = repository.gate("--allow-unclear")
    assert ran.code == 3
    assert ran.json["summary"].startswith(
        "The gate does not pass. The change to what is sent for 1 case: `kind`"
    )
    assert [note.split(":")[0] for note in ran.json["notes"]] == [
        "This change edits the input of 1 case"
    ]


def test_a_new_name_with_one_value_for_all_rows_edits_no_test(project):
    repository = with_case(project, TEMPLATES["rows"])
    for edit in NEW_NAME:
        repository.edit(*edit)
    ran = repository.gate()
    assert (ran.code, ran.json["changed"], ran.json["notes"]) == (0, True, [])


def test_a_change_that_was_left_out_is_not_called_no_change(project):
    repository = with_case(project, TEMPLATES["rows"])
    project.write("rows.csv", ROWS["rows.csv"] + "BROKEN\n")
    repository.commit()
    assert repository.gate().json["summary"].startswith("The gate tests no part of this change")
