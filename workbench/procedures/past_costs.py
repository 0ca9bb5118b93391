"""What a run is likely to cost, going by the stored runs that are most like it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial
from typing import NamedTuple

from workbench.common.money import ZERO
from workbench.common.places import name_within
from workbench.engine.resources import RowSlots, Slot
from workbench.engine.setup import Setup
from workbench.procedures.arm_table import settings_in_words
from workbench.store import history, versions
from workbench.store.database import Store
from workbench.store.history import PastRun
from workbench.wire.model import Usage

_CHARS_PER_TOKEN = 4
# An arm's bill holds for another only if they agree on the keys with one of these in their name.
_BILLED_BY = {"runner", "model", "price", "service_tier", "max_run_usd"}


class Likely(NamedTuple):
    cost: Decimal = ZERO
    runs: frozenset[int] = frozenset()  # Those that it comes from.


class PastCosts:
    def __init__(self, store: Store, setup: Setup) -> None:
        self._setup = setup
        self._of_requests = cache(partial(history.runs_of_requests, store))
        self._of_arm = cache(partial(history.runs_of_arm, store, setup.scenario.id))
        files = [name_within(store.root, x) for x in (setup.scenario.file, *setup.scenario.sources)]
        self._of_files = cache(partial(history.runs_of_files, store, files))
        self._graders: dict[str, set[str]] = defaultdict(set)  # By input.
        for case in setup.design.cases:
            self._graders[case.input].add(case.graders)
        self._version = cache(partial(versions.get, store))

    def of_a_run(self, rows: RowSlots) -> Likely:
        """A run's cost without judges: past bills at the same price, or else repriced tokens."""
        slot = rows[0]
        keys = _billing(settings_in_words(slot.request.settings.model_dump(exclude_defaults=True)))
        for past, is_its_own in self._nearest_first(rows):
            billed = {
                x.id: x.billed
                for x in past
                if is_its_own and x.billed is not None and self._was_billed_alike(x, keys, slot)
            }
            repriced = {} if billed else {x.id: _repriced(x, slot) for x in past}
            if costs := billed or {run: x for run, x in repriced.items() if x is not None}:
                return _mean(costs)
        return Likely()

    def of_its_judges(self, rows: RowSlots) -> Likely:
        """The cost of judging a run with these graders. Others may have asked another model."""
        graders = self._graders[rows[0].input]
        for past, _ in self._nearest_first(rows):
            if costs := {
                x.id: x.judged for x in past if x.judged is not None and x.graders in graders
            }:
                return _mean(costs)
        return Likely()

    def _nearest_first(self, rows: RowSlots) -> Iterator[tuple[list[PastRun], bool]]:
        """Groups of runs, each with whether they are of this arm, as it is or as it was."""
        slot = rows[0]
        yield self._of_requests(tuple(rows.digests[: history.RECENT])), True
        yield self._of_arm(slot.arm), True
        for arm in self._setup.design.arms:
            if other := self._setup.resources.row_slots.get((slot.input, arm)):
                yield self._of_requests(tuple(other.digests[: history.RECENT])), False
        yield self._of_files(), False

    def _was_billed_alike(self, run: PastRun, keys: Mapping[str, str], slot: Slot) -> bool:
        if version := self._version(run.batch, run.arm):
            return _billing(version.settings) == keys
        # With no settings on record, its tokens are the safer guide.
        return _repriced(run, slot) is None


def _billing(settings: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if _BILLED_BY & set(key.split("."))}


def _repriced(run: PastRun, slot: Slot) -> Decimal | None:
    """What its tokens would cost this arm, whose system prompt may be longer than all it sent."""
    if not run.tokens or run.billed is None:
        return None
    usage = Usage(**run.tokens)
    more = max(len(slot.request.system) // _CHARS_PER_TOKEN - usage.all_input, 0)
    return slot.runner.cost_of(replace(usage, input=usage.input + more))


def _mean(costs: Mapping[int, Decimal]) -> Likely:
    return Likely(sum(costs.values(), ZERO) / len(costs), frozenset(costs))
