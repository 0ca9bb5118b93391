"""From an empty folder to labels, leads, a rule and a case, without leaving the app."""

import pytest

from tests.support.datasets import DATASET, answering, tickets
from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario


async def test_replies_are_gathered_and_labelled_and_what_they_share_becomes_a_rule(
    project, server, opened
):
    def answer(got):
        if got.number > 14:
            return "A party toy."
        return f"Toy {got.number}, " + ("art." if got.number % 2 else "fun.")

    server.answer = answer
    async with opened((80, 24)) as user:
        await user.sees("Set up my own")
        await user.fills("s", "(1 of 2)", "Why?", None, "m", server.url)
        await user.fills(None, "(2 of 2)", "A toy.")
        await user.sees("Measure scenario.toml")
        await user.press("enter")
        await user.sees("Gathered 30 replies to read.")
        await user.press("o")
        await user.sees("×16", "30 runs")
        different = list(dict.fromkeys(project.replies()))
        await user.press(*("x" if each.endswith(" art.") else "g" for each in different))
        await user.sees("Labels: 8 good, 7 bad.")
        await user.press("P")
        await user.sees("reply has “art”", "7/7")
        await user.fills("R", "New rule")
        await user.sees("77% pass (23/30)", "agrees with")
        await user.press("o")
        await user.sees("agrees with 15 of 15 labels")
        await user.press("g" if different[0].endswith(" art.") else "x")
        await user.fills("W", "Why R1 is", "On reflection")
        await user.sees("agrees with 14 of 15")
        await user.press("A")
        await user.sees(" 1 run ", "On reflection")
    (case,) = load_scenario(project.root / "scenario.toml").cases
    assert case.graders[0].not_matches == [r"\bart\b"]  # "party" must pass.
    assert len(server.received) == 30


@pytest.fixture
def measured(project, server):
    server.answer = answering(lambda row: row >= 12)
    tickets(project, 24)
    project.scenario(cases=DATASET)
    project.run("measure", "s.toml")


async def test_a_lead_on_the_input_becomes_a_case_of_those_rows(measured, project, opened):
    async with opened((80, 24)) as user:
        await user.press("greater_than_sign")
        await user.sees("channel is e-mail")
        await user.fills("N", "Case from this slice")
        await user.sees("H1 open")
    (added,) = notebook.read(project.root).hypothesis
    rows = load_scenario(project.root / added.scenario).cases
    assert [row.vars["channel"] for row in rows] == ["e-mail"] * 12
