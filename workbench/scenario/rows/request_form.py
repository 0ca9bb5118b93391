"""A request as JSON with gaps for a row's values, which is far quicker to fill than to build."""

import json
import uuid
from collections.abc import Callable, Hashable
from dataclasses import replace

from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.scenario.model import Arm, Case, Request
from workbench.scenario.templates.filling import fill, names_in

_GAP = uuid.uuid4().hex  # No prompt holds it.
_as_json = json.JSONEncoder().encode


def form_key(arm: Arm, case: Case) -> Hashable:
    """The same for rows whose requests differ only in their values and images."""
    shared = id(arm), id(case.turns), id(case.overrides), id(case.replay), id(case.prompt_file)
    return shared, case.written_name, case.prompt, case.follow_ups


class RequestForm:
    """What an arm sends for all the rows that have one `form_key`."""

    def __init__(self, arm: Arm, case: Case, as_json: Callable[[Request], str]) -> None:
        self._arm, self._case = arm, case  # Holding them keeps the key's ids from being reused.
        self._start = ""
        self._gaps: list[tuple[str, str]] = []  # Each one's name, and the JSON that follows it.
        self._may_be_a_chat: str | None = None
        takes_values = arm.replies or arm.settings.values_given(case.values(arm.settings))
        if arm.settings.templates != "plain" or takes_values:
            return
        turns = arm.prompt_turns(case)
        of_tools = (text for tool in arm.settings.tool for text in tool.templates)
        # A filled tool is digested apart, and a system turn is trimmed once it is filled.
        if any(map(names_in, of_tools)) or any(turn["role"] == "system" for turn in turns):
            return
        names = arm.names_used(case)
        gaps = {name: f"{_GAP}{number}{_GAP}" for number, name in enumerate(names)}
        if len(turns) == 1 and turns[0]["content"].lstrip().startswith(("{", "[")):
            self._may_be_a_chat = turns[0]["content"]
            if looks_like_a_chat(fill(self._may_be_a_chat, gaps)):
                return
        self._start, *rest = as_json(arm.request(replace(case, vars=gaps, images=()))).split(_GAP)
        self._gaps = [
            (names[int(n)], after) for n, after in zip(rest[::2], rest[1::2], strict=True)
        ]

    def filled(self, case: Case) -> str | None:
        """The row's request as JSON, or None if it takes more than filling in the gaps."""
        if not self._start or case.images:
            return None
        values = case.values(self._arm.settings)
        if self._may_be_a_chat and looks_like_a_chat(fill(self._may_be_a_chat, values)):
            return None
        parts = [self._start]
        for name, after in self._gaps:
            if name not in values:
                return None
            parts += (_as_json(values[name])[1:-1], after)
        return "".join(parts)
