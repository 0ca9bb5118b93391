"""Finds stored baseline replies that were picked by their outcome, against an arm that is run.

Asking again mends some failures and breaks some passes, whatever the arms differ in.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NoReturn

from workbench.common.doubts import Doubt
from workbench.engine.setup import Setup
from workbench.evidence.design import CaseDesign
from workbench.graders.base import Output
from workbench.graders.case import check_all
from workbench.sandbox.workspace import Workspace
from workbench.scenario.model import STORED_REPLY
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import StoredResult
from workbench.store.grades import worst_outcome

_AS_IF_ALL_FAIL, _AS_IF_ALL_PASS = 0.2, 0.95  # Pass rates.
_ROWS_GRADED = 200
_RUN_IT_LIVE = "Run the baseline live, with the model and prompt that gave those replies."


async def before(setup: Setup) -> Doubt | None:
    """The doubt on a test's target that could never be `better`, if its rules can tell for free."""
    for case in _cases(setup) if setup.design.settles_claim else ():
        if case.kind == "target" and (void := _on_a_gain(case, await _rate_by_rules(setup, case))):
            return void
    return None


async def after(setup: Setup, batch_runs: BatchRuns, result: StoredResult) -> list[Doubt]:
    """Voids a gain over replies that nearly all fail, and qualifies a loss to ones that pass."""
    found = []
    for case in _cases(setup):
        verdict = decision.verdict if (decision := result.decisions.get(case.name)) else None
        if verdict not in ("better", "worse") and not result.broad_drop:
            continue
        # An early verdict has seen only a few rows, which may all have failed by chance.
        if (rate := await _rate_by_rules(setup, case)) is None:
            passes, graded = batch_runs.tally(case, setup.design.arms[0]).count
            rate = passes / graded if graded else None
        if verdict == "better":
            found.append(_on_a_gain(case, rate))
        elif rate is not None and rate >= _AS_IF_ALL_PASS:
            said = (
                f"Nearly all the baseline's stored replies pass `{case.name}`. If they were picked "
                f"for passing, any new run looks worse, even with no change. {_RUN_IT_LIVE}"
            )
            found.append(Doubt("stored_passes", said, case=case.name))
    return list(filter(None, found))


def _on_a_gain(case: CaseDesign, rate: float | None) -> Doubt | None:
    if rate is None or rate > _AS_IF_ALL_FAIL or case.metric not in (None, "score"):
        return None
    said = (
        f"Nearly all the baseline's stored replies fail `{case.name}`, as logged failures do, so "
        f"any new run looks better, even with no change. {_RUN_IT_LIVE}"
    )
    return Doubt("stored_failures", said, voids=True, case=case.name)


def _cases(setup: Setup) -> Sequence[CaseDesign]:
    """The batch's cases, if it compares a stored baseline with an arm that is run."""
    are_stored = [bool(setup.scenario.arms[arm].replies) for arm in setup.design.contrast or ()]
    return setup.design.cases if are_stored == [True, False] else ()


async def _rate_by_rules(setup: Setup, case: CaseDesign) -> float | None:
    """The pass rate of stored replies from all over the file. None if more than rules grade it."""
    rows, outcomes = setup.scenario.inputs_of[case.name], Counter[str]()
    if rows[0].artifact or any(x.asks_model or x.runs_program for x in rows[0].graders):
        return None
    graded = min(len(rows), _ROWS_GRADED)
    for row in (rows[n * len(rows) // graded] for n in range(graded)):
        request = setup.scenario.request(setup.design.arms[0], row)
        reply, values = request.vars[STORED_REPLY], row.values(request.settings)
        output = Output(reply, request.turns, values, Workspace(), _unseen, _never_asked)
        checks = await check_all(setup.resources.graders(row), output, row, [], lambda _: _unseen)
        outcomes[worst_outcome("graded", (check.outcome for check in checks))] += 1
    counted = outcomes["pass"] + outcomes["fail"]
    return outcomes["pass"] / counted if counted else None


def _unseen(text: str) -> None:
    """Drops what a grader prints."""


def _never_asked(*question: object) -> NoReturn:
    raise AssertionError("A rule asks no model.")
