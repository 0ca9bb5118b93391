"""Makes a dataset of a log's calls, or adds the new ones to a dataset that was made so."""

import json
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from workbench.common import limits
from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.places import name_within
from workbench.common.text import count, read_bytes, read_text, shown
from workbench.importers.logs.conversation import Conversation, conversation_in
from workbench.importers.logs.literal import TemplateEscaper
from workbench.importers.logs.log import Log
from workbench.importers.logs.sampling import Chosen, LogSample, input_of, row_name
from workbench.investigation.capture.case import (
    Wanted,
    new_scenario_path,
    sent_to,
    system_for,
    write_scenario,
)
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.scenario.rows.reading import read_rows
from workbench.scenario.templates.filling import names_in
from workbench.scenario.templates.values import data_of
from workbench.scenario.writing.editing import add_case
from workbench.scenario.writing.new_files import NewFiles, case_file, free_case_name, free_path
from workbench.wire.model import Json

_NOTES_SHOWN = 8


@dataclass(frozen=True)
class DatasetPlace:
    """The dataset's file, and the scenario that is to use it."""

    file: Path
    output: Path | None = None
    into: Path | None = None
    cap: Decimal = Decimal("1.00")
    base_url: str | None = None


@dataclass
class CapturedRows:
    """What a capture of many calls wrote, and what became of the calls that it did not write."""

    dataset: Path
    matched: int
    duplicates: int
    unusable: int
    added: int = 0
    known: int = 0  # They were in the dataset already.
    rows: int = 0  # In the dataset now.
    scenario: Path | None = None
    case: str | None = None
    files: list[Path] = field(default_factory=list)
    not_carried: list[str] = field(default_factory=list)
    next: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        counts = {
            "there already": self.known,
            "duplicates": self.duplicates,
            "unusable": self.unusable,
        }
        counts["not in the sample"] = self.matched - self.added - sum(counts.values())
        others = ", ".join(f"{n:,} {what}" for what, n in counts.items() if n)
        said = (
            f"Added {count(self.added, 'row')} to {shown(self.dataset)}, which has {self.rows:,}."
        )
        return f"{said} Of {count(self.matched, 'call')}: {others}." if others else said


def check_destination(to: DatasetPlace) -> None:
    """Raises InputError for what would be refused once a long log had been read."""
    if to.file.suffix != ".jsonl":
        raise InputError(
            f"{shown(to.file)} will not do for a dataset. Name a .jsonl file.", file=to.file
        )
    if to.into:
        case_file(load_scenario(to.into))
    elif to.output and not (to.output.exists() and _case_using(to.file, load_scenario(to.output))):
        new_scenario_path(to.output, "")


def as_dataset(log: Log, sample: LogSample, wanted: Wanted, to: DatasetPlace) -> CapturedRows:
    """Writes the rows. A new dataset gets a scenario, or a case in one."""
    check_destination(to)
    made = CapturedRows(to.file, sample.matched, sample.duplicates, sample.unusable.total())
    made.not_carried = [
        f"{count(times, 'call')} left out, such as record {sample.first_unusable[cause]}: {cause}."
        for cause, times in sample.unusable.most_common(_NOTES_SHOWN)
    ]
    before = _rows_in(to.file)
    if not (sample.calls or before):
        why = made.not_carried[0] if made.not_carried else "None meets the conditions."
        raise InputError(f"{log.name} has no call to make a row of. {why}")
    rows = _NewRows(log, sample.calls, before, own_systems=not to.into)
    made.added, made.known = len(rows.lines), rows.known
    made.rows = len(before) + made.added
    made.not_carried += rows.notes()
    old = read_bytes(to.file) if to.file.exists() else b""
    content = old + (b"\n" if old and not old.endswith(b"\n") else b"") + b"".join(rows.lines)
    if made.rows > limits.ROWS or len(content) > limits.ROWS_BYTES:
        raise _too_large(to.file)
    _note_existing_case(to, made)
    made.files += [to.file] if rows.lines else []
    with written(dict.fromkeys(made.files, content)):
        if not made.case and (to.into or to.output or not before):
            _write_case(rows, wanted, to, made)
        elif rows.lines:
            made.next.append("Findings on this dataset are now stale. Test them again.")
    return made


class _NewRows:
    """The lines to add, and what their calls have in common."""

    def __init__(
        self, log: Log, calls: list[Chosen], before: list[Json], own_systems: bool
    ) -> None:
        self.lines: list[bytes] = []
        self.known = 0
        self._lost: Counter[str] = Counter()
        self._setups: Counter[str] = Counter()
        self._first_with: dict[str, Conversation] = {}
        if before:
            self.has_systems = any("system" in row for row in before)
        else:
            systems = {digest(conversation_in(log, each.call).system) for each in calls}
            self.has_systems = own_systems and len(systems) > 1
        self._systems = {row.get("system_id") for row in before}
        self._add(log, calls, before)

    @property
    def usual(self) -> Conversation | None:
        """A call with the commonest model and parameters."""
        return next((self._first_with[x] for x, _ in self._setups.most_common(1)), None)

    def notes(self) -> list[str]:
        notes = [f"{count(n, 'row')}: {note}" for note, n in self._lost.most_common(_NOTES_SHOWN)]
        if len(self._lost) > _NOTES_SHOWN:
            notes.append(
                f"And {count(len(self._lost) - _NOTES_SHOWN, 'rarer loss', 'rarer losses')}."
            )
        if len(self._setups) > 1:
            notes.append(
                f"The calls had {len(self._setups)} different models or sets of parameters and "
                "tools, and every row runs with the scenario's. `--where` can keep one kind."
            )
        return notes

    def _add(self, log: Log, calls: list[Chosen], before: list[Json]) -> None:
        # By its name a row is known after it was edited, and by its cells after it was renamed.
        names = {row.get("name") for row in before}
        names |= {row_name(row["input"], str(row.get("system", ""))) for row in before}
        size = 0
        for chosen in calls:
            said = conversation_in(log, chosen.call)
            row = self._row(said, chosen)
            if row["name"] in names:
                self.known += 1
            else:
                names.add(row["name"])
                self.lines.append(json.dumps(row, ensure_ascii=False).encode() + b"\n")
                self._note(said, row)
                if (size := size + len(self.lines[-1])) > limits.ROWS_BYTES:
                    return  # It will be refused.
            setup = digest(said.settings)
            self._setups[setup] += 1
            self._first_with.setdefault(setup, said)

    def _row(self, said: Conversation, chosen: Chosen) -> Json:
        cell, system = input_of(said.turns), {"system": said.system} if self.has_systems else {}
        return {
            "name": row_name(cell, **system),
            "input": cell,
            "reply": said.reply,
            "model": said.settings["model"] or "",
            "step": chosen.call.step,
            "trace_id": chosen.call.trace_id,
            "system_id": digest(said.system),
            **chosen.scores,
            **system,
        }

    def _note(self, said: Conversation, row: Json) -> None:
        self._lost.update({loss.sentence(in_general=True) for loss in said.losses})
        self._systems = self._systems or {row["system_id"]}
        if not self.has_systems and row["system_id"] not in self._systems:
            self._lost["It was logged with another system prompt, and gets the scenario's."] += 1


def _rows_in(file: Path) -> list[Json]:
    if not (file.exists() and (text := read_text(file, limits.ROWS_BYTES)).strip()):
        return []
    rows = [
        {key: data_of(x) for key, x in row.cells.items()} for row in read_rows(file, text, (), ())
    ]
    if not all("input" in row for row in rows) or not any("system_id" in row for row in rows):
        raise InputError(
            f"{shown(file)} is not a dataset that `capture` made. Name a new file.", file=file
        )
    return [row | {key: str(row.get(key)) for key in ("name", "system_id")} for row in rows]


def _note_existing_case(to: DatasetPlace, made: CapturedRows) -> None:
    """Notes the named scenario's case on the dataset, as it has when a command is run again."""
    file = to.into or to.output
    if file and file.exists() and (name := _case_using(to.file, load_scenario(file))):
        made.scenario, made.case = file, name


def _case_using(file: Path, scenario: Scenario) -> str | None:
    using = (x for x in scenario.cases if x.row and x.row.file.resolve() == file.resolve())
    return next((case.written_name for case in using), None)


def _write_case(rows: _NewRows, wanted: Wanted, to: DatasetPlace, made: CapturedRows) -> None:
    scenario = load_scenario(to.into) if to.into else None
    name = wanted.name or (free_case_name(scenario, to.file.stem) if scenario else to.file.stem)
    file = to.into or to.output or free_path(to.file.parent, name, ".toml")
    holder = case_file(scenario) if scenario else file
    files = NewFiles(holder)
    case = {
        "name": name,
        "kind": wanted.kind,
        "dataset": name_within(holder.parent.resolve(), to.file.resolve()),
        "prompt": "{{input}}",
        "graders": [wanted.grader] if wanted.rules else None,
    }
    if scenario:
        add_case(scenario, case)
        made.files.append(holder)
        made.not_carried.append("The scenario's own system prompt, model and parameters are used.")
    elif not rows.usual:
        raise InputError(f"No call was chosen, so there is nothing to write {shown(file)} from.")
    else:
        usual = sent_to(to.base_url, rows.usual)
        # A logged {{name}} is kept under another name, so that no column can fill it.
        escaper = TemplateEscaper(names_in(usual.system))
        system = "{{system}}" if rows.has_systems else system_for(files, usual.system, escaper)
        head = {
            "budget_usd": to.cap,
            **usual.settings,
            "system": None,
            "vars": escaper.vars or None,
        }
        made.next += write_scenario(files, head, system, case)
        made.files += files.planned
    made.scenario, made.case = file, name
    if not wanted.rules:
        made.next.append(
            "The case has no grader yet. Add one, or first read and label its replies."
        )


def _too_large(file: Path) -> InputError:
    return InputError(
        f"{shown(file)} would pass a dataset's limit of {limits.ROWS:,} rows or "
        f"{limits.ROWS_BYTES:,} bytes, so nothing was written. Take a smaller `--sample`.",
        file=file,
    )
