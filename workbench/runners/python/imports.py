"""Finds a function's file, and the project's files that it imports. It runs none of them."""

import ast
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from workbench.common.places import NOTEBOOK
from workbench.runners.python.prompt_files import prompt_files_in
from workbench.sandbox.own_code import copy_holding

_WORKBENCH = Path(__file__).parents[2]
_IMPORTERS = ("import_module", "__import__")


@dataclass(frozen=True)
class NamedFunction:
    """What a `function` such as "shop.agent:answer" or "tools/agent.py:answer" names."""

    written: str
    folder: Path  # Of the scenario file that names it.

    @property
    def name(self) -> str:
        return self.written.rpartition(":")[2]

    @cached_property
    def top(self) -> Path:
        """The project's folder: its repository, or else that of its pyproject.toml or notebook."""
        above = (self.folder, *self.folder.parents)
        marked = (
            x for mark in (".git", "pyproject.toml", NOTEBOOK) for x in above if (x / mark).exists()
        )
        return copy_holding(self.folder) or next(marked, self.folder)

    @cached_property
    def roots(self) -> list[Path]:
        """The folders from which modules are imported, the nearest first."""
        above = [x for x in self.folder.parents if x.is_relative_to(self.top)]
        # As a root, a package would hide Python's own modules behind its files, such as types.py.
        folders = [self.folder, *(x for x in above if not _is_package(x))]
        if _is_package(self.folder) and not _files_of(self._place, [self.folder]):
            del folders[0]
        roots = [root for x in folders for root in (x, x / "src") if root.is_dir()]
        if self._path:
            roots.insert(0, next(x for x in self._path.parents if not _is_package(x)))
        return list(dict.fromkeys(roots))

    @property
    def module(self) -> str:
        if not self._path:
            return self._place
        within = self._path.relative_to(self.roots[0]).with_suffix("")
        return ".".join(within.parts).removesuffix(".__init__")

    @cached_property
    def file(self) -> Path | None:
        """The module's file. None if it is not the project's, though it may be installed."""
        if self._path:
            return self._path if self._path.is_file() else None
        return _file_of(self.module, self.roots)

    @cached_property
    def files(self) -> list[Path]:
        """Its own file and all that it imports from the project, even inside functions."""
        found = dict.fromkeys(_files_of(self.module, self.roots))
        waiting = list(found)
        while waiting:
            file = waiting.pop()
            for level, module in _imports_in(_source(file)):
                roots = list(file.parents)[level - 1 : level] if level else self.roots
                new = [each for each in _files_of(module, roots) if each not in found]
                new = [each for each in new if not each.is_relative_to(_WORKBENCH)]
                found |= dict.fromkeys(new)
                waiting += new
        return list(dict.fromkeys(file.resolve() for file in found))

    @cached_property
    def prompt_files(self) -> list[Path]:
        """The project's files that its code plainly reads, and nowhere plainly writes."""
        read: list[Path] = []
        written: list[Path] = []
        for file in self.files:
            folders = [*(x for x in file.parents if x.is_relative_to(self.top)), self.folder]
            for paths, found in zip(_prompt_files(_source(file)), (read, written), strict=True):
                for path in paths:
                    there = filter(os.path.isfile, (folder / path for folder in folders))
                    found += [each.resolve() for each in there][:1]
        return [x for x in dict.fromkeys(read) if x not in written and x.is_relative_to(self.top)]

    @cached_property
    def tree(self) -> ast.Module:
        """Its file's code. It is empty if there is no file, or our Python cannot parse it."""
        return _parsed(_source(self.file) if self.file else b"")

    @cached_property
    def may_take_vars(self) -> bool:
        """False only if its definition shows that it has no parameter named `vars`."""
        kinds = ast.FunctionDef | ast.AsyncFunctionDef
        found = [x for x in self.tree.body if isinstance(x, kinds) and x.name == self.name]
        is_assigned = any(
            isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store) and x.id == self.name
            for x in ast.walk(self.tree)
        )
        parameters = [x.arg for each in found for x in (*each.args.args, *each.args.kwonlyargs)]
        return is_assigned or not found or "vars" in parameters

    def reads_on_import(self, variables: frozenset[str]) -> bool:
        """Whether any of its files names one of these variables outside a function."""
        nodes: list[ast.AST] = [_parsed(_source(file)) for file in self.files]
        while nodes:
            node = nodes.pop()
            if isinstance(node, ast.Constant) and node.value in variables:
                return True
            is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
            nodes += [vars(node)["args"]] if is_function else ast.iter_child_nodes(node)
        return False

    @property
    def _place(self) -> str:
        return self.written.rpartition(":")[0]

    @cached_property
    def _path(self) -> Path | None:
        is_path = self._place.endswith(".py")
        return Path(os.path.normpath(self.folder / self._place)) if is_path else None


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _file_of(module: str, roots: list[Path]) -> Path | None:
    places = (root.joinpath(*module.split(".")) for root in roots)
    files = (x for place in places for x in (place / "__init__.py", Path(f"{place}.py")))
    return next(filter(os.path.isfile, files), None)


def _files_of(module: str, roots: list[Path]) -> list[Path]:
    """The files that importing a module runs. "a.*" stands for every module in the package `a`."""
    parts = module.split(".")
    found = [_file_of(".".join(parts[: n + 1]), roots) for n in range(len(parts))]
    if parts[-1] == "*":
        found += sorted(x for root in roots for x in root.joinpath(*parts[:-1]).glob("*.py"))
    return list(filter(None, found))


def _source(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:  # Making the fingerprint says why.
        return b""


@lru_cache(maxsize=8)
def _parsed(source: bytes) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):  # Its own Python may be newer, or will tell.
        return ast.Module([], [])


@lru_cache(maxsize=4096)
def _imports_in(source: bytes) -> list[tuple[int, str]]:
    """What the code may import: each module, after the number of dots before its name."""
    return [each for node in ast.walk(_parsed(source)) for each in _imported_by(node)]


@lru_cache(maxsize=4096)
def _prompt_files(source: bytes) -> tuple[list[str], list[str]]:
    return prompt_files_in(_parsed(source))


def _imported_by(node: ast.AST) -> Iterator[tuple[int, str]]:
    match node:
        case ast.Import(names):
            yield from ((0, each.name) for each in names)
        case ast.ImportFrom(module, names, level):
            if level:
                yield level, "__init__"
            yield from ((level, f"{module or ''}.{each.name}".lstrip(".")) for each in names)
        case ast.Call(ast.Name(called) | ast.Attribute(_, called), [first, *_]):
            if called in _IMPORTERS and (name := _name_in(first)):
                yield len(name) - len(name.lstrip(".")), name.lstrip(".")


def _name_in(argument: ast.expr) -> str | None:
    """The module that an argument names. One like f"tools.{name}" may be any in that package."""
    match argument:
        case ast.Constant(str(name)):
            return name
        case ast.JoinedStr([ast.Constant(str(start)), *_]) | ast.BinOp(ast.Constant(str(start))):
            return f"{start.rpartition('.')[0]}.*" if "." in start else None
    return None
