"""The base of runners that ask a model themselves: once, or again after tools and follow-ups."""

from abc import abstractmethod
from dataclasses import replace
from decimal import Decimal

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.runners import scripted_tools
from workbench.runners.base import (
    DEFAULT_MAX_RUN_USD,
    Call,
    Question,
    Reply,
    RunError,
    Runner,
    Steps,
)
from workbench.runners.http_errors import Rejected
from workbench.scenario.keys.tools import Tool
from workbench.scenario.model import Request, Turn
from workbench.scenario.settings import Settings
from workbench.steps.step import Json, Step

_STEPS_PER_INPUT = 10
_SCHEMA_WORDS = "response_format|json_schema|output_config"


class ModelRunner(Runner):
    replays_turns = True
    follows_up = True

    def __init__(self, settings: Settings) -> None:
        self._takes_schemas = True
        self.runs_program = any(tool.command for tool in settings.scripted_tools)
        if settings.scripted_tools and "tools" in settings.params:
            raise SetupError("there are both [[tool]] and `params.tools`. Keep one.")

    @abstractmethod
    def worst_call(self, request: Request) -> Decimal:
        """The most that asking the model once can cost."""

    @abstractmethod
    async def ask(self, request: Request, reply: Reply) -> None:
        """Asks the model once. Raises RunError."""

    def declared(self, tool: Tool) -> Json:
        """A tool as a request lists it."""
        named = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        return {"type": "function", "function": named}

    def makes_steps(self, request: Request) -> bool:
        return bool(request.follow_ups or request.settings.scripted_tools)

    def check_request(self, request: Request) -> None:
        super().check_request(request)
        if _most_steps(request) <= len(request.follow_ups):
            raise SetupError("`max_turns` leaves no step for the last of `follow_ups`. Raise it.")
        is_priced = self.makes_steps(request) and self.worst_call(self._as_one_call(request))
        if is_priced and not self.worst_case(request):
            raise SetupError("`max_run_usd` is 0, but the model's calls have a price. Raise it.")

    def worst_case(self, request: Request) -> Decimal:
        if not self.makes_steps(request):
            return self.worst_call(request)
        if (limit := request.settings.max_run_usd) is not None:
            return limit
        return DEFAULT_MAX_RUN_USD if self.worst_call(self._as_one_call(request)) else ZERO

    async def run(self, call: Call) -> None:
        if not call.steps:
            await self._ask_once(call.request, call.reply)
            return
        try:
            last = await self._converse(call, call.steps)
        finally:
            call.reply.cost = ZERO  # Each step is charged by itself.
        call.reply.write(last.reply)
        call.reply.tool_calls = list(last.tool_calls)
        call.reply.cut, call.reply.refused = last.cut, last.refused

    async def _ask_once(self, request: Request, reply: Reply) -> None:
        """Asks with the request's `reply_schema`, and without it if the server turns that away."""
        if request.reply_schema and self._takes_schemas:
            try:
                await self.ask(request, reply)
                return
            except Rejected as rejected:
                # Not every server says what it objects to.
                may_be_why = rejected.status in (400, 422) or rejected.is_about(_SCHEMA_WORDS)
                if reply.cost != 0 or not may_be_why:
                    raise
        await self.ask(replace(request, reply_schema=None), reply)
        if request.reply_schema:
            self._takes_schemas = False

    async def _converse(self, call: Call, steps: Steps) -> Step:
        """Returns the last step."""
        request, tools = self._as_one_call(call.request), call.request.settings.scripted_tools
        follow_ups = list(call.request.follow_ups)
        for number in range(1, _most_steps(call.request) + 1):
            step = await steps.make(self, request, _question(request))
            is_silent = not (step.reply.strip() or step.tool_calls)
            # The calls of a reply that was cut short may lack their arguments.
            if step.refused or is_silent or (step.cut and step.tool_calls):
                return step
            turns = [_as_turn(step, number)]
            if step.tool_calls and tools:
                for asked, sent in zip(step.tool_calls, turns[0]["tool_calls"], strict=True):
                    result = await scripted_tools.result_of(asked, tools, call)
                    turns.append({"role": "tool", "content": result, "tool_call_id": sent["id"]})
            elif not follow_ups:
                return step
            elif step.tool_calls:
                name = step.tool_calls[0].name
                raise RunError(f"The model called `{name}`. Add a [[tool]] to answer it.")
            else:
                turns.append({"role": "user", "content": follow_ups.pop(0)})
            added = request.turns_since_input + len(turns)
            request = replace(request, turns=(*request.turns, *turns), turns_since_input=added)
        raise RunError(
            f"The run reached its limit of {_most_steps(call.request)} steps. Raise `max_turns`."
        )

    def _as_one_call(self, request: Request) -> Request:
        """The request for the first step, which declares its tools as any other parameter."""
        settings = request.settings
        if tools := [self.declared(tool) for tool in settings.scripted_tools]:
            params = settings.params | {"tools": tools}
            settings = settings.model_copy(update={"tool": [], "params": params})
        return replace(request, settings=settings, follow_ups=(), replay=None)


def _most_steps(request: Request) -> int:
    usual = _STEPS_PER_INPUT * (1 + len(request.follow_ups))
    return request.settings.max_turns or usual


def _question(request: Request) -> Question:
    params = request.settings.params
    return Question("turns", {"system": request.system, "turns": list(request.turns), **params})


def _as_turn(step: Step, number: int) -> Turn:
    turn: Turn = {"role": "assistant", "content": step.reply}
    if step.tool_calls:
        turn["tool_calls"] = [
            {
                "id": call.id or f"call_{number}_{place}",
                "name": call.name,
                # The APIs refuse a conversation that holds arguments which are no object.
                "arguments": call.arguments if isinstance(call.arguments, dict) else {},
            }
            for place, call in enumerate(step.tool_calls)
        ]
    if step.response:
        turn["echo"] = step.response
    return turn
