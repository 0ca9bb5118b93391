"""Makes templates that send a text exactly. A variable's value is never filled in again."""

import re
from collections.abc import Collection
from itertools import count

from workbench.scenario.model import PLACEHOLDER

# What reading a prompt file would change or refuse: newlines at its ends, CR, a BOM, zero bytes.
_IN_A_FILE = re.compile(rf"{PLACEHOLDER.pattern}|\A\s+\Z|\A\n+|(?<!\n)\n+\Z|[\r\0]|\A\ufeff")


class Literal:
    def __init__(self, taken: Collection[str] = ()) -> None:
        """`taken` are the names that mean something already."""
        self.vars: dict[str, str] = {}
        self._taken = taken

    def inline(self, text: str) -> str:
        return PLACEHOLDER.sub(self._variable, text)

    def for_file(self, text: str) -> str:
        return _IN_A_FILE.sub(self._variable, text)

    def _variable(self, found: re.Match[str]) -> str:
        wanted = found[1] or ("invisible" if found[0].strip("\n") else "newline")
        names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
        free = (name for name in names if name not in self._taken)
        name = next(name for name in free if self.vars.setdefault(name, found[0]) == found[0])
        return f"{{{{{name}}}}}"
