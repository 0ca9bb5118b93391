"""Writes a conversation as a new scenario or a new case. Nothing stays unless it loads."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, SetupError
from workbench.common.places import name_within
from workbench.common.text import one_line, shown
from workbench.common.toml_writer import toml_lines
from workbench.common.validation import checked
from workbench.graders.text import TextGrader
from workbench.importers.logs.conversation import Conversation
from workbench.importers.logs.literal import Literal
from workbench.importers.logs.log import Json
from workbench.investigation import authoring
from workbench.runners import make_runner
from workbench.scenario.graders import GraderSpec
from workbench.scenario.load import load_scenario
from workbench.scenario.model import PLACEHOLDER, Scenario
from workbench.scenario.settings import HttpSettings
from workbench.store.runs import StoredRun

# It gives no signal, so no reply passes by it, and with an example no batch starts.
NO_RULE_YET = {
    "name": "no rule yet",
    "command": "echo 'Replace this command with a rule, such as not_contains.'; exit 77",
}


@dataclass(frozen=True)
class Wanted:
    """What the user says about the new case."""

    name: str = ""
    rules: Mapping[str, Any] = field(default_factory=dict)  # The keys of a text grader.
    good: bool = False  # The reply is one to keep, not a failure.


@dataclass(frozen=True)
class Captured:
    scenario: Path
    case: str
    example: Path | None
    files: list[Path]
    not_carried: list[str]
    next: list[str]


def as_scenario(said: Conversation, wanted: Wanted, file: Path | None, cap: Decimal) -> Captured:
    name = wanted.name or "captured"
    file = file or authoring.free_path(Path.cwd(), name, ".toml")
    if file.exists() or file.suffix != ".toml":
        raise InputError(
            f"{shown(file)} is not a new .toml file. Choose another name, or add a case to a "
            "scenario with `--into`."
        )
    literal, files = Literal(), _Files(file.parent)
    system = None
    if said.system:
        system = [files.add("prompts", file.stem, ".md", literal.for_file(said.system) + "\n")]
    # At the top, so that a case added later has them too.
    head = {"budget_usd": cap, **said.settings, "system": system, "vars": literal.vars or None}
    params = head.pop("params")
    case = _case(said, wanted, name, Literal(literal.vars), files)
    tables = [toml_lines(head), f"[params]\n{toml_lines(params)}" if params else ""]
    files.new[file] = "\n".join(filter(None, [*tables, f"[[case]]\n{toml_lines(case)}"]))
    with authoring.written(files.new):
        scenario = load_scenario(file)
    steps = _next_steps(file, file, name, wanted, files)
    try:
        make_runner(scenario.arms["baseline"].settings)
    except SetupError as error:
        steps.insert(0, f"In {shown(file)}, {error}")
    return Captured(file, name, files.example, list(files.new), said.lost, steps)


def as_case(
    said: Conversation, wanted: Wanted, scenario: Scenario, keys: Mapping[str, Any] = {}
) -> Captured:
    """The scenario's arms still decide the system prompt, the model and the parameters."""
    holder = authoring.case_file(scenario)
    name = wanted.name or authoring.free_case_name(scenario, "captured")
    taken = {each for arm in scenario.arms.values() for each in PLACEHOLDER.findall(arm.system)}
    files = _Files(holder.parent)
    case = _case(said, wanted, name, Literal(taken), files)
    values = {key: value for key, value in keys.get("vars", {}).items() if key in taken}
    with authoring.written(files.new):
        authoring.add_case(scenario, case | {**keys, "vars": values | (case["vars"] or {}) or None})
    lost = said.lost + _differences(said, load_scenario(scenario.file), name)
    steps = _next_steps(scenario.file, holder, name, wanted, files)
    return Captured(scenario.file, name, files.example, [*files.new, holder], lost, steps)


def run_as_case(run: StoredRun, like: str, wanted: Wanted, scenario: Scenario) -> Captured:
    """`like` is the case that it was run for, which gives its variables and its fixture."""
    folder = authoring.case_file(scenario).parent
    keys: Json = {"images": [name_within(folder, Path(x)) for x in run.request["images"]] or None}
    for case in (case for case in scenario.cases if case.name == like):
        fixture = case.overrides.get("fixture")
        keys |= {"vars": case.vars, "fixture": fixture and name_within(folder, fixture)}
    return as_case(Conversation(run.request["turns"], run.reply), wanted, scenario, keys)


class _Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.new: dict[Path, str | bytes] = {}
        self.example: Path | None = None

    def add(self, within: str, words: str, suffix: str, content: str | bytes) -> str:
        path = authoring.free_path(self.folder / within, words, suffix)
        self.new[path] = content
        return name_within(self.folder, path)


def _case(said: Conversation, wanted: Wanted, name: str, literal: Literal, files: _Files) -> Json:
    turns = [{**turn, "content": literal.inline(turn["content"])} for turn in said.turns]
    prompt = turns.pop()["content"] if turns[-1]["role"] == "user" else None
    images = [
        files.add("images", f"{number} {name}", suffix, data)
        for number, (suffix, data) in enumerate(said.images, 1)
    ]
    grader = dict(wanted.rules or NO_RULE_YET)
    if said.reply.strip():
        example = files.add("examples", name, ".txt", said.reply.replace("\0", "\ufffd"))
        grader["should_pass" if wanted.good else "should_fail"] = [example]
        files.example = files.folder / example
        _refuse_blind_rules(wanted, said.reply)
    return {
        "name": name,
        "kind": "regression" if wanted.good else "target",
        "turns": turns or None,
        "prompt": prompt,
        "images": images or None,
        "vars": literal.vars or None,
        "graders": [grader],
    }


def _refuse_blind_rules(wanted: Wanted, reply: str) -> None:
    if not wanted.rules:
        return
    spec = checked(GraderSpec, wanted.rules, Path("the rule"))
    check = TextGrader(spec).check(reply)
    if check.outcome != ("pass" if wanted.good else "fail"):
        fault = f"fails the good reply ({check.detail})" if wanted.good else "passes the bad reply"
        raise InputError(
            f"The rule `{spec.label}` {fault}, so nothing was written. Give a rule that tells them "
            f"apart. The reply: {one_line(reply)}"
        )


def _differences(said: Conversation, scenario: Scenario, name: str) -> list[str]:
    if not said.settings:
        return []
    request = scenario.request("baseline", scenario.only([name]).cases[0])
    ours, theirs = request.settings.read_as(HttpSettings).model_dump(), said.settings
    differ = ["system"] * (request.system.strip("\n") != said.system.strip("\n"))
    differ += [key for key in ("runner", "model", "max_tokens") if ours[key] != theirs[key]]
    params = ours["params"], theirs["params"]
    differ += [f"params.{k}" for k in params[0] | params[1] if params[0].get(k) != params[1].get(k)]
    return [f"The scenario's `{key}` is used, and it is not the logged one." for key in differ]


def _next_steps(file: Path, holder: Path, name: str, wanted: Wanted, files: _Files) -> list[str]:
    steps = [f"Run `{shlex.join(['workbench', 'measure', shown(file), '--case', name])}`."]
    if not files.example:
        steps.insert(0, "No reply was there to keep, so the grader has no example.")
    if not wanted.rules:
        until = "the scenario refuses to run" if files.example else "the case gives no signal"
        steps.insert(
            0,
            f"In {shown(holder)}, replace the `name` and `command` of the grader `no rule yet` "
            f'with a rule, such as not_contains = "sorry". Until then, {until}.',
        )
    return steps
