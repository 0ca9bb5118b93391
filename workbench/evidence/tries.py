"""Keeps a fix from being supported just because many were tried.

From the second try at one baseline, a case may have two stages. The screening finds out cheaply
whether the fix is worth more runs, and can eliminate it. The confirmation, on pairs of runs that
are all new, is the only stage that can show a gain.
"""

from dataclasses import replace

from workbench.evidence.decisions import Decision
from workbench.evidence.design import CaseDesign, Design

# The share of the margin by which an undecided screening must lead, to go on to held-back rows.
_PROMISING = 0.5
# A search's confirmation is paid for already, so it gives up only once this gain is ruled out.
_MARGIN_TO_CONFIRM = 0.05


def share_of_try(number: int) -> float:
    """The share of `alpha` for that try on the same rows. All but the first add up to a half."""
    return 1.0 if number == 1 else 1 / (number * (number + 1))


def share_to_confirm(number: int, alpha: float) -> float:
    """The share of `alpha` for the confirmation of that try on one input.

    A useless fix must be lucky twice, so the first 1/(2 alpha) tries can have all of it. Later
    ones get less and less, so that together they too stay under `alpha`.
    """
    free = 1 / (2 * alpha)
    return min(free * (free + 1) * share_of_try(number), 1.0)


def as_try(design: Design, case: CaseDesign, number: int, *, one_stage: bool = False) -> CaseDesign:
    """The case, with the stages and the shares of `alpha` of the try with this number.

    Its `on_stored` and `held_back_use` must be set already. `one_stage` is for a case whose runs
    cannot be made in two.
    """
    case = replace(case, try_number=number)
    if case.held_back_use:
        return replace(case, confirm_share=share_of_try(case.held_back_use))
    # New runs of the same rows share the luck of the rows, so a second stage would prove little.
    if one_stage or (case.rows and not case.on_stored):
        return replace(case, share=share_of_try(number))
    if case.rows:
        return replace(case, confirm_share=share_of_try(number))
    if number > 1 or case.on_stored:
        return replace(case, confirm_share=share_to_confirm(number, design.alpha))
    return case


def passed_screening(design: Design, case: CaseDesign, screening: Decision) -> bool:
    """Whether the case goes on to its confirmation."""
    if len(case.stages) == 1:
        return False
    if screening.verdict == "better":
        return True
    # The shown rows may be too few to show a gain that the held-back ones will.
    undecided = screening.verdict == "unclear" and not screening.reason
    if not (undecided and case.held_back_use and screening.rows):
        return False
    return screening.rows.gain >= _PROMISING * design.for_case(case).min_effect


def after_screening(case: CaseDesign, screening: Decision, confirmation: Decision) -> Decision:
    """Where a case stands once its confirmation has begun.

    That cannot rule a gain out, since the screening has used all of `beta`.
    """
    # A retest's wealth was spent on getting here, and must not open the way a second time.
    wealth = 1 / case.carried if case.carried else None
    decision = replace(confirmation, screening=screening, wealth=wealth)
    if decision.verdict in (None, "better", "worse"):
        return decision
    return replace(decision, verdict="unclear", reason=decision.reason or "unconfirmed")


def as_confirmation(case: CaseDesign, number: int, use: int) -> CaseDesign:
    """The case of a search's leader, which was screened apart and so has only one stage.

    `use` counts the uses of its held-back rows. On one input it is the number of the try, since a
    search's screening promises nothing, and so a useless leader need not be lucky twice.
    """
    if case.rows and case.rules_out_halving:  # So its margin is the default.
        case = replace(case, effect=min(case.effect or 1, _MARGIN_TO_CONFIRM))
    held_back_use = use if case.rows else 0
    return replace(case, try_number=number, held_back_use=held_back_use, share=share_of_try(use))
