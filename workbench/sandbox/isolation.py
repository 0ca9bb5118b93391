"""`isolate = true`: a program runs under bubblewrap, and can write only in the run's folder."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from workbench.common.errors import SetupError
from workbench.common.text import one_line
from workbench.sandbox.process import run_process
from workbench.sandbox.workspace import Workspace

# A key can have any name, so a grader gets only the variables that are known to hold none.
_HARMLESS_VARIABLES = re.compile(
    r"PATH|HOME|USER|LOGNAME|TERM|TZ|LANG|LANGUAGE|LC_[A-Z]+|LD_LIBRARY_PATH|VIRTUAL_ENV"
    r"|CONDA_PREFIX|PYTHON(PATH|HOME)|PYENV_(ROOT|VERSION)|NODE_PATH|JAVA_HOME"
)
# Docker's and the desktop's sockets lie in /run, and a read-only mount does not close a socket.
_OFFLINE = (
    *("--tmpfs", "/run"),
    *("--ro-bind-try", "/run/media", "/run/media"),
    *("--ro-bind-try", "/run/current-system", "/run/current-system"),
)
# A polite stop is meant for the program, and would end bubblewrap before the program could answer.
_IGNORE_STOP_SIGNALS = ("env", "--ignore-signal=INT,TERM")
# Bubblewrap exits with 1 when it fails, just as a grader does, so the inside says that it began.
_MARK_START = ("env", "--default-signal=INT,TERM", "/bin/sh", "-c", 'echo >"$0" && exec "$@"')


class NotIsolated(Exception):
    """Bubblewrap failed, so the program was not run."""


async def run_isolated(
    argv: Sequence[str], workspace: Workspace, *, network: bool, **options: Any
) -> int:
    """Runs a program under bubblewrap in the run's folder, and returns its exit code.

    It takes the options of `run_process`, and raises NotIsolated if bubblewrap fails.
    """
    stderr, first_stderr = options.pop("stderr"), ""
    began = workspace.scratch / "began"  # It stays empty unless the program starts.
    began.write_bytes(b"")

    def keep(text: str) -> None:
        nonlocal first_stderr
        first_stderr = first_stderr or text
        stderr(text)

    command = [
        *_IGNORE_STOP_SIGNALS,
        *_bubblewrap(workspace, began, network),
        *_MARK_START,
        str(began),
        *argv,
    ]
    code = await run_process(command, cwd=workspace.folder, stderr=keep, **options)
    if not began.stat().st_size:
        cause = one_line(first_stderr).rstrip(".") or f"exit {code}"
        raise NotIsolated(f"Bubblewrap failed: {cause}.")
    return code


def without_keys(environment: Mapping[str, str]) -> dict[str, str]:
    """Keeps only the environment variables that are known to hold no API key."""
    return {
        name: value for name, value in environment.items() if _HARMLESS_VARIABLES.fullmatch(name)
    }


async def check_isolation() -> None:
    """Raises SetupError unless a program really runs isolated on this machine."""
    if not shutil.which("bwrap"):
        raise SetupError(
            "`isolate = true` needs bubblewrap, and `bwrap` is not on PATH. It runs only on Linux: "
            "install it, as with `apt-get install bubblewrap`."
        )
    workspace = Workspace()
    quiet = dict.fromkeys(("stdout", "stderr"), lambda text: None)
    try:
        await run_isolated(
            ["true"], workspace, network=False, env=without_keys(os.environ), **quiet
        )
    except NotIsolated as error:
        raise SetupError(
            f"`isolate = true` cannot be kept on this machine. {error} Allow it to make user "
            "namespaces, which containers and some systems forbid."
        ) from None
    finally:
        workspace.discard()


def _bubblewrap(workspace: Workspace, began: Path, network: bool) -> list[str]:
    """The bubblewrap command line, up to the program that it is to run."""
    temporary = workspace.scratch / "tmp"
    temporary.mkdir(exist_ok=True)
    # Not all of `scratch`: we write there, and would follow a link that a program had left.
    writable = map(str, (workspace.folder, workspace.outbox, began))
    return [
        # With its own process ids and /proc, it cannot read our environment. Root could remount.
        *("bwrap", "--unshare-all", "--cap-drop", "ALL"),
        *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
        *(["--share-net"] if network else _OFFLINE),
        *("--ro-bind", str(workspace.scratch), str(workspace.scratch)),
        *(word for path in writable for word in ("--bind", path, path)),
        *("--tmpfs", str(temporary), "--setenv", "TMPDIR", str(temporary)),
        *("--chdir", str(workspace.folder), "--"),
    ]
