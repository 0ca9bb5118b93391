"""Draws a run's line in the list of runs, and the totals of the labels above it."""

from textual.content import Content

from workbench.common.text import one_line
from workbench.investigation.labels import Labelled
from workbench.notebook.entries import Label
from workbench.procedures.table import true_arm
from workbench.report.labels import labelled_lines
from workbench.store.batches import Batch
from workbench.store.search import Found
from workbench.tui.theme import glyph, outcome_now, text


def run_line(run: Found, label: Label | None, batch: Batch, *, among_others: bool) -> Content:
    """The line of one of the batch's runs. `among_others` is for a list of every batch's."""
    marks = [f"{batch.name}/R{run.id}" if among_others else f"R{run.id}"]
    gathered = not among_others and batch.design.only_gathers
    if not gathered:  # With no outcomes to go by, the reply needs the room.
        marks.append(true_arm(batch, run.arm))
    if run.identical:
        marks.append(f"×{len(run.identical) + 1:,}")
    if run.refused:
        marks.append("refusal")
    if run.cut:
        marks.append("cut short")
    sign = glyph(outcome_now(run.outcome, batch.alive))
    if gathered and run.outcome == "no_signal":
        sign = text("·", "quiet")
    own = text(f" {label.label}", label.label) if label else Content()
    name = text(f" {' '.join(marks)} ", "quiet")
    line = Content.assemble(sign, own, name, text(one_line(run.start)))
    if run.input is None:
        return line
    expected = "" if run.expected is None else f"{one_line(run.expected, 14)} ← "
    return Content.assemble(
        line, "\n  ", text(expected, "running"), text(one_line(run.input), "quiet")
    )


def labels_banner(labelled: Labelled) -> Content:
    if not labelled.of_run:
        return text("Press g for good or b for bad, and then w to say why.", "running")
    banner = text(" ".join(labelled_lines(labelled)))
    if any(each.disagreed for each in labelled.agreements):
        banner += text(" Press A to see where.", "running")
    return banner
