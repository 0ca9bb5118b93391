"""Requests as an application logs them, batch files, and any record with a list of messages."""

import re
from itertools import islice
from typing import Any

from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Related,
    decoded,
    first,
    table,
    word,
)
from workbench.importers.logs.replies import STREAM_KEYS, is_stream
from workbench.importers.logs.shapes import conversation_key, is_conversation
from workbench.wire.model import Json

RESPONSE_KEYS = ("response", "response_body", "responseBody", "output", "result", "completion")
_REQUEST_KEYS = ("request", "request_body", "requestBody", "body", "params", "kwargs", "input")
_REPLY_KEYS = (*RESPONSE_KEYS, "outputs", "reply", "answer")
_PARAMETER_KEYS = ("parameters", "params", "model_parameters", "model_params", "options")
_SCORE_KEYS = ("score", "rating", "reward")
_NAMED_AS_A_REPLY = re.compile("output|response|result|completion|reply|answer", re.IGNORECASE)
_WRAPPERS_DEEP = 4


def _entries(item: Json) -> list[Entry] | None:
    name = word(item, "custom_id")
    if _path_to_request(item):
        call = Entry(is_call=True, response_id=word(table(first(item, *RESPONSE_KEYS)), "id"))
        return [call, Entry(key=f"request {name}")] if name else [call]
    if name and item.keys() & {"response", "result", "error"}:
        return [Entry(key=f"reply {name}")]
    return None


def _record(item: Json, related: Related) -> CallRecord:
    holders = _path_to_request(item)
    *wrappers, body = holders or [item]
    record = _with_its_surroundings(body, holders, RESPONSE_KEYS)
    record.body = {key: value for key, value in body.items() if key not in RESPONSE_KEYS}
    record.wrappers, record.verbatim = wrappers, True
    if not record.response and (name := word(item, "custom_id")):
        requests, replies = (list(islice(related(f"{x} {name}"), 2)) for x in ("request", "reply"))
        if replies and len(requests) + len(replies) > 2:
            record.gaps.append(
                "Its `custom_id` is there more than once, so its reply is not known. Give the "
                "files of one batch at a time."
            )
        elif replies:
            record.response = first(replies[0], "response", "result", "error")
    return record


def _path_to_request(value: Any, depth: int = _WRAPPERS_DEEP) -> list[Json]:
    """The objects from `value` down to a request's body, or an empty list if it holds none."""
    value = decoded(value)
    if not isinstance(value, dict) or depth == 0:
        return []
    if isinstance(value.get("messages"), list):
        return [value]
    for key in _REQUEST_KEYS:
        if path := _path_to_request(value.get(key), depth - 1):
            return [value, *path]
    return [value] if _is_for_responses(value) else []


def _is_for_responses(body: Json) -> bool:
    """Whether it is a Responses request. Beside a history, `input` is only the last message."""
    if "model" not in body or not isinstance(body.get("input"), str | list):
        return False
    others = (x for key, x in body.items() if not _NAMED_AS_A_REPLY.search(key))
    return isinstance(body["input"], list) or not any(map(is_conversation, others))


def _any_entries(item: Json) -> list[Entry] | None:
    return [Entry(is_call=True)] if _path_to_messages(item) else None


def _any_record(item: Json, _: Related) -> CallRecord:
    holders, key = _path_to_messages(item) or ([item], "")
    holder = holders[-1]
    record = _with_its_surroundings({}, holders, tuple(x for x in _REPLY_KEYS if x != key))
    record.wrappers = holders
    for name in _PARAMETER_KEYS:
        record.body |= table(holder.get(name))
    record.body |= {
        name: value
        for name, value in holder.items()
        if name not in (key, *_REPLY_KEYS, *_PARAMETER_KEYS)
    }
    record.body["messages"] = decoded(holder.get(key), "[")
    return record


def _path_to_messages(value: Any, depth: int = _WRAPPERS_DEEP) -> tuple[list[Json], str] | None:
    """The objects down to the one that holds a conversation, and its key there."""
    value = decoded(value)
    if not isinstance(value, dict) or depth == 0:
        return None
    # A response may repeat the conversation with the reply added, so it is looked at last.
    usual = conversation_key(value)
    keys = sorted(value, key=lambda key: (key != usual, bool(_NAMED_AS_A_REPLY.search(key))))
    for key in keys:
        if is_conversation(decoded(value[key], "[")):
            return [value], key
        if found := _path_to_messages(value[key], depth - 1):
            return [value, *found[0]], found[1]
    return None


def _with_its_surroundings(body: Json, holders: list[Json], replies: tuple[str, ...]) -> CallRecord:
    """A record with what the objects around a body say: its response, URL, model and scores."""
    record = CallRecord(body)
    record.response = next((x[key] for x in holders for key in replies if x.get(key)), None)
    if not record.response:
        beside = (holder.get(key) for holder in holders for key in STREAM_KEYS)
        record.response = next(filter(is_stream, beside), None)
    for holder in holders:
        url = first(holder, "url", "base_url", "api_base")
        record.url = record.url or (url if isinstance(url, str) else "")
        if isinstance(holder.get("model"), str):
            body.setdefault("model", holder["model"])
        record.scores |= {key: holder[key] for key in _SCORE_KEYS if key in holder}
        record.scores |= table(holder.get("scores"))
    return record


FORMAT = Format(
    _entries,
    _record,
    advice="It holds the replies of a batch. Give the batch's input file too, in the same command.",
)
ANY_MESSAGES = Format(_any_entries, _any_record)
