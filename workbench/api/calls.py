"""The two functions. Each starts a batch as a command would, but writes in no notebook."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeAlias

from workbench.api.functions import Functions, name_of
from workbench.api.keys import Keys, ScenarioKeys, calls_folder
from workbench.api.result import Result, result_of
from workbench.common.errors import InputError
from workbench.common.places import root_for
from workbench.common.validation import checked
from workbench.engine.budget import investigation_cap
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.investigation.running.carry_out import Job, Watcher, carry_out
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.orders import set_up_in_turn
from workbench.investigation.running.pending import NewBatch
from workbench.notebook import file as notebook
from workbench.procedures.base import Procedure
from workbench.procedures.compare import Compare
from workbench.procedures.measure import Measure
from workbench.procedures.presenting.breakdown import USUAL_ROWS
from workbench.procedures.table import presenter_of
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Flags, Scenario
from workbench.scenario.schema import Experiment
from workbench.store.database import Store

File: TypeAlias = str | os.PathLike[str]
GivenArm: TypeAlias = Callable[..., object] | Mapping[str, Any]
GivenGrader: TypeAlias = Callable[[Any], object] | Mapping[str, Any]
GivenRows: TypeAlias = File | Iterable[Mapping[str, Any]]

_BESIDE_A_FILE = ("budget_usd", "runs", "concurrency", "rule")


def measure(
    arm: GivenArm | File,
    /,
    *,
    dataset: GivenRows | None = None,
    prompt: str | None = None,
    graders: Sequence[GivenGrader] | None = None,
    min_pass: float | None = None,
    runs: int | None = None,
    max_run_usd: float | Decimal | None = None,
    budget_usd: float | Decimal | None = None,
    **keys: object,
) -> Result:
    """Measures how often an arm passes. With `min_pass`, it stops as soon as it has a verdict.

    The arm is a function, a dict of arm keys, or a scenario file. The other arguments are the keys
    of a scenario and of its case, and `budget_usd` caps this call, within any cap of the
    investigation. Raises InputError.
    """
    keys |= {"dataset": dataset, "prompt": prompt, "graders": graders, "min_pass": min_pass}
    keys |= {"runs": runs, "max_run_usd": max_run_usd, "budget_usd": budget_usd}
    return _call(Measure(), [arm], keys)


def compare(
    baseline: GivenArm | File,
    proposed: GivenArm | None = None,
    /,
    *,
    dataset: GivenRows | None = None,
    prompt: str | None = None,
    graders: Sequence[GivenGrader] | None = None,
    runs: int | None = None,
    max_run_usd: float | Decimal | None = None,
    budget_usd: float | Decimal | None = None,
    **keys: object,
) -> Result:
    """Compares two arms, or those of a scenario file. The arguments are as for `measure`.

    It passes if the proposed arm is no worse, or with `kind="target"` if it is better.
    """
    keys |= {"dataset": dataset, "prompt": prompt, "graders": graders}
    keys |= {"runs": runs, "max_run_usd": max_run_usd, "budget_usd": budget_usd}
    arms: list[object] = [baseline] if proposed is None else [baseline, proposed]
    if proposed is None and not isinstance(baseline, str | os.PathLike):
        raise InputError("`compare` takes two arms, or a scenario file. Add the proposed arm.")
    return _call(Compare(), arms, keys)


def _call(procedure: Procedure, arms: list[object], given: Keys) -> Result:
    given = {key: value for key, value in given.items() if value is not None}
    if len(arms) == 1 and isinstance(arms[0], str | os.PathLike):
        return _run(_of_a_file(procedure, Path(arms[0]), given))
    root = root_for(Path.cwd())
    functions = Functions(lambda: calls_folder(root), can_fork=not given.get("isolate"))
    try:
        named = dict(zip(("baseline", "proposed"), arms, strict=False))
        keys = ScenarioKeys(root, functions).of(named, given)
        flags = Flags(keys, True, ".toml", list(map(str, functions.files)))
        title = f"{procedure.command}({', '.join(_titles(arms))})"
        scenario = load_scenario(Path.cwd() / title, flags)
        cases = [given, *given.get("case", ())]
        datasets = [case.get(key) for case in cases for key in ("dataset", "cases_file")]
        scenario = functions.with_their_texts(scenario, datasets)
        pending = _with_its_own_budget(procedure, scenario, Options(flags=flags))
        with functions.served(scenario):
            return _run(pending)
    finally:
        functions.discard()


def _titles(arms: list[object]) -> list[str]:
    """Each arm's function by name, and by its module too if only that tells two apart."""
    functions = [arm.get("function") if isinstance(arm, Mapping) else arm for arm in arms]
    names = [name_of(each).removesuffix("_") if callable(each) else "…" for each in functions]
    modules = [getattr(each, "__module__", "") for each in functions]
    if len(set(names)) == 1 < len(set(modules)):
        return [f"{module}:{name}" for module, name in zip(modules, names, strict=True)]
    return names


def _of_a_file(procedure: Procedure, file: Path, given: Keys) -> NewBatch:
    """A batch of a scenario file.

    With no `budget_usd` of its own, it spends from the file's cap, as a command does.
    """
    if others := given.keys() - set(_BESIDE_A_FILE):
        raise InputError(f"`{min(others)}` cannot be given beside a scenario. Put it in {file}.")
    asked, scenario = checked(Experiment, given, file), load_scenario(file)
    cap = None if asked.budget_usd is None else str(asked.budget_usd)
    options = Options(asked.runs, [], given.get("concurrency"), given.get("rule"), cap)
    experiment = scenario.experiment
    caps = [experiment.budget_usd, experiment.budget_runs]
    caps.append(investigation_cap(notebook.read(scenario.root)).usd)
    if cap is None and any(each is not None for each in caps):
        procedure = procedure.suited_to(scenario)
        return NewBatch(procedure, set_up_in_turn(procedure, scenario, options), Exports())
    scenario = replace(scenario, capped_per_batch=scenario.capped_per_batch or cap is not None)
    return _with_its_own_budget(procedure, scenario, options)


def _with_its_own_budget(procedure: Procedure, scenario: Scenario, options: Options) -> NewBatch:
    """A batch that has all of its `budget_usd`, however often the same call was made before."""
    procedure = procedure.suited_to(scenario)
    setup = Setup.of(procedure.specify(scenario, options), own_budget=True)
    return NewBatch(procedure, setup, Exports())


class _Stopper(Watcher):
    """Stops the batch once the caller has been interrupted."""

    is_asked = False

    def progress(self, jobs: Sequence[Job]) -> None:
        for job in jobs if self.is_asked else ():
            job.stop()


def _run(pending: NewBatch) -> Result:
    """Runs it in a thread, since the caller's may have an event loop, as a notebook's has."""
    stopper = _Stopper()

    def run() -> Result:
        (result,) = carry_out([pending], stopper, records=False)
        with closing(Store(pending.setup.scenario.root, create=False)) as store:
            return result_of(presenter_of(result, store, USUAL_ROWS))

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        finally:
            stopper.is_asked = True
