"""Values that lie inside a cell: a part of its JSON, and the reply that ends its chat."""

from collections.abc import Iterable, Mapping
from typing import Any

from workbench.scenario.rows.json_records import DECODER, UNREADABLE
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.values import Value, as_text, data_of

# The column that a chat's last reply is given as.
EXPECTED = "expected"
_MISSING = object()
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}


def nested_values(values: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    """The value of each name such as `a.b` or `a.0` that is not given, but can be reached."""
    found = {}
    for name in names:
        if "." in name and name not in values:
            root, *steps = name.split(".")
            value = _within(dict(values), root)
            data = data_in(value) if isinstance(value, str) else _MISSING
            for step in steps:
                data = _within(data, step)
            if data is not _MISSING:
                found[name] = str(Value.of(data)) if isinstance(data, str) else Value.of(data)
    return found


def split_chat(values: Mapping[str, str], name: str) -> dict[str, str]:
    """New values for a chat: its messages up to the last reply, and that reply as `expected`.

    An `expected` that is already there stays.
    """
    data = data_in(values.get(name, ""))
    written = data.get("messages") if isinstance(data, dict) and len(data) == 1 else data
    if not (written and isinstance(written, list) and all(isinstance(x, dict) for x in written)):
        return {}
    messages, changed = list(map(_as_sent, written)), {}
    if len(messages) > 1 and messages[-1].get("role") == "assistant":
        reply = messages.pop().get("content")
        if isinstance(reply, list):
            reply = "\n".join(as_text(x.get("text") if isinstance(x, dict) else x) for x in reply)
        changed[EXPECTED] = values.get(EXPECTED, str(Value.of(reply)))
    return {} if messages == written else {name: Value.of(messages), **changed}


def is_a_chat(cell: str) -> bool:
    """Whether a cell holds a list of messages."""
    data = data_in(cell)
    written = data.get("messages") if isinstance(data, dict) and len(data) == 1 else data
    if not (written and isinstance(written, list)):
        return False
    return all(isinstance(each, dict) and "role" in _as_sent(each) for each in written)


def _as_sent(message: dict[str, Any]) -> dict[str, Any]:
    """A message of a file for fine-tuning, in the form that chat APIs take."""
    if {"from", "value"} <= message.keys():
        speaker = str(message["from"])
        return {"role": _SHAREGPT_ROLES.get(speaker, speaker), "content": message["value"]}
    is_weighted = message.get("role") == "assistant" and message.get("weight")
    return {key: x for key, x in message.items() if key != "weight"} if is_weighted else message


def data_in(cell: str) -> Any:
    """A cell's data. In a table it is written as JSON."""
    data = data_of(cell)
    if not isinstance(data, str) or not data.lstrip().startswith(("{", "[")):
        return data
    try:
        return DECODER.decode(data)
    except UNREADABLE:
        return data


def _within(data: Any, step: str) -> Any:
    if data is None:  # All that lies inside a null is null.
        return None
    if isinstance(data, list) and step.isdecimal() and int(step) < len(data):
        return data[int(step)]
    if not isinstance(data, dict):
        return _MISSING
    if step in data:
        return data[step]
    alike = (value for key, value in data.items() if column_name(key) == column_name(step))
    return next(alike, _MISSING)
