"""Makes templates that send a text exactly. A variable's value is never filled in again."""

import re
from collections.abc import Collection

from workbench.scenario.model import PLACEHOLDER

# What reading a prompt file would change or refuse: newlines at its ends, CR, a BOM, zero bytes.
_IN_A_FILE = re.compile(rf"{PLACEHOLDER.pattern}|\A\s+\Z|\A\n+|(?<!\n)\n+\Z|[\r\0]|\A\ufeff")


class TemplateEscaper:
    """Moves what a template would alter, such as a logged `{{name}}`, into variables.

    `vars` collects those variables, to be written beside the template.
    """

    def __init__(self, taken: Collection[str] = ()) -> None:
        """`taken` are the names that mean something already."""
        self.vars: dict[str, str] = {}
        self._taken = taken

    def inline(self, text: str) -> str:
        """Escapes a text that will stand in the scenario itself."""
        return PLACEHOLDER.sub(self._variable, text)

    def for_file(self, text: str) -> str:
        """Escapes a text that will be saved as a prompt file."""
        return _IN_A_FILE.sub(self._variable, text)

    def _variable(self, found: re.Match[str]) -> str:
        """Keeps the matched text in a variable with a free name, and returns its placeholder."""
        if found[1]:
            wanted = found[1]
        elif found[0].strip("\n"):
            wanted = "invisible"
        else:
            wanted = "newline"
        name, number = wanted, 1
        while name in self._taken or self.vars.get(name, found[0]) != found[0]:
            number += 1
            name = f"{wanted}_{number}"
        self.vars[name] = found[0]
        return "{{" + name + "}}"
