"""The script that calls a user's grader. It imports nothing of ours, so that it starts quickly."""

# In a newly forked process, pathlib would take much of a call's time.
# ruff: noqa: PTH109, PTH119, PTH120, PTH122, PTH123

import json
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NoReturn

# A score is rounded, so that a float32 0.7 reaches a threshold of 0.7, and a cosine stays within 1.
_DIGITS = 6


class _NoSignal(BaseException):
    """Raised by `no_signal`. It is no Exception, so a grader's `except Exception` lets it by."""


class PythonOutput:
    """A grader's argument. Users' files rely on these names: see docs/reference/graders.md."""

    def __init__(
        self, text: str, vars: dict[str, str], turns: list[dict[str, Any]], steps: bytes = b""
    ) -> None:
        self._steps, self._folder = steps, os.getcwd()
        self.text, self.vars, self.turns = text, vars, turns
        self.prompt: str = turns[-1]["content"]

    @cached_property
    def folder(self) -> Path:
        return Path(self._folder)

    @cached_property
    def json(self) -> Any:
        try:
            return json.loads(self.text, parse_constant=int)  # `int` refuses NaN and Infinity.
        except (ValueError, RecursionError):
            raise AssertionError("not JSON") from None

    @cached_property
    def steps(self) -> list[dict[str, Any]]:
        # With no steps, a rule such as "never refunds" would pass every run.
        if steps := marshal.loads(self._steps):
            return list(steps)
        raise RuntimeError("This run has no steps. A `command` needs a [gateway] to have some.")

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return [call for step in self.steps for call in step["tool_calls"]]

    def no_signal(self, reason: str = "") -> NoReturn:
        raise _NoSignal(reason)


def call(code: CodeType, name: str, output: PythonOutput) -> tuple[str | float, str, str]:
    """Calls the grader. Returns the outcome or a score, a message, and the place in the file."""
    grader = None
    try:
        grader = _loaded(code)[name]
        returned = grader(output)
    except _NoSignal as reason:
        return "no_signal", str(reason), ""
    except BaseException as error:  # Whatever the user's code raises, even SystemExit, is a result.
        return _explain(error, code.co_filename, called=grader is not None)
    return _meaning(returned, name)


def _loaded(code: CodeType) -> dict[str, Any]:
    """Runs the file as a module of its own name, and returns what it defines."""
    name = os.path.splitext(os.path.basename(code.co_filename))[0]
    module, displaced = ModuleType(name), sys.modules.get(name)
    module.__file__, sys.modules[name] = code.co_filename, module
    try:
        exec(code, vars(module))
    finally:
        sys.modules.pop(name, None)
        if displaced:
            sys.modules[name] = displaced
    return vars(module)


def _meaning(returned: Any, name: str) -> tuple[str | float, str, str]:
    if getattr(returned, "shape", None) == ():  # One of NumPy's numbers or booleans.
        returned = returned.item()
    if returned is None or returned is True:
        return "pass", "", ""
    if returned is False:
        return "fail", f"`{name}` returned False", ""
    if hasattr(returned, "__float__") and not hasattr(returned, "__len__"):
        with suppress(TypeError, ValueError, OverflowError):
            if 0 <= (score := round(float(returned), _DIGITS)) <= 1:
                return abs(score), "", ""  # Rounding can leave -0.0.
        return "error", f"`{name}` returned {returned!r}, but a score is a number from 0 to 1.", ""
    fix = "Use `assert`, or return True, False or a score from 0 to 1."
    return "error", f"`{name}` returned {returned!r}. {fix}", ""


def _explain(error: BaseException, file: str, called: bool) -> tuple[str, str, str]:
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == file]
    place = f"{Path(file).name}, line {own[-1].lineno}" if own else ""
    if called and isinstance(error, AssertionError):
        message = str(error) or _statement(frames[-1].filename, frames[-1].lineno or 0)
        print(message, file=sys.stderr)
        return "fail", message, place
    message = traceback.format_exception_only(error)[-1].strip()
    users = frames[frames.index(own[0]) :] if own else []
    print(*traceback.format_list(users), message, sep="", file=sys.stderr)
    return "error", message, place


def _statement(file: str, line: int) -> str:
    """The whole assert at this line, though it may span several."""
    import ast
    import linecache

    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        if isinstance(node, ast.Assert) and node.lineno <= line <= (node.end_lineno or 0):
            return ast.unparse(node)
    return linecache.getline(file, line).strip() or "AssertionError"


def prepare() -> Callable[[], bool]:
    """A fork server imports these once, where each call would otherwise do so as it needed them."""
    for module in ("ast", "linecache", "traceback"):
        __import__(module)
    return lambda: True


def main() -> None:
    name, given, result = sys.argv[1:]
    with open(given, "rb", buffering=0) as file:
        code, arguments = marshal.loads(file.read())
    sys.argv[0] = code.co_filename
    sys.path.insert(0, os.path.dirname(code.co_filename))
    output = PythonOutput(**arguments)
    outcome = (*call(code, name, output), "steps" in vars(output))  # Cached once it is read.
    with open(result, "wb") as written:
        written.write(json.dumps(outcome).encode())
    os._exit(0)  # A thread that the grader left running must not hold up the run.


if __name__ == "__main__":
    main()
