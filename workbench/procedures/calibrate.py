"""`calibrate`: tries the graders on their examples, and the regression cases on the baseline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from workbench.common.doubts import Doubt
from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.engine.doubts import before
from workbench.engine.examples import calibrate_judges, try_free_graders
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification, specify
from workbench.engine.worker import Worker
from workbench.evidence.design import BASELINE, CaseDesign, Design, Stop
from workbench.graders.report_card import ReportCard
from workbench.pages.parts import Part, Toned
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.lanes import Lane
from workbench.procedures.phrases import rate
from workbench.procedures.presenting.as_json import Json
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.presenting.report_cards import (
    accuracy_lines,
    card_json,
    card_parts,
    mistake_lines,
)
from workbench.procedures.result import BatchResult, Ruling
from workbench.procedures.sampler import Sampler
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Problem:
    kind: Literal["grader", "too_few_examples", "sorted_by_length", "flickers", "always_fails"]
    name: str  # Of the grader or the case.
    message: str


@dataclass(frozen=True)
class CalibrationDetails:
    """What a calibration stores: how many examples it tried, its problems and its report cards."""

    examples: int = 0
    problems: list[Problem] = field(default_factory=list)
    cards: list[ReportCard] = field(default_factory=list)


@dataclass(frozen=True)
class Calibration(BatchResult):
    judges_only: bool

    def case_results(self) -> list[CaseResult]:
        guarded = {case.input for case in guards_of(self.batch.design)}
        cases = [] if self.judges_only else super().case_results()
        return [case for case in cases if case.design.input in guarded]

    @cached_property
    def checked(self) -> CalibrationDetails:
        return self.batch.read("details", CalibrationDetails)

    def headline(self) -> str:
        examples = count(self.checked.examples, "example")
        guards = count(len(guards_of(self.batch.design)), "regression case")
        return f"Calibrated {examples}, {guards}: {count(len(self.checked.problems), 'problem')}."

    def rule(self) -> Ruling:
        kinds = {each.kind for each in self.checked.problems}
        if self.judges_only:  # promptdiff's command exits by the judge's accuracy alone.
            kinds &= {"grader"}
        if kinds - {"too_few_examples"}:
            return Ruling(Exit.FAILED)
        return Ruling(Exit.DONE if self.batch.ran_to_its_end and not kinds else Exit.NO_ANSWER)


class CalibrationPresenter(Presenter):
    result: Calibration

    def opens_with_summary(self) -> bool:
        return not self.result.as_written  # It had no scenario.

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        for card in self.result.checked.cards:
            yield from card_parts(card)
        yield from super().case_parts(cases)

    def doing(self) -> str:
        return super().doing() if guards_of(self.batch.design) else "Trying the graders."

    def closing(self) -> list[Toned]:
        return [*self._problems(), Toned(self.result.headline(), "heading")]

    def findings(self) -> Json:
        return super().findings() | {
            "failed": self.result.exit == Exit.FAILED,
            "problems": [vars(each) for each in self.result.checked.problems],
            "judges": [card_json(card) for card in self.result.checked.cards],
        }

    def headline(self) -> Toned:
        return Toned(self.result.headline(), self.tone)

    def notes(self) -> list[Toned]:
        cards = self.result.checked.cards
        return [*(line for card in cards for line in accuracy_lines(card)), *self._problems()]

    def remarks(self) -> list[Toned]:
        return [line for card in self.result.checked.cards for line in mistake_lines(card)]

    def _problems(self) -> list[Toned]:
        return [Toned(each.message, "worse") for each in self.result.checked.problems]


@dataclass(frozen=True)
class Calibrate(Procedure):
    command = "calibrate"
    runs_as_written = False
    presenter = CalibrationPresenter

    judges_only: bool = False  # The cases are there only to carry a judge, and are not shown.

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        return specify(scenario.without_grid(), "measure", options, only_arm=BASELINE)

    def doubts(self, setup: Setup) -> list[Doubt]:
        return list(before(setup))

    async def check(self, setup: Setup) -> None:
        """Refuses no grader, since finding the unsound ones is its job."""

    def strategy(self, store: Store, batch: int, setup: Setup) -> Sampler:
        return _Calibrator(store, batch, setup)

    def result(self, batch: Batch, runs: BatchRuns) -> Calibration:
        return Calibration(batch, runs, self.judges_only)


def guards_of(design: Design) -> list[CaseDesign]:
    """The cases that a calibration runs."""
    return [case for case in design.cases if case.kind == "regression" and not case.only_gathers]


class _Calibrator(Sampler):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        super().__init__(store, batch, setup)
        self._guards = guards_of(setup.design)
        self._unsound: list[Problem] = []
        self._objections: list[Problem] = []  # Unlike those, they let the cases run.
        self._cards: list[ReportCard] = []
        self._examples = 0
        self._prepared = False

    async def prepare(self, worker: Worker) -> None:
        await super().prepare(worker)
        worker.live.progress = "Trying the graders on their examples"
        examples = await worker.grading.with_steady_graders(lambda: try_free_graders(self._setup))
        self._examples = len(examples)
        self._unsound = [
            Problem("grader", each.check.grader, f"The {each}.")
            for each in examples
            if not each.right
        ]
        judges = await calibrate_judges(self._setup, worker)
        self._examples += judges.examples
        self._unsound += [Problem("grader", *each) for each in judges.unfit.items()]
        self._objections = [
            *(Problem("too_few_examples", *each) for each in judges.unchecked.items()),
            *(Problem("sorted_by_length", *each) for each in judges.by_length.items()),
        ]
        self._cards, self._prepared = judges.cards, True

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        if self._unsound:
            return None
        guarded = {case.input for case in self._guards}
        return super().next(lambda slot: slot.input in guarded and allowed(slot))

    def _matters(self, lane: Lane) -> bool:
        return any(case.input == lane.input for case in self._guards)

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if not self._prepared:
            return None
        if self._unsound:
            return "finished", "No case was run, because a grader is unsound."
        if not self._guards:
            return "finished", "No case was run, because none is a regression case."
        return self._fixed_ending(self._guards)

    def details(self, *, final: bool) -> CalibrationDetails:
        problems = self._unsound + self._objections + (self._unstable_cases() if final else [])
        hide = self._setup.resources.secrets.hide
        hidden = [Problem(each.kind, hide(each.name), hide(each.message)) for each in problems]
        return CalibrationDetails(self._examples, hidden, self._cards)

    def _unstable_cases(self) -> list[Problem]:
        problems = []
        for case in self._guards:
            tally = self.runs.tally(case, *self._design.arms)
            if not (tally.outcomes["fail"] or tally.outcomes["no_signal"]):
                continue
            if case.metric or (case.rows and tally.outcomes["pass"]):
                continue  # Its verdict weighs every row or value, so some may fail or flicker.
            if case.rows and tally.outcomes.total() < self._design.runs_for(case):
                continue  # The rows that have not run yet may pass.
            if tally.outcomes["pass"]:
                said = f"`{case.name}` flickers ({rate(tally)}), so it can raise false alarms."
                problems.append(Problem("flickers", case.name, said))
            else:
                said = f"`{case.name}` always fails ({rate(tally)}), so it guards nothing."
                problems.append(Problem("always_fails", case.name, said))
        return problems
