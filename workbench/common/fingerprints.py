"""Short hashes of values, and the pair of them that names a version of a scenario."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

# Made once, since `json.dumps` would make one for each of a dataset's many digests.
_SORTED = json.JSONEncoder(sort_keys=True)


@dataclass(frozen=True)
class Fingerprint:
    """The two digests that say which version of a scenario a result is about."""

    runs: str  # Of all that shapes the replies.
    grading: str  # Of all that turns replies into verdicts.

    @classmethod
    def from_stored(cls, stored: str) -> Self:
        """Reads what `str` wrote. Only the store's and the notebook's loaders call it."""
        runs, _, grading = stored.partition("-")
        return cls(runs, grading)

    def __str__(self) -> str:
        return f"{self.runs}-{self.grading}"


def digest(value: object) -> str:
    """A short hash of bytes or of a JSON value. Findings store these, so it must never change."""
    data = value if isinstance(value, bytes) else as_digested(value).encode()
    return hashlib.sha256(data).hexdigest()[:12]


def as_digested(value: object) -> str:
    """The JSON whose bytes have the same digest as the value."""
    return _SORTED.encode(value)


def digest_of_texts(texts: Iterable[str]) -> str:
    """The `digest` of a list of them. Encoding each by itself takes a fraction of the time."""
    return digest(f"[{', '.join(map(_SORTED.encode, texts))}]".encode())
