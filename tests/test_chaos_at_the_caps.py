import pytest

from benchmarks.chaos.caps import share_caps
from benchmarks.chaos.promises import Broken


def test_suspensions_restores_and_renames_take_no_bill_past_a_cap():
    assert "nothing broke" in share_caps(faults=10, seed=1)


def test_the_checks_fail_without_the_investigations_cap():
    with pytest.raises(Broken, match="above the investigation's cap"):
        share_caps(faults=40, seed=1, without="cap")
