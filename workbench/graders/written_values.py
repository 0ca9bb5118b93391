"""Reads amounts and dates as files write them: `7.03 €`, `($750.88)`, `1.234,50`, `28/04/2025`."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from fractions import Fraction
from itertools import islice

from workbench.graders.normal_form import plain_marks
from workbench.graders.numbers import as_number, is_near

_CURRENCY = re.compile(r" ?(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\b|zł) ?")
# A comma before three digits marks thousands, unless full stops already do.
_DECIMAL_COMMA = re.compile(r"-?(?:\d+,\d\d?|\d{1,3}(?:\.\d{3})+,\d+|\d{1,3}(?:\.\d{3}){2,})%?")
_SPACED = re.compile(r"-?[1-9]\d{0,2}(?:[ ']\d{3})+(?:[.,]\d+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)")
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
_NAMED = [
    re.compile(rf"{start},?[ -](?P<year>\d{{4}}|\d\d)")
    for start in (f"{_DAY}[ -]{_MONTH}", f"{_MONTH} {_DAY}")
]
_TEXTS_READ = 2000  # Enough to show the order of day and month, without reading a large file.


def as_amount(text: str) -> Fraction | None:
    """The value of a text that is one number, in any country's way of writing money."""
    if (number := as_number(text)) is not None:
        return number
    text = plain_marks(text).strip()
    bare = _CURRENCY.sub("", text, count=1).replace(" %", "%")
    # Accounts put a loss in brackets. A plain (3) is more likely the third option.
    if re.fullmatch(r"\(\d.*\)", bare) and not text[1:-1].isdigit():
        bare = f"-{bare[1:-1]}"
    if _SPACED.fullmatch(bare):
        bare = re.sub("[ ']", "", bare)
    if _DECIMAL_COMMA.fullmatch(bare):
        bare = bare.replace(".", "").replace(",", ".")
    return as_number(bare)


def same_value(expected: str, given: str, tolerance: float, day_first: bool | None) -> bool:
    """Whether they are surely one amount, or the reply gives the expected date in ISO's form."""
    if (one := as_amount(expected)) is not None and (other := as_amount(given)) is not None:
        is_share = "%" in expected and "%" not in given and one == other * 100
        return is_share or is_near(one, other, tolerance)
    if not _ISO.fullmatch(given.strip()):
        return False
    meant = _dates(expected, day_first)
    return len(meant) == 1 and meant == _dates(given)


def may_be_same_value(expected: str, given: str, day_first: bool | None) -> bool:
    """Whether some reading makes them one value, as for 04/03/2025 and 2025-03-04, or 007 and 7."""
    one, other = expected.strip(), given.strip()
    if YEAR_LAST.fullmatch(one) and YEAR_LAST.fullmatch(other):
        return bool(_dates(one, True) & _dates(other, True))  # Else a swap would count.
    return bool(_dates(one, day_first) & _dates(other) or _amounts(one) & _amounts(other))


def puts_day_first(texts: Iterable[str]) -> bool | None:
    """The order of day and month in these dates, if those that show it all agree."""
    written = [each for each in islice(texts, _TEXTS_READ) if YEAR_LAST.fullmatch(each.strip())]
    orders = [x for x in (True, False) if all(_dates(each, x) for each in written)]
    return orders[0] if len(orders) == 1 else None


def _amounts(text: str) -> set[Fraction]:
    readings = [text, text.lstrip("0"), re.sub(r"^\((\d+)\)$", r"-\1", text)]
    if re.fullmatch(r"\D*[1-9]\d{0,2}\.\d{3}\D*", text):
        readings.append(text.replace(".", ""))
    return {amount for each in readings if (amount := as_amount(each)) is not None}


def _dates(text: str, day_first: bool | None = None) -> set[datetime]:
    """Each date that the text can mean."""
    text, readings = text.strip(), []
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return {datetime.fromisoformat(text)}
    elif found := YEAR_FIRST.fullmatch(text):
        readings = [(found[1], int(found[2]), int(found[3]))]
    elif found := YEAR_LAST.fullmatch(text):
        one, other = int(found[1]), int(found[2])
        orders = {True: (found[3], other, one), False: (found[3], one, other)}
        readings = [each for order, each in orders.items() if day_first in (None, order)]
    elif found := _NAMED[0].fullmatch(text.lower()) or _NAMED[1].fullmatch(text.lower()):
        months = enumerate(each.lower() for each in calendar.month_name)
        named = (number for number, name in months if name.startswith(found["month"]))
        readings = [(found["year"], month, int(found["day"])) for month in named]
    dates = set()
    for year, month, day in readings:
        with suppress(ValueError):
            start = datetime.strptime(year, "%Y" if len(year) == 4 else "%y")
            dates.add(datetime(start.year, month, day))
    return dates
