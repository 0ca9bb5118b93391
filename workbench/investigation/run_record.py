"""One stored run, with all that belongs to it."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from workbench.common.errors import InputError
from workbench.notebook import file as notebook
from workbench.notebook.entries import Label
from workbench.steps.embeddings import as_steps
from workbench.steps.exchanges import Exchange, exchanges
from workbench.steps.step import Step
from workbench.store import batches, grades, input_rows, printed, runs, search, steps
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.grades import Grade, worst_outcome
from workbench.store.input_rows import InputRow
from workbench.store.runs import StoredRun
from workbench.wire.table import is_conversation

_QUOTED = re.compile(r'"([^"]+)"')
_RUN_NAME = re.compile(r"(?:B(?P<batch>[0-9]+)/)?R?(?P<run>[0-9]{1,15})", re.IGNORECASE)
_FILES, _FILE_BYTES = 30, 100_000


@dataclass(frozen=True)
class RunRecord:
    run: StoredRun
    batch: Batch = field(compare=False)
    grades: list[Grade]
    earlier: list[Grade]  # Those that a regrade replaced with another result.
    # A name and its text each.
    files: list[tuple[str, str]]
    stderr: list[tuple[str, str]]
    row: InputRow | None = None  # Of a `dataset` or a `cases_file`.
    conversation: list[Exchange] = field(default_factory=list, compare=False)
    # It changes whenever the steps do, which are too large to compare.
    progress: tuple[int, int] = (0, 0)
    label: Label | None = None
    embeddings: list[Step] = field(default_factory=list, compare=False)

    @property
    def name(self) -> str:
        return f"{self.batch.name}/R{self.run.id}"

    @property
    def outcome(self) -> str:
        return worst_outcome(self.run.state, [grade.outcome for grade in self.grades])

    @property
    def only_gathered(self) -> bool:
        """Whether it has a reply that no grader was there to grade."""
        return bool(self.grades) and all(grade.had_no_grader for grade in self.grades)

    @property
    def cases(self) -> list[str]:
        cases = self.batch.design.cases
        return [c.name for c in cases if c.input == self.run.input] or [cases[0].name]

    @property
    def input_name(self) -> str:
        """The name by which `--case` would run its input alone, such as "triage/late-parcel"."""
        if self.row and self.run.row is not None:
            return f"{self.row.case}/{self.row.name}"
        return self.cases[0]

    @property
    def matched(self) -> list[str]:
        """What its rules found, and what its other graders quoted when they failed it."""
        failed = [c for grade in self.grades for c in grade.checks if c.outcome == "fail"]
        quoted = [
            text for check in failed for line in check.lines for text in _QUOTED.findall(line)
        ]
        return [text for check in failed for text in check.matched] + quoted

    @property
    def steps(self) -> list[Step]:
        return [exchange.step for exchange in self.conversation]

    def embeddings_after(self, step: int) -> list[Step]:
        return [each for each in self.embeddings if each.number == step]

    @property
    def notional(self) -> bool:
        return bool(self.batch.spend.notional)


def read_run(store: Store, number: int) -> RunRecord:
    if not runs.exists(store, number):
        raise InputError("These runs are no longer stored. The notebook keeps their findings.")
    run, every = runs.get(store, number), grades.of_run(store, number)
    if run.text_withheld:
        raise InputError(
            f"R{number} is on a held-back row, so it counts in totals but is never shown. "
            f"`workbench show B{run.batch}` lists the other runs."
        )
    newest = {grade.case: grade for grade in every}
    earlier = [
        grade
        for grade in grades.of_run(store, number, set_aside=True) + every
        if grade.case not in newest or grade.checks != newest[grade.case].checks
    ]
    stderr: dict[str, str] = {}
    for piece in printed.of_run(store, number):
        stderr[piece.source] = stderr.get(piece.source, "") + piece.text
    written = [name for name in run.details.get("changed", ()) if not name.endswith("/")]
    files = [(name, _preview(run.artifacts / name)) for name in written[:_FILES]]
    files += [(name, "(deleted)") for name in run.details.get("deleted", ())[:_FILES]]
    if written:
        files.append((f"All {len(written):,} that it wrote are kept in", str(run.artifacts)))
    batch = batches.get(store, run.batch)
    rows = input_rows.of_run(store, run.batch, run.input, run.row)
    # Cases may share a row, and only some of them say what it expects.
    row = min(rows, key=lambda each: each.expected is None, default=None)
    progress, calls = steps.ended_in(store, number), steps.calls_of(store, run)
    conversation = exchanges(as_steps(calls))
    embeddings = [call for call in calls if not is_conversation(call.api)]
    current, said = list(newest.values()), list(stderr.items())
    label = _label_on(store, number)
    return RunRecord(
        run, batch, current, earlier, files, said, row, conversation, progress, label, embeddings
    )


def batch_named(store: Store, name: str) -> Batch:
    """The stored batch with this name. Raises InputError, also if only the notebook has it."""
    try:
        return batches.named(store, name)
    except InputError:
        found = (each.batch.upper() for each in notebook.read(store.root).finding)
        if any(name.upper() in (each, each.partition("-")[0]) for each in found):
            raise InputError(
                f"{name}'s runs are not stored here: a clone has only the notebook, and the "
                "replies stay where they ran. `workbench report` has its finding. For replies of "
                "your own, measure that version again."
            ) from None
        raise


def run_named(store: Store, name: str) -> int:
    """The id of the run that a person calls R12, or B3/R12. Raises InputError."""
    found = _RUN_NAME.fullmatch(name.strip())
    if not found:
        raise InputError(f"`{name}` is not a run's name. Write one such as R12.")
    number = int(found["run"])
    batch = runs.get(store, number).batch if runs.exists(store, number) else None
    if batch is None or found["batch"] not in (None, str(batch)):
        raise InputError(
            f"There is no run `{name}` here. `workbench show B1` lists a batch's runs."
        )
    return number


def _label_on(store: Store, run: int) -> Label | None:
    try:
        return notebook.read_labels(store.root).get(search.digest_of(store, run) or "")
    except InputError:
        return None  # A broken notebook is reported elsewhere, and must not hide a paid run.


def _preview(path: Path) -> str:
    if path.is_symlink():
        return f"(a link to {path.readlink()})"
    if not path.is_file():
        return "(no longer there)"
    with path.open("rb") as file:
        start = file.read(_FILE_BYTES)
    return f"({path.stat().st_size:,} bytes)" if b"\0" in start else start.decode(errors="replace")
