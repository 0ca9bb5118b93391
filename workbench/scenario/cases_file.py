"""Makes a case of each row of a `cases_file`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.text import one_line, shown
from workbench.scenario.model import PLACEHOLDER, Arm, Case, digest
from workbench.scenario.rows import Row, column_name, read_rows

_NAME_CHARS = 32


def cases_from(file: Path, text: str, template: Case, arms: Collection[Arm]) -> list[Case]:
    texts = [template.prompt or "", *(turn["content"] for turn in template.turns)]
    asked = [(arm, PLACEHOLDER.findall("\n".join([*texts, arm.system]))) for arm in arms]
    used = list(dict.fromkeys(name for _, names in asked for name in names))
    needed = [n for arm, names in asked for n in names if n not in template.values(arm.settings)]
    columns = {name: column_name(name) for name in used}
    rows = read_rows(file, text, needed, used) if used else []
    if not any(column in row.cells for row in rows for column in columns.values()):
        raise InputError(
            f"{shown(file)}: the case `{template.name}` uses none of its columns, so every row "
            "would send the same prompt. Put a column's header in the prompt, as in {{product}}."
        )
    cases = []
    for row, name in zip(rows, _names(file, rows, list(columns.values())), strict=True):
        spelt = {each: row.cells[column] for each, column in columns.items() if column in row.cells}
        values = {**template.vars, **row.cells, **spelt}
        cases.append(
            replace(template, name=f"{template.name}/{name}", vars=values, group=template.name)
        )
    return cases


def _names(file: Path, rows: list[Row], used: list[str]) -> list[str]:
    """A name comes from the row's own cells, so sorting the file or adding rows leaves it alone."""
    lines: dict[str, int] = {}
    times: Counter[str] = Counter()
    for row in rows:
        given = one_line(row.cells.get("name", ""))
        # Where the prompt uses {{name}}, the column is data, which may repeat.
        if given in lines and "name" not in used:
            raise InputError(
                f"{shown(file)}, line {row.line}: line {lines[given]} is also named `{given}`. "
                "Give each row its own name."
            )
        name = base = given or _slug([row.cells.get(column, "") for column in used])
        while name in lines:
            times[base] += 1
            name = f"{base}-{times[base] + 1}"
        lines[name] = row.line
    return list(lines)


def _slug(values: list[str]) -> str:
    start = unicodedata.normalize("NFC", " ".join(values)[: 10 * _NAME_CHARS]).casefold()
    words = "-".join(re.findall(r"\w+", start))
    if 0 < len(words) <= _NAME_CHARS:
        return words
    return f"{words[:_NAME_CHARS].rsplit('-', 1)[0]}-{digest(values)[:6]}".lstrip("-")
