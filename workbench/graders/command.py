"""Any executable as a grader. Its exit code is the outcome, and its stderr streams live."""

from collections.abc import Sequence
from typing import Any

from workbench.evidence.design import Outcome
from workbench.graders.base import Output
from workbench.graders.program import ProgramGrader, ProgramSpec
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS, signal_in
from workbench.scenario import fields
from workbench.scenario.graders import Destination

NO_SIGNAL = 77


class CommandSpec(ProgramSpec):
    selected_by = ("command",)

    command: fields.Text

    def as_table(self, to: Destination) -> dict[str, Any]:
        moved = {"command": to.command(self.command, self.folder), "name": self.label}
        return super().as_table(to) | moved


class CommandGrader(ProgramGrader):
    settings_model = CommandSpec
    spec: CommandSpec

    def __init__(self, spec: CommandSpec) -> None:
        self.spec = spec

    def argv(self, output: Output) -> Sequence[str]:
        return ["/bin/sh", "-c", self.spec.command]

    def meaning(self, code: int) -> tuple[Outcome, str]:
        if signal := signal_in(code):
            return "error", f"The command was ended by signal {signal}."
        if code in NOT_RUN:
            return "error", f"The command {NOT_RUN[code]} (exit {code}). {WHERE_IT_RUNS}"
        if code == 0:
            return "pass", ""
        return "no_signal" if code == NO_SIGNAL else "fail", f"exit {code}"
