"""Finds cells that a rule would take as one plain text, though they mean something else."""

import re
from collections.abc import Iterator, Mapping

from workbench.scenario.graders import GraderSpec
from workbench.scenario.templates.filling import braced
from workbench.scenario.templates.values import items_of

_PROMPTFOO_RULE = re.compile(
    r"((?:not-)?(?:i?contains(?:-[a-z]+)?|starts-with|llm-rubric|model-graded-[a-z]+|is-[a-z]+"
    r"|(equals|regex|javascript|python|fn|eval|grade|similar|factuality|levenshtein|cost|latency)))"
    r"(?:\([\d.]+\))?(?::|\Z)"
)
_SEPARATOR = re.compile(r"\S ?([;|]) ?\S")


def about_the_cells(grader: GraderSpec, values: Mapping[str, str]) -> Iterator[tuple[str, bool]]:
    """Each doubt about a row's own values, and whether it is plainly a mistake."""
    for name in dict.fromkeys((*grader.columns_needed, *grader.names_searched_for)):
        value = values.get(name, "").strip()
        is_promptfoos = name.startswith("__expected")
        rule = _PROMPTFOO_RULE.match(value)
        if rule and (is_promptfoos or rule[0].endswith(":")):
            said = (
                f"{braced(name)} holds promptfoo's rule `{rule[1]}`, which the grader "
                f"`{grader.label}` would take as text. Write that rule as a grader, and keep only "
                "the cell's value with `expected_pattern = ':(.+)'`."
            )
            # A cell may well start with a plain word and a colon, as in `cost: 5`.
            yield said, is_promptfoos or not rule[2]
        elif (found := _SEPARATOR.search(value)) and _could_be_split(grader, name, value):
            said = (
                f"{braced(name)} looks like a list, but the grader `{grader.label}` takes it as "
                f'one text. To take each item by itself, add `split = "{found[1]}"`.'
            )
            yield said, False


def _could_be_split(grader: GraderSpec, name: str, value: str) -> bool:
    is_one_line = "\n" not in value  # A worked solution or a document is no list.
    is_text = is_one_line and items_of(value) is None
    return is_text and name in grader.names_searched_for and not grader.split
