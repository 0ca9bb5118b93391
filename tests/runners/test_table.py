"""A runner is one class and one line in the table, and moving keys there changed no digest."""

import asyncio
from decimal import Decimal

import pytest

from tests.support.project import NO_BAD
from workbench.common.errors import SetupError
from workbench.runners.base import Runner
from workbench.runners.program import ProgramRunner
from workbench.sandbox.isolation import check_isolation
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.runner_table import RUNNERS
from workbench.scenario.schema import scenario_schema
from workbench.scenario.settings import Settings


class ScriptSettings(Settings):
    script: str = "true"


class ScriptRunner(ProgramRunner):
    settings_model = ScriptSettings

    def __init__(self, settings):
        self._script = settings.script

    def worst_case(self, request):
        return Decimal(0)

    async def run(self, call):
        argv, path = ["/bin/sh", "-c", self._script], {"PATH": "/usr/bin:/bin"}
        await self.run_program(call, argv, path, stdin="", stdout=call.reply.write, grace_s=0)


class ClashingSettings(Settings):
    mode: int = 0


class ClashingRunner(Runner):
    settings_model = ClashingSettings


@pytest.fixture
def script_runner(monkeypatch):
    monkeypatch.setitem(RUNNERS, "script", f"{__name__}:ScriptRunner")


def test_a_new_runner_gets_its_own_keys(project, script_runner):
    project.write("s.toml", f"runner = 'script'\nscript = 'printf hi'\nruns = 1{NO_BAD}")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert project.replies() == ["hi"]
    schema = project.run("schema").json["properties"]
    assert "script" in schema and "script" in schema["runner"]["enum"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"script = 'x'{NO_BAD}", "set `runner` to one that does: script."),
        (f"runner = 'script'\nscript = 1{NO_BAD}", "`script`: should be text"),
        (f"runner = 'script'\nretries = 1{NO_BAD}", "script runner does not use `retries`"),
        (f"runner = 'scrip'{NO_BAD}", "'command', 'local' or 'script', not `scrip`"),
        (f"runner = 'script'{NO_BAD}images = 'a.png'", "script runner cannot see `images`"),
        (f"runner = 'script'{NO_BAD}turns = [{{ role = 'user' }}]", "cannot replay `turns`"),
    ],
)
def test_what_a_new_runner_cannot_take_is_refused(project, script_runner, text, said):
    project.write("a.png", b"png")
    ran = project.run("measure", project.write("s.toml", text))
    assert ran.code == 2
    assert said in ran.err


def test_two_runners_cannot_give_one_key_two_types(monkeypatch):
    monkeypatch.setitem(RUNNERS, "clashing", f"{__name__}:ClashingRunner")
    with pytest.raises(TypeError, match="mode has another type"):
        scenario_schema()


@pytest.mark.isolated
@pytest.mark.parametrize(("isolate", "written"), [("true", False), ("false", True)])
def test_a_new_program_runner_is_confined_without_asking(project, script_runner, isolate, written):
    try:
        asyncio.run(check_isolation())
    except SetupError as error:
        pytest.skip(str(error))
    script = f"touch {project.root}/outside; echo ran"
    keys = f"runner = 'script'\nscript = '{script}'\nruns = 1\nisolate = {isolate}"
    assert project.json("measure", project.write("s.toml", keys + NO_BAD)).counts() == [1, 0, 0, 0]
    assert (project.root / "outside").exists() == written


SHARED = "model = 'm'\nsystem = 'a.md'\nfixture = 'job'\nvars.x = 1\nskills = ['a.md']\n"
TOKENS = "max_tokens = 9\nprice = { input = 1, output = 2 }\n"
ENDPOINT = "base_url = 'http://127.0.0.1:1/v1'\napi_key_env = 'KEY'\nretries = 1\n"
EVERY_KEY = {
    "openai": f"{TOKENS}{ENDPOINT}params.top_p = 0.5",
    "anthropic": f"{TOKENS}{ENDPOINT}params.top_p = 0.5",
    "local": f"{TOKENS}params.top_p = 0.5",
    "command": "command = 'true'\nfiles = 'a.md'\nmax_run_usd = 0.5",
    "claude": f"{TOKENS}{ENDPOINT}max_run_usd = 0.5\nmode = 'text'\ntools = ['Read']\n"
    "max_turns = 2\neffort = 'low'\nskill_delivery = 'install'\nadd_dirs = ['job']\n"
    "user_settings = true",
}
RELEASED = {
    "openai": "44fc2f2cd1f5",
    "anthropic": "103214e5a0c1",
    "local": "fd06125f0c78",
    "command": "b4003269e36a",
    "claude": "c4fad531cb3a",
}


@pytest.mark.parametrize("runner", EVERY_KEY)
def test_each_runner_s_keys_keep_their_released_fingerprint(project, runner):
    project.write("a.md", "A")
    project.write("job/data", "1")
    file = project.write("s.toml", f"runner = '{runner}'\n{SHARED}{EVERY_KEY[runner]}{NO_BAD}")
    assert Digests(load_scenario(file)).fingerprint().runs == RELEASED[runner]
