"""Works out what to write in the baseline's prompt files, so that it sends the winner's prompt."""

import os
from dataclasses import dataclass
from pathlib import Path

from workbench.common.text import read_bytes, read_text, shown
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.scenario.model import Scenario, join_prompts
from workbench.scenario.templates.values import files_of


class CannotWrite(Exception):
    """No writing to the baseline's files would do. The message says why, as part of a sentence."""


@dataclass(frozen=True)
class Rewrite:
    path: Path
    before: bytes
    old_text: str
    new_text: str


def rewrites_for(scenario: Scenario) -> list[Rewrite]:
    """The files to write, if the arms differ only in their prompts. Raises CannotWrite."""
    baseline, winner = scenario.arms[BASELINE], scenario.arms[PROPOSED]
    texts: dict[Path, str] = {}
    if baseline.system != winner.system:
        texts |= _system_texts(baseline.settings.system, winner.settings.system)
    is_sent = not all(case.ends_in_an_input for case in scenario.cases)
    if is_sent and baseline.template != winner.template:
        assert baseline.settings.template and winner.template is not None
        texts[baseline.settings.template] = winner.template
    if not texts:
        raise CannotWrite("its prompt does not come from `system` files or a `template`")
    for path in texts:
        _refuse_unfit(path, scenario)
    return [Rewrite(path, read_bytes(path), read_text(path), text) for path, text in texts.items()]


def _system_texts(baseline: list[Path], winner: list[Path]) -> dict[Path, str]:
    if not baseline:
        raise CannotWrite("the baseline has no `system` file to write to")
    old, new = [_part(path) for path in baseline], [_part(path) for path in winner]
    if len(old) == len(new):
        swapped = {path: y for path, x, y in zip(baseline, old, new, strict=True) if x != y}
        # A text that only changed places must not end up under another file's name.
        if all(text and text not in old for text in swapped.values()):
            return {path: text + "\n" for path, text in swapped.items()}
    return _one_file_for(baseline, join_prompts([text for text in new if text]))


def _one_file_for(baseline: list[Path], wanted: str) -> dict[Path, str]:
    """Keeps the files that already begin and end the prompt, and gives one file the rest."""
    files = [path for path in baseline if _part(path)] or baseline[:1]
    while len(files) > 1 and wanted.startswith(start := _part(files[0]) + "\n\n"):
        files, wanted = files[1:], wanted.removeprefix(start)
    while len(files) > 1 and wanted.endswith(end := "\n\n" + _part(files[-1])):
        files, wanted = files[:-1], wanted.removesuffix(end)
    if len(files) > 1 or not wanted:
        raise CannotWrite("it drops, reorders or merges the baseline's `system` files")
    return {files[0]: wanted + "\n"}


def _part(path: Path) -> str:
    """What a file adds to a system prompt."""
    text = read_text(path)
    return text.strip("\n") if text.strip() else ""


def _refuse_unfit(path: Path, scenario: Scenario) -> None:
    if not path.is_relative_to(_checkout_of(scenario.root)):
        raise CannotWrite(f"{shown(path)} lies outside the investigation and its git repository")
    if not os.access(path, os.W_OK):
        raise CannotWrite(f"{shown(path)} is read-only")
    if _uses(scenario).count(path) > 1:
        raise CannotWrite(f"the scenario uses {shown(path)} in another place too")


def _checkout_of(root: Path) -> Path:
    """The git checkout that holds the investigation, or else the investigation's own folder."""
    return next((each for each in (root, *root.parents) if (each / ".git").exists()), root)


def _uses(scenario: Scenario) -> list[Path | None]:
    """Each file that the baseline or a case names, once for every place that names it."""
    settings = scenario.arms[BASELINE].settings
    paths: list[Path | None] = [*settings.paths, *files_of(settings.vars)]
    for case in scenario.written_cases.values():
        paths += [case.prompt_file, *case.turn_files.values(), *files_of(case.vars)]
        paths += [path for grader in case.graders for path in grader.files_read]
    return paths
