"""Reads the values that a person types in a form."""

import re
import tomllib
from decimal import Decimal, InvalidOperation
from typing import Any

from workbench.common.errors import InputError
from workbench.investigation.actions import parse_usd

PRICE_EXAMPLE = "USD per million tokens in and out, such as 0.25, 2"


def parse_whole(typed: str) -> int:
    """Reads 4000 or 4,000."""
    digits = typed.strip()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", digits):
        digits = digits.replace(",", "")
    if not (digits.isdecimal() and len(digits) < 10):
        raise InputError(f"`{typed}` is not a whole number. Write one such as 200.")
    return int(digits)


def parse_share(typed: str) -> Decimal:
    """Reads 0.1 or 10%."""
    number = typed.strip().removesuffix("%")
    try:
        share = Decimal(number) / (100 if "%" in typed else 1)
        if 0 < share < 1:
            return share
    except InvalidOperation:
        pass
    raise InputError(f"`{typed}` is not a share between 0 and 1. Write it like 0.1 or 10%.")


def parse_price(typed: str) -> dict[str, Decimal]:
    """Reads the price of input and of output, such as "0.25, 2"."""
    if re.fullmatch(r"\$?\d+,\d+", typed.strip()):  # "0,25" would make input free.
        raise InputError(
            f"`{typed}` could be one amount or two. Write decimals with a point, and put a space "
            "between the two amounts, as in 0.25, 2."
        )
    amounts = typed.replace(",", " ").split()
    if len(amounts) != 2:
        raise InputError(f"A price is two amounts: {PRICE_EXAMPLE}.")
    return dict(zip(("input", "output"), map(parse_usd, amounts), strict=True))


def parse_parameters(typed: str) -> dict[str, Any]:
    try:
        return dict(tomllib.loads(f"params = {{ {typed} }}")["params"])
    except ValueError:
        raise InputError("Write the parameters like this: temperature = 0.2, top_p = 0.9") from None
