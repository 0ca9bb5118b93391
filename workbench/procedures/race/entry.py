"""Refuses rivals that could not share their baseline's runs, or be compared."""

from collections.abc import Mapping

from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import shown
from workbench.engine.specification import Specification
from workbench.scenario.fingerprint import price_digest
from workbench.scenario.model import Case

_FIX = NextStep(
    "test", "Let their scenarios `extend` one file and change only [proposed], or {do}."
)


def refuse_unlike(rivals: Mapping[str, Specification]) -> None:
    """`rivals` is by hypothesis."""
    (first_name, first), *others = rivals.items()
    for name, other in others:
        if difference := _difference(first, other):
            files = f"{shown(first.scenario.file)} and {shown(other.scenario.file)}"
            raise InputError(
                f"{first_name} and {name} cannot race, because {difference} ({files}).", _FIX
            )
    seen: dict[str, str] = {}
    for name, rival in rivals.items():
        if (twin := seen.setdefault(rival.fingerprint.runs, name)) != name:
            raise InputError(f"{twin} and {name} propose the very same change. Leave one out.")


def _difference(first: Specification, other: Specification) -> str | None:
    ours, theirs = ({case.name: case for case in x.scenario.cases} for x in (first, other))
    written = [{case.written_name for case in cases.values()} for cases in (ours, theirs)]
    if odd := (written[0] ^ written[1]) or (ours.keys() ^ theirs.keys()):
        return f"only one of them has the case `{min(odd)}`"
    for name in ours:
        mine, yours = _parts(first, ours[name]), _parts(other, theirs[name])
        for part in mine:
            if mine[part] != yours[part]:
                return part.format(case=f"`{ours[name].written_name}`")
    return None


def _parts(specification: Specification, case: Case) -> dict[str, object]:
    """What must be alike in a case, under the words for its being different."""
    scenario, digests, arm = (
        specification.scenario,
        specification.digests,
        specification.design.arms[0],
    )
    values = case.values(scenario.arms[arm].settings)
    return {
        "they share no baseline: it sends something else in {case}": digests.request_of(
            scenario, arm, case
        ),
        "they grade {case} differently": (
            [digests.grader(grader) for grader in case.graders],
            [values.get(name) for name in case.names_in_graders],
            (case.artifact, case.wants_refusal, case.metric),
        ),
        "their baselines have another `price`, which {case} measures": (
            case.metric == "cost" and price_digest(scenario.arms[arm])
        ),
        "{case} is another kind of case in each": (case.kind, case.in_dataset),
    }
