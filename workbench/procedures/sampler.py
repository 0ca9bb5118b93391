"""Chooses the runs of a measurement, comparison or test, and keeps its verdicts up to date."""

import asyncio
import random
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from workbench.common.text import count
from workbench.engine.files_read import ran_todays_program
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.engine.strategy import Strategy
from workbench.engine.worker import Worker
from workbench.evidence import verdicts
from workbench.evidence.decisions import Decision
from workbench.evidence.design import CaseDesign, Status, Stop
from workbench.evidence.figures import fisher_p, load_fishers_test
from workbench.procedures.across_cases import GuardsTogether, HeldTogether, RowsTogether
from workbench.procedures.lanes import Lane, lane_of, spare_pairs
from workbench.procedures.running_on import RunningOn
from workbench.scenario.model import Case
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns, Run
from workbench.store.batches import StoredResult
from workbench.store.database import Store
from workbench.store.runs import next_stored, state_of

_WHY: dict[Status | None, str] = {
    None: "every case had its verdict",
    "supported": "the hypothesis was settled",
    "eliminated": "the hypothesis was settled",
    "inconclusive": "more runs could not settle the hypothesis",
}

_GUARDS = ""  # Among what a lane owes pairs to, a name that no `cases_file` can have.


class Sampler(Strategy):
    def __init__(self, store: Store, batch: int, setup: Setup) -> None:
        self._store, self._setup, self._design = store, setup, setup.design
        self.runs = BatchRuns.read(store, batch)
        self._to_grade = self._without_grades()
        sharing: dict[str, list[CaseDesign]] = defaultdict(list)
        for case in self._design.cases:
            sharing[case.input].append(case)
        self._lanes = {key: lane_of(setup, self.runs, cases) for key, cases in sharing.items()}
        self._groups = {
            group.name: RowsTogether(self._design, group, self.runs, spare_pairs(setup))
            for group in self._design.groups
        }
        self._broad_drop = GuardsTogether(self._design)
        self._broad_drop.take_in(self.runs.runs.values())
        self._held = HeldTogether(self._design, self.runs, spare_pairs(setup))
        # Files are often sorted, and the cap may stop a batch before it has been through one.
        draw = random.Random(self._design.seed).random
        lanes = self._lanes.values()
        self._turns = deque(sorted(lanes, key=lambda lane: draw() if lane.cases[0].group else 0))
        self._pair: deque[Slot] = deque()
        self._decisions = {case.name: Decision() for case in self._design.cases}
        self._status: Status | None = None
        self._runs_left: dict[Lane, tuple[int, int]] = {}
        self._unread = list(self._lanes)  # Lanes whose stored runs are not yet weighed.
        self._running_on: RunningOn | None = None  # Set once the verdicts need no more runs.

    @property
    def starts_unprepared(self) -> bool:
        # Stored runs may hold a verdict already, which only the rule can tell.
        fresh = not self.runs.runs
        return fresh and self._setup.specification.options.fast and bool(self._design.contrast)

    async def prepare(self, worker: Worker) -> None:
        design = self._design
        if design.contrast and not design.fixed_size:
            worker.live.progress = "Working out when to stop"
            await asyncio.to_thread(verdicts.build_rules, design)
        early = design.fixed_size or design.rivals > 1  # Some results come before the last run.
        if design.contrast and early and not all(case.bets for case in design.cases):
            await asyncio.to_thread(load_fishers_test)
        self.update()

    def to_grade(self) -> list[tuple[Run, Slot, list[Case]]]:
        return self._to_grade

    def next(self, allowed: Callable[[Slot], bool]) -> Slot | None:
        """The next run. Inputs take turns, and a pair goes in random order to cancel drift."""
        while self._pair and not (self._still_wanted(self._pair[0]) and allowed(self._pair[0])):
            self._pair.popleft()
        if not self._pair:
            self._choose_pair(allowed)
        return self._or_a_stored_run(self._pair[0]) if self._pair else None

    def _or_a_stored_run(self, slot: Slot) -> Slot:
        """Has a baseline run copied from an earlier batch, if the case may and one is stored."""
        any_age = self._setup.specification.options.reuse_baseline
        may = self._lanes[slot.input].cases[0].on_stored if self._design.contrast else any_age
        if not may or slot.confirms or slot.arm != self._design.arms[0]:
            return slot
        batch = self.runs.batch
        origin = next_stored(self._store, batch, slot.arm, slot.digest, of_any_age=any_age)
        if origin and slot.runner.runs_program:
            source = batches.get(self._store, state_of(self._store, origin)[0])
            if not ran_todays_program(source, self._setup):
                return slot
        return replace(slot, origin=origin)

    def _choose_pair(self, allowed: Callable[[Slot], bool]) -> None:
        """Takes the next lane that wants runs and may have them. Finished lanes lose their turn."""
        for _ in range(len(self._turns)):
            lane = self._turns.popleft()
            wanted = lane.wanted() if self._matters(lane) else []
            if wanted or (self._matters(lane) and lane.open_decisions):
                self._turns.append(lane)
            if wanted and all(map(allowed, wanted)):
                self._pair.extend(random.sample(wanted, len(wanted)))
                return

    def started(self, slot: Slot) -> None:
        self._pair.popleft()
        self._lanes[slot.input].started(slot)

    def update(self) -> None:
        changed = self.runs.refresh(self._store)
        by_lane: dict[str, list[Run]] = {input_: [] for input_ in self._unread}
        self._unread = []
        for run in (run for run in changed if run.input in self._lanes):
            by_lane.setdefault(run.input, []).append(run)
        before = self._what_the_status_rests_on(by_lane)
        alone: dict[str, Decision] = {}
        for input_, runs in by_lane.items():
            lane = self._lanes[input_]
            if not runs or any(run.state not in ("running", "replied") for run in runs):
                lane.take_in(runs)
                alone |= lane.decisions
            self._runs_left[lane] = lane.runs_left()
            if any(run.state == "lost" for run in runs) and lane not in self._turns:
                self._turns.append(lane)
        self._broad_drop.take_in(changed)
        fell = self._broad_drop.found and not self._broad_drop.metric
        self._decisions |= self._held.update(alone, fell=fell)
        self._owe(_GUARDS, self._held.newly_owed())
        self._update_groups()
        if self._design.settles_claim and self._what_the_status_rests_on(by_lane) != before:
            groups = {name: group.decision for name, group in self._groups.items()}
            self._status = self._status or verdicts.status(
                self._design, self._decisions, groups, broad_drop=self._broad_drop.found
            )
            if self._broad_drop.found:  # It can show in runs that land after every verdict.
                self._status = "eliminated"
        self._run_on(by_lane)

    def _run_on(self, changed: Collection[str]) -> None:
        """Asks for the pairs that single checks need, unless the change has failed anyway."""
        design = self._design
        if design.fixed_size or not design.contrast or design.rules < 2:
            return
        if not self._running_on:
            if any(map(self._is_open, self._lanes.values())):
                return
            groups = {name: group.decision for name, group in self._groups.items()}
            spare = spare_pairs(self._setup)
            self._running_on = RunningOn(design, self.runs, self._decisions, groups, spare)
        guards = (self._decisions[x.name] for x in design.cases if x.kind == "regression")
        wanted = self._status == "supported" or not (
            self._status or self._broad_drop.found or any(x.verdict == "worse" for x in guards)
        )
        for name, owed in self._running_on.update(changed, wanted=wanted):
            lane = self._lanes[owed.input]
            debts = lane.confirming_pairs_owed if owed.confirms else lane.pairs_owed
            debts["checks", name] = owed.pairs
            if lane not in self._turns:
                self._turns.append(lane)

    def _runs_on(self, lane: Lane) -> bool:
        return bool(self._running_on and lane.input in self._running_on.inputs)

    @property
    def ending(self) -> tuple[Stop, str] | None:
        design = self._design
        if design.fixed_size:
            return self._fixed_ending(design.cases)
        if any(map(self._is_open, self._lanes.values())):
            return None
        counted = [case for lane in self._lanes.values() if lane.fixed_size for case in lane.cases]
        if counted and not self._fixed_ending(counted):
            return None
        spent = count(sum(not run.reused for run in self.runs.runs.values()), "run")
        together = design.judged_only_together.values()
        decided = [(case, self._decisions[case.name]) for case in design.cases]
        decided += [(group, self._groups[group.name].decision) for group in together]
        unclear = [(case, decision) for case, decision in decided if decision.verdict == "unclear"]
        if unclear and self._status not in ("supported", "eliminated"):
            return "finished", f"Finished after {spent}, because {self._why_unclear(unclear)}."
        lanes = (x for x in self._lanes.values() if x.judged or x.fixed_size)
        most = len(design.arms) * sum(x.most_runs for x in lanes)
        most += len(design.arms) * sum(map(design.runs_for, together))
        sentence = f"Stopped after {spent} of at most {most:,}, because {_WHY[self._status]}."
        if earlier := design.kept_from:
            kept = count(sum(run.reused for run in self.runs.runs.values()), "run")
            sentence += f" It also counts {kept} of {earlier}."
        if self._running_on and self._running_on.purpose:
            sentence += f" It ran on past a verdict, {self._running_on.purpose}."
        if late := sum(lane.late_runs() for lane in self._lanes.values()):
            sentence += f" {count(late, 'run')} already in flight did not enter a verdict."
        return "decided", sentence

    def result(self, *, final: bool) -> StoredResult:
        left = [each for lane, each in self._runs_left.items() if self._matters(lane)]
        together = (self._groups[name].decision for name in self._design.judged_only_together)
        left += [(2 * each.soonest, 2 * each.room) for each in together if not self._status]
        left += [] if self._status else [self._held.runs_left]
        if self._running_on:
            fewest, most = self._running_on.pairs_left
            left.append((2 * fewest, 2 * most))
        tried = self.runs.inputs
        cases = [case for case in self._design.cases if case.input in tried or not case.group]
        result = StoredResult(
            {case.name: self._decisions[case.name] for case in cases},
            {name: group.decision for name, group in self._groups.items()},
            self._broad_drop.found,
            self._status,
            broad_drop_metric=self._broad_drop.metric,
            runs_left=(sum(fewest for fewest, _ in left), sum(most for _, most in left)),
        )
        if final and self._design.contrast:
            # Fisher's test takes runs for independent, which those of a dataset's rows are not.
            for case in (x for x in cases if x.input in tried and not x.bets):
                stage = self._decisions[case.name].stage_of(case)
                first, second = (self.runs.tally(stage, arm).count for arm in self._design.arms)
                if first[1] and second[1]:
                    result.fisher_p[case.name] = fisher_p(first, second)
        return result

    def _matters(self, lane: Lane) -> bool:
        """Whether its runs are still of use. The rows of a supported claim each get a verdict."""
        if self._runs_on(lane):
            return True
        if self._held.have_stopped(lane.undecided):
            return False
        if not self._status or self._design.fixed_size:
            return True
        return self._status == "supported" and any(c.group in self._groups for c in lane.cases)

    def _is_open(self, lane: Lane) -> bool:
        if not self._matters(lane) or self._design.fixed_size:
            return False
        if self._held.waits_for(lane.input) or self._runs_on(lane):
            return True
        if lane.set_runs and lane.wanted():
            return True
        groups = (self._groups[c.group] for c in lane.cases if c.group in self._groups)
        return bool(lane.open_decisions) or any(not group.decision.verdict for group in groups)

    def _still_wanted(self, slot: Slot) -> bool:
        lane = self._lanes[slot.input]
        return self._matters(lane) and any(
            (each.arm, each.place, each.confirms) == (slot.arm, slot.place, slot.confirms)
            for each in lane.wanted()
        )

    def _update_groups(self) -> None:
        for name, group in self._groups.items():
            group.update(self._decisions)
            self._owe(name, group.newly_owed())

    def _owe(self, name: str, by_input: dict[str, int]) -> None:
        for input_, pairs in by_input.items():
            (lane := self._lanes[input_]).pairs_owed[name] = pairs
            if not lane.judged and lane in self._turns:  # It takes its turn in the order.
                self._turns.remove(lane)
            if lane not in self._turns:
                self._turns.append(lane)

    def _what_the_status_rests_on(self, inputs: Iterable[str]) -> list[object]:
        """What could have changed the status since these inputs' runs were last read."""
        cases = (case for input_ in inputs for case in self._lanes[input_].cases)
        decisions = [self._decisions[case.name] for case in cases]
        decisions += [group.decision for group in self._groups.values()]
        found = self._broad_drop.found, self._held.state
        return [found, *((each.verdict, each.justified) for each in decisions)]

    def _why_unclear(self, unclear: Sequence[tuple[CaseDesign, Decision]]) -> str:
        if all(x.reason == "fell_together" for _, x in unclear):
            return "the regression cases are worse as a whole, whatever more runs would show"
        if any(x.verdict == "worse" for x in self._decisions.values()) and all(
            x.reason in ("mean_drop", "fell_together") for _, x in unclear
        ):
            return "a case is worse, whatever more runs of the others would show"
        if any(x.reason in ("mean_drop", "graders") for _, x in unclear):
            return "no more pairs of runs are allowed for ruling out a drop in passes"
        out_of_runs = [
            case
            for case, x in unclear
            if x.reason in (None, "near_ceiling") and not (x.rows and x.rows.needs_rows)
        ]
        if not out_of_runs:
            return "more of the same would not give a clear answer"
        if (case := out_of_runs[0]).rows:
            passes = count(case.runs or 1, "pass", "passes")
            return f"`runs` allows no more than {passes} over the rows"
        return f"`runs` allows no more than {self._design.runs_for(case)} per arm"

    def _fixed_ending(self, cases: Sequence[CaseDesign]) -> tuple[Stop, str] | None:
        """The ending once all planned runs are in, unless most of a case's runs are errors."""
        for case in cases:
            for arm in self._design.arms:
                outcomes = self.runs.tally(case, arm).outcomes
                planned = self._design.runs_for(case)
                if outcomes.total() < planned or 2 * outcomes["error"] > outcomes.total():
                    return None
        fresh = sum(run.counts and not run.reused for run in self.runs.runs.values())
        return "finished", f"Finished after {count(fresh, 'run')}, as planned."

    def _without_grades(self) -> list[tuple[Run, Slot, list[Case]]]:
        """Finds the stored replies to grade, and forgets the grades that those will replace."""
        digests = {case.name: case.graders for case in self._design.cases}
        slots, work = self._setup.resources.row_slots, []
        for run in self.runs.runs.values():
            if (run.input, run.arm) not in slots or run.state not in ("replied", "graded"):
                continue
            run.grades = {
                name: graded
                for name, graded in run.grades.items()
                if graded.graders == digests.get(name) and graded.observation.outcome != "error"
            }
            slot = slots[run.input, run.arm][run.row or 0]
            if cases := [case for case in slot.cases if case.verdict_name not in run.grades]:
                work.append((run, slot, cases))
        return work
