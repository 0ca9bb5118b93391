"""The text rules: contains, matches and length. They see the raw text."""

from collections.abc import Iterator
from typing import Self

import regex
from pydantic import model_validator

from workbench.common import limits
from workbench.common.text import count, one_line
from workbench.graders.base import Grader, Output
from workbench.scenario import fields
from workbench.scenario.graders import GraderSpec
from workbench.store.runs import Check

_KEPT_MATCHES = 20


class TextSpec(GraderSpec):
    selected_by = ("contains", "not_contains", "matches", "not_matches", "min_length", "max_length")

    contains: fields.Texts = []
    not_contains: fields.Texts = []
    matches: fields.Patterns = []
    not_matches: fields.Patterns = []
    min_length: fields.Whole | None = None
    max_length: fields.Whole | None = None
    at_least: fields.Whole | None = None
    at_most: fields.Whole | None = None
    ignore_case: bool = False

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        given = self.model_fields_set
        if given & {"at_least", "at_most"} and not (self.contains or self.matches):
            raise ValueError("`at_least` and `at_most` count for `contains` or `matches`. Add one")
        for low, high in (("at_least", "at_most"), ("min_length", "max_length")):
            if {low, high} <= given and getattr(self, low) > getattr(self, high):
                raise ValueError(f"`{low}` is above `{high}`, so nothing can pass. Swap them")
        return self


class TextGrader(Grader):
    settings_model = TextSpec
    spec: TextSpec

    def __init__(self, spec: TextSpec) -> None:
        self.spec = spec
        flags = regex.IGNORECASE if spec.ignore_case else 0

        def compiled(texts: list[str], patterns: list[str]) -> dict[str, regex.Pattern[str]]:
            sources = {text: regex.escape(text) for text in texts} | {p: p for p in patterns}
            return {name: regex.compile(source, flags) for name, source in sources.items()}

        self._wanted = compiled(spec.contains, spec.matches)
        self._banned = compiled(spec.not_contains, spec.not_matches)

    async def grade(self, output: Output) -> Check:
        return self.check(output.text)

    def check(self, reply: str) -> Check:
        try:
            faults = [*self._faults(reply), *self._length_faults(len(reply))]
        except TimeoutError:
            detail = f"The pattern took over {limits.PATTERN_SECONDS:g} s. Simplify its repeats."
            return Check(self.spec.label, "error", detail)
        matched = list(dict.fromkeys(text for _, found in faults for text in found if text))
        return Check(
            self.spec.label,
            "fail" if faults else "pass",
            "; ".join(fault for fault, _ in faults),
            matched=[text[:200] for text in matched[:_KEPT_MATCHES]],
        )

    def _faults(self, text: str) -> Iterator[tuple[str, list[str]]]:
        most = self.spec.at_most
        least = self.spec.at_least
        if least is None:
            least = 1 if most is None else 0
        for name, pattern in self._wanted.items():
            found = _found(pattern, text)
            times = f"found `{one_line(name, 60)}` {count(len(found), 'time')}"
            if len(found) < least:
                yield (f"{times}, not {least}" if found else f"no `{one_line(name, 60)}`"), []
            elif most is not None and len(found) > most:
                yield f"{times}, more than {most}", found
        for pattern in self._banned.values():
            if found := _found(pattern, text):
                yield f"found `{one_line('`, `'.join(dict.fromkeys(found)), 120)}`", found

    def _length_faults(self, length: int) -> Iterator[tuple[str, list[str]]]:
        least, most = self.spec.min_length, self.spec.max_length
        if least is not None and length < least:
            yield f"{count(length, 'character')}, fewer than {least}", []
        if most is not None and length > most:
            yield f"{count(length, 'character')}, more than {most}", []


def _found(pattern: regex.Pattern[str], text: str) -> list[str]:
    return [match[0] for match in pattern.finditer(text, timeout=limits.PATTERN_SECONDS)]
