"""What the `workbench promptdiff` commands do. `given` is a command's flags, by name."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.cli import experiments
from workbench.cli.output import print_json, say, warn
from workbench.cli.results import show_results
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit, InputError
from workbench.common.places import root_for
from workbench.common.text import printable, shown
from workbench.importers.promptdiff.exports import PromptdiffExports, stored_runs
from workbench.importers.promptdiff.graders import NOT_INSTALLED
from workbench.importers.promptdiff.load import Promptdiff
from workbench.importers.promptdiff.schema import Sandbox
from workbench.investigation.actions import parse_usd
from workbench.investigation.running.exports import Exports, writable
from workbench.investigation.running.orders import RunFile
from workbench.investigation.running.pending import Pending
from workbench.procedures.base import Procedure
from workbench.procedures.calibrate import Calibrate
from workbench.procedures.compare import Compare
from workbench.procedures.measure import Measure
from workbench.procedures.presenting.breakdown import USUAL_ROWS
from workbench.procedures.result import BatchResult
from workbench.procedures.table import presenter_of
from workbench.scenario.model import Flags
from workbench.store.database import Store

Given = Mapping[str, Any]

# The key of a scenario that each flag replaces.
_KEYS = {
    "agent": "agent",
    "model": "model",
    "runner": "runner",
    "base_url": "baseUrl",
    "mode": "mode",
    "tools": "tools",
    "delivery": "delivery",
    "add_dir": "addDirs",
    "timeout_ms": "timeoutMs",
    "max_turns": "maxTurns",
    "prompt": "prompt",
    "prompt_file": "promptFile",
    "image": "images",
    "seed": "sandbox.seed",
    "sandbox": "sandbox.root",
    "keep_sandbox": "sandbox.keep",
    "skill": "baseline.skills",
    "baseline": "baseline.skills",
    "baseline_model": "baseline.model",
    "baseline_runner": "baseline.runner",
    "proposed": "proposed.skills",
    "proposed_model": "proposed.model",
    "proposed_runner": "proposed.runner",
}
_HANDED_OVER = "WORKBENCH_IN_PROMPTDIFF_GRADE"
_NOT_FOUND = 127


def compare(given: Given) -> Exit:
    if given["report"] and not given["report_out"]:
        raise InputError("`--report ndjson` needs a file. Add `--report-out FILE`.")
    if given["cache_dir"]:
        note = "`--cache-dir` is not used: `--cache` finds the baseline's runs in .workbench/."
        warn(note, given["quiet"])
    path, keys = given["scenario"], _as_keys(given)
    file = Promptdiff(path, Flags(keys)).file
    if not file.proposed and file.proposed_skills is None and file.skills is None:
        raise InputError(
            f"{shown(path)} has no proposed arm. Add `proposedSkills` or `--proposed`, or use "
            "`measure`.",
            file=path,
        )
    return _show_run(Compare(), path, Flags({"proposed": {}} | keys), given)


def measure(given: Given) -> Exit:
    return _show_run(Measure(), given["scenario"], Flags(_as_keys(given)), given)


def run_once(given: Given) -> Exit:
    if (given["prompt"] is None) == (given["prompt_file"] is None):
        raise InputError("Give either `--prompt TEXT` or `--prompt-file FILE`.")
    flags = Flags(_as_keys(given) | {"runs": 1, "name": "run"}, without_file=True)
    _, result = _run(Measure(), Path.cwd() / "promptdiff run", flags, given)
    with closing(Store(root_for(Path.cwd()))) as store:
        runs = [run for *_, run in stored_runs(store, result)]
        found = presenter_of(result, store).json()
    reply = runs[-1].reply if runs else ""
    if given["as_json"]:
        print_json({**found, "reply": reply})
    elif reply:
        print(printable(reply) if sys.stdout.isatty() else reply)
    if runs and runs[-1].refused and not given["quiet"]:
        say("The provider marked this reply as a refusal.")
    if result.exit or not reply.strip():
        is_empty = result.batch.ran_to_its_end and not reply.strip() and not runs[-1].error
        say("The reply is empty." if is_empty else result.batch.result.why_stopped)
        return result.exit or Exit.NO_ANSWER
    if not given["quiet"]:
        say(f"{result.batch.name}: {result.batch.spend}{', cut short' if runs[-1].cut else ''}")
    return Exit.DONE


def calibrate(given: Given) -> Exit:
    keys = _as_keys(given)
    judge = {"type": "judge", "rubric": str(given["rubric"])}
    judge |= {key: keys[key] for key in ("model", "runner", "baseUrl") if key in keys}
    # The judge sees this prompt beside any example that has no input of its own.
    flags = Flags(keys | {"prompt": "(not given)", "grader": judge}, without_file=True)
    return _show_run(Calibrate(judges_only=True), Path.cwd() / "promptdiff calibrate", flags, given)


def grade(file: Path, name: str) -> int:
    # The `promptdiff` on PATH may be a script that calls us.
    if shutil.which("promptdiff") and _HANDED_OVER not in os.environ:
        argv = ["promptdiff", "grade", "--file", str(file), "--name", name]
        code = subprocess.call(argv, env={**os.environ, _HANDED_OVER: "1"})
        return code if code >= 0 else 128 - code  # As a shell reports death by a signal.
    say(f"Error: {NOT_INSTALLED}")
    # From a grader, exit 2 would count as a failed run.
    return _NOT_FOUND if "PROMPTDIFF_OUTPUT_FILE" in os.environ else Exit.BAD_INPUT


def _run(
    procedure: Procedure, path: Path, flags: Flags, given: Given
) -> tuple[Pending, BatchResult]:
    file = Promptdiff(path, flags).file
    sandbox = file.sandbox or Sandbox()
    theirs = PromptdiffExports(
        file.name or path.stem,
        writable(given.get("report_out"), is_file=True),
        writable(given.get("raw_out")),
        writable(given.get("transcript_out")),
        writable(path.parent / sandbox.root) if sandbox.keep else None,
    )
    options = experiments.options(
        given.get("runs"),
        list(given.get("cases") or ()),
        given.get("concurrency"),
        given.get("rule"),
        given["budget_usd"],
        given.get("cache", False),
        fast=given.get("fast", False),
    )
    exports = Exports(writable(given.get("receipts")), theirs)
    order = RunFile(procedure, path, replace(options, flags=flags), exports)
    pending = order.prepare()
    return pending[0], run_watched(pending, given["quiet"])[0]


def _show_run(procedure: Procedure, path: Path, flags: Flags, given: Given) -> Exit:
    ran, result = _run(procedure, path, flags, given)
    return show_results(ran, [result], USUAL_ROWS, given["as_json"], given["quiet"])


def _as_keys(given: Given) -> dict[str, Any]:
    """The flags in the shape of a scenario file, which is how `resume` finds them."""
    keys: dict[str, Any] = {}
    for flag, place in _KEYS.items():
        if (value := given.get(flag)) not in (None, False, (), []):
            table, _, key = place.rpartition(".")
            holder = keys.setdefault(table, {}) if table else keys
            holder[key] = list(value) if isinstance(value, tuple) else value
    if given["max_budget_usd"] is not None:
        keys["maxBudgetUsd"] = float(parse_usd(given["max_budget_usd"]))
    if price := given.get("price"):
        input_, output = (
            float(parse_usd(each)) for each in _halves(price, ",", "--price 0.15,0.60")
        )
        keys["pricing"] = {given["model"]: {"input": input_, "output": output}}
    if pairs := given.get("var"):
        keys["render"] = {"vars": dict(_halves(each, "=", "--var name=value") for each in pairs)}
    return keys


def _halves(text: str, between: str, example: str) -> tuple[str, str]:
    first, found, second = text.partition(between)
    if not (first and found):
        raise InputError(f"`{text}` needs two parts. Write it like `{example}`.")
    return first, second
