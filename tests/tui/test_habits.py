"""The palette, help, the mouse, themes, and the layout at each size."""

import os
import re
from pathlib import Path

import pytest


@pytest.mark.parametrize(("name", "keys"), [("main", []), ("runs", ["o"])])
@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_the_screen_matches_its_snapshot(tested, opened, size, name, keys):
    """Run with UPDATE_SNAPSHOTS=1 after a change that is meant, and read the difference."""
    file = Path(__file__).parent / "snapshots" / f"{name}-{size[0]}x{size[1]}.txt"
    async with opened(size) as user:

        def untimed():
            times = r"\d:\d\d|\d\.\d s|(?<=tokens) +[\d.]+ s *"
            return re.sub(times, lambda time: "#" * len(time[0]), user.screen) + "\n"

        await user.press(*keys)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await user.pilot.pause(2)
            file.write_text(untimed())
        await user.until(lambda: untimed() == file.read_text())


async def test_help_the_palette_and_maximising(tested, opened):
    async with opened((80, 24)) as user:
        await user.press("2", "question_mark")
        await user.sees("Help · Runs", "A mark per run")
        await user.press("escape", "m")
        await user.sees_no("1 Notebook")
        await user.press("m", "ctrl+p")
        await user.sees("Regrade")
        assert "Stop all" not in user.screen
        await user.press(*"note")
        await user.sees_no("Regrade")
        await user.press("enter")
        await user.sees("Note on H1")
        await user.press("escape", "ctrl+p stop all")
        await user.is_told("No batch is running.")
        await user.press("escape", "o", "ctrl+p filter")
        await user.sees("every run")


async def test_the_mouse_focuses_a_panel_and_presses_a_footer_key(tested, opened):
    async with opened((80, 24)) as user:
        await user.sees("o Runs")
        await user.pilot.click("LedgerPanel", offset=(5, 2))
        assert user.app.screen.query_one("LedgerPanel").has_focus_within
        await user.pilot.click("KeyBar", offset=(user.screen.splitlines()[-1].index("Runs"), 0))
        await user.sees("search replies")


async def test_the_theme_is_remembered(untested, opened):
    async with opened() as user:
        await user.press("ctrl+p", *"light")
        await user.sees("Light or dark")
        await user.sees_no("Test all")
        await user.press("enter")
        await user.until(lambda: not user.app.current_theme.dark)
    async with opened() as user:
        assert user.app.theme == "workbench-light"


async def test_no_color_leaves_every_outcome_readable(tested, opened, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with opened() as user:
        await user.sees("✓ H1 supported", "baseline ✗✗✗", "proposed ✓✓✓", "┏━ 1 Notebook")


async def test_a_message_is_not_repeated_until_it_has_been_dismissed(untested, opened):
    async with opened() as user:

        async def messages_after_saying_twice():
            for _ in range(2):
                user.app.say("Mend the file.", "error")
            await user.sees("Mend the file.")
            return user.screen.count("Mend the file.")

        assert await messages_after_saying_twice() == 1
        await user.pilot.click("Toast")
        await user.sees_no("Mend the file.")
        assert await messages_after_saying_twice() == 1
        await user.press("escape")
        await user.sees_no("Mend the file.")
        assert await messages_after_saying_twice() == 1
