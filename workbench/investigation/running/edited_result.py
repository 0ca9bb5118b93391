"""Makes a hypothesis of an edit to a tool's result: would the run have gone wrong with this?"""

from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.run_record import RunRecord
from workbench.investigation.running.blame_order import refuse_a_mix, search_of_run
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.procedures.blame.hypothesis import written_scenario
from workbench.procedures.blame.pieces import Draft
from workbench.procedures.blame.procedure import searched
from workbench.scenario.settings import GatewayKeys, ResultReplacement
from workbench.steps.replay import Replay
from workbench.steps.results import Returned, returned_in


def results_to_edit(record: RunRecord) -> list[Returned]:
    """The tool results of a run that can be edited. Raises InputError if there are none."""
    refuse_a_mix(record)
    if not any(grade.outcome == "fail" for grade in record.grades):
        raise InputError(f"{record.name} did not fail. Press n for the next run that did.")
    if not (results := returned_in(record.steps)):
        raise InputError(f"No tool's result was sent to the model in {record.name}.")
    return results


def with_edited_result(
    root: Path, record: RunRecord, returned: Returned, text: str, claim: str
) -> Hypothesis:
    """Writes a scenario that replays the run up to the result, and has `text` as its change."""
    if text.strip() == returned.result.text.strip():
        raise InputError("The result is as it was, so there would be nothing to test.")
    run, tool = f"R{record.run.id}", returned.tool
    # A search knows the arm and the case that made a run, and writes them to stand alone.
    pieces = searched(search_of_run(root, run, Options(), add=True).prepare()[0].setup).pieces
    (arm,) = pieces.scenario.arms.values()
    if not isinstance(gateway := arm.settings.model_keys, GatewayKeys):
        raise pieces.scenario.error("it has no [gateway]. Change its [[tool]] in a proposed arm.")
    results = [each for each in gateway.tool_results if each.tool != tool]
    results.append(ResultReplacement(tool=tool, result=text))
    gateway = gateway.model_copy(update={"tool_results": results})
    edited = replace(arm, settings=arm.settings.model_copy(update={"gateway": gateway}))
    case = replace(
        pieces.case,
        name=f"{pieces.case.name}-after-step-{returned.step}".replace("/", "-"),
        kind="target",
        replay=Replay(tuple(record.steps), returned.step + 1),
    )
    header = f"{run} replayed with what its tool returned, and with another result."
    draft = Draft(header, {BASELINE: arm, PROPOSED: edited}, [case], [], "")
    with written_scenario(pieces, draft, f"{run} {tool} result") as made:
        notebook.create(root)
        return notebook.add_hypothesis(claim, made)
