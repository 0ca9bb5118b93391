"""Which of the user's variables a program gets. `pass_env` adds to them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from secrets import token_hex

from workbench.common.errors import SetupError
from workbench.common.secrets import is_distinctive, is_secret_name
from workbench.common.variables import ENV_FILE, Variables
from workbench.wire.table import PROVIDERS

TOKEN_START = "sk-workbench-"
_GITHUB_TOKEN = re.compile(r"(GITHUB|GH)_(\w+_)?(TOKEN|PAT)|ACTIONS_\w+_TOKEN")
_OF_A_PROVIDER = re.compile(
    r"(^|_)(OPENAI|ANTHROPIC|CLAUDE|AZURE_(AI|API)|BEDROCK|GEMINI|GOOGLE_(API|GENERATIVE)|VERTEX"
    r"|MISTRAL|COHERE|CO_API|GROQ|XAI|DEEPSEEK|OPENROUTER|TOGETHER(AI)?|FIREWORKS|PERPLEXITY(AI)?"
    r"|CEREBRAS|DEEPINFRA|MOONSHOT|DASHSCOPE|LITELLM|REPLICATE|HF|HUGGING_?FACE)(_|$)"
)


def passed(names: Iterable[str], variables: Variables) -> dict[str, str]:
    """The variables that a `pass_env` names. Raises SetupError for one that is not set."""
    values = variables.values
    for name in (name for name in names if name not in values):
        raise SetupError(
            f"`pass_env` names ${name}, which is not set. Export it, put it in a {ENV_FILE} file "
            "beside the scenario, or take it out of `pass_env`."
        )
    return {name: values[name] for name in names}


def without_github_token(environment: Mapping[str, str]) -> dict[str, str]:
    """What the program under test inherits. It may need a provider's key."""
    return {name: x for name, x in environment.items() if not _GITHUB_TOKEN.fullmatch(name)}


def is_providers_key(name: str) -> bool:
    """Whether a variable is named like the key of a known provider of models."""
    return bool(_OF_A_PROVIDER.search(name)) and is_secret_name(name)


def without_provider_keys(variables: Variables) -> dict[str, str]:
    """What a grader or a tool inherits. With a key, it could spend outside the cap."""

    def is_key(name: str) -> bool:
        return is_providers_key(name) or name in variables.key_names

    keys = {x for name, x in variables.every_value if is_key(name) and is_distinctive(x)}
    inherited = without_github_token(os.environ)
    return {name: x for name, x in inherited.items() if not (is_key(name) or x in keys)}


def new_token() -> str:
    """What a program behind a gateway gets in place of a key."""
    return TOKEN_START + token_hex(16)


def behind_gateway(
    inherited: Mapping[str, str],
    passed: Mapping[str, str],
    leads: Mapping[str, str],
    secrets: Sequence[str],
) -> dict[str, str]:
    """What a program gets that must not spend past its gateway: `leads` in place of any key.

    It keeps the keys that are `passed` on purpose, but never the gateway's own `secrets`.
    """
    logins = {name for each in PROVIDERS.values() for name in each.login_variables}
    withheld = {x for x in inherited if x in logins or is_providers_key(x)} - passed.keys()
    copies = {inherited[x] for x in withheld if is_providers_key(x)}
    kept = {
        name: value
        for name, value in inherited.items()
        if name in passed or not (name in withheld or (value in copies and is_distinctive(value)))
        if not any(_holds(value, each) for each in secrets)
    }
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    # The Agents SDK would send its traces to OpenAI, with the run's token for a key.
    quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
    return {**quiet, **kept, **leads, "NO_PROXY": direct, "no_proxy": direct}


def _holds(value: str, key: str) -> bool:
    # A short key is a placeholder such as "ollama", which a path may well contain.
    return key in value if len(key) >= 16 else bool(key) and value.strip() == key
