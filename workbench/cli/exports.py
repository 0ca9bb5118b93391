"""The files that `--receipts` and promptdiff's flags ask for. The store keeps the runs."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from workbench.cli.output import say
from workbench.common.errors import InputError, LateError
from workbench.common.text import shown
from workbench.engine.artifacts import Artifacts
from workbench.engine.job import Job
from workbench.importers.promptdiff.history import History
from workbench.report.receipts import Receipts, arm_name, file_name
from workbench.report.result import BatchResult
from workbench.sandbox.workspace import copy_folder
from workbench.store import runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.database import Store
from workbench.store.runs import StoredRun

EXPORTS = ("receipts", "report_out", "raw_out", "transcript_out")


def refuse_unwritable(exports: Mapping[str, Path]) -> None:
    for name, path in exports.items():
        there = next(each for each in (path, *path.parents) if each.exists())
        is_the_report = name == "report_out" and there == path
        if not (os.access(there, os.W_OK) and (there.is_dir() or is_the_report)):
            raise InputError(
                f"{shown(path)} cannot be written, because {shown(there)} is read-only or is a "
                "file. Choose another place."
            )


class Exports:
    """Make it before the job runs, and `write` after. A resumed batch writes them again."""

    def __init__(self, job: Job) -> None:
        source, scenario = job.setup.options.source, job.setup.scenario
        self._job = job
        self._to = {name: Path(target) for name, target in source.get("exports", {}).items()}
        if self._to:
            self._receipts = Receipts(scenario, source.get("title"))
            self._history = History(scenario, source.get("title"))

    def write(self, result: BatchResult) -> None:
        try:
            if folder := self._to.get("receipts"):
                self._receipts.write(result, folder)
            if file := self._to.get("report_out"):
                self._history.append(result, file)
            if self._to.keys() - {"receipts", "report_out"}:
                self._write_runs(result)
        except OSError as failure:
            raise LateError(
                f"A result cannot be written: {failure}. The runs are stored: mend that, then "
                f"`workbench resume {result.batch.name}` writes it."
            ) from None

    def _write_runs(self, result: BatchResult) -> None:
        for case, arm, number, run in stored_runs(self._job.store, result):
            name = f"{file_name(case)}_{arm}_{number}"
            if folder := self._to.get("raw_out"):
                raw = {"scenario": case, "arm": arm, "run": number, **self._raw(case, run)}
                _write(folder / f"{name}.json", json.dumps(raw, indent=2))
            if folder := self._to.get("transcript_out"):
                _write(folder / f"{name}.jsonl", "\n".join(map(json.dumps, _transcript(run))))
            if folder := self._to.get("sandboxes"):
                self._keep(run, folder / result.batch.name / name)
        if (folder := self._to.get("sandboxes")) and result.batch.spend.runs:
            say(f"The runs' folders are in {shown(folder / result.batch.name)}.")

    def _raw(self, case: str, run: StoredRun) -> dict[str, Any]:
        grades = [each for each in runs.grades(self._job.store, run.id) if each.case == case]
        return {
            "outcome": grades[-1].outcome if grades else "error" if run.error else None,
            "output": run.reply,
            "error": run.error,
            "cut": run.cut,
            "model": run.model,
            "costUsd": float(run.cost),
            "tokens": run.details.get("tokens"),
            "seconds": run.seconds,
            "checks": [asdict(check) for grade in grades[-1:] for check in grade.checks],
        }

    def _keep(self, run: StoredRun, target: Path) -> None:
        job = self._job
        fixture = job.setup.slots[run.input, run.arm].request.settings.fixture
        workspace = Artifacts(job.store, job.setup.secrets).as_left_by(run, fixture)
        shutil.rmtree(target, ignore_errors=True)
        target.mkdir(parents=True)
        copy_folder(workspace.folder, target)
        workspace.discard()


def stored_runs(store: Store, result: BatchResult) -> Iterator[tuple[str, str, int, StoredRun]]:
    """Each run that counts, with its case, its arm and its number from 1."""
    stored = BatchRuns(result.batch.id)
    stored.refresh(store)
    for case in result.cases:
        for arm in case.arms:
            counted = (run for run in stored.series(case.design.input, arm) if run.counts)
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
