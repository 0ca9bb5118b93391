"""Replies with no grader, labels, and `patterns`."""

import json
import shutil

import pytest

from tests.support.datasets import DATASET, answering, tickets
from tests.support.provider import says, tool_results
from workbench.common.errors import InputError
from workbench.investigation.authoring import answers
from workbench.investigation.authoring.answers import ANSWER, NO_RULE, CaseAnswers
from workbench.investigation.authoring.first_scenario import ArmAnswers, check_arm, first_scenario
from workbench.investigation.authoring.offers import offer_case
from workbench.investigation.patterns.words import phrases_in
from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario

TO_READ = '[[case]]\nname = "copy"\nkind = "target"\nprompt = "A 3D-printed toy."\n'


def copy(got):
    """Every third reply brings in plushies."""
    return f"Toy number {got.number}, " + ("cute plushies." if got.number % 3 == 0 else "cute.")


@pytest.fixture
def gathered(project, server):
    server.answer = copy
    project.write("notebook.toml", "format = 1\n")
    project.scenario("concurrency = 1", TO_READ)
    return project.json("measure", "s.toml")


def leads(ran):
    return [(lead["text"], lead["bad"], lead["good"]) for lead in ran.json["leads"]]


def test_replies_are_gathered_labelled_and_given_a_rule(gathered, project, server):
    assert (gathered.code, gathered.counts()) == (0, [0, 0, 30, 0])
    assert notebook.read(project.root).findings[0].summary == "Gathered 30 replies to read."
    found = project.json("patterns").json
    words = [(each["word"], each["replies"]) for each in found["unprompted"]]
    assert (found["leads"], words) == ([], [("cute", 30), ("number", 30), ("plushies", 10)])

    for run in range(1, 16):
        assert project.run("label", f"R{run}", "good" if run % 3 else "bad").code == 0
    assert leads(project.json("patterns"))[0] == ("reply has “cute plushies”", 5, 0)

    project.run("label", "R1", "bad", "--note", "Dull")
    scenario = load_scenario(project.root / "s.toml")
    answers.add_rule(scenario, "copy", "does not contain", "plushies", "target")
    regraded = project.json("regrade", "s.toml")
    assert (regraded.counts(), regraded.json["exploratory"]) == ([20, 10, 0, 0], True)
    (agreement,) = project.json("show", "B1").json["agreement"]
    assert (agreement["agreed"], agreement["labels"], agreement["passed_bad"]) == (14, 15, ["R1"])
    assert "bad: Dull" in project.run("show", "R1").out
    exported = json.loads(project.run("report", "--format", "jsonl").out.splitlines()[0])
    assert (exported["label"], exported["label_note"], len(server.received)) == ("bad", "Dull", 30)


@pytest.mark.parametrize("command", [("compare", "s.toml"), ("test", "H1")])
def test_a_verdict_without_a_grader_is_refused_before_anything_is_spent(project, server, command):
    project.scenario(cases=TO_READ, fix=True)
    project.run("add", "It helps", "--scenario", "s.toml")
    ran = project.run(*command)
    assert (ran.code, server.received) == (2, []) and "`copy` has no graders" in ran.err


def test_a_label_follows_its_reply_into_a_clone_and_not_its_number(gathered, project, server):
    project.run("label", "R3", "bad")
    shutil.rmtree(project.root / ".workbench")
    (label,) = project.json("notebook").json["labels"]
    assert (label["input"], label["reply"]) == ("A 3D-printed toy.", "Toy number 3, cute plushies.")
    server.answer = lambda got: label["reply"] if got.number == 31 else "Another."
    project.run("measure", "s.toml", "--runs", "3")
    assert [run["label"] for run in project.json("show").json["runs"]] == ["bad", None, None]


def test_the_same_answer_to_another_row_is_not_labelled(project, server):
    server.answer = lambda _: "billing"
    tickets(project, 2)
    project.scenario("runs = 2", DATASET)
    project.run("measure", "s.toml")
    project.run("label", "R1", "good")
    labels = [run["label"] for run in project.json("show").json["runs"]]
    assert (labels.count("good"), labels.count(None)) == (2, 2)


def test_labels_become_a_judges_examples_and_move_when_they_change(project, server):
    def answer(got):
        verdict = "fail" if "plushies" in got.prompt else "pass"
        judged = json.dumps({"reason": "so", "verdict": verdict})
        return judged if got.body["model"] == "judge" else copy(got)

    server.answer = answer
    project.scenario("runs = 3\nconcurrency = 1", TO_READ)
    project.run("measure", "s.toml")
    for run in ("R1", "R2", "R3"):
        project.run("label", run, "good")
    shutil.rmtree(project.root / ".workbench")
    judge = (
        f'name = "true", rubric = "No made-up facts.", model = "judge", base_url = "{server.url}"'
    )
    project.scenario(cases=f"{TO_READ}graders = [{{ {judge} }}]")
    assert "no judge `tru`" in project.run("calibrate", "s.toml", "--labels", "tru").err
    assert project.run("calibrate", "s.toml", "--labels", "true").code != 0
    book = project.root / "notebook.toml"
    book.write_text('"bad"'.join(book.read_text().rsplit('"good"', 1)))
    ran = project.run("calibrate", "s.toml", "--labels", "true")
    assert ran.code == 3 and "2 good and 1 bad" in ran.err
    (bad,) = project.root.glob("true.fixtures/fail/*.md")
    assert bad.read_text() == "Toy number 3, cute plushies."
    assert len(list(project.root.glob("true.fixtures/pass/*.md"))) == 2


def test_a_column_is_a_lead_and_repeats_add_no_evidence(project, server):
    server.answer = answering(lambda row: row >= 12)
    tickets(project, 24)
    project.scenario(cases=DATASET)
    project.run("measure", "s.toml")
    assert leads(project.json("patterns"))[0] == ("channel is e-mail", 12, 0)

    server.answer = lambda got: f"{got.number}" if "Ticket 0" in got.prompt else "shipping"
    tickets(project, 2)
    project.run("measure", "s.toml", "--runs", "12")
    found = project.json("patterns").json
    assert (found["leads"], found["bad"], found["good"]) == ([], 12, 1)


def test_a_tool_is_a_lead_although_the_replies_are_the_same(project, server):
    def answer(got):
        return says(got, "Done.") if tool_results(got) else says(got, tool=next(tools))

    tools = iter(["refund", "lookup"] * 6)
    server.answer = answer
    offered = "".join(f'[[tool]]\nname = "{x}"\nresult = "ok"\n' for x in ("refund", "lookup"))
    project.graded_by('not_calls = "refund"', keys=f"concurrency = 1\nbudget_runs = 12\n{offered}")
    project.run("measure", "s.toml")
    assert leads(project.json("patterns")) == [("calls refund", 6, 0)]


def test_phrases_stop_at_punctuation_and_need_no_spaces():
    assert phrases_in("Buy NOW, don’t!") == {"buy", "now", "buy now", "don’t", "!"}
    assert "抱歉" in phrases_in("很抱歉")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_first_grader_goes_into_its_case_and_all_else_stays(project, line_end):
    before = '\ufeff# Mine\nmodel  =  "m"\n\n[[case]] # One\nname = "a"\nprompt = \'Go.\' # Why\n'
    after = '\n[[case]]\nname = "b"\nprompt = "Stop."\n'
    file = project.write("s.toml", (before + after).replace("\n", line_end).encode())
    with pytest.raises(InputError):
        answers.add_rule(load_scenario(file), "a", "matches the pattern", "(", "regression")
    answers.add_rule(load_scenario(file), "a", "contains", "x", "regression")
    added = 'graders = [{ contains = "x", ignore_case = true }]\n'
    assert file.read_bytes().decode() == (before + added + after).replace("\n", line_end)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("\ufeffTicket text;Expected\r\nIt broke, twice;product\r\n", ["ticket_text", "expected"]),
        ('Ticket\n"Late; again"\n"Lost, I think"\n', ["ticket"]),
    ],
)
def test_the_set_up_reads_a_datasets_columns(project, content, columns):
    project.write("t.csv", content.encode())
    arm = ArmAnswers(runner="local", dataset="t.csv")
    found = check_arm(project.root, arm)
    assert (found.names, offer_case(found, "").prompt) == (columns, "{{" + columns[0] + "}}")
    assert [path.name for path in project.root.iterdir()] == ["t.csv"]


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        (("{{ticket}} {{Expected}}", ANSWER, "expected"), "gives the answer away"),
        (("{{ticket}}", ANSWER, "expcted"), "Did you mean"),
        (("{{ticket}}", NO_RULE, "sorry"), "No rule is chosen"),
        (("Sort it.", NO_RULE, ""), "uses none of its columns"),
    ],
)
def test_the_set_up_refuses_what_would_mislead(project, answers, said):
    tickets(project, 4)
    arm = ArmAnswers(runner="local", dataset="tickets.csv")
    with pytest.raises(InputError, match=said):
        first_scenario(project.root, arm, CaseAnswers(*answers))
    assert [path.name for path in project.root.iterdir()] == ["tickets.csv"]


def test_the_set_up_names_a_column_that_a_prompt_cannot_use(project):
    project.write("t.csv", "ticket,Amount (£)\nHello,5\n")
    found = check_arm(project.root, ArmAnswers(runner="local", dataset="t.csv"))
    assert (found.names, found.unusable) == (["ticket"], ["amount_(£)"])
