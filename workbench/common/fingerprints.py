"""The two digests that say which version of a scenario a result is about."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Fingerprint:
    runs: str  # Of all that shapes the replies.
    grading: str  # Of all that turns replies into verdicts.

    @classmethod
    def from_stored(cls, stored: str) -> Self:
        """Reads what `str` wrote. Only the store's and the notebook's loaders call it."""
        runs, _, grading = stored.partition("-")
        return cls(runs, grading)

    def __str__(self) -> str:
        return f"{self.runs}-{self.grading}"
