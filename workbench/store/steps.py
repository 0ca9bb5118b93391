"""Writes a run's steps as they happen, and reads them back."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from decimal import Decimal
from typing import Any

from workbench.steps.step import Step
from workbench.store.database import Store, dollars
from workbench.store.implied_steps import implied_steps, tool_calls_in
from workbench.store.runs import IS_CURRENT, StoredRun
from workbench.store.shared_json import SharedReader, SharedWriter
from workbench.wire.model import Json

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
        """Returns the step's id."""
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
    shared, steps = SharedReader(store), []
    rows = store.rows(
        "SELECT step.*, call.cost FROM step LEFT JOIN call ON call.id = step.call "
        "WHERE step.run = ? ORDER BY step.id",
        run.origin or run.id,
    )
    for number, row in enumerate(rows, 1):
        details = json.loads(row["details"])
        details["tool_calls"] = tool_calls_in(details)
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
    return steps or implied_steps(run)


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
        "ORDER BY run.id LIMIT ?",
        batch,
        case,
        most,
    )
    return [(run, reply) for run, reply in rows]


def most_needed(store: Store, batch: int, arm: str, run: int | None = None) -> Decimal | None:
    """The most room under a cap that an ended run of the arm took: its cost and a reservation."""
    ((needed,),) = store.rows(
        "SELECT max(cost + (SELECT max(reserved) FROM call WHERE call.run = run.id "
        f"AND purpose = 'run')) FROM run WHERE {'id' if run else 'batch'} = ? AND arm = ? "
        "AND state IN ('replied', 'graded', 'failed', 'retried') "
        "AND EXISTS (SELECT 1 FROM step WHERE step.run = run.id AND call IS NOT NULL)",
        run or batch,
        arm,
    )
    return None if needed is None else dollars(needed)
