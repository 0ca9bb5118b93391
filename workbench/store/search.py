"""Finds stored runs by outcome, rule, arm, the words of their reply or row, or their reply.

It never finds a run on a held-back row.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from sqlite3 import Row

from workbench.common.text import words
from workbench.evidence.design import Outcome
from workbench.store.database import Store
from workbench.store.grades import IS_CURRENT, fired_in, worst_outcome

# What `reply_digest` needs of a run, as columns of a query. A run that took several steps or wrote
# files is more than its reply, so it is like no other run except its own copies.
_DIGEST_COLUMNS = """run.request, run.reply, CASE
    WHEN json_extract(run.details, '$.steps') > 1
      OR json_array_length(run.details, '$.changed') > 0
      OR json_array_length(run.details, '$.deleted') > 0
      OR instr(run.details, '"tool_call"')
    THEN run.started END AS acted_at"""
_HAS_REPLY = "run.state IN ('replied', 'graded') AND NOT run.held_back"
_NEWEST_GRADES = (
    f"SELECT max(id), case_name, outcome, fired FROM grade "
    f"WHERE run = ? AND {IS_CURRENT} GROUP BY case_name"
)
# Cases may share a row, and only some of them say what it expects.
_RUNS_WITH_ROWS = f"""
SELECT run.id, arm, state, cut, refused, {_DIGEST_COLUMNS}, input_row.name, text, expected, cells
FROM run LEFT JOIN input_row ON input_row.rowid = (
    SELECT rowid FROM input_row
    WHERE batch = run.batch AND input = run.input AND number = coalesce(run.row, 0)
    ORDER BY expected IS NULL LIMIT 1
)
WHERE run.id IN (SELECT id FROM run WHERE batch = ? AND NOT held_back) ORDER BY run.id
"""
_START_CHARS = 200


@dataclass(frozen=True)
class Filter:
    batch: int | None = None
    text: str = ""
    outcome: str = ""
    rule: str = ""
    arm: str = ""
    runs: frozenset[int] | None = None  # Only these, which `runs_label` describes.
    runs_label: str = ""

    @property
    def label(self) -> str:
        return self.rule or self.arm or words(self.outcome) or self.runs_label


@dataclass(frozen=True)
class Found:
    id: int
    batch: int
    arm: str
    outcome: str  # The worst among its cases; or "running" or "lost".
    cut: bool
    refused: bool
    start: str
    # For a run on a row: the start of its input, and what it expects.
    input: str | None = None
    expected: str | None = None
    digest: str | None = None  # Of its reply, if it has a whole one.
    identical: list[int] = field(default_factory=list)  # The later runs that it stands for.


def find(store: Store, wanted: Filter, most: int) -> list[Found]:
    return list(islice(_matching(store, wanted), most))


def find_different(store: Store, wanted: Filter, most: int) -> list[Found]:
    """The same, with one entry for the runs of an arm that gave one reply to one input."""
    firsts: dict[object, Found] = {}
    for run in _matching(store, wanted):
        alike = (run.batch, run.arm, run.digest or run.id, run.outcome)
        if alike in firsts:
            firsts[alike].identical.append(run.id)
        elif len(firsts) == most:
            break
        else:
            firsts[alike] = run
    return list(firsts.values())


def partner(store: Store, run: int) -> int | None:
    """The other arm's run of the same input and row that has the same turn, or else its last."""
    rows = store.rows(
        "SELECT other.id, other.arm = this.arm FROM run this JOIN run other USING (batch, input) "
        "WHERE this.id = ?1 AND other.row IS this.row "
        "AND (other.state NOT IN ('lost', 'retried') OR other.id = ?1) "
        "ORDER BY other.place, other.id",
        run,
    )
    if not rows:
        return None
    place = [number for number, same_arm in rows if same_arm].index(run)
    others: list[int] = [number for number, same_arm in rows if not same_arm]
    return others[min(place, len(others) - 1)] if others else None


def opposite(store: Store, run: int) -> int | None:
    """A run of the same input that passed if this one did not, or else one that failed.

    The nearest of the same arm is best, since it differs only by chance.
    """
    others = store.rows(
        "SELECT other.id FROM run this JOIN run other USING (batch, input) "
        "WHERE this.id = ?1 AND other.row IS this.row AND other.state = 'graded' "
        "ORDER BY other.arm != this.arm, abs(other.id - this.id)",
        run,
    )

    def outcome(number: int) -> str:
        return worst_outcome("graded", list(outcomes_of(store, number).values()) or ["error"])

    wanted = "fail" if outcome(run) == "pass" else "pass"
    return next((int(other) for (other,) in others if outcome(other) == wanted), None)


def held_back_runs(store: Store, batch: int | None) -> int:
    """How many runs of a batch, or of all, cannot be found because their rows are held back."""
    query = "SELECT count(*) FROM run WHERE batch = coalesce(?, batch) AND held_back"
    return int(store.rows(query, batch)[0][0])


def outcomes_of(store: Store, run: int) -> dict[str, Outcome]:
    """The run's newest outcome in each case."""
    return {grade["case_name"]: grade["outcome"] for grade in store.rows(_NEWEST_GRADES, run)}


def start_of_reply(store: Store, run: int) -> str:
    """Enough of a run's reply for one line, or of its error if it has no reply."""
    query = (
        "SELECT substr(coalesce(nullif(reply, ''), error, ''), 1, ?) FROM run "
        "WHERE id = ? AND NOT held_back"
    )
    return next((str(start) for (start,) in store.rows(query, _START_CHARS, run)), "")


def rules_fired(store: Store, batch: int | None, most: int = 50) -> list[str]:
    fired: Counter[str] = Counter()
    for names, times in store.each(
        f"SELECT fired, count(*) FROM grade WHERE batch = coalesce(?, batch) AND {IS_CURRENT} "
        "GROUP BY fired",
        batch,
    ):
        fired.update(dict.fromkeys(map(str, fired_in(names)), times))
    return [name for name, _ in fired.most_common(most)]


def _matching(store: Store, wanted: Filter) -> Iterator[Found]:
    needle = wanted.text.casefold()
    every = "SELECT id FROM batch WHERE id = coalesce(?, id) ORDER BY id DESC"
    for (batch,) in store.rows(every, wanted.batch):
        for run in store.each(_RUNS_WITH_ROWS, batch):
            if wanted.runs is not None and run["id"] not in wanted.runs:
                continue
            if wanted.arm not in ("", run["arm"]) or not _mentions(run, needle):
                continue
            grades = store.rows(_NEWEST_GRADES, run["id"])
            outcome = worst_outcome(run["state"], [grade["outcome"] for grade in grades])
            fired = [str(each) for grade in grades for each in fired_in(grade["fired"])]
            if wanted.outcome in ("", outcome) and wanted.rule in ("", *fired):
                yield Found(
                    run["id"],
                    batch,
                    run["arm"],
                    outcome,
                    run["cut"],
                    run["refused"],
                    run["reply"][:_START_CHARS],
                    run["text"] and run["text"][:_START_CHARS],
                    run["expected"],
                    reply_digest(run) if run["state"] in ("replied", "graded") else None,
                )


def _mentions(run: Row, needle: str) -> bool:
    """Whether the run's reply, or a value of its row, holds the text. Column names do not count."""
    if needle in run["reply"].casefold():
        return True
    if run["cells"] is None:
        return False
    values = (run["name"], run["text"], run["expected"] or "", *json.loads(run["cells"]).values())
    return needle in "\0".join(values).casefold()


def reply_digest(run: Row) -> str:
    """The same for the same reply to the same request, in any batch and in any clone."""
    said = json.dumps([run["reply"].strip(), run["acted_at"]]).encode()
    return f"{run['request']}-{hashlib.sha256(said).hexdigest()[:12]}"


def digest_of(store: Store, run: int) -> str | None:
    """The run's `reply_digest`, or None if it has no whole reply."""
    rows = store.rows(f"SELECT {_DIGEST_COLUMNS} FROM run WHERE id = ? AND {_HAS_REPLY}", run)
    return reply_digest(rows[0]) if rows else None


def runs_with(store: Store, batch: int | None, digests: Collection[str]) -> dict[int, str]:
    """The runs that have one of these digests, each with its own, in starting order."""
    requests = json.dumps(list({each.rpartition("-")[0] for each in digests}))
    rows = store.each(
        f"SELECT id, {_DIGEST_COLUMNS} FROM run INDEXED BY run_by_request "
        "WHERE request IN (SELECT value FROM json_each(?)) "
        f"AND batch = coalesce(?, batch) AND {_HAS_REPLY} ORDER BY id",
        requests,
        batch,
    )
    return {run["id"]: digest for run in rows if (digest := reply_digest(run)) in digests}
