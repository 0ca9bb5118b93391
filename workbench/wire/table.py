"""The APIs that Workbench speaks."""

from workbench.wire.chat import CHAT
from workbench.wire.messages import MESSAGES
from workbench.wire.responses import RESPONSES

DIALECTS = {each.name: each for each in (CHAT, RESPONSES, MESSAGES)}

PROVIDERS = {each.provider.name: each.provider for each in DIALECTS.values()}
KEY_HEADERS = {
    x for each in PROVIDERS.values() for x in (each.key_header, each.azure_key_header) if x
}
USUAL_API = CHAT.name  # Where a scenario or a recording names none.
# In place of an API's name, for a step that is kept as the `system` and `turns` of a scenario.
TURNS = "turns"


def apis_of(provider: str) -> list[str]:
    return [name for name, each in DIALECTS.items() if each.provider.name == provider]
