"""The words and phrases of replies, and those that no prompt gave them."""

import json
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import regex

from workbench.common.text import well_formed
from workbench.investigation.patterns.samples import SampledRun

LONGEST_PHRASE = 4
# Scripts that are written without spaces are taken a character at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"[^\W{_UNSPACED}]"
_WORD = regex.compile(rf"[{_UNSPACED}]|{_LETTER}+(?:['’]{_LETTER}+)*")
_SIGN = regex.compile(r"```|[\p{So}\p{Sc}!?#*%—]")
_ESCAPES = regex.compile(r"(?:\\u[0-9a-fA-F]{4}|\\n)+")
# A date is known by its form, since its numbers differ from row to row.
_DATES = regex.compile(r"\b\d{1,4}([-/.])\d\d?\1\d{1,4}\b")
_ENDING = regex.compile(r"(?<=\w{3})(?:['’]s|ies|ie|ied|ing|ed|es|ly|[esy])$")

# Words that English needs on any subject. A reply that uses one has brought nothing of its own.
_EVERYDAY = """
a able about above across actually add after again against all allow almost along already also
although always am among an and another any anyone anything are aren't around as ask at available
away back based be because become been before being below best better between both bring but by can
can't cannot come could couldn't day did didn't different do does doesn't doing don't done down
during each easy either else enough ensure even ever every everyone everything feel few find first
following for from further get give go going good got great had has hasn't have haven't having he
help her here here's him his how however i i'd i'll i'm i've if in include including instead into is
isn't it it'll it's its itself just keep know last least less let let's like little long look lot
made make many may maybe me mean might more most much must my need never new next no nor not nothing
now of off offer often on once one only onto or other our out over own part per please provide put
quite rather really right said same say see seem several shall she should since so some someone
something still such sure take tell than that that's the their them themselves then there there's
these they they'll they're they've thing think this those though three through time to together too
try two under until up upon us use used using very want was wasn't way we we'll we're we've well
were what what's when where whether which while who whose why will with within without won't work
would yes yet you you'd you'll you're you've your yours yourself
"""

_LEAST_REPLIES, _LEAST_SHARE, _LEAST_LETTERS = 3, 0.1, 3


def folded(text: str) -> str:
    """The text in lower case, with the letters that JSON's escapes stand for."""
    if "\\" in text:
        text = _ESCAPES.sub(lambda found: well_formed(json.loads(f'"{found[0]}"')), text)
    return unicodedata.normalize("NFC", text).lower()


def words_in(text: str) -> set[str]:
    return set(_WORD.findall(folded(text)))


def phrases_in(text: str) -> set[str]:
    """Every run of a few words that no punctuation divides, and signs such as `!` and emoji."""
    text = folded(text)
    phrases: set[str] = set(_SIGN.findall(text))
    starts: list[int] = []
    end = 0
    for word in _WORD.finditer(text):
        joins = text[end : word.start()] in ("", " ", "-")
        starts = [*starts[1 - LONGEST_PHRASE :], word.start()] if joins else [word.start()]
        end = word.end()
        phrases.update([text[start:end] for start in starts])
    return phrases


def date_forms_in(text: str) -> set[str]:
    """How its dates are written, such as `##/##/####`."""
    return {regex.sub(r"\d\d?", "##", found[0]) for found in _DATES.finditer(text)}


def stem(word: str) -> str:
    """Roughly the same for an English word's forms, such as "plushie" and "plushies"."""
    return _ENDING.sub("", word.replace("’", "'"))


def as_pattern(phrase: str) -> str:
    """A pattern that finds the phrase, but not inside a longer word."""
    return rf"\b{regex.escape(phrase, literal_spaces=True)}\b"


EVERYDAY_STEMS = frozenset(map(stem, _EVERYDAY.split()))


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
