"""Adds a grader or a case to a scenario, from a person's answers."""

from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, suggest
from workbench.common.places import name_within
from workbench.evidence.design import BASELINE
from workbench.investigation.authoring.answers import RULES, text_grader
from workbench.investigation.authoring.first_scenario import NO_RULE, dataset_files
from workbench.investigation.authoring.typed_values import parse_whole
from workbench.scenario.model import Scenario
from workbench.scenario.writing.editing import add_case, case_as_written, edit, in_case
from workbench.scenario.writing.new_files import case_file, free_case_name

_EQUALS, _LENGTH, _JSON = "equals", "is at most this many characters", "is JSON"
_RUBRIC = "meets this rubric, judged by the baseline's model"
_OF_A_JUDGE = {"runner", "model", "base_url", "api_key_env", "price", "api"}
GRADERS = (*RULES, _EQUALS, _LENGTH, _JSON, _RUBRIC)


def add_grader_to(scenario: Scenario, case: str, choice: str, text: str) -> str:
    """Gives a case one more grader, which its runs must pass as well. Returns the case's name."""
    grader, had = _grader(scenario, choice, text), case_as_written(scenario, case).get("graders")
    if had:
        edit(scenario, [(in_case(scenario, case, "graders", len(had)), grader)])
    else:
        edit(scenario, [(in_case(scenario, case, "graders"), [grader])])
    return case


def add_new_case(
    scenario: Scenario, name: str, kind: str, dataset: str, prompt: str, choice: str, text: str
) -> str:
    """Adds a case on an input or a dataset of its own. Returns its name."""
    if choice == NO_RULE and text:
        raise InputError(f"No rule is chosen for “{text}”. Choose one, or clear it.")
    name = name or free_case_name(scenario, Path(dataset).stem or prompt)
    case = {
        "name": name,
        "kind": kind,
        "dataset": _dataset(scenario, dataset) if dataset else None,
        "prompt": prompt or None,
        "graders": None if choice == NO_RULE else [_grader(scenario, choice, text)],
    }
    add_case(scenario, case)
    return name


def _dataset(scenario: Scenario, typed: str) -> str:
    if not (scenario.root / typed).is_file():
        hint = suggest(typed, dataset_files(scenario.root), "files")
        raise InputError(f"There is no file {typed}. {hint}")
    return name_within(case_file(scenario).parent, scenario.root / typed)


def _grader(scenario: Scenario, choice: str, text: str) -> dict[str, Any]:
    if choice == _JSON:
        if text:
            raise InputError(f"“{_JSON}” takes no text. Clear it.")
        return {"is_json": True}
    if not text:
        raise InputError("The rule has nothing to look for. Type it.")
    if choice == _EQUALS:
        return {"equals": text, "ignore_case": True}
    if choice == _LENGTH:
        return {"max_length": parse_whole(text)}
    if choice == _RUBRIC:
        model = scenario.arms[BASELINE].settings.model_keys
        keys = model.model_dump(include=_OF_A_JUDGE, exclude_defaults=True)
        return {"name": free_case_name(scenario, text), "rubric": text, **keys}
    return text_grader(choice, text)
