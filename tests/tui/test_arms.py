"""The table of arms, and choosing among models and prompts from the keyboard."""

import re
import tomllib
from contextlib import closing
from decimal import Decimal

import pytest

from tests.procedures.test_grid import KEYS, LARGE, SMALL, grid, right_with_the_fix
from tests.support.datasets import DATASET, tickets
from workbench.common.errors import InputError
from workbench.investigation.authoring.grids import GridForm
from workbench.investigation.state import read_investigation
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store
from workbench.tui.arm_tabs import HISTORY, ArmTabs
from workbench.tui.snapshot import Snapshot
from workbench.tui.widgets.arm_columns import table_lines

PRICED = f"{KEYS}\nprice = {{ input = 0, output = 1000 }}"


@pytest.fixture
def one_prompt(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    return project.scenario(PRICED, DATASET)


def cells_in(screen):
    return re.findall(r"[★✓✗?] (\w+, \w+) ", screen)


async def test_a_grid_is_built_read_adopted_and_reported(one_prompt, project, server, opened):
    async with opened((80, 24)) as user:
        await user.press("c")
        await user.sees("nothing to compare yet")
        typed = ("s 0, 100", None, "FIX")
        await user.fills("G", "A grid on s.toml", *typed, verb="See the plan")
        await user.sees("4 cells", "80")
        assert not server.received
        await user.press("enter")
        await user.sees("Choice: fix, s", "★ fix, s", "Press K to adopt the choice")
        await user.press("escape", "c")
        await user.sees("Grid B1", "Batches", "100% (83–100)", "as good", "model = s")
        assert cells_in(user.screen) == ["fix, s", "fix, m", "base, s", "base, m"]
        await user.press("S", "S")
        await user.sees("by cost")
        assert cells_in(user.screen) == ["fix, s", "base, s", "fix, m", "base, m"]
        await user.press("space", "j", "space", "d")
        await user.sees("16 broke")
        await user.press("escape", "enter")
        await user.sees("base, s", "Ticket")
        await user.press("escape", "k", "K")
        await user.sees("Adopt fix, s", '+ model = "s"')
        await user.press("y")
        await user.until(lambda: "prompts/fix.md" in one_prompt.read_text())
        await user.sees("choice, adopted", "w Report")
        await user.press("w")
        await user.sees("report.html")
        await user.press("enter")
        await user.is_told("Wrote")
        await user.press("h")
        await user.sees("4 cells", "grid grid.toml")
        await user.press("enter")
        await user.sees("★ fix, s")
        await user.press("escape")
        await user.until(lambda: user.app.shown.is_reported and "Press w" not in user.screen)
        project.write("prompts/fix.md", "FIX, edited\n")
        await user.press("k", "c")
        await user.sees("Grid B1", "Stale: prompts/fix.md")
    assert "fix, s" in (project.root / "report.html").read_text()
    assert len(server.received) == 80


def test_the_form_adds_to_a_grid_and_keeps_what_was_written_by_hand(project):
    tickets(project, 4)
    file = grid(project, f'# Mine.\nsystem = [["base.md"], ["fix.md"]]\nsize = [{SMALL}, {LARGE}]')
    form, before = GridForm(load_scenario(file)), file.read_text()
    assert form.as_typed == ("s 0, 100\nl 0, 1000", "base.md\nfix.md", "")
    form.write(*form.as_typed[:2], "", "")
    assert file.read_text() == before
    for typed, why in [
        (("s, l", "base.md", "", ""), "one model a line"),
        (("s 0, 100", "gone.md", "New.", ""), "gone.md"),
        (("s 0, 100", "base.md", "New.", "warm"), "not a temperature"),
        (("s 0, 100", "base.md", "", ""), "nothing to compare"),
    ]:
        with pytest.raises(InputError, match=why):
            form.write(*typed)
        assert file.read_text() == before and not list(project.root.glob("prompts/*"))

    scenario = form.write("s 0, 100\nh 1, 2.5", "base.md", "Be kind.\n---\nBe kind too.", "0, 0.7")
    assert len(scenario.grid) == 12 and "# Mine." in file.read_text()
    assert tomllib.loads(file.read_text())["grid"]["size"][0]["name"] == "small"
    arm = scenario.grid["be-kind-2, h, t=0.7"].arm
    assert arm.system.strip() == "Be kind too."
    assert (arm.settings.params, arm.settings.price.output) == (
        {"temperature": 0.7},
        Decimal("2.5"),
    )


def test_a_new_grid_starts_from_the_file_that_has_no_proposal(one_prompt, project):
    fix = project.write("h.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["fix.md"]')
    form = GridForm(load_scenario(fix))
    with pytest.raises(InputError, match="nothing to compare"):
        form.write(*form.as_typed[:2], "", "")
    assert list(form.write(*form.as_typed[:2], "", "0 1").grid) == ["t=0", "t=1"]
    assert tomllib.loads(form.file.read_text())["extends"] == "s.toml"
    again = GridForm(load_scenario(fix))
    assert (again.file, again.as_typed[2]) == (form.file, "0, 1")
    with pytest.raises(InputError, match="No price is known for `other`"):
        again.write("m 0, 1000\nother", "base.md", "", "")


@pytest.mark.parametrize("width", [44, 73, 133])
def test_any_width_keeps_the_names_apart_with_their_rates_and_costs(width):
    figures = {"passes": 9, "graded": 10, "interval": (0.5, 0.99), "cost_per_run": Decimal("0.002")}
    lines = [
        ArmLine(f"{x}-{'long-' * 9}{y}", {"model": x}, standing="as_good", note="[/", **figures)
        for x, y in ("a1", "a2", "b1")
    ]
    _, *drawn = table_lines(ArmTable(lines), width)
    assert len({each.plain for each in drawn}) == 3
    for each in drawn:
        assert each.cell_length <= width and re.search(r"90% \(50–99\) .*\$2\.00", each.plain)


def test_only_a_models_price_is_left_for_the_cost_to_tell():
    keys = ["model", "price.input", "gateway.price.input", "vars.list_price"]
    table = ArmTable([ArmLine(name, dict.fromkeys(keys, name)) for name in "ab"])
    assert table.differing_but_for_price == ["model", "vars.list_price"]


def test_a_grids_history_is_that_of_the_file_that_it_extends(one_prompt, project):
    project.run("measure", "s.toml")
    project.write("g.toml", 'extends = "s.toml"\n[grid]\nmax_tokens = [10, 11]')
    shown = Snapshot(investigation=read_investigation(project.root))
    (tab,) = (each for each in ArmTabs().of(shown, "g.toml") if each.title == HISTORY)
    with closing(Store(project.root)) as store:
        assert [line.name for line in tab.read(store).lines] == ["B1"]
