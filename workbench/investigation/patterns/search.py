"""Finds what sets the bad runs apart, counting nothing twice that is not independent."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from workbench.evidence.leads import Tested, Unit, find_leads
from workbench.investigation.labels import Labelled, read_labelled
from workbench.investigation.patterns.samples import Asked, SampledRun, Samples, read_samples
from workbench.investigation.patterns.traits import Kind, Trait, Traits
from workbench.investigation.patterns.unprompted import Unprompted, unprompted_words
from workbench.store.batches import Batch
from workbench.store.database import Store

MOST_LEADS = 10
# A lead is left out if this share of its bad runs are those of a surer one.
_SAME_RUNS = 0.8
_OFTEN = 3


@dataclass(frozen=True)
class Lead:
    trait: Trait
    present: bool  # Whether the bad runs have the trait, or else lack it.
    corrected_p: float
    bad: list[int]  # The runs that it is true of, one for each different reply.
    good: list[int]


@dataclass(frozen=True)
class Patterns:
    batch: Batch
    samples: Samples
    labelled: Labelled
    traits: Traits
    # How many different replies there are, and how many of those are bad and good.
    replies: int
    bad: int
    good: int
    looked_at: int
    leads: list[Lead]
    unprompted: list[Unprompted]
    repeated: list[SampledRun]  # The bad runs that gave the commonest bad reply, if it is common.


def read_patterns(store: Store, batch: Batch, asked: Asked) -> Patterns:
    labelled = read_labelled(store, batch.id)
    samples = read_samples(store, batch, labelled, asked)
    judged = [each for each in samples.runs if each.bad is not None]
    traits, different = Traits(judged), _different(samples.runs)
    leads, looked_at = leads_among(judged, traits)
    outcomes = Counter(each.bad for each in different)
    return Patterns(
        batch,
        samples,
        labelled,
        traits,
        replies=len(different),
        bad=outcomes[True],
        good=outcomes[False],
        looked_at=looked_at,
        leads=leads,
        unprompted=unprompted_words(different),
        repeated=_repeated(judged),
    )


def leads_among(samples: Sequence[SampledRun], traits: Traits) -> tuple[list[Lead], int]:
    """The leads, the surest first, and how many traits were looked at.

    Runs of one input share much besides their outcome. So they are compared with each other, and
    only one of them stands for its input when inputs are compared.
    """
    different = _different(samples)
    of_reply = {each.run: traits.of_reply(each) for each in different}
    one_each = _one_for_each_input(samples)
    of_input = {each.request: traits.of_input(each) for each in one_each}
    # A stock reply says the same thing on every input, unless each expects its own answer.
    unlike = list({_wording(each): each for each in one_each[::-1]}.values())
    mixed = {
        request: repeats
        for request, repeats in _by_request(different).items()
        if len({each.bad for each in repeats}) > 1
    }
    # The inputs that always had one outcome are one more group, which adds to the evidence.
    steady = [each for each in unlike if each.request not in mixed]

    def by_reply(group: Sequence[SampledRun]) -> list[Unit[Trait]]:
        return [Unit(bool(each.bad), of_reply[each.run]) for each in group]

    tested, looked_at = find_leads(
        [
            [[Unit(bool(each.bad), of_input[each.request]) for each in one_each]],
            [by_reply(unlike)],
            [by_reply(group) for group in (*mixed.values(), steady)] if mixed else [],
        ]
    )
    leads: list[Lead] = []
    for each in sorted(filter(_is_worth_telling, tested), key=_rank):
        trait = each.feature
        true_of = [
            x
            for x in different
            if (trait in (of_input[x.request] if trait.of_input else of_reply[x.run]))
            == each.present
        ]
        bad, good = [x.run for x in true_of if x.bad], [x.run for x in true_of if not x.bad]
        lead = Lead(trait, each.present, each.corrected, bad, good)
        if not any(_says_the_same(lead, surer) for surer in leads):
            leads.append(lead)
        if len(leads) == MOST_LEADS:
            break
    return leads, looked_at


def _different(samples: Sequence[SampledRun]) -> list[SampledRun]:
    """The first of each set of identical replies to one request."""
    first = {(each.digest, each.bad): each for each in samples[::-1]}
    return sorted(first.values(), key=lambda each: each.run)


def _by_request(samples: Iterable[SampledRun]) -> Mapping[str, list[SampledRun]]:
    repeats = defaultdict(list)
    for sample in samples:
        repeats[sample.request].append(sample)
    return repeats


def _one_for_each_input(samples: Sequence[SampledRun]) -> list[SampledRun]:
    """An input's first bad run if it fails more often than runs do, and else its first good one."""
    failures = sum(bool(each.bad) for each in samples)
    chosen = []
    for repeats in _by_request(samples).values():
        is_worse = sum(bool(x.bad) for x in repeats) * len(samples) > failures * len(repeats)
        chosen.append(next((x for x in repeats if x.bad == is_worse), repeats[0]))
    return chosen


def _wording(sample: SampledRun) -> object:
    if sample.row and sample.row.expected is not None:
        return sample.run
    return sample.reply, sample.tools, sample.bad


def _is_worth_telling(tested: Tested[Trait]) -> bool:
    """Whether it is news. "Not of this case" only repeats that bad runs are of another."""
    return tested.present or tested.feature.kind != "case"


def _rank(tested: Tested[Trait]) -> tuple[object, ...]:
    """The surest first. Among equals, the simplest kind, and then the fullest phrase."""
    trait = tested.feature
    kind = get_args(Kind).index(trait.kind)
    p = float(f"{tested.p:.6g}")
    return p, not tested.present, kind, not trait.of_input, -len(str(trait.value)), repr(trait)


def _says_the_same(lead: Lead, surer: Lead) -> bool:
    if lead.trait.of_input != surer.trait.of_input:
        return False
    # Once the bad rows have one value in a column, that they lack the others is no news.
    kind, same_column = lead.trait.kind, lead.trait.column == surer.trait.column
    if same_column and kind == surer.trait.kind == "value":
        return not (lead.present and surer.present)
    if same_column and kind == surer.trait.kind and kind in ("longer", "above"):
        return lead.present == surer.present  # It is the same lead, with another limit.
    return len(set(lead.bad) & set(surer.bad)) >= _SAME_RUNS * len(lead.bad)


def _repeated(samples: Sequence[SampledRun]) -> list[SampledRun]:
    bad = [each for each in samples if each.bad]
    for reply, times in Counter(each.reply for each in bad).most_common(1):
        if times >= max(_OFTEN, len(bad) / 4):
            return [each for each in bad if each.reply == reply]
    return []
