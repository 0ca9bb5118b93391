"""Reads commits without touching the checkout, the index or any ref."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.procedures.git import copies
from workbench.procedures.git.running import GitError, git

_DEEPEN = "Run `git fetch --unshallow`, or give actions/checkout `fetch-depth: 0`."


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
        raise InputError(f"{shown(path)} is not inside {self.top}. Name it by its path there.")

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

    def copy_of(self, commit: str) -> Path:
        """The commit's files as a checkout would write them, until this process ends.

        A Git LFS file that this clone lacks stays a pointer, until `fetch_large_files` is called.
        """
        return copies.copy_of(self.top, self.commit(commit))

    @property
    def _shallow(self) -> bool:
        return git(self.top, "rev-parse", "--is-shallow-repository") == "true"

    def _find(self, ref: str) -> str | None:
        try:
            return git(self.top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None


def existing_folder(path: Path) -> Path:
    """The nearest at or above `path`, which may be in a commit only."""
    return next(each for each in (path.absolute(), *path.absolute().parents) if each.is_dir())


@dataclass(frozen=True)
class Commits:
    """The two sides of a change."""

    base: str  # The merge base.
    head: str | None  # None is the working tree.

    @classmethod
    def between(cls, file: Path, base: str, head: str | None = None) -> Self:
        """From the merge base of the two refs to `head`, in the repository that holds `file`."""
        repository = Repository.holding(file)
        return cls(repository.merge_base(base, head or "HEAD"), head and repository.commit(head))
