"""Reads notebook.toml, and appends to it without touching what a person wrote.

An entry is added as text after the file's own bytes. Editing the file with tomlkit would keep
comments too, but it parses a notebook ten times more slowly than tomllib.
"""

import fcntl
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import TypeVar, cast

from workbench.common import limits
from workbench.common.atomic import write_atomically
from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK, name_within
from workbench.common.secrets import Secrets
from workbench.common.text import parse_toml, read_text, shown, well_formed
from workbench.common.toml_writer import toml_lines
from workbench.common.validation import checked, refuse_newer
from workbench.common.variables import Variables, ask_git_to_ignore_keys, env_files_around
from workbench.notebook import earlier_releases, earlier_rules, layout, merging
from workbench.notebook import file as notebook
from workbench.notebook.dropped import dropped_entries
from workbench.notebook.entries import (
    FORMAT,
    TABLES,
    Entry,
    Hypothesis,
    Label,
    Notebook,
    OnHypothesis,
    typed_text,
)
from workbench.scenario.model import Scenario

Added = TypeVar("Added", bound=Entry)

_HEADER = "# Edit and commit this file freely. Workbench only ever adds to its end.\n"
# Without a line between them, git would take an edit of the last key and a new entry as one change,
# and keep both versions of that key.
_END_OF_KEYS = "\n# Hypotheses, findings and other entries follow.\n"
_TYPED = ("claim", "text", "reason", "note")  # The keys that hold what a person typed or pasted.
_MOST_WRITTEN = 2 * limits.FILE_BYTES
# A merge adds up what several clones wrote, and must still open.
_MOST_READ = 10 * limits.FILE_BYTES


@dataclass(frozen=True)
class _Parsed:
    text: str
    written: Notebook
    appended_to: str | None = None  # A table that the text is known to take more entries of.
    dropped: str = ""  # Entries that a merge dropped from the text. `written` has them.

    @cached_property
    def notebook(self) -> Notebook:
        return earlier_rules.doubted(merging.settled(self.written))


# The latest parse of one notebook. A command may run hundreds of batches, which each read it.
_latest: dict[Path, _Parsed] = {}


def read(root: Path) -> Notebook:
    """Reads the notebook. An investigation with no notebook has an empty one."""
    path = root / NOTEBOOK
    return _read(path).notebook if path.exists() else Notebook()


def read_labels(root: Path) -> Mapping[str, Label]:
    """The notebook's labels. A notebook with none is not parsed, which may be slow."""
    path = root / NOTEBOOK
    text = _text_of(path) if path.exists() else ""
    return _parsed_once(text, path).notebook.labels if "label" in text else {}


def create(root: Path, question: str = "", budget_usd: Decimal | None = None) -> None:
    """Starts a notebook, unless there is one already."""
    with _locked(root):
        if not (root / NOTEBOOK).exists():
            start = _HEADER + toml_lines(
                {"format": FORMAT, "question": question, "budget_usd": budget_usd}
            )
            write_atomically(root / NOTEBOOK, (start + _END_OF_KEYS).encode())
            with suppress(OSError):
                ask_git_to_ignore_keys(root)
        with suppress(OSError):  # An entry must not be lost for want of it.
            layout.ask_git_to_keep_both_sides(root)


def append(root: Path, entry: Added | Callable[[Notebook], Added]) -> Added:
    """Adds an entry to the end of the notebook, and returns it as it is read back.

    For an entry that depends on what is there, such as the next free id, pass a function. It is
    called while the notebook is locked.
    """
    create(root)
    path = (root / NOTEBOOK).resolve()
    with _locked(root):
        current = _read(root / NOTEBOOK)
        added = entry(current.notebook) if callable(entry) else entry
        added, table = _without_secrets(added, root), TABLES[type(added)]
        # The name of a file, as a finding lists it, need not be UTF-8.
        text = well_formed(layout.entry_text(_tied(added, current.notebook)))
        before, text = path.read_bytes(), current.dropped + text
        line_end = b"\r\n" if b"\r\n" in before else b"\n"
        if not before.endswith(b"\n"):
            text = "\n" + text
        after = before + text.encode().replace(b"\n", line_end)
        _refuse_if_full(len(after), added, path)
        try:
            extended = _extended(current, table, text, path)
        except InputError:
            raise InputError(
                f"{shown(path)}: nothing can be added after `{table} = [...]`. "
                f"Write each of them as its own [[{table}]] table.",
                file=path,
            ) from None
        write_atomically(path, after)
        _latest[root / NOTEBOOK] = extended
    return cast(Added, getattr(extended.notebook, table)[-1])


def _without_secrets(entry: Added, root: Path) -> Added:
    if not (typed := {key: text for key in _TYPED if (text := getattr(entry, key, ""))}):
        return entry
    secrets = Secrets(variables=Variables(env_files_around(root)))
    return cast(Added, entry.model_copy(update=secrets.hide_in(typed)))


def _tied(entry: Entry, book: Notebook) -> Entry:
    """The entry, naming its hypothesis in a way that no merge can confuse."""
    if isinstance(entry, OnHypothesis) and (about := book.by_id.get(entry.hypothesis or "")):
        return entry.model_copy(update={"hypothesis_entry": about.identity})
    return entry


def _refuse_if_full(size: int, entry: Entry, path: Path) -> None:
    """Refuses an entry that would make the notebook too large.

    Labels are the bulk of a large one, so they are refused sooner and leave room for findings.
    """
    if size > (limits.FILE_BYTES if isinstance(entry, Label) else _MOST_WRITTEN):
        raise InputError(
            f"{shown(path)} is full, so nothing was added. Make room by deleting [[label]] "
            "entries that you no longer need.",
            file=path,
        )


def _read(path: Path) -> _Parsed:
    return _parsed_once(_text_of(path), path)


def _text_of(path: Path) -> str:
    return read_text(path, _MOST_READ)


def _parsed_once(text: str, path: Path) -> _Parsed:
    parsed = _latest.get(path)
    if not parsed or parsed.text != text:
        dropped = dropped_entries(path, text)
        parsed = _Parsed(text, _parsed(f"{text}\n{dropped}", path), dropped=dropped)
        _latest.clear()
        _latest[path] = parsed
    return parsed


def _extended(before: _Parsed, table: str, entry: str, path: Path) -> _Parsed:
    """The notebook with an entry's text at its end. Raises InputError if it cannot go there."""
    text = before.text + entry
    if before.appended_to != table:
        return _Parsed(text, _parsed(text, path), table)
    fields = {name: getattr(before.written, name) for name in Notebook.model_fields}
    fields[table] = fields[table] + getattr(_parsed(entry, path, len(before.text)), table)
    return _Parsed(text, checked(Notebook, fields, path), table)


def _parsed(text: str, path: Path, start: int = 0) -> Notebook:
    """The entries as they are written in a text that begins at `start` in the file."""
    data = parse_toml(text, path)
    refuse_newer(data, FORMAT, path)
    earlier_releases.adapt(data)
    for table, places in layout.places_in(text).items():
        for keys, place in zip(data.get(table, ()), places, strict=False):
            keys["place"] = start + place
    return checked(Notebook, data, path)


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """Keeps other writers out. It locks the folder, because each write replaces the file."""
    folder = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    except OSError as error:
        raise InputError(
            f"{shown(root / NOTEBOOK)} cannot be written: {error.strerror}. It is unchanged. "
            "Make its folder writable, or free some space.",
            file=root / NOTEBOOK,
        ) from None
    finally:
        os.close(folder)


def add_hypothesis(
    claim: str, scenario: Scenario, copied_from: Scenario | None = None
) -> Hypothesis:
    """Adds a hypothesis under the next free id.

    `copied_from` has the real prompts, if those of `scenario` are copies.
    """
    source = name_within(scenario.root, copied_from.file) if copied_from else None
    claim, file = typed_text(claim, "claim"), name_within(scenario.root, scenario.file)
    return notebook.append(
        scenario.root,
        lambda book: Hypothesis(id=book.next_id(), claim=claim, scenario=file, copied_from=source),
    )
