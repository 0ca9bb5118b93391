"""Makes a confirmed search into a hypothesis, with the confirmation as its finding."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.common.places import name_within
from workbench.common.text import parse_toml, read_text
from workbench.common.toml_writer import toml_lines
from workbench.evidence.design import OUTCOMES
from workbench.notebook import file as notebook
from workbench.notebook.entries import CaseFinding
from workbench.notebook.hypotheses import add_hypothesis
from workbench.procedures.blame.answer import Answer, passed
from workbench.procedures.blame.strategy import mixed_arm
from workbench.procedures.finding import finding_of
from workbench.procedures.result import BatchResult
from workbench.scenario.fingerprint import Digests
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.values import as_vars
from workbench.scenario.writing import case_file, free_path, written
from workbench.store import batches
from workbench.store.database import Store

_HEADER = (
    "# The two prompts that `workbench blame` confirmed. The proposed one passes more often.\n"
)


def add_culprit(store: Store, result: BatchResult, found: Answer, scenario: Scenario) -> None:
    """Adds the hypothesis. Its finding replaces the batch's own, so the cost counts once."""
    batch = result.batch
    if batch.exploratory:
        raise scenario.error("its graders changed during the search, so that is no finding.")
    trial, order = found.trials[0], 1 if found.helps else -1
    # A hypothesis claims a gain, so for an edit that does harm, the arm without it is proposed.
    prompts = found.prompts[::order]
    files = _files(scenario, f"blame {batch.name} {found.case}", prompts)
    with written(files):
        made = load_scenario(list(files)[-1])
        _check_same_test(made, scenario, prompts)
        claim = found.claim([each for each in found.culprits if each.number in trial.with_])
        hypothesis = add_hypothesis(claim[0].upper() + claim[1:], made)
    low, high = ([each.get(x, 0) for x in OUTCOMES] for each in trial.outcomes[::order])
    fingerprint = Digests(made).fingerprint()
    settled = {
        "hypothesis": hypothesis.id,
        "status": "supported",
        "summary": (
            f"Supported: on fresh runs, {passed(trial.outcomes[1])} passed with the change and "
            f"{passed(trial.outcomes[0])} without it, more than chance explains."
        ),
        "fingerprint": str(fingerprint),
        "files": fingerprint.files,
        "cases": [
            CaseFinding(
                name=found.case, kind="target", verdict="better", baseline=low, proposed=high
            )
        ],
    }
    notebook.append(store.root, finding_of(result).model_copy(update=settled))
    batches.update(store, batch.id, hypothesis=hypothesis.id, claim=hypothesis.claim)


def _files(scenario: Scenario, name: str, prompts: list[str]) -> dict[Path, str]:
    """Two prompts and, last, their scenario. It lies beside the case, whose paths it repeats."""
    holder = case_file(scenario)
    if not holder.is_relative_to(scenario.root):
        raise scenario.error("its cases lie outside this investigation, where nothing is written.")
    folder, settings = holder.parent, mixed_arm(scenario, "").settings
    file = free_path(folder, name, ".toml")
    files: dict[Path, str] = {}
    text = _HEADER + toml_lines({"extends": name_within(folder, scenario.file)})
    text += toml_lines({"rule": "sequential"} if scenario.experiment.rule != "sequential" else {})
    for arm, prompt in zip(scenario.arms, prompts, strict=True):
        table: dict[str, Any] = {"system": [], "vars": as_vars(settings.vars) or None}
        if prompt:
            path = free_path(folder / "prompts", f"{arm} {file.stem}", ".md")
            files[path], table["system"] = prompt + "\n", [name_within(folder, path)]
        if scenario.arms[arm].settings.skills and not settings.installs_skills:
            table["skills"] = []  # Their text is in the prompt.
        text += f"\n[{arm}]\n{toml_lines(table)}"
    return {**files, file: f"{text}\n[[case]]\n{toml_lines(_case(scenario, holder))}"}


def _case(scenario: Scenario, holder: Path) -> dict[str, Any]:
    case = scenario.cases[0]
    tables = parse_toml(read_text(holder), holder)["case"]
    table = {each["name"]: each for each in tables}.get(case.group or case.name, {})
    if case.row and not case.in_dataset:
        table |= {"name": case.name, "vars": as_vars(case.vars)}
        table |= dict.fromkeys(("cases_file", "dataset", "where"))
    return {**table, "kind": "target"}


def _check_same_test(made: Scenario, scenario: Scenario, prompts: list[str]) -> None:
    """Refuses a new scenario that would not send the very requests that its finding rests on."""
    arms = {arm: mixed_arm(scenario, x) for arm, x in zip(scenario.arms, prompts, strict=True)}
    tests = {
        tuple((digests.input(each, case), digests.graders(case)) for case in each.cases)
        for each in (made, replace(scenario, arms=arms))
        for digests in [Digests(each)]
    }
    if len(tests) > 1:
        raise scenario.error("it does not hold the case and settings that were searched.")
