"""The scenario that the gate runs: the base's tests, on the arm of each side."""

import os
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within, root_for
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.gate.prompts import with_columns_for
from workbench.procedures.gate.proposed import guarded_changes, proposed_arm
from workbench.procedures.gate.sides import Side, read_sides
from workbench.procedures.git import Commits, Repository, existing_folder
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.template_checks import check_names_are_bound
from workbench.scenario.model import Arm, Scenario
from workbench.store.batches import Batch


def scenario_between(file: Path, commits: Commits) -> Scenario:
    return joined(file, *read_sides(file, commits.base, commits.head))


def refuse_moved_checkout(batch: Batch, scenario: Scenario) -> None:
    """Refuses to go on if the working tree no longer holds the change that the batch tested."""
    if batch.fingerprint.runs != Digests(scenario).fingerprint().runs:
        raise InputError(
            f"The prompts or settings changed since {batch.name} began, so new runs would test "
            "something else. Undo that, or run the gate again."
        )


def joined(file: Path, base: Side, head: Side) -> Scenario:
    """The base's tests, on the arm of each side."""
    repository = Repository.holding(file)
    file = repository.top / repository.name_of(file)
    root, old = root_for(existing_folder(file.parent)), base.scenario
    named = old.id != name_within(old.root, old.file)
    with head.scenario.blaming(old.cases[0]):
        proposed = proposed_arm(base, head)
    scenario = replace(
        old,
        file=file,
        root=root,
        id=old.id if named else name_within(root, file),
        arms={
            BASELINE: with_weights(base.arm, file.parent),
            PROPOSED: with_weights(proposed, file.parent),
        },
        cases=tuple(
            replace(with_columns_for(proposed, case), kind="regression") for case in old.cases
        ),
        sources=head.scenario.sources,
        copies={base.top: repository.top, head.top: repository.top},
        doubts=tuple(
            replace(each, text=each.text.replace(f"{head.top}{os.sep}", ""))
            for each in head.scenario.doubts
        ),
    )
    # A change could commit a key of its own, and so have the prompts sent to its author's account.
    own = filter(repository.is_untracked, scenario.env_files)
    scenario = replace(scenario, trusted_env_files=(*own, *filter(base.holds, old.env_files)))
    if keys := guarded_changes(base, head):
        raise scenario.error(
            f"this change sets another `{keys[0]}`. That decides who can get the API key, so the "
            "gate does not run it. Review and merge that by itself; `workbench compare` tests it."
        )
    _check_names(scenario, head)
    return scenario


def sharing_alpha(scenario: Scenario, batches: int) -> Scenario:
    """Divides `alpha` among a gate's batches, so that a false alarm stays as rare as with one."""
    shared = {"alpha": scenario.experiment.alpha / batches}
    return replace(scenario, experiment=scenario.experiment.model_copy(update=shared))


def with_weights(arm: Arm, folder: Path) -> Arm:
    """Gives a side the checkout's model file, since those are seldom committed."""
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
