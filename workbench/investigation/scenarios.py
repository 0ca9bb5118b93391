"""Scenarios as they are on disk now, loaded again only when one of their files changes."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.evidence.design import BASELINE, ArmName
from workbench.scenario.fingerprint import Digests, files_in, fingerprint_of_arm
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario

# A broken scenario does not say which files it needs, and a pattern may match a new file.
_RETRY_BROKEN_S, _RETRY_SOUND_S = 1.0, 60.0


@dataclass(frozen=True)
class Current:
    """A scenario as it is on disk now, or why it cannot be read."""

    scenario: Scenario | None = None
    fingerprint: Fingerprint | None = None
    files: dict[str, str] = field(default_factory=dict)  # A digest of each that it covers.
    error: str | None = None

    @cached_property
    def baseline_fingerprint(self) -> Fingerprint | None:
        """Of the baseline alone, with the cases. Only an adopted hypothesis needs it."""
        try:
            return fingerprint_of_arm(self.scenario, BASELINE) if self.scenario else None
        except InputError:  # A file has gone since the scenario was read.
            return None

    @cached_property
    def base(self) -> "Current | None":
        """The file that it extends, if that has one arm and sends all that this baseline does.

        That is the one to measure, and the one with the history. A fix's file may have only some
        of its cases, as `improve`'s does.
        """
        if not (scenario := self.scenario) or not scenario.is_toml:
            return None
        files, sent = Scenarios(scenario.root), requests_of(scenario, BASELINE)
        try:
            layers = read_layers(scenario.file)[:-1]
        except InputError:  # A file has gone since the scenario was read.
            return None
        inside = (x.path for x in layers if x.path.is_relative_to(scenario.root))
        found = [
            each
            for each in (files.get(scenario.name_of(path)) for path in inside)
            if each.scenario and len(each.scenario.arms) == 1 and not each.scenario.grid
            if sent and sent <= requests_of(each.scenario, BASELINE)
        ]
        # Between the two may be the file of an adopted fix, which now adds nothing.
        return next((x for x in found if x.fingerprint == found[-1].fingerprint), None)

    def baseline_file(self, own: str) -> str:
        """The file to measure the baseline with: that of `base`, or else its `own`."""
        base = self.base.scenario if self.base else None
        return base.name_of(base.file) if base else own


def requests_of(scenario: Scenario, arm: ArmName) -> frozenset[str]:
    """Digests of what an arm sends, for one input of each case. Equal arms have equal ones."""
    digests = Digests(scenario)
    try:
        cases = scenario.written_cases.values()
        return frozenset(digests.request_of(scenario, arm, case) for case in cases)
    except InputError:  # Only a grid's cells make its cases whole, or a file has gone.
        return frozenset()


@dataclass
class Scenarios:
    root: Path
    _seen: dict[str, tuple[Current, list[object], float]] = field(default_factory=dict)

    def get(self, file: str) -> Current:
        """The scenario at this path from the investigation's folder."""
        if file in self._seen:
            current, stamps, expires = self._seen[file]
            if time.monotonic() < expires and stamps == self._stamps(current):
                return current
        try:
            scenario = load_scenario(self.root / file)
            digests = Digests(scenario)
            current = Current(scenario, digests.fingerprint(), digests.files())
        except InputError as error:
            current = Current(error=str(error))
        keep = _RETRY_BROKEN_S if current.error else _RETRY_SOUND_S
        self._seen[file] = (current, self._stamps(current), time.monotonic() + keep)
        return current

    def _stamps(self, current: Current) -> list[object]:
        try:
            stats = [file.stat() for name in current.files for file in files_in(self.root / name)]
        except (OSError, InputError):
            return []
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]
