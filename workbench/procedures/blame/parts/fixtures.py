"""The files in which two fixtures differ, and a folder for any mix of the two."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

from workbench.procedures.blame.answer import Piece
from workbench.sandbox.workspace import copy_files, listing, temporary_folder
from workbench.scenario.fingerprint import Digests


class FixtureDifference:
    def __init__(self, old: Path | None, new: Path | None, digests: Digests) -> None:
        self._old, self._new = old, new
        before, after = (
            {x.relative_to(at).as_posix(): each for x, each in digests.contents(at).items()}
            if at
            else {}
            for at in (old, new)
        )
        self.pieces = [
            Piece(
                change="added" if name not in before else "changed" if name in after else "removed",
                text=name,
                part="fixture",
            )
            for name in sorted(before | after)
            if before.get(name) != after.get(name)
        ]
        self._made: dict[frozenset[int], TemporaryDirectory[str]] = {}

    @property
    def temporary(self) -> dict[Path, str]:
        """The folders that it has made, each with a name for a lasting copy."""
        made = enumerate(self._made.values(), 1)
        return {Path(folder.name).resolve(): f"fixture-{number}" for number, folder in made}

    def mixed(self, chosen: Collection[int]) -> Path | None:
        """The old fixture, with these files as the new one has them."""
        return self.made(chosen) if chosen else self._old

    def made(self, chosen: Collection[int]) -> Path:
        """The same, as a folder even if there is no old fixture."""
        if self._new and len(chosen) == len(self.pieces):
            return self._new
        if (key := frozenset(chosen)) not in self._made:
            self._made[key] = self._make(key)
        return Path(self._made[key].name).resolve()

    def _make(self, chosen: frozenset[int]) -> TemporaryDirectory[str]:
        folder = temporary_folder()
        taken = {self.pieces[number].text for number in chosen}
        left = {piece.text for piece in self.pieces} - taken
        # The new one goes first, since it also gives what no piece covers, such as `.git`.
        for source, without in ((self._new, left), (self._old, taken)):
            if source:
                copy_files(source, Path(folder.name), listing(source).keys() - without)
        return folder
