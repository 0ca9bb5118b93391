"""Tests whether one rival in a race did better than another, or about as well."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeVar

from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.scales import scale_of

Rival = TypeVar("Rival")
# How one rival stands against another. "tied" means that a difference was ruled out.
Duel = Literal["won", "lost", "tied", "open"]
# Supported rivals play on in rounds of this many runs, up to this many times their planned pairs.
ROUND, PLAY_ON = 10, 2
_LEAST_GRACE = 100
# One input's `min_effect` is 0.3 by default, and rivals that far apart are in no sense tied.
_WIDEST_TIE = 0.1


def grace(winners_pairs: int) -> int:
    """The pairs that a rival gets to settle its own claim once a supported one has beaten it.

    It can no longer be best, and a few such stragglers would cost much of a race.
    """
    return max(2 * winners_pairs, _LEAST_GRACE)


def most_to_play(design: Design, case: CaseDesign) -> int:
    """The most runs that a supported rival makes on a case, those of its own test included."""
    return PLAY_ON * design.runs_for(case)


def tie_margin(design: Design, case: CaseDesign) -> float:
    """The difference, either way, that must be ruled out for two rivals to be tied."""
    return min(design.for_case(case).min_effect, _WIDEST_TIE)


def leaders(supported: Sequence[Rival], beat: Callable[[Rival, Rival], bool]) -> list[Rival]:
    """The rivals that no other has beaten; or all, if they beat each other in a ring."""
    unbeaten = [x for x in supported if not any(beat(y, x) for y in supported if y is not x)]
    return unbeaten or list(supported)


def duel(
    design: Design, case: CaseDesign, pairs: Sequence[tuple[Observation, Observation]]
) -> Duel:
    """How the second runs of these pairs stand against the first."""
    turned = [(second, first) for first, second in pairs]
    won, lost = beats(design, case, pairs), beats(design, case, turned)
    if won != lost:
        return "won" if won else "lost"
    close = _not_far_behind(design, case, pairs) and _not_far_behind(design, case, turned)
    return "tied" if close else "open"


def over_all_cases(duels: Iterable[Duel]) -> Duel:
    """A rival has won, lost or tied only if it has on every case."""
    outcomes = set(duels)
    return outcomes.pop() if len(outcomes) == 1 else "open"


def _not_far_behind(
    design: Design, case: CaseDesign, pairs: Iterable[tuple[Observation, Observation]]
) -> bool:
    """Whether the pairs rule out, at `beta`, that the second runs are worse by the tie's margin."""
    scale = scale_of(case.metric)
    margin = scale.gain(tie_margin(design, case))
    bettor = scale.bettor(1 / design.beta, margin, above=-margin)
    for first, second in pairs:
        if not first.dropped:
            bettor.add(scale.level(second) - scale.level(first) + margin)
    return bettor.won


def beats(
    design: Design, case: CaseDesign, pairs: Iterable[tuple[Observation, Observation]]
) -> bool:
    """Whether the second runs of these pairs do better than the first, beyond chance.

    Each rival has one share of `alpha`, so the chance that any beats the truly best is under it.
    """
    scale = scale_of(case.metric)
    margin = scale.gain(design.for_case(case).min_effect)
    bettor = scale.bettor(design.rivals / design.alpha, margin)
    for first, second in pairs:
        # A dropped run may cost a rival the lead, but never hands it one.
        if not first.dropped:
            bettor.add(scale.level(second) - scale.level(first))
    return bettor.won
