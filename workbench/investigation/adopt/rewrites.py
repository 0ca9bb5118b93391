"""Works out the new text of each file that an adoption changes. It writes nothing."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import read_bytes, read_text, shown
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.originals import with_edit
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import Sources
from workbench.scenario.model import Arm, Scenario, join_prompts
from workbench.scenario.prompt_files import files_sent
from workbench.scenario.templates.values import files_of
from workbench.scenario.writing.editing import Place, edited_text


class CannotWrite(Exception):
    """No writing to the baseline's files would do. The message says why, as part of a sentence."""


@dataclass(frozen=True)
class Rewrite:
    path: Path
    before: bytes
    old_text: str
    new_text: str
    # False for a file that is only kept in step: a copy of the prompt, or the scenario.
    is_prompt: bool = True


def rewrites_for(scenario: Scenario) -> list[Rewrite]:
    """The files to write, if the arms differ only in their prompts. Raises CannotWrite."""
    baseline, winner = scenario.arms[BASELINE], scenario.arms[PROPOSED]
    texts: dict[Path, str] = {}
    if baseline.system != winner.system:
        texts |= _system_texts(baseline.settings.system, winner.settings.system)
    is_sent = not all(case.ends_in_an_input for case in scenario.cases)
    if is_sent and baseline.template != winner.template:
        if not baseline.settings.template or winner.template is None:
            raise CannotWrite("only one of its arms has a `template`")
        texts[baseline.settings.template] = winner.template
    if not texts:
        raise CannotWrite("its prompt does not come from `system` files or a `template`")
    for path in texts:
        _refuse_unfit(path, scenario)
        if _uses(scenario).count(path) > 1:
            raise CannotWrite(f"the scenario uses {shown(path)} in another place too")
    return [_rewrite(path, text) for path, text in texts.items()]


def _rewrite(path: Path, text: str) -> Rewrite:
    return Rewrite(path, read_bytes(path), read_text(path), text)


def without_proposed(scenario: Scenario) -> list[Rewrite]:
    """Takes out the [proposed] table, which has nothing left to propose and may repeat the fix."""
    if scenario.file.suffix != ".toml":
        return []
    holders = [layer.path for layer in read_layers(scenario.file) if layer.file.proposed]
    if holders != [scenario.file]:  # That of a file which it extends would show through.
        return []
    with suppress(InputError, CannotWrite):  # It does no harm if it must stay.
        _refuse_unfit(scenario.file, scenario)
        text = edited_text(scenario.file, [(Place(scenario.file, ("proposed",)), None)])
        return [replace(_rewrite(scenario.file, text), is_prompt=False)]
    return []


def rewrites_in(original: Scenario, copy: Scenario) -> tuple[list[Rewrite], list[Doubt]]:
    """Makes the edit that won on copies in the first arm of the original that needs it."""
    old, new = copy.arms[BASELINE], copy.arms[PROPOSED]
    name = name_within(copy.root, original.file)
    for arm in original.arms.values():
        if not (texts := _edited_prompts(original, arm, old, new)):
            continue
        for path in texts:
            _refuse_unfit(path, copy)
        doubt = Doubt(
            "other_edits_kept",
            f"The prompt of {name} differs in other lines from the copy that was tested. They are "
            "kept, so the result is not exactly what won.",
            next_step=NextStep("measure", "To check it, {do}.", name),
        )
        rewrites = [_rewrite(path, text) for path, text in texts.items()]
        return rewrites, [] if arm.system == old.system else [doubt]
    raise CannotWrite(f"the prompt files of {name} have the fix already, or no place for it")


def _edited_prompts(original: Scenario, arm: Arm, old: Arm, new: Arm) -> dict[Path, str]:
    """The arm's files with the edit from `old` to `new`. Empty if that does not fit them."""
    texts: dict[Path, str] = {}
    if old.system != new.system:
        files = arm.settings.system
        if not arm.settings.installs_skills:
            files = files + [x / "SKILL.md" if x.is_dir() else x for x in arm.settings.skills]
        if not files or (wanted := with_edit(arm.system, old.system, new.system)) is None:
            return {}
        if wanted != arm.system:
            texts |= _with_system(files, arm.system, wanted)
    if old.template is not None and new.template is not None and old.template != new.template:
        sent = (files_sent(arm, case).get(None) for case in original.written_cases.values())
        edited = {x: with_edit(x.text, old.template, new.template) for x in filter(None, sent)}
        fitting = {
            x.path: text for x, text in edited.items() if text not in (None, x.text.strip("\n"))
        }
        if len(fitting) != 1:
            return {}
        ((path, text),) = fitting.items()
        texts[path] = f"{text}\n" if read_text(path).endswith("\n") else f"{text}"
    return texts


def _with_system(files: list[Path], system: str, wanted: str) -> dict[Path, str]:
    """The one file to edit for the system prompt to be `wanted`. A skill keeps its front matter."""
    bodies = {file: Sources().body(file).strip("\n") for file in files}
    for file in files:
        body, text = bodies[file], read_text(file)
        start, found, end = system.partition(body) if body else ("", "", "")
        if found and wanted.startswith(start) and wanted[len(start) :].endswith(end):
            head, _, tail = text.rpartition(body)
            return {file: head + wanted[len(start) :].removesuffix(end) + tail}
    if not system:
        return {files[0]: wanted + "\n"}
    raise CannotWrite("the fix spans several of the real prompt's files")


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
