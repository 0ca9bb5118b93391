"""The commits of a change. Each gives its own arm, and all are tested on the same case."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError
from workbench.common.text import count
from workbench.engine.specification import Options, Specification
from workbench.evidence.blame.in_order import InOrder
from workbench.evidence.blame.suspicion import Mix
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.blame.answer import Piece, SearchAnswer
from workbench.procedures.blame.pieces import Draft, Pieces, Question
from workbench.procedures.gate.reach import beyond_the_scenario, split_by_depends_on
from workbench.procedures.gate.scenarios import (
    guarded_changes,
    proposed_arm,
    scenario_between,
    with_weights,
)
from workbench.procedures.gate.sides import Side, read_side, refuse_outsiders, with_columns_for
from workbench.procedures.git import Commit, Commits, Repository
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.loading.template_checks import check_names_are_bound
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.scripts import own_program, programs_of, scripts_of


class CommitPieces(Pieces):
    """A mix is the scenario as the last of its commits left it."""

    search = InOrder

    def __init__(self, question: Question, specification: Specification) -> None:
        super().__init__(question, specification)
        assert question.commits
        assert question.tip
        scenario, commits = self.scenario, question.commits
        self._digests = Digests(scenario)
        base, head = scenario.arms.values()
        repository = Repository.holding(scenario.file)
        top = repository.copy_of(commits.base) if commits.head else repository.top
        tests = Side(top, replace(scenario, arms={BASELINE: base if commits.head else head}))
        tests = tests.taken_as(commits)
        self._history = history = _History(repository, scenario.file, tests)
        history.arm_at(commits.base)
        self._arms: list[Arm | None] = [base]  # None for a commit that does not load.
        self.listed, self._last_sent = [], self._sent(base)
        self._last_loaded, passed_over = commits.base, 0
        for commit in repository.history(commits.base, question.tip):
            if len(self.listed) > limits.COMMITS:
                break
            # After a commit that does not load, any file may be the one that mends it.
            is_read = not self._arms[-1] or history.is_read(commit.files)
            if is_read or history.changes_program(self._last_loaded, commit.sha):
                self._take(commit)
            else:
                passed_over += 1
        if not commits.head:
            self._add(Piece(change="changed", text="Not yet committed", part="commit"), head)
        if len(self.listed) > limits.COMMITS:
            raise scenario.error(
                f"more than {limits.COMMITS} commits change what it reads. Give a later `--base`."
            )
        self._warn(passed_over)

    @classmethod
    def read_scenario(cls, question: Question, file: Path, options: Options) -> Scenario:
        """Takes the tests from the working tree. With a `--head`, it trusts only the base's."""
        assert question.commits
        base, head = question.commits.base, question.commits.head
        repository = Repository.holding(file)
        before = repository.copy_of(base)
        if head:
            scenario = scenario_between(file, question.commits)
            old = scenario.arms[BASELINE]
            tests = Side(before, replace(scenario, arms={BASELINE: old})).taken_as(question.commits)
            new = _History(repository, scenario.file, tests).arm_at(head)
            return replace(scenario, arms={BASELINE: old, PROPOSED: new})
        scenario = load_scenario(file)
        tests = Side(repository.top, scenario).taken_as(question.commits)
        old = _History(repository, scenario.file, tests).arm_at(base)
        arms = {BASELINE: old, PROPOSED: tests.arm}
        return replace(scenario, arms=arms, copies={before: repository.top})

    @property
    def temporary(self) -> dict[Path, str]:
        return self._history.copies

    def mixed(self, mix: Mix, case: Case) -> tuple[Arm, Case]:
        if not (arm := self._arms[len(mix)]):
            raise InputError("That commit does not load.")
        return arm, with_columns_for(arm, case)

    def draft(self, found: SearchAnswer) -> Draft:
        draft = super().draft(found)
        if self._sent(draft.arms[BASELINE]) == self._sent(draft.arms[PROPOSED]):
            raise self.scenario.error(
                "the change is in files that `files` does not list, so it cannot be copied into a "
                "hypothesis."
            )
        return draft

    def _take(self, commit: Commit) -> None:
        arm = None
        with suppress(InputError):
            arm = self._history.arm_at(commit.sha)
        piece = Piece(change="changed", text=commit.subject, part="commit", commit=commit.sha)
        self._add(piece, arm)

    def _add(self, piece: Piece, arm: Arm | None) -> None:
        """Lists a commit, unless its runs would be the same as those of the last that loaded."""
        if arm:
            sent = self._sent(arm)
            is_same = sent == self._last_sent and not self._history.changes_program(
                self._last_loaded, piece.commit
            )
            self._last_sent, self._last_loaded = sent, piece.commit or self._last_loaded
            if is_same:
                while not self._arms[-1]:
                    del self._arms[-1], self.listed[-1]
                return
        self._arms.append(arm)
        self.listed.append(piece)

    def _sent(self, arm: Arm) -> list[str]:
        scripts = [self._digests.path(path) for path in _scripts(arm) if path.is_file()]
        requests = (arm.request(with_columns_for(arm, case)) for case in self.scenario.cases)
        return [*scripts, *map(self._digests.request, requests)]

    def _warn(self, passed_over: int) -> None:
        pieces = zip(self.listed, self._arms[1:], strict=True)
        if broken := [(piece.commit or "")[:7] for piece, arm in pieces if not arm]:
            self.doubts.append(
                Doubt(
                    "commits_skipped",
                    f"Skipped {count(len(broken), 'commit')} in which the scenario does not load, "
                    f"or sets another endpoint: {', '.join(broken[:10])}.",
                )
            )
        is_narrowed = self.scenario.experiment.depends_on is not None
        if passed_over and is_narrowed and own_program(dict(self.scenario.arms[PROPOSED].settings)):
            self.doubts.append(
                Doubt(
                    "commits_passed_over",
                    f"Passed over {count(passed_over, 'commit')} that changed no file that the "
                    "program depends on. If it reads files outside `depends_on`, add them there, "
                    "or a later commit may be blamed for what these did.",
                )
            )


class _History:
    """Reads the arm of any commit, held to what the side with the tests allows."""

    def __init__(self, repository: Repository, file: Path, tests: Side) -> None:
        self._repository, self._file, self._tests = repository, file, tests
        self._read = _names_read(tests)  # By any commit so far.
        self._latest = tests  # The side that was read last.
        self.copies: dict[Path, str] = {}

    def is_read(self, files: list[Path]) -> bool:
        return any(not self._read.isdisjoint((file, *file.parents)) for file in files)

    def changes_program(self, before: str, after: str | None) -> bool:
        """Whether a file changed that is not the scenario's, and that its program may read."""
        sides = self._tests, self._latest
        if not any(programs_of(side.arm.settings) for side in sides):
            return False
        names, _ = split_by_depends_on(self._repository, Commits(before, after), *sides)
        return bool(beyond_the_scenario(names, *sides))

    def arm_at(self, commit: str) -> Arm:
        """Raises InputError if it does not load, or may not be run."""
        repository, tests = self._repository, self._tests
        top, name = repository.copy_of(commit), repository.name_of(self._file)
        self.copies[top], where = commit[:7], f"At {commit[:7]}: "
        if not (top / name).exists():
            self._lend_tests(top)
        side = replace(tests, top=top, scenario=read_side(top, name, where).scenario)
        self._read |= _names_read(side)
        self._latest = side
        if tests.top == repository.top:
            refuse_outsiders(side, tests, repository.top)
        else:
            refuse_outsiders(tests, side, repository.top)
        if keys := guarded_changes(tests, side):
            raise tests.scenario.error(
                f"{commit[:7]} sets another `{keys[0]}`, which decides who can get the API key. "
                "Choose a range of commits that does not start or end with such a change."
            )
        with tests.scenario.blaming(tests.scenario.cases[0]):
            arm = with_weights(proposed_arm(tests, side), self._file.parent)
        # The gate takes the fixture for a part of the test. Here it is one more suspect.
        fixture = {"fixture": side.arm.settings.fixture}
        arm = replace(arm, settings=arm.settings.model_copy(update=fixture))
        cases = tuple(with_columns_for(arm, case) for case in tests.scenario.cases)
        scenario = replace(tests.scenario, arms={BASELINE: arm}, cases=cases)
        check_names_are_bound(scenario)
        for case in cases:
            scenario.request(BASELINE, case)
        return arm

    def _lend_tests(self, top: Path) -> None:
        """Gives a commit that is older than the scenario today's files, apart from the arm's."""
        tests = self._tests
        for path in filter(tests.holds, tests.paths - {*tests.arm.settings.paths}):
            if not (target := top / tests.name_of(path)).exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy)(path, target)


def _scripts(arm: Arm) -> list[Path]:
    tables = [arm.settings, *arm.settings.tool]
    return [script for table in tables for script in scripts_of(table)]


def _names_read(side: Side) -> set[Path]:
    return {Path(side.name_of(path)) for path in (*side.paths, *_scripts(side.arm))}
