"""Adopting a gateway's `replace`, which a person does by editing the program's own prompt.

Only tests pass through the gateway, so a replacement left there would never ship.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.common.text import read_text
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.scenario.fingerprint import Digests, files_in
from workbench.scenario.gateway import GatewayKeys, Replacement
from workbench.scenario.model import Scenario, digest


def added_replacements(scenario: Scenario) -> list[Replacement]:
    """The winner's further replacements, if the arms' gateways differ in nothing else."""
    old, new = (scenario.arms[arm].settings.model_keys for arm in (BASELINE, PROPOSED))
    if not (isinstance(old, GatewayKeys) and isinstance(new, GatewayKeys)):
        return []
    if new.model_dump(exclude={"replace"}) != old.model_dump(exclude={"replace"}):
        return []
    shared = len(old.replace)
    return new.replace[shared:] if new.replace[:shared] == old.replace else []


def fingerprint_once_edited(scenario: Scenario) -> Fingerprint | None:
    """The baseline's fingerprint once the program itself has the winner's words.

    It is None unless each text to replace stands exactly once in the program's `files`, since
    only then is it clear which edit sends what the winner sent.
    """
    winner = scenario.arms[PROPOSED]
    texts = _texts_of(winner.settings.files)
    edited: dict[Path, str] = {}
    for each in added_replacements(scenario):
        if sum(text.count(each.old) for text in texts.values()) != 1:
            return None
        file = next(file for file, text in texts.items() if each.old in text)
        texts[file] = edited[file] = texts[file].replace(each.old, each.new)
    gateway = scenario.arms[BASELINE].settings.model_keys
    arm = replace(winner, settings=winner.settings.model_copy(update={"gateway": gateway}))
    return _DigestsOnceEdited(replace(scenario, arms={BASELINE: arm}), edited).fingerprint()


class _DigestsOnceEdited(Digests):
    """Digests as they will be when these files hold these texts."""

    def __init__(self, scenario: Scenario, texts: dict[Path, str]) -> None:
        super().__init__(scenario)
        self._edited = {file: digest(text.encode()) for file, text in texts.items()}

    def contents(self, path: Path) -> dict[Path, str]:
        return {file: self._edited.get(file, now) for file, now in super().contents(path).items()}


def _texts_of(paths: list[Path]) -> dict[Path, str]:
    texts = {}
    for file in (file for path in paths for file in files_in(path)):
        with suppress(InputError):  # A file that is not text holds no prompt.
            texts[file] = read_text(file)
    return texts
