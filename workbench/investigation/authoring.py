"""Writes scenarios from a person's answers: a first one, a branch of one, or a new rule."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from workbench.common.errors import InputError, SetupError
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import parse_toml, read_text
from workbench.common.toml_writer import toml_lines
from workbench.investigation.actions import parse_usd
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.hypotheses import add_hypothesis
from workbench.runners import make_runner
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario, join_prompts
from workbench.scenario.settings import ChatKeys
from workbench.scenario.writing import add_case, case_file, free_case_name, free_path, written

Varied = Literal["prompt", "model", "parameters", "fixture"]
RULES = {
    "does not contain": "not_contains",
    "contains": "contains",
    "does not match the pattern": "not_matches",
    "matches the pattern": "matches",
}
_BROKEN = {
    "not_contains": "contain",
    "contains": "lack",
    "not_matches": "match the pattern",
    "matches": "do not match the pattern",
}
_OTHER_FILES = {NOTEBOOK, "pyproject.toml", "Cargo.toml", "ruff.toml"}


@dataclass(frozen=True)
class Answers:
    question: str
    runner: str
    model: str
    base_url: str
    price: str
    system: str
    prompt: str
    rule: str
    phrase: str
    cap: str


def scenario_files(root: Path) -> list[str]:
    files = [*root.glob("*.toml"), *root.glob("[!.]*/*.toml")]
    return sorted(name_within(root, file) for file in files if file.name not in _OTHER_FILES)


def first_scenario(root: Path, answers: Answers) -> Hypothesis:
    """One arm, and the hypothesis that it shows the defect."""
    if not (answers.prompt and answers.phrase):
        raise InputError("Give a user prompt, and the text that tells a good reply from a bad one.")
    file, files = free_path(root, "scenario", ".toml"), {}
    system = (
        [answers.system] if len(answers.system) < 200 and (root / answers.system).is_file() else []
    )
    if answers.system and not system:
        files[prompt := free_path(root / "prompts", "system", ".md")] = answers.system + "\n"
        system = [name_within(root, prompt)]
    prices = [parse_usd(each) for each in answers.price.replace(",", " ").split()]
    head = {
        "budget_usd": parse_usd(answers.cap),
        "runner": answers.runner,
        "model": answers.model or None,
        "base_url": answers.base_url or None,
        "price": dict(zip(("input", "output"), prices, strict=False)) or None,
        "system": system or None,
    }
    case = {"name": "defect", "kind": "target", "prompt": answers.prompt}
    case_lines = toml_lines({**case, "graders": [_grader(answers.rule, answers.phrase)]})
    with written({**files, file: f"{toml_lines(head)}\n[[case]]\n{case_lines}"}):
        _runnable(file)
        notebook.create(root, answers.question)
        claim = f"Some replies {_BROKEN[RULES[answers.rule]]} “{answers.phrase}”"
        return add_hypothesis(claim, load_scenario(file))


def current_value(scenario: Scenario, change: Varied) -> str:
    """Of the arm under test, as a person would type it."""
    settings = list(scenario.arms.values())[-1].settings
    if change == "prompt":
        return join_prompts([read_text(path) for path in settings.system])
    if change == "parameters":
        return ", ".join(toml_lines(settings.read_as(ChatKeys).params).splitlines())
    fixture = settings.fixture and name_within(scenario.root, settings.fixture)
    return (settings.model if change == "model" else fixture) or ""


def branch(parent: Scenario, change: Varied, claim: str, value: str) -> Hypothesis:
    """A small file that extends `parent`, with the change in its proposed arm."""
    if value.strip() == current_value(parent, change).strip():
        raise InputError(f"The {change} is as it was, so there would be nothing to test.")
    if parent.file.suffix != ".toml":
        raise parent.error("only a TOML scenario can be extended. Copy the file and edit the copy.")
    folder, files = parent.file.parent, {}
    file = free_path(folder, claim, ".toml")
    proposed: dict[str, Any] = {"model": value.strip()}
    if change == "prompt":
        files[prompt := free_path(folder / "prompts", file.stem, ".md")] = value.rstrip() + "\n"
        proposed = {"system": [name_within(folder, prompt)]}
    elif change == "parameters":
        proposed = {"params": _parameters(value)}
    elif change == "fixture":
        proposed = {"fixture": name_within(folder, parent.root / value.strip())}
    files[file] = f"{toml_lines({'extends': parent.file.name})}\n[proposed]\n{toml_lines(proposed)}"
    with written(files):
        return add_hypothesis(claim, _runnable(file))


def add_rule(scenario: Scenario, like: str, rule: str, phrase: str, kind: str) -> str:
    """A new case on the same input as the case `like`, so that it can grade the stored runs."""
    if not phrase:
        raise InputError("The phrase is empty. Type the words to look for.")
    (original,) = scenario.only([like]).cases
    holder = case_file(scenario)
    tables = parse_toml(read_text(holder), holder)["case"]
    table = next(each for each in tables if each["name"] == (original.group or original.name))
    name = free_case_name(scenario, ("no " if rule.startswith("does not") else "") + phrase)
    add_case(scenario, {**table, "name": name, "kind": kind, "graders": [_grader(rule, phrase)]})
    return name


def _grader(rule: str, phrase: str) -> dict[str, object]:
    return {RULES[rule]: phrase, "ignore_case": True}


def _parameters(typed: str) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(f"params = {{ {typed} }}")["params"])
    except ValueError:
        raise InputError("Write the parameters like this: temperature = 0.2, top_p = 0.9") from None


def _runnable(file: Path) -> Scenario:
    scenario = load_scenario(file)
    try:
        for arm in scenario.arms.values():
            make_runner(arm.settings)
    except SetupError as error:
        raise scenario.error(str(error)) from None
    return scenario
