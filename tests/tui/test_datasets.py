"""A dataset in the app: one verdict, and from there its rows."""

import asyncio
import random
import re
import shutil
import threading

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import DATASET, answering, row_in, tickets
from tests.support.github import Repository
from tests.support.models import skip_http
from tests.support.project import finish
from tests.support.server import chat
from workbench.investigation.authoring import answers
from workbench.investigation.state import read_investigation
from workbench.notebook import file as notebook
from workbench.procedures.rows import read_rows
from workbench.procedures.table import read_result
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import alias_of
from workbench.store import runs, search
from workbench.store.database import Store
from workbench.tui import describe
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Gain, Pick
from workbench.tui.widgets.cases import gain_axis

AS_CASES = DATASET.replace("dataset =", "cases_file =")
SMALL = (80, 24)


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


@pytest.fixture
def triaged(project, server):
    """H1 is supported: the fix mends the odd rows, and breaks some that expect `billing`."""
    tickets(project, 200)
    server.answer = answering(lambda row: row % 2 == 0, lambda row: row % 16 != 0)
    hypothesis(project, "budget_runs = 5000", DATASET, fix=True)
    (case,) = project.json("test", "H1").json["cases"]
    assert case["verdict"] == "better" and case["worsened"]
    return case


async def ran(project, *arguments):
    """In a process of its own, because a command cannot start inside the test's event loop."""
    return await asyncio.to_thread(finish, project.start(*arguments, "--json"))


def figures(user):
    """The lines of the runs panel from the dataset's heading to its rows better and worse."""
    panel = "\n".join(line[35:-1].rstrip() for line in user.screen.splitlines())
    return re.search(r"^triage .*? worse\s*$", panel, re.DOTALL | re.MULTILINE)[0]


async def test_the_panel_has_the_findings_own_figures_here_and_in_a_clone(project, triaged, opened):
    summary = notebook.read(project.root).finding[-1].summary
    between = re.search(r"rose by between (.*? points)", summary)[1].replace("and", "to")
    before, after = ("{}/{}".format(*counted) for counted in triaged["counted"].values())
    seen = f"{triaged['rows_seen']} of 200 rows"
    async with opened(SMALL) as user:
        await user.sees("triage target → better", "+10 margin", "v Rows")
        drawn, cases = figures(user), user.app.shown.evidence.cases
    assert re.search(
        rf"{seen}\nPassed: baseline {before}, proposed {after}\nA gain of {between}\n", drawn
    )
    assert f"{triaged['improved']} rows got better and {triaged['worsened']} worse" in drawn
    shutil.rmtree(project.root / ".workbench")
    async with opened(SMALL) as user:
        await user.sees("triage target → better", "+10 margin")
        assert user.app.shown.evidence.cases == cases
        await user.press("v")
        await user.is_told("No rows are stored")


async def test_the_gain_is_drawn_while_the_batch_runs(project, server, opened):
    tickets(project, 200)
    go_on, answer = threading.Event(), answering(lambda row: False, lambda row: True)
    server.answer = lambda x: chat(answer(x), wait_for=go_on if x.number > 6 else None)
    hypothesis(project, "concurrency = 1", DATASET, fix=True)
    async with opened(SMALL) as user:
        await user.press("t")
        await user.sees("Test H1", "200 rows")
        await user.press("enter")
        await user.sees("A verdict in", "3 of 200 rows", "3 rows got better and 0 worse", "┿")
        await user.press("v")
        await user.sees("Got better", "3 of 200 rows")
        go_on.set()
        await user.sees_no("3 of 200 rows")
        await user.press("escape")
        await user.sees("→ better")


@pytest.mark.parametrize(
    ("mean", "interval", "margins", "bar"),
    [
        (0.2, (0.001, 0.4), (0.1,), "┄┄┄┄┄┄┄┄┄┄│━┿━●━━━━┄┄"),
        (0.0, (-0.2, 0.099), (0.1,), "┄┄┄┄┄┄━━━━●━│┄┄┄┄┄┄┄┄"),
        (0.2, (-0.001, 1.0), (0.1,), "┄┄┄┄┄┄┄┄┄┄┿━┿━●━━━━━▶"),
        (-0.8, (-1.0, -0.5), (-0.01,), "━━●━━━┄┄│┄│┄┄┄┄┄┄┄┄┄┄"),
    ],
)
def test_the_interval_crosses_a_mark_only_if_it_holds_that_value(mean, interval, margins, bar):
    assert gain_axis(Gain(mean, interval, margins, 0, 0), 21, "")[0].plain == bar


async def test_one_key_leads_to_the_rows_that_got_worse_and_on_to_their_runs(triaged, opened):
    async with opened(SMALL) as user:
        await user.sees("v Rows")
        await user.press("v")
        await user.sees("expected billing", "✓ baseline billing", "✗ proposed shipping")
        assert re.search(rf"Got worse +{triaged['worsened']} ", user.screen)
        assert re.search(rf"Got better +{triaged['improved']} ", user.screen)
        assert re.search(rf"Every row +{triaged['rows_seen']} ", user.screen)
        row = row_in(user.screen)
        await user.press("enter", "enter")
        await user.sees("baseline · pass", "proposed · fail", "expected  billing", "channel  ")
        assert user.screen.count(f"input  Ticket {row}.") == 2
        await user.press("escape", "escape", "l")
        await user.sees("Leads, not verdicts", "expected = billing", "channel = chat")
        await user.press("l")
        await user.sees("✗ billing → shipping", "✓ other → other")
        await user.press("o")
        await user.sees("billing ← Ticket", f"{2 * triaged['worsened']} runs")


async def test_a_slice_or_a_row_becomes_a_hypothesis_and_nothing_goes_stale(
    project, triaged, opened
):
    async with opened(SMALL) as user:
        await user.sees("v Rows")
        await user.press("v", "l", "N")
        await user.sees("Case from this slice", "fresh runs", "whose expected is billing")
        await user.press("enter")
        await user.sees("H2 open")
        await user.press("1", "k", "v", "enter")
        await user.sees("Got worse", "expected billing")
        row = row_in(user.screen)
        await user.press("N")
        await user.sees("Case from this row")
        await user.press("enter")
        await user.sees("H3 open")
    assert not read_investigation(project.root).standing("H1").stale
    project.server.received.clear()
    assert (await ran(project, "test", "H3")).verdicts == ["worse"]
    assert {row_in(each.prompt) for each in project.server.received} == {row}
    assert (await ran(project, "test", "H2")).json["cases"][0]["rows"] == 50


def test_a_row_gets_enough_runs_and_a_slice_stays_within_where(project):
    tickets(project, 16)
    cases = DATASET + 'where = { Channel = "chat", Expected = ["billing", "other"] }\n'
    parent = load_scenario(project.scenario("runs = 2", cases, fix=True))
    row = answers.row_as_case(parent, "triage", "ticket-8", "It helps")
    assert load_scenario(project.root / row.scenario).experiment.runs == 30
    part = answers.slice_as_case(parent, "triage", "expected", "other", "It helps")
    rows = load_scenario(project.root / part.scenario).cases
    assert [each.row.name for each in rows] == ["ticket-11", "ticket-15"]


async def test_a_measurement_with_repeats_shows_what_flickers(project, server, opened):
    tickets(project, 8)
    turns = iter([True, False, True])
    server.answer = answering(lambda row: next(turns) if row == 5 else row != 2)
    project.scenario("runs = 3", DATASET)
    await ran(project, "measure", "s.toml")
    async with opened(SMALL) as user:
        await user.sees("8 of 8 rows", "83%", "20/24 43–99%")
        await user.press("v", "j")
        await user.sees("1: 83%  2: 79%  3: 75%", "─ Flicker in baseline", "Ticket 5.", "2/3 pass")
        await user.press("C", "enter")
        await user.sees("ticket = Ticket 2.")


async def test_a_cases_file_shows_its_total_and_then_the_row_that_needs_a_look(
    project, server, opened
):
    tickets(project, 12)
    server.answer = answering(lambda row: False, lambda row: row != 5)
    hypothesis(project, cases=AS_CASES, fix=True)
    (total,) = (await ran(project, "test", "H1")).json["totals"]
    store = Store(project.root)
    result = read_result(store, 1)
    assert len(read_rows(store, result, *result.totals).improved) == total["improved"]
    store.close()
    # A clone has only the notebook, which holds no row's text.
    for row in ("triage/ticket-5", alias_of("triage", "triage/ticket-5")):
        async with opened() as user:
            await user.sees("triage target → better", f"{row} target → no gain")
            assert [x.name for x in user.app.shown.evidence.cases] == ["triage", row]
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)


def test_search_covers_a_rows_cells_and_a_partner_is_on_the_same_row(project, triaged):
    store = Store(project.root)
    found = search.find(store, search.Filter(1, "E-MAIL"), 1000)
    assert found and all(row_in(each.input) < 100 for each in found)
    assert search.find(store, search.Filter(1, "channel"), 1000) == []
    first, other = runs.get(store, 1), runs.get(store, search.partner(store, 1))
    assert (first.row, first.place) == (other.row, other.place) and first.arm != other.arm


async def test_the_keys_of_the_runs_screen_work_on_a_dataset(project, triaged, opened):
    async with opened(SMALL) as user:
        await user.sees("v Rows")
        await user.press("ctrl+p Blame")
        await user.sees("Blame triage", "1 piece")
        await user.press("escape", "o")
        await user.sees("← Ticket")
        await user.fills("p", "Pin B1/R1", "Look")
        await user.is_told("pinned")
        await user.fills("R", "New rule", "zebra")
        await user.until(lambda: len(notebook.read(project.root).finding) == 2)
        await user.sees("Exploratory")
    found = notebook.read(project.root).finding[-1].cases
    assert [(case.name, case.rows) for case in found] == [("triage", 200), ("no-zebra", 200)]


async def test_a_dataset_is_topped_up_searched_and_branched_from(project, server, opened):
    tickets(project, 200)
    server.answer = answering(lambda row: False, lambda row: True)
    project.scenario("budget_runs = 6", DATASET, fix=True)
    project.write("notebook.toml", '[[hypothesis]]\nid = "H1"\nclaim = "C"\nscenario = "s.toml"\n')
    await ran(project, "test", "H1")
    async with opened(SMALL) as user:
        await user.sees("3 of 200 rows", "> Top up")
        await user.fills("greater_than_sign", "Top up", "500")
        await user.sees("triage target → better")
        await user.press("ctrl+p Blame")
        await user.sees("Blame triage")
        await user.press("enter")
        await user.sees("Press >")
        await user.press("o")
        await user.sees("← Ticket", "input  Ticket")
        await user.press("escape", "b", "j", "enter")
        await user.fills(None, "Branch from", "A larger model helps", "large")
        await user.sees("wrote a-larger-model-helps.toml")


async def test_a_case_from_a_run_keeps_the_values_of_its_row(project, server, opened):
    tickets(project, 4)
    server.answer = lambda received: "zebra"
    project.scenario(cases=DATASET)
    project.write("base.md", "It came by {{channel}}.\n")
    await ran(project, "measure", "s.toml", "--concurrency", 1)
    async with opened(SMALL) as user:
        await user.sees("v Rows")
        await user.press("o")
        await user.sees("← Ticket")
        await user.fills("N", "Case from B1/R1", "zebra")
        await user.is_told("Added the case")
    scenario = load_scenario(project.root / "s.toml")
    assert scenario.request("baseline", scenario.cases[-1]).system == server.received[0].system


@pytest.fixture
def dropped_broadly(project, server, monkeypatch):
    skip_http(monkeypatch, server)
    tickets(project, 40)
    draw = random.Random(1)
    server.answer = answering(lambda row: True, lambda row: draw.random() < 0.85)
    project.scenario("runs = 6", AS_CASES.replace('"target"', '"regression"'), fix=True)
    assert project.json("compare", "s.toml", "--concurrency", 1).json["broad_drop"]


async def test_a_broad_drop_is_shown_above_the_total(dropped_broadly, opened):
    async with opened(SMALL) as user:
        await user.sees("The change does harm over all cases", "40 of 40 rows")
        await user.press("i")
        await user.sees("all 40 regression cases together")
        await user.press("escape", "v")
        await user.sees("─ Got worse", "✗ proposed")


@pytest.fixture
def gated(project, server):
    tickets(project, 40)
    repository = Repository(project, "", DATASET)
    repository.break_prompt()
    server.answer = answering(lambda row: True, lambda row: row % 2, marker="BROKEN")
    assert repository.gate().code == 1


async def test_the_gates_rows_are_shown_and_lead_to_a_hypothesis(gated, opened):
    async with opened(SMALL) as user:
        await user.sees("→ worse", "margin -10")
        await user.press("v", "N")
        await user.is_told("two commits")
        await user.press("escape", "ctrl+p Investigate")
        await user.sees("H1 open")


def test_a_batch_that_has_not_changed_is_not_added_up_again(project, triaged, monkeypatch):
    follower = Follower(project.root)
    first, _ = follower.look(Pick())
    monkeypatch.delattr(describe, "batch_evidence")
    again, _ = follower.look(Pick(), hurry=True)
    follower.close()
    assert again.batch is first.batch and again.evidence is first.evidence
