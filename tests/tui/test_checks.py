"""From a measurement to the worst field, and to what its failures share."""

import pytest

from tests.procedures.test_verdicts import hypothesis
from tests.support.receipts import mostly_totals, write_receipts


@pytest.fixture
def measured(project):
    hypothesis(project, cases=write_receipts(project, 24, mostly_totals))
    assert project.run("measure", "s.toml").code == 0


async def test_two_keys_lead_to_why_the_worst_field_fails(measured, opened):
    async with opened((80, 24)) as user:
        await user.sees("50% (12/24)")
        assert user.screen.index("  total ") < user.screen.index("  date ")
        await user.press("v")
        await user.sees("total: expected 12.37, given 1237")
        await user.press("P")
        await user.sees("by the check `total`", "off by a power of ten")
        await user.press("X")
        await user.sees("by the check `date`", "day and month swapped")
