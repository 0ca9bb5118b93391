"""Finds the recorded step that a call repeats, by what it asks and never by when it arrives."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from workbench.wire.model import Json
from workbench.wire.reading import messages_of
from workbench.wire.table import DIALECTS, PARAMS, TURNS

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?(?:Z|[+-]\d\d:?\d\d)?"
# What differs between two runs that ask the same.
_PASSING = re.compile(
    "|".join(
        [
            r"\b[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}\b",
            rf"\b\d{{4}}[-/]\d\d[-/]\d\d(?:T{_TIME})?|\b\d\d?[/.]\d\d?[/.]\d{{4}}\b",
            rf"\b{_TIME}(?: 20\d\d\b)?",
            rf"\b(?:{_MONTH} +{_DAY}(?:,? \d{{4}})?|{_DAY} {_MONTH}(?:,? \d{{4}})?)\b(?!:\d)",
            r"\b(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?\b",
            r"\b\d{8,}(?:\.\d+)?\b",  # Such as seconds since 1970.
            r"(?<![^\W_])[\da-f]{8,}\b|(?<![^\W_])(?=[A-Za-z]*\d)[A-Za-z\d]{12,}\b",
            r"(?:/private)?/(?:tmp|var/folders)/[\w./-]+",  # Each run has a folder of its own.
        ]
    )
)
# The share of their words that two system prompts have in common, if one is an edit of the other.
_AN_EDIT = 0.5


def steady(text: str) -> str:
    """The text without its timestamps and ids."""
    return _PASSING.sub("#", text)


class Likeness(NamedTuple):
    """How alike two calls are. An earlier field outweighs all later ones."""

    same_conversation: bool
    same_system: bool
    same_model: bool
    system_is_an_edit: bool
    same_details: frozenset[tuple[object, ...]]

    def beats(self, other: "Likeness") -> bool:
        """Whether this is the closer match.

        A timestamp may agree by chance, so details win only by including all of the other's.
        """
        if self[:-1] != other[:-1]:
            return self[:-1] > other[:-1]
        return self.same_details > other.same_details

    @property
    def differs(self) -> bool:
        return not (self.same_conversation and self.same_system and self.same_model)


@dataclass(frozen=True)
class Gist:
    """What a call asks, with its timestamps, ids and tool results set aside as details."""

    api: str
    model: str | None
    system: str
    conversation: tuple[tuple[str, str], ...]  # Each message's role and text.
    details: frozenset[tuple[object, ...]]  # Each with its place.

    @classmethod
    def of(cls, api: str, request: Json) -> "Gist":
        system: list[str] = []
        conversation: list[tuple[str, str]] = []
        details: set[tuple[object, ...]] = {(api, bool(request.get("stream")))}
        for message in messages_of(request):
            place = (len(system),) if message.role == "system" else (None, len(conversation))
            if message.role == "tool":
                details |= {(place, "answers", message.answers), (place, "result", message.text)}
                conversation.append(("tool", ""))
                continue
            calls = message.tool_calls
            text = " ".join(" ".join([message.text, *(call.line for call in calls)]).split())
            details.update((place, *each) for each in enumerate(_PASSING.findall(text)))
            details.update((place, "calls", call.id) for call in calls)
            # A picture is only named in the text.
            others = [x for x in message.parts if isinstance(x, dict) and "text" not in x]
            details.update((place, "part", hash(repr(each))) for each in others)
            if message.role == "system":
                system.append(steady(text))
            else:
                conversation.append((message.role, steady(text)))
        # Two calls may differ only in a schema, their tools or a temperature.
        details.update((key, hash(repr(x))) for key, x in request.items() if key in PARAMS)
        model = str(request["model"]) if request.get("model") else None
        return cls(api, model, " ".join(system), tuple(conversation), frozenset(details))

    def like(self, recorded: "Gist") -> Likeness | None:
        """How like a recorded call it is. None if it cannot be that call, even after a fix."""
        same = self.conversation == recorded.conversation
        if not (same or self._rewords(recorded)):
            return None
        providers = {DIALECTS[x.api].provider.name for x in (self, recorded) if x.api != TURNS}
        models = {self.model, recorded.model} - {None}
        return Likeness(
            same,
            self.system == recorded.system,
            len(providers) < 2 and len(models) < 2,
            _share_most(self._words, recorded._words),
            self.details & recorded.details,
        )

    def is_a_version_of(self, recorded: "Gist") -> bool:
        """Whether it asks what was recorded, but for an edit such as a fix makes."""
        said = [_words_in(" ".join(text for _, text in x.conversation)) for x in (self, recorded)]
        pairs = ((self._words, recorded._words), said)
        return all(now >= was or _share_most(now, was) for now, was in pairs)

    @cached_property
    def _words(self) -> set[str]:
        return _words_in(self.system)

    def _rewords(self, recorded: "Gist") -> bool:
        """Whether it differs only by words that were added to the user's messages, or cut."""
        if self.api == TURNS:  # Workbench holds this conversation, and a run has no other.
            return self._rounds == recorded._rounds
        if len(self.conversation) != len(recorded.conversation):
            return False
        for now, was in zip(self.conversation, recorded.conversation, strict=True):
            if now != was:
                fewer, more = sorted((_words_in(now[1]), _words_in(was[1])), key=len)
                if not (now[0] == was[0] == "user" and fewer and fewer < more):
                    return False
        return True

    @property
    def _rounds(self) -> int:
        """How often the model has had its turn."""
        turns = groupby(role for role, _ in self.conversation)
        return sum(role == "assistant" for role, _ in turns)


def is_an_edit(system: str, other: str) -> bool:
    """Whether two system prompts are versions of one."""
    return _share_most(_words_in(system), _words_in(other))


def _share_most(words: set[str], others: set[str]) -> bool:
    return len(words & others) >= _AN_EDIT * len(words | others)


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def closest(wordings: Sequence[Gist], recorded: Mapping[int, Gist]) -> dict[int, Likeness]:
    """The recorded steps, by number, that are most like any wording of a call."""
    found = [
        (number, likeness)
        for number, gist in recorded.items()
        for wording in wordings
        if (likeness := wording.like(gist))
    ]
    kinds = {likeness for _, likeness in found}
    best = {each for each in kinds if not any(other.beats(each) for other in kinds)}
    return {number: likeness for number, likeness in found if likeness in best}
