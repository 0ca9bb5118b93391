"""Any executable as a grader. Its exit code is the outcome, and its stderr streams live."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.common.errors import suggest
from workbench.common.text import one_line
from workbench.evidence.design import Outcome
from workbench.graders.base import Output
from workbench.graders.crashes import uncaught_error, why_it_broke, why_it_could_not_run
from workbench.graders.program import Ending, ProgramGrader, ProgramSpec
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS, signal_in
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import Copier
from workbench.scenario.keys import fields
from workbench.scenario.scripts import scripts_named
from workbench.scenario.templates.filling import TemplateError, braced, names_in
from workbench.store.runs import Check

NO_SIGNAL = 77
# A case's values reach a command as variables, and never as a part of its text.
_PREFIX = "WORKBENCH_VAR_"
# Without a default, as in ${WORKBENCH_VAR_X:-none}, the command counts on a value.
_VARIABLE = re.compile(rf"\$({_PREFIX}\w+)|\$\{{({_PREFIX}\w+)\}}")
_ABSOLUTE_PATH = re.compile(r"""(?<![^\s"'])/[^\s"';|&()<>]+""")
_SCRIPT_BYTES = 1_000_000
# Systems limit the size of an environment. Anything larger is in the file $WORKBENCH_VARS.
_MOST_BYTES = 30_000
_MOST_BYTES_IN_ALL = 120_000


class CommandSpec(ProgramSpec):
    selected_by = SELECTED_BY["command"]

    command: fields.Text

    @property
    def scripts(self) -> list[Path]:
        return scripts_named(self.command, self.folder)

    @cached_property
    def reads_all_values(self) -> bool:
        """Whether the command, a script that it names or one of its `files` asks for them."""
        marker = "WORKBENCH_VAR"
        named = [*self.scripts, *map(Path, _ABSOLUTE_PATH.findall(self.command))]
        return marker in self.command or any(_holds(f, marker) for f in (*named, *self.files))

    @cached_property
    def variables_used(self) -> list[str]:
        return [bare or in_braces for bare, in_braces in _VARIABLE.findall(self.command)]

    def empty_names(self, values: Mapping[str, str]) -> list[str]:
        empty = [name for name, value in values.items() if not value.strip()]
        used = [name for name in empty if _variable_for(name) in self.variables_used]
        return super().empty_names(values) + used

    def check_values(self, values: Mapping[str, str]) -> None:
        for variable in self.variables_used:
            if variable in (given := _variables_for(values)):
                continue
            if variable in map(_variable_for, values):
                raise TemplateError(
                    f"${variable} is too long for a variable, or holds a zero byte. Read it from "
                    "the JSON file $WORKBENCH_VARS."
                )
            raise TemplateError(
                f"${variable} has no value. {suggest(variable, given, 'variables')}"
            )

    def unfilled(self, values: Mapping[str, str]) -> list[tuple[str, str]]:
        def said(name: str) -> str:
            return (
                f"does not fill in {braced(name)}, because a value could then run as a command. "
                f'Use "${_variable_for(name)}", or read the JSON file $WORKBENCH_VARS.'
            )

        return [(name, said(name)) for name in names_in(self.command)]

    def as_table(self, to: Copier) -> dict[str, Any]:
        return super().as_table(to) | {"name": self.label}


def _holds(file: Path, text: str) -> bool:
    try:
        is_script = file.is_file() and file.stat().st_size <= _SCRIPT_BYTES
        return is_script and text.encode() in file.read_bytes()
    except (OSError, ValueError):  # A word of a command need not be a possible path.
        return False


class CommandGrader(ProgramGrader):
    settings_model = CommandSpec
    spec: CommandSpec

    def __init__(self, spec: CommandSpec) -> None:
        self.spec = spec

    def argv(self, output: Output) -> Sequence[str]:
        return ["/bin/sh", "-c", self.spec.command]

    def environment(self, output: Output, text_file: Path) -> Mapping[str, str]:
        values_file = output.workspace.scratch / "vars.json"
        values_file.write_text(json.dumps(dict(output.vars)))
        values = {"WORKBENCH_VARS": str(values_file), **_variables_for(output.vars)}
        return {**super().environment(output, text_file), **values}

    def check_of(self, ending: Ending, output: Output) -> Check:
        check, command = super().check_of(ending, output), self.spec.command
        # With `a || b`, a first program that is missing may be a part of the plan.
        if check.outcome == "error" or (ending.code == 0 and "||" in command):
            return check
        printed = ending.stderr.end + ending.stdout.end if "2>&1" in command else ending.stderr.end
        if cause := why_it_could_not_run(command, printed, output, ending.began_ns):
            detail = f"The command could not run: {one_line(cause, 300)}"
            if str(output.workspace.folder) in cause:
                detail += f". {WHERE_IT_RUNS}"
            return replace(check, outcome="error", detail=detail)
        if check.outcome != "fail":
            return check
        if cause := why_it_broke(command, printed, output, ending.began_ns):
            detail = f"The command broke: {one_line(cause, 300)}"
            return replace(check, outcome="error", detail=detail)
        return replace(check, crash=uncaught_error(printed))

    def meaning(self, code: int) -> tuple[Outcome, str]:
        if signal := signal_in(code):
            return "error", f"The command was ended by signal {signal}."
        if code in NOT_RUN:
            return "error", f"The command {NOT_RUN[code]} (exit {code}). {WHERE_IT_RUNS}"
        if code == 0:
            return "pass", ""
        return "no_signal" if code == NO_SIGNAL else "fail", f"exit {code}"


def _variable_for(name: str) -> str:
    """Such as WORKBENCH_VAR_SALES_CHANNEL for `sales channel`."""
    return _PREFIX + re.sub(r"\W+", "_", name.strip()).upper()


def _variables_for(values: Mapping[str, str]) -> dict[str, str]:
    """A variable for each value that can be one. If not all fit, the shortest are kept."""
    variables, size = {}, 0
    for name, value in sorted(values.items(), key=lambda item: len(item[1])):
        variable = _variable_for(name)
        if not variable.isascii() or "\0" in value:
            continue
        length = len(variable) + len(value.encode())
        if length <= _MOST_BYTES and size + length <= _MOST_BYTES_IN_ALL:
            variables[variable] = value
            size += length
    return variables
