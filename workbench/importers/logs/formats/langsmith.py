"""LangSmith's runs, as they are exported or uploaded."""

from workbench.importers.logs.formats.attributes import request_in
from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Malformed,
    Related,
    first,
    non_null,
    seconds,
    table,
    word,
)
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES


def _entries(item: Json) -> list[Entry] | None:
    if not item.keys() & {"run_type", "dotted_order"}:
        return None
    kind = word(item, "run_type").lower()
    is_call = kind == "llm" and bool(item.get("inputs"))
    parent = "" if kind == "tool" else word(item, "parent_run_id")
    started = seconds(item.get("start_time"))
    name, trace = word(item, "id"), word(item, "trace_id")
    response = word(table(item.get("outputs")), "id")
    return [Entry(is_call, name, parent, trace, started, response_id=response)]


def _record(item: Json, related: Related) -> CallRecord:
    run = dict(item)
    for update in related(word(item, "id")):  # A run's end is uploaded apart from its start.
        run |= {key: value for key, value in update.items() if value}
    extra, inputs = table(item.get("extra")) | table(run.get("extra")), table(run.get("inputs"))
    metadata = table(extra.get("metadata"))
    body = {"model": metadata.get("ls_model_name"), "temperature": metadata.get("ls_temperature")}
    given = table(extra.get("invocation_params")) | _request(inputs)
    body |= non_null(given)
    record = CallRecord(
        body, table(run.get("outputs")), [extra], provider=word(metadata, "ls_provider")
    )
    if given.get("use_responses_api"):
        record.dialect = RESPONSES
    for holder in (*related(word(run, "trace_id")), run):
        for name, feedback in table(holder.get("feedback_stats")).items():
            values = list(table(table(feedback).get("values")))
            record.scores[name] = first(table(feedback), "avg")
            if record.scores[name] is None and len(values) == 1:
                record.scores[name] = values[0]
    return record


def _request(inputs: Json) -> Json:
    if request := request_in(inputs):
        return request
    match inputs:
        case {"prompts": [str(prompt)]} | {"prompt": str(prompt)}:
            rest = {key: each for key, each in inputs.items() if key not in ("prompt", "prompts")}
            return rest | {"messages": [{"role": "user", "content": prompt}]}
        case {"messages": list()}:
            return inputs  # Reading them will say what is wrong.
    raise Malformed("its `inputs` hold no messages")


FORMAT = Format(
    _entries,
    _record,
    advice='It has no LangSmith run with inputs whose `run_type` is "llm". Export the child runs '
    "too, not only each trace's root.",
)
