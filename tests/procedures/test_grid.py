"""`measure` on a [grid]."""

import time
from contextlib import closing

import pytest

from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.project import NO_BAD
from tests.support.server import refusal
from workbench.notebook import file as notebook
from workbench.procedures.grid.recorded import table_of
from workbench.store.database import Store

SMALL = '{ name = "small", model = "s", price = { input = 0, output = 100 } }'
LARGE = '{ name = "large", model = "l", price = { input = 0, output = 1000 } }'
HUGE = '{ name = "huge", model = "h", price = { input = 0, output = 2000 } }'
KEYS = "budget_usd = 10\nmax_tokens = 10\nmax_drop = 0.3"


def grid(project, lists, keys=KEYS, cases=DATASET):
    return project.scenario(f"{keys}\n[grid]\n{lists}", cases)


def by_prompts_and(*sizes):
    return f'system = [["base.md"], ["fix.md"]]\nsize = [{", ".join(sizes)}]'


def right_with_the_fix(received):
    row = row_in(received.prompt)
    return KINDS[(row + ("FIX" not in received.system and row % 5 > 0)) % 4]


def standings(ran):
    return {cell["name"]: cell["standing"] for cell in ran.json["grid"]}


def test_a_grid_is_capped_resumed_extended_regraded_and_read(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    file = grid(project, by_prompts_and(SMALL, LARGE), KEYS + "\nbudget_runs = 14")

    stopped = project.json("measure", file)
    assert (stopped.code, stopped.json["stop"], stopped.json["choice"]) == (3, "budget", None)
    assert [cell["graded"] for cell in stopped.json["grid"]] == [3] * 4
    assert stopped.json["summary"].startswith("Stopped early, after 3 rows. No choice")

    grid(project, by_prompts_and(SMALL, LARGE.replace("large", "big")))
    assert "no longer has just the cells of B1" in project.run("resume").err
    grid(project, by_prompts_and(SMALL, LARGE), KEYS + "\nbudget_runs = 14")
    assert project.run("topup", file, 0, "--runs", 200).code == 0
    done = project.json("resume")
    assert (done.code, done.json["runs"], len(server.received)) == (0, 80, 80)
    assert list(standings(done).items()) == [
        ("fix.md, small", "best"),
        ("fix.md, large", "as_good"),
        ("base.md, small", "worse"),
        ("base.md, large", "worse"),
    ]
    best = done.json["grid"][0]
    assert done.json["choice"] == best["name"]
    assert best["values"] == {"system": ["fix.md"], "size": "small"}
    assert (best["passes"], best["graded"], best["cost_per_run_usd"]) == (20, 20, 0.001)

    grid(project, by_prompts_and(SMALL, LARGE, HUGE), KEYS + "\nbudget_runs = 14")
    plan = project.json("plan", file).json
    assert (plan["most_runs"], plan["reused_runs"], plan["worst_usd"]) == (40, 80, 0.8)
    wider = project.json("measure", file)
    assert {each.body["model"] for each in server.received[80:]} == {"h"}
    assert (wider.json["runs"], wider.json["reused"], wider.json["grid"][0]) == (40, 80, best)

    table = table_of(notebook.read(project.root).findings[-1])
    assert (table.choice, len(table.lines)) == ("fix.md, small", 6)
    assert table.differing == ["system", "model", "price.output"]
    page = project.run("rows").out
    assert "Choice: `fix.md, small`" in page
    assert "Reused 80 stored runs, less than a day old" in page
    cell = ("--arm", "base.md, huge")
    assert project.json("rows", "B2", *cell).counts("base.md, huge") == [4, 16, 0, 0]
    assert "rows B2 --arm 'base.md, huge' --all" in project.run("rows", "B2", *cell).out
    assert len(project.json("show", "B2", *cell).json["runs"]) == 20
    assert project.json("patterns", "B2", *cell).json["arm"] == "base.md, huge"
    assert "Did you mean `base.md, huge`" in project.run("rows", "--arm", "base.md,huge").err
    assert "fix.md, small" in project.run("report").out

    # Under a rule that every reply meets, stored runs are graded again, and nothing is sent.
    file.write_text(file.read_text().replace('equals = "{{expected}}"', 'not_contains = "zz"'))
    for command in ("measure", "regrade"):
        again = project.json(command, file)
        assert (again.json["batch"], len(server.received)) == ("B3", 120)
        assert {cell["passes"] for cell in again.json["grid"]} == {20}
    assert len(notebook.read(project.root).findings) == 3

    project.write("cell.toml", 'extends = "s.toml"\n[proposed]\nmodel = "s"\nsystem = "fix.md"')
    assert project.json("plan", "cell.toml").json["try_number"] == 6
    file.write_text(file.read_text().replace("output = 2000", "output = 20"))
    assert project.json("plan", file).json["most_runs"] == 40


def test_old_runs_are_dated_and_fresh_reuses_none(project, server):
    file = grid(project, 'model = ["a", "b"]', "runs = 2", NO_BAD)
    assert project.json("measure", file).json["runs"] == 4
    with closing(Store(project.root)) as store:
        store.execute("UPDATE run SET started = ?", time.time() - 3.5 * 86400)
    assert "Reused 4 stored runs, up to 3 days old" in project.run("measure", file).out
    fresh = project.json("measure", file, "--fresh").json
    assert (fresh["runs"], fresh["reused"], fresh["choice"]) == (4, 0, None)
    assert "not yet separated" in fresh["summary"]


def test_a_cell_that_mostly_breaks_cannot_win(project, server):
    def answer(received):
        row = row_in(received.prompt)
        if received.body["model"] == "broken":
            return refusal(400) if row % 3 else KINDS[row % 4]
        return KINDS[(row + (row == 1)) % 4]

    server.answer = answer
    tickets(project, 9)
    ran = project.json("measure", grid(project, 'model = ["broken", "sound"]'))
    assert standings(ran) == {"sound": "best", "broken": "unclear"}
    assert (ran.code, ran.json["choice"]) == (3, None)
    assert "`broken` cannot win: 6 of its 9 runs broke" in ran.json["summary"]


def test_a_cell_that_always_breaks_is_named(project, server):
    server.answer = lambda got: refusal(404) if got.body["model"] == "typo" else KINDS[0]
    tickets(project, 4)
    ran = project.json("measure", grid(project, 'model = ["typo", "sound"]'))
    assert (ran.code, ran.json["stop"], ran.json["choice"]) == (3, "errors", None)
    assert "Stopped on errors in the cell `typo`" in ran.json["why_stopped"]
    assert "The whole grid: " in project.run("rows", "B1", "--arm", "sound").out


@pytest.mark.parametrize(("status", "cases"), [(404, DATASET), (400, NO_BAD)])
def test_the_other_cells_finish_without_a_broken_one(project, server, status, cases):
    def right(got):
        return KINDS[row_in(got.prompt) % 4] if cases == DATASET else "fine"

    server.answer = lambda got: refusal(status) if got.body["model"] == "typo" else right(got)
    tickets(project, 12)
    keys = "max_drop = 0.3" + "\nruns = 12" * (cases == NO_BAD)
    file = grid(project, 'model = ["a", "typo", "b"]', keys, cases)
    for ran in (project.json("measure", file), project.json("regrade", file)):
        cells = [(x["name"], x["passes"], x["broken"]) for x in ran.json["grid"]]
        assert cells == [("a", 12, False), ("b", 12, False), ("typo", 0, True)]
        assert (ran.code, ran.json["choice"]) == (3, "a")
        assert ran.json["summary"].startswith("Choice: `a`")
        assert "`typo` is broken" in ran.json["summary"]
    assert sum(x.body["model"] == "typo" for x in server.received) < 8
    server.answer = right
    ran = project.json("resume")
    assert (ran.code, [x["passes"] for x in ran.json["grid"]]) == (0, [12] * 3)


def test_an_outage_breaks_no_cell(project, server):
    server.answer = lambda got: refusal(401) if got.number > 8 else KINDS[row_in(got.prompt) % 4]
    tickets(project, 12)
    ran = project.json("measure", grid(project, 'model = ["a", "b"]', "concurrency = 1"))
    assert (ran.json["stop"], [x["broken"] for x in ran.json["grid"]]) == ("errors", [False] * 2)
    assert ran.json["summary"].startswith("Stopped early, after 4 rows")


def test_held_back_and_pasted_rows_are_not_run_and_a_void_grid_ranks_nothing(project, server):
    tickets(project, 12)
    project.write("all.md", " ".join(f"Ticket {n}." for n in range(4)))
    cases = DATASET + "hold_back = 0.4\n"
    crashing = cases.replace('equals = "{{expected}}", ignore_case = true', 'calls = "absent"')
    ran = project.json("measure", grid(project, 'system = ["base.md", "all.md"]', cases=crashing))
    assert 0 < len(server.received) < 16
    assert min(row_in(each.prompt) for each in server.received) >= 4
    assert project.rows("SELECT count(*) FROM run WHERE held_back") == [(0,)]
    assert set(standings(ran).values()) == {"unclear"}
    assert ran.code == 3
    assert "void" in ran.json["summary"]


MODELS = 'model = ["a", "b"]'
MANY = f"max_tokens = {list(range(1, 12))}\nretries = {list(range(10))}"


@pytest.mark.parametrize(
    ("lists", "command", "said"),
    [
        (MODELS, ["measure", "--arm", "both"], "Leave out `--arm`"),
        (MODELS, ["measure", "--receipts", "r"], "Leave out `--receipts`"),
        (MODELS, ["measure", "--by", "channel"], "`--by` splits one cell"),
        (MODELS, ["compare"], "only `workbench measure` runs a [grid]"),
        (MODELS, ["blame", "--input"], "only `workbench measure` runs a [grid]"),
        (MODELS + '\n[proposed]\nmodel = "c"', ["measure"], "does not go with the [proposed]"),
        (MANY, ["measure"], "110 cells, and the most is 100"),
        ('model = ["a"]', ["measure"], "nothing to compare"),
        ('model = ["a", "a"]', ["measure"], "has `a` twice"),
        ('sytem = ["a", "b"]', ["measure"], "Did you mean `system`"),
        (
            'system = ["base.md", "gone.md"]',
            ["measure"],
            "`grid.system[2].system`: the file gone.md",
        ),
        (f"{MODELS}\nsize = [{SMALL}]", ["measure"], "both set `model`"),
    ],
)
def test_what_a_grid_cannot_do_is_refused_before_any_run(project, server, lists, command, said):
    ran = project.run(*command, grid(project, lists, cases=NO_BAD))
    assert (ran.code, server.received) == (2, [])
    assert said in " ".join(ran.err.split())


def test_a_metric_is_refused_and_a_file_that_extends_a_grid_has_none(project):
    file = grid(project, MODELS, "", NO_BAD + 'metric = "length"')
    assert "ranks its cells by passes" in project.run("measure", file).err
    project.write("child.toml", 'extends = "s.toml"\nruns = 1')
    assert "grid" not in project.json("measure", "child.toml").json
