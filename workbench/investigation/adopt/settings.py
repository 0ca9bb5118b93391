"""Says what to put in which scenario file, so that the baseline gets the winner's settings."""

import re
from pathlib import Path
from typing import Any

from workbench.common.places import name_within
from workbench.common.text import read_text
from workbench.common.toml_writer import toml_lines
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.program import added_replacements
from workbench.scenario.loading.layers import Layer, read_layers
from workbench.scenario.model import Scenario
from workbench.scenario.settings import InheritedPrice, Settings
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
