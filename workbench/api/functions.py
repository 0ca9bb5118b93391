"""Gives a scenario a file to name for each function of the calling program.

Runs are forks of that program, so they have a closure or a notebook's function as it is. Its file
only says which one to call.
"""

import asyncio
import inspect
import os
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

from workbench.api.held import held_by
from workbench.api.inherited import Inherited
from workbench.common.errors import InputError
from workbench.graders import python_caller
from workbench.runners.python import CALLER, caller
from workbench.runners.python.imports import NamedFunction
from workbench.sandbox.snapshot import snapshot
from workbench.scenario.model import Scenario
from workbench.scenario.settings import GatewayKeys

AnyFunction = Callable[..., Any]
in_this_run: dict[str, AnyFunction] = {}  # By the stem of its file. It is filled only in a fork.


def name_of(function: AnyFunction) -> str:
    function = function.func if isinstance(function, partial) else function
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
    return f"{name}_" if name in ("", "lambda") else name


class Functions:
    """The functions of one call, and their files."""

    def __init__(self, folder: Callable[[], Path], *, can_fork: bool) -> None:
        self._folder, self._can_fork = folder, can_fork and sys.platform == "linux"
        self._held: dict[Path, AnyFunction] = {}

    @property
    def files(self) -> list[Path]:
        return list(self._held)

    def file_for(self, function: AnyFunction) -> Path:
        """A file in which the function has the name that `name_of` gives."""
        if not self._can_fork:
            return _own_file(function)
        if known := [file for file, each in self._held.items() if each is function]:
            return known[0]
        # Nothing can tell what the program's state adds to its code, so no two calls are alike.
        file = self._folder() / f"{name_of(function)}_{uuid.uuid4().hex[:12]}.py"
        self._held[file] = function
        module = f"sys.modules[{__name__!r}]"
        file.write_text(f"import sys\n{name_of(function)} = {module}.in_this_run[{file.stem!r}]\n")
        return file

    def with_their_texts(self, scenario: Scenario, datasets: list[object]) -> Scenario:
        """Tells each arm what its function holds, apart from the rows that it is tested on."""
        arms = dict(scenario.arms)
        for name, arm in scenario.arms.items():
            for file, function in self._held.items():
                if dict(arm.settings).get("function") == f"{file}:{name_of(function)}":
                    arms[name] = replace(arm, held=held_by(function, datasets))
        return replace(scenario, arms=arms)

    def discard(self) -> None:
        for file in self._held:
            file.unlink(missing_ok=True)

    @contextmanager
    def served(self, scenario: Scenario) -> Iterator[None]:
        if not self._held:
            yield
            return
        with snapshot(self.files, partial(self._prepare, scenario)):
            yield

    def _prepare(self, scenario: Scenario) -> Callable[[], None]:
        """Readies the snapshot, and returns what each run's process is to call."""
        arms = [arm.settings for arm in scenario.arms.values()]
        has_folder = any(x.fixture for x in arms) or any(x.artifact for x in scenario.cases)
        for file, function in self._held.items():
            in_this_run[file.stem] = _wrapped(function, None if has_folder else Path.cwd())
        gateways = [x.model_keys for x in arms if isinstance(x.model_keys, GatewayKeys)]
        upstreams = [table for each in gateways for table in each.tables.values()]
        inherited = Inherited(upstreams, [name for x in gateways for name in x.secret_variables])
        sys.dont_write_bytecode = True
        sys.path[:] = [str(Path(each).absolute()) for each in sys.path]

        def run() -> None:
            inherited.renew()
            (caller if sys.argv[0] == str(CALLER) else python_caller).main()

        return run


def imported_by(function: AnyFunction) -> list[Path]:
    """The function's file and the project's files that it imports or reads, if it has a file."""
    if not (file := _source_file(function)):
        return []
    named = NamedFunction(f"{file}:_", Path.cwd())
    return [*named.files, *named.prompt_files]


def _source_file(function: AnyFunction) -> Path | None:
    function = function.func if isinstance(function, partial) else function
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    file = Path(getattr(module, "__file__", None) or "").resolve()
    is_installed = any(part.endswith("-packages") for part in file.parts)
    return file if file.suffix == ".py" and file.is_file() and not is_installed else None


def _own_file(function: AnyFunction) -> Path:
    """The file from which a fresh Python can import the function."""
    module, file = inspect.getmodule(function), _source_file(function)
    is_named = getattr(module, name_of(function), None) is function
    if file and is_named and module is not sys.modules.get("__main__"):
        return file
    raise InputError(
        f"`{name_of(function)}` cannot be imported, and on macOS or under `isolate` each run must "
        "import it. Define it at the top level of a module, and import it from there."
    )


def _wrapped(function: AnyFunction, folder: Path | None) -> AnyFunction:
    """The function, as one that works in `folder` and need not be awaited."""

    @wraps(function)
    def wrapped(*arguments: Any, **named: Any) -> Any:
        if folder:
            os.chdir(folder)
        returned = function(*arguments, **named)
        return asyncio.run(returned) if inspect.iscoroutine(returned) else returned

    return wrapped
