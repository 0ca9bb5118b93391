"""What `blame` does before its search and after it."""

import os
from pathlib import Path
from typing import Any

from workbench.cli.output import say
from workbench.common.errors import InputError
from workbench.common.text import explained, shown
from workbench.engine.blame import setup_to_blame
from workbench.engine.culprit import add_culprit
from workbench.engine.job import Job
from workbench.engine.setup import Options, Setup
from workbench.procedures.gate.git import Repository
from workbench.procedures.gate.scenarios import gate_scenario
from workbench.report.blame import Findings, save_prompt
from workbench.report.result import BatchResult
from workbench.scenario.load import load_scenario
from workbench.store import batches


def source_of(
    file: Path, base: str | None, head: str | None, save: Path | None, add: bool
) -> dict[str, Any]:
    """What `resume` needs to build the same scenario, and to keep the answer as was asked."""
    if save and (os.path.lexists(save) or not os.access(save.parent, os.W_OK)):
        why = "already exists" if os.path.lexists(save) else "is in no folder that can be written"
        raise InputError(f"{shown(save)} {why}. Give `--save` the name of a new file.")
    if add and file.suffix != ".toml":
        raise InputError(f"{shown(file)}: `--add` needs a TOML scenario. Use `--save` instead.")
    if head and not base:
        raise InputError("`--head` needs `--base`. Give both, or neither.")
    source: dict[str, Any] = {"blame": {"save": save and str(save.absolute()), "add": add}}
    if base:
        repository = Repository.holding(file)
        start, end = repository.merge_base(base, head or "HEAD"), head and repository.commit(head)
        source["gate"] = {"base": start, "head": end, "batches": 1}
    return source


def setup_from(file: Path, case: str | None, options: Options) -> Setup:
    gate = options.source.get("gate")
    scenario = gate_scenario(file, gate["base"], gate["head"]) if gate else load_scenario(file)
    return setup_to_blame(scenario, case, options)


def keep_answer(job: Job, result: BatchResult) -> BatchResult:
    """The answer is paid for, so a file that cannot be written does not hide it."""
    asked, found = job.setup.options.source["blame"], Findings.of(result.batch)
    if not found.confirmed:
        return result
    try:
        if asked["add"]:
            add_culprit(job.store, result.batch, job.setup)
        if asked["save"]:
            say(f"Saved the smallest prompt as {shown(save_prompt(found, Path(asked['save'])))}.")
    except (InputError, OSError) as error:
        stored = result.batch.result
        stored.warnings.append(f"The answer is stored, but not kept as asked: {explained(error)}")
        batches.update(job.store, job.batch.id, result=stored)
        say(f"Warning: {stored.warnings[-1]}")
    return BatchResult(batches.get(job.store, job.batch.id), [])
