"""What a grid recommends, and what is said once a cell or a fix has been adopted."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from workbench.common.next_steps import NextStep
from workbench.common.text import one_line
from workbench.evidence.design import BASELINE, PROPOSED, Design
from workbench.investigation.scenarios import Current
from workbench.investigation.subjects import FileFinding, Subject, cell_like, fullest, has_a_fix
from workbench.notebook.entries import Adoption
from workbench.pages.parts import Toned
from workbench.procedures.arm_table import ArmLine, ArmTable
from workbench.procedures.cases import showing
from workbench.procedures.grid.recorded import table_of_cells
from workbench.procedures.phrases import percent
from workbench.report.write_up.changes import ChangeInWords
from workbench.report.write_up.recommending.from_tests import of_fix, works
from workbench.report.write_up.recommending.recommendation import (
    KEEP,
    ONLY_THESE,
    TO_ADOPT,
    Recommendation,
    line_of,
    rarely,
    to_release,
)
from workbench.scenario.difference import Line, text_difference, toned


def of_adopted(subject: Subject) -> Recommendation | None:
    """The fix or the cell that the baseline now is."""
    # After any other edit, a fix's figures are no longer those of today's setup.
    if fixes := [x for x in subject.standings if x.adoption and x.fate and x.fate.is_exact]:
        return of_fix(subject, max(fixes, key=lambda each: each.counted[-1].place))
    if not subject.adopted_cell:
        return None
    grid, adoption = subject.adopted_cell
    finding, name = grid.finding, adoption.cell or ""
    is_safe = any(cell.safe and cell.name == name for cell in finding.grid)
    if finding.exploratory or not is_safe:
        return None
    before = _replaced(subject, grid, adoption)
    found = _of_cell(grid, name, before, toned(adoption.difference))
    return replace(
        found,
        answer=Toned(f"{found.answer.text}, as adopted", "supported"),
        why=found.why
        + (f" The setup before {_how_it_did(before)}." if before and before.standing else ""),
        arm=_todays_line(subject, grid.current, found.arm),
        today=before,
        today_is="before",
        costs=(found.arm.cost_per_run, before.cost_per_run) if found.arm and before else None,
        in_brief=f"`{name}` of the grid {finding.batch} is adopted.",
        next_step=to_release(adoption),
        place=None,
    )


def _replaced(subject: Subject, grid: FileFinding, adoption: Adoption) -> ArmLine | None:
    """The baseline until a cell was adopted: its own cell, or else its last measurement."""
    if line := table_of_cells(grid.finding.grid, None).line(adoption.replaced):
        return replace(line, note=grid.finding.batch)
    files = grid.finding.files.items()
    earlier = [x for x in subject.found if x.finding.at < adoption.at and x.finding.cases]
    if not earlier or not earlier[-1].finding.files.items() <= files:
        return None
    return line_of(fullest(earlier[-1:], BASELINE))


def of_grid(subject: Subject) -> Recommendation | None:
    """The grid's choice, weighed against today's setup."""
    grid = subject.grid
    if not (grid and (scenario := grid.current.scenario) and (choice := grid.finding.choice)):
        return None
    name = cell_like(scenario, scenario, BASELINE)
    stay = _of_cell(grid, name) if name else None
    now = stay.arm if stay else None
    today, old, new = (
        _todays_line(subject, grid.current, now),
        scenario.arms[BASELINE],
        scenario.grid[choice].arm,
    )
    difference = [
        *text_difference(old.system, new.system),
        *text_difference(old.template or "", new.template or ""),
    ]
    found = replace(_of_cell(grid, choice, now or today, difference), today=today)
    if now and found.arm:
        found = replace(found, costs=(found.arm.cost_per_run, now.cost_per_run))
    saves = bool(now and found.arm and (found.arm.cost_per_run or 0) < (now.cost_per_run or 0))
    if _choice_was_tested(subject, grid, saves=saves):
        return None
    if not (stay and now):
        if not (found.today or of_adopted(subject)):
            return replace(found, sure=f"{found.sure} Today's setup was not among the cells.")
        return replace(
            found,
            answer=Toned(f"{choice} leads the grid, which lacks today's setup", "unclear"),
            next_step="Add today's setup to the grid, and measure it again. Only new cells cost.",
            place=None,
        )
    if not saves and any(cell.safe and cell.name == name for cell in grid.finding.grid):
        why = f"Today's setup, `{name}`, is as good as any, and none as good costs less."
        return replace(
            stay,
            answer=Toned(KEEP),
            why=f"{why} {found.why}" if name == choice else why,
            change="",
            next_step="",
            arm=None,
            today=found.today,
            place=None,
        )
    return replace(found, why=f"{found.why} Today's setup {_how_it_did(now)}.")


def _how_it_did(cell: ArmLine) -> str:
    return "did worse, beyond noise" if cell.standing == "worse" else "was not shown to be worse"


def _of_cell(
    grid: FileFinding, name: str, old: ArmLine | None = None, difference: Sequence[Line] = ()
) -> Recommendation:
    """The recommendation of one cell.

    `old` is the arm that it replaces, and `difference` that of their prompts.
    """
    finding, scenario = grid.finding, grid.current.scenario
    table = table_of_cells(finding.grid, None)
    line = table.line(name)
    assert line
    wrong = rarely(scenario.experiment.alpha if scenario else Design.alpha)
    model = scenario.arms[BASELINE].settings.model_keys.model if scenario else None
    shared = {"model": model} if model else {}
    # A cell names only the keys that the grid sets, and a measurement only the plain ones.
    both = line.settings.keys() & old.settings.keys() if old else set()
    is_a_cell = old and table.line(old.name)
    then = {key: x for key, x in old.settings.items() if is_a_cell or key in both} if old else {}
    file = line.settings.get("system") or line.settings.get("template")
    prompt = f"the prompt {one_line(PurePath(file).name, 40)}" if file else "a changed prompt"
    now = {key: x for key, x in line.settings.items() if is_a_cell or key in both or key == "model"}
    change = ChangeInWords(shared | then if old else {}, shared | now, difference, prompt)
    return Recommendation(
        Toned(f"Ship {change.title if change.told else name}", "supported"),
        finding.summary + _cheaper(line, table.lines),
        detail=f"Chosen from {len(table.lines):,} setups: {_settings(line, table)}",
        change=change.told,
        sure=(
            f"Each setup, or cell, ran the same inputs. One that truly trails the best by more "
            f"than the margin is chosen {wrong}. {ONLY_THESE}"
        ),
        doubts=finding.doubts,
        next_step=str(NextStep("adopt", TO_ADOPT, finding.batch)),
        arm=replace(line, note=finding.batch),
        in_brief=f"The grid {finding.batch} chose `{finding.choice}`.",
        place=finding.place,
    )


def _cheaper(chosen: ArmLine, lines: Sequence[ArmLine]) -> str:
    """Of the cells that cost less and were not shown to be worse, the one that passed most."""
    cost = chosen.cost_per_run or 0
    rivals = [x for x in lines if x.standing == "unclear" and (x.cost_per_run or cost) < cost]
    if not (rival := max(rivals, key=lambda x: x.rate or 0, default=None)):
        return ""
    passed = percent((rival.passes, rival.graded))
    return f" `{rival.name}` passed {passed} at {rival.cost_in_words}, but a drop is not ruled out."


def _todays_line(subject: Subject, of: Current, cell: ArmLine | None) -> ArmLine | None:
    """The baseline's one figure: its cell in a grid, unless a measurement is fuller."""
    lines = filter(None, [cell, line_of(subject.baseline(of))])
    return max(lines, key=lambda line: line.graded, default=None)


def _choice_was_tested(subject: Subject, grid: FileFinding, *, saves: bool) -> bool:
    """Whether a test of the grid's choice speaks in its place: for it, or against it.

    A choice that saves money needs no gain, so only harm speaks against it.
    """
    for standing in subject.standings:
        tested, shown = standing.current.scenario, standing.conclusion
        if standing.stale or not (tested and shown and grid.current.scenario):
            continue
        harms = shown.harm or shown.broad_drop or showing(shown.as_written, "worse")
        speaks = harms or works(standing) or (standing.status == "eliminated" and not saves)
        cell = speaks and has_a_fix(standing) and cell_like(grid.current.scenario, tested, PROPOSED)
        if cell == grid.finding.choice:
            return True
    return False


def _settings(line: ArmLine, table: ArmTable) -> str:
    """The settings that set a cell apart from the others."""
    told = [key for key in table.differing_but_for_price if key in line.settings]
    return ", ".join(f"{key} = {one_line(line.settings[key], 60)}" for key in told)
