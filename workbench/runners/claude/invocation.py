"""How Claude Code is started: its arguments, its input, its environment and its skills.

It gets the user's login, but not their settings.
"""

import json
import os
import re
import shutil
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError, suggest
from workbench.common.text import shown
from workbench.common.variables import Variables
from workbench.runners.api.http import url_under
from workbench.runners.base import DEFAULT_MAX_RUN_USD
from workbench.runners.claude.settings import ClaudeSettings, settings_of
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import Request
from workbench.wire.providers import ANTHROPIC

# Its own default is as high as 128,000, and each run's reservation must cover a reply that long.
_DEFAULT_MAX_TOKENS = 32_000
_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# These work in the run's folder without being allowed. Allowing one lets it go anywhere.
_FILE_TOOLS = {"Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep"}
_MEMORY = ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**")
_ITS_OWN = re.compile(
    r"CLAUDE|ANTHROPIC_|MAX_(THINKING|MCP|STRUCTURED)_|BASH_(DEFAULT|MAX)_|API_TIMEOUT_MS"
    r"|(DISABLE|ENABLE|FORCE)_(PROMPT_CACHING|(AUTO_|MICRO)?COMPACT|INTERLEAVED|TOOL_SEARCH)"
)
# Any such switch is taken for a provider's unless it is known not to be. Dropping one of a newer
# version would send the prompts to another account.
_PROVIDER = re.compile(r"CLAUDE_CODE_USE_(?!COWORK_PLUGINS|NATIVE_|POWERSHELL_|CCR_)")
_LOGIN = re.compile(
    rf"ANTHROPIC_(?!.*MODEL|BETAS)|{_PROVIDER.pattern}|CLAUDE_CODE_(OAUTH_|CUSTOM_(OAUTH|HEADERS)_"
    r"|SKIP_\w+_(AUTH|CREDENTIAL)|API_KEY_|GATEWAY_TOKEN|AWS_|FEDERATION_|HOST_(AUTH|CREDS)_)"
)
_MACHINE = re.compile(
    r"CLAUDE_(SECURESTORAGE_)?CONFIG_DIR"
    r"|CLAUDE_CODE_(CLIENT_(CERT|KEY)|CERT_STORE|HTTPS?_PROXY|(ENABLE_)?PROXY_)"
)
_TOKENS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_FEDERATION_RULE_ID")
# Only Claude Code itself reads these, so the gateway could not reach the provider as it does.
_OWN_CONNECTION = (
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_HTTP_PROXY",
    "CLAUDE_CODE_HTTPS_PROXY",
)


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
    _skills_by_name(settings)


def prompt(request: Request) -> str:
    """The text to send. A leading slash gets a space before it, unless it calls a skill."""
    text = request.prompt
    installed = _skills_by_name(settings_of(request))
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


def on_subscription(settings: ClaudeSettings) -> bool:
    return not (_names_endpoint(settings) or _paid_logins())


def has_plain_key(settings: ClaudeSettings) -> bool:
    """Whether an address and an API key are all that its calls need to reach the provider."""
    if any(map(os.environ.get, _OWN_CONNECTION)):
        return False
    has_headers = os.environ.get("ANTHROPIC_CUSTOM_HEADERS")
    is_plain = _paid_logins() == {"ANTHROPIC_API_KEY"} and not has_headers
    return _names_endpoint(settings) or is_plain


def _paid_logins() -> set[str]:
    """The variables that are set, and that make a run billed by the token."""
    names = (name for name, value in os.environ.items() if value)
    return {name for name in names if name in _TOKENS or _PROVIDER.match(name)}


def inherited(settings: ClaudeSettings, variables: Variables) -> dict[str, str]:
    """The variables that Claude Code inherits. Raises SetupError if the named key is missing."""
    passed = {name: value for name, value in os.environ.items() if _passes(name, settings)}
    if _names_endpoint(settings):
        # With no key at all, it would send the user's stored login to this endpoint.
        name = settings.api_key_env
        passed["ANTHROPIC_API_KEY"] = variables.secret(name) if name else "no-key"
    if settings.base_url:
        passed["ANTHROPIC_BASE_URL"] = str(url_under(ANTHROPIC, settings.base_url))
    return passed


def switches(settings: ClaudeSettings) -> dict[str, str]:
    """The variables that set Claude Code's limits, and turn off what would skew a run."""
    # A repeat without streaming would be a request that no event shows.
    off = ["NONSTREAMING_FALLBACK", "NONESSENTIAL_TRAFFIC"]
    if not settings.user_settings:
        off += ["AUTO_MEMORY", "GIT_INSTRUCTIONS", "BUNDLED_SKILLS"]
        # Attachments replace @name with that file, but they also carry the list of skills.
        if not settings.installs_skills:
            off.append("ATTACHMENTS")
    return {
        **{f"CLAUDE_CODE_DISABLE_{name}": "1" for name in off},
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(max_tokens(settings)),
        "CLAUDE_CODE_MAX_RETRIES": str(settings.retries),
        # The variable beats the flag, and may have been inherited.
        **({"CLAUDE_CODE_EFFORT_LEVEL": settings.effort} if settings.effort else {}),
    }


def _passes(name: str, settings: ClaudeSettings) -> bool:
    if _LOGIN.match(name):
        return not _names_endpoint(settings)
    return settings.user_settings or bool(_MACHINE.match(name)) or not _ITS_OWN.match(name)


def _names_endpoint(settings: ClaudeSettings) -> bool:
    return bool(settings.base_url or settings.api_key_env)


def _skills_by_name(settings: ClaudeSettings) -> dict[str, Path]:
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


def install_skills(settings: ClaudeSettings, workspace: Workspace) -> None:
    """Puts them in the run's folder, where Claude Code must find and load them itself."""
    for name, path in _skills_by_name(settings).items():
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
