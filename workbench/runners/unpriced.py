"""Finds what a request asks of the provider beyond tokens, whose cost cannot be bounded."""

from workbench.steps.step import Api, Json

# Keys that make the provider do work which is not billed by the token, or not in this call.
# `models` and `plugins` are OpenRouter's: other models to fall back on, and paid extras.
_KEYS: dict[Api, tuple[str, ...]] = {
    "chat": ("web_search_options", "audio", "models", "plugins"),
    "responses": ("background", "context_management", "models", "plugins"),
    "messages": ("container", "mcp_servers", "inference_geo"),
}
# Prefixes of the types of tool that the caller runs itself, which cost only tokens.
_OWN_TOOLS: dict[Api, tuple[str, ...]] = {
    "chat": ("function", "custom"),
    "responses": ("function", "custom", "namespace", "local_shell", "apply_patch", "computer"),
    "messages": ("custom", "bash_", "text_editor_", "memory_", "computer_"),
}


def unpriced_part(api: Api, body: Json) -> str | None:
    """The first such thing in the request, as part of a sentence."""
    if keys := [key for key in _KEYS[api] if body.get(key) not in (None, False, [])]:
        return f"`{keys[0]}`"
    tools = body.get("tools")
    for tool in tools if isinstance(tools, list) else ():
        kind = str(tool.get("type") or "custom") if isinstance(tool, dict) else "custom"
        if not kind.startswith(_OWN_TOOLS[api]):
            return f"the provider's own tool `{kind}`"
    return None
