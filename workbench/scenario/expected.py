"""Turns a cell into what a rule expects: a part of it, a list, null, or nothing."""

import math

from workbench.common import limits
from workbench.scenario.templates.filling import TemplateError, braced
from workbench.scenario.templates.values import Value, data_of, is_null, items_of, spelt_null


def as_expected(value: str, *, compared: bool, empty_is_null: bool) -> str:
    """Spells null out, and empties NaN, which is how a table says that a value is missing.

    A rule that searches, and does not compare, has nothing to look for in null, and may well look
    for the word NaN.
    """
    data = data_of(value)
    if isinstance(data, float) and math.isnan(data):
        return ""
    if not compared:
        return value
    if is_null(value) or (empty_is_null and not value.strip()):
        return spelt_null()
    return "" if value.strip() in ("NaN", "nan") else value


def part_of(name: str, value: str, pattern: str) -> str:
    """The pattern's first group, or all that it matches. Raises TemplateError."""
    import regex  # Slow to import, and many commands read no pattern.

    try:
        found = regex.search(pattern, value, timeout=limits.PATTERN_SECONDS)
    except TimeoutError:
        raise TemplateError("`expected_pattern` takes too long. Simplify its repeats.") from None
    if not found:
        raise TemplateError(
            f"`expected_pattern` finds nothing in {braced(name)}. Mend the pattern or the value."
        )
    return str(next((group for group in found.groups() if group is not None), found[0]))


def split_up(value: str, separator: str) -> str:
    """The value as a list. One that is a list already stays as it is."""
    if items_of(value) is not None:
        return value
    return Value.of([item.strip() for item in value.split(separator) if item.strip()])
