"""Any executable as a grader. Its exit code is the outcome, and its stderr streams live."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from workbench.common.text import one_line
from workbench.evidence.design import Outcome
from workbench.graders.base import Grader, Output
from workbench.sandbox.isolation import NotIsolated, run_isolated, without_keys
from workbench.sandbox.process import NOT_RUN, WHERE_IT_RUNS, run_process, signal_in
from workbench.scenario.graders import GraderSpec
from workbench.store.runs import Check

NO_SIGNAL = 77
_KEPT_CHARS = 20_000
_COUNTED_LINES = 20


class CommandGrader(Grader):
    reads_folder = True

    def __init__(self, spec: GraderSpec) -> None:
        self.spec = spec

    def argv(self, output: Output) -> Sequence[str]:
        return ["/bin/sh", "-c", self.spec.command or ""]

    def environment(self, text_file: Path) -> Mapping[str, str]:
        return {"WORKBENCH_OUTPUT": str(text_file), "WORKBENCH_SCENARIO_DIR": str(self.spec.folder)}

    def meaning(self, code: int) -> tuple[Outcome, str]:
        if signal := signal_in(code):
            return "error", f"The command was ended by signal {signal}."
        if code in NOT_RUN:
            return "error", f"The command {NOT_RUN[code]} (exit {code}). {WHERE_IT_RUNS}"
        outcomes: dict[int, Outcome] = {0: "pass", NO_SIGNAL: "no_signal"}
        return outcomes.get(code, "fail"), f"exit {code}" if code else ""

    async def grade(self, output: Output) -> Check:
        folder = await asyncio.to_thread(lambda: output.workspace.folder)
        text_file = output.workspace.scratch / "output.txt"
        text_file.write_bytes(output.text.encode(errors="replace"))
        kept = {"stdout": "", "stderr": ""}

        def keep(stream: str, text: str) -> None:
            kept[stream] += text[: _KEPT_CHARS - len(kept[stream])]
            if stream == "stderr":
                output.stderr(text)

        run, inherited = partial(run_process, cwd=folder), dict(os.environ)
        if self.isolated:
            run = partial(run_isolated, workspace=output.workspace, network=False)
            inherited = without_keys(inherited)
        try:
            async with asyncio.timeout(self.spec.timeout_s):
                code = await run(
                    self.argv(output),
                    # Python holds back what it prints to a pipe, which would delay the panel.
                    env={**inherited, "PYTHONUNBUFFERED": "1", **self.environment(text_file)},
                    stdout=lambda text: keep("stdout", text),
                    stderr=lambda text: keep("stderr", text),
                    stdin=text_file,
                )
            outcome, detail = self.meaning(code)
        except NotIsolated as error:
            return Check(self.spec.label, "error", str(error))
        except TimeoutError:
            outcome = "error"
            detail = f"The grader took over {self.spec.timeout_s:g} s. Raise its `timeout_s`."
        lines = [*filter(None, dict.fromkeys(map(one_line, kept["stderr"].splitlines())))]
        if outcome == "error" and lines:
            detail += f" It printed: {lines[-1]}"
        detail = f"{detail}\n{kept['stdout']}".strip()
        return Check(self.spec.label, outcome, detail, lines[:_COUNTED_LINES])
