"""JSON rules see the raw text, and never coerce a type."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.graders import json_text
from workbench.graders.json_text import NotJson, extract, last_container, parse
from workbench.scenario.keys.json_paths import parse_assertion, parse_path, select

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)
PLAN = {"n": 3, "s": "3", "ok": True, "no": None, "a b": 1, "clips": [{"at": 1}, {"at": 9.0}]}
SCHEMA = {
    "type": "object",
    "required": ["tags"],
    "properties": {"tags": {"items": {"$ref": "#/$defs/tag"}}},
    "$defs": {"tag": {"type": "string", "pattern": r"^\p{Ll}+$"}},
}


def case(grader):
    return f'[[case]]\nname = "c"\nprompt = "Write."\ngraders = [{{ {grader} }}]\n'


def measure(project, grader, reply):
    project.server.answer = lambda _: reply
    project.write("schema.json", b"\xef\xbb\xbf" + json.dumps(SCHEMA).encode())
    project.scenario("runs = 1", case(grader))
    return project.json("measure", "s.toml")


@pytest.mark.parametrize(
    ("grader", "reply", "outcome"),
    [
        ("is_json = true", ' {"a": [1]}\n', "pass"),
        ("is_json = true", '{"a": NaN}', "fail"),
        ("is_json = true", '```json\n{"a": 1}\n```', "fail"),
        ("is_json = true", '{"a": 1} Done!', "fail"),
        pytest.param("is_json = true", "[" * 100_000, "fail", id="deep"),
        ("is_json = true", "", "no_signal"),
        ("is_json = true, extract_json = true", '```json\n{"a": 1}\n```', "pass"),
        ("json = 'a == 2', extract_json = true", 'Not {"a": 1} but {"a": 2}, {"a":', "pass"),
        ("json = 'a == 1', extract_json = true", "No plan.", "fail"),
        ('json_schema = "schema.json"', '{"tags": ["é"]}', "pass"),
        ('json_schema = "schema.json"', '{"tags": ["É"]}', "fail"),
        ('field = "n", json_schema = { type = "integer" }', '{"n": 3}', "pass"),
        ('field = "n", json_schema = { type = "integer" }', '{"n": "3"}', "fail"),
        ('field = "args", is_json = true, json = "n == 3"', '{"args": "{\\"n\\": 3}"}', "pass"),
        ('field = "body", not_contains = "—"', '{"title": "—", "body": "ok"}', "pass"),
        ('field = "body", not_contains = "—"', '{"body": "a\\u2014b"}', "fail"),
        ('field = "body", not_contains = "—"', '{"title": "ok"}', "fail"),
        ('field = "body", not_contains = "—"', '{"body": " "}', "no_signal"),
        ('field = "body", not_contains = "—"', '{"body": null}', "no_signal"),
        ('field = "body", min_length = 1', '{"body": ""}', "fail"),
        ('field = "x[*].t", not_contains = "—"', '{"x": [{"t": "a"}, {"t": "—"}]}', "fail"),
        ("""field = "a", command = 'test "$(cat)" = b'""", '{"a": "b"}', "pass"),
    ],
)
def test_a_reply_gets_the_outcome_that_its_raw_text_deserves(project, grader, reply, outcome):
    assert measure(project, grader, reply).arm()[outcome] == 1


def test_each_broken_rule_is_counted(project):
    rules = "json = ['tags.length == 2', 'n > 1'], json_schema = 'schema.json'"
    ran = measure(project, f'name = "plan", {rules}', '{"tags": [1, 2]}')
    assert ran.arm()["fired"] == {"plan": 1, "plan: n > 1": 1, "plan: $.tags[*] type": 1}


@pytest.mark.parametrize(
    ("grader", "cause"),
    [
        ("json = 'a = 1'", "no valid operator"),
        ("json = 'a == yes'", "double quotes"),
        ("json = 'a == [1]'", "should end in"),
        ("json = 'a > \"1\"'", "only numbers"),
        ("json = 'a..b == 1'", "not a path"),
        ("json = 'a'", "a path, an operator and a value"),
        ("field = 'a[x]', is_json = true", "not a path"),
        ("json_schema = 'schemas.json'", "Did you mean `schema.json`"),
        ("json_schema = 'base.md'", "base.md is not JSON"),
        ("json_schema = { type = 'text' }", "not a valid schema"),
        ("json_schema = { pattern = '(' }", "not a valid schema"),
        ("json_schema = { '$ref' = '#/$defs/none' }", "not inside it"),
        ("json_schema = { items = { '$ref' = 'ORIGIN/s.json' } }", "Nothing is fetched"),
    ],
)
def test_a_bad_rule_is_refused_before_any_request(project, server, grader, cause):
    ran = measure(project, grader.replace("ORIGIN", server.origin), "[1]")
    assert (ran.code, server.received) == (2, [])
    assert "s.toml" in ran.err and cause in ran.err


@pytest.mark.parametrize(
    ("holds", "sources"),
    [
        (True, ["n == 3.0", "n>=3", 's == "3"', 'n != "3"', "ok == true", "no == null"]),
        (True, ["clips.length == 2", "s.length == 1", "clips[1].at == 9", '["a b"] < 2']),
        (True, ["clips[*].at > 8", "clips[*].at != 1", 's contains "3"']),
        (False, ['n == "3"', "s == 3", "s > 2", "ok == 1", "ok > 0", "no == false"]),
        (False, ["gone != 1", "gone == null", "clips[2].at != 1", "n.length == 1"]),
        (False, ["clips[*].at > 9", "s contains 3", "n contains 3", "clips.at == 1"]),
    ],
)
def test_assertions_compare_like_with_like(holds, sources):
    for assertion in map(parse_assertion, sources):
        assert any(map(assertion.holds_for, select(PLAN, assertion.path))) == holds, assertion


@given(st.lists(st.text() | st.integers(0, 3), min_size=1, max_size=4), SCALARS)
def test_any_scalar_can_be_found_at_any_path(steps, scalar):
    value = [scalar]
    for step in steps[::-1]:
        value = {step: value} if isinstance(step, str) else [None] * step + [value]
    path = "".join(f"[{json.dumps(step)}]" for step in steps)
    assertion = parse_assertion(f"{path} contains {json.dumps(scalar)}")
    assert assertion.path == parse_path(path) == tuple(steps)
    assert [assertion.holds_for(each) for each in select(value, assertion.path)] == [True]


@given(st.lists(st.sampled_from([*'a.[]*0" =<\\', "==", "contains", "null"])).map("".join))
def test_an_assertion_is_read_or_refused_with_a_reason(source):
    try:
        assert parse_assertion(source).path
    except ValueError as error:
        assert str(error).startswith("`")


@given(st.lists(VALUES, max_size=3), st.text("abc .\n`}]"), st.sampled_from([None, 2]))
def test_the_last_json_is_found_among_prose(value, prose, indent):
    text = f'Draft: {{"a": 1}} {prose}{json.dumps(value, indent=indent)}{prose}'
    assert parse(extract(text)) == value


@given(st.lists(st.sampled_from([*'[]{}",: 1\\', '"a"', '"a":', "NaN", "[1]"]), max_size=25))
def test_extraction_agrees_with_trying_a_parser_on_every_span(pieces):
    text, expected, at = "".join(pieces), None, 0

    def is_json(span):
        try:
            return isinstance(parse(text[span]), list | dict)
        except NotJson:
            return False

    while at < len(text):
        spans = (slice(at, end) for end in range(at + 1, len(text) + 1) if text[at] in "[{")
        found = next(filter(is_json, spans), None)
        expected, at = found or expected, found.stop if found else at + 1
    assert last_container(text) == expected


@pytest.mark.parametrize("piece", ["[", '{"a":', '["[",', '["[\\"', "[[1],"])
def test_extraction_is_linear_on_a_reply_that_never_closes(piece):
    text, steps = piece * 500, []

    def count(frame, event, _):
        if event == "c_call" and frame.f_code.co_filename == json_text.__file__:
            steps.append(event)

    sys.setprofile(count)
    try:
        last_container(text)
    finally:
        sys.setprofile(None)
    assert 0 < len(steps) < 20 * len(text)


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ('{"a": 1} [1]', {"a": 1}),
        ('{"a": 1}\n\n[1] Smith, 2020\n[2]', {"a": 1}),
        ('As [1] says, {"a": 1} fits [2, 3].', {"a": 1}),
        ('It is {"a": 1}, and tags is [] when there are none. - [ ] check items[0]', {"a": 1}),
        ('```json\n{"a": 1}\n```\nA blank one would be {"a": 0} or {"a": ...} instead.', {"a": 1}),
        ('```json\n{"a": 0}\n```\nCorrected: {"a": 1}', {"a": 1}),
        ('```json\n{"a": 0, "b": [\n```\nSorry:\n```json\n{"a": 1}\n```', {"a": 1}),
        ('{"a": 0,\nLet me start again.\n{"a": 1}', {"a": 1}),
        ('In [0, 1), for {x} and [see below], use {"a": 1}', {"a": 1}),
        ("The ids are [1, 2, 3].", [1, 2, 3]),
        ("Answer: [4]", [4]),
        ("[2, 3]\nSource: [1]", [2, 3]),
        ("Nothing was found, so [] is the list.", []),
        ('{"status":"failed","steps":[{"status":"ok"},', None),
        ('{"a": 1,, "b": {"status": "ok"}}', None),
        ("{'a': 1, 'b': {\"status\": \"ok\"}}", None),
        ('{\n  a: 1,\n  "b": [{"status": "ok"}]\n}', None),
        ('{"note": "two\nlines of text", "b": {"status": "ok"}}', None),
        ('[{"status": "ok"}, {"status": "fai', None),
        ('{"a": {"b": 1}}, "c": {"status": "ok"}}', None),
        ('Like {"status": "ok"}. Mine: {"status": "failed", "steps": [', None),
        ("I cannot say, see [1].", None),
    ],
)
def test_extraction_takes_what_a_reader_would_call_the_answer(reply, answer):
    if answer is None:
        with pytest.raises(NotJson):
            extract(reply)
    else:
        assert parse(extract(reply)) == answer
