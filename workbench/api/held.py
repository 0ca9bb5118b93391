"""Finds the texts that a function of the calling program holds, in which its prompt may be."""

import dis
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType

from workbench.runners.python.imports import NamedFunction

_DEEPEST, _MOST_VALUES, _LONGEST = 10, 50_000, 1 << 20
_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]), "<frozen")


def held_by(function: object, apart_from: Iterable[object]) -> dict[Path, str | None]:
    """Its constants and the values that it names, by the file of their code. See `Arm.held`."""
    texts: dict[Path, list[str]] = defaultdict(list)
    whole: list[Path] = []
    seen = {id(each): each for each in apart_from}  # Holding them keeps their ids their own.

    def visit(value: object, file: Path, depth: int) -> None:
        if isinstance(value, str | int | float | Path):
            texts[file].append(str(value)[:_LONGEST])
            return
        if id(value) in seen or depth > _DEEPEST or len(seen) > _MOST_VALUES:
            return
        seen[id(value)] = value
        if isinstance(value, FunctionType) and _is_own(value.__code__.co_filename):
            file = Path(value.__code__.co_filename).resolve()
            whole.extend(_imported_inside(value.__code__, file))
        for each in islice(_inside(value), _MOST_VALUES):
            visit(each, file, depth + 1)

    visit(function, Path.cwd() / "_", 0)
    return {**dict.fromkeys(whole), **{file: "\n".join(its) for file, its in texts.items()}}


def _is_own(file: str) -> bool:
    return not (file.startswith(_LIBRARIES) or "-packages/" in file)


def _inside(value: object) -> Iterator[object]:
    match value:
        case dict():
            yield from (each for pair in list(dict.items(value)) for each in pair)
        case list() | tuple() | set() | frozenset():
            yield from list(value)
        case partial():
            yield from (value.func, value.args, value.keywords)
        case MethodType():
            yield from (value.__func__, value.__self__)
        case FunctionType():
            yield from _used_by(value)
        case type():
            file = getattr(sys.modules.get(value.__module__), "__file__", None)
            if value.__module__ == "__main__" or (file and _is_own(file)):
                yield from (*vars(value).values(), *value.__bases__)
        case ModuleType():
            pass
        case _:
            with suppress(AttributeError):  # This way, no code of a lazy object's own is run.
                yield from list(object.__getattribute__(value, "__dict__").values())
            yield type(value)


def _used_by(function: FunctionType) -> Iterator[object]:
    yield from vars(function).values()  # What a decorator wrapped.
    if not _is_own(function.__code__.co_filename):
        return
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It has no value yet.
            yield cell.cell_contents
    named: object = None
    for step in _steps(function.__code__):
        if step.opname == "LOAD_GLOBAL":
            named = function.__globals__.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(named, ModuleType):
            named = vars(named).get(step.argval)
        else:
            named = step.argval if step.opcode in dis.hasconst else None
        if named is not None:
            yield named


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)


def _imported_inside(code: CodeType, file: Path) -> list[Path]:
    """The project's modules that a function imports only when it is called."""
    names = (step.argval for step in _steps(code) if step.opname == "IMPORT_NAME" and step.argval)
    return list(filter(None, (NamedFunction(f"{name}:_", file.parent).file for name in names)))
