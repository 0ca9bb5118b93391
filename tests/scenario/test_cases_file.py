"""A cases_file gives the clean file's cases however it was saved, or says what is wrong."""

import csv
import io
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.common.errors import InputError
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.rows.reading import read_rows

CASE = """
[[case]]
name = "copy"
prompt = "Describe {{product}} for {{sales_channel}}."
cases_file = "FILE"
graders = [{ not_contains = "bad" }]
"""
CLEAN = 'product,sales_channel\n"Mug, blue",web\nCafé cup,\n'
CASES = {
    "copy/mug-blue-web": "Describe Mug, blue for web.",
    "copy/café-cup": "Describe Café cup for .",
}
CELLS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\r\0"))
TRICKY = st.text(',;\t|" \na\u2028\x85')
TABLES = st.lists(st.tuples(CELLS.map("x{}".format), CELLS | TRICKY), min_size=1, max_size=4)


def write(project, content, file="in.csv", case=CASE):
    project.write(file, content if isinstance(content, bytes) else content.encode())
    return project.scenario("runs = 1", case.replace("FILE", file))


def prompts(path):
    scenario = load_scenario(path)
    return {case.name: scenario.request("baseline", case).prompt for case in scenario.cases}


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("in.csv", CLEAN),
        ("in.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("in.csv", CLEAN.replace("\n", "\r")),
        ("in.csv", "product;sales_channel\nMug, blue;web\nCafé cup;"),
        ("in.csv", "sep=;\nproduct;sales_channel\nMug, blue;web\nCafé cup;"),
        ("in.csv", '\n Product , SALES Channel \n\n"Mug, blue",web\n,\nCafé cup,\n\n'),
        ("in.csv", 'product, sales_channel\n"Mug, blue", "web"\nCafé cup, \n'),
        ("in.csv", "Product,\nExported in May, by hand\n\n" + CLEAN),
        ("in.csv", ',sales-channel,product,,\n0,,Café cup,,\n1,web,"Mug, blue",,\n'),
        ("in.tsv", "product\tsales_channel\nMug, blue\tweb\nCafé cup\t\n"),
        (
            "in.jsonl",
            '\ufeff{"Product": "Mug, blue", "sales channel": "web"}\r\n\r\n'
            '{"sales_channel": null, "product": "Caf\\u00e9 cup"}',
        ),
    ],
)
def test_every_way_of_saving_a_table_gives_the_same_cases(project, file, content):
    assert prompts(write(project, content, file)) == CASES


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("in.csv", CLEAN + "Mug, red,web\n", "line 4: it has 3 cells, but the header has 2"),
        ("in.csv", 'product,sales_channel,\n"a\nb",c,\nMug, red,web', "line 4: it has 3 cells"),
        ("in.csv", CLEAN + "2 products\n", "line 4: it has 1 cell,"),
        ("in.csv", CLEAN + '"Jug,web\nPot,web\n', "line 4: a quoted cell does not close"),
        ("in.csv", CLEAN + "Total,2\n", "line 4: it looks like a row of totals"),
        ("in.csv", "product,sales_channel\n,(id)\na,b", "line 2: it looks like a row of units"),
        ("in.csv", CLEAN + CLEAN, "line 4: it repeats the header"),
        ("in.csv", "Stock\nproducts,sales_channel\na,b", "line 2: no column gives {{product}}"),
        ("in.csv", "product,Product,sales_channel\na,b,c", "two columns are named `product`"),
        ("in.csv", "name,product,sales_channel\nx,a,b\nx,c,d", "line 3: line 2 is also named `x`"),
        ("in.csv", "product,sales_channel\n", "has no rows"),
        ("in.csv", "", "has no rows"),
        ("in.csv", CLEAN.encode("cp1252"), "Save it as UTF-8"),
        ("in.csv", CLEAN.encode("utf-16"), "Save it as UTF-8"),
        pytest.param("in.csv", CLEAN + "a,b\n" * 100_000, "more than 100,000 rows", id="long"),
        pytest.param(
            "in.json",
            "[" + '{"product": "a", "sales_channel": "b"},' * 100_001 + "never read",
            "more than 100,000 rows",
            id="long-array",
        ),
        ("in.xlsx", b"PK\3\4\0", "cannot be read as a workbook"),
        ("in.ods", b"PK\3\4\0", "Save it as .xlsx or as CSV"),
        ("in.jsonl", '\n{"product": "a",\n', "line 2: it is not JSON"),
        ("in.jsonl", '["a", "b"]', "line 1: it should be an object"),
        ("in.jsonl", '{"product": "a"}', "line 1: no column gives {{sales_channel}}"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_line_and_cause(project, server, file, content, cause):
    write(project, content, file)
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert file in ran.err and cause in ran.err


def test_a_prompt_that_uses_no_column_is_refused(project):
    with pytest.raises(InputError, match="uses none of its columns"):
        prompts(write(project, CLEAN, case=CASE.replace("{{", "").replace("}}", "")))


def test_values_are_sent_as_written(project, server):
    rows = '{"product": "a\u2028b\x85\\n---\\n{{a.*}}", "sales_channel": 4.50, "voice": [true]}'
    write(project, rows, "in.jsonl")
    project.write("base.md", "Sound {{Voice}}.")
    project.run("measure", "s.toml")
    (got,) = server.received
    assert got.prompt == "Describe a\u2028b\x85\n---\n{{a.*}} for 4.50."
    assert got.system == "Sound [true]."


def test_one_column_is_enough_and_vars_fill_in_the_rest(project):
    case = CASE + 'vars = { product = "unused", sales_channel = "web" }'
    long = "word; " * 30_000
    found = prompts(write(project, f"Product\nMug\nmug\n{long}\n", case=case))
    assert list(found.values()) == [f"Describe {x} for web." for x in ("Mug", "mug", long)]
    assert list(found)[:2] == ["copy/mug", "copy/mug-2"] and len(list(found)[2]) < 50


def test_a_row_or_the_whole_file_can_be_chosen_by_name(project):
    write(project, "Name,product,sales_channel\nfirst,a,b\n,c,d\n")
    for chosen, names in (("copy", ["copy/first", "copy/c-d"]), ("copy/first", ["copy/first"])):
        ran = project.json("measure", "s.toml", "--case", chosen)
        assert [case["name"] for case in ran.json["cases"]] == names


@given(TABLES, st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_any_cells_survive_a_table_and_json_lines(table, delimiter, quoting):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    writer.writerows([("a", "b"), *table])
    records = [{"a": a, "b": b} for a, b in table]
    lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    for file, text in (("in.csv", out.getvalue()), ("in.jsonl", lines)):
        assert [row.cells for row in read_rows(Path(file), text, "ab", "ab")] == records


@given(st.text('ab,;\t" \n{}:1'), st.sampled_from(["in.csv", "in.jsonl"]))
def test_any_text_gives_rows_with_the_needed_column_or_a_message(text, file):
    try:
        assert all("a" in row.cells for row in read_rows(Path(file), text, "a", "a"))
    except InputError as error:
        assert str(error).startswith(file)


@pytest.mark.parametrize(("file", "indent"), [("in.json", 2), ("in.json", None), ("in.jsonl", 1)])
def test_an_array_of_objects_is_read(project, file, indent):
    rows = list(csv.DictReader(io.StringIO(CLEAN)))
    assert prompts(write(project, "\ufeff" + json.dumps(rows, indent=indent), file)) == CASES
    assert prompts(write(project, "\n".join(map(json.dumps, rows)), file)) == CASES


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        (
            "in.json",
            '[\n{"product": 1, "sales_channel": 2},\n\n{"product": 3}]',
            "line 4: no column",
        ),
        ("in.json", '[\n{"product": 1}\n{}]', "line 3: it is not JSON"),
        ("in.json", '["mug"]', "should be an object"),
        ("in.json", '{\n"rows": []\n}', "all of them in one array"),
        ("in.csv", 'product,sales_channel\n{"a":"b","c":"d"},web', "line 2: a cell holds JSON"),
        ("in.csv", 'product,sales_channel\nmug,{"a": 1, "b": 2}', "a cell holds JSON"),
        ("in.csv", 'product;sales_channel\nmug;["a";"b"]', "a cell holds JSON"),
        ("in.csv", 'product,sales_channel\n"{""a"": 1,""b"": [1,2]}",web,x', "it has 3 cells"),
        ("in.csv", 'product,sales_channel\n"Big" mug,web', "text follows its closing quote"),
    ],
)
def test_broken_json_and_json_in_a_bare_cell_get_their_true_cause(project, file, content, said):
    with pytest.raises(InputError, match=said):
        prompts(write(project, content, file))


@pytest.mark.parametrize("key", ["cases_file", "dataset"])
@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("in.csv", "product,sales_channel,label\n,,a\n ,,b\n"),
        ("in.jsonl", '{"product": null, "sales_channel": ""}\n' * 2),
    ],
)
def test_a_file_with_no_input_in_any_row_is_refused(project, server, key, file, content):
    write(project, content, file, CASE.replace("cases_file", key))
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, [])
    assert f"{file}: every row is empty under `product` and `sales_channel`" in ran.err


@pytest.mark.parametrize(
    ("content", "where"),
    [
        ("product,sales_channel\nmug,\njug, \n", ""),
        ("product,sales_channel\nmug,\njug,web\n", "where = { product = 'mug' }"),
    ],
)
def test_a_column_that_is_empty_in_every_row_is_warned_of(project, content, where):
    (warning,) = map(str, load_scenario(write(project, content, case=CASE + where)).doubts)
    assert "{{sales_channel}} is empty in every row that is read from" in warning
    assert "in.csv" in warning


def test_a_column_that_is_empty_in_only_some_rows_is_no_fault(project):
    assert load_scenario(write(project, CLEAN)).doubts == ()


def test_rows_whose_whole_prompt_is_empty_are_warned_of(project):
    case = CASE.replace("Describe {{product}} for {{sales_channel}}.", "{{product}}")
    (warning,) = map(
        str, load_scenario(write(project, "name,product\na,mug\nb,\nc, \n", case=case)).doubts
    )
    assert warning.startswith("In case `copy/b` and 1 other, the prompt is empty")


def test_an_arm_that_uses_no_column_is_warned_of(project):
    project.write("old.md", "Describe {{product}}.")
    project.write("new.md", "Describe it.")
    project.write("in.csv", CLEAN)
    arms = "template = 'old.md'\n[proposed]\ntemplate = 'new.md'"
    path = project.scenario(arms, "[[case]]\nname = 'c'\ndataset = 'in.csv'")
    (warning,) = map(str, load_scenario(path).doubts)
    assert "the proposed arm uses no column of" in warning


def test_two_files_may_share_a_name_only_if_they_ask_the_same(project):
    project.write("more.csv", "product,sales_channel\nPlate,shop\n")
    more = CASE.replace("FILE", "more.csv")
    assert list(prompts(write(project, CLEAN, case=CASE + more))) == [*CASES, "copy/plate-shop"]
    with pytest.raises(InputError, match="2 cases are named `copy`"):
        load_scenario(write(project, CLEAN, case=f'{CASE}{more}kind = "target"\n'))


@pytest.mark.parametrize("ending", ["webp", "WEBP"])
def test_an_image_s_ending_is_read_in_any_case(project, ending):
    project.write(f"mug.{ending}", b"RIFF")
    scenario = load_scenario(write(project, CLEAN, case=f'{CASE}images = ["mug.{ending}"]\n'))
    assert scenario.cases[0].images[0].media_type == "image/webp"


@pytest.mark.parametrize("templates", ["plain", "jinja"])
def test_half_a_character_in_a_json_row_is_read_as_a_question_mark(project, templates):
    row = {"product": "Mug \ud83d", "sales_channel": [{"\ude00": "\ud83d"}], "\ud83d": ""}
    project.write("in.jsonl", json.dumps(row))
    file = project.scenario(f"templates = '{templates}'", CASE.replace("FILE", "in.jsonl"))
    assert list(prompts(file).values()) == ['Describe Mug ? for [{"?": "?"}].']
    assert load_scenario(file).cases[0].row.cells.keys() == {"product", "sales_channel", "?"}
