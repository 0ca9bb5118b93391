"""How faithful a batch's replays were, and which tools' results its gateways replaced."""

import json
from collections import Counter

from workbench.steps.unheard import Unheard
from workbench.store.database import Store

_GRADED = "FROM run WHERE batch = ? AND state = 'graded'"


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
    """What an arm's runs on one input put to their recording. Runs that are alike count once."""
    rows = store.rows(
        f"SELECT DISTINCT json_extract(details, '$.unheard') AS notes {_GRADED} AND arm = ? "
        "AND input = ? AND notes IS NOT NULL AND json_extract(details, '$.unmatched') IS NULL",
        batch,
        arm,
        input_,
    )
    return [Unheard(**json.loads(notes)) for (notes,) in rows]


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
