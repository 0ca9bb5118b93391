"""Writes an investigation's first scenario, from the answers to the guided set-up."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.engine.budget import investigation_cap
from workbench.investigation.actions import parse_usd, top_up_investigation
from workbench.investigation.authoring.answers import (
    FIELDS,
    RULES,
    CaseAnswers,
    check_runnable,
    fields_in,
    grader_of,
)
from workbench.investigation.authoring.columns import Columns, read_columns
from workbench.investigation.authoring.offers import tokens_for_json
from workbench.investigation.authoring.own_code import OwnCode
from workbench.investigation.authoring.typed_values import parse_price, parse_whole
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.scenario.writing.new_files import NewFiles, free_path

_BROKEN = {
    "not_contains": "contain",
    "contains": "lack",
    "not_matches": "match the pattern",
    "matches": "do not match the pattern",
}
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
    own: OwnCode | None = None  # In place of a model.


@dataclass(frozen=True)
class FirstScenario:
    scenario: str  # Its file, from the investigation's folder.
    hypothesis: Hypothesis | None


def check_arm(root: Path, arm: ArmAnswers) -> Columns | None:
    """Refuses a first page that cannot work, and reads its dataset's columns. It leaves no file."""
    columns = read_columns(root, arm.dataset) if arm.dataset else None
    _refuse_missing_file(root, arm.system)
    text_of(root, arm.system)  # The second page reads it.
    # The system prompt may use a column, so it is checked with the second page.
    values = dict.fromkeys(columns.names, "a") if columns and arm.own else None
    trial = {"name": "trial", "prompt": "Hello.", "vars": values}
    files = NewFiles(free_path(root, "scenario", ".toml"))
    with files.saved({**_arm_keys(root, arm), "case": [trial]}) as scenario:
        check_runnable(scenario)
    files.file.unlink()
    return columns


def first_scenario(root: Path, arm: ArmAnswers, answers: CaseAnswers) -> FirstScenario:
    """Writes one arm and one case.

    A rule on one input claims a defect, which a test can settle, so it gets a hypothesis. Rows,
    and replies that have no rule yet, are there to be measured, and get none.
    """
    if not answers.prompt:
        raise InputError("The user prompt is empty. Type the message to send.")
    _refuse_missing_file(root, arm.system)
    _refuse_missing_file(root, answers.prompt)
    columns = read_columns(root, arm.dataset) if arm.dataset else None
    files = NewFiles(free_path(root, "scenario", ".toml"))
    system = [arm.system] if _is_a_file(root, arm.system) else None
    if arm.system and not system:
        system = [files.add("prompts", "system", ".md", arm.system + "\n")]
    in_a_file = _is_a_file(root, answers.prompt)
    grader = grader_of(answers, columns, text_of(root, answers.prompt))
    if columns and answers.rule == FIELDS and arm.max_tokens:
        needed = tokens_for_json(columns, fields_in(answers.text, columns))
        if parse_whole(arm.max_tokens) < needed:
            raise InputError(
                f"A right reply can take about {needed} tokens, so {arm.max_tokens} would cut its "
                "JSON short. Press escape, and raise Max tokens or leave it empty."
            )
    case = {
        "name": columns.file.stem if columns else "defect" if grader else "replies",
        "kind": "target",
        **(columns.keys(root) if columns else {}),
        "prompt_file" if in_a_file else "prompt": answers.prompt,
        "graders": [grader] if grader else None,
    }
    with files.saved({**_arm_keys(root, arm), "system": system, "case": [case]}) as scenario:
        check_runnable(scenario)
        cap = parse_usd(arm.cap)
        notebook.create(root, arm.question, cap)
        if cap and investigation_cap(notebook.read(root)).usd is None:  # It had a notebook.
            top_up_investigation(root, cap)
        claimed = add_hypothesis(_claim(answers), scenario) if grader and not columns else None
        return FirstScenario(name_within(root, scenario.file), claimed)


def text_of(root: Path, typed: str) -> str:
    """A prompt's text, whether it was typed or is in the file that was typed."""
    return read_text(root / typed) if _is_a_file(root, typed) else typed


def _arm_keys(root: Path, arm: ArmAnswers) -> dict[str, Any]:
    if arm.own:
        return {"budget_usd": parse_usd(arm.cap), **arm.own.keys(root, root)}
    return {
        "budget_usd": parse_usd(arm.cap),
        "runner": arm.runner,
        "model": arm.model or None,
        "base_url": arm.base_url or None,
        "price": parse_price(arm.price) if arm.price else None,
        "max_tokens": parse_whole(arm.max_tokens) if arm.max_tokens else None,
    }


def _claim(answers: CaseAnswers) -> str:
    if answers.rule in RULES:
        return f"Some replies {_BROKEN[RULES[answers.rule]]} “{answers.text}”"
    return "Some replies get the wrong answer"


def _refuse_missing_file(root: Path, typed: str) -> None:
    """Refuses a misspelt file's name, which would otherwise be sent as the prompt's text."""
    if _PROMPT_FILE_NAME.fullmatch(typed) and not _is_a_file(root, typed):
        raise InputError(
            f"There is no file {typed}. Give its path from this folder, or type the prompt itself."
        )


def _is_a_file(root: Path, typed: str) -> bool:
    return os.path.isfile(root / typed)  # noqa: PTH113 (Path.is_file raises for a long text)
