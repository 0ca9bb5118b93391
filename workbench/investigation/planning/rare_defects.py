"""Looking harder for a defect that was not seen, by lowering its `defect_rate`."""

from dataclasses import replace

from workbench.evidence.design import Design
from workbench.scenario.model import Scenario
from workbench.scenario.writing.editing import Place, edit, in_case

# The rates that the app offers.
RATES = (0.3, 0.1, 0.05, 0.02, 0.01, 0.002)


def with_defect_rate(scenario: Scenario, rate: float) -> Scenario:
    """The scenario as `set_defect_rate` would leave it. It writes nothing."""
    cases = tuple(replace(x, defect_rate=rate) if x.defect_rate else x for x in scenario.cases)
    changes = {"defect_rate": rate, "runs": None}
    return replace(scenario, cases=cases, experiment=scenario.experiment.model_copy(update=changes))


def set_defect_rate(scenario: Scenario, rate: float, design: Design) -> None:
    """Writes the rate in the scenario's files. If they set `runs`, that is raised to fit."""
    own = [name for name, case in scenario.written_cases.items() if case.defect_rate]
    places = [in_case(scenario, name, "defect_rate") for name in own]
    edits = [(place, rate) for place in [Place(scenario.file, ("defect_rate",)), *places]]
    if runs := scenario.experiment.runs:
        fitting = max(case.runs or design.runs for case in design.cases)
        edits.append((Place(scenario.file, ("runs",)), max(runs, fitting)))
    edit(scenario, edits)
