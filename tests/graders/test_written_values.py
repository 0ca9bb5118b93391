"""A right reply passes however the file writes its amounts and dates, and a wrong one fails."""

import json

import pytest

from workbench.graders.written_values import may_be_same_value, puts_day_first, same_value
from workbench.investigation.patterns.words import words_in

SAME = [
    *(("7.03 €", "7.03"), ("7,03 €", "7.03"), ("($750.88)", "-750.88"), ("1.234,50", "1234.5")),
    *(("1 234,50 EUR", "1234.5"), ("CHF 1'234.50", "1234.5"), ("12.5%", "0.125")),
    *(("28/04/2025", "2025-04-28"), ("04/28/25", "2025-04-28"), ("28-Apr-25", "2025-04-28")),
    *(("April 28th, 2025", "2025-04-28"), ("2025-04-28 09:30", "2025-04-28T09:30:00")),
]
UNSURE = [
    ("04/03/2025", "2025-03-04"),
    ("2025-04-28", "28/04/2025"),
    ("007", "7"),
    ("1.234", "1234"),
]
OTHER = [
    *(("($750.88)", "750.88"), ("1,234", "1.235"), ("50%", "0.5%"), ("0.5", "50")),
    *(("2025-03-04", "2025-04-03"), ("03/04/2025", "04/03/2025"), ("28/04/2025", "2025-04-27")),
]


@pytest.mark.parametrize("pair", SAME + UNSURE + OTHER)
def test_values_are_the_same_only_where_there_is_one_reading(pair):
    assert same_value(*pair, 0, None) == (pair in SAME)
    if pair not in SAME:
        assert may_be_same_value(*pair, None) == (pair in UNSURE)


def test_dates_of_both_orders_show_none():
    assert puts_day_first(["04/28/2025", "04/03/2025", "Acme"]) is False
    assert puts_day_first(["04/28/2025", "28/04/2025"]) is None
    assert puts_day_first(["Acme"]) is None


def measured(project, grader, rows):
    """Each row is a reply, which the runner repeats, and its expected value."""
    lines = (json.dumps({"n": n, "q": reply, "x": cell}) for n, (reply, cell) in enumerate(rows))
    project.write("rows.jsonl", "\n".join(lines))
    project.write(
        "s.toml",
        f'runner = "command"\ncommand = "cat"\nmax_run_usd = 0\n'
        f'[[case]]\nname = "c"\ndataset = "rows.jsonl"\n'
        f'prompt = "{{{{q}}}}"\ngraders = [{{ {grader} }}]\n',
    )
    ran = project.run("measure", "s.toml", "--runs", 1)
    return ran.out + ran.err


@pytest.mark.parametrize(
    ("grader", "form"), [('fields = ["x"]', '{"x": "%s"}'), ('answer = "{{x}}"', "%s")]
)
@pytest.mark.parametrize(
    ("dates", "passed", "blames_form"),
    [
        ({"2025-04-28": "28/04/2025", "2025-03-04": "04/03/2025"}, "2/2", False),
        ({"2025-04-28": "28/04/2025", "2025-04-03": "04/03/2025"}, "1/2", False),
        ({"2025-02-01": "01/02/2025", "2025-03-04": "04/03/2025"}, "0/2", True),
    ],
)
def test_the_other_rows_show_which_is_the_day(project, grader, form, dates, passed, blames_form):
    said = measured(project, grader, [(form % reply, cell) for reply, cell in dates.items()])
    assert passed in said
    assert ("In 2 of 2 failures" in said, "in another form" in said) == (blames_form, blames_form)


def test_a_result_counts_unclear_answers_and_leaves_out_tables_that_say_nothing(project):
    rows = [(f"{n} or {n + 1}", str(n)) for n in range(14)]
    said = measured(project, 'answer = "{{x}}"', rows)
    assert "with 14 failed for giving no clear answer" in said
    assert "Expected against given" not in said
    assert not [line for line in said.splitlines() if line.endswith(" ")]
    said = measured(project, 'answer = "{{x}}"', [(f"It is {n}", str(n % 2)) for n in range(8)])
    assert "Expected against given" in said and "by column" not in said


def test_patterns_names_the_form_of_date_that_fails_and_reads_escaped_letters(project):
    days = [f"{n}/04/2025" if n % 2 else f"{n} April 2025" for n in range(1, 29)]
    replies = [json.dumps({"x": "/" not in day, "shop": "Café", "on": day}) for day in days]
    measured(project, 'fields = ["x"]', [(reply, True) for reply in replies])
    assert "q has a date written ##/##/####" in project.run("patterns").out
    assert words_in(replies[0]) >= {"café"} and "u00e9" not in words_in(replies[0])
