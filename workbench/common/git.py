"""Runs git, so that no setting or hook of the user's changes what it does."""

import os
import subprocess
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import one_line

# With these on, a copy would be partial, run the user's hooks, or leave files in .git.
_PLAIN = ("sparseCheckout=false", "splitIndex=false", "fsmonitor=false", "hooksPath=/dev/null")
# A hook is given these, and they would point every command here at its own files.
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(InputError):
    pass


def git(folder: Path, *arguments: str, **variables: str) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    done = subprocess.run(
        ["git", *(part for each in _PLAIN for part in ("-c", f"core.{each}")), *arguments],
        cwd=folder,
        env={**inherited, "GIT_TERMINAL_PROMPT": "0", **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        raise GitError(f"git said: {one_line(done.stderr.decode(errors='replace'), 400)}")
    return os.fsdecode(done.stdout).removesuffix("\n")


def git_or_nothing(folder: Path, *arguments: str) -> str:
    """What git prints, or nothing if it fails, as outside a repository, or is not installed."""
    try:
        return git(folder, *arguments)
    except (GitError, OSError):
        return ""
