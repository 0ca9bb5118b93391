"""Workbench's own files: a recording, and a run as `show --json` prints it."""

import json
from hashlib import sha256
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.importers.logs.record import CallRecord, Entry, Format, Related, table, tables, word
from workbench.steps.recording import read_recording
from workbench.wire.model import Json
from workbench.wire.table import DIALECTS, TURNS

_STEP = "workbench.step"
_ONLY_TURNS = (
    "This step holds only its conversation. Copy the runner, the address, the parameters and any "
    "images from the scenario that ran it."
)


def _unpacked(data: Json, file: Path) -> list[Json]:
    steps = tables(data.get("steps"))
    is_recording = data.keys() == {"format", "steps"} and type(data["format"]) is int
    is_run = data.keys() >= {"run", "batch", "arm"}
    if is_run and data.keys() & {"omitted", "only_step"}:
        raise InputError(
            f"{shown(file)} holds only a part of a run. Save it again with `--json --all`, and "
            "with no `--step` or `--page`.",
            file=file,
        )
    if not (steps and (is_recording or is_run)):
        return []
    text = json.dumps(data)
    if is_recording:
        steps = [
            vars(step) | {"tool_calls": list(map(vars, step.tool_calls))}
            for step in read_recording(text, file)
        ]
    # Runs of two investigations may have the same name.
    name = "recording" if is_recording else f"{data['batch']}/{data['run']}"
    trace = f"{name} {sha256(text.encode()).hexdigest()[:8]}"
    return [{_STEP: step, "trace": trace, "outcome": data.get("outcome")} for step in steps]


def _entries(item: Json) -> list[Entry] | None:
    if step := table(item.get(_STEP)):
        is_chat = word(step, "api") in (*DIALECTS, TURNS)
        return [Entry(is_chat, trace=word(item, "trace"))]
    is_shown = item.keys() >= {"run", "batch", "steps"} or item.keys() >= {
        "batch",
        "runs_held_back",
    }
    return [Entry()] if is_shown else None


def _record(item: Json, _: Related) -> CallRecord:
    step = table(item[_STEP])
    body = {"model": step.get("model")} | table(step.get("request"))
    record = CallRecord(body, dialect=DIALECTS.get(word(step, "api")))
    record.verbatim, record.scores = bool(record.dialect), {"outcome": item.get("outcome")}
    if not record.dialect:
        if body.keys() <= {"model", "system", "turns"}:
            record.guesses.append(_ONLY_TURNS)
        body["messages"] = list(map(_message, tables(body.pop("turns", None))))
    if not step.get("error"):
        record.response = _message({**step, "role": "assistant", "content": step.get("reply")})
    return record


def _message(turn: Json) -> Json:
    """A scenario's turn as a chat message, which has a provider's own fields beside the others."""
    calls = [call | table(call.get("extra")) for call in tables(turn.get("tool_calls"))]
    message = {key: turn[key] for key in ("role", "content", "tool_call_id") if key in turn}
    return message | table(turn.get("extra")) | {"tool_calls": calls}


FORMAT = Format(
    _entries,
    _record,
    advice="It has no step that is a chat. Give one run that has steps, as `workbench show R12 "
    "--json --all` prints it.",
    unpacked=_unpacked,
)
