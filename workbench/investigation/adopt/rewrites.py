"""Works out the new text of each file that an adoption changes. It writes nothing."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import read_bytes, read_text, shown
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.originals import with_edit
from workbench.runners.prices import listed_instead
from workbench.scenario.keys.chat import looks_like_a_chat, turns_in
from workbench.scenario.loading.grid import cells_of
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import Sources
from workbench.scenario.model import Arm, Case, Scenario, join_prompts
from workbench.scenario.prompt_files import files_sent
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import Settings
from workbench.scenario.templates.values import files_of
from workbench.scenario.writing.arm_keys import (
    SYSTEM,
    TEMPLATE,
    ArmTables,
    Key,
    inherited_prices,
    keys_of,
    keys_to_write,
)
from workbench.scenario.writing.editing import Edits, Place, case_as_written, edited_text, in_case


class CannotWrite(Exception):
    """The baseline's files cannot take the change. The message says why, as a clause."""


@dataclass(frozen=True)
class Rewrite:
    path: Path
    before: bytes
    old_text: str
    new_text: str
    # False for a file that is only kept in step: a copy of the baseline, or the winner's scenario.
    is_real: bool = True
    edits: Edits = ()  # If it is a scenario file: the keys that change in it.

    @property
    def changes_baseline(self) -> bool:
        return not self.edits or any(place.path != (PROPOSED,) for place, _ in self.edits)


def rewrites_for(scenario: Scenario, winner: Arm, removed: Collection[Place] = ()) -> list[Rewrite]:
    """The files to write so that the baseline is like `winner`. Raises CannotWrite.

    A prompt goes into the baseline's own files where it can, since a program may read those.
    Otherwise the baseline is pointed at the winner's.
    `removed` has the [proposed] tables that are taken from other fixes.
    """
    baseline = scenario.arms[BASELINE]
    texts: dict[Path, str] = {}
    keys = changed_settings(baseline.settings, winner.settings, scenario.file)
    for key in changed_prompts(scenario, winner):
        if in_place := _in_place(scenario, key, winner):
            texts |= in_place
        else:
            keys.append(key)
    edits = _edits(scenario.file, BASELINE, keys, winner) + _spent_proposal(scenario, removed)
    return _rewrites(scenario, texts, edits)


def changed_prompts(scenario: Scenario, winner: Arm) -> list[Key]:
    baseline = scenario.arms[BASELINE]
    is_sent = not all(case.ends_in_an_input for case in scenario.cases)
    changed = {
        SYSTEM: _own_system(baseline) != _own_system(winner),
        TEMPLATE: is_sent and baseline.template != winner.template,
    }
    return [key for key, is_changed in changed.items() if is_changed]


def changed_settings(old: Settings, new: Settings, file: Path) -> list[Key]:
    """The keys to write. A price that was written for the old model goes."""
    return keys_to_write(keys_of(old, file), keys_of(new, file))


def unpriced(settings: Settings) -> list[Key]:
    """Each `price` that was written for another model, where this one has no listed price.

    A price of zero at a local server is none of them, since such a server needs no price.
    """
    return [
        key
        for key, table in inherited_prices(settings).items()
        if (provider := runner_class(table.runner).provider) and not listed_instead(table, provider)
        if not (table.is_keyless_and_local and not any(usd for _, usd in table.price or ()))
    ]


def _own_system(arm: Arm) -> str:
    return join_prompts([text for text in map(_part, arm.settings.system) if text])


def _in_place(scenario: Scenario, key: Key, winner: Arm) -> dict[Path, str]:
    """New texts for the baseline's own files. It is empty if they cannot take the change."""
    own = scenario.arms[BASELINE].settings
    texts = {}
    if key == SYSTEM:
        texts = _system_texts(own.system, winner.settings.system)
    # A program that reads the file as one message would send a list of them as its text.
    elif own.template and winner.template is not None and _is_of_one_form(scenario, winner):
        texts = {own.template: winner.template}
    uses = _uses(scenario) + _compared_in_a_grid(scenario)
    return {} if any(uses.count(path) > 1 for path in texts) else texts


def _is_of_one_form(scenario: Scenario, winner: Arm) -> bool:
    """Whether both templates are lists of messages, or neither is."""
    old, new = (arm.template or "" for arm in (scenario.arms[BASELINE], winner))
    return looks_like_a_chat(old) == looks_like_a_chat(new)


def _compared_in_a_grid(scenario: Scenario) -> list[Path]:
    """The files that a grid lists. Writing over one would lose a cell."""
    layers = read_layers(scenario.file) if scenario.is_toml else []
    cells = [x for n in range(len(layers)) for x in cells_of(layers[: n + 1])[0].values()]
    files = [path for x in cells if "system" in x.keys for path in x.settings.system]
    return files + [
        x.settings.template for x in cells if "template" in x.keys and x.settings.template
    ]


def _edits(file: Path, arm: str, keys: list[Key], winner: Arm) -> list[tuple[Place, Any]]:
    if keys and file.suffix != ".toml":
        raise CannotWrite(f"{shown(file)} is not a TOML scenario")
    return ArmTables(file, arm).edits(keys, winner.settings) if keys else []


def _rewrites(scenario: Scenario, texts: dict[Path, str], edits: Edits) -> list[Rewrite]:
    rewrites = [Rewrite(x, read_bytes(x), read_text(x), text) for x, text in texts.items()]
    for file in dict.fromkeys(place.file for place, _ in edits):
        own = [each for each in edits if each[0].file == file]
        try:
            text = edited_text(file, own)
        except InputError:
            raise CannotWrite(f"the layout of {shown(file)} is too unusual to edit") from None
        rewrite = Rewrite(file, read_bytes(file), read_text(file), text, edits=own)
        rewrites.append(replace(rewrite, is_real=rewrite.changes_baseline))
    for each in rewrites:
        _refuse_unfit(each.path, scenario)
    return rewrites


def _spent_proposal(scenario: Scenario, removed: Collection[Place]) -> list[tuple[Place, Any]]:
    """Takes out the [proposed] table, which has nothing left to propose and may repeat the fix."""
    table = Place(scenario.file, (PROPOSED,))
    tables = ArmTables(scenario.file, PROPOSED).own if scenario.is_toml else []
    # If a file that it extends has a [proposed] table too, that one would then apply.
    if [each for each in tables if each not in removed] == [table]:
        with suppress(CannotWrite):  # It does no harm if it must stay.
            _rewrites(scenario, {}, [(table, None)])
            return [(table, None)]
    return []


def program_rewrites(scenario: Scenario, texts: dict[Path, str]) -> list[Rewrite]:
    """Writes these texts to a program's own files."""
    return _rewrites(scenario, texts, [])


def rewrites_in(original: Scenario, copy: Scenario) -> tuple[list[Rewrite], list[Doubt]]:
    """Makes the edit that won on copies in the first arm of the original that needs it."""
    old, new = copy.arms[BASELINE], copy.arms[PROPOSED]
    name = name_within(copy.root, original.file)
    keys = changed_settings(old.settings, new.settings, copy.file)
    is_reworded = (old.system, old.template) != (new.system, new.template)
    for arm_name, arm in original.arms.items():
        texts = _edited_system(arm, old, new)
        if texts is None or (messages := _edited_messages(original, arm, old, new)) is None:
            continue
        lacks_a_file = [SYSTEM] * (old.system != new.system and not texts and not arm.system)
        texts |= messages[0]
        if is_reworded and not (texts or messages[1] or lacks_a_file):
            continue
        edits = messages[1] + _edits(original.file, arm_name, keys + lacks_a_file, new)
        doubt = Doubt(
            "other_edits_kept",
            f"The prompt of {name} differs in other lines from the copy that was tested. They are "
            "kept, so the result is not exactly what won.",
            next_step=NextStep("measure", "To check it, {do}.", name),
        )
        return _rewrites(copy, texts, edits), [] if arm.system == old.system else [doubt]
    raise CannotWrite(f"the prompts of {name} have the fix already, or no place for it")


def _edited_system(arm: Arm, old: Arm, new: Arm) -> dict[Path, str] | None:
    """The arm's system files with the edit from `old` to `new`. None if that does not fit them."""
    files = arm.settings.system
    if not arm.settings.installs_skills:
        files = files + [x / "SKILL.md" if x.is_dir() else x for x in arm.settings.skills]
    if old.system == new.system or not (files or old.system):
        return {}
    if not files or (wanted := with_edit(arm.system, old.system, new.system)) is None:
        return None
    return {} if wanted == arm.system else _with_system(files, arm.system, wanted)


def _edited_messages(
    original: Scenario, arm: Arm, old: Arm, new: Arm
) -> tuple[dict[Path, str], list[tuple[Place, Any]]] | None:
    """The edit of the copy's template, made in the one prompt that it fits, wherever that stands.

    A template that is a list of messages may stand for a case's `turns` and its prompt.
    """
    if old.template is None or new.template is None or old.template == new.template:
        return {}, []
    fitting = []
    for case in original.written_cases.values():
        made = _edited_case(original, arm, case, old.template, new.template)
        if made and any(made):
            fitting.append(made)
    # Cases that each spell out the same prompt all get the edit.
    prompts = {(*texts.items(), *(repr(x) for _, x in edits)) for texts, edits in fitting}
    if len(prompts) != 1:
        return None
    return fitting[0][0], [edit for _, edits in fitting for edit in edits]


def _edited_case(
    original: Scenario, arm: Arm, case: Case, old: str, new: str
) -> tuple[dict[Path, str], list[tuple[Place, Any]]] | None:
    if (prompt := arm.prompt_for(case)) is None:
        return None
    file, edits = files_sent(arm, case).get(None), []
    before, after = (turns_in(x) or ({"role": "user", "content": x},) for x in (old, new))
    if len(before) + len(after) > 2 and not turns_in(prompt):
        kept = len(case.turns) - len(before) + 1
        if kept < 0 or case.turns[kept:] != before[:-1] or not original.is_toml:
            return None
        old, new = before[-1]["content"], after[-1]["content"]
        if before[:-1] != after[:-1]:
            turns = case_as_written(original, case.written_name).get("turns", [])
            as_written = list(zip(case.turns, turns, strict=True))
            added = [next((y for x, y in as_written if x == turn), turn) for turn in after[:-1]]
            edits.append((in_case(original, case.written_name, "turns"), turns[:kept] + added))
    if (text := with_edit(prompt, old, new)) is None or (
        old == new and old.strip() != prompt.strip()
    ):
        return None
    if text == prompt.strip("\n"):
        return {}, edits
    text += "\n" * prompt.endswith("\n")
    if file:
        return {file.path: text}, edits
    if case.prompt is None or not original.is_toml:
        return None
    return {}, [*edits, (in_case(original, case.written_name, "prompt"), text)]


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
        return {}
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
        return {}  # It drops, reorders or merges them.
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
