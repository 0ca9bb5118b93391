"""Fills the {{names}} in a text rule or a pattern. A value is always literal text."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import product

import regex

from workbench.graders.normal_form import normal
from workbench.scenario.templates.filling import PLACEHOLDER, fill, names_in
from workbench.scenario.templates.values import items_of

_QUANTIFIER = re.compile(r"[?*+]|\{[\d,]+\}")


def filled_texts(rule: str, values: Mapping[str, str]) -> list[str]:
    """The rule with its values. If one is a list, there is a rule for each of its items."""
    return [fill(rule, each) for each in _choices(rule, values)]


def filled_patterns(
    rule: str, values: Mapping[str, str], escape: Callable[[str], str] = regex.escape
) -> list[str]:
    """As `filled_texts`, but for a pattern, in which a value's signs have no special meaning."""

    def filled(chosen: Mapping[str, str]) -> str:
        def literal(found: re.Match[str]) -> str:
            text = escape(normal(chosen.get(found[1], found[0])))
            repeated = _QUANTIFIER.match(rule, found.end())
            return f"(?:{text})" if repeated and found[1] in chosen else text

        return PLACEHOLDER.sub(literal, rule)

    return [filled(each) for each in _choices(rule, values)]


def has_no_items(value: str) -> bool:
    """Whether the value is a list with nothing in it to search for."""
    items = items_of(value)
    return items is not None and not any(each.strip() for each in items)


def _choices(rule: str, values: Mapping[str, str]) -> Iterator[dict[str, str]]:
    names = [name for name in names_in(rule) if name in values]
    for chosen in product(*(_searched_for(values[name]) for name in names)):
        yield dict(zip(names, chosen, strict=True))


def _searched_for(value: str) -> list[str]:
    """The value, or each of its items, without the white space that files and sheets leave."""
    items = items_of(value)
    return [each.strip() for each in ([value] if items is None else items) if each.strip()]
