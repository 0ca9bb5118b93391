"""Templates are filled as their author meant, or refused or warned of before any spending."""

import json

import pytest

from workbench.common.errors import InputError
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario

JINJA = 'templates = "jinja"'
CHAT = [
    {"role": "system", "content": "Be {{mood}}."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": [{"type": "text", "text": "Hello"}]},
    {"role": "user", "content": "Say {{words}}"},
]
CALLED = """turns = [
  { role = "assistant", tool_calls = [{ id = "1", name = "f", arguments = { id = "{{x}}" } }] },
  { role = "tool", tool_call_id = "1", content = "ok" },
]"""


def load(project, case, keys=""):
    graders = "graders = [{ min_length = 1 }]"
    return load_scenario(project.scenario(keys, f'[[case]]\nname = "c"\n{case}\n{graders}\n'))


def sent(scenario, arm="baseline"):
    return [scenario.request(arm, case).prompt for case in scenario.cases]


@pytest.mark.parametrize("keys", ["", JINJA])
@pytest.mark.parametrize(
    "written", ["4.50", "0.0000001", "1e3", "true", '["é", 1.10, [false]]', '"as {{typed}}"']
)
def test_a_value_is_sent_as_written_from_vars_and_from_json_lines(project, keys, written):
    project.write("rows.jsonl", f'{{"x": {written}}}')
    for source in (f"vars.x = {written}", "cases_file = 'rows.jsonl'"):
        scenario = load(project, f"prompt = '<{{{{x}}}}>'\n{source}", keys)
        assert (sent(scenario), scenario.doubts) == ([f"<{written.strip(chr(34))}>"], ())


def test_a_value_can_be_a_table_or_come_from_a_file(project):
    case = "prompt = '{{user}} {{policy}}'\nvars.user = { name = 'Ann' }"
    fingerprints = set()
    for policy in ("No refunds.", "Refunds."):
        file = project.write("policy.md", policy)
        scenario = load(project, case, "vars = { policy = { file = 'policy.md' } }")
        assert sent(scenario) == [f'{{"name": "Ann"}} {policy}']
        assert file in scenario.sources
        fingerprints.add(Digests(scenario).fingerprint().runs)
    assert len(fingerprints) == 2


def test_arms_can_differ_in_their_template(project):
    project.write("old.md", "Sort {{ticket}}")
    project.write("new.md", "Sort {{ticket}} from {{Sales channel}}")
    project.write("rows.csv", "ticket,sales_channel\na,web\n")
    own = '[[case]]\nname = "own"\nprompt = "Mine."\ngraders = [{ min_length = 1 }]'
    keys = f"template = 'old.md'\n[proposed]\ntemplate = 'new.md'\n{own}"
    scenario = load(project, "cases_file = 'rows.csv'", keys)
    assert sent(scenario) == ["Mine.", "Sort a"]
    assert sent(scenario, "proposed") == ["Mine.", "Sort a from web"]


def test_jinja_sees_lists_and_booleans_in_prompts_and_rows(project):
    project.write("rows.jsonl", '{"Items": ["a", "b"], "vip": false, "user": {"name": "Ann"}}')
    prompt = "{% for x in items %}{{ x | upper }}{% endfor %}{% if vip %}!{% endif %} "
    prompt += "{{ user.name }} {{ note | default(7) }}"
    scenario = load(project, f"prompt = '{prompt}'\ncases_file = 'rows.jsonl'", JINJA)
    assert (sent(scenario), scenario.doubts) == (["AB Ann 7"], ())


@pytest.mark.parametrize(
    ("keys", "case", "cause"),
    [
        (JINJA, "prompt = '{{ cty }}'\nvars.city = 'x'", "`c`: 'cty' is undefined.*`city`"),
        (JINJA, "prompt = '{% if x %}a{% endif %}'", "'x' is undefined"),
        (JINJA, "prompt = '{% if x %}'\nvars.x = 1", "Jinja cannot read"),
        (JINJA, "prompt = '{{ x | uper }}'\nvars.x = 1", "No filter named 'uper'"),
        (JINJA, "prompt = '{{ x.__class__.__mro__ }}'\nvars.x = 'a'", "unsafe"),
        (JINJA, "prompt = '{{ x.append(1) }}'\nvars.x = []", "unsafe"),
        (JINJA, "prompt = '{% include \"base.md\" %}'", "cannot read other templates"),
        (JINJA, "prompt = '{{ 1 / 0 }}'", "division by zero"),
        ("vars.user.name = 'A'", "prompt = '{{user.name}}'", 'set `templates = "jinja"`'),
        ("", "prompt = ''\nvars.x = { file = 'bas.md' }", "Did you mean `base.md`"),
        ("[proposed]\ntemplate = 'fix.md'", "", "give the baseline arm a `template`"),
    ],
)
def test_a_template_that_cannot_be_filled_is_refused(project, keys, case, cause):
    with pytest.raises(InputError, match=f"s.toml: .*{cause}"):
        load(project, case, keys)


@pytest.mark.parametrize(
    ("keys", "case", "warning"),
    [
        ("", "prompt = '{{ city | upper }}'", 'To render it, set `templates = "jinja"`'),
        ("", "prompt = '{% if x %}a{% endif %}'", "`{% if x %}` is sent as typed"),
        ("", "prompt = '{{#each x}}'", "`{{#each x}}` is sent as typed"),
        ("", "prompt = 'In {city}'\nvars.city = 'Rome'", "write {{city}}"),
        ("", "prompt = '{{x}}'\nvars.x = 'file://notes.md'", 'vars = { x = { file = "…" } }'),
        ("", "prompt = 'file://notes.md'", "use `prompt_file`"),
        ("", "prompt = '{{x}}'\nvars.x = 2024-01-02T03:04:05Z", "put it in quotes"),
        ("", f"prompt = '{json.dumps(CHAT[1:2])}'", "put it in a `prompt_file`"),
        ("", f"prompt = '{{{{x}}}}'\nvars.x = '{json.dumps(CHAT[2:3])}'", "its last message"),
        ("", "prompt = '{{x}}'\nvars.x = ' '", "the prompt is empty"),
        (
            "params.stop = ['{{x}}']",
            "prompt = 'Go.'\nvars.x = 1",
            "{{x}} is not filled in `params`",
        ),
        ("", "prompt = 'Go.'\nartifact = '{{x}}.md'\nvars.x = 1", "not filled in `artifact`"),
        ("", f"{CALLED}\nvars.x = 1", "{{x}} is not filled in a tool call's `arguments`"),
        ("template = 'fix.md'", "prompt = 'Mine.'", "No case uses the `template`"),
    ],
)
def test_text_that_would_go_through_unfilled_is_warned_of(project, keys, case, warning):
    (found,) = map(str, load(project, case, keys).doubts)
    assert warning in found


def test_a_name_in_a_programs_command_is_warned_of(project):
    arm = "runner = 'command'\ncommand = 'echo {{x}} {{other}}'\nvars.x = 1"
    path = project.write("s.toml", f"{arm}\n[[case]]\nname = 'c'\nprompt = 'Go.'")
    (found,) = map(str, load_scenario(path).doubts)
    assert "{{x}} is not filled in `command`" in found


def test_an_empty_prompt_file_is_warned_of(project):
    project.write("empty.md", "\n")
    (found,) = map(str, load(project, "prompt_file = 'empty.md'").doubts)
    assert "empty.md is empty" in found


def test_json_in_a_prompt_is_no_template(project):
    prompt = 'Reply as {"a": {"b": 1}} or {{"a": 1}}, with {label} at 100%}.'
    assert load(project, f"prompt = '{prompt}'").doubts == ()


def test_many_rows_raise_one_warning(project):
    project.write("rows.csv", "x\nfile://a\nb\nfile://c\n")
    (found,) = map(str, load(project, "prompt = '{{x}}'\ncases_file = 'rows.csv'").doubts)
    assert found.startswith("In case `c/file-a` and 1 other, ")


def test_a_file_of_chat_messages_is_sent_as_turns(project):
    project.write("chat.json", json.dumps(CHAT))
    scenario = load(project, "prompt_file = 'chat.json'\nvars = { mood = 'kind', words = '\"a\"' }")
    request = scenario.request("baseline", scenario.cases[0])
    assert (request.system, scenario.doubts) == ("You write.\n\nBe kind.", ())
    assert [turn["content"] for turn in request.turns] == ["Hi", "Hello", 'Say "a"']


def test_a_cell_of_chat_messages_is_sent_as_turns_and_never_filled(project):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    chat = [
        {"role": "user", "content": "{{chat}}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "done", "tool_call_id": "1"},
    ]
    project.write("rows.jsonl", json.dumps({"chat": chat}))
    scenario = load(project, "prompt = '{{chat}}'\ncases_file = 'rows.jsonl'")
    first, second, third = scenario.request("baseline", scenario.cases[0]).turns
    assert (first, third) == (chat[0], chat[2])
    assert second["tool_calls"] == [{"id": "1", "name": "f", "arguments": {"a": 1}}]


def test_capture_replays_template_syntax_exactly_in_a_jinja_scenario(project):
    prompt = "{% if x %}{{ user.name }} {{{a}}} {# b #}"
    project.write("log.json", json.dumps({"messages": [{"role": "user", "content": prompt}]}))
    for keys in ("", JINJA):
        load(project, "prompt = 'Go.'", keys)
        assert project.run("capture", "log.json", "--into", "s.toml").code == 0
        scenario = load_scenario(project.root / "s.toml")
        assert (sent(scenario)[1], scenario.doubts) == (prompt, ())


def test_a_column_that_jinja_lacks_is_named(project):
    project.write("rows.csv", "tickets,label\na,b\n")
    with pytest.raises(InputError, match=r"no column gives {{ticket}}.*`tickets`"):
        load(project, "prompt = '{{ ticket | trim }}'\ncases_file = 'rows.csv'", JINJA)
