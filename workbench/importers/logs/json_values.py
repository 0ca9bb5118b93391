"""Reads the JSON values in a file one at a time, so that a large log is never held whole."""

import codecs
import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from workbench.common import limits
from workbench.common.errors import InputError
from workbench.common.text import shown
from workbench.importers.logs.formats.recorded import is_torn

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_CHUNK_BYTES = 1 << 20
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive. Unpack it, and give the JSON files inside",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it",
    b"\xfd7zXZ": "compressed with xz. Unpack it",
    b"BZh91AY": "compressed with bzip2. Unpack it",
    b"PAR1": "a Parquet file. Export it as JSON or JSON Lines",
    b"SQLite format 3": "a SQLite database. Export its rows as JSON or JSON Lines",
}
_TAR_MARK = slice(257, 262)


class JsonFile:
    """An open file of JSON values: one a line, or each on many lines. Raises InputError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._open = ExitStack()
        try:
            self._file = self._unpacked(self._open.enter_context(path.open("rb")))
        except BaseException as error:
            self.close()
            if isinstance(error, EOFError | zlib.error | gzip.BadGzipFile):
                raise self._error("is a cut or damaged gzip file. Fetch it again.") from None
            if isinstance(error, OSError):
                raise self._error(f"cannot be read: {error.strerror}.") from None
            raise

    def close(self) -> None:
        self._open.close()

    def values(self) -> Iterator[tuple[Any, int, int]]:
        """Each value, with the place of its first byte and its length in bytes."""
        decoder, text, at = json.JSONDecoder(), "", 0
        offset, line = 0, 1  # Of `text[at]`.
        value: Any = None
        while True:
            if at == len(text):
                text, at = self._more(0, line), 0
                if not text:
                    return
            gap = _BETWEEN_VALUES.match(text, at)
            assert gap
            if (end := gap.end()) == at:
                try:
                    value, end = decoder.raw_decode(text, at)
                except (ValueError, RecursionError) as error:
                    if is_torn(text[at:], after=value):
                        return
                    text, at = self._with_the_rest(text, at, line, error), 0
                    continue
                yield value, offset, _size(text[at:end])
            offset += _size(text[at:end])
            line += text.count("\n", at, end)
            at = end

    def value_at(self, offset: int, length: int) -> Any:
        """Reads again what `values` gave."""
        self._file.seek(offset)
        try:
            return json.loads(self._file.read(length).decode())
        except ValueError:
            raise self.changed() from None

    def changed(self) -> InputError:
        return self._error("was rewritten while it was being read. Work on a copy of it.")

    def _with_the_rest(self, text: str, at: int, line: int, error: Exception) -> str:
        """The text of a value that goes on in later lines, with as much again of the file."""
        stopped = getattr(error, "pos", at)
        is_cut = isinstance(error, json.JSONDecodeError) and not text[stopped:].strip()
        later_line = line + text.count("\n", at)
        if is_cut and (more := self._more(len(text) - at, later_line)):
            return text[at:] + more
        cause = str(getattr(error, "msg", "too deep or too large")).removesuffix(" at")
        if is_cut or cause.startswith("Unterminated"):
            cause = "it is cut short"
        if line == 1 and text[at] not in "[{":
            raise self._error("is not JSON. Export the log as JSON or JSON Lines.")
        fault = line + text.count("\n", at, stopped)
        raise InputError(
            f"{shown(self.path)}: the record that starts on line {line} is not JSON ({cause}, on "
            f"line {fault}). Mend or delete it.",
            file=self.path,
        )

    def _more(self, held: int, line: int) -> str:
        """Reads as much again as is `held` of a value already, and on to the end of a line."""
        room = limits.LOG_VALUE_BYTES - held
        data = self._file.read(max(0, min(held, room)))
        data += self._file.readline(max(1, room - len(data) + 1))
        if data and len(data) > room:
            raise self._error(
                f"holds a JSON value of more than the limit of {limits.LOG_VALUE_BYTES:,} bytes. "
                "Export it as JSON Lines, which may be far larger."
            )
        try:
            if b"\0" not in data:
                # It leaves out a last character that is cut. The parser will say where.
                return codecs.getincrementaldecoder("utf-8")().decode(data)
            fault = data.index(b"\0")
        except UnicodeDecodeError as error:
            fault = error.start
        line += data.count(b"\n", 0, fault)
        raise self._error(f"is not UTF-8 text, on line {line}. Export it as JSON in UTF-8.")

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        """The file itself, or a copy if it is a pipe or gzipped."""
        if not file.seekable():
            file = self._copy(iter(lambda: file.read(_CHUNK_BYTES), b""))
        self._check_size(file.seek(0, 2))
        if _start_of(file).startswith(b"\x1f\x8b"):
            with gzip.open(file) as unpacked:
                file = self._copy(iter(lambda: unpacked.read(_CHUNK_BYTES), b""))
        start = _start_of(file)
        for mark, kind in _OTHER_KINDS.items():
            if start.startswith(mark):
                raise self._error(f"is {kind}.")
        if start[_TAR_MARK] == b"ustar" and b"\0" in start:
            raise self._error("is a tar archive. Unpack it, and give the JSON files inside.")
        return file

    def _copy(self, chunks: Iterator[bytes]) -> IO[bytes]:
        copy = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for chunk in chunks:
            copy.write(chunk)
            self._check_size(copy.tell())
        copy.seek(0)
        return copy

    def _check_size(self, size: int) -> None:
        if size > limits.LOG_BYTES:
            raise self._error(f"is larger than the limit of {limits.LOG_BYTES:,} bytes. Split it.")

    def _error(self, problem: str) -> InputError:
        return InputError(f"{shown(self.path)} {problem}", file=self.path)


def _start_of(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(512)
    file.seek(0)
    return start


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
