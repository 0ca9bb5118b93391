"""Reads a run's steps as one conversation, and finds where two runs part."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from workbench.steps.step import Step
from workbench.wire.model import Json
from workbench.wire.reading import CONVERSATION_KEYS, SYSTEM_KEYS, Message, meaning_of, messages_of

# Every conversation so far, as a tree: from what a message says to what has followed it.
_Tree = dict[object, "_Tree"]


@dataclass(frozen=True)
class Exchange:
    step: Step
    # The messages of its request that no earlier step had sent or received at that place.
    new: list[Message]


def exchanges(steps: Sequence[Step]) -> list[Exchange]:
    seen: _Tree = {}
    known: dict[int, list[Message]] = {}
    found = []
    before: Json = {}
    place = seen
    for step in steps:
        # Most requests go on from the one before, whose messages need not be read again.
        rest, before, new = _added_to(before, step.request), step.request, []
        if rest is None:
            place, rest = seen, step.request
        for message in messages_of(rest, known):
            if message.meaning not in place:
                new.append(message)
            place = place.setdefault(message.meaning, {})
        _add_reply(place, step)
        found.append(Exchange(step, new))
    return found


def _added_to(before: Json, request: Json) -> Json | None:
    """A request of only the messages that follow all of those before, or None if they differ."""
    keys = [key for key in CONVERSATION_KEYS if key in before or key in request]
    if len(keys) != 1 or any(before.get(key) != request.get(key) for key in SYSTEM_KEYS):
        return None
    old, new = before.get(keys[0]), request.get(keys[0])
    if isinstance(old, list) and isinstance(new, list) and new[: len(old)] == old:
        return {keys[0]: new[len(old) :]}
    return None


def _add_reply(place: _Tree, step: Step) -> None:
    """Notes each form in which a later request may repeat the step's reply."""
    for text in (step.reply, step.reply.strip()):
        place.setdefault(meaning_of("assistant", text, step.tool_calls), {})
        # The Responses API has an item for the text, and one for each call.
        items = [meaning_of("assistant", text)] if text else []
        items += [meaning_of("assistant", "", (call,)) for call in step.tool_calls]
        at = place
        for item in items:
            at = at.setdefault(item, {})


def as_json(conversation: Sequence[Exchange]) -> Iterator[Json]:
    """The steps as `show --json` prints them, and as a Python grader gets them."""
    for place, exchange in enumerate(conversation):
        step = exchange.step
        calls = [
            vars(call) | {"result": _result_of(call.id, conversation[place + 1 :])}
            for call in step.tool_calls
        ]
        yield {
            "number": step.number,
            "api": step.api,
            "model": step.model,
            "request": step.request,
            "reply": step.reply,
            "tool_calls": calls,
            "thinking": step.thinking,
            "error": step.error,
            "tokens": step.tokens,
            "cost_usd": None if step.cost is None else float(step.cost),
            "seconds": step.seconds,
            "replayed": step.replayed,
            "differs": step.differs,
        }


def _result_of(call_id: str, later: Sequence[Exchange]) -> str | None:
    messages = (message for exchange in later for message in exchange.new)
    return next((x.text for x in messages if call_id and x.answers == call_id), None)


def parting_step(one: Sequence[Step], other: Sequence[Step]) -> int | None:
    """The first step at which two runs call other tools, or else at which they reply otherwise.

    Tools come first, because two runs that do the same seldom say so in the same words. Next comes
    a step after which only one goes on, or the two go on under other system prompts.
    """
    pairs = list(zip_longest(one, other))
    for number, steps in enumerate(pairs, 1):
        calls = [[call.line for call in step.tool_calls] if step else [] for step in steps]
        if calls[0] != calls[1]:
            return number
    for number, steps in enumerate(pairs[1:], 1):
        if _instructions(steps[0]) != _instructions(steps[1]):
            return number
    differing = (n for n, (a, b) in enumerate(pairs, 1) if not (a and b and a.reply == b.reply))
    return next(differing, None)


def _instructions(step: Step | None) -> list[str] | None:
    if not step:
        return None
    return [each.text for each in messages_of(step.request) if each.role == "system"]
