"""The scenario that the gate runs, and the one that any stored batch ran."""

import os
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within, root_for
from workbench.procedures.gate.git import Repository, existing_folder
from workbench.procedures.gate.proposed import guarded_changes, proposed_arm
from workbench.procedures.gate.sides import Side, read_sides
from workbench.scenario.fingerprint import Digests
from workbench.scenario.load import check_names_are_bound, load_scenario
from workbench.scenario.model import Arm, Flags, Scenario
from workbench.store.batches import Batch


def gate_scenario(file: Path, base: str, head: str | None = None) -> Scenario:
    """From the merge base of the two refs to `head`, or else to the working tree."""
    repository = Repository.holding(file)
    start = repository.merge_base(base, head or "HEAD")
    return joined(file, *read_sides(file, start, head and repository.commit(head)))


def scenario_of(root: Path, batch: Batch, *, to_run: bool = True) -> Scenario:
    """A gate's comes from git, and any other from today's files.

    With `to_run`, a gate's is refused if the working tree no longer holds the change.
    """
    file, source = root / batch.file, batch.options["source"]
    if not (gate := source.get("gate")):
        return load_scenario(
            file,
            Flags(source["promptdiff"], source.get("flags_only", False))
            if "promptdiff" in source
            else None,
        )
    scenario = joined(file, *read_sides(file, gate["base"], gate["head"]))
    if to_run and not batch.fingerprint.startswith(Digests(scenario).fingerprint().runs):
        raise InputError(
            f"The prompts or settings changed since {batch.name} began, so new runs would test "
            "something else. Undo that, or run the gate again."
        )
    return one_of(scenario, gate["batches"])


def joined(file: Path, base: Side, head: Side) -> Scenario:
    """The base's tests, on the arm of each side."""
    repository = Repository.holding(file)
    file = repository.top / repository.name_of(file)
    root, old = root_for(existing_folder(file.parent)), base.scenario
    named = old.id != name_within(old.root, old.file)
    scenario = replace(
        old,
        file=file,
        root=root,
        id=old.id if named else name_within(root, file),
        arms={
            "baseline": _with_weights(base.arm, file.parent),
            "proposed": _with_weights(proposed_arm(base, head), file.parent),
        },
        cases=tuple(replace(case, kind="regression") for case in old.cases),
        sources=head.scenario.sources,
        copies={base.top: repository.top, head.top: repository.top},
        warnings=tuple(each.replace(f"{head.top}{os.sep}", "") for each in head.scenario.warnings),
    )
    if keys := guarded_changes(base, head):
        raise scenario.error(
            f"this change sets another `{keys[0]}`. That decides who can get the API key, so the "
            "gate does not run it. Review and merge that by itself; `workbench compare` tests it."
        )
    _check_names(scenario, head)
    return scenario


def one_of(scenario: Scenario, batches: int) -> Scenario:
    """The files of one gate share `alpha`, so that a false alarm stays as rare as with one."""
    shared = {"alpha": scenario.experiment.alpha / batches}
    return replace(scenario, experiment=scenario.experiment.model_copy(update=shared))


def _with_weights(arm: Arm, folder: Path) -> Arm:
    """A model file is seldom committed, so a side that lacks it takes the checkout's."""
    weights = folder / (arm.settings.model or "")
    if not arm.settings.model_file or not weights.is_file():
        return arm
    return replace(arm, settings=arm.settings.model_copy(update={"model": str(weights.resolve())}))


def _check_names(scenario: Scenario, head: Side) -> None:
    # A promptdiff file that binds no name sends its braces as they are.
    if not (head.arm.settings.vars or any(case.vars for case in head.scenario.cases)):
        return
    try:
        check_names_are_bound(scenario)
    except InputError as error:
        raise InputError(
            f"{error} The gate runs the base's cases, so give a new name a value for every case, "
            "at the top of the file."
        ) from None
