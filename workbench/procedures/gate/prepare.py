"""From the files on the command line to a setup for each one whose inputs changed."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.procedures.gate.change import Change
from workbench.procedures.gate.differences import notes, prompt_difference
from workbench.procedures.gate.github import GitHub
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.scenarios import joined, sharing_alpha
from workbench.procedures.gate.sides import read_sides
from workbench.procedures.git import Commits, Repository


def prepare(
    files: Sequence[Path], asked: Change, options: Options
) -> list[tuple[Gate, Setup | None]]:
    """Reads and checks every file before any is run. One that is unchanged gets no setup."""
    repository = Repository.holding(files[0])
    asked = _with_commits(asked, repository)
    files = _scenario_files(files, repository, asked.base)
    found = [_read(file, replace(asked, files=len(files)), options) for file in files]
    batches = sum(setup is not None for _, setup in found)
    prepared = []
    for change, setup in found:
        gate = Gate(replace(change, batches=batches))
        if setup and batches > 1:
            setup = gate.set_up(sharing_alpha(setup.specification.whole, batches), options)
        prepared.append((gate, setup))
    return prepared


def _with_commits(asked: Change, repository: Repository) -> Change:
    """Replaces the names of refs, or the number of a pull request, with two commits."""
    if not asked.pull_request:
        commits = Commits.between(repository.top, asked.base, asked.head)
        return replace(asked, base=commits.base, head=commits.head)
    github = GitHub(asked.repository, repository.top)
    pull = github.pull_request(asked.pull_request)
    base = github.merge_base(pull)
    repository.fetch(base, pull.head)
    return replace(asked, base=base, head=pull.head, repository=github.repository)


def _read(file: Path, asked: Change, options: Options) -> tuple[Change, Setup | None]:
    """What the change does to one file, and its setup if there is anything to run."""
    base, head = read_sides(file, asked.base, asked.head)
    scenario = joined(file, base, head)
    change = replace(
        asked,
        file=Repository.holding(file).name_of(file).as_posix(),
        scenario=scenario.id,
        notes=notes(scenario, base, head),
        difference=prompt_difference(scenario, base, head),
    )
    setup = Gate(change).set_up(scenario, options)
    if left_out := len(setup.scenario.left_out):
        change.notes.append(f"`--case` left out {left_out} of {len(scenario.inputs_of)} cases.")
    return change, None if setup.arms_are_identical else setup


def _scenario_files(files: Sequence[Path], repository: Repository, base: str) -> list[Path]:
    """Expands patterns. They are matched in the base, so a deleted scenario cannot slip out."""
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
