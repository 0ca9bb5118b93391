"""Ways to get a reply: one protocol, and a file per runner."""

from importlib import import_module

from workbench.runners.base import Runner
from workbench.scenario.settings import Settings

# Imported when used, because each brings its own slow imports.
_CLASSES = {
    "openai": "OpenAIRunner",
    "anthropic": "AnthropicRunner",
    "claude": "ClaudeRunner",
    "command": "CommandRunner",
    "local": "LocalRunner",
}


def make_runner(settings: Settings) -> Runner:
    """Raises SetupError for settings that cannot work. Spends and starts nothing."""
    module = import_module(f"workbench.runners.{settings.runner}")
    runner: Runner = getattr(module, _CLASSES[settings.runner])(settings)
    return runner
