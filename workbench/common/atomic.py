"""Writes one file or several as one step: all of it stays, or everything is as it was."""

import fcntl
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

# What each file is to hold. A path stands for a copy of that file or folder.
Contents = Mapping[Path, str | bytes | Path]


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a draft and renames it, so that a crash leaves the old file or the new one."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "darwin":  # Its fsync stops at the disk's own cache.
                with suppress(OSError):  # Not every kind of disk can do more.
                    fcntl.fcntl(file, fcntl.F_FULLFSYNC)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def written(files: Contents) -> Iterator[None]:
    """Writes the files, and undoes that if the block raises."""
    with ExitStack() as undo:
        # Sorted, a copied folder comes before the files in it.
        for path, content in sorted(files.items()):
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
            if isinstance(content, Path):
                _copy(content, path, undo)
            else:
                data = content.encode() if isinstance(content, str) else content
                _write(path.resolve(), data, undo)
        yield
        undo.pop_all()


def _write(path: Path, data: bytes, undo: ExitStack) -> None:
    if path.exists():
        # Opened for writing too, so that a read-only file is refused and not replaced.
        with path.open("r+b") as file:
            before = file.read()
        write_atomically(path, data)
        undo.callback(write_atomically, path, before)
    else:
        undo.callback(path.unlink, missing_ok=True)
        path.write_bytes(data)


def _copy(source: Path, target: Path, undo: ExitStack) -> None:
    if os.path.lexists(target):  # It came with its folder.
        return
    if source.is_dir():
        undo.callback(shutil.rmtree, target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    else:
        undo.callback(target.unlink, missing_ok=True)
        shutil.copy(source, target)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
