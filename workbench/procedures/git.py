"""Reads commits and copies them, without touching the checkout, the index or any ref."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

from workbench.common.errors import InputError
from workbench.common.git import GitError, git
from workbench.common.text import lfs_object_of, shown
from workbench.evidence.design import ArmName
from workbench.sandbox.own_code import mark_as_copy
from workbench.sandbox.workspace import temporary_folder

_DEEPEN = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."
_WITHOUT_LFS = (
    "-c", "filter.lfs.process=",
    "-c", "filter.lfs.smudge=",
    "-c", "filter.lfs.required=false",
)  # fmt: skip
_WITH_LFS = (
    "-c", "filter.lfs.process=git-lfs filter-process",
    "-c", "filter.lfs.required=true",
    "-c", "lfs.fetchinclude=",
    "-c", "lfs.fetchexclude=",
    "-c", "lfs.skipdownloaderrors=false",
)  # fmt: skip
_POINTER_BYTES = 1024
_NAMES_AT_ONCE = 200


@dataclass(frozen=True)
class Commit:
    sha: str
    subject: str
    files: list[Path]  # Those that it changed, from the top of the repository.


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def holding(cls, path: Path) -> "Repository":
        try:
            return cls(Path(git(existing_folder(path), "rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            raise InputError(
                f"This compares commits, and cannot read a repository at {shown(path)}. {error}"
            ) from None

    def name_of(self, path: Path) -> Path:
        """The path from the top. Links inside are not followed, since each side has its own."""
        path = Path(os.path.abspath(path))  # noqa: PTH100
        for folder in path.parents[::-1]:
            if folder.resolve() == self.top:
                return path.relative_to(folder)
        raise InputError(
            f"{shown(path)} is not inside {self.top}. Name it by its path there.", file=path
        )

    def commit(self, ref: str) -> str:
        if found := self._find(ref):
            return found
        fix = _DEEPEN if self._shallow else "Check its spelling, or fetch it."
        where = "shallow clone" if self._shallow else "repository"
        raise InputError(f"There is no commit `{ref}` in this {where}. {fix}")

    def merge_base(self, base: str, head: str) -> str:
        commits = self.commit(base), self.commit(head)
        try:
            return git(self.top, "merge-base", *commits)
        except GitError:
            fix = f"This clone is shallow. {_DEEPEN}" if self._shallow else "Name another `--base`."
            raise InputError(f"`{base}` and `{head}` have no commit in common. {fix}") from None

    def fetch(self, *commits: str) -> None:
        if missing := [each for each in commits if not self._find(each)]:
            flags = ["--no-tags", "--no-write-fetch-head"]
            if self._shallow:
                flags.append("--depth=1")
            try:
                git(self.top, "fetch", *flags, "--end-of-options", "origin", *missing)
            except GitError as error:
                raise InputError(
                    f"Commit {missing[0][:7]} is not in this clone, and `origin` did not give it. "
                    f"Fetch it yourself. {error}"
                ) from None

    def origin(self) -> str:
        """The address of that remote, or an empty string."""
        return git(self.top, "config", "--default", "", "remote.origin.url")

    def is_untracked(self, path: Path) -> bool:
        """Whether it lies in the checkout, behind no link, and git has no file of that name."""
        if path.parent.resolve() != path.parent or not path.is_relative_to(self.top):
            return False
        return not git(self.top, "ls-files", "--", f":(icase,literal){path.relative_to(self.top)}")

    def history(self, base: str, tip: str) -> list[Commit]:
        """The commits after `base`, oldest first. A merge stands for all that it brought."""
        commits_flags = ["--first-parent", "--reverse", "--no-show-signature"]
        files_flags = ["-m", "--name-only", "--no-renames", "--no-relative", "-z"]
        heading_flag = "--format=%x00%x00%H %s"
        log = git(self.top, "log", *commits_flags, *files_flags, heading_flag, f"{base}..{tip}")
        commits = []
        for entry in filter(None, re.split("\0{2,}", log)):
            heading, _, names = entry.partition("\0")
            sha, _, subject = heading.partition(" ")
            files = filter(None, names.removeprefix("\n").split("\0"))
            commits.append(Commit(sha, subject, [Path(name) for name in files]))
        return commits

    def changed(self, commits: "Commits", patterns: Sequence[str] = ()) -> list[str]:
        """The files that differ between two sides, or those of them that these patterns match.

        In the working tree, that includes what is uncommitted or untracked, but not ignored.
        """
        only = ["--no-renames", "-z", "--", *_pathspecs(patterns)]
        sides = commits.base, commits.head or "HEAD"
        names = git(self.top, "diff-tree", "-r", "--name-only", *sides, *only).split("\0")
        if not commits.head:
            flags = ["--porcelain", "--untracked-files=all", "--ignore-submodules=none"]
            status = git(self.top, "--no-optional-locks", "status", *flags, *only)
            names += [entry[3:] for entry in status.split("\0")]
        return sorted(set(filter(None, names)))

    def has_files(self, commit: str, pattern: str) -> bool:
        nothing = git(self.top, "hash-object", "-t", "tree", "--stdin")
        return bool(self.changed(Commits(nothing, commit), [pattern]))

    def tracked(self) -> set[str]:
        return set(git(self.top, "ls-files", "-z").split("\0"))

    def copy_of(self, commit: str) -> Path:
        """The commit's files as a checkout would write them, until this process ends.

        A Git LFS file that this clone lacks stays a pointer, until `fetch_large_files` is called.
        """
        return _copy_of(self.top, self.commit(commit))

    @property
    def _shallow(self) -> bool:
        return git(self.top, "rev-parse", "--is-shallow-repository") == "true"

    def _find(self, ref: str) -> str | None:
        try:
            return git(self.top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None


def _pathspecs(patterns: Sequence[str]) -> Iterator[str]:
    """The patterns as git's pathspecs.

    Git reads `*` and `**` in two ways. A file counts if it matches in either.
    """
    for pattern in patterns:
        if pattern.startswith("!"):
            yield f":(exclude){pattern[1:]}"
        else:
            yield from (f":(){pattern}", f":(glob){pattern}")


def existing_folder(path: Path) -> Path:
    """The nearest at or above `path`, which may be in a commit only."""
    return next(each for each in (path.absolute(), *path.absolute().parents) if each.is_dir())


@dataclass(frozen=True)
class Commits:
    """The two sides of a change."""

    base: str  # The merge base.
    head: str | None  # None is the working tree.
    # Which arm each side supplies. With None, it is the proposed one if that side has two.
    arm: ArmName | None = field(default=None, kw_only=True)
    # Whether the head supplies the files that could be either a prompt or a test's input.
    with_inputs: bool = field(default=False, kw_only=True)

    @classmethod
    def between(cls, file: Path, base: str, head: str | None = None) -> Self:
        """From the merge base of the two refs to `head`, in the repository that holds `file`."""
        repository = Repository.holding(file)
        return cls(repository.merge_base(base, head or "HEAD"), head and repository.commit(head))


def fetch_large_files(top: Path, paths: Iterable[Path]) -> bool:
    """Fetches the Git LFS files at or under these paths of a copy. Says if there were any."""
    copy, wanted = _COPIES.get(top), set(paths)
    if not copy:
        return False
    files = [file for file in copy.pointers if not wanted.isdisjoint((file, *file.parents))]
    copy.fill(files)
    return bool(files)


def lend_environments(top: Path, folders: Iterable[Path]) -> None:
    """Links each of these folders of a copy to the checkout's, if that is a virtual environment.

    A copy gets only those that it asks for: a tool such as uv would install the copy into one.
    """
    if not (copy := _COPIES.get(top)):
        return
    for folder in (x for x in map(Path.resolve, folders) if x.is_relative_to(top)):
        theirs = copy.checkout / folder.relative_to(top)
        if (theirs / "pyvenv.cfg").is_file() and not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            folder.symlink_to(theirs)


class _Copy:
    """One commit's files.

    They are written through an index of its own, since `git archive` would obey export-ignore and
    export-subst.
    """

    def __init__(self, top: Path, commit: str) -> None:
        self.checkout, self._holder = top, temporary_folder()
        self.files = Path(self._holder.name).resolve() / "files"
        self.files.mkdir()
        mark_as_copy(self.files)
        self._places = {
            "GIT_DIR": git(top, "rev-parse", "--absolute-git-dir"),
            "GIT_WORK_TREE": str(self.files),
            "GIT_INDEX_FILE": f"{self._holder.name}/index",
        }
        self._git("read-tree", commit)
        self._git(*_WITHOUT_LFS, "checkout-index", "--all")
        self.pointers = dict(self._find_pointers())  # To each one's hash.
        if self.pointers and shutil.which("git-lfs"):
            # A program may read files that the scenario does not list, and these need no fetching.
            kept = top / git(top, "rev-parse", "--git-common-dir") / "lfs/objects"
            at_hand = [f for f, x in self.pointers.items() if (kept / x[:2] / x[2:4] / x).exists()]
            self.fill(at_hand)

    def fill(self, files: list[Path]) -> None:
        """Replaces these pointers with their content."""
        for start in range(0, len(files), _NAMES_AT_ONCE):
            some = files[start : start + _NAMES_AT_ONCE]
            names = [str(file.relative_to(self.files)) for file in some]
            for file in some:
                file.unlink(missing_ok=True)
            try:
                self._git(*_WITH_LFS, "checkout-index", "--", *names, GIT_LFS_SKIP_SMUDGE="0")
            except GitError as error:
                self._git(*_WITHOUT_LFS, "checkout-index", "--force", "--", *names)
                others = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
                raise InputError(
                    f"The scenario needs {names[0]}{others}, which Git LFS could not fetch. "
                    f"Install git-lfs, and run `git lfs fetch` with access to the remote. {error}"
                ) from None
            for file in some:
                del self.pointers[file]

    def _find_pointers(self) -> Iterator[tuple[Path, str]]:
        for name in filter(None, self._git("ls-files", "-z", ":(attr:filter=lfs)").split("\0")):
            file = self.files / name
            is_small = file.is_file() and file.stat().st_size <= _POINTER_BYTES
            if is_small and not file.is_symlink() and (oid := lfs_object_of(file.read_bytes())):
                yield file, oid

    def _git(self, *arguments: str, **variables: str) -> str:
        return git(self.files, *arguments, **self._places, **variables)


_COPIES: dict[Path, _Copy] = {}  # By their folders.


@cache
def _copy_of(top: Path, commit: str) -> Path:
    copy = _Copy(top, commit)
    _COPIES[copy.files] = copy
    return copy.files
