"""The difference between two versions of an arm, from the store or else from git."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.git import git_or_nothing
from workbench.common.text import one_line, read_text, well_formed
from workbench.investigation.history.describing import PROMPT, SYSTEM
from workbench.scenario.difference import SETTINGS, Line, text_difference
from workbench.store import texts
from workbench.store.database import Store
from workbench.store.versions import ArmVersion

# By a heading, a text before and after.
Edits = dict[str, tuple[str, str]]
HEADINGS = {SYSTEM: "System prompt", PROMPT: "Prompt"}
_COMMITS_SEARCHED = 50


def stored_difference(store: Store, before: ArmVersion, after: ArmVersion) -> list[Line]:
    """The settings come first, so that a view which cuts a long diff still has them."""
    prompts = lines_of(stored_edits(store, before, after))
    return settings_difference(before.settings, after.settings) + prompts


def stored_edits(store: Store, before: ArmVersion, after: ArmVersion) -> Edits:
    def prompt(version: ArmVersion, role: str) -> str:
        digest = version.prompts.get(role)
        return json.loads(texts.read(store, digest)) if digest else ""

    changed = (role for role in HEADINGS if before.prompts.get(role) != after.prompts.get(role))
    return {HEADINGS[role]: (prompt(before, role), prompt(after, role)) for role in changed}


def settings_difference(before: Mapping[str, str], after: Mapping[str, str]) -> list[Line]:
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    pairs = {key: (before.get(key, ""), after.get(key, "")) for key in changed}
    long = {key: pair for key, pair in pairs.items() if "\n" in "".join(pair)}
    lines = [
        (f"{sign} {key} = {one_line(settings[key])}", tone)
        for key in changed
        for sign, tone, settings in (("-", "removed", before), ("+", "added", after))
        if key in settings and key not in long
    ]
    return ([(SETTINGS, "heading"), *lines] if lines else []) + lines_of(long)


def lines_of(edits: Edits) -> list[Line]:
    lines: list[Line] = []
    for heading, (before, after) in edits.items():
        changed = text_difference(before.strip("\n"), after.strip("\n"))
        if not (before and after):  # No text is not one empty line.
            changed = [line for line in changed if line[0].strip() not in ("+", "-")]
        lines += [(heading, "heading"), *changed]
    return lines


class FileVersions:
    """Finds the text that a file had, by the digest that a finding gives it."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._texts: dict[str, dict[str, str]] = {}

    def edits(
        self, names: Iterable[str], before: Mapping[str, str], after: Mapping[str, str]
    ) -> Edits | None:
        """Of these files between two findings. None unless git or the folder has every text."""
        edits = {}
        for name in (name for name in names if before.get(name) != after.get(name)):
            old, new = (self._text(name, files.get(name)) for files in (before, after))
            if old is None or new is None:
                return None
            edits[name] = old, new
        return edits

    def _text(self, name: str, wanted: str | None) -> str | None:
        if not wanted:
            return ""
        if name not in self._texts:
            self._texts[name] = {digest(text): text for text in self._every_text(name)}
        return self._texts[name].get(wanted)

    def _every_text(self, name: str) -> Iterable[str]:
        with suppress(InputError):
            yield read_text(self._root / name)
        log = ("log", f"-{_COMMITS_SEARCHED}", "--full-history", "--format=%H", "--", name)
        for commit in git_or_nothing(self._root, *log).split():
            text = git_or_nothing(self._root, "cat-file", "blob", f"{commit}:./{name}")
            text = well_formed(text).removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\r")
            yield from (text, f"{text}\n")  # Running git drops a last line break.
