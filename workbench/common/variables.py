"""Where keys are looked up: in the environment, and then in `.env` files.

Nothing in such a file enters the environment, so it can give a key but cannot steer a program.
"""

import io
import os
from collections.abc import Iterable
from pathlib import Path

from workbench.common.errors import InputError, SetupError
from workbench.common.text import read_text

ENV_FILE = ".env"


class Variables:
    def __init__(self, env_files: Iterable[Path] = ()) -> None:
        """An earlier file beats a later one. One that is missing is passed over."""
        self._from_files: dict[str, str] = {}
        # A file that cannot be read matters only once a key is missing.
        self._unreadable = ""
        # A virtual environment may be a folder with that name.
        for file in filter(os.path.isfile, env_files):
            try:
                self._from_files = _read(file) | self._from_files
            except InputError as error:
                self._unreadable = f" {error}"

    @property
    def values(self) -> dict[str, str]:
        exported = {name: value for name, value in os.environ.items() if value.strip()}
        return self._from_files | exported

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


def _read(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values  # Most commands have no such file to read.

    values = dotenv_values(stream=io.StringIO(read_text(file)))
    return {name: value for name, value in values.items() if value}
