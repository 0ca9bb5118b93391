"""Makes a case that replays a stored run up to one of its steps, and is live from there."""

from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.text import count, shown, well_formed
from workbench.investigation.capture.case import Captured, Wanted
from workbench.investigation.run_record import RunRecord
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.editing import add_case, case_as_written
from workbench.scenario.writing.new_files import NewFiles, case_file, free_case_name, free_path
from workbench.steps.recording import SUFFIX, recording_text

TOOLS_RUN_AGAIN = (
    "Each run starts the agent afresh, so its own tools really run again, even in replayed steps."
)
_OF_MANY_ROWS = ("dataset", "cases_file", "where", "min_effect", "max_drop")


def case_from_step(
    root: Path,
    record: RunRecord,
    step: int,
    wanted: Wanted,
    output: Path | None = None,
    into: Path | None = None,
) -> Captured:
    """Writes the recording, and the case: `into` a scenario, or in a new one of its own.

    A new one extends the run's scenario, whose findings a further case would make stale.
    """
    _check_step(record, step)
    parent = load_scenario(root / record.batch.file)
    target = load_scenario(into) if into else None
    folder = case_file(parent).parent  # The paths in the case start from here.
    words = f"R{record.run.id} from step {step}"
    name = wanted.name or free_case_name(target or parent, words)
    file = case_file(target) if target else (output or free_path(folder, name, ".toml")).resolve()
    if file.parent != folder or not (target or (file.suffix == ".toml" and not file.exists())):
        what = "a scenario whose cases lie" if target else "a new .toml file"
        raise InputError(f"{shown(file)} will not do. Name {what} in {shown(folder)}.")
    files = NewFiles(file)
    text = well_formed(recording_text(record.steps))  # A step keeps what the program sent.
    recording = files.add("recordings", f"R{record.run.id}", SUFFIX, text)
    case = _case_like(record, parent, wanted)
    case |= {"name": name, "recording": recording, "live_from": step}
    made = Captured(
        target.file if target else file,
        name,
        None,
        [folder / recording, file],
        [],
        [TOOLS_RUN_AGAIN],
    )
    if target:
        add_case(target, case, files.planned)
        return made
    with files.saved({"extends": files.path(parent.file), "case": [case]}):
        return made


def _check_step(record: RunRecord, step: int) -> None:
    if not record.progress[0] and not (record.run.origin and record.steps):
        raise InputError(
            f"{record.name} has no recorded steps. A run has them if it goes through a [gateway], "
            "or has a [[tool]] or `follow_ups`."
        )
    if not 1 <= step <= len(record.steps) + 1:
        raise InputError(
            f"{record.name} has {count(len(record.steps), 'step')}. Choose the first that is to be "
            f"live, from 1 to {len(record.steps)}."
        )


def _case_like(record: RunRecord, scenario: Scenario, wanted: Wanted) -> dict[str, Any]:
    """The case that the run was made for, or else the first of them that it failed."""
    failed = [grade.case for grade in record.grades if grade.outcome == "fail"]
    name = (failed or record.cases)[0]
    if record.row and record.run.row is not None:
        name = f"{name}/{record.row.name}"
    (case,) = scenario.only([name]).cases
    table = case_as_written(scenario, case.written_name)
    if case.row:
        table |= dict.fromkeys(_OF_MANY_ROWS) | {"vars": as_vars(case.vars)}
    if wanted.kind != table.get("kind", "regression"):  # Its margin is for the other kind.
        table |= {"min_effect": None, "max_drop": None}
    return (
        table | {"kind": wanted.kind} | ({"graders": [dict(wanted.rules)]} if wanted.rules else {})
    )
