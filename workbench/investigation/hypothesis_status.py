"""Where a hypothesis stands, given every attempt at it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.money import Spend
from workbench.common.next_steps import NextStep
from workbench.evidence.design import BASELINE, Design, Status
from workbench.evidence.figures import Count
from workbench.investigation.adoptions import Fate, fate_of, stands_for, to_try_again
from workbench.investigation.scenarios import Current
from workbench.investigation.sizes import (
    Size,
    answered,
    drops_measured,
    gains_measured,
    harm_measured,
    sizes_of,
)
from workbench.notebook import earlier_rules
from workbench.notebook.entries import Adoption, Finding, Hypothesis, Note, Notebook, SetAside
from workbench.procedures.cases import CaseResult
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.finding import conclusion_of
from workbench.procedures.sentences import SIZE_UNKNOWN, size_in_words, some_cases, to_find_the_size
from workbench.scenario.fingerprint import arms_are_alike
from workbench.store.batches import Batch

_DECIDED = ("supported", "eliminated")
Samples = dict[tuple[str, str], dict[str, Count]]  # By case and arm, and then by batch.


@dataclass(frozen=True)
class Standing:
    """A hypothesis with its status, its attempts and its spend."""

    hypothesis: Hypothesis
    status: Status
    summary: str
    attempts: list[Finding]
    # The attempts that the status comes from: on the same inputs, and not exploratory.
    counted: list[Finding]
    # What has changed since those attempts.
    changed: list[str]
    current: Current
    notes: list[Note]
    batches: list[Batch]
    spend: Spend
    # The adoption of the finding that the status comes from, even if it has since been undone.
    adoption: Adoption | None = None
    part_of: Adoption | None = None  # Another's adoption that had its whole change.
    fate: Fate | None = None  # Of whichever of those it has.
    # The adoptions that have changed its baseline since it was tested.
    overtaken_by: tuple[Adoption, ...] = ()
    sizes: dict[str, Size] = field(default_factory=dict)  # By case.
    real: Current | None = None  # The scenario whose prompts its own are copies of.

    @cached_property
    def in_use(self) -> Current:
        """Its scenario, or the real one if that has parted from the copy since the adoption."""
        if self.fate and self.real and self.real.scenario and not self.left_to_do:
            return self.current if stands_for(self.current, self.real) else self.real
        return self.current

    @property
    def adopted(self) -> bool:
        return bool(self.fate and self.fate.holds)

    @property
    def dropped(self) -> bool:
        """Whether it was adopted, and the baseline no longer has its change."""
        return bool(self.fate and self.fate.name == "dropped")

    @cached_property
    def is_merged(self) -> bool:
        """Whether an adoption left it with no change to test, whatever was edited since."""
        return bool(self.adoption or self.part_of) and _has_no_change(self.current)

    @property
    def left_to_do(self) -> list[str]:
        """The edits that its adoption still waits for."""
        return self.fate.adoption.by_hand if self.fate and self.fate.name == "waiting" else []

    @cached_property
    def finding(self) -> Finding | None:
        """The attempt that the status comes from, or else the latest."""
        if self.status in _DECIDED and (decided := _decided(self.counted)):
            return decided[0]
        return self.attempts[-1] if self.attempts else None

    @cached_property
    def conclusion(self) -> Conclusion | None:
        """What that attempt showed."""
        if not self.finding:
            return None
        measured = {name: size.case for name, size in self.sizes.items()}
        tested = conclusion_of(self.finding, self.alpha)
        doubts = [each for each in tested.doubts if each not in answered(tested, self.sizes)]
        if tested.status == "supported":
            doubts = [*drops_measured(self.sizes), *doubts]
        elif tested.status == "eliminated":
            doubts = [*gains_measured(self.hypothesis.id, tested, self.sizes), *doubts]
        return replace(tested, measured=measured, doubts=[*doubts, *harm_measured(self.sizes)])

    @property
    def to_find_the_size(self) -> NextStep | None:
        """The offer to measure its arms in full, while its files still have them."""
        is_adopted = self.adoption or self.part_of
        if self.status not in _DECIDED or self.stale or is_adopted or not self.conclusion:
            return None
        unsized = self.conclusion.unsized
        return to_find_the_size(self.hypothesis.scenario, unsized) if unsized else None

    @cached_property
    def cases(self) -> list[CaseResult]:
        """The cases of its latest counted attempt, as its file has them."""
        return conclusion_of(self.counted[-1]).as_written if self.counted else []

    @property
    def defect_under(self) -> float | None:
        """If its finding saw no defect in any target case, the highest rate that it leaves open."""
        if not self.conclusion or self.status not in ("eliminated", "inconclusive"):
            return None
        return self.conclusion.defect_under

    @property
    def alpha(self) -> float:
        return self.current.scenario.experiment.alpha if self.current.scenario else Design.alpha

    @property
    def disputed(self) -> bool:
        """Whether one batch supported it and another eliminated it."""
        return len({each.status for each in _decided(self.counted)}) > 1

    @property
    def reproduced(self) -> bool:
        """Whether what it supports is that the defect exists, and not that a fix works."""
        return self.status == "supported" and bool(self.conclusion and self.conclusion.reproduced)

    @property
    def doubts(self) -> list[Doubt]:
        if not (self.finding and self.conclusion):
            return []
        cases = self.current.scenario.written_cases.values() if self.current.scenario else ()
        judged = any(grader.asks_model for case in cases for grader in case.graders)
        doubts = list(self.conclusion.doubts)
        if judged and earlier_rules.is_by_earlier_rules(self.finding):
            doubts.append(earlier_rules.of_a_judge(self.finding))
        return doubts

    @property
    def stale(self) -> bool:
        return bool(self.changed)

    @property
    def baseline_file(self) -> str:
        return self.hypothesis.copied_from or self.current.baseline_file(self.hypothesis.scenario)

    @property
    def to_test(self) -> NextStep:
        """How to get a current result. A change that the baseline has can only be measured."""
        if self.dropped and self.is_merged:
            return to_try_again(self.hypothesis)
        if self.stale and (self.adoption or self.is_merged) and not self.dropped:
            said = "It was adopted, so {do} to check the baseline."
            return NextStep("measure", said, self.baseline_file)
        again = " again" * bool(self.attempts)
        return NextStep("test", f"{{Do}} to test it{again}.", self.hypothesis.id)

    @property
    def live(self) -> Batch | None:
        return next((batch for batch in self.batches if batch.alive), None)

    @property
    def pooled(self) -> dict[str, dict[str, Count]]:
        """Per case and arm, the passes and graded runs of all counted attempts."""
        attempts = ((each.batch, conclusion_of(each).cases) for each in self.counted)
        return _pooled(_samples(attempts, all_runs=True))

    @property
    def pooled_as_written(self) -> dict[str, dict[str, Count]]:
        """The same, with each `cases_file`'s total in place of its rows."""
        return _pooled(self.samples)

    @property
    def samples(self) -> Samples:
        """Per case or total, and arm, each counted batch's count."""
        attempts = ((each.batch, conclusion_of(each).as_written) for each in self.counted)
        return _samples(attempts, all_runs=False)


def _samples(attempts: Iterable[tuple[str, list[CaseResult]]], *, all_runs: bool) -> Samples:
    """Each batch's counts, leaving out the runs that it reused.

    With `all_runs`, a case of one input also counts the runs that came after its verdict.
    """
    samples: Samples = {}
    for batch, cases in attempts:
        for case in cases:
            for arm, counted in case.counts.items():
                if all_runs and not case.design.rows:
                    counted = case.arms[arm].count
                if not (case.reused and arm == BASELINE):
                    samples.setdefault((case.name, arm), {})[batch] = counted
    return samples


def _pooled(samples: Samples) -> dict[str, dict[str, Count]]:
    pooled: dict[str, dict[str, Count]] = {}
    for (case, arm), counts in samples.items():
        passes, graded = map(sum, zip(*counts.values(), strict=True))
        pooled.setdefault(case, {})[arm] = (passes, graded)
    return pooled


def tested_by(batch: Batch, notebook: Notebook, root: Path) -> Hypothesis | None:
    """The hypothesis that a batch tested. Another branch may use the same id for another one."""
    recorded = notebook.finding_of.get(batch.uid)
    # A search that was stopped is recorded before it has a hypothesis.
    if recorded and (recorded.hypothesis or not batch.hypothesis):
        return notebook.by_id.get(recorded.hypothesis or "")
    named = notebook.by_id.get(batch.hypothesis or "")
    if batch.claim is None:  # It tested none, or is from a store of format 1.
        return named
    for hypothesis in filter(None, [named, *notebook.hypothesis]):
        if (
            hypothesis.claim == batch.claim
            and (root / hypothesis.scenario).resolve() == (root / batch.file).resolve()
        ):
            return hypothesis
    return None


def standing_of(
    hypothesis: Hypothesis,
    notebook: Notebook,
    current: Current,
    batches: list[Batch],
    real: Current | None = None,
) -> Standing:
    attempts = notebook.attempts.get(hypothesis.id, [])
    planned = [attempt for attempt in attempts if not attempt.exploratory]
    counted = [each for each in planned if each.fingerprint == current.fingerprint]
    changed = []
    adoption = notebook.adoption_of.get(hypothesis.id)
    won = notebook.finding_of[adoption.finding].fingerprint if adoption else None
    fate = fate_of(adoption, notebook, current, real) if adoption else None
    # A change that was tested on an edited baseline takes the place of the one that was adopted.
    if fate and fate.holds and (fate.is_exact or not counted):
        counted = [each for each in planned if each.fingerprint == won]
    elif planned and not counted:
        latest = planned[-1]
        counted = [each for each in planned if each.fingerprint == latest.fingerprint]
        files = adoption.files if adoption and latest.fingerprint == won else latest.files
        edited = changed_files(files, current.files) if current.fingerprint else []
        changed = edited or [hypothesis.scenario]
        if real and adoption and latest.fingerprint == won:
            edited = [name for name, now in real.files.items() if files.get(name, now) != now]
            changed = edited or [hypothesis.copied_from or hypothesis.scenario]
    status, summary = _status(counted)
    sizes = sizes_of(counted[-1], notebook) if counted and not attempts[-1].exploratory else {}
    if sizes:
        summary = _with_sizes(summary, sizes, conclusion_of(counted[-1]))
    if not counted or counted[0].fingerprint != won:
        adoption, fate = None, None
    with_it = (x for x in reversed(notebook.adoption) if hypothesis.identity in x.included)
    part_of = None if adoption else next(with_it, None)
    if part_of and not _has_no_change(current):
        part_of = None  # It has been given another change since.
    if part_of and (fate := fate_of(part_of, notebook, current, real)).holds:
        changed = []
    if attempts and not planned:
        status, summary = "inconclusive", attempts[-1].summary

    for aside in (each for each in notebook.set_aside if each.hypothesis == hypothesis.id):
        if not _is_taken_up(aside, planned):
            status, summary = "set_aside", f"Set aside: {aside.reason}"

    spends = {each.uid: each.spend for each in attempts}
    spends |= {b.uid: b.spend.or_larger(spends.get(b.uid, Spend())) for b in batches}
    notes = [note for note in notebook.note if note.hypothesis == hypothesis.id]
    spend = sum(spends.values(), Spend())
    return Standing(
        hypothesis,
        status,
        summary,
        attempts,
        counted,
        changed,
        current,
        notes,
        batches,
        spend,
        adoption=adoption,
        part_of=part_of,
        fate=fate,
        sizes=sizes,
        real=real,
    )


def _has_no_change(current: Current) -> bool:
    if not (scenario := current.scenario):
        return False
    try:
        return arms_are_alike(scenario)
    except InputError:  # A file has gone since the scenario was read.
        return False


def _is_taken_up(aside: SetAside, attempts: list[Finding]) -> bool:
    """Whether it was tested after it was set aside. The file's order says so: clocks disagree."""
    below = [each for each in attempts if each.place > aside.place]
    if aside.entry:
        return bool(below)
    # A person may have written it anywhere in the file, so it also takes a later date.
    return any(aside.at and each.at > aside.at for each in below)


def _with_sizes(summary: str, sizes: dict[str, Size], tested: Conclusion) -> str:
    """The summary with the sizes that a later measurement found.

    The notebook stores a summary only as text, so the sentences that the measurement answers are
    cut from it.
    """
    if all(case.name in sizes for case in tested.unsized):
        summary = summary.replace(f" {SIZE_UNKNOWN}", "")
    for doubt in answered(tested, sizes):
        summary = summary.replace(f" {doubt.text}", "")
    batches = " and ".join(dict.fromkeys(x for size in sizes.values() for x in size.batches))
    named = len(tested.as_written) > 1
    told = [f"in `{name}`, " * named + size_in_words(size.case) for name, size in sizes.items()]
    return f"{summary} Measured in full by {batches}, {some_cases(told)}."


def changed_files(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """The files that were edited or added or, if there are none, those that are no longer used."""
    differing = sorted(name for name in before | now if before.get(name) != now.get(name))
    return [name for name in differing if name in now] or differing


def _status(attempts: list[Finding]) -> tuple[Status, str]:
    """The status and its sentence. The first decided attempt that still stands counts."""
    decided = _decided(attempts)
    if not decided:
        return ("inconclusive", attempts[-1].summary) if attempts else ("open", "")
    first = decided[0]
    for later in decided:
        if later.status != first.status:
            return "inconclusive", (
                f"Inconclusive: the batches disagree. {first.batch} {first.status} it, and "
                f"{later.batch} {later.status} it, on the same inputs."
            )
    earlier = attempts[: attempts.index(first)]
    lost = [each.batch for each in earlier if conclusion_of(each).status == "eliminated"]
    if lost and first.status == "supported" and not conclusion_of(first).reproduced:
        return "supported", f"{first.summary} That outweighs {lost[-1]}, which had eliminated it."
    return first.status or "inconclusive", first.summary


def _decided(attempts: list[Finding]) -> list[Finding]:
    """The attempts that settled it. A defect that has shown exists, even if others missed it."""
    decided = [(each, shown) for each in attempts if (shown := conclusion_of(each)).is_settled]
    has_shown = any(shown.reproduced for _, shown in decided)
    decided = [(each, shown) for each, shown in decided if not (has_shown and shown.defect_under)]
    return [each for each, _ in decided[_overturned([shown for _, shown in decided]) :]]


def _overturned(decided: list[Conclusion]) -> int:
    """How many of these are outweighed by the support that followed the last elimination.

    A retest of a claim that was ruled out needs more evidence, so its support keeps the error
    rate. A guard that was `worse` gets no such test, so support must then be two batches ahead.
    """
    against = [at for at, each in enumerate(decided) if each.status == "eliminated"]
    if not against or not (since := decided[against[-1] + 1 :]):
        return 0
    was_harder = any(x.decision.wealth or x.design.try_number > 1 for x in since[0].as_written)
    did_harm = any(
        decided[at].broad_drop or any(x.verdict == "worse" for x in decided[at].cases)
        for at in against
    )
    is_ahead = len(decided) - 2 * len(against) >= 2
    return against[-1] + 1 if is_ahead or (was_harder and not did_harm) else 0


def with_adoptions(standings: list[Standing], fates: list[Fate]) -> list[Standing]:
    """Notes on each stale standing which adoptions have moved its baseline on."""
    winners: list[tuple[Adoption, Current | None]] = [
        *((x.adoption, x.current) for x in standings if x.adoption and x.adopted),
        *((x.adoption, None) for x in fates if x.adoption.cell and x.holds),
    ]
    return [
        replace(each, overtaken_by=tuple(x for x, now in winners if _overtook(x, now, each)))
        for each in standings
    ]


def _overtook(adoption: Adoption, winner: Current | None, other: Standing) -> bool:
    if not other.stale or other.counted[-1].place > adoption.place:
        return False
    if set(adoption.wrote) & set(other.changed):
        return True
    return bool(winner and winner.baseline_fingerprint == other.current.baseline_fingerprint)
