"""The triage sample loads and plans as shipped."""

import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest

from workbench.common.text import count
from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario

SAMPLE = Path(__file__).parents[2] / "sample_scenarios/triage"


@pytest.mark.parametrize(
    ("name", "cases"), [("more-tokens", 1), ("definitions", 1), ("examples", 1), ("shorter", 2)]
)
def test_each_hypothesis_plans_one_dataset_of_all_the_rows(project, name, cases):
    shutil.copytree(SAMPLE, project.root, dirs_exist_ok=True)
    assert f"{name}.toml" in [each.scenario for each in notebook.read(project.root).hypothesis]
    assert len(load_scenario(project.root / f"{name}.toml").cases) == 240 * cases
    ran = project.run("plan", f"{name}.toml")
    assert ran.code == 0 and f"2 arms, {count(cases, 'case')} on 240 inputs" in ran.out
    assert "Warning" not in ran.out


def test_the_queues_are_balanced_and_no_prompt_gives_a_ticket_away():
    rows = list(csv.DictReader((SAMPLE / "tickets.csv").read_text().splitlines()))
    assert list(Counter(row["expected"] for row in rows).values()) == [60] * 4
    assert len({row["ticket"].lower() for row in rows}) == 240
    prompts = "".join(file.read_text() for file in SAMPLE.glob("prompts/*"))
    assert [row for row in rows if row["ticket"] in prompts] == []
