"""The gate's result for each file: whether it passes, and the replies that show a drop."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from workbench.common.doubts import Doubt, of_checks
from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.text import count, shown
from workbench.engine import stop_messages
from workbench.evidence.design import ArmName, Outcome
from workbench.evidence.figures import Count, fisher_p
from workbench.procedures.cases import CaseResult
from workbench.procedures.compare import ComparisonResult
from workbench.procedures.gate.case_edits import listed
from workbench.procedures.gate.sides import Change
from workbench.procedures.presenting.breakdown import Breakdowns, RowsAsked, read_breakdowns
from workbench.procedures.result import Mark, Ruling
from workbench.procedures.sentences import STOPPED, is_about_repeats, ruled_out
from workbench.store import grades, replays, runs
from workbench.store.batch_runs import Run
from workbench.store.database import Store
from workbench.store.replays import ToolsCalled
from workbench.store.runs import Check

_UNCHANGED = "The gate found no change in what these tests send or run, so nothing was run."
_ALL_LEFT_OUT = "The gate tests no part of this change, so nothing was run."
_NOT_PASSED = "The gate does not pass."
SAME_CODE = (
    "The program began with the same requests on both sides, though its files changed, so both "
    "may have run the same code."
)
# Reasons for being unclear that `--allow-unclear` does not excuse.
_UNTESTED = ("few_graded", "silent", "errors", "dropped")


@dataclass(frozen=True)
class GateResult(ComparisonResult):
    change: Change

    def headline(self) -> str:
        return headline([GatedFile(self.change, self)])

    def doubts_in_headline(self) -> list[Doubt]:
        doubts = self.conclusion.doubts
        return [*of_checks(doubts), *filter(is_about_repeats, doubts)]

    @property
    def warnings(self) -> list[Doubt]:
        """The doubts that say more than its headline does."""
        said = self.headline()
        doubts = [each for each in self.conclusion.doubts if str(each) not in said]
        return [x for x in doubts if not (x.kind == "equal_requests" and SAME_CODE in said)]

    @property
    def may_have_run_the_same_code(self) -> bool:
        """Whether the program's files changed, yet both sides sent the same requests.

        That happens if its script calls a running server, or a program that was built beforehand.
        """
        equal = any(doubt.kind == "equal_requests" for doubt in self.conclusion.doubts)
        return equal and bool(self.change.program_files)

    @property
    def same_replies(self) -> list[Doubt]:
        return [x for x in self.conclusion.doubts if x.kind == "same_replies" and not x.voids]

    @property
    def may_not_have_run(self) -> bool:
        """Whether a program's files changed, and its two sides could not be told apart."""
        alike = self.same_replies and self.change.program_files
        return bool(alike or self.may_have_run_the_same_code)

    def rule(self) -> Ruling:
        ruling = self._rule_on_runs()
        if not self.change.untested:
            return ruling
        refused = Mark("none", "a part of the change was not tested")
        marks = {n: refused if m.state == "pass" else m for n, m in ruling.marks.items()}
        return replace(ruling, exit=Exit.worst([ruling.exit, Exit.NO_ANSWER]), marks=marks)

    def _rule_on_runs(self) -> Ruling:
        compared, objection = super().rule(), self._rise_in("error", "Errors")
        if objection and not compared.objection:
            refused = Mark("none", "the change caused more errors than chance explains")
            marks = {n: refused if m.state == "pass" else m for n, m in compared.marks.items()}
            return Ruling(Exit.worst([compared.exit, Exit.NO_ANSWER]), marks, objection)
        if compared.exit != Exit.NO_ANSWER:
            return compared
        if objection := self._rise_in("no_signal", "Replies that gave nothing to grade"):
            return replace(compared, objection=objection)
        if self.change.allow_unclear and self._was_tested():
            return replace(compared, exit=Exit.DONE)
        return compared

    def _was_tested(self) -> bool:
        """Whether every case had its runs, enough graded ones, and a row that no prompt holds."""
        graded = all(case.decision.reason not in _UNTESTED for case in self.cases)
        # The rows of a `cases_file` are taken together, as a dataset's are.
        unclear = {x.design.group or x.name for x in self.cases if x.verdict == "unclear"}
        unquoted = {x.design.group or x.name for x in self.cases if x.design.units_for_a_gain}
        return self.batch.ran_to_its_end and graded and unclear <= unquoted

    def _rise_in(self, outcome: Outcome, what: str) -> str | None:
        """Objects to a change that causes more runs of a kind that enters no case's pass rate."""
        before, after = (_runs_with(outcome, self.cases, arm) for arm in self.batch.design.arms)
        if not after[0] or fisher_p(before, after, "less") > self.batch.design.alpha:
            return None
        return (
            f"{what} rose from {before[0]} of {before[1]} runs to {after[0]} of {after[1]}, more "
            "than chance explains, so the gate does not pass it."
        )


@dataclass(frozen=True)
class QuotedReply:
    text: str
    cut: bool
    fired: list[Check]


@dataclass(frozen=True)
class GatedFile:
    """One file of a gate, which has no batch if none of its inputs changed."""

    change: Change
    result: GateResult | None = None
    # Per worse case, a reply that is "passing" and one that is "failing".
    replies: dict[str, dict[str, QuotedReply]] = field(default_factory=dict)
    breakdowns: Breakdowns = field(default_factory=dict)
    tools: ToolsCalled = field(default_factory=lambda: ToolsCalled(set(), set()))
    path: str = ""  # Its file, as it is named from the current folder.

    @property
    def cases(self) -> list[CaseResult]:
        return self.result.cases if self.result else []

    @property
    def spend(self) -> Spend:
        return self.result.batch.spend if self.result else Spend()

    @property
    def ruling(self) -> Ruling:
        if self.result:
            return self.result.ruling
        return Ruling(Exit.NO_ANSWER if self.change.untested else Exit.DONE)

    @property
    def exit(self) -> Exit:
        return self.ruling.exit


def gated_file(store: Store, result: GateResult, asked: RowsAsked) -> GatedFile:
    worse = [case for case in result.cases if case.verdict == "worse"]
    replies = {case.name: _replies(store, result, case) for case in worse}
    tools = replays.tools_called(store, result.batch.id, result.batch.design)
    breakdowns, path = read_breakdowns(store, result, asked), shown(store.root / result.batch.file)
    return GatedFile(result.change, result, replies, breakdowns, tools, path)


def taken_together(files: Sequence[GatedFile]) -> list[GatedFile]:
    """Lifts a file's doubts on its replayed tools if other files ran the same program's live."""
    together = []
    for gate in files:
        programs = set(gate.change.programs)
        alike = (x for x in files if programs and programs <= set(x.change.programs))
        live = {tool for each in alike for tool in each.tools.live}
        if gate.result and gate.tools.replayed and gate.tools.replayed <= live:
            batch = gate.result.batch
            kept = [x for x in batch.result.doubts if x.kind != "tool_only_replayed"]
            was_void = any(x.voids for x in batch.result.doubts)
            batch = batch.with_doubts(kept)
            if batch.stop == "decided" and was_void and not any(x.voids for x in kept):
                batch.result.stop_advice = stop_messages.at_its_end(batch)
            result = replace(gate.result, batch=batch)
            together.append(replace(gate, result=result))
        else:
            together.append(gate)
    return together


def gate_exit(files: Sequence[GatedFile]) -> Exit:
    return Exit.worst(each.exit for each in files)


def headline(files: Sequence[GatedFile]) -> str:
    cases = [case for each in files for case in each.cases]
    worse = [case for case in cases if case.verdict == "worse"]
    unclear = sum(case.verdict == "unclear" for case in cases)
    open_ = f"{count(unclear, 'test')} of {len(cases):,} {'is' if unclear == 1 else 'are'} unclear"
    untested = dict.fromkeys(why for each in files for why in each.change.untested)
    results = [each.result for each in files if each.result]
    untested |= dict.fromkeys(x.text for each in results for x in each.conclusion.voided_by)
    if not cases:
        said = [why_nothing_ran([each.change for each in files])]
    elif worse:
        said = [f"This change made {count(len(worse), 'test')} worse."]
        if any(x.verdict != "worse" and _fell(x) for x in cases):
            said.append("Others passed less often too, and may be worse by less than their margin.")
        if weak := sum(not case.decision.justified for case in worse):
            said.append(f"Noise could explain {'that' if weak == len(worse) else weak}.")
        if unclear:
            said.append(f"{open_}.")
    elif any(each.result and each.result.broad_drop for each in files):
        said = ["This change made the tests worse as a whole."]
    elif any(each.conclusion.harm for each in results):
        said = ["This change made a part of a test worse.", *([f"{open_}."] if unclear else [])]
    else:
        said = _none_worse(files, open_ if unclear else "")
    if gate_exit(files) == Exit.DONE and (held := ruled_out(cases)):
        in_part = unclear or any(
            x.conclusion.checks_not_held or x.may_not_have_run for x in results
        )
        said.append(f"{'What held' if in_part else 'That'} rules out {held}.")
    said += [] if worse else _said_of_sameness(results)
    said += filter(None, dict.fromkeys(each.conclusion.of_its_repeats for each in results))
    said += _said_of_checks(results, names_files=len(files) > 1)
    said += filter(None, (each.ruling.objection for each in files))
    if untested and gate_exit(files) != Exit.FAILED:
        # With nothing worse, this is the verdict and its reason, so it comes first.
        said = [_NOT_PASSED, *untested, *said]
    else:
        said += untested
    if left_out := dict.fromkeys(what for each in files for what in each.change.left_out):
        said.append(f"Not tested: {'; '.join(left_out)}.")
    stops = dict.fromkeys(each.result.batch.stop for each in files if each.result)
    said += [f"The gate was {STOPPED[stop]}." for stop in stops if stop in STOPPED]
    return " ".join(said)


def _none_worse(files: Sequence[GatedFile], unclear: str) -> list[str]:
    """What is said if nothing was shown to be worse. It speaks only of what was run."""
    results = [each.result for each in files if each.result]
    only_a_part = any(each.change.untested for each in files)
    if any(each.conclusion.rates_missed for each in results):
        said = ["No test was shown to be worse, but a required pass rate is missed."]
        said += [f"{unclear}."] if unclear else []
    elif unclear:
        said = [f"No test was shown to be worse, but {unclear}."]
    else:
        said = [_all_held(results, sum(len(x.cases) for x in files), only_a_part=only_a_part)]
    if only_a_part:
        said[0] = f"In the part that ran, {said[0][0].lower()}{said[0][1:]}"
    return said


def _all_held(results: Sequence[GateResult], tests: int, *, only_a_part: bool) -> str:
    if any(each.conclusion.checks_not_held for each in results):
        return "No test was shown to be worse, but a part of one is unclear."
    if any(each.conclusion.rates_open for each in results):
        return f"{count(tests, 'test')} held, but a required pass rate is unclear."
    if any(each.may_not_have_run for each in results):
        return f"{count(tests, 'test')} held, but nothing shows that the change was run."
    leans = any(x.kind == "check_leans" for each in results for x in each.conclusion.doubts)
    said = (
        "No test was shown to be worse"
        if leans or only_a_part
        else "This change made no test worse"
    )
    return f"{said}: {count(tests, 'test')} held."


def _said_of_sameness(results: Sequence[GateResult]) -> list[str]:
    if any(each.may_have_run_the_same_code for each in results):
        return [SAME_CODE]
    return list(dict.fromkeys(x.text for each in results for x in each.same_replies))


def _said_of_checks(results: Sequence[GateResult], *, names_files: bool) -> list[str]:
    """Each sentence on a check or a rate once, after the files that it is true of."""
    files: dict[str, list[str]] = {}
    for result in results:
        for said in (*(x.text for x in of_checks(result.conclusion.doubts)), *result.rates_met):
            files.setdefault(said, []).append(result.change.title)
    if not names_files:
        return list(files)
    return [f"In {listed(its)}, {said[0].lower()}{said[1:]}" for said, its in files.items()]


def why_nothing_ran(changes: Sequence[Change]) -> str:
    """Says that nothing changed only if the gate left nothing out."""
    if all(each.same_as for each in changes):
        return f"Skipped, since {changes[0].same_as} has the same tests."
    if any(each.untested for each in changes):
        return "Nothing was run."
    return _ALL_LEFT_OUT if any(each.left_out for each in changes) else _UNCHANGED


def _fell(case: CaseResult) -> bool:
    """Whether its pass rate was lower after the change, be that noise or not."""
    (before, of_before), (after, of_after) = case.counts.values()
    return after * of_before < before * of_after


def _runs_with(outcome: Outcome, cases: Sequence[CaseResult], arm: ArmName) -> Count:
    """Counts the runs with this outcome, and all runs. Cases with one input share theirs."""
    tallies = [(case.design.input, case.arms[arm].outcomes) for case in cases]
    tallies = [each for each in tallies if each[1]]
    worst = dict(sorted(tallies, key=lambda each: each[1][outcome])).values()
    return sum(each[outcome] for each in worst), sum(each.total() for each in worst)


def _replies(store: Store, result: GateResult, case: CaseResult) -> dict[str, QuotedReply]:
    """The first reply that passed before the change, and the first that did not after it.

    With a metric, a typical reply of each arm.
    """
    before, after = case.arms
    failing = "no_signal" if case.decision.reason == "silent" else "fail"

    def having(arm: ArmName, outcome: str) -> list[Run]:
        series = (run for run in result.runs.series(case.design, arm) if not run.held_back)
        return [run for run in series if (x := run.observation(case.name)) and x.outcome == outcome]

    def from_the_median(arm: ArmName) -> list[Run]:
        runs = having(arm, "pass") + having(arm, "fail")
        runs.sort(key=lambda run: run.grades[case.name].observation.value or 0)
        return runs[len(runs) // 2 :]

    passed, failed = having(before, "pass"), having(after, failing)
    if case.design.metric and not case.decision.reason:
        passed, failed = from_the_median(before), from_the_median(after)
    if case.design.rows:  # Replies to different rows would show nothing.
        both = {run.place or 0 for run in passed} & {run.place or 0 for run in failed}
        passed, failed = (
            [run for run in x if run.place == min(both)] if both else x for x in (passed, failed)
        )
    quoted = {"passing": passed, "failing": failed}
    return {name: _quoted(store, found[0], case) for name, found in quoted.items() if found}


def _quoted(store: Store, run: Run, case: CaseResult) -> QuotedReply:
    whole = runs.get(store, run.id)
    own = [each for each in grades.of_run(store, run.id) if each.case == case.name]
    fired = [check for check in own[-1].checks if check.outcome != "pass"]
    return QuotedReply(whole.reply, whole.cut, fired)
