"""How faithful a batch's replays were, and which tools' results its gateways replaced."""

import json
from collections import Counter
from typing import NamedTuple

from workbench.evidence.design import Design
from workbench.steps.unheard import Unheard
from workbench.store.database import Store

_GRADED = "FROM run WHERE batch = ? AND state = 'graded'"


class ToolsCalled(NamedTuple):
    replayed: set[str]
    live: set[str]  # By a case that never replays the tool, so that all its results are fresh.


def unmatched(store: Store, batch: int) -> Counter[str]:
    """How many runs could not be matched to their recording, by the reason."""
    rows = store.rows(
        f"SELECT json_extract(details, '$.unmatched') AS why, count(*) AS runs {_GRADED} "
        "AND why IS NOT NULL GROUP BY why",
        batch,
    )
    return Counter({row["why"]: row["runs"] for row in rows})


def has_arm_never_matched(store: Store, batch: int) -> bool:
    """Whether every graded run of some arm could not be matched."""
    return bool(
        store.rows(
            f"SELECT 1 {_GRADED} GROUP BY arm "
            "HAVING count(*) = count(json_extract(details, '$.unmatched'))",
            batch,
        )
    )


def is_never_matched(store: Store, batch: int, arm: str, input_: str) -> bool:
    """Whether the arm has graded runs on that input, and none of them could be matched."""
    ((graded, lost),) = store.rows(
        f"SELECT count(*), count(json_extract(details, '$.unmatched')) {_GRADED} AND arm = ? "
        "AND input = ?",
        batch,
        arm,
        input_,
    )
    return bool(0 < graded == lost)


def unheard(store: Store, batch: int, arm: str, input_: str) -> list[Unheard]:
    """What an arm's runs on one input put to their recording."""
    rows = store.rows(
        f"SELECT json_extract(details, '$.unheard') AS notes, count(*) {_GRADED} AND arm = ? "
        "AND input = ? AND notes IS NOT NULL AND json_extract(details, '$.unmatched') IS NULL "
        "GROUP BY notes",
        batch,
        arm,
        input_,
    )
    return [each for notes, alike in rows for each in [Unheard(**json.loads(notes))] * alike]


def tools_called(store: Store, batch: int, design: Design) -> ToolsCalled:
    """The tools that the runs of the cases with a promise called, by whether that was replayed."""
    rows = store.rows(
        "SELECT run.input, json_extract(made.value, '$.name') AS tool, "
        "max(json_extract(step.details, '$.replayed')) "
        "FROM run JOIN step ON step.run = coalesce(run.origin, run.id), "
        "json_each(step.details, '$.tool_calls') AS made "
        "WHERE run.batch = ? AND run.state = 'graded' GROUP BY run.input, tool",
        batch,
    )
    inputs = {case.input for case in design.cases if case.kind != "compare"}
    found = [(tool, replayed) for input_, tool, replayed in rows if input_ in inputs]
    return ToolsCalled({x for x, was in found if was}, {x for x, was in found if not was})


def one_run_of_each_input(store: Store, batch: int, arm: str, most: int) -> list[int]:
    asked = f"SELECT min(id) {_GRADED} AND arm = ? GROUP BY input LIMIT ?"
    return [run for (run,) in store.rows(asked, batch, arm, most)]


def first_unmatched(store: Store, batch: int) -> int | None:
    asked = f"SELECT min(id) {_GRADED} AND json_extract(details, '$.unmatched') IS NOT NULL"
    ((run,),) = store.rows(asked, batch)
    return int(run) if run else None


def dropped_thinking(store: Store, batch: int) -> bool:
    asked = f"SELECT 1 {_GRADED} AND json_extract(details, '$.dropped_thinking') LIMIT 1"
    return bool(store.rows(asked, batch))


def results_never_replaced(store: Store, batch: int, arm: str) -> list[str]:
    """The tools in the arm's `tool_results` whose result the model was sent in none of its runs."""
    rows = store.rows(
        f"SELECT DISTINCT json_extract(details, '$.results_not_replaced') {_GRADED} AND arm = ?",
        batch,
        arm,
    )
    missed = [set(json.loads(tools or "[]")) for (tools,) in rows]
    return sorted(set.intersection(*missed)) if missed else []
