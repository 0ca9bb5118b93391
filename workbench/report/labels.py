"""Labels in words and as JSON."""

from collections import Counter
from typing import Any

from workbench.common.text import count, one_line, shown
from workbench.investigation.authoring.label_examples import WrittenExamples
from workbench.investigation.labels import Agreement, Labelled
from workbench.notebook.entries import Label


def label_totals(counts: Counter[str]) -> str:
    return f"Labels: {counts['good']:,} good, {counts['bad']:,} bad."


def label_said(label: Label) -> str:
    return f"{label.label}: {one_line(label.note, 500)}" if label.note else label.label


def agreement_said(agreement: Agreement) -> str:
    """The rest of a sentence that starts with the grader's name."""
    examples = f"{len(agreement.examples):,} that it was calibrated on"
    if not agreement.compared:
        return f"has no label to agree with, besides {examples}"
    said = f"agrees with {len(agreement.agreed):,} of {count(agreement.compared, 'label')}"
    misses = []
    if agreement.passed_bad:
        misses.append(f"passed {len(agreement.passed_bad):,} bad")
    if agreement.failed_good:
        misses.append(f"failed {len(agreement.failed_good):,} good")
    if misses:
        said += f" (it {' and '.join(misses)})"
    return f"{said}, not counting {examples}" if agreement.examples else said


def labelled_lines(labelled: Labelled) -> list[str]:
    """The totals and each grader's agreement, or nothing if there are no labels."""
    if not labelled.of_run:
        return []
    graders = [f"`{each.grader}` {agreement_said(each)}." for each in labelled.agreements]
    return [label_totals(labelled.counts), *graders]


def examples_said(examples: WrittenExamples) -> str:
    said = (
        f"{shown(examples.folder)} has {examples.good:,} good and {examples.bad:,} bad labelled "
        "replies as examples."
    )
    if examples.left_out:
        said += f" {examples.left_out:,} empty or very long ones are left out."
    return said


def label_json(label: Label | None) -> dict[str, Any]:
    """The fields that a run has for its label."""
    return {"label": label.label if label else None, "label_note": label.note if label else None}


def agreements_json(labelled: Labelled) -> list[dict[str, Any]]:
    return [
        {
            "grader": each.grader,
            "labels": each.compared,
            "agreed": len(each.agreed),
            "passed_bad": [f"R{run}" for run in each.passed_bad],
            "failed_good": [f"R{run}" for run in each.failed_good],
            "examples_left_out": len(each.examples),
        }
        for each in labelled.agreements
    ]
