"""The table of runners. To add one, write its file and give it a line here."""

from pkgutil import resolve_name
from typing import Any

# Classes are named, not imported, because `runners/` itself imports `scenario/`.
RUNNERS = {
    "openai": "workbench.runners.openai:OpenAIRunner",
    "anthropic": "workbench.runners.anthropic:AnthropicRunner",
    "claude": "workbench.runners.claude:ClaudeRunner",
    "python": "workbench.runners.python:PythonRunner",
    "http": "workbench.runners.http:ServiceRunner",
    "stored": "workbench.runners.stored:StoredRunner",
    "command": "workbench.runners.command:CommandRunner",
    "local": "workbench.runners.local:LocalRunner",
}


def runner_class(name: str) -> Any:
    """The subclass of `workbench.runners.base.Runner` that has this name."""
    return resolve_name(RUNNERS[name])


def model_runners() -> list[str]:
    """The runners that ask a model, and so need no program of the user's."""
    return [name for name in RUNNERS if runner_class(name).can_judge]


def is_only_a_model(name: str) -> bool:
    """Whether a runner's replies depend on nothing but the request and the model that it names."""
    runner = runner_class(name)
    return bool(runner.can_judge and not runner.runs_program)
