"""Writes a batch's receipts."""

import hashlib
import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from workbench.common.doubts import doubts_json
from workbench.common.fingerprints import digest
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.evidence.design import ArmName
from workbench.procedures.cases import CaseResult
from workbench.procedures.finding import metric_figures, size_figures
from workbench.procedures.private_text import PrivateText
from workbench.procedures.result import BatchResult, Mark
from workbench.procedures.sentences import case_sentence
from workbench.scenario.fingerprint import files_in
from workbench.scenario.model import Scenario
from workbench.scenario.prompt_files import prompt_files
from workbench.scenario.settings import Settings
from workbench.store.batch_runs import Tally
from workbench.store.batches import Batch

Json = dict[str, Any]
SUFFIX = ".receipt.json"
_NAME_BYTES = 180


class Receipts:
    """Writes a batch's receipts.

    It hashes the prompts when it is made, so that a file edited during the runs gets no credit.
    """

    def __init__(self, scenario: Scenario, whole: Scenario, title: str | None = None) -> None:
        """`scenario` is the part of `whole` that is run. A `title` asks for promptdiff's format."""
        self._title, self._as_promptdiff = title or scenario.id, bool(title)
        cases = scenario.inputs_of | {name: whole.inputs_of[name] for name in scenario.left_out}
        # Each with the name that its file gives it, since a row's own may be the row's text.
        self._cases = {name: rows[0].written_name for name, rows in cases.items()}
        self._prompts = _prompts(scenario, with_templates=not self._as_promptdiff)

    def write(self, result: BatchResult, folder: Path) -> None:
        if not self._as_promptdiff:
            # Scenarios that extend one file have the same cases.
            folder /= f"{file_name(self._title.removesuffix('.toml'))}.receipts"
        folder.mkdir(parents=True, exist_ok=True)
        ran, doubts = {case.name for case in result.cases}, result.conclusion.doubts
        left_out = [written for name, written in self._cases.items() if name not in ran]
        private = PrivateText(result.batch)
        for case in result.cases:
            mark = self._earned(result.ruling.marks[case.name], case, left_out)
            name = private.name(case.name)
            receipt = self._receipt(result.batch, name, case, mark)
            if not self._as_promptdiff:
                receipt |= {
                    "reason": mark.reason and private.text(mark.reason),
                    "cases": len(self._cases),
                }
                receipt |= metric_figures(case) | size_figures(case)
                receipt |= {"summary": private.text(case_sentence(result.batch, case))}
                own = (x for x in doubts if x.case in (None, case.name, case.design.group))
                receipt |= doubts_json([private.doubt(x) for x in own])
            text = json.dumps(receipt, indent=2)
            (folder / f"{file_name(name)}{SUFFIX}").write_text(text + "\n")

    def _earned(self, mark: Mark, case: CaseResult, left_out: list[str]) -> Mark:
        """Withholds a pass that covers only some of the cases, or that could be noise."""
        if mark.state == "pass" and left_out:
            cases = count(len(left_out), "case")
            return Mark("none", f"the batch left out {cases}, such as `{left_out[0]}`")
        if mark.state == "pass" and not (mark.beyond_noise or self._as_promptdiff):
            return Mark("none", f"noise could explain the verdict on `{case.name}`")
        return mark

    def _receipt(self, batch: Batch, name: str, case: CaseResult, mark: Mark) -> Json:
        return {
            "comparison": self._title,
            "scenario": name,
            "kind": case.design.kind,
            "command": batch.command,
            "ranAt": ended_at(batch),
            "verdict": "none" if mark.state == "unanswered" else mark.state,
            "prompts": self._prompts,
            "results": {arm_name(case, arm): arm_json(each) for arm, each in case.arms.items()},
            "samplingP": case.fisher_p,
            "batch": batch.name,
            "rule": batch.design.rule,
        }


def arm_name(case: CaseResult, arm: ArmName) -> str:
    return arm if len(case.arms) == 2 else "measured"


def arm_json(tally: Tally) -> Json:
    passes, graded = tally.count
    return {
        "passes": passes,
        "totalRuns": graded,
        "passRate": passes / graded if graded else None,
        "costUsd": float(tally.cost),
        "noSignal": tally.outcomes["no_signal"],
        "errors": tally.outcomes["error"],
    }


def ended_at(batch: Batch) -> str:
    moment = datetime.fromtimestamp(batch.ended or batch.created, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def file_name(case: str) -> str:
    """A case's name as a file's. It stays inside its folder, and no two cases share one."""
    name = re.sub(r'[\x00-\x1f%/\\:*?"<>|]', lambda found: f"%{ord(found[0]):02X}", case).encode()
    cut = name[:_NAME_BYTES].decode(errors="ignore")
    return cut if len(name) <= _NAME_BYTES else f"{cut}-{digest(case)}"


def skill_files(settings: Settings) -> list[Path]:
    """The files of an arm's skills. An installed skill brings its whole folder."""
    if not settings.installs_skills:
        return [path / "SKILL.md" if path.is_dir() else path for path in settings.skills]
    return [file for path in settings.skills for file in files_in(path)]


def template_files(scenario: Scenario, arm: ArmName) -> list[Path]:
    """The files that an arm fills the cases' values into: its `template`, and the cases' own."""
    cases = scenario.written_cases.values()
    files = (f.path for case in cases for f in prompt_files(scenario.arms[arm], case).values())
    return list(dict.fromkeys(files))


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _prompts(scenario: Scenario, *, with_templates: bool) -> Json:
    """Hashes the prompt files: the one that every arm starts with, then each arm's others."""

    def hashed(files: Iterable[Path]) -> list[Json]:
        folder, place = scenario.file.parent, scenario.in_checkout
        return [{"path": name_within(folder, place(f)), "sha256": sha256(f)} for f in files]

    def templates(name: ArmName) -> list[Path]:
        return template_files(scenario, name) if with_templates else []

    arms = {name: arm.settings for name, arm in scenario.arms.items()}
    agent = next(iter(arms.values())).system[:1]
    if any(each.system[:1] != agent for each in arms.values()):
        agent = []
    prompts: Json = {"agent": hashed(agent)[0] if agent else None}
    for name, each in arms.items():
        key = f"{name}Skills" if len(arms) == 2 else "skills"
        prompts[key] = hashed([*each.system[len(agent) :], *skill_files(each), *templates(name)])
    return prompts
