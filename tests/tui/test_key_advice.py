"""The app advises a key wherever one does what a command would."""

import pytest

from tests.tui.conftest import PAID
from workbench.tui.key_advice import with_keys


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Stopped. `workbench resume B1` continues.", "Stopped. Pressing r continues."),
        ("Mend it, then `workbench resume B1` goes on.", "Mend it, then pressing r goes on."),
        ("Mend that, then run `workbench resume`.", "Mend that, then press r."),
        ("Mend it and run `workbench regrade`.", "Mend it and press g."),
        ("Confirm it on fresh runs: `workbench test H1`.", "Confirm it on fresh runs: press t."),
        ("Add an arm, or use `workbench measure`.", "Add an arm, or press M."),
        (
            "To go on: `workbench topup 'a b.toml' 0.22 --resume`.",
            "To go on: a top-up of $0.22 (u).",
        ),
        ("`workbench topup s.toml 0 --runs 12 --resume`", "a top-up of 12 runs (u)"),
    ],
)
def test_a_command_becomes_its_key(message, reworded):
    assert with_keys(message, ["B1", "H1"]) == reworded


@pytest.mark.parametrize(
    "message",
    [
        "`workbench resume B2` continues.",
        "Run `workbench test H2` first.",
        "To go on: `workbench resume B1 --budget-usd 2.00`.",
        "Run `workbench gate FILE --pr 3`.",
    ],
)
def test_a_command_stays_if_the_key_would_do_something_else(message):
    assert with_keys(message, ["B1", "H1"]) == message


@pytest.fixture
def capped(untested, project):
    project.scenario(PAID.replace("budget_usd = 1", "budget_usd = 0.04"), fix=True)
    project.run("test", "H1")
    project.run("note", "H1", "Run `workbench test H1`.")


async def test_stored_advice_and_refusals_name_keys_but_a_note_is_left_alone(capped, opened):
    async with opened() as user:
        await user.sees("Press u to top up", "Note: Run `workbench test H1`.")
        said = [line for line, _ in user.app.shown.evidence.details]
        assert any("To go on: a top-up of $" in line for line in said)
        await user.press("i")
        await user.sees("Close", "(u)")
        assert user.screen.count("Stopped at the cap") == 1 and "topup" not in user.screen
        await user.press("escape", "u")
        await user.sees("Top up s.toml", "(u)")
        await user.press("escape", "K")
        await user.is_told("can be adopted. Press t first.")


async def test_blame_on_a_run_that_passed_names_the_key_for_a_failure(tested, opened):
    async with opened() as user:
        await user.press("o")
        await user.sees("R1 ")
        while user.app.screen.record.outcome != "pass":
            await user.press("j")
        await user.press("B")
        await user.is_told("did not. Press n for the next one.")
