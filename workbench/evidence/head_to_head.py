"""Tests whether one rival in a race did better than another."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from workbench.evidence.design import CaseDesign, Design, Observation
from workbench.evidence.scales import scale_of

Rival = TypeVar("Rival")
_LEAST_GRACE = 100


def grace(winners_pairs: int) -> int:
    """The pairs that a rival gets to settle its own claim once a supported one has beaten it.

    It can no longer be best, and a few such stragglers would cost much of a race.
    """
    return max(2 * winners_pairs, _LEAST_GRACE)


def best_of(supported: Sequence[Rival], beat: Callable[[Rival, Rival], bool]) -> Rival | None:
    """The only supported rival, or one that beat each of the others and was beaten by none."""
    for rival in supported:
        others = (other for other in supported if other is not rival)
        if all(beat(rival, other) and not beat(other, rival) for other in others):
            return rival
    return None


def beats(
    design: Design, case: CaseDesign, pairs: Iterable[tuple[Observation, Observation]]
) -> bool:
    """Whether the second runs of these pairs do better than the first, beyond chance.

    A rival is named only if it beats every other, so each rival needs just one share of `alpha`.
    """
    scale = scale_of(case.metric)
    margin = scale.gain(design.for_case(case).min_effect)
    bettor = scale.bettor(design.rivals / design.alpha, margin)
    for first, second in pairs:
        # A dropped run may cost a rival the lead, but never hands it one.
        if not first.dropped:
            bettor.add(scale.level(second) - scale.level(first))
    return bettor.won
