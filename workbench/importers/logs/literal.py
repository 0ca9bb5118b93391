"""Makes templates that send a text exactly. A variable's value is never filled in again."""

import re
from collections.abc import Collection

from workbench.scenario.templates.filling import OTHER_SYNTAX, PLACEHOLDER

# Other template syntax would be sent as it is, but with a warning.
_INLINE = re.compile(rf"{PLACEHOLDER.pattern}|{OTHER_SYNTAX.pattern}")
# Jinja acts on all that follows one of these, and rewrites line ends.
_JINJA = re.compile(r"\{+[{%#]|\r")
# What reading a prompt file would change or refuse: newlines at its ends, CR, a BOM, zero bytes.
_IN_A_FILE = re.compile(rf"{_INLINE.pattern}|\A\s+\Z|\A\n+|(?<!\n)\n+\Z|[\r\0]|\A\ufeff")


class TemplateEscaper:
    """Moves what a template would alter, such as a logged `{{name}}`, into variables.

    `vars` collects those variables, to be written beside the template.
    """

    def __init__(self, taken: Collection[str] = (), *, for_jinja: bool = False) -> None:
        """`taken` are the names that mean something already."""
        self.vars: dict[str, str] = {}
        self._taken = taken
        self._inline = _JINJA if for_jinja else _INLINE

    def inline(self, text: str) -> str:
        """Escapes a text that will stand in the scenario itself."""
        return self._inline.sub(self._variable, text)

    def for_file(self, text: str) -> str:
        """Escapes a text that will be saved as a prompt file."""
        return _IN_A_FILE.sub(self._variable, text)

    def _variable(self, found: re.Match[str]) -> str:
        """Keeps the matched text in a variable with a free name, and returns its placeholder."""
        if placeholder := PLACEHOLDER.fullmatch(found[0]):
            wanted = placeholder[1]
        elif found[0].startswith("{"):
            wanted = "braces"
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
