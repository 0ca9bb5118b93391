"""Scenarios as they are on disk now, loaded again only when one of their files changes."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.evidence.design import BASELINE
from workbench.scenario.fingerprint import Digests, files_in, fingerprint_of_arm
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
