"""Whether a search could find what triggers a defect, so that the app offers none in vain."""

from workbench.common.errors import InputError
from workbench.engine.specification import Options
from workbench.investigation.hypothesis_status import Standing
from workbench.procedures.blame.procedure import Blame
from workbench.scenario.model import Scenario
from workbench.store import steps
from workbench.store.batches import Batch
from workbench.store.database import Store

# Trying a case reads the whole scenario, which may have 10,000 of them.
_CASES_TRIED = 5


def can_find_trigger(store: Store, standing: Standing | None, batch: Batch | None) -> bool:
    """Whether a case that reproduced the defect has an input to cut, or steps to replay."""
    if not (standing and standing.reproduced and standing.conclusion and standing.current.scenario):
        return False
    names = [case.name for case in standing.conclusion.cases if case.verdict == "reproduced"]
    for name in names[:_CASES_TRIED]:
        if batch and steps.failed_runs(store, batch.id, name, most=1):
            return True
        if _can_cut_input(standing.current.scenario, name):
            return True
    return False


def _can_cut_input(scenario: Scenario, case: str) -> bool:
    if len(scenario.arms) > 1:  # The scenario has changed since its defect was reproduced.
        return False
    if any(each.in_dataset and each.group == case for each in scenario.cases):
        return False  # The search would refuse too, but only after reading every row.
    try:
        Blame(kind="input").specify(scenario, Options(cases=[case]))
    except InputError:
        return False
    return True
