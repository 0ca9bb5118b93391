"""Inspect's JSON log, or one sample of an unpacked `.eval` file. Each sample is a trace."""

from pathlib import Path
from typing import Any

from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Malformed,
    Related,
    first,
    non_null,
    table,
    tables,
    word,
)
from workbench.importers.logs.shapes import is_conversation
from workbench.wire.model import Json

_EVENT = "inspect.event"
_ATTACHMENT = "attachment://"
_REMOVED = "<base64-data-removed>"
# Of Inspect's own running, and of no effect on a reply.
_NOT_SENT = ("extra_headers", "timeout", "attempt_timeout", "max_connections", "system_message")
_NO_EVENTS = "The sample has no model events, so its tools and parameters are not in the log."


def _unpacked(data: Json, _: Path) -> list[Json]:
    if _is_log(data):
        model = table(data["eval"]).get("model")
        return [call for each in tables(data.get("samples")) for call in _calls(each, model)]
    return _calls(data, None) if data.keys() >= {"epoch", "target", "messages", "output"} else []


def _is_log(data: Json) -> bool:
    return "version" in data and "task" in table(data.get("eval"))


def _calls(sample: Json, model: Any) -> list[Json]:
    trace = word(sample, "uuid") or f"{sample.get('id')}, epoch {sample.get('epoch')}"
    calls, part = [], ""
    for event in tables(sample.get("events")):
        if event.get("type") in ("scorer", "scorers"):
            part = " scoring"  # A judge's calls are no steps of the solver.
        elif event.get("event") == "model":
            calls.append({_EVENT: event, "sample": sample, "trace": trace + part})
    if calls or not sample.get("messages"):
        return calls
    event = {"model": model or table(sample.get("output")).get("model")}
    return [{_EVENT: event | {"input": sample["messages"]}, "sample": sample, "trace": trace}]


def _entries(item: Json) -> list[Entry] | None:
    if _EVENT in item:
        return [Entry(is_call=True, trace=word(item, "trace"))]
    return [Entry()] if _is_log(item) else None


def _record(item: Json, _: Related) -> CallRecord:
    sample, event = table(item.get("sample")), table(item[_EVENT])
    if ranges := event.get("input_refs"):
        pool = tables(table(sample.get("events_data")).get("messages"))
        event = event | {"input": _pooled(ranges, pool)}
    event = _with_attachments(event, table(sample.get("attachments")))
    provider, _slash, model = word(event, "model").partition("/")
    sent = table(table(event.get("call")).get("request"))
    # The request as it was sent is the more faithful, if it was logged whole.
    is_whole = is_conversation(first(sent, "messages", "input")) and _REMOVED not in str(sent)
    body = {"model": model or provider} | (sent if is_whole else _request(event))
    body = {key: value for key, value in body.items() if key not in _NOT_SENT}
    record = CallRecord(body, wrappers=[sent], provider=provider if model else "")
    record.verbatim = is_whole
    for choice in tables(table(event.get("output")).get("choices"))[:1]:
        record.response = None if event.get("error") else _message(table(choice.get("message")))
    if "event" not in event:
        record.guesses.append(_NO_EVENTS)
    for name, score in table(sample.get("scores")).items():
        value = table(score).get("value")
        parts = value if isinstance(value, dict) else {"": value}
        record.scores |= {f"{name} {part}".strip(): each for part, each in parts.items()}
    return record


def _request(event: Json) -> Json:
    """A request from Inspect's own account of it, which is the same for every provider."""
    names = {"stop_seqs": "stop", "num_choices": "n"}
    body = {names.get(key, key): x for key, x in table(event.get("config")).items()}
    if tools := tables(event.get("tools")):
        keys = ("name", "description", "parameters")
        body["tools"] = [non_null({key: tool.get(key) for key in keys}) for tool in tools]
        match event.get("tool_choice"):
            case {"name": name}:
                body["tool_choice"] = {"type": "function", "function": {"name": name}}
            case choice:
                body["tool_choice"] = "required" if choice == "any" else choice
    return body | {"messages": list(map(_message, tables(event.get("input"))))}


def _message(message: Json) -> Json:
    calls = [
        {"id": call.get("id"), "name": call.get("function"), "arguments": call.get("arguments")}
        for call in tables(message.get("tool_calls"))
    ]
    plain = message | {"tool_calls": calls}
    if error := table(message.get("error")):  # The model is told this in place of a result.
        plain |= {"content": f"Error: {word(error, 'message')}", "is_error": True}
    return plain


def _pooled(ranges: Any, pool: list[Json]) -> list[Json]:
    """The messages that an event names by ranges of those that its sample keeps once."""
    messages = []
    for each in ranges if isinstance(ranges, list) else [ranges]:
        match each:
            case [int(start), int(end)] if 0 <= start <= end <= len(pool):
                messages += pool[start:end]
            case _:
                raise Malformed("its `input_refs` name messages that are not in the log")
    return messages


def _with_attachments(value: Any, attachments: Json) -> Any:
    """Puts back the long texts, which a sample keeps once."""
    if isinstance(value, dict):
        return {key: _with_attachments(each, attachments) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_attachments(each, attachments) for each in value]
    if not (isinstance(value, str) and value.startswith(_ATTACHMENT)):
        return value
    if (name := value.removeprefix(_ATTACHMENT)) not in attachments:
        raise Malformed("one of its texts is an attachment that is not in the log")
    return attachments[name]


FORMAT = Format(
    _entries,
    _record,
    advice="Inspect logged no sample in it. Run the task without `--no-log-samples`, or give the "
    "files in an unpacked log's `samples` folder.",
    unpacked=_unpacked,
)
