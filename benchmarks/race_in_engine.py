"""Runs rivals with known pass rates through the whole engine, as a race or as a test."""

import asyncio
import random
import tempfile
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import ClassVar
from unittest.mock import patch

from workbench.engine.specification import Options
from workbench.investigation.running.carry_out import holding, run_in_turn
from workbench.investigation.running.orders import RunHypotheses, RunRace
from workbench.notebook import file as notebook
from workbench.notebook.file import add_hypothesis
from workbench.procedures.race.result import read_race
from workbench.runners.base import Call, Runner
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Request
from workbench.scenario.runner_table import RUNNERS
from workbench.scenario.settings import Settings

_SCENARIO = """
runner = "coin"
model = "baseline"

[proposed]
model = "{rival}"

[[case]]
name = "c"
kind = "target"
graders = [{{ contains = "right" }}]
{input}
"""


class CoinRunner(Runner):
    """Its model names an arm, and its prompt a row. It is right with that arm's chance there."""

    arms: ClassVar[dict[str, tuple[Sequence[float], random.Random]]] = {}

    def __init__(self, settings: Settings) -> None:
        self._arm = settings.model

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def run(self, call: Call) -> None:
        chances, draw = self.arms[self._arm]
        call.reply.write("right" if draw.random() < chances[int(call.request.prompt)] else "wrong")


def luck(seed: int, arm: str) -> random.Random:
    """What decides an arm's runs, one number for each."""
    return random.Random(f"{seed} {arm}")


def by_engine(
    baseline: Sequence[float], rivals: Sequence[Sequence[float]], seed: int
) -> tuple[int, int | None]:
    """Races the rivals, or tests a single one. Returns the runs, and the best rival's number."""
    named = {f"rival-{number}": chances for number, chances in enumerate(rivals)}
    arms = {arm: (its, luck(seed, arm)) for arm, its in (named | {"baseline": baseline}).items()}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(RUNNERS, coin=f"{__name__}:CoinRunner"),
        patch.dict(CoinRunner.arms, arms),
        patch("random.getrandbits", return_value=seed),  # For the order of the rows.
    ):
        root, order = Path(folder).resolve(), RunRace if len(rivals) > 1 else RunHypotheses
        pending = order(root, _hypotheses(root, list(named), len(baseline)), Options()).prepare()
        with holding(pending) as jobs:
            asyncio.run(run_in_turn(jobs))
            first = jobs[0]
            if not first.batch.race:
                return first.now.spend.runs, 0 if first.result.status == "supported" else None
            race = read_race(first.store, first.batch.race)
            return race.spend.runs, race.rivals.index(race.best) if race.best else None


def _hypotheses(root: Path, rivals: Sequence[str], rows: int) -> list[str]:
    """Writes an investigation with a hypothesis for each rival, and returns their ids."""
    notebook.create(root)
    (root / "rows.csv").write_text("number\n" + "".join(f"{row:05}\n" for row in range(rows)))
    input_ = 'dataset = "rows.csv"\nprompt = "{{number}}"' if rows > 1 else 'prompt = "0"'
    ids = []
    for rival in rivals:
        file = root / f"{rival}.toml"
        file.write_text(_SCENARIO.format(rival=rival, input=input_))
        ids.append(add_hypothesis(f"{rival} helps", load_scenario(file)).id)
    return ids
