"""Keeps a program to one side of a change, though its environment leads to the checkout."""

import os
from collections.abc import Mapping
from pathlib import Path

_PYTHON_STARTUP = Path(__file__).with_name("python_startup")
# This file lies beside the copy of a commit.
_MARK = "copy-of-a-commit"
_LEFT_ALONE = ("HOME", "TMPDIR")


def mark_as_copy(folder: Path) -> None:
    """Lets `on_own_side` know the top of a copy. The folder above it must be ours."""
    (folder.parent / _MARK).touch()


def copy_holding(folder: Path) -> Path | None:
    """The top of the copy of a commit in which this folder lies, if it lies in one."""
    return next((x for x in (folder, *folder.parents) if (x.parent / _MARK).exists()), None)


def on_own_side(environment: Mapping[str, str], checkout: Path) -> dict[str, str]:
    """The environment, with each path into the checkout leading to the program's side instead.

    Its side is the one that holds $WORKBENCH_SCENARIO_DIR. What the side lacks, such as an ignored
    .venv, is still taken from the checkout.
    """
    folder = Path(environment.get("WORKBENCH_SCENARIO_DIR", checkout))
    side = copy_holding(folder) or checkout
    own = {
        name: value if name in _LEFT_ALONE else moved_paths(value, checkout, side)
        for name, value in environment.items()
    }
    return own | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(_PYTHON_STARTUP), own.get("PYTHONPATH")])),
        "WORKBENCH_CHECKOUT": str(checkout),
        "WORKBENCH_SIDE": str(side),
    }


def moved_paths(paths: str, checkout: Path, side: Path) -> str:
    """A path or a list such as PATH, with the side's version of whatever is in the checkout."""

    def moved(entry: str) -> str:
        if not entry.startswith(os.sep):
            return entry
        real = Path(os.path.realpath(entry))
        if not real.is_relative_to(checkout):
            return entry
        own = side / real.relative_to(checkout)
        # A virtual environment that a copy only links to is not the side's own.
        is_lent = own != real == own.resolve()
        return str(own) if os.path.lexists(own) and not is_lent else entry

    return os.pathsep.join(map(moved, paths.split(os.pathsep)))
