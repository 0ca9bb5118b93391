"""The receipts sample loads as shipped, and its right values can be read from its receipts."""

import re
from datetime import date
from pathlib import Path

from workbench.scenario.loading.load import load_scenario

SAMPLE = Path(__file__).parents[2] / "sample_scenarios/receipts"


def test_it_has_a_hundred_receipts_that_show_their_fields():
    cases = load_scenario(SAMPLE / "scenario.toml").cases
    assert len({case.vars["vendor"] for case in cases}) == len(cases) == 100
    assert list(cases[0].graders[0].fields) == ["vendor", "date", "total", "tip"]
    assert sum(not case.vars["tip"] for case in cases) == 70
    for row in (case.vars for case in cases):
        figures = re.sub("[.,]", "", row["receipt"])
        assert row["vendor"] in row["receipt"]
        assert all(row[name].replace(".", "") in figures for name in ("total", "tip"))
        assert re.search(rf"(?<!\d)0?{date.fromisoformat(row['date']).day}(?!\d)", row["receipt"])
