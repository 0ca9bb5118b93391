"""Refuses a prompt or scenario file that a merge left git's conflict markers in."""

import re
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import read_text, shown
from workbench.scenario.model import Scenario
from workbench.scenario.prompt_files import prompt_files
from workbench.scenario.templates.values import files_of

# A conflict has all three lines in this order. Each by itself may be a rule or an underline.
_MARKERS = [re.compile(x, re.MULTILINE) for x in (r"^<{7} ", r"^={7}\r?$", r"^>{7} ")]


def refuse_conflicts(scenario: Scenario) -> None:
    """Checks its own files and its prompts. Rows, `vars` and inputs are data, and may hold any."""
    values = [each.vars for each in scenario.written_cases.values()]
    values += [arm.settings.vars for arm in scenario.of_cells.arms.values()]
    data = {file for each in values for file in files_of(each)}
    files = [path for path in scenario.sources if path.suffix == ".toml" and path not in data]
    # An earlier commit is run as it was, so that a change which mends its conflict can be tested.
    for arm in [scenario.tested] if scenario.copies else scenario.of_cells.arms.values():
        files += arm.settings.system
        files += [x / "SKILL.md" if x.is_dir() else x for x in arm.settings.skills]
        for case in scenario.written_cases.values():
            files += [each.path for each in prompt_files(arm, case).values()]
    for file in filter(Path.is_file, dict.fromkeys(files)):
        without_conflict(file)


def without_conflict(file: Path) -> str:
    """The text of a file. Raises InputError if it holds a conflict."""
    text, starts = read_text(file), [0]
    for marker in _MARKERS:
        if not (found := marker.search(text, starts[-1])):
            return text
        starts.append(found.start())
    line = text.count("\n", 0, starts[1]) + 1
    raise InputError(
        f"{shown(file)}: line {line} starts a merge conflict, which would be sent to the model. "
        "Resolve it and delete the marks. If it is meant as an example, indent it.",
        file=file,
    )
