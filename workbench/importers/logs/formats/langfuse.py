"""Langfuse's traces, observations and scores, from its page, its API or its exports."""

import re
from typing import Any

from workbench.importers.logs.formats import attributes as conventions
from workbench.importers.logs.parameters import typed
from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Malformed,
    Related,
    decoded,
    first,
    non_null,
    seconds,
    table,
    tables,
    word,
)
from workbench.wire.model import Json

_TRACE = ("traceId", "trace_id")
_PARAMETERS = ("modelParameters", "model_parameters")
_KINDS = {"GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EMBEDDING"}
_KINDS |= {"EVALUATOR", "GUARDRAIL"}
_CUT = re.compile(r"""[\s\[]*\{\s*["']|<truncated due to size""")


def _entries(item: Json) -> list[Entry] | None:
    kind, trace, name = word(item, "type"), word(item, *_TRACE), word(item, "id")
    if trace and item.keys() & {"startTime", "start_time"}:
        kind = kind.upper()  # Its SDKs write the type in lower case.
    if kind == "GENERATION" or (kind in _KINDS and trace) or "modelParameters" in item:
        is_call = kind in ("GENERATION", "") and bool(
            item.get("input") or conventions.holds_a_request(_attributes(item))
        )
        parent = word(item, "parentObservationId", "parent_observation_id")
        parent = "" if kind == "TOOL" or not parent else f"{trace} {parent}"
        started = seconds(first(item, "startTime", "start_time"))
        library = word(table(table(item.get("metadata")).get("scope")), "name")
        response = conventions.response_id(_attributes(item)) if is_call else ""
        key = name and f"{trace} {name}"
        return [Entry(is_call, key, parent, trace, started, library, response)]
    if trace and "name" in item and item.keys() & {"dataType", "data_type"}:
        return [Entry(key=f"scores {trace}")]
    is_trace = name and "scores" in item and item.keys() & {"observations", "projectId", "htmlPath"}
    # One with no observations may still hold a conversation, which another format reads.
    if is_trace and (
        tables(item.get("observations")) or not conventions.request_in(item.get("input"))
    ):
        return [Entry(key=f"scores {name}")]
    if is_trace:
        return [Entry(key=f"scores {name}"), Entry(is_call=True, key=f"trace {name}", trace=name)]
    return None


def _record(item: Json, related: Related) -> CallRecord:
    sent, attributes = item.get("input"), _attributes(item)
    if table(sent).keys() == {"args", "kwargs"} and not table(sent)["args"]:  # From a decorator.
        sent = table(sent)["kwargs"]
    if not (conventions.request_in(sent) or conventions.holds_a_request(attributes)):
        sent = [{"role": "user", "content": _as_prompt(sent)}]
    # An export may have written a text as JSON, in quotes.
    record = conventions.record_from(attributes, sent, decoded(item.get("output"), '"'))
    record.wrappers.append(item)
    metadata = table(item.get("metadata"))
    record.provider = record.provider or word(metadata, "ls_provider")
    given: Json = {key: metadata[key] for key in ("response_format", "tools") if key in metadata}
    given |= table(first(item, *_PARAMETERS))
    logged = non_null(record.body)
    record.body = {"model": first(item, "model", "provided_model_name")} | typed(given) | logged
    trace = word(item, *_TRACE) or word(item, "id")
    for holder in (*related(f"scores {trace}"), item):
        record.scores |= _scores(holder, word(item, "id"))
    return record


def _attributes(item: Json) -> Json:
    return conventions.flattened(table(table(item.get("metadata")).get("attributes")))


def _as_prompt(sent: Any) -> str:
    """An input that is plain text. Anything else would be sent as JSON that no model was given."""
    sent = decoded(sent, '{["')
    if isinstance(sent, dict) and sent.keys() == {"prompt"}:
        sent = sent["prompt"]
    if not isinstance(sent, str):
        raise Malformed("its `input` is neither text nor a list of messages")
    if _CUT.match(sent):
        raise Malformed("its `input` is not JSON, and may have been cut short by a limit")
    return sent


def _scores(holder: Json, observation: str) -> Json:
    """The scores of a whole trace, and of this observation in it."""
    found = {}
    for score in [holder] if "value" in holder else tables(holder.get("scores")):
        if word(score, "observationId", "observation_id") in ("", observation):
            is_category = word(score, "dataType", "data_type") == "CATEGORICAL"
            keys = ("stringValue", "string_value", "value") if is_category else ("value",)
            found[word(score, "name")] = first(score, *keys)
    for key, value in holder.items():  # The table's export has a column of numbers for each.
        if isinstance(value, list) and value and all(type(x) in (int, float) for x in value):
            found[key] = value[-1]
    return found


FORMAT = Format(
    _entries,
    _record,
    advice="It has no Langfuse generation with an input. Export the observations, or download a "
    "whole trace.",
)
