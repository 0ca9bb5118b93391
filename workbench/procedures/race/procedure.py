"""One rival's part in a race: a test whose baseline runs are shared, at its share of `alpha`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import count, shown
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.evidence.design import Stop
from workbench.evidence.head_to_head import grace
from workbench.procedures.hypothesis_test import HypothesisTest
from workbench.procedures.race.playing_on import Entrant, PlayingOn
from workbench.procedures.race.presenter import RivalPresenter
from workbench.procedures.sampler import Sampler
from workbench.scenario.fingerprint import price_digest
from workbench.scenario.model import Case, Scenario
from workbench.store import batches, runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import StoredResult
from workbench.store.database import Store

_FIX = NextStep(
    "test", "Let their scenarios `extend` one file and change only [proposed], or {do}."
)


@dataclass(frozen=True)
class Rival(HypothesisTest):
    command = "race"
    presenter = RivalPresenter

    uid: str  # Of the race.
    rivals: int
    seed: int  # All rivals take a dataset's rows in the same order.

    @property
    def race(self) -> str:
        return self.uid

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        specification = super().specify(scenario, options)
        design = specification.design
        if not design.contrast:
            raise scenario.error(
                f"there is only one arm, so it has no fix to race. Add "
                f"{scenario.wording.second_arm},",
                NextStep("test", "or {do}."),
            )
        if scenario.has_stored_replies:
            raise scenario.error(
                "a race may run a row again, and a stored reply cannot change.",
                NextStep("test", "{Do} by itself."),
            )
        if design.fixed_size:
            raise scenario.error(
                f"a race needs the sequential rule, not `{design.rule}`. Remove `rule`."
            )
        return replace(specification, design=replace(design, rivals=self.rivals, seed=self.seed))

    def strategy(self, store: Store, batch: int, setup: Setup) -> Sampler:
        return _SharingSampler(store, batch, setup, self.uid)


class _SharingSampler(Sampler):
    """Takes each baseline run from another rival if one has started it, and else pays for it.

    It leaves the race unsettled if a supported rival has beaten it, and its grace has run out.
    Once it is supported, it plays on against the others that are.
    """

    def __init__(self, store: Store, batch: int, setup: Setup, race: str) -> None:
        super().__init__(store, batch, setup)
        self._race = race
        self._beaten_by: str | None = None
        self._not_beaten_by: dict[int, int] = {}  # By batch, its `changes` when that was found.
        self._playing_on = PlayingOn(store, race, setup, self.runs)
        self._is_behind_the_store = False  # It has started a run that `runs` does not hold yet.
        self._has_played_on = False

    def update(self) -> None:
        super().update()
        self._is_behind_the_store = False
        # A rival that is only "no worse" may be beaten and still be the one to ship.
        if not (self._status or self._design.claims_no_worse):
            self._beaten_by = self._winner_to_leave_to()
            self._status = "inconclusive" if self._beaten_by else None

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if self._beaten_by:
            return "decided", f"Left the race, because {self._beaten_by} is supported and beat it."
        if not self._plays_on:
            return super().ending
        if self._next_in_play() or self._playing_on.waits:
            return None
        by_arm = Counter(run.arm for run in self.runs.runs.values() if run.counts)
        if by_arm[self._design.arms[1]] <= by_arm[self._design.arms[0]]:
            return super().ending
        spent = count(sum(not run.reused for run in self.runs.runs.values()), "run")
        return "decided", f"Stopped after {spent}: it was supported, and compared with its rivals."

    @property
    def waits(self) -> bool:
        return self._plays_on and self._playing_on.waits and not self._playing_on.round

    @property
    def _plays_on(self) -> bool:
        """Whether its own test has ended in support of a gain."""
        is_gain = self._status == "supported" and not self._design.claims_no_worse
        return is_gain and super().ending is not None

    def _next_in_play(self) -> Slot | None:
        playing = self._playing_on
        if not (playing.round or self._is_behind_the_store or self._has_runs_in_flight()):
            playing.look()
        return playing.round[0] if playing.round else None

    def _has_runs_in_flight(self) -> bool:
        return any(run.state in ("running", "replied") for run in reversed(self.runs.runs.values()))

    def started(self, slot: Slot) -> None:
        self._is_behind_the_store = True
        if self._playing_on.round:
            self._playing_on.round.popleft()
            self._has_played_on = True
        else:
            super().started(slot)

    def _run_on(self, changed: Collection[str]) -> None:
        # Its lanes know nothing of the runs that it played on with, and would make them again.
        if not self._has_played_on:
            super()._run_on(changed)

    def result(self, *, final: bool) -> StoredResult:
        return replace(super().result(final=final), beaten_by=self._beaten_by)

    def _winner_to_leave_to(self) -> str | None:
        claims = (self._decisions[x.name] for x in self._design.cases if x.kind != "regression")
        pairs = max((each.seen for each in claims if not each.verdict), default=0)
        if pairs < grace(0):  # Reading every rival after every run would be slow.
            return None
        for other in batches.of_race(self._store, self._race):
            if self._not_beaten_by.get(other.id) == other.changes or other.exploratory:
                continue
            took = max((each.seen for each in other.result.decisions.values()), default=0)
            if other.status == "supported" and pairs >= grace(took):
                winner = Entrant(other.design, BatchRuns.read(self._store, other.id))
                if winner.against(Entrant(self._design, self.runs)) == "won":
                    return other.hypothesis
                self._not_beaten_by[other.id] = other.changes
        return None

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        if self._playing_on.round or self._plays_on:
            slot = self._next_in_play()
            return slot if slot and allowed(slot) else None
        slot = super().next(allowed)
        if not slot or slot.confirms or slot.arm != self._design.arms[0]:
            return slot
        origin = runs.next_to_share(
            self._store, self._race, self.runs.batch, slot.arm, slot.digest, slot.place
        )
        return replace(slot, origin=origin)


def refuse_unlike(rivals: Mapping[str, Specification]) -> None:
    """Refuses rivals, by hypothesis, that could not share their baseline's runs or be compared."""
    (first_name, first), *others = rivals.items()
    for name, other in others:
        if difference := _difference(first, other):
            files = f"{shown(first.scenario.file)} and {shown(other.scenario.file)}"
            raise InputError(
                f"{first_name} and {name} cannot race, because {difference} ({files}).", _FIX
            )
    seen: dict[str, str] = {}
    for name, rival in rivals.items():
        if (twin := seen.setdefault(rival.fingerprint.runs, name)) != name:
            raise InputError(f"{twin} and {name} propose the very same change. Leave one out.")


def _difference(first: Specification, other: Specification) -> str | None:
    ours, theirs = ({case.name: case for case in x.scenario.cases} for x in (first, other))
    written = [{case.written_name for case in cases.values()} for cases in (ours, theirs)]
    if odd := (written[0] ^ written[1]) or (ours.keys() ^ theirs.keys()):
        return f"only one of them has the case `{min(odd)}`"
    for name in ours:
        mine, yours = _parts(first, ours[name]), _parts(other, theirs[name])
        for part in mine:
            if mine[part] != yours[part]:
                return part.format(case=f"`{ours[name].written_name}`")
    return None


def _parts(specification: Specification, case: Case) -> dict[str, object]:
    """What must be alike in a case, under the words for its being different."""
    scenario, digests = specification.scenario, specification.digests
    arm = specification.design.arms[0]
    values = case.values(scenario.arms[arm].settings)
    return {
        "they share no baseline: it sends something else in {case}": digests.request_of(
            scenario, arm, case
        ),
        "they grade {case} differently": (
            [digests.grader(grader) for grader in case.graders],
            [values.get(name) for name in case.names_in_graders],
            (case.artifact, case.wants_refusal, case.metric),
        ),
        "their baselines have another `price`, which {case} measures": (
            case.metric == "cost" and price_digest(scenario.arms[arm])
        ),
        "{case} is another kind of case in each": (case.kind, case.in_dataset),
    }
