"""Keeps a claim from being supported just by testing it again and again.

A first attempt has `alpha` to itself. All later ones share one wealth, which must reach 3/alpha.
So however many there are, the chance of a false gain stays under 4/3 of alpha, and the evidence
of small attempts adds up.
"""

from collections.abc import Collection
from dataclasses import replace

from workbench.evidence.betting import Bettor
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.scales import Scale

_SHARE_OF_ALPHA = 1 / 3


def bettor_for_claim(design: Design, case: CaseDesign, scale: Scale) -> Bettor | None:
    """On a retest, bets on what the hypothesis claims, with the carried wealth and a higher goal.

    That is a gain or, for a regression case, a gain above minus its margin.
    """
    if case.carried is None:
        return None
    if case.kind == "regression":
        drop = scale.gain(-design.max_drop)
        bettor = scale.bettor(1 / (design.beta_for(case.kind) * _SHARE_OF_ALPHA), -drop, drop)
    else:
        goal = 1 / (design.alpha_for(case.kind) * _SHARE_OF_ALPHA)
        bettor = scale.bettor(goal, scale.gain(design.min_effect))
    return replace(bettor, wealth=case.carried)


def beta_for_mean_drop(design: Design, cases: Collection[CaseDesign]) -> float:
    """The chance allowed of ruling out a real drop in the regression cases' mean.

    That bet starts afresh at each retest, so retest k gets only 1/(k(k+1)) of their share.
    """
    retest = max((case.try_number for case in cases), default=1) - 1
    share = _SHARE_OF_ALPHA / (retest * (retest + 1)) if retest else 1
    strictest = min(cases, key=lambda case: case.share, default=None)
    return (design.for_case(strictest) if strictest else design).beta_for("regression") * share


def own_wealth(case: CaseDesign, bettor: Bettor | None) -> float | None:
    """What this attempt alone has made of the wealth, or None if it is no retest."""
    return bettor.wealth / case.carried if bettor and case.carried else None
