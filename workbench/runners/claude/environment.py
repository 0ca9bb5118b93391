"""The environment that Claude Code gets: the user's login, but not their settings."""

import os
import re

from workbench.runners import http
from workbench.runners.anthropic import api_root
from workbench.runners.claude import invocation
from workbench.runners.claude.settings import ClaudeSettings

_ITS_OWN = re.compile(
    r"CLAUDE|ANTHROPIC_|MAX_(THINKING|MCP|STRUCTURED)_|BASH_(DEFAULT|MAX)_|API_TIMEOUT_MS"
    r"|(DISABLE|ENABLE|FORCE)_(PROMPT_CACHING|(AUTO_|MICRO)?COMPACT|INTERLEAVED|TOOL_SEARCH)"
)
_LOGIN = re.compile(
    r"ANTHROPIC_(?!.*MODEL|BETAS)|CLAUDE_CODE_(OAUTH_|USE_(BEDROCK|VERTEX|FOUNDRY)|SKIP_\w+_AUTH)"
)
_MACHINE = re.compile(r"CLAUDE_CONFIG_DIR|CLAUDE_CODE_CLIENT_(CERT|KEY)")
_BILLED_BY_TOKEN = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
)


def on_subscription(settings: ClaudeSettings) -> bool:
    return not (_names_endpoint(settings) or any(map(os.environ.get, _BILLED_BY_TOKEN)))


def has_plain_key(settings: ClaudeSettings) -> bool:
    """Whether an address and an API key are all that its calls need to reach the provider."""
    if any(map(os.environ.get, ("CLAUDE_CODE_CLIENT_CERT", "NODE_EXTRA_CA_CERTS"))):
        return False
    logins = {
        name for name in (*_BILLED_BY_TOKEN, "ANTHROPIC_CUSTOM_HEADERS") if os.environ.get(name)
    }
    return _names_endpoint(settings) or logins == {"ANTHROPIC_API_KEY"}


def inherited(settings: ClaudeSettings) -> dict[str, str]:
    """The variables that Claude Code inherits. Raises SetupError if the named key is missing."""
    passed = {name: value for name, value in os.environ.items() if _passes(name, settings)}
    if _names_endpoint(settings):
        # With no key at all, it would send the user's stored login to this endpoint.
        passed["ANTHROPIC_API_KEY"] = http.api_key(settings, "ANTHROPIC_API_KEY") or "no-key"
    if settings.base_url:
        passed["ANTHROPIC_BASE_URL"] = str(api_root(settings.base_url))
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
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(invocation.max_tokens(settings)),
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
