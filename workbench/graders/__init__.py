"""Ways to grade a reply: one protocol, and a file per kind."""

from pkgutil import resolve_name

from workbench.graders.base import Grader
from workbench.scenario.graders import GraderSpec

# Imported when used, because some bring slow imports.
_CLASSES = {
    "text": "workbench.graders.text:TextGrader",
    "json": "workbench.graders.json:JsonGrader",
    "command": "workbench.graders.command:CommandGrader",
    "python": "workbench.graders.python:PythonGrader",
    "judge": "workbench.graders.judge:JudgeGrader",
    "promptdiff_text": "workbench.importers.promptdiff.text_grader:PromptdiffTextGrader",
    "promptdiff_command": "workbench.importers.promptdiff.command_grader:PromptdiffCommandGrader",
}


def make_grader(spec: GraderSpec) -> Grader:
    """Raises SetupError for settings that cannot work."""
    grader: Grader = resolve_name(_CLASSES[spec.kind])(spec)
    return grader
