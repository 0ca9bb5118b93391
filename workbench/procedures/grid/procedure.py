"""Says what a grid runs, and chooses its runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.fingerprints import digest
from workbench.common.next_steps import NextStep
from workbench.common.text import count
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import BASELINE, ArmName, CaseDesign
from workbench.evidence.standings import fewest_to_choose
from workbench.procedures.arm_table import settings_in_words
from workbench.procedures.base import Procedure
from workbench.procedures.grid.cells import ranked
from workbench.procedures.grid.presenter import GridPresenter
from workbench.procedures.grid.result import GridDetails, GridResult
from workbench.procedures.grid.reuse import ReusableRuns
from workbench.procedures.phrases import points
from workbench.procedures.sampler import Sampler
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import DATASET_EFFECT, Arm, Scenario
from workbench.scenario.rows.given_away import answer_sent
from workbench.scenario.templates.filling import braced
from workbench.store import batches, runs, symptoms
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch, StoredResult
from workbench.store.database import Store


@dataclass(frozen=True)
class Grid(Procedure):
    command = "grid"
    presenter = GridPresenter

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        if not scenario.grid:
            raise scenario.error("it no longer has a [grid]. Put it back, or start a new batch.")
        _refuse_unsupported(scenario.only(options.cases))
        specification = specify(scenario.of_cells, "measure", options)
        cases = (_on_shown_rows(scenario, case) for case in specification.design.cases)
        design = replace(
            specification.design,
            cases=tuple(_as_tries(scenario, specification.digests, case) for case in cases),
            max_drop=_margin(specification.scenario),
            # The same order each time, so that a grid which was stopped is reused from its start.
            seed=int(digest(scenario.id), 16),
            cell_settings={
                name: settings_in_words(cell.keys) for name, cell in scenario.grid.items()
            },
            cell_prices={name: _price_digest(cell.arm) for name, cell in scenario.grid.items()},
        )
        return replace(specification, design=design)

    def doubts(self, setup: Setup) -> list[Doubt]:
        return [*super().doubts(setup), *grid_doubts(setup)]

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        if tuple(scenario.grid) != batch.design.arms:
            raise scenario.error(
                f"its [grid] no longer has just the cells of {batch.name}.",
                NextStep("measure", "{Do}, which reuses the stored runs.", batch.file),
            )

    def strategy(self, store: Store, batch: int, setup: Setup) -> Sampler:
        return _GridSampler(store, batch, setup)

    def result(self, batch: Batch, runs: BatchRuns) -> GridResult:
        return GridResult(batch, runs)


def _refuse_unsupported(scenario: Scenario) -> None:
    first, *others = (cell.arm for cell in scenario.grid.values())
    for name, case in scenario.written_cases.items():
        if case.metric:
            raise scenario.error(
                f"a [grid] ranks its cells by passes, but `{name}` has a `metric`. Remove that: "
                "the table gives each cell's cost and time anyway."
            )
        for pair in (each for arm in others for each in ((first, arm), (arm, first))):
            if column := answer_sent(
                replace(scenario, arms=dict(zip("ab", pair, strict=True))), case
            ):
                raise scenario.error(
                    f"a prompt of the [grid] has {braced(column)}, which is the answer that "
                    f"`{name}` expects, so it would show only that the model can copy. Take it out."
                )


def _on_shown_rows(scenario: Scenario, case: CaseDesign) -> CaseDesign:
    """The case without its held-back rows, so that those can later confirm the choice."""
    shown = case.on("shown") if case.rows_held_back else case
    if case.rows and not shown.rows_run:
        raise scenario.error(f"`{case.name}` has no shown row to run. Lower its `hold_back`.")
    return shown


def _as_tries(scenario: Scenario, digests: Digests, case: CaseDesign) -> CaseDesign:
    """Makes a later test on these rows count each cell as a try. The best may have been lucky."""
    if not case.rows or case.rows_held_back:
        return case
    with suppress(InputError):  # A baseline that lacks what the cells give is in no test.
        row = scenario.inputs_of[case.name][0]
        return replace(case, contest=digests.request_of(scenario, BASELINE, row))
    return case


def _price_digest(arm: Arm) -> str:
    price = arm.settings.model_keys.price
    return digest({kind: float(rate) for kind, rate in price or () if rate is not None})


def _margin(scenario: Scenario) -> float:
    """The strictest `max_drop` that applies to a case. A test's default on one input is too lax."""
    experiment = scenario.experiment
    usual = experiment.max_drop if "max_drop" in experiment.model_fields_set else DATASET_EFFECT
    return min(case.max_drop or usual for case in scenario.written_cases.values())


def grid_doubts(setup: Setup) -> list[Doubt]:
    """The doubts that only a grid can have, and that are known before it starts."""
    return [*_identical_cells(setup), *_on_the_rows(setup)]


def _identical_cells(setup: Setup) -> Iterator[Doubt]:
    design, slots = setup.design, setup.resources.row_slots
    first_to_send: dict[tuple[str, ...], str] = {}
    for arm in design.arms:
        sent = tuple(x for case in design.cases for x in slots[case.input, arm].digests)
        if (first := first_to_send.setdefault(sent, arm)) != arm:
            said = f"The cells `{first}` and `{arm}` send the same requests"
            yield Doubt("identical_arms", f"{said}, so any difference in passes is noise.")
            return


def _on_the_rows(setup: Setup) -> Iterator[Doubt]:
    design = setup.design
    graded = {case.input: case for case in design.cases if not case.only_gathers}.values()
    for case in (case for case in graded if case.left_out):
        yield Doubt(
            "rows_left_out",
            f"The grid leaves out {len(case.left_out):,} of the {case.rows:,} rows of "
            f"`{case.name}`, because a prompt holds their input.",
            case=case.name,
        )
    fair = (case for case in graded if not case.in_a_prompt)
    units = sum(len(x.units_run) if x.rows else design.runs_for(x) for x in fair)
    needed = fewest_to_choose(len(design.arms), design.max_drop, design.alpha)
    if 0 < units < needed:
        on_rows = any(case.rows for case in graded)
        yield Doubt(
            "few_rows",
            f"With {count(units, 'distinct row' if on_rows else 'run')} a cell, only a clear "
            f"leader can be chosen. Among equals it takes at least {needed:,} to rule out a drop "
            f"of {points(design.max_drop)}. {'Add rows' if on_rows else 'Raise `runs`'}, or raise "
            "`max_drop`.",
        )


class _GridSampler(Sampler):
    """Runs every cell on one row before any goes on to the next."""

    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        super().__init__(store, batch, setup)
        self._reusable = ReusableRuns(store, setup, batch)
        self._dropped: set[ArmName] = set()
        # A regrade keeps what was found broken, and `resume` has replaced those errors by now.
        failing = {run.arm for run in self.runs.runs.values() if run.state == "failed"}
        for cell in batches.get(store, batch).read("details", GridDetails).cells:
            if cell.broken and cell.name in failing:
                self.goes_on_without(cell.name)

    def goes_on_without(self, arm: ArmName) -> bool:
        is_new = arm not in self._dropped
        self._dropped.add(arm)
        others_work = len(self._dropped) < len(self._design.arms)
        if is_new and others_work:
            for lane in self._lanes.values():
                lane.drop(arm)
        return others_work

    @property
    def _broken(self) -> set[ArmName]:
        """The dropped cells. If all broke, as in an outage, only those that never worked."""
        arms = set(self._design.arms)
        if self._dropped != arms:
            return set() if self.ending else self._dropped
        worked = {run.arm for run in self.runs.runs.values() if run.state == "graded"}
        return arms - worked if worked else set()

    def _or_a_stored_run(self, slot: Slot) -> Slot:
        origin = self._reusable.origin_for(slot)
        return replace(slot, origin=origin) if origin else slot

    def _still_wanted(self, slot: Slot) -> bool:
        return True  # No verdict can end a grid early.

    def result(self, *, final: bool) -> StoredResult:
        result = super().result(final=final)
        result.doubts += self._prompts_never_read() if final else []
        return result

    def details(self, *, final: bool) -> object:
        if not final:
            return {}
        found = ranked(self._design, self.runs, self._broken)
        reused, oldest = runs.copies_in(self._store, self.runs.batch)
        stored = asdict(GridDetails([], found.rows, reused, oldest, found.in_full))
        return stored | {"cells": [cell.model_dump() for cell in found.cells]}

    def _prompts_never_read(self) -> list[Doubt]:
        arms, runners = self._setup.scenario.arms, self._setup.resources.runners
        programs = {x: arm.system for x, arm in arms.items() if runners[x].runs_program}
        if len(set(programs.values())) < 2:
            return []
        with_one = (name for name, system in programs.items() if system)
        seen = [x for arm in with_one for x in symptoms.reaches(self._store, self.runs.batch, arm)]
        if not (seen and all(each.system_unread for each in seen)):
            return []
        said = (
            "The cells differ in their system prompt, which the program never read. Let it read "
            "the file $WORKBENCH_SYSTEM, or edit its own prompt with a gateway's `replace`."
        )
        return [Doubt("change_not_applied", said, voids=True)]
