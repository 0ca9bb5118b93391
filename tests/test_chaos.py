import pytest

from benchmarks.chaos.files import change_files
from benchmarks.chaos.kills import chaos
from benchmarks.chaos.promises import Broken
from benchmarks.chaos.searches import SearchTrial


def test_kills_and_server_faults_lose_no_run_and_break_no_cap():
    assert chaos(kills=4, seed=1).startswith("4 kills")


def test_files_that_change_lose_no_run_break_no_cap_and_enter_no_finding():
    assert change_files(faults=24, seed=1).startswith("24 faults")


def test_the_checks_fail_when_files_are_not_watched():
    with pytest.raises(Broken, match="rests on another"):
        change_files(faults=60, seed=1, watched=False)


def test_kills_lose_no_step_of_a_program_and_break_no_cap():
    assert chaos(kills=2, seed=1, gateway=True).startswith("2 kills")


def test_kills_lose_no_candidate_of_a_search_and_show_no_held_back_row():
    assert chaos(kills=4, seed=1, kind=SearchTrial).startswith("4 kills")
