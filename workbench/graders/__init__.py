"""Ways to grade a reply: one protocol, and a file per kind."""

from workbench.graders.base import Grader
from workbench.scenario.graders import GraderSpec


def make_grader(spec: GraderSpec) -> Grader:
    """Raises SetupError for settings that cannot work."""
    grader: Grader = spec.grader_class()(spec)
    return grader
