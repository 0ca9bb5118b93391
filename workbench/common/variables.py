"""Where keys are looked up: in the environment, and then in `.env` files.

A program gets nothing from such a file unless `pass_env` names it, so it cannot steer one.
"""

import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from workbench.common.errors import InputError, SetupError
from workbench.common.text import append_lines, read_text

ENV_FILE = ".env"
_IGNORED = f"{ENV_FILE}\n{ENV_FILE}.*\n!{ENV_FILE}.example\n"
# The endings of files that hold placeholders, or no plain text.
_WITHOUT_SECRETS = (".example", ".sample", ".template", ".dist", ".enc", ".gpg", ".swp")


class Variables:
    def __init__(self, env_files: Iterable[Path] = (), key_names: Iterable[str] = ()) -> None:
        """An earlier file beats a later one. One that is missing is passed over."""
        self.key_names = frozenset(key_names)  # Those that a scenario sends to an endpoint.
        self._from_files: list[tuple[str, str]] = []
        # A file that cannot be read matters only once a key is missing.
        self._unreadable = ""
        # A virtual environment may be a folder with that name.
        for file in filter(os.path.isfile, env_files):
            try:
                self._from_files[:0] = _read(file).items()
            except InputError as error:
                self._unreadable = f" {error}"

    @property
    def values(self) -> dict[str, str]:
        return dict(self.every_value)

    @property
    def names_in_files(self) -> set[str]:
        return {name for name, _ in self._from_files}

    @property
    def every_value(self) -> list[tuple[str, str]]:
        """Each name and value, even one that a later one in the list beats."""
        return self._from_files + [each for each in os.environ.items() if each[1].strip()]

    def secret(self, name: str, what: str = "API key") -> str:
        """The value of a variable that is to go in a header. Raises SetupError."""
        value = self.values.get(name, "").strip()
        if not value:
            raise SetupError(
                f"${name} is not set. Export the {what} under that name, or put it in a {ENV_FILE} "
                f"file beside the scenario, which you do not commit.{self._unreadable}"
            )
        if not (value.isascii() and value.isprintable()):
            raise SetupError(f"${name} holds characters that no {what} has. Set it again.")
        return value


def env_files_around(folder: Path) -> list[Path]:
    """The files from which a program here may load secrets: `.env*`, up to the repository's top.

    They are read only so that their secrets can be masked.
    """
    folders = [folder, *folder.parents]
    top = next((n for n, each in enumerate(folders) if os.path.lexists(each / ".git")), 0)
    found = (file for each in folders[: top + 1] for file in each.glob(f"{ENV_FILE}.*"))
    kin = sorted(file for file in found if file.suffix not in _WITHOUT_SECRETS)
    return [each / ENV_FILE for each in folders[: top + 1]] + kin


def ask_git_to_ignore_keys(root: Path) -> None:
    """Adds `.env` and its kin to the folder's .gitignore, unless that has a line on it."""
    file = root / ".gitignore"
    before = file.read_bytes() if file.exists() else b""
    if not re.search(rb"(?m)^!?(\*\*/|\*)?\.env\*?\s*$", before):
        append_lines(file, _IGNORED.encode())


def _read(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values  # Most commands have no such file to read.

    values = dotenv_values(stream=io.StringIO(read_text(file)))
    return {name: value for name, value in values.items() if value}
