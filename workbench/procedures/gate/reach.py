"""What a change may alter beyond an arm's own keys: the files of its inputs, and its program."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.places import ATTRIBUTES, NOTEBOOK, STORE
from workbench.common.text import read_text
from workbench.evidence.design import PROPOSED
from workbench.procedures.gate.sides import Side, rewordings
from workbench.procedures.git import Commits, Repository
from workbench.sandbox.own_code import moved_paths
from workbench.scenario.fingerprint import Digests, content_digest, files_in
from workbench.scenario.loading.load import FRONT_MATTER
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.prompt_files import files_sent
from workbench.scenario.rows.program_text import program_texts
from workbench.scenario.runner_table import runner_class
from workbench.scenario.scripts import programs_of, scripts_named
from workbench.scenario.templates.values import files_of

_PATH = re.compile(r"""(?:(?<![\w}/.-])/|~/|\$\{?HOME\}?"?/)[^\s"';|&<>()]*""")
# A path that is a whole line or a quoted text may hold spaces.
_QUOTED_PATH = re.compile(r"""(?<![^\n"'])/[^\n"']+""")
_END_OF_FIXED_PART = re.compile(r"[$*{%`,\0]")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_WORD = re.compile(r"""[^\s"';|&<>()]+""")
_PYTHON = re.compile(r"python[\d.]*|uv|poetry|pdm|hatch|pipenv")
# With -I or -E, or a PYTHONPATH that drops ours, Python does not run `sandbox/python_startup`.
_WITHOUT_STARTUP = re.compile(
    r"""python[\d.]*["']?(\s+-\w+)*?\s+-[a-zA-Z]*[IE][a-zA-Z]*\b"""
    r"|\bPYTHONPATH=(?!\S*\$\{?(PYTHONPATH|WORKBENCH_SCENARIO_DIR))"
)
_LOCAL_ADDRESS = re.compile(r"((?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):[1-9]\d*)(/[\w/-]*)?")
# Ollama's port, or a path of a model's API. Such a server runs none of the repository's code.
_OF_A_MODEL = re.compile(
    r".*(:11434\b.*|/v1(/?|/(chat/completions|messages|responses|embeddings)))"
)


def inputs_not_run(scenario: Scenario, base: Side, head: Side) -> list[str]:
    """Names each file or value that the head would send in another version than the gate does."""
    arm, at_head = scenario.arms[PROPOSED], head.scenario.written_cases
    reworded = replace(arm, rewordings=rewordings(base, replace(head, with_inputs=True)))
    digests, found = Digests(scenario), []
    for name, case in base.scenario.written_cases.items():
        sent = files_sent(arm, case)
        for place, file in files_sent(reworded, case).items():
            if place not in sent or sent[place].text != file.text:
                found.append(head.name_of(file.path))
        for value in set(arm.names_used(case)) - case.vars.keys():
            used = arm.settings.vars.get(value)
            if (asked := head.arm.settings.vars.get(value, used)) and asked != used:
                found += map(head.name_of, files_of({value: asked}) or [Path(f"`vars.{value}`")])
        old = _input_files(arm, case)
        new = _input_files(head.arm, at_head.get(name, case))
        for key in old | new:
            before = old.get(key)
            # If its case is gone, the file may still be in use.
            after = head.top / base.name_of(new.get(key) or old[key])
            if after.exists() and not (before and digests.path(before) == digests.path(after)):
                found.append(head.name_of(after))
    return sorted({*found, *_files_in_new_places(arm, base, head)})


def _files_in_new_places(arm: Arm, base: Side, head: Side) -> Iterator[str]:
    """Prompts that moved out of the base's cases as they changed: to a file, or to another case."""
    old, new = base.scenario.written_cases, head.scenario.written_cases
    sent = {(arm.prompt_for(case) or "").strip() for case in old.values()}
    sent |= {turn["content"].strip() for case in old.values() for turn in arm.worded(case).turns}
    for name, case in new.items():
        if name in old or old.keys() - new.keys():
            files = files_sent(head.arm, case).values()
            yield from (head.name_of(x.path) for x in files if x.text.strip() not in sent)


def _input_files(arm: Arm, case: Case) -> dict[str, Path]:
    """The fixture, images and files of values that a case's runs are given, by their keys."""
    # An image that a row names is a part of that row, and edits to rows are pointed out as such.
    files = {
        f"image {n}": image.path for n, image in enumerate(case.images) if not image.from_value
    }
    for name in case.vars.keys() & arm.names_used(case):
        files |= {f"vars.{name}": file for file in files_of({name: case.vars[name]})}
    fixture = case.overrides.get("fixture", arm.settings.fixture)
    if fixture and (programs_of(arm.settings) or runner_class(arm.settings.runner).runs_program):
        files["fixture"] = fixture
    return files


def program_changes(
    repository: Repository, commits: Commits, base: Side, head: Side
) -> tuple[list[str], list[str]]:
    """The changed files that the arm's program may read, and those that `depends_on` rules out."""
    if not any(programs_of(side.arm.settings) for side in (base, head)):
        return [], []
    return changes_depended_on(repository, commits, base, head)


def program_names(side: Side) -> list[str]:
    """What tells the arm's programs from another scenario's: their scripts, or their commands."""
    programs = programs_of(side.arm.settings)
    named = ([*map(side.name_of, scripts_named(*each))] or [each[0]] for each in programs)
    return sorted({name for names in named for name in names})


def changes_depended_on(
    repository: Repository, commits: Commits, base: Side, head: Side
) -> tuple[list[str], list[str]]:
    """The changed files that `depends_on` or an arm names, and the others."""
    for pattern in base.scenario.experiment.depends_on or ():
        if not (pattern.startswith("!") or repository.has_files(commits.base, pattern)):
            raise InputError(
                f"{base.name_of(base.scenario.file)}: `{pattern}` in `depends_on` matches no file "
                "in the base. Write it as a path from the top of the repository, and merge that."
            )
    return split_by_depends_on(repository, commits, base, head)


def split_by_depends_on(
    repository: Repository, commits: Commits, base: Side, head: Side
) -> tuple[list[str], list[str]]:
    """As `changes_depended_on`, but a pattern may match nothing, as in an early commit."""
    changed = changed_files(repository, commits)
    if (patterns := base.scenario.experiment.depends_on) is None:
        return changed, []
    read = set(repository.changed(commits, patterns) if patterns else ())
    for side in (base, head):
        scripts = (x for program in programs_of(side.arm.settings) for x in scripts_named(*program))
        read.update(map(side.name_of, (*scripts, *side.arm.settings.paths)))
    outside = beyond_the_scenario([x for x in changed if x not in read], base, head)
    return [name for name in changed if name in read], outside


def changed_files(repository: Repository, commits: Commits) -> list[str]:
    return [name for name in repository.changed(commits) if not _is_a_record(Path(name))]


def _is_a_record(file: Path) -> bool:
    """Whether Workbench or Python wrote it by running."""
    return file.name in (NOTEBOOK, ATTRIBUTES) or not {STORE, "__pycache__"}.isdisjoint(file.parts)


def beyond_the_scenario(names: list[str], *sides: Side) -> list[str]:
    """Those of these files that are no scenario, prompt, rows or fixture on any side."""
    own = set()
    for side in sides:
        fixtures = [case.overrides.get("fixture") for case in side.scenario.written_cases.values()]
        paths = filter(None, [*side.scenario.sources, side.arm.settings.fixture, *fixtures])
        own |= {Path(side.name_of(path)) for path in paths}
    return [name for name in names if own.isdisjoint([Path(name), *Path(name).parents])]


def digest_of_edits(repository: Repository, commits: Commits, names: list[str]) -> str:
    """A digest of these files in the working tree. Untracked ones may be a program's own logs."""
    if commits.head or not names:
        return ""
    files = {name: repository.top / name for name in repository.tracked().intersection(names)}
    return digest({name: file.is_file() and content_digest(file) for name, file in files.items()})


def shared_code(base: Side, checkout: Path) -> Iterator[str]:
    """Says why the base's program might run the same code as the head's."""
    for command, _ in programs_of(base.arm.settings):
        for written in _PATH.findall(command):
            path = _expanded(written)
            if (moved := moved_paths(path, checkout, base.top)) != path:
                is_top = Path(moved) == base.top
                what = "own folder" if is_top else base.name_of(Path(moved))
                yield (
                    f"both sides may run the checkout's {what}, which a `command` "
                    "names by its full path. Reach it through $WORKBENCH_SCENARIO_DIR"
                )
        if found := _WITHOUT_STARTUP.search(command):
            yield (
                f"with `{found[0]}` in a `command`, both sides may import one installed package. "
                "Remove that"
            )
    own = dict(base.arm.settings).get("command")
    if own and not _leads_to_its_side(own, base, checkout):
        yield (
            "the `command` names nothing of the repository, so both sides may run one installed "
            "program. Start it from $WORKBENCH_SCENARIO_DIR, or set `depends_on = []` if it uses "
            "no file here"
        )


def named_by_full_path(names: list[str], base: Side, checkout: Path) -> list[str]:
    """The changed files at or under a path into the checkout that the base's program holds."""
    texts = [each.text for each in program_texts(base.scenario, base.arm)] if names else []
    written = {x for text in texts for form in (_PATH, _QUOTED_PATH) for x in form.findall(text)}
    paths = {os.path.realpath(_END_OF_FIXED_PART.split(_expanded(x))[0]) for x in written}
    # A path that leads nowhere may be the start of one, as in f"/shop/prompt_{language}.md".
    starts = tuple(
        path + os.sep * os.path.lexists(path)
        for path in paths
        if Path(path).is_relative_to(checkout)
    )
    own = base.name_of(base.scenario.file)
    return [x for x in names if x != own and f"{checkout / x}{os.sep}".startswith(starts)]


def _expanded(written: str) -> str:
    return os.path.expandvars(os.path.expanduser(written.replace('"', "")))  # noqa: PTH111


def behind_a_server(names: list[str], base: Side, head: Side) -> tuple[list[str], str]:
    """The changed files that may run only in a server that both sides call, and its address.

    Only one server can have a fixed port, whoever starts it. The program's own scripts do run on
    each side, and so does whatever calls the model through a gateway.
    """
    own, addresses = set[str](), []
    for side in (base, head):
        settings, programs = side.arm.settings, programs_of(side.arm.settings)
        scripts = [x for program in programs for x in scripts_named(*program)]
        scripts += settings.files if dict(settings).get("function") else []
        own.update(map(side.name_of, scripts))
        texts = [command for command, _ in programs] + list(map(text_of, scripts))
        found = (x for text in texts for x in _LOCAL_ADDRESS.finditer(text))
        addresses.append({x[1] for x in found if not _OF_A_MODEL.fullmatch(x[0])})
    if not (shared := addresses[0] & addresses[1]) or dict(head.arm.settings).get("gateway"):
        return [], ""
    return [name for name in names if name not in own], min(shared)


def skill_files_not_sent(changed: list[str], base: Side, head: Side) -> list[str]:
    """The changed files in a skill's folder, where only its SKILL.md goes into the prompt."""
    folders, sent = set[Path](), set[str]()
    for side in (base, head):
        sent.update(map(side.name_of, side.scenario.sources))
        if not side.arm.settings.installs_skills:
            folders |= {Path(side.name_of(x)) for x in side.arm.settings.skills if x.is_dir()}
    return [x for x in changed if x not in sent and folders.intersection(Path(x).parents)]


def only_in_a_grid(base: Side, head: Side) -> set[str]:
    """The files that a grid's cells send or run, and the arm itself does not."""

    def files(side: Side, arm: Arm) -> set[str]:
        paths = (*arm.settings.paths, *files_of(arm.settings.vars))
        return {side.name_of(file) for path in paths for file in files_in(path)}

    of_cells = {x for side in (base, head) for y in side.grid.values() for x in files(side, y.arm)}
    return of_cells and of_cells - files(base, base.arm) - files(head, head.arm)


def front_matter_not_sent(base: Side, head: Side) -> Iterator[str]:
    """Names each skill whose front matter changed, where only its body goes into the prompt."""
    settings = head.arm.settings
    for path in () if settings.installs_skills else settings.skills:
        name = head.name_of(path / "SKILL.md" if path.is_dir() else path)
        old, new = (FRONT_MATTER.match(text_of(side.top / name)) for side in (base, head))
        if (old and old[0]) != (new and new[0]):
            yield name


def text_of(file: Path) -> str:
    try:
        return read_text(file)
    except InputError:
        return f"(not text; {file.stat().st_size:,} bytes)" if file.is_file() else ""


def _leads_to_its_side(command: str, base: Side, checkout: Path) -> bool:
    """Whether it names its scenario's folder, or anything else that `on_own_side` redirects."""
    variables = _VARIABLE.findall(command)
    if "WORKBENCH_SCENARIO_DIR" in variables:
        return True
    words = _WORD.findall(command)
    programs = list(filter(None, map(shutil.which, words)))
    paths = [*programs, *(os.environ.get(name, "") for name in variables)]
    if any(moved_paths(path, checkout, base.top) != path for path in paths):
        return True
    names = (Path(word).name for word in words)
    return any(map(_PYTHON.fullmatch, names)) or any(map(_is_a_python_script, programs))


def _is_a_python_script(program: str) -> bool:
    if not os.access(program, os.R_OK):
        return False
    with Path(program).open("rb") as file:
        start = file.read(300)
    return start.startswith(b"#!") and b"python" in start
