"""Makes a recording of a logged trace or a stored run, and a case that replays it up to a step."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.text import count, shown, well_formed
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.literal import TemplateEscaper
from workbench.importers.logs.log import Log, LoggedCall
from workbench.investigation.capture.case import Captured, Wanted, escaper_for, rule_to_write
from workbench.investigation.run_record import RunRecord
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.writing.editing import add_case, case_as_written, row_as_written
from workbench.scenario.writing.new_files import NewFiles, case_file, free_case_name, free_path
from workbench.steps.recording import SUFFIX, recording_text
from workbench.steps.step import Step
from workbench.wire.embeddings import EMBEDDINGS, only_text
from workbench.wire.model import Json, Turn
from workbench.wire.table import TURNS

TOOLS_RUN_AGAIN = (
    "Each run starts the agent afresh, so its own tools really run again, even in replayed steps."
)


def as_recording(log: Log, call: LoggedCall, file: Path | None, folder: Path) -> Path:
    """Writes the call's whole trace to a new file, by default under `folder`."""
    file = file or free_path(folder / "recordings", f"trace {call.trace}", SUFFIX)
    if file.exists() or not file.name.endswith(SUFFIX):
        raise InputError(
            f"{shown(file)} is not a new {SUFFIX} file. Choose another name.", file=file
        )
    with written({file: _text_of(_whole_trace(log, call), log)}):
        return file


def runs_an_agent(scenario: Scenario) -> bool:
    """Whether its runs make several calls, which a recording can answer."""
    return _has_programs(scenario) or all(arm.settings.tool for arm in scenario.arms.values())


def _has_programs(scenario: Scenario) -> bool:
    return all(getattr(arm.settings, "gateway", None) for arm in scenario.arms.values())


def as_replayed_case(log: Log, live: LoggedCall, wanted: Wanted, scenario: Scenario) -> Captured:
    """Adds a case that gives the scenario's agent the trace's input, and is live from a step."""
    if not runs_an_agent(scenario):
        raise scenario.error(
            "a recording answers an agent's calls, and this scenario runs no agent. Give its "
            "`command` a [gateway], or add a [[tool]]."
        )
    files = NewFiles(case_file(scenario))
    case, made = replayed_case(log, live, wanted, files, scenario)
    add_case(scenario, case, files.planned)
    return replace(made, scenario=scenario.file)


def replayed_case(
    log: Log,
    live: LoggedCall,
    wanted: Wanted,
    files: NewFiles,
    scenario: Scenario | None,
    given: str = "",
) -> tuple[Json, Captured]:
    """The table of such a case, whose recording it plans. With no scenario, it is a program's.

    `given` is the program's own input, if that is known.
    """
    trace, holder = _whole_trace(log, live), files.file
    name = wanted.name or free_case_name(scenario, f"trace {live.trace} from step {live.step}")
    escaper = escaper_for(scenario) if scenario else TemplateEscaper()
    is_a_program = not scenario or _has_programs(scenario)
    earlier, (prompt, *follow_ups) = _inputs(trace, log.where(live))
    lost = []
    if is_a_program and (earlier or follow_ups):
        earlier, follow_ups = [], []
        lost.append("A program is given one prompt, so the user's other messages are left out.")
    to_check = []
    if given:
        prompt = given
    elif is_a_program:
        prompt, source = _programs_input(trace[0], prompt)
        to_check.append(
            f"A log lacks the program's own input, so the case's `prompt` is {source}. If the "
            "program was given something else, write that there."
        )
    if trace[0].images:
        lost.append("The images in the user's message are left out.")
    case = {
        "name": name,
        "kind": wanted.kind,
        "turns": [{**x, "content": escaper.inline(x["content"])} for x in earlier] or None,
        "prompt": escaper.inline(prompt),
        "follow_ups": list(map(escaper.inline, follow_ups)) or None,
        "vars": escaper.vars or None,
        "recording": files.add("recordings", name, SUFFIX, _text_of(trace, log)),
        "live_from": live.step,
        "graders": [wanted.grader],
    }
    steps = [TOOLS_RUN_AGAIN, *to_check, *rule_to_write(holder, wanted)]
    return case, Captured(holder, name, None, [*files.planned, holder], lost, steps)


def _whole_trace(log: Log, call: LoggedCall) -> list[Conversation]:
    """Raises InputError unless every request is whole, and every reply but the last is there."""
    if call.steps > limits.STEPS:
        raise InputError(
            f"{log.name}: trace {call.trace} has more than the limit of {limits.STEPS:,} steps. "
            "Capture one of them as a case instead."
        )
    trace = []
    for step in log.trace_of(call):
        said = conversation_in(log, step)
        gaps = [loss.what for loss in said.losses if loss.kind == "gap"]
        if not said.answer and step.step < max(call.step, 2):
            gaps.append("It has no reply to replay.")
        if gaps:
            raise InputError(
                f"{log.where(step)} cannot be part of a recording. {gaps[0]} Capture one step as "
                "a case instead."
            )
        trace.append(said)
    return trace


def _text_of(trace: list[Conversation], log: Log) -> str:
    text = recording_text([_step(number, said) for number, said in enumerate(trace, 1)])
    if len(text.encode()) > limits.FILE_BYTES:
        raise InputError(
            f"{log.name}: the recording would pass the limit of {limits.FILE_BYTES:,} bytes. "
            "Capture one step as a case instead."
        )
    return text


def _step(number: int, said: Conversation) -> Step:
    # So that it matches what the program will ask.
    turns = [message for turn in said.turns for message in said.dialect.as_messages(turn)]
    request = {"system": said.system, "turns": turns, **said.settings["params"]}
    model = said.settings["model"]
    embeddings = tuple(
        Step(number - 1, EMBEDDINGS.name, asked, response=got, seconds=0.0)
        for asked, got in said.embeddings
    )
    step = Step(number, TURNS, request, model=model, embeddings=embeddings)
    if not said.answer:
        return replace(step, error="No reply was logged.")
    return replace(step, reply=said.answer.text, tool_calls=said.answer.tool_calls, seconds=0.0)


def _programs_input(first: Conversation, message: str) -> tuple[str, str]:
    """What a program was probably given, and where that was found.

    One that retrieves embeds its input, and then sends it with the passages that it found.
    """
    for asked, _ in first.embeddings:
        if (text := only_text(asked)) and text in message:
            return text, "the text that the program embedded first"
    return message, "the first message that the program sent"


def _inputs(trace: list[Conversation], where: str) -> tuple[list[Turn], list[str]]:
    """The turns before the trace began, and the user's messages from then on."""
    opening = trace[0].turns
    if opening[-1]["role"] != "user":
        raise InputError(
            f"{where}: its trace does not start with a user's message, so a run cannot. Export the "
            "whole trace, or capture one step as a case."
        )
    longest = max((x.turns for x in trace if x.turns[: len(opening)] == opening), key=len)
    said = [x["content"] for x in longest[len(opening) - 1 :] if x["role"] == "user"]
    return opening[:-1], said


def case_from_step(
    root: Path,
    record: RunRecord,
    step: int,
    wanted: Wanted,
    output: Path | None = None,
    into: Path | None = None,
) -> Captured:
    """Writes the recording, and the case: `into` a scenario, or in a new one of its own.

    A new one extends the run's scenario, whose findings a further case would make stale.
    """
    _check_step(record, step)
    parent = load_scenario(root / record.batch.file)
    target = load_scenario(into) if into else None
    folder = case_file(parent).parent  # The paths in the case start from here.
    words = f"R{record.run.id} from step {step}"
    name = wanted.name or free_case_name(target or parent, words)
    file = case_file(target) if target else (output or free_path(folder, name, ".toml")).resolve()
    if file.parent != folder or not (target or (file.suffix == ".toml" and not file.exists())):
        what = "a scenario whose cases lie" if target else "a new .toml file"
        raise InputError(f"{shown(file)} will not do. Name {what} in {shown(folder)}.", file=file)
    files = NewFiles(file)
    text = well_formed(recording_text(record.steps))  # A step keeps what the program sent.
    recording = files.add("recordings", f"R{record.run.id}", SUFFIX, text)
    case = _case_like(record, parent, wanted)
    case |= {"name": name, "recording": recording, "live_from": step}
    new = [folder / recording, file]
    made = Captured(target.file if target else file, name, None, new, [], [TOOLS_RUN_AGAIN])
    if target:
        add_case(target, case, files.planned)
        return made
    with files.saved({"extends": files.path(parent.file), "case": [case]}):
        return made


def _check_step(record: RunRecord, step: int) -> None:
    if not record.progress[0] and not (record.run.origin and record.steps):
        raise InputError(
            f"{record.name} has no recorded steps. A run has them if it goes through a [gateway], "
            "or has a [[tool]] or `follow_ups`."
        )
    if not 1 <= step <= len(record.steps) + 1:
        raise InputError(
            f"{record.name} has {count(len(record.steps), 'step')}. Choose the first that is to be "
            f"live, from 1 to {len(record.steps)}."
        )


def _case_like(record: RunRecord, scenario: Scenario, wanted: Wanted) -> dict[str, Any]:
    """The case that the run was made for, or else the first of them that it failed."""
    failed = [grade.case for grade in record.grades if grade.outcome == "fail"]
    name = (failed or record.cases)[0]
    if record.row and record.run.row is not None:
        name = f"{name}/{record.row.name}"
    (case,) = scenario.only([name]).cases
    table = case_as_written(scenario, case.written_name)
    if case.row:
        table = row_as_written(scenario, case) | {"min_effect": None, "max_drop": None}
    if wanted.kind != table.get("kind", "regression"):  # Its margin is for the other kind.
        table |= {"min_effect": None, "max_drop": None}
    return (
        table | {"kind": wanted.kind} | ({"graders": [dict(wanted.rules)]} if wanted.rules else {})
    )
