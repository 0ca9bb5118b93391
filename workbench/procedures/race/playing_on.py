"""Compares rivals with each other, and chooses the runs of one that plays on once supported."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.evidence.decisions import Observation
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.head_to_head import ROUND, Duel, duel, most_to_play, over_all_cases
from workbench.evidence.order import order_of
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Entrant:
    """A rival's design and runs."""

    design: Design
    runs: BatchRuns

    @property
    def claims(self) -> list[CaseDesign]:
        """The cases that its claim is about, as their first stage runs them."""
        groups = {group.name for group in self.design.groups}
        cases = [*(x for x in self.design.cases if x.group not in groups), *self.design.groups]
        kind = min((x.kind for x in cases), key=("target", "compare", "regression").index)
        return [case.stages[0] for case in cases if case.kind == kind]

    def members(self, claim: CaseDesign) -> list[CaseDesign]:
        """The rows of a `cases_file`, or else just the case."""
        return [case for case in self.design.cases if case.group == claim.name] or [claim]

    def played(self, name: str) -> dict[tuple[int, str, int | None], Observation]:
        """The proposed arm's runs on a claim in order, by their pass, case and row.

        Rivals may leave out different rows, so the same place need not hold the same row.
        """
        found = []
        turns: dict[str, int] = defaultdict(int)
        for each in (x for claim in self.claims if claim.name == name for x in self.members(claim)):
            for run in self.runs.series(each, self.design.arms[-1]):
                if run.is_evidence and (observation := run.observation(each.name)):
                    place = turns[each.name] if run.place is None else run.place
                    key = place // len(each.rows_run), each.name, run.row
                    found.append((place, key, observation))
                    turns[each.name] += 1
        return {key: observation for _, key, observation in sorted(found, key=lambda x: x[:2])}

    def duels(self, other: "Entrant") -> dict[str, Duel]:
        """How it stands against another on each claim."""
        found = {}
        for claim in self.claims:
            ours, theirs = self.played(claim.name), other.played(claim.name)
            pasted = self._pasted(claim) | other._pasted(claim)
            fair = (key for key in ours if key in theirs and key[1:] not in pasted)
            pairs = [(theirs[key], ours[key]) for key in fair]
            found[claim.name] = duel(self.design, claim, pairs)
        return found

    def _pasted(self, claim: CaseDesign) -> set[tuple[str, int | None]]:
        """The case and row of what it ran though its prompt holds it, which can show no lead."""
        own = next(x for x in self.claims if x.name == claim.name)
        members = self.members(own)
        if own in members:
            return {(own.name, row) for row in own.pasted}
        return {(members[row].name, None) for row in own.pasted}

    def against(self, other: "Entrant") -> Duel:
        return over_all_cases(self.duels(other).values())


class PlayingOn:
    """The further runs of a supported rival, in rounds, until it is separated from the others.

    Its own verdict came too soon for that. It needs no more runs of the baseline.
    """

    def __init__(self, store: Store, race: str, setup: Setup, runs: BatchRuns) -> None:
        self._store, self._race, self._setup = store, race, setup
        self._own = Entrant(setup.design, runs)
        self._runs_of: dict[int, BatchRuns] = {}
        self._looked_at: object = None
        self.round: deque[Slot] = deque()  # The runs that are still to be started.
        self.waits = False  # For a rival that is unsettled, or a round behind.

    def look(self) -> None:
        """Plans the next round. Call it only when none of this rival's runs is in flight."""
        entered = batches.of_race(self._store, self._race)
        others = [x for x in entered if x.id != self._own.runs.batch and _contends(x)]
        # An unsettled rival changes with every run, and seldom in a way that matters here.
        state = [(x.id, x.alive, x.status, x.changes // (1 if x.status else ROUND)) for x in others]
        if (now := (len(self._own.runs.runs), state)) == self._looked_at:
            return
        self._looked_at, self.waits = now, False
        claims = {claim.name: claim for claim in self._own.claims}
        reach: dict[str, int] = {}
        for batch in others:
            other = self._entrant(batch)
            duels = self._own.duels(other)
            if batch.status and over_all_cases(duels.values()) == "lost":
                self.waits = False
                return
            for name in (name for name, outcome in duels.items() if outcome == "open"):
                ours, theirs = len(self._own.played(name)), len(other.played(name))
                if ours >= (most := most_to_play(self._own.design, claims[name])):
                    continue
                if batch.status and (theirs > ours or (batch.alive and theirs == ours)):
                    reach[name] = min((ours // ROUND + 1) * ROUND, most)
                elif batch.alive:
                    self.waits = True
        wanted = (each for name in reach for each in self._missing(claims[name], reach[name]))
        self.round.extend(dict(wanted).values())

    def _entrant(self, batch: Batch) -> Entrant:
        runs = self._runs_of.setdefault(batch.id, BatchRuns(batch.id))
        runs.refresh(self._store)
        return Entrant(batch.design, runs)

    def _missing(self, claim: CaseDesign, reach: int) -> Iterator[tuple[tuple[str, int], Slot]]:
        """The runs that it lacks before that place. Cases that share a run give it the same key."""
        design, resources = self._own.design, self._setup.resources
        arm, members, order = design.arms[-1], self._own.members(claim), order_of(design, claim)
        made = {
            each.input: [run for run in self._own.runs.series(each, arm) if run.is_evidence]
            for each in members
        }
        if members[0].rows:
            for place in sorted(set(range(reach)) - {run.place for run in made[claim.input]}):
                slot = resources.row_slots[claim.input, arm][order.row_at(place)]
                yield (claim.input, place), replace(slot, place=place)
            return
        turns: Counter[str] = Counter()
        for input_ in (members[order.row_at(place)].input for place in range(reach)):
            turns[input_] += 1
            if turns[input_] > len(made[input_]):
                yield (input_, turns[input_]), resources.slots[input_, arm]


def _contends(batch: Batch) -> bool:
    """Whether it is supported, or may yet be."""
    unsettled = batch.alive and not batch.status
    return not batch.exploratory and (unsettled or batch.status == "supported")
