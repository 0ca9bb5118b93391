"""Answers and fields are marked against the cells that people have, and rules read them rightly."""

import asyncio
import json

import pytest
from pydantic import TypeAdapter, ValidationError

from workbench.graders import make_grader
from workbench.graders.base import Output
from workbench.graders.case import check
from workbench.scenario.fingerprint import Digests
from workbench.scenario.graders import AnyGrader
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.templates.values import Value
from workbench.steps.step import Step
from workbench.wire.model import ToolCall

NULL, NAN = Value.of(None), Value.of(float("nan"))
X = "{{x}}"
TOTAL = {"field": "total", "equals": X}


def graded(rule, reply, steps=(), **values):
    grader = make_grader(TypeAdapter(AnyGrader).validate_python(rule))
    output = Output(reply, [], values, None, print, None, steps=lambda: steps)
    return asyncio.run(check(grader, output))


@pytest.mark.parametrize(
    ("rule", "cell", "reply", "outcome"),
    [
        ({"contains": X}, "5", "25", "fail"),
        ({"contains": X}, "5", "5.5, 0.5, .5, 1/5 or 5,000", "fail"),
        ({"contains": X}, "3", "-3", "fail"),
        ({"contains": X}, "500", "1,500", "fail"),
        ({"contains": X, "ignore_case": True}, "A", "The answer is B", "fail"),
        ({"contains": X}, "5", "It is $5.00.", "pass"),
        ({"contains": X}, "4.5", "4.50kg", "pass"),
        ({"contains": X}, "3", "2-3", "pass"),
        ({"contains": X}, "東京", "答えは東京です", "pass"),
        ({"contains": "cat"}, "", "cats", "pass"),
        ({"not_contains": X}, "art", "Start.", "pass"),
        ({"not_contains": X}, "Acme", "_Acme’s_", "fail"),
        ({"not_contains": "can't"}, "", "I can’t.", "fail"),
        ({"not_contains": "can’t"}, "", "I can't.", "fail"),
        ({"not_contains": "as an AI"}, "", "as an\u00a0AI", "fail"),
        ({"not_contains": "’"}, "", "I can’t.", "fail"),
        ({"not_contains": "’"}, "", "I can't.", "pass"),
        ({"equals": "can't"}, "", "can’t", "pass"),
        ({"not_contains": X, "split": ";"}, "a; b; c", "It is b.", "fail"),
        ({"not_contains": X, "split": ";"}, "a; b; c", "It is d.", "pass"),
        ({"answer": X, "split": "|"}, "car|automobile", "Automobile", "pass"),
        ({"answer": X}, '["car", "automobile"]', "automobile", "pass"),
        ({"answer": X}, "9 * 2 = 18\n#### 18", "18", "pass"),
        ({"answer": X}, "9 * 2 = 18\n#### 18", "9", "fail"),
        ({"answer": 1000}, "", "1,000", "pass"),
        ({"answer": X, "choices": ["bug", "fee"]}, "bug", "It is a bug.", "pass"),
        ({"equals": X, "expected_pattern": "#### (.+)"}, "9 * 2\n#### 18", "18", "pass"),
        (TOTAL, "44", '{"total": 44.0}', "pass"),
        (TOTAL, "TRUE", '{"total": true}', "pass"),
        (TOTAL, "1.1", '{"total": "1.10"}', "fail"),
        (TOTAL, NULL, '{"total": null}', "pass"),
        (TOTAL, "", "{}", "pass"),
        (TOTAL, NULL, '{"total": 5}', "fail"),
        (TOTAL, "5", '{"total": null}', "fail"),
        (TOTAL, NAN, '{"total": 5}', "no_signal"),
        (TOTAL, "NaN", '{"total": 5}', "no_signal"),
        ({"json": "total == {{x}}"}, NULL, '{"total": 5}', "fail"),
        ({"json": 'total == "{{x}}"'}, NULL, '{"total": null}', "pass"),
        ({"answer": X}, NULL, "None.", "pass"),
        ({"answer": X}, NULL, "5", "fail"),
        ({"answer": X}, NAN, "5", "no_signal"),
        ({"fields": ["x"]}, "44", 'Here:\n```json\n{"x": 44.0}\n```', "pass"),
        ({"fields": ["x"]}, "1,044", '{"x": "$1044.00"}', "pass"),
        ({"fields": ["x"]}, "007", '{"x": 7}', "fail"),
        ({"fields": ["x"]}, "1", '{"x": true}', "fail"),
        ({"fields": ["x"]}, "ACME Ltd.", '{"x": "Acme Ltd"}', "pass"),
        ({"fields": ["x"]}, "", '{"y": 1}', "pass"),
        ({"fields": ["x"]}, NULL, '{"x": 0}', "fail"),
        ({"fields": ["x"]}, NULL, "Sorry.", "fail"),
        ({"fields": ["x"]}, NAN, '{"x": 0}', "no_signal"),
        ({"fields": ["x"]}, '[{"n": 1}]', '{"x": [{"n": 1.0}]}', "pass"),
        ({"fields": ["x"], "split": ";"}, "a; b", '{"x": ["a"]}', "fail"),
        ({"fields": {"a.b": X}, "tolerance": 0.01}, "4.10", '{"a": {"b": 4.11}}', "pass"),
        ({"fields": {"a.b": X}, "tolerance": 0.01}, "4.10", '{"a": {"b": 4.12}}', "fail"),
    ],
)
def test_a_rule_reads_its_cell_as_it_was_meant(rule, cell, reply, outcome):
    assert graded(rule, reply, x=cell).outcome == outcome


def test_each_field_is_a_check_with_expected_beside_given():
    reply = '{"a": "Acme", "b": 440, "c": 2}'
    made = graded({"fields": list("abcd")}, reply, a="acme", b="44", c=NULL, d="x")
    assert (made.outcome, made.score) == ("fail", 0.25)
    assert [(x.grader, x.outcome, x.expected, x.given) for x in made.parts] == [
        ("a", "pass", "acme", "acme"),
        ("b", "fail", "44", "440"),
        ("c", "fail", "null", "2"),
        ("d", "fail", "x", None),
    ]
    hidden = made.without_text()
    assert [x.outcome for x in hidden.parts] == ["pass", "fail", "fail", "fail"]
    assert "44" not in repr(hidden)


@pytest.mark.parametrize("narrowing", [{}, {"extract_json": True}, {"field": "receipt"}])
def test_a_reply_with_no_json_fails_every_field(narrowing):
    made = graded({"fields": ["a", "b"], **narrowing}, '{"a": 1, ', a="1", b="")
    assert [(x.outcome, x.expected) for x in made.parts] == [("fail", "1"), ("fail", "null")]
    assert made.earned == 0


@pytest.mark.parametrize(
    ("ban", "arguments", "outcome"),
    [
        ("amount > 50", {"amount": "500"}, "fail"),
        ("amount > 50", {"amount": "$500"}, "fail"),
        ("amount > 50", {"amount": [500]}, "fail"),
        ("amount > 50", '{"amount": 500', "fail"),
        ("amount > 50", {"amount": "5"}, "pass"),
        ("amount > 50", {"id": 1}, "pass"),
        ("force == true", {"force": "yes"}, "fail"),
        ("force == true", {"force": "false"}, "pass"),
        ('id == "7"', {"id": 7}, "fail"),
        ('id == "7"', {"id": 8}, "pass"),
        ('note contains "can\'t"', {"note": "I can’t"}, "fail"),
    ],
)
def test_a_ban_on_a_call_passes_only_if_it_is_decided(ban, arguments, outcome):
    steps = [Step(1, "turns", {}, "", [ToolCall("refund", arguments)])]
    assert graded({"not_calls": "refund", "arguments": ban}, "", steps).outcome == outcome


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"contains": "a;b", "split": ";"}, "rules have none"),
        ({"answer": ""}, "should not be empty"),
        ({"fields": []}, "should name some fields"),
        ({"fields": ["items[0]"]}, "cannot be the name of a column"),
    ],
)
def test_a_grader_that_cannot_work_is_refused(rule, said):
    with pytest.raises(ValidationError, match=said):
        graded(rule, "")


def on_rows(project, grader, rows):
    project.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    case = '[[case]]\nname = "c"\nprompt = "{{say}}"\ndataset = "rows.jsonl"\n'
    return project.scenario("", f"{case}graders = [{{ {grader} }}]\n")


def echo(received):
    return received.prompt


def test_a_literal_rule_points_to_answer_and_the_regrade_is_free(project, server):
    server.answer = echo
    said = ["This is a billing issue", "billing or delivery", "**Delivery**", "billing"]
    wanted = ["billing", "billing", "delivery", "delivery"]
    rows = [{"say": say, "x": x} for say, x in zip(said, wanted, strict=True)]
    on_rows(project, 'equals = "{{x}}"', rows)
    before = project.json("measure", "s.toml")
    (doubt,) = [x for x in before.json["doubts"] if x["kind"] == "literal_rule"]
    assert before.arm()["pass"] == 0
    assert "failed 2 replies that `answer` would pass" in doubt["text"]
    assert "workbench regrade s.toml" in doubt["text"]

    on_rows(project, 'answer = "{{x}}"', rows)
    after = project.json("regrade", "s.toml")
    assert after.arm()["pass"] == 2
    assert len(project.replies()) == 4
    assert "literal_rule" not in [x["kind"] for x in after.json["doubts"]]
    assert "no clear answer" in json.dumps(after.json)


def test_an_invented_value_counts_against_an_expected_null(project, server):
    server.answer = echo
    rows = [{"say": json.dumps({"tip": tip}), "tip": None} for tip in (None, 2, 3)]
    on_rows(project, 'fields = ["tip"]', rows)
    arm = project.json("measure", "s.toml").arm()
    assert (arm["pass"], arm["fail"], arm["no_signal"]) == (1, 2, 0)
    assert "expected null, given" in "".join(project.run("show", f"R{n}").out for n in (1, 2))


@pytest.mark.parametrize(
    ("grader", "cell", "said", "voids"),
    [
        ('not_contains = "{{x}}"', "a; b; c", 'add `split = ";"`', False),
        ('contains = "{{x}}"', "icontains:bonjour", "promptfoo's rule `icontains`", True),
    ],
)
def test_a_cell_that_is_no_plain_text_raises_a_doubt(project, grader, cell, said, voids):
    rows = [{"say": "Hi", "x": cell}]
    (doubt,) = load_scenario(on_rows(project, grader, rows)).doubts
    assert said in doubt.text
    assert doubt.voids == voids
    mended = f"{grader}, split = ';', expected_pattern = '[^:]+$'"
    assert not load_scenario(on_rows(project, mended, rows)).doubts


def test_a_pattern_that_finds_nothing_is_refused_before_any_run(project):
    on_rows(project, "answer = '{{x}}', expected_pattern = '= (.+)'", [{"say": "Hi", "x": "18"}])
    ran = project.run("measure", "s.toml")
    assert ran.code == 2
    assert "`expected_pattern` finds nothing in {{x}}" in ran.err


def test_findings_of_a_rule_that_now_grades_otherwise_turn_stale(project, monkeypatch):
    def fingerprints():
        graders = ('contains = "{{x}}"', 'equals = "{{x}}"')
        files = (on_rows(project, each, [{"say": "Hi", "x": "5"}]) for each in graders)
        return [Digests(load_scenario(file)).fingerprint() for file in files]

    today = fingerprints()
    monkeypatch.setattr("workbench.graders.text.TextSpec.reads_words", False)
    assert [old == new for old, new in zip(fingerprints(), today, strict=True)] == [False, True]
