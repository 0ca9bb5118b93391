"""Scores from Python functions and judges, their weights, and rubrics written in the scenario."""

import json
from contextlib import closing

import pytest

from tests.support.github import Repository
from workbench.graders.python_caller import PythonOutput, call
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches, grades
from workbench.store.database import Store
from workbench.store.grades import Grade
from workbench.store.runs import Check

CRITERIA = 'criteria = ["Is polite.", { text = "Names {{who}}.", weight = 3 }]'
VARS = 'vars = { who = "the order" }'


def last_grade(project):
    ((run,),) = project.rows("SELECT max(run) FROM grade")
    with closing(Store(project.root, create=False)) as store:
        return grades.of_run(store, run)[-1]


@pytest.mark.parametrize(
    ("returned", "outcome", "said"),
    [
        ("0.25", 0.25, ""),
        ("1", 1.0, ""),
        ("0", 0.0, ""),
        ("Fraction(3, 4)", 0.75, ""),
        ("Decimal('0.3')", 0.3, ""),
        ("1 + 2e-16 * 2", 1.0, ""),
        ("np.float32(0.7)", 0.7, ""),
        ("np.int64(1)", 1.0, ""),
        ("np.array(0.5)", 0.5, ""),
        ("np.float64(2) > 1", "pass", ""),
        ("np.float64(2) < 1", "fail", "returned False"),
        *((x, "error", "from 0 to 1") for x in ("7", "-0.1", "np.nan", "np.inf", "10**400", "1j")),
        *((x, "error", "Use `assert`") for x in ("'0.5'", "np.array([0.5])", "(True, 0.5)")),
    ],
)
def test_what_a_returned_value_means(returned, outcome, said):
    imports = "import numpy as np\nfrom decimal import Decimal\nfrom fractions import Fraction\n"
    code = compile(f"{imports}def grade(output): return {returned}\n", "g.py", "exec")
    got, message, _ = call(code, "grade", PythonOutput("", {}, [{"content": ""}]))
    assert (got, type(got)) == (outcome, type(outcome))
    assert said in message


@pytest.mark.parametrize(("keys", "outcome"), [("", "pass"), (", threshold = 0.7", "fail")])
def test_a_score_passes_at_its_threshold_and_counts_by_its_weight(project, keys, outcome):
    project.write("g.py", "def grade(output): return 0.6")
    project.graded_by(f'name = "g", python = "g.py", weight = 3{keys}', "max_length = 400")
    ran = project.json("measure", "s.toml")
    grade = last_grade(project)
    assert (grade.outcome, grade.mean_score) == (outcome, pytest.approx(0.7))
    assert grade.checks[0].detail == "Score 0.6."
    assert ("g: under the threshold of 0.7" in ran.arm()["fired"]) == (outcome == "fail")


def test_a_grader_that_fails_before_it_scores_keeps_its_weight(project):
    project.write("g.py", "def grade(output): return 1")
    project.graded_by('python = "g.py", field = "absent", weight = 3', "max_length = 400")
    project.run("measure", "s.toml")
    assert last_grade(project).mean_score == 0.25


def test_the_noise_floor_sees_released_graders_as_before():
    checks = [Check("a", "pass"), Check("b", "fail"), Check("j", "fail", judged=0.25)]
    assert Grade("c", "", checks).scores == (0.5, 0.25)
    assert Grade("c", "", checks[2:]).scores == (0, 0.25)
    assert Grade("c", "", checks).mean_score == 1.25 / 3


def test_released_graders_keep_their_digests(project):
    project.write("g.py", "def grade(output): pass\n")
    project.write("tone.md", "Polite.\n")
    file = project.graded_by('python = "g.py"', 'judge = "tone.md", model = "j", threshold = 4')
    scenario = load_scenario(file)
    assert [Digests(scenario).grader(each) for each in scenario.cases[0].graders] == [
        "40c694f6b909",
        "93c6869184bf",
    ]


class Inline:
    """A judge with no rubric file. It fails the first criterion of a reply that is RUDE."""

    def __init__(self, project):
        self.project, self.reply, self.answer = project, "Hello.", None
        project.server.answer = lambda got: self.reply if got.body["model"] == "m" else self.of(got)
        project.write("tone.fixtures/pass/1.md", "Thank you.")
        project.write("tone.fixtures/fail/1.md", "RUDE VAGUE")

    def of(self, got):
        first, second = ("fail" if word in got.prompt else "pass" for word in ("RUDE", "VAGUE"))
        fair = {"verdict": first, "criteria": {"1": first, "2": second}}
        return json.dumps(self.answer or fair)

    def write(self, *judges):
        model = f'name = "tone", model = "j", base_url = "{self.project.server.url}"'
        self.project.graded_by(*(f"{model}, {keys}" for keys in judges), case=VARS)

    def calibrated(self, keys):
        self.write(keys)
        ran = self.project.json("calibrate", "s.toml")
        assert {each["kind"] for each in ran.json["problems"]} <= {"too_few_examples"}
        assert ran.json["stop"] == "finished"
        self.project.server.received.clear()


@pytest.fixture
def inline(project):
    return Inline(project)


def test_a_rubric_in_the_scenario_grades_only_while_its_record_fits(inline, project, server):
    inline.write('rubric = "Names {{who}}."')
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert "no tone.calibration.json" in ran.err and "workbench calibrate s.toml" in ran.err
    inline.calibrated('rubric = "Names {{who}}."')
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert "Names the order." in server.received[-1].system
    inline.write('rubric = "Names {{who}}.", weight = 2')
    assert project.run("measure", "s.toml").code == 0
    inline.write('rubric = "Names {{who}} twice."')
    assert "the rubric changed since tone.calibration.json" in project.run("measure", "s.toml").err


def test_judges_that_differ_cannot_share_a_name(inline, project):
    inline.calibrated('rubric = "Polite."')
    inline.write('rubric = "Polite."', 'rubric = "Short."')
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "name" in ran.err


@pytest.mark.parametrize(
    ("keys", "reply", "outcome", "score"),
    [
        ("", "Hello.", "pass", 1),
        ("", "RUDE", "fail", 0.75),
        (", threshold = 0.75", "RUDE", "pass", 0.75),
        (", threshold = 0.75", "VAGUE", "fail", 0.25),
    ],
)
def test_criteria_are_judged_in_one_call(inline, project, server, keys, reply, outcome, score):
    inline.calibrated(CRITERIA + keys)
    inline.reply = reply
    fired = project.json("measure", "s.toml").arm()["fired"]
    grade = last_grade(project)
    assert (grade.outcome, grade.mean_score, len(server.received)) == (outcome, score, 2)
    assert "1. Is polite.\n2. Names the order." in server.received[-1].system
    assert ("tone: not met: Is polite." in fired) == ((reply, outcome) == ("RUDE", "fail"))


@pytest.mark.parametrize("given", [{"1": "pass"}, {"1": "pass", "2": "maybe"}, ["pass"], None])
def test_an_answer_that_skips_a_criterion_is_an_error(inline, project, given):
    inline.calibrated(CRITERIA)
    inline.answer = {"criteria": given}
    assert project.json("measure", "s.toml").counts()[:2] == [0, 0]
    assert last_grade(project).outcome == "error"


def test_reweighing_a_criterion_makes_the_record_stale(inline, project):
    inline.calibrated(CRITERIA)
    inline.write(CRITERIA.replace("3", "2"))
    assert "the criteria changed" in project.run("measure", "s.toml").err


def test_the_gate_and_its_hypothesis_find_the_record(inline, project, server):
    for number in range(9):
        project.write(f"tone.fixtures/pass/more-{number}.md", f"Thank you, {number}")
        project.write(f"tone.fixtures/fail/more-{number}.md", f"RUDE VAGUE {number}")
    inline.calibrated(CRITERIA)
    cases = (project.root / "s.toml").read_text().partition("[[case]]")
    repository = Repository(project, cases="".join(cases[1:]), files={"notebook.toml": ""})
    repository.break_prompt()

    def answer(got):
        if got.body["model"] == "j":
            return inline.of(got)
        return f"{'RUDE' if 'BROKEN' in got.system else 'Hello'} {got.number}"

    server.answer = answer
    assert repository.gate().verdicts == ["worse"]
    with closing(Store(project.root)) as store:
        added = hypothesis_from(project.root, batches.get(store, 2), "c")
    assert project.json("test", added.id).json["status"] == "supported"


@pytest.mark.parametrize(
    ("grader", "said"),
    [
        ('contains = "a", weight = 0', "greater than 0"),
        ('python = "base.md", threshold = 4', "less than or equal to 1"),
        ('model = "j", rubric = "Polite."', "needs a name"),
        ('model = "j", name = "t", rubric = " "', "is empty"),
        ('model = "j", name = "t", rubric = "base.md"', 'judge = "base.md"'),
        ('model = "j", judge = "Pass a polite reply."', 'rubric = "..."'),
        ('model = "j", judge = "base.md", rubric = "Polite."', "Keep one"),
        ('model = "j", name = "t", criteria = []', "is empty"),
        ('model = "j", name = "t", criteria = [{ text = "A b.", wieght = 2 }]', "`weight`"),
        ('model = "j", name = "t", criteria = ["A b."], threshold = 4', "up to 1"),
        ('model = "j", name = "t", rubric = "A b.", threshold = 0.7', "from 2 to 5"),
        ('model = "j", name = "t", rubric = "A b.", threshold = nan', "from 2 to 5"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(project, grader, said):
    project.graded_by(grader)
    ran = project.run("plan", "s.toml")
    assert ran.code == 2 and said in ran.err, ran.err
