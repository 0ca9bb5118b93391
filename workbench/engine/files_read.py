"""The files that a function was seen to read, though its scenario does not list them.

They are known only once it has run, so no fingerprint has them. The batch stores their digests, and
whatever would count its runs together with others asks here first.
"""

from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.engine.file_watch import MISSING, FileChanged, Scripts, stamp_of
from workbench.engine.setup import Setup
from workbench.runners.base import Reply
from workbench.scenario.fingerprint import content_digest
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store

# A file that is rewritten under every run would otherwise use up the cap.
_MOST_LOST = 12


def edited_since(root: Path, batch: Batch) -> list[str]:
    """The files that a batch's runs were seen to read, and that now hold something else."""
    read = batch.read("scripts", Scripts).read.values()
    return sorted({x for files in read for x, then in files.items() if _digest(root / x) != then})


def ran_todays_program(batch: Batch, setup: Setup) -> bool:
    """Whether the scripts and files that a batch's runs used, beyond `files`, are as they were."""
    now, then = setup.files.scripts.runs, batch.read("scripts", Scripts).runs
    same_scripts = all(now.get(name, content) == content for name, content in then.items())
    return same_scripts and not edited_since(setup.scenario.root, batch)


def _digest(file: Path) -> str:
    try:
        return content_digest(file)
    except InputError:
        return MISSING


class FilesRead:
    """Holds all of a batch's runs to what the first one that read a file found in it."""

    def __init__(self, store: Store, batch: int) -> None:
        self._store, self._batch = store, batch
        stored = batches.get(store, batch)
        self._scripts = stored.read("scripts", Scripts)
        self._digests: dict[tuple[Path, int], str] = {}  # By the file and its change time.
        self._inherited: set[tuple[int, str]] = set()
        self._written = set(self._scripts.written)
        self._lost_in_a_row = 0
        self.changed: FileChanged | None = None
        if kept := stored.design.kept_from:
            for arm in stored.design.arms:
                self.inherit(batches.named(store, kept).id, arm)

    def inherit(self, batch: int, arm: str) -> None:
        """Takes on what another batch's runs read, because some of them count here too."""
        if (batch, arm) not in self._inherited:
            other = batches.get(self._store, batch)
            read = other.read("scripts", Scripts).read
            files = read.get(arm) or {x: y for each in read.values() for x, y in each.items()}
            self._keep(arm, files, set())
            if not other.alive:
                self._inherited.add((batch, arm))

    def note(self, arm: str, reply: Reply) -> Path | None:
        """Stores what a run read. Returns a file that it may have read in another version."""
        if not (reply.files_read or reply.files_written):
            return None
        root = self._store.root
        # What the function writes, such as a cache, is its state and no part of its version.
        self._written.update(name_within(root, file) for file in reply.files_written)
        if self.changed and name_within(root, self.changed.path) in self._written:
            self.changed = None
        known = {x: y for each in self._scripts.read.values() for x, y in each.items()}
        found, suspect, state = {}, None, self._written.intersection(known)
        for file, changed_at in reply.files_read.items():
            if (name := name_within(root, file)) in self._written:
                state.add(name)
                continue
            if not (content := self._as_it_was_read(file, changed_at)):
                suspect = file
            elif known.get(name, content) != content:
                suspect, self.changed = file, FileChanged(file, by_graders=False)
            else:
                found[name] = content
        self._keep(arm, found, state)
        self._lost_in_a_row = self._lost_in_a_row + 1 if suspect else 0
        if suspect and self._lost_in_a_row >= _MOST_LOST and not self.changed:
            self.changed = FileChanged(suspect, by_graders=False, restless=True)
        return suspect

    def _as_it_was_read(self, file: Path, changed_at: int) -> str | None:
        """The file's digest, unless it has been written since the run opened it."""
        if (key := (file, changed_at)) not in self._digests:
            content = _digest(file)
            try:
                if stamp_of(file)[-1] != changed_at:
                    return None
            except OSError:
                return None
            self._digests[key] = content
        return self._digests[key]

    def _keep(self, arm: str, files: dict[str, str], written: set[str]) -> None:
        then = self._scripts
        state = written.union(then.written)
        read = then.read | ({arm: files | then.read.get(arm, {})} if files else {})
        read = {x: {name: y for name, y in read[x].items() if name not in state} for x in read}
        if (now := replace(then, read=read, written=sorted(state))) != then:
            self._scripts = now
            with self._store.writing(durable=False):
                batches.update(self._store, self._batch, scripts=now)
