"""Finding the line that matters from the keyboard."""

import threading

from tests.procedures.blame.test_lines import with_rules
from tests.support.server import chat
from tests.tui.conftest import PAID


async def test_a_search_is_watched_to_a_hypothesis_and_a_saved_prompt(project, server, opened):
    with_rules(project, lambda system: "tags" in system, PAID)
    project.run("add", "The rules help", "--scenario", "s.toml")
    answer, go_on = server.answer, threading.Event()
    server.answer = lambda got: chat(answer(got), wait_for=go_on if got.number == 3 else None)
    async with opened(size=(80, 24)) as user:
        await user.press("W")
        await user.is_told("No culprit is on show")
        await user.press("B")
        await user.sees("differ in 6 pieces", "At worst", "$1.00 is left")
        await user.press("enter")
        await user.sees("B1 blame clean", "Do the arms differ?", "% 2 + Use [/tags].", "▍")
        go_on.set()
        await user.sees("H2 supported", "It is H2", "███  99% 2 + Use [/tags].", "···   0% 1 +")
        await user.fills("W", "Save the smallest prompt", "base.md")
        await user.sees("File exists")
        await user.press("home", "shift+end")
        await user.fills(None, "Save the smallest prompt", "least.md")
        await user.is_told("Wrote least.md")
        await user.press("o")
        await user.sees("R1 ", " mix ")
    assert (project.root / "least.md").read_text() == "You write.\nUse [/tags].\n"
