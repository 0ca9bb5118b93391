"""What a verdict must also show by default, where the usual margins alone would mislead."""

import math
from collections import Counter
from dataclasses import replace

from workbench.evidence.design import CaseDesign, Design
from workbench.scenario.model import Case, Scenario

# The drop in passes to rule out unless `max_drop` is written, and the most pairs that may take.
MEAN_DROP, GUARD_PAIRS = 0.15, 400
# With fewer pairs, a dear run that comes one time in twenty will often not have come yet.
PAIRS_FOR_TOTALS = 60


def with_safeguards(scenario: Scenario, design: Design, runs: int | None) -> Design:
    """The design with each case's safeguards. `runs` is None unless the user has set it."""
    if design.fixed_size or not design.contrast:
        return design
    written = scenario.written_cases
    rows_in = Counter(case.group for case in design.cases)
    inputs = len({x.input for x in design.cases if _joins_guards(scenario, design, x)})

    def safeguarded(case: CaseDesign) -> CaseDesign:
        as_written = written[case.group or case.name]
        if case.metric:
            sharing = rows_in[case.group] if case.group else 1
            case = _with_totals(case, sharing, runs)
            return _guarded_by_graders(scenario, case, as_written)
        if _joins_guards(scenario, design, case):
            most = math.ceil(GUARD_PAIRS / inputs)
            return replace(case, drop_in_passes=MEAN_DROP, guard_pairs=most)
        at_default = not (case.defect_rate or _is_written(scenario, as_written, "min_effect"))
        return replace(case, rules_out_halving=case.kind == "target" and at_default)

    cases, groups = (tuple(map(safeguarded, each)) for each in (design.cases, design.groups))
    return replace(design, cases=cases, groups=groups)


def _is_written(scenario: Scenario, case: Case, key: str) -> bool:
    return bool(getattr(case, key)) or key in scenario.experiment.model_fields_set


def _joins_guards(scenario: Scenario, design: Design, case: CaseDesign) -> bool:
    """Whether it is a regression case on one input, with a default margin that is too wide."""
    if case.kind != "regression" or case.bets or not design.has_verdict(case):
        return False
    written = _is_written(scenario, scenario.written_cases[case.group or case.name], "max_drop")
    return not written and design.for_case(case).max_drop > MEAN_DROP


def _with_totals(case: CaseDesign, sharing: int, runs: int | None) -> CaseDesign:
    """Gives a case on cost or time the pairs that it needs before its totals can be compared.

    The rows of a `cases_file` share those pairs among them, and need no warming up each.
    """
    if case.metric not in ("cost", "seconds"):
        return case
    least = math.ceil(PAIRS_FOR_TOTALS / sharing)
    if runs and not case.rows:
        least = min(least, runs)
    return replace(case, least_pairs=least, warms_up=sharing == 1)


def _guarded_by_graders(scenario: Scenario, case: CaseDesign, as_written: Case) -> CaseDesign:
    """Makes a case with a metric also rule out a drop in passes.

    A saving is worth nothing if the replies stop passing. A score needs no such guard, since the
    graders give it.
    """
    if not as_written.graders or case.metric == "score":
        return case
    # The `max_drop` of a regression case is about its metric.
    own = case.kind != "regression" and _is_written(scenario, as_written, "max_drop")
    drop = (as_written.max_drop or scenario.experiment.max_drop) if own else MEAN_DROP
    return replace(case, drop_in_passes=drop, guard_pairs=0 if case.rows else GUARD_PAIRS)
