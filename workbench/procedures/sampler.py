"""Chooses the runs of a measurement, comparison or test, and keeps its verdicts up to date."""

import asyncio
import random
from collections import Counter, deque
from collections.abc import Callable, Sequence
from importlib import import_module

from workbench.common.text import count
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence import verdicts
from workbench.evidence.design import CaseDesign, Decision, Status, Stop
from workbench.evidence.figures import fisher_p
from workbench.scenario.model import Case
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import StoredResult
from workbench.store.database import Store

# Runs per arm that may be started beyond those that a verdict is sure to need. More would be
# faster, but each one that is still running at the verdict is paid for and unused.
SPARE = 1
# In multiples of `runs`: the most runs per arm and input that one command starts, outages included.
_MOST_TRIES = 3
_WHY: dict[Status | None, str] = {
    None: "every case had its verdict",
    "supported": "the hypothesis was settled",
    "eliminated": "the hypothesis was settled",
    "inconclusive": "more runs could not settle the hypothesis",
}


async def _import_soon(module: str) -> None:
    """Run it as a task, which is cancelled if the batch ends first. A timer would still fire."""
    await asyncio.sleep(0.4)
    await asyncio.to_thread(import_module, module)


class Sampler(Strategy):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        self._store, self._setup, self._design = store, setup, setup.design
        self._slots = setup.resources.slots
        self._rules = {
            case.name: verdicts.rule_for(self._design, case)
            for case in self._design.cases
            if self._design.has_verdict(case)
        }
        self.runs = BatchRuns(batch)
        self._cases: dict[str, list[CaseDesign]] = {}
        for case in self._design.cases:
            self._cases.setdefault(case.input, []).append(case)
        self._turns = deque(self._cases)
        self._pair: deque[Slot] = deque()
        # By input and arm: the runs that count, and the errors that `resume` has replaced.
        self._started: Counter[tuple[str, str]] = Counter()
        self._retried: Counter[tuple[str, str]] = Counter()
        self._decisions = {case.name: Decision() for case in self._design.cases}
        self._status: Status | None = None
        for run in self.runs.refresh(store):
            if run.is_evidence:
                (self._started if run.counts else self._retried)[run.input, run.arm] += 1
        self._undecided = set(self._cases)  # Inputs whose stored runs are not yet weighed.

    async def prepare(self, worker: Worker) -> None:
        design = self._design
        if design.contrast and not design.fixed_size:
            worker.live.progress = "Building the stopping rule"
            await asyncio.to_thread(self._prepare_rules)
        self.update()
        # The figures need SciPy only at the end, so it loads once the first runs are in flight.
        needed = "scipy.stats" if design.contrast else "scipy.special"
        self._preloading = asyncio.create_task(_import_soon(needed))

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        digests = {case.name: case.graders for case in self._design.cases}
        work = []
        for run in self.runs.runs.values():
            slot = self._slots.get((run.input, run.arm))
            if slot and run.state in ("replied", "graded"):
                cases = [c for c in slot.cases if self._needs_grading(run, c, digests[c.name])]
                work += [(run, slot, cases)] if cases else []
        return work

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        """Inputs take turns, and a pair goes in random order, so drift favours neither arm."""
        while self._pair and not (self._wanted(self._pair[0]) and allowed(self._pair[0])):
            self._pair.popleft()
        for _ in range(0 if self._pair else len(self._turns)):
            input_ = self._turns.popleft()
            slots = [self._slots[input_, arm] for arm in self._design.arms]
            wanted = [slot for slot in slots if self._wanted(slot)]
            if wanted or (not self._design.fixed_size and self._is_open(input_)):
                self._turns.append(input_)
            if wanted and all(map(allowed, wanted)):
                behind = min(map(self._place, wanted))
                wanted = [slot for slot in wanted if self._place(slot) == behind]
                self._pair.extend(random.sample(wanted, len(wanted)))
                break
        return self._pair[0] if self._pair else None

    def started(self, slot: Slot) -> None:
        self._pair.popleft()
        self._started[slot.input, slot.arm] += 1

    def update(self) -> None:
        changed = self.runs.refresh(self._store)
        for run in changed:
            if run.state == "lost":
                self._started[run.input, run.arm] -= 1
        ended = {run.input for run in changed if run.state in ("graded", "failed")}
        self._decide(ended | self._undecided)
        self._undecided.clear()

    @property
    def ending(self) -> tuple[Stop, str] | None:
        design = self._design
        if design.fixed_size:
            return self._fixed_ending(design.cases)
        if not self._status and any(map(self._is_open, self._cases)):
            return None
        spent = count(sum(not run.reused for run in self.runs.runs.values()), "run")
        unclear = [each for each in self._decisions.values() if each.verdict == "unclear"]
        if unclear and self._status not in ("supported", "eliminated"):
            why = "more of the same would not give a clear answer"
            if not all(each.reason for each in unclear):
                why = f"`runs` allows no more than {design.runs} per arm"
            return "finished", f"Finished after {spent}, because {why}."
        judged = {case.input for case in design.cases if design.has_verdict(case)}
        most = design.runs * len(design.arms) * len(judged)
        sentence = f"Stopped after {spent} of at most {most:,}, because {_WHY[self._status]}."
        if late := self._late_runs():
            sentence += f" {count(late, 'run')} already in flight did not enter a verdict."
        return "decided", sentence

    def result(self, *, final: bool) -> StoredResult:
        result = StoredResult(dict(self._decisions), self._status, runs_left=self._runs_left())
        if final and self._design.contrast:
            for case in self._design.cases:
                first, second = (self.runs.tally(case, arm).count for arm in self._design.arms)
                if first[1] and second[1]:
                    result.fisher_p[case.name] = fisher_p(first, second)
        return result

    def _prepare_rules(self) -> None:
        for rule in self._rules.values():
            rule.prepare()

    def _decide(self, inputs: set[str]) -> None:
        design, moved = self._design, False
        for case in (case for input_ in inputs for case in self._cases.get(input_, [])):
            started = min(self._started[case.input, arm] for arm in design.arms)
            too_soon = design.fixed_size and started < design.runs_for(case)
            if too_soon or not design.has_verdict(case):
                continue
            observed = {arm: self.runs.observed(case, arm) for arm in design.arms}
            decision = self._rules[case.name].decide(observed)
            before = self._decisions[case.name]
            moved |= (decision.verdict, decision.justified) != (before.verdict, before.justified)
            self._decisions[case.name] = decision
        if moved and design.settles_claim:
            self._status = verdicts.status(design, self._decisions)

    def _wanted(self, slot: Slot) -> bool:
        started = self._started[slot.input, slot.arm]
        if self._design.fixed_size:
            return started < self._setup.specification.runs_for(slot.cases)
        if self._status or started >= _MOST_TRIES * self._design.runs:
            return False
        for case in self._open_cases(slot.input):
            decision = self._decisions[case.name]
            ahead = min(decision.soonest + SPARE, decision.room)
            if self._place(slot) < decision.seen + decision.skipped + ahead:
                return True
        return False

    def _place(self, slot: Slot) -> int:
        """How many runs of this slot its stopping rule will be shown before the next one."""
        key = slot.input, slot.arm
        return self._started[key] + (0 if self._design.fixed_size else self._retried[key])

    def _open_cases(self, input_: str) -> list[CaseDesign]:
        cases = filter(self._design.has_verdict, self._cases[input_])
        return [case for case in cases if not self._decisions[case.name].verdict]

    def _is_open(self, input_: str) -> bool:
        return bool(self._open_cases(input_))

    def _late_runs(self) -> int:
        """Paid for in this batch, but started after the last run that a verdict looked at."""
        late = 0
        for input_, arm in self._slots:
            decisions = [self._decisions[case.name] for case in self._cases[input_]]
            looked_at = max(decision.seen + decision.skipped for decision in decisions)
            shown = [run for run in self.runs.series(input_, arm) if run.is_evidence]
            late += sum(run.state == "graded" and not run.reused for run in shown[looked_at:])
        return late

    def _fixed_ending(self, cases: Sequence[CaseDesign]) -> tuple[Stop, str] | None:
        """Nothing is finished while most of a case's runs are errors."""
        for case in cases:
            for arm in self._design.arms:
                outcomes = self.runs.tally(case, arm).outcomes
                planned = self._design.runs_for(case)
                if outcomes.total() < planned or 2 * outcomes["error"] > outcomes.total():
                    return None
        fresh = sum(run.counts and not run.reused for run in self.runs.runs.values())
        return "finished", f"Finished after {count(fresh, 'run')}, as planned."

    def _runs_left(self) -> tuple[int, int]:
        fewest = most = 0
        for slot in self._slots.values():
            if self._design.fixed_size:
                left = max(
                    self._setup.specification.runs_for(slot.cases)
                    - self._started[slot.input, slot.arm],
                    0,
                )
                fewest, most = fewest + left, most + left
            elif not self._status:
                waiting = [self._decisions[case.name] for case in self._open_cases(slot.input)]
                fewest += max((decision.soonest for decision in waiting), default=0)
                most += max((decision.room for decision in waiting), default=0)
        return fewest, most

    def _needs_grading(self, run: Run, case: Case, graders: str) -> bool:
        if not (graded := run.grades.get(case.name)):
            return True
        return graded.graders != graders or graded.observation.outcome == "error"
