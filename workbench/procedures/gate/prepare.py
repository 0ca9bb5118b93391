"""From the files on the command line to what the change does to each, and a setup to test that.

What it does to the arm is tested. What it does to the tests is only pointed out.
"""

import glob
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import count, read_text
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.gate.github import GitHub
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.scenarios import joined, price_notes, sharing_alpha
from workbench.procedures.gate.sides import Change, Side, read_sides, versions
from workbench.procedures.git import Commits, Repository
from workbench.scenario.difference import Line, text_difference
from workbench.scenario.fingerprint import Digests, files_in
from workbench.scenario.model import Arm, Scenario, digest

_SHOWN_AS_TEXT = {"system", "template", "skills", "files", "folder", "fixture", "add_dirs"}
_NAMED = 5


def prepare(
    files: Sequence[Path], asked: Change, options: Options
) -> list[tuple[Gate, Setup | None]]:
    """Reads and checks every file before any is run. One that is unchanged gets no setup."""
    repository = Repository.holding(files[0])
    asked = _with_commits(asked, repository)
    files = _scenario_files(files, repository, asked.base)
    found = [_read(file, replace(asked, files=len(files)), options) for file in files]
    batches = sum(setup is not None for _, setup in found)
    prepared = []
    for change, setup in found:
        gate = Gate(replace(change, batches=batches))
        if setup and batches > 1:
            setup = gate.set_up(sharing_alpha(setup.specification.whole, batches), options)
        prepared.append((gate, setup))
    return prepared


def _with_commits(asked: Change, repository: Repository) -> Change:
    """Replaces the names of refs, or the number of a pull request, with two commits."""
    if not asked.pull_request:
        commits = Commits.between(repository.top, asked.base, asked.head)
        return replace(asked, base=commits.base, head=commits.head)
    github = GitHub(asked.repository, repository.top)
    pull = github.pull_request(asked.pull_request)
    base = github.merge_base(pull)
    repository.fetch(base, pull.head)
    return replace(asked, base=base, head=pull.head, repository=github.repository)


def _read(file: Path, asked: Change, options: Options) -> tuple[Change, Setup | None]:
    """What the change does to one file, and its setup if there is anything to run."""
    base, head = read_sides(file, asked.base, asked.head)
    scenario = joined(file, base, head)
    change = replace(
        asked,
        file=Repository.holding(file).name_of(file).as_posix(),
        scenario=scenario.id,
        notes=notes(scenario, base, head),
        difference=prompt_difference(scenario, base, head),
    )
    setup = Gate(change).set_up(scenario, options)
    if left_out := len(setup.scenario.left_out):
        change.notes.append(f"`--case` left out {left_out} of {len(scenario.inputs_of)} cases.")
    return change, None if setup.arms_are_identical else setup


def _scenario_files(files: Sequence[Path], repository: Repository, base: str) -> list[Path]:
    """Expands patterns. They are matched in the base, so a deleted scenario cannot slip out."""
    before, names = repository.copy_of(base), []
    for file in files:
        name = repository.name_of(file)
        if (before / name).exists() or not glob.has_magic(str(name)):
            names.append(name)
            continue
        found = [each for each in sorted(before.glob(str(name))) if each.name != NOTEBOOK]
        if not found:
            raise InputError(f"`{file}` matches no file in the base, {base[:7]}.")
        names += [each.relative_to(before) for each in found]
    return [repository.top / name for name in dict.fromkeys(names)]


def prompt_difference(scenario: Scenario, base: Side, head: Side) -> list[Line]:
    old, new = _texts(scenario.arms[BASELINE], base), _texts(scenario.arms[PROPOSED], head)
    lines: list[Line] = []
    for heading in old | new:
        if changed := text_difference(old.get(heading, ""), new.get(heading, "")):
            lines += [(heading, "heading"), *changed]
    arms = scenario.arms[BASELINE], scenario.arms[PROPOSED]
    for before, after in dict.fromkeys(versions(scenario, *arms)):
        if changed := text_difference(before.text, after.text):
            names = dict.fromkeys([base.name_of(before.path), head.name_of(after.path)])
            lines += [(" → ".join(names), "heading"), *changed]
    return lines


def notes(scenario: Scenario, base: Side, head: Side) -> list[str]:
    """What a reviewer should know that the gate does not test."""
    found = [
        f"This change {did}. The gate ran with the base's, so review that yourself."
        for did in (*_to_cases(scenario, base, head), *_to_keys(scenario, base, head))
    ]
    asked, used = head.arm.settings, scenario.arms[PROPOSED].settings
    if asked.model_keys.price != used.model_keys.price:
        found.append("The gate charged the highest `price` that either side gives or is listed.")
    found += price_notes(base, head)
    settings = base.arm.settings
    if "files" in settings.keys_read() and not settings.files:
        found.append("The `command` lists no `files`, so the gate cannot see a change to its code.")
    written = base.scenario.written_cases
    if rare := [name for name, case in written.items() if base.scenario.defect_rate(case)]:
        found.append(
            f"The gate does not use the `defect_rate` of {_named_cases(rare)}. It looks only for "
            "a drop of `max_drop`, so a rarer defect can come back unseen."
        )
    return found


def _texts(arm: Arm, side: Side) -> dict[str, str]:
    settings = arm.settings
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude=_SHOWN_AS_TEXT)
    values.get("gateway", {}).pop("folder", None)
    listed = [f"{key} = {json.dumps(values[key], ensure_ascii=False)}" for key in sorted(values)]
    installed = settings.skills if settings.installs_skills else []
    code = [*settings.files]
    code += [file for tool in settings.tool for file in tool.files]
    files = [file for path in (*code, *installed) for file in files_in(path)]
    return {
        "Settings": "\n".join(listed).replace(f"{side.top}/", ""),
        "System prompt": arm.system,
        **{side.name_of(file): _text(file) for file in files},
    }


def _text(file: Path) -> str:
    try:
        return read_text(file)
    except InputError:
        return f"(not text; {file.stat().st_size:,} bytes)"


def _to_cases(scenario: Scenario, base: Side, head: Side) -> Iterator[str]:
    # The proposed arm already has the head's prompt files, so an edit of those is not listed.
    old, new = _cases(base.scenario, scenario.arms[PROPOSED]), _cases(head.scenario, head.arm)
    kept = [name for name in old if name in new]
    for did, names in {
        "removes": [name for name in old if name not in new],
        "adds": [name for name in new if name not in old],
        "edits the input of": [name for name in kept if old[name][0] != new[name][0]],
        "edits the graders of": [name for name in kept if old[name][1] != new[name][1]],
    }.items():
        if names:
            yield f"{did} {_named_cases(names)}"


def _named_cases(names: list[str]) -> str:
    """Such as "2 cases: `a`, `b`"."""
    listed = ", ".join(f"`{name}`" for name in names[:_NAMED])
    more = ", …" if len(names) > _NAMED else ""
    return f"{count(len(names), 'case')}: {listed}{more}"


def _cases(scenario: Scenario, arm: Arm) -> dict[str, tuple[object, object]]:
    """By case, what the arm sends for it and how that is graded."""
    digests = Digests(scenario)
    found: dict[str, tuple[object, object]] = {}
    for case in scenario.cases:
        fixture = case.overrides.get("fixture")
        files = [fixture and digests.path(fixture), *(digest(each.data) for each in case.images)]
        files.append(case.replay and case.replay.digest)
        graded_by = [case.artifact, case.wants_refusal, *map(digests.grader, case.graders)]
        sent = (arm.prompt_for(case), arm.worded(case).turns, case.follow_ups, case.vars, files)
        found[case.name] = (sent, graded_by)
    return found


def _to_keys(scenario: Scenario, base: Side, head: Side) -> Iterator[str]:
    old, new = base.scenario.experiment, head.scenario.experiment
    keys = [key for key in type(old).model_fields if getattr(old, key) != getattr(new, key)]
    asked, used = head.arm.settings, scenario.arms[PROPOSED].settings
    if asked.max_run_usd != used.max_run_usd:
        keys.append("max_run_usd")
    if any(used.vars.get(name, each) != each for name, each in asked.vars.items()):
        keys.append("vars")
    before, after = (x.fixture and Digests(scenario).path(x.fixture) for x in (used, asked))
    if before != after:
        keys.append("fixture")
    if keys:
        yield "edits " + ", ".join(f"`{key}`" for key in keys)
