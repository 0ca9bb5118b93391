"""Turns a case that got worse into a hypothesis, in a folder that needs neither commit."""

import json
import re
import shutil
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from workbench.common.errors import InputError, SetupError
from workbench.common.places import name_within
from workbench.common.toml_writer import toml_lines
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.graders.examples import companions
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.hypotheses import add_hypothesis
from workbench.procedures.gate.git import Repository
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.prompts import system_first
from workbench.procedures.gate.scenarios import refuse_moved_checkout, scenario_between
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys.tools import Tool
from workbench.scenario.model import Case, Scenario, Turn
from workbench.scenario.rows.reading import column_name
from workbench.scenario.settings import ModelKeys, Settings
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.new_files import free_path, load_within, written
from workbench.store.batches import Batch

_KEPT = {"budget_usd", "budget_runs", "concurrency", "timeout_s", "isolate"}
_NAMED_IN_A_COMMAND = re.compile(r"""\$\{?WORKBENCH_SCENARIO_DIR\}?"?/([^\s"';|&)]+)""")
# For a promptdiff file, which has no cap to hand on.
_CAP_USD = Decimal("1.00")


def hypothesis_from(root: Path, batch: Batch, name: str) -> Hypothesis:
    """Adds the hypothesis that undoing the change mends this case. The change is its baseline."""
    change = batch.read("parameters", Gate).change
    scenario = scenario_between(root / batch.file, change)
    refuse_moved_checkout(batch, scenario)
    case = scenario.inputs_of[name][0]
    repository = Repository.holding(scenario.file)
    after = repository.copy_of(change.head) if change.head else repository.top
    tops = {"before": repository.copy_of(change.base), "after": after}
    folder = _Folder(free_path(root, f"worse {name}", ""), tops)
    try:
        with written(folder.files(scenario, case)):
            notebook.create(root)
            loaded = load_within(root, f"{folder.path.name}/scenario.toml")
            _check_same_input(loaded, scenario, case)
            return add_hypothesis(f"Undoing the change in {batch.name} mends {name}", loaded)
    except SetupError as error:
        shutil.rmtree(folder.path, ignore_errors=True)
        raise scenario.error(str(error)) from None
    except (InputError, OSError):
        shutil.rmtree(folder.path, ignore_errors=True)
        raise


def _as_typed(case: Case) -> list[Turn]:
    if case.prompt is None:
        return list(case.turns)
    return [*case.turns, {"role": "user", "content": case.prompt}]


def _as_template(turns: list[Turn], side: str) -> tuple[str, str]:
    """The name and text of a file that sends these turns."""
    if len(turns) == 1 and turns[0]["role"] == "user":
        return f"{side}-prompt.md", turns[0]["content"]
    return f"{side}-prompt.json", json.dumps(turns, indent=2, ensure_ascii=False) + "\n"


def _check_same_input(made: Scenario, gated: Scenario, case: Case) -> None:
    for new, old in ((BASELINE, PROPOSED), (PROPOSED, BASELINE)):
        if (
            made.request(new, made.inputs_of[case.verdict_name][0]).turns
            != gated.request(old, case).turns
        ):
            raise gated.error(f"the messages of `{case.name}` cannot be copied. Do it by hand.")


@dataclass(frozen=True)
class _Folder:
    path: Path
    tops: dict[str, Path]  # Where each side's files are now.

    def files(self, scenario: Scenario, case: Case) -> dict[Path, str]:
        """The texts to write. Any other file that they name is copied on the way."""
        keys = scenario.experiment.model_dump(include=_KEPT, exclude_defaults=True)
        text = toml_lines(keys | ({"budget_usd": _CAP_USD} if scenario.capped_per_batch else {}))
        files = {}
        before, after = scenario.arms.values()
        # Unless both sides send the case's own text, each arm gets its version as a `template`.
        own_text = all(system_first(arm, case) == _as_typed(case) for arm in (before, after))
        for table, arm, side in ((BASELINE, after, "after"), (PROPOSED, before, "before")):
            files[self.path / f"{side}.md"] = arm.system + "\n"
            read = case.overrides.keys() & arm.settings.keys_read()
            settings = arm.settings.with_overrides({key: case.overrides[key] for key in read})
            arm_keys = self._arm(settings, f"{side}.md")
            if not own_text:
                name, template = _as_template(system_first(arm, case), side)
                files[self.path / name], arm_keys["template"] = template, name
            text += f"\n[{table}]\n{toml_lines(arm_keys)}"
        case_keys = {
            "name": case.verdict_name,
            "kind": "target",
            "prompt": case.prompt if own_text else None,
            "turns": case.turns if own_text and case.turns else None,
            "follow_ups": case.follow_ups or None,
            "recording": case.replay and case.replay.file and self.copy(case.replay.file),
            "live_from": case.replay and case.replay.live_from,
            "vars": as_vars(case.vars) or None,
            "wants_refusal": case.wants_refusal or None,
            "images": [self.copy(image.path) for image in case.images] or None,
            "artifact": case.artifact,
            "metric": case.metric,
            "graders": [self._grader(grader) for grader in case.graders],
        }
        if case.in_dataset:
            rows = [
                each.row.cells for each in scenario.cases if each.row and each.group == case.group
            ]
            files[self.path / "rows.jsonl"] = "".join(json.dumps(dict(row)) + "\n" for row in rows)
            shared = {x: value for x, value in case.vars.items() if column_name(x) not in rows[0]}
            case_keys |= {"dataset": "rows.jsonl", "vars": as_vars(shared) or None}
        text += f"\n[[case]]\n{toml_lines(case_keys)}"
        return files | {self.path / "scenario.toml": text.lstrip()}

    def _arm(self, settings: Settings, system: str) -> dict[str, Any]:
        inlined = set() if settings.installs_skills else {"skills"}
        table = self._table(settings, {"system", "template", "vars", *inlined})
        return table | {"vars": as_vars(settings.vars) or None, "system": [system]}

    def _grader(self, grader: GraderSpec) -> dict[str, Any]:
        beside = [x for each in grader.should_pass + grader.should_fail for x in companions(each)]
        for path in filter(Path.exists, beside + grader.files_beside):
            self.copy(path)
        return grader.as_table(self)

    def _table(self, table: ModelKeys | Tool, without: set[str]) -> dict[str, Any]:
        values = table.model_dump(
            by_alias=True, exclude_defaults=True, exclude={"folder", *without}
        )
        values = {key: self._value(value) for key, value in values.items()}
        if "gateway" in values:
            values["gateway"] = self._table(dict(table)["gateway"], set())
        if "tool" in values:
            values["tool"] = [self._table(tool, set()) for tool in dict(table)["tool"]]
        if command := values.get("command"):
            values["command"] = self.command(command, table.folder)
        return values

    def command(self, command: str, folder: Path) -> str:
        for name in _NAMED_IN_A_COMMAND.findall(command):
            if (folder / name).is_file():
                self.copy((folder / name).resolve())
        moved = f'"$WORKBENCH_SCENARIO_DIR/{name_within(self.path, self._place(folder))}"'
        return f"WORKBENCH_SCENARIO_DIR={moved}; {command}"

    def _value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._value(each) for each in value]
        return self.copy(value) if isinstance(value, Path) else value

    def copy(self, source: Path) -> str:
        if (target := self._place(source)) == source:
            return str(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_file():
            shutil.copy(source, target)
        elif not target.exists():
            shutil.copytree(source, target, symlinks=True)
        return name_within(self.path, target)

    def copy_beside(self, source: Path) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, self.path / source.name, symlinks=True, dirs_exist_ok=True)
        else:
            shutil.copy(source, self.path / source.name)

    def _place(self, path: Path) -> Path:
        for side, top in self.tops.items():
            if path.is_relative_to(top):
                return self.path / side / path.relative_to(top)
        return path
