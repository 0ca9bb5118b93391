"""A scenario as one side of a change has it."""

from dataclasses import dataclass
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import LfsPointer, shown
from workbench.graders.examples import example_files
from workbench.procedures.git import Repository, fetch_large_files
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Arm, Scenario


@dataclass(frozen=True)
class Side:
    top: Path  # The checkout, or a copy of a commit.
    scenario: Scenario

    @property
    def arm(self) -> Arm:
        """The proposed arm, if there are two."""
        return list(self.scenario.arms.values())[-1]

    @property
    def arm_files(self) -> list[Path]:
        return self.arm.settings.paths

    @property
    def paths(self) -> set[Path]:
        graded_by = [
            path
            for case in self.scenario.cases
            for grader in case.graders
            for path in grader.files_read
        ]
        named = [*self.scenario.sources, *self.arm_files, self.arm.settings.fixture, *graded_by]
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
            "from there, so it cannot run this one. Merge the scenario first, or leave it out."
        )
    if (before / name).is_file() and not (after / name).exists():
        raise InputError(
            f"This change deletes or renames {shown(file)}, so its prompts cannot be tested. "
            "Restore it, or leave it out."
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
            side = Side(top, load_scenario(top / name))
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
        return side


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
