"""Writes scenarios for the user. It makes new files or adds to the end of one, never rewrites."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from workbench.common.errors import InputError, SetupError
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.text import parse_toml, read_text, shown
from workbench.common.toml_writer import toml_lines
from workbench.investigation.actions import add_hypothesis, parse_usd
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.runners import make_runner
from workbench.scenario.layers import read_layers
from workbench.scenario.load import join_prompts, load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.settings import ChatKeys

Change = Literal["prompt", "model", "parameters", "fixture"]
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


def load_within(root: Path, name: str) -> Scenario:
    scenario = load_scenario(root / name)
    if scenario.root != root:
        raise scenario.error(f"it belongs to another investigation. Move it under {shown(root)}.")
    return scenario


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


def current_value(scenario: Scenario, change: Change) -> str:
    """Of the arm under test, as a person would type it."""
    settings = list(scenario.arms.values())[-1].settings
    if change == "prompt":
        return join_prompts([read_text(path) for path in settings.system])
    if change == "parameters":
        return ", ".join(toml_lines(settings.read_as(ChatKeys).params).splitlines())
    fixture = settings.fixture and name_within(scenario.root, settings.fixture)
    return (settings.model if change == "model" else fixture) or ""


def branch(parent: Scenario, change: Change, claim: str, value: str) -> Hypothesis:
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


def case_file(scenario: Scenario) -> Path:
    """The file that holds the scenario's cases, which may be one that it extends."""
    if scenario.file.suffix != ".toml":
        raise scenario.error("cases can be added only to a TOML scenario. Edit this one by hand.")
    return next(layer.path for layer in read_layers(scenario.file)[::-1] if layer.file.case)


def add_case(scenario: Scenario, case: Mapping[str, Any]) -> None:
    """Its paths are relative to `case_file`. The file is left as it was if the case is refused."""
    holder = case_file(scenario)
    before = holder.read_bytes()
    addition = f"\n\n[[case]]\n{toml_lines(case)}"[before.endswith(b"\n") :].encode()
    with holder.open("ab", buffering=0) as file:
        try:
            file.write(addition.replace(b"\n", b"\r\n") if b"\r\n" in before else addition)
            load_scenario(scenario.file)
        except (InputError, OSError):
            file.truncate(len(before))
            raise


def free_case_name(scenario: Scenario, words: str) -> str:
    taken = {name for case in scenario.cases for name in (case.name, case.group)}
    return next(name for name in _names(words) if name not in taken)


def free_path(folder: Path, words: str, suffix: str) -> Path:
    paths = (folder / f"{name}{suffix}" for name in _names(words))
    return next(path for path in paths if not path.exists() and path.name != NOTEBOOK)


@contextmanager
def written(files: Mapping[Path, str | bytes]) -> Iterator[None]:
    """Writes new files, and takes them away again if what follows refuses them."""
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(
                content.encode(errors="replace") if isinstance(content, str) else content
            )
        yield
    except (InputError, OSError):
        for path in files:
            path.unlink(missing_ok=True)
        raise


def _grader(rule: str, phrase: str) -> dict[str, object]:
    return {RULES[rule]: phrase, "ignore_case": True}


def _names(words: str) -> Iterator[str]:
    slug = "-".join(re.findall(r"\w+", words.lower())[:5])[:40] or "new"
    return (slug if number == 1 else f"{slug}-{number}" for number in count(1))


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
