"""Which of the files that a case sends are prompts, and not the input of a test.

An arm's `template` is a prompt, and so is any file that the case's values are filled into.
"""

from dataclasses import dataclass
from pathlib import Path

from workbench.scenario.model import Arm, Case

# Where a file's text stands in a case: a turn's index, or None for the prompt.
Place = int | None


@dataclass(frozen=True)
class PromptFile:
    path: Path
    text: str


def files_sent(arm: Arm, case: Case) -> dict[Place, PromptFile]:
    """Every file that the arm reads the case's messages from."""
    case = arm.worded(case)
    files: dict[Place, PromptFile] = {
        index: PromptFile(path, case.turns[index]["content"])
        for index, path in case.turn_files.items()
    }
    path = case.prompt_file if case.ends_in_an_input else arm.settings.template
    text = arm.prompt_for(case)
    if path and text is not None:
        files[None] = PromptFile(path, text)
    return files


def prompt_files(arm: Arm, case: Case) -> dict[Place, PromptFile]:
    values = case.values(arm.settings)

    def is_a_prompt(file: PromptFile) -> bool:
        is_filled = any(name in values for name in arm.templates.names_in(file.text))
        return is_filled or file.path == arm.settings.template

    return {place: file for place, file in files_sent(arm, case).items() if is_a_prompt(file)}
