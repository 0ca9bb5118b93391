"""Which of the user's variables a program gets. `pass_env` adds to them."""

import os
import re
from collections.abc import Iterable, Mapping

from workbench.common.errors import SetupError
from workbench.common.secrets import is_distinctive, is_secret_name
from workbench.common.variables import ENV_FILE, Variables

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


def without_provider_keys(variables: Variables) -> dict[str, str]:
    """What a grader or a tool inherits. With a key, it could spend outside the cap."""

    def is_key(name: str) -> bool:
        is_usual = bool(_OF_A_PROVIDER.search(name)) and is_secret_name(name)
        return is_usual or name in variables.key_names

    keys = {x for name, x in variables.every_value if is_key(name) and is_distinctive(x)}
    inherited = without_github_token(os.environ)
    return {name: x for name, x in inherited.items() if not (is_key(name) or x in keys)}
