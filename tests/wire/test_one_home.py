"""Only `wire/` asks which API it has, or knows an API's routes, headers, events and usage."""

import ast
import re
from pathlib import Path

import pytest

import workbench
from workbench.wire.table import DIALECTS, KEY_HEADERS, PROVIDERS

SOURCE = Path(workbench.__file__).parent
ROUTES = {path for x in DIALECTS.values() for path in (x.path, x.counting_path) if path}
OF_THE_WIRE = re.compile(
    r"(/v1)?(" + "|".join(ROUTES) + r")|" + "|".join(KEY_HEADERS) + r"|anthropic-(version|beta)"
    r"|response\.\w+(\.\w+)?|(message|content_block)_(start|delta|stop)|chat\.completion.*"
    r"|(prompt|completion|cache_\w+_input)_tokens"
)
CONSTANTS = {name.upper() for name in (*DIALECTS, *PROVIDERS)}


def names_an_api(node):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(names_an_api, node.elts))
    if isinstance(node, ast.Attribute):
        return names_an_api(node.value)
    if isinstance(node, ast.Name):
        return node.id in CONSTANTS
    return isinstance(node, ast.Constant) and node.value in DIALECTS


def is_about_an_api(node):
    """The names of the APIs are common words too: a key in a log may be called "messages"."""
    return bool(re.search(r"\bapi\b(?!\.)|dialect|provider", ast.unparse(node)))


def faults_in(text):
    for node in ast.walk(ast.parse(text)):
        match node:
            case ast.Compare(left=left, comparators=others):
                is_fault = any(map(names_an_api, [left, *others])) and is_about_an_api(node)
            case ast.Match(subject=subject, cases=cases):
                patterns = (x for case in cases for x in ast.walk(case.pattern))
                is_fault = is_about_an_api(subject) and any(map(names_an_api, patterns))
            case ast.Dict(keys=keys):
                is_fault = sum(map(names_an_api, keys)) > 1
            case ast.Call(func=ast.Name(id="isinstance"), args=[_, kind]):
                is_fault = bool(re.search("Dialect|Assembler", ast.unparse(kind)))
            case ast.Constant(value=str(text)):
                is_fault = bool(OF_THE_WIRE.fullmatch(text))
            case _:
                is_fault = False
        if is_fault:
            yield f"line {node.lineno}: {ast.unparse(node)}"


def test_no_code_outside_wire_branches_on_an_api():
    files = {file.relative_to(SOURCE).as_posix(): file for file in SOURCE.rglob("*.py")}
    assert "runners/claude/events.py" in files
    faults = [
        f"{name}, {fault}"
        for name, file in files.items()
        if not name.startswith("wire/")
        for fault in faults_in(file.read_text())
    ]
    assert faults == []


@pytest.mark.parametrize(
    "code",
    [
        'settings.api == "responses"',
        'step.api in ("chat", "messages")',
        "dialect is MESSAGES",
        "runner.provider.name != OPENAI.name",
        'match api:\n case "chat": pass',
        '{"chat": 1, "messages": 2}',
        "isinstance(each, ChatDialect)",
        'url + "/v1/messages"',
        'headers["x-api-key"]',
        'event["type"] == "response.completed"',
        'usage["prompt_tokens"]',
    ],
)
def test_each_way_of_branching_is_found(code):
    assert list(faults_in(code))
