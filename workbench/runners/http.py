"""The `http` runner: a service behind a URL is the thing under test."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import httpx
from pydantic import AfterValidator, Field

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.text import one_line, well_formed
from workbench.runners.api.errors import INPUT_STATUSES, LONGEST_WAIT, wait_asked
from workbench.runners.api.http import Connections, header_secrets
from workbench.runners.api.reader import error_text, is_event_stream
from workbench.runners.base import Call, ReportedCosts, RunError, Runner, check_event_size
from workbench.scenario.keys import fields
from workbench.scenario.keys.json_paths import parse_path, select
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings
from workbench.scenario.templates.filling import (
    OTHER_SYNTAX,
    PLACEHOLDER,
    braced,
    fill,
    fill_whole,
    names_in,
)
from workbench.scenario.templates.values import as_json, as_text, data_of
from workbench.wire.model import dollars

PROMPT, SYSTEM = "prompt", "system"
# The service did no work. After any other error it may have paid for a model's call.
_TURNED_AWAY = (301, 307, 308, 401, 403, 404, 405, 429)
_SHAPE_DEPTH, _SHAPE_KEYS, _QUOTED_CHARS = 4, 12, 400


def _url(value: str) -> str:
    parts = urlsplit(PLACEHOLDER.sub("{}", value))
    if "{" in parts.netloc or value.startswith("{"):
        raise ValueError("may have a {{name}} only in its path or query. Write out the host")
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should start with http:// or https://, as in http://127.0.0.1:8000/ask")
    if parts.username or parts.password:
        raise ValueError("should hold no password. Name the key's variable in `headers_env`")
    if "#" in value:
        raise ValueError("has a #, and what follows that is never sent. Remove it, or write %23")
    try:
        httpx.URL(PLACEHOLDER.sub("x", value))
    except httpx.InvalidURL as error:
        raise ValueError(f"is not a valid address: {error}") from None
    return value


def _path(value: str) -> str:
    parse_path(value)
    return value


def _texts_in(data: Any) -> Iterator[str]:
    """Every text among a JSON value's values. Raises ValueError for a key with a {{name}}."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        if key := next(filter(names_in, data), None):
            raise ValueError(f"has the key `{key}`, but only values are filled in. Write it out")
        yield from _texts_in(list(data.values()))
    elif isinstance(data, list):
        for each in data:
            yield from _texts_in(each)


def _body(table: dict[str, Any]) -> dict[str, Any]:
    list(_texts_in(table))
    return table


_JsonPath = Annotated[fields.Text, AfterValidator(_path)]


class ServiceSettings(Settings):
    shared_keys = ("headers", "headers_env", "max_run_usd", "retries")
    unread_keys = ("model", "fixture")
    guarded_keys = (*Settings.guarded_keys, "url")

    url: Annotated[str, AfterValidator(_url)] | None = Field(
        None, description="The service's address. Its path and query may hold a {{name}}."
    )
    body: Annotated[fields.Table, AfterValidator(_body)] | None = Field(
        None,
        description="The JSON to post, with {{prompt}}, {{system}} or a {{column}} in its values. "
        "Without it, the request is a GET.",
    )
    reply: _JsonPath | None = Field(
        None, description="The JSON path of the reply, such as data.answer. Without it, all of it."
    )
    cost: _JsonPath | None = Field(
        None, description="The JSON path of a run's cost in USD. Without it, `max_run_usd`."
    )

    @property
    def _written(self) -> list[str]:
        return list(_texts_in([self.url, self.body]))

    @property
    def names(self) -> list[str]:
        """The names that its URL and body use."""
        return list(dict.fromkeys(name for text in self._written for name in names_in(text)))

    @property
    def texts(self) -> list[str]:
        return [*super().texts, *(fill(x, {PROMPT: "", SYSTEM: ""}) for x in self._written)]

    @property
    def usual_prompt(self) -> str | None:
        names = [PROMPT] if PROMPT in self.names else [x for x in self.names if x != SYSTEM]
        return "\n".join(map(braced, names)) or None

    def values_given(self, values: Mapping[str, str]) -> Mapping[str, str]:
        own = {x: values[x] for x in self.names if x in values and x not in (PROMPT, SYSTEM)}
        return {**super().values_given(values), **own}


class ServiceRunner(Runner):
    settings_model = ServiceSettings
    can_judge = False
    counts_tokens = has_steps = False

    def __init__(self, settings: ServiceSettings) -> None:
        if not settings.url:
            raise SetupError('`url` is missing. Add one, such as "http://127.0.0.1:8000/ask".')
        if settings.max_run_usd is None:
            raise SetupError(
                "`max_run_usd` is missing, so the cap could not hold. Add the most that one "
                "request to the service can cost, or `max_run_usd = 0` if it is free."
            )
        for found in filter(None, map(OTHER_SYNTAX.search, settings.texts)):
            raise SetupError(
                f"`url` and `body` fill in only a plain {braced('name')}, so `{found[0]}` would be "
                "sent as typed. Move it to the prompt."
            )
        self._settings, self._url, self._max_run_usd = settings, settings.url, settings.max_run_usd
        self._reported = ReportedCosts(settings.max_run_usd)

    @property
    def price_in_doubt(self) -> bool:
        return bool(self._settings.cost) and self._reported.in_doubt

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        names, usual = self._settings.names, self._settings.usual_prompt
        for name in (name for name in names if name not in _values_of(request)):
            raise SetupError(f"there is no value for {braced(name)}. Add it to `vars`.")
        if PROMPT not in names and request.prompt != fill(usual or "", request.vars):
            raise _never_sent("prompt", PROMPT)
        if request.system and SYSTEM not in names:
            raise _never_sent("system prompt", SYSTEM)

    def worst_case(self, request: Request) -> Decimal:
        return self._max_run_usd

    def check(self) -> None:
        self._headers = self._settings.headers | header_secrets(self._settings, self.variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        # A cookie would make one run part of another's session.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
        url = httpx.URL(PLACEHOLDER.sub("x", self._url))
        self._service = Connections(url, self._headers, url_key="url", cookies=no_cookies)

    async def close(self) -> None:
        await self._service.close()

    async def run(self, call: Call) -> None:
        reply, values, body = call.reply, _values_of(call.request), self._settings.body
        reply.cost = ZERO
        url = filled_url(self._url, values)
        content = None if body is None else as_json(filled_body(body, values))
        async with self._service.response(reply, url, content) as response:
            if response.status_code in _TURNED_AWAY or not self._max_run_usd:
                reply.cost = ZERO
            if not response.is_success:
                text = await error_text(response)
                self._charge(call, _Answered(text), worked=False)
                raise self._refusal(response, text)
            answered = _Answered(await self._text_of(response))
        if not self._charge(call, answered, worked=True) and self._settings.cost:
            call.stderr(
                f"The answer has no amount at `{self._settings.cost}`, which `cost` names, so the "
                "run is charged at `max_run_usd`.\n"
            )
        reply.write(well_formed(self._reply_in(answered)))

    async def _text_of(self, response: httpx.Response) -> str:
        if is_event_stream(response):
            raise RunError(
                f"{self._service.name} answered with a stream of events. Have `body` or `headers` "
                "ask for one whole answer.",
                fatal=True,
            )
        text = ""
        async for part in response.aiter_text():
            text += part
            check_event_size(len(text))
        return text

    def _charge(self, call: Call, answered: "_Answered", *, worked: bool) -> bool:
        """Takes the cost from the answer, and says whether it gave one."""
        found = answered.at(self._settings.cost) if self._settings.cost else []
        amounts = [amount for amount in map(dollars, found) if amount is not None]
        if is_given := bool(found) and len(amounts) == len(found):
            call.reply.cost = sum(amounts, ZERO)
        self._reported.note(call.reply.cost, worked=worked)
        return is_given

    def _reply_in(self, answered: "_Answered") -> str:
        if not (path := self._settings.reply):
            return answered.text
        if not (found := answered.at(path)):
            came = shape_of(answered.data[0]) if answered.data else "text that is not JSON"
            raise RunError(
                f"The answer has nothing at `{path}`. Set `reply` to a path in what came: "
                f"{one_line(came, _QUOTED_CHARS)}."
            )
        return as_text(found if None in parse_path(path) else found[0])

    def _refusal(self, response: httpx.Response, text: str) -> RunError:
        status, wait = response.status_code, wait_asked(response.headers)
        said = one_line(text, _QUOTED_CHARS).rstrip(".") or response.reason_phrase
        may_pass = status in (408, 429) or status >= 500
        advice = None
        if status < 400:
            said = f"a redirect to {one_line(response.headers.get('location', '?'), _QUOTED_CHARS)}"
            advice = "It is not followed, so that no key goes elsewhere. Put the address in `url`."
        elif status in (401, 403):
            advice = "Check the key that `headers_env` names."
        elif status == 405 or (status == 404 and not names_in(self._url)):
            advice = "Check `url`. With a `body` the request is a POST, and without one a GET."
        elif may_pass and wait is not None and wait > LONGEST_WAIT:
            advice = f"It asks to wait {wait:,.0f} seconds."
        message = f"{self._service.name} answered {status}: {said}."
        if advice:
            return RunError(f"{message} {advice}", fatal=True, quoted=said)
        pause_s = 0.0 if wait is None and status == 429 else wait
        about_input = status in (404, *INPUT_STATUSES)
        return RunError(message, may_pass, pause_s=pause_s, about_input=about_input, quoted=said)


class _Answered:
    """The body that a service sent."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def data(self) -> list[Any]:
        """Its JSON value, or nothing if it is not JSON."""
        with suppress(ValueError, RecursionError):
            return [json.loads(self.text)]
        return []

    def at(self, path: str) -> list[Any]:
        return [found for data in self.data for found in select(data, parse_path(path))]


def _values_of(request: Request) -> dict[str, str]:
    return {**request.vars, PROMPT: request.prompt, SYSTEM: request.system}


def _never_sent(what: str, name: str) -> SetupError:
    return SetupError(
        f"the {what} would never reach the service. Put {braced(name)} in `body` or `url`, as in "
        f'body = {{ {name} = "{braced(name)}" }}, or remove the {what}.'
    )


def filled_url(url: str, values: Mapping[str, str]) -> httpx.URL:
    """The address with each value escaped, so that it stays in its place. Raises RunError."""
    escaped = {name: quote(values[name], safe="") for name in names_in(url)}
    for segment in filter(names_in, url.partition("?")[0].split("/")):
        # Servers resolve these even when they are escaped.
        if fill(segment, escaped) in ("", ".", ".."):
            raise RunError(
                f"The value of {segment} is empty or only dots, which would change the path of "
                "`url`. Send it in the query or in `body`.",
                about_input=True,
            )
    try:
        return httpx.URL(fill(url, escaped))
    except httpx.InvalidURL:
        message = "The values are too long for `url`. Send them in `body`."
        raise RunError(message, about_input=True) from None


def filled_body(data: Any, values: Mapping[str, str]) -> Any:
    """The body with its texts filled in. A text that is one {{name}} takes that value's type."""
    if isinstance(data, dict):
        return {key: filled_body(each, values) for key, each in data.items()}
    if isinstance(data, list):
        return [filled_body(each, values) for each in data]
    return data_of(fill_whole(data, values)) if isinstance(data, str) else data


def shape_of(data: Any, depth: int = _SHAPE_DEPTH) -> str:
    """A JSON value's keys and types, without its values."""
    if isinstance(data, dict):
        shown = list(data.items())[: _SHAPE_KEYS if depth else 0]
        parts = [f"{key}: {shape_of(each, depth - 1)}" for key, each in shown]
        return f"{{{', '.join(parts + ['…'] * (len(shown) < len(data)))}}}"
    if isinstance(data, list):
        return f"[{shape_of(data[0], depth - 1) if data and depth else '…' * bool(data)}]"
    if data is None or isinstance(data, bool):
        return json.dumps(data)
    return "text" if isinstance(data, str) else "number"
