"""LiteLLM's standard logging payload, and the rows of its table of spending."""

from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Malformed,
    Related,
    decoded,
    first,
    seconds,
    table,
    word,
)
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES

_NO_CHATS = ("embedding", "image", "speech", "transcription", "moderation", "rerank", "mcp")


def _entries(item: Json) -> list[Entry] | None:
    payload = _payload(item)
    if "messages" not in payload or not payload.keys() & {"call_type", "model_parameters"}:
        return None
    is_call = not any(kind in word(payload, "call_type") for kind in _NO_CHATS)
    trace = word(payload, "trace_id", "session_id")
    started, response = (
        seconds(payload.get("startTime")),
        word(table(payload.get("response")), "id"),
    )
    return [Entry(is_call, trace=trace, started=started, response_id=response)]


def _record(item: Json, _: Related) -> CallRecord:
    payload = _payload(item)
    # All the other fields are the log's own, and some say who the user is.
    asked = table(payload.get("proxy_server_request"))
    body = dict(table(first(payload, "model_parameters") or asked.get("body", asked)))
    messages = decoded(payload["messages"], "[{") or first(body, "messages", "input")
    if not messages or "redacted-by-litellm" in str(messages)[:200]:
        raise Malformed("LiteLLM was set not to log its messages")
    body.pop("input", None)
    provider, model = word(payload, "custom_llm_provider"), payload.get("model")
    if isinstance(model, str):
        model = model.removeprefix(f"{provider}/")
    record = CallRecord(body | {"model": model, "messages": messages}, payload.get("response"))
    record.wrappers, record.url, record.provider = [payload], word(payload, "api_base"), provider
    if "responses" in word(payload, "call_type"):
        record.dialect = RESPONSES
    elif provider == "anthropic":
        record.dialect = MESSAGES  # LiteLLM logs the request before it translates it.
    if "litellm_truncated" in str(messages):
        record.gaps.append("LiteLLM cut a long message short when it logged it.")
    return record


def _payload(item: Json) -> Json:
    return table(item.get("standard_logging_object")) or item


FORMAT = Format(_entries, _record, advice="None of its calls is a chat.")
