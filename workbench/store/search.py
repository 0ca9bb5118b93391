"""Finds stored runs by outcome, rule, arm or the words of their reply."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from workbench.store.database import Store
from workbench.store.runs import IS_CURRENT, worst_outcome

_NEWEST_GRADES = (
    f"SELECT max(id), outcome, fired FROM grade WHERE run = ? AND {IS_CURRENT} GROUP BY case_name"
)


@dataclass(frozen=True)
class Filter:
    batch: int | None = None
    text: str = ""
    outcome: str = ""
    rule: str = ""
    arm: str = ""

    @property
    def label(self) -> str:
        return self.rule or self.arm or self.outcome.replace("_", " ")


@dataclass(frozen=True)
class Found:
    id: int
    batch: int
    arm: str
    outcome: str  # The worst among its cases; or "running" or "lost".
    cut: bool
    refused: bool
    start: str


def find(store: Store, wanted: Filter, most: int) -> list[Found]:
    return list(islice(_matching(store, wanted), most))


def partner(store: Store, run: int) -> int | None:
    """The other arm's run of the same input and row that has the same turn, or else its last."""
    rows = store.rows(
        "SELECT other.id, other.arm = this.arm FROM run this JOIN run other USING (batch, input) "
        "WHERE this.id = ?1 AND other.row IS this.row "
        "AND (other.state NOT IN ('lost', 'retried') OR other.id = ?1) "
        "ORDER BY other.id",
        run,
    )
    if not rows:
        return None
    place = [number for number, same_arm in rows if same_arm].index(run)
    others: list[int] = [number for number, same_arm in rows if not same_arm]
    return others[min(place, len(others) - 1)] if others else None


def rules_fired(store: Store, batch: int | None, most: int = 50) -> list[str]:
    fired: Counter[str] = Counter()
    for names, times in store.each(
        f"SELECT fired, count(*) FROM grade WHERE batch = coalesce(?, batch) AND {IS_CURRENT} "
        "GROUP BY fired",
        batch,
    ):
        fired.update(dict.fromkeys(json.loads(names), times))
    return [name for name, _ in fired.most_common(most)]


def _matching(store: Store, wanted: Filter) -> Iterator[Found]:
    needle = wanted.text.casefold()
    where, values = ("WHERE batch = ?", [wanted.batch]) if wanted.batch else ("", [])
    ids = store.rows(f"SELECT id FROM run {where} ORDER BY batch DESC, id", *values)
    for (number,) in ids:
        (run,) = store.rows(
            "SELECT batch, arm, state, cut, refused, reply FROM run WHERE id = ?", number
        )
        if needle not in run["reply"].casefold() or wanted.arm not in ("", run["arm"]):
            continue
        grades = store.rows(_NEWEST_GRADES, number)
        outcome = worst_outcome(run["state"], [grade["outcome"] for grade in grades])
        fired = [name for grade in grades for name in json.loads(grade["fired"])]
        if wanted.outcome in ("", outcome) and wanted.rule in ("", *fired):
            yield Found(
                number,
                run["batch"],
                run["arm"],
                outcome,
                run["cut"],
                run["refused"],
                run["reply"][:200],
            )
