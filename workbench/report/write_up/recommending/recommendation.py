"""An answer with its reasons and figures, and the wording that all answers share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from workbench.common.doubts import Doubt
from workbench.common.text import one_line, series
from workbench.investigation.history.versions import Version
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.subjects import Subject
from workbench.notebook.entries import Adoption
from workbench.pages.parts import Toned
from workbench.procedures.arm_table import ArmLine

KEEP = "Keep what you have"
NOT_SHOWN = "Nothing is shown yet"
ONLY_THESE = "It is shown for the inputs that were tested, and no others."
TO_ADOPT = "{Do} to make it the baseline."
NAMED, NEXT_STEPS = 4, 3  # The most names in a sentence, and the most steps in a card.


@dataclass(frozen=True)
class Recommendation:
    """One answer that a subject's results support."""

    answer: Toned
    why: str
    detail: str = ""
    sure: str = ""
    doubts: Sequence[Doubt] = ()
    next_step: str = ""
    # The arm that it is about, and the one that this would replace. A `note` names the source.
    arm: ArmLine | None = None
    today: ArmLine | None = None
    today_is: str = "today"
    change: str = ""  # What would be shipped, in words.
    # What a run of each costs, if `arm` and `today` were not measured on the same inputs.
    costs: tuple[Decimal | None, Decimal | None] | None = None
    gain: str = ""  # What is known of the change, if the arm's rate is not.
    in_brief: str = ""  # What is said of it where another answer comes first.
    place: int | None = None  # Of its finding in the notebook, if it is a change still to make.


def line_of(version: Version | None) -> ArmLine | None:
    """An arm's figures. It has a rate only if it ran in full."""
    if not version:
        return None
    batch = version.finding.batch
    return replace(version.line, name=batch, note=batch, figure=None if version.interval else "")


def baselines_file(subject: Subject, standing: Standing) -> str:
    """The file of its baseline alone, which has the history, or else its own."""
    same = (
        file
        for file, x in subject.files.items()
        if x.fingerprint and x.fingerprint == standing.in_use.baseline_fingerprint
    )
    own = {each.hypothesis.scenario for each in subject.standings}
    return next((file for file in same if file not in own), standing.baseline_file)


def to_release(adoption: Adoption) -> str:
    return f"Release it: the change is in {some_of(adoption.wrote) or 'the baseline'}."


def what_would_show(subject: Subject) -> list[str]:
    return [
        str(x.to_test)
        for x in subject.standings
        if not x.is_merged
        if x.status != "set_aside" and (x.stale or x.status in ("open", "inconclusive"))
    ]


def rarely(alpha: float) -> str:
    return f"at most 1 time in {math.floor(round(1 / alpha, 6)):,}"


def some_of(names: Iterable[str], most: int = NAMED) -> str:
    """Such as "H1, H2 and 3 more"."""
    listed = [one_line(name, 40) for name in names]
    if len(listed) > most:
        listed[most - 1 :] = [f"{len(listed) - most + 1:,} more"]
    return series(listed)
