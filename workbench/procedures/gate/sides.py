"""A change, and the scenario and prompt files as each of its sides has them."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import LfsPointer, read_text, shown
from workbench.evidence.design import PROPOSED, ArmName
from workbench.graders.examples import example_files
from workbench.procedures.git import Commits, Repository, fetch_large_files, lend_environments
from workbench.scenario.difference import Line
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Arm, Case, Cell, Scenario
from workbench.scenario.prompt_files import (
    Place,
    PromptFile,
    files_sent,
    is_filled,
    messages,
    prompt_files,
)
from workbench.scenario.rows.inside_cells import nested_values
from workbench.scenario.rows.reading import column_name
from workbench.scenario.scripts import programs_of, scripts_named
from workbench.wire.model import Turn

# The folders that lead to a `bin`, without a variable before them.
_ENVIRONMENT = re.compile(r"(?<![\w$.{-])((?:[\w.-]+/)*[\w.-]+)/bin/")


@dataclass(frozen=True)
class Change(Commits):
    """What the gate was asked about one file."""

    allow_unclear: bool = False
    repository: str | None = None
    pull_request: int | None = None
    junit: str | None = None
    file: str = ""  # From the top of the repository.
    scenario: str = ""
    files: int = 1  # How many were gated together.
    batches: int = 1  # How many of them had a change to run.
    parts: int = 1  # How many results the whole report has.
    arms: int = 1  # How many of this file's arms had a change to run. They share its cap.
    same_as: str | None = None  # Another file with all its tests, for which it was skipped.
    # Sentences on what may alter behaviour and was not run. With any, the gate cannot pass.
    untested: list[str] = field(default_factory=list)
    # What was not run and alters no behaviour, each as part of a sentence.
    left_out: list[str] = field(default_factory=list)
    program_files: list[str] = field(default_factory=list)  # Changed ones that a program may read.
    program_digest: str = ""
    programs: list[str] = field(default_factory=list)  # The scripts that it runs, or the commands.
    notes: list[str] = field(default_factory=list)
    difference: list[Line] = field(default_factory=list)

    @property
    def title(self) -> str:
        """The file, with the arm if both of its arms are tested."""
        return f"{self.file} ({self.arm or PROPOSED} arm)" if self.arms > 1 else self.file


@dataclass(frozen=True)
class Side:
    top: Path  # The checkout, or a copy of a commit.
    scenario: Scenario
    arm_name: ArmName | None = None  # These two are as in `Commits`.
    with_inputs: bool = False
    grid: Mapping[str, Cell] = field(default_factory=dict)  # The gate runs none of these cells.

    @property
    def arm(self) -> Arm:
        arms = self.scenario.arms
        return arms[self.arm_name or list(arms)[-1]]

    def taken_as(self, commits: Commits) -> "Side":
        return replace(self, arm_name=commits.arm, with_inputs=commits.with_inputs)

    @property
    def paths(self) -> set[Path]:
        graded_by = [
            path
            for case in self.scenario.cases
            for grader in case.graders
            for path in grader.files_read
        ]
        arms = [arm.settings for arm in self.scenario.arms.values()]
        of_arms = [path for arm in arms for path in (*arm.paths, arm.fixture)]
        named = [*self.scenario.sources, *of_arms, *graded_by]
        return set(filter(None, named))

    def holds(self, path: Path) -> bool:
        """Whether the path is one of the repository's files on this side."""
        return path.is_relative_to(self.top) and ".git" not in path.relative_to(self.top).parts

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.top) if path.is_relative_to(self.top) else path)


def read_sides(file: Path, base: str, head: str | None) -> tuple[Side, Side]:
    """Reads the base and the head. With no `head`, the second is the working tree."""
    repository = Repository.holding(file)
    name, before = repository.name_of(file), repository.copy_of(base)
    after = repository.copy_of(head) if head else repository.top
    if (after / name).is_file() and not (before / name).exists():
        raise InputError(
            f"{shown(file)} is not in the base, {base[:7]}. The gate takes its tests and budget "
            "from there, so it cannot run this one. Merge the scenario first, or leave it out.",
            file=file,
        )
    if (before / name).is_file() and not (after / name).exists():
        raise InputError(
            f"This change deletes or renames {shown(file)}, so its prompts cannot be tested. "
            "Restore it, or leave it out. To rename it, merge a copy under the new name first, and "
            "then delete the old one in a change of its own, which you review without this gate."
        )
    new = read_side(after, name, f"At the head, {head[:7]}: " if head else "")
    old = read_side(before, name, f"At the base, {base[:7]}: ")
    refuse_outsiders(old, new, repository.top)
    return old, new


def read_side(top: Path, name: Path, where: str) -> Side:
    try:
        return _with_large_files(top, name)
    except InputError as error:
        if not where:
            raise
        message = str(error).replace(f"{shown(top)}/", "").replace(shown(top), ".")
        raise InputError(where + message) from None


def _with_large_files(top: Path, name: Path) -> Side:
    """Loads the scenario. In a copy, it fetches each Git LFS file that turns out to be needed."""
    while True:
        try:
            scenario = load_scenario(top / name)
            side = Side(top, scenario.without_grid(), grid=scenario.grid)
        except LfsPointer as pointer:
            if fetch_large_files(top, [pointer.path]):
                continue
            raise
        needed = side.paths
        for case in side.scenario.written_cases.values():
            needed.update(filter(None, [case.overrides.get("fixture")]))
            for grader in case.graders:
                needed.update(grader.files_beside, *example_files(grader).values())
        fetch_large_files(top, needed)
        lend_environments(top, _environments_named(side))
        return side


def _environments_named(side: Side) -> Iterator[Path]:
    """Each place that a command, or a script that it runs, may mean by such as `.venv/bin/`."""
    scenario = side.scenario
    programs = [x for arm in scenario.arms.values() for x in programs_of(arm.settings)]
    graders = (dict(x) for case in scenario.written_cases.values() for x in case.graders)
    programs += [(keys["command"], keys["folder"]) for keys in graders if keys.get("command")]
    for command, folder in programs:
        scripts = (x for x in scripts_named(command, folder) if x.suffix == ".sh" and x.is_file())
        texts = [command, *(each.read_text(errors="replace") for each in scripts)]
        for name in _ENVIRONMENT.findall(" ".join(texts)):
            yield from (each / name for each in (folder, *folder.parents) if side.holds(each))


def refuse_outsiders(base: Side, head: Side, checkout: Path) -> None:
    """Refuses a base that reads the working tree, or a change that reads outside the repository."""
    for path in sorted(base.paths):
        if path.is_relative_to(checkout) and not path.is_relative_to(base.top):
            raise InputError(
                f"The base reaches {shown(path)} by an absolute path or link, so it would read "
                "the working tree's version. Make that path relative, and commit it."
            )
    for path in sorted(head.paths - base.paths):
        # Its text would go to the model, and into the report.
        if not head.holds(path):
            raise InputError(
                f"This change makes the scenario read {head.name_of(path)}, which is not one of "
                "the repository's files. Move it into the repository."
            )


def rewordings(base: Side, head: Side) -> dict[str, Case]:
    """The base's cases that hold prompts, each with the head's version of those."""
    at_head = head.scenario.written_cases
    reworded: dict[str, Case] = {}
    for name, case in base.scenario.written_cases.items():
        named = files_sent(head.arm, at_head[name]) if name in at_head else {}
        if not case.ends_in_an_input and (template := files_sent(head.arm, case).get(None)):
            named[None] = template
        taken = files_sent if head.with_inputs else prompt_files
        for place, old in taken(base.arm, case).items():
            new = named.get(place) or _same_file(old, base, head)
            reworded[name] = _with_file(reworded.get(name, case), place, new)
        if name in at_head:
            so_far = reworded.get(name, case)
            if (worded := _with_messages_of(at_head[name], so_far, base, head)) != so_far:
                reworded[name] = worded
    return reworded


def versions(scenario: Scenario, old: Arm, new: Arm) -> Iterator[tuple[PromptFile, PromptFile]]:
    """Each prompt file that the cases use, as the base has it and as the head has it."""
    for case in scenario.written_cases.values():
        after = files_sent(new, case)
        before = files_sent(old, case)
        yield from ((before[place], after[place]) for place in before if place in after)


def with_columns_for(arm: Arm, case: Case) -> Case:
    """Gives a row's cells under the names that the head uses, which may be spelt another way."""
    if not case.group:
        return case
    columns = {name: column_name(name) for name in arm.names_used(case)}
    cells = {**case.vars, **nested_values(case.vars, columns.values())}
    spelt = {name: cells[column] for name, column in columns.items() if column in cells}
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


def _with_messages_of(new: Case, case: Case, base: Side, head: Side) -> Case:
    """The case with the head's version of each message that its values are filled into.

    With its inputs it gets all the head's messages, unless they were written for other graders.
    The `turns` of a case with rows are the same for every row, so they are always a prompt.
    """
    was, now = messages(head.arm, case), messages(head.arm, new)
    if was == now:
        return case
    if head.with_inputs and _graded_by(base, case) == _graded_by(head, new):
        case = replace(case, prompt=new.prompt, prompt_file=new.prompt_file)
        return replace(case, turns=new.turns, turn_files=new.turn_files)
    if case.group and new.group:
        if (None in was) != (None in now):  # The row's input moved into the turns, or out of them.
            case = replace(case, prompt=new.prompt, prompt_file=new.prompt_file)
        case = replace(case, turns=new.turns, turn_files=new.turn_files)
        was = messages(head.arm, case)
    if was.keys() != now.keys():
        return case
    turns, files = list(case.turns), dict(case.turn_files)
    for place in (x for x in was if was[x] != now[x] and is_filled(base.arm, case, was[x])):
        if place is None:
            case = replace(case, prompt=new.prompt, prompt_file=new.prompt_file)
            continue
        turns[place] = new.turns[place]
        files.pop(place, None)
        if place in new.turn_files:
            files[place] = new.turn_files[place]
    return replace(case, turns=tuple(turns), turn_files=files)


def _graded_by(side: Side, case: Case) -> list[object]:
    return list(map(Digests(side.scenario).grader, case.graders))


def _with_file(case: Case, place: Place, file: PromptFile) -> Case:
    if place is None:
        return replace(case, prompt=file.text, prompt_file=file.path)
    turns = list(case.turns)
    turns[place] = {**turns[place], "content": file.text}
    return replace(case, turns=tuple(turns), turn_files={**case.turn_files, place: file.path})
