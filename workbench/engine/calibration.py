"""`calibrate`: tries the graders on their examples, and the regression cases on the baseline."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from workbench.common.text import count
from workbench.engine.examples import calibrate_judges, try_free_graders
from workbench.engine.experiment import Experiment
from workbench.engine.setup import Setup, Slot
from workbench.engine.worker import Worker
from workbench.evidence.design import Stop
from workbench.report.sentences import rate
from workbench.store.batches import Result
from workbench.store.database import Store


@dataclass(frozen=True)
class Problem:
    kind: str  # "grader", "flickers" or "always_fails"
    name: str
    message: str


class Calibration(Experiment):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        super().__init__(store, batch, setup)
        self._guards = [case for case in setup.design.cases if case.kind == "regression"]
        self._unsound: list[Problem] = []
        self._examples = 0
        self._prepared = False

    async def prepare(self, worker: Worker) -> None:
        await super().prepare(worker)
        worker.live.progress = "Trying the graders on their examples"
        examples = await try_free_graders(self._setup)
        self._examples = len(examples)
        self._unsound = [
            Problem("grader", each.check.grader, f"The {each}.")
            for each in examples
            if not each.right
        ]
        judges = await calibrate_judges(self._setup, worker)
        self._examples += judges.examples
        self._unsound += [Problem("grader", *each) for each in judges.unfit.items()]
        self._prepared = True

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        if self._unsound:
            return None
        guarded = {case.input for case in self._guards}
        return super().next(lambda slot: slot.input in guarded and allowed(slot))

    @property
    def ending(self) -> tuple[Stop, str] | None:
        if not self._prepared:
            return None
        if self._unsound:
            return "finished", "No case was run, because a grader is unsound."
        if not self._guards:
            return "finished", "No case was run, because none is a regression case."
        return self._fixed_ending(self._guards)

    def result(self, *, final: bool) -> Result:
        result = super().result(final=final)
        problems = list(self._unsound)
        for case in self._guards if final else ():
            tally = self.runs.tally(case, "baseline")
            passes, runs = tally.count[0], tally.count[1] + tally.outcomes["no_signal"]
            if passes < runs:
                kind, says = ("flickers",) * 2 if passes else ("always_fails", "always fails")
                effect = "can raise false alarms" if passes else "guards nothing"
                message = f"`{case.name}` {says} ({rate(tally)}), so it {effect}."
                problems.append(Problem(kind, case.name, message))
        checked = (
            f"{count(self._examples, 'example')}, {count(len(self._guards), 'regression case')}"
        )
        result.extra = {
            "failed": bool(problems),
            "problems": self._setup.secrets.hide_in([asdict(problem) for problem in problems]),
            "summary": f"Calibrated {checked}: {count(len(problems), 'problem')}.",
        }
        return result
