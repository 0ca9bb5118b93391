"""Writes a report or an export in the format asked for."""

from contextlib import closing
from pathlib import Path
from typing import Literal, TextIO

from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.investigation.actions import open_report
from workbench.investigation.state import Investigation
from workbench.report import export
from workbench.report.write_up.contents import write_up
from workbench.report.write_up.html import as_html
from workbench.report.write_up.markdown import as_markdown
from workbench.store.database import Store

Format = Literal["markdown", "html", "csv", "jsonl"]

_SUFFIXES: dict[str, Format] = {
    ".md": "markdown",
    ".html": "html",
    ".csv": "csv",
    ".jsonl": "jsonl",
}


def save(
    investigation: Investigation,
    path: Path,
    kind: Format | None = None,
    table: export.Table = "runs",
) -> None:
    if not (kind := kind or _SUFFIXES.get(path.suffix.lower())):
        raise InputError(f"{shown(path)}: name it {', '.join(_SUFFIXES)}, or give `--format`.")
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    with open_report(investigation, path, "utf-8-sig" if kind == "csv" else "utf-8") as out:
        write(investigation, out, kind, table)


def write(investigation: Investigation, out: TextIO, kind: Format, table: export.Table) -> None:
    if kind in ("markdown", "html"):
        out.write((as_html if kind == "html" else as_markdown)(write_up(investigation)))
        return
    with closing(Store(investigation.root, create=False)) as store:
        columns = export.columns_of(store, investigation, table)
        rows = export.rows_of(store, investigation, table, columns)
        if kind == "csv":
            export.write_csv(rows, columns, out)
        else:
            export.write_json_lines(rows, out)
