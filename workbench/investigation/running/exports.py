"""The files that a batch was asked to write at its end. A resumed batch writes them again."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, LateError
from workbench.common.next_steps import NextStep
from workbench.common.text import shown
from workbench.engine.setup import Setup
from workbench.importers.promptdiff.exports import PromptdiffExports, PromptdiffWriter
from workbench.procedures.result import BatchResult
from workbench.receipts.write import Receipts
from workbench.store.database import Store


@dataclass(frozen=True)
class Exports:
    receipts: Path | None = None
    promptdiff: PromptdiffExports | None = None

    def as_stored(self, root: Path) -> "Exports":
        """With places inside the investigation relative to it, since its folder may be renamed."""
        return self._with(lambda path: path.relative_to(root) if root in path.parents else path)

    def under(self, root: Path) -> "Exports":
        """Undoes `as_stored`."""
        return self._with(lambda path: root / path)

    def _with(self, change: Callable[[Path], Path]) -> "Exports":
        theirs = self.promptdiff
        if theirs:
            changed: dict[str, Any] = {
                key: change(value) for key, value in vars(theirs).items() if isinstance(value, Path)
            }
            theirs = replace(theirs, **changed)
        return Exports(self.receipts and change(self.receipts), theirs)


def writable(path: Path | None, *, is_file: bool = False) -> Path | None:
    """Makes the path absolute, and refuses a place that could not be written after the runs."""
    if path is None:
        return None
    there = next(each for each in (path, *path.parents) if each.exists())
    if not (os.access(there, os.W_OK) and (there.is_dir() or (is_file and there == path))):
        raise InputError(
            f"{shown(path)} cannot be written, because {shown(there)} is read-only or is a "
            "file. Choose another place.",
            file=path,
        )
    return path.absolute()


class ExportWriter:
    """Writes a batch's exports. Make it before the runs, since it notes the prompts then."""

    def __init__(self, exports: Exports, store: Store, setup: Setup) -> None:
        theirs = exports.promptdiff
        self._folder = exports.receipts
        self._receipts = exports.receipts and Receipts(
            setup.scenario, setup.specification.whole, theirs.title if theirs else None
        )
        self._promptdiff = theirs and PromptdiffWriter(theirs, store, setup)

    def write(self, result: BatchResult) -> list[str]:
        """Writes the files, and returns what to tell the user."""
        try:
            if self._receipts and self._folder:
                self._receipts.write(result, self._folder)
            return self._promptdiff.write(result) if self._promptdiff else []
        except OSError as failure:
            raise LateError(
                f"A result cannot be written: {failure}. The runs are stored:",
                NextStep("resume", "mend that, then {doing} writes it.", result.batch.name),
            ) from None
