"""What a search that names nothing advises."""

import pytest

from workbench.procedures.blame.answer import SearchAnswer, Suspect
from workbench.procedures.blame.result import wording_of


@pytest.mark.parametrize(
    ("kind", "change", "part", "pieces", "advice"),
    [
        ("differences", "removed", "turn", 16, "Pieces 1 to 16 are all removed turns"),
        ("differences", "added", "system", 3, "Pieces 1 to 3 are all added lines"),
        ("differences", "added", "system", 2, "Raise `runs`"),
        ("differences", "changed", "system", 5, "Raise `runs`"),
        ("differences", "added", "setting", 5, "Raise `runs`"),
        ("input", "added", "prompt", 5, "Raise `runs`"),
    ],
)
def test_a_block_is_to_be_tested_whole_and_not_with_more_runs(kind, change, part, pieces, advice):
    suspects = [
        Suspect(change=change, part=part, text="x", number=n + 1, suspicion=0)
        for n in range(pieces)
    ]
    said = wording_of(SearchAnswer("c", kind, ending="not_found", suspects=suspects)).summary
    assert advice in said and ("Raise" in said) == ("Raise" in advice)
