"""Grades a run whose reply is stored, and makes the calls that its judges need."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache, partial
from typing import TypeVar

from workbench.common.errors import InputError
from workbench.common.money import ZERO
from workbench.common.secrets import MASK, Secrets
from workbench.engine.artifacts import Artifacts, has_masked_files
from workbench.engine.file_watch import FileWatch, Scripts
from workbench.engine.health import without_its_quote
from workbench.engine.live import Live
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.spender import Spender, Ticket
from workbench.evidence.design import Metric
from workbench.graders.base import MASKED, Output
from workbench.graders.case import check_all
from workbench.runners.base import Reply, RunError, Runner
from workbench.sandbox.workspace import Workspace
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.model import Case, Request
from workbench.steps.step import Step
from workbench.store import batches, grades, ledger, runs
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.grades import Grade
from workbench.store.runs import Check, StoredRun
from workbench.store.steps import of_run
from workbench.wire.model import Turn

_Result = TypeVar("_Result")
_MASKED = Check("reply", "no_signal", MASKED)


@dataclass(frozen=True)
class Made:
    """What a run made, as it has just arrived or as it was stored."""

    reply: str
    turns: Sequence[Turn]
    files_written: Sequence[str]
    refused: bool
    cut: bool


class Grading:
    def __init__(
        self,
        store: Store,
        batch: Batch,
        setup: Setup,
        files: FileWatch,
        artifacts: Artifacts,
        spender: Spender,
        live: Live,
    ) -> None:
        self._store, self._batch, self._setup = store, batch.id, setup
        self._files, self._artifacts, self._spender, self._live = files, artifacts, spender, live
        self._secrets = setup.resources.secrets
        self._graders = {case.name: case.graders for case in setup.design.cases}
        self._scripts_of: dict[int, Scripts] = {}  # By batch.
        # Set by a judge that can never succeed, such as one with a bad key.
        self.fatal: RunError | None = None

    async def grade(
        self,
        run: int,
        slot: Slot,
        cases: Sequence[Case],
        made: Made,
        workspace: Workspace,
    ) -> RunError | None:
        """Grades a run for each case and stores the grades. Returns a grader's error, if any."""
        stderr_of = partial(self._live.stderr, run)
        reply, turns = slot.runner.graded_text(made.reply), made.turns
        unused = [workspace]
        steps = cache(lambda: of_run(self._store, runs.get_to_grade(self._store, run)))
        if slot.request.follow_ups:
            turns = _up_to_the_last_input(steps()) or turns

        unmatched = slot.request.replay and runs.get_to_grade(self._store, run).details.get(
            "unmatched"
        )

        async def grade_for(case: Case) -> Grade:
            graders = self._setup.resources.graders(case)
            if unmatched:
                said = f"The replay could not be matched to the recording: {unmatched}."
                return self._without_signal(case, Check("replay", "no_signal", said))
            if not unused and self._reads_masked_files(run, case):
                return self._without_signal(case)
            # A grader may write in the folder, which no later grading may see.
            workspace = unused.pop() if unused else self._as_left_by(run, slot)
            values = case.values(slot.request.settings)
            ask = partial(self.ask, run)
            output = Output(
                reply,
                turns,
                values,
                workspace,
                stderr_of(""),
                ask,
                made.refused,
                steps,
                made.cut,
                images=slot.request.images,
            )
            checks = await check_all(graders, output, case, made.files_written, stderr_of)
            hidden = [self._hidden(check, case) for check in checks]
            if any(grader.reads_folder for grader in graders):
                await asyncio.to_thread(workspace.discard)
            else:
                unused.append(workspace)
            grade = Grade(case.verdict_name, self._graders[case.verdict_name], hidden)
            return _measured(self._store, run, reply, case.metric, grade) if case.metric else grade

        given = [await self.with_steady_graders(partial(grade_for, case)) for case in cases]
        with self._store.writing(durable=False):
            # A grader may have been edited in a file that it does not list.
            if any(grades.overturns(self._store, run, grade) for grade in given):
                batches.update(self._store, self._batch, exploratory=True)
            grades.add(self._store, self._batch, run, given)
        for each in unused:
            each.discard()
        broken = [check for grade in given for check in grade.checks if check.outcome == "error"]
        for check in broken:
            stderr_of(check.grader)(f"{check.detail}\n")
        return GraderError(f"`{broken[0].grader}`: {broken[0].detail}") if broken else None

    def _hidden(self, check: Check, case: Case) -> Check:
        check = _with_masks(check, self._secrets)
        programs = {spec.label for spec in case.graders if spec.runs_program}
        if check.outcome != "error" and check.grader not in programs:
            return check
        hide = self._secrets.in_errors.hide
        lines, crash = [*map(hide, check.lines)], check.crash and hide(check.crash)
        return replace(check, detail=hide(check.detail), lines=lines, crash=crash)

    async def grade_stored(self, run: int, slot: Slot, cases: Sequence[Case]) -> RunError | None:
        stored = runs.get_to_grade(self._store, run)
        workspace = self._artifacts.as_left_by(stored, slot.request.settings.fixture)
        reply, turns = _answer_in(stored, slot), stored.request["turns"]
        made = Made(reply, turns, stored.files_written, stored.refused, stored.cut)
        masked = [case for case in cases if self._reads_masked_text(stored, case)]
        try:
            if masked:
                given = [self._of_the_original(stored, case) for case in masked]
                with self._store.writing(durable=False):
                    grades.add(self._store, self._batch, run, given)
            rest = [case for case in cases if case not in masked]
            return await self.grade(run, slot, rest, made, workspace)
        finally:
            self._live.end(run)
            workspace.discard()

    def copy_grades(self, origin: int, copy: int, cases: Sequence[Case]) -> bool:
        """Gives a copy its origin's grades, so no judge is paid twice. Returns whether it could."""
        newest = {grade.case: grade for grade in grades.of_run(self._store, origin)}
        found = filter(None, (newest.get(case.verdict_name) for case in cases))
        usable = [x for x in found if x.graders == self._graders[x.case] and x.outcome != "error"]
        if len(usable) < len(cases) or not self._graded_alike(
            runs.state_of(self._store, origin)[0]
        ):
            return False
        with self._store.writing(durable=False):
            grades.add(self._store, self._batch, copy, usable)
        return True

    def _graded_alike(self, batch: int) -> bool:
        """Whether that batch's graders ran today's scripts, which their digests may not cover."""
        if batch not in self._scripts_of:
            self._scripts_of[batch] = batches.get(self._store, batch).read("scripts", Scripts)
        return self._scripts_of[batch].grading == self._setup.files.scripts.grading

    async def with_steady_graders(self, grade: Callable[[], Awaitable[_Result]]) -> _Result:
        """Grades again if a grader's file was rewritten meanwhile. Raises FileChanged."""
        while True:
            rewrites = self._files.look()
            try:
                graded = await grade()
            except (OSError, InputError):
                if self._files.vouches_for(rewrites):
                    raise
            else:
                if self._files.vouches_for(rewrites):
                    return graded

    async def ask(
        self,
        run: int | None,
        runner: Runner,
        request: Request,
        seconds: float,
        is_verdict: Callable[[Reply], bool],
        headroom: Decimal = ZERO,
    ) -> Reply:
        """Makes a judge's call, once: asking again would give the run a second chance.

        With `headroom`, it raises NoRoom unless that much would stay unspent.
        """
        question = f"{self._batch} {run} {self._setup.specification.digests.request(request)}"
        ticket = Ticket(runner, request, "judge", run, runner.worst_case(request))
        if (known := runs.answer_to(self._store, question)) is not None:
            ticket.reply.text = known
            return ticket.reply
        if headroom:
            self._spender.reserve(ticket, headroom=headroom)
        workspace, answered = Workspace(), False
        try:
            await self._spender.send(ticket, workspace, self._live.stderr(run, "judge"), seconds)
            answered = is_verdict(ticket.reply)
        except RunError as error:
            if error.fatal:
                held_back = runs.is_held_back(self._store, run)
                self.fatal = without_its_quote(error) if held_back else error
            raise
        finally:
            with self._store.writing():
                self._spender.settle(ticket)
                if answered:
                    reply = self._secrets.hide(ticket.reply.text)
                    runs.keep_answer(self._store, question, reply)
            workspace.discard()
        return ticket.reply

    def _reads_masked_text(self, run: StoredRun, case: Case) -> bool:
        """Whether the case's graders would get a stored text in which a secret was masked."""
        if case.only_gathers:
            return False
        sees_turns = any(spec.runs_program or spec.asks_model for spec in case.graders)
        return (
            (MASK in run.reply and not case.artifact)
            or (sees_turns and MASK in str(run.request["turns"]))
            or self._reads_masked_files(run.id, case)
        )

    def _reads_masked_files(self, run: int, case: Case) -> bool:
        reads_files = case.artifact or any(spec.runs_program for spec in case.graders)
        return bool(reads_files) and has_masked_files(runs.get_to_grade(self._store, run))

    def _of_the_original(self, run: StoredRun, case: Case) -> Grade:
        """The grade that these same graders gave a run before it was masked, if they gave one."""
        paid, name = run.origin or run.id, case.verdict_name
        earlier = grades.of_run(self._store, paid, set_aside=True)
        earlier += grades.of_run(self._store, paid)
        first = next((grade for grade in earlier if grade.case == name), None)
        if first and first.graders == self._graders[name] and first.outcome != "error":
            return first
        return self._without_signal(case)

    def _without_signal(self, case: Case, why: Check = _MASKED) -> Grade:
        return Grade(case.verdict_name, self._graders[case.verdict_name], [why])

    def _as_left_by(self, run: int, slot: Slot) -> Workspace:
        return self._artifacts.as_left_by(
            runs.get_to_grade(self._store, run), slot.request.settings.fixture
        )


def _up_to_the_last_input(steps: Sequence[Step]) -> list[Turn]:
    """The conversation that the last reply answers, which ends in a follow-up."""
    turns: list[Turn] = list(steps[-1].request["turns"]) if steps else []
    while turns and turns[-1]["role"] != "user":
        turns.pop()
    return turns


def _answer_in(run: StoredRun, slot: Slot) -> str:
    """A stored reply without its inline thinking, which an older Workbench left in it."""
    if any(entry["type"] == "thinking" for entry in run.details.get("transcript", ())):
        return run.reply
    reply = Reply(cut=run.cut)
    reply.text = run.reply
    reply.set_thinking_aside(slot.request)
    return reply.text


def _measured(store: Store, run: int, reply: str, metric: Metric, grade: Grade) -> Grade:
    """The grade with the metric's value. A run whose value is unknown gives no signal."""
    if any(check.outcome in ("no_signal", "error") for check in grade.checks):
        return grade
    if metric == "score":
        return replace(grade, value=grade.mean_score)
    if (value := _value(store, run, reply, metric)) is None:
        check = Check(metric, "no_signal", f"The run did not report its {METRICS[metric].noun}.")
    else:
        check = Check(metric, "pass", METRICS[metric].written(value))
    return replace(grade, checks=[*grade.checks, check], value=value)


def _value(store: Store, run: int, reply: str, metric: Metric) -> float | None:
    if metric == "length":
        return len(reply.strip())
    stored = runs.get_to_grade(store, run)
    if metric == "cost":
        bill = ledger.bill_for_reply(store, stored.origin or run)
        return None if bill is None else float(bill)
    values: dict[Metric, float | None] = {
        "seconds": stored.seconds,
        "output_tokens": stored.details.get("tokens", {}).get("output") or None,
        "steps": stored.details.get("steps"),
    }
    return values[metric]


class GraderError(RunError):
    """A grader broke. The reply is stored, so mending it and regrading recovers the run."""


def _with_masks(check: Check, secrets: Secrets) -> Check:
    masked = {name: value and secrets.hide_in(value) for name, value in vars(check).items()}
    masked["parts"] = [_with_masks(part, secrets) for part in check.parts]
    return Check(**masked)
