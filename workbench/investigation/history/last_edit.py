"""How the newest measured version of an arm did against the one that it was made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.common.text import count
from workbench.investigation.history.against import RowMoves, read_difference
from workbench.investigation.history.versions import Version
from workbench.procedures.phrases import percent
from workbench.store.database import Store


@dataclass(frozen=True)
class LastEdit:
    before: Version
    after: Version
    best: Version  # The highest score on the same rows and graders; of equals, the newest.
    moves: RowMoves | None  # None unless both batches are in this store.

    @property
    def did_harm(self) -> bool:
        return bool(self.moves and self.moves.beyond_noise and not self.moves.rose)

    @property
    def summary(self) -> str:
        """Such as "From 81% in B4 to 66%: 18 rows broke and 0 mended, beyond noise."."""
        before, after = percent(self.before.score), percent(self.after.score)
        said = f"From {before} in {self.before.name} to {after}"
        if not (moves := self.moves):
            return f"{said}."
        noise = {True: ", beyond noise", False: ", which may be noise", None: ""}
        moved = f"{count(moves.broke, 'row')} broke and {moves.mended:,} mended"
        return f"{said}: {moved}{noise[moves.beyond_noise]}."


def last_edit(store: Store, versions: Sequence[Version]) -> LastEdit | None:
    """Compares the last version with the one before it, if their scores can be compared."""
    if not (versions and (after := versions[-1]).interval):
        return None
    alike: list[Version] = []
    for version in reversed(versions):
        alike.append(version)
        if not version.comparable:
            break
    before = next((x for x in alike if x.digest != after.digest), None)
    if not (before and before.interval):
        return None
    best = max((x for x in alike if x.interval), key=lambda x: x.score[0] / x.score[1])
    old, new = before.runs, after.runs
    moves = read_difference(store, old, new).moves if old and new else None
    return LastEdit(before, after, best, moves)
