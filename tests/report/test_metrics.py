"""Every view shows a metric as a metric, and what a run of each arm takes."""

import csv
import io
import json
import random
import re
import shutil

import pytest

from tests.procedures.test_metrics import PAID, case, sized
from tests.procedures.test_verdicts import hypothesis
from tests.support.datasets import row_in, tickets
from tests.support.github import Repository
from tests.support.project import fixed_by_proposed
from tests.support.server import chat

ON_ROWS = case("length").replace('"Go."', '"{{ticket}}"\ndataset = "tickets.csv"')


@pytest.fixture(autouse=True)
def _seeded_order():
    random.seed(1)


def pages(project):
    return [project.run("report", "--format", form).out for form in ("markdown", "html")]


def test_a_comparison_of_passes_gives_each_arms_cost_tokens_and_time(project, server):
    server.answer = lambda x: chat(fixed_by_proposed(x), tokens=30 if "FIX" in x.system else 20)
    hypothesis(project, PAID, fix=True)
    shown = project.run("test", "H1").out
    assert re.search(r"proposed .* \$0\.03 +\$0\.03 +5/30 +[\d.e-]+ s", shown)
    arm = project.json("regrade", "s.toml").arm("proposed")
    assert (arm["input_tokens_per_run"], arm["output_tokens_per_run"]) == (5, 30)
    assert arm["seconds_per_run"] > 0
    assert all("5/20" in page and "5/30" in page for page in pages(project))


def test_a_metric_is_shown_by_its_range_and_spread_and_never_as_a_pass_rate(project, server):
    server.answer = sized(100, 50)
    hypothesis(project, PAID, case("length"), fix=True)
    shown = project.run("test", "H1", "--receipts", "out").out
    for page in (shown, *pages(project)):
        assert re.search("baseline  ·+█\\W*proposed  █·+", re.sub("<.*?>", "", page))
        assert "range of length" in page and "95% interval" not in page and "(100%)" not in page
    (found,) = project.json("regrade", "s.toml").json["cases"]
    receipt = json.loads(next(project.root.glob("out/*/*.json")).read_text())
    for each in (found, receipt):
        assert (each["metric"], each["gain"]) == ("length", 0.5)
        assert each["means"] == {"baseline": 100, "proposed": 50}
    rows = csv.DictReader(io.StringIO(project.run("report", "--format", "csv").out))
    assert {(x["arm"], x["metric"], x["value"], x["output_tokens"]) for x in rows} == {
        ("baseline", "length", "100.0", "100"),
        ("proposed", "length", "50.0", "50"),
    }
    shutil.rmtree(project.root / ".workbench")
    assert "Typical length: 9% to 74% lower" in project.run("report").out


def test_the_rows_of_a_metric_are_sorted_and_sliced_by_it(project, server):
    tickets(project, 20)
    server.answer = lambda x: "x" * (10 if row_in(x.prompt) < 10 else 20 + row_in(x.prompt))
    project.scenario("", ON_ROWS)
    shown = project.run("measure", "s.toml", "--by", "channel").out
    assert re.search(r"chat +10 +34 characters\s+e-mail +10 +10 characters", shown)
    (found,) = project.json("rows").json["cases"]
    assert [row["input"] for row in found["worst_rows"][:2]] == ["Ticket 19.", "Ticket 18."]
    assert found["slices"]["channel"][0]["arms"]["baseline"]["mean"] == 34.5


def test_the_rows_that_got_worse_by_a_metric_are_those_that_the_finding_counts(project, server):
    tickets(project, 200)
    server.answer = lambda x: (
        "x" * ((5 if row_in(x.prompt) % 3 else 11) if "FIX" in x.system else 10)
    )
    hypothesis(project, "concurrency = 1", ON_ROWS, fix=True)
    (found,) = project.json("test", "H1").json["cases"]
    assert len(found["worsened_rows"]) == found["worsened"] > 0
    assert all(row_in(row["input"]) % 3 == 0 for row in found["worsened_rows"])
    page = project.run("report").out
    assert re.search(r"Typical length: \d+% to \d+% lower", page) and " points" not in page


def test_the_gate_gives_a_metrics_means_and_a_typical_reply_of_each_arm(project, server):
    repository = Repository(project, "concurrency = 1", case("length", "", "regression"))
    repository.break_prompt()
    server.answer = lambda received: "wordy " * 5 if "BROKEN" in received.system else "short"
    ran = repository.gate("--junit", "j.xml")
    (found,) = ran.json["cases"]
    assert (ran.code, found["passing_reply"], found["failing_reply"][:5]) == (1, "short", "wordy")
    assert "proposed | 29 characters" in (project.root / "j.xml").read_text()
