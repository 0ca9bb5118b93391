"""A judge gets a report card, and gives a verdict only once enough examples have checked it."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import judges
from tests.graders.test_judge import PASS, RECORD, Judged, fair, is_judge
from tests.support.github import Repository
from tests.support.server import PRICE
from workbench.engine.specification import Options
from workbench.graders.report_card import sharpness, sorted_by_length
from workbench.investigation.authoring.answers import add_judge_to
from workbench.investigation.planning.calibration import plan_calibration
from workbench.investigation.running.orders import RunFile
from workbench.procedures.blame.procedure import Blame
from workbench.procedures.blame.strategy import design_of_search
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.compare import Compare
from workbench.scenario.loading.load import load_scenario


@pytest.fixture
def judged(project):
    return Judged(project)


def kinds(ran, key="doubts"):
    return [each["kind"] for each in ran.json[key]]


def errs_once_on_each_kind(got):
    if "Thanks !\n" in got.prompt:
        return json.dumps({"reason": "Too [b]curt[/b].", "verdict": "fail"})
    return PASS if "RUDE   !\n" in got.prompt else fair(got)


def test_one_good_and_one_bad_example_are_a_problem(judged, project):
    ran = project.run("calibrate", "s.toml")
    said = " ".join(ran.out.split())
    assert ran.code == 3 and "1 problem" in said and "--labels" in said


@pytest.mark.parametrize(
    "command", ["compare s.toml", "blame s.toml", "test H1", "race H1 H2"], ids=str
)
def test_too_few_examples_refuse_a_verdict_before_spending(judged, project, server, command):
    judged.write(fix=True)
    file = project.root / "s.toml"
    file.write_text(file.read_text().replace("runs = 1", ""))
    judged.calibrate()
    project.write("other.md", "OTHER")
    project.write("t.toml", 'extends = "s.toml"\n[proposed]\nsystem = ["other.md"]\n')
    listed = '[[hypothesis]]\nid = "H{}"\nclaim = "It helps"\nscenario = "{}.toml"\n'
    project.write("notebook.toml", listed.format(1, "s") + listed.format(2, "t"))
    ran = project.run(*command.split())
    said = " ".join(ran.err.split())
    assert (ran.code, server.received) == (2, [])
    assert "a verdict needs 10 of each" in said and "--labels" in said


def test_too_few_examples_refuse_a_gate_before_spending(judged, project, server):
    judged.calibrate()
    cases = "".join((project.root / "s.toml").read_text().partition("[[case]]")[1:])
    repository = Repository(project, cases=cases)
    repository.break_prompt()
    ran = repository.gate()
    assert (ran.code, server.received) == (2, []) and "a verdict needs 10 of each" in ran.err


def test_copies_of_an_example_count_once(judged, project):
    for number in range(2, 13):
        project.write(f"tone.fixtures/pass/{number}.md", "thank  YOU." + "\n" * number)
        project.write(f"tone.fixtures/fail/{number}.md", "RUDE")
    ran = project.json("calibrate", "s.toml")
    assert kinds(ran, "problems") == ["too_few_examples"]
    assert ran.json["judges"][0]["should_pass"]["examples"] == 1


def test_a_measurement_is_marked_as_unchecked_until_there_are_ten_of_each(judged, project):
    shutil.rmtree(project.root / "tone.fixtures")
    ran = judged.measure()
    assert (ran.code, ran.counts(), kinds(ran)) == (0, [1, 0, 0, 0], ["unchecked_judge"])
    assert "An unchecked judge graded it." in project.run("measure", "s.toml", "--quiet").out
    judged.ten_of_each()
    assert project.run("calibrate", "s.toml").code == 0
    assert kinds(judged.measure()) == []


def test_the_card_gives_each_kind_and_the_replies_that_it_got_wrong(judged, project):
    judged.ten_of_each()
    examples = project.root / "tone.fixtures/pass"
    (examples / "1.md").rename(examples / "label-0a1b2c-3d4e5f.md")
    judged.judge = errs_once_on_each_kind
    (card,) = project.json("calibrate", "s.toml").json["judges"]
    for kind in ("should_pass", "should_fail"):
        assert (card[kind]["right"], card[kind]["examples"]) == (9, 10)
        assert card[kind]["interval"] == pytest.approx([0.555, 0.9975], abs=0.001)
    wrong = [(each["expected"], each["reply"], each["reason"]) for each in card["wrong"]]
    assert wrong == [("pass", "Thanks !", "Too [b]curt[/b]."), ("fail", "RUDE   !", "so")]
    page = project.run("calibrate", "s.toml").out
    assert all(each in page for each in ("9/10", "55% to 100%", "Thanks !", "Too [b]curt[/b]."))
    assert "0a1b2c" not in page


def test_a_verdict_names_its_judge_and_narrows_its_margins(judged, project, server):
    judged.write(fix=True)
    judged.ten_of_each()
    judged.judge = errs_once_on_each_kind
    judged.calibrate()
    server.answer = lambda got: fair(got) if is_judge(got) else f"RUDE {got.number}"
    ran = project.json("compare", "s.toml", "--runs", 30)
    (doubt,) = ran.json["doubts"]
    assert (doubt["kind"], doubt["voids"], ran.verdicts) == ("graded_by_judge", False, ["no_gain"])
    assert "24 points" in ran.out and "A judge graded it." in ran.out
    searched = Blame().specify(load_scenario(project.root / "s.toml"), Options(runs=30))
    assert design_of_search(searched.design).min_effect == pytest.approx(0.24)


@pytest.mark.parametrize(
    ("keys", "margin"),
    [
        ("", 0.4),
        ("max_drop = 0.2", 0.16),
        ('metric = "score"\nmax_drop = 0.2', 0.16),
        ('metric = "length"\nmax_drop = 0.2', 0.2),
        ('dataset = "rows.csv"\nmax_drop = 0.1', 0.08),
        ('cases_file = "rows.csv"\nmax_drop = 0.1', 0.08),
    ],
)
def test_every_margin_that_the_judge_grades_is_narrowed(judged, project, keys, margin):
    prompt = "{{q}}" if "rows.csv" in keys else "Greet."
    project.write("rows.csv", "name,q\na,1\nb,2\n")
    project.write(RECORD, json.dumps({"accuracy": {"pass": 0.9, "fail": 0.9}}))
    judged.write(fix=True)
    file = project.root / "s.toml"
    file.write_text(file.read_text().replace('kind = "target"', keys).replace("Greet.", prompt))
    design = Compare().specify(load_scenario(file), Options()).design
    assert {design.for_case(x).max_drop for x in (*design.cases, *design.groups)} == {margin}
    assert design.cases[0].drop_in_passes == (None if keys and "length" not in keys else 0.12)


def test_a_clean_sheet_counts_for_as_much_as_its_size_shows():
    assert [sharpness([(n, n)] * 2) for n in (10, 100, 1000)] == [0.8, 0.93, 0.99]


def test_narrowed_margins_keep_a_real_gain_from_being_ruled_out():
    assert judges.false_no_gain(judges.as_calibrated(10)) <= 0.1 < judges.false_no_gain({1: 1})


def test_calibration_objects_when_length_alone_sorts_the_examples(judged, project):
    judged.ten_of_each()
    for number in range(1, 11):
        project.write(f"tone.fixtures/pass/{number}.md", f"Thank you so very much, {number} times.")
    ran = project.json("calibrate", "s.toml")
    assert (ran.code, kinds(ran, "problems")) == (1, ["sorted_by_length"])
    assert "short ones that should pass" in ran.json["problems"][0]["message"]


@given(st.lists(st.integers(0, 500), min_size=1))
def test_length_sorts_only_kinds_whose_lengths_differ(lengths):
    longer = [length + 501 for length in lengths]
    assert sorted_by_length(lengths, lengths, 0.9) is None
    assert sorted_by_length(longer, lengths, 0.9) == "pass"
    assert sorted_by_length(lengths, longer, 0.9) == "fail"


@pytest.mark.parametrize(("examples", "refused"), [(9, True), (10, False)])
def test_promptdiffs_record_counts_its_examples_without_them(judged, project, examples, refused):
    judged.write(fix=True)
    judged.calibrate()
    theirs = {key: judged.record[key] for key in ("rubricSha256", "model", "runner", "accuracy")}
    project.write(RECORD, json.dumps({**theirs, "fixtures": {"pass": 10, "fail": examples}}))
    shutil.rmtree(project.root / "tone.fixtures")
    assert (project.run("compare", "s.toml").code == 2) == refused


def test_agreement_leaves_out_the_labels_that_were_examples(judged, project, server):
    project.write("notebook.toml", "")
    judged.calibrate()
    server.answer = lambda got: fair(got) if is_judge(got) else f"Hello {got.number}."
    judged.measure("--runs", 3)
    for run in ("R1", "R2"):
        project.run("label", run, "good")
    assert project.run("calibrate", "s.toml", "--labels", "judge tone.md").code == 3
    project.run("label", "R3", "bad")
    (agreement,) = project.json("patterns", "B2").json["agreement"]
    assert (agreement["labels"], agreement["agreed"], agreement["examples_left_out"]) == (1, 0, 2)


@pytest.mark.parametrize(("kind", "runs"), [("target", 0), ("regression", 8)])
def test_a_calibration_does_what_its_plan_says(judged, project, server, kind, runs):
    project.write("rows.csv", "q\n" + "".join(f"{number}\n" for number in range(8)))
    judged.write(f", max_tokens = 10, {PRICE}", "budget_usd = 1")
    file = project.root / "s.toml"
    case = f'kind = "{kind}"\ndataset = "rows.csv"\nprompt = "{{{{q}}}}"'
    file.write_text(file.read_text().replace('kind = "target"\nprompt = "Greet."', case))
    plan = plan_calibration(RunFile(Calibrate(), file))
    ran = project.json("calibrate", "s.toml")
    assert plan.most_runs == ran.json["runs"] == runs
    assert plan.most_judge_calls == sum(map(is_judge, server.received)) == runs + 2
    assert float(plan.worst_usd) == ran.json["cost_usd"] and plan.doubts == []


@pytest.mark.parametrize(("runner", "key"), [("openai", "OUR_KEY"), ("anthropic", None)])
def test_a_new_judge_has_its_own_model_and_our_key_only_on_our_server(project, server, runner, key):
    file = project.scenario(f'api_key_env = "OUR_KEY"\nbudget_usd = 1\n{PRICE}')
    add_judge_to(load_scenario(file), "clean", "Polite.", runner, "big", server.url, "")
    judge = load_scenario(file).cases[0].graders[-1]
    assert (judge.model, judge.api_key_env, judge.price) == ("big", key, None)
