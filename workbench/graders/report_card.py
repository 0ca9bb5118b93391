"""A judge's report card: how it did on each kind of example, and what it got wrong."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from workbench.common.text import shown
from workbench.evidence.design import Outcome
from workbench.evidence.figures import interval
from workbench.graders.examples import CLASSES, TriedExample, likeness, reply_key

# A coin passes one example of each kind one time in four, and ten of each one time in 8,700.
EXAMPLES_NEEDED = 10
# Starts the name of an example that was made from a label. The rest of it is a digest.
FROM_A_LABEL = "label-"
_KEPT_CHARS = 2000
_LEAST_ACCURACY = 0.9  # That any judge must reach to grade.


@dataclass(frozen=True)
class Mistake:
    expected: Outcome
    got: Outcome
    reply: str
    reason: str
    file: str
    values_from: str | None = None  # The case that filled the rubric's {{names}}.

    @property
    def from_a_label(self) -> bool:
        return self.file.rpartition("/")[2].startswith(FROM_A_LABEL)


@dataclass(frozen=True)
class ReportCard:
    judge: str
    model: str
    # For each kind, how many different examples it got right, and of how many.
    counts: dict[Outcome, tuple[int, int]]
    mistakes: list[Mistake]
    replies: list[str]  # The `reply_key` of each example.


def report_card(
    judge: str, model: str, examples: Sequence[TriedExample], hide: Callable[[str], str]
) -> ReportCard:
    """Copies of an example count once, and as wrong if any of them was. `hide` masks secrets."""
    wrong_last = sorted(examples, key=lambda each: not each.right)
    different = {(each.expected, likeness(each.file)): each for each in wrong_last}.values()
    results = {kind: [x.right for x in different if x.expected == kind] for kind in CLASSES}
    mistakes = [
        Mistake(
            each.expected,
            each.check.outcome,
            hide(each.reply)[:_KEPT_CHARS],
            hide(each.check.detail)[:_KEPT_CHARS],
            shown(each.file),
            each.values_from,
        )
        for each in different
        if not each.right
    ]
    counts = {kind: (sum(right), len(right)) for kind, right in results.items()}
    replies = sorted({reply_key(each.reply) for each in examples})
    return ReportCard(hide(judge), hide(model), counts, mistakes, replies)


def sharpness(counts: Iterable[tuple[int, int]]) -> float:
    """The share of a real difference that a judge shows: sensitivity + specificity - 1.

    A judge that is right 90% of the time often gets ten of ten. So each accuracy counts as more
    than the least allowed only as far as its interval shows that.
    """
    return round(sum(max(interval(*each)[0], _LEAST_ACCURACY) for each in counts) - 1, 2)


def sorted_by_length(good: Sequence[int], bad: Sequence[int], accuracy: float) -> Outcome | None:
    """The kind whose examples are the longer, if a limit on length is as accurate as a judge."""
    sides: list[tuple[Outcome, Sequence[int], Sequence[int]]]
    sides = [("pass", good, bad), ("fail", bad, good)]
    for kind, longer, shorter in sides:
        for limit in set(shorter):
            over = sum(length > limit for length in longer) / len(longer)
            within = sum(length <= limit for length in shorter) / len(shorter)
            if min(over, within) >= accuracy:
                return kind
    return None
