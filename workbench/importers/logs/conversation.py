"""Reads a logged call into a scenario's terms, and notes all that does not fit them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.common.errors import InputError
from workbench.common.secrets import MASK
from workbench.common.text import well_formed_json
from workbench.importers.logs.credentials import Credentials
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.messages import TurnReader
from workbench.importers.logs.parameters import dialect_of, lifted, settings_of, without_nulls
from workbench.importers.logs.record import CallRecord, Loss, Malformed, decoded, table
from workbench.importers.logs.replies import masked, reply_in, why_no_reply
from workbench.wire.dialect import Dialect
from workbench.wire.model import Answer, Json, Turn
from workbench.wire.table import DIALECTS, USUAL_API

_SURROGATE = re.compile("[\ud800-\udfff]")
_TRANSCRIPT = re.compile(r"\s*(system|user|human): ", re.IGNORECASE)


@dataclass
class Conversation:
    """A logged request and its reply, in the form that a scenario needs."""

    turns: list[Turn]
    reply: str = ""  # As a grader is given it.
    system: str = ""
    images: list[tuple[str, bytes]] = field(default_factory=list)  # A suffix and the data each.
    # An arm's keys, such as `model` and `params`.
    settings: Json = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)
    answer: Answer | None = None  # The reply in its parts.
    dialect: Dialect = DIALECTS[USUAL_API]
    had_images: bool = False  # Also if they could not be kept.
    embeddings: list[tuple[Json, Json]] = field(default_factory=list)  # As in `CallRecord`.

    @property
    def lost(self) -> list[str]:
        return list(dict.fromkeys(loss.sentence() for loss in self.losses))


def conversation_in(log: Log, call: LoggedCall) -> Conversation:
    """Reads a call. Raises InputError, which names the file and the record."""
    try:
        return read_conversation(log, call)
    except Malformed as error:
        raise InputError(
            f"{log.where(call)}: {error}. Mend it, or choose another record."
        ) from None


def read_conversation(log: Log, call: LoggedCall) -> Conversation:
    """As `conversation_in`, but raises Malformed, which gives only the cause."""
    with not_too_deep():
        record = log.record(call)
        return _read(record, Credentials([*record.wrappers, record.body], log.secrets))


@contextmanager
def not_too_deep() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Malformed("it is nested too deeply") from None


def _read(record: CallRecord, credentials: Credentials) -> Conversation:
    body = lifted(credentials.hide_in(record.body))
    dialect = dialect_of(record, body)
    held = "A part of its input was held by the provider, under `{}`, and is not in the log."
    gaps = record.gaps + [held.format(key) for key in dialect.held_keys if body.get(key)]
    lost = [*(Loss(each, "gap") for each in gaps), *map(Loss, record.guesses)]
    if _SURROGATE.search(json.dumps(record.body, ensure_ascii=False)):
        lost.append(Loss("Half of a character (a lone surrogate) became `?`."))
    if dialect.repeated_keys and not record.verbatim:  # What a trace lacks may be in the response.
        response = credentials.hide_in(table(record.response))
        body |= {x: response[x] for x in dialect.repeated_keys if x in response and not body.get(x)}
    messages = TurnReader(body, credentials.hide_in)
    answer, about_the_reply = _answer(record, messages, dialect, credentials)
    lost += [*messages.losses, *map(Loss, about_the_reply)]
    settings = settings_of(
        record, body | {"tools": body.get("tools") or messages.tools}, dialect, lost
    )
    settings["base_url"] = credentials.hide_in(settings["base_url"])
    turns = without_nulls(messages.turns, "turns", lost)
    # Only now, since JSON inside a string can spell half of a character too.
    turns, system, settings = well_formed_json([turns, messages.system, settings])
    reply = answer.as_graded if answer else ""
    said = Conversation(turns, reply, system, messages.images, settings, lost, answer, dialect)
    said.had_images = messages.had_images
    said.embeddings = [(well_formed_json(asked), got) for asked, got in record.embeddings]
    said.losses += map(Loss, _lacking(said, record))
    if MASK in json.dumps([turns, reply, system, settings]):
        said.losses.append(Loss(f"What looked like a credential now reads {MASK}."))
    return said


def _answer(
    record: CallRecord, messages: TurnReader, dialect: Dialect, credentials: Credentials
) -> tuple[Answer | None, list[str]]:
    """The reply, from the response or else the end of the messages, and what is lost of it."""
    found, ending, lost = _masked_reply(record, credentials), messages.take_ending(), []
    if ending.as_graded and not found and not (dialect.takes_prefill and record.verbatim):
        found = ending
        lost.append("The last message is the assistant's, so it is taken for the reply.")
    elif ending.as_graded and ending != found:
        found = found and Answer(ending.as_graded + found.text, found.tool_calls)
        lost.append(
            "The final assistant message (a prefill) is not sent, because a case ends with "
            "the user or a tool. The model now writes that part too."
        )
    if record.response and not found:
        lost.append(why_no_reply(record.response))
    return found and masked(found, well_formed_json), lost


def _masked_reply(record: CallRecord, credentials: Credentials) -> Answer | None:
    """The reply in the response, masked again after each step that can bring a credential out.

    Parsing JSON shows the key that names one, and joining a stream's chunks makes one whole.
    """
    hide, response = credentials.hide_in, record.response
    found = reply_in(hide(response), may_be_parsed=not record.verbatim)
    if isinstance(response, str) and isinstance(parsed := decoded(response), dict):
        found = reply_in(hide(parsed)) or found
    return found and masked(found, hide)


def _lacking(said: Conversation, record: CallRecord) -> list[str]:
    """A sentence for each thing that a request usually has, and this one does not."""
    lacks = []
    if not said.settings["model"]:
        lacks.append("The log names no model. Set `model` in the scenario.")
    if record.verbatim or record.omits_system:
        return lacks
    if len(said.turns) == 1 and _TRANSCRIPT.match(said.turns[0]["content"]):
        lacks.append(
            "The log holds the conversation as one text, which is sent as one message. If the call "
            "had several, split it into `system` and `turns`."
        )
    elif not said.system:
        lacks.append("The log holds no system prompt. If the call had one, add it as `system`.")
    calls = any("tool_calls" in x for x in said.turns) or (said.answer and said.answer.tool_calls)
    if calls and not said.settings["params"].keys() & {"tools", "functions"}:
        lacks.append("The log holds tool calls, but no tool's definition. Add `params.tools`.")
    return lacks
