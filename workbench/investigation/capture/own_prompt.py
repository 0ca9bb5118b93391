"""Finds the file from which a program reads a logged system prompt, so that no copy is needed."""

from contextlib import suppress
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.git import git_or_nothing
from workbench.common.text import read_text
from workbench.importers.logs.literal import TemplateEscaper
from workbench.investigation.authoring.answers import scenario_files
from workbench.scenario.loading.load import load_scenario

_ROOM_FOR_NEWLINES = 16


def file_holding(system: str, root: Path) -> Path | None:
    """The one file that git tracks and that holds just this text, unless it is itself a copy."""
    text = system.strip("\n")
    if not text or TemplateEscaper().for_file(text) != text:  # It would not be sent as it is.
        return None
    size, found = len(text.encode()), set()
    for name in filter(None, git_or_nothing(root, "ls-files", "-z", ":/").split("\0")):
        with suppress(OSError, InputError):
            file = (root / name).resolve()
            spare = file.stat().st_size - size
            if 0 <= spare <= _ROOM_FOR_NEWLINES and read_text(file).strip("\n") == text:
                found.add(file)
    found -= _copies_in(root) if found else set()
    return found.pop() if len(found) == 1 else None


def _copies_in(root: Path) -> set[Path]:
    copies: set[Path] = set()
    for name in scenario_files(root):
        with suppress(InputError):
            if (scenario := load_scenario(root / name)).experiment.system_is_a_copy:
                copies.update(scenario.sources)
    return copies
