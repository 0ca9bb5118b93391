"""Writes a workbook's value as its cell shows it, following the cell's number format."""

import calendar
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

# Quoted text, an escaped sign, padding, a [tag], a run of one date letter, or any one sign.
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|AM/PM|General|E[+-]|([ymdhs])\1*|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[[<>=]")
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]")
# Formats that each country shows in its own order. They are given as ISO dates, which have one.
_BY_COUNTRY = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_DIGITS = ("0", "#", "?")
_DAY_ZERO = datetime(1899, 12, 30)
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


class UnknownFormat(Exception):
    """The format is a rare one, such as a fraction, which would be shown wrongly."""


def as_shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # A spreadsheet keeps 15 digits, so 0.1 + 0.2 shows as 0.3.
        return _number(Decimal(value if isinstance(value, int) else f"{value:.15g}"), number_format)
    if isinstance(value, date | time | timedelta):
        return _moment(value, _sections(_BY_COUNTRY.get(number_format, number_format))[0])
    return "" if value is None else str(value)


def _sections(number_format: str) -> list[list[str]]:
    """The format's tokens for a positive number and, if it has them, a negative one and zero."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.finditer(number_format):
        if token[0] == ";":
            sections.append([])
        else:
            sections[-1].append(token[0])
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency and its country, as in [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*?":  # A colour, or padding.
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _number(number: Decimal, number_format: str) -> str:
    if number_format in ("General", "@"):
        return f"{number:f}"
    sections = [each for each in _sections(number_format) if "@" not in each] or [["General"]]
    own = 1 if number < 0 else 2 if number == 0 else 0
    tokens = sections[own] if own < len(sections) else sections[0]
    if _CONDITION.search(number_format) or "/" in tokens:
        raise UnknownFormat
    sign = "-" if number < 0 and len(sections) == 1 else ""
    size = abs(number) * 100 ** tokens.count("%")
    if not set(tokens) & set(_DIGITS):
        shown = "".join(f"{size:f}" if x.lower() == "general" else _literal(x) for x in tokens)
        return sign + shown.strip()
    marks = [at for at, token in enumerate(tokens) if token.upper() in ("E+", "E-")]
    if not marks:
        shown = _digits(size, tokens)
        return (sign if re.search("[1-9]", shown) else "") + shown.strip()
    power = size.adjusted() if size else 0
    start, end = _digits(size.scaleb(-power), tokens[: marks[0]]), tokens[marks[0] + 1 :]
    return f"{sign}{start}E{'-' if power < 0 else '+'}{_digits(Decimal(abs(power)), end)}"


def _digits(size: Decimal, tokens: list[str]) -> str:
    """Rounds the number, and puts its digits in the format's places for them."""
    point = tokens.index(".") if "." in tokens else len(tokens)
    places = [at for at, token in enumerate(tokens) if token in _DIGITS]
    before, after = [x for x in places if x < point], [x for x in places if x > point]
    shown = ["" if token in (*_DIGITS, ",") else _literal(token) for token in tokens]
    # A comma after the last digit counts in thousands.
    for token in tokens[max(places, default=0) + 1 :]:
        if token != ",":
            break
        size /= 1000
    rounded = size.quantize(Decimal(1).scaleb(-len(after)), context=_EXACT)
    whole, _, fraction = f"{rounded:f}".partition(".")
    fraction = fraction.rstrip("0").ljust(sum(tokens[at] == "0" for at in after), "0")
    for at, digit in zip(after, fraction, strict=False):
        shown[at] = digit
    whole = whole.lstrip("0").zfill(sum(tokens[at] == "0" for at in before))
    if not before:
        return "".join([*shown[:point], whole, *shown[point:]])
    if "," in tokens[before[0] : before[-1]]:
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    for at in reversed(before[1:]):
        whole, shown[at] = whole[:-1], whole[-1:]
    shown[before[0]] = whole
    return "".join(shown)


def _moment(value: date | time | timedelta, tokens: list[str]) -> str:
    if isinstance(value, timedelta):
        moment = _DAY_ZERO + value
    elif isinstance(value, time):
        moment = datetime.combine(_DAY_ZERO, value)
    else:
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    if "0" not in codes:
        moment = (moment + timedelta(milliseconds=500)).replace(microsecond=0)
    fields = [at for at, code in enumerate(codes) if code[0] in "ymdhs" or _ELAPSED.fullmatch(code)]
    letters = "".join(codes[at].strip("[")[0] for at in fields)
    shown, fraction = list(map(_literal, tokens)), iter(f"{moment.microsecond:06}")
    for number, at in enumerate(fields):
        # An `m` is minutes after hours or before seconds, and otherwise the month.
        by_clock = letters[:number].endswith("h") or letters[number + 1 :].startswith("s")
        shown[at] = _field(moment, codes[at], by_clock, twelve_hours="am/pm" in codes)
    for at, code in enumerate(codes):
        if code == "am/pm":
            shown[at] = "AM" if moment.hour < 12 else "PM"
        elif code == "0":
            shown[at] = next(fraction, "0")
    return "".join(shown).strip()


def _field(moment: datetime, code: str, by_clock: bool, *, twelve_hours: bool) -> str:
    if elapsed := _ELAPSED.fullmatch(code):
        seconds = {"h": 3600, "m": 60, "s": 1}[code[1]]
        return str(int((moment - _DAY_ZERO).total_seconds() // seconds)).zfill(len(elapsed[1]))
    if code[0] == "y":
        return str(moment.year)[-2 if len(code) < 3 else 0 :]
    if len(code) > 2 and code[0] in "md":
        month, day = calendar.month_name[moment.month], calendar.day_name[moment.weekday()]
        return (month if code[0] == "m" else day)[: 3 if len(code) == 3 else None]
    numbers = {
        "m": moment.minute if by_clock else moment.month,
        "d": moment.day,
        "h": (moment.hour % 12 or 12) if twelve_hours else moment.hour,
        "s": moment.second,
    }
    return str(numbers[code[0]]).zfill(len(code))
