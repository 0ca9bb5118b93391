"""Keeps a claim from being supported just by testing it again and again.

A first attempt has `alpha` to itself. All later ones share one wealth, which must reach 3/alpha.
So however many there are, the chance of a false gain stays under 4/3 of alpha, and the evidence
of small attempts adds up.
"""

from workbench.evidence.betting import Bettor
from workbench.evidence.design import CaseDesign, Design

_SHARE_OF_ALPHA = 1 / 3


def bettor_for_gain(design: Design, case: CaseDesign) -> Bettor:
    """Bets on the proposed arm's gain: on a retest, with the carried wealth and a higher goal."""
    alpha, effect = design.alpha_for(case.kind), design.effect(case.kind)
    if case.carried is None:
        return Bettor(1 / alpha, effect)
    return Bettor(1 / (alpha * _SHARE_OF_ALPHA), effect, wealth=case.carried)


def own_wealth(case: CaseDesign, bettor: Bettor | None) -> float | None:
    """What this attempt alone has made of the wealth, or None if it is no retest."""
    return bettor.wealth / case.carried if bettor and case.carried else None
