"""The keys of an arm that is the user's own program, function or service, from what was typed."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.investigation.actions import parse_usd
from workbench.scenario.settings import settings_model
from workbench.scenario.templates.filling import braced, names_in

OwnRunner = Literal["python", "command", "http"]

USUAL_MAX_RUN_USD = "0.05"
_INTERPRETER = ".venv/bin/python"
# A quoted text, which is left alone, or a word that may be a relative path.
_WORD = re.compile(r"""'[^']*'|"[^"]*"|(?<!\S)([\w.][\w./-]*)(?![^\s;|&)])""")
_PYTHON_MODULE = re.compile(r"\bpython[\d.]*\s+(?:-\w\s+)*?-m\s+(\w+(?:\.\w+)*)")


@dataclass(frozen=True)
class OwnCode:
    """What was typed about it. Only a service has the last three."""

    runner: OwnRunner
    named: str = ""  # The function, the command or the URL.
    max_run_usd: str = USUAL_MAX_RUN_USD
    body: str = ""
    reply: str = ""
    key: str = ""  # HEADER=VARIABLE

    def keys(self, here: Path, folder: Path) -> dict[str, Any]:
        """Its keys for a scenario in `folder`. Paths were typed as they are seen from `here`."""
        if not self.named.strip():
            raise InputError("There is nothing to test. Type the function, the command or the URL.")
        if not self.max_run_usd:
            raise InputError("The cap needs the most that one run can cost. Type 0 if it is free.")
        spell = {"python": self._function, "command": self._command, "http": self._service}
        own = spell[self.runner](here.resolve(), folder.resolve())
        return {"runner": self.runner, **own, "max_run_usd": parse_usd(self.max_run_usd)}

    def _function(self, here: Path, folder: Path) -> dict[str, Any]:
        interpreter = _INTERPRETER if (here / _INTERPRETER).exists() else None
        keys: dict[str, Any] = {"function": self.named, "interpreter": interpreter}
        return keys | settings_model("python").model_construct(**keys, folder=here).keys_from(
            folder
        )

    def _command(self, here: Path, folder: Path) -> dict[str, Any]:
        """The keys `command` and `files`.

        A command starts in its run's folder, so it must name its files from the scenario's.
        """
        files = []

        def anchored(found: re.Match[str]) -> str:
            word = found[1] or ""
            if not (re.search(r"[./]", word) and os.path.isfile(here / word)):  # noqa: PTH113
                return found[0]
            name = name_within(folder, here / word)
            if Path(word).parent.name != "bin":  # An interpreter is not the user's code.
                files.append(name)
            return f'"$WORKBENCH_SCENARIO_DIR/{name}"'

        command = _WORD.sub(anchored, self.named)
        # Python looks for a module in the folder where it starts.
        module = _PYTHON_MODULE.search(self.named)
        if module and (code := _files_of_module(module[1], here)):
            files += [name_within(folder, file) for file in code]
            start = PurePosixPath("$WORKBENCH_SCENARIO_DIR", name_within(folder, here))
            command = f'export PYTHONPATH="{start}${{PYTHONPATH:+:$PYTHONPATH}}"; {command}'
        return {"command": command, "files": files or None}

    def _service(self, here: Path, folder: Path) -> dict[str, Any]:
        body = None if "prompt" in names_in(self.named) else {"prompt": braced("prompt")}
        if self.body:
            body = _json_object(self.body)
            if "prompt" not in names_in(f"{self.named} {self.body}"):
                raise InputError(
                    f"The prompt would not be sent. Put {braced('prompt')} in the body."
                )
        header, _, variable = (part.strip() for part in self.key.partition("="))
        if self.key and not variable:
            raise InputError("Give the key's header and its variable, as in x-api-key=SHOP_KEY.")
        headers = {header: variable} if self.key else None
        return {
            "url": self.named,
            "body": body,
            "reply": self.reply or None,
            "headers_env": headers,
        }


def _files_of_module(name: str, here: Path) -> list[Path]:
    """The code that `python -m` runs from this folder: one file, or a whole package."""
    top = here / name.partition(".")[0]
    file = top.with_suffix(".py")
    return [file] if file.is_file() else sorted(top.rglob("*.py"))


def _json_object(typed: str) -> dict[str, Any]:
    def without_null(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if any(x is None or (isinstance(x, list) and None in x) for _, x in pairs):
            raise InputError("A scenario cannot hold null. Leave that out of the body.")
        return dict(pairs)

    try:
        body = json.loads(typed, object_pairs_hook=without_null)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise InputError('The body should be a JSON object, such as {"question": "{{prompt}}"}.')
    return body
