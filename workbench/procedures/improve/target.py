"""What a search is about: one target case, the regression cases, and the rows that it holds back.

A file need not name its target or set `hold_back`. The search then fills them in, just as the
file of its hypothesis will.
"""

from dataclasses import replace
from pathlib import Path

from workbench.common.errors import suggest
from workbench.common.places import name_within
from workbench.common.text import parse_toml, read_text
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.loading.template_checks import check_names_are_bound, with_templates_checked
from workbench.scenario.model import Case, Flags, Scenario
from workbench.scenario.writing.editing import cases_as_written
from workbench.scenario.writing.new_files import Table, case_file, free_path

HOLD_BACK = 0.667


def target_in(design: Design) -> CaseDesign:
    return next(case for case in design.cases if case.kind == "target")


def with_candidate(scenario: Scenario, candidate: Candidate) -> Scenario:
    """The scenario with the candidate as its proposed arm."""
    baseline = scenario.arms[BASELINE]
    # `adopt` edits every case that spells out the same prompt, so all of those are tested with it.
    cases = scenario.written_cases
    reworded = {cases[name].prompt for name in candidate.change.rewords if name in cases}
    alike = tuple(name for name, x in cases.items() if x.prompt in reworded and not x.turns)
    change = replace(candidate.change, rewords=alike)
    arms = {BASELINE: baseline, PROPOSED: change.applied_to(baseline)}
    return replace(scenario, arms=arms)


def check_prompts(tried: Scenario) -> None:
    """Raises InputError for whatever would keep a candidate's file from loading."""
    check_names_are_bound(tried)
    with_templates_checked(tried)


def as_searched(written: Scenario, name: str | None) -> Scenario:
    """The scenario with only its baseline, its one target and its regression cases."""
    _refuse_unsupported(written)
    folder, keys = keys_to_build_on(written, name)
    if keys.keys() == {"extends"} and len(written.arms) == 1:
        return written
    unwritten = free_path(folder, "search", ".toml")
    searched = load_scenario(unwritten, Flags(keys, format=".toml"))
    if len(searched.arms) > 1:
        raise written.error(
            "it inherits a [proposed] table, and `improve` starts from a baseline alone. Give it "
            "the file that has none."
        )
    return replace(searched, file=written.file, id=written.id, sources=written.sources)


def keys_to_build_on(written: Scenario, name: str | None) -> tuple[Path, Table]:
    """The folder and the keys for a file with the searched scenario. It lacks only [proposed]."""
    folder, target = case_file(written).parent, _target(written, name)
    if not folder.is_relative_to(written.root):
        raise written.error("its cases lie outside this investigation, where nothing is written.")
    keys: Table = {"extends": name_within(folder, written.file)}
    if len(written.arms) > 1 and folder == written.file.parent:
        # A file that extended it would inherit its [proposed].
        keys = parse_toml(read_text(written.file), written.file)
        keys = {key: value for key, value in keys.items() if key not in (PROPOSED, "id")}
    tables, cases = cases_as_written(written), []
    for each, case in written.written_cases.items():
        table = dict(tables[each])
        if case is target:
            table["kind"] = "target"
        # Cases on the same file share their runs, and so must hold back the same rows.
        same_rows = case.row and target.row and case.row.file == target.row.file
        if same_rows and case.in_dataset and not (case.hold_back or target.hold_back):
            table["hold_back"] = HOLD_BACK
        if case is target or (case.kind == "regression" and not case.only_gathers):
            cases.append(table)
    is_as_written = cases == [tables[each] for each in written.written_cases]
    return folder, keys if is_as_written else keys | {"case": cases}


def possible_targets(scenario: Scenario) -> list[Case]:
    """The cases that a search may be meant for. With more than one, it must be told which."""
    every = list(scenario.written_cases.values())
    choices = (
        [case for case in every if case.kind == "target"],
        every if len(every) == 1 else [],
        [case for case in every if case.in_dataset and not case.kind_given],
    )
    return next(filter(None, choices), every)


def _target(scenario: Scenario, name: str | None) -> Case:
    cases = scenario.written_cases
    if name and name not in cases:
        raise scenario.error(f"it has no case `{name}`. {suggest(name, cases, 'cases')}")
    chosen = [cases[name]] if name else possible_targets(scenario)
    if len(chosen) > 1:
        hint = suggest("", [case.written_name for case in chosen], "cases")
        raise scenario.error(f"`improve` mends one case. Name it with `--case`. {hint}")
    (target,) = chosen
    called = f"`{target.written_name}`"
    if target.metric:
        raise scenario.error(
            f"`improve` looks for more passes, but {called} has a `metric`. Name another `--case`."
        )
    if target.only_gathers:
        raise scenario.error(f"{called} has no graders to say what is better. Add one.")
    if target.group and not target.in_dataset:
        raise scenario.error(
            f"`improve` holds back rows of {called} to confirm a fix on, which takes a dataset. "
            "Write `dataset` in place of `cases_file`."
        )
    return target


def _refuse_unsupported(scenario: Scenario) -> None:
    if not scenario.is_toml:
        raise scenario.error(
            "`improve` writes its fix as a file that extends this one, which takes a TOML "
            "scenario. Write one with `workbench init`."
        )
    if scenario.grid:
        raise scenario.error(
            "`improve` starts from one baseline, and a [grid] has many. Adopt a cell first, or "
            "give it a file with no [grid]."
        )
    if scenario.has_stored_replies:
        raise scenario.error(
            "`improve` needs new replies to the fixes that it tries, and stored ones cannot "
            "change. Give the baseline a runner that calls something."
        )
    if scenario.experiment.rule != "sequential":
        raise scenario.error(
            f"the {scenario.experiment.rule} rule cannot confirm a fix that was picked from many. "
            "Remove `rule`."
        )
