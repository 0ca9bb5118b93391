"""What the HTTP runners share: keys, connections, event streams, and what a refusal means."""

import json
import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from httpx_sse import EventSource

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.text import one_line
from workbench.runners.base import Reply, RunError
from workbench.scenario.settings import EndpointKeys, is_loopback

_LONGEST_WAIT = 120
# The run's own timeout covers everything after connecting.
_TIMEOUT = httpx.Timeout(None, connect=10)
_NOT_PARAMS = {"model", "system", "messages", "stream", "stream_options"}
_NOT_PARAMS |= {"max_tokens", "max_completion_tokens"}
_OUT_OF_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "usage_limit_exceeded",
    "spend_limit",
    "credit balance is too low",
    "specified api usage limits",
)


def api_key(settings: EndpointKeys, default_variable: str) -> str | None:
    """The default variable is read only for the provider's own endpoint."""
    variable = settings.api_key_env or (None if settings.base_url else default_variable)
    if not variable:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        raise SetupError(f"${variable} is not set. Export the API key under that name.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"${variable} holds characters that no API key has. Export it again.")
    return key


class Refused(RunError):
    """Refused by its status code, which costs nothing. `body` is the provider's error."""

    status: int
    body: str


class Endpoint:
    def __init__(self, url: httpx.URL, headers: Mapping[str, str]) -> None:
        self._url, self._headers = url, {"content-type": "application/json", **headers}
        self._name = f"{url.scheme}://{url.netloc.decode()}"
        # A client per call in flight: one shared pool spends its time scanning its connections.
        self._idle: list[httpx.AsyncClient] = []
        self._tls = url.scheme == "https" and httpx.create_ssl_context()

    @asynccontextmanager
    async def post(self, body: dict[str, Any], reply: Reply) -> AsyncIterator[AsyncIterator[Any]]:
        """Yields the JSON events of the answer. A server that does not stream gives just one."""
        client = self._idle.pop() if self._idle else self._connect()
        answered = False
        try:
            async with client.stream("POST", self._url, content=json.dumps(body)) as response:
                answered = True
                if not response.is_success:
                    reply.cost = ZERO
                    await response.aread()
                    raise _refusal(response, self._name, body.keys() - _NOT_PARAMS)
                with _unreadable(self._name):
                    yield _events(response)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            reply.cost = ZERO
            advice = "Check `base_url`, and that the server is running."
            raise RunError(f"Cannot reach {self._name}: {_cause(error)}. {advice}", True) from None
        except httpx.HTTPError as error:
            message = f"The connection to {self._name} broke: {_cause(error)}."
            raise RunError(message, retry=not answered) from None
        finally:
            self._idle.append(client)

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _connect(self) -> httpx.AsyncClient:
        through_proxy = not is_loopback(self._name)
        return httpx.AsyncClient(
            headers=self._headers, verify=self._tls, timeout=_TIMEOUT, trust_env=through_proxy
        )


def url_under(base: str, path: str) -> httpx.URL:
    """Keeps a query, such as Azure's `api-version`; and `base` may already end in `path`."""
    try:
        url = httpx.URL(base)
    except httpx.InvalidURL as error:
        raise RunError(f"`base_url` is not valid: {_cause(error)}.", fatal=True) from None
    return url.copy_with(path=url.path.rstrip("/").removesuffix(path) + path)


def stream_error(error: object) -> RunError:
    """For an error that arrives under status 200."""
    return RunError(
        f"The provider failed in mid-reply: {_message(error)}",
        fatal=_is_out_of_money(json.dumps(error)),
    )


async def _events(response: httpx.Response) -> AsyncIterator[Any]:
    if "text/event-stream" not in response.headers.get("content-type", ""):
        yield json.loads(await response.aread())
        return
    async for event in EventSource(response).aiter_sse():
        if event.data.strip() not in ("", "[DONE]"):
            yield json.loads(event.data)


@contextmanager
def _unreadable(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise RunError(
            f"{name} did not answer in the runner's format ({_cause(error)}). "
            "Check `base_url` and `runner`."
        ) from None


def _refusal(response: httpx.Response, name: str, params: set[str]) -> Refused:
    status, body, wait = response.status_code, response.text, _wait(response.headers)
    error: Any = body
    with suppress(ValueError, LookupError, TypeError):
        error = response.json()["error"]
    refused = Refused(f"{name} answered {status}: {_message(error).rstrip('.')}.")
    refused.status, refused.body = status, body
    should_retry = response.headers.get("x-should-retry")
    passing = status in (408, 409, 429) or status >= 500 or (status == 402 and wait is not None)
    if _is_out_of_money(body) or (status == 402 and not passing):
        advice = "The account is out of credit or over its limit."
    elif status == 401 or (status == 403 and "moderation" not in body):
        advice = "Check the API key, and `api_key_env`."
    elif status in (404, 405) or status < 400:
        advice = "Check `model` and `base_url`, which usually ends in /v1."
    elif passing and wait is not None and wait > _LONGEST_WAIT:
        advice = f"It asks to wait {wait:,.0f} seconds."
    else:
        refused.retry = should_retry == "true" or (passing and should_retry != "false")
        refused.pause_s = 0.0 if wait is None and status == 429 else wait
        refused.message += _blame(params, _message(error)) if status in (400, 422) else ""
        return refused
    refused.message += f" {advice}"
    refused.fatal = True
    return refused


def _blame(params: set[str], message: str) -> str:
    """Not every provider says which parameter it rejected."""
    if named := params & set(re.findall(r"\w+", message)):
        return f" Change or remove `{'`, `'.join(sorted(named))}` in `params`."
    return f" The request's `params` held `{'`, `'.join(sorted(params))}`." if params else ""


def _wait(headers: httpx.Headers) -> float | None:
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


def _cause(error: Exception) -> str:
    return one_line(str(error)).rstrip(".") or type(error).__name__
