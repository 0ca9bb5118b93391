"""No view asks which procedure made a batch: each procedure's presenter tells of it."""

import ast
from pathlib import Path

import pytest

import workbench
from workbench.procedures.base import Procedure
from workbench.procedures.presenting.presenter import Presenter, Printout
from workbench.procedures.result import BatchResult
from workbench.procedures.table import PROCEDURES, procedure_named

SOURCE = Path(workbench.__file__).parent
VIEWS = ("cli", "tui", "report", "pages", "investigation", "procedures/presenting")


def descendants(kind):
    return {x for child in kind.__subclasses__() for x in (child.__name__, *descendants(child))}


def kinds():
    """The names of the classes that belong to one procedure or another."""
    for command in PROCEDURES:
        procedure_named(command)
    return set().union(*map(descendants, (Procedure, BatchResult, Presenter, Printout)))


def names_in(node):
    return {getattr(x, "id", None) or getattr(x, "attr", None) for x in ast.walk(node)}


def compared_in(node):
    """The expressions by which this node tells one thing from another."""
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.Call) and names_in(node.func) & {"isinstance", "issubclass", "get"}:
        return node.args
    if isinstance(node, ast.Match):
        return [node.subject, *(case.pattern for case in node.cases)]
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Attribute):
        return [node.slice]
    return []


def questions(source):
    """The lines that ask by a class, by a batch's command, or by a flag such as `is_gate`."""
    classes, flags = kinds(), {f"is_{command}" for command in PROCEDURES}
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if getattr(node, "attr", None) in flags
        or any(
            getattr(each, "attr", None) == "command" or names_in(each) & classes
            for each in compared_in(node)
        )
    ]


@pytest.mark.parametrize("view", VIEWS)
def test_no_view_asks_which_procedure_made_a_batch(view):
    files = list((SOURCE / view).rglob("*.py"))
    assert files
    assert {str(x): lines for x in files if (lines := questions(x.read_text("utf-8")))} == {}


@pytest.mark.parametrize(
    "source",
    [
        "isinstance(result, GateResult | Calibration)",
        "isinstance(made_by, procedure.Blame)",
        "type(presenter) is BlamePresenter",
        "batch.command == 'measure'",
        "shown.finding.command in commands",
        "TITLES[batch.command]",
        "TITLES.get(batch.command)",
        "match result:\n    case Measurement(): pass",
        "offers.is_gate",
    ],
)
def test_each_way_of_asking_is_noticed(source):
    assert questions(source) == [1]
