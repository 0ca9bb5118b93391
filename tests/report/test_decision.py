"""The decision that a report leads with, its chart, and a report on chosen results."""

import json
import random
import re
import shutil
from itertools import combinations

from tests.report.test_report import HOSTILE, Page
from tests.support.datasets import DATASET, KINDS, row_in, tickets
from tests.support.project import NO_BAD, fixed_by_proposed
from tests.support.server import PRICE
from workbench.pages import html
from workbench.pages.charts import Dot, Scatter, Span, Trend, svg_of
from workbench.pages.placing import Box, places_for
from workbench.report.write_up.frontier import on_the_frontier

PAID = f"budget_usd = 5\nmax_tokens = 20\n{PRICE}"
SHIP_H1 = "Ship m with a changed prompt (H1)"
SIZES = """
[grid]
system = [["base.md"], ["fix.md"]]
size = [
  { name = "small", model = "m", price = { input = 0, output = 100 } },
  { name = "large", model = "l", price = { input = 0, output = 1000 } },
]
"""


def report(project, *names):
    ran = project.run("report", *names)
    assert ran.code == 0, ran.err
    return ran.out.replace("\u2060", "").replace("\\", "")


def answers(page):
    """The headings of its decisions."""
    first = re.split(r"^## (?:Pass rate against|Hypotheses|Evidence|Ledger)", page, flags=re.M)[0]
    return re.findall(r"^## (.*)", first, re.M)


def right_with_the_fix(received):
    row = row_in(received.prompt)
    return KINDS[(row + ("FIX" not in received.system and row % 5 > 0)) % 4]


def test_a_grids_choice_leads_until_its_files_change(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    keys = "budget_usd = 10\nmax_tokens = 10\nmax_drop = 0.3"
    file = project.scenario(keys + SIZES, DATASET)
    project.run("measure", file)
    before = {name: (project.root / name).read_text() for name in ("s.toml", "base.md")}
    assert "`workbench adopt B1`" in report(project)
    assert project.run("adopt", "B1", "--yes").code == 0
    page = report(project)
    assert answers(page) == ["Ship m with the prompt fix.md, as adopted"]
    assert "| Pass rate | Pass rate before |" in page and "| 100% | 20% | $1.00 |" in page
    assert "**Next:** Release it" in page and "“FIX”" in page
    for name, text in before.items():
        project.write(name, text)
    for _ in ("here", "in a clone"):
        page = report(project)
        assert answers(page) == ["Ship m with the prompt fix.md"]
        assert "| 100% | 20% | $1.00 |" in page and "the same as today" in page
        assert re.findall(r"^\| ([^|]+) \|.*●", page, re.M) == ["fix.md, small"]
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)
    drawn = project.run("report", "--format", "html").out
    assert "fix.md, small (choice)" in drawn and "base.md, small (today)" in drawn

    server.answer = lambda _: "wrong"
    project.write("cell.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["fix.md"]')
    project.run("add", "The choice holds", "--scenario", "cell.toml")
    assert project.json("test", "H1").json["status"] == "eliminated"
    assert answers(report(project)) == ["Keep what you have"]

    text = file.read_text()
    book = (project.root / "notebook.toml").read_text()
    project.write("notebook.toml", book.partition("[[adoption]]")[0])
    file.write_text(text.replace('system = ["base.md"]', 'system = ["fix.md"]'))
    assert "Today's setup, `fix.md, small`, is as good as any" in report(project)
    project.write("fix.md", "FIX, edited")
    page = report(project)
    assert answers(page) == ["Nothing is shown yet"] and "`workbench measure s.toml`" in page
    assert "Pass rate against" not in page and "| fix.md, small | 100%" in page


def test_a_fix_is_shipped_without_a_rate_until_it_is_measured_in_full(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    project.scenario(cases=DATASET, fix=True)
    project.run("add", "The fix helps", "--scenario", "s.toml")
    assert "`workbench test H1`" in report(project)
    project.run("test", "H1")
    page = report(project)
    assert answers(page) == [SHIP_H1] and "| Higher | Free |" in page
    assert "at most 1 time in 20" in page and "Pass rate against" not in page

    project.run("measure", "s.toml", "--arm", "both")
    page = report(project)
    assert "| 100% | 20% | Free |" in page and "Pass rate against time" in page
    limited = report(project, "B2")
    assert answers(limited) == ["Nothing is shown yet"] and "### H1" not in limited
    assert f"With what is left out, the decision is: {SHIP_H1}." in limited

    project.write("fix.md", "FIX, edited\n")
    assert answers(report(project)) == ["Nothing is shown yet"]
    project.write("fix.md", "FIX\n")
    assert project.run("adopt", "H1", "--yes").code == 0
    page = report(project)
    assert answers(page) == [f"{SHIP_H1}, as adopted"]
    assert "| Pass rate | Pass rate before |" in page and "| 100% | 20% |" in page


def test_an_adopted_fix_is_set_against_the_same_rows_before_it(project, server):
    server.answer = right_with_the_fix
    tickets(project, 60)
    project.write("notebook.toml", "")
    project.scenario(PAID, DATASET)
    project.run("measure", "s.toml")
    fix = 'system = ["fix.md"]\nmodel = "l"\nprice = { input = 0, output = 250 }'
    project.write("h.toml", f'extends = "s.toml"\n[proposed]\n{fix}')
    ship = "Ship l in place of m, with a changed prompt"
    project.run("compare", "h.toml")
    assert answers(report(project)) == [ship]
    project.run("add", "The fix helps", "--scenario", "h.toml")
    project.run("test", "H1")
    project.run("adopt", "H1", "--yes")
    page = report(project)
    assert answers(page) == [f"{ship} (H1), as adopted"] and "| Higher | 20% | $2.50 |" in page
    assert "The model goes from m to l." in page and "for its pass rate" in page
    project.run("measure", "s.toml")
    page = report(project).partition("## Hypotheses")[0]
    assert "| 100% | 20% | $2.50 |" in page and "75% less than before ($10.00)" in page
    assert "60 runs in batch B1" in page and "not known" not in page


def test_an_edit_that_broke_rows_leads_and_parallel_edits_are_not_joined(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    book = project.write("notebook.toml", "")
    project.scenario(cases=DATASET)
    for prompt in ("Start.\n", "Start.\nFIX\n"):
        first = book.read_text()
        project.write("base.md", prompt)
        project.run("measure", "s.toml")
    assert answers(report(project)) == ["The last edit took the pass rate from 20% to 100%"]
    theirs = book.read_text()
    project.write("base.md", "Start.\nRound.\n")
    project.run("measure", "s.toml")
    page = report(project)
    assert answers(page) == ["Undo the last edit: it took the pass rate from 100% to 20%"]
    assert "16 rows broke and 0 mended, beyond noise" in page and "“FIX” becomes “Round.”" in page

    shutil.rmtree(project.root / ".workbench")
    book.write_text(first)
    project.run("measure", "s.toml")
    book.write_text(theirs + book.read_text().removeprefix(first))
    project.write("base.md", "Edited since.\n")
    shown = " ".join(project.run("history", "s.toml").out.split())
    assert "branched from B1, stale" in shown and "- FIX" not in shown


def test_each_thing_that_is_decided_gets_its_own_answer(project, server):
    server.answer = lambda got: "fine" if "Greet" in got.prompt else fixed_by_proposed(got)
    project.write("notebook.toml", "")
    project.scenario(PAID)
    for name, words in (("a", "FIX"), ("b", "FIX too"), ("c", "Nothing")):
        project.write(f"{name}.md", words)
        project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\nsystem = ["{name}.md"]')
        project.run("add", f"Try {name}", "--scenario", f"{name}.toml")
    project.run("test", "H3")
    assert answers(report(project)) == ["Keep what you have"]
    project.run("test", "H1")
    project.run("test", "H2")
    project.scenario(PAID, NO_BAD.replace("Write.", "Greet.") + "min_pass = 0.5", name="g.toml")
    project.scenario(PAID, NO_BAD.replace("Write.", "Sing.") + "min_pass = 0.5", name="m.toml")
    project.run("measure", "g.toml")
    project.run("measure", "m.toml")
    assert answers(report(project)) == [
        "Ship what you have: it meets the mark",
        "Do not ship what you have: it misses the mark",
        "H1 and H2 each work, and none is shown to be best",
    ]


def test_no_measurement_is_dropped_and_any_can_be_chosen(project, server):
    project.write("notebook.toml", "")
    project.scenario("runs = 1")
    for version in range(12):
        project.write("base.md", f"Version {version}.\n")
        project.run("measure", "s.toml")
    rows = project.run("report", "B2", "b3", "--format", "jsonl").out.splitlines()
    assert [json.loads(row)["batch"] for row in rows] == ["B2", "B3"]
    project.write("r.md", "kept")
    refused = project.run("report", "B99", "-o", "r.md")
    assert refused.code == 2 and "no batch `B99`" in refused.err
    assert (project.root / "r.md").read_text() == "kept"
    for _ in ("here", "in a clone"):
        page = report(project)
        assert len(re.findall(r"^### B\d+: measure", page, re.M)) == 12
        assert "The history of s.toml" in page and "+ Version 11." in page
        assert re.findall(r"^### (B\d+)", report(project, "B1", "B7"), re.M) == ["B7", "B1"]
        shutil.rmtree(project.root / ".workbench", ignore_errors=True)


def test_the_frontier_has_the_arms_that_none_beats_on_both_counts():
    points = [(1, 0.5), (1, 0.4), (2, 0.5), (3, 0.9), (3, 0.9), (0, 0.1)]
    assert on_the_frontier(points) == [True, False, False, True, True, True]


def test_labels_stay_in_the_frame_and_off_each_other_and_the_dots():
    frame = Box(0, 0, 600, 300)
    for seed in range(20):
        chance = random.Random(seed)
        centres = [(chance.uniform(20, 580), chance.choice([40, 44, 200])) for _ in range(12)]
        places = places_for(["a prompt, a model"] * 12, centres, [], frame, reach=60)
        boxes = list(filter(None, places))
        assert len(boxes) >= 8 and all(map(frame.holds, boxes))
        assert not any(a.meets(b) for a, b in combinations(boxes, 2))
        assert not any(box.meets(Box.around(x, x, 5)) for box in boxes for x in centres)


def test_a_chart_keeps_names_as_text_and_its_dots_in_the_picture():
    for amounts in ([0, 0], [0, 0.003, 900], [2, 2], [0, 1]):
        dots = [Dot(HOSTILE, Span(1, 0.9, 1), x, joined=True) for x in amounts]
        page = Page(html.page("", [Scatter(dots, "Cost", "${}"), Trend(dots)]))
        assert HOSTILE in page.text and "script" not in page.tags
        places = re.findall(r'cx="([^"]+)"', svg_of(Scatter(dots, "Cost", "${}")))
        assert len(places) == 2 * len(dots) and all(0 < float(x) < 860 for x in places)


def test_a_races_winner_is_shipped_and_a_regrade_recommends_nothing(project, server):
    server.answer = right_with_the_fix
    tickets(project, 20)
    project.write("notebook.toml", "")
    file = project.scenario(cases=DATASET)
    for name, words in (("a", "Nothing"), ("b", "FIX")):
        project.write(f"{name}.md", words)
        project.write(f"{name}.toml", f'extends = "s.toml"\n[proposed]\nsystem = ["{name}.md"]')
        project.run("add", f"Try {name}", "--scenario", f"{name}.toml")
    summary = project.json("race", "H1", "H2").json["summary"]
    page = report(project)
    assert answers(page) == ["Ship m with a changed prompt (H2)"] and f"**Why:** {summary}" in page
    file.write_text(file.read_text().replace("equals =", "contains ="))
    assert "Exploratory" in project.run("regrade", "b.toml").out
    assert answers(report(project)) == ["Nothing is shown yet"]
