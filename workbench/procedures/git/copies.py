"""Copies of commits in temporary folders. Git LFS files are fetched only when they are needed."""

import shutil
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import lfs_object_of
from workbench.procedures.git.running import GitError, git
from workbench.sandbox.workspace import temporary_folder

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


def fetch_large_files(top: Path, paths: Iterable[Path]) -> bool:
    """Fetches the Git LFS files at or under these paths of a copy. Says if there were any."""
    copy, wanted = _COPIES.get(top), set(paths)
    if not copy:
        return False
    files = [file for file in copy.pointers if not wanted.isdisjoint((file, *file.parents))]
    copy.fill(files)
    return bool(files)


class _Copy:
    """One commit's files.

    They are written through an index of its own, since `git archive` would obey export-ignore and
    export-subst.
    """

    def __init__(self, top: Path, commit: str) -> None:
        self._holder = temporary_folder()
        self.files = Path(self._holder.name).resolve() / "files"
        self.files.mkdir()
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
def copy_of(top: Path, commit: str) -> Path:
    copy = _Copy(top, commit)
    _COPIES[copy.files] = copy
    return copy.files
