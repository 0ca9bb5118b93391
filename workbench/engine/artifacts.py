"""Keeps what runs wrote. A fixture is stored once, and each run keeps only what it changed."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.fingerprints import digest
from workbench.common.secrets import MASK, Secrets
from workbench.sandbox.workspace import Workspace, copy_files, listing
from workbench.store.database import Store
from workbench.store.runs import StoredRun, artifacts_folder

_BLOCK_BYTES = limits.FILE_BYTES


def has_masked_files(run: StoredRun) -> bool:
    """Whether a secret was masked in the stored copy of a file that the run wrote."""
    files = (run.artifacts / name for name in run.files_written)
    return any(MASK.encode() in block for file in files for block in _blocks_of(file))


def _blocks_of(file: Path) -> Iterator[bytes]:
    """A plain file's bytes, cut at the ends of lines so that no secret is cut in two."""
    if file.is_file() and not file.is_symlink():
        with file.open("rb") as stream:
            while block := stream.read(_BLOCK_BYTES):
                yield block + stream.readline(_BLOCK_BYTES)


class Artifacts:
    def __init__(
        self, store: Store, secrets: Secrets, rewrites: Callable[[], int] = lambda: 0
    ) -> None:
        """`rewrites` rises whenever a fixture may have been written, which calls for a new copy."""
        self._store, self._secrets, self._rewrites = store, secrets, rewrites
        self._snapshots: dict[tuple[Path, int], str] = {}
        self._lock = threading.Lock()

    def fresh(self, fixture: Path | None) -> Workspace:
        return Workspace(lambda: self._snapshot(fixture))

    def as_left_by(self, run: StoredRun, fixture: Path | None) -> Workspace:
        """The run's folder as the run left it.

        `fixture` stands in if the run never touched files, and so has no snapshot.
        """
        name = run.details.get("fixture")
        return Workspace(
            lambda: self._store.folder / "fixtures" / name if name else self._snapshot(fixture),
            run.artifacts,
            run.details.get("deleted", ()),
        )

    def keep(self, run: int, workspace: Workspace, fixture: Path | None) -> dict[str, Any]:
        """Returns what to add to the run's details."""
        if not workspace.used:
            return {}
        written, deleted = workspace.changes()
        target = artifacts_folder(self._store, run)
        target.parent.mkdir(exist_ok=True)  # Fails, as it should, if the store has been deleted.
        shutil.rmtree(target, ignore_errors=True)  # Left by a store that was since deleted.
        copy_files(workspace.folder, target, written)
        hide = self._secrets.hide_bytes
        for name in written:
            original, kept = workspace.folder / name, target / name
            if any(hide(block) != block for block in _blocks_of(original)):
                kept.unlink()
                with kept.open("wb") as stream:
                    stream.writelines(map(hide, _blocks_of(original)))
        snapshot = self._snapshot(fixture)
        return {"fixture": snapshot and snapshot.name, "changed": written, "deleted": deleted}

    def _snapshot(self, fixture: Path | None) -> Path | None:
        """The store's copy of the fixture. Runs start from it, and a regrade does too."""
        if not fixture:
            return None
        with self._lock:
            snapshots, key = self._store.folder / "fixtures", (fixture, self._rewrites())
            if key not in self._snapshots:
                files = listing(fixture)
                snapshot = snapshots / digest([str(fixture), files])
                if not snapshot.exists():
                    snapshots.mkdir(exist_ok=True)
                    with tempfile.TemporaryDirectory(dir=snapshots) as draft:
                        (copy := Path(draft, "copy")).mkdir()
                        copy_files(fixture, copy, files)
                        if not snapshot.exists():
                            copy.rename(snapshot)
                self._snapshots[key] = snapshot.name
            return snapshots / self._snapshots[key]
