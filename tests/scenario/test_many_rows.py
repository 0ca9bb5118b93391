"""The short cuts that a large file takes give what going through each row in full would give."""

import json
import random

import pytest

from workbench.common.fingerprints import digest, digest_of_texts
from workbench.engine.specification import Options
from workbench.procedures.measure import Measure
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

CHAT = '[{"role": "user", "content": "Hi"}]'
PIECES = ["", " ", "\n", "a", '"', "\\", "é", "😀", "{{b}}", "[", "it's", "NaN", "null", CHAT]
VALUES = [None, "", "NaN", float("nan"), "null", 1, "1", ["x"], '["x"]', []]
TOOL = '[[tool]]\nname = "t"\ndescription = "About {{b}}"\nresult = "r"\n'


def on_rows(project, rows, case, keys=""):
    project.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    project.scenario(keys, f'[[case]]\nname = "rows"\ndataset = "rows.jsonl"\n{case}\n')


def loaded(project):
    return load_scenario(project.root / "s.toml")


@pytest.mark.parametrize(
    "case",
    [
        'prompt = "{{a}}"',
        'prompt = " {{ a }}{{b}}"',
        'prompt = "Say \\"{{a}}\\" {{own}} {{a}}"\nfollow_ups = ["And {{b}}?"]',
        'turns = [{ role = "user", content = "{{a}}" }]',
        'prompt_file = "start.md"',
        'prompt_file = "chat.json"',
        'prompt = "Say {{a}}"\n' + TOOL,
    ],
)
def test_a_row_has_the_digest_of_the_request_that_is_sent(project, case):
    draw = random.Random(case)
    rows = [
        {column: "".join(draw.choices(PIECES, k=draw.randrange(4))) for column in "ab"}
        for _ in range(150)
    ]
    rows += [{"a": CHAT, "b": ""}, {"a": "", "b": CHAT, "own": "the row's"}, {"a": 1, "b": None}]
    project.write("start.md", "{{a}}{{b}}")
    chat = [{"role": "system", "content": "{{b}}"}, {"role": "user", "content": "{{a}}"}]
    project.write("chat.json", json.dumps(chat))
    on_rows(project, rows, case, 'vars = { own = "the arm\'s" }')
    project.write("base.md", "You write {{b}}.\n")
    scenario = loaded(project)
    digests = Digests(scenario)
    for row in scenario.cases:
        in_full = digests.request(scenario.request("baseline", row))
        assert digests.request_of(scenario, "baseline", row) == in_full
        assert digest_of_texts(row.row.input) == digest(row.row.input)


@pytest.mark.parametrize(
    "grader", ['equals = "{{b}}"', 'answer = "{{b}}"', 'python = "check.py"', 'contains = "x"']
)
def test_a_row_is_graded_by_its_own_values_whatever_rows_came_before(project, grader):
    project.write("check.py", "def grade(output): pass\n")
    rows = [{"a": f"Row {n}", "b": value} for n, value in enumerate(VALUES * 2)]
    on_rows(project, rows, f'prompt = "{{{{a}}}}"\ngraders = [{{ {grader} }}]')
    scenario = loaded(project)
    together = list(map(Digests(scenario).graders, scenario.cases))
    assert together == [Digests(scenario).graders(row) for row in scenario.cases]


def test_a_doubt_counts_every_row_that_raises_it(project):
    rows = [{"a": f"Row {n}", "b": "" if n % 3 == 2 else "x"} for n in range(30)]
    on_rows(project, rows, 'prompt = "{{a}}"\ngraders = [{ equals = "{{b}}" }]')
    (doubt,) = loaded(project).doubts
    assert doubt.text.startswith("In case `rows/row-2` and 9 others, {{b}} is empty")


@pytest.mark.parametrize(
    ("templates", "prompt"),
    [("plain", "{{a}} {{b}} {{a}}"), ("jinja", "{{ a }} {{ b * 3 if a < 'b' else '' }}")],
)
def test_a_few_rows_bound_the_price_of_all_closely(project, templates, prompt):
    draw = random.Random(1)
    rows = [
        {column: draw.choice('a"é') * int(draw.lognormvariate(6, 0.5)) for column in "ab"}
        for _ in range(600)
    ]
    rows.append({"a": "a" * 200_000, "b": ""})
    keys = f'templates = "{templates}"\nprice = {{ input = 9, output = 0 }}'
    on_rows(project, rows, f'prompt = "{prompt}"', keys)
    (slots,) = Measure().set_up(loaded(project), Options()).resources.row_slots.values()
    exact = sum(slot.worst for slot in slots)
    assert len(slots.by_size) < 200
    assert 1 <= sum(times * slot.worst for slot, times in slots.by_size) / exact <= 1.02
    assert max(slot.worst for slot in slots.extremes) == max(slot.worst for slot in slots)
