"""The steps of a run that failed. Replaying the first so many shows how likely failure was then."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from workbench.common.doubts import Doubt
from workbench.common.text import one_line
from workbench.engine.specification import Specification
from workbench.evidence.blame.in_order import AmongSteps
from workbench.evidence.blame.suspicion import Mix
from workbench.evidence.decisions import Verdict
from workbench.evidence.design import BASELINE, ArmName, Kind
from workbench.notebook.entries import CaseFinding
from workbench.procedures.blame.answer import Outcomes, Piece, SearchAnswer
from workbench.procedures.blame.pieces import Draft, Pieces, Question, counts_of
from workbench.procedures.blame.result import passed
from workbench.scenario.model import Arm, Case
from workbench.steps.embeddings import after_which, answered, without_embeddings
from workbench.steps.matching import Gist, steady
from workbench.steps.replay import Replay
from workbench.steps.results import Returned, returned_in, without_results
from workbench.steps.step import Step
from workbench.store import batches, runs, steps
from workbench.store.database import Store
from workbench.wire.embeddings import inputs_of
from workbench.wire.reading import messages_of

_SHOWN = 2000  # Characters of a piece.
_QUOTED = 400


class StepPieces(Pieces):
    """A mix is a run whose first steps are answered from the stored one, and the rest live.

    Each result of a step's tools is a piece of its own, which follows the step's. The embeddings
    made before the next step are one more, and come last: a tool that searches then gets the blame
    for its result, and they get it only for what the program did with them besides.
    """

    search = AmongSteps

    def __init__(self, question: Question, specification: Specification) -> None:
        super().__init__(question, specification)
        assert question.run
        self._run = question.run
        (self._arm,) = self.scenario.arms.values()
        with closing(Store(self.scenario.root, create=False)) as store:
            run = runs.get(store, self._run)
            self._steps = tuple(steps.of_run(store, run))
            self._batch = batches.get(store, run.batch).name
            recorded, _ = steps.ended_in(store, run.origin or run.id)
        if not recorded:
            raise self.scenario.error(
                f"R{self._run} has no recorded steps to replay. A run has them if it goes through "
                "a [gateway], or has a [[tool]] or `follow_ups`. `--input` searches its input."
            )
        self.case = replace(self.case, replay=Replay(self._steps, 1))
        self.listed, results = [], returned_in(self._steps)
        self._results: dict[int, Returned] = {}  # By their place among the pieces.
        self._list_retrieval(0)
        for step in self._steps:
            self.listed.append(Piece(text=_said(step), part="step", step=step.number))
            for each in (each for each in results if each.step == step.number):
                self._results[len(self.listed)] = each
                text = each.result.text[:_SHOWN].strip() or "(nothing)"
                self.listed.append(Piece(text=text, part="result", step=each.step, tool=each.tool))
            self._list_retrieval(step.number)

    def _list_retrieval(self, after_step: int) -> None:
        made = (x for x in answered(self._steps, after_step + 1) if x.number == after_step)
        if texts := [one_line(text) for each in made for text in inputs_of(each.request)]:
            text = "\n".join(texts)[:_SHOWN].strip() or "(nothing)"
            self.listed.append(Piece(text=text, part="retrieval", step=after_step))

    def own_arm(self, mix: Mix) -> ArmName | None:
        """None: even a run that is live from its first step is told that it is a replay."""
        return None

    def mixed(self, mix: Mix, case: Case) -> tuple[Arm, Case]:
        return self._arm, replace(case, replay=self._replay(len(mix)))

    def _replay(self, pieces: int, *, every_result: bool = False) -> Replay:
        """A replay of the stored run's first so many pieces."""
        last = sum(piece.part == "step" for piece in self.listed[:pieces])
        afresh = [x for place, x in self._results.items() if place >= pieces and x.step == last]
        steps = self._steps if every_result else without_results(self._steps, afresh)
        if any(x.part == "retrieval" and x.step == last for x in self.listed[pieces:]):
            steps = without_embeddings(steps, last)
        return Replay(steps, last + 1)

    def described(self, found: SearchAnswer) -> SearchAnswer:
        return replace(found, run=self._run)

    def why_unmatched(self, mix: Mix, made: Sequence[Step]) -> Doubt | None:
        """Quotes what the program put into a request of the failing run, and not into this one."""
        asked = [Gist.of(step.api, step.request) for step in made]
        replay = self._replay(len(mix))
        missed = (
            x for x in replay.answered if not any(y.like(replay.gists[x.number]) for y in asked)
        )
        if not (step := next(missed, None)) or not (text := _only_in(step, made)):
            return None
        said = (
            f"Step {step.number}'s request differs from run to run, as when a program pastes in "
            "what it has retrieved, so that step cannot be replayed."
        )
        do = (
            f"Test a fix on fresh runs. `workbench patterns {self._batch}` says what else the "
            "failing runs have in common."
        )
        lead = (
            f"R{self._run} sent “{one_line(text, _QUOTED)}”, and a later run did not. That may be "
            "the cause, but it is a lead and not a finding."
        )
        return Doubt("replay_unmatched", f"{said} {lead} {do}", voids=True, to_commit=said)

    def draft(self, found: SearchAnswer) -> Draft:
        """A case that goes on after the culprit, and for a step one that makes it afresh.

        With a result afresh, the run is much like those of the scenario that was searched. Like any
        recording, the new one keeps the results of all its steps.
        """
        (trial,) = found.trials
        before, after = trial.outcomes
        replay = self._replay(len(trial.with_), every_result=True)
        last, what = replay.live_from - 1, self.listed[len(trial.with_) - 1].part
        name = after_which(last).replace(" ", "-")
        drafted = [self._case(name, replay, "target", "reproduced", after)]
        if what == "step":
            first = self._replay(len(trial.without)).live_from
            earlier = replace(replay, live_from=first)
            drafted.append(self._case(f"from-step-{first}", earlier, "regression", None, before))
        findings = [finding for _, finding in drafted]
        if replay != self._replay(len(trial.with_)):  # Its runs had a result afresh.
            del findings[0]
        cases = [case for case, _ in drafted]
        header = f"R{self._run} replayed with the {what} that `workbench blame` named."
        if all(case.replay and case.replay.results for case in cases):
            header += " It replays its tools' results, so gate a fresh-start case with it."
        return Draft(
            header,
            {BASELINE: self._arm},
            cases,
            findings,
            f"{passed(after)} passed with that {what} replayed and {passed(before)} with it live",
        )

    def _case(
        self, suffix: str, replay: Replay, kind: Kind, verdict: Verdict | None, runs: Outcomes
    ) -> tuple[Case, CaseFinding]:
        name = f"{self.case.name}-{suffix}".replace("/", "-")
        case = replace(self.case, name=name, kind=kind, replay=replay)
        return case, CaseFinding(name=name, kind=kind, verdict=verdict, baseline=counts_of(runs))


def _only_in(step: Step, others: Sequence[Step]) -> str:
    """The lines of a step's user messages that no other step has, but for timestamps and ids."""

    def lines(of: Step) -> list[str]:
        sent = (each for each in messages_of(of.request) if each.role == "user")
        return [line.strip() for each in sent for line in each.text.splitlines()]

    known = {steady(line) for other in others for line in lines(other)}
    return " ".join(line for line in lines(step) if line and steady(line) not in known)


def _said(step: Step) -> str:
    calls = [f"{call.name}({one_line(call.arguments_text)})" for call in step.tool_calls]
    return (
        "\n".join(filter(None, [step.reply[:_SHOWN].strip(), *calls])) or step.error or "(nothing)"
    )
