"""Reads a logged request into a scenario's terms, and notes all that does not fit them."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.common.errors import InputError
from workbench.common.secrets import MASK
from workbench.importers.logs import responses_api
from workbench.importers.logs.credentials import Credentials, is_credential
from workbench.importers.logs.log import Json, Record, decoded, is_response_key
from workbench.importers.logs.messages import Malformed, Messages, reply_in
from workbench.scenario.model import Turn

_TOKEN_LIMITS = ("max_completion_tokens", "max_tokens")
_NOT_PARAMS = {
    "model",
    "messages",
    "system",
    "stream",
    "stream_options",
    "extra_body",
    *_TOKEN_LIMITS,
}
# What a client library or a logger keeps beside the body's own keys.
_NOT_SENT = {
    *("headers", "extra_headers", "extra_query", "api_base", "base_url", "url", "method"),
    *("timeout", "anthropic_version", "betas", "id", "request_id", "custom_id", "timestamp"),
    *("time", "created_at", "level", "status", "latency_ms", "duration_ms", "usage"),
}
# Leaves out a password and the query, where keys travel.
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^?#]*?)/(?:chat/completions|messages|responses)\b")
_PROVIDERS = ("https://api.openai.com/v1", "https://api.anthropic.com/v1")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Conversation:
    """A logged request and its reply, in the form that a scenario needs."""

    turns: list[Turn]
    reply: str = ""
    system: str = ""
    images: list[tuple[str, bytes]] = field(default_factory=list)  # A suffix and the data each.
    # An arm's keys, such as `model` and `params`.
    settings: Json = field(default_factory=dict)
    # A sentence for each thing that a replay will not send as it was logged.
    lost: list[str] = field(default_factory=list)


def conversation_in(record: Record, where: str) -> Conversation:
    """Reads one record of a log. `where` names the record in errors."""
    try:
        return _read(record)
    except Malformed as error:
        raise InputError(f"{where}: {error}. Mend it, or choose another record.") from None
    except RecursionError:
        raise InputError(f"{where} is nested too deeply. Choose another record.") from None


def _read(record: Record) -> Conversation:
    credentials = Credentials([*record.wrappers, record.body])
    body, response = credentials.hide_in([record.body, decoded(record.response)])
    lost = []
    if _SURROGATE.search(json.dumps(record.body, ensure_ascii=False)):
        lost.append("Half of a character (a lone surrogate) became `?`.")
    if "messages" not in body:
        body = responses_api.as_chat(body, lost)
    url = _url([*record.wrappers, record.body])
    runner = _guess_runner(body, response, url)
    messages = Messages(body, credentials, lost)
    reply = reply_in(response)
    if ending := messages.take_ending():
        if reply is None and runner == "openai":
            lost.append("The last message is the assistant's, so it is taken for the reply.")
            reply = ending
        else:
            lost.append(
                "The final assistant message (a prefill) is not sent, because a case ends with "
                "the user or a tool. The model now writes that part too."
            )
            if reply:
                reply = ending + reply
    if response and reply is None:
        lost.append("The logged response holds no reply that can be read.")
    endpoint = None
    if found := _URL.match(url):
        endpoint = found[1] + found[2]
    settings = {
        "runner": runner,
        "model": body.get("model"),
        "base_url": None if endpoint in _PROVIDERS else credentials.hide_in(endpoint),
        "max_tokens": _max_tokens(body),
        "params": _params(body, lost),
    }
    if not isinstance(settings["model"], str | None):
        raise Malformed("`model` should be text")
    turns = _without_nulls(messages.turns, "turns", lost)
    if MASK in json.dumps([turns, reply, messages.system, settings]):
        lost.append(f"What looked like a credential now reads {MASK}.")
    return Conversation(
        turns, reply or "", messages.system, messages.images, settings, list(dict.fromkeys(lost))
    )


def _url(holders: list[Json]) -> str:
    """The URL that the request went to, if the log has it."""
    return next((each["url"] for each in holders if isinstance(each.get("url"), str)), "")


def _guess_runner(body: Json, response: Any, url: str) -> Literal["openai", "anthropic"]:
    """Tells which API a request was for: by its URL, else its shape, else its model's name.

    The name comes last, because Claude can be asked in OpenAI's format too.
    """
    if "/messages" in url:
        return "anthropic"
    if "/chat/completions" in url:
        return "openai"
    shape = json.dumps([body.get("messages"), body.get("tools"), response])
    if body.keys() & {"system", "anthropic_version", "stop_sequences"} or re.search(
        r'"type": "(tool_use|tool_result|image)"|"(input_schema|stop_reason)":', shape
    ):
        return "anthropic"
    if re.search(r'"role": "(system|developer|tool)"|"(choices|function|image_url)":', shape):
        return "openai"
    return "anthropic" if str(body.get("model")).startswith("claude") else "openai"


def _max_tokens(body: Json) -> int | None:
    limit = next((body[key] for key in _TOKEN_LIMITS if body.get(key)), None)
    # A log that went through a data frame has 200.0.
    if limit and not (isinstance(limit, int | float) and limit % 1 == 0):
        raise Malformed("`max_tokens` should be a whole number")
    return int(limit) if limit else None


def _params(body: Json, lost: list[str]) -> Json:
    """The request's model parameters. Each one that is left out is noted in `lost`."""
    params = {}
    extra = body["extra_body"] if isinstance(body.get("extra_body"), dict) else {}
    for key, value in {**body, **extra}.items():
        if value is None or key in _NOT_PARAMS or is_response_key(key) or (key, value) == ("n", 1):
            continue
        if key == "n":
            lost.append("`n` is left out, because a run is one reply. Raise `runs` instead.")
        elif is_credential(key) or key in _NOT_SENT:
            lost.append(f"`{key}` is left out: it is a credential, or no parameter of a model.")
        else:
            params[key] = _without_nulls(value, f"params.{key}", lost)
    return params


def _without_nulls(value: Any, place: str, lost: list[str]) -> Any:
    """Copies a JSON value without its nulls, which TOML lacks, and notes each in `lost`."""
    if isinstance(value, float) and not math.isfinite(value):
        raise Malformed(f"`{place}` should be a finite number")
    if not isinstance(value, dict | list):
        return value
    kept = {}
    for key, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
        inner = f"{place}.{key}" if isinstance(value, dict) else f"{place}[{key}]"
        if each is None:
            lost.append(f"The null at `{inner}` is left out, because TOML has no null.")
        else:
            kept[key] = _without_nulls(each, inner, lost)
    return kept if isinstance(value, dict) else list(kept.values())
