"""How a request becomes Claude Code's arguments and input."""

import json
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError, suggest
from workbench.runners.base import DEFAULT_MAX_RUN_USD
from workbench.runners.claude import skills
from workbench.runners.claude.settings import ClaudeSettings, settings_of
from workbench.scenario.model import Request

# Its own default is as high as 128,000, and each run's reservation must cover a reply that long.
_DEFAULT_MAX_TOKENS = 32_000
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# These work in the run's folder without being allowed. Allowing one lets it go anywhere.
_FILE_TOOLS = {"Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep"}
_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def max_run_usd(settings: ClaudeSettings) -> Decimal:
    return settings.max_run_usd or DEFAULT_MAX_RUN_USD


def max_tokens(settings: ClaudeSettings) -> int:
    return settings.max_tokens or _DEFAULT_MAX_TOKENS


def tools(settings: ClaudeSettings) -> list[str]:
    """The tools that a run gets. A name may carry a rule, as in `Bash(git *)`."""
    named = settings.tools
    if named is None:
        named = ["default"] if _may_write(settings) else []
    return [*named, "Skill"] if settings.installs_skills else named


def tool_names(settings: ClaudeSettings) -> list[str]:
    return list(dict.fromkeys(tool.partition("(")[0] for tool in tools(settings)))


def check(request: Request) -> None:
    """Raises SetupError for what Claude Code cannot be given."""
    settings = settings_of(request)
    if not request.prompt.strip():
        raise SetupError("Claude Code refuses an empty prompt. Give the case some text.")
    if (effort := settings.effort) and effort not in _EFFORTS:
        raise SetupError(f"`{effort}` is no `effort`. {suggest(effort, _EFFORTS, 'levels')}")
    skills.by_name(settings)


def prompt(request: Request) -> str:
    """The text to send. A leading slash gets a space before it, unless it calls a skill."""
    text = request.prompt
    installed = skills.by_name(settings_of(request))
    is_command = text.startswith("/") and text.split()[0][1:] not in installed
    return f" {text}" if is_command else text


def arguments(request: Request, scratch: Path) -> list[str]:
    """The command line. The system prompt goes in a file, as it may be too long for that."""
    settings, system = settings_of(request), scratch / "system.md"
    system.write_bytes(request.system.encode())
    append = "append-" if settings.installs_skills else ""
    names = tool_names(settings)
    allowed = [tool for tool in tools(settings) if tool not in {*_FILE_TOOLS, "default"}]
    options = {
        "--output-format": "stream-json",
        f"--{append}system-prompt-file": system,
        "--max-budget-usd": f"{max_run_usd(settings):f}",
        "--model": settings.model,
        "--effort": settings.effort,
        "--max-turns": settings.max_turns,
        "--tools": "default" if "default" in names else ",".join(names),
        "--allowedTools": ",".join(allowed) or None,
        "--permission-mode": "acceptEdits" if _may_write(settings) else None,
    }
    words = ["-p", "--verbose", "--include-partial-messages", "--no-session-persistence"]
    for option, value in options.items():
        if value is not None:
            words += [option, str(value)]
    for folder in settings.add_dirs:
        words += ["--add-dir", str(folder)]
    return words + _isolation(settings, scratch)


def _may_write(settings: ClaudeSettings) -> bool:
    if settings.mode:
        return settings.mode == "artifact"
    works_on_files = settings.tools or settings.fixture or settings.add_dirs
    return bool(works_on_files) or settings.installs_skills


def _isolation(settings: ClaudeSettings, scratch: Path) -> list[str]:
    """The arguments that keep the user's own settings and memory out of a run."""
    if settings.user_settings:
        return []
    if not settings.installs_skills:
        return ["--strict-mcp-config", "--setting-sources", ""]
    # It finds skills only with the project's settings on, which also reads the folders above.
    # It looks for skills no higher than a .git, but for memory files all the way up.
    (scratch / ".git").mkdir()
    above = [str(folder / name) for folder in (scratch, *scratch.parents) for name in _MEMORY]
    excludes = json.dumps({"claudeMdExcludes": above})
    return ["--strict-mcp-config", "--setting-sources", "project", "--settings", excludes]
