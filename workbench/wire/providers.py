"""Where each provider is, and how its SDKs and its servers take a key."""

import re
from dataclasses import dataclass, field

# Microsoft Entra ID gives these, and Azure's own keys never look like one.
_WEB_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]+\.[\w-]*")

# Models that only their makers run, so that a local server with one is a proxy, or an alias.
_OF_OPENAI_OR_ANTHROPIC = re.compile(r"(.*[/.])?(gpt-[3-9]|chatgpt-|o[1-9]($|-)|claude-)")
_OF_OTHER_MAKERS = re.compile(r"(.*/)?(gemini-|grok-|deepseek-(chat|reasoner)$)")

# The headers of an answer that a program may act on: when to retry, what its rate limits leave,
# and which request, account and workspace this was.
ANSWER_HEADERS = re.compile(
    r"retry-after(-ms)?|x-should-retry|(x-)?request-id|(x-)?ratelimit.*|(anthropic|openai)-.+"
)


@dataclass(frozen=True, eq=False)
class Provider:
    name: str  # As `runner` and `genai-prices` name it.
    url: str  # As its SDKs take it.
    # The part of a route that its SDKs add to that address: "/v1", or nothing.
    prefix: str
    # What people may leave at the end of a `base_url` that they paste, as a pattern.
    pasted: str
    key_variable: str
    url_variables: tuple[str, ...]  # Those after the first are for LangChain, LiteLLM and the like.
    login_variables: tuple[str, ...]  # Other ways in which its SDKs find a key.
    image_tokens: int  # The most that an image can count for.
    key_header: str | None = None  # Without one, the key is a bearer token.
    azure_key_header: str | None = None
    headers: dict[str, str] = field(default_factory=dict)  # For every request.
    # Its SDKs' headers that the gateway passes on. A scenario adds to a list, and replaces others.
    passed_headers: tuple[str, ...] = ()
    list_headers: tuple[str, ...] = ()
    may_choose_tier: bool = False  # An account's settings may choose a dearer tier.

    def root(self, path: str) -> str:
        """The path of a `base_url`, as its SDKs take it."""
        return re.sub(f"({self.pasted})$", "", path.rstrip("/"), count=1)

    def key_headers(self, key: str, host: str, *, is_bearer: bool) -> dict[str, str]:
        header = self.key_header
        if is_azure(host):
            header = None if _WEB_TOKEN.fullmatch(key) else self.azure_key_header
        if header and not is_bearer:
            return {header: key}
        return {"authorization": f"Bearer {key.removeprefix('Bearer ')}"}


def is_azure(host: str) -> bool:
    return host.endswith(".azure.com")


def is_only_sold(model: str) -> bool:
    """Whether this is the name of a model that nobody can run on a machine of their own."""
    return bool(_OF_OPENAI_OR_ANTHROPIC.match(model) or _OF_OTHER_MAKERS.match(model))


def keeps_to_its_limit(model: str, *, is_local: bool) -> bool:
    """Whether the limit on a reply is known to cover all output. xAI's leaves out reasoning."""
    return bool(_OF_OPENAI_OR_ANTHROPIC.match(model)) or (is_local and not is_only_sold(model))


OPENAI = Provider(
    name="openai",
    url="https://api.openai.com/v1",
    prefix="",
    pasted="/chat/completions|/responses",
    key_variable="OPENAI_API_KEY",
    url_variables=("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    login_variables=("OPENAI_ADMIN_KEY", "OPENAI_CUSTOM_HEADERS"),
    image_tokens=50_000,  # The most for any of its models is some 48,000.
    azure_key_header="api-key",
    passed_headers=("openai-beta", "openai-organization", "openai-project"),
    may_choose_tier=True,
)
ANTHROPIC = Provider(
    name="anthropic",
    url="https://api.anthropic.com",
    prefix="/v1",
    pasted="(/v1)?(/messages)?",
    key_variable="ANTHROPIC_API_KEY",
    url_variables=("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
    login_variables=("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_CUSTOM_HEADERS"),
    image_tokens=5000,  # It scales a larger image down.
    key_header="x-api-key",
    azure_key_header="x-api-key",
    # The later version refuses every sampling parameter, even on models that have them.
    headers={"anthropic-version": "2023-06-01"},
    passed_headers=(
        "anthropic-version",
        "anthropic-beta",
        "anthropic-workspace-id",
        "anthropic-user-profile-id",
    ),
    list_headers=("anthropic-beta",),
)
