"""The kinds of proposal that need no model, and how their candidates are gathered."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count, zip_longest

from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.improve.proposals import cuts, examples, form, settings
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import Candidate

# Each gives its most promising candidate first.
Proposer = Callable[[Brief], Iterable[Candidate]]

PROPOSERS: tuple[Proposer, ...] = (examples.propose, form.propose, settings.propose, cuts.propose)


def propose(brief: Brief, most: int, written: Iterable[Candidate] = ()) -> list[Candidate]:
    """At most so many new candidates, taken from each kind in turn. It spends nothing.

    `written` are a model's, which come first. There may be none left to try.
    """
    in_turn = zip_longest(*(proposer(brief) for proposer in PROPOSERS))
    offered = [*written, *(each for turn in in_turn for each in turn if each)]
    known = [each.candidate for each in brief.tried] + ([brief.leader] if brief.leader else [])
    arms = [brief.baseline, *(each.change.applied_to(brief.baseline) for each in known)]
    # A model names its own candidates, and runs are stored by the name of their arm.
    names = {BASELINE, PROPOSED, *(each.name for each in known)}
    chosen: list[Candidate] = []
    for candidate in offered:
        arm = candidate.change.applied_to(brief.baseline)
        if len(chosen) < most and arm not in arms and brief.can_send(candidate.change):
            numbered = (f"{candidate.name} ({n})" if n > 1 else candidate.name for n in count(1))
            name = next(each for each in numbered if each not in names)
            arms.append(arm)
            names.add(name)
            chosen.append(replace(_on_top_of(brief.leader, candidate), name=name))
    return chosen


def _on_top_of(leader: Candidate | None, candidate: Candidate) -> Candidate:
    """The candidate with the leader's claim and quotes, since it has the leader's change too."""
    if not leader:
        return candidate
    own = candidate.claim
    own = own if own[1:2].isupper() else own[:1].lower() + own[1:]  # "JSON" keeps its capital.
    claim = f"{leader.claim.rstrip('.')}; {own}"
    quotes = tuple(dict.fromkeys((*leader.quotes, *candidate.quotes)))
    return replace(candidate, claim=claim, quotes=quotes, adds=own)
