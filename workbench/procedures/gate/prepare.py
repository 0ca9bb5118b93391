"""From the files on the command line to what the change does to each, and a setup to test that.

What it does to an arm is tested, or else the gate cannot pass. What it does to the tests is only
pointed out.
"""

import glob
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from pydantic_core import to_jsonable_python

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK
from workbench.common.text import count
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.evidence.design import BASELINE, PROPOSED, ArmName
from workbench.procedures.gate import reach
from workbench.procedures.gate.case_edits import case_edits, listed, named_cases
from workbench.procedures.gate.dependencies import not_installed
from workbench.procedures.gate.github import GitHub
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.scenarios import (
    held_to_the_base,
    joined,
    with_changed_files,
    with_its_share,
)
from workbench.procedures.gate.sides import Change, Side, read_sides, versions
from workbench.procedures.gate.twins import deleted_twins, run_once
from workbench.procedures.git import Commits, Repository
from workbench.scenario.difference import SETTINGS, Line, text_difference
from workbench.scenario.fingerprint import Digests, files_in
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.prompt_files import files_sent, messages

_SHOWN_AS_TEXT = {"system", "template", "skills", "files", "folder", "fixture", "add_dirs"}
_OF_A_CASE = ("min_pass", "max_drop", "defect_rate", "metric")  # They set how strict its test is.
_NO_CHANGE = (
    "There is no change to test: the head is the base's own commit, and nothing that the tests "
    "send or run differs. After a push to that branch, give the commit before the push as "
    "`--base`. For new files, run `git add`."
)

_Asked = TypeVar("_Asked", bound=Commits)


def prepare(
    files: Sequence[Path], asked: Change, options: Options
) -> list[tuple[Gate, Setup | None]]:
    """Reads and checks every file before any is run. One that is unchanged gets no setup."""
    repository = Repository.holding(files[0])
    asked = _with_commits(asked, repository)
    new = _new_scenarios(files, repository, asked)
    named = {repository.top / repository.name_of(file) for file in files}
    files = _scenario_files(files, repository, asked.base)
    matched = set(files) - named
    asked = replace(
        asked,
        files=len(files),
        left_out=[f"{listed(new)}, which the base does not have"] if new else [],
    )
    deleted = deleted_twins(files, matched, repository, asked)
    read = {x: [(deleted[x], None)] if x in deleted else _read(x, asked, options) for x in files}
    found = run_once(read, matched)
    batches = sum(setup is not None for _, setup in found)
    if not batches and repository.commit(asked.head or "HEAD") == asked.base:
        # As after a push to the base, whose last commit may be what was meant to be tested.
        found = [(replace(x, untested=x.untested or [_NO_CHANGE]), None) for x, _ in found]
    prepared = []
    for change, setup in found:
        gate = Gate(replace(change, batches=batches, parts=len(found)))
        if setup and batches > 1:
            cap = options.budget_usd and str(Decimal(options.budget_usd) / batches)
            scenario = with_its_share(setup.specification.whole, gate.change)
            setup = gate.set_up(scenario, replace(options, budget_usd=cap))
        prepared.append((gate, setup))
    return prepared


def with_changed_arm(file: Path, commits: Commits) -> Commits:
    """The same commits, set to compare the first arm to which the change makes a difference."""
    sides = read_sides(file, commits.base, commits.head)
    for arm in _arms_to_gate(*sides):
        taken, scenario = _as_tested(file, replace(commits, arm=arm), *sides)
        if _sends_something_else(scenario):
            return taken
    return commits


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


def _read(file: Path, asked: Change, options: Options) -> list[tuple[Change, Setup | None]]:
    """A setup for each arm of one file that the change may affect, or one entry with none."""
    sides = read_sides(file, asked.base, asked.head)
    found = [
        _read_arm(file, replace(asked, arm=arm), sides, options) for arm in _arms_to_gate(*sides)
    ]
    # Two arms that send the same are tested once.
    to_run = {setup.specification.fingerprint: (x, setup) for x, setup in found[::-1] if setup}
    kept: list[tuple[Change, Setup | None]] = [*reversed(to_run.values())] or found[:1]
    said = _once_each(change.notes for change, _ in found)
    if len(kept) > 1:
        said.append("This change affects both arms, so each is tested, with half of the cap.")
    untested = _once_each(change.untested for change, _ in found)
    left_out = _once_each(change.left_out for change, _ in found)
    return [
        (replace(change, arms=len(kept), notes=said, untested=untested, left_out=left_out), setup)
        for change, setup in kept
    ]


def _once_each(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for each in lists for item in each))


def _arms_to_gate(base: Side, head: Side) -> list[ArmName | None]:
    """The arms to compare across the change: both if there are two, since either may ship."""
    return [BASELINE, None] if PROPOSED in {*base.scenario.arms, *head.scenario.arms} else [None]


def _as_tested(file: Path, commits: _Asked, base: Side, head: Side) -> tuple[_Asked, Scenario]:
    """The scenario to run, and the commits that give it again.

    A file such as a fixture may be a part of the prompt or of the test. The head's version is run
    only if nothing else changes, so that an easier input cannot hide a worse prompt.
    """
    base, head = base.taken_as(commits), head.taken_as(commits)
    scenario = joined(file, base, head)
    if _sends_something_else(scenario) or not any(_inputs_not_run(scenario, base, head)):
        return commits, scenario
    code, _ = reach.program_changes(Repository.holding(file), commits, base, head)
    if reach.beyond_the_scenario(code, base, head):
        return commits, scenario
    commits = replace(commits, with_inputs=True)
    return commits, joined(file, base.taken_as(commits), head.taken_as(commits))


def _sends_something_else(scenario: Scenario) -> bool:
    digests = Digests(scenario)
    return any(
        digests.request_of(scenario, BASELINE, case) != digests.request_of(scenario, PROPOSED, case)
        for case in scenario.cases
    )


def _read_arm(
    file: Path, asked: Change, sides: tuple[Side, Side], options: Options
) -> tuple[Change, Setup | None]:
    """What the change does to one arm, and its setup if there is anything to run."""
    repository = Repository.holding(file)
    asked, scenario = _as_tested(file, asked, *sides)
    base, head = (side.taken_as(asked) for side in sides)
    code, outside = reach.program_changes(repository, asked, base, head)
    change = replace(
        asked,
        file=repository.name_of(file).as_posix(),
        scenario=scenario.id,
        untested=[*asked.untested, *_untested(repository, asked, scenario, base, head, code)],
        left_out=list(asked.left_out),
        program_files=code,
        programs=reach.program_names(head),
        program_digest=reach.digest_of_edits(repository, asked, code),
        notes=notes(scenario, base, head),
        difference=prompt_difference(scenario, base, head),
    )
    if not change.untested and _edits_to_tests(scenario, base, head):
        change.left_out.append(f"its edits to the tests in {change.file}")
    if why := _why_no_file_is_run(change, base, head):
        depended_on, outside = reach.changes_depended_on(repository, asked, base, head)
        if other := reach.beyond_the_scenario(depended_on, base, head):
            change.untested.append(f"The change to {listed(other)} was not tested, since {why}")
        elif base.scenario.experiment.system_is_a_copy:
            change.left_out.append(f"the program's own prompt, of which {change.file} has a copy")
    if any(side.arm.settings.skills for side in (base, head)):
        _add_skills_not_sent(change, repository, base, head)
    if head.arm.replies and reach.changed_files(repository, asked):
        change.left_out.append(f"new replies, since those of {change.file} are stored")
    if outside:
        change.left_out.append(f"{count(len(outside), 'changed file')} outside `depends_on`")
    if other := reach.beyond_the_scenario(code, base, head):
        change.difference.append(("Changed files that the program may read", "heading"))
        change.difference.extend((name, "") for name in other)
    setup = Gate(change).set_up(with_changed_files(scenario, change), options)
    if left_out := len(setup.scenario.left_out):
        change.notes.append(f"`--case` left out {left_out} of {len(scenario.inputs_of)} cases.")
        change.left_out.append(f"{count(left_out, 'case')} that `--case` left out")
    return change, setup if code or _sends_something_else(setup.scenario) else None


def _add_skills_not_sent(change: Change, repository: Repository, base: Side, head: Side) -> None:
    """Names the changed files of a skill that no run gets. A program may read them by itself."""
    for name in reach.front_matter_not_sent(base, head):
        change.left_out.append(f"the front matter of {name}, which is not sent")
    unsent = reach.skill_files_not_sent(reach.changed_files(repository, change), base, head)
    if unsent := [name for name in unsent if name not in change.program_files]:
        change.untested.append(
            f"The change to {listed(unsent)} was not tested, since only a skill's SKILL.md is "
            "sent. Add the file to `skills` to send it, or name only the SKILL.md there."
        )


def _why_no_file_is_run(change: Change, base: Side, head: Side) -> str | None:
    """Why a scenario is about a program but runs none of its files, and what to do about that."""
    if dict(head.arm.settings).get("url"):
        return (
            "both sides call the service that is already running at `url`. Test its code with the "
            "python or command runner, or set `depends_on = []` if it uses no file here."
        )
    if base.scenario.experiment.system_is_a_copy:
        return (
            f"{change.file} sends only a copy of the program's prompt. Let `system` name the file "
            "that the program reads, and remove `system_is_a_copy`. Or list the program's files in "
            "`depends_on`."
        )
    return None


def _untested(
    repository: Repository,
    commits: Commits,
    scenario: Scenario,
    base: Side,
    head: Side,
    code: list[str],
) -> Iterator[str]:
    """A sentence for each part of the change that may alter behaviour, and that no run has."""
    yield from _inputs_not_run(scenario, base, head)
    of_cells = reach.only_in_a_grid(base, head)
    if of_cells and (files := sorted(of_cells.intersection(repository.changed(commits)))):
        yield (
            f"The change to {listed(files)} was not tested, since the gate does not run a [grid]. "
            "Name what you ship at the top of a scenario, and gate that one."
        )
    weights = scenario.arms[PROPOSED].settings.model_keys.model_file
    if weights and weights.is_relative_to(repository.top):
        name = weights.relative_to(repository.top).as_posix()
        if (base.top / name).exists() and name in repository.changed(commits):
            yield f"The change to {name} was not tested, since both sides use the checkout's model."
    if shared := reach.named_by_full_path(code, base, repository.top):
        yield (
            f"The change to {listed(shared)} was not tested, since the base's program holds a full "
            "path into the checkout, so both sides may read the new version. Use a path relative "
            "to the script or to $WORKBENCH_SCENARIO_DIR, and merge that first."
        )
    if lists := not_installed(reach.beyond_the_scenario(code, base, head), base, head):
        yield (
            f"The change to {listed(lists)} was not tested, since both sides use the packages that "
            "are installed. Let the `command` install its own side's, as `uv run` does, or leave "
            "that file out with `depends_on`."
        )
    if other := reach.beyond_the_scenario(code, base, head):
        for why in reach.shared_code(base, repository.top):
            yield f"The change to {listed(other)} may not have been tested: {why}."
        served, address = reach.behind_a_server(other, base, head)
        if served:
            yield (
                f"The change to {listed(served)} may not have been tested, since both sides call "
                f"the one server at {address}. Let each run start its own on a free port. If it "
                "runs no code of this repository, read its address from the environment."
            )


def _inputs_not_run(scenario: Scenario, base: Side, head: Side) -> Iterator[str]:
    if files := reach.inputs_not_run(scenario, base, head):
        yield (
            f"The change to {listed(files)} was not tested, since that may be a test's input. "
            "The gate never runs a new version of one case's image, fixture or value, so review "
            "that yourself. It runs any other such file if nothing else changes."
        )
    elif cases := case_edits(scenario, base, head).with_other_input:
        yield (
            f"The change to what is sent for {named_cases(cases)} was not tested, since it may be "
            "an edit of the test. The gate runs a new `prompt` or `turns` if that is the only "
            "change. Merge a new value or column before the prompt that uses it. Review any other "
            "such edit yourself, and merge it by itself."
        )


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


def _new_scenarios(files: Sequence[Path], repository: Repository, commits: Commits) -> list[str]:
    """The files that a pattern matches only in the head, and so have no tests to run yet."""
    before = repository.copy_of(commits.base)
    after = repository.copy_of(commits.head) if commits.head else repository.top
    patterns = [name for file in files if glob.has_magic(name := str(repository.name_of(file)))]
    found = {each.relative_to(after) for pattern in patterns for each in after.glob(pattern)}
    return sorted(str(x) for x in found if x.name != NOTEBOOK and not (before / x).exists())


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
    for name, case in scenario.written_cases.items():
        in_files = files_sent(arms[0], case).keys() & files_sent(arms[1], case).keys()
        typed = (
            "\n".join(text for place, text in messages(arm, case).items() if place not in in_files)
            for arm in arms
        )
        if changed := text_difference(*typed):
            lines += [(f"The prompt of {name}", "heading"), *changed]
    return lines


def notes(scenario: Scenario, base: Side, head: Side) -> list[str]:
    """What a reviewer should know that the gate does not test."""
    found = [
        f"This change {did}. The gate takes that from the base, so review it yourself."
        for did in _edits_to_tests(scenario, base, head)
    ]
    asked, used = head.arm.settings, scenario.arms[PROPOSED].settings
    if asked.model_keys.price != used.model_keys.price:
        found.append("The gate charged the highest `price` that either side gives or is listed.")
    found += held_to_the_base(base, head)
    return found


def _texts(arm: Arm, side: Side) -> dict[str, str]:
    settings = arm.settings
    values = settings.model_dump(exclude_defaults=True, exclude=_SHOWN_AS_TEXT)

    def plain(value: object) -> object:
        """Only a file that a key names is spelt from its side. A `command` stays as written."""
        return side.name_of(value) if isinstance(value, Path) else to_jsonable_python(value)

    keys = [
        f"{x} = {json.dumps(values[x], ensure_ascii=False, default=plain)}" for x in sorted(values)
    ]
    installed = settings.skills if settings.installs_skills else []
    code = [*settings.files]
    code += [file for tool in settings.tool for file in tool.files]
    if side.with_inputs and settings.fixture:
        code.append(settings.fixture)
    files = [file for path in (*code, *installed) for file in files_in(path)]
    return {
        SETTINGS: "\n".join(keys),
        "System prompt": arm.system,
        **{f"vars.{name}": value for name, value in settings.vars.items()},
        **{side.name_of(file): reach.text_of(file) for file in files},
    }


def _edits_to_tests(scenario: Scenario, base: Side, head: Side) -> list[str]:
    return [*_to_keys(scenario, base, head), *case_edits(scenario, base, head).said]


def _to_keys(scenario: Scenario, base: Side, head: Side) -> Iterator[str]:
    old, new = base.scenario.experiment, head.scenario.experiment
    keys = [key for key in type(old).model_fields if getattr(old, key) != getattr(new, key)]
    was, now = base.scenario.written_cases, head.scenario.written_cases
    for key in (key for key in _OF_A_CASE if key not in keys):
        if any(getattr(was[x], key) != getattr(now[x], key) for x in was.keys() & now.keys()):
            keys.append(key)
    if [x.keys for x in base.grid.values()] != [x.keys for x in head.grid.values()]:
        keys.append("grid")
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
