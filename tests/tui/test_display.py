"""Text from users, models and graders stays text, and a flood of it does not take the app over."""

import json

import pytest

from tests.tui.conftest import PAID
from workbench.common import limits

ODD = "[/tmp/out.json] [error] [/"
ESCAPES = "\x1b[2J\x1b]0;title\x07"


def graded_by(project, script):
    project.write("grade.sh", script)
    grader = json.dumps('sh "$WORKBENCH_SCENARIO_DIR/grade.sh"')
    case = f'[[case]]\nname = "[/"\nkind = "target"\nprompt = "{ODD}"\n'
    project.scenario(PAID, case + f'graders = [{{ name = "[b]", command = {grader} }}]')
    project.write("notebook.toml", f'question = "{ODD}"\n')
    project.run("add", ODD, "--scenario", "s.toml")


@pytest.fixture
def odd(project, server):
    server.answer = lambda _: f"{ESCAPES}{ODD}"
    graded_by(project, f"printf '{ODD}\\nFAIL one\\r\\nFAIL two\\r\\n{ESCAPES}' >&2; exit 1")
    project.run("test", "H1")
    project.run("note", "H1", ODD)


@pytest.fixture
def waiting_grader(project):
    """Prints 100 lines; and after the file `go` appears, prints without end."""
    graded_by(
        project,
        'seq 100 >&2; until [ -e "$WORKBENCH_SCENARIO_DIR/go" ]; do sleep .05; done; yes flood >&2',
    )


async def test_brackets_and_escapes_stay_text_in_every_widget(odd, project, opened):
    async with opened((200, 50)) as user:
        await user.sees(f"Workbench  {ODD}", f"Note: {ODD}", f"R1 [b]: {ODD}", "[/ target")
        assert [line.count("FAIL") for line in user.screen.splitlines() if "[b]: FAIL" in line] == [
            1,
            1,
        ]
        user.app.say(ODD + ESCAPES)
        for keys, title in [
            ("i", "esc Close"),
            ("c", "$/1,000"),
            ("ctrl+p Ledger", "By hypothesis"),
            ("t", "Design"),
            ("o", "B1/R1"),
        ]:
            await user.press(keys)
            await user.sees(title, ODD)
            assert "\x1b" not in user.screen
            await user.press("escape")
        await user.press("o")
        await user.sees("B1/R1")
        for tab in ("user", "Step 1 of 1", "no files", "FAIL two"):
            await user.press("l")
            await user.sees(tab)
        await user.press("f")
        await user.sees(f"failed on [b]: {ODD}")
    assert project.rows("SELECT reply FROM run") == [(ESCAPES + ODD,)]


async def test_a_flood_is_capped_and_leaves_a_scrolled_view_and_the_keys_alone(
    waiting_grader, project, opened
):
    async with opened() as user:
        project.start("measure", "s.toml", "--runs", "1", "--quiet")
        await user.sees("[b]: 100")
        await user.press("4", "home")
        await user.sees("[b]: 1 ", "[b]: 3 ")
        project.write("go", "")
        await user.sees("new lines below")
        await user.until(lambda: project.rows("SELECT 1 FROM printed WHERE text LIKE '%cut here%'"))
        assert "[b]: 1 " in user.screen and "flood" not in user.screen
        await user.press("end")
        await user.sees("cut here", "flood")
        await user.press("question_mark")
        await user.sees("Help · Grader stderr")
    ((kept,),) = project.rows("SELECT sum(length(text)) FROM printed")
    assert kept < limits.PRINTED_CHARS + 100
