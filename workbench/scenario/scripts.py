"""Finds the scripts that a shell command names in its scenario's folder."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

Use = Literal["runs", "writes"]

_FOLDER = re.compile(r"\$(\{WORKBENCH_SCENARIO_DIR[^}]*\}|WORKBENCH_SCENARIO_DIR\b)")
_MARK = "\0"  # Stands for the folder, whose own path may hold quotes and spaces.
_INTERPRETER = re.compile(
    r"(ba|da|k|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|lua|Rscript|source|\.|exec|env"
)
_SUFFIXES = {".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php"}
_SUFFIXES |= {".lua", ".r", ".awk", ".sed", ".jq", ".go", ".java", ".jar", ".ps1"}
_SEPARATORS = "();|&\n`"


def scripts_of(table: BaseModel) -> list[Path]:
    """The files that a table's `command` runs. Its `folder` is $WORKBENCH_SCENARIO_DIR."""
    keys = dict(table)
    return scripts_named(keys["command"], keys["folder"]) if keys.get("command") else []


def programs_of(arm: BaseModel) -> list[tuple[str, Path]]:
    """The `command` or `function` of an arm and of each tool, with its $WORKBENCH_SCENARIO_DIR."""
    tables = map(dict, [arm, *dict(arm).get("tool", ())])
    return [(program, keys["folder"]) for keys in tables if (program := own_program(keys))]


def own_program(keys: Mapping[str, Any]) -> str | None:
    """The `command` or `function` that an arm's keys name."""
    return keys.get("command") or keys.get("function")


def scripts_named(command: str, folder: Path) -> list[Path]:
    """The files that the command runs, even missing ones, apart from those that it writes."""
    uses = list(_uses(_FOLDER.sub(_MARK, command), folder, None))
    written = {path for path, use in uses if use == "writes"}
    return [path for path in dict.fromkeys(path for path, _ in uses) if path not in written]


def _uses(command: str, folder: Path, cwd: Path | None) -> Iterator[tuple[Path, Use]]:
    for words in _simple_commands(command):
        if words[0] == "cd":
            cwd = _path(words[-1], folder, cwd)
            continue
        found = False  # Once the script is found, the other words are its arguments.
        for place, word in enumerate(words):
            path = _path(word, folder, cwd)
            exists = path is not None and os.path.isfile(path)  # noqa: PTH113 (it never raises)
            if _MARK in word and word != command and len(word.split()) > 1 and not exists:
                yield from _uses(word, folder, cwd)  # As in `sh -c "…"` or "$(…)".
            elif path and _is_written(words, place):
                yield path, "writes"
            elif path and not found:
                missing = word.startswith(_MARK) and not os.path.lexists(path)
                is_run = _is_run(words[:place]) and (exists or missing)
                if is_run or (exists and looks_like_a_script(path)):
                    yield path, "runs"
                    found = words[0] != "cp"


def _simple_commands(command: str) -> Iterator[list[str]]:
    """Splits a command at `;`, `|` and the like, into the words of each part."""
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&\n`")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # A lone quote, in a comment or a here-document.
        tokens = re.sub("[\"']", "", command).split()
    words: list[str] = []
    for token in [*tokens, ";"]:
        if token.strip(_SEPARATORS):
            words.append(token)
        elif token and words:
            yield words
            words = []


def _path(word: str, folder: Path, cwd: Path | None) -> Path | None:
    if word.startswith(_MARK):
        return Path(os.path.normpath(word.replace(_MARK, str(folder))))
    return Path(os.path.normpath(cwd / word)) if cwd and _MARK not in word else None


def _is_written(words: list[str], place: int) -> bool:
    if words[0] in ("cp", "mv"):
        return place == len(words) - 1
    return place > 0 and (words[0] in ("tee", "touch") or words[place - 1].startswith(">"))


def _is_run(earlier: list[str]) -> bool:
    """Whether a word that follows these is a program, or an interpreter's script."""
    programs = [word for word in earlier if not word.startswith("-") and "=" not in word]
    return not programs or bool(_INTERPRETER.fullmatch(programs[-1].rpartition("/")[2]))


def looks_like_a_script(file: Path) -> bool:
    if file.suffix.lower() in _SUFFIXES:
        return True
    try:
        with file.open("rb") as start:
            return start.read(2) == b"#!"
    except OSError:
        return False
