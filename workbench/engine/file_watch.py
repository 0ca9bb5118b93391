"""Notices when a file changes under a batch, so that nothing made from the wrong file counts.

Look before a run or a grade and again after it. Every write moves a file's change time, which no
program can set back, so if both looks see the same times then the file was the same throughout.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import ATTRIBUTES, NOTEBOOK, STORE
from workbench.engine.resources import Resources
from workbench.engine.specification import Specification
from workbench.scenario.fingerprint import Digests, content_digest, files_in
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.fields import FilePattern, MatchedFiles
from workbench.scenario.keys.tools import Tool
from workbench.scenario.scripts import scripts_named
from workbench.scenario.settings import Settings

# Polling takes at most this share of the time, however many files there are.
_POLLING_SHARE = 0.02
# How many times over runs may be made again, and grades given again, with none to show for it.
_ROUNDS_OF_RUNS, _ROUNDS_OF_GRADES = 4, 20

# From each file or folder that is used, to the digest of every file in it.
Contents = dict[Path, dict[Path, str]]
MISSING = "missing"  # In place of the digest of a script that a command names in vain.


@dataclass(frozen=True)
class Scripts:
    """The digests of the scripts that commands name, by path. A batch stores them.

    A fingerprint covers only the files that a scenario lists, so `resume` needs these too.
    """

    runs: dict[str, str] = field(default_factory=dict)
    grading: dict[str, str] = field(default_factory=dict)
    # By arm, the digests of the unlisted files that its function read, apart from those that it
    # also wrote.
    read: dict[str, dict[str, str]] = field(default_factory=dict)
    written: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FileSet:
    contents: Contents
    # A file that comes to match one of these is a change too.
    patterns: list[FilePattern] = field(default_factory=list)


@dataclass(frozen=True)
class UsedFiles:
    """The files that a batch reads as it runs, and what they held when it was set up.

    Prompts, cases and images are not among them: they are read once, into the requests.
    """

    runs: FileSet
    grading: FileSet
    scripts: Scripts


def used_files(specification: Specification, resources: Resources) -> UsedFiles:
    scenario, digests = specification.scenario, specification.digests
    arms = [arm.settings for arm in scenario.arms.values()]
    graders = list({id(each): each for case in scenario.cases for each in case.graders}.values())
    by_runs = [path for arm in arms for path in _read_by(arm)]
    by_graders = [path for grader in graders for path in grader.files_read]
    for slot in resources.slots.values():
        if not (fixture := slot.request.settings.fixture):
            continue
        if slot.runner.runs_program:
            by_runs.append(fixture)
        elif any(
            case.artifact or any(grader.reads_folder for grader in resources.graders(case))
            for case in slot.cases
        ):
            by_graders.append(fixture)

    def contents(paths: Iterable[Path]) -> Contents:
        return {path: digests.contents(path) for path in paths}

    def by_name(scripts: Contents) -> dict[str, str]:
        named: dict[str, str] = {}
        for script, content in scripts.items():
            name = scenario.name_of(script)
            named[name] = named.get(name, "") + content[script]  # The gate has one on each side.
        return named

    tools = [tool for arm in arms for tool in arm.tool]
    of_runs = _script_contents(digests, _scripts_of([*arms, *tools]))
    of_graders = _script_contents(digests, [path for each in graders for path in each.scripts])
    return UsedFiles(
        FileSet(of_runs | contents(by_runs), _patterns_of([*arms, *tools])),
        FileSet(of_graders | contents(by_graders), _patterns_of(graders)),
        Scripts(by_name(of_runs), by_name(of_graders)),
    )


def _patterns_of(tables: Iterable[Settings | Tool | GraderSpec]) -> list[FilePattern]:
    listed = [dict(table).get("files") for table in tables]
    patterns = [
        each for files in listed if isinstance(files, MatchedFiles) for each in files.patterns
    ]
    return [each for each in dict.fromkeys(patterns) if not (each.folder / each.text).is_file()]


def _script_contents(digests: Digests, scripts: list[Path]) -> Contents:
    there = set(filter(os.path.isfile, scripts))
    return {path: digests.contents(path) if path in there else {path: MISSING} for path in scripts}


def _read_by(arm: Settings) -> list[Path]:
    """What the arm's runner may read, leaving out the files that are already in its requests."""
    skills = arm.skills if arm.installs_skills else []
    return arm.model_copy(update={"system": [], "template": None, "skills": skills}).paths


def _scripts_of(tables: Iterable[Settings | Tool]) -> list[Path]:
    """The scripts that these tables' commands name."""
    values = [dict(table) for table in tables]
    commands = [(x["command"], x["folder"]) for x in values if x.get("command") and "folder" in x]
    return [script for each in dict.fromkeys(commands) for script in scripts_named(*each)]


Stamp = tuple[int, int, int, int]


def stamp_of(file: Path) -> Stamp:
    """A value that changes whenever the file is written or replaced. Raises OSError."""
    stat = file.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


@dataclass
class FileChanged(Exception):
    """A file no longer holds what it held when the batch was set up."""

    path: Path
    by_graders: bool  # It is the graders that use it, so the replies are still good.
    # It holds the right content at every look, but is rewritten again and again between looks.
    restless: bool = False


class FileWatch:
    """Watches either the files that runs use, or those that graders use."""

    def __init__(self, used: FileSet, root: Path, *, by_graders: bool) -> None:
        contents, self._patterns = used.contents, used.patterns
        self._paths, self._root, self._by_graders = list(contents), root, by_graders
        self._expected = {
            file: digest
            for files in contents.values()
            for file, digest in files.items()
            if not self._is_ours(file)
        }
        there = (path for path in contents if self._expected.get(path) != MISSING)
        above = {folder for path in there for folder in path.parents}
        self._folders = [folder for folder in above if folder.is_relative_to(root)]
        self._stamps: dict[Path, Stamp] = {}
        self._folder_times: dict[Path, int] = {}
        self._next_poll = 0.0
        # Counts the times that a file was rewritten and had the right content afterwards. It may
        # only have been touched, or it may have been changed and changed back.
        self.rewrites = 0
        self._last_rewritten = root
        self.changed: FileChanged | None = None
        self._rounds_lost = self._last_round_lost_at = 0

    @property
    def culprit(self) -> Path:
        """The file that changed, or else the one that was last rewritten."""
        return self.changed.path if self.changed else self._last_rewritten

    def look(self) -> int:
        """Checks the files, and returns how often they have been rewritten.

        Raises FileChanged if a file differs now, or did at an earlier look.
        """
        if self._paths and not self.changed and (path := self._first_difference()):
            self.changed = FileChanged(path, self._by_graders)
        if self.changed:
            raise self.changed.with_traceback(None)
        return self.rewrites

    def vouches_for(self, rewrites: int) -> bool:
        """Whether the files have surely been right ever since the look that returned `rewrites`.

        If not, the work is done again, unless `changed` is now set.
        """
        with suppress(FileChanged):
            if self.look() == rewrites:
                self._rounds_lost = 0
                return True
        # One rewrite spoils all the work in flight, which counts as one round.
        if rewrites >= self._last_round_lost_at:
            self._rounds_lost, self._last_round_lost_at = self._rounds_lost + 1, self.rewrites
        most = _ROUNDS_OF_GRADES if self._by_graders else _ROUNDS_OF_RUNS
        if self._rounds_lost >= most and not self.changed:
            self.changed = FileChanged(self.culprit, self._by_graders, restless=True)
        return False

    def poll(self) -> None:
        """Looks now and then, to stop a batch early. A difference is left in `changed`."""
        if (began := time.monotonic()) >= self._next_poll:
            with suppress(FileChanged):
                self.look()
            self._next_poll = began + (time.monotonic() - began) / _POLLING_SHARE

    def _first_difference(self) -> Path | None:
        found: set[Path] = set()
        for path in self._paths:
            try:
                for file in files_in(path):
                    if self._is_ours(file):
                        continue
                    if not self._is_right(file):
                        return file
                    found.add(file)
            except (FileNotFoundError, NotADirectoryError, InputError):
                return path
        if len(found) < len(self._expected):
            return min(self._expected.keys() - found)
        for pattern in self._patterns:
            if added := [f for f in pattern.files() if f not in found and not self._is_ours(f)]:
                return added[0]
        return next((folder for folder in self._folders if not self._is_there(folder)), None)

    def _is_right(self, file: Path) -> bool:
        """Reads the file only if it has been written since the last look."""
        if self._expected.get(file) == MISSING:
            return not os.path.isfile(file)  # noqa: PTH113 (it never raises)
        stamp = stamp_of(file)
        if stamp == self._stamps.get(file):
            return True
        if file in self._stamps:
            self._note_rewrite(file)
        self._stamps[file] = stamp
        return content_digest(file) == self._expected.get(file)

    def _is_there(self, folder: Path) -> bool:
        """Whether the folder exists. It notes one that was moved away and back as rewritten."""
        try:
            stat = folder.stat()
        except FileNotFoundError:
            return False
        # Adding a file to a folder sets both of its times. Moving it sets only the change time.
        moved = stat.st_ctime_ns != stat.st_mtime_ns
        if moved and self._folder_times.get(folder, stat.st_ctime_ns) != stat.st_ctime_ns:
            self._note_rewrite(folder)
        self._folder_times[folder] = stat.st_ctime_ns
        return True

    def _note_rewrite(self, path: Path) -> None:
        self.rewrites += 1
        self._last_rewritten = path

    def _is_ours(self, file: Path) -> bool:
        """Whether Workbench itself writes the file. A watched folder may hold the investigation."""
        is_ours = NOTEBOOK in file.name or file.name == ATTRIBUTES
        return STORE in file.parts or (is_ours and file.parent == self._root)
