"""Checks the graders against their examples, before a batch relies on them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from workbench.common.doubts import Doubt
from workbench.common.text import shown
from workbench.engine.file_watch import FileSet, FileWatch
from workbench.engine.setup import Setup
from workbench.engine.worker import Worker
from workbench.graders.base import Grader
from workbench.graders.examples import TriedExample, try_examples
from workbench.graders.judge_record import JudgeRecord
from workbench.runners.base import Reply, RunError
from workbench.scenario.model import Arm, Case, Scenario

_LISTED = 5


def graders_in_use(setup: Setup) -> Iterator[tuple[Grader, Case, Arm]]:
    """Each grader once, with the case and the arm that its examples are tried on."""
    arm, seen = next(iter(setup.scenario.arms.values())), set()
    for case in setup.scenario.cases:
        for grader in setup.resources.graders(case):
            if id(grader) not in seen:
                seen.add(id(grader))
                yield grader, _first_case(setup.specification.whole, grader, arm) or case, arm


def _first_case(whole: Scenario, grader: Grader, arm: Arm) -> Case | None:
    """The first that gives the grader its values. `--case` must not change what examples mean."""
    for case in sorted(whole.cases, key=lambda case: case.held_back):
        uses_it = any(spec is grader.spec for spec in case.graders)
        if uses_it and not grader.spec.empty_names(case.values(arm.settings)):
            return case
    return None


async def try_free_graders(setup: Setup) -> list[TriedExample]:
    return [
        example
        for grader, case, arm in graders_in_use(setup)
        if not grader.spec.asks_model
        for example in await try_examples(grader, case, arm, _never_asks)
    ]


async def refuse_wrong_examples(setup: Setup) -> None:
    if wrong := [example for example in await try_free_graders(setup) if not example.right]:
        listed = "; ".join(map(str, wrong[:_LISTED]))
        raise setup.scenario.error(f"{listed}. Mend the grader or the example.")


async def refuse_unsound_graders(setup: Setup) -> None:
    if unfit := uncalibrated_judges(setup):
        raise setup.scenario.error("\n".join(map(str, unfit)))
    await refuse_wrong_examples(setup)


def uncalibrated_judges(setup: Setup) -> list[Doubt]:
    command = f"workbench calibrate {shlex.quote(shown(setup.scenario.file))}"
    until = "passes, and its record is in the base" if setup.scenario.copies else "passes"
    faults = [
        f"The judge `{grader.spec.label}` {fault}. It cannot grade until `{command}` {until}."
        for grader, _, _, record, clash in _judges(setup)
        if (fault := clash or record.fault())
    ]
    return [Doubt("uncalibrated_judge", text) for text in dict.fromkeys(faults)]


@dataclass
class JudgesTried:
    examples: int = 0
    # From a judge's name to why it may not grade.
    unfit: dict[str, str] = field(default_factory=dict)


async def calibrate_judges(setup: Setup, worker: Worker) -> JudgesTried:
    """Pays for each example through the ledger, and writes each judge's record."""
    failures: list[RunError] = []

    async def ask(*question: Any) -> Reply:
        if failures:
            raise failures[0]
        try:
            return await worker.grading.ask(None, *question)
        except RunError as error:
            failures.append(error)
            raise

    tried, measured = JudgesTried(), set()
    for grader, case, arm, record, clash in _judges(setup):
        label, examples = grader.spec.label, []
        fault = clash or record.lacking
        if not (fault or record.file in measured):
            worker.live.progress = f"Calibrating the judge {label}"
            with _unedited_examples(setup, grader):
                examples = await try_examples(
                    grader, case, arm, ask, setup.specification.concurrency
                )
            # A judge that could not be reached was not measured, so its old record stands.
            if failures:
                raise RunError(f"The judge `{label}` did not answer. {failures[0]}")
            worker.grading_files.look()  # The record must not vouch for an edited rubric.
            _write(record, examples)
            measured.add(record.file)
            tried.examples += len(examples)
        if fault := fault or record.fault():
            wrong = [f" The {each}." for each in examples if not each.right][:_LISTED]
            tried.unfit.setdefault(label, f"The judge `{label}` {fault}.{''.join(wrong)}")
    return tried


@contextmanager
def _unedited_examples(setup: Setup, grader: Grader) -> Iterator[None]:
    """Raises RunError if an example was written meanwhile, since a record names their content."""
    files = [file for each in grader.spec.examples.values() for file in each]
    contents = {file: setup.specification.digests.contents(file) for file in files}
    watch = FileWatch(FileSet(contents), setup.scenario.root, by_graders=True)
    watch.poll()
    yield
    if not watch.vouches_for(0):
        raise RunError(f"{shown(watch.culprit)} was written while the judge was tried on it.")


def _write(record: JudgeRecord, examples: list[TriedExample]) -> None:
    try:
        record.write(examples)
    except OSError as error:
        raise RunError(f"{shown(record.file)} cannot be written: {error.strerror}.") from None


def _judges(setup: Setup) -> Iterator[tuple[Grader, Case, Arm, JudgeRecord, str | None]]:
    """Each with its record, and what is wrong if an earlier judge needs that file for itself."""
    first: dict[Path, JudgeRecord] = {}
    for grader, case, arm in graders_in_use(setup):
        if grader.spec.asks_model:
            record = JudgeRecord(grader.spec, case.values(arm.settings))
            alike = first.setdefault(record.file, record).basis == record.basis
            yield grader, case, arm, record, None if alike else record.clash


def _never_asks(*_: object) -> NoReturn:
    raise AssertionError("A grader with no runner asked a model.")
