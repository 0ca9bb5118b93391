"""Gives each side of a change its own version of the cases' prompt files."""

import json
from collections.abc import Iterator
from dataclasses import replace

from workbench.common.text import read_text
from workbench.procedures.gate.sides import Side
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.prompt_files import Place, PromptFile, files_sent, prompt_files
from workbench.scenario.rows.reading import column_name
from workbench.wire.model import Turn


def rewordings(base: Side, head: Side) -> dict[str, Case]:
    """The base's cases that use prompt files, each with the head's version of those files."""
    at_head = head.scenario.written_cases
    reworded: dict[str, Case] = {}
    for name, case in base.scenario.written_cases.items():
        named = files_sent(head.arm, at_head[name]) if name in at_head else {}
        if not case.ends_in_an_input and (template := files_sent(head.arm, case).get(None)):
            named[None] = template
        for place, old in prompt_files(base.arm, case).items():
            new = named.get(place) or _same_file(old, base, head)
            reworded[name] = _with_file(reworded.get(name, case), place, new)
    return reworded


def versions(scenario: Scenario, old: Arm, new: Arm) -> Iterator[tuple[PromptFile, PromptFile]]:
    """Each prompt file that the cases use, as the base has it and as the head has it."""
    for case in scenario.written_cases.values():
        after = files_sent(new, case)
        for place, before in prompt_files(old, case).items():
            yield before, after[place]


def with_columns_for(arm: Arm, case: Case) -> Case:
    """Gives a row's cells under the names that the head uses, which may be spelt another way."""
    if not case.group:
        return case
    columns = {name: column_name(name) for name in arm.names_used(case)}
    spelt = {name: case.vars[column] for name, column in columns.items() if column in case.vars}
    return replace(case, vars={**spelt, **case.vars})


def system_first(arm: Arm, case: Case) -> list[Turn]:
    """The case's messages as the arm sends them, unfilled, with any system message first."""
    turns = [*arm.worded(case).turns, *arm.prompt_turns(case)]
    return sorted(turns, key=lambda turn: turn["role"] != "system")


def as_template(arm: Arm, case: Case) -> tuple[str, str]:
    """The suffix and text of a `template` that sends the case's messages as the arm does."""
    turns = system_first(arm, case)
    if len(turns) == 1 and turns[0]["role"] == "user":
        return ".md", turns[0]["content"]
    return ".json", json.dumps(turns, indent=2, ensure_ascii=False) + "\n"


def _same_file(old: PromptFile, base: Side, head: Side) -> PromptFile:
    """The head's version of a file, so that dropping or rewriting its case hides no edit."""
    path = (head.top / base.name_of(old.path)).resolve()
    if head.holds(path) and path.is_file():
        return PromptFile(path, read_text(path))
    return old


def _with_file(case: Case, place: Place, file: PromptFile) -> Case:
    if place is None:
        return replace(case, prompt=file.text, prompt_file=file.path)
    turns = list(case.turns)
    turns[place] = {**turns[place], "content": file.text}
    return replace(case, turns=tuple(turns), turn_files={**case.turn_files, place: file.path})
