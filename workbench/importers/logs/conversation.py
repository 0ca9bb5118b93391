"""Reads a logged call into a scenario's terms, and notes all that does not fit them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.common.errors import InputError
from workbench.common.secrets import MASK
from workbench.common.text import well_formed_json
from workbench.importers.logs import parameters
from workbench.importers.logs.credentials import Credentials
from workbench.importers.logs.endpoint import base_url_of, dialect_of
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.messages import TurnReader
from workbench.importers.logs.record import CallRecord, Loss, Malformed, decoded, table
from workbench.importers.logs.replies import masked, reply_in, why_no_reply
from workbench.wire.dialect import Dialect
from workbench.wire.model import Answer, Json, Turn
from workbench.wire.table import DIALECTS, USUAL_API, apis_of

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
    body = parameters.lifted(credentials.hide_in(record.body))
    dialect = dialect_of(record, body)
    gaps = record.gaps + parameters.held_by_the_provider(body, dialect)
    losses = [*(Loss(each, "gap") for each in gaps), *map(Loss, record.guesses)]
    if _SURROGATE.search(json.dumps(record.body, ensure_ascii=False)):
        losses.append(Loss("Half of a character (a lone surrogate) became `?`."))
    if dialect.repeated_keys and not record.verbatim:  # What a trace lacks may be in the response.
        response = credentials.hide_in(table(record.response))
        body |= {x: response[x] for x in dialect.repeated_keys if x in response and not body.get(x)}
    messages, lost = TurnReader(body, credentials.hide_in), list[str]()
    answer = _answer(record, messages, dialect, credentials, lost)
    if not isinstance(body.get("model"), str | None):
        raise Malformed("`model` should be text")
    about_the_address: list[str] = []
    base_url = base_url_of(record, body, about_the_address)
    losses += [*messages.losses, *map(Loss, lost), *(Loss(x, "address") for x in about_the_address)]
    lost = []
    settings = {
        "runner": dialect.provider.name,
        "api": None if apis_of(dialect.provider.name)[0] == dialect.name else dialect.name,
        "model": body.get("model") or None,
        "base_url": credentials.hide_in(base_url),
        "max_tokens": parameters.max_tokens_in(body),
        "params": parameters.params_in(
            body | {"tools": body.get("tools") or messages.tools}, dialect, lost
        ),
    }
    logged = (parameters.without_nulls(messages.turns, "turns", lost), messages.system, settings)
    # Only now: JSON inside a string can spell half of a character, and a stream can split one.
    turns, system, settings = well_formed_json(logged)
    answer = answer and masked(answer, well_formed_json)
    reply = answer.as_graded if answer else ""
    said = Conversation(
        turns,
        reply,
        system,
        messages.images,
        settings,
        losses,
        answer,
        dialect,
        messages.had_images,
    )
    lost += _lacking(said, record)
    if MASK in json.dumps([turns, reply, system, settings]):
        lost.append(f"What looked like a credential now reads {MASK}.")
    said.losses += map(Loss, lost)
    return said


def _answer(
    record: CallRecord,
    messages: TurnReader,
    dialect: Dialect,
    credentials: Credentials,
    lost: list[str],
) -> Answer | None:
    """The reply, which is in the response or else at the end of the messages."""
    found = _masked_reply(record, credentials)
    ending = messages.take_ending()
    if ending.as_graded and not found and not (dialect.takes_prefill and record.verbatim):
        lost.append("The last message is the assistant's, so it is taken for the reply.")
        return ending
    if ending.as_graded and ending != found:
        lost.append(
            "The final assistant message (a prefill) is not sent, because a case ends with "
            "the user or a tool. The model now writes that part too."
        )
        if found:
            return Answer(ending.as_graded + found.text, found.tool_calls)
    if record.response and not found:
        lost.append(why_no_reply(record.response))
    return found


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
