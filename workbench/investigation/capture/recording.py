"""Makes a recording of a logged trace, and a case that replays it up to one of its steps."""

from pathlib import Path

from workbench.common import limits
from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.log import Log, LoggedCall
from workbench.investigation.capture.case import Captured, Wanted, escaper_for, rule_to_write
from workbench.investigation.capture.from_step import TOOLS_RUN_AGAIN
from workbench.scenario.model import Scenario
from workbench.scenario.writing.editing import add_case
from workbench.scenario.writing.new_files import NewFiles, case_file, free_case_name, free_path
from workbench.steps.recording import SUFFIX, recording_text
from workbench.steps.step import Step
from workbench.wire.model import Turn
from workbench.wire.table import TURNS


def as_recording(log: Log, call: LoggedCall, file: Path | None, folder: Path) -> Path:
    """Writes the call's whole trace to a new file, by default under `folder`."""
    file = file or free_path(folder / "recordings", f"trace {call.trace}", SUFFIX)
    if file.exists() or not file.name.endswith(SUFFIX):
        raise InputError(f"{shown(file)} is not a new {SUFFIX} file. Choose another name.")
    with written({file: _text_of(_whole_trace(log, call), log)}):
        return file


def as_replayed_case(log: Log, live: LoggedCall, wanted: Wanted, scenario: Scenario) -> Captured:
    """Adds a case that gives the scenario's agent the trace's input, and is live from a step."""
    arms = scenario.arms.values()
    has_programs = all(getattr(arm.settings, "gateway", None) for arm in arms)
    if not (has_programs or all(arm.settings.tool for arm in arms)):
        raise scenario.error(
            "a recording answers an agent's calls, and this scenario runs no agent. Give its "
            "`command` a [gateway], or add a [[tool]]."
        )
    trace = _whole_trace(log, live)
    holder = case_file(scenario)
    files = NewFiles(holder)
    name = wanted.name or free_case_name(scenario, f"trace {live.trace} from step {live.step}")
    escaper = escaper_for(scenario)
    earlier, (prompt, *follow_ups) = _inputs(trace, log.where(live))
    lost = []
    if has_programs and (earlier or follow_ups):
        earlier, follow_ups = [], []
        lost.append("A program is given one prompt, so the user's other messages are left out.")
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
    add_case(scenario, case, files.planned)
    steps = [TOOLS_RUN_AGAIN, *rule_to_write(holder, wanted)]
    return Captured(scenario.file, name, None, [*files.planned, holder], lost, steps)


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
    if not said.answer:
        return Step(number, TURNS, request, model=model, error="No reply was logged.")
    reply, calls = said.answer.text, said.answer.tool_calls
    return Step(number, TURNS, request, reply, calls, model=model, seconds=0.0)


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
