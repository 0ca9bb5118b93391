"""Finds the cell of a grid that is to be adopted, and what its batch showed of it."""

from contextlib import suppress
from dataclasses import dataclass, replace

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, suggest
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.authoring.combining import cell_named
from workbench.investigation.hypothesis_status import changed_files
from workbench.investigation.state import Investigation
from workbench.notebook.entries import CellFinding, Finding
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Scenario
from workbench.scenario.writing.new_files import load_within


@dataclass(frozen=True)
class MeasuredCell:
    finding: Finding
    figures: CellFinding
    grid: Scenario

    @property
    def name(self) -> str:
        return self.figures.name

    @property
    def origin(self) -> str:
        what = "the choice" if self.name == self.finding.choice else "a cell"
        return f"{what} of {self.finding.batch}"

    @property
    def summary(self) -> str:
        passes, graded = self.figures.passes, self.figures.graded
        return f"It passed {passes:,} of {graded:,} runs. {self.finding.summary}"

    @property
    def doubts(self) -> list[Doubt]:
        if self.figures.safe:
            return self.finding.doubts
        shown = "it did worse than the best"
        if self.figures.standing != "worse":
            shown = "a drop of `max_drop` from the best is not ruled out"
        doubt = Doubt("not_as_good", f"`{self.name}` is not shown to be as good: {shown}.")
        return [doubt, *self.finding.doubts]

    @property
    def against_the_baseline(self) -> Scenario:
        """Its scenario, as if the cell were the proposed arm."""
        arms = {BASELINE: self.grid.arms[BASELINE], PROPOSED: cell_named(self.grid, self.name).arm}
        return replace(self.grid, arms=arms, grid={})

    def refuse_if_stale(self) -> None:
        digests, file = Digests(self.grid), name_within(self.grid.root, self.grid.file)
        if digests.fingerprint() != self.finding.fingerprint:
            changed = ", ".join(changed_files(self.finding.files, digests.files())) or file
            raise InputError(
                f"{self.finding.batch}'s finding is stale: {changed} changed since.",
                NextStep("measure", "Undo that, or {do}, which pays only for what is new.", file),
            )


def measured_cell(investigation: Investigation, name: str, cell: str | None) -> MeasuredCell | None:
    """A cell of the batch with this name, by default its choice. None if it names no batch."""
    book = investigation.notebook
    batch = next((x for x in investigation.batches if x.name.upper() == name.upper()), None)
    # Where several clones have a batch of this name, the notebook gives each a longer one.
    named = [x for x in book.findings if name.upper() in (x.batch.upper(), x.batch.split("-")[0])]
    named = [x for x in book.findings if x.uid == batch.uid] if batch else named
    if len(candidates := dict.fromkeys(x.batch for x in named)) > 1:
        raise InputError(f"Several clones have a {name}. Name one: {', '.join(candidates)}.")
    finding = named[-1] if named else None
    if batch and (batch.alive or not finding):
        raise InputError(f"{batch.name} has not ended, so it has nothing to adopt yet.")
    if not finding:
        if cell:
            raise InputError(f"`--cell` needs the batch of a grid, such as B1, and not `{name}`.")
        return None
    if not finding.grid:
        fix = f"Adopt its hypothesis, {finding.hypothesis}." if finding.hypothesis else ""
        raise InputError(
            f"{finding.batch} measured no grid, so it has no cell to adopt. {fix}".strip()
        )
    if voiding := [each for each in finding.doubts if each.voids]:
        raise InputError(f"{finding.batch} was void, so no cell can be adopted. {voiding[0].text}")
    cells = {each.name: each for each in finding.grid}
    if not (cell := cell or finding.choice):
        raise InputError(
            f"{finding.batch} made no choice. To adopt a cell all the same, name it, as in "
            f'--cell "{finding.grid[0].name}".'
        )
    if cell not in cells:
        raise InputError(f"{finding.batch} has no cell `{cell}`. {suggest(cell, cells, 'cells')}")
    return MeasuredCell(finding, cells[cell], _scenario_of(finding, investigation))


def _scenario_of(finding: Finding, investigation: Investigation) -> Scenario:
    """Loads a finding's scenario. The finding has its `id`, which need not be its file's name."""
    for file in (each for each in finding.files if each.endswith(".toml")):
        with suppress(InputError):
            if (scenario := load_within(investigation.root, file)).id == finding.scenario:
                return scenario
    return load_within(investigation.root, finding.scenario)
