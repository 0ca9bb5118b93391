"""What each arm of a batch was when it ran. Batches of earlier releases have no such record."""

from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from workbench.store.database import Store


@dataclass(frozen=True)
class CaseBasis:
    """Digests of what a score on one case rests on, apart from the arm."""

    rows: str
    graders: str
    # By its number, each held-back row's digests: of its cells, and of its input.
    held_back: dict[int, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class ArmVersion:
    digest: str  # Of all that shapes its replies, whatever the rows.
    settings: dict[str, str]  # Its keys, in words.
    prompts: dict[str, str]  # By what each is for, its digest in `texts`, where it is JSON.
    prompt_files: list[str]
    sources: list[str]  # Every file that its settings and prompts were read from.
    cases: dict[str, CaseBasis]  # By their names in the scenario file.
    # What its finding says of the change since the version with the digest `diff_from`.
    diff: str = ""
    diff_from: str = ""
    diff_withheld: str = ""
    may_change_unseen: bool = False  # It has a program or a service that `digest` does not cover.


def keep(store: Store, batch: int, arm: str, version: ArmVersion) -> None:
    record = _adapter().dump_json(version).decode()
    store.execute("INSERT OR REPLACE INTO arm_version VALUES (?, ?, ?)", batch, arm, record)


def get(store: Store, batch: int, arm: str) -> ArmVersion | None:
    found = store.rows("SELECT record FROM arm_version WHERE batch = ? AND arm = ?", batch, arm)
    return _adapter().validate_json(found[0][0]) if found else None


@cache
def _adapter() -> TypeAdapter[ArmVersion]:
    return TypeAdapter(ArmVersion)
