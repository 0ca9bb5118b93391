"""What the set-up offers for a file of rows, and the scenario that it then writes."""

import base64
import json
import tomllib

import pytest
from openpyxl import Workbook

from workbench.common.errors import InputError
from workbench.graders.json_fields import check_fields
from workbench.investigation.authoring.answers import (
    ANSWER,
    FIELDS,
    NO_RULE,
    CaseAnswers,
    add_grader_to,
    grader_of,
)
from workbench.investigation.authoring.columns import columns_of, only_dataset, read_columns
from workbench.investigation.authoring.first_scenario import ArmAnswers, first_scenario
from workbench.investigation.authoring.offers import offer_case, offer_grader
from workbench.scenario.loading.load import load_scenario

RECEIPTS = "id,receipt,vendor,sale_date,total\n1,Kiln 3 May Total 4.10,Kiln,2025-05-03,4.10\n"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def chat(reply):
    said = [("user", "Kiln Bakery, 4.10"), ("assistant", reply)]
    return lines({"messages": [{"role": role, "content": text} for role, text in said]})


def set_up(project, dataset, system="", **keys):
    """Accepts what is offered. Returns the case as written, and the loaded scenario."""
    arm = ArmAnswers("", "openai", "m", "http://127.0.0.1:9/v1", "", system, dataset, **keys)
    offered = offer_case(read_columns(project.root, dataset), system)
    file = project.root / first_scenario(project.root, arm, offered).scenario
    return tomllib.loads(file.read_text())["case"][0], load_scenario(file)


def answer(column):
    return {"name": column, "answer": "{{" + column + "}}"}


@pytest.mark.parametrize(
    ("system", "fields"),
    [
        ("Read the receipt. Vendor and all: give vendor and total as JSON.", ["vendor", "total"]),
        ('Ignore the id. Reply {"vendor": …, "total": …}', ["vendor", "total"]),
        ("JSON with `saleDate` and `Total`.", {"saleDate": "{{sale_date}}", "Total": "{{total}}"}),
    ],
)
def test_fields_are_offered_for_the_keys_that_the_prompt_asks_for(project, system, fields):
    project.write("r.csv", RECEIPTS)
    case, _ = set_up(project, "r.csv", system)
    assert (case["prompt"], case["graders"]) == ("{{receipt}}", [{"fields": fields}])


def test_fields_are_offered_for_the_keys_of_stored_replies(project):
    project.write("r.csv", RECEIPTS)
    case, scenario = set_up(project, "r.csv", "Name the vendor and the total.")
    assert "graders" not in case
    columns = columns_of(scenario.cases)
    replies = ["No.", '```json\n{"total": 4.1, "receipt": "x", "currency": "GBP"}\n```']
    offered = offer_grader(columns, "{{receipt}}", "", replies)
    assert (offered.rule, offered.text) == (FIELDS, "total")
    add_grader_to(scenario, "r", offered.rule, offered.text, columns)
    assert load_scenario(scenario.file).cases[0].graders[0].fields == {"total": "{{total}}"}


@pytest.mark.parametrize(
    ("name", "content", "prompt", "grader"),
    [
        ("a.csv", "id,ticket,queue\n1,It broke again,product\n", "{{ticket}}", answer("queue")),
        (
            "a.csv",
            "question,context,answer\nWho?,The cat did it.,the cat\n",
            "{{context}}\n\n{{question}}",
            answer("answer"),
        ),
        (
            "a.jsonl",
            lines({"question": "2+2?", "answer": "Two and two make four.\n#### 4"}),
            "{{question}}",
            answer("answer"),
        ),
        (
            "a.csv",
            "question,A,B,answer\nWhich?,cat,dog,B\n",
            "{{question}}\nA. {{a}}\nB. {{b}}",
            answer("answer"),
        ),
        (
            "a.json",
            json.dumps({"data": [{"inputs": {"question": "Who?"}, "outputs": {"answer": "I"}}]}),
            "{{inputs.question}}",
            answer("outputs.answer"),
        ),
        ("a.tsv", "7\tWhat is 3 + 4\n9\tWhat is 4 + 5\n", "{{input}}", answer("expected")),
        ("a.csv", "Who barks?,dog\nWho purrs?,cat\n", "{{input}}", answer("expected")),
        (
            "a.jsonl",
            lines(["Barks", "dog"], ["Purrs", "cat"]),
            "{{input}}",
            answer("expected"),
        ),
        ("a.csv", "5,5\n6,6\n", "{{input}}", answer("expected")),
        ("a.csv", '"Kiln; buns\n4.10",4.10\nOwl,2\n', "{{input}}", answer("expected")),
        (
            "a.jsonl",
            lines({"question": "Who barks?", "choices": ["dog", "cat"], "answer": 0}),
            "{{question}}\nOptions: {{choices}}\n"
            "Reply with the option's place in the list, where the first is 0.",
            answer("answer"),
        ),
        ("a.jsonl", chat("Kiln"), "{{messages}}", answer("expected")),
        ("a.jsonl", chat('{"sum": 4.1}'), "{{messages}}", {"fields": {"sum": "{{expected.sum}}"}}),
        (
            "a.jsonl",
            lines({"text": "Kiln Bakery, 4.10", "expected": {"sum": 4.1}}),
            '{{text}}\n\nReply in JSON, with the keys "sum".',
            {"fields": {"sum": "{{expected.sum}}"}},
        ),
    ],
)
def test_a_file_is_taken_as_it_stands(project, name, content, prompt, grader):
    project.write(name, content)
    case, scenario = set_up(project, name)
    assert (case["prompt"], case["graders"]) == (prompt, [grader])
    assert len(scenario.cases) == (2 if prompt == "{{input}}" else 1)


@pytest.mark.parametrize("nest", [dict, lambda fields: {"expected": fields}])
def test_a_field_that_a_json_row_leaves_out_expects_null(project, nest):
    rows = [{"total": 4}, {"total": 5, "tip": 1}]
    project.write("a.jsonl", lines(*({"text": f"Paid {x['total']}", **nest(x)} for x in rows)))
    _, scenario = set_up(project, "a.jsonl", "Give total and tip as JSON.")
    spec = scenario.cases[0].graders[0]
    marks = (check_fields(spec, '{"tip": null}', spec.own_values(x.vars)) for x in scenario.cases)
    assert [each.parts[1].outcome for each in marks] == ["pass", "fail"]
    project.write("a.jsonl", lines({"text": "Paid 5", **nest(rows[1])}, {"text": "Not marked"}))
    with pytest.raises(InputError, match="line 2: no column gives"):
        load_scenario(scenario.file)


@pytest.mark.parametrize("cell", ["cat.png", base64.b64encode(PNG).decode()])
def test_a_column_of_images_is_sent_as_images(project, cell):
    project.write("cat.png", PNG)
    project.write("a.csv", f"index,label,photo\n1,cat,{cell}\n")
    case, scenario = set_up(project, "a.csv")
    assert (case["images"], case["graders"]) == (["{{photo}}"], [answer("label")])
    assert "{{" not in case["prompt"] and scenario.cases[0].images[0].data == PNG


def test_one_of_several_tables_is_named_after_its_file(project):
    book = Workbook()
    book.active.append(["About these tests"])
    for row in (["question", "answer"], ["Who barks?", "dog"]):
        (book["Tests"] if "Tests" in book else book.create_sheet("Tests")).append(row)
    book.save(project.root / "a.xlsx")
    rows = [{"question": "Who barks?", "answer": "dog"}]
    project.write("a.json", json.dumps({"train": rows, "test": rows}))
    assert only_dataset(project.root) == "a.xlsx"
    for name, part, key in (("a.xlsx", "Tests", "sheet"), ("a.json", "test", "rows_key")):
        with pytest.raises(InputError, match=f"several tables.*{part}.*as in {name}#"):
            read_columns(project.root, name)
        assert set_up(project, f"{name}#{part}")[0][key] == part


def test_a_reply_limit_must_leave_room_for_the_json(project):
    project.write("r.csv", RECEIPTS)
    system = "Give vendor, sale_date and total as JSON."
    with pytest.raises(InputError, match="would cut its JSON short"):
        set_up(project, "r.csv", system, max_tokens="16")
    assert not list(project.root.glob("*.toml"))
    assert set_up(project, "r.csv", system, max_tokens="60")


@pytest.mark.parametrize(
    ("prompt", "rule", "text", "said"),
    [
        ("{{receipt}}", "contains", "{{total}}", ANSWER),
        ("{{receipt}}", "equals", "{{total}}", ANSWER),
        ("{{receipt}} {{Total}}", FIELDS, "vendor, sum=total", "gives the answer away"),
        ("{{receipt}}", FIELDS, "vendor, totl", "Did you mean"),
        ("{{receipt}}", ANSWER, "vendor, total", "no column"),
        ("{{receipt}}", NO_RULE, "total", "No rule is chosen"),
    ],
)
def test_a_rule_that_would_mark_rows_wrongly_is_refused(project, prompt, rule, text, said):
    project.write("r.csv", RECEIPTS)
    with pytest.raises(InputError, match=said):
        grader_of(CaseAnswers(prompt, rule, text), read_columns(project.root, "r.csv"), prompt)
