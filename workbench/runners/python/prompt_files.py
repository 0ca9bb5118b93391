"""Finds the prompt files that Python code plainly reads, without running it.

Whatever this misses, the function's runs report. Only what it finds can be in a fingerprint.
"""

import ast
import os
from collections.abc import Iterator, Mapping

# A file of another kind, such as a cache in JSON, is too often written by code out of sight.
_SUFFIXES = (".md", ".txt", ".prompt", ".j2", ".jinja", ".jinja2", ".tmpl", ".yaml", ".yml")
_DEEPEST = 12


def prompt_files_in(tree: ast.Module) -> tuple[list[str], list[str]]:
    """The relative paths that the code reads, and those that it writes."""
    nodes = list(ast.walk(tree))
    values: dict[str, ast.expr] = {}
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                values |= {name: value} if value else {}
    read: list[str] = []
    written: list[str] = []
    for opened, writes in filter(None, map(_opened_by, nodes)):
        path = "/".join(part.strip("/") for part in _texts_in(opened, values, _DEEPEST))
        if path.endswith(_SUFFIXES):
            (written if writes else read).append(os.path.normpath(path))
    return read, written


def _opened_by(node: ast.AST) -> tuple[ast.expr, bool] | None:
    """The path that a call opens, and whether it may write there."""
    match node:
        case ast.Call(ast.Attribute(path, "read_text" | "read_bytes")):
            return path, False
        case ast.Call(ast.Attribute(path, "write_text" | "write_bytes")):
            return path, True
        case ast.Call(ast.Name("open"), [path, *rest], named) | ast.Call(
            ast.Attribute(path, "open"), rest, named
        ):
            modes = [*rest[:1], *(each.value for each in named if each.arg == "mode")]
            return path, any(getattr(x, "value", None) not in ("r", "rt", "rb") for x in modes)
    return None


def _texts_in(node: ast.AST, values: Mapping[str, ast.expr], depth: int) -> Iterator[str]:
    """The texts in an expression, from left to right, through the variables that it names."""
    match node:
        case ast.Constant(str(text)):
            yield text
        case ast.Name(name) if name in values:
            others = {other: value for other, value in values.items() if other != name}
            yield from _texts_in(values[name], others, depth - 1)
        case _ if depth > 0:
            for child in ast.iter_child_nodes(node):
                yield from _texts_in(child, values, depth - 1)
