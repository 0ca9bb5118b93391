"""How a request becomes Claude Code's arguments and input."""

import json
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError, suggest
from workbench.runners.claude import skills
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings

_DEFAULT_MAX_RUN_USD = Decimal(1)
# Its own default is as high as 128,000, and each run's reservation must cover a reply that long.
_DEFAULT_MAX_TOKENS = 32_000
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# These work in the run's folder without being allowed. Allowing one lets it go anywhere.
_FILE_TOOLS = {"Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep"}
_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")


def max_run_usd(settings: Settings) -> Decimal:
    return settings.max_run_usd or _DEFAULT_MAX_RUN_USD


def max_tokens(settings: Settings) -> int:
    return settings.max_tokens or _DEFAULT_MAX_TOKENS


def tools(settings: Settings) -> list[str]:
    """As the user wrote them, so a name may carry a rule, as in `Bash(git *)`."""
    named = ["default"] * _may_write(settings) if settings.tools is None else settings.tools
    return [*named, "Skill"] if skills.are_installed(settings) else named


def tool_names(settings: Settings) -> list[str]:
    return list(dict.fromkeys(tool.partition("(")[0] for tool in tools(settings)))


def check(request: Request) -> None:
    """Raises SetupError for what Claude Code cannot be given."""
    if request.images:
        raise SetupError(
            "the claude runner cannot send `images`. Put them in the `fixture` for it to read, or "
            "use the anthropic runner."
        )
    if len(request.turns) > 1 or request.turns[0]["role"] != "user":
        raise SetupError(
            "the claude runner cannot replay `turns`. Quote them in the prompt, or use the "
            "anthropic runner."
        )
    if not request.prompt.strip():
        raise SetupError("Claude Code refuses an empty prompt. Give the case some text.")
    if (effort := request.settings.effort) and effort not in _EFFORTS:
        raise SetupError(f"`{effort}` is no `effort`. {suggest(effort, _EFFORTS, 'levels')}")
    skills.by_name(request.settings)


def prompt(request: Request) -> str:
    """A space keeps a leading slash from running a command, unless it calls an installed skill."""
    text = request.prompt
    is_command = text.startswith("/") and text.split()[0][1:] not in skills.by_name(
        request.settings
    )
    return f" {text}" if is_command else text


def arguments(request: Request, scratch: Path) -> list[str]:
    """Writes the system prompt to a file in `scratch`, since an argument's length is limited."""
    settings, system = request.settings, scratch / "system.md"
    system.write_bytes(request.system.encode(errors="replace"))
    append = "append-" if skills.are_installed(settings) else ""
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
    pairs = [*options.items(), *(("--add-dir", folder) for folder in settings.add_dirs)]
    return [
        *("-p", "--verbose", "--include-partial-messages", "--no-session-persistence"),
        *(str(part) for pair in pairs if pair[1] is not None for part in pair),
        *_isolation(settings, scratch),
    ]


def _may_write(settings: Settings) -> bool:
    if settings.mode:
        return settings.mode == "artifact"
    works_on_files = settings.tools or settings.fixture or settings.add_dirs
    return bool(works_on_files) or skills.are_installed(settings)


def _isolation(settings: Settings, scratch: Path) -> list[str]:
    if settings.user_settings:
        return []
    if not skills.are_installed(settings):
        return ["--strict-mcp-config", "--setting-sources", ""]
    # It finds skills only with the project's settings on, which also reads the folders above.
    # It looks for skills no higher than a .git, but for memory files all the way up.
    (scratch / ".git").mkdir()
    above = [str(folder / name) for folder in (scratch, *scratch.parents) for name in _MEMORY]
    excludes = json.dumps({"claudeMdExcludes": above})
    return ["--strict-mcp-config", "--setting-sources", "project", "--settings", excludes]
