"""Adds a hypothesis to the notebook."""

from workbench.common.places import name_within
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis, typed_text
from workbench.scenario.model import Scenario


def add_hypothesis(claim: str, scenario: Scenario) -> Hypothesis:
    claim, file = typed_text(claim, "claim"), name_within(scenario.root, scenario.file)
    return notebook.append(
        scenario.root, lambda book: Hypothesis(id=book.next_id(), claim=claim, scenario=file)
    )
