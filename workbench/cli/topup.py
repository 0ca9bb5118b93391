"""What `topup` does: it raises a scenario's cap or the investigation's, and may then resume."""

from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from workbench.cli.output import confirm, say
from workbench.cli.results import show_results
from workbench.cli.watch import run_watched
from workbench.common.errors import Exit, InputError
from workbench.common.money import usd
from workbench.common.places import NOTEBOOK
from workbench.common.text import shown
from workbench.investigation import actions
from workbench.investigation.running.recording import record_missing_costs
from workbench.investigation.running.resuming import resume_after_top_up
from workbench.investigation.state import read_investigation
from workbench.procedures.presenting.breakdown import USUAL_ROWS
from workbench.report.standings import limit_json
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store.database import Store


@dataclass(frozen=True)
class Raise:
    """Which caps to raise, and by how much."""

    root: Path
    of_investigation: bool
    scenario: Scenario | None
    usd: Decimal
    runs: int

    @classmethod
    def of(cls, file: Path, also: Path | None, amount: str, runs: int) -> Self:
        dollars = actions.parse_usd(amount)
        if file.name != NOTEBOOK:
            if also:
                raise InputError(f"`--also` goes with a top-up of {NOTEBOOK}. Name that first.")
            scenario = load_scenario(file)
            return cls(scenario.root, False, scenario, dollars, runs)
        if not file.is_file():
            raise InputError(f"There is no {shown(file)}. `workbench init` starts one.")
        if runs:
            raise InputError("An investigation's cap is in dollars. Give `--runs` to a scenario.")
        root, other = file.parent.resolve(), load_scenario(also) if also else None
        if other and other.root != root:
            raise other.error(f"it is no part of the investigation in {root}. Name another.")
        return cls(root, True, other, dollars, runs)

    def make(self, account: str | None = None) -> tuple[str, dict[str, Any]]:
        """Adds the entries, and returns what to say and the JSON."""
        said, data = [], {}
        if scenario := self.scenario:  # First, since it may be refused.
            entry = actions.top_up(scenario, self.usd, self.runs, account)
            cap = actions.cap_after(entry, scenario)
            said.append(f"The cap of {entry.scenario} is now {cap}.")
            data = {**entry.model_dump(), "cap_usd": cap.usd, "cap_runs": cap.runs}
        if self.of_investigation:
            entry = actions.top_up_investigation(self.root, self.usd)
            limit = read_investigation(self.root).limit
            said.append(f"The investigation's cap is now {limit.cap}, with {usd(limit.left)} left.")
            data = {**entry.model_dump(), **limit_json(limit), "cap_runs": None}
        return " ".join(said), data


def top_up(asked: Raise, as_json: bool) -> None:
    said, data = asked.make()
    with closing(Store(asked.root, create=False)) as store:
        record_missing_costs(store)
    confirm(said, data, as_json)


def top_up_and_resume(asked: Raise, as_json: bool, quiet: bool) -> Exit:
    batch, pending = resume_after_top_up(asked.root, asked.scenario)

    def raise_cap() -> None:
        said, _ = asked.make(batch.account)
        if not quiet:
            say(said)

    # Every refusal comes before the top-up, so that the command can safely be run again.
    results = run_watched(pending, quiet, once_checked=raise_cap)
    return show_results(pending[0], results, USUAL_ROWS, as_json, quiet)
