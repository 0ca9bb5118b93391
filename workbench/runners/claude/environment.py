"""The environment that Claude Code gets: the user's login, but not their settings."""

import os
import re

from workbench.common.variables import Variables
from workbench.runners.api.http import url_under
from workbench.runners.claude import invocation
from workbench.runners.claude.settings import ClaudeSettings
from workbench.wire.providers import ANTHROPIC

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
    "NODE_EXTRA_CA_CERTS",
    "CLAUDE_CODE_HTTP_PROXY",
    "CLAUDE_CODE_HTTPS_PROXY",
)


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
