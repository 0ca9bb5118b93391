"""Answers a model's tool call as the scenario's `[[tool]]` says."""

import json
import os
from collections.abc import Sequence

from workbench.common import limits
from workbench.runners.access import KEY_VARIABLES
from workbench.runners.base import Call, RunError
from workbench.runners.program import run_in_folder
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS
from workbench.scenario.keys.tools import Tool
from workbench.steps.step import ToolCall


async def result_of(asked: ToolCall, tools: Sequence[Tool], call: Call) -> str:
    """The tool's answer, or a message that tells the model of its mistake. Raises RunError."""
    tool = next((each for each in tools if each.name == asked.name), None)
    if not tool:
        return f"Error: there is no tool named {asked.name}."
    if not isinstance(asked.arguments, dict):
        return "Error: the arguments are not a JSON object."
    if tool.command:
        return await _run(tool, tool.command, json.dumps(asked.arguments), call)
    return tool.result or ""


async def _run(tool: Tool, command: str, arguments: str, call: Call) -> str:
    printed = ""

    def keep(text: str) -> None:
        nonlocal printed
        printed += text
        if len(printed) > limits.TOOL_RESULT_CHARS:
            raise RunError(
                f"The tool `{tool.name}` printed more than {limits.TOOL_RESULT_CHARS:,} characters."
            )

    keys = (*KEY_VARIABLES.values(), *call.request.settings.secret_variables)
    environment = {name: value for name, value in os.environ.items() if name not in keys}
    environment["WORKBENCH_SCENARIO_DIR"] = str(tool.folder)
    argv = ["/bin/sh", "-c", command]
    ended = await run_in_folder(call, argv, environment, stdin=arguments, stdout=keep, grace_s=0)
    if ended.code in NOT_RUN:
        raise RunError(f"The tool `{tool.name}` {ended} {WHERE_IT_RUNS}", fatal=True)
    if ended.code:
        raise RunError(
            f"The tool `{tool.name}` {ended} To tell the model of a failure, print it and exit 0."
        )
    return printed.rstrip("\r\n")
