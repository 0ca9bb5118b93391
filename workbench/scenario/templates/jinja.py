"""`templates = "jinja"`: prompts rendered in Jinja's sandbox, which refuses undefined names."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from jinja2 import (
    StrictUndefined,
    Template,
    TemplateSyntaxError,
    Undefined,
    UndefinedError,
    meta,
    nodes,
)
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from workbench.common import limits
from workbench.common.errors import suggest
from workbench.common.text import one_line, well_formed
from workbench.scenario.templates.filling import TemplateError
from workbench.scenario.templates.values import as_text, data_of


def _printed(data: Any) -> str:
    """As plain templates print it: `true`, not `True`, and a list as JSON."""
    return str(data) if isinstance(data, Undefined) else as_text(data)


_STEPS_LEFT: ContextVar[int] = ContextVar("steps_left", default=limits.TEMPLATE_STEPS)


def _take_steps(number: int) -> None:
    _STEPS_LEFT.set(left := _STEPS_LEFT.get() - number)
    if left < 0:
        raise OverflowError(
            f"it takes more than {limits.TEMPLATE_STEPS:,} steps, as a loop inside a loop may"
        )


def _counted(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _take_steps(1)
        yield item


class _Sandbox(ImmutableSandboxedEnvironment):
    """Counts a template's steps, since one that prints nothing could otherwise run for hours."""

    intercepted_binops = frozenset(["*", "**"])

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        _take_steps(10)
        result = super().call(context, function, *args, **kwargs)
        _take_steps(len(result) if isinstance(result, range) else 0)
        return result

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        for size, times in ((left, right), (right, left)):
            if isinstance(times, int) and isinstance(size, str | list | tuple):
                _take_steps(len(size) * max(times, 0) // 20)
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            _take_steps(left.bit_length() * abs(right))
        return super().call_binop(context, operator, left, right)


_SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, finalize=_printed)
# A request must be the same each time that it is made, or no finding would stay fresh.
del _SANDBOX.filters["random"], _SANDBOX.globals["lipsum"]
_SANDBOX.filters["counted"] = _counted


def fill(text: str, values: Mapping[str, str]) -> str:
    data = {name: data_of(value) for name, value in values.items()}
    pieces, length = [], 0
    _STEPS_LEFT.set(limits.TEMPLATE_STEPS)
    with _explained(text, values):
        for piece in _compiled(text).generate(data):
            pieces.append(piece)
            length += len(piece)
            if length > limits.FILE_BYTES:
                raise OverflowError(f"it makes more than {limits.FILE_BYTES:,} characters")
    return well_formed("".join(pieces))


@lru_cache(maxsize=256)
def names_in(text: str) -> tuple[str, ...]:
    with _explained(text, {}):
        tree = _SANDBOX.parse(text)
        if list(meta.find_referenced_templates(tree)):
            raise ValueError("it cannot read other templates, so list them under `system`")
        names = sorted(meta.find_undeclared_variables(tree))
    return tuple(sorted(names, key=text.find))


@lru_cache(maxsize=256)
def _compiled(text: str) -> Template:
    tree = _SANDBOX.parse(text)
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, "counted", [], [], None, None, lineno=loop.lineno)
    tree.set_environment(_SANDBOX)
    return _SANDBOX.from_string(tree)


@contextmanager
def _explained(text: str, values: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except TemplateSyntaxError as error:
        line = one_line(text.split("\n")[error.lineno - 1 :][0], 80)
        cause = str(error.message).rstrip(".")
        raise TemplateError(f"Jinja cannot read `{line}`: {cause}. Mend it.") from None
    except UndefinedError as error:
        unbound = [name for name in names_in(text) if name not in values]
        hint = suggest(unbound[0], values, "variables") if unbound else ""
        raise TemplateError(f"{error}. Give it a value, or a `default`. {hint}".strip()) from None
    except Exception as error:  # A template is a small program, and can raise anything.
        cause = one_line(str(error)).rstrip(".") or type(error).__name__
        raise TemplateError(f"Jinja cannot render it: {cause}. Mend it.") from None
