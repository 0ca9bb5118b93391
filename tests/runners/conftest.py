import asyncio
from dataclasses import replace

import pytest

from workbench.runners import make_runner
from workbench.runners.base import Call, Reply, RunError
from workbench.sandbox.workspace import Workspace
from workbench.scenario.loading.load import load_scenario


@pytest.fixture
def ask(project, server):
    """Makes one attempt with a runner, without the engine. Returns the reply and any error."""

    async def attempt(request, reply):
        runner, workspace = make_runner(request.settings), Workspace()
        runner.check()
        await runner.open(print)
        try:
            await runner.run(Call(request, reply, workspace, print, isolate=False))
        except RunError as error:
            return error
        finally:
            workspace.discard()
            await runner.close()

    def run(answer, keys="", **changes):
        server.answer = lambda _: answer
        scenario, reply = load_scenario(project.scenario(keys)), Reply()
        request = replace(scenario.request("baseline", scenario.cases[0]), **changes)
        return reply, asyncio.run(attempt(request, reply))

    return run
