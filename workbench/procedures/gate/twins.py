"""Finds the files of a pattern whose tests another file has too, such as an adopted fix's.

Running both would bill each test twice, and count each drop twice.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.engine.setup import Setup
from workbench.evidence.design import ArmName
from workbench.procedures.gate.sides import Change, Side, read_side
from workbench.procedures.git import Repository
from workbench.scenario.fingerprint import Digests, price_digest
from workbench.scenario.model import Case, Scenario

Gated = tuple[Change, Setup | None]
# Keys that make no test stricter, or that `_Test` holds in another form.
_NO_BEARING = {"budget_usd", "budget_runs", "concurrency", "min_effect", "max_drop"}


@dataclass(frozen=True)
class _Test:
    """One case, with all its rows: a drop in some of them is another test than one in all."""

    asks: Hashable  # What it sends and how it is graded.
    max_drop: float | None  # None for the default, which also looks for a broad drop.
    min_pass: float

    def is_within(self, other: "_Test") -> bool:
        """Whether the other asks the same, at least as strictly."""
        own, others = self.max_drop, other.max_drop
        allows_as_much = own >= others if own and others else own == others
        return self.asks == other.asks and allows_as_much and self.min_pass <= other.min_pass


def deleted_twins(
    files: Sequence[Path], matched: Collection[Path], repository: Repository, asked: Change
) -> dict[Path, Change]:
    """The matched files that the change deletes, and whose tests all stay in another file."""
    before = repository.copy_of(asked.base)
    after = repository.copy_of(asked.head) if asked.head else repository.top
    names = {file: repository.name_of(file) for file in files}
    staying = [file for file in files if (after / names[file]).is_file()]
    if not (deleted := [file for file in files if file in matched and file not in staying]):
        return {}
    where = f"At the base, {asked.base[:7]}: "
    sides = {
        file: read_side(before, name, where)
        for file, name in names.items()
        if (before / name).is_file()
    }
    edited = [before / name for name in repository.changed(asked) if (after / name).exists()]

    def stands_in_for(gone: Side, other: Side) -> bool:
        # Two prompt files may have been alike until now, and only this scenario reads one of them.
        if any(x.is_relative_to(path) for path in gone.paths - other.paths for x in edited):
            return False
        return all(
            any(_are_within(own, others) for others in _tests_by_arm(other))
            for own in _tests_by_arm(gone)
        )

    found = {}
    for file in deleted:
        others = (x for x in staying if x in sides and stands_in_for(sides[file], sides[x]))
        if other := next(others, None):
            found[file] = replace(
                asked,
                file=names[file].as_posix(),
                scenario=sides[file].scenario.id,
                same_as=names[other].as_posix(),
            )
    return found


def run_once(found: Mapping[Path, Sequence[Gated]], matched: Collection[Path]) -> list[Gated]:
    """Takes away the setup of each matched file whose tests another setup will run."""
    gated = [each for of_file in found.values() for each in of_file]
    files = [file for file, of_file in found.items() for _ in of_file]
    running = {at: setup.scenario for at, (_, setup) in enumerate(gated) if setup}
    if not matched or len(running) < 2:
        return gated
    tests = {at: list(_tests(scenario, list(scenario.arms))) for at, scenario in running.items()}
    # Of two that are alike, the one that extends the other reads more files, and is skipped.
    for at in sorted(running, key=lambda at: (len(running[at].sources), at), reverse=True):
        change = gated[at][0]
        twins = (
            gated[other][0]
            for other in tests
            if files[other] != files[at]
            and gated[other][0].program_files == change.program_files
            and _are_within(tests[at], tests[other])
        )
        if files[at] in matched and (twin := next(twins, None)):
            notes = [note for note in change.notes if note not in twin.notes]
            gated[at] = replace(change, same_as=twin.file, notes=notes), None
            del tests[at]
    return gated


def _are_within(tests: Sequence[_Test], others: Sequence[_Test]) -> bool:
    by_question: dict[Hashable, list[_Test]] = {}
    for other in others:
        by_question.setdefault(other.asks, []).append(other)
    return all(any(map(test.is_within, by_question.get(test.asks, ()))) for test in tests)


def _tests_by_arm(side: Side) -> list[list[_Test]]:
    return [list(_tests(side.scenario, [arm])) for arm in side.scenario.arms]


def _tests(scenario: Scenario, arms: Sequence[ArmName]) -> Iterator[_Test]:
    digests, experiment = Digests(scenario), scenario.experiment
    # No request's digest covers these, but they decide which code is run, and with what.
    of_arms = [
        [dict(scenario.arms[arm].settings).get(key) for key in ("folder", "pass_env")]
        for arm in arms
    ]
    shared = repr([experiment.model_dump(exclude=_NO_BEARING), of_arms])
    at_the_top = experiment.max_drop if "max_drop" in experiment.model_fields_set else None
    by_name: dict[str, list[Case]] = {}
    for case in scenario.cases:
        by_name.setdefault(case.written_name, []).append(case)
    for rows in by_name.values():
        case = scenario.as_guard(rows[0])
        sent = sorted(
            (*(digests.request_of(scenario, arm, row) for arm in arms), digests.graders(row))
            for row in rows
        )
        prices = [price_digest(scenario.arms[arm]) for arm in arms if case.metric == "cost"]
        how = case.in_dataset, case.cluster, case.runs, case.defect_rate, *prices
        yield _Test((shared, how, tuple(sent)), case.max_drop or at_the_top, case.min_pass or 0)
