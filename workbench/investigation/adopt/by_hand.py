"""The edits that an adoption leaves to a person: those in a program's own code.

Only tests pass through the gateway, so a `replace` that was left there would never ship.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint, digest
from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.rewrites import changed_prompts, changed_settings
from workbench.scenario.fingerprint import Digests, files_in
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.settings import GatewayKeys, Replacement, ResultReplacement
from workbench.scenario.writing.arm_keys import ArmTables, key_as_toml, keys_of, prompt_keys

# Words can be put into such a file as they are. In code, they might need quoting.
_PLAIN_TEXT = (".md", ".txt")


def edits_by_hand(scenario: Scenario) -> list[str]:
    """A sentence for each edit that would give the baseline all of the winner's change."""
    edits = [
        f"In the program's own system prompt, replace “{each.old}” with “{each.new}”."
        for each in added_replacements(scenario)
    ]
    edits += [
        f"In the program, let `{x.tool}` return “{x.result}”." for x in added_results(scenario)
    ]
    old, winner = scenario.arms[BASELINE].settings, as_shipped(scenario)
    keys = changed_prompts(scenario, winner) + changed_settings(old, winner.settings, scenario.file)
    if not scenario.is_toml:
        new = keys_of(winner.settings, scenario.file) | prompt_keys(winner.settings, scenario.file)
        where = f"In {name_within(scenario.root, scenario.file)}, for the baseline"
        return edits + [f"{where}, set: {key_as_toml(key, new.get(key))}" for key in keys]
    for place, value in ArmTables(scenario.file, BASELINE).edits(keys, winner.settings):
        key = tuple(map(str, place.path))
        do = f"remove `{'.'.join(key)}`." if value is None else f"set: {key_as_toml(key, value)}"
        edits.append(f"In {name_within(scenario.root, place.file)}, {do}")
    return edits


def added_replacements(scenario: Scenario) -> list[Replacement]:
    """The replacements that the winner's gateway makes after the baseline's."""
    old, new = (each.replace if each else [] for each in _gateways(scenario))
    return new[len(old) :] if new[: len(old)] == old else []


def added_results(scenario: Scenario) -> list[ResultReplacement]:
    old, new = (each.tool_results if each else [] for each in _gateways(scenario))
    return [each for each in new if each not in old]


def _gateways(scenario: Scenario) -> list[GatewayKeys | None]:
    keys = (scenario.arms[arm].settings.model_keys for arm in (BASELINE, PROPOSED))
    return [each if isinstance(each, GatewayKeys) else None for each in keys]


def as_shipped(scenario: Scenario) -> Arm:
    """The winner, without the keys that stand for edits of its program."""
    winner, (old, new) = scenario.arms[PROPOSED], _gateways(scenario)
    added = {"replace": added_replacements(scenario), "tool_results": added_results(scenario)}
    if not (new and any(added.values())):
        return winner
    gateway = new.model_copy(update={x: getattr(old, x, []) for x in added if added[x]})
    return replace(winner, settings=winner.settings.model_copy(update={"gateway": gateway}))


def edited_program(scenario: Scenario) -> dict[Path, str] | None:
    """The texts of the program's files once it has the winner's words.

    It is None unless each text to replace stands exactly once in the program's `files`, since
    only then is it clear which edit sends what the winner sent.
    """
    if added_results(scenario):
        return None
    replacements = added_replacements(scenario)
    texts = _texts_of(scenario.arms[PROPOSED].settings.files) if replacements else {}
    edited: dict[Path, str] = {}
    for each in replacements:
        if sum(text.count(each.old) for text in texts.values()) != 1:
            return None
        file = next(file for file, text in texts.items() if each.old in text)
        texts[file] = edited[file] = texts[file].replace(each.old, each.new)
    return edited


def is_plain_text(file: Path) -> bool:
    return file.suffix in _PLAIN_TEXT


def fingerprint_once_edited(scenario: Scenario, edited: dict[Path, str]) -> Fingerprint:
    """The baseline's fingerprint once it is like the winner, and its program has these texts."""
    shipped = replace(scenario, arms={BASELINE: as_shipped(scenario)})
    return _DigestsOnceEdited(shipped, edited).fingerprint()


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
