"""Workbooks, nested JSON, files with no header and chats are read as they stand."""

import io
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tests.support.github import Repository
from workbench.common.errors import InputError
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.cell_values import as_written
from workbench.scenario.rows.reading import preview_rows
from workbench.scenario.templates import jinja
from workbench.scenario.templates.filling import TemplateError

ROWS = [{"q": "Two and two?", "a": "4"}, {"q": "Three, less one?", "a": "2"}]
PAIRS = [tuple(row.values()) for row in ROWS]
TABLE = [("q", "a"), *PAIRS]
BARE = 'Two and two?,4\n"Three, less one?",2\n'


def case_on(file, keys="", prompt="{{q}}", expected="{{a}}", key="dataset"):
    graders = f'graders = [{{ equals = "{expected}" }}]'
    return f'[[case]]\nname = "c"\n{key} = "{file}"\nprompt = "{prompt}"\n{keys}\n{graders}\n'


def load(project, file, content, *keys, **more):
    project.write(file, content if isinstance(content, str | bytes) else json.dumps(content))
    return load_scenario(project.scenario("", case_on(file, *keys, **more)))


def pairs(scenario):
    return [(scenario.request("baseline", x).prompt, x.expected(x.vars)) for x in scenario.cases]


def workbook(change=lambda sheet: None, edits=(), **sheets):
    """`edits` are made to the first sheet's XML, for what only a spreadsheet would write."""
    book, saved, edited = Workbook(), io.BytesIO(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book.worksheets[0])
    book.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            text = old.read(name).decode().replace("<v></v>", "<v/>").replace(" />", "/>")
            for before, after in edits if name.endswith("sheet1.xml") else ():
                assert before in text
                text = text.replace(before, after)
            new.writestr(name, text)
    return edited.getvalue()


@pytest.mark.parametrize("key", ["dataset", "cases_file"])
@pytest.mark.parametrize(
    ("file", "content", "keys"),
    [
        ("in.xlsx", lambda: workbook(Tests=[["Sums"], [], *TABLE], Empty=[]), ""),
        ("in.xlsx", lambda: workbook(Notes=[["Read me"]], Tests=TABLE), 'sheet = "Tests"'),
        ("in.xlsx", lambda: workbook(S=[(None, *x) for x in PAIRS]), 'columns = ["q", "a"]'),
        ("in.xlsx", lambda: workbook(edits=[('ref="A1:B3"', 'ref="A1"')], S=TABLE), ""),
        ("in.csv", BARE, 'columns = ["Q", "a"]'),
        ("in.csv", "Two and two?;4\nThree, less one?;2", 'columns = ["q", "a"]'),
        ("in.json", PAIRS, 'columns = ["q", "a"]'),
        ("in.json", {"name": "sums", "tags": ["x"], "examples": ROWS}, ""),
        ("in.json", json.dumps({"data": {"examples": ROWS}}, indent=2), ""),
        ("in.json", {"data": {"train": ROWS[:1], "test": ROWS}}, 'rows_key = "data.test"'),
    ],
)
def test_every_layout_gives_the_same_rows(project, key, file, content, keys):
    content = content() if callable(content) else content
    assert pairs(load(project, file, content, keys, key=key)) == PAIRS


@pytest.mark.parametrize(
    ("file", "content", "keys", "cause"),
    [
        ("in.csv", BARE, "", "seems to have no header.*`columns = "),
        ("in.csv", "cat,animal\nfern,plant", "", "If the file has no header.*`columns = "),
        ("in.csv", "q,a\n" + BARE, 'columns = ["q", "a"]', "line 1: it is a header"),
        ("in.csv", f"```csv\nq,a\n{BARE}```", "", "inside a Markdown fence"),
        ("in.csv", BARE, 'columns = ["q", "a", "b"]', "2 cells, but `columns` has 3"),
        ("in.csv", "q,a\n" + BARE, 'sheet = "A"', "not a workbook"),
        ("in.csv", "q,a\n" + BARE, 'rows_key = "a"', "not JSON"),
        ("in.json", {"train": ROWS, "test": ROWS}, "", "several lists: `train`, `test`.*rows_key"),
        ("in.json", {"examples": ROWS}, 'rows_key = "example"', "Did you mean `examples`"),
        ("in.json", {"q": {"0": "x", "1": "y"}, "a": {"0": 1, "1": 2}}, "", "for each column"),
        ("in.json", {"q": ["x", "y"], "a": [1, 2]}, "", "for each column"),
        ("in.json", [ROWS[0], {"q": "x"}], "", "row 2: no column gives {{a}}"),
        ("in.xlsx", lambda: workbook(A=TABLE, B=TABLE), "", "several sheets: `A`, `B`"),
        ("in.xlsx", lambda: workbook(Tests=TABLE), 'sheet = "Test"', "Did you mean `Tests`"),
        ("in.xlsx", lambda: workbook(S=[*TABLE, ("x", "=1+1")]), "", "cell B4: its formula"),
        ("in.xlsx", lambda: workbook(S=[*TABLE, ("x", 1, 2)]), "", "row 4: it has 3 cells"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(project, file, content, keys, cause):
    with pytest.raises(InputError, match=cause):
        load(project, file, content() if callable(content) else content, keys)


def test_the_set_up_reads_the_same_files_and_takes_no_row_for_a_header(project):
    for file, content in {"a.xlsx": workbook(S=TABLE), "a.json": json.dumps({"x": ROWS})}.items():
        assert [row.cells for row in preview_rows(project.write(file, content))] == ROWS
    for content in (BARE, "cat,animal\ndog,animal\n"):
        with pytest.raises(InputError, match="seems to have no header"):
            preview_rows(project.write("a.csv", content))


def test_a_sheet_gives_what_its_cells_hold(project):
    def change(sheet):
        sheet["B2"].number_format = "0.0%"
        sheet.merge_cells("B4:B5")

    rows = [("q", "a"), ("rate", 0.125), ("sum", "=1+1"), ("x", "same"), ("y",), ("n", 7.0)]
    content = workbook(change, [("<v/>", "<v>2</v>")], S=[*rows, ("day", date(2025, 3, 4))])
    shown = [answer for _, answer in pairs(load(project, "in.xlsx", content))]
    assert shown == ["12.5%", "2", "same", "same", "7", "2025-03-04"]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (True, "General", "TRUE"),
        (1065.3, '"$"#,##0', "1065.3"),
        (-750.88, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "-750.88"),
        (1200.5, "#,##0.00\\ [$€-407]", "1200.5"),
        (1_250_000, '0.0,,"M"', "1250000"),
        (1.5, "# ?/?", "1.5"),
        (0.0725, "0%", "7.25%"),
        (1, "0.0%", "100%"),
        (7, '0"%"', "7"),
        (501, "00000", "00501"),
        (5551234567, "\\(000\\)\\ 000\\-0000", "(555) 123-4567"),
        (datetime(2025, 3, 4), "dd/mm/yyyy", "2025-03-04"),
        (datetime(2025, 3, 4, 9), "[$-409]d-mmm-yy;@", "2025-03-04"),
        (datetime(2025, 3, 4, 15, 7, 8, 999_900), "yyyy\\-mm\\-dd h:mm:ss", "2025-03-04 15:07:09"),
        (time(15, 7), "h:mm AM/PM", "15:07"),
        (timedelta(hours=30, minutes=5), "[h]:mm", "30:05"),
    ],
)
def test_a_cell_is_its_value_whatever_its_format(value, number_format, shown):
    assert as_written(value, number_format) == shown


@given(st.integers(-(10**13), 10**13))
def test_any_amount_is_read_to_the_cent(cents):
    assert Decimal(as_written(cents / 100, "#,##0")) == Decimal(cents) / 100


def test_a_dotted_name_reaches_into_json_in_a_row_or_a_cell(project):
    rows = [{"In": {"text": [q]}, "outputs": {"Answer": int(a)}} for q, a in PAIRS]
    names = {"prompt": "{{in.text.0}}", "expected": "{{outputs.answer}}"}
    assert pairs(load(project, "in.json", rows, **names)) == PAIRS
    assert pairs(load(project, "in.json", rows, 'where = { "outputs.answer" = 2 }', **names)) == [
        PAIRS[1]
    ]
    table = 'in,outputs.answer\n"{""text"": [""x""]}",4.50\n'
    assert pairs(load(project, "in.csv", table, **names)) == [("x", "4.50")]
    with pytest.raises(InputError, match=r"row 3: no column gives {{outputs\.answer}}"):
        load(project, "in.json", [*rows, {"in": {"text": ["x"]}, "outputs": {}}], **names)


def test_a_cases_own_values_are_read_as_a_rows_are(project):
    values = f"vars = {{ user = {{ name = 'Ann' }}, messages = '{json.dumps(CHAT)}' }}"
    graders = 'graders = [{ equals = "{{expected}} {{user.name}}" }]'
    case = f'[[case]]\nname = "c"\nprompt = "{{{{messages}}}}"\n{values}\n{graders}'
    assert pairs(load_scenario(project.scenario("", case))) == [("Hi.", "Hello. Ann")]


def test_rows_on_one_line_are_held_back_as_they_are_in_any_other_file(project):
    rows = [{"q": f"Sum {n}", "a": n} for n in range(12)]
    files = {
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "b.json": rows,
        "c.json": {"examples": rows},
        "d.xlsx": workbook(S=[("q", "a"), *(tuple(row.values()) for row in rows)]),
    }
    loaded = (load(project, *each, "hold_back = 0.5") for each in files.items())
    (sides,) = {tuple(case.held_back for case in scenario.cases) for scenario in loaded}
    assert set(sides) == {True, False}


def test_the_gate_reads_the_bases_sheet_and_the_heads_nested_name(project, server):
    files = {"in.xlsx": workbook(N=[["Note"]], S=[("q", "a", "meta"), ("x", 1, '{"tone": "dry"}')])}
    repository = Repository(project, cases=case_on("in.xlsx", 'sheet = "S"'), files=files)
    project.write("base.md", "Be {{meta.tone}}.")
    repository.gate("--runs", "1")
    assert {(x.system, x.prompt) for x in server.received} == {
        ("You write.", "x"),
        ("Be dry.", "x"),
    }


CHAT = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello.", "weight": 1}]
ON_CHATS = {"prompt": "{{messages}}", "expected": "{{expected}}"}


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ({"messages": CHAT}, "Hello."),
        ({"messages": json.dumps(CHAT)}, "Hello."),
        ({"messages": CHAT, "expected": "Own."}, "Own."),
        ({"messages": [{"from": "human", "value": "Hi."}, {"from": "gpt", "value": "Yo."}]}, "Yo."),
    ],
)
def test_a_chats_last_reply_is_held_out_as_the_expected_one(project, row, expected):
    scenario = load(project, "in.jsonl", row, **ON_CHATS)
    assert (pairs(scenario), scenario.doubts) == ([("Hi.", expected)], ())


def test_earlier_replies_are_sent_and_a_quoted_chat_stays_whole(project):
    scenario = load(project, "in.jsonl", {"messages": CHAT * 2}, **ON_CHATS)
    turns = scenario.request("baseline", scenario.cases[0]).turns
    assert [turn["content"] for turn in turns] == ["Hi.", "Hello.", "Hi."]
    quoted = load(project, "in.jsonl", {"messages": CHAT, "a": 1}, prompt="Rate: {{messages}}")
    assert "Hello." in pairs(quoted)[0][0]


@pytest.mark.parametrize(
    "template",
    [
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% for a in x %}{% for b in x %}{% for c in x %}{% endfor %}{% endfor %}{% endfor %}",
        "{{ 9 ** (9 ** 9) }}",
    ],
)
def test_a_template_that_would_run_for_hours_is_refused(template):
    with pytest.raises(TemplateError, match="more than 1,000,000 steps, as a loop inside a loop"):
        jinja.fill(template, {"x": "x" * 5000})
    loop = "{% for a in x %}{{ a }}{{ loop.length }}{{ ',' * (not loop.last) }}{% endfor %}"
    assert jinja.fill(loop, {"x": "ab"}) == "a2,b2"


@pytest.mark.parametrize(
    ("file", "cause"), [("promptfooconfig.yaml", "promptfoo's configuration"), ("a.yml", "is YAML")]
)
def test_another_tools_file_is_named_as_such(project, file, cause):
    with pytest.raises(InputError, match=cause):
        load_scenario(project.write(file, "prompts:\n  - Hello\n"))


def test_windows_is_refused_before_any_import_fails():
    code = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None; import workbench.cli"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (ran.returncode, "WSL" in ran.stderr, "Traceback" in ran.stderr) == (2, True, False)
