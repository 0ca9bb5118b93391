"""Finds the traits that set the bad runs apart, counting nothing twice that is not independent."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from workbench.evidence.leads import Tested, Unit, find_leads
from workbench.investigation.labels import Labelled, read_labelled
from workbench.investigation.patterns.relations import Relation, relations_in
from workbench.investigation.patterns.samples import (
    MOST_CHARS,
    Asked,
    SampledRun,
    Samples,
    read_samples,
)
from workbench.investigation.patterns.words import (
    Unprompted,
    date_forms_in,
    phrases_in,
    unprompted_words,
)
from workbench.store.batches import Batch
from workbench.store.database import Store

# In this order, the first is preferred among traits that mark the very same runs.
Kind = Literal["case", "value", "tool", "result", "cut", "date", "phrase", "above", "longer"]
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
_SHORT_VALUE = 60

MOST_LEADS = 10
# A lead is left out if this share of its bad runs are those of a surer one.
_SAME_RUNS = 0.8
_OFTEN = 3


class Trait(NamedTuple):
    kind: Kind
    value: str | float = ""
    of_input: bool = False
    column: str | None = None  # Of a result: the tool.

    @property
    def place(self) -> Literal["input", "result", "reply"]:
        return "input" if self.of_input else "result" if self.kind == "result" else "reply"


class Traits:
    """Finds the traits of each run. Limits on length and size come from all the runs together."""

    def __init__(self, samples: Sequence[SampledRun]) -> None:
        self._reply_lengths = _limits(sample.length for sample in samples)
        # What a tool always says tells no more than that it was called.
        self._always: dict[str, set[str]] = {}
        for tool, text in {result for sample in samples for result in sample.results}:
            phrases = set(phrases_in(text))
            self._always[tool] = phrases & self._always.get(tool, phrases)
        cells: dict[str | None, list[str]] = defaultdict(list)
        for sample in {sample.request: sample for sample in samples}.values():
            for column, cell in _cells(sample).items():
                cells[column].append(cell)
        self._sizes: dict[str | None, list[float]] = {}
        self._lengths: dict[str | None, list[float]] = {}  # Only for columns of free text.
        for column, values in cells.items():
            numbers = [_number(each) for each in values if each]
            is_category = len(set(values)) <= len(values) // 2
            if None not in numbers:
                self._sizes[column] = _limits(x for x in numbers if x is not None)
            elif not is_category or any(len(each) > _SHORT_VALUE for each in values):
                self._lengths[column] = _limits(map(len, values))

    def of_reply(self, sample: SampledRun) -> set[Trait]:
        traits = {Trait("phrase", phrase) for phrase in phrases_in(sample.reply)}
        traits.update(Trait("tool", name) for name in sample.tools)
        traits.update(Trait("longer", x) for x in self._reply_lengths if sample.length > x)
        if sample.cut:
            traits.add(Trait("cut"))
        return traits

    def of_results(self, sample: SampledRun) -> set[Trait]:
        return {
            Trait("result", phrase, column=tool)
            for tool, text in sample.results
            for phrase in phrases_in(text)
            if phrase not in self._always.get(tool, ())
        }

    def of_input(self, sample: SampledRun) -> set[Trait]:
        cells = _cells(sample).items()
        traits = {each for column, cell in cells for each in self.of_cell(column, cell)}
        return traits | {Trait("case", sample.case, of_input=True)}

    def of_cell(self, column: str | None, cell: str) -> Iterator[Trait]:
        cell = cell.strip()
        if column and len(cell) <= _SHORT_VALUE:
            yield Trait("value", cell, True, column)
        yield from (Trait("date", x, True, column) for x in date_forms_in(cell[:MOST_CHARS]))
        if column in self._lengths:
            yield from (Trait("phrase", x, True, column) for x in phrases_in(cell[:MOST_CHARS]))
            longer = (limit for limit in self._lengths[column] if len(cell) > limit)
            yield from (Trait("longer", limit, True, column) for limit in longer)
        elif column in self._sizes and (number := _number(cell)) is not None:
            above = (limit for limit in self._sizes[column] if number > limit)
            yield from (Trait("above", limit, True, column) for limit in above)


def _cells(sample: SampledRun) -> dict[str | None, str]:
    """A row's cells by column. An input that is no row is one cell with no column."""
    if not sample.row:
        return {None: sample.input.strip()}
    return {column: cell.strip() for column, cell in sample.row.cells.items()}


def _limits(numbers: Iterable[float]) -> list[float]:
    ordered = sorted(numbers)
    return sorted({ordered[int(share * (len(ordered) - 1))] for share in _CUTS if ordered})


def _number(cell: str) -> float | None:
    try:
        return number if math.isfinite(number := float(cell)) else None
    except ValueError:
        return None


@dataclass(frozen=True)
class Lead:
    trait: Trait
    present: bool  # Whether the bad runs have the trait, or else lack it.
    corrected_p: float
    bad: list[int]  # The runs that it is true of, one for each different reply.
    good: list[int]
    among: tuple[int, int]  # How many bad and good runs it could have been true of.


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
    relations: list[Relation]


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
        relations=relations_in(judged),
    )


def leads_among(samples: Sequence[SampledRun], traits: Traits) -> tuple[list[Lead], int]:
    """The leads, the surest first, and how many traits were looked at.

    Runs of one input share much besides their outcome. So they are compared with each other, and
    only one of them stands for its input when inputs are compared. Identical replies count once,
    but not for what their tools returned, which each run found out afresh.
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

    of_results = {each.run: traits.of_results(each) for each in samples}
    by_result: list[list[Unit[Trait]]] = []
    if any(of_results.values()):
        groups = [group for request, group in _by_request(samples).items() if request in mixed]
        groups.append([each for each in one_each if each.request not in mixed])
        by_result = [[Unit(bool(x.bad), of_results[x.run]) for x in group] for group in groups]

    tested, looked_at = find_leads(
        [
            [[Unit(bool(each.bad), of_input[each.request]) for each in one_each]],
            [by_reply(unlike)],
            [by_reply(group) for group in (*mixed.values(), steady)] if mixed else [],
            by_result,
        ]
    )
    leads: list[Lead] = []
    for each in sorted(filter(_is_worth_telling, tested), key=_rank):
        trait = each.feature
        among, of_run = (samples, of_results) if trait.kind == "result" else (different, of_reply)
        true_of = [
            x
            for x in among
            if (trait in (of_input[x.request] if trait.of_input else of_run[x.run])) == each.present
        ]
        bad, good = [x.run for x in true_of if x.bad], [x.run for x in true_of if not x.bad]
        failures = sum(bool(x.bad) for x in among)
        sizes = failures, len(among) - failures
        lead = Lead(trait, each.present, each.corrected, bad, good, sizes)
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
    if sample.row and (sample.row.expected is not None or (sample.check and sample.check.expected)):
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
    if lead.trait.place != surer.trait.place:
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
