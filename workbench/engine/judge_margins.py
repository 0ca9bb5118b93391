"""Narrows a design's margins by as much as its judges' mistakes shrink a real difference."""

import math
from collections import defaultdict
from dataclasses import replace

from workbench.evidence.design import CaseDesign, Design
from workbench.graders.judge_record import sharpness_of
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Scenario


def with_judges_margins(design: Design, scenario: Scenario) -> Design:
    """The design, with the margins of each judged case narrowed."""
    if not (design.gives_verdicts and (sharpness := sharpness_by_case(scenario))):
        return design

    def as_judged(case: CaseDesign) -> CaseDesign:
        return narrowed(design, case, sharpness.get(case.group or case.name, 1))

    cases, groups = tuple(map(as_judged, design.cases)), tuple(map(as_judged, design.groups))
    return replace(design, cases=cases, groups=groups)


def sharpness_by_case(scenario: Scenario) -> dict[str, float]:
    """For each written case that has judges, the share of a real difference that they show."""
    judges: dict[str, dict[int, GraderSpec]] = defaultdict(dict)
    for case in scenario.cases:
        for spec in (spec for spec in case.graders if spec.asks_model):
            judges[case.written_name][id(spec)] = spec
    return {name: math.prod(map(sharpness_of, each.values())) for name, each in judges.items()}


def narrowed(design: Design, case: CaseDesign, sharpness: float) -> CaseDesign:
    """The case, if its graders show only this share of a real difference in passes or scores."""
    if sharpness == 1:
        return case
    if case.drop_in_passes:
        case = replace(case, drop_in_passes=round(case.drop_in_passes * sharpness, 6))
    if case.metric not in (None, "score"):
        return case
    effect = round((case.effect or design.effect(case.kind)) * sharpness, 6)
    rate = case.defect_rate and round(case.defect_rate * sharpness, 6)
    return replace(case, effect=effect, defect_rate=rate)
