"""Writes a run's steps as they happen, and reads them back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from decimal import Decimal
from itertools import groupby
from typing import Any

from workbench.scenario.scripts import own_program
from workbench.steps.embeddings import as_steps
from workbench.steps.step import Step, split_tool_calls
from workbench.store.database import Store, dollars
from workbench.store.grades import IS_CURRENT
from workbench.store.runs import StoredRun
from workbench.store.texts import SharedReader, SharedWriter
from workbench.wire.model import Json, ToolCall
from workbench.wire.table import TURNS, is_conversation

_DETAILS = (
    *("thinking", "model", "cut", "refused", "error", "tokens"),
    *("replayed", "differs"),
)


class StepWriter:
    """Writes the steps of one run. Call its methods inside a transaction."""

    def __init__(
        self, store: Store, run: int, hide: Callable[[Any], Any], common: Sequence[str]
    ) -> None:
        self._store, self._run, self._hide = store, run, hide
        self._shared = SharedWriter(store, hide, common)

    def start(self, api: str, request: Json) -> int:
        """Stores a step that has begun, and returns its id."""
        return self._store.execute(
            "INSERT INTO step (run, api, request) VALUES (?, ?, ?)",
            self._run,
            api,
            self._shared.write(request),
        )

    def charge_to(self, step_id: int, call: int) -> None:
        self._store.execute("UPDATE step SET call = ? WHERE id = ?", call, step_id)

    def end(self, step_id: int, step: Step) -> None:
        details = {key: getattr(step, key) for key in _DETAILS}
        details["tool_calls"] = [asdict(call) for call in step.tool_calls]
        self._store.execute(
            "UPDATE step SET seconds = ?, reply = ?, details = ?, response = ? WHERE id = ?",
            step.seconds,
            self._hide(step.reply),
            json.dumps(self._hide({key: value for key, value in details.items() if value})),
            step.response and self._shared.write(step.response),
            step_id,
        )

    def drop(self, step_id: int) -> None:
        self._store.execute("DELETE FROM step WHERE id = ?", step_id)


def of_run(store: Store, run: StoredRun) -> list[Step]:
    """A run's steps, in the order in which they started. A copy has those of its origin."""
    return as_steps(calls_of(store, run))


def calls_of(store: Store, run: StoredRun) -> list[Step]:
    """As `of_run`, with the run's embeddings between its steps."""
    if run.text_withheld:
        return []
    shared, steps = SharedReader(store), []
    rows = store.rows(
        "SELECT step.*, call.cost FROM step LEFT JOIN call ON call.id = step.call "
        "WHERE step.run = ? ORDER BY step.id",
        run.origin or run.id,
    )
    number = 0
    for row in rows:
        number += is_conversation(row["api"])
        details = json.loads(row["details"])
        details["tool_calls"] = _tool_calls_in(details)
        in_flight = row["call"] is not None and row["cost"] is None
        steps.append(
            Step(
                number,
                row["api"],
                shared.read(row["request"]),
                row["reply"],
                response=row["response"] and shared.read(row["response"]),
                cost=None if in_flight else dollars(row["cost"]),
                seconds=row["seconds"],
                **details,
            )
        )
    return steps or _implied_steps(run)


def ended_in(store: Store, run: int) -> tuple[int, int]:
    """How many steps the run has started, and ended. It changes whenever they do."""
    ((started, ended),) = store.rows("SELECT count(*), count(seconds) FROM step WHERE run = ?", run)
    return started, ended


def failed_runs(store: Store, batch: int, case: str, most: int) -> list[tuple[int, str]]:
    """The batch's runs that have steps and failed the case, each with the start of its reply."""
    rows = store.rows(
        "SELECT DISTINCT run.id, substr(run.reply, 1, 500) "
        "FROM grade JOIN run ON run.id = grade.run "
        f"WHERE grade.batch = ? AND case_name = ? AND outcome = 'fail' AND {IS_CURRENT} "
        "AND EXISTS (SELECT 1 FROM step WHERE step.run = coalesce(run.origin, run.id)) "
        "AND NOT held_back "
        "ORDER BY run.id LIMIT ?",
        batch,
        case,
        most,
    )
    return [(run, reply) for run, reply in rows]


def most_needed(store: Store, batch: int, arm: str, run: int | None = None) -> Decimal | None:
    """The most room under a cap that an ended run of the arm needed: its cost and a reservation.

    A program may ask for a far longer reply than it needs, and the gateway then lowers the limit.
    """
    ((needed,),) = store.rows(
        "SELECT max(cost + coalesce("
        "CAST(round(json_extract(details, '$.least_reserved') * 1e12) AS INTEGER), "
        "(SELECT max(reserved) FROM call WHERE call.run = run.id AND purpose = 'run'))) "
        f"FROM run WHERE {'id' if run else 'batch'} = ? AND arm = ? "
        "AND state IN ('replied', 'graded', 'failed', 'retried') "
        "AND EXISTS (SELECT 1 FROM step WHERE step.run = run.id AND call IS NOT NULL)",
        run or batch,
        arm,
    )
    return None if needed is None else dollars(needed)


def _implied_steps(run: StoredRun) -> list[Step]:
    """The steps of a run that stored none, worked out from its reply or its transcript."""
    settings, details = run.request["settings"], run.details
    unseen = own_program(settings) or settings.get("url") or settings.get("column")
    if details.get("steps") == 0 or unseen or run.state in ("running", "lost"):
        return []
    transcript = details.get("transcript", [])
    if any(entry["type"] == "tool_call" for entry in transcript):
        return _from_transcript(run, transcript)
    reply, calls = split_tool_calls(run.reply)
    if "steps" in details:  # Format 1 kept tool calls only as lines at the end of the reply.
        reply, calls = run.reply, _tool_calls_in(details)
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


def _tool_calls_in(details: Json) -> tuple[ToolCall, ...]:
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
