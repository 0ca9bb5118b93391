"""Finds the calls that are copies of others, because two libraries logged the same call."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from workbench.importers.logs.messages import TurnReader
from workbench.importers.logs.parameters import lifted
from workbench.importers.logs.record import CallRecord, word
from workbench.importers.logs.replies import reply_in

# One library may name the provider too, or the dated model that answered.
_AROUND_A_MODEL = re.compile(r"^.*/|-\d{4}-?\d\d-?\d\d$")


@dataclass(frozen=True)
class Sighting:
    """What one library logged of a call."""

    entry: int
    library: str
    said: int  # A hash of the model, the conversation and the reply.
    system: str
    detail: int  # How many of a system prompt and tools it has.

    @classmethod
    def of(cls, entry: int, library: str, record: CallRecord) -> "Sighting":
        """Notes what a library logged of this call. Raises Malformed."""
        body = lifted(record.body)
        messages = TurnReader(body)
        reply = reply_in(record.response, may_be_parsed=not record.verbatim)
        model = _AROUND_A_MODEL.sub("", word(body, "model"))
        texts = (turn["content"] for turn in messages.turns)
        said = hash((model, *texts, reply and reply.as_graded))
        detail = bool(messages.system) + bool(body.get("tools") or messages.tools)
        return cls(entry, library, said, messages.system, detail)


def copies_among(sightings: Iterable[Sighting]) -> Iterator[int]:
    """The entries to leave out. A call that one library logged twice was made twice."""
    alike = defaultdict(list)
    for each in sightings:
        alike[each.said].append(each)
    for group in alike.values():
        # One library may lack the system prompt, but two system prompts are two calls.
        systems = {each.system for each in group} - {""}
        if len(systems) <= 1:
            yield from _all_but_one_library(group)
        else:
            for system in systems:
                yield from _all_but_one_library([x for x in group if x.system == system])


def _all_but_one_library(group: list[Sighting]) -> list[int]:
    by_library = defaultdict(list)
    for each in group:
        by_library[each.library].append(each)
    best = max(by_library, key=lambda x: (len(by_library[x]), by_library[x][0].detail, x))
    return [each.entry for each in group if each.library != best]
