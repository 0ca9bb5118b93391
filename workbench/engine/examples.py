"""Checks the graders against their examples, before a batch relies on them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.text import shown
from workbench.engine.file_watch import FileSet, FileWatch
from workbench.engine.setup import Setup
from workbench.engine.worker import Worker
from workbench.graders.base import Grader
from workbench.graders.examples import TriedExample, try_examples, worst_calls
from workbench.graders.judge_record import JudgeRecord, sharpness_of
from workbench.graders.report_card import ReportCard, report_card
from workbench.runners.base import Reply, RunError
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Arm, Case, Scenario

_LISTED = 5
_LABEL = NextStep("label", "Measure first, and label replies with {doing}.")


def graders_in_use(setup: Setup) -> Iterator[tuple[Grader, Case, Arm]]:
    """Each grader once, with the case and the arm that its examples are tried on."""
    arm, seen = next(iter(setup.scenario.arms.values())), set()
    firsts: dict[int, Case] = {}  # The rows of a file share their graders.
    for case in setup.scenario.cases:
        firsts.setdefault(id(case.graders), case)
    for case in firsts.values():
        for grader in setup.resources.graders(case):
            if id(grader) not in seen:
                seen.add(id(grader))
                yield grader, _first_case(setup.specification.whole, grader, arm) or case, arm


def _first_case(whole: Scenario, grader: Grader, arm: Arm) -> Case | None:
    """The first shown case that gives the grader all its values, for its examples to be tried on.

    It looks in the whole scenario, so that `--case` does not change what an example means.
    """
    for case in whole.cases:
        uses_it = any(spec is grader.spec for spec in case.graders)
        held_back = case.row and case.row.held_back  # The judge's reason may quote its text.
        if (
            uses_it
            and not held_back
            and not grader.spec.empty_names(grader.spec.own_values(case.values(arm.settings)))
        ):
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
        steps = (each.next_step for each in unfit if each.next_step)
        raise setup.scenario.error("\n".join(each.text for each in unfit), next(steps, None))
    await refuse_wrong_examples(setup)


def uncalibrated_judges(setup: Setup) -> list[Doubt]:
    """Why the batch may not start, for each judge that stands in its way."""
    command, found = _calibrate_command(setup), []
    until = "passes, and its record is in the base" if setup.scenario.copies else "passes"
    for grader, _, _, record, clash in _judges(setup):
        judge = f"The judge `{grader.spec.label}`"
        # With no examples to be tried on, a judge may still grade a measurement.
        fault = clash or (None if record.lacking and record.too_few else record.fault())
        if setup.design.gives_verdicts and not clash and record.too_few:
            text = f"{judge} {record.too_few}. {_how_to_add(setup, grader.spec)}"
            if setup.design.measures:
                text += " To measure with no verdict until then, take out `min_pass`."
            step = None if _lists_its_examples(grader.spec) else _LABEL
            found.append(Doubt("uncalibrated_judge", text, next_step=step))
        elif fault:
            text = f"{judge} {fault}. It cannot grade until `{command}` {until}."
            found.append(Doubt("uncalibrated_judge", text))
    return list(dict.fromkeys(found))


def judge_doubts(setup: Setup) -> list[Doubt]:
    """What a result must say about each judge that grades it."""
    found = []
    for grader, _, _, record, _ in _judges(setup):
        label = grader.spec.label
        if not setup.design.gives_verdicts:
            if record.too_few:
                text = f"The judge `{label}` is unchecked, so its grades may be wrong. It"
                found.append(Doubt("unchecked_judge", f"{text} {record.too_few}."))
        elif not (record.too_few or record.fault()):
            found.append(Doubt("graded_by_judge", _graded_by(setup, grader.spec, record)))
    return list(dict.fromkeys(found))


def _graded_by(setup: Setup, judge: GraderSpec, record: JudgeRecord) -> str:
    said = (
        f"Graded by the judge `{judge.label}`, a model that may favour one arm's style. Its "
        f"mistakes shrink a difference, so margins are multiplied by {sharpness_of(judge):g}."
    )
    if setup.design.measures:
        said = f"`min_pass` is checked on the judge `{judge.label}`'s grades, mistakes included."
    if record.longer_kind:
        said += " Length alone sorts its examples, so it may be grading only length."
    return said


def _calibrate_command(setup: Setup) -> str:
    return f"workbench calibrate {shlex.quote(shown(setup.scenario.file))}"


def _lists_its_examples(judge: GraderSpec) -> bool:
    return bool(judge.should_pass or judge.should_fail)


def _how_to_add(setup: Setup, judge: GraderSpec) -> str:
    then = f"then run `{_calibrate_command(setup)}`"
    if setup.scenario.copies:
        then += " and commit its record to the base"
    if _lists_its_examples(judge):
        return f"List more under `should_pass` and `should_fail`, {then}."
    if setup.specification.options.flags:  # One of promptdiff's commands, which take no labels.
        return "Add .md files to its .fixtures/pass/ and .fixtures/fail/, and calibrate it again."
    labels = f"--labels {shlex.quote(judge.label)}"
    return f"Add examples, {then}. With `{labels}`, that adds the replies that you have labelled."


def worst_example_calls(setup: Setup) -> list[Decimal]:
    """The most that each of a calibration's calls to its judges can cost."""
    calls = {
        record.file: worst_calls(grader, case, arm)
        for grader, case, arm, record, clash in _judges(setup)
        if not (clash or record.lacking)
    }
    return [cost for costs in calls.values() for cost in costs]


@dataclass
class JudgesTried:
    examples: int = 0
    cards: list[ReportCard] = field(default_factory=list)
    # From a judge's name to why it may not grade, why it may give no verdict, and why its
    # examples prove little.
    unfit: dict[str, str] = field(default_factory=dict)
    unchecked: dict[str, str] = field(default_factory=dict)
    by_length: dict[str, str] = field(default_factory=dict)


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
        label = grader.spec.label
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
            hide = setup.resources.secrets.hide
            tried.cards.append(report_card(label, record.basis["model"], examples, hide))
            _write(record, tried.cards[-1])
            measured.add(record.file)
            tried.examples += len(examples)
        if fault := fault or record.fault():
            advice = f" {_how_to_add(setup, grader.spec)}" if record.lacking else ""
            tried.unfit.setdefault(label, f"The judge `{label}` {fault}.{advice}")
        elif record.too_few:
            advice = _how_to_add(setup, grader.spec)
            tried.unchecked[label] = f"The judge `{label}` {record.too_few}. {advice}"
        if longer := record.longer_kind:
            other = "fail" if longer == "pass" else "pass"
            tried.by_length[label] = (
                f"Length alone sorts the examples of the judge `{label}`, so it may be grading "
                f"only that. Add short ones that should {longer}, and long ones that should "
                f"{other}."
            )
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


def _write(record: JudgeRecord, card: ReportCard) -> None:
    try:
        record.write(card)
    except OSError as error:
        raise RunError(f"{shown(record.file)} cannot be written: {error.strerror}.") from None


def _judges(setup: Setup) -> Iterator[tuple[Grader, Case, Arm, JudgeRecord, str | None]]:
    """Each judge with its record, and a complaint if a different judge has that file too."""
    first: dict[Path, JudgeRecord] = {}
    for grader, case, arm in graders_in_use(setup):
        if grader.spec.asks_model:
            record = JudgeRecord(grader.spec, case.values(arm.settings))
            alike = first.setdefault(record.file, record).basis == record.basis
            yield grader, case, arm, record, None if alike else record.clash


def _never_asks(*_: object) -> NoReturn:
    raise AssertionError("A grader with no runner asked a model.")
