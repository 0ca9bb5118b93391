"""Writes runs and their grades, and reads one run whole.

The store gives out no text of a run on a held-back row, so that no view has to check. What only a
person would read is never stored: the row, and what graders and programs say of it. What a regrade
needs is stored, and only `get_to_grade` returns it.
"""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, NamedTuple

from workbench.evidence.design import Outcome
from workbench.store import texts
from workbench.store.checks import by_name, passes_column
from workbench.store.database import Store, dollars

# running → replied → graded; or failed (the runner broke), which `resume` turns into retried;
# or lost (stopped or killed before the reply was whole, or made while one of its files differed).
State = Literal["running", "replied", "graded", "failed", "retried", "lost"]
# A model can drift, so a stored run stands in for a new one only for this long.
STORED_FOR_S = 24 * 3600
# Stands in for each text of a run on a held-back row.
NO_CLEAR_ANSWER = "no clear answer"  # The line that `answer` counts such a failure under.
HELD_BACK = "(held back)"
_COPIED = "request, started, seconds, cut, refused, model, details, reply"
# Counting a failure beside a broken grader, while a pass beside one is dropped, would bend the
# pass rate.
_WORST_FIRST: tuple[Outcome, ...] = ("error", "no_signal", "fail", "pass")
# The condition, in SQL, that no regrade has set a grade aside.
IS_CURRENT = "grade.id > (SELECT grades_after FROM batch WHERE batch.id = grade.batch)"


@dataclass(frozen=True)
class Check:
    """The result on one run of one grader, or of one of its fields."""

    grader: str
    outcome: Outcome
    detail: str = ""
    # The distinct lines that it printed on stderr, which are counted across runs.
    lines: list[str] = field(default_factory=list)
    # The text that made it fire, for highlighting.
    matched: list[str] = field(default_factory=list)
    # A judge's score, from 0 to 1.
    judged: float | None = None
    # The error that the grader's program ended in, if it failed with a traceback.
    crash: str | None = None
    # What it compared the reply with, if it expects one value.
    expected: str | None = None
    # The start of what it read in the reply, spelt as expected if that was right. Beside an
    # `expected`, None means that the reply had no clear answer, or no such field.
    given: str | None = None
    # A literal rule failed a reply that `answer` would pass.
    only_in_form: bool = False
    # The score from 0 to 1 that a Python grader returned, or the share of its fields that passed.
    score: float | None = None
    # How much it counts in the run's score, beside the case's other graders.
    weight: float = 1.0
    # For `fields`: a check of each field, with the field's name as its `grader`.
    parts: list["Check"] = field(default_factory=list)
    # What it read may be the expected value, written another way.
    in_other_form: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Check":
        keys: dict[str, Any] = {**stored, "parts": [*map(cls.from_json, stored.get("parts", ()))]}
        return cls(**keys)

    def without_text(self) -> "Check":
        """Just its outcome and its scores."""
        return Check(
            self.grader,
            self.outcome,
            HELD_BACK,
            judged=self.judged,
            crash=self.crash and HELD_BACK,
            score=self.score,
            weight=self.weight,
            parts=[part.without_text() for part in self.parts],
        )

    @property
    def earned(self) -> float:
        """Its score from 0 to 1: the grader's own, or else 1 for a pass and 0 for a failure."""
        own = self.score if self.judged is None else self.judged
        if own is not None:
            return own
        return 1.0 if self.outcome == "pass" else 0.0


# The one check of a case that only gathers replies.
NO_GRADER = Check("no grader", "no_signal", "This reply is only here to be read.")


class Fired(NamedTuple):
    """A grader that failed, or one line that it printed. Each is counted across runs."""

    grader: str
    line: str | None = None

    def __str__(self) -> str:
        return self.grader if self.line is None else f"{self.grader}: {self.line}"


def fired_in(stored: str) -> tuple[Fired, ...]:
    """Reads a grade's `fired` column."""
    return tuple(Fired(*each) for each in json.loads(stored))


def _weighted_mean(checks: list[Check]) -> float:
    if not checks:
        return 0.0
    return sum(each.earned * each.weight for each in checks) / sum(each.weight for each in checks)


@dataclass(frozen=True)
class Grade:
    case: str
    graders: str  # Their digest.
    checks: list[Check]
    at: float = field(default_factory=time.time)
    value: float | None = None  # Of the case's `metric`.

    @property
    def outcome(self) -> Outcome:
        return min((check.outcome for check in self.checks), key=_WORST_FIRST.index)

    @property
    def each_check(self) -> list[Check]:
        """Its checks, with each field in place of the grader that has it."""
        return [part for check in self.checks for part in check.parts or [check]]

    @property
    def had_no_grader(self) -> bool:
        return self.checks == [NO_GRADER]

    @property
    def fired(self) -> list[Fired]:
        failed = [check for check in self.checks if check.outcome == self.outcome == "fail"]
        lines = [Fired(check.grader, line) for check in failed for line in check.lines]
        return list(dict.fromkeys([Fired(check.grader) for check in failed] + lines))

    @property
    def mean_score(self) -> float:
        """What `metric = "score"` measures: the mean of the graders' scores, by their weights."""
        return _weighted_mean(self.checks)

    @property
    def is_scored(self) -> bool:
        """Whether it has a score that says more than its graders' passes and failures do."""
        if self.outcome not in ("pass", "fail"):
            return False
        return any(
            check.score is not None or check.weight != 1 or 0 < check.earned < 1
            for check in self.checks
        )

    @property
    def scores(self) -> tuple[float, float | None]:
        """For the noise-floor rule: the mean score of the rule graders, and that of the judges."""
        rules = [check for check in self.checks if check.judged is None]
        judged = [check for check in self.checks if check.judged is not None]
        return _weighted_mean(rules), _weighted_mean(judged) if judged else None


@dataclass(frozen=True)
class StoredRun:
    id: int
    batch: int
    arm: str
    input: str
    row: int | None  # In a dataset.
    place: int | None
    origin: int | None
    state: State
    started: float
    seconds: float | None
    cost: Decimal
    cut: bool
    refused: bool
    error: str | None
    model: str | None
    reply: str
    request: dict[str, Any]
    # "tokens", "steps" (how many), "tool_calls" (of a run of one step), "transcript",
    # "unlike_recording" (how many steps), "fixture" (a snapshot), "changed" and "deleted" (files),
    # "replayed" (how many steps), "not_replaced", "overridden", "system_unread", "tools_offered",
    # "tools_called".
    details: dict[str, Any]
    artifacts: Path
    text_withheld: bool = False  # Because its row is held back.

    @property
    def files_written(self) -> list[str]:
        return list(self.details.get("changed", ()))


def worst_outcome(state: State, outcomes: Iterable[Outcome]) -> str:
    """A run's worst outcome among its cases; or "running" or "lost" if it has none."""
    ungraded = {"failed": "error", "retried": "error", "lost": "lost"}.get(state, "running")
    return min(outcomes, key=_WORST_FIRST.index, default=None) or ungraded


def artifacts_folder(store: Store, run: int) -> Path:
    return store.folder / "runs" / str(run)


def start(
    store: Store,
    batch: int,
    digest: str,
    request: Mapping[str, Any],
    common: Sequence[str],
    **where: object,
) -> int:
    """Adds a run and returns its id. `where` is its arm and input, and in a dataset its row.

    `common` is as for `texts.cut_out`.
    """
    if not store.rows("SELECT 1 FROM request WHERE digest = ?", digest):
        body = {key: value for key, value in request.items() if key != "system"}
        system = texts.keep(store, json.dumps(request["system"]), common)
        rest, cuts = texts.cut_out(store, json.dumps(body), common)
        store.execute("INSERT INTO request VALUES (?, ?, ?, ?)", digest, rest, system, cuts)
    columns = {"batch": batch, "request": digest, "started": time.time(), **where}
    marks = ", ".join("?" for _ in columns)
    return store.execute(
        f"INSERT INTO run ({', '.join(columns)}) VALUES ({marks})", *columns.values()
    )


def update(store: Store, run: int, **columns: object) -> None:
    settings = ", ".join(f"{name} = ?" for name in columns)
    store.execute(f"UPDATE run SET {settings} WHERE id = ?", *columns.values(), run)


def add_grades(store: Store, batch: int, run: int, grades: Iterable[Grade]) -> None:
    if is_held_back(store, run):
        grades = map(_without_text, grades)
    for grade in grades:
        checks = json.dumps(grade.checks, default=vars)
        store.execute(
            "INSERT INTO grade (batch, run, case_name, graders, at, outcome, score, judged, "
            "value, fired, checks, passes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            batch,
            run,
            grade.case,
            grade.graders,
            grade.at,
            grade.outcome,
            *grade.scores,
            grade.value,
            json.dumps(grade.fired),
            checks,
            passes_column(checks, grade.value),
        )
    update(store, run, state="graded")


def _without_text(grade: Grade) -> Grade:
    checks = [check if check == NO_GRADER else check.without_text() for check in grade.checks]
    return replace(grade, checks=checks)


def is_held_back(store: Store, run: int | None) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE id = ? AND held_back", run))


def overturns(store: Store, run: int, grade: Grade) -> bool:
    """Whether the run passed or failed this case before, and now has another outcome."""
    earlier = "SELECT 1 FROM grade WHERE run = ? AND case_name = ? AND outcome IN ('pass', 'fail')"
    return bool(store.rows(f"{earlier} AND outcome != ?", run, grade.case, grade.outcome))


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


def answer_to(store: Store, question: str) -> str | None:
    """A judge's stored reply, if it was asked this before."""
    rows = store.rows("SELECT reply FROM answer WHERE question = ?", question)
    return str(rows[0][0]) if rows else None


def keep_answer(store: Store, question: str, reply: str) -> None:
    store.execute("INSERT OR IGNORE INTO answer VALUES (?, ?)", question, reply)


def any_failed(store: Store, batch: int) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE batch = ? AND state = 'failed' LIMIT 1", batch))


def exists(store: Store, run: int) -> bool:
    return bool(store.rows("SELECT 1 FROM run WHERE id = ?", run))


def last_grade(store: Store) -> int:
    """The id of the newest grade. Any later one is higher."""
    return store.rows("SELECT max(id) FROM grade")[0][0] or 0


def retry_failed(store: Store, batch: int) -> None:
    store.execute("UPDATE run SET state = 'retried' WHERE batch = ? AND state = 'failed'", batch)


def next_stored(store: Store, batch: int, arm: str, digest: str, *, of_any_age: bool) -> int | None:
    """The latest batch's first run of this request of which this batch has no copy yet.

    So a row's second pass gets another run than its first. How a run was graded plays no part.
    """
    rows = store.rows(
        "SELECT id FROM run WHERE request = ? AND arm = ? AND batch != ? AND origin IS NULL "
        "AND state IN ('replied', 'graded') AND started > ? AND NOT EXISTS (SELECT 1 FROM run AS "
        "copy WHERE copy.origin = run.id AND copy.batch = ? AND copy.state != 'lost') "
        "ORDER BY batch DESC, id LIMIT 1",
        digest,
        arm,
        batch,
        0 if of_any_age else time.time() - STORED_FOR_S,
        batch,
    )
    return int(rows[0][0]) if rows else None


def keep(store: Store, batch: int, earlier: int, input_: str) -> None:
    """Copies an earlier batch's runs of one input into the batch, in order and errors included."""
    copied = f"arm, input, row, place, held_back, error, {_COPIED}"
    store.execute(
        f"INSERT INTO run (batch, origin, state, {copied}) SELECT ?, coalesce(origin, id), "
        f"iif(state = 'graded', 'replied', state), {copied} FROM run WHERE batch = ? AND input = ? "
        "AND state IN ('replied', 'graded', 'failed', 'retried') AND NOT excused ORDER BY id",
        batch,
        earlier,
        input_,
    )


def ids_in(store: Store, batch: int) -> list[int]:
    return [run for (run,) in store.rows("SELECT id FROM run WHERE batch = ? ORDER BY id", batch)]


def request_digest(store: Store, run: int) -> str:
    return str(store.rows("SELECT request FROM run WHERE id = ?", run)[0][0])


def get(store: Store, run: int) -> StoredRun:
    """A run as it may be shown. On a held-back row it has its figures, but no text or files."""
    whole = get_to_grade(store, run)
    if not is_held_back(store, run):
        return whole
    turns = [{"role": "user", "content": HELD_BACK}]
    return replace(
        whole,
        request={"settings": {}, "system": HELD_BACK, "turns": turns, "images": []},
        reply=HELD_BACK,
        error=whole.error and HELD_BACK,
        details={key: whole.details[key] for key in ("tokens", "steps") if key in whole.details},
        artifacts=artifacts_folder(store, 0),  # No run has this id.
        text_withheld=True,
    )


def get_to_grade(store: Store, run: int) -> StoredRun:
    """A run with all of its text, even if it is held back. Only the engine may call this."""
    (row,) = store.rows(
        "SELECT run.*, body, system, cuts FROM run "
        "JOIN request ON request.digest = run.request WHERE id = ?",
        run,
    )
    request = json.loads(texts.put_back(store, row["body"], row["cuts"]))
    if row["system"]:  # A request of format 1 holds its own system prompt.
        request = {"system": json.loads(texts.read(store, row["system"])), **request}
    values = {key: row[key] for key in StoredRun.__dataclass_fields__.keys() & row.keys()}
    decoded = {
        "cost": dollars(row["cost"]),
        "cut": bool(row["cut"]),
        "refused": bool(row["refused"]),
        "request": request,
        "details": json.loads(row["details"]),
        "artifacts": artifacts_folder(store, row["origin"] or run),
    }
    return StoredRun(**values | decoded)


def grades(store: Store, run: int, *, set_aside: bool = False) -> list[Grade]:
    """The run's grades, oldest first. With `set_aside`, only those from before a regrade."""
    which = f"NOT {IS_CURRENT}" if set_aside else IS_CURRENT
    rows = store.rows(
        "SELECT case_name, graders, checks, at, value FROM grade "
        f"WHERE run = ? AND {which} ORDER BY id",
        run,
    )
    return [
        Grade(case, graders, list(map(Check.from_json, json.loads(checks))), at, value)
        for case, graders, checks, at, value in rows
    ]


def checks_of(store: Store, run: int, case: str) -> dict[str, Check]:
    """The checks of the run's newest grade in this case, by name."""
    newest = "SELECT checks, value FROM grade WHERE run = ? AND case_name = ? ORDER BY id DESC"
    for stored in store.rows(f"{newest} LIMIT 1", run, case):
        return {name: Check.from_json(each) for name, each in by_name(*stored).items()}
    return {}


def failures_among_several(store: Store, batch: int) -> dict[int, dict[str, Check]]:
    """By run, the checks that failed in the cases that have several."""
    failures: dict[int, dict[str, Check]] = {}
    for run, *stored in store.each(
        "SELECT run, checks, value FROM grade WHERE outcome = 'fail' AND passes != '{}' AND id IN "
        f"(SELECT max(id) FROM grade WHERE batch = ? AND {IS_CURRENT} GROUP BY run, case_name)",
        batch,
    ):
        failed = {name: x for name, x in by_name(*stored).items() if x["outcome"] == "fail"}
        failures.setdefault(run, {}).update(
            {name: Check.from_json(x) for name, x in failed.items()}
        )
    return failures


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


def next_to_share(
    store: Store, race: str, batch: int, arm: str, digest: str, place: int | None
) -> int | None:
    """The earliest run of this request by another rival, of which the batch has no copy yet.

    In a race one batch pays for a run, and the others hold copies.
    How the run turned out plays no part in the choice, which would otherwise bias the baseline.
    """
    rows = store.rows(
        "SELECT id FROM run WHERE request = ? AND place IS ? AND arm = ? AND origin IS NULL "
        "AND batch IN (SELECT id FROM batch WHERE race = ? AND id != ?) "
        "AND state != 'lost' AND NOT excused AND NOT EXISTS (SELECT 1 FROM run AS copy "
        "WHERE copy.origin = run.id AND copy.batch = ? AND copy.state != 'lost') "
        "ORDER BY id LIMIT 1",
        digest,
        place,
        arm,
        race,
        batch,
        batch,
    )
    return int(rows[0][0]) if rows else None


def state_of(store: Store, run: int) -> tuple[int, State]:
    """A run's batch and state. One whose error would have met any arm is as good as lost."""
    ((batch, state, excused),) = store.rows(
        "SELECT batch, state, excused FROM run WHERE id = ?", run
    )
    return batch, "lost" if excused else state


def fill_in(store: Store, copy: int, origin: int, state: State) -> None:
    """Gives a copy the reply or the error that its origin ended with."""
    store.execute(
        f"UPDATE run SET state = ?, (error, {_COPIED}) = "
        f"(SELECT error, {_COPIED} FROM run WHERE id = ?) WHERE id = ?",
        state,
        origin,
        copy,
    )
