"""Carries a run on after a reply: with the results of the scenario's tools, and follow-ups."""

import json
from collections.abc import Sequence
from dataclasses import replace

from workbench.common import limits
from workbench.common.variables import Variables
from workbench.runners.base import Call, LimitReached, RunError, Runner, StepRequest, Steps
from workbench.runners.environment import passed, without_provider_keys
from workbench.runners.program import run_in_folder
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS
from workbench.scenario.keys.tools import Tool
from workbench.scenario.model import Request
from workbench.steps.step import Step
from workbench.wire.model import ToolCall, Turn
from workbench.wire.table import TURNS

_STEPS_PER_INPUT = 10


async def converse(runner: Runner, request: Request, call: Call, steps: Steps) -> Step:
    """Starts with `request`, and returns the last step. Raises RunError."""
    tools = call.request.settings.tool
    follow_ups = list(call.request.follow_ups)
    for number in range(1, most_steps(call.request) + 1):
        body = {"system": request.system, "turns": list(request.turns), **request.settings.params}
        try:
            step = await steps.make(runner, request, StepRequest(TURNS, body))
        except LimitReached as refusal:
            if refusal.room is not None:
                refusal.message += " A lower `max_tokens` would reserve less."
            raise
        is_silent = not (step.reply.strip() or step.tool_calls)
        # The calls of a reply that was cut short may lack their arguments.
        if step.refused or is_silent or (step.cut and step.tool_calls):
            return step
        turns = [_as_turn(step, number)]
        if step.tool_calls and tools:
            for asked, sent in zip(step.tool_calls, turns[0]["tool_calls"], strict=True):
                result = await _result_of(asked, tools, call, runner.variables)
                turns.append({"role": "tool", "content": result, "tool_call_id": sent["id"]})
        elif not follow_ups:
            return step
        elif step.tool_calls:
            name = step.tool_calls[0].name
            raise RunError(f"The model called `{name}`. Add a [[tool]] to answer it.")
        else:
            turns.append({"role": "user", "content": follow_ups.pop(0)})
        added = request.turns_since_input + len(turns)
        told, _ = steps.with_results({TURNS: [*request.turns, *turns]}, {})
        request = replace(request, turns=tuple(told[TURNS]), turns_since_input=added)
    raise RunError(
        f"The run reached its limit of {most_steps(call.request)} steps. Raise `max_turns`."
    )


def most_steps(request: Request) -> int:
    usual = _STEPS_PER_INPUT * (1 + len(request.follow_ups))
    return request.settings.max_turns or usual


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


async def _result_of(
    asked: ToolCall, tools: Sequence[Tool], call: Call, variables: Variables
) -> str:
    """The tool's answer, or a message that tells the model of its mistake. Raises RunError."""
    tool = next((each for each in tools if each.name == asked.name), None)
    if not tool:
        return f"Error: there is no tool named {asked.name}."
    if not isinstance(asked.arguments, dict):
        return "Error: the arguments are not a JSON object."
    if tool.command:
        return await _run(tool, tool.command, json.dumps(asked.arguments), call, variables)
    return tool.result or ""


async def _run(tool: Tool, command: str, arguments: str, call: Call, variables: Variables) -> str:
    printed = ""

    def keep(text: str) -> None:
        nonlocal printed
        printed += text
        if len(printed) > limits.TOOL_RESULT_CHARS:
            raise RunError(
                f"The tool `{tool.name}` printed more than {limits.TOOL_RESULT_CHARS:,} characters."
            )

    environment = without_provider_keys(variables)
    environment |= passed(call.request.settings.pass_env, variables)
    environment["WORKBENCH_SCENARIO_DIR"] = str(tool.folder)
    argv = ["/bin/sh", "-c", command]
    ended = await run_in_folder(call, argv, environment, stdin=arguments, stdout=keep, grace_s=0)
    if ended.code in NOT_RUN:
        raise RunError(
            f"The tool `{tool.name}` {ended} {WHERE_IT_RUNS}", fatal=True, quoted=ended.last_line
        )
    if ended.code:
        raise RunError(
            f"The tool `{tool.name}` {ended} To tell the model of a failure, print it and exit 0."
        )
    return printed.rstrip("\r\n")
