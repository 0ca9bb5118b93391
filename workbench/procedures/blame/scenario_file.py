"""Writes the scenario of a confirmed answer. It stands alone, beside the case that was searched."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from workbench.common.errors import InputError
from workbench.common.places import name_within
from workbench.common.text import parse_toml, read_text
from workbench.common.toml_writer import toml_lines
from workbench.procedures.blame.parts.settings import MODEL_KEYS, scripts_of
from workbench.procedures.blame.pieces import Draft, Pieces
from workbench.procedures.gate.prompts import system_first
from workbench.procedures.gate.proposed import listed_price
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.settings import InheritedPrice, ModelKeys
from workbench.scenario.templates.values import Value, as_vars
from workbench.scenario.writing.new_files import case_file, free_path, written
from workbench.steps.recording import SUFFIX, recording_text

Table = dict[str, Any]


@contextmanager
def written_scenario(pieces: Pieces, draft: Draft, name: str) -> Iterator[Scenario]:
    """Writes the draft's files and loads them. They are taken away again if that is refused."""
    scenario = pieces.scenario
    holder = case_file(scenario)
    if not holder.is_relative_to(scenario.root):
        raise scenario.error("its cases lie outside this investigation, where nothing is written.")
    writer = _Writer(pieces, draft, holder, free_path(holder.parent, name, ".toml"))
    try:
        with written(writer.files()):
            made = load_scenario(writer.file)
            if _test_in(made) != _test_in(_as_drafted(scenario, draft)):
                raise scenario.error("it does not hold the case and settings that were searched.")
            yield made
    except (InputError, OSError):
        shutil.rmtree(writer.copies, ignore_errors=True)
        raise


def _as_drafted(scenario: Scenario, draft: Draft) -> Scenario:
    cases = scenario.cases if draft.cases[0].in_dataset else tuple(draft.cases)
    return replace(scenario, arms=draft.arms, cases=cases)


def _test_in(scenario: Scenario) -> list[object]:
    """What each arm sends for each case, and how that is graded."""
    digests = Digests(scenario)
    sent: list[object] = []
    for case in scenario.cases:
        for each in (scenario.request(arm, case) for arm in scenario.arms):
            sent.append((each.system, each.turns, each.follow_ups, digests.graders(case)))
    return sent


class _Writer:
    def __init__(self, pieces: Pieces, draft: Draft, holder: Path, file: Path) -> None:
        self._pieces, self._draft, self._holder, self.file = pieces, draft, holder, file
        self._folder = file.parent
        # For the files that would otherwise go when this process ends.
        self.copies = free_path(file.parent, file.stem, "")
        self._texts: dict[Path, str] = {}
        case, arms = pieces.case, draft.arms.values()
        from_git = pieces.scenario.copies and (case.prompt_file or case.turn_files)
        sent = [(x.worded(case).prompt, x.worded(case).turns) for x in arms]
        # Arms can differ in their messages only by each having a `template`.
        self._by_template = bool(from_git) or any(x != (case.prompt, case.turns) for x in sent)

    def files(self) -> dict[Path, str]:
        """The texts to write. Any other file that they need is copied on the way."""
        experiment = self._pieces.scenario.experiment
        keys = experiment.model_dump(include=experiment.model_fields_set)
        if keys.pop("rule", "sequential") != "sequential":
            keys.pop("runs", None)
        arms = {name: self._arm(name, arm) for name, arm in self._draft.arms.items()}
        shared = _shared_keys(list(arms.values()))
        text = f"# {self._draft.header}\n{toml_lines(shared | keys)}"
        if len(arms) > 1:
            for name, table in arms.items():
                own = {key: value for key, value in table.items() if key not in shared}
                text += f"\n[{name}]\n{toml_lines(own)}"
        for case in self._draft.cases:
            text += f"\n[[case]]\n{toml_lines(self._case(case))}"
        return {**self._texts, self.file: text}

    def _arm(self, name: str, arm: Arm) -> Table:
        settings, case = arm.settings, self._pieces.case
        # An arm that is the user's own keeps to the user's files, so that it follows their edits.
        is_own = len(self._draft.arms) == 1 and not self._pieces.scenario.copies
        texts = set() if is_own else {"system", "template"}
        inlined = set() if is_own or settings.installs_skills else {"skills"}
        table = self._table(settings, {"vars", *texts, *inlined})
        table["vars"] = self._vars(settings.vars)
        if arm.system and not is_own:
            table["system"] = [self._text(f"{name} {self.file.stem}", ".md", arm.system + "\n")]
        if self._by_template:
            turns = system_first(arm, case)
            chat = json.dumps(turns, indent=2, ensure_ascii=False) + "\n"
            text = (".md", turns[0]["content"]) if len(turns) == 1 else (".json", chat)
            table["template"] = self._text(f"{name} input {self.file.stem}", *text)
        elif arm.template is not None and not (is_own or case.ends_in_an_input):
            table["template"] = self._text(f"{name} input {self.file.stem}", ".md", arm.template)
        return table

    def _case(self, case: Case) -> Table:
        """The searched case's own table, with what the draft has changed."""
        old = self._pieces.case
        tables = parse_toml(read_text(self._holder), self._holder)["case"]
        table: Table = {each["name"]: each for each in tables}.get(old.written_name, {})
        if case.kind != old.kind:  # These are for the kind that it was.
            table = table | dict.fromkeys(("min_effect", "max_drop", "defect_rate"))
        if case.defect_rate != old.defect_rate:
            table = table | {"defect_rate": case.defect_rate}
        table = table | {"name": case.verdict_name, "kind": case.kind}
        if not case.in_dataset and (case.row or case.vars != old.vars):
            table |= dict.fromkeys(("cases_file", "dataset", "where"))
            table["vars"] = self._vars(case.vars)
        if self._by_template:
            table |= dict.fromkeys(("prompt", "prompt_file", "turns"))
        elif (case.prompt, case.turns) != (old.prompt, old.turns):
            table |= {"prompt": case.prompt, "prompt_file": None, "turns": case.turns or None}
        if case.overrides != old.overrides:
            table["fixture"] = self._path(case.overrides["fixture"])
        if case.graders != old.graders:
            graders = zip(table.get("graders", ()), old.graders, strict=False)
            table["graders"] = [written for written, spec in graders if spec in case.graders]
        if case.replay and not case.replay.file:
            recording = self._folder / "recordings" / f"{self.file.stem}{SUFFIX}"
            self._texts[recording] = recording_text(case.replay.steps)
            table["recording"] = name_within(self._folder, recording)
            table["live_from"] = case.replay.live_from
        return table

    def _table(self, table: BaseModel, without: set[str]) -> Table:
        given = table.model_dump(exclude_defaults=True, exclude={"folder", *without})
        values = {key: self._value(value) for key, value in table if key in given}
        if isinstance(table, ModelKeys):
            if isinstance(table.price, InheritedPrice) and listed_price(table):
                del values["price"]  # It was another model's, and the listed one was used.
            if table.model_file:
                values["model"] = self._path(table.model_file)
        if command := values.get("command"):
            for script in filter(Path.is_file, scripts_of(table)):
                self._path(script)
            if (folder := self._place(dict(table)["folder"])) != self._folder:
                moved = f"$WORKBENCH_SCENARIO_DIR/{shlex.quote(name_within(self._folder, folder))}"
                values["command"] = f"WORKBENCH_SCENARIO_DIR={moved}; {command}"
        return values

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(each) for each in value]
        if isinstance(value, BaseModel):
            return self._table(value, set())
        return self._path(value) if isinstance(value, Path) else value

    def _vars(self, values: Mapping[str, str]) -> Table | None:
        files = {name: x.file for name, x in values.items() if isinstance(x, Value) and x.file}
        return (
            as_vars(values) | {name: {"file": self._path(x)} for name, x in files.items()} or None
        )

    def _text(self, words: str, suffix: str, text: str) -> str:
        path = free_path(self._folder / "prompts", words, suffix)
        self._texts[path] = text
        return name_within(self._folder, path)

    def _path(self, source: Path) -> str:
        """The name by which the scenario finds a file or folder, copied if it would not last."""
        target = self._place(source)
        if not os.path.lexists(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy(source, target)
        return name_within(self._folder, target)

    def _place(self, path: Path) -> Path:
        for folder, name in self._pieces.temporary.items():
            if path.is_relative_to(folder):
                return self.copies / name / path.relative_to(folder)
        return path


def _shared_keys(arms: list[Table]) -> Table:
    """What all arms have alike. The keys that say which model answers are not parted."""
    shared = {key: value for key, value in arms[0].items() if arms[-1].get(key) == value}
    if any(arms[0].get(key) != arms[-1].get(key) for key in MODEL_KEYS):
        return {key: value for key, value in shared.items() if key not in MODEL_KEYS}
    return shared
