"""The pieces of a difference, and the search over them, with no model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.blame import ANY_OF_3, EQUAL, ONE_OF_16, score
from benchmarks.verdicts import design_of
from workbench.evidence.blame import BASELINE, Confirmation, Search, most_runs
from workbench.evidence.pieces import MOST_PIECES, Difference
from workbench.evidence.suspicion import Explanation

DESIGN = design_of("target")
PROMPTS = st.lists(st.sampled_from(["", "a b c", "a b d", "- e", "  f", "g"])).map(
    lambda lines: "\n".join(lines).strip("\n")
)


@given(PROMPTS, PROMPTS)
def test_no_piece_gives_the_baseline_and_all_give_the_proposed_prompt(old, new):
    difference = Difference(old, new)
    assert difference.prompt(BASELINE) == old
    assert difference.prompt(frozenset(range(len(difference.pieces)))) == new


@pytest.mark.parametrize(
    ("old", "new", "pieces"),
    [
        ("Hi", "Hi\n\nOne\n\nTwo", [("added", "One"), ("added", "Two")]),
        ("Hi\nBe brief", "Hi\nUse French", [("removed", "Be brief"), ("added", "Use French")]),
        ("Use two lines", "New\nUse ten lines", [("added", "New"), ("changed", "Use ten lines")]),
        ("", "- One\n  more\n  - Two", [("added", "- One\n  more"), ("added", "  - Two")]),
        ("One\n\nTwo", "One\nTwo", [("removed", "")]),
    ],
)
def test_a_piece_is_a_line_or_a_list_item(old, new, pieces):
    assert [(each.change, each.text) for each in Difference(old, new).pieces] == pieces


def test_a_long_difference_is_grouped():
    new = "\n".join(f"Rule {n}" for n in range(1000))
    pieces = Difference("", new).pieces
    assert len(pieces) == MOST_PIECES
    assert "\n".join(each.text for each in pieces) == new


def test_one_piece_of_16_is_found_and_equal_arms_name_none():
    found = score(ONE_OF_16, 20)
    assert found.right >= 0.9
    assert sorted(found.runs)[10] <= 60
    assert score(EQUAL[0], 20).false <= 0.05


def test_runs_are_not_spent_on_ranking_three_pieces_that_all_work():
    found = score(ANY_OF_3, 20)
    assert found.right >= 0.9
    assert sorted(found.runs)[17] <= 100


@pytest.mark.parametrize("relation", ["together", "either"])
def test_an_idle_piece_is_not_confirmed_beside_a_guilty_one(relation):
    confirmation = Confirmation(DESIGN, Explanation(relation, (0, 1), helps=True))
    for mix in [*map(frozenset, ([], [0], [1], [0, 1]))] * DESIGN.runs:
        confirmation.add(mix, "pass" if 0 in mix else "fail")
    assert confirmation.failed
    assert not confirmation.passed


def test_the_runs_that_chose_a_suspect_do_not_confirm_it():
    search, runs = Search(8, DESIGN), 0
    while (mix := search.next()) is not None:
        search.add(mix, "fail" if 3 in mix and search.stage != "confirming" else "pass")
        runs += 1
    assert (search.ending, search.confirmation) == ("not_found", None)
    assert 1 < search.attempts <= 3
    assert runs <= most_runs(DESIGN)
