"""Ways to grade a reply: one protocol, and a file per kind."""

from workbench.graders.base import Grader
from workbench.scenario.graders import GraderSpec


def make_grader(spec: GraderSpec) -> Grader:
    """Builds the grader for these settings. Raises SetupError if they cannot work."""
    grader: Grader = spec.grader_class()(spec)
    return grader
