"""Reads one arm's runs of a batch in the shape that `patterns` compares them in."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from workbench.common.errors import InputError, suggest
from workbench.investigation.labels import Labelled
from workbench.procedures.cases import checks_in
from workbench.procedures.table import arms_apart, cell_of
from workbench.scenario.rows.reading import column_name
from workbench.steps.results import returned_in
from workbench.store import grades, input_rows, runs, search, steps
from workbench.store.batch_runs import BatchRuns, Run, Tally
from workbench.store.batches import Batch
from workbench.store.database import Store
from workbench.store.input_rows import InputRow
from workbench.store.runs import Check

Basis = Literal["labels", "graders"]
MOST_RUNS, MOST_CHARS = 2000, 4000
ANY_CHECK = "any"  # Asks for whole runs, which are bad if any check failed.
# With fewer labels than this, the graders' outcomes are used unless labels are asked for.
_ENOUGH_LABELS = 10


@dataclass(frozen=True)
class Asked:
    """What to look at. Whatever is None is chosen to fit the batch."""

    basis: Basis | None = None
    arm: str | None = None
    case: str | None = None
    check: str | None = None


@dataclass(frozen=True)
class SampledRun:
    run: int
    bad: bool | None  # None if it has no label or no grade, whichever is the basis.
    case: str
    request: str  # A digest, which the repeats of one input share.
    digest: str  # The same for identical replies to one request.
    reply: str
    input: str
    shown_to_model: tuple[str, ...]  # The prompt, the input and what tools returned.
    row: InputRow | None
    tools: frozenset[str]
    cut: bool
    length: int
    check: Check | None = None  # The one that is looked at, or its only one.
    # Each tool's name, and the start of what it returned.
    results: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Samples:
    basis: Basis
    arm: str
    runs: list[SampledRun]
    left_out: int  # Past `MOST_RUNS`.
    held_back: int  # The batch's runs on such rows, in any arm.
    check: str | None = None  # The one that tells bad from good, if there are several.
    checks: tuple[str, ...] = ()  # All of those, the worst first.


def read_samples(store: Store, batch: Batch, labelled: Labelled, asked: Asked) -> Samples:
    if asked.arm and asked.arm in arms_apart(batch):
        batch = cell_of(batch, asked.arm)
    cases = [c for c in batch.design.cases if asked.case in (None, c.name, c.group)]
    if not cases:
        known = dict.fromkeys(each.group or each.name for each in batch.design.cases)
        hint = suggest(asked.case or "", known, "cases")
        raise InputError(f"{batch.name} has no case `{asked.case}`. {hint}")
    if asked.arm not in (None, *batch.design.arms):
        hint = suggest(asked.arm or "", batch.design.arms, "arms")
        raise InputError(f"{batch.name} has no arm `{asked.arm}`. {hint}")
    case_of = {case.input: case.group or case.name for case in cases[::-1]}
    whole = [
        run
        for run in BatchRuns.read(store, batch.id).runs.values()
        if run.state in ("replied", "graded") and run.input in case_of and not run.held_back
    ]
    if not whole:
        raise InputError(f"{batch.name} has no replies to look at. Name another batch.")
    counted = {case.name for case in cases}
    by_graders = {run.id: bad for run in whole if (bad := _failed(run, counted)) is not None}
    by_labels = {r.id: x.label == "bad" for r in whole if (x := labelled.of_run.get(r.id))}
    enough = len(by_labels) >= _ENOUGH_LABELS and len(set(by_labels.values())) == 2
    by_default: Basis = "labels" if (enough or not by_graders) and not asked.check else "graders"
    basis = asked.basis or by_default
    names = _checks_in(whole, counted, [asked.arm] if asked.arm else batch.design.arms)
    check = _chosen(batch, names, asked.check, basis)
    is_bad = by_labels if basis == "labels" else by_graders
    if check:
        is_bad = {run.id: bad for run in whole if (bad := _fails(run, counted, check)) is not None}
    # Mixed together, any difference between the arms would look like a cause of failure.
    failures = Counter(run.arm for run in whole if is_bad.get(run.id))
    arm = asked.arm or max(batch.design.arms[::-1], key=lambda each: failures[each])
    of_arm = [run for run in whole if run.arm == arm]
    chosen = _at_most(of_arm, is_bad)
    replies = _reply_columns(store, whole)
    samples = [_sample(store, x.id, is_bad.get(x.id), case_of[x.input], replies) for x in chosen]
    if basis == "graders" and (check or not names):
        samples = [
            replace(sample, check=_check_of(store, run, counted, check))
            for sample, run in zip(samples, chosen, strict=True)
        ]
    held_back = search.held_back_runs(store, batch.id)
    return Samples(basis, arm, samples, len(of_arm) - len(chosen), held_back, check, names)


def _checks_in(every: list[Run], cases: set[str], arms: Sequence[str]) -> tuple[str, ...]:
    graded = [(run, case) for run in every for case in run.grades if case in cases]
    return tuple(
        checks_in({arm: Tally.of_runs(x for x in graded if x[0].arm == arm) for arm in arms})
    )


def _chosen(batch: Batch, names: Sequence[str], asked: str | None, basis: Basis) -> str | None:
    """The check that was asked for, or else the worst. It is None for whole runs."""
    if asked == ANY_CHECK and asked not in names:
        return None
    if asked and basis == "labels":
        raise InputError("A label is of a whole run. Leave out `--check`, or `--by labels`.")
    if asked and asked not in names:
        hint = suggest(asked, names, "checks") if names else "It has only one: leave out `--check`."
        raise InputError(f"{batch.name} has no check `{asked}`. {hint}")
    return asked or (names[0] if names and basis == "graders" else None)


def _fails(run: Run, cases: set[str], check: str) -> bool | None:
    passes = (run.passes(case) for case in run.grades if case in cases)
    passed = [did for each in passes for name, did in each if name == check]
    return not all(passed) if passed else None


def _check_of(store: Store, run: Run, cases: set[str], name: str | None) -> Check | None:
    made = (grades.checks_of(store, run.id, case) for case in run.grades if case in cases)
    found = [check for each in made for its, check in each.items() if name in (None, its)]
    return min(found, key=lambda check: check.outcome != "fail", default=None)


def _failed(run: Run, cases: set[str]) -> bool | None:
    outcomes = {x.observation.outcome for name, x in run.grades.items() if name in cases}
    if "error" in outcomes or not outcomes & {"pass", "fail"}:
        return None
    return "fail" in outcomes


def _at_most(every: list[Run], is_bad: dict[int, bool]) -> list[Run]:
    """Up to `MOST_RUNS`, drawn in turn from each outcome so that a rare one is kept whole."""
    turns: Counter[bool | None] = Counter()
    place = {}
    for run in random.Random(0).sample(every, len(every)):
        turns[bad := is_bad.get(run.id)] += 1
        place[run.id] = (bad is None, turns[bad])
    return sorted(sorted(every, key=lambda run: place[run.id])[:MOST_RUNS], key=lambda run: run.id)


def _reply_columns(store: Store, every: list[Run]) -> set[str]:
    """The columns from which any arm read stored replies. A reply is no cause of a failure."""
    one_of_each = {run.arm: run.id for run in every}.values()
    columns = (runs.get(store, run).request["settings"].get("column") for run in one_of_each)
    return set(map(column_name, filter(None, columns)))


def _sample(
    store: Store, number: int, bad: bool | None, case: str, replies: set[str]
) -> SampledRun:
    run, digest = runs.get(store, number), search.digest_of(store, number) or ""
    taken = steps.of_run(store, run)
    asked = [str(turn["content"]) for turn in run.request["turns"]]
    shown = [run.request["system"] or "", *asked]
    if len(taken) > 1 or (taken and taken[0].api != "turns"):
        shown += _texts_in([taken[0].request, taken[-1].request])
    rows = input_rows.of_run(store, run.batch, run.input, run.row)
    row = min(rows, key=lambda each: each.expected is None, default=None)
    if row:
        row = replace(row, cells={k: x for k, x in row.cells.items() if k not in replies})
    return SampledRun(
        number,
        bad,
        case,
        runs.request_digest(store, number),
        digest,
        run.reply.strip()[:MOST_CHARS],
        asked[-1],
        tuple(shown),
        row,
        frozenset(call.name for step in taken for call in step.tool_calls),
        run.cut,
        len(run.reply),
        results=tuple((x.tool, x.result.text[:MOST_CHARS]) for x in returned_in(taken)),
    )


def _texts_in(request: object) -> list[str]:
    """Every text in a request of any API, but for what the model itself said earlier."""
    if isinstance(request, dict):
        return [] if request.get("role") == "assistant" else _texts_in(list(request.values()))
    if isinstance(request, list):
        return [text for each in request for text in _texts_in(each)]
    return [request] if isinstance(request, str) else []
