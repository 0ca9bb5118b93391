"""Says why no result supports an answer yet, and what would bring one."""

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.investigation.adoptions import Fate
from workbench.investigation.hypothesis_status import Standing
from workbench.investigation.subjects import FileFinding, Subject
from workbench.pages.parts import Toned
from workbench.report.standings import status_in_words, why_stale
from workbench.report.write_up.recommending.recommendation import (
    NAMED,
    NEXT_STEPS,
    NOT_SHOWN,
    Recommendation,
    baselines_file,
    line_of,
    what_would_show,
)


def nothing_shown(subject: Subject) -> Recommendation:
    why = [_why_open(each) for each in subject.standings[-NAMED:] if not each.is_merged]
    steps, doubts = what_would_show(subject), list[Doubt]()
    merged = [x for x in subject.standings if x.is_merged and not _is_measured(subject, x)]
    if loose := [each for each in subject.found if not each.finding.status]:
        last = next((each for each in reversed(loose) if each.is_current), loose[-1])
        why.insert(0, _why_no_answer(last))
        doubts += last.finding.doubts if last.is_current else []
        steps += _after(last) if last.is_current or not merged else []
    if merged:
        file = baselines_file(subject, merged[-1])
        steps.insert(0, str(NextStep("measure", "{Do} to measure it as it is now.", file)))
    steps = steps or [
        "Write a change under [proposed] and add it with `workbench add`, or compare several in a "
        "[grid]."
    ]
    measured = (subject.baseline(each) for each in subject.files.values() if each.scenario)
    return Recommendation(
        Toned(_headline(subject.fates), "quiet"),
        " ".join(why),
        doubts=doubts,
        next_step=" ".join(steps[:NEXT_STEPS]),
        today=line_of(max(filter(None, measured), key=lambda x: x.passed[1], default=None)),
    )


def _headline(fates: list[Fate]) -> str:
    names = {each.name for each in fates}
    if names == {"kept"}:
        is_measured = all(each.holds for each in fates)
        return "Today's setup has all that was adopted" + ", but is not measured" * (
            not is_measured
        )
    if names and names.isdisjoint({"as_adopted", "waiting"}):
        return "Today's setup is not the one that was adopted"
    return NOT_SHOWN


def _is_measured(subject: Subject, standing: Standing) -> bool:
    return bool(subject.baseline(standing.in_use) or (standing.fate and standing.fate.checked_by))


def _why_open(standing: Standing) -> str:
    name = standing.hypothesis.id
    if standing.current.error:
        return f"{name}'s scenario cannot be read."
    if standing.stale:
        return f"{name}: {why_stale(standing)}"
    if standing.status == "open":
        return f"{name} is not tested yet."
    if standing.reproduced:
        return f"{name} reproduced the defect, and tests no fix."
    return f"{name} is {status_in_words(standing)}."


def _why_no_answer(last: FileFinding) -> str:
    finding = last.finding
    if not last.is_current:
        return f"{finding.batch} is stale: its files have changed since it ran."
    if finding.exploratory:
        return f"{finding.batch} was graded again after its replies could be read."
    if finding.choice:
        return f"A test did not bear out the choice of {finding.batch}."
    if finding.grid or finding.has_verdicts:
        return f"{finding.batch}: {finding.summary}"
    return f"{finding.batch} is a measurement, which gives no verdict."


def _after(last: FileFinding) -> list[str]:
    """What would turn a batch with no answer into one."""
    finding = last.finding
    if finding.has_two_arms:
        return ["To decide on its change, add it as a hypothesis with `workbench add`."]
    if not last.is_current:
        return [str(NextStep("measure", "{Do} to measure it as it is now.", last.file))]
    if finding.stop not in ("finished", "decided"):
        return [str(NextStep("resume", "{Do} to finish it.", finding.batch))]
    if finding.exploratory or finding.is_void:
        return ["Mend what was wrong, and measure it again with fresh runs."]
    if finding.grid or finding.has_verdicts:
        return ["Add rows or raise `runs`, and measure it again."]
    return []
