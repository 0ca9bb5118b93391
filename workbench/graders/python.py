"""A user's Python function as a grader, called in a process of its own."""

import ast
import json
import marshal
import symtable
from collections.abc import Coroutine, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import CodeType
from typing import Annotated, Any

from pydantic import Field

from workbench.common.errors import SetupError, suggest
from workbench.common.text import one_line, read_text, shown
from workbench.evidence.design import Outcome
from workbench.graders.base import MASKED, Output
from workbench.graders.program import ProgramGrader, ProgramSpec
from workbench.sandbox.forking import PYTHON, run_forked
from workbench.sandbox.snapshot import snapshot_for
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.keys import fields
from workbench.steps.exchanges import as_json, exchanges
from workbench.store.runs import Check

_CALLER = Path(__file__).with_name("python_caller.py")
_GIVEN, _RESULT = "given.marshal", "result.json"


class PythonSpec(ProgramSpec):
    selected_by = SELECTED_BY["python"]

    python: fields.File
    function: fields.Text | None = None
    # The lowest score that passes, if the function returns one.
    threshold: Annotated[fields.Number, Field(ge=0, le=1)] = 0.5

    @property
    def files_read(self) -> list[Path]:
        return [self.python, *self.files]

    @property
    def reads_all_values(self) -> bool:
        return True

    @property
    def first_rule(self) -> str:
        return f"python {self.function or self.python.name}"


class PythonGrader(ProgramGrader):
    settings_model = PythonSpec
    spec: PythonSpec
    reads_steps = True

    def __init__(self, spec: PythonSpec) -> None:
        self.spec = spec
        self._file, self._function = spec.python, spec.function or "grade"
        _check_source(self._file, self._function)

    def run_unconfined(self, argv: Sequence[str], **options: Any) -> Coroutine[None, None, int]:
        snapshot = snapshot_for(self._file)
        return (snapshot.run if snapshot else run_forked)(argv, **options)

    def argv(self, output: Output) -> Sequence[str]:
        files = [str(output.workspace.scratch / _GIVEN), str(output.workspace.outbox / _RESULT)]
        return [*PYTHON, str(_CALLER), self._function, *files]

    def environment(self, output: Output, text_file: Path) -> Mapping[str, str]:
        # An optimised Python skips every assert, and so would pass everything.
        return {**super().environment(output, text_file), "PYTHONOPTIMIZE": "", "PYTHONUTF8": "1"}

    def meaning(self, code: int) -> tuple[Outcome, str]:
        if not code:
            return "pass", ""
        return "error", f"Python ended with {f'signal {-code}' if code < 0 else f'exit {code}'}."

    async def grade(self, output: Output) -> Check:
        scratch, result = output.workspace.scratch, output.workspace.outbox / _RESULT
        given = {"text": output.text, "vars": dict(output.vars), "turns": list(output.turns)}
        given = json.loads(json.dumps(given))  # `marshal` refuses subclasses, such as of str.
        # JSON would write a conversation out again for every step.
        steps = marshal.dumps(list(as_json(exchanges(output.steps()))))
        code = _compiled(self._file.read_bytes(), str(self._file))
        (scratch / _GIVEN).write_bytes(marshal.dumps((code, {**given, "steps": steps})))
        result.unlink(missing_ok=True)
        ran = await super().grade(output)
        if ran.outcome == "error":
            return ran
        if not result.is_file():
            return replace(ran, outcome="error", detail=f"`{self._function}` never returned.")
        outcome, message, place, read_steps = json.loads(result.read_text())
        if output.only_acted and not read_steps:
            return Check(ran.grader, "no_signal", "The reply is empty.")
        if read_steps and output.has_masked_calls:
            return Check(ran.grader, "no_signal", MASKED)
        if isinstance(outcome, float):
            return self._scored(ran, outcome)
        detail = f"{one_line(message, 2000)}{f' ({place})' if place else ''}\n{ran.detail}".strip()
        lines = [one_line(message)] if outcome == "fail" else []
        # The message is printed too, where one of several lines would be counted again.
        printed = set(map(one_line, message.splitlines())) if lines else set()
        lines += [line for line in ran.lines if line not in printed]
        return Check(ran.grader, outcome, detail, list(dict.fromkeys(lines)))

    def _scored(self, ran: Check, score: float) -> Check:
        ran = replace(ran, score=score, detail=f"Score {score:g}.\n{ran.detail}".strip())
        if score >= self.spec.threshold:
            return ran
        # Without the score, so that all such failures are counted together.
        under = f"under the threshold of {self.spec.threshold:g}"
        return replace(ran, outcome="fail", lines=list(dict.fromkeys([under, *ran.lines])))


@lru_cache(maxsize=32)
def _compiled(source: bytes, file: str) -> CodeType:
    """Compiles here, once for all calls. It runs nothing, and keeps every assert."""
    return compile(source, file, "exec", dont_inherit=True, optimize=0)


def _check_source(file: Path, function: str) -> None:
    """Refuses a file that has no such function, or does not compile. It never runs the file."""
    source = read_text(file)
    try:
        compile(source, file, "exec", dont_inherit=True)
    except SyntaxError as error:
        raise SetupError(f"{shown(file)}, line {error.lineno}: {error.msg}. Mend it.") from None
    except (RecursionError, MemoryError):
        raise SetupError(f"{shown(file)} is nested too deeply. Flatten it.") from None
    for each in (x for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Assert)):
        if isinstance(each.test, ast.Tuple) and each.test.elts:
            raise SetupError(
                f"{shown(file)}, line {each.lineno}: this `assert` tests a tuple, so it passes "
                'every reply. Write `assert condition, "message"` without the brackets.'
            )
    symbols = symtable.symtable(source, file.name, "exec").get_symbols()
    defined = {
        node.name: node
        for node in ast.parse(source).body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    if function not in {each.get_name() for each in symbols if each.is_local()}:
        raise SetupError(
            f"{shown(file)} has no function `{function}`. Add `def {function}(output):`, or set "
            f"`function`. {suggest(function, defined, 'functions')}"
        )
    node = defined.get(function)
    if node and not node.decorator_list and not _takes_one_argument(node):
        raise SetupError(
            f"{shown(file)}, line {node.lineno}: a grader is a plain function of one argument. "
            f"Write `def {function}(output):`."
        )


def _takes_one_argument(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    named = len(node.args.posonlyargs + node.args.args)
    needed = named - len(node.args.defaults)
    return isinstance(node, ast.FunctionDef) and needed <= 1 and bool(named or node.args.vararg)
