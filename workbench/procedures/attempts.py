"""Finds what was tried before on a batch's baseline, which decides how much a win must show."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.common.fingerprints import Fingerprint
from workbench.engine.setup import Setup
from workbench.evidence import tries
from workbench.evidence.decisions import Decision, Verdict
from workbench.evidence.design import CaseDesign, Design
from workbench.notebook.earlier_releases import question_by_name
from workbench.notebook.entries import Finding, Notebook
from workbench.scenario.model import Case
from workbench.store import batches, history, input_rows
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.runs import STORED_FOR_S, next_stored

# Wealth is the evidence that a betting rule has gathered. It is never stored as 0, which no later
# evidence could raise.
_LEAST_WEALTH = 1e-300
# Tries to match a baseline are counted apart from tries to beat it.
_NO_WORSE = "_no_worse"
_RULED_OUT: tuple[Verdict, ...] = ("no_gain", "worse")


@dataclass(frozen=True)
class _Attempt:
    """What one earlier batch showed about a question: the same arms on the same input."""

    showed_claim: bool
    ruled_it_out: bool
    wealth: float | None  # None for a first attempt.


@dataclass(frozen=True)
class _Try:
    """One earlier batch's try to beat a baseline on an input. All such tries are a contest."""

    arms: str  # A digest of what they sent.
    held_back_use: int  # 0 unless it ran held-back rows, or may yet.
    seed: int | None = None  # Of its order of rows, if its runs are stored and have not expired.
    holds_back: bool = False  # Whether it set rows apart to confirm on.


class Attempts:
    """Every test, race and comparison in the notebook or the store, under any hypothesis."""

    def __init__(self, notebook: Notebook, store: Store) -> None:
        self._store = store
        # Both are then by the batch's uid, oldest first.
        self._by_question: dict[str, dict[str, _Attempt]] = defaultdict(dict)
        self._by_contest: dict[str, dict[str, _Try]] = defaultdict(dict)
        # The store goes last: it also knows of batches that were killed, and is never behind.
        for finding in notebook.finding:
            for question, attempt in _attempts_in_finding(finding):
                self._by_question[question][finding.uid] = attempt
            for contest, tried in _tries_in_finding(finding):
                self._by_contest[contest][finding.uid] = tried
        for batch in batches.select(
            store, "hypothesis IS NOT NULL OR command IN ('compare', 'improve')"
        ):
            for question, attempt in _attempts_in_batch(batch):
                self._by_question[question][batch.uid] = attempt
            for contest, tried in _tries_in_batch(store, batch):
                self._by_contest[contest][batch.uid] = tried
        self._measured: dict[str, list[tuple[Batch, CaseDesign]]] = defaultdict(list)  # By contest.
        for batch in batches.select(store, "command IN ('measure', 'grid')"):
            for case in (case for case in batch.design.cases if case.contest):
                self._measured[case.contest].append((batch, case))

    def as_next_try(self, setup: Setup) -> Setup:
        """Gives each case its number among the tries, its stages and its shares of `alpha`."""
        design = setup.design
        if not (design.contrast and design.gives_verdicts):
            return setup
        sharing: dict[str, list[CaseDesign]] = defaultdict(list)
        for case in design.cases:
            sharing[case.input].append(case)
        planned = {x.name: x for cases in sharing.values() for x in self._planned(setup, cases)}
        cases = tuple(planned[case.name] for case in design.cases)
        groups = tuple(self._planned(setup, [group], is_group=True)[0] for group in design.groups)
        # Stored runs are of use only if the rows come in the order in which those were made.
        stored = (x for case in cases if case.on_stored for x in self._tried_on(setup, case))
        seed = design.seed if (found := _seed_of(stored)) is None else found
        return setup.with_design(replace(design, cases=cases, groups=groups, seed=seed))

    def add(self, design: Design) -> None:
        """Counts a batch that is still to run, for those that will follow it."""
        uid = batches.new_uid()
        for case in (case for case in design.cases + design.groups if case.contest):
            self._by_contest[case.contest][uid] = _Try(case.input, case.held_back_use, design.seed)

    def of_a_search(self, setup: Setup, case: CaseDesign) -> tuple[int, int]:
        """Which try a search on this case is, and which use of the rows that confirm its leader.

        A try that held no row back has used them too. On one input, the two numbers are the same.
        """
        earlier = self._tried_on(setup, case)
        measured = self._only_measured(setup, case, is_group=False) if case.rows else 0
        uses = [each.held_back_use for each in earlier]
        on_every_row = sum(not each.holds_back for each in earlier)
        return len(earlier) + measured + 1, max([measured + on_every_row, *uses]) + 1

    def contest_of(self, setup: Setup, case: CaseDesign) -> str:
        return _baseline_requests(setup, case, is_group=False)[0]

    def _planned(
        self, setup: Setup, cases: Sequence[CaseDesign], *, is_group: bool = False
    ) -> list[CaseDesign]:
        """Gives the cases of one input their try and their stages, which they all share."""
        specification, design, first = setup.specification, setup.design, cases[0]
        contest = _baseline_requests(setup, first, is_group=is_group)[0]
        if first.rows_held_back:
            shown = self.shown_before(specification.scenario.inputs_of[first.name])
            cases = [replace(case, shown_before=shown) for case in cases]
            first = cases[0]
        cases = [
            replace(x, contest=contest if x.kind != "regression" or design.claims_no_worse else "")
            for x in cases
        ]
        if design.fixed_size and not design.settles_claim:  # It promises no error rate.
            return [replace(x, on_stored=specification.options.reuse_baseline) for x in cases]
        earlier = self._tried_on(setup, first, is_group=is_group)
        unshown = {x.name: self._unshown(design, x, specification.fingerprint) for x in cases}
        is_new = all(each.arms != first.input for each in earlier)
        if specification.scenario.has_stored_replies:
            on_stored = False  # That would take a confirmation, on the very same replies.
        elif specification.options.reuse_baseline:
            may = not (is_group or _would_go_unconfirmed(design, cases))
            on_stored = may and self._has_stored_runs(setup, first)
        else:  # A retest is to be fresh evidence, so it takes none.
            recent = _seed_of(earlier) is not None
            on_stored = is_new and recent and not is_group and _may_use_stored(setup, cases)
        cases = [
            replace(x, on_stored=on_stored, carried=_carried(x, unshown[x.name])) for x in cases
        ]
        if specification.scenario.has_stored_replies:  # What they showed must not count twice.
            cases = [replace(x, carried=x.carried and min(x.carried, 1)) for x in cases]
        cases = [
            replace(x, try_number=len(unshown[x.name] or ()) + 1) if x.joins_guards else x
            for x in cases
        ]
        arms_tried = len({first.input, *(each.arms for each in earlier)})
        if design.claims_no_worse and any(each is not None for each in unshown.values()):
            return [replace(x, share=tries.share_of_try(arms_tried)) for x in cases]
        claims = [case for case in cases if case.kind != "regression"]
        if not claims or any(first.group == group.name for group in design.groups):
            return cases
        measured = self._only_measured(setup, first, is_group=is_group) if first.rows else 0
        if first.rows and first.held_back:
            use = max([measured, *(each.held_back_use for each in earlier)]) + 1
            cases = [replace(case, held_back_use=use) for case in cases]
        if all(unshown[case.name] is None for case in claims):  # It only checks an earlier win.
            return [replace(x, confirm_share=1.0) if x.held_back_use else x for x in cases]
        # On one input a retest carries its wealth on. Rows cannot be counted twice in that way.
        number = len(earlier) + measured + 1 if first.rows else arms_tried
        one_stage = is_group or design.fixed_size
        return [tries.as_try(design, case, number, one_stage=one_stage) for case in cases]

    def shown_before(self, rows: Sequence[Case]) -> list[int]:
        """The held-back rows whose input stands in a row that some batch has shown."""
        shown_with: dict[str, set[int]] = defaultdict(set)
        for number, cells in enumerate(input_rows.ever_shown(self._store)):
            for cell in cells.values():
                shown_with[cell].add(number)
        return [
            number
            for number, case in enumerate(rows)
            if case.row and case.held_back
            if set.intersection(*(shown_with[cell] for cell in case.row.input or ("",)))
        ]

    def _has_stored_runs(self, setup: Setup, case: CaseDesign) -> bool:
        arm = setup.design.arms[0]
        digests = setup.resources.row_slots[case.input, arm].digests
        return any(next_stored(self._store, 0, arm, each, of_any_age=True) for each in digests)

    def _tried_on(self, setup: Setup, case: CaseDesign, *, is_group: bool = False) -> list[_Try]:
        """The earlier tries to beat this baseline on this case."""
        requests = _baseline_requests(setup, case, is_group=is_group)
        tried = {uid: x for each in requests for uid, x in self._by_contest.get(each, {}).items()}
        return list(tried.values())

    def _only_measured(self, setup: Setup, case: CaseDesign, *, is_group: bool) -> int:
        """How many other proposed arms were measured on these rows, and never tested."""
        design, slots = setup.design, setup.resources.row_slots
        members = [x for x in design.cases if x.group == case.name] if is_group else [case]
        own = {x for each in members for x in slots[each.input, design.arms[-1]].digests}
        of_baseline = _baseline_requests(setup, case, is_group=is_group)
        sent = {
            history.request_never_tested(self._store, batch.id, arm, x.input)
            for request in of_baseline
            for batch, x in self._measured.get(request, ())
            for arm in batch.design.grid or batch.design.arms[-1:]
        }
        return len(sent - own - {None, *of_baseline})

    def _unshown(
        self, design: Design, case: CaseDesign, fingerprint: Fingerprint
    ) -> list[_Attempt] | None:
        """The attempts at its question since its claim was last shown, or None if that stands."""
        if case.kind == "regression" and not design.claims_no_worse:
            return []
        questions = [design.question(case)]
        if not (design.claims_no_worse or case.metric):
            questions.insert(0, question_by_name(fingerprint, case.name))
        earlier = {uid: x for each in questions for uid, x in self._by_question[each].items()}
        since: list[_Attempt] = []
        for attempt in reversed(earlier.values()):
            if attempt.showed_claim:
                return since if any(each.ruled_it_out for each in since) else None
            since.append(attempt)
        return since


def _carried(case: CaseDesign, unshown: list[_Attempt] | None) -> float | None:
    """The wealth that a retest starts from, or None if the case is no such retest."""
    if not unshown or (case.rows and case.kind != "regression"):
        return None
    return max(math.prod(each.wealth or 1 for each in unshown), _LEAST_WEALTH)


def _baseline_requests(setup: Setup, case: CaseDesign, *, is_group: bool) -> list[str]:
    """The digest of the baseline's request on each of the case's rows.

    A try is filed under one of them, and so is still found after the file grows or is sorted.
    """
    design, slots = setup.design, setup.resources.row_slots
    members = [each for each in design.cases if each.group == case.name] if is_group else [case]
    claim = _NO_WORSE if design.claims_no_worse else ""
    return [x + claim for each in members for x in slots[each.input, design.arms[0]].digests]


def _seed_of(tried: Iterable[_Try]) -> int | None:
    return next((each.seed for each in tried if each.seed is not None), None)


def _would_go_unconfirmed(design: Design, cases: Sequence[CaseDesign]) -> bool:
    """Whether a claim would rest on stored runs. Guards and a `cases_file` have only one stage."""
    groups = {group.name for group in design.groups}
    one_stage = any(case.kind == "regression" or case.group in groups for case in cases)
    return one_stage and design.settles_claim and not design.fixed_size


def _may_use_stored(setup: Setup, cases: Sequence[CaseDesign]) -> bool:
    """Whether stored runs may stand in for the baseline's, without being asked for."""
    # A program or a service may have changed where no digest sees it. A race shares its own runs.
    runner = setup.resources.runners[setup.design.arms[0]]
    if runner.runs_program or not runner.has_steps or setup.design.rivals > 1:
        return False
    return all(x.rows and x.kind == "target" and x.metric not in ("cost", "seconds") for x in cases)


def _attempts_in_finding(finding: Finding) -> Iterator[tuple[str, _Attempt]]:
    if finding.exploratory or not (finding.status or finding.command == "compare"):
        return
    shown = _showing(bool(finding.status) and all(x.kind == "regression" for x in finding.cases))
    for case in finding.cases + finding.totals:
        if case.question and (any(case.proposed or ()) or case.screening):
            stands = finding.status in ("supported", None) and not case.within_noise
            gained = case.verdict in shown and stands
            yield case.question, _Attempt(gained, case.verdict in _RULED_OUT, case.wealth)


def _attempts_in_batch(batch: Batch) -> Iterator[tuple[str, _Attempt]]:
    if batch.exploratory:
        return
    design, result = batch.design, batch.result
    decided = [(case, result.decisions.get(case.name)) for case in design.cases]
    decided += [(group, result.groups.get(group.name)) for group in design.groups]
    for case, decision in decided:
        if decision and (decision.seen or decision.screening):
            stands = decision.justified and not any(doubt.voids for doubt in result.doubts)
            gained = decision.verdict in _showing(design.claims_no_worse) and stands
            ruled_out = decision.verdict in _RULED_OUT
            yield design.question(case), _Attempt(gained, ruled_out, decision.wealth)


def _tries_in_finding(finding: Finding) -> Iterator[tuple[str, _Try]]:
    for case in finding.cases + finding.totals if finding.command != "measure" else ():
        if case.contest and case.sent and (any(case.proposed or ()) or case.screening):
            yield case.contest, _Try(case.sent, case.held_back_use, None, bool(case.held_back_use))


def _tries_in_batch(store: Store, batch: Batch) -> Iterator[tuple[str, _Try]]:
    design, decisions = batch.design, batch.result.groups | batch.result.decisions
    seed = design.seed if time.time() - batch.created < STORED_FOR_S else None
    if design.contrast and not any(case.contest for case in design.cases):
        # An earlier release named no contest, but its runs show what the baseline sent.
        claims = {case.input for case in design.cases if case.kind != "regression"}
        sent = history.request_by_input(store, batch.id, design.arms[0]) if claims else {}
        yield from ((sent[input_], _Try(input_, 0)) for input_ in claims & sent.keys())
    for case in (case for case in design.cases + design.groups if case.contest):
        decision = decisions.get(case.name)
        if batch.alive or (decision and (decision.seen or decision.screening)):
            stage = (decision or Decision()).stage_of(case)
            reached = stage.side == "held_back" or not batch.ran_to_its_end
            use = case.held_back_use if reached else 0
            yield case.contest, _Try(case.input, use, seed, bool(case.held_back_use))


def _showing(claims_no_worse: bool) -> tuple[Verdict, ...]:
    """The verdicts that show a case's part of the claim."""
    return ("better", "held") if claims_no_worse else ("better",)
