"""Works out which API a logged call was for, and at which address."""

import json
import re
from urllib.parse import parse_qsl, urlencode

from workbench.importers.logs.record import CallRecord, first, table, tables
from workbench.importers.logs.shapes import conversation_key, is_responses_item
from workbench.wire.chat import CHAT
from workbench.wire.dialect import Dialect
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES
from workbench.wire.table import DIALECTS

# Leaves out a password, and keeps the query apart: keys travel in both.
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^?#\s]*)(?:\?([^#]*))?")
_PATHS = {each.path: each for each in DIALECTS.values()}
_PROVIDERS = re.compile(r"https://api\.(openai|anthropic)\.com(:443)?(/v1)?")
_KEPT_IN_QUERY = "api-version"
_ANTHROPIC_KEYS = {"system", "anthropic_version", "stop_sequences"}
_OF_ANTHROPIC = re.compile(r'"type": "(tool_use|tool_result|image)"|"(input_schema|stop_reason)":')
_OPENAI_MODEL = re.compile(r"gpt-|o\d")
_OTHER_MODELS = re.compile("gemini|gemma|llama|mistral|deepseek|qwen|grok", re.IGNORECASE)
_OF_OPENAI = re.compile(r'"role": "(system|developer|tool)"|"(choices|function|image_url)":')


def dialect_of(record: CallRecord, body: Json) -> Dialect:
    """Tells the API by the log's word, else the URL, else the shape, else the model's name.

    Claude's name comes last, because it can be asked in OpenAI's format too.
    """
    path = record.url.partition("?")[0].rstrip("/")
    if said := record.dialect or next((x for end, x in _PATHS.items() if path.endswith(end)), None):
        return said
    if _is_for_responses(record, body):
        return RESPONSES
    is_claude = str(body.get("model")).startswith("claude")
    if not record.verbatim:  # A tracer gives every provider's calls the same shape.
        provider = record.provider.lower()
        is_anthropic = provider.startswith("anthropic") or (is_claude and provider != "openai")
        return MESSAGES if is_anthropic else CHAT
    if _OPENAI_MODEL.match(str(body.get("model"))):
        return CHAT
    shape = json.dumps([body.get("messages"), body.get("tools"), record.response])
    if body.keys() & _ANTHROPIC_KEYS or _OF_ANTHROPIC.search(shape):
        return MESSAGES
    return MESSAGES if is_claude and not _OF_OPENAI.search(shape) else CHAT


def base_url_of(record: CallRecord, body: Json, lost: list[str]) -> str | None:
    """The logged endpoint, or None if that is the provider's own or is not known."""
    if not (found := _URL.match(record.url)):
        family = _OTHER_MODELS.match(model := str(body.get("model")))
        provider = record.provider or (family[0] if family else "")
        if not _default_address_serves(provider.lower(), model):
            lost.append(
                f"The log has no address for its provider, `{provider}`. Set `base_url` to "
                "one that speaks OpenAI's API, or the replay goes to OpenAI."
            )
        return None
    base = found[1] + found[2].rstrip("/")
    ends = [end for end in _PATHS if base.endswith(end)]
    base = base.removesuffix(ends[0]) if ends else base
    if _PROVIDERS.fullmatch(base):
        return None
    if not ends and not _is_given_as_a_base(record):
        lost.append("The logged URL is not that of a known API, so it is left out.")
        return None
    query = dict(parse_qsl(found[3] or ""))
    version = query.pop(_KEPT_IN_QUERY, None) or _version_in([*record.wrappers, body])
    if query:
        lost.append("A part of the URL's query is left out, because it may be a credential.")
    return f"{base}?{urlencode({_KEPT_IN_QUERY: version})}" if version else base


def _is_for_responses(record: CallRecord, body: Json) -> bool:
    key = conversation_key(body)
    items, response = tables(body.get(key)), table(record.response)
    if RESPONSES.is_whole_response(response) or any(map(is_responses_item, items)):
        return True
    if response.keys() & {"role", "choices"} or any(x.get("tool_calls") for x in items):
        return False
    return key == "input" or (isinstance(body.get("text"), dict) and "format" in body["text"])


def _default_address_serves(provider: str, model: str) -> bool:
    """Whether the call went to OpenAI or Anthropic, as far as the log says."""
    if not provider or provider.startswith(("openai", "anthropic")):
        return True
    # An agent's library may give its own name as the provider, so the model decides.
    is_their_model = re.match(r"gpt-(?!oss)|o\d|claude-", model)
    return bool(is_their_model) and not re.search("azure|bedrock", provider)


def _is_given_as_a_base(record: CallRecord) -> bool:
    """Whether the log calls the URL a base. A bare `url` may be that of the user's own page."""
    holders = [*record.wrappers, record.body]
    is_base = any(x == record.url and "base" in key for each in holders for key, x in each.items())
    return is_base and not re.search(
        r":(stream)?generateContent|/(converse|invoke)", record.url, re.I
    )


def _version_in(holders: list[Json]) -> str | None:
    for holder in holders:
        version = first(holder | table(holder.get("extra_query")), _KEPT_IN_QUERY, "api_version")
        if isinstance(version, str):
            return version
    return None
