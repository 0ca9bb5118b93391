"""Writes a conversation as a new scenario or a new case. Nothing stays unless it loads."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import InputError, SetupError
from workbench.common.places import name_within, root_for
from workbench.common.text import one_line, shown
from workbench.common.validation import checked
from workbench.graders.text import TextSpec, check_text
from workbench.importers.logs.conversation import Conversation
from workbench.importers.logs.literal import TemplateEscaper
from workbench.importers.logs.record import Loss
from workbench.investigation.capture.own_prompt import file_holding
from workbench.investigation.record.providers import keys_to_reach
from workbench.runners import make_runner
from workbench.scenario.model import Case, Scenario
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.editing import add_case
from workbench.scenario.writing.new_files import NewFiles, case_file, free_case_name, free_path
from workbench.store.runs import StoredRun
from workbench.wire.model import Json
from workbench.wire.table import USUAL_API

# The grader of a case that has no rule yet. It gives no signal, so it passes no reply, and if the
# case has an example, the scenario refuses to run.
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

    @property
    def kind(self) -> str:
        return "regression" if self.good else "target"

    @property
    def grader(self) -> Json:
        return dict(self.rules or NO_RULE_YET)


@dataclass(frozen=True)
class Captured:
    """What a capture wrote, what it could not carry over, and what the user should do next."""

    scenario: Path
    case: str
    example: Path | None
    files: list[Path]
    not_carried: list[str]
    next: list[str]


def as_scenario(
    conversation: Conversation, wanted: Wanted, file: Path | None, cap: Decimal
) -> Captured:
    """Writes a new scenario whose one case replays the conversation."""
    name = wanted.name or "captured"
    file = new_scenario_path(file, name)
    escaper, files = TemplateEscaper(), NewFiles(file)
    system = system_for(files, conversation.system, escaper)
    case, example = _case(conversation, wanted, name, TemplateEscaper(escaper.vars), files)
    # One logged failure says little about how often it happens.
    head: Json = {"budget_usd": cap, "defect_rate": None if wanted.good else 0.05}
    head |= {**conversation.settings, "system": None, "vars": escaper.vars or None}
    steps = write_scenario(files, head, system, case) + _next_steps(file, wanted, example)
    lost = conversation.lost
    if isinstance(system, Path) and conversation.system != conversation.system.strip("\n"):
        lost.append(
            f"The system prompt is read from {shown(system)}, without newlines at its ends."
        )
    return Captured(file, name, example, list(files.planned), lost, steps)


def new_scenario_path(file: Path | None, name: str) -> Path:
    """Raises InputError if the file that the user named cannot be a new scenario."""
    file = file or free_path(Path.cwd(), name, ".toml")
    if file.exists() or file.suffix != ".toml":
        raise InputError(
            f"{shown(file)} is not a new .toml file. Choose another name, or add a case to a "
            "scenario with `--into`.",
            file=file,
        )
    return file


def system_for(files: NewFiles, logged: str, escaper: TemplateEscaper) -> Path | str:
    """The program's own file for a logged system prompt, or else the text of a copy."""
    return file_holding(logged, root_for(files.folder)) or escaper.for_file(logged)


def write_scenario(files: NewFiles, head: Json, system: Path | str, case: Json) -> list[str]:
    """Writes a scenario of one case, with its other files. Returns what it needs before it runs.

    The keys of `head` stand at the top, so that a case added later has them too.
    """
    access = keys_to_reach(root_for(files.file.parent), head)
    keys = head | access | {"params": head["params"] or None, "case": [case]}
    if isinstance(system, Path):
        keys["system"] = [files.path(system)]
    else:
        if system:
            keys["system"] = [files.add("prompts", files.file.stem, ".md", system + "\n")]
        keys["system_is_a_copy"] = True
    with files.saved(keys) as scenario:
        try:
            make_runner(scenario.arms["baseline"].settings)
        except SetupError as error:
            return [f"In {shown(files.file)}, {error}"]
    return []


def sent_to(base_url: str | None, conversation: Conversation) -> Conversation:
    """The conversation, to be replayed at this address in place of the logged one."""
    if not base_url:
        return conversation
    losses = [each for each in conversation.losses if each.kind != "address"]
    if "api-version" in (conversation.settings["base_url"] or "") and "?" not in base_url:
        losses.append(
            Loss("The logged URL has an `api-version`, and the one that you gave has none.")
        )
    settings = conversation.settings | {"base_url": base_url}
    return replace(conversation, settings=settings, losses=losses)


def as_case(
    conversation: Conversation, wanted: Wanted, scenario: Scenario, keys: Mapping[str, Any] = {}
) -> Captured:
    """Adds the conversation to a scenario as a case, with any further `keys`.

    The scenario's arms still decide the system prompt, the model and the parameters.
    """
    holder = case_file(scenario)
    name = wanted.name or free_case_name(scenario, "captured")
    taken, escaper = _names_in_systems(scenario), escaper_for(scenario)
    files = NewFiles(holder)
    case, example = _case(conversation, wanted, name, escaper, files)
    values = {key: value for key, value in keys.get("vars", {}).items() if key in taken}
    values |= case["vars"] or {}
    changed = add_case(scenario, {**case, **keys, "vars": values or None}, files.planned)
    lost = conversation.lost + _differences(conversation, changed, name)
    steps = _next_steps(holder, wanted, example)
    return Captured(scenario.file, name, example, [*files.planned, holder], lost, steps)


def escaper_for(scenario: Scenario) -> TemplateEscaper:
    """What keeps logged text from being read as a template in a new case of this scenario."""
    for_jinja = any(arm.settings.templates == "jinja" for arm in scenario.arms.values())
    return TemplateEscaper(_names_in_systems(scenario), for_jinja=for_jinja)


def _names_in_systems(scenario: Scenario) -> set[str]:
    return {name for arm in scenario.arms.values() for name in arm.templates.names_in(arm.system)}


def run_as_case(run: StoredRun, like: str, wanted: Wanted, scenario: Scenario) -> Captured:
    """Adds a stored run's input to a scenario as a case, with its reply as an example.

    `like` names the case that it was run for, which gives its variables and its fixture.
    """
    folder = case_file(scenario).parent
    # An image that was given as data has no file, so it is taken from its case.
    data = {
        str(x.path): x.data_url
        for case in scenario.cases
        for x in case.images
        if not x.is_a_file and str(x.path) in run.request["images"]
    }
    images = [data.get(x) or name_within(folder, Path(x)) for x in run.request["images"]]
    keys: Json = {"images": images or None}
    for case in scenario.cases:
        if case.name == like:
            fixture = case.overrides.get("fixture")
            _refuse_a_system_message(scenario, case)
            keys |= {
                "vars": as_vars(case.vars),
                "fixture": fixture and name_within(folder, fixture),
            }
    return as_case(Conversation(run.request["turns"], run.reply), wanted, scenario, keys)


def _refuse_a_system_message(scenario: Scenario, case: Case) -> None:
    """A case's own turns cannot hold the system message that a list of chat messages brought."""
    for name, arm in scenario.arms.items():
        of_the_arm = arm.templates.fill(arm.system, case.values(arm.settings))
        if scenario.request(name, case).system != of_the_arm:
            raise scenario.error(
                f"the chat messages of `{case.name}` hold a system message, which a new case "
                "would lose. Move it to a `system` file, or copy the case by hand."
            )


def _case(
    conversation: Conversation, wanted: Wanted, name: str, escaper: TemplateEscaper, files: NewFiles
) -> tuple[Json, Path | None]:
    """The case's table and its example. It plans the files of that example and of the images."""
    turns = [{**turn, "content": escaper.inline(turn["content"])} for turn in conversation.turns]
    prompt = turns.pop()["content"] if turns[-1]["role"] == "user" else None
    images = [
        files.add("images", f"{number} {name}", suffix, data)
        for number, (suffix, data) in enumerate(conversation.images, 1)
    ]
    grader, example = wanted.grader, None
    if conversation.reply.strip():
        example = files.add("examples", name, ".txt", conversation.reply.replace("\0", "\ufffd"))
        grader["should_pass" if wanted.good else "should_fail"] = [example]
        _check_rules_on_reply(wanted, conversation.reply)
    table = {
        "name": name,
        "kind": wanted.kind,
        "turns": turns or None,
        "prompt": prompt,
        "images": images or None,
        "vars": escaper.vars or None,
        "graders": [grader],
    }
    return table, files.folder / example if example else None


def _check_rules_on_reply(wanted: Wanted, reply: str) -> None:
    """Raises InputError if the rules pass the bad reply, or fail the good one."""
    if not wanted.rules:
        return
    spec = checked(TextSpec, wanted.rules, Path("the rule"))
    check = check_text(spec, reply, {}, limits.PATTERN_SECONDS)
    if check.outcome != ("pass" if wanted.good else "fail"):
        fault = f"fails the good reply ({check.detail})" if wanted.good else "passes the bad reply"
        raise InputError(
            f"The rule `{spec.label}` {fault}, so nothing was written. Give a rule that tells them "
            f"apart. The reply: {one_line(reply)}"
        )


def _differences(conversation: Conversation, scenario: Scenario, name: str) -> list[str]:
    """A sentence for each setting in which the scenario differs from the logged request."""
    if not conversation.settings:
        return []
    request = scenario.request("baseline", scenario.only([name]).cases[0])
    ours, theirs = request.settings.model_dump(), conversation.settings
    differ = []
    if request.system.strip("\n") != conversation.system.strip("\n"):
        differ.append("system")
    differ += [key for key in ("runner", "model", "max_tokens") if ours[key] != theirs[key]]
    if ours["runner"] == theirs["runner"] and ours["api"] != (theirs["api"] or USUAL_API):
        differ.append("api")
    for key in ours["params"] | theirs["params"]:
        if ours["params"].get(key) != theirs["params"].get(key):
            differ.append(f"params.{key}")
    return [f"The scenario's `{key}` is used, and it is not the logged one." for key in differ]


def _next_steps(holder: Path, wanted: Wanted, example: Path | None) -> list[str]:
    if example:
        return rule_to_write(holder, wanted, "the scenario refuses to run")
    no_example = "No reply was there to keep, so the grader has no example."
    return [*rule_to_write(holder, wanted), no_example]


def rule_to_write(
    holder: Path, wanted: Wanted, until: str = "the case gives no signal"
) -> list[str]:
    """What to do before running a case that has no rule yet. `holder` is the case's file."""
    if wanted.rules:
        return []
    return [
        f"In {shown(holder)}, replace the `name` and `command` of the grader `no rule yet` "
        f'with a rule, such as not_contains = "sorry". Until then, {until}.'
    ]
