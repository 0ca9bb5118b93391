"""All that a proposer is given: the leader, its runs on shown rows, and what was tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from workbench.evidence.design import Outcome
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.scenario.model import Arm, Case, Request
from workbench.scenario.templates.filling import TemplateError
from workbench.store import grades, runs, steps
from workbench.store.database import Store
from workbench.store.runs import Check
from workbench.wire.reading import with_system


@dataclass(frozen=True)
class ShownRun:
    """One graded run of the leader. It cannot be made for a held-back row."""

    case: Case
    reply: str
    outcome: Outcome
    checks: Sequence[Check] = ()
    cut: bool = False
    # The system prompts of the calls that a program made through the gateway, as they were sent.
    agent_prompts: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.case.held_back:
            raise ValueError("A held-back row may not reach a proposer.")

    @classmethod
    def read(cls, store: Store, run: int, case: Case) -> Self:
        """Reads a run that was graded for this case."""
        stored = runs.get(store, run)
        grade = [x for x in grades.of_run(store, run) if x.case == case.verdict_name][-1]
        prompts = tuple(_system_prompts(store, stored))
        return cls(case, stored.reply, grade.outcome, grade.checks, stored.cut, prompts)

    @property
    def failed(self) -> bool:
        return self.outcome in ("fail", "no_signal")


def _system_prompts(store: Store, run: runs.StoredRun) -> list[str]:
    found: list[str] = []

    def noted(text: str) -> str:
        found.append(text)
        return text

    if "gateway" in run.request["settings"]:
        for step in steps.of_run(store, run):
            with_system(step.request, noted)
    return list(dict.fromkeys(found))


@dataclass(frozen=True)
class Tried:
    """A candidate of an earlier round, and how it did in its screening."""

    candidate: Candidate
    passes: int = 0
    graded: int = 0


@dataclass(frozen=True)
class Brief:
    """What candidates are made from. The same brief gives the same candidates."""

    baseline: Arm
    runs: Sequence[ShownRun]  # The leader's, on the target cases. At least one.
    leader: Candidate | None = None  # None while the baseline leads.
    tried: Sequence[Tried] = ()
    seed: int = 0

    @property
    def change(self) -> ArmChange:
        """The leader's change, which every new candidate builds on."""
        return self.leader.change if self.leader else ArmChange()

    @cached_property
    def arm(self) -> Arm:
        """The leader's arm."""
        return self.change.applied_to(self.baseline)

    @cached_property
    def cases(self) -> list[Case]:
        """Each shown row or input once."""
        return list({run.case.name: run.case for run in self.runs}.values())

    @property
    def failures(self) -> list[ShownRun]:
        return [run for run in self.runs if run.failed]

    def request(self, case: Case) -> Request:
        return self.arm.request(case)

    def can_send(self, change: ArmChange) -> bool:
        """Whether its prompts can be filled in, and still use just the {{names}} that they did."""
        arm = change.applied_to(self.baseline)
        try:
            for case in self.cases:
                before, after = (set(each.names_used(case)) for each in (self.baseline, arm))
                if before - change.vars.keys() != after - change.vars.keys():
                    return False
                arm.request(case)
        except TemplateError:
            return False
        return True
