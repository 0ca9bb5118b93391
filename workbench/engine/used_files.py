"""The files that a batch reads as it runs, and what they held when it was set up.

Prompts, cases and images are not among them: they are read once, into the requests.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from workbench.common.places import name_within
from workbench.engine.resources import Resources
from workbench.engine.specification import Specification
from workbench.scenario.fingerprint import Digests
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.fields import FilePattern, MatchedFiles
from workbench.scenario.keys.tools import Tool
from workbench.scenario.scripts import scripts_named
from workbench.scenario.settings import Settings

# From each file or folder that is used, to the digest of every file in it.
Contents = dict[Path, dict[Path, str]]
MISSING = "missing"  # In place of the digest of a script that a command names in vain.


@dataclass(frozen=True)
class Scripts:
    """The digests of the scripts that commands name, by path. A batch stores them.

    A fingerprint covers only the files that a scenario lists, so `resume` needs these too.
    """

    runs: dict[str, str] = field(default_factory=dict)
    grading: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FileSet:
    contents: Contents
    # A file that comes to match one of these is a change too.
    patterns: list[FilePattern] = field(default_factory=list)


@dataclass(frozen=True)
class UsedFiles:
    runs: FileSet
    grading: FileSet
    scripts: Scripts


def used_files(specification: Specification, resources: Resources) -> UsedFiles:
    scenario, digests = specification.scenario, specification.digests
    arms = [arm.settings for arm in scenario.arms.values()]
    graders = list({id(each): each for case in scenario.cases for each in case.graders}.values())
    by_runs = [path for arm in arms for path in _read_by(arm)]
    by_graders = [path for grader in graders for path in grader.files_read]
    for slot in resources.slots.values():
        if not (fixture := slot.request.settings.fixture):
            continue
        if slot.runner.runs_program:
            by_runs.append(fixture)
        elif any(
            case.artifact or any(grader.reads_folder for grader in resources.graders(case))
            for case in slot.cases
        ):
            by_graders.append(fixture)

    def contents(paths: Iterable[Path]) -> Contents:
        return {path: digests.contents(path) for path in paths}

    def by_name(scripts: Contents) -> dict[str, str]:
        named: dict[str, str] = {}
        for script, content in scripts.items():
            name = name_within(scenario.root, scenario.in_checkout(script))
            named[name] = named.get(name, "") + content[script]  # The gate has one on each side.
        return named

    tools = [tool for arm in arms for tool in arm.tool]
    of_runs = _script_contents(digests, _scripts_of([*arms, *tools]))
    of_graders = _script_contents(digests, [path for each in graders for path in each.scripts])
    return UsedFiles(
        FileSet(of_runs | contents(by_runs), _patterns_of([*arms, *tools])),
        FileSet(of_graders | contents(by_graders), _patterns_of(graders)),
        Scripts(by_name(of_runs), by_name(of_graders)),
    )


def _patterns_of(tables: Iterable[Settings | Tool | GraderSpec]) -> list[FilePattern]:
    listed = [dict(table).get("files") for table in tables]
    patterns = [
        each for files in listed if isinstance(files, MatchedFiles) for each in files.patterns
    ]
    return [each for each in dict.fromkeys(patterns) if not (each.folder / each.text).is_file()]


def _script_contents(digests: Digests, scripts: list[Path]) -> Contents:
    there = set(filter(os.path.isfile, scripts))
    return {path: digests.contents(path) if path in there else {path: MISSING} for path in scripts}


def _read_by(arm: Settings) -> list[Path]:
    """What the arm's runner may read, leaving out the files that are already in its requests."""
    skills = arm.skills if arm.installs_skills else []
    return arm.model_copy(update={"system": [], "template": None, "skills": skills}).paths


def _scripts_of(tables: Iterable[Settings | Tool]) -> list[Path]:
    """Any runner with a `command` gives it its `folder` as $WORKBENCH_SCENARIO_DIR."""
    values = [dict(table) for table in tables]
    commands = [(x["command"], x["folder"]) for x in values if x.get("command") and "folder" in x]
    return [script for each in dict.fromkeys(commands) for script in scripts_named(*each)]
