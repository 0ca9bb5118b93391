"""Notices the plain ways in which a check's wrong values relate to the expected ones.

Only a failing run can have such a relation, so comparing with passing runs would prove nothing.
Each is held against what unrelated wrong values would give instead.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from workbench.evidence.figures import fisher_p
from workbench.graders.written_values import YEAR_FIRST, YEAR_LAST, as_amount
from workbench.investigation.patterns.samples import SampledRun

RelationKind = Literal[
    "power_of_ten",
    "day_and_month",
    "date_format",
    "number_format",
    "sign",
    "rounded",
    "unexpected_value",
    "missing_value",
]
_ALPHA = 0.01  # For each kind.
# A relation is told only if it is true of this many inputs, and this share of the failing ones.
_FEWEST, _LEAST_SHARE = 3, 0.1
_NUMBER = re.compile(r"[^\w\s-]?\s*(-?\d[\d,]{0,40}(?:\.\d{1,40})?)\s*[^\w\s]?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]*", re.IGNORECASE)
_NONE = (None, "", "null")


@dataclass(frozen=True)
class Relation:
    kind: RelationKind
    runs: list[int]  # One failing run for each input that it is true of.
    of: int  # How many inputs failed.
    expected: str  # In the first of those runs.
    given: str | None


@dataclass(frozen=True)
class _Values:
    run: int
    expected: str
    given: str | None


def relations_in(samples: Sequence[SampledRun]) -> list[Relation]:
    """The relations that stand out, the commonest first. Each input counts once."""
    inputs: dict[str, tuple[bool, _Values]] = {}
    for each in sorted(samples, key=lambda each: not each.bad):
        if each.check and each.check.expected is not None:
            values = _Values(each.run, each.check.expected, each.check.given)
            inputs.setdefault(each.request, (bool(each.bad), values))
    wrong = [values for bad, values in inputs.values() if bad]
    right = [values for bad, values in inputs.values() if not bad]
    found: dict[RelationKind, list[_Values]] = {
        "power_of_ten": _alike(wrong, _digits),
        "day_and_month": _alike(wrong, _date),
        "date_format": _alike(wrong, _date_and_format),
        "number_format": _alike(wrong, _amount_and_format),
        "sign": _alike(wrong, _size_and_sign),
        "rounded": _alike(wrong, _whole_and_exact),
        "unexpected_value": _unexpected(wrong, right),
        "missing_value": [x for x in wrong if x.given in _NONE and x.expected not in _NONE],
    }
    relations = [
        Relation(kind, [x.run for x in its], len(wrong), its[0].expected, its[0].given)
        for kind, its in found.items()
        if len(its) >= max(_FEWEST, _LEAST_SHARE * len(wrong))
    ]
    return sorted(relations, key=lambda each: -len(each.runs))


# What two related values have in common, and what they must differ in. None for other text.
_Reading = tuple[Hashable, Hashable] | None


def _alike(wrong: Sequence[_Values], reading: Callable[[str], _Reading]) -> list[_Values]:
    """Those whose values are related, unless another row's wrong value is related as often."""
    read = [(x, reading(x.expected), reading(x.given or "")) for x in wrong]
    both = [(x, expected, given) for x, expected, given in read if expected and given]
    related = [x for x, one, other in both if one[0] == other[0] and one[1] != other[1]]
    if len(related) < _FEWEST:
        return []
    if len(related) == len(both) and len({one for _, one, _ in both}) == 1:
        return related  # With one expected value there are no other rows to go by.
    from scipy.stats import binom  # It is slow to import.

    shared, whole = Counter(given[0] for *_, given in both), Counter(given for *_, given in both)
    any_pair = sum(shared[expected[0]] - whole[expected] for _, expected, _ in both)
    # Among wrong values only: an equal one would have passed.
    unequal = len(both) ** 2 - sum(whole[expected] for _, expected, _ in both)
    chance = (any_pair - len(related) + 1) / (max(unequal - len(both), 0) + 2)
    return related if binom.sf(len(related) - 1, len(both), min(chance, 1)) <= _ALPHA else []


def _digits(text: str) -> _Reading:
    """A number's sign and digits, and where its point stands."""
    if not (found := _NUMBER.fullmatch(text.strip())):
        return None
    number = Decimal(found[1].replace(",", "")).normalize()
    sign, digits, point = number.as_tuple()
    return ((sign, digits), point) if number else None


def _amount_and_format(text: str) -> _Reading:
    amount = as_amount(text.lstrip("0") or text)
    return None if amount is None else (amount, text)


def _size_and_sign(text: str) -> _Reading:
    return (abs(amount), amount > 0) if (amount := as_amount(text)) else None


def _whole_and_exact(text: str) -> _Reading:
    return (round(amount), amount) if (amount := as_amount(text)) and abs(amount) >= 1 else None


def _date(text: str) -> _Reading:
    """A date's year with its other two numbers, and the order in which those are written."""
    if found := YEAR_FIRST.fullmatch(text.strip()):
        form, (year, one, other) = "first", map(int, found.groups())
    elif found := YEAR_LAST.fullmatch(text.strip()):
        form, (one, other, year) = "last", map(int, found.groups())
    else:
        return None
    return (form, year, frozenset((one, other))), (one, other)


def _date_and_format(text: str) -> _Reading:
    """A date's three numbers in any order, and the way in which it is written."""
    numbers = [int(each) for each in re.findall(r"\d{1,4}", text)]
    if month := _MONTH.search(text):
        numbers.append(_MONTHS.index(month[1].lower()) + 1)
    if len(numbers) != 3 or not (month or _date(text)):
        return None
    way = re.sub(r"\d\d?", "d", re.sub(r"\d{4}", "y", _MONTH.sub("m", text.strip())))
    return tuple(sorted(each % 100 for each in numbers)), way


def _unexpected(wrong: Sequence[_Values], right: Sequence[_Values]) -> list[_Values]:
    """Those with a value where none was expected, if such rows fail more often than others."""
    made_up = [x for x in wrong if x.expected in _NONE and x.given not in _NONE]
    if not right or all(x.expected in _NONE for x in (*wrong, *right)):
        return made_up if 2 * len(made_up) > len(wrong) else []
    of_right = sum(x.expected in _NONE for x in right), len(right)
    return made_up if fisher_p(of_right, (len(made_up), len(wrong)), "less") <= _ALPHA else []
