"""Bounds what a command prints. Long output is cut into pages, each of which says what it omits."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from math import ceil
from typing import Any

from workbench.common import limits
from workbench.common.errors import InputError

VARIABLE = "WORKBENCH_MAX_OUTPUT"
# The most items of a list and characters of a text, tried in turn until every page fits. Five
# items are always kept, so that a pair such as an interval is never cut.
_CUTS = ((100, 10_000), (50, 2000), (20, 2000), (10, 2000), (10, 500), (5, 500), (5, 100))
# A table with more keys than this holds data, such as a count for each answer, and not fields.
_MOST_FIELDS = 100

# Whether a value's JSON has at most so many characters.
Fits = Callable[[Any, int], bool]


@dataclass(frozen=True)
class Paging:
    """What `--page` and `--all` ask for."""

    page: int = 1
    everything: bool = False

    def __post_init__(self) -> None:
        if self.everything and self.page > 1:
            raise InputError("`--page` does not go with `--all`. Leave one out.")

    @property
    def limit(self) -> int | None:
        """The most characters that are printed whole, or None for any number."""
        return None if self.everything else output_limit()

    def check(self, pages: int) -> None:
        if self.page > pages:
            raise InputError(f"There is no page {self.page}. The last is `--page {pages}`.")

    def how_to_go_on(self, has_more: bool) -> str:
        following = f"`--page {self.page + 1}` for the next page, or " if has_more else ""
        return f"Use {following}`--all` for everything."


def output_limit() -> int | None:
    given = os.environ.get(VARIABLE) or str(limits.WHOLE_OUTPUT)
    if not given.isdecimal():
        raise InputError(f"${VARIABLE} should be a number of characters, or 0 for no limit.")
    return int(given) or None


def page_of_lines(lines: Iterable[str], paging: Paging) -> tuple[Iterable[str], bool | None]:
    """The lines of the page that is asked for, and whether more follow. None if they are whole.

    It reads little more than it needs, since there may be millions.
    """
    rest, limit = iter(lines), paging.limit
    if limit is None:
        paging.check(1)
        return rest, None
    first = _filling(rest, limit + 1)
    if sum(map(len, first)) <= limit:
        paging.check(1)
        return first, None
    rest = chain(first, rest)
    for before in range(paging.page):
        if not (page := _filling(rest, min(limit, limits.PAGE))):
            paging.check(before)
    return page, next(rest, None) is not None


def _filling(lines: Iterator[str], room: int) -> list[str]:
    """Takes lines until they have this many characters."""
    taken = []
    for line in lines:
        taken.append(line)
        if (room := room - len(line)) <= 0:
            break
    return taken


@dataclass
class JsonPage:
    """One page of a JSON object.

    The outermost lists that are too long are paged side by side. A long list inside one of their
    items keeps only its start, as does a long text.
    """

    number: int
    most_items: int
    most_chars: int
    pages: int = 1
    items_omitted: Counter[str] = field(default_factory=Counter)  # By the list's path.
    texts_cut: int = 0
    value: dict[str, Any] = field(default_factory=dict)

    def of(self, whole: dict[str, Any]) -> "JsonPage":
        self.value = self._cut(whole, "", is_in_a_page=False)
        return self

    def _cut(self, value: Any, path: str, is_in_a_page: bool) -> Any:
        if isinstance(value, str) and len(value) > self.most_chars:
            self.texts_cut += 1
            return f"{value[: self.most_chars]}… ({len(value) - self.most_chars:,} more characters)"
        if isinstance(value, dict) and len(value) <= _MOST_FIELDS:
            return {k: self._cut(x, f"{path}.{k}", is_in_a_page) for k, x in value.items()}
        if not isinstance(value, dict | list | tuple):
            return value
        start = 0
        if len(value) > self.most_items and not is_in_a_page:
            self.pages = max(self.pages, ceil(len(value) / self.most_items))
            start, is_in_a_page = (self.number - 1) * self.most_items, True
        kept = list(islice(value, start, start + self.most_items))
        if len(kept) < len(value):
            self.items_omitted[path.removeprefix(".")] += len(value) - len(kept)
        if isinstance(value, dict):
            return {key: self._cut(value[key], f"{path}[]", is_in_a_page) for key in kept}
        return [self._cut(each, f"{path}[]", is_in_a_page) for each in kept]


def page_of_json(whole: dict[str, Any], number: int, room: int, fits: Fits) -> JsonPage:
    """The page with this number, under the mildest cut with which every page fits."""
    for cut in _CUTS:
        pages = range(1, JsonPage(1, *cut).of(whole).pages + 1)
        if all(fits(JsonPage(each, *cut).of(whole).value, room) for each in pages):
            break
    return JsonPage(number, *cut).of(whole)
