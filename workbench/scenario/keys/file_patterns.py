"""The paths and patterns in a key such as `files`, and the files that they match."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FilePattern:
    folder: Path
    text: str

    def files(self) -> list[Path]:
        """The files that it matches now. A folder stands for all the files in it."""
        matches = [self.folder / self.text]
        if not matches[0].exists():
            # Path.glob refuses absolute patterns, and takes a bracket in a plain name for one.
            names = glob.glob(self.text, root_dir=self.folder, recursive=True)  # noqa: PTH207
            matches = [self.folder / name for name in names]
        files = [f for match in matches for f in (match, *match.rglob("*")) if f.is_file()]
        return sorted(f.resolve() for f in files if "__pycache__" not in f.parts)


class MatchedFiles(list[Path]):
    """A list of files that remembers its patterns, so that a batch can notice a new match."""

    def __init__(self, files: Iterable[Path] = (), patterns: Iterable[FilePattern] = ()) -> None:
        super().__init__(files)
        self.patterns = list(patterns)
