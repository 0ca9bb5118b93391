"""How a dataset and a `cases_file` are shown in a terminal, JSON, reports and the gate."""

import csv
import io
import json
import random
import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.procedures.test_verdicts import hypothesis
from tests.report.test_report import HOSTILE, Page
from tests.support.datasets import DATASET, KINDS, answering, row_in, tickets
from tests.support.github import Repository
from tests.support.models import skip_http
from tests.support.server import refusal
from workbench.evidence.figures import interval

AS_CASES = DATASET.replace("dataset =", "cases_file =")
GUARD = DATASET.replace('"target"', '"regression"')


def always(row):
    return True


def half(row):
    return row % 2 == 0


def mostly(row):
    return row % 10 != 0


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def cells(out):
    return [re.split(r"\s{2,}", line.strip()) for line in out.splitlines()]


def test_measure_says_where_it_fails_and_rows_says_it_again_for_free(project, server):
    tickets(project, 40)
    server.answer = answering(lambda row: row % 4 != 1)
    project.scenario(cases=DATASET)
    out = project.run("measure", "s.toml").out
    assert out.splitlines()[1] == "Measured: triage passed 75% (30/40 on 40 rows)."
    assert ["Ticket 1.", "shipping", "account"] in cells(out)
    assert ["shipping", "10", "0% (0%–31%)"] in cells(out)
    assert ["shipping", "account ×10"] in cells(out)
    assert "leads, not verdicts" in out and len(out.splitlines()) < 34
    assert "Left out: 7 more rows that failed. `workbench rows B1 --all`" in out
    assert project.run("rows").out == out
    assert project.run("rows", "B1", "--all").out.count("expected: shipping") == 10
    assert len(server.received) == 40


@pytest.mark.parametrize("cases", [DATASET, AS_CASES], ids=["dataset", "cases_file"])
def test_every_view_gives_the_counts_of_the_finding(project, server, cases):
    tickets(project, 120 if cases == DATASET else 60)
    right = answering(half, mostly)
    server.answer = lambda got: (
        refusal(400) if row_in(got.prompt) % 17 == 3 and "FIX" not in got.system else right(got)
    )
    runs = "" if cases == DATASET else "runs = 6"
    hypothesis(project, f"concurrency = 16\n{runs}", cases, fix=True)
    ran = project.json("test", "H1")
    (case,) = ran.json["totals"] or ran.json["cases"]
    assert (case["verdict"], case["fisher_p"]) == ("better", None)
    rates = ["{}/{}".format(*counted) for counted in case["counted"].values()]
    out = project.run("rows").out
    assert all(rate in out for rate in rates) and "Fisher" not in out
    told = "".join(line for line in out.splitlines() if "not counted here" in line)
    left_out = sum(map(int, re.findall(r"(\d+) runs? ", told.replace(",", ""))))
    errors = sum(
        map(int, re.findall(r"(?:baseline|proposed) +\S+ graded of \d+, (\d+) error", out))
    )
    assert left_out + errors + 2 * case["counted"]["proposed"][1] == ran.json["runs"]
    for arm, (passes, graded) in case["counted"].items():
        sliced = [each["arms"][arm] for each in case["slices"]["channel"]]
        assert [sum(x[key] for x in sliced) for key in ("pass", "fail")] == [
            passes,
            graded - passes,
        ]
    report = project.run("report").out
    assert "Passes by column" in report
    shutil.rmtree(project.root / ".workbench")
    for page in (report, project.run("report").out, project.run("report", "--format", "html").out):
        assert all(rate in page for rate in rates)
        assert f"{case['improved']} got better and {case['worsened']} worse" in page
    assert 'aria-label="The gain and its interval"' in page


def test_answers_that_no_rows_share_are_left_out_and_a_clone_has_no_replies(project, server):
    rows = "".join(f'"Say\r\n{n}",{n}\r\n' for n in range(14))
    project.write("in.csv", f"q,n\r\n{rows}".encode())
    case = 'dataset = "in.csv"\nprompt = "{{q}}"\ngraders = [{ answer = "{{n}}" }]'
    server.answer = lambda _: "3"
    project.write("notebook.toml", "format = 1\n")
    project.scenario(cases=f'[[case]]\nname = "c"\n{case}')
    assert project.json("measure", "s.toml").json["cases"][0]["answers"] == {"baseline": {}}
    assert {got.prompt for got in server.received} == {f"Say\n{n}" for n in range(14)}
    assert len(project.json("rows", "--all").json["cases"][0]["answers"]["baseline"]) == 14
    shutil.rmtree(project.root / ".workbench")
    for command in ("show", "rows", "resume"):
        assert "B1's runs are not stored here" in project.run(command, "B1").err


def test_the_rows_that_got_worse_come_with_both_replies(project, server):
    tickets(project, 100)
    server.answer = answering(always, lambda row: row % 4 != 0)
    project.scenario(cases=GUARD, fix=True)
    (case,) = project.json("compare", "s.toml").json["cases"]
    assert len(case["worsened_rows"]) == case["worsened"] > 3
    for row in case["worsened_rows"]:
        replies = [arm["reply"] for arm in row["arms"].values()]
        assert (row_in(row["input"]) % 4, replies) == (0, ["billing", "shipping"])
    assert case["answers"]["proposed"]["billing"] == {"shipping": case["worsened"]}
    out = project.run("rows").out
    assert [case["worsened_rows"][0]["input"], "billing", "billing", "shipping"] in cells(out)
    assert f"{case['worsened'] - 3} more row" in out
    assert (
        f"{case['worsened']} rows failed in the proposed"
        in project.run("rows", "--arm", "proposed").out
    )
    (of_baseline,) = project.json("rows", "B1", "--arm", "baseline").json["cases"]
    assert (of_baseline["failing"], of_baseline["failing_rows"]) == (0, [])
    assert "Did you mean `baseline`" in project.run("rows", "--arm", "baselin").err


def test_repeats_show_flicker_and_do_not_narrow_an_interval(project, server):
    tickets(project, 8)
    turns = Counter()

    def flaky(row):
        turns[row] += 1
        return row >= 4 and (row != 5 or turns[row] % 2)

    server.answer = answering(flaky)
    project.scenario("runs = 4\nconcurrency = 1", DATASET)
    (case,) = project.json("measure", "s.toml").json["cases"]
    assert case["arms"]["baseline"]["interval"] == [round(x, 4) for x in interval(3.5, 8)]
    worst = case["slices"]["channel"][0]["arms"]["baseline"]
    assert worst == {"pass": 0, "fail": 16, "interval": [0, round(interval(0, 4)[1], 4)]}
    assert [row["name"] for row in case["flickering_rows"]] == ["ticket-5"]
    assert case["all_pass"]["baseline"]["4"] == 3 / 8
    out = project.run("rows").out
    assert "1 row flickers" in out and ["Ticket 5.", "2/4"] in cells(out) and "38% for 4" in out


def test_by_takes_any_column_and_is_checked_before_spending(project, server):
    tickets(project, 8)
    server.answer = answering(half)
    project.scenario(cases=DATASET)
    ran = project.run("measure", "s.toml", "--by", "chanel")
    assert (ran.code, server.received) == (2, []) and "Did you mean `channel`?" in ran.err
    project.write("notebook.toml", "")
    assert "No batch here has run" in project.run("rows").err
    (case,) = project.json("measure", "s.toml", "--by", "Ticket").json["cases"]
    assert {name: len(each) for name, each in case["slices"].items()} == {"ticket": 8}
    assert project.run("rows", "--by", "chanel").code == 2
    alone = project.run("measure", "s.toml", "--case", "triage/ticket-1", "--by", "channel")
    assert (alone.code, len(server.received)) == (2, 8)
    project.scenario()
    assert "`--by` needs a case with" in project.run("measure", "s.toml", "--by", "x").err


def test_an_accent_written_in_two_ways_is_one_slice(project, server):
    project.write(
        "tickets.csv", "Ticket,Expected,Town\nTicket 1.,a,Gu\u00e9\nTicket 2.,a,Gue\u0301\n"
    )
    project.scenario(cases=DATASET)
    (case,) = project.json("measure", "s.toml", "--by", "town").json["cases"]
    assert [each["rows"] for each in case["slices"]["town"]] == [2]


def test_a_long_cases_file_lists_only_the_rows_that_need_a_look(project, server):
    tickets(project, 40)
    server.answer = answering(mostly)
    project.scenario("runs = 2", AS_CASES)
    out = project.run("measure", "s.toml").out
    assert out.splitlines()[1] == "Measured: triage passed 90% (72/80 on 40 rows)."
    assert re.findall(r"triage/ticket-(\d+)", out) == ["0", "10", "20", "30"]
    assert "Left out: 36 more rows" in out
    assert project.run("rows", "--all").out.count("triage/ticket-") == 40
    assert len(project.json("rows").json["cases"]) == 40


def test_attempts_and_the_report_use_the_total_and_put_deciding_rows_first(
    project, server, monkeypatch
):
    skip_http(monkeypatch, server)
    tickets(project, 12)
    server.answer = answering(lambda row: False, lambda row: row != 7)
    hypothesis(project, cases=AS_CASES, fix=True)
    project.run("test", "H1")
    project.run("test", "H1")
    out = project.run("notebook").out
    assert "description only: triage: baseline 0/" in out and "triage/ticket" not in out
    report = project.run("report").out
    assert set(re.findall(r"triage/ticket-\d+", report)) == {"triage/ticket-7"}
    assert "Left out: 11 more cases" in report


def test_a_broad_drop_is_told_by_compare_and_in_each_of_the_gates_reports(
    project, server, monkeypatch
):
    skip_http(monkeypatch, server)
    tickets(project, 60)
    repository = Repository(project, "", AS_CASES)
    repository.break_prompt()
    draw = random.Random(1)
    server.answer = answering(always, lambda row: draw.random() < 0.85, marker="BROKEN")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.root / "summary.md"))
    assert repository.gate("--junit", "j.xml", "--concurrency", 1).json["broad_drop"]
    (failure,) = ElementTree.parse(project.root / "j.xml").iter("failure")
    out, page = project.run("resume", "B1").out, (project.root / "summary.md").read_text()
    for told in (out, page, failure.text):
        assert "60 regression cases together" in told and "the pass rate fell in" in told
    assert out.index("triage (all rows)") < out.index("triage/") and len(out.splitlines()) < 60
    server.answer = answering(always, lambda row: draw.random() < 0.85)
    guards = GUARD.replace("dataset =", "cases_file =")
    project.scenario("concurrency = 1\nruns = 4", guards, fix=True)
    assert "60 regression cases together" in project.run("compare", "s.toml").out.splitlines()[1]


def test_a_gate_on_a_long_cases_file_stays_short_and_says_where_the_rest_is(
    project, server, monkeypatch
):
    skip_http(monkeypatch, server)
    tickets(project, 60)
    repository = Repository(project, "", AS_CASES)
    repository.break_prompt()
    server.answer = answering(always, half, marker="BROKEN")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.root / "summary.md"))
    assert repository.gate().verdicts.count("worse") == 30
    assert (project.root / "summary.md").read_text().count("Worse: triage/") == 30
    out = project.run("resume", "B1").out
    assert len(out.splitlines()) < 60 and out.count("Worse: triage/") == 3
    assert sum(row[1:2] == ["worse"] for row in cells(out)) == 10
    assert "leaves out 50, 50 of them worse or unclear: `workbench rows B1 --all`" in out
    assert "the details of 7 more rows" in out and "`workbench show B1`" in out
    assert project.run("rows", "B1", "--all").out.count("triage/ticket-") == 60


def test_the_gate_shows_the_rows_that_got_worse(project, server):
    tickets(project, 100)
    repository = Repository(project, "", DATASET)
    repository.break_prompt()
    server.answer = answering(always, half, marker="BROKEN")
    (case,) = repository.gate("--junit", "j.xml").json["cases"]
    row = case["worsened_rows"][0]
    shown = [row["input"], row["expected"], *(arm["reply"] for arm in row["arms"].values())]
    assert shown in cells(project.run("resume", "B1").out)
    assert case["summary"] in project.run("rows").out
    assert " | ".join(shown) in next(ElementTree.parse(project.root / "j.xml").iter("failure")).text


@pytest.fixture
def hostile_rows(project, server):
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["Ticket", "Expected", "Reply", "=cmd()[red]<b>"])
    for n in range(40):
        writer.writerow([f"{HOSTILE} Ticket {n}.", KINDS[n % 4], "own", HOSTILE[: 9 + n % 2]])
    project.write("tickets.csv", table.getvalue())
    server.answer = lambda got: (
        f"\x1b[2J[bold]{HOSTILE}" if "FIX" in got.system else KINDS[row_in(got.prompt) % 4]
    )
    hypothesis(project, cases=DATASET, fix=True)
    return project.run("test", "H1", "--by", "=cmd()[red]<b>")


def test_text_from_rows_stays_text(project, hostile_rows):
    out = hostile_rows.out
    assert f"[bold]{HOSTILE}" in out and "=cmd()[red]<b>" in out and "\x1b" not in out
    markdown = MarkdownIt("commonmark").enable("table").render(project.run("report").out)
    for page in (Page(markdown), Page(project.run("report", "--format", "html").out)):
        assert f"input: {HOSTILE}" in page.text and not page.tags & {"script", "b"}
        assert all(link.startswith("#") for link in page.links)


def test_exports_carry_the_row(project, hostile_rows):
    first = next(csv.DictReader(io.StringIO(project.run("report", "--format", "csv").out)))
    added = ["row", "expected", "row.ticket", "row.expected", "row.reply", "row.=cmd()[red]<b>"]
    assert list(first)[-7:] == ["value", *added]
    assert first["expected"] == first["reply"] == KINDS[row_in(first["prompt"]) % 4]
    assert first["row.reply"] == "own" and first[added[-1]].startswith("'=1+1")
    line = json.loads(project.run("report", "--format", "jsonl").out.splitlines()[0])
    assert (line["row"], line["row.ticket"]) == (first["row"], line["prompt"])
