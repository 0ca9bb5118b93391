"""The gate's result: its headline, its exit code, its JSON, and the replies that show a drop."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.text import count
from workbench.evidence.design import ArmName, Verdict
from workbench.evidence.figures import Count, fisher_p
from workbench.report.as_json import Json, batch_json, spend_json
from workbench.report.difference import Line
from workbench.report.result import BatchResult, CaseResult
from workbench.report.sentences import STOPPED
from workbench.store import runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.runs import Check

UNCHANGED = "No prompt, model or parameter changed, so nothing was run."


@dataclass(frozen=True)
class Change:
    """What the gate was asked about one file. It is stored with the batch."""

    base: str  # The merge base.
    head: str | None  # None is the working tree.
    allow_unclear: bool = False
    repository: str | None = None
    pull_request: int | None = None
    junit: str | None = None
    file: str = ""  # From the top of the repository.
    scenario: str = ""
    files: int = 1  # How many were gated together.
    batches: int = 1  # How many of them had a change to run.
    notes: list[str] = field(default_factory=list)
    difference: list[Line] = field(default_factory=list)

    @classmethod
    def of(cls, batch: Batch) -> "Change":
        return cls(**batch.options["source"]["gate"])


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool
    fired: list[Check]


@dataclass(frozen=True)
class GateResult:
    change: Change
    result: BatchResult | None = None  # None if no input changed.
    # Per worse case, a reply that is "passing" and one that is "failing".
    replies: dict[str, dict[str, Reply]] = field(default_factory=dict)

    @property
    def cases(self) -> list[CaseResult]:
        return self.result.cases if self.result else []

    @property
    def spend(self) -> Spend:
        return self.result.batch.spend if self.result else Spend()

    @property
    def exit(self) -> Exit:
        if not self.result:
            return Exit.DONE
        ran_out = self.result.batch.stop in ("finished", "decided")
        tested = ran_out and all(case.decision.reason != "few_graded" for case in self.cases)
        excused = self.result.exit == Exit.NO_ANSWER and self.change.allow_unclear and tested
        if excused or self.result.exit == Exit.DONE:
            return Exit.NO_ANSWER if self.breakage else Exit.DONE
        return self.result.exit

    @property
    def breakage(self) -> str | None:
        """Errors enter no pass rate, so a change that only causes errors would hold every case."""
        if not self.result:
            return None
        before, after = (_errors(self.cases, arm) for arm in self.result.batch.design.arms)
        if not after[0] or fisher_p(before, after, "less") > self.result.batch.design.alpha:
            return None
        return (
            f"Errors rose from {before[0]} of {before[1]} runs to {after[0]} of {after[1]}, more "
            "than chance explains, so the gate does not pass it."
        )

    def having(self, verdict: Verdict) -> list[CaseResult]:
        return [case for case in self.cases if case.verdict == verdict]


def read_gate(store: Store, result: BatchResult) -> GateResult:
    stored = BatchRuns(result.batch.id)
    stored.refresh(store)
    worse = [case for case in result.cases if case.verdict == "worse"]
    replies = {case.name: _replies(store, stored, case) for case in worse}
    return GateResult(Change.of(result.batch), result, replies)


def gate_exit(results: Sequence[GateResult]) -> Exit:
    return Exit.worst(each.exit for each in results)


def headline(results: Sequence[GateResult]) -> str:
    cases = [case for each in results for case in each.cases]
    worse = [case for case in cases if case.verdict == "worse"]
    unclear = sum(case.verdict == "unclear" for case in cases)
    open_ = f"{count(unclear, 'test')} of {len(cases):,} {'is' if unclear == 1 else 'are'} unclear"
    if not cases:
        said = [UNCHANGED]
    elif worse:
        said = [f"This change made {count(len(worse), 'test')} worse."]
        if weak := sum(not case.decision.justified for case in worse):
            said.append(f"Noise could explain {'that' if weak == len(worse) else weak}.")
        said += [f"{open_}."] * bool(unclear)
    elif unclear:
        said = [f"No test was shown to be worse, but {open_}."]
    else:
        said = [f"This change made no test worse: {count(len(cases), 'test')} held."]
    said += filter(None, (each.breakage for each in results))
    stops = dict.fromkeys(each.result.batch.stop for each in results if each.result)
    said += [f"The gate was {STOPPED[stop]}." for stop in stops if stop in STOPPED]
    return " ".join(said)


def gate_json(gate: GateResult) -> Json:
    change = gate.change
    batch = batch_json(gate.result) if gate.result else _no_batch(change)
    for case in batch["cases"]:
        for name, reply in gate.replies.get(case["name"], {}).items():
            case[f"{name}_reply"] = reply.text
    return batch | {
        "summary": headline([gate]),
        "file": change.file,
        "base": change.base,
        "head": change.head,
        "pull_request": change.pull_request,
        "changed": bool(gate.result),
        "passed": gate.exit == Exit.DONE,
        "notes": change.notes,
        "diff": "\n".join(line for line, _ in change.difference),
    }


def _errors(cases: Sequence[CaseResult], arm: ArmName) -> Count:
    """Runs that ended in an error, and all runs. Cases with one input share theirs."""
    tallies = [(case.design.input, case.arms[arm].outcomes) for case in cases]
    worst = dict(sorted(tallies, key=lambda each: each[1]["error"])).values()
    return sum(each["error"] for each in worst), sum(each.total() for each in worst)


def _no_batch(change: Change) -> Json:
    return {
        "batch": None,
        "scenario": change.scenario,
        "stop": "finished",
        **spend_json(Spend()),
        "why_stopped": UNCHANGED,
        "exploratory": False,
        "warnings": [],
        "cases": [],
    }


def _replies(store: Store, stored: BatchRuns, case: CaseResult) -> dict[str, Reply]:
    found = {}
    failing = "no_signal" if case.decision.reason == "silent" else "fail"
    for name, arm, outcome in (("passing", "baseline", "pass"), ("failing", "proposed", failing)):
        for run in stored.series(case.design.input, arm):
            if run.counts and (seen := run.observation(case.name)) and seen.outcome == outcome:
                whole = runs.get(store, run.id)
                grades = [each for each in runs.grades(store, run.id) if each.case == case.name]
                fired = [check for check in grades[-1].checks if check.outcome != "pass"]
                found[name] = Reply(whole.reply, whole.cut, fired)
                break
    return found
