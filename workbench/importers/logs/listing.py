"""Lists a log's calls in brief, and filters them."""

import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line, well_formed
from workbench.importers.logs.conversation import not_too_deep
from workbench.importers.logs.credentials import Credentials
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.messages import TurnReader
from workbench.importers.logs.parameters import lifted
from workbench.importers.logs.record import CallRecord, Malformed, word
from workbench.importers.logs.replies import masked, reply_in
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.values import as_text
from workbench.wire.model import Answer, Json

COLUMNS = ("record", "trace", "step", "steps", "model", "input", "reply", "text", "system")
# The names that a score cannot have, because a listing or a dataset has such a column.
_RESERVED = (*COLUMNS, "name", "system_id", "trace_id")
_CONDITION = re.compile(r"\s*(\w[\w .-]*?)\s*(!=|!~|<=|>=|[=~<>])\s*(.*?)\s*", re.DOTALL)
# Signs from other languages, which would read as `=` and a value that starts with their rest.
_FOREIGN_SIGN = re.compile(r"!?==|=~|=[<>](?=\s*-?\.?\d)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WIDTH = 80


@dataclass
class Summary:
    """A call's last input and its reply. Only `brief` has its credentials masked."""

    call: LoggedCall
    credentials: Credentials
    scores: Json = field(default_factory=dict)  # By the names of their columns.
    model: str = ""
    input: str = ""
    answer: Answer = field(default_factory=Answer)
    system: str = ""
    problem: str = ""  # Why it cannot be captured.

    @property
    def reply(self) -> str:
        return self.answer.as_graded

    @cached_property
    def values(self) -> Json:
        """What a condition can ask about."""
        call = self.call
        return {
            "record": call.number,
            "trace": call.trace,
            "step": call.step,
            "steps": call.steps,
            "model": self.model,
            "input": self.input,
            "reply": self.reply,
            "text": f"{self.input}\n{self.reply}",
            "system": self.system,
            **self.scores,
        }

    @cached_property
    def brief(self) -> Json:
        """The call as a listing shows it."""
        call, credentials = self.call, self.credentials
        said = f"It cannot be captured: {self.problem}." if self.problem else self.input
        # A credential in a call's arguments is known by its key, so it is masked as JSON first.
        answer = masked(self.answer, credentials.hide_in) if self.answer.tool_calls else self.answer
        texts = {"model": self.model, "input": said, "reply": answer.as_graded}
        # Enough is masked that no key which starts in what is shown can be cut in two.
        starts = {key: credentials.hide_in(text[:4000]) for key, text in texts.items()}
        return {
            "record": call.number,
            **{key: one_line(text, _WIDTH) for key, text in starts.items()},
            "trace": call.trace,
            "trace_id": call.trace_id or None,
            "step": call.step,
            "steps": call.steps,
            "scores": self.scores,
        }


@dataclass(frozen=True)
class Condition:
    """A test of one column, such as `toxicity>0.5`."""

    column: str
    sign: str
    value: str

    @classmethod
    def parsed(cls, text: str) -> "Condition":
        """Reads a condition as a person types it. Raises InputError."""
        if not (found := _CONDITION.fullmatch(text)):
            raise InputError(
                f"`{one_line(text, 60)}` is no condition. Write a column, one of = != < <= > >= ~ "
                "(contains) or !~, and a value, as in 'reply~sorry'."
            )
        if foreign := _FOREIGN_SIGN.match(text, found.start(2)):
            raise InputError(
                f"In `{one_line(text, 60)}`, {foreign[0]} is not one of = != < <= > >= ~ or !~. If "
                f"the value starts with {foreign[0][-1]}, put a space before it."
            )
        condition = cls(column_name(found[1]), found[2], found[3])
        if condition.sign in _ORDERS and _number(condition.value) is None:
            raise InputError(f"In `{one_line(text, 60)}`, {found[2]} needs a number after it.")
        return condition

    def holds(self, values: Json) -> bool:
        """Whether a call meets it. One that lacks the column meets no condition on it."""
        if self.column not in values:
            return False
        cell = as_text(values[self.column])
        ours, theirs = _number(cell), _number(self.value)
        if self.sign in _ORDERS:
            return ours is not None and theirs is not None and _ORDERS[self.sign](ours, theirs)
        if self.sign.endswith("~"):
            is_met = self.value.casefold() in cell.casefold()
        else:
            is_met = cell.strip() == self.value or (ours is not None and ours == theirs)
        return not is_met if self.sign.startswith("!") else is_met


def conditions_typed(typed: str) -> list[Condition]:
    """What a search box asks for: conditions joined by ` & `, or words to look for in `text`."""
    parts = filter(None, map(str.strip, typed.split(" & ")))
    return [Condition.parsed(x if _CONDITION.fullmatch(x) else f"text~{x}") for x in parts]


def summary_of(log: Log, call: LoggedCall) -> Summary:
    summary = Summary(call, Credentials({}, log.secrets))
    try:
        with not_too_deep():
            record = log.record(call, only_its_ending=True)
            summary.credentials = Credentials([*record.wrappers, record.body], log.secrets)
            summary.scores = _scores(record, summary.credentials)
            body = lifted(record.body)
            messages = TurnReader(body)
            reply = reply_in(record.response, may_be_parsed=not record.verbatim)
            ending = messages.take_ending()
            summary.model, summary.system = word(body, "model"), messages.system
            summary.input = messages.turns[-1]["content"]
            summary.answer = reply or ending
    except Malformed as error:
        summary.problem = str(error)
    return summary


def summaries(
    log: Log,
    calls: Iterable[LoggedCall],
    where: Sequence[Condition] = (),
    check: Callable[[], None] = lambda: None,
) -> Iterator[Summary]:
    """The calls that meet every condition. Raises InputError at the end for an unknown column."""
    columns = dict.fromkeys(COLUMNS)
    for call in calls:
        check()
        summary = summary_of(log, call)
        if where:
            columns |= dict.fromkeys(summary.scores)
        if all(condition.holds(summary.values) for condition in where):
            yield summary
    for condition in where:
        if condition.column not in columns:
            hint = suggest(condition.column, columns, "columns")
            raise InputError(f"{log.name} has no column `{condition.column}`. {hint}")


def _scores(record: CallRecord, credentials: Credentials) -> Json:
    found = {}
    for name, value in record.scores.items():
        is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        if (is_number or isinstance(value, str)) and (
            column := column_name(one_line(well_formed(name)))
        ):
            column = f"score_{column}" if column in _RESERVED else column
            found[column] = value if is_number else one_line(credentials.hide_in(value))
    return found


def _number(text: str) -> float | None:
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text, text))
    return None
