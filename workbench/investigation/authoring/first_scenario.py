"""Writes an investigation's first scenario, from the answers to the guided set-up."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, suggest
from workbench.common.places import name_within
from workbench.common.text import read_text, shown
from workbench.engine.budget import investigation_cap
from workbench.investigation.actions import parse_usd, top_up_investigation
from workbench.investigation.authoring.answers import (
    NO_RULE,
    RULES,
    check_runnable,
    dataset_files,
    text_grader,
    usual_hold_back,
)
from workbench.investigation.authoring.typed_values import parse_price, parse_whole
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.scenario.rows.reading import column_name, preview_rows
from workbench.scenario.templates.filling import braced, names_in
from workbench.scenario.writing.new_files import NewFiles, free_path

COLUMN_RULES = {"equals the column": "equals", "contains the column": "contains"}
_BROKEN = {
    "not_contains": "contain",
    "contains": "lack",
    "not_matches": "match the pattern",
    "matches": "do not match the pattern",
}
_ANSWER_COLUMNS = ("expected", "expected_output", "answer", "label", "gold", "target", "category")
_PROMPT_FILE_NAME = re.compile(r"[\w~./-]+\.(md|txt|json|j2|jinja2?)", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class ArmAnswers:
    """The first page: what is under test, and on which file of rows if any."""

    question: str = ""
    runner: str = ""
    model: str = ""
    base_url: str = ""
    price: str = ""
    system: str = ""
    dataset: str = ""
    cap: str = "1.00"
    max_tokens: str = ""


@dataclass(frozen=True)
class CaseAnswers:
    """The second page: the input, and what tells a good reply from a bad one."""

    prompt: str
    rule: str  # `NO_RULE`, or one of `RULES` or `COLUMN_RULES`.
    text: str  # The rule's phrase, pattern or column.


@dataclass(frozen=True)
class Columns:
    """What a dataset holds, and which columns look like the input and the expected answer."""

    rows: int
    names: Sequence[str]
    likely_input: str
    likely_expected: str | None
    unusable: Sequence[str]  # Columns whose names cannot stand between braces.


def check_arm(root: Path, arm: ArmAnswers) -> Columns | None:
    """Refuses a first page that cannot work, and reads its dataset's columns. It leaves no file."""
    columns = _read_columns(root, arm.dataset) if arm.dataset else None
    _refuse_missing_file(root, arm.system)
    # The system prompt may use a column, so it is checked with the second page.
    trial = {"name": "trial", "prompt": "Hello."}
    files = NewFiles(free_path(root, "scenario", ".toml"))
    with files.saved({**_arm_keys(arm), "case": [trial]}) as scenario:
        check_runnable(scenario)
    files.file.unlink()
    return columns


def first_scenario(root: Path, arm: ArmAnswers, answers: CaseAnswers) -> Hypothesis:
    """One arm and one case, and the hypothesis that some of its replies are bad."""
    if not answers.prompt:
        raise InputError("The user prompt is empty. Type the message to send.")
    _refuse_missing_file(root, arm.system)
    _refuse_missing_file(root, answers.prompt)
    columns = _read_columns(root, arm.dataset) if arm.dataset else None
    files = NewFiles(free_path(root, "scenario", ".toml"))
    system = [arm.system] if _is_a_file(root, arm.system) else None
    if arm.system and not system:
        system = [files.add("prompts", "system", ".md", arm.system + "\n")]
    in_a_file = _is_a_file(root, answers.prompt)
    sent = read_text(root / answers.prompt) if in_a_file else answers.prompt
    grader, claim = _grader_and_claim(answers, columns, sent)
    case = {
        "name": Path(arm.dataset).stem if columns else "defect" if grader else "replies",
        "kind": "target",
        "dataset": name_within(root, _dataset_path(root, arm.dataset)) if columns else None,
        "hold_back": usual_hold_back(columns.rows) if columns else None,
        "prompt_file" if in_a_file else "prompt": answers.prompt,
        "graders": [grader] if grader else None,
    }
    with files.saved({**_arm_keys(arm), "system": system, "case": [case]}) as scenario:
        check_runnable(scenario)
        cap = parse_usd(arm.cap)
        notebook.create(root, arm.question, cap)
        if cap and investigation_cap(notebook.read(root)).usd is None:  # It had a notebook.
            top_up_investigation(root, cap)
        return add_hypothesis(claim, scenario)


def _arm_keys(arm: ArmAnswers) -> dict[str, Any]:
    return {
        "budget_usd": parse_usd(arm.cap),
        "runner": arm.runner,
        "model": arm.model or None,
        "base_url": arm.base_url or None,
        "price": parse_price(arm.price) if arm.price else None,
        "max_tokens": parse_whole(arm.max_tokens) if arm.max_tokens else None,
    }


def _grader_and_claim(
    answers: CaseAnswers, columns: Columns | None, prompt: str
) -> tuple[dict[str, Any] | None, str]:
    if answers.rule == NO_RULE:
        if answers.text:
            raise InputError(f"No rule is chosen for “{answers.text}”. Choose one, or clear it.")
        return None, "Some replies are bad"
    if not answers.text:
        raise InputError("The rule has nothing to look for. Type it, or choose no rule yet.")
    if answers.rule in RULES:
        claim = f"Some replies {_BROKEN[RULES[answers.rule]]} “{answers.text}”"
        return text_grader(answers.rule, answers.text), claim
    column, names = column_name(answers.text.strip("{ }")), columns.names if columns else []
    if column not in names:
        raise InputError(f"There is no column `{column}`. {suggest(column, names, 'columns')}")
    if column in map(column_name, names_in(prompt)):
        raise InputError(f"The prompt gives the answer away. Take {braced(column)} out of it.")
    grader = {"name": column, COLUMN_RULES[answers.rule]: braced(column), "ignore_case": True}
    return grader, "Some rows get the wrong answer"


def _read_columns(root: Path, name: str) -> Columns:
    file = _dataset_path(root, name)
    if not file.is_file():
        raise InputError(f"There is no file {name}. {suggest(name, dataset_files(root), 'files')}")
    rows = preview_rows(file)
    every = dict.fromkeys(column for row in rows for column in row.cells)
    if not (names := [each for each in every if names_in(braced(each)) == (each,)]):
        raise InputError(f"{shown(file)} has no header. Name its columns in its first line.")
    expected = next((each for each in _ANSWER_COLUMNS if each in names and len(names) > 1), None)
    inputs = [each for each in names if each != expected]
    longest = max(inputs, key=lambda each: sum(len(row.cells.get(each, "")) for row in rows))
    return Columns(len(rows), names, longest, expected, [x for x in every if x and x not in names])


def _dataset_path(root: Path, name: str) -> Path:
    return Path.home() / name[2:] if name.startswith("~/") else root / name


def _refuse_missing_file(root: Path, typed: str) -> None:
    """Refuses a misspelt file's name, which would otherwise be sent as the prompt's text."""
    if _PROMPT_FILE_NAME.fullmatch(typed) and not _is_a_file(root, typed):
        raise InputError(
            f"There is no file {typed}. Give its path from this folder, or type the prompt itself."
        )


def _is_a_file(root: Path, typed: str) -> bool:
    return os.path.isfile(root / typed)  # noqa: PTH113 (Path.is_file raises for a long text)
