"""The time in a run that says nothing of its program's speed."""

from collections.abc import Sequence
from itertools import pairwise

Span = tuple[float, float]  # From and to, in seconds.


def time_waited(held: Sequence[Span], answered: Sequence[Span]) -> float:
    """How long some call was `held` back while no other was being `answered`."""
    changes = [(at, by, 0) for span in held for at, by in zip(span, (1, -1), strict=True)]
    changes += [(at, 0, by) for span in answered for at, by in zip(span, (1, -1), strict=True)]
    total, holding, answering = 0.0, 0, 0
    for (at, holds, answers), (until, _, _) in pairwise(sorted(changes)):
        holding, answering = holding + holds, answering + answers
        if holding and not answering:
            total += until - at
    return total
