"""The variables that lead a program's SDK to the gateway, and keep the real key from it."""

from collections.abc import Mapping, Sequence

# Other ways in which the SDKs find a key.
_OTHER_LOGINS = (
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENAI_ADMIN_KEY",
    "OPENAI_CUSTOM_HEADERS",
)


def through_gateway(
    environment: Mapping[str, str], address: str, token: str, secrets: Sequence[str]
) -> dict[str, str]:
    """The program's environment, with the gateway's address and token in place of any key.

    Both providers' variables are set, so that a call to the other cannot slip past the cap.
    """
    kept = {
        name: value
        for name, value in environment.items()
        if name not in _OTHER_LOGINS and not any(_holds(value, each) for each in secrets)
    }
    direct = ",".join(filter(None, [kept.get("no_proxy") or kept.get("NO_PROXY"), "127.0.0.1"]))
    return {
        # It would send its traces to OpenAI, with the run's token for a key.
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        **kept,
        # LangChain, LiteLLM and LlamaIndex read the older names.
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{address}/v1"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"), address),
        **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), token),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
    }


def _holds(value: str, key: str) -> bool:
    # A short key is a placeholder such as "ollama", which a path may well contain.
    return key in value if len(key) >= 16 else bool(key) and value.strip() == key
