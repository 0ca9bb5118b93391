"""Writes the value that a workbook's cell holds, whatever way the sheet shows it."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

# Quoted text, an escaped sign, padding, or a tag such as [Red].
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
# The format of a postcode or an account number, such as 00000 or 000-0000.
_CODE = re.compile(r"\(?00[0() -]*")


def as_written(value: object, number_format: str) -> str:
    """The format counts only where it says what the value is: a code, a percentage or a day."""
    codes = _LITERAL.sub("", number_format).lower()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        # A spreadsheet keeps 15 digits, so 0.1 + 0.2 is 0.3.
        number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
        if "%" in codes:
            return f"{number.scaleb(2):f}%"
        return _as_code(f"{number:f}", re.sub(r'[\\"]', "", number_format))
    if isinstance(value, datetime):
        moment = value + timedelta(milliseconds=500)
        return f"{moment.date()} {_clock(moment.time())}" if "h" in codes else str(moment.date())
    if isinstance(value, time):
        return _clock((datetime.combine(date.min, value) + timedelta(milliseconds=500)).time())
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        length = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}"
        return f"{length}:{seconds:02}" if seconds else length
    return "" if value is None else str(value)


def _as_code(number: str, mask: str) -> str:
    places = mask.count("0")
    if not (_CODE.fullmatch(mask) and number.isdigit() and len(number) <= places):
        return number
    return mask.replace("0", "{}").format(*number.zfill(places))


def _clock(moment: time) -> str:
    return moment.isoformat("seconds" if moment.second else "minutes")
