"""Chooses the calls of a log that become rows of a dataset."""

import hashlib
import heapq
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.importers.logs.conversation import Conversation, read_conversation
from workbench.importers.logs.listing import Summary
from workbench.importers.logs.log import Log, LoggedCall
from workbench.importers.logs.record import Malformed
from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.wire.model import Json, Turn


@dataclass(frozen=True)
class Chosen:
    call: LoggedCall
    scores: Json


@dataclass
class LogSample:
    """The calls that were chosen, in the order of the log, and a count of those that were not."""

    calls: list[Chosen] = field(default_factory=list)
    matched: int = 0
    duplicates: int = 0
    unusable: Counter[str] = field(default_factory=Counter)  # By cause.
    first_unusable: dict[str, int] = field(default_factory=dict)  # A record with each cause.


def sample_of(log: Log, found: Iterable[Summary], size: int | None, seed: int) -> LogSample:
    """Drops duplicates, and keeps `size` of the rest.

    An input's place in the draw depends only on itself and the seed. So the sample of a longer log
    keeps what it can of an earlier one, and an input that is logged often is no likelier.
    """
    sample, seen = LogSample(), set()
    best: list[tuple[int, int, Chosen]] = []  # A heap, whose first is the next to give way.
    for summary in found:
        sample.matched += 1
        call = summary.call
        try:
            said = _usable(log, call)
        except Malformed as error:
            sample.unusable[str(error)] += 1
            sample.first_unusable.setdefault(str(error), call.number)
            continue
        rank = int(row_name([seed, row_name(input_of(said.turns), said.system)]), 16)
        if rank in seen:
            sample.duplicates += 1
            continue
        seen.add(rank)
        heapq.heappush(best, (rank, call.number, Chosen(call, summary.scores)))
        if size and len(best) > size:
            heapq.heappop(best)
        if len(best) > limits.ROWS:
            raise InputError(
                f"{log.name} has more inputs than the {limits.ROWS:,} rows that a dataset may "
                "hold. Narrow it with `--where`, or take a `--sample`."
            )
    sample.calls = [chosen for *_, chosen in sorted(best, key=lambda each: each[1])]
    return sample


def input_of(turns: list[Turn]) -> str | list[Json]:
    """A conversation as a row's cell: a lone message as its text, and else a list of messages."""
    first = turns[0]
    is_lone = len(turns) == 1 and first["role"] == "user" and "extra" not in first
    if is_lone and not looks_like_a_chat(first["content"]):
        return first["content"]
    return [_with_extra_beside(dict(turn)) for turn in turns]


def row_name(cell: object, system: str = "") -> str:
    """A name for an input, whatever ids its tool calls were given."""
    if isinstance(cell, list):
        cell = [_meaning(each) if isinstance(each, dict) else each for each in cell]
    return hashlib.sha256(json.dumps([cell, system], sort_keys=True).encode()).hexdigest()[:16]


def _usable(log: Log, call: LoggedCall) -> Conversation:
    said = read_conversation(log, call)
    if said.had_images:
        raise Malformed("it has an image, which a row cannot hold")
    if not any(turn["content"].strip() for turn in said.turns):
        raise Malformed("its input is empty")
    return said


def _with_extra_beside(holder: Json) -> Json:
    """A list of chat messages has a provider's own fields where the provider put them."""
    plain = {key: value for key, value in holder.items() if key != "extra"}
    if "tool_calls" in plain:
        plain["tool_calls"] = list(map(_with_extra_beside, plain["tool_calls"]))
    return {**plain, **holder.get("extra", {})}


def _meaning(message: Json) -> list[object]:
    calls = message.get("tool_calls")
    calls = [x for x in calls if isinstance(x, dict)] if isinstance(calls, list) else []
    asked = [[call.get("name"), call.get("arguments")] for call in calls]
    return [message.get("role"), message.get("content"), asked]
