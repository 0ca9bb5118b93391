"""Refusals of a file of rows that a key of its case can mend. They carry what a form needs."""

from collections.abc import Sequence

from workbench.common.errors import InputError


class NoHeader(InputError):
    """Its first row holds values. `width` is how many columns need a name."""

    def __init__(self, message: str, width: int) -> None:
        super().__init__(message)
        self.width = width


class SeveralTables(InputError):
    """It has several sheets or lists, with these `names`, and none was chosen."""

    def __init__(self, message: str, names: Sequence[str]) -> None:
        super().__init__(message)
        self.names = names
