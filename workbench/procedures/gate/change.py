"""The change that the gate is asked about."""

from dataclasses import dataclass, field

from workbench.procedures.git import Commits
from workbench.scenario.difference import Line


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
