"""The edits that an adoption leaves to a person: of settings, or of a program's own prompt.

Only tests pass through the gateway, so a `replace` that was left there would never ship.
"""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.common.toml_writer import toml_lines
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.scenario.fingerprint import Digests, files_in
from workbench.scenario.loading.layers import Layer, read_layers
from workbench.scenario.model import Scenario, digest
from workbench.scenario.settings import (
    GatewayKeys,
    InheritedPrice,
    Replacement,
    ResultReplacement,
    Settings,
)
from workbench.scenario.writing.new_files import NewFiles


def edits_by_hand(scenario: Scenario) -> list[str]:
    """A sentence for each key in which the arms differ. Files are named from the investigation."""
    new = _given(scenario.arms[PROPOSED].settings)
    layers = read_layers(scenario.file) if scenario.file.suffix == ".toml" else []
    edits = []
    for key in _differing_keys(scenario):
        if key == "gateway" and (replacements := added_replacements(scenario)):
            edits += [
                f"In the program's own system prompt, replace “{each.old}” with “{each.new}”."
                for each in replacements
            ]
            continue
        if key == "gateway" and (results := _added_results(scenario)):
            edits += [f"In the program, let `{x.tool}` return “{x.result}”." for x in results]
            continue
        file, table = _place_of(key, layers) if layers else (scenario.file, "for the baseline")
        where = f"In {name_within(scenario.root, file)}, {table}"
        if key in new:
            spelt = NewFiles(file)
            value = spelt.vars(new[key]) if key == "vars" else spelt.value(new[key])
            if header := _header_of(key, file):
                where += f" and in place of {header}"
            edits.append(f"{where}, set: {toml_lines({key: value}).strip()}")
        elif key == "price":
            edits.append(f"{where}, remove `price`, or set it to the new model's.")
        else:
            edits.append(f"{where}, remove `{key}`.")
    return edits


def files_to_edit(scenario: Scenario) -> list[str]:
    """The scenario files to edit so that the baseline gets the winner's settings."""
    if scenario.file.suffix != ".toml":
        return []
    layers = read_layers(scenario.file)
    files = (_place_of(key, layers)[0] for key in _differing_keys(scenario))
    return [name_within(scenario.root, file) for file in files]


def _differing_keys(scenario: Scenario) -> list[str]:
    baseline, winner = scenario.arms[BASELINE], scenario.arms[PROPOSED]
    old, new = _given(baseline.settings), _given(winner.settings)
    # Other files may hold the same text, as they do after an earlier adoption.
    alike = {x for x in ("system", "template") if getattr(baseline, x) == getattr(winner, x)}
    return [key for key in new | old if old.get(key) != new.get(key) and key not in alike]


def _header_of(key: str, file: Path) -> str | None:
    """The header, such as `[params]`, under which a file spells the baseline's key as a table."""
    header = re.search(rf"^\s*(\[+(baseline\.)?{key}\]+)", read_text(file), re.MULTILINE)
    return header[1] if header else None


def _given(settings: Settings) -> dict[str, Any]:
    """The keys that a file sets for the arm, without a price that was meant for another model."""
    return {
        key: value
        for key, value in settings
        if key in settings.model_fields_set - {"folder"}
        and value is not None
        and not isinstance(value, InheritedPrice)
    }


def _place_of(key: str, layers: list[Layer]) -> tuple[Path, str]:
    """The file and the table that the baseline takes a key from, or else where the others are."""
    for layer in reversed(layers):
        if layer.file.baseline and key in layer.file.baseline.model_fields_set:
            return layer.path, "under [baseline]"
    holders = [layer for layer in layers if key in layer.file.model_fields_set] or [
        layer for layer in layers if layer.file.baseline or layer.file.arm_keys
    ]
    return (holders or layers[:1])[-1].path, "above the first table"


def added_replacements(scenario: Scenario) -> list[Replacement]:
    """The winner's further replacements, if the arms' gateways differ in nothing else."""
    if not (gateways := _gateways_differing_in("replace", scenario)):
        return []
    old, new = (each.replace for each in gateways)
    return new[len(old) :] if new[: len(old)] == old else []


def _added_results(scenario: Scenario) -> list[ResultReplacement]:
    """The winner's own `tool_results`, if the arms' gateways differ in nothing else."""
    if not (gateways := _gateways_differing_in("tool_results", scenario)):
        return []
    old, new = (each.tool_results for each in gateways)
    return [each for each in new if each not in old]


def _gateways_differing_in(key: str, scenario: Scenario) -> tuple[GatewayKeys, GatewayKeys] | None:
    """The baseline's gateway and the winner's, if all their other keys are alike."""
    old, new = (scenario.arms[arm].settings.model_keys for arm in (BASELINE, PROPOSED))
    if not (isinstance(old, GatewayKeys) and isinstance(new, GatewayKeys)):
        return None
    return (old, new) if new.model_dump(exclude={key}) == old.model_dump(exclude={key}) else None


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
