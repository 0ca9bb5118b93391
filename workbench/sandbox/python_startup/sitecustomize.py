"""Makes a Python program import one side of a change, wherever its package was installed from.

Python runs this file as it starts, because `sandbox/own_code.py` puts its folder on PYTHONPATH.
That is the user's own Python, so this imports nothing of Workbench and needs no recent version.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit


class SideFinder:
    """Finds on the side each package that would come from the checkout, or was built from it."""

    def __init__(self, checkout: Path, side: Path) -> None:
        self._checkout, self._side = checkout, side
        self._projects = dict(self._installed())

    def on_side(self, place: str) -> Path | None:
        """Where the side has this path of the checkout, if it does."""
        path = Path(place).resolve()
        if not place or self._checkout not in (path, *path.parents):
            return None
        moved = self._side / path.relative_to(self._checkout)
        # A virtual environment that a copy only links to is not the side's own.
        is_lent = moved != path == moved.resolve()
        return moved if moved.exists() and not is_lent else None

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if path is not None:  # A submodule is found through its package.
            return None
        found = (each.find_spec(name, None) for each in sys.meta_path if each is not self)
        if not (usual := next(filter(None, found), None)):
            return None
        file = usual.origin if usual.has_location else None
        for place in usual.submodule_search_locations or ([file] if file else []):
            folder = Path(place).parent
            if project := self._projects.get(folder / name):
                folders = [project / "src", project]
            elif self._side != self._checkout and self.on_side(place):
                folders = [self.on_side(str(folder)) or folder]
            else:
                continue
            if spec := PathFinder.find_spec(name, list(map(str, folders))):
                return spec
            # The installed code is of neither side, and must not stand in for this one.
            raise ImportError(f"Workbench cannot find `{name}` in {folders[-1]}.", name=name)
        return None

    def _installed(self) -> Iterator[tuple[Path, Path]]:
        """Each package that pip copied from the checkout, with its project's folder on the side."""
        for folder in map(Path, filter(None, sys.path)):
            for origin in folder.glob("*.dist-info/direct_url.json"):
                source = json.loads(origin.read_bytes())
                url = urlsplit(source["url"])
                if url.scheme != "file" or source.get("dir_info", {}).get("editable"):
                    continue
                if "dir_info" in source and (project := self.on_side(unquote(url.path))):
                    for line in (origin.parent / "RECORD").read_text("utf-8").splitlines():
                        yield folder / Path(line.split(",")[0].split("/")[0]).stem, project


def start() -> None:
    here = Path(__file__).parent
    sys.path[:] = [each for each in sys.path if Path(each) != here]
    finder = SideFinder(Path(os.environ["WORKBENCH_CHECKOUT"]), Path(os.environ["WORKBENCH_SIDE"]))
    sys.path[:] = [str(finder.on_side(each) or each) for each in sys.path]
    sys.meta_path.insert(0, finder)
    # This file hides any other of its name, which must still run.
    if (hidden := PathFinder.find_spec("sitecustomize")) and hidden.loader:
        hidden.loader.exec_module(module_from_spec(hidden))


if __name__ == "sitecustomize":
    start()
