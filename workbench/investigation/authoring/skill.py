"""Installs the skill that teaches a coding agent to use Workbench."""

from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Literal

from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.text import shown

# Claude Code reads the first, and most other agents the second.
_PLACES = (".claude/skills/workbench/SKILL.md", ".agents/skills/workbench/SKILL.md")
_STAMP = "\n<!-- Written by `workbench skill`, which updates it while this digest holds: "

SkillChange = Literal["written", "updated", "unchanged", "overwritten"]


def skill_text() -> str:
    return files("workbench").joinpath("samples/skill/SKILL.md").read_text(encoding="utf-8")


def install_skill(folder: Path, force: bool) -> dict[Path, SkillChange]:
    """Writes every copy or none. Raises InputError for one that was edited, unless `force`."""
    text = _stamped(skill_text())
    changes = {folder / place: _change(folder / place, text) for place in _PLACES}
    edited = [path for path, change in changes.items() if change == "overwritten"]
    if edited and not force:
        raise InputError(
            f"{' and '.join(map(shown, edited))}: edited since it was installed, so nothing was "
            "written. Add `--force` to lose those edits.",
            file=edited[0],
        )
    with written({path: text for path, change in changes.items() if change != "unchanged"}):
        return changes


def _stamped(text: str) -> str:
    """The text with its own digest, by which a later release can tell that it is unedited."""
    return f"{text}{_STAMP}{sha256(text.encode()).hexdigest()[:16]} -->\n"


def _change(path: Path, text: str) -> SkillChange:
    if not path.exists():
        return "written"
    there = path.read_text(encoding="utf-8", errors="replace")
    if there == text:
        return "unchanged"
    return "updated" if there == _stamped(there.rpartition(_STAMP)[0]) else "overwritten"
