"""How a batch's result is told. A procedure overrides what it tells differently."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from workbench.common.doubts import Doubt, of_checks
from workbench.common.errors import Exit
from workbench.common.next_steps import NextStep
from workbench.common.text import count
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Toned
from workbench.procedures import sentences
from workbench.procedures.arm_table import ArmTable
from workbench.procedures.cases import CaseResult
from workbench.procedures.presenting.as_json import Json, batch_json, cases_json, one_or_all
from workbench.procedures.presenting.breakdown import Breakdowns, RowsAsked, read_breakdowns
from workbench.procedures.presenting.case_parts import case_paragraphs
from workbench.procedures.presenting.failing_rows import failing_rows
from workbench.procedures.presenting.lead import lead
from workbench.procedures.presenting.listing import FEW_ROWS
from workbench.procedures.presenting.panel import Offers, Ranked
from workbench.procedures.result import BatchResult
from workbench.store.batches import Batch
from workbench.store.database import Store

_UNGRADED = ("silent", "errors", "dropped", "few_graded", "guards_nothing")
_TONES = {Exit.DONE: "heading", Exit.FAILED: "worse"}


@dataclass(frozen=True)
class Scoreboard:
    """Batches that share their runs, told as one table with a row for each."""

    batches: Sequence[Batch]
    table: ArmTable  # A line for each batch, in their order.
    headline: Toned  # In a few words.
    summary: str
    # Once all have ended: the one to recommend, and all that are as good.
    leader: Batch | None
    sound: Sequence[Batch]
    next_step: NextStep | None  # If several are supported, and yet none can be recommended.


@dataclass(frozen=True)
class Presenter:
    """Tells of one batch: as parts of a page, as JSON, and in a few lines for the app."""

    rows_listed: ClassVar[int] = FEW_ROWS  # Of a long `cases_file`.

    result: BatchResult
    store: Store
    asked: RowsAsked

    @property
    def batch(self) -> Batch:
        return self.result.batch

    @property
    def subject(self) -> str:
        """What it ran, as its title names it."""
        return self.batch.hypothesis or self.batch.file

    @cached_property
    def breakdowns(self) -> Breakdowns:
        return read_breakdowns(self.store, self.result, self.asked)

    # As a page and as JSON.

    def parts(self) -> Iterator[Part]:
        batch = self.batch
        yield Paragraph(
            [Heading(f"{batch.name}  {batch.command} {self.subject}"), *self._opening()]
        )
        yield from self.case_parts(self.result.as_written)
        yield Paragraph([*self.closing(), *self.footing()])

    def opens_with_summary(self) -> bool:
        """Whether the summary comes first: for a hypothesis, or for one dataset with no verdict."""
        if self.result.status or not self.result.as_written:
            return True
        first, *others = self.result.as_written
        return bool(first.design.rows) and not (
            others or first.verdict or first.design.only_gathers
        )

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        for case in cases:
            yield from case_paragraphs(self.result, case, self.breakdowns, self.rows_listed)

    def closing(self) -> Sequence[Part]:
        """What is said after the cases."""
        unsized = self.result.conclusion.unsized
        if not unsized or self.batch.own_budget:
            return self.notes()
        was_stopped = self.batch.stop in sentences.STOPPED
        said = "" if self.opens_with_summary() or was_stopped else f"{sentences.SIZE_UNKNOWN} "
        offer = sentences.to_find_the_size(self.batch.file, unsized)
        return [*self.notes(), Toned(f"{said}{offer}", "quiet")]

    def footing(self) -> list[Part]:
        spend = self.batch.spend
        whose = "The whole grid: " if self.batch.cell else ""
        return [self.batch.result.why_stopped, f"{whose}{count(spend.runs, 'run')}, {spend}"]

    def json(self) -> Json:
        return batch_json(self.result) | self.findings()

    def findings(self) -> Json:
        """The fields of its JSON besides those that every batch has."""
        return cases_json(self.result, self.breakdowns)

    @classmethod
    def printout(cls, presenters: "Sequence[Presenter]", *, regraded: bool) -> "Printout":
        """What a command prints when these batches have ended."""
        return BatchByBatch(presenters)

    @classmethod
    def scoreboard(cls, results: Sequence[BatchResult]) -> Scoreboard:
        """Only a procedure whose batches share their runs is asked for one."""
        raise NotImplementedError

    def _opening(self) -> Iterator[Toned]:
        result = self.result
        if self.opens_with_summary():
            yield Toned(
                result.summary, result.status or ("worse" if result.broad_drop else "heading")
            )
            return
        if result.broad_drop:
            yield Toned(sentences.sentence(result.broad_drop), "worse")
        yield from self._of_checks()
        if judged := result.conclusion.of_its_judges:
            yield Toned(judged, "unclear")
        if self.batch.exploratory:
            yield Toned(sentences.EXPLORATORY, "unclear")

    def _of_checks(self) -> Iterator[Toned]:
        for doubt in of_checks(self.result.conclusion.doubts):
            is_shown = doubt.kind in ("check_worse", "min_pass_missed")
            yield Toned(doubt.text, "worse" if is_shown else "unclear")
        yield from (Toned(said, "met") for said in self.result.rates_met)

    # In the app.

    def doing(self) -> str:
        """What it is doing, while it runs."""
        fewest, most = self.batch.result.runs_left
        goal = "It will finish in" if self.batch.design.fixed_size else "A verdict in"
        runs = count(most, "more run") if fewest == most else f"{fewest:,} to {most:,} more runs"
        return f"{goal} {runs}." if most else "The last runs are landing."

    def headline(self) -> Toned:
        """What it found, in a few words, once it has ended."""
        result = self.result
        said = result.headline() if self.batch.design.only_gathers else lead(result.conclusion)
        return Toned(said, "worse" if result.conclusion.harm else self.tone)

    def doubts_in_headline(self) -> list[Doubt]:
        """The doubts that `headline` tells of, which the app need not say again."""
        return []

    @property
    def tone(self) -> str:
        return self.batch.status or _TONES.get(self.result.exit, "unclear")

    def notes(self) -> list[Toned]:
        """What must be read with the headline. A page has them after the cases."""
        return []

    def remarks(self) -> list[Toned]:
        """What follows the figures, if there is room."""
        return []

    def rows_to_read(self) -> list[Heading | Quoted]:
        """What fills the room that is left once it has ended: its first dataset's bad rows."""
        for case in self.result.as_written:
            is_graded = case.design.rows and not case.design.metric
            if is_graded and case.tested.outcomes["fail"]:
                return [*failing_rows(self.store, self.result, case)]
        return []

    def table(self) -> ArmTable | None:
        """Its arms side by side, if it has many on the same rows."""
        return None

    def ranking(self) -> list[Ranked]:
        """What to draw in place of cases."""
        return []

    def offers(self) -> Offers:
        graded = [case for case in self.result.as_written if not case.design.only_gathers]
        reasons = {case.decision.reason for case in graded}
        return Offers(
            datasets=tuple(case.name for case in graded if case.design.rows),
            rare=not reasons.isdisjoint(("rare_defect", "too_few_clean")),
            ungraded=not reasons.isdisjoint(_UNGRADED),
        )


class Printout(ABC):
    """What a command prints about all the batches that it ran."""

    @abstractmethod
    def parts(self) -> Iterator[Part]: ...

    @abstractmethod
    def json(self) -> Json | list[Json]: ...

    @property
    @abstractmethod
    def exit(self) -> Exit: ...

    def early_stops(self) -> list[str]:
        """Why any batch stopped early, to be said beside the JSON."""
        return []

    def publish(self) -> list[str]:
        """Writes any other reports that were asked for, and returns what went wrong."""
        return []


@dataclass(frozen=True)
class BatchByBatch(Printout):
    presenters: Sequence[Presenter]

    def parts(self) -> Iterator[Part]:
        return (part for each in self.presenters for part in each.parts())

    def json(self) -> Json | list[Json]:
        return one_or_all([each.json() for each in self.presenters])

    @property
    def exit(self) -> Exit:
        return Exit.worst(each.result.exit for each in self.presenters)

    def early_stops(self) -> list[str]:
        return [x.batch.result.why_stopped for x in self.presenters if not x.batch.ran_to_its_end]
