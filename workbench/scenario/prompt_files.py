"""Which of the messages that a case sends are prompts, and not the input of a test.

An arm's `template` is a prompt, and so is any text that the case's values are filled into.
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
    return {
        place: file
        for place, file in files_sent(arm, case).items()
        if is_filled(arm, case, file.text) or file.path == arm.settings.template
    }


def messages(arm: Arm, case: Case) -> dict[Place, str]:
    """The case's messages as the arm has them, unfilled, whether typed or read from a file."""
    turns = enumerate(arm.worded(case).turns)
    texts: dict[Place, str] = {index: turn["content"].strip() for index, turn in turns}
    if (prompt := arm.prompt_for(case)) is not None:
        texts[None] = prompt.strip()
    return texts


def is_filled(arm: Arm, case: Case, text: str) -> bool:
    """Whether any of the case's values goes into this text."""
    return not case.values(arm.settings).keys().isdisjoint(arm.templates.names_in(text))
