"""OpenTelemetry spans, as OTLP, Tempo, Jaeger, Phoenix and the SDK's console write them."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.importers.logs.formats import attributes as conventions
from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Related,
    first,
    seconds,
    table,
    tables,
    word,
)
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES

_SPAN_ID = ("spanId", "spanID", "span_id", "context.span_id")
_TRACE_ID = ("traceId", "traceID", "trace_id", "context.trace_id")
_START = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")
_SCOPE = "scope.name"
_OF_A_LOG_EVENT = {"timeUnixNano", "observedTimeUnixNano", "eventName"}


def _entries(item: Json) -> list[Entry] | None:
    if not (key := _key(item)):
        return None
    if "body" in item and item.keys() & _OF_A_LOG_EVENT:
        # Some libraries keep a call's messages out of its span, in log events.
        event = _event(item)
        is_input = event["event.name"] in conventions.INPUT_EVENTS
        return [Entry(key=f"events {key}"), Entry(is_input, key, "", _trace(item), _start(item))]
    if not (item.keys() & {"attributes", "tags"} or first(item, *_START)):
        return None
    attributes = _attributes(item)
    if not attributes and item.keys() & {"messages", "request", "input", "body"}:
        return None  # An application's own log, which names the span that it was in.
    parent = word(item, "parentSpanId", "parentSpanID", "parent_span_id", "parent_id")
    parent = parent or word(next(iter(tables(item.get("references"))), {}), "spanID")
    if conventions.is_tool(attributes):
        parent = ""  # A call that a tool makes is not the call that asked for the tool.
    parent = parent and f"{_trace(item)} {parent}"
    is_call = conventions.holds_a_request(attributes)
    library = word(item, _SCOPE) or word(attributes, "otel.scope.name", "otel.library.name")
    library = library or conventions.convention_of(attributes)
    response = conventions.response_id(attributes) if is_call else ""
    return [Entry(is_call, key, parent, _trace(item), _start(item), library, response)]


def _unpacked(data: Json, _: Path) -> list[Json]:
    """Gives each span the name of the library that wrote it."""
    name = word(table(first(data, "scope", "instrumentationLibrary")), "name")
    return [span | {_SCOPE: name} for span in tables(data.get("spans"))] if name else []


def _record(item: Json, related: Related) -> CallRecord:
    key = _key(item)
    span = next((each for each in related(key) if "body" not in each), {})
    attributes = _attributes(span, list(related(f"events {key}")))
    record = conventions.record_from(attributes)
    if span.get("name") == "openai.response":
        record.dialect = RESPONSES
    if first(span, "droppedAttributesCount") not in (None, 0, "0"):
        record.gaps.append(
            "The span had too many attributes, and some were dropped. Raise "
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT in the application."
        )
    return record


def _trace(span: Json) -> str:
    return word(span, *_TRACE_ID) or word(table(span.get("context")), "trace_id")


def _key(span: Json) -> str:
    name = word(span, *_SPAN_ID) or word(table(span.get("context")), "span_id")
    return name and f"{_trace(span)} {name}"


def _start(span: Json) -> float:
    return seconds(first(span, *_START, "timeUnixNano", "observedTimeUnixNano"))


def _attributes(span: Json, logged: list[Json] | None = None) -> Json:
    """A span's attributes by their whole names, with those of its events."""
    found = _pairs(first(span, "attributes", "tags"))
    # A data frame has a column for each.
    columns = {key: x for key, x in span.items() if key.startswith("attributes.") and x}
    found |= {key.removeprefix("attributes."): x for key, x in columns.items()}
    events = [*tables(first(span, "events", "logs")), *(logged or [])]
    for event in map(_event, events):
        if event["event.name"] in conventions.MESSAGE_EVENTS:
            found["events"] = [*tables(found.get("events")), event]
        else:
            found = {key: x for key, x in event.items() if key.startswith("gen_ai.")} | found
    return conventions.flattened(found)


def _event(event: Json) -> Json:
    fields = _pairs(first(event, "attributes", "fields"))
    body = table(_value(event.get("body"))) | table(fields.get("gen_ai.event.content"))
    name = word(event, "eventName", "name") or word(fields, "event.name", "event")
    return fields | body | {"event.name": name}


def _pairs(listed: Any) -> Json:
    if not isinstance(listed, list):
        return dict(table(listed))
    return {word(pair, "key"): _value(pair.get("value")) for pair in tables(listed)}


def _value(value: Any) -> Any:
    """A plain value for one that OTLP wraps in the name of its type."""
    if not isinstance(value, dict) or len(value) > 1:
        return value
    for kind, inner in value.items():
        kind = kind.replace("_v", "V")
        if kind == "arrayValue":
            return [_value(each) for each in tables(table(inner).get("values"))]
        if kind == "kvlistValue":
            return _pairs(table(inner).get("values"))
        if kind == "intValue" and isinstance(inner, str):
            with suppress(ValueError):
                return int(inner)
        return inner if kind.endswith("Value") else value
    return None


FORMAT = Format(
    _entries,
    _record,
    advice="None of its spans has the messages of a model call. Most libraries record them only "
    "when told to, as with OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT.",
    unpacked=_unpacked,
)
