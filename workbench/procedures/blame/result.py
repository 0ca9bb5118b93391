"""A search's result."""

from functools import cached_property

from workbench.common.errors import Exit
from workbench.procedures.blame.answer import SearchAnswer
from workbench.procedures.blame.sentences import Wording, wording_of
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult, Ruling


class BlameResult(BatchResult):
    @cached_property
    def answer(self) -> SearchAnswer:
        return self.batch.read("details", SearchAnswer)

    @property
    def wording(self) -> Wording:
        return wording_of(self.answer)

    def case_results(self) -> list[CaseResult]:
        """None: a search runs mixes of pieces, and gives its case no verdict."""
        return []

    def headline(self) -> str:
        return self.wording.summary

    def rule(self) -> Ruling:
        return Ruling(Exit.DONE if self.answer.confirmed else Exit.NO_ANSWER)
