"""The change that the gate is asked about."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from workbench.procedures.gate.git import Repository
from workbench.scenario.difference import Line


@dataclass(frozen=True)
class Commits:
    """The two sides of a change."""

    base: str  # The merge base.
    head: str | None  # None is the working tree.

    @classmethod
    def between(cls, file: Path, base: str, head: str | None = None) -> Self:
        """From the merge base of the two refs to `head`, in the repository that holds `file`."""
        repository = Repository.holding(file)
        return cls(repository.merge_base(base, head or "HEAD"), head and repository.commit(head))


@dataclass(frozen=True)
class Change(Commits):
    """What the gate was asked about one file."""

    allow_unclear: bool = False
    repository: str | None = None
    pull_request: int | None = None
    junit: str | None = None
    file: str = ""  # From the top of the repository.
    scenario: str = ""
    files: int = 1  # How many were gated together.
    batches: int = 1  # How many of them had a change to run.
    notes: list[str] = field(default_factory=list)
    difference: list[Line] = field(default_factory=list)
