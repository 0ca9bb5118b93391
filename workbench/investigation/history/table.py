"""A scenario's history as a table of arms."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.investigation.history.versions import GRADERS, ROWS, Version, read_history
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.model import Scenario
from workbench.store.database import Store

_NAMED = 3
CAPTION = "Oldest first. Only a difference, not two intervals, shows what is noise."


def history_table(store: Store, scenario: Scenario) -> ArmTable:
    return table_of_versions(read_history(store, scenario))


def table_of_versions(versions: Sequence[Version]) -> ArmTable:
    return ArmTable([_line(each) for each in versions], "Batch", "Changed", caption=CAPTION)


def not_comparable(before: Version, after: Version) -> str:
    """A sentence that says why the two scores cannot be compared."""
    other = before.name if after.branched_from else after.set_against
    return f"{after.name} cannot be compared with {other}: {_why_unlike(after)}."


def _why_unlike(version: Version) -> str:
    if version.branched_from:
        return f"it was made from {version.branched_from}, without the changes since"
    known = [name for name in (ROWS, GRADERS) if name in version.changed]
    return f"the {' and the '.join(known)} changed" if known else "the graders may have changed"


def _line(version: Version) -> ArmLine:
    marks = _marks(version)
    return replace(
        version.line,
        marks=marks,
        runs=version.runs,
        comparable=version.comparable,
        figure=_figure(version),
        note=", ".join(marks),
        difference=version.difference,
    )


def _marks(version: Version) -> list[str]:
    marks = [name for name in version.changed if name not in (ROWS, GRADERS)]
    if len(marks) > _NAMED:
        marks[_NAMED - 1 :] = [f"{len(marks) - _NAMED + 1:,} more"]
    basis = [f"other {name}" for name in (ROWS, GRADERS) if name in version.changed]
    if version.adoption:
        marks = [f"adopted {version.adoption.hypothesis or version.adoption.cell}"]
        marks += ["since dropped"] * version.dropped
    elif version.repeats and marks and version.written:
        marks.insert(0, f"requests as in {version.same_as}")
    elif version.same_as and version.written and version.written.may_change_unseen:
        marks = [f"settings as in {version.same_as}"]
    elif version.same_as:
        marks = [f"{'same as' if version.repeats else 'back to'} {version.same_as}"]
    if version.branched_from:
        marks += [f"branched from {version.branched_from}", *basis]
    else:
        marks += basis or ["not comparable"] * (not version.comparable)
    marks += ["stale"] * version.stale
    if version.finding.exploratory:
        marks.append("regraded")
    if version.ungraded:
        marks.append(f"{version.ungraded:,} ungraded, as failures")
    return marks


def _figure(version: Version) -> str | None:
    if version.cut_short:
        return "confirmed" if version.is_a_confirmed_fix else version.cut_short
    if version.passed[1]:
        return None
    for case in version.cases:
        if (metric := case.design.metric) and case.means:
            mean = case.means.get(version.arm, next(iter(case.means.values())))
            return f"{METRICS[metric].noun} {METRICS[metric].written(mean)}"
    return "not graded"
