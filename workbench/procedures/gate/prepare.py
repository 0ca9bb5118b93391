"""From the files on the command line to a setup for each one whose inputs changed."""

import glob
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.engine.setup import Options, Setup
from workbench.procedures.gate.differences import notes, prompt_difference
from workbench.procedures.gate.git import Repository
from workbench.procedures.gate.scenarios import joined, one_of
from workbench.procedures.gate.sides import read_sides
from workbench.report.gate import Change


def scenario_files(files: Sequence[Path], repository: Repository, base: str) -> list[Path]:
    """A pattern is matched in the base, where a deleted scenario cannot slip out of it."""
    before, names = repository.copy_of(base), []
    for file in files:
        name = repository.name_of(file)
        if (before / name).exists() or not glob.has_magic(str(name)):
            names.append(name)
            continue
        found = [each for each in sorted(before.glob(str(name))) if each.name != NOTEBOOK]
        if not found:
            raise InputError(f"`{file}` matches no file in the base, {base[:7]}.")
        names += [each.relative_to(before) for each in found]
    return [repository.top / name for name in dict.fromkeys(names)]


def prepare(
    files: Sequence[Path], asked: Change, options: Options
) -> list[tuple[Change, Setup | None]]:
    """Every file is read and checked before any is run."""
    found = []
    for file in files:
        base, head = read_sides(file, asked.base, asked.head)
        scenario = joined(file, base, head)
        change = replace(
            asked,
            file=Repository.holding(file).name_of(file).as_posix(),
            scenario=scenario.id,
            files=len(files),
            notes=notes(scenario, base, head),
            difference=prompt_difference(scenario, base, head),
        )
        setup = Setup(scenario, "compare", options)
        if left_out := len(scenario.cases) - len(setup.design.cases):
            change.notes.append(f"`--case` left out {left_out} of {len(scenario.cases)} cases.")
        found.append((change, setup if _differs(setup) else None))
    batches = sum(bool(setup) for _, setup in found)
    return [_shared(replace(change, batches=batches), setup) for change, setup in found]


def _differs(setup: Setup) -> bool:
    slots = setup.slots
    return any(slot.digest != slots[slot.input, "baseline"].digest for slot in slots.values())


def _shared(change: Change, setup: Setup | None) -> tuple[Change, Setup | None]:
    if not setup:
        return change, None
    source = {**setup.options.source, "gate": asdict(change)}
    options = replace(setup.options, own_budget=True, source=source)
    return change, Setup(one_of(setup.whole, change.batches), "compare", options)
