"""Finds the scripts that a shell command names in its scenario's folder."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

_FOLDER = re.compile(r"\$(\{WORKBENCH_SCENARIO_DIR[^}]*\}|WORKBENCH_SCENARIO_DIR\b)")
_MARK = "\0"  # Stands for the folder, whose own path may hold quotes and spaces.
_INTERPRETER = re.compile(
    r"(ba|da|k|z)?sh|python[\d.]*|node|deno|bun|tsx|ruby|perl|php|lua|Rscript|source|\.|exec|env"
)
_SUFFIXES = {".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php"}
_SUFFIXES |= {".lua", ".r", ".awk", ".sed", ".jq", ".go", ".java", ".jar", ".ps1"}
_SEPARATORS = "();|&\n`"


def scripts_named(command: str, folder: Path) -> list[Path]:
    """The existing files that the command runs. Data files are left out: it may write them."""
    return list(dict.fromkeys(_scripts(_FOLDER.sub(_MARK, command), folder, None)))


def _scripts(command: str, folder: Path, cwd: Path | None) -> Iterator[Path]:
    for words in _simple_commands(command):
        paths = [_path(word, folder, cwd) for word in words]
        if words[0] == "cd":
            cwd = paths[-1]
            continue
        if words[0] in ("cp", "mv"):
            words = words[:-1]
        for place, word in enumerate(words):
            path, earlier = paths[place], words[:place]
            if path and os.path.isfile(path):  # noqa: PTH113 (it never raises)
                if _is_script(path, earlier):
                    yield path
                    if words[0] != "cp":
                        break  # The rest are its arguments.
            elif _MARK in word and word != command and len(word.split()) > 1:
                yield from _scripts(word, folder, cwd)  # As in `sh -c "…"` or "$(…)".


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


def _is_script(file: Path, earlier: list[str]) -> bool:
    """`earlier` are the words before it."""
    programs = [Path(word).name for word in earlier if not word.startswith("-") and "=" not in word]
    if not programs:
        return True
    if programs[-1].startswith(">") or programs[0] in ("tee", "touch"):
        return False
    if _INTERPRETER.fullmatch(programs[-1]) or file.suffix.lower() in _SUFFIXES:
        return True
    try:
        with file.open("rb") as start:
            return start.read(2) == b"#!"
    except OSError:
        return False
