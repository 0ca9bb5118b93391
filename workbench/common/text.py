"""Reading users' text files, and making any text safe to show."""

import codecs
import io
import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from workbench.common import limits
from workbench.common.errors import InputError

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_LINE_ENDS = re.compile(r"\r\n?|[\x85\u2028\u2029]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_LFS_POINTER = re.compile(
    rb"version https://git-lfs\S+\s+(?:ext-.*\s+)*oid sha256:([0-9a-f]{64})\s+size \d+\s*"
)
# What copying from a page or a chat leaves in a TOML file.
_PASTED = {
    **dict.fromkeys("“‘", " Replace curly quotes around values with straight ones."),
    "\xa0": " That is a no-break space: replace it with a plain one.",
    "`": " Delete the backticks.",
}


class LfsPointer(InputError):
    """A file holds only the note that Git LFS leaves in place of its content."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{shown(path)} is only a Git LFS pointer. Install git-lfs, and run `git lfs pull`.",
            file=path,
        )
        self.path = path


def lfs_object_of(data: bytes) -> str | None:
    """The hash of the file that these bytes point to, if they are a Git LFS pointer."""
    found = _LFS_POINTER.fullmatch(data)
    return found[1].decode() if found else None


def shown(path: Path) -> str:
    """A path as the user would type it from here."""
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("../..") else relative


def os_cause(error: OSError) -> str:
    """The file and the cause of a system error, without the "[Errno 13]" that Python adds."""
    where = f"{shown(Path(error.filename))}: " if isinstance(error.filename, str | Path) else ""
    return f"{where}{error.strerror or error}"


def explained(error: InputError | OSError) -> str:
    """The error as a message for the user."""
    return f"{os_cause(error)}." if isinstance(error, OSError) else str(error)


def read_bytes(path: Path, most_bytes: int | None = None) -> bytes:
    """Reads a user's file. Raises InputError if it is unreadable or too large."""
    limit = most_bytes or limits.FILE_BYTES
    try:
        if path.stat().st_size > limit:
            raise InputError(
                f"{shown(path)} is larger than the limit of {limit:,} bytes. Split it.", file=path
            )
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror}.", file=path) from None
    if lfs_object_of(data):
        raise LfsPointer(path)
    return data


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """Reads a user's UTF-8 file, dropping any byte-order mark and ending lines with LF."""
    data = read_bytes(path, most_bytes)
    # UTF-16 with no byte-order mark is valid UTF-8, but for its zero bytes.
    if b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    raise InputError(f"{shown(path)} is not UTF-8 text. Save it as UTF-8.", file=path)


def append_lines(path: Path, lines: bytes) -> None:
    """Adds to the end of a file, which may be missing or lack its last line end."""
    is_unended = path.is_file() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab") as file:
        file.write(b"\n" + lines if is_unended else lines)


def saved_like(before: bytes, text: str) -> str:
    """The text with the byte-order mark and the line ends that a file had before."""
    mark = "\ufeff" if before.startswith(codecs.BOM_UTF8) else ""
    return mark + (text.replace("\n", "\r\n") if b"\r\n" in before else text)


def lines_of(text: str) -> Iterator[str]:
    """Each line with its ending, one at a time: a list of short lines dwarfs their text.

    Only CR and LF end a line. `splitlines` would also split at U+2028, which a cell may hold.
    """
    return (line[0] for line in _LINE.finditer(text))


class WrittenDecimal(Decimal):
    """A number from a user's file that remembers its spelling: Decimal prints 0.0000001 as 1E-7."""

    written: str

    def __new__(cls, written: str) -> Self:
        number = super().__new__(cls, written)
        number.written = written.replace("_", "").removeprefix("+")
        return number

    def __str__(self) -> str:
        return self.written


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    """Parses the TOML text of `path`. Floats come back as Decimal, so that money is exact."""
    try:
        return tomllib.loads(text, parse_float=WrittenDecimal)
    except RecursionError:
        raise InputError(f"{shown(path)} is nested too deeply. Flatten it.", file=path) from None
    except ValueError as error:
        raise InputError(
            f"{shown(path)} is not valid TOML: {error}.{_toml_hint(text, error)}", file=path
        ) from None


def _toml_hint(text: str, error: ValueError) -> str:
    """Advice for a common cause of invalid TOML, or an empty string."""
    if mark := re.search(r"^<{7} ", text, re.MULTILINE):
        line = text.count("\n", 0, mark.start()) + 1
        return f" Line {line} starts a merge conflict: resolve it and delete the marks."
    if "Cannot overwrite a value" in str(error):
        return " That key is set twice: delete one, or give the second table its own header."
    if "Unescaped" in str(error) or "hex value" in str(error):
        return " Put text with backslashes in 'single quotes'."
    if at := re.search(r"line (\d+), column (\d+)", str(error)):
        faulty_line, column = text.split("\n")[int(at[1]) - 1], int(at[2])
        return _PASTED.get(faulty_line[column - 1 : column], "")
    return ""


def well_formed(text: str) -> str:
    """The text with "?" for each lone surrogate, which UTF-8 cannot hold.

    Call it where text enters: a command's arguments and JSON can both spell one.
    """
    return text.encode(errors="replace").decode()


def well_formed_json(value: Any) -> Any:
    """A copy of a JSON value whose keys and strings are `well_formed`."""
    return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))


def printable(text: str) -> str:
    """Removes what could move the cursor or retitle the terminal. Stored text stays raw."""
    text = _ESCAPES.sub("", text)
    text = _LINE_ENDS.sub("\n", text)
    return _CONTROLS.sub("\ufffd", text).expandtabs(4)


def one_line(text: str, width: int = 200) -> str:
    """The text as one printable line, cut with an ellipsis to fit `width`."""
    line = " ".join(printable(text[: width * 8]).split())
    return shortened(line, width)


def shortened(text: str, length: int) -> str:
    """The text, cut to this length with an ellipsis.

    The ellipsis also lets `Secrets` mask a secret that was cut short.
    """
    return text if len(text) <= length else text[: length - 1] + "…"


def words(term: str) -> str:
    """A term as people read it, such as "no gain" for `no_gain`."""
    return term.replace("_", " ")


def at_most(share: float) -> str:
    """An upper bound as a percentage. Rounding must not make it say "never"."""
    return f"{share:.0%}" if share >= 0.0095 else f"{max(share, 0.001):.1%}"


def at_least(share: float) -> str:
    """A lower bound or a chance as a percentage. Rounding must not make it say "always"."""
    return f"{min(share, 0.99):.0%}"


def series(items: Iterable[str], word: str = "and") -> str:
    """The items as a sentence lists them, such as "a, b and c"."""
    *others, last = list(items) or [""]
    return f"{', '.join(others)} {word} {last}" if others else last


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun, such as "1 run" or "1,200 runs"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or noun + 's'}"
