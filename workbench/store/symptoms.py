"""Looks through a batch's runs for what would void its test or put it in doubt."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from workbench.store.database import Store
from workbench.store.grades import IS_CURRENT
from workbench.store.runs import Check


def failed_checks(store: Store, batch: int) -> Iterator[Check]:
    """Each check that failed, in the batch's newest grades."""
    for (checks,) in store.each(
        "SELECT checks FROM grade WHERE outcome = 'fail' AND id IN "
        "(SELECT max(id) FROM grade WHERE batch = ? GROUP BY run, case_name)",
        batch,
    ):
        yield from (Check.from_json(x) for x in json.loads(checks) if x["outcome"] == "fail")


def ever_passed(store: Store, batch: int, grader: str) -> bool:
    """Whether the grader has passed any of the batch's runs, since the last regrade."""
    return bool(
        store.rows(
            f"SELECT 1 FROM grade, json_each(checks) AS made WHERE batch = ? AND {IS_CURRENT} "
            "AND json_extract(made.value, '$.grader') = ? "
            "AND json_extract(made.value, '$.outcome') = 'pass' LIMIT 1",
            batch,
            grader,
        )
    )


def unlike_their_recording(store: Store, batch: int) -> int:
    """How many of the batch's replayed runs asked something else than was recorded."""
    ((number,),) = store.rows(
        "SELECT count(*) FROM run WHERE batch = ? AND state = 'graded' "
        "AND json_extract(details, '$.unlike_recording')",
        batch,
    )
    return int(number)


def tools_known(store: Store, batch: int) -> set[str] | None:
    """The tools that any of the batch's graded runs was offered or called. None if no run says."""
    rows = store.rows(
        "SELECT DISTINCT json_extract(details, '$.tools_offered'), "
        "json_extract(details, '$.tools_called') FROM run "
        "WHERE batch = ? AND state = 'graded' AND json_extract(details, '$.steps')",
        batch,
    )
    lists = (json.loads(names or "[]") for row in rows for names in row)
    return {name for names in lists for name in names} if rows else None


class Reach(NamedTuple):
    """How much of an arm's settings reached the model in a run."""

    calls_sent: bool  # Whether any went to the model, and was not answered from a recording.
    not_replaced: list[str]  # The texts of a gateway's `replace` that stood in none of those.
    system_unread: bool


def reaches(store: Store, batch: int, arm: str) -> list[Reach]:
    """Each different reach among an arm's graded runs."""
    rows = store.rows(
        "SELECT DISTINCT json_extract(details, '$.steps') > "
        "coalesce(json_extract(details, '$.replayed'), 0), "
        "json_extract(details, '$.not_replaced'), json_extract(details, '$.system_unread') "
        "FROM run WHERE batch = ? AND arm = ? AND state = 'graded'",
        batch,
        arm,
    )
    return [
        Reach(bool(sent), json.loads(missed or "[]"), bool(unread)) for sent, missed, unread in rows
    ]


def overridden(store: Store, batch: int, arm: str) -> dict[str, set[str]]:
    """For each key that the arm's gateway sets, the other values that its program asked for."""
    rows = store.rows(
        "SELECT DISTINCT json_extract(details, '$.overridden') FROM run "
        "WHERE batch = ? AND arm = ? AND state = 'graded'",
        batch,
        arm,
    )
    asked: dict[str, set[str]] = {}
    for (found,) in rows:
        for key, values in json.loads(found or "{}").items():
            asked.setdefault(key, set()).update(values)
    return asked


@dataclass(frozen=True)
class RepeatedInput:
    """The replies of one arm to an input that is no row of a dataset."""

    arm: str
    input: str
    replies: int
    identical: bool
    longest: int  # In characters. A refusal is often a set text, so it counts as 0.


def repeats(store: Store, batch: int) -> list[RepeatedInput]:
    rows = store.rows(
        "SELECT arm, input, count(*), min(reply) = max(reply), "
        "max(CASE WHEN refused THEN 0 ELSE length(reply) END) FROM run WHERE batch = ? "
        "AND state = 'graded' AND reply != '' AND row IS NULL GROUP BY arm, input",
        batch,
    )
    return [RepeatedInput(*row) for row in rows]


def identical_replies(store: Store, batch: int) -> list[tuple[str, int]]:
    """Arms in which every input had three or more replies, all the same; and how many."""
    rows = store.rows(
        "SELECT arm, sum(n) FROM (SELECT arm, count(*) n, min(reply) = max(reply) same FROM run "
        "WHERE batch = ? AND state = 'graded' AND reply != '' GROUP BY arm, input, row) "
        "GROUP BY arm HAVING min(same) AND min(n) >= 3",
        batch,
    )
    return [(arm, replies) for arm, replies in rows]


def arms_replied_alike(store: Store, batch: int) -> bool:
    """Whether two arms were run, and every input that both met always got the same reply."""
    ((alike,),) = store.rows(
        "SELECT min(same) FROM (SELECT min(reply) = max(reply) AND max(reply) != '' same FROM run "
        "WHERE batch = ? AND state = 'graded' GROUP BY input, row HAVING min(arm) != max(arm))",
        batch,
    )
    return bool(alike)
