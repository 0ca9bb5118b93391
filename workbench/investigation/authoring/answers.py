"""Adds rules, graders and cases to a scenario, from a person's answers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, SetupError
from workbench.common.places import NOTEBOOK, name_within
from workbench.evidence.design import BASELINE, Design
from workbench.investigation.authoring.columns import Columns
from workbench.investigation.authoring.typed_values import parse_price, parse_whole
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.runners import make_runner
from workbench.scenario.model import Scenario
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.filling import PLACEHOLDER, braced, names_in
from workbench.scenario.writing.editing import (
    add_case,
    case_as_written,
    edit,
    in_case,
    row_as_written,
)
from workbench.scenario.writing.new_files import (
    NewFiles,
    case_file,
    free_case_name,
    load_within,
    require_within,
)

RULES = {
    "does not contain": "not_contains",
    "contains": "contains",
    "does not match the pattern": "not_matches",
    "matches the pattern": "matches",
}
NO_RULE = "no rule yet: read the replies first"
ANSWER, FIELDS = "gives the answer", "is JSON with the fields"
_MARGINS = ("min_effect", "max_drop", "defect_rate")
_OTHER_FILES = {NOTEBOOK, "pyproject.toml", "Cargo.toml", "ruff.toml"}

_EQUALS, _LENGTH, _JSON = "equals", "is at most this many characters", "is JSON"
_OF_A_SERVER = {"api_key_env", "api"}
GRADERS = (*RULES, ANSWER, _EQUALS, _LENGTH, _JSON)


@dataclass(frozen=True)
class CaseAnswers:
    """The input, and what tells a good reply from a bad one."""

    prompt: str
    rule: str  # `NO_RULE`, `FIELDS` or one of `GRADERS`.
    text: str  # The rule's phrase, pattern, answer or columns.


def scenario_files(root: Path) -> list[str]:
    files = [*root.glob("*.toml"), *root.glob("[!.]*/*.toml")]
    return sorted(name_within(root, file) for file in files if file.name not in _OTHER_FILES)


def newest_scenario(root: Path) -> Scenario | None:
    """The one that was changed last, of those that load. A folder may hold other TOML files."""
    files = filter(Path.is_file, (root / name for name in scenario_files(root)))
    for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
        with suppress(InputError):
            return load_within(root, name_within(root, file))
    return None


def add_rule(scenario: Scenario, like: str, rule: str, phrase: str, kind: str) -> str:
    """Adds one of `RULES`, as `add_grader` does."""
    if not phrase:
        raise InputError("The phrase is empty. Type the words to look for.")
    forbids = RULES[rule] in ("not_contains", "not_matches")
    words = ("no " if forbids else "") + phrase.replace(r"\b", "")
    return add_grader(scenario, like, text_grader(rule, phrase), words, kind)


def add_grader(scenario: Scenario, like: str, grader: dict[str, Any], words: str, kind: str) -> str:
    """Grades the input of the case `like`, so that its stored runs can be regraded.

    A case that has no grader yet takes it. Otherwise it gets a new case, named after `words`.
    Returns the case's name.
    """
    case = scenario.only([like]).cases[0]
    table = case_as_written(scenario, case.written_name)
    if case.only_gathers:
        other_kind = {} if kind == case.kind else {"kind": kind}
        keys = {**other_kind, "graders": [grader]}
        edit(scenario, [(in_case(scenario, case.written_name, k), v) for k, v in keys.items()])
        return case.written_name
    if kind != case.kind or case.metric:  # Its margin is for something else.
        table |= dict.fromkeys(("metric", *_MARGINS))
    name = free_case_name(scenario, words)
    add_case(scenario, {**table, "name": name, "kind": kind, "graders": [grader]})
    return name


def row_as_case(parent: Scenario, case: str, row: str, claim: str) -> Hypothesis:
    """A hypothesis on one row of a `dataset` or a `cases_file`, which is run again and again."""
    (chosen,) = parent.only([f"{case}/{row}"]).cases
    table = row_as_written(parent, chosen) | dict.fromkeys(_MARGINS) | {"name": row}
    # For a dataset `runs` counts passes, and so few runs could settle nothing on one row.
    runs = Design.runs if case in parent.inputs_of and parent.experiment.runs else None
    return _with_only(parent, table, claim, {"runs": runs})


def slice_as_case(parent: Scenario, case: str, column: str, value: str, claim: str) -> Hypothesis:
    """A hypothesis on the rows that have this value in this column, as a dataset of their own."""
    return rows_as_case(parent, case, column, [value], value, claim)


def rows_as_case(
    parent: Scenario, case: str, column: str, values: Sequence[str], words: str, claim: str
) -> Hypothesis:
    """The same for the rows that have any of these values. The case is named after `words`."""
    table = case_as_written(parent, case)
    where = {key: x for key, x in table.get("where", {}).items() if column_name(key) != column}
    table |= {
        "name": free_case_name(parent, f"{case} {words}"),
        "dataset": table.get("dataset") or table.get("cases_file"),
        "cases_file": None,
        "where": {**where, column: values[0] if len(values) == 1 else list(values)},
    }
    return _with_only(parent, table, claim, {})


def _with_only(
    parent: Scenario, case: dict[str, Any], claim: str, keys: dict[str, Any]
) -> Hypothesis:
    """Adds a hypothesis on a new file that extends `parent` and has just this case.

    Adding the case to `parent` itself would make its findings stale.
    """
    # A compare case reports a change either way, and a row may be chosen for having got worse.
    case = {**case, "kind": "compare" if len(parent.arms) > 1 else "target"}
    case |= {"defect_rate": None} if case["kind"] == "compare" else {}
    case |= {"min_effect": case.get("min_effect") or case.get("max_drop"), "max_drop": None}
    # Beside the file of cases, as the paths in the case start from there.
    files = NewFiles.named_after(case["name"], case_file(parent).parent, parent.root)
    with files.saved({"extends": files.path(parent.file), **keys, "case": [case]}) as scenario:
        require_within(parent.root, scenario)
        notebook.create(parent.root)
        return add_hypothesis(claim, scenario)


def text_grader(rule: str, phrase: str) -> dict[str, Any]:
    return {RULES[rule]: phrase, "ignore_case": True}


def check_runnable(scenario: Scenario) -> None:
    """Refuses a scenario if one of its runners cannot be set up."""
    try:
        for arm in scenario.arms.values():
            make_runner(arm.settings)
    except SetupError as error:
        raise scenario.error(str(error)) from None


def add_grader_to(
    scenario: Scenario, case: str, choice: str, text: str, columns: Columns | None = None
) -> str:
    """Gives a case one more grader, which its runs must pass as well. Returns the case's name."""
    return _append_grader(scenario, case, _grader(choice, text, columns))


def add_judge_to(
    scenario: Scenario, case: str, rubric: str, runner: str, model: str, base_url: str, price: str
) -> str:
    """The same for a judge. It has the baseline's key only on the baseline's server."""
    if not rubric.strip():
        raise InputError("The rubric is empty. Say what passes and what fails.")
    if not model:
        raise InputError("A judge needs a model. Type its name.")
    baseline = scenario.arms[BASELINE].settings.model_keys
    keys: dict[str, Any] = {"runner": runner, "model": model}
    if (runner, base_url) == (baseline.runner, baseline.base_url or ""):
        shared = _OF_A_SERVER | ({"price"} if model == baseline.model else set())
        keys |= baseline.model_dump(include=shared, exclude_defaults=True)
    if base_url:
        keys["base_url"] = base_url
    if price:
        keys["price"] = parse_price(price)
    judge = {"name": free_case_name(scenario, rubric), "rubric": rubric, **keys}
    return _append_grader(scenario, case, judge)


def _append_grader(scenario: Scenario, case: str, grader: dict[str, Any]) -> str:
    if had := case_as_written(scenario, case).get("graders"):
        edit(scenario, [(in_case(scenario, case, "graders", len(had)), grader)])
    else:
        edit(scenario, [(in_case(scenario, case, "graders"), [grader])])
    return case


def add_new_case(
    scenario: Scenario, name: str, kind: str, columns: Columns | None, answers: CaseAnswers
) -> str:
    """Adds a case on an input or a dataset of its own. Returns its name."""
    grader = grader_of(answers, columns, answers.prompt)
    name = name or free_case_name(scenario, columns.file.stem if columns else answers.prompt)
    case = {
        "name": name,
        "kind": kind,
        **(columns.keys(case_file(scenario).parent) if columns else {}),
        "prompt": answers.prompt or None,
        "graders": [grader] if grader else None,
    }
    add_case(scenario, case)
    return name


def grader_of(answers: CaseAnswers, columns: Columns | None, sent: str) -> dict[str, Any] | None:
    """The grader of a new case, whose prompts have the text `sent`. None for no rule yet."""
    if answers.rule == NO_RULE:
        if answers.text:
            raise InputError(f"No rule is chosen for “{answers.text}”. Choose one, or clear it.")
        return None
    grader = _grader(answers.rule, answers.text, columns)
    if columns and answers.rule in (ANSWER, FIELDS):
        for name in map(column_name, names_in(sent)):
            if {name, *columns.inside(name)} & set(fields_in(answers.text, columns).values()):
                raise InputError(
                    f"The prompt gives the answer away. Take {braced(name)} out of it."
                )
    return grader


def fields_in(text: str, columns: Columns) -> dict[str, str]:
    """Reads "vendor, total=amount" as each key of a reply, with the column that it must match."""
    pairs = (each.partition("=") for each in text.split(",") if each.strip())
    return {key.strip("{ }"): columns.named(column or key) for key, _, column in pairs}


def _grader(choice: str, text: str, columns: Columns | None) -> dict[str, Any]:
    if choice == _JSON:
        if text:
            raise InputError(f"“{_JSON}” takes no text. Clear it.")
        return {"is_json": True}
    if not text:
        raise InputError("The rule has nothing to look for. Type it.")
    if choice == FIELDS and columns:
        fields = fields_in(text, columns)
        if all(key == column and "." not in key for key, column in fields.items()):
            return {"fields": list(fields)}
        return {"fields": {key: braced(column) for key, column in fields.items()}}
    if choice == ANSWER:
        if not columns:
            return {"answer": text}
        return {"name": columns.named(text), "answer": braced(columns.named(text))}
    if columns and choice in (_EQUALS, "contains") and PLACEHOLDER.fullmatch(text):
        raise InputError(
            f"“{choice}” would mark many replies wrongly against a column. Choose “{ANSWER}”, "
            "which reads a reply as a person would."
        )
    if choice == _EQUALS:
        return {"equals": text, "ignore_case": True}
    if choice == _LENGTH:
        return {"max_length": parse_whole(text)}
    return text_grader(choice, text)
