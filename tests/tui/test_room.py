"""The main screen gives its room to what there is to see, with or without a hypothesis."""

import json

import pytest

from tests.store.test_held_back import CASE, MARKER, right_with_the_fix, write_rows
from workbench.notebook import file as notebook

FIELDS = ("vendor", "date", "total", "tip", "currency", "payment")


@pytest.fixture
def six_fields(project, server):
    """A measurement of 30 rows, of which each odd one has a wrong total."""
    right = {name: f"{name} value" for name in FIELDS} | {"total": 12.5}
    rows = (json.dumps({"text": f"Receipt {n}", **right}) for n in range(30))
    project.write("rows.jsonl", "\n".join(rows))
    server.answer = lambda got: json.dumps(
        right | {"total": 1250} if got.prompt[-1] in "13579" else right
    )
    case = '[[case]]\nname = "c"\nkind = "target"\ndataset = "rows.jsonl"\nprompt = "{{text}}"\n'
    project.scenario(cases=f"{case}graders = [{{ fields = {json.dumps(FIELDS)} }}]")
    project.write("notebook.toml", "format = 1\n")
    assert project.run("measure", "s.toml").code == 0


async def test_a_measurement_shows_its_checks_and_failing_rows_at_every_size(six_fields, opened):
    async with opened((80, 24)) as user:
        for size, rows in (((80, 24), 2), ((120, 36), 6), ((140, 40), 8)):
            await user.pilot.resize_terminal(*size)
            await user.until(
                lambda n=rows: user.screen.count("total: expected 12.5, given 1250") >= n
            )
            await user.sees("15 rows failed", "✗ Receipt 1 ", *(f"  {name} " for name in FIELDS))
            assert "Receipt 2 " not in user.screen
            assert user.app.screen.query_one("StderrPanel").outer_size.height == 4


async def test_a_scenario_with_no_hypothesis_is_measured_edited_and_branched(
    project, server, opened
):
    write_rows(project)
    server.answer = right_with_the_fix
    project.scenario("", CASE)
    project.write("notebook.toml", "format = 1\n")
    async with opened() as user:
        await user.sees("◇ s.toml", "Press M to measure it.")
        await user.press("greater_than_sign")
        await user.sees("Measure s.toml")
        await user.press("enter")
        await user.sees("12 rows failed, besides any held back", "expected plain-0, replied wrong")
        assert MARKER not in user.screen
        sound = (project.root / "s.toml").read_text()
        project.write("s.toml", f"mystery = 1\n{sound}")
        await user.sees("◇ s.toml · broken", "Press e to edit it.")
        project.write("s.toml", sound)
        project.write("base.md", "You sort.")
        await user.sees("Stale: base.md changed since.", "Press M to measure it again.")
        await user.press("b", "enter")
        await user.fills(None, "Branch from s.toml", "It helps", "FIX ")
        await user.sees("H1 · wrote it-helps.toml")
        await user.press("escape")
        await user.sees("H1 is not tested yet")
        await user.press("j")
        await user.sees("B1 measure s.toml")
    assert [each.claim for each in notebook.read(project.root).hypothesis] == ["It helps"]
