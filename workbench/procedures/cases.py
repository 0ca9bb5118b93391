"""One case's result in a batch: its verdict, and the counts of each arm."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbench.common.doubts import Doubt
from workbench.evidence.decisions import Decision, Verdict
from workbench.evidence.design import ArmName, CaseDesign
from workbench.evidence.figures import Count, gain_at_any_stop, gain_interval, rate_ruled_out
from workbench.evidence.weightings import effective_rows, evened
from workbench.store.batch_runs import NOT_RUN, BatchRuns, Run, Tally
from workbench.store.batches import Batch

_OPEN = Decision()
# An end of an interval that the verdict has ruled out is shown this much further in.
_JUST = 0.001
# A baseline that passes no more than this share of runs was given a file of its failures.
_HARDLY_EVER = 0.2
# Ungraded runs that move a measured change this far leave its size open.
_MOVED_FAR = 0.05


@dataclass(frozen=True, slots=True)
class CaseResult:
    design: CaseDesign
    decision: Decision
    # None while the batch runs, or if the case gets no verdict.
    verdict: Verdict | None
    arms: dict[ArmName, Tally]
    fisher_p: float | None = None
    reused: int = 0  # Baseline runs that came from earlier batches.
    is_total: bool = False  # It is the rows of a `cases_file` added up, and no case itself.
    margin: float | None = None  # The change that a sequential rule had to find or rule out.
    defect_under: float | None = None  # If no defect was seen, the rate that is ruled out.
    means: Mapping[ArmName, float] = field(default_factory=dict)  # Of its metric.
    voided_by: Doubt | None = None
    # Whether its number of runs was fixed in advance. A stop at a verdict exaggerates the change.
    ran_in_full: bool = False
    pasted: int = 0  # Rows that a prompt holds. Only a measured `cases_file` has run them.
    effective_rows: int | None = None  # What its rows are worth, if a few inputs fill the file.
    only_held_back: bool = False  # It ran held-back rows alone, and no prompt holds any of those.

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def tested(self) -> Tally:
        """The counts of the arm under test: the proposed one, or else the only one."""
        return list(self.arms.values())[-1]

    @property
    def counted(self) -> dict[ArmName, Count] | None:
        """Each arm's passes and graded runs up to the verdict, if its sentence gives those."""
        decision = self.decision
        if decision.reason:  # Such a verdict is told with the counts of all runs.
            return None
        stops_counting = self.design.rows or (decision.verdict and not self.design.metric)
        return decision.counts if stops_counting and decision.counts else None

    @property
    def counts(self) -> dict[ArmName, Count]:
        """Each arm's passes and graded runs, as its sentence gives them."""
        return self.counted or {arm: tally.count for arm, tally in self.arms.items()}

    @property
    def checks(self) -> dict[str, dict[ArmName, Count]]:
        """Each check's passes and graded runs by arm. It is empty with only one grader."""
        return checks_in(self.arms)

    @property
    def screening(self) -> dict[ArmName, Count] | None:
        """Each arm's passes and graded runs in the screening, if all else is the confirmation's."""
        return self.decision.screening.counts if self.decision.screening else None

    @property
    def gain(self) -> tuple[float, tuple[float, float]] | None:
        """For a metric or rows, the proposed arm's gain and its interval."""
        found = self.decision.measured or self.decision.rows
        return (round(found.gain, 4), found.interval) if found else None

    @property
    def size_known(self) -> bool:
        """Whether its rates and its mean gain may be shown, and not just counts and an interval."""
        if self.design.min_pass:
            return self.ran_in_full
        is_fair = not (self.is_biased or self.rests_on_ungraded)
        return (self.ran_in_full and is_fair) or len(self.arms) == 1

    @property
    def counts_of_all_runs(self) -> dict[ArmName, Count]:
        """Each arm's passes and runs, so that one with no grade counts as a failure."""
        return {arm: (x.count[0], x.outcomes.total()) for arm, x in self.arms.items()}

    @property
    def rests_on_ungraded(self) -> bool:
        """Whether a measurement of two arms says something else with ungraded runs as failures."""
        graded, strict = list(self.counts.values()), list(self.counts_of_all_runs.values())
        if self.decision.verdict or self.design.metric or not self.ran_in_full:
            return False
        if len(graded) != 2 or graded == strict or not all(runs for _, runs in graded):
            return False
        one, other = (y[0] / y[1] - x[0] / x[1] for x, y in (graded, strict))
        shown, still = ((low > 0, high < 0) for low, high in map(self._interval, (graded, strict)))
        return abs(one - other) >= _MOVED_FAR or one * other < 0 or (any(shown) and shown != still)

    def _interval(self, counts: Sequence[Count]) -> tuple[float, float]:
        """The interval of the gain between two arms whose runs were fixed in advance."""
        if not (worth := self.effective_rows):
            return gain_interval(*counts)
        before, after = ((passes / runs * worth, worth) for passes, runs in counts)
        return gain_interval(before, after)

    @property
    def means_known(self) -> bool:
        """Whether its metric's means may be shown.

        Those of cost and time always may, since such a case runs on to compare its totals.
        """
        return self.size_known or self.design.metric in ("cost", "seconds")

    @property
    def is_biased(self) -> bool:
        """Whether some rows were left out for being pasted into a prompt, which skews the rest.

        People paste the rows that the baseline fails.
        """
        return bool(self.pasted) and not self.only_held_back

    @property
    def gain_range(self) -> tuple[float, float] | None:
        """An interval for the proposed arm's gain, which holds wherever its runs stopped."""
        if self.decision.reason in ("pasted", "copies"):  # Its interval weighs all rows alike.
            return None
        if self.gain:
            return self.gain[1]
        counts = list(self.counts.values())
        if self.design.metric or len(counts) != 2 or not all(graded for _, graded in counts):
            return None
        if self.ran_in_full:
            low, high = self._interval(counts)
            if self.rests_on_ungraded:
                strict = self._interval(list(self.counts_of_all_runs.values()))
                low, high = min(low, strict[0]), max(high, strict[1])
            return (min(low, 0), max(high, 0)) if self.is_total and self.pasted else (low, high)
        if self.design.rows:  # Each of its rows stopped by itself, so they do not add up.
            return None
        low, high = gain_at_any_stop(*counts)
        verdict = None if self.decision.reason else self.verdict
        if verdict == "better":
            low = max(low, _JUST)
        if verdict == "worse":
            high = min(high, -_JUST)
        if verdict in ("no_gain", "same") and self.margin:
            high = min(high, self.margin - _JUST)
        if verdict in ("held", "same") and self.margin:
            low = max(low, _JUST - self.margin)
        return min(low, high), max(low, high)

    @property
    def only_failures(self) -> bool:
        """Whether it shows a gain on rows that left the baseline next to no passes to lose."""
        if self.verdict != "better" or self.design.metric or not self.decision.rows:
            return False
        passes, graded = next(iter(self.counts.values()))
        return passes <= _HARDLY_EVER * graded

    def shows(self, *verdicts: Verdict) -> bool:
        """Whether it has one of these verdicts, and noise could not explain that."""
        return self.verdict in verdicts and self.decision.justified


def checks_in(arms: Mapping[ArmName, Tally]) -> dict[str, dict[ArmName, Count]]:
    """The worst check first: the one that lost most passes, or else that fails most often."""
    names = dict.fromkeys(name for tally in arms.values() for name, _ in tally.checks)
    checks = {name: {arm: x.count_of(name) for arm, x in arms.items()} for name in names}

    def standing(name: str) -> tuple[float, float, str]:
        rates = [passes / graded if graded else 1 for passes, graded in checks[name].values()]
        return min(rates[-1] - rates[0], 0), rates[-1], name

    return {name: checks[name] for name in sorted(checks, key=standing)}


def case_results(batch: Batch, runs: BatchRuns) -> list[CaseResult]:
    """Every case's result. Cases with no run share one empty count, as there may be thousands."""
    tried, no_runs = runs.inputs, dict.fromkeys(batch.design.arms, NOT_RUN)
    results = []
    for case in batch.design.cases:
        if case.input in tried or case.name in batch.result.decisions:
            results.append(_case_result(batch, runs, case))
        else:
            verdict, margin = _verdict(batch, case, _OPEN), _margin(batch, case)
            results.append(CaseResult(case, _OPEN, verdict, no_runs, margin=margin))
    return results


def totals_of(batch: Batch, cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The rows of each `cases_file` added up. Under `test` they also have a verdict together."""
    members: dict[str, list[CaseResult]] = {}
    for case in cases:
        if case.design.group:
            members.setdefault(case.design.group, []).append(case)
    tested = {group.name: group for group in batch.design.groups}
    totals = []
    for name, rows in members.items():
        like = rows[0].design
        design = tested.get(name) or CaseDesign(
            name,
            like.kind,
            "",
            rows=len(rows),
            metric=like.metric,
            only_gathers=like.only_gathers,
            min_pass=like.min_pass,
        )
        decision = batch.result.groups.get(name, _OPEN)
        verdict = decision.verdict or ("unclear" if batch.stop and name in tested else None)
        arms = {arm: Tally.of_all(row.arms[arm] for row in rows) for arm in batch.design.arms}
        if len(rows) > 1:
            reused = sum(row.reused for row in rows)
            total = CaseResult(design, decision, verdict, arms, None, reused, is_total=True)
            total = _with_figures(batch, total)
            if batch.design.measures and batch.design.contrast:
                total = replace(total, pasted=sum(row.design.in_a_prompt for row in rows))
            totals.append(total)
    return totals


def counted_runs(runs: BatchRuns, case: CaseResult) -> dict[ArmName, list[Run]]:
    """Each arm's runs, without the graded ones that came too late. No error is ever left out."""
    series = {arm: runs.series(case.design, arm) for arm in case.arms}
    if not _stopped_counting(case):
        return series
    evidence = [[run for run in its if run.is_evidence] for its in series.values()]
    if measured := case.decision.measured:  # A metric takes only pairs in which both are graded.
        pairs = [x for x in zip(*evidence, strict=False) if all(_graded(run, case) for run in x)]
        used = {run.id for pair in pairs[case.design.warms_up :][: measured.pairs] for run in pair}
    else:
        used = set()
        for arm, its in zip(series, evidence, strict=True):
            graded = [run.id for run in its if _graded(run, case)]
            used.update(graded[: case.decision.counts[arm][1]])
    return {
        arm: [run for run in its if run.id in used or not _graded(run, case)]
        for arm, its in series.items()
    }


def as_counted(runs: BatchRuns, case: CaseResult) -> CaseResult:
    """The case with only those runs, so that no table contradicts its sentence."""
    if not _stopped_counting(case):
        return case
    arms = {
        arm: Tally.of_runs((run, case.name) for run in its)
        for arm, its in counted_runs(runs, case).items()
    }
    return replace(case, arms=arms)


def _stopped_counting(case: CaseResult) -> bool:
    """Whether a verdict on one input left later runs out. A dataset's breakdown picks its own."""
    decision = case.decision
    return bool(decision.verdict and decision.counts and not (decision.reason or case.design.rows))


def _graded(run: Run, case: CaseResult) -> bool:
    observation = run.observation(case.name)
    return bool(observation and not observation.dropped)


def _verdict(batch: Batch, case: CaseDesign, decision: Decision) -> Verdict | None:
    if batch.stop and batch.design.has_verdict(case):
        return decision.verdict or "unclear"
    return decision.verdict


def _margin(batch: Batch, case: CaseDesign) -> float | None:
    design = batch.design
    if not (design.contrast and design.gives_verdicts) or (design.fixed_size and not case.rows):
        return None
    return design.for_case(case).effect(case.kind)


def _ruled_out_alone(batch: Batch, case: CaseResult) -> float | None:
    """The mean drop that was ruled out, if this case is the only one in that mean."""
    alone = batch.design.guards_joined == 1 and case.design.joins_guards
    return case.decision.drop_ruled_out if alone else None


def _case_result(batch: Batch, runs: BatchRuns, case: CaseDesign) -> CaseResult:
    decision = batch.result.decisions.get(case.name, _OPEN)
    case = decision.stage_of(case)
    verdict = _verdict(batch, case, decision)
    arms = {arm: runs.tally(case, arm) for arm in batch.design.arms}
    baseline = runs.series(case, batch.design.arms[0])
    # Runs that a race shares, or that are kept for every arm, leave no room for drift.
    reused = 0 if batch.race or batch.design.kept_from else sum(run.reused for run in baseline)
    fisher_p = batch.result.fisher_p.get(case.name)
    return _with_figures(batch, CaseResult(case, decision, verdict, arms, fisher_p, reused))


def _with_figures(batch: Batch, case: CaseResult) -> CaseResult:
    """Adds the figures that take the batch's design or its runs to work out."""
    design, decision = batch.design, case.decision
    _, graded = decision.counts.get(design.arms[0], (0, 0))
    is_clean = case.verdict == "not_reproduced" and graded
    means = {arm: mean for arm, x in case.arms.items() if (mean := x.mean_value) is not None}
    planned = design.runs_for(case.design) if case.design.rows or case.design.min_pass else None
    units = case.design.units_run if design.measures and case.design.first_of_copies else []
    return replace(
        case,
        effective_rows=effective_rows(units) if evened(units) else None,
        ran_in_full=design.fixed_size or decision.seen + decision.skipped == planned,
        pasted=len(case.design.left_out),
        only_held_back=case.design.side == "held_back" and case.design.holds_back_no_pasted_row,
        margin=_ruled_out_alone(batch, case) or _margin(batch, case.design),
        defect_under=round(rate_ruled_out(graded, design.alpha), 5) if is_clean else None,
        means=decision.measured.means if decision.measured else means,
    )


def showing(cases: Sequence[CaseResult], *verdicts: Verdict) -> list[CaseResult]:
    """The cases with one of these verdicts, unless noise could explain it."""
    return [case for case in cases if case.shows(*verdicts)]


def added_up(counts: Iterable[Count]) -> Count:
    every = list(counts)
    return sum(passes for passes, _ in every), sum(graded for _, graded in every)
