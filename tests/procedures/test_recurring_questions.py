"""A question that recurs under other ids is one input, and is noticed when it is pasted."""

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.github import KEYS, Repository
from workbench.common.fingerprints import digest_of_texts
from workbench.engine.specification import Options, specify
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.given_away import pasted_rows
from workbench.scenario.rows.units import units_of

CASE = """[[case]]
name = "c"
kind = "regression"
dataset = "rows.csv"
prompt = "{{ref}}: {{question}}"
graders = [{ contains = "{{expected}}" }]
"""


def question(n):
    return " ".join(f"word{n}x{at}" for at in range(12))


def as_csv(rows):
    return "\n".join(["ref,question,expected", *(",".join(row) for row in rows)])


def loaded(project, rows, prompt, case=CASE + "hold_back = 0.5"):
    """The rows as loaded, and the numbers of those that the prompt gives away."""
    project.write("rows.csv", as_csv(rows))
    project.scenario(cases=case, fix=True)
    project.write("fix.md", prompt)
    scenario = load_scenario(project.root / "s.toml")
    return [x.row for x in scenario.cases], pasted_rows(scenario, scenario.cases)


@pytest.mark.parametrize(
    "case",
    [CASE, CASE + "cluster = 'question'\n", CASE.replace("{{expected}}", "good")],
    ids=["plain", "cluster", "nothing expected"],
)
def test_a_question_under_many_ids_is_one_unit_and_is_pasted_whole_or_cut(project, case):
    rows = [(f"REQ-{n}", question(n // 5), f"a{n // 5}") for n in range(60)]
    prompt = f"{question(0)} {question(1)[:71]}"
    found, pasted = loaded(project, rows, prompt, case + "hold_back = 0.5")
    assert len({x.unit for x in found}) == 12
    assert len({(x.cells["question"], x.unit, x.held_back) for x in found}) == 12
    assert {x.held_back for x in found} == {False, True}
    assert pasted == list(range(10))


def test_a_question_is_pasted_whatever_long_text_is_sent_with_it(project):
    rows = [(question(100 + n), question(n // 5), f"a{n // 5}") for n in range(20)]
    found, pasted = loaded(project, rows, question(1))
    assert (len({x.unit for x in found}), pasted) == (4, [5, 6, 7, 8, 9])
    assert loaded(project, rows, question(107))[1] == [7]


@pytest.mark.parametrize("ref", ["REQ-{}", "a note on call {}"], ids=["id", "long cell"])
@pytest.mark.parametrize("copies", [2, 3, 10])
def test_a_mislabelled_row_does_not_hide_its_question(project, ref, copies):
    rows = [
        (ref.format(n), question(n // copies), f"a{n // copies}" if n else "a1") for n in range(60)
    ]
    found, pasted = loaded(project, rows, question(0))
    assert (len({x.unit for x in found}), pasted) == (60 // copies, list(range(copies)))


def sentence(n):
    """A question without digits, which would make its words look like ids."""
    return question(n).translate(str.maketrans("0123456789", "abcdefghij"))


def units(rows):
    return units_of([{"q": q} for q, _ in rows], ["q"], None, 0.5, [(a,) for _, a in rows])


@pytest.mark.parametrize("labels", [2, 12])
@pytest.mark.parametrize(
    "mail",
    [
        "From: user{n}@example.com\nOrder {n}\n{q}",
        "From: A Customer <c{n}@example.com>\r\nDate: Mon, {n} Feb 2025 10:00\r\n\r\n{q}",
        "{q}\n\nThanks,\nCustomer {n}",
    ],
)
def test_a_question_under_many_headers_is_one_unit_on_one_side(mail, labels):
    bare = [(sentence(n // 5), f"a{n // 5 % labels}") for n in range(60)]
    mails = [(mail.format(n=n, q=q), a) for n, (q, a) in enumerate(bare)]
    mails[0], mails[5] = bare[0], (mails[5][0], "mislabelled")
    assert units(mails) == units(bare) and len(set(units(mails))) == 12


@pytest.mark.parametrize(
    "row",
    [
        lambda n: (f"{ASKED}\n{sentence(n)}\nA. yes\nB. no", "AB"[n % 2]),
        lambda n: (f"{sentence(n % 3)}\nmy part {n} is broken", f"a{n % 3}"),
        lambda n: (f"{sentence(n // 10)}\nslot{n}", f"a{n % 2}"),
        lambda n: (f"{sentence(n // 2)}\nslot{n}", f"a{n % 2}"),
        lambda n: (f"{sentence(n % 3)}\nslot{n}", "a"),
        lambda n: (f"{sentence(n // 2)}\nIs {n} red?", f"a{n // 2 % 2}"),
        lambda n: (
            f"Thanks from all at {'XY'[n % 2]}\nFare {n}.60\nTip 2.00\nTotal {n + 2}.60",
            "xy"[n % 2],
        ),
    ],
    ids=["instruction", "stock", "templates", "pairs", "one answer", "passages", "receipts"],
)
def test_rows_that_share_only_a_line_keep_their_own_units(row):
    assert len(set(units(list(map(row, range(30)))))) == 30


def test_rows_that_a_change_adds_to_a_programs_own_prompt_are_pasted(project):
    project.write("rows.csv", as_csv([(f"REQ-{n}", question(n), f"a{n}") for n in range(8)]))
    project.write("old.txt", f"{question(0)}\n")
    project.write("new.txt", f"{question(0)}\n{question(1)}: a1\n")
    keys = "runner = 'command'\ncommand = 'true'\nmax_run_usd = 0\nfiles = ['old.txt']\n"
    project.write("s.toml", f"{keys}[proposed]\nfiles = ['new.txt']\n{CASE}")
    scenario = load_scenario(project.root / "s.toml")
    assert pasted_rows(scenario, scenario.cases) == [1]


ASKED = "My parcel never came last week and I want a full refund"


@pytest.mark.parametrize(
    ("base", "fix", "asks", "pasted"),
    [
        ("", f"Q: {ASKED}! A: delivery", f"prompt = '{ASKED}.'", True),
        (
            "",
            f"Take care with: {ASKED}",
            f"turns = [{{ role = 'user', content = '{ASKED}' }}]",
            True,
        ),
        ("", f"{ASKED} -> delivery", f"prompt = 'Sort this ticket: {ASKED}'", True),
        ("", ASKED, f"prompt = 'Sort this ticket: {{{{q}}}}'\nvars.q = '{ASKED}'", True),
        (ASKED, f"{ASKED} -> delivery", f"prompt = '{ASKED}'", False),
        ("", "If a parcel never came, say delivery.", f"prompt = '{ASKED}'", False),
        (
            "",
            "Sort this ticket by team: delivery",
            "prompt = 'Sort this ticket by team: {{q}}'\nvars.q = 'Late.'",
            False,
        ),
        ("", "If asked 'Where is my order?', be brief.", "prompt = 'Where is my order?'", False),
        ("", "Where is my order? -> delivery", "prompt = 'Where is my order?'", True),
        ("", "Greet. Then say delivery.", "prompt = 'Greet.'", False),
    ],
)
def test_a_case_written_by_hand_is_pasted_if_only_the_change_quotes_it(
    project, base, fix, asks, pasted
):
    case = f"[[case]]\nname = 'c'\nkind = 'target'\ngraders = [{{ contains = 'delivery' }}]\n{asks}"
    project.scenario(cases=case, fix=True)
    project.write("base.md", f"You sort. {base}")
    project.write("fix.md", fix)
    design = specify(load_scenario(project.root / "s.toml"), "test", Options()).design
    assert design.cases[0].in_a_prompt == pasted


def test_pasting_a_case_with_its_answer_is_no_fix(project, server):
    case = f"[[case]]\nname = 'c'\nkind = 'target'\nprompt = '{ASKED}'\n"
    hypothesis(project, cases=case + "graders = [{ contains = 'delivery' }]", fix=True)
    project.write("fix.md", f"{ASKED}: delivery")
    server.answer = lambda got: "delivery" if ASKED in got.system else "billing"
    refused = project.run("test", "H1")
    assert (refused.code, server.received) == (2, []) and "quotes the input" in refused.err
    compared = project.json("compare", "s.toml")
    assert (compared.code, compared.verdicts) == (3, ["unclear"])


@pytest.mark.parametrize(
    "row",
    [
        lambda n: (f"slot{n}", question(n // 10), f"a{n % 2}"),
        lambda n: (f"what is part {n} for", question(n // 10), f"a{n % 2}"),
        lambda n: (f"what is part {n} for", question(0), "a"),
        lambda n: (f"what is part {n} for", question(n // 10), "a"),
        lambda n: (f"req-{n}", question(n + 1), "a"),
    ],
    ids=["templates", "passages", "one passage", "one answer", "no repeats"],
)
def test_rows_that_share_only_context_keep_their_own_units(project, row):
    rows = list(map(row, range(30)))
    found, pasted = loaded(project, rows, question(0))
    assert [x.unit for x in found] == [digest_of_texts(sorted(x[:2])) for x in rows]
    assert pasted == []


@pytest.mark.parametrize("key", ["dataset", "cases_file"])
@pytest.mark.parametrize(("quoted", "code"), [(3, 3), (2, 0)])
def test_allow_unclear_needs_a_row_that_no_prompt_holds(project, server, key, quoted, code):
    rows = [(f"REQ-{n}", question(n % 3), "good") for n in range(12)]
    case = CASE.replace("dataset", key)
    repository = Repository(project, KEYS, case, {"rows.csv": as_csv(rows)})
    server.answer = lambda got: f"good {got.number}"
    project.write("base.md", "\n".join(map(question, range(quoted))))
    repository.commit()
    assert repository.gate("--allow-unclear", "--runs", 2).code == code
