"""The steps of a run that stored none, worked out from its reply or its transcript."""

from itertools import groupby
from typing import Any

from workbench.steps.step import Step, split_tool_calls
from workbench.store.runs import StoredRun
from workbench.wire.model import Json, ToolCall
from workbench.wire.table import TURNS


def implied_steps(run: StoredRun) -> list[Step]:
    settings, details = run.request["settings"], run.details
    if details.get("steps") == 0 or settings.get("command") or run.state in ("running", "lost"):
        return []
    transcript = details.get("transcript", [])
    if any(entry["type"] == "tool_call" for entry in transcript):
        return _from_transcript(run, transcript)
    reply, calls = split_tool_calls(run.reply)
    if "steps" in details:  # Format 1 kept tool calls only as lines at the end of the reply.
        reply, calls = run.reply, tool_calls_in(details)
        for call in calls[::-1]:
            reply = reply.removesuffix(call.line).removesuffix("\n")
    step = Step(
        1,
        TURNS,
        {key: run.request[key] for key in ("system", "turns")},
        reply,
        calls,
        _joined(transcript, "thinking"),
        model=run.model,
        cut=run.cut,
        refused=run.refused,
        error=run.error,
        tokens=details.get("tokens", {}),
        cost=run.cost,
        seconds=run.seconds or 0.0,
    )
    return [step]


def tool_calls_in(details: Json) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(**call) for call in details.get("tool_calls", ()))


def _from_transcript(run: StoredRun, transcript: list[Json]) -> list[Step]:
    """An agent that ran its own tools took a step between each two rounds of their results."""
    steps: list[Step] = []
    turns: list[Any] = list(run.request["turns"])
    for are_results, group in groupby(transcript, lambda entry: entry["type"] == "tool_result"):
        entries = list(group)
        if are_results:
            turns += [
                {"role": "tool", "content": entry["text"], "tool_call_id": entry.get("id")}
                for entry in entries
            ]
            continue
        calls = tuple(_tool_call(entry) for entry in entries if entry["type"] == "tool_call")
        request = {"system": run.request["system"], "turns": list(turns)}
        reply, thinking = _joined(entries, "text"), _joined(entries, "thinking")
        steps.append(Step(len(steps) + 1, TURNS, request, reply, calls, thinking, seconds=0.0))
        turns.append({"role": "assistant", "content": reply, "tool_calls": list(map(vars, calls))})
    return steps


def _tool_call(entry: Json) -> ToolCall:
    name, _, arguments = entry["text"].partition(" ")
    return ToolCall.parsed(name, arguments, entry.get("id", ""))


def _joined(entries: list[Json], kind: str) -> str:
    return "\n".join(entry["text"] for entry in entries if entry["type"] == kind)
