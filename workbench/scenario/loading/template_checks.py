"""Refuses templates that cannot be filled, and finds text that would go through unfilled."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from workbench.common.doubts import Doubt
from workbench.common.errors import suggest
from workbench.common.text import count, one_line, shown
from workbench.evidence.design import ArmName
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.chat import NotAChat, looks_like_a_chat, read_chat
from workbench.scenario.loading.cell_doubts import about_the_cells
from workbench.scenario.model import Arm, Case, FormatWording, Scenario
from workbench.scenario.rows.graded_alike import GradingKeys
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.filling import OTHER_SYNTAX, TemplateError, braced, fill, names_in
from workbench.scenario.templates.values import as_json, data_of

_SINGLE_BRACES = re.compile(r"(?<!\{)\$?\{(\w+)\}(?!\})")
_FILE_URL = "file://"
_RELATIVE_FILE = re.compile(r"file://[\w.][\w./-]*\.\w+")
# As pandas writes a list of texts into a CSV cell.
_PYTHON_LIST = re.compile(r"""\[\s*('.*['"]|".*')\s*\]""", re.DOTALL)


@dataclass(frozen=True)
class _Unfilled:
    """A doubt, as the rest of a sentence that starts with its case."""

    text: str
    # It is plainly a mistake, and then the runs would test another prompt or rule than was meant.
    voids: bool = False


def check_names_are_bound(scenario: Scenario) -> None:
    """Refuses a prompt that uses a name with no value, or that Jinja cannot render."""
    by_written_name = _by_written_name(scenario)
    for arm_name, arm in scenario.arms.items():
        for rows in by_written_name.values():
            with scenario.blaming(rows[0]):
                needed = [
                    name for name in arm.names_needed(rows[0]) if name not in arm.settings.vars
                ]
            is_jinja = arm.settings.templates == "jinja"
            for case in rows:
                for name in needed:
                    if name not in case.vars:
                        raise scenario.error(_no_value(scenario, arm, case, name))
                if is_jinja:
                    scenario.request(arm_name, case)


def with_templates_checked(scenario: Scenario, *, lenient: bool = False) -> Scenario:
    """Refuses rules that cannot be filled, and adds the doubts about its templates.

    `lenient` is for another tool's format, in which unfilled text is meant to stay as typed.
    """
    keys = GradingKeys()
    unlike: dict[Hashable, Case] = {}
    for case in scenario.cases:
        unlike.setdefault(keys.of(case), case)
    for arm in _with_other_values(scenario):
        for case in unlike.values():
            values = case.values(arm.settings)
            for grader in case.graders:
                with scenario.blaming(case, grader):
                    grader.check_values(grader.own_values(values))
                    if not lenient:
                        _check_rule_is_bound(grader, values, scenario.wording)
    found = [replace(x, voids=False) if lenient else x for x in _doubts(scenario)]
    return replace(scenario, doubts=(*scenario.doubts, *found))


def _with_other_values(scenario: Scenario) -> list[Arm]:
    """The arms, but only the first of those that give the same `vars`."""
    first, *others = scenario.arms.values()
    return [first, *(arm for arm in others if arm.settings.vars != first.settings.vars)]


def _check_rule_is_bound(
    grader: GraderSpec, values: Mapping[str, str], wording: FormatWording
) -> None:
    for name in (name for name in grader.names_used if name not in values):
        raise TemplateError(
            f"there is no value for {braced(name)}. {suggest(name, values, 'variables')} Add it to "
            f'{wording.vars}; to mean the braces themselves, give it the value "{braced(name)}".'
        )


def _doubts(scenario: Scenario) -> list[Doubt]:
    """Each doubt once, however many rows of a file raise it."""
    cases_by_doubt: dict[_Unfilled, dict[str, None]] = defaultdict(dict)
    for written_name, rows in _by_written_name(scenario).items():
        checked = []
        for arm_name, arm in scenario.arms.items():
            for doubt in (
                *_about_the_text(scenario, arm, rows[0]),
                *_about_unfilled_keys(arm, rows[0]),
                *_about_the_columns(arm_name, arm, rows),
            ):
                cases_by_doubt[doubt][written_name] = None
            names = [*arm.names_used(rows[0]), *rows[0].names_in_graders]
            # Arms mostly differ in their system prompts, and then a row raises the same in both.
            given = (names, arm.settings.vars, arm.prompt_for(rows[0]), arm.settings.templates)
            if given in checked:
                continue
            checked.append(given)
            for case, doubt in _about_each_row(scenario, arm_name, rows, names):
                said = replace(doubt, text=case.without_held_back(doubt.text))
                cases_by_doubt[said][case.name] = None
    if not cases_by_doubt:
        return []
    file_of = {case.name: case.written_name for case in scenario.cases if case.row}
    doubts = []
    for doubt, cases in cases_by_doubt.items():
        names = list(cases)
        text, to_commit = f"In {_listed(names)}, {doubt.text}", None
        if files := list(dict.fromkeys(file_of[name] for name in names if name in file_of)):
            to_commit = (
                f"In {_listed(files)}, the values of {count(len(names), 'row')} may not be filled "
                "in as was meant. `workbench plan` says which, and why."
            )
        doubts.append(Doubt("template", text, doubt.voids, to_commit=to_commit))
    return doubts


def _no_value(scenario: Scenario, arm: Arm, case: Case, name: str) -> str:
    values = case.values(arm.settings)
    where = "the system prompt" if name in names_in(arm.system) else "its prompt"
    fix = f"Add it to {scenario.wording.vars}. {suggest(name, values, 'variables')}"
    if re.split(r"[ .]", name)[0] in values:
        fix = f"{fix} If it is an expression, {scenario.wording.use_jinja}."
    return f"case `{case.name}` gives no value for {braced(name)} in {where}. {fix}"


def _by_written_name(scenario: Scenario) -> dict[str, list[Case]]:
    cases = defaultdict(list)
    for case in scenario.cases:
        cases[case.written_name].append(case)
    return cases


def _listed(names: list[str]) -> str:
    first = f"case `{names[0]}`"
    return f"{first} and {count(len(names) - 1, 'other')}" if len(names) > 1 else first


def _uses_a_value(tag: str, values: Mapping[str, str]) -> bool:
    return any(word in values for word in re.findall(r"\w+", tag))


def _about_the_text(scenario: Scenario, arm: Arm, case: Case) -> Iterator[_Unfilled]:
    """Doubts about what was typed, which is the same for every row of a file."""
    values, wording = case.values(arm.settings), scenario.wording
    used = {*arm.names_used(case), *case.names_in_graders}
    # A prompt may well show a template to the model, but then not for a value that goes unused.
    unused = {name: value for name, value in values.items() if name not in used}
    for text in arm.texts(case):
        tags = [found[0] for found in OTHER_SYNTAX.finditer(text)]
        if tags and arm.settings.templates == "plain":
            yield _Unfilled(
                f"`{one_line(tags[0], 60)}` is sent as typed. To render it, {wording.use_jinja}.",
                any(_uses_a_value(tag, unused) for tag in tags),
            )
        for found in _SINGLE_BRACES.finditer(text):
            if found[1] in unused:
                fix = f"To fill it in, write {braced(found[1])}."
                yield _Unfilled(f"`{found[0]}` is sent as typed. {fix}", voids=True)
    if case.prompt and case.prompt.startswith(_FILE_URL):
        fix = f"To send that file's text, use {wording.prompt_file}."
        yield _Unfilled(f"`{one_line(case.prompt, 60)}` is sent as typed. {fix}", voids=True)
    for grader in case.graders:
        for doubt in _about_a_grader(grader, values, wording):
            yield replace(doubt, text=f"the grader `{grader.label}` {doubt.text}")
        if case.metric == "score" and grader.doubt_as_a_score:
            yield _Unfilled(f"the grader `{grader.label}` {grader.doubt_as_a_score}")


def _about_unfilled_keys(arm: Arm, case: Case) -> Iterator[_Unfilled]:
    """Doubts about a {{name}} that has a value, but stands in a key that is never filled in."""
    calls = [call for turn in case.turns for call in turn.get("tool_calls", [])]
    unfilled = {
        "`params`": getattr(arm.settings.model_keys, "params", None),
        "`command`": getattr(arm.settings, "command", None),
        "`artifact`": case.artifact,
        "a tool call's `arguments`": [call["arguments"] for call in calls],
    }
    values = case.values(arm.settings)
    for key, written in unfilled.items():
        for name in names_in(as_json(written)):
            if _is_meant_to_be_filled(name, values):
                said = f"{braced(name)} is not filled in {key}. Write the value itself there."
                yield _Unfilled(said, voids=True)


def _is_meant_to_be_filled(name: str, values: Mapping[str, str]) -> bool:
    # A name whose value is the name itself is meant to be sent as typed.
    return name in values and values[name] != braced(name)


def _about_the_columns(arm_name: ArmName, arm: Arm, cases: list[Case]) -> Iterator[_Unfilled]:
    """Doubts about what the rows of a file, taken together, give to an arm's prompts."""
    if not (rows := [case.row for case in cases if case.row]):
        return
    file = shown(rows[0].file)
    columns = {column for row in rows for column in row.cells}
    used = [name for name in arm.names_used(cases[0]) if column_name(name) in columns]
    given = columns & arm.settings.values_given(cases[0].values(arm.settings)).keys()
    if not (used or given or any(image.from_value for case in cases for image in case.images)):
        yield _Unfilled(
            f"the {arm_name} arm uses no column of {file}, so it sends the same prompt for every "
            "row. Put a column's header in its prompt."
        )
    for name in used:
        column = column_name(name)
        if not any(row.cells.get(column, "").strip() for row in rows):
            yield _Unfilled(
                f"{braced(name)} is empty in every row that is read from {file}, so it adds "
                "nothing to the prompt. Fill in that column, or use another."
            )


def _about_a_grader(
    grader: GraderSpec, values: Mapping[str, str], wording: FormatWording
) -> Iterator[_Unfilled]:
    for name in (name for name in grader.names_used if name not in values):
        yield _Unfilled(
            f"has no value for {braced(name)}, so it takes the braces literally. If that is "
            f"not meant, add it to {wording.vars}. {suggest(name, values, 'variables')}"
        )
    for text in grader.templates:
        if found := OTHER_SYNTAX.search(text):
            yield _Unfilled(
                f"takes `{one_line(found[0], 60)}` literally. A grader fills in only a plain "
                f"{braced('name')}, so put the finished value in {wording.vars} or a column.",
                _uses_a_value(found[0], values),
            )
        if text.startswith(_FILE_URL):
            said = f"takes `{one_line(text, 60)}` literally. To read a file, {wording.file_value}."
            # A ban on the scheme alone, or on an absolute address, is a rule like any other.
            yield _Unfilled(said, bool(_RELATIVE_FILE.fullmatch(text)))
    for name, said in grader.unfilled(values):
        yield _Unfilled(said, _is_meant_to_be_filled(name, values))


def _about_each_row(
    scenario: Scenario, arm_name: ArmName, rows: list[Case], names: list[str]
) -> Iterator[tuple[Case, _Unfilled]]:
    """Doubts about each case's or row's values for these names."""
    settings, keys = scenario.arms[arm_name].settings, GradingKeys()
    of_graders: dict[Hashable, list[_Unfilled]] = {}
    for case in rows:
        values = case.values(settings)
        if (key := keys.of(case)) not in of_graders:
            of_graders[key] = list(_about_the_graded_values(case, values))
        for doubt in (
            *_about_the_values(scenario, case, values, names),
            *of_graders[key],
            *_about_the_prompt(scenario, arm_name, case, values),
        ):
            yield case, doubt


def _about_the_values(
    scenario: Scenario, case: Case, values: Mapping[str, str], names: list[str]
) -> Iterator[_Unfilled]:
    for name in names:
        value = values.get(name, "")
        if value.startswith(_FILE_URL):
            fix = scenario.wording.file_value.replace("NAME", name)
            yield _Unfilled(
                f"{braced(name)} is a {_FILE_URL} address, used as typed. To read a file, {fix}.",
                not case.row and bool(_RELATIVE_FILE.fullmatch(value)),
            )
        if isinstance(data_of(value), datetime):
            fix = "To keep it as typed, put it in quotes."
            yield _Unfilled(f"{braced(name)} is used as `{value}`. {fix}")


def _about_the_graded_values(case: Case, values: Mapping[str, str]) -> Iterator[_Unfilled]:
    for grader in case.graders:
        own = grader.own_values(values)
        if case.row:
            yield from (_Unfilled(*each) for each in about_the_cells(grader, own))
        for name in grader.empty_names(own):
            yield _Unfilled(
                f"{braced(name)} is empty, so the grader `{grader.label}` has nothing to check "
                "against, and the runs give no signal. Give it a value."
            )
        for name in grader.names_searched_for:
            if _PYTHON_LIST.fullmatch(own.get(name, "").strip()):
                yield _Unfilled(
                    f"{braced(name)} looks like a list, but the grader `{grader.label}` searches "
                    'for it as one text. Write a list in double quotes, as in ["a", "b"].',
                    # A reply may be asked for that very text, but a ban on it would never fire.
                    name not in grader.names_wanted,
                )


def _about_the_prompt(
    scenario: Scenario, arm_name: ArmName, case: Case, values: Mapping[str, str]
) -> Iterator[_Unfilled]:
    """Doubts about the prompt once it is filled in."""
    arm = scenario.arms[arm_name]
    # Rendering every row is slow, so skip a prompt that starts with words of its own.
    prompt = (arm.prompt_for(case) or "").lstrip()
    if prompt.startswith("{{") and arm.settings.templates == "plain":
        prompt = fill(prompt, values).lstrip() or prompt
    if prompt.startswith(("[", "{")):
        request = scenario.request(arm_name, case)
        prompt, is_users = request.prompt, request.turns[-1]["role"] == "user"
        if is_users and not (prompt.strip() or request.images):
            yield _Unfilled("the prompt is empty once it is filled in. Give its names a value.")
        elif looks_like_a_chat(prompt):
            fix = _chat_fix(scenario, prompt)
            yield _Unfilled(f"a list of chat messages is sent as one message of JSON. {fix}")


def _chat_fix(scenario: Scenario, prompt: str) -> str:
    try:
        read_chat(prompt)
    except NotAChat as why:
        return f"It cannot be sent as turns, because {why}."
    return f"To send it as turns, {scenario.wording.use_turns}."
