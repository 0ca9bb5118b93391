"""Proposes a prompt with a section or a line cut, the likeliest cause of the failures first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench.common.text import one_line
from workbench.procedures.improve.proposals.brief import Brief, ShownRun
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.procedures.improve.proposals.prompts import TAG, EditablePrompt, prompts_of

_MOST = 8
_HEADING = re.compile(r"#{1,6} ")
_WORD = re.compile(r"\w{4,}")


@dataclass(frozen=True)
class _Stretch:
    prompt: EditablePrompt
    lines: range
    text: str
    rest: str  # The prompt without it.

    @property
    def place(self) -> str:
        first, last = self.lines.start + 1, self.lines.stop
        return f"line {first}" if first == last else f"lines {first}-{last}"


def propose(brief: Brief) -> Iterator[Candidate]:
    failed = _words_of(brief.failures)
    passed = _words_of([run for run in brief.runs if run.outcome == "pass"])

    def suspicion(stretch: _Stretch) -> tuple[float, int]:
        """How much more the failures echo one of its words than the passes do, then its size."""
        words = set(_WORD.findall(stretch.text.lower()))
        echoes = (_share(word, failed) - _share(word, passed) for word in words)
        return round(max(echoes, default=0), 1), len(stretch.text)

    stretches = [each for prompt in prompts_of(brief) for each in _stretches_of(prompt)]
    for each in sorted(stretches, key=suspicion, reverse=True)[:_MOST]:
        # A leader's prompt may quote rows, which a claim must not.
        what = each.place if brief.leader else f"“{one_line(each.text, 50)}”"
        claim = f"Cutting {what} from {each.prompt.name} makes more replies pass"
        yield Candidate(f"cut {each.place}", claim, each.prompt.changed_to(each.rest))


def _stretches_of(prompt: EditablePrompt) -> Iterator[_Stretch]:
    """Its sections, paragraphs and lines that hold no tag, and are not all that it says."""
    lines = prompt.text.split("\n")
    for span in dict.fromkeys(_spans_in(lines)):
        text = "\n".join(lines[span.start : span.stop])
        before, after = lines[: span.start], lines[span.stop :]
        if after and not after[0].strip() and not (before and before[-1].strip()):
            after = after[1:]  # One blank line is enough between what is left.
        rest = "\n".join(before + after)
        has_tag = prompt.is_filled and TAG.findall(rest) != TAG.findall(prompt.text)
        if rest.strip() and not has_tag and not (len(span) == 1 and _HEADING.match(text)):
            yield _Stretch(prompt, span, text, rest)


def _spans_in(lines: Sequence[str]) -> Iterator[range]:
    written = [n for n, line in enumerate(lines) if line.strip()]
    headings = [n for n in written if _HEADING.match(lines[n])]
    paragraphs = [n for n in written if not n or not lines[n - 1].strip()]
    for starts in (headings, paragraphs, written):
        for start, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
            yield range(start, next(n for n in range(stop, start, -1) if lines[n - 1].strip()))


def _words_of(runs: Sequence[ShownRun]) -> list[set[str]]:
    return [set(_WORD.findall(run.reply.lower())) for run in runs]


def _share(word: str, replies: Sequence[set[str]]) -> float:
    return sum(word in each for each in replies) / (len(replies) or 1)
