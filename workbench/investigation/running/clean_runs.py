"""Reuses the runs of a test that saw no defect, when the next test looks for a rarer one."""

from dataclasses import replace

from workbench.engine.specification import Options, Specification
from workbench.evidence.design import Design
from workbench.notebook.entries import Hypothesis
from workbench.store import batches
from workbench.store.batches import Batch
from workbench.store.database import Store


def going_on_from_clean_runs(
    store: Store, hypothesis: Hypothesis, specification: Specification
) -> Specification:
    """Keeps the runs of the hypothesis's last test, if that saw no defect and this looks harder.

    The two batches are then one longer series of runs, so the error rates hold for it.
    """
    tests = batches.select(store, "hypothesis = ?", hypothesis.id)
    if not tests or specification.options.reuse_baseline:
        return specification
    last = max(tests, key=lambda batch: batch.id)
    reused_baseline = last.read("options", Options).reuse_baseline
    if reused_baseline or not inputs_to_keep(last, specification.design):
        return specification
    design = replace(specification.design, seed=last.design.seed, kept_from=last.name)
    return replace(specification, design=design)


def inputs_to_keep(earlier: Batch, design: Design) -> set[str]:
    """The inputs on which `earlier` saw no defect, and `design` looks for a rarer one."""
    if earlier.race or earlier.exploratory:
        return set()
    if not earlier.ran_to_its_end or design.fixed_size or design.rivals > 1:
        return set()
    before = {case.question: case for case in earlier.design.cases}
    harder, other = set(), set()
    for case in (case for case in design.cases if case.kind != "regression"):
        old = before.get(case.question)
        decision = old and earlier.result.decisions.get(old.name)
        if old and decision and decision.verdict == "not_reproduced":
            rate = old.defect_rate or earlier.design.for_case(old).min_effect
            if case.defect_rate and case.defect_rate < rate:
                harder.add(case.input)
        else:
            other.add(case.input)
    return harder - other
