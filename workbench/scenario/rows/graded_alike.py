"""Tells which rows look the same to their graders, so that one can be checked for them all."""

from collections.abc import Hashable

from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Case
from workbench.scenario.templates.values import data_of


class GradingKeys:
    """Gives cases one key if they share their graders, and all the values that those read."""

    def __init__(self) -> None:
        # Holding the graders keeps their id from being reused.
        self._names: dict[int, tuple[tuple[GraderSpec, ...], list[str] | None]] = {}

    def of(self, case: Case) -> Hashable:
        graders = id(case.graders)
        if graders not in self._names:
            reads_all = case.graders_read_all_values
            self._names[graders] = (case.graders, None if reads_all else case.names_in_graders)
        names = self._names[graders][1]
        if names is None or not case.row:
            return object()  # It is like no other.
        key: list[object] = [graders]
        for name in names:
            value = case.vars.get(name)
            # Null and an empty cell have the same text, but a rule tells them apart.
            key += (value, None if value is None else type(data_of(value)))
        return tuple(key)
