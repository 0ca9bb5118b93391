"""The files that promptdiff's flags ask for: its report, raw runs, transcripts and folders."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from workbench.common.text import shown
from workbench.engine.artifacts import Artifacts
from workbench.engine.setup import Setup
from workbench.importers.promptdiff.history import NdjsonReport
from workbench.procedures.result import BatchResult
from workbench.receipts.write import arm_name, file_name
from workbench.sandbox.workspace import copy_folder
from workbench.store import runs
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
    """Writes those files for one batch. Make it before the batch runs, and `write` after."""

    def __init__(self, to: PromptdiffExports, store: Store, setup: Setup) -> None:
        self._to, self._store, self._setup = to, store, setup
        self._history = NdjsonReport(setup.scenario, to.title)

    def write(self, result: BatchResult) -> list[str]:
        """Writes the files, and returns what to tell the user."""
        to = self._to
        if to.report_out:
            self._history.append(result, to.report_out)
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
            if to.sandboxes:
                self._keep(run, to.sandboxes / result.batch.name / name)
        if to.sandboxes and result.batch.spend.runs:
            return [f"The runs' folders are in {shown(to.sandboxes / result.batch.name)}."]
        return []

    def _raw(self, case: str, run: StoredRun) -> dict[str, Any]:
        grades = [each for each in runs.grades(self._store, run.id) if each.case == case]
        return {
            "outcome": grades[-1].outcome if grades else "error" if run.error else None,
            "output": run.reply,
            "error": run.error,
            "cut": run.cut,
            "refused": run.refused,
            "model": run.model,
            "costUsd": float(run.cost),
            "tokens": run.details.get("tokens"),
            "seconds": run.seconds,
            "checks": [asdict(check) for grade in grades[-1:] for check in grade.checks],
        }

    def _keep(self, run: StoredRun, target: Path) -> None:
        resources = self._setup.resources
        fixture = resources.slots[run.input, run.arm].request.settings.fixture
        workspace = Artifacts(self._store, resources.secrets).as_left_by(run, fixture)
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        copy_folder(workspace.folder, target)
        workspace.discard()


def stored_runs(store: Store, result: BatchResult) -> Iterator[tuple[str, str, int, StoredRun]]:
    """Each run that counts, with its case, its arm and its number from 1."""
    for case in result.cases:
        for arm in case.arms:
            counted = (run for run in result.runs.series(case.design.input, arm) if run.counts)
            for number, run in enumerate(counted, 1):
                yield case.name, arm_name(case, arm), number, runs.get(store, run.id)


def _transcript(run: StoredRun) -> list[dict[str, Any]]:
    return [
        {"type": "system", "text": run.request["system"]},
        *({"type": turn["role"], "text": turn["content"]} for turn in run.request["turns"]),
        *run.details.get("transcript", ()),
        {"type": "reply", "text": run.reply},
    ]


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text + "\n")
