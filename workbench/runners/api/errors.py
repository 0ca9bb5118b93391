"""What a provider's error means: try again, give up on this input, or stop the batch."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from workbench.common.text import one_line
from workbench.runners.base import RunError
from workbench.wire.dialect import Dialect
from workbench.wire.model import Json

# The request may be at fault, so another input may well be accepted.
INPUT_STATUSES = (400, 413, 422)

LONGEST_WAIT = 120
_FILTERED = re.compile(r"moderation|guardrail|content[ _](filter|policy)", re.IGNORECASE)
# The status that goes with each type or code of error, for one that arrives under status 200.
_STATUSES = {
    400: ("invalid_request_error", "content_filter", "context_length_exceeded"),
    401: ("authentication_error", "invalid_api_key"),
    402: ("billing_error", "insufficient_quota"),
    403: ("permission_error",),
    404: ("not_found_error", "model_not_found"),
    413: ("request_too_large",),
    429: ("rate_limit_error", "rate_limit_exceeded", "slow_down", "too_many_requests"),
    500: ("api_error", "server_error", "internal_error", "internal_server_error"),
    503: ("service_unavailable", "service_unavailable_error", "unavailable_error"),
    529: ("overloaded_error", "overloaded", "server_is_overloaded", "engine_overloaded"),
}
_OUT_OF_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "usage_limit_exceeded",
    "spend_limit",
    "credit balance is too low",
    "specified api usage limits",
)


class Rejected(RunError):
    """The provider turned the request away, which costs nothing. `body` is its error."""

    body: str
    status: int
    headers: httpx.Headers

    def is_about(self, names: str) -> bool:
        """Whether the error mentions a parameter whose name fits this pattern."""
        return self.status not in (401, 402, 403, 429) and bool(re.search(names, self.body))


def status_of(error: object) -> int | None:
    """The HTTP status that an error in a stream stands for, if it says."""
    if not isinstance(error, dict):
        return None
    for label in (str(error.get(key)) for key in ("code", "status", "type")):
        if re.fullmatch(r"[45]\d\d", label):
            return int(label)
        for status, labels in _STATUSES.items():
            if label in labels:
                return status
    return None


def in_mid_reply(error: object) -> RunError:
    body = json.dumps(error)
    return RunError(
        f"The provider failed in mid-reply: {_message(error)}",
        fatal=_is_out_of_money(body),
        quoted=_message(error),
        about_input=status_of(error) in INPUT_STATUSES or bool(_FILTERED.search(body)),
    )


def rejection(
    server: str, status: int, body: str, headers: httpx.Headers, dialect: Dialect, sent: Json
) -> Rejected:
    """The error for a request that was turned away. `sent` is that request."""
    error: Any = body
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        error = json.loads(body)["error"]
    said = _message(error).rstrip(".")
    rejected = Rejected(f"{server} answered {status}: {said}.", quoted=said)
    rejected.body, rejected.status, rejected.headers = body, status, headers
    wait = wait_asked(headers)
    should_retry = headers.get("x-should-retry")
    may_pass = status in (408, 409, 429) or status >= 500 or (status == 402 and wait is not None)
    filtered = not may_pass and bool(_FILTERED.search(body))
    if _is_out_of_money(body) or (status == 402 and not may_pass):
        advice = "The account is out of credit or over its limit."
    elif status == 401 or (status == 403 and not filtered):
        advice = "Check the API key, and `api_key_env`."
        if server.endswith(".azure.com") or "bearer" in headers.get("www-authenticate", "").lower():
            advice += ' For a bearer token, set `auth = "bearer"`.'
    elif status in (404, 405) or status < 400:
        advice = "Check `model` and `base_url`, which usually ends in /v1."
    elif may_pass and wait is not None and wait > LONGEST_WAIT:
        advice = f"It asks to wait {wait:,.0f} seconds."
    else:
        rejected.retry = should_retry == "true" or (may_pass and should_retry != "false")
        rejected.pause_s = 0.0 if wait is None and status == 429 else wait
        rejected.about_input = filtered or status in INPUT_STATUSES
        if status in (400, 422) and not filtered:
            rejected.message += _advice_on_request(dialect, sent, _message(error))
        return rejected
    rejected.message += f" {advice}"
    rejected.fatal = True
    return rejected


def _advice_on_request(dialect: Dialect, sent: Json, message: str) -> str:
    for pattern, advice in dialect.advice.items():
        if re.search(pattern, message, re.IGNORECASE):
            return f" {advice}"
    if re.search(r"thought_?signature|reasoning_content", message, re.IGNORECASE):
        return " A turn or a tool call in `turns` carries a provider's own fields in `extra`."
    ours = {"model", "stream", "store", dialect.system_key, dialect.conversation_key}
    params = sent.keys() - {*ours, *dialect.limit_keys, *dialect.dispensable}
    # Not every provider says which it rejected.
    if named := params & set(re.findall(r"\w+", message)):
        return f" Change or remove `{'`, `'.join(sorted(named))}` in `params`."
    return f" The request's `params` held `{'`, `'.join(sorted(params))}`." if params else ""


def wait_asked(headers: httpx.Headers) -> float | None:
    """The seconds that the provider asks us to wait, if it says."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _is_out_of_money(body: str) -> bool:
    return any(sign in body.lower() for sign in _OUT_OF_MONEY)


def _message(error: object) -> str:
    if not isinstance(error, dict):
        return one_line(str(error), 400) or "(no message)"
    labels = [f"parameter `{error['param']}`"] if error.get("param") else []
    labels += [str(error[key]) for key in ("code", "type") if isinstance(error.get(key), str)][:1]
    message = one_line(str(error.get("message", error)), 400)
    return f"{message} ({', '.join(labels)})" if labels else message
