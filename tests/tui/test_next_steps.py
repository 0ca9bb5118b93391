"""The app advises a key wherever one does what a command would."""

import time

import pytest

from tests.tui.conftest import PAID
from workbench.common.next_steps import Advice, NextStep
from workbench.investigation.running.orders import RunFile
from workbench.procedures.compare import Compare
from workbench.tui.base_app import Detached
from workbench.tui.commands import in_keys


@pytest.mark.parametrize(
    ("step", "as_command", "as_key"),
    [
        (
            NextStep("resume", "{Doing} continues.", "B1"),
            "`workbench resume B1` continues.",
            "Pressing r continues.",
        ),
        (
            NextStep("resume", "Mend it, then {doing} goes on.", "B1"),
            "Mend it, then `workbench resume B1` goes on.",
            "Mend it, then pressing r goes on.",
        ),
        (
            NextStep("regrade", "Then {do}."),
            "Then run `workbench regrade`.",
            "Then choose Regrade (ctrl+p).",
        ),
        (
            NextStep("test", "Confirm: {how}.", "H1"),
            "Confirm: `workbench test H1`.",
            "Confirm: press t.",
        ),
        (
            NextStep.to("measure", "see {x}"),
            "Run `workbench measure` to see {x}.",
            "Press M to see {x}.",
        ),
        (
            NextStep("topup", "To go on: {how}.", "a b.toml", "0.22"),
            "To go on: `workbench topup 'a b.toml' 0.22 --resume`.",
            "To go on: a top-up of $0.22 (ctrl+p).",
        ),
        (
            NextStep("topup", "{how}", "s.toml", runs=12),
            "`workbench topup s.toml 0 --runs 12 --resume`",
            "a top-up of 12 runs (ctrl+p)",
        ),
    ],
)
def test_a_next_step_is_a_command_in_the_shell_and_a_key_in_the_app(step, as_command, as_key):
    advice = Advice("Stopped.", step)
    assert str(advice) == f"Stopped. {as_command}"
    assert in_keys(advice, ["B1", "H1"]) == f"Stopped. {as_key}"


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (NextStep("resume", "{Doing} continues.", "B2"), "`workbench resume B2` continues."),
        (NextStep("test", "{Do} first.", "H2"), "Run `workbench test H2` first."),
        (NextStep("resume", "{how}", "B1", "2.00"), "`workbench resume B1 --budget-usd 2.00`"),
    ],
)
def test_a_command_stays_if_the_key_would_do_something_else(step, said):
    assert in_keys(Advice("Stopped.", step), ["B1", "H1"]) == f"Stopped. {said}"


def test_a_command_that_a_program_printed_is_left_as_it_was():
    said = "It printed: {do} run `workbench resume`."
    assert in_keys(Advice(said, NextStep("resume", "{Do}."))) == f"{said} Press r."


def test_a_batch_in_its_own_process_hands_back_its_refusal_with_the_next_step(project):
    project.scenario()
    process = Detached(project.root, RunFile(Compare(), project.root / "s.toml"), queue=False)
    while not process.ended:
        time.sleep(0.02)
    assert in_keys(process.complaint()).endswith("Add a [proposed] table, or press M.")


@pytest.fixture
def capped(untested, project):
    project.scenario(PAID.replace("budget_usd = 1", "budget_usd = 0.04"), fix=True)
    project.run("test", "H1")
    project.run("note", "H1", "Run `workbench test H1`.")


async def test_stored_advice_and_refusals_name_keys_but_a_note_is_left_alone(capped, opened):
    async with opened() as user:
        await user.sees("Press > to top up", "Note: Run `workbench test H1`.")
        said = [line for line, _ in user.app.shown.evidence.details]
        assert any("To go on: a top-up of $" in line for line in said)
        await user.press("i")
        await user.sees("Close", "(ctrl+p)")
        assert user.screen.count("Stopped at the cap") == 1 and "topup" not in user.screen
        await user.press("escape", "greater_than_sign")
        await user.sees("Top up s.toml")
        assert "(ctrl+p)" not in user.screen and float(user.app.screen.query_one("Input").value) > 0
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
