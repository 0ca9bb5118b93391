"""Finds the text that an arm's program has, in which a prompt may be. It runs nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from workbench.common.errors import InputError
from workbench.common.places import NOTEBOOK, STORE
from workbench.common.text import read_text
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.rows.python_text import literals_in, literals_used
from workbench.scenario.scripts import looks_like_a_script, scripts_of

_LARGEST_BYTES = 1 << 20
_FILE_NAME = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,5}(?![\w./-])")
_IMPORTED = re.compile(r"""\b(?:from|import|require)[ ("']+([\w./-]{1,200})""")
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
# What a program writes holds the rows that it was run on.
_WRITTEN = re.compile(r"(?<![a-z])(logs?|cache|traces?|recordings?)(?![a-z])", re.IGNORECASE)
_WRITES = re.compile(r"""["'][aw][bt+]?["']|\.write_?[tbF]|\.appendFile|>>|\btee\b""")
_TEST = re.compile(r"(^|/)(tests?/|test_)|[._](test|spec)\.\w+$")
_TABLES = (".json", ".jsonl", ".csv", ".tsv")


class ProgramText(NamedTuple):
    text: str
    # A "stray table" is one that a gated change edits, and that the program is not seen to read.
    kind: Literal["code", "data", "stray table"]


def program_texts(scenario: Scenario, arm: Arm) -> list[ProgramText]:
    """The texts of its code, its `files`, the files that its code names, and a gate's changes.

    The scenario's own files, logs, and large or binary files are left out.
    """
    waiting = [*scripts_of(arm.settings), *arm.settings.files]
    waiting += [file for tool in arm.settings.tool for file in (*scripts_of(tool), *tool.files)]
    if not (waiting or arm.changed_files or arm.held):
        return []
    reader = _Reader(scenario, arm)
    modules = [x for x in arm.settings.files if x.suffix == ".py"]
    if function := dict(arm.settings).get("function"):
        # Its module may also hold the other arm's function, or the rows themselves.
        sources = {file: reader.text_of(file) for file in modules}
        used = {} if arm.held is not None else literals_used(function, sources)
        if used is not None:
            waiting = [file for file in waiting if file not in sources]
            for file, text in used.items():
                waiting += reader.add_code(file, text, sources[file])
    for file, held in (arm.held or {}).items():
        waiting += [file] if held is None else reader.add_code(file, held, reader.text_of(file))
    reader.add(waiting)
    reader.add_changed(arm.changed_files)
    return [each for each in reader.found.values() if each.text]


class _Reader:
    def __init__(self, scenario: Scenario, arm: Arm) -> None:
        self._scenario, self._folder = scenario, arm.settings.folder
        rows = (case.row.file for case in scenario.written_cases.values() if case.row)
        self._own = set(map(scenario.in_checkout, (scenario.file, *scenario.sources, *rows)))
        self.found: dict[Path, ProgramText] = {}

    def text_of(self, file: Path) -> str:
        is_own = self._scenario.in_checkout(file) in self._own or file.name == NOTEBOOK
        if not (is_own or file.suffix == ".log" or STORE in file.parts[-3:]):
            with suppress(InputError, OSError):
                if file.is_file() and file.stat().st_size <= _LARGEST_BYTES:
                    return read_text(file)
        return ""

    def add(self, files: list[Path]) -> None:
        """Adds these files, and those that any code among them names or imports."""
        while files:
            if (file := files.pop()) not in self.found:
                source = self.text_of(file)
                text, kind = self.found[file] = _whole(file, source)
                if kind == "code":
                    files += [*self.add_code(file, text, source), *self._imported(file, source)]

    def add_code(self, file: Path, text: str, source: str) -> list[Path]:
        """Adds a text from this file, and gives the files that it names and does not write."""
        self.found[file] = ProgramText(text, "code")
        named = {x: found for x in set(_FILE_NAME.findall(text)) if (found := self._find(x, file))}
        lines = [x for x in source.splitlines() if named and (_WRITES.search(x) or _is_a_log(x))]
        return [
            found
            for name, found in sorted(named.items())
            if not (_WRITTEN.search(name) or any(Path(name).name in line for line in lines))
        ]

    def add_changed(self, files: tuple[Path, ...]) -> None:
        """Adds what a gated change edits, apart from tests, logs and other scenarios."""
        for file in (x for x in files if x not in self.found):
            name, whole = self._scenario.name_of(file), _whole(file, self.text_of(file))
            is_a_log = whole.kind == "data" and _WRITTEN.search(name)
            is_a_scenario = file.suffix == ".toml" and "[[case]]" in whole.text
            if not (is_a_log or is_a_scenario or _TEST.search(name)):
                is_table = file.suffix in _TABLES
                self.found[file] = ProgramText(whole.text, "stray table") if is_table else whole

    def _imported(self, file: Path, source: str) -> Iterator[Path]:
        for name in sorted(set(_IMPORTED.findall(source))):
            path = name.replace(".", "/") if file.suffix == ".py" else name.removesuffix(".js")
            if found := self._find(path + file.suffix, file):
                yield found

    def _find(self, name: str, beside: Path) -> Path | None:
        """The file of this name beside the code or the scenario, or above the code."""
        within = name.removeprefix("WORKBENCH_SCENARIO_DIR").lstrip("/")  # As in f"{HERE}/a.json".
        folders = (beside.parent, self._folder, beside.parent.parent)
        paths = [*(folder / within for folder in folders), beside.parent / name]
        return next((Path(os.path.normpath(x)) for x in paths if os.path.isfile(x)), None)  # noqa: PTH113 (it never raises)


def _is_a_log(line: str) -> bool:
    """Whether a line of code sets something like `LOG_FILE`."""
    return "=" in line and bool(_WRITTEN.search(line.partition("=")[0]))


def _whole(file: Path, source: str) -> ProgramText:
    if file.suffix == ".py":
        return ProgramText(literals_in(source), "code")
    text = _UNICODE_ESCAPE.sub(lambda found: chr(int(found[1], 16)), source)
    return ProgramText(text, "code" if text and looks_like_a_script(file) else "data")
