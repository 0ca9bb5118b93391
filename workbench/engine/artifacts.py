"""Keeps what runs wrote. A fixture is stored once, and each run keeps only what it changed."""

import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.secrets import Secrets
from workbench.sandbox.workspace import Workspace, copy_files, copy_folder, listing
from workbench.scenario.model import digest
from workbench.store.database import Store
from workbench.store.runs import StoredRun, artifacts_folder


class Artifacts:
    def __init__(self, store: Store, secrets: Secrets) -> None:
        self._store, self._secrets = store, secrets
        self._snapshots: dict[Path, Path] = {}
        self._lock = threading.Lock()

    def fresh(self, fixture: Path | None) -> Workspace:
        return Workspace(lambda: self._snapshot(fixture))

    def as_left_by(self, run: StoredRun, fixture: Path | None) -> Workspace:
        """`fixture` stands in if the run never touched files, and so has no snapshot."""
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
        shutil.rmtree(target, ignore_errors=True)  # Left by a store that was since deleted.
        copy_files(workspace.folder, target, written)
        for file in (target / name for name in written):
            if file.is_file() and not file.is_symlink() and file.stat().st_size < limits.FILE_BYTES:
                content = file.read_bytes()
                if (hidden := self._secrets.hide_bytes(content)) != content:
                    file.unlink()
                    file.write_bytes(hidden)
        snapshot = self._snapshot(fixture)
        return {"fixture": snapshot and snapshot.name, "changed": written, "deleted": deleted}

    def _snapshot(self, fixture: Path | None) -> Path | None:
        """Runs copy from here, so that editing the fixture cannot change a batch half way."""
        if not fixture:
            return None
        with self._lock:
            if fixture not in self._snapshots:
                snapshots = self._store.folder / "fixtures"
                snapshot = snapshots / digest([str(fixture), listing(fixture)])
                if not snapshot.exists():
                    snapshots.mkdir(exist_ok=True)
                    with tempfile.TemporaryDirectory(dir=snapshots) as draft:
                        (copy := Path(draft, "copy")).mkdir()
                        copy_folder(fixture, copy)
                        if not snapshot.exists():
                            copy.rename(snapshot)
                self._snapshots[fixture] = snapshot
            return self._snapshots[fixture]
