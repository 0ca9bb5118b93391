"""Finds the texts and numbers in Python code, or in the part of it that one function uses."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Code that calls one of these may use anything.
_BY_A_COMPUTED_NAME = {"import_module", "__import__", "globals"}

_Name = tuple[str, str]  # A module, as an import spells it, and a name in it.


def literals_in(source: str) -> str:
    """Its texts and numbers in their order, or the source itself if it cannot be parsed."""
    return _literals(statements) if (statements := _statements(source)) else source


def literals_used(function: str, sources: Mapping[Path, str]) -> dict[Path, str] | None:
    """By file, those of a function such as "shop.agent:answer" and of all that it names.

    None if its code does not show what it uses.
    """
    place, _, name = function.rpartition(":")
    module = Path(place).stem if place.endswith(".py") else place
    bound = {file: _bound_in(source) for file, source in sources.items()}
    dotted = {x: ".".join(x.with_suffix("").parts).removesuffix(".__init__") for x in sources}
    used: dict[Path, set[ast.AST]] = defaultdict(set)
    waiting, seen = [(module, name.partition(".")[0])], set[tuple[Path, str]]()
    while waiting:
        module, name = waiting.pop()
        if name in _BY_A_COMPUTED_NAME:
            return None
        for file in (x for x in sources if not module or dotted[x].endswith(f".{module}")):
            if (file, name) in seen:
                continue
            seen.add((file, name))
            names, imports = bound[file]
            waiting += imports.get(name, [(star, name) for star, _ in imports.get("*", [])])
            for statement in names.get(name, []):
                used[file].add(statement)
                waiting += _named_by(statement, dotted[file].partition(".")[2], imports)
    return {file: _literals(statements) for file, statements in used.items()} or None


@lru_cache(maxsize=256)
def _statements(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _literals(statements: Iterable[ast.AST]) -> str:
    found = [x for each in statements for x in ast.walk(each) if isinstance(x, ast.Constant)]
    return "\n".join(str(x.value) for x in sorted(found, key=lambda x: (x.lineno, x.col_offset)))


def _bound_in(source: str) -> tuple[dict[str, list[ast.stmt]], dict[str, list[_Name]]]:
    """By name, a module's statements that set or alter it, and what its imports bind it to."""
    names, imports = defaultdict(list), defaultdict(list)
    for statement in _statements(source):
        for name in set(_set_by(statement)):
            names[name].append(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or ""
                for each in node.names:
                    imports[each.asname or each.name].append((module, each.name))
    return names, imports


def _set_by(node: ast.AST) -> Iterator[str]:
    """The names that a statement binds or alters, as `EXAMPLES.append(…)` or `@agent.tool` do."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
            called = (getattr(x, "func", x) for x in node.decorator_list)
            yield from (y for x in called if isinstance(x, ast.Attribute) for y in _owner(x.value))
        case ast.Name(name, ast.Store()):
            yield name
        case ast.Subscript(owner, _, ast.Store()) | ast.Attribute(owner, _, ast.Store()):
            yield from _owner(owner)
        case ast.Expr(ast.Call(ast.Attribute(owner))):
            yield from _owner(owner)
        case ast.comprehension():
            pass
        case _:
            yield from (name for child in ast.iter_child_nodes(node) for name in _set_by(child))


def _owner(node: ast.expr) -> list[str]:
    return [node.id] if isinstance(node, ast.Name) else []


def _named_by(statement: ast.stmt, own: str, imports: Mapping[str, list[_Name]]) -> Iterator[_Name]:
    """The names that a statement reads from its own module, and from others."""
    nodes = list(ast.walk(statement))
    local = {x.arg for x in nodes if isinstance(x, ast.arg)}
    if isinstance(statement, _DEFINITIONS):
        local |= {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    # In `def ask(SYSTEM=SYSTEM)`, the second is the module's.
    defaults = (y for x in nodes if isinstance(x, ast.arguments) for y in x.defaults)
    local -= {name for each in defaults for name in _owner(each)}
    for node in nodes:
        match node:
            case ast.Name(name) if name not in local:
                yield own, name
            case ast.Attribute(ast.Name(module) | ast.Attribute(_, module), name):
                yield from ((real, name) for _, real in imports.get(module, [("", module)]))
