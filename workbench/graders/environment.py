"""Gives a case's values to a command as environment variables, never as a part of its text."""

import re
from collections.abc import Mapping

PREFIX = "WORKBENCH_VAR_"
# Systems limit the size of an environment. Anything larger is in the file $WORKBENCH_VARS.
_MOST_BYTES = 30_000
_MOST_BYTES_IN_ALL = 120_000
_CANNOT_BE_PASSED = re.compile("[\0\ud800-\udfff]")


def variable_for(name: str) -> str:
    """Such as WORKBENCH_VAR_SALES_CHANNEL for `sales channel`."""
    return PREFIX + re.sub(r"\W+", "_", name.strip()).upper()


def variables_for(values: Mapping[str, str]) -> dict[str, str]:
    """A variable for each value that can be one. If not all fit, the shortest are kept."""
    variables, size = {}, 0
    for name, value in sorted(values.items(), key=lambda item: len(item[1])):
        variable = variable_for(name)
        if not variable.isascii() or _CANNOT_BE_PASSED.search(value):
            continue
        length = len(variable) + len(value.encode())
        if length <= _MOST_BYTES and size + length <= _MOST_BYTES_IN_ALL:
            variables[variable] = value
            size += length
    return variables
