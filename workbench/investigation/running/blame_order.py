"""Makes the order for a search, and refuses what was asked if it cannot be honoured."""

import os
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import shown
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, ArmName
from workbench.investigation.run_record import RunRecord, read_run, run_named
from workbench.investigation.running.orders import RunFile
from workbench.procedures.blame.answer import KindName
from workbench.procedures.blame.procedure import Blame
from workbench.procedures.blame.strategy import MIX
from workbench.procedures.gate.prepare import with_changed_arm
from workbench.procedures.git import Commits, Repository
from workbench.procedures.table import procedure_of
from workbench.scenario.fingerprint import Digests
from workbench.store import runs
from workbench.store.database import Store


def search_of_file(
    file: Path,
    kind: KindName,
    options: Options,
    *,
    base: str | None = None,
    head: str | None = None,
    arm: ArmName | None = None,
    save: Path | None = None,
    add: bool = False,
) -> RunFile:
    if save and (os.path.lexists(save) or not os.access(save.parent, os.W_OK)):
        why = "already exists" if os.path.lexists(save) else "is in no folder that can be written"
        raise InputError(f"{shown(save)} {why}. Give `--save` the name of a new file.", file=save)
    if head and not base:
        raise InputError("`--head` needs `--base`. Give both, or neither.")
    if kind == "commits" and not base:
        raise InputError("`--commits` needs `--base`. Name a commit that did not have the defect.")
    if arm and kind != "input":
        raise InputError("`--arm` goes only with `--input`. Leave it out.")
    _refuse_adding(file, add)
    commits = Commits.between(file, base, head) if base else None
    if commits and kind != "input":
        with suppress(InputError):  # The search says what is wrong, if that matters to it.
            commits = with_changed_arm(file, commits)
    search = Blame(
        kind=kind,
        commits=commits,
        tip=Repository.holding(file).commit(head or "HEAD") if kind == "commits" else None,
        arm=(arm or BASELINE) if kind == "input" else None,
        save=save.absolute() if save else None,
        add=add,
    )
    return RunFile(search, file, options)


def refuse_a_mix(record: RunRecord) -> None:
    if record.run.arm == MIX:
        raise InputError(
            f"R{record.run.id} is one of the mixes that the search {record.batch.name} tried. "
            "Choose a run of one of the scenario's own arms."
        )


def search_of_run(root: Path, name: str, options: Options, *, add: bool = False) -> RunFile:
    """Searches the steps of a run that failed, on the arm and the case that made it."""
    with closing(Store(root, create=False)) as store:
        record = read_run(store, run_named(store, name))
        sent = runs.request_digest(store, record.run.id)
    file, made_by = root / record.batch.file, procedure_of(record.batch)
    _refuse_adding(file, add)
    refuse_a_mix(record)
    case = _failed_case(record, options.cases)
    options = replace(options, cases=[case], flags=record.batch.read("options", Options).flags)
    search = Blame(kind="steps", run=record.run.id, add=add, commits=made_by.compared_commits)
    scenario = search.read_scenario(file, options).only([case])
    digests = Digests(scenario)
    # `measure --arm` stores either arm's runs under the first one's name.
    for arm in sorted(scenario.arms, key=lambda arm: arm != record.run.arm):
        if digests.request_of(scenario, arm, scenario.cases[0]) == sent:
            return RunFile(replace(search, arm=arm), file, options)
    raise scenario.error(
        f"no arm sends what R{record.run.id} was sent, so a replay would be of something else.",
        NextStep("measure", "Undo any change to the scenario, or {do} and search a new run."),
    )


def _refuse_adding(file: Path, add: bool) -> None:
    if add and file.suffix != ".toml":
        raise InputError(
            f"{shown(file)}: `--add` needs a TOML scenario. Use `--save` instead.", file=file
        )


def _failed_case(record: RunRecord, asked: list[str]) -> str:
    """The name of the case that the run failed: the one asked for, or else the first."""
    row = f"/{record.row.name}" if record.row and record.run.row is not None else ""
    failed = [grade.case for grade in record.grades if grade.outcome in ("fail", "no_signal")]
    if chosen := [name for name in failed if not asked or asked[0] in (name, name + row)]:
        return chosen[0] + row
    if failed:
        raise InputError(f"R{record.run.id} did not fail `{asked[0]}`. It failed `{failed[0]}`.")
    raise InputError(
        f"R{record.run.id} has the outcome `{record.outcome}`, and blame needs a run that failed. "
        f"`workbench show {record.batch.name}` lists the others."
    )
