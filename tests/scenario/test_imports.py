"""Loading a scenario imports only the runners and graders that it names."""

import subprocess
import sys

import pytest

from workbench.scenario.grader_table import GRADERS
from workbench.scenario.runner_table import RUNNERS

LOAD = """
import sys
from pathlib import Path
from workbench.graders import make_grader
from workbench.scenario.loading.load import load_scenario
make_grader(load_scenario(Path(sys.argv[1])).cases[0].graders[0])
print(*sys.modules)
"""


@pytest.mark.parametrize(
    ("runner", "grader", "wanted"),
    [
        ("", "contains = 'a'", {"openai", "text"}),
        ("runner = 'anthropic'", "is_json = true", {"anthropic", "json"}),
    ],
)
def test_only_what_is_named_is_imported(project, runner, grader, wanted):
    project.write("base.toml", runner)
    case = f"[[case]]\nname = 'a'\nprompt = 'Hi'\ngraders = [{{ {grader} }}]"
    file = project.write("s.toml", f"extends = 'base.toml'\nmodel = 'm'\n{case}")
    modules = subprocess.check_output([sys.executable, "-c", LOAD, file], text=True).split()
    kinds = [*RUNNERS.items(), *GRADERS.items()]
    assert {name for name, place in kinds if place.partition(":")[0] in modules} == wanted
