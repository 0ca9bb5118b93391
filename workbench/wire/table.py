"""The APIs that Workbench speaks."""

from workbench.wire.chat import CHAT
from workbench.wire.dialect import Dialect
from workbench.wire.embeddings import EMBEDDINGS, as_recorded
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES

DIALECTS = {each.name: each for each in (CHAT, RESPONSES, MESSAGES)}
PASSED_ON = (*DIALECTS.values(), EMBEDDINGS)  # By the gateway.

PROVIDERS = {each.provider.name: each.provider for each in DIALECTS.values()}
KEY_HEADERS = {
    x for each in PROVIDERS.values() for x in (each.key_header, each.azure_key_header) if x
}
PARAMS = {key for each in DIALECTS.values() for key in each.params}  # Those of any API.
USUAL_API = CHAT.name  # Where a scenario or a recording names none.
# In place of an API's name, for a step that is kept as the `system` and `turns` of a scenario.
TURNS = "turns"


def is_conversation(api: str) -> bool:
    """Whether a call in this API is a step of a conversation, which an embedding is not."""
    return api != EMBEDDINGS.name


def as_stored(dialect: Dialect, body: Json) -> Json:
    """A request as its step keeps it."""
    return body if is_conversation(dialect.name) else as_recorded(body)


def apis_of(provider: str) -> list[str]:
    return [name for name, each in DIALECTS.items() if each.provider.name == provider]
