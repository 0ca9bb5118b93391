"""What `blame` is asked, what it refuses, and what it does with its answer."""

from dataclasses import dataclass, replace
from pathlib import Path

from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, suggest
from workbench.common.text import explained, os_cause, shown
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.blame.search import Search
from workbench.evidence.design import Design
from workbench.procedures.base import Procedure
from workbench.procedures.blame.answer import KindName, SearchAnswer
from workbench.procedures.blame.hypothesis import keep_answer
from workbench.procedures.blame.kinds.commits import CommitPieces
from workbench.procedures.blame.kinds.differences import DifferencePieces
from workbench.procedures.blame.kinds.input import InputPieces
from workbench.procedures.blame.kinds.steps import StepPieces
from workbench.procedures.blame.pieces import Pieces, Question
from workbench.procedures.blame.presenter import BlamePresenter
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.blame.strategy import Searcher, design_of_search
from workbench.procedures.gate.scenarios import refuse_moved_checkout
from workbench.procedures.git import Commits
from workbench.scenario.model import Case, Scenario
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store

KINDS: dict[KindName, type[Pieces]] = {
    "differences": DifferencePieces,
    "input": InputPieces,
    "commits": CommitPieces,
    "steps": StepPieces,
}


@dataclass(frozen=True, kw_only=True)
class SearchSpecification(Specification):
    pieces: Pieces

    @property
    def search(self) -> Search:
        """A search that has not begun, which can say how long it may take."""
        return self.pieces.search(len(self.pieces.listed), design_of_search(self.design))

    @property
    def own_replays(self) -> tuple[Case, int]:
        return self.pieces.case, self.search.most_runs


def searched(setup: Setup) -> SearchSpecification:
    assert isinstance(setup.specification, SearchSpecification)
    return setup.specification


@dataclass(frozen=True, kw_only=True)
class Blame(Question, Procedure):
    command = "blame"
    runs_as_written = False
    presenter = BlamePresenter

    save: Path | None = None  # Where to write the smallest prompt or input that keeps the effect.
    add: bool = False  # Whether to add the answer to the notebook as a hypothesis.

    @property
    def compared_commits(self) -> Commits | None:
        return self.commits

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        return KINDS[self.kind].read_scenario(self, file, options)

    def specify(self, scenario: Scenario, options: Options) -> SearchSpecification:
        if scenario.has_stored_replies:
            raise scenario.error(
                "blame needs new replies to the variants that it makes, and stored ones cannot "
                "change. Give each arm a runner that calls something, or look for `patterns`."
            )
        chosen = scenario.only(options.cases).inputs_of
        if len(chosen) > 1:
            hint = suggest("", chosen, "cases")
            raise scenario.error(f"blame searches on one case. Name it with `--case`. {hint}")
        (rows,) = chosen.values()
        if rows[0].metric:
            raise scenario.error(
                f"blame searches on passes and failures, but `{rows[0].written_name}` has a "
                "`metric`. Give it a case with a rule such as `max_length` in its place."
            )
        # Under another rule, `runs` is a fixed number, and usually too few for this one.
        as_written = scenario.experiment.rule == "sequential" or rows[0].in_dataset
        runs = options.runs or (None if as_written else Design.runs)
        options = replace(options, cases=list(chosen), rule="sequential", runs=runs)
        plain = specify(scenario, "compare", options)
        if (case := plain.design.cases[0]).rows_held_back:
            # Its answer becomes a fix, which must not be fitted to the rows that will confirm it.
            if not (shown := case.on("shown")).rows_run:
                raise scenario.error(f"all rows of `{case.name}` are held back. Lower `hold_back`.")
            plain = replace(plain, design=replace(plain.design, cases=(shown,)))
        pieces = KINDS[self.kind](self, plain)
        specification = SearchSpecification(
            plain.whole, plain.scenario, plain.options, plain.design, plain.digests, pieces=pieces
        )
        if not specification.search.fewest_to_confirm:
            raise scenario.error(
                f"with `runs` at {plain.design.runs}, no result could confirm a culprit. Raise it."
            )
        return specification

    def strategy(self, store: Store, batch: int, setup: Setup) -> Searcher:
        return Searcher(store, batch, setup, self.kind, searched(setup).pieces)

    def result(self, batch: Batch, runs: BatchRuns) -> BlameResult:
        return BlameResult(batch, runs)

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        if self.commits:
            refuse_moved_checkout(batch, scenario)
        if batch.hypothesis:
            raise InputError(
                f"{batch.name} has its answer, which is {batch.hypothesis}. Test that."
            )

    def check_regradable(self, batch: Batch) -> None:
        raise InputError(f"{batch.name} is a search, whose grades chose its runs. Start a new one.")

    def follow_up(self, store: Store, batch: Batch, setup: Setup) -> list[str]:
        result = self.result(batch, BatchRuns(batch.id))
        if not result.answer.confirmed:
            return []
        said = []
        try:
            if self.add or (result.answer.smallest and setup.scenario.is_toml):
                keep_answer(store, result, searched(setup).pieces, as_hypothesis=self.add)
        except (InputError, OSError) as error:
            said.append(_not_kept(store, batch, error))
        try:
            if self.save:
                what = "input" if result.answer.smallest else "prompt"
                said.append(
                    f"Saved the smallest {what} as {shown(save(result.answer, self.save))}."
                )
        except InputError as error:
            said.append(_not_kept(store, batch, error))
        return said


def save(found: SearchAnswer, path: Path) -> Path:
    """Writes the smallest prompt or input that keeps the effect. It never replaces a file."""
    if found.text_to_save is None:
        raise InputError("The culprit is no line of the system prompt, so there is none to save.")
    try:
        with path.open("x", encoding="utf-8") as file:
            # An input's file is sent as it is, but a system prompt's is trimmed.
            file.write(found.text_to_save + ("" if found.smallest else "\n"))
    except OSError as error:
        raise InputError(f"{os_cause(error)}. Choose another place for it.") from None
    return path


def _not_kept(store: Store, batch: Batch, error: InputError | OSError) -> str:
    """Stores and returns a doubt: a file that cannot be written must not hide a paid answer."""
    doubt = Doubt("not_kept", f"The answer is stored, but not kept as asked: {explained(error)}")
    batch.result.doubts.append(doubt)
    batches.update(store, batch.id, result=batch.result)
    return f"Warning: {doubt}"
