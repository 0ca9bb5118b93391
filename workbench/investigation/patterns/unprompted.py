"""Finds the words that many replies use although their prompt and input never do."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from workbench.investigation.patterns.samples import SampledRun
from workbench.investigation.patterns.words import EVERYDAY_STEMS, stem, words_in

_LEAST_REPLIES, _LEAST_SHARE, _LEAST_LETTERS = 3, 0.1, 3


@dataclass(frozen=True)
class Unprompted:
    word: str  # Its commonest form.
    runs: list[int]  # One for each different reply that uses it.
    bad: int
    good: int


def unprompted_words(samples: Sequence[SampledRun]) -> list[Unprompted]:
    """The commonest first. Give it each different reply once."""
    stem_of = cache(stem)
    stems_in = cache(lambda text: frozenset(map(stem_of, words_in(text))))
    users: dict[str, list[SampledRun]] = defaultdict(list)
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        given = [EVERYDAY_STEMS, *map(stems_in, sample.shown_to_model)]
        if sample.row and sample.row.expected:
            given.append(stems_in(sample.row.expected))
        own = set()
        for word in words_in(sample.reply):
            root = stem_of(word)
            if len(word) >= _LEAST_LETTERS and not any(root in each for each in given):
                forms[root][word] += 1
                own.add(root)
        for root in own:
            users[root].append(sample)
    least = max(_LEAST_REPLIES, _LEAST_SHARE * len(samples))
    found = [
        Unprompted(
            min(forms[root], key=lambda word: (-forms[root][word], word)),
            [each.run for each in using],
            bad=sum(each.bad is True for each in using),
            good=sum(each.bad is False for each in using),
        )
        for root, using in users.items()
        if len(using) >= least
    ]
    return sorted(found, key=lambda each: (-len(each.runs), each.word))
