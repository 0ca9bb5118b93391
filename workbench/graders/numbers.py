"""Finds numbers as people write them: 1,000, $4.50, -3, 7 1/2, 2 million, twenty-one."""

import re
from collections.abc import Iterator
from fractions import Fraction

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {w: 20 + 10 * n for n, w in enumerate(_TENS)}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?"

# A part of a code, a time or a date is no number. The bounds keep the arithmetic small.
_IN_DIGITS = re.compile(
    r"(?<![A-Za-z\d_])(?<!\d[.:])(?P<minus>(?<![)%])[-−])?[$€£¥₹]?(?P<late_minus>(?<=[$€£¥₹])[-−])?"
    r"(?:(?:(?P<whole>\d{1,9}) )?(?P<above>\d{1,9})/(?P<below>[1-9]\d{0,8})"
    r"|(?P<digits>(?>(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,80})(?:\.\d{1,80})?|\.\d{1,80})"
    r"(?:e[-+]?\d{1,2})?))"
    rf"(?!\d|[.:]\d|st\b|nd\b|rd\b|th\b){_SCALE}%?",
    re.IGNORECASE,
)
_IN_WORDS = re.compile(
    r"\b(?P<minus>minus |negative )?"
    rf"(?P<words>(?:{'|'.join(_TENS)})[- ](?:{'|'.join(_SMALL[1:10])})"
    rf"|{'|'.join(_WORDS)})\b(?!-| of\b){_SCALE}",
    re.IGNORECASE | re.ASCII,
)
_CODE = re.compile(r"0\d|\d+[eE]\d+$")


def numbers_in(text: str) -> Iterator[tuple[re.Match[str], Fraction]]:
    """Each number and its value. Words are read only in a text that has no digit."""
    if re.search(r"\d", text):
        return ((found, _of_digits(found)) for found in _IN_DIGITS.finditer(text))
    return ((found, _of_words(found)) for found in _IN_WORDS.finditer(text))


def as_number(text: str) -> Fraction | None:
    """The value of a text that is one number in digits. A code such as 007 is none."""
    found = _IN_DIGITS.fullmatch(text.strip())
    return _of_digits(found) if found and not _CODE.match(found[0]) else None


def is_near(one: Fraction, other: Fraction, tolerance: float) -> bool:
    return abs(one - other) <= Fraction(str(tolerance))


def _of_digits(found: re.Match[str]) -> Fraction:
    if found["digits"]:
        size = Fraction(found["digits"].replace(",", ""))
    else:
        size = int(found["whole"] or 0) + Fraction(int(found["above"]), int(found["below"]))
    return _scaled(-size if found["minus"] or found["late_minus"] else size, found)


def _of_words(found: re.Match[str]) -> Fraction:
    size = Fraction(sum(_WORDS[word] for word in re.split("[- ]", found["words"].lower())))
    return _scaled(-size if found["minus"] else size, found)


def _scaled(value: Fraction, found: re.Match[str]) -> Fraction:
    return value * _SCALES.get((found["scale"] or "").lower(), 1)
