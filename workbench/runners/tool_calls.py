"""Puts together the tool calls that a chat completion streams in pieces."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.runners.base import Reply


@dataclass
class _ToolCall:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    own_fields: dict[str, Any] = field(default_factory=dict)

    @property
    def has_whole_arguments(self) -> bool:
        if not (self.arguments and self.arguments[-1].rstrip().endswith("}")):
            return False
        try:
            json.loads("".join(self.arguments))
        except ValueError:
            return False
        return True


class ToolCalls:
    """Gathers the calls of one reply.

    `index` should tell them apart, but some servers give every call 0, or give none.
    """

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._calls: list[_ToolCall] = []
        self._latest_at: dict[int, _ToolCall] = {}
        self._by_id: dict[tuple[int, str], _ToolCall] = {}

    def add(
        self, index: int, call_id: str, function: Mapping[str, Any], own_fields: Mapping[str, Any]
    ) -> None:
        """Takes a piece of a call. `own_fields` are the provider's, such as a signature."""
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        self._reply.count(name + arguments + (json.dumps(own_fields) if own_fields else ""))
        call = self._by_id.get((index, call_id)) or self._latest_at.get(index)
        if not call or _begins_another(call, call_id, name, arguments):
            call = _ToolCall(call_id)
            self._calls.append(call)
        self._latest_at[index] = call
        if call_id:
            self._by_id[index, call_id] = call
        if name != call.name:  # Some servers repeat the name in every piece.
            call.name += name
        if arguments:
            call.arguments.append(arguments)
        call.own_fields |= own_fields

    @property
    def own_fields(self) -> list[dict[str, Any]]:
        """The provider's own fields of each call."""
        return [call.own_fields for call in self._calls]

    def write(self) -> None:
        """Adds the calls to the reply."""
        for call in self._calls:
            self._reply.write_tool_call(call.name, "".join(call.arguments), call.id)


def _begins_another(call: _ToolCall, call_id: str, name: str, arguments: str) -> bool:
    if call_id and call.id and call_id != call.id:
        # A new id on a piece of the arguments alone is a server that makes up an id per piece.
        return bool(name or not arguments)
    repeats_the_call = call_id and name == call.name and not arguments
    return bool(name) and not repeats_the_call and call.has_whole_arguments
