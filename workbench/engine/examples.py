"""Checks the graders against their examples, before a batch relies on them."""

from collections.abc import Iterator
from typing import NoReturn

from workbench.engine.setup import Setup
from workbench.graders.base import Grader
from workbench.graders.examples import Example, try_examples
from workbench.scenario.model import Case, Request


def graders_in_use(setup: Setup) -> Iterator[tuple[Grader, Case, Request]]:
    """Each grader once, with the first case that uses it."""
    seen = set()
    for slot in setup.slots.values():
        for case in slot.cases:
            for grader in setup.graders(case):
                if id(grader) not in seen:
                    seen.add(id(grader))
                    yield grader, case, slot.request


async def try_free_graders(setup: Setup) -> list[Example]:
    return [
        example
        for grader, case, request in graders_in_use(setup)
        if not grader.runner
        for example in await try_examples(grader, case, request, _never_asks)
    ]


async def refuse_unsound_graders(setup: Setup) -> None:
    if wrong := [example for example in await try_free_graders(setup) if not example.right]:
        listed = "; ".join(map(str, wrong[:5]))
        raise setup.scenario.error(f"{listed}. Mend the grader or the example.")


def _never_asks(*_: object) -> NoReturn:
    raise AssertionError("A grader with no runner asked a model.")
