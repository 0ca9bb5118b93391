"""Skills installed in the run's folder, where Claude Code must find and load them itself."""

import shutil
from pathlib import Path

from workbench.common.errors import SetupError
from workbench.common.text import shown
from workbench.runners.claude.settings import ClaudeSettings
from workbench.sandbox.workspace import Workspace


def by_name(settings: ClaudeSettings) -> dict[str, Path]:
    """The skills to install. Raises SetupError for one that Claude Code would silently miss."""
    if not settings.installs_skills:
        return {}
    found: dict[str, Path] = {}
    for path in settings.skills:
        if path.is_dir() and not (path / "SKILL.md").is_file():
            raise SetupError(f"the skill {shown(path)} has no SKILL.md. Add one.")
        name = path.name if path.is_dir() else path.stem
        name = path.parent.name if path.name == "SKILL.md" else name
        if found.setdefault(name, path) != path:
            raise SetupError(
                f"{shown(found[name])} and {shown(path)} would both be installed as the skill "
                f"`{name}`. Rename one."
            )
    return found


def install(settings: ClaudeSettings, workspace: Workspace) -> None:
    for name, path in by_name(settings).items():
        target = workspace.folder / ".claude/skills" / name
        if not target.resolve().is_relative_to(workspace.folder):
            raise OSError(f"the fixture's .claude/skills/{name} is a link out of the run's folder")
        shutil.rmtree(target, ignore_errors=True)  # The fixture may hold an older copy.
        if path.is_dir():
            shutil.copytree(path, target)
        else:
            target.mkdir(parents=True)
            shutil.copy(path, target / "SKILL.md")
        workspace.forget_changes()
