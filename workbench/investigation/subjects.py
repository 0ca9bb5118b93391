"""Groups an investigation's results by what was being decided, and finds each arm's best figure."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from workbench.common.fingerprints import Fingerprint
from workbench.evidence.design import BASELINE, PROPOSED, ArmName
from workbench.investigation.adoptions import Fate
from workbench.investigation.history.versions import Version
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.scenarios import Current, Scenarios, requests_of
from workbench.investigation.state import Investigation, files_by_name
from workbench.notebook.entries import Adoption, Finding
from workbench.procedures.table import runs_as_written
from workbench.scenario.model import Scenario


@dataclass(frozen=True)
class FileFinding:
    """A finding, and its scenario as that is now."""

    finding: Finding
    file: str
    current: Current

    @property
    def is_current(self) -> bool:
        """Whether its files are unchanged. A new proposed arm leaves the baseline's current."""
        found = self.finding.fingerprint
        if found == self.current.fingerprint:
            return True
        return not self.finding.grid and found == self.current.baseline_fingerprint

    def version(self, arm: ArmName) -> Version | None:
        """Its runs of one arm, if it has any."""
        finding = self.finding
        if not finding.cases or not (finding.has_two_arms or arm == (finding.arm or BASELINE)):
            return None
        return Version(finding, arm, finding.at, None)


@dataclass
class Subject:
    """One thing that is being decided: a baseline, and all that was tried in its place."""

    files: dict[str, Current] = field(default_factory=dict)
    standings: list[Standing] = field(default_factory=list)
    found: list[FileFinding] = field(default_factory=list)  # Oldest first.
    fates: list[Fate] = field(default_factory=list)  # Of its adoptions, oldest first.

    @cached_property
    def current(self) -> list[FileFinding]:
        return [each for each in self.found if each.is_current]

    @property
    def grid(self) -> FileFinding | None:
        """The fullest current grid that is neither void nor exploratory; of equals, the newest."""
        sound = (
            x
            for x in reversed(self.current)
            if x.finding.grid and not (x.finding.exploratory or x.finding.is_void)
        )
        return max(sound, key=lambda x: sum(cell.graded for cell in x.finding.grid), default=None)

    @property
    def adopted_cell(self) -> tuple[FileFinding, Adoption] | None:
        """The grid, and the adoption of the cell that a baseline now is."""
        for fate in reversed(self.fates):
            if (adoption := fate.adoption).cell and fate.is_exact:
                grid = next(x for x in self.found if x.finding.uid == adoption.finding)
                return grid, adoption
        return None

    def baseline(self, of: Current) -> Version | None:
        """The fullest measurement of this file's baseline, by any file with the same cases."""
        return self._baselines.get(of.baseline_fingerprint)

    @cached_property
    def _baselines(self) -> dict[Fingerprint | None, Version | None]:
        alike = defaultdict(list)
        for each in self.current:
            alike[each.current.baseline_fingerprint].append(each)
        return {same: fullest(found, BASELINE) for same, found in alike.items()}

    def measured(self, like: Version | None) -> Version | None:
        """The fullest score of that very version on the same rows and graders, current or not."""
        if not (like and (wanted := like.written)):
            return None
        scores = (
            version
            for each in reversed(self.found)
            for arm, x in each.finding.versions.items()
            if (x.digest, x.rows, x.graders) == (wanted.digest, wanted.rows, wanted.graders)
            if (version := each.version(arm)) and version.interval
        )
        return max(scores, key=lambda version: version.passed[1], default=None)

    def tested(self, standing: Standing) -> list[FileFinding]:
        """All that ran the two arms from which a hypothesis has its status."""
        return self._by_arms[standing.counted[-1].fingerprint] if standing.counted else []

    @cached_property
    def _by_arms(self) -> dict[Fingerprint, list[FileFinding]]:
        by_arms = defaultdict(list)
        for each in self.found:
            by_arms[each.finding.fingerprint].append(each)
        return by_arms


def fullest(found: Sequence[FileFinding], arm: ArmName) -> Version | None:
    """The score of all cases that has most graded runs; of equals, the newest."""
    scores = (
        version
        for each in reversed(found)
        if (version := each.version(arm)) and version.interval and each.current.scenario
        if {case.name for case in version.cases} >= each.current.scenario.written_cases.keys()
    )
    return max(scores, key=lambda version: version.passed[1], default=None)


def cell_like(grid: Scenario, scenario: Scenario, arm: ArmName) -> str | None:
    """The cell that sends what this arm of a scenario does."""
    sent, cells = requests_of(scenario, arm), grid.of_cells
    return next((x for x in grid.grid if sent and requests_of(cells, x) <= sent), None)


def has_a_fix(standing: Standing) -> bool:
    return bool(standing.current.scenario and PROPOSED in standing.current.scenario.arms)


def subjects_of(investigation: Investigation, findings: Sequence[Finding]) -> list[Subject]:
    """Scenarios share a subject if their baselines send the same request for some case."""
    scenarios = Scenarios(investigation.root)
    files = {x.hypothesis.scenario: x.in_use for x in investigation.standings}
    file_of = files_by_name(investigation.accounts)
    found = []
    for finding in findings:
        if (file := file_of.get(finding.scenario)) and runs_as_written(finding.command):
            files[file] = files.get(file) or scenarios.get(file)
            found.append(FileFinding(finding, file, files[file]))
    subjects = []
    for group in _sharing_a_request(files):
        own = [each for each in found if each.file in group]
        standings = [x for x in investigation.standings if x.hypothesis.scenario in group]
        # A search's finding is of no one file, so it belongs here through its hypothesis.
        uids = {each.finding.uid for each in own} | {x.uid for y in standings for x in y.attempts}
        subjects.append(
            Subject(
                {file: current for file, current in files.items() if file in group},
                standings,
                own,
                [each for each in investigation.fates if each.adoption.finding in uids],
            )
        )
    return subjects


def _sharing_a_request(files: dict[str, Current]) -> Iterator[set[str]]:
    groups: list[tuple[set[str], set[str]]] = []
    for file, current in files.items():
        sent = set(requests_of(current.scenario, BASELINE)) if current.scenario else set()
        joined = [group for group in groups if group[1] & sent]
        groups = [group for group in groups if group not in joined]
        groups.append(({file}.union(*(x for x, _ in joined)), sent.union(*(x for _, x in joined))))
    return (names for names, _ in groups)
