"""Tests whether one rival in a race did better than another."""

from collections.abc import Iterable

from workbench.evidence.design import CaseDesign, Design, Observation
from workbench.evidence.scales import scale_of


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
