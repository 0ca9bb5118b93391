"""Where an investigation keeps its files."""

import os
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import shown

NOTEBOOK = "notebook.toml"
ATTRIBUTES = ".gitattributes"  # Beside the notebook, it tells git how to merge it.
STORE = ".workbench"
KEEP_ELSEWHERE = (
    f"Keep the store on a local disk: `mv {STORE} /LOCAL/FOLDER && ln -s /LOCAL/FOLDER {STORE}`."
)


def root_for(folder: Path) -> Path:
    """The folder of the nearest notebook at or above `folder`, else `folder` itself."""
    return _nearest(folder, NOTEBOOK) or folder.resolve()


def find_root(folder: Path) -> Path | None:
    """The nearest folder at or above `folder` with a notebook, or else with a store."""
    return _nearest(folder, NOTEBOOK) or _nearest(folder, STORE)


def current_root() -> Path:
    """The folder of the investigation that we are in. Raises InputError if there is none."""
    if root := find_root(Path.cwd()):
        return root
    raise InputError(
        f"There is no {NOTEBOOK} in {Path.cwd()} or above it. "
        "Change to an investigation's folder, or start one with `workbench init`."
    )


def name_within(root: Path, path: Path) -> str:
    """The path relative to `root`, with forward slashes."""
    return Path(os.path.relpath(path, root)).as_posix()


def with_slashes(path: str) -> str:
    """A path that a person wrote, with forward slashes. A Windows editor writes backslashes."""
    return path.replace("\\", "/")


def store_folder(root: Path) -> Path:
    """The store's folder. It is made on first use, with a .gitignore that hides it from git."""
    folder = root / STORE
    if folder.is_symlink() and not folder.exists():
        raise InputError(
            f"{shown(folder)} is a link to {folder.readlink()}, which does not exist on this "
            "machine. Work where it does, or make that folder to start a new store.",
            file=folder,
        )
    try:
        if not (folder / ".gitignore").exists():
            folder.mkdir(exist_ok=True)  # Never its parents: the root may just have been renamed.
            (folder / "locks").mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise InputError(
            f"{shown(folder)} cannot be written: {error.strerror}. Runs are stored there, so make "
            "the folder writable or free some space.",
            file=folder,
        ) from None
    return folder


def _nearest(folder: Path, name: str) -> Path | None:
    folder = folder.resolve()
    return next((each for each in (folder, *folder.parents) if (each / name).exists()), None)
