"""Turns the arguments of a call into the keys of a scenario."""

import json
import os
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from workbench.api.functions import Functions, imported_by, name_of
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.places import store_folder
from workbench.scenario.schema import CaseSpec
from workbench.scenario.settings import Settings

Keys = dict[str, Any]
# An arm may have these too, and its own would lose to a case's.
_OF_A_CASE = CaseSpec.model_fields.keys() - Settings.model_fields.keys()


def calls_folder(root: Path) -> Path:
    """Where calls keep their rows, out of git's sight."""
    folder = store_folder(root) / "calls"
    folder.mkdir(exist_ok=True)
    return folder.resolve()


class ScenarioKeys:
    def __init__(self, root: Path, functions: Functions) -> None:
        self._root, self._functions = root, functions

    def of(self, arms: Mapping[str, object], given: Keys) -> Keys:
        keys = {key: value for key, value in given.items() if key not in _OF_A_CASE}
        case = {key: value for key, value in given.items() if key in _OF_A_CASE}
        if case and "case" in keys:
            raise InputError(f"`{min(case)}` is a key of a case. Move it into each of `case`.")
        keys["case"] = [self._case(each) for each in _tables(keys.get("case", [case]), "case")]
        for name, arm in arms.items():
            keys[name] = self._arm(arm, keys.get("files", []))
        return dict(_as_data(keys))

    def _arm(self, arm: object, shared_files: Any) -> Keys:
        if not (callable(arm) or isinstance(arm, Mapping)):
            raise InputError(
                f"An arm is a function or a dict of arm keys, but one is `{type(arm).__name__}`."
            )
        keys: Keys = dict(arm) if isinstance(arm, Mapping) else {"function": arm}
        if callable(function := keys.get("function")):
            files = keys.get("files", shared_files)
            files = list(files) if isinstance(files, list | tuple) else [files]
            keys["files"] = [*files, *imported_by(function)]
            keys["function"] = f"{self._functions.file_for(function)}:{name_of(function)}"
        return {"runner": "python", **keys} if function else keys

    def _case(self, given: Mapping[str, Any]) -> Keys:
        case = {"name": "rows" if {"dataset", "cases_file"} & given.keys() else "case", **given}
        for key in ("dataset", "cases_file"):
            if key in case and not isinstance(case[key], str | os.PathLike):
                case[key] = self._file_of(_tables(case[key], key))
        graders = case.get("graders", [])
        graders = graders if isinstance(graders, list | tuple) else [graders]
        case["graders"] = [self._grader(each) for each in graders]
        names = [each.get("name") for each in case["graders"] if isinstance(each, dict)]
        for number, each in enumerate(case["graders"], 1):
            if isinstance(each, dict) and "python" in each and names.count(each.get("name")) > 1:
                each["name"] = f"{each.get('name') or 'python'} {number}"
        return case

    def _grader(self, grader: Any) -> Any:
        keys = {"python": grader} if callable(grader) else grader
        if not isinstance(keys, Mapping):
            return grader  # Checking the scenario says what is wrong.
        if not callable(function := keys.get("python")):
            return dict(keys)
        name, file = name_of(function), self._functions.file_for(function)
        return {"name": name.removesuffix("_"), **keys, "python": file, "function": name}

    def _file_of(self, rows: list[Mapping[str, Any]]) -> Path:
        try:
            text = "".join(f"{json.dumps(dict(row), default=_as_cell)}\n" for row in rows)
        except (TypeError, ValueError) as error:
            raise InputError(f"A row cannot be written as JSON: {error}.") from None
        file = calls_folder(self._root) / f"rows-{digest(text)}.jsonl"
        if not file.exists():
            # Other tests may be writing or reading the same rows.
            with NamedTemporaryFile("w", dir=file.parent, delete=False) as new:
                new.write(text)
            Path(new.name).replace(file)
        return file


def _tables(given: object, key: str) -> list[Mapping[str, Any]]:
    tables = list(given) if isinstance(given, Iterable) else []
    if not (tables and all(isinstance(each, Mapping) for each in tables)):
        raise InputError(
            f"`{key}` should be a list of one dict or more. For a data frame, pass "
            '`frame.to_dict("records")`.'
        )
    return tables


def _as_cell(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _as_data(value: Any) -> Any:
    """A value as a scenario file would hold it, so that its batch can store it."""
    if isinstance(value, Mapping):
        return {str(key): _as_data(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return [_as_data(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, str | int | float):
        return value
    raise InputError(f"A key cannot hold `{type(value).__name__}`. Give it text, numbers or lists.")
