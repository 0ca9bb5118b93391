"""Ways to get a reply: one protocol, and a file or a folder per runner."""

from workbench.runners.base import Runner
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import Settings, runner_settings


def make_runner(settings: Settings) -> Runner:
    """Builds the runner that `settings` name. It spends and starts nothing. Raises SetupError."""
    runner: Runner = runner_class(settings.runner)(runner_settings(settings))
    return runner
