"""`improve`: screens candidate fixes on shown rows, and confirms the best on held-back ones.

Both stages are one batch. While it screens, its design has only the baseline. It then takes on the
design of an ordinary test, with the leader as its proposed arm.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.next_steps import NextStep
from workbench.common.text import count, explained, shown
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification, specify
from workbench.engine.strategy import Strategy
from workbench.evidence import screening as rules
from workbench.evidence import tries
from workbench.evidence.design import BASELINE, PROPOSED, ArmName, CaseDesign
from workbench.notebook import file as notebook
from workbench.procedures.attempts import Attempts
from workbench.procedures.base import Procedure
from workbench.procedures.improve.hypothesis import keep_leader
from workbench.procedures.improve.outlook import outlook_of, runs_to_guard, runs_to_screen
from workbench.procedures.improve.presenter import ImprovePresenter
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.procedures.improve.result import ImproveResult, SearchDetails
from workbench.procedures.improve.strategy import Confirmer, Screener
from workbench.procedures.improve.target import (
    as_searched,
    check_prompts,
    target_in,
    with_candidate,
)
from workbench.scenario.conflicts import without_conflict
from workbench.scenario.difference import arm_difference
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import Sources
from workbench.scenario.model import Request, Scenario, join_prompts
from workbench.scenario.rows.given_away import answer_sent
from workbench.scenario.settings import runner_settings
from workbench.scenario.templates.filling import braced
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch, StoredResult
from workbench.store.database import Store

# The screening's doubts that are about its spending, and so still hold in the confirmation.
_LASTING = ("billed_above_worst_case", "file_rewritten", "unknown_usage")


@dataclass(frozen=True)
class Improve(Procedure):
    """A search for a fix. `runs` in its options counts the runs of both stages together."""

    command = "improve"
    runs_as_written = False
    presenter = ImprovePresenter

    case: str | None = None  # The target, if the file leaves a choice.
    prompts: tuple[tuple[str, str], ...] = ()  # The name and the text of each to try.
    leader: Candidate | None = None  # Set once the screening is over.

    @classmethod
    def trying(cls, files: Sequence[Path], case: str | None = None) -> Self:
        """A search among these system prompts, or among its own proposals if there are none."""
        files = list(dict.fromkeys(files))
        taken = Counter([BASELINE, PROPOSED, *(file.name for file in files)])
        names = (x.name if taken[x.name] == 1 else f"{shown(x.parent)}/{x.name}" for x in files)
        return cls(case, tuple(zip(names, map(without_conflict, files), strict=True)))

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        return as_searched(super().read_scenario(file, options), self.case)

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        arms = with_candidate(scenario, self.leader) if self.leader else scenario
        plain = specify(arms, "test", replace(options, runs=None, cases=[]))
        if self.leader:
            return replace(plain, options=options)
        target = target_in(plain.design)
        _refuse_too_few_rows(scenario, target)
        self._refuse_unfit_prompts(scenario)
        on_shown = (x.on("shown") if x is target and x.rows else x for x in plain.design.cases)
        return replace(plain, options=options, design=replace(plain.design, cases=tuple(on_shown)))

    def set_up(self, scenario: Scenario, options: Options) -> Setup:
        setup = super().set_up(scenario, options)
        # Refuse now, before spending, whatever the confirmation would refuse.
        unchanged = replace(self, leader=Candidate("", "", ArmChange()))
        unchanged.specify(scenario, options)
        with closing(Store(scenario.root, create=False)) as store:
            target = target_in(setup.design)
            _, use = _attempts(store).of_a_search(setup, target)
        cases = (replace(x, try_number=use) if x is target else x for x in setup.design.cases)
        setup = setup.with_design(replace(setup.design, cases=tuple(cases)))
        setup.require_cap()
        self._refuse_too_few_runs(setup)
        return setup

    def described_by(self, setup: Setup) -> Scenario | None:
        """The confirmation's scenario, with the file's cases that the search leaves out."""
        if not self.leader:
            return None
        searched = setup.specification.whole
        try:
            written = super().read_scenario(searched.file, setup.specification.options)
        except InputError:  # It is being edited, which must not stop a paid search.
            return searched
        order = {name: at for at, name in enumerate(written.written_cases)}
        others = (x for x in written.cases if x.written_name not in searched.written_cases)
        cases = sorted([*searched.cases, *others], key=lambda x: order.get(x.written_name, 0))
        return replace(searched, cases=tuple(cases))

    async def check(self, setup: Setup) -> None:
        await super().check(setup)
        if (keys := setup.scenario.improve) and not (self.prompts or self.leader):
            runner = setup.resources.runner_to_ask(keys)
            least = Request(runner_settings(keys), "", ({"role": "user", "content": "?"},))
            setup.require_cap(runner.worst_case(least))
            setup.require_known_costs([runner])
            await setup.resources.check_access([runner])
        baseline = setup.scenario.arms[BASELINE]
        texts = [baseline.system, baseline.template or "", *(text for _, text in self.prompts)]
        if await asyncio.to_thread(setup.resources.secrets.hide_in, texts) != texts:
            raise setup.scenario.error(
                "a prompt holds a secret, and `improve` would store and write copies of it. Take "
                "it out of the prompt."
            )

    def strategy(self, store: Store, batch: int, setup: Setup) -> Strategy:
        if self.leader:
            return Confirmer(store, batch, setup)
        return Screener(store, batch, setup, self._given(setup.scenario))

    def result(self, batch: Batch, runs: BatchRuns) -> ImproveResult:
        return ImproveResult(batch, runs)

    def next_stage(self, store: Store, batch: Batch, setup: Setup) -> tuple[Self, Setup] | None:
        found = batch.read("details", SearchDetails)
        if self.leader:
            self._keep_leader(store, batch, setup)
            return None
        lasting = (x for x in batch.result.doubts if x.kind in _LASTING)
        found.doubts = list(dict.fromkeys([*found.doubts, *lasting]))
        if found.screening.phase == "proposing":
            batches.update(store, batch.id, details=found)
            return self, setup
        if not found.leader or any(x.voids for x in batch.result.doubts):
            return None
        confirming = replace(self, leader=found.leader)
        total, found.is_capped = Screener(store, batch.id, setup, ()).total([found.leader.name])
        runs = total - batch.spend.runs - runs_to_guard(setup.design, total)
        test = Setup.of(confirming.specify(setup.scenario, setup.specification.options))
        test = self._as_confirmation(store, test, runs, found)
        # The difference shows a row, which must not be a held-back one.
        rows = test.scenario.inputs_of[target_in(test.design).name]
        one = replace(test.scenario, cases=(min(rows, key=lambda row: row.held_back),))
        found.difference = [(test.resources.secrets.hide(x), y) for x, y in arm_difference(one)]
        with store.writing():
            batches.update(
                store,
                batch.id,
                parameters=confirming,
                design=test.design,
                fingerprint=str(test.specification.fingerprint),
                details=found,
                result=StoredResult(),
            )
        return confirming, test

    def arms_apart(self, batch: Batch) -> list[ArmName]:
        return [BASELINE, *(x.name for x in batch.read("details", SearchDetails).candidates)]

    def arm_alone(self, batch: Batch, arm: ArmName) -> Batch:
        """A candidate's screening, which ran on shown rows alone."""
        alone, target = batch.of_cell(arm), target_in(batch.design)
        target = replace(target, input=batch.read("details", SearchDetails).input, pairs=None)
        cases = (replace(target.on("shown"), shown_before=[]) if target.rows else target,)
        alone.design = replace(alone.design, cases=cases, mode="measure")
        alone.result = StoredResult()
        return alone

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        hypothesis = batch.read("details", SearchDetails).hypothesis
        if hypothesis and not batch.unfinished:
            raise InputError(f"{batch.name} has ended with {hypothesis}. Test that.")
        target = target_in(batch.design)
        rows = scenario.inputs_of.get(target.name, [])
        held_back = [number for number, row in enumerate(rows) if row.held_back]
        if target.units and rows and held_back != list(target.units.held_back):
            raise scenario.error(
                f"it now holds back other rows than when {batch.name} began, so the search may "
                "have seen them. Undo that, or start a new search."
            )

    def check_regradable(self, batch: Batch) -> None:
        raise InputError(
            f"{batch.name} is a search, whose grades chose its runs. Test its hypothesis under "
            "today's graders, or start a new search."
        )

    def _given(self, scenario: Scenario) -> list[Candidate]:
        settings = scenario.arms[BASELINE].settings
        skills = [] if settings.installs_skills else list(map(Sources().body, settings.skills))
        return [
            Candidate(
                name,
                f"The system prompt {name} passes more often",
                ArmChange(system=join_prompts([text, *skills])),
            )
            for name, text in self.prompts
        ]

    def _refuse_unfit_prompts(self, scenario: Scenario) -> None:
        for candidate in self._given(scenario):
            tried = with_candidate(scenario, candidate)
            for case in tried.written_cases.values():
                if case.kind == "target" and (column := answer_sent(tried, case)):
                    raise InputError(
                        f"{candidate.name} has {braced(column)}, which is the expected answer, so "
                        "a gain would show only that the model can copy. Take it out."
                    )
            try:
                check_prompts(tried)
            except InputError as error:
                raise InputError(f"{candidate.name} cannot be tried. {error}") from None

    def _refuse_too_few_runs(self, setup: Setup) -> None:
        outlook, design = outlook_of(setup), setup.design
        needed = rules.Screening(outlook.shown).reach + rules.runs_to_race(len(self.prompts))
        if runs_to_screen(design, outlook.most_runs) >= needed:
            return
        fewest = next(x for x in range(needed, 10 * needed) if runs_to_screen(design, x) >= needed)
        asked = setup.specification.options.runs
        what = "`--runs`" if asked and asked < fewest else "the cap"
        raise setup.scenario.error(
            f"{what} leaves room for {count(outlook.most_runs, 'run')}, and it takes {fewest:,} to "
            f"screen fixes and then confirm one. Raise {what}."
        )

    def _as_confirmation(self, store: Store, test: Setup, runs: int, found: SearchDetails) -> Setup:
        """Fixes the confirmation's rows, its size and its share of `alpha` before it runs."""
        attempts, design = _attempts(store), test.design
        target = target_in(design)
        number, use = attempts.of_a_search(test, target)
        target = tries.as_confirmation(target, number, use)
        target = replace(target, contest=attempts.contest_of(test, target))
        if target.rows:
            target = self._on_held_back_rows(attempts, test, target, found)
        held_back = len(target.rows_run) if target.rows else 0
        pairs = rules.pairs_to_confirm(runs, held_back, found.screening.gain)
        target = replace(target, pairs=max(pairs, rules.FEWEST_HELD_BACK))
        cases = (_beside(target, case) for case in design.cases)
        return test.with_design(replace(design, cases=tuple(cases)))

    def _on_held_back_rows(
        self, attempts: Attempts, test: Setup, target: CaseDesign, found: SearchDetails
    ) -> CaseDesign:
        """The target on the held-back rows that can confirm the leader.

        The search's proposals come from shown rows alone. A user's prompts may have been fitted
        to any row that an earlier batch showed.
        """
        target = replace(target.on("held_back"), holds_for="new_inputs")
        seen = attempts.shown_before(test.scenario.inputs_of[target.name]) if self.prompts else []
        unseen = replace(target, shown_before=seen)
        if 2 * len(unseen.rows_run) >= len(target.rows_run):
            return unseen
        said = (
            f"Earlier batches show {len(seen):,} of the {target.rows_held_back:,} rows that the "
            "fix is confirmed on, so a prompt of your own may have been fitted to them. The result "
            "speaks for these rows, and not for new inputs. Add new rows to test that."
        )
        found.doubts.append(Doubt("shown_before", said, case=target.name))
        return replace(target, holds_for="these_rows")

    def _keep_leader(self, store: Store, batch: Batch, setup: Setup) -> None:
        """Adds a confirmed leader or a lead to the notebook. Only the first gets the finding."""
        result = self.result(batch, BatchRuns.read(store, batch.id))
        if not self.leader or not (result.confirmed or result.is_a_lead):
            return
        try:
            hypothesis, made = keep_leader(setup.scenario, self.case, self.leader, batch)
        except (InputError, OSError) as error:
            said = f"The leader is stored, but is not yet a hypothesis: {explained(error)}"
            step = NextStep("resume", "Then {doing} adds it.", batch.name)
            batch.result.doubts.append(Doubt("not_kept", said, next_step=step))
            batches.update(store, batch.id, result=batch.result)
            return
        with store.writing():
            batches.update(
                store, batch.id, details=replace(result.details, hypothesis=hypothesis.id)
            )
            if result.confirmed:
                files = Digests(made).files() | batch.files
                batches.update(store, batch.id, hypothesis=hypothesis.id, files=files)


def _beside(target: CaseDesign, case: CaseDesign) -> CaseDesign:
    """The case on the target's rows and pairs, if the two share their runs."""
    if case.input != target.input:
        return case
    if case.name == target.name:
        return target
    return replace(case, side=target.side, pairs=target.pairs, shown_before=target.shown_before)


def _attempts(store: Store) -> Attempts:
    return Attempts(notebook.read(store.root), store)


def _refuse_too_few_rows(scenario: Scenario, target: CaseDesign) -> None:
    if not target.rows:
        return
    shown_units, held_back = (len(target.on(side).units_run) for side in ("shown", "held_back"))
    if shown_units < rules.FEWEST_SHOWN or held_back < rules.FEWEST_HELD_BACK:
        is_lopsided = shown_units + held_back >= 2 * (rules.FEWEST_SHOWN + rules.FEWEST_HELD_BACK)
        raise scenario.error(
            f"`{target.name}` has too few distinct rows for a search: {shown_units:,} to screen "
            f"fixes on and {held_back:,} to confirm one on, where it takes {rules.FEWEST_SHOWN} "
            f"and {rules.FEWEST_HELD_BACK}. Add rows{', or change `hold_back`' * is_lopsided}."
        )
