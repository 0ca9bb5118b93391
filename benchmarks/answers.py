"""Scores `answer` against labelled replies, and on GSM8K. Exits 1 if a target is missed.

Run it with `python -m benchmarks.answers [GSM8K.jsonl]`. The file is the test split of
https://github.com/openai/grade-school-math, which is not kept here.

answers.jsonl holds real replies of the embedded model to model-written questions. They are
model-labelled: each was marked right or wrong by reading it, without sight of the grader's marks.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from workbench.graders.answer_text import accepted_in, labels_among, mark

LABELLED = Path(__file__).with_name("answers.jsonl")
LEAST_AGREEMENT = 0.97
MOST_WRONG_PASSED = 0.01
# Ways for a worked reply to give its final number.
ENDINGS: dict[str, Callable[[int], str]] = {
    "#### 1000": lambda n: f"#### {n}",
    "The answer is 1,000.": lambda n: f"The answer is {n:,}.",
    "So it comes to **$1,000.00**.": lambda n: f"So it comes to **${n:,}.00**.",
    r"\boxed{1000}": lambda n: rf"\[ \boxed{{{n}}} \]",
    "1000": str,
}
MISTAKES: list[Callable[[int], int]] = [lambda n: n + 1, lambda n: n * 10 or 10, lambda n: -n or -1]


def records(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def on_labelled_replies() -> bool:
    rows = records(LABELLED)
    kinds = dict.fromkeys(row["kind"] for row in rows)
    labels = {k: labels_among([x["expected"] for x in rows if x["kind"] == k]) for k in kinds}
    for row in rows:
        given = {"question": row["question"], "labels": labels[row["kind"]], "cut": row["cut"]}
        row["marked"] = marked = mark(row["reply"], [row["expected"]], **given)
        if marked.right != row["right"]:
            label = "right" if row["right"] else "wrong"
            print(f"{label} for {row['expected']}, but read {marked.read}: {row['reply']!r}")
    print("\n| Replies | Agrees | Wrong ones passed | Right ones failed | No clear answer |")
    for kind in (*kinds, "all"):
        own = [row for row in rows if kind in (row["kind"], "all")]
        right = [row["marked"].right for row in own if row["right"]]
        wrong = [row["marked"].right for row in own if not row["right"]]
        agreed = sum(right) + wrong.count(False)
        unclear = sum(row["marked"].read is None for row in own)
        print(
            f"| {kind} | {agreed}/{len(own)} | {sum(wrong)}/{len(wrong)} "
            f"| {right.count(False)}/{len(right)} | {unclear} |"
        )
    return agreed >= LEAST_AGREEMENT * len(rows) and sum(wrong) <= MOST_WRONG_PASSED * len(wrong)


def on_gsm8k(file: Path) -> bool:
    """Each published solution is the reply, with its last line rewritten. The cell is unchanged."""
    rows, met = records(file), True

    def passes(
        row: dict[str, Any], ending: Callable[[int], str], change: Callable[[int], int]
    ) -> bool:
        working, _, final = row["answer"].rpartition("#### ")
        reply = working + ending(change(int(final.replace(",", ""))))
        return mark(reply, accepted_in(row["answer"]), question=row["question"]).right

    print("\n| Last line | Right ones passed | Wrong ones passed |")
    for name, ending in ENDINGS.items():
        right = sum(passes(row, ending, int) for row in rows)
        wrong = [passes(row, ending, mistake) for row in rows for mistake in MISTAKES]
        print(f"| {name} | {right}/{len(rows)} | {sum(wrong)}/{len(wrong)} |")
        met = met and right == len(rows) and not any(wrong)
    # This has no target, since some solutions never come to their final number in words.
    bare = sum(passes(row, lambda _: "", int) for row in rows)
    print(
        f"With no last line, the working alone is read as the right number in {bare}/{len(rows)}."
    )
    return met


def main() -> int:
    met = [on_labelled_replies(), *(on_gsm8k(Path(name)) for name in sys.argv[1:])]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
