"""Measures a run for a case with a `metric`, and refuses a metric that cannot be measured."""

from dataclasses import replace

from workbench.common.errors import SetupError
from workbench.evidence.design import Metric
from workbench.runners.base import Runner
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.model import Request
from workbench.store import ledger, runs
from workbench.store.database import Store
from workbench.store.runs import Check, Grade


def refuse_unmeasurable(metric: Metric, runner: Runner, request: Request) -> None:
    """Raises SetupError if this runner can never report the metric."""
    name = request.settings.runner
    if metric == "output_tokens" and not runner.counts_tokens:
        raise SetupError(f'the {name} runner counts no tokens. Use metric = "length".')
    if metric == "steps" and not runner.has_steps:
        raise SetupError(f"the {name} runner counts no steps without a [gateway]. Add one.")
    if metric == "steps" and not (runner.runs_program or runner.makes_steps(request)):
        raise SetupError("every run is one step. Add a [[tool]], or use another `metric`.")


def measured(store: Store, run: int, reply: str, metric: Metric, grade: Grade) -> Grade:
    """The grade with the metric's value. A run whose value is unknown gives no signal."""
    if any(check.outcome in ("no_signal", "error") for check in grade.checks):
        return grade
    if metric == "score":
        return replace(grade, value=grade.mean_score)
    if (value := _value(store, run, reply, metric)) is None:
        check = Check(metric, "no_signal", f"The run did not report its {METRICS[metric].noun}.")
    else:
        check = Check(metric, "pass", METRICS[metric].written(value))
    return replace(grade, checks=[*grade.checks, check], value=value)


def _value(store: Store, run: int, reply: str, metric: Metric) -> float | None:
    if metric == "length":
        return len(reply.strip())
    stored = runs.get(store, run)
    if metric == "cost":
        bill = ledger.bill_for_reply(store, stored.origin or run)
        return None if bill is None else float(bill)
    values: dict[Metric, float | None] = {
        "seconds": stored.seconds,
        "output_tokens": stored.details.get("tokens", {}).get("output") or None,
        "steps": stored.details.get("steps"),
    }
    return values[metric]
