"""Ways to grade a reply: one protocol, and a file per kind."""

from importlib import import_module

from workbench.graders.base import Grader
from workbench.scenario.graders import GraderSpec

# Imported when used, because some bring slow imports.
_CLASSES = {
    "text": "TextGrader",
    "json": "JsonGrader",
    "command": "CommandGrader",
    "python": "PythonGrader",
    "judge": "JudgeGrader",
    "promptdiff_text": "PromptdiffTextGrader",
    "promptdiff_command": "PromptdiffCommandGrader",
}


def make_grader(spec: GraderSpec) -> Grader:
    """Raises SetupError for settings that cannot work."""
    module = import_module(f"workbench.graders.{spec.kind}")
    grader: Grader = getattr(module, _CLASSES[spec.kind])(spec)
    return grader
