"""Orders to start new batches. An order is plain data, so the app can hand one to a process."""

import random
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from workbench.common.errors import InputError
from workbench.common.fingerprints import Fingerprint
from workbench.common.places import NOTEBOOK
from workbench.common.text import shown
from workbench.engine.setup import Setup
from workbench.engine.specification import Options
from workbench.investigation.adopt.retests import checked_for_adoption
from workbench.investigation.running.exports import Exports
from workbench.investigation.running.pending import NewBatch, Pending, going_on_from_clean_runs
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis, Notebook
from workbench.procedures.attempts import Attempts
from workbench.procedures.base import Procedure
from workbench.procedures.hypothesis_test import HypothesisTest
from workbench.procedures.race.procedure import Rival, refuse_unlike
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario
from workbench.store import batches
from workbench.store.database import Store


class Order(Protocol):
    def prepare(self) -> Sequence[Pending]:
        """Reads and checks all that is needed, and spends nothing. Raises InputError."""


def set_up_in_turn(procedure: Procedure, scenario: Scenario, options: Options) -> Setup:
    """Sets a batch up, as the next try on its baseline if it is one."""
    setup = procedure.set_up(scenario, options)
    if not (procedure.runs_as_written and setup.design.contrast and setup.design.gives_verdicts):
        return setup
    with closing(Store(scenario.root, create=False)) as store:
        return Attempts(notebook.read(scenario.root), store).as_next_try(setup)


@dataclass(frozen=True)
class RunFile:
    """An order to run one scenario by a procedure."""

    procedure: Procedure
    file: Path
    options: Options = field(default_factory=Options)
    exports: Exports = field(default_factory=Exports)

    def prepare(self) -> list[NewBatch]:
        scenario = self.procedure.read_scenario(self.file, self.options)
        procedure = self.procedure.suited_to(scenario)
        setup = set_up_in_turn(procedure, scenario, self.options)
        if setup.design.grid and self.exports.receipts:
            raise scenario.error(
                "a receipt is for one prompt, and a [grid] runs several. Leave out `--receipts`."
            )
        return [NewBatch(procedure, setup, self.exports)]


@dataclass(frozen=True)
class RunHypotheses:
    """An order to test hypotheses, one after another."""

    root: Path
    names: Sequence[str]
    options: Options = field(default_factory=Options)
    exports: Exports = field(default_factory=Exports)

    def prepare(self) -> list[NewBatch]:
        book = notebook.read(self.root)
        hypotheses = {each.id: each for each in map(book.find, self.names)}
        procedure = self._procedure(len(hypotheses))
        prepared, together = [], batches.new_uid()
        with closing(Store(self.root, create=False)) as store:
            attempts = Attempts(book, store)
            for each in hypotheses.values():
                scenario = checked_for_adoption(self._scenario_of(each), each, book)
                _refuse_anothers_change(scenario, each, book)
                setup = attempts.as_next_try(procedure.set_up(scenario, self.options))
                setup = going_on_from_clean_runs(store, each, setup)
                if not procedure.race:  # Rivals split one try's share of `alpha` between them.
                    attempts.add(setup.design)
                prepared.append(NewBatch(procedure, setup, self.exports, each, together))
        return prepared

    def _procedure(self, hypotheses: int) -> Procedure:
        return HypothesisTest()

    def _scenario_of(self, hypothesis: Hypothesis) -> Scenario:
        scenario = load_scenario(self.root / hypothesis.scenario)
        if scenario.root != self.root:
            raise scenario.error(
                "it lies outside this investigation, so its spend could be counted in two ledgers. "
                f"Move it under {shown(self.root)}, or write a scenario there that `extends` it."
            )
        return scenario


def _refuse_anothers_change(scenario: Scenario, hypothesis: Hypothesis, book: Notebook) -> None:
    """Refuses a file that two hypotheses share, if it now holds what only the other one tested."""

    def tested(each: Hypothesis) -> set[Fingerprint]:
        return {finding.fingerprint for finding in book.attempts.get(each.id, [])}

    own = tested(hypothesis)
    for other in (x for x in book.hypothesis if own and x.scenario == hypothesis.scenario):
        if own.isdisjoint(tested(other)) and Digests(scenario).fingerprint() in tested(other):
            raise scenario.error(
                f"it now holds what {other.id} tested, so the result would be filed under the "
                f"wrong claim. Give {hypothesis.id}'s change files of its own, and correct its "
                f"`scenario` in {NOTEBOOK}."
            )


@dataclass(frozen=True)
class RunRace(RunHypotheses):
    """An order to test rival hypotheses at once, on shared runs of their baseline."""

    def prepare(self) -> list[NewBatch]:
        rivals = super().prepare()
        refuse_unlike({x.hypothesis.id: x.setup.specification for x in rivals if x.hypothesis})
        return rivals

    def _procedure(self, hypotheses: int) -> Procedure:
        if hypotheses < 2:
            raise InputError("A race needs two hypotheses or more. Name another, or use `test`.")
        return Rival(batches.new_uid(), hypotheses, random.getrandbits(48))
