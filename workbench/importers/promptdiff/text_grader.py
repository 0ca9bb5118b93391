"""promptdiff's text grader, whose patterns are JavaScript's."""

import json
import os
import re
import signal
import sys
from dataclasses import replace
from typing import Any

from workbench.common import limits
from workbench.common.text import one_line
from workbench.graders.base import Output
from workbench.graders.filling import filled_patterns
from workbench.graders.normal_form import normal
from workbench.graders.text import TextGrader, TextSpec
from workbench.sandbox.process import run_process
from workbench.scenario.graders import Copier
from workbench.store.runs import Check

# Nothing can interrupt `regress`, so it runs in a process that a timer of CPU time ends.
_SEARCH = """
import json, signal, sys, regress
seconds, patterns, text = json.loads(sys.stdin.buffer.read())
signal.setitimer(signal.ITIMER_PROF, seconds)
print(json.dumps([each for each in patterns if not regress.Regex(each).find(text)]))
"""


def _escaped(text: str) -> str:
    """Text as a JavaScript pattern that matches just that text."""
    return re.sub(r"[\\^$.*+?()\[\]{}|/-]", r"\\\g<0>", text)


class PromptdiffTextSpec(TextSpec):
    regex: list[str] = []

    @property
    def searched_for(self) -> list[str]:
        return [*super().searched_for, *self.regex]

    def grader_class(self) -> type["PromptdiffTextGrader"]:
        return PromptdiffTextGrader

    def as_table(self, to: Copier) -> dict[str, Any]:
        table = super().as_table(to)
        return {"matches" if key == "regex" else key: value for key, value in table.items()}


class PromptdiffTextGrader(TextGrader):
    spec: PromptdiffTextSpec

    async def grade(self, output: Output) -> Check:
        check = await super().grade(output)
        if check.outcome == "error" or not self.spec.regex:
            return check
        search = output.workspace.scratch / "search.json"
        patterns = [
            normal(each)
            for rule in self.spec.regex
            for each in filled_patterns(rule, output.vars, _escaped)
        ]
        asked = [limits.PATTERN_SECONDS, patterns, normal(output.text)]
        search.write_bytes(json.dumps(asked, ensure_ascii=False).encode(errors="replace"))
        printed: list[str] = []
        code = await run_process(
            [sys.executable, "-P", "-c", _SEARCH],
            cwd=search.parent,
            env=os.environ,
            stdout=printed.append,
            stderr=output.stderr,
            stdin=search,
        )
        if code == -signal.SIGPROF:
            detail = f"The pattern took over {limits.PATTERN_SECONDS:g} s. Simplify its repeats."
            return Check(self.spec.label, "error", detail)
        if code:
            return Check(self.spec.label, "error", f"The pattern's search broke (exit {code}).")
        faults = [f"no match for `{one_line(each, 60)}`" for each in json.loads("".join(printed))]
        if not faults:
            return check
        return replace(
            check, outcome="fail", detail="; ".join(filter(None, [check.detail, *faults]))
        )
