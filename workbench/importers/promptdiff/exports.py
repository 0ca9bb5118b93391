"""The files that promptdiff's flags ask for: its report, raw runs, transcripts and folders."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from workbench.common.text import append_lines, shown, words
from workbench.engine.artifacts import Artifacts
from workbench.engine.setup import Setup
from workbench.evidence.design import ArmName
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult
from workbench.procedures.sentences import EXPLORATORY, case_sentence
from workbench.receipts.write import (
    Json,
    arm_json,
    arm_name,
    ended_at,
    file_name,
    sha256,
    skill_files,
)
from workbench.sandbox.workspace import copy_folder
from workbench.scenario.model import Case
from workbench.store import grades, runs
from workbench.store.database import Store
from workbench.store.runs import StoredRun


@dataclass(frozen=True)
class PromptdiffExports:
    """Where promptdiff's flags ask for files. The `title` names the comparison in them."""

    title: str
    report_out: Path | None = None
    raw_out: Path | None = None
    transcript_out: Path | None = None
    sandboxes: Path | None = None


class PromptdiffWriter:
    """Writes those files for one batch. Make it before the runs, as it hashes the skills then."""

    def __init__(self, to: PromptdiffExports, store: Store, setup: Setup) -> None:
        self._to, self._store, self._setup = to, store, setup
        self._scenario = setup.scenario
        self._cases = {case.name: case for case in setup.scenario.cases}
        self._installed = {
            name: "".join(map(sha256, skill_files(arm.settings)))
            for name, arm in setup.scenario.arms.items()
            if arm.settings.installs_skills
        }

    def write(self, result: BatchResult) -> list[str]:
        """Writes the files, and returns what to tell the user."""
        to = self._to
        if to.report_out:
            self._append_to_report(result, to.report_out)
        if not (to.raw_out or to.transcript_out or to.sandboxes):
            return []
        for case, arm, number, run in stored_runs(self._store, result):
            name = f"{file_name(case)}_{arm}_{number}"
            if to.raw_out:
                raw = {"scenario": case, "arm": arm, "run": number, **self._raw(case, run)}
                # Here promptdiff calls the only arm after its command.
                raw_name = f"{file_name(case)}_{arm.replace('measured', 'measure')}_{number}"
                _write(to.raw_out / f"{raw_name}.json", json.dumps(raw, indent=2))
            if to.transcript_out:
                lines = map(json.dumps, _transcript(run))
                _write(to.transcript_out / f"{name}.jsonl", "\n".join(lines))
            if to.sandboxes and not run.text_withheld:
                self._keep(run, to.sandboxes / result.batch.name / name)
        if to.sandboxes and result.batch.spend.runs:
            return [f"The runs' folders are in {shown(to.sandboxes / result.batch.name)}."]
        return []

    def _raw(self, case: str, run: StoredRun) -> Json:
        own = [each for each in grades.of_run(self._store, run.id) if each.case == case]
        return {
            "outcome": own[-1].outcome if own else "error" if run.error else None,
            "output": run.reply,
            "error": run.error,
            "cut": run.cut,
            "refused": run.refused,
            "model": run.model,
            "costUsd": float(run.cost),
            "tokens": run.details.get("tokens"),
            "seconds": run.seconds,
            "checks": [asdict(check) for grade in own[-1:] for check in grade.checks],
        }

    def _keep(self, run: StoredRun, target: Path) -> None:
        resources = self._setup.resources
        fixture = resources.slots[run.input, run.arm].request.settings.fixture
        workspace = Artifacts(self._store, resources.secrets).as_left_by(run, fixture)
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        copy_folder(workspace.folder, target)
        workspace.discard()

    def _append_to_report(self, result: BatchResult, file: Path) -> None:
        """The NDJSON report is a history of comparisons, with a line per case."""
        lines = "".join(json.dumps(self._line(result, case)) + "\n" for case in result.cases)
        file.parent.mkdir(parents=True, exist_ok=True)
        append_lines(file, lines.encode())

    def _line(self, result: BatchResult, case: CaseResult) -> Json:
        batch = result.batch
        arms = {arm: arm_json(case.arms[arm]) | self._model(arm) for arm in case.arms}
        before, after = (each["passRate"] for each in arms.values())
        faults = _faults(result, case)
        return {
            "ts": ended_at(batch),
            "comparison": self._to.title or self._scenario.id,
            "scenario": case.name,
            "kind": case.design.kind,
            **{str(arm): each for arm, each in arms.items()},
            "deltaPassRate": None if None in (before, after) else round(after - before, 10),
            "samplingP": case.fisher_p,
            "failedAssertions": faults,
            "passed": not faults,
            "promptSha256": {arm: self._prompt(arm, self._cases[case.name]) for arm in arms},
            "batch": batch.name,
        }

    def _model(self, arm: ArmName) -> Json:
        settings = self._scenario.arms[arm].settings
        runner = "claude-p" if settings.runner == "claude" else settings.runner
        return {"model": settings.model, "runner": runner}

    def _prompt(self, arm: ArmName, case: Case) -> str:
        sent = self._scenario.request(arm, case).system + self._installed.get(arm, "")
        return hashlib.sha256(sent.encode()).hexdigest()


def stored_runs(store: Store, result: BatchResult) -> Iterator[tuple[str, str, int, StoredRun]]:
    """Each run that counts, with its case, its arm and its number from 1."""
    for case in result.cases:
        for arm in case.arms:
            counted = (run for run in result.runs.series(case.design, arm) if run.counts)
            for number, run in enumerate(counted, 1):
                yield case.name, arm_name(case, arm), number, runs.get(store, run.id)


def _transcript(run: StoredRun) -> list[Json]:
    return [
        {"type": "system", "text": run.request["system"]},
        *({"type": turn["role"], "text": turn["content"]} for turn in run.request["turns"]),
        *run.details.get("transcript", ()),
        {"type": "reply", "text": run.reply},
    ]


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text + "\n")


def _faults(result: BatchResult, case: CaseResult) -> list[str]:
    """Why the case did not pass. Having no answer is not passing."""
    informs = case.design.kind == "compare" and case.decision.verdict
    if informs or result.ruling.marks[case.name].state == "pass":
        return []
    if case.verdict in ("better", "held"):
        return [EXPLORATORY]
    return [f"{words(case.verdict or 'unclear')}: {case_sentence(result.batch, case)}"]
