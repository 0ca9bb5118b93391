"""Keeps money from being spent on a change that the baseline already has."""

from dataclasses import replace

from workbench.common.errors import InputError
from workbench.evidence.design import BASELINE
from workbench.notebook.entries import Hypothesis, Notebook
from workbench.scenario.fingerprint import Digests, fingerprint_of_arm
from workbench.scenario.model import Scenario


def checked_for_adoption(scenario: Scenario, hypothesis: Hypothesis, book: Notebook) -> Scenario:
    """Refuses an adopted hypothesis. If its files have changed since, it adds a warning."""
    name = hypothesis.id
    if not (adoption := book.adoption_of.get(name)):
        return scenario
    if str(fingerprint_of_arm(scenario, BASELINE)) == adoption.fingerprint:
        raise InputError(
            f"{name} is adopted, so its baseline already has the change and there is nothing to "
            f"compare. To check the baseline, run `workbench measure {hypothesis.scenario}`. To "
            "try another change, add a hypothesis."
        )
    if str(Digests(scenario).fingerprint()) == book.finding_of[adoption.finding].fingerprint:
        return scenario  # The adoption was undone, or is still to be made.
    warning = (
        f"{name} was adopted, so its baseline may have the change already, and its proposed arm "
        "may have it twice. Check that the arms still differ as the claim says."
    )
    return replace(scenario, warnings=(*scenario.warnings, warning))
