"""Looking for a fix from the keyboard: the plan, the candidates, and what becomes of the leader."""

import re
import tomllib
from dataclasses import replace

import pytest

from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.server import PRICE
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.scenario.difference import arm_difference
from workbench.scenario.loading.load import load_scenario
from workbench.tui.widgets.candidates import candidate_lines

KEYS = f"budget_usd = 0.6\nmax_tokens = 10\n{PRICE}"


def right_after_examples(received):
    """Only earlier turns help, and examples in the system prompt do not."""
    row = row_in(received.prompt)
    has_turns = any(each["role"] == "assistant" for each in received.body["messages"])
    return KINDS[(row + (row % 2 and not has_turns)) % 4]


def held_back_in(file):
    return [case.row.text for case in load_scenario(file).cases if case.held_back]


@pytest.fixture
def file(project, server):
    server.answer = right_after_examples
    tickets(project, 44)
    return project.scenario(KEYS, DATASET + "hold_back = 0.6")


@pytest.fixture
def measured(project, file):
    project.run("measure", file)


@pytest.fixture
def with_a_lead(project, server, file):
    """Examples mend every shown row, and only three of those that are held back."""
    unmended = [row for row in map(row_in, held_back_in(file)) if row % 2][3:]
    server.answer = lambda x: "no" if row_in(x.prompt) in unmended else right_after_examples(x)
    project.run("topup", file, 5)
    assert project.run("improve", file, "--runs", 120).code == 3


async def test_a_measurement_leads_to_a_search_whose_leader_is_read_and_adopted(
    file, measured, server, opened
):
    held_back = held_back_in(file)
    async with opened((80, 24)) as user:
        await user.sees("Press I to look for a fix")
        await user.press("I")
        await user.sees("the cap leaves room for", "u Top up")
        await user.fills("u", "Top up s.toml", "5")
        await user.sees("8 times in 10", f"{len(held_back)} held-back rows")
        await user.fills("n", "How large a search?", "140")
        await user.sees("up to 140")
        assert len(server.received) == 44
        await user.press("enter")
        await user.sees("H1 supported", "The fix works", "Press K to adopt it", "In the screening")
        await user.press("escape", "d")
        await user.sees("+ user      │ Ticket", "+ assistant │")
        await user.press("escape", "c")
        await user.sees("Improve B2", "confirmed", "dropped")
        await user.press("j", "enter")
        await user.sees("B2 · baseline · triage", "Ticket")
        assert not [text for text in held_back if text in user.screen]
        await user.press("P")
        await user.sees("patterns", "baseline")
        assert "nothing to look at" not in user.screen
        await user.press("escape", "escape", "escape", "K")
        await user.sees("Adopt H1")
        await user.press("y")
        await user.sees("adopted", "Press w to write a report")
    (case,) = tomllib.loads(file.read_text())["case"]
    assert case["prompt"] == "{{ticket}}"
    assert [turn["role"] for turn in case["turns"][:2]] == ["user", "assistant"]
    adopted, won = (load_scenario(x) for x in (file, file.with_name("improve-b2.toml")))
    sent = [x.request("baseline", x.cases[0]).turns for x in (adopted, won)]
    assert sent[0] == sent[1]


async def test_a_lead_is_selected_and_offered_for_a_test(project, file, with_a_lead, opened):
    async with opened((80, 24)) as user:
        await user.sees("A lead, not confirmed", "H1 open", "Press t to test it")
        await user.press("t")
        await user.sees("Test H1", "enter Start")
    (lead,) = tomllib.loads((project.root / "notebook.toml").read_text())["hypothesis"]
    assert lead["copied_from"] == file.name


def test_a_difference_shows_no_held_back_row(project):
    tickets(project, 20)
    project.write("old.md", "Sort:\n{{ticket}}")
    project.write("new.md", "Please sort:\n{{ticket}}")
    cases = DATASET.replace('prompt = "{{ticket}}"', "hold_back = 0.5")
    file = project.scenario('template = "old.md"\n[proposed]\ntemplate = "new.md"', cases)
    scenario = load_scenario(file)
    held_back_first = sorted(scenario.cases, key=lambda case: not case.held_back)
    said = str(arm_difference(replace(scenario, cases=tuple(held_back_first))))
    shown = {row_in(case.row.text) for case in scenario.cases if not case.held_back}
    assert "+ Please sort:" in said
    assert row_in(said) in shown


def test_candidates_fit_any_room_and_those_still_in_keep_their_claims():
    def line(number, standing):
        more = {"standing": standing, "note": f"Claim {number} " * 9, "figure": "3/4"}
        return ArmLine(f"fix {number} " * 4, passes=3, graded=4, **more)

    table = ArmTable([line(n, "racing" if n < 3 else "dropped") for n in range(12)])
    for width in (30, 44, 80):
        for height in range(3, 30):
            drawn = candidate_lines(table, width, height)
            said = "\n".join(each.plain for each in drawn)
            left_out = re.search(r"… (\d+) more", said)
            assert len(drawn) <= height
            assert max(each.cell_length for each in drawn) <= width
            assert said.count("3/4") + (int(left_out[1]) if left_out else 0) == 12
            assert all(f"Claim {n}" in said for n in range(3)) == (height >= 7)
