"""What measurements recommend: whether `min_pass` is met, and what the last edit did."""

from collections.abc import Iterator

from workbench.evidence.design import BASELINE, ArmName
from workbench.investigation.history.last_edit import last_edit
from workbench.investigation.history.versions import read_history
from workbench.investigation.subjects import Subject, fullest
from workbench.pages.parts import Toned
from workbench.procedures.cases import showing
from workbench.procedures.finding import conclusion_of
from workbench.procedures.phrases import percent
from workbench.report.write_up.changes import ChangeInWords
from workbench.report.write_up.recommending.recommendation import (
    NEXT_STEPS,
    ONLY_THESE,
    Recommendation,
    line_of,
    what_would_show,
)
from workbench.store.database import Store


def of_last_edit(store: Store, subject: Subject) -> Recommendation | None:
    """Today's measured baseline against the version before. Only harm is a reason to act."""
    measured = (x for x in reversed(subject.current) if fullest([x], BASELINE))
    if not ((found := next(measured, None)) and (scenario := found.current.scenario)):
        return None
    listed = {each.finding.uid for each in subject.found}
    versions = read_history(store, scenario)
    edit = last_edit(store, versions)
    if not (edit and edit.after.finding.uid == found.finding.uid):
        return None
    before, after, best = edit.before, edit.after, edit.best
    if before.finding.uid not in listed:
        return None
    rates = f"from {percent(before.score)} to {percent(after.score)}"
    answer, steps = Toned(f"The last edit took the pass rate {rates}"), what_would_show(subject)
    sure = "These are measurements. To confirm a gain, test the edit as a hypothesis."
    why = edit.summary
    if best.score[0] / best.score[1] > after.score[0] / after.score[1]:
        why += f" The best score was {percent(best.score)}, in {best.name}."
    if edit.did_harm:
        answer = Toned(f"Undo the last edit: it took the pass rate {rates}", "eliminated")
        sure = f"Both versions ran the same inputs. {ONLY_THESE}"
        steps = [f"`workbench rows {after.name} --against {before.name}` lists what broke."]
    edited = next(x for x in reversed(versions) if not x.repeats)
    return Recommendation(
        answer,
        why,
        change=ChangeInWords(before.settings, after.settings, edited.difference).told,
        sure=sure,
        doubts=found.finding.doubts,
        next_step=" ".join(steps[:NEXT_STEPS]),
        arm=line_of(after),
        today=line_of(before),
        today_is="before",
        in_brief=f"The last edit took the pass rate {rates}.",
    )


def of_pass_marks(subject: Subject) -> Iterator[Recommendation]:
    """For each arm, the newest batch that settled its `min_pass`."""
    settled: dict[tuple[str, ArmName], Recommendation] = {}
    for each in subject.current:
        finding, scenario = each.finding, each.current.scenario
        if not scenario or finding.exploratory or not any(x.min_pass for x in finding.cases):
            continue
        shown, arm = conclusion_of(finding), finding.arm or BASELINE
        asked = {name for name, case in scenario.written_cases.items() if case.min_pass}
        marked = [case for case in shown.cases if case.design.min_pass]
        what = "what you have" if arm == BASELINE else f"the {arm} arm"
        if showing(marked, "missed"):
            answer = Toned(f"Do not ship {what}: it misses the mark", "eliminated")
        elif showing(marked, "met") == marked and asked <= {x.name for x in shown.as_written}:
            answer = Toned(f"Ship {what}: it meets the mark", "supported")
        else:
            continue
        full = subject.baseline(each.current) if arm == BASELINE else fullest([each], arm)
        settled[each.file, arm] = Recommendation(
            answer,
            finding.summary,
            sure="The verdict is beyond noise, for the inputs that were tested.",
            doubts=finding.doubts,
            arm=line_of(full or each.version(arm)),
            in_brief=f"{finding.batch}: {finding.summary}",
        )
    return iter(settled.values())
