"""Each field or grader has its own results, and harm to one of them is never passed over."""

import json
import random
import re
import shutil
from functools import partial
from itertools import cycle
from types import SimpleNamespace

import pytest

from benchmarks.safeguards import fields
from tests.procedures.test_race import rivals
from tests.procedures.test_sizes import in_the_app
from tests.procedures.test_verdicts import hypothesis
from tests.support.github import Repository
from tests.support.models import skip_http
from tests.support.receipts import FIELDS, in_cents, mostly_totals, swapped, write_receipts
from workbench.evidence.checks import SHARE_BESIDE_A_VERDICT, CheckTest, drop_ruled_out
from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design, Units
from workbench.evidence.verdicts import rule_for
from workbench.investigation.patterns.relations import relations_in
from workbench.store.checks import passes_column
from workbench.store.runs import Check
from workbench.tui.follower import Follower
from workbench.tui.snapshot import Pick

SIX = """[
  { name = "vendor", field = "vendor", equals = "{{vendor}}" },
  { name = "date", field = "date", equals = "{{date}}" },
  { name = "total", field = "total", equals = "{{total}}" },
  { not_contains = "sorry" }, { not_contains = "cannot" }, { not_contains = "maybe" },
]"""
OPEN = "Harm to single fields was not ruled out."


@pytest.fixture
def receipts(project, server, monkeypatch):
    random.seed(1)
    skip_http(monkeypatch, server)
    return partial(write_receipts, project)


@pytest.mark.parametrize("graders", [FIELDS, SIX], ids=["fields", "six graders"])
def test_a_failing_row_shows_the_check_that_failed(project, receipts, graders):
    hypothesis(project, cases=receipts(24, mostly_totals, graders=graders))
    case = project.json("measure", "s.toml").json["cases"][0]
    assert "s.toml, 24 runs measured" in project.run("notebook").out
    assert list(case["checks"].items())[:2] == [
        ("total", {"baseline": [12, 24]}),
        ("date", {"baseline": [20, 24]}),
    ]
    assert case["checks"]["vendor"] == {"baseline": [24, 24]}
    first = case["failing_rows"][0]
    assert [(x["check"], x["expected"], x["given"]) for x in first["failed_checks"]] == [
        ("total", "12.37", "1237")
    ]
    report = project.run("report").out.replace("\\", "")
    for out in (project.run("rows").out, project.run("show", "B1").out, report):
        assert "total: expected 12.37, given 1237" in out and "expected: Shop" not in out
    assert "1237" in project.run("show", first["arms"]["baseline"]["run"]).out

    worst, dates = project.json("patterns").json, project.json("patterns", "--check", "date").json
    assert (worst["check"], worst["bad"], dates["bad"]) == ("total", 12, 4)
    assert [(x["kind"], len(x["runs"])) for x in worst["relations"]] == [("power_of_ten", 12)]
    assert [x["kind"] for x in dates["relations"]] == ["day_and_month"]
    assert project.json("patterns", "--check", "any").json["bad"] == 16
    assert "`total`" in project.run("patterns", "--check", "totl").err

    shutil.rmtree(project.root / ".workbench")  # As in a clone.
    assert "50% (12/24)" in project.run("report").out.replace("\\", "")


def test_a_fix_that_lifts_the_total_and_harms_a_field_does_not_pass_in_silence(project, receipts):
    def baseline(row):  # The date fails on 5 rows of 150, and then on 36.
        return (in_cents(row) if row % 5 < 3 else {}) | (swapped(row) if row % 30 == 0 else {})

    def proposed(row):
        return swapped(row) if row % 25 < 6 else None

    hypothesis(project, cases=receipts(150, baseline, proposed), fix=True)
    tested = project.json("test", "H1").json
    assert tested["status"] == "supported"
    assert OPEN in tested["summary"] or "`date` got worse" in tested["summary"]
    case = tested["cases"][0]
    assert next(iter(case["checks"])) == "date"
    assert case["checks"]["date"]["proposed"] == case["counted"]["proposed"]
    assert not re.search(r"date .*%", project.run("rows").out)

    measured = project.json("measure", "s.toml", "--arm", "both").json
    assert measured["cases"][0]["checks"]["date"] == {
        "baseline": [145, 150],
        "proposed": [114, 150],
    }
    assert "The field `date` got worse" in measured["summary"]
    assert "not ruled out" not in project.run("notebook").out
    shown = in_the_app(project)
    assert shown.hypotheses[0].lead.endswith("gains overall, but does harm too")
    assert shown.evidence.headline[0][0] == "The change gains overall, but does harm too"
    (caveat,) = (line for line, _ in shown.evidence.caveats if line.startswith("B2: "))
    assert "`date` got worse" in caveat and OPEN not in dict(shown.evidence.caveats)
    following = Follower(project.root)
    newest, _ = following.look(Pick())
    following.close()
    assert (newest.batch.name, newest.standing.hypothesis.id) == ("B2", "H1")
    doubts = project.json("adopt", "H1", "--yes").json["doubts"]
    assert any(x["kind"] == "check_worse" and x["text"].startswith("B2") for x in doubts)


def test_the_gate_fails_a_check_that_broke_on_rows_that_failed_already(project, server, receipts):
    def proposed(row):
        return swapped(row) if row % 4 else None

    def baseline(row):
        return in_cents(row) if row % 4 else None

    cases = receipts(60, baseline, proposed, kind="regression")
    answer, repository = server.answer, Repository(project, "", cases)
    server.answer = answer
    repository.break_prompt()
    ran = project.run("gate", "s.toml", "--base", "main", "--allow-unclear", "--junit", "j.xml")
    headline, *page = ran.out.splitlines()
    assert ran.code == 1 and "<failure" in (project.root / "j.xml").read_text()
    assert headline.startswith("This change made a part of a test worse. The field `date` got")
    assert headline.count("`date` got worse") == 1
    assert any(re.match(r"\s*date +(\d+)/\1 ", line) for line in page)


def in_cents_mostly(row):
    return in_cents(row) if row % 4 else None


@pytest.mark.parametrize(("graders", "noun"), [(FIELDS, "field"), (SIX, "check")])
def test_a_check_that_got_worse_fails_a_regression_case(project, receipts, graders, noun):
    def proposed(row):
        return in_cents(row) | swapped(row) if row % 4 else None

    project.scenario(cases=receipts(60, in_cents_mostly, proposed, graders, "regression"), fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.json["cases"][0]["verdict"]) == (1, "held")
    assert ran.json["summary"].startswith(f"The {noun} `date` got worse")


def test_harm_is_not_left_open_if_no_check_changed(project, receipts):
    cases = receipts(60, in_cents_mostly, in_cents_mostly, kind="regression")
    project.scenario(cases=cases, fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, "not ruled out" in ran.json["summary"]) == (0, False)


def test_the_gate_says_in_which_file_a_check_got_worse(project, server, receipts):
    def proposed(row):
        return swapped(row) if row % 4 else None

    cases = receipts(60, in_cents_mostly, proposed, kind="regression")
    answer, repository = server.answer, Repository(project, "", cases)
    server.answer = answer
    project.write("t.toml", (project.root / "s.toml").read_text())
    repository.git("branch", "--force", "main", repository.commit())
    repository.break_prompt()
    headline = project.run("gate", "s.toml", "t.toml", "--base", "main").out.splitlines()[0]
    assert "In s.toml" in headline and "t.toml, the field `date` got worse" in headline


def dates_mostly(row):
    return swapped(row) if row % 3 == 0 else None


def a_trade(row):
    """It mends every date, and breaks the total on one row in five."""
    return in_cents(row) if row % 5 == 0 else None


def a_hidden_break(row):
    return (swapped(row) | (in_cents(row) if row % 2 else {})) if row % 3 == 0 else None


@pytest.mark.parametrize("proposed", [a_trade, a_hidden_break])
def test_the_gate_runs_on_until_a_field_is_shown_worse(project, server, receipts, proposed):
    cases = receipts(220, dates_mostly, proposed, kind="regression")
    answer, repository = server.answer, Repository(project, "", cases)
    server.answer = answer
    repository.break_prompt()
    random.seed(2)
    ran = project.run("gate", "s.toml", "--base", "main")
    assert ran.code == 1 and "The field `total` got worse" in ran.out
    assert "It ran on past a verdict" in " ".join(ran.out.split()) and len(server.received) < 220


@pytest.mark.parametrize("form", ["dataset", "hold_back = 0.5\ndataset", "cases_file"])
def test_a_test_runs_on_past_its_verdict(project, receipts, form):
    cases = receipts(220, in_cents, lambda row: swapped(row) if row % 4 == 0 else None)
    hypothesis(project, cases=cases.replace("dataset", form), fix=True)
    tested = project.json("test", "H1").json
    assert tested["status"] == "supported" and "`date` got worse" in tested["summary"]


def test_running_on_stops_at_the_cap_and_resumes(project, receipts):
    cases = receipts(220, in_cents_mostly, a_trade_of_dates, kind="regression")
    project.scenario("budget_runs = 44", cases, fix=True)
    ran = project.json("compare", "s.toml")
    assert (ran.code, ran.json["cases"][0]["verdict"]) == (3, "held")
    project.scenario("budget_runs = 440", cases, fix=True)
    resumed = project.json("resume")
    assert resumed.code == 1 and "`date` got worse" in resumed.json["summary"]
    assert resumed.json["cases"][0]["counted"] == ran.json["cases"][0]["counted"]


def test_a_supported_test_that_the_cap_stopped_resumes_too(project, receipts):
    cases = receipts(220, in_cents, lambda row: swapped(row) if row % 5 == 0 else None)
    hypothesis(project, "budget_runs = 44", cases, fix=True)
    assert project.json("test", "H1").json["stop"] == "budget"
    resumed = project.json("topup", "s.toml", 0, "--runs", 400, "--resume").json
    assert resumed["status"] == "supported" and "`date` got worse" in resumed["summary"]


def test_one_input_runs_on_within_its_runs(project, server, receipts):
    turns = cycle(["b", "a b", "a b"])
    server.answer = lambda received: next(turns) if "FIX" in received.system else "a"
    graders = 'graders = [{ contains = "a" }, { contains = "b" }]'
    case = f'[[case]]\nname = "c"\nkind = "target"\nprompt = "Write."\n{graders}'
    project.scenario("runs = 20\nmax_drop = 0.1", case, fix=True)
    ran = project.json("compare", "s.toml").json
    assert (ran["cases"][0]["verdict"], ran["runs"]) == ("better", 40)
    assert "it broke on 7 of 20 pairs" in ran["summary"]


def a_trade_of_dates(row):
    return swapped(row) if row % 4 == 1 else None


def test_a_case_whose_checks_do_not_lean_worse_stops_at_its_verdict(project, server, receipts):
    project.scenario(cases=receipts(220, in_cents, lambda row: None), fix=True)
    (case,) = project.json("compare", "s.toml").json["cases"]
    assert case["verdict"] == "better"
    assert len(server.received) <= 2 * (case["counted"]["proposed"][1] + 2)


def gate_on(project, cases, keys=""):
    answer, repository = project.server.answer, Repository(project, keys, cases)
    project.server.answer = answer
    repository.break_prompt()
    return repository


def test_the_gate_repeats_a_few_rows_until_a_field_has_its_answer(project, receipts):
    def proposed(row):
        return in_cents(row) | (swapped(row) if row < 8 else {}) if row % 2 else None

    cases = receipts(24, lambda row: row % 2 and in_cents(row), proposed, kind="regression")
    ran = gate_on(project, cases).gate()
    assert ran.code == 1 and re.search(r"`date` got worse.* of \d+ pairs", ran.json["summary"])


@pytest.mark.parametrize("form", ["dataset", "cases_file"])
def test_a_quick_gain_does_not_pass_the_gate_until_each_field_has_held(project, receipts, form):
    """The total holds within a few rows, which say little of a field that breaks on one in 5."""
    cases = receipts(10, lambda row: row % 5 > 1 and swapped(row), a_trade, kind="regression")
    if form == "cases_file":  # Each row must hold by itself, so the break hides in failing rows.
        cases = receipts(
            9, dates_mostly, lambda row: row % 3 == 0 and in_cents(row), kind="regression"
        )
    ran = gate_on(project, cases.replace("dataset", form)).gate()
    assert ran.code == 1 and "`total` got worse" in ran.json["summary"]


def test_the_gate_is_unclear_if_the_runs_end_before_a_field_has_held(project, receipts):
    def baseline(row):
        return swapped(row) if row % 4 else None

    repository = gate_on(project, receipts(16, baseline, lambda row: None, kind="regression"))
    ran = repository.gate("--runs", 1, "--junit", "j.xml")
    assert (ran.code, ran.verdicts, ran.json["passed"]) == (3, ["held"], False)
    assert ran.json["summary"].startswith(
        "No test was shown to be worse, but a part of one is unclear. A drop of 10 points in the "
    )
    assert "<error" in (project.root / "j.xml").read_text()
    assert repository.gate("--runs", 1, "--allow-unclear").code == 0
    passed = repository.gate()
    assert passed.code == 0 and "not ruled out" not in passed.json["summary"]
    assert 2 * 20 < passed.json["runs"] < 2 * 32


def test_a_broken_field_seldom_passes_behind_a_mended_one_and_unchanged_ones_do():
    assert fields((0.3, 0), (0, 0.1), 200).share["held"] <= 0.14  # `beta`, and two errors.
    assert fields((0.02,) * 4, (0.02,) * 4, 100, noisy=True).share["held"] >= 0.95


def test_a_race_runs_on_for_a_check_and_every_view_names_the_harm(project, server, receipts):
    cases = receipts(220, in_cents, lambda row: swapped(row) if row % 4 == 0 else None)
    answer = server.answer
    rivals(project, "ab", "", cases)
    project.write("a.md", "FIX\n")
    server.answer, harm = answer, "field `date` got worse"
    raced = project.json("race", "H1", "H2")
    assert (raced.code, raced.json["best"]) == (0, "H1")
    assert f"With H1, the {harm}" in raced.json["summary"]
    for command in ("notebook", "report"):
        assert harm in " ".join(project.run(command).out.replace("\\", "").split())
    assert "does harm too" in in_the_app(project).hypotheses[0].lead
    adopted = project.json("adopt", "H1", "--yes").json
    assert any(harm in each["text"] for each in adopted["doubts"])


def test_repeats_of_a_few_rows_are_no_evidence_of_harm(project, receipts):
    cases = receipts(4, in_cents, swapped)
    project.scenario(cases=cases, fix=True)
    measured = project.json("measure", "s.toml", "--arm", "both", "--runs", "5").json
    assert measured["cases"][0]["checks"]["date"] == {"baseline": [20, 20], "proposed": [0, 20]}
    assert "check_worse" not in [each["kind"] for each in measured["doubts"]]


def gains(draw, before, after, pairs):
    return [(draw() > after) - (draw() > before) for _ in range(pairs)]


def got_worse(gains, alpha):
    return CheckTest(0.1, alpha).fed(gains).got_worse


def test_false_alarms_stay_under_alpha_wherever_the_runs_stop():
    """A win stands for good, so this counts an alarm at any of the 400 stops."""
    draw = random.Random(1).random
    alarms = sum(
        any(got_worse(gains(draw, rate, rate, 400), 0.05 / 3) for rate in (0.1, 0.3, 0.5))
        for _ in range(400)
    )
    assert 0 < alarms <= 0.05 * 400


def unchanged_case_alarms(draw, rows, rate):
    """Whether the total, and whether one of four checks that fail at this rate, is called worse."""
    case = CaseDesign("c", "regression", "i", runs=1, rows=rows, effect=0.1, units=Units())
    design = Design("compare", ("baseline", "proposed"), (case,))
    runs = {x: [[draw() > rate for _ in range(4)] for _ in range(rows)] for x in design.arms}
    seen = {False: Observation("fail"), True: Observation("pass")}
    total = rule_for(design, case).decide({x: [seen[all(y)] for y in runs[x]] for x in runs})
    checks = [CheckTest(0.1, design.alpha, SHARE_BESIDE_A_VERDICT / 4) for _ in range(4)]
    for place, pair in enumerate(zip(*runs.values(), strict=True), 1):
        for check, before, after in zip(checks, *pair, strict=True):
            check.add(after - before)
        runs_on = total.verdict == "held" and any(check.leans_worse for check in checks)
        if place >= total.seen and not runs_on:
            break
    return total.verdict == "worse", any(check.got_worse for check in checks)


def test_the_total_and_its_checks_together_raise_no_more_false_alarms_than_alpha():
    draw = random.Random(3).random
    assert 0 < sum(any(unchanged_case_alarms(draw, 220, 0.1)) for _ in range(200)) <= 0.05 * 200


def test_failures_that_rise_from_5_to_36_of_150_are_named_or_left_open():
    draw = random.Random(2).random
    trials = [gains(draw, 5 / 150, 36 / 150, 150) for _ in range(200)]
    assert sum(got_worse(each, 0.05 / 6) for each in trials) >= 0.95 * 200
    assert sum(drop_ruled_out(each, 0.1, 0.05) for each in trials) <= 0.05 * 200
    assert drop_ruled_out([0] * 40, 0.1, 0.05)


def test_checks_of_one_name_are_told_apart_and_a_metric_is_none():
    def column(*checks, value=None):
        return json.loads(passes_column(json.dumps(checks, default=vars), value))

    judged = Check("judge", "pass"), Check("judge", "fail")
    assert column(*judged) == {"judge": True, "judge (2)": False}
    assert column(judged[0], Check("cost", "pass"), value=0.1) == {}


def related(pairs, same_input=False):
    samples = [
        SimpleNamespace(
            run=n,
            request=0 if same_input else n,
            bad=expected != given,
            check=Check("x", "fail", expected=expected, given=given),
        )
        for n, (expected, given) in enumerate(pairs)
    ]
    return [each.kind for each in relations_in(samples)]


@pytest.mark.parametrize(
    ("pairs", "kinds"),
    [
        ([("12.5", "1,250"), ("$3", "0.03"), ("-7.1", "-71"), ("9", "8")], ["power_of_ten"]),
        ([("12.5", "-125"), ("3", "-30"), ("71", "-7.1"), ("0", "0.0")], []),
        ([(f"0{n}/11/2026", f"11/0{n}/2026") for n in range(1, 5)], ["day_and_month"]),
        ([(f"2026-11-0{n}", f"0{n}/11/2026") for n in range(1, 5)], ["date_format"]),
        ([(f"2026-11-1{n}", f"Nov 1{n}th, 26") for n in range(2, 6)], ["date_format"]),
        ([(f"2026-11-0{n}", f"1{n}/11/2026") for n in range(1, 5)], []),
        ([(f"00{n}", f"{n}") for n in range(1, 6)], ["number_format"]),
        ([(f"(${n}.50)", f"{n}.5") for n in range(1, 6)], ["sign"]),
        ([(f"$1,06{n}", f"106{n}.3") for n in range(1, 6)], ["rounded"]),
        ([("null", "7")] * 6 + [("3", "3")] * 9 + [("null", "null")], ["unexpected_value"]),
        ([("a", None), ("b", "null"), ("c", ""), ("d", "e")], ["missing_value"]),
    ],
)
def test_the_plain_relations(pairs, kinds):
    assert related(pairs) == kinds
    assert related(pairs, same_input=True) == []


def test_unrelated_wrong_values_seldom_give_a_relation():
    chance = random.Random(3)
    kinds = [
        lambda: chance.choice(["1", "2", "5", "10", "20", "50", "100"]),
        lambda: f"2026-{chance.randint(1, 3):02}-{chance.randint(1, 3):02}",
        lambda: f"{chance.randint(1, 9999) / 100}",
    ]

    def noise(value):
        expected = [value() if chance.random() < 0.7 else "null" for _ in range(100)]
        return [(each, value() if chance.random() < 0.4 else each) for each in expected]

    assert sum(bool(related(noise(value))) for value in kinds for _ in range(40)) <= 0.05 * 120
