"""The base of runners that ask a model themselves: once, or again after tools and follow-ups."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners.api import http
from workbench.runners.api.conversation import converse, most_steps
from workbench.runners.api.errors import Rejected
from workbench.runners.api.http import Access
from workbench.runners.api.reader import Reader
from workbench.runners.base import DEFAULT_MAX_RUN_USD, Call, Reply, Runner
from workbench.runners.billing import Billing
from workbench.runners.prices import DEFAULT_MAX_TOKENS
from workbench.scenario.model import Request
from workbench.scenario.settings import Settings
from workbench.wire.bounds import Bounds, RequestBound
from workbench.wire.dialect import Dialect
from workbench.wire.model import ModelRequest, Usage

_SCHEMA_WORDS = "response_format|json_schema|output_config"
_BOUNDS_KEPT = 32


class _Blank:
    """Stands in for an image while a request is measured, so that no file is read."""

    data_url = "data:image/png;base64,"


class ModelRunner(Runner):
    replays_turns = True
    follows_up = True
    sends_images = True

    def __init__(
        self, settings: Settings, dialect: Dialect, billing: Billing | None = None
    ) -> None:
        if settings.tool and "tools" in settings.params:
            raise SetupError("there are both [[tool]] and `params.tools`. Keep one.")
        dialect.check_params(settings.params)
        self._settings, self._dialect = settings, dialect
        self._billing = billing or Billing(settings, dialect.provider)
        self._takes_schemas = True
        self._bounds: deque[tuple[Request, RequestBound]] = deque(maxlen=_BOUNDS_KEPT)
        self.runs_program = any(tool.command for tool in settings.tool)
        # With no price the worst case follows past bills, which a default limit would inflate.
        is_priced = settings.price or not self._billing.tiers.is_taken_as_free
        self._longest = settings.max_tokens or (DEFAULT_MAX_TOKENS if is_priced else 0)

    @property
    def doubts(self) -> list[Doubt]:
        return self._billing.doubts

    def require_known_costs(self) -> None:
        self._billing.tiers.require_price()
        is_paid = not (self._billing.tiers.is_free or self.notional)
        keys = self._settings
        if is_paid and (found := self._dialect.bounded.unbounded_in(keys.params, keys.free_params)):
            raise SetupError(f"`params` uses {found.cause}.", key="params", fix=found.fix)

    @property
    def price_in_doubt(self) -> bool:
        return self._billing.in_doubt

    def check(self) -> None:
        self._access = Access.read(self._settings, self._dialect.provider, self.variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        self._connect(self._settings.base_url, self._access)

    def _connect(self, base_url: str | None, access: Access) -> None:
        dialect = self._dialect
        url = http.url_under(dialect.provider, base_url, dialect.path)
        self._endpoint = http.endpoint_for(dialect, dialect.provider, url, access)

    async def close(self) -> None:
        await self._endpoint.close()

    def makes_steps(self, request: Request) -> bool:
        return bool(request.follow_ups or request.settings.tool)

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        if most_steps(request) <= len(request.follow_ups):
            raise SetupError("`max_turns` leaves no step for the last of `follow_ups`. Raise it.")
        is_priced = self.makes_steps(request) and self._worst_call(self._as_one_call(request))
        if is_priced and not self.worst_case(request):
            raise SetupError("`max_run_usd` is 0, but the model's calls have a price. Raise it.")

    def worst_case(self, request: Request) -> Decimal:
        if not self.makes_steps(request):
            return self._worst_call(request)
        if (limit := request.settings.max_run_usd) is not None:
            return limit
        return DEFAULT_MAX_RUN_USD if self._worst_call(self._as_one_call(request)) else ZERO

    def cost_of(self, usage: Usage) -> Decimal | None:
        billing = self._billing
        if billing.tiers.is_taken_as_free:
            return None
        return billing.tiers.at(billing.asked_tier).pricing(usage)

    async def run(self, call: Call) -> None:
        if not call.steps:
            await self._ask_once(call.request, call.reply)
            return
        try:
            last = await converse(self, self._as_one_call(call.request), call, call.steps)
        finally:
            call.reply.cost = ZERO  # Each step is charged by itself.
        call.reply.write(last.reply)
        call.reply.tool_calls = list(last.tool_calls)
        call.reply.cut, call.reply.refused = last.cut, last.refused

    async def _ask_once(self, request: Request, reply: Reply) -> None:
        """Asks with the request's `reply_schema`, and without it if the server turns that away."""
        if request.reply_schema and self._takes_schemas:
            try:
                await self._ask(request, reply)
                return
            except Rejected as rejected:
                # Not every server says what it objects to.
                may_be_why = rejected.status in (400, 422) or rejected.is_about(_SCHEMA_WORDS)
                if reply.cost != 0 or not may_be_why:
                    raise
        if request.reply_schema:
            await self._ask(replace(request, reply_schema=None), reply)
            self._takes_schemas = False
        else:
            await self._ask(request, reply)

    async def _ask(self, request: Request, reply: Reply) -> None:
        dialect, asked = self._dialect, _as_asked(request)
        reader = Reader(dialect, reply, self._billing, self._bound(request), self._longest)
        if longest := self._longest or (dialect.needs_limit and DEFAULT_MAX_TOKENS):
            asked = replace(asked, limit={self._endpoint.limit_key: longest})
        await self._endpoint.post(dialect.body(asked), reader)

    def _worst_call(self, request: Request) -> Decimal:
        """The most that asking the model once can cost."""
        return self._billing.worst_case(self._bound(request), self._longest)

    def _bound(self, request: Request) -> RequestBound:
        """What the request can be billed for. The latest are cached, since every run asks twice."""
        for measured, bound in tuple(self._bounds):  # A copy, as another thread may add one.
            if measured is request:
                return bound
        asked = _as_asked(request)
        body = self._dialect.body(replace(asked, images=[_Blank()] * len(asked.images)))
        bound = Bounds().measure(self._dialect, body).bound
        self._bounds.appendleft((request, bound))
        return bound

    def _as_one_call(self, request: Request) -> Request:
        """The request for the first step, which declares its tools as any other parameter."""
        settings = request.settings
        keys = ("name", "description", "parameters")
        functions = [{key: getattr(tool, key) for key in keys} for tool in settings.tool]
        if tools := list(map(self._dialect.tool, functions)):
            params = settings.params | {"tools": tools}
            settings = settings.model_copy(update={"tool": [], "params": params})
        return replace(request, settings=settings, follow_ups=(), replay=None)


def _as_asked(request: Request) -> ModelRequest:
    return ModelRequest(
        request.settings.model,
        request.system,
        request.turns,
        request.settings.params,
        len(request.turns) - request.turns_since_input,
        request.images,
        request.reply_schema,
    )
