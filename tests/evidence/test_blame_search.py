"""The pieces of a difference, and the search over them, with no model."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.blame import (
    ANY_OF_3,
    COMMIT,
    EQUAL,
    INPUT_LINE,
    NEEDS_A_LINE,
    NO_STEP,
    ON_ROWS,
    ONE_OF_16,
    STEP,
    score,
    trial,
)
from benchmarks.verdicts import design_of
from workbench.evidence.blame.among_differences import AmongDifferences
from workbench.evidence.blame.confirmation import Confirmation, sequential_test
from workbench.evidence.blame.in_order import InOrder
from workbench.evidence.blame.suspicion import NO_PIECES, Explanation
from workbench.evidence.blame.within_input import WithinInput
from workbench.evidence.design import Units
from workbench.procedures.blame.parts.texts import MOST_PIECES, Difference

DESIGN = design_of("target")
PROMPTS = st.lists(st.sampled_from(["", "a b c", "a b d", "- e", "  f", "g"])).map(
    lambda lines: "\n".join(lines).strip("\n")
)


@given(PROMPTS, PROMPTS)
def test_no_piece_gives_the_baseline_and_all_give_the_proposed_prompt(old, new):
    difference = Difference(old, new)
    assert difference.prompt(NO_PIECES) == old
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
    assert score(EQUAL, 20).false <= 0.05


def test_a_drop_of_20_points_on_a_dataset_is_named_in_a_few_hundred_runs():
    found = score(ON_ROWS, 5)
    assert found.right == 1
    assert sorted(found.runs)[2] <= 500


@pytest.mark.parametrize("units", [Units(pasted=range(10)), Units(copies=[range(60)])])
def test_rows_that_weigh_less_do_not_settle_whether_the_ends_differ(units):
    design = ON_ROWS.design(0)
    search = AmongDifferences(3, replace(design, cases=(replace(design.cases[0], units=units),)))
    for mix in (NO_PIECES, search.whole) * 2:
        search.add(mix, "pass")
    assert (search.ends.decision.verdict, search.stage) == (None, "comparing")


@pytest.mark.parametrize("before", range(35, 100, 5))
def test_many_runs_never_hide_a_drop_of_15_points(before):
    suspicion = AmongDifferences(1, ON_ROWS.design(0)).suspicion
    for run in range(300):
        suspicion.add(NO_PIECES, run % 100 < before - 1)
        suspicion.add(frozenset([0]), run % 100 < before - 16)
    assert suspicion.no_difference < 0.1


def test_a_suspect_that_its_confirmation_clears_is_soon_dropped():
    search = AmongDifferences(3, ON_ROWS.design(0))
    while not search.confirmation:
        search.add(mix := search.next(), "fail" if 0 in mix else "pass")
    began = search.seen
    while search.confirmation:
        search.add(search.next(), "pass" if search.seen % 4 < 2 else "fail")
    assert search.seen - began < 150
    assert not search.ending


def test_runs_are_not_spent_on_ranking_three_pieces_that_all_work():
    found = score(ANY_OF_3, 20)
    assert found.right >= 0.9
    assert sorted(found.runs)[17] <= 100


@pytest.mark.parametrize("relation", ["together", "either"])
def test_an_idle_piece_is_not_confirmed_beside_a_guilty_one(relation):
    confirmation = Confirmation(
        Explanation(relation, (0, 1), helps=True),
        NO_PIECES,
        lambda: sequential_test(DESIGN, "target"),
    )
    for mix in [*map(frozenset, ([], [0], [1], [0, 1]))] * DESIGN.runs:
        confirmation.add(mix, "pass" if 0 in mix else "fail")
    assert confirmation.failed
    assert not confirmation.passed


@pytest.mark.parametrize("kind", [AmongDifferences, InOrder, WithinInput])
def test_the_runs_that_chose_a_suspect_do_not_confirm_it(kind):
    search, runs = kind(8, DESIGN), 0
    while (mix := search.next()) is not None:
        search.add(mix, "fail" if 3 in mix and search.stage != "confirming" else "pass")
        runs += 1
    assert (search.ending, search.confirmation) == ("not_found", None)
    assert 1 < search.attempts <= 3
    assert runs <= search.most_runs


@pytest.mark.parametrize("world", [COMMIT, STEP, INPUT_LINE], ids=lambda world: world.name)
def test_each_kind_finds_its_piece(world):
    found = score(world, 4)
    assert found.right == 1


def test_no_step_is_named_when_the_run_fails_from_the_start():
    assert score(NO_STEP, 10).unnamed == 1


def test_a_place_that_only_breaks_is_passed_over_and_named_with_the_next():
    search = InOrder(8, DESIGN)
    while (mix := search.next()) is not None:
        search.add(mix, "error" if len(mix) == 4 else "fail" if len(mix) > 4 else "pass")
    assert search.ending == "confirmed"
    assert search.confirmation.explanation == Explanation("one_of", (3, 4), helps=False)


@pytest.mark.parametrize("kind", [AmongDifferences, InOrder, WithinInput])
def test_a_search_whose_mixes_all_break_comes_to_an_end(kind):
    search, runs = kind(8, DESIGN), 0
    while (mix := search.next()) is not None:
        search.add(mix, {0: "pass", 8: "fail"}.get(len(mix), "error") if mix else "pass")
        runs += 1
        assert runs <= search.most_runs
    # All that a search in order can then say is that it is one of them.
    assert search.ending == ("confirmed" if kind is InOrder else "not_found")


def test_the_smallest_input_keeps_the_line_without_which_any_input_fails():
    searches = [trial(NEEDS_A_LINE, seed) for seed in range(8)]
    kept = [(truth.pieces[0], x.smallest.mix) for truth, x, _ in searches if x.smallest]
    assert len(kept) >= 6
    assert all({line, (line + 1) % 16} <= mix and len(mix) <= 6 for line, mix in kept)


def test_a_few_cuts_that_all_fail_do_not_show_that_there_is_no_trigger():
    search = WithinInput(8, DESIGN)
    while (mix := search.next()) is not None:
        search.add(mix, "fail")
    assert (search.ending, search.seen) == ("same", DESIGN.runs)
