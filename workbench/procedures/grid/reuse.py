"""Finds the stored runs that a grid need not pay for again."""

from collections import Counter

from workbench.engine.files_read import ran_todays_program
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.evidence.design import ArmName
from workbench.scenario.keys.fields import MatchedFiles
from workbench.store import batches, runs
from workbench.store.database import Store


class ReusableRuns:
    """Reuses runs of earlier measurements. A test's are biased, since it stops at a verdict."""

    def __init__(self, store: Store, setup: Setup, batch: int = 0) -> None:
        self._store, self._setup, self._batch = store, setup, batch
        fresh = setup.specification.options.fresh
        earlier = [] if fresh else batches.select(store, "id != ? AND NOT own_budget", batch)
        measured = [x for x in earlier if x.command in ("measure", "grid")]
        same_code = [each for each in measured if ran_todays_program(each, setup)]
        # A run keeps its cost, so it cannot speak for a cell whose price has been corrected since.
        priced = [(each.id, each.design.cell_prices) for each in same_code]
        self._sources = {
            arm: [number for number, then in priced if then.get(arm, price) == price]
            for arm, price in setup.design.cell_prices.items()
            if self._is_known(arm)
        }
        slots = setup.resources.slots
        sent = Counter(slot.digest for slot in slots.values())
        # Cells that send the same may differ in price, so each takes only its own runs.
        self._twins = {arm for (_, arm), slot in slots.items() if sent[slot.digest] > 1}

    def _is_known(self, arm: ArmName) -> bool:
        """Whether its digest covers all that shapes a reply. A service may change unseen."""
        runner = self._setup.resources.runners[arm]
        if runner.runs_program:
            # Only files that the user listed are a promise that nothing else matters.
            files = self._setup.scenario.arms[arm].settings.files
            return bool(files.patterns if isinstance(files, MatchedFiles) else files)
        return runner.has_steps

    def origin_for(self, slot: Slot) -> int | None:
        """A run of this request of which the batch has no copy yet."""
        found = self._stored(slot.arm, slot.digest, 1)
        return found[0] if found else None

    def count(self, input_: str, arm: ArmName) -> int:
        """How many of an arm's runs on an input would be copies."""
        design, digests = self._setup.design, self._setup.resources.row_slots[input_, arm].digests
        case = next(case for case in design.cases if case.input == input_)
        rows = case.rows_run if case.rows else [0]
        each = design.runs_by_input[input_] // len(rows)
        wanted = Counter(digests[row] for row in rows)
        return sum(len(self._stored(arm, digest, each * n)) for digest, n in wanted.items())

    def _stored(self, arm: ArmName, digest: str, most: int) -> list[int]:
        if not (sources := self._sources.get(arm)):
            return []
        own = arm if arm in self._twins else None
        return runs.not_yet_copied(self._store, self._batch, digest, sources, own, most)
