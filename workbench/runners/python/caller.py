"""The script that calls a user's function. Their Python runs it, so it imports nothing of ours.

A fork server calls `prepare` once and `main` in each fork. Run by itself, it does all for one run.
"""

# In a newly forked process, pathlib would take much of a call's time.
# ruff: noqa: PTH100, PTH109, PTH116, PTH120, PTH123, PTH208

from __future__ import annotations

import dataclasses
import fcntl
import importlib
import inspect
import json
import mmap
import os
import random
import stat
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

# The parameters that a function may have after the prompt.
_OPTIONAL = ("vars", "system", "turns")
_GENERATORS = ("Generator", "RandomState")  # NumPy's.


class Unfit(Exception):
    """The function or its result is not what a run needs. The message says so, and the fix."""


class Function:
    """The user's function, and which of `_OPTIONAL` it takes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.call = function
        try:
            signature = inspect.signature(function)
        except ValueError:  # Some of Python's own have none.
            self.takes = []
            return
        self.takes = [name for name in list(signature.parameters)[1:] if name in _OPTIONAL]
        try:
            signature.bind("", **dict.fromkeys(self.takes))
        except TypeError as error:
            raise Unfit(
                f"cannot be called with the prompt alone: {error}. It gets the prompt, and `vars`, "
                "`system` and `turns` if it has parameters of those names"
            ) from None


class Opened:
    """The project's files that this process reads and writes, from now on."""

    def __init__(self, top: str) -> None:
        self.read: dict[str, int] = {}  # With the change time that each had when first opened.
        self.written: set[str] = set()
        self._top = top + os.sep
        sys.addaudithook(self._hear)

    def note(self, path: Any, *, writes: bool = False) -> None:
        with suppress(OSError, TypeError, ValueError):  # A hook's error would be the function's.
            file = os.path.abspath(os.fsdecode(path))
            if not file.startswith(self._top) or _is_installed(file) or "__pycache__" in file:
                return
            if writes:
                self.written.add(file)
            elif file not in self.read and stat.S_ISREG((found := os.stat(file)).st_mode):
                self.read[file] = found.st_ctime_ns

    def _hear(self, event: str, values: tuple[Any, ...]) -> None:
        if event == "open":
            self.note(values[0], writes=bool(values[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in ("os.rename", "os.remove"):
            for path in values[:2]:
                self.note(path, writes=True)


class Server:
    """What a fork server has ready for every run."""

    def __init__(self, place: dict[str, Any]) -> None:
        self._opened = _open_files()
        self.files = Opened(place["top"])
        self.function = _imported(place)
        self.own = _own_modules(list(sys.modules), place["top"])
        for file in self.own.values():  # Python may have opened only its bytecode.
            self.files.note(file)
        self._learnt = mmap.mmap(-1, 500_000)  # Forks write here, and the server reads.

    def can_fork(self) -> bool:
        """Whether a fork would behave as a fresh Python does.

        It would lack a thread, share a connection or a place in a file with the last run, and draw
        the same random numbers.
        """
        values = (x for name in self.own for x in vars(sys.modules[name]).values())
        if threading.active_count() > 1 or _open_files() - self._opened:
            return False
        with suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
            return False
        return not any(map(_is_random_generator, values))

    def learn(self, modules: list[str]) -> None:
        """In a fork: names the libraries that it had to import, as SDKs do at their first call."""
        with suppress(IndexError):
            said = json.dumps(modules).encode() + b"\n"
            self._learnt[: len(said)] = said

    def catch_up(self) -> bool:
        """Imports what the last run had to, and says whether it can still fork."""
        if not self._learnt[0]:
            return True
        self._learnt.seek(0)
        modules, self._learnt[0] = json.loads(self._learnt.readline()), 0
        self._opened = _open_files()  # The server has its own by now.
        for name in modules:
            with suppress(Exception):
                importlib.import_module(name)
        return self.can_fork()


_servers: list[Server] = []  # One, in a fork server and its forks.


def prepare(place: str) -> Callable[[], bool] | None:
    server = Server(json.loads(place))
    _servers.append(server)
    return server.catch_up if server.can_fork() else None


def _imported(place: dict[str, Any]) -> Function:
    sys.path[:0] = place["roots"]
    os.chdir(place["folder"])
    sys.argv = [place["module"]]
    found: Any = importlib.import_module(place["module"])
    for name in place["name"].split("."):
        found = getattr(found, name)
    if not callable(found):
        raise Unfit(f"is a {type(found).__name__}, not a function. Name a function")
    return Function(found)


def _open_files() -> set[str]:
    """The open descriptors, apart from devices and logs, which forks can safely share."""
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            is_log = fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_APPEND
            if not (is_log or stat.S_ISCHR(os.stat(int(name)).st_mode)):
                found.add(name)
    return found


def _is_random_generator(value: object) -> bool:
    kind = type(value)
    return kind is random.Random or (kind.__name__ in _GENERATORS and "numpy" in kind.__module__)


def _own_modules(names: list[str], top: str) -> dict[str, str]:
    """The files of those modules that are the project's, and not Python's or installed."""
    files = {x: getattr(sys.modules.get(x), "__dict__", {}).get("__file__") for x in names}
    return {
        name: file
        for name, file in files.items()
        if isinstance(file, str) and file.startswith(top + os.sep) and not _is_installed(file)
        if name != "__main__"
    }


def _is_installed(file: str) -> bool:
    ours = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))
    return "-packages/" in file or file.startswith(ours)


def _reply(function: Function, values: dict[str, str]) -> str:
    given: dict[str, Any] = {"vars": values}
    for name in {"system", "turns"}.intersection(function.takes):
        with open(os.environ[f"WORKBENCH_{name.upper()}"], encoding="utf-8", newline="") as file:
            given[name] = json.load(file) if name == "turns" else file.read()
    with open(0, encoding="utf-8", newline="", closefd=False) as file:
        prompt = file.read()
    returned = function.call(prompt, **{name: given[name] for name in function.takes})
    if inspect.isawaitable(returned) or inspect.isasyncgen(returned):
        import asyncio

        returned = asyncio.run(_awaited(returned))
    if inspect.isgenerator(returned):
        returned = _joined(list(returned))
    if returned is None:
        raise Unfit("returned None. Return the reply")
    returned = json.loads(json.dumps(returned, default=_as_data))
    return returned if isinstance(returned, str) else json.dumps(returned, ensure_ascii=False)


async def _awaited(returned: Any) -> Any:
    if isinstance(returned, Awaitable):
        return await returned
    return _joined([part async for part in returned])


def _joined(parts: list[Any]) -> Any:
    """What a generator yielded: a text that was streamed, or else a list."""
    return "".join(parts) if all(isinstance(part, str) for part in parts) else parts


def _as_data(value: Any) -> Any:
    """What JSON should hold for a value that it does not know."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(type(value)):
        return dataclasses.asdict(value)
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    if any(kind.__name__ == "Enum" for kind in type(value).__mro__):
        return value.value
    if type(value).__name__ in ("Decimal", "UUID"):
        return str(value)
    raise Unfit(f"returned `{type(value).__name__}`. Return a string, or data that JSON can hold")


def _told(error: BaseException) -> str:
    """Prints the user's part of the traceback, and words the error to follow a name."""
    if isinstance(error, Unfit):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    users = [x for x in frames if x.filename != __file__ and "importlib" not in x.filename]
    said = traceback.format_exception_only(type(error), error)
    print(*traceback.format_list(users), *said, sep="", end="", file=sys.stderr)
    return f"raised {' '.join(''.join(said).split())}"


def main() -> None:
    place_as_json, given, result = sys.argv[1:]
    place, folder, known = json.loads(place_as_json), os.getcwd(), len(sys.modules)
    variables, server = dict(os.environ), next(iter(_servers), None)
    outcome: dict[str, Any] = {}
    if "numpy.random" in sys.modules:  # Unlike `random`, it would go on from the same seed.
        sys.modules["numpy.random"].seed()
    with open(given, "rb") as file:
        values = json.load(file)
    began, files = None, server.files if server else Opened(place["top"])
    try:
        function = server.function if server else _imported(place)
        os.chdir(folder)
        began = time.monotonic()
        outcome["reply"] = _reply(function, values)
    except BaseException as error:  # Whatever the user's code raises, even SystemExit, is a result.
        outcome["error"] = _told(error)
        if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
            outcome["missing"] = error.filename
    if began is not None:
        outcome["seconds"] = time.monotonic() - began
    new = list(sys.modules)[known:]
    own = _own_modules(new, place["top"])
    for module in own.values():
        files.note(module)
    outcome["read"], outcome["written"] = dict(files.read), list(files.written)
    # A library may read, as it is imported, a variable that the function set just before.
    if server and new and variables == dict(os.environ):
        packages = {name.partition(".")[0] for name in (*own, *server.own)}
        server.learn([x for x in new if x.partition(".")[0] not in packages and _has_file(x)])
    with open(result, "w", encoding="ascii") as written:
        json.dump(outcome, written)
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    os._exit(0)  # A thread that the function left running must not hold up the run.


def _has_file(module: str) -> bool:
    """Whether the module came from a file, as a package without `__init__.py` does not."""
    return bool(getattr(sys.modules.get(module), "__dict__", {}).get("__file__"))


if __name__ == "__main__":
    with suppress(ValueError):  # This file's neighbours must not hide the user's modules.
        sys.path.remove(os.path.dirname(os.path.realpath(__file__)))
    main()
