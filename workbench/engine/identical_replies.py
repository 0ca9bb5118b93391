"""Finds verdicts on one input whose repeats may all be one run, as they are behind a cache."""

from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.engine.setup import Setup
from workbench.store import runs
from workbench.store.batches import StoredResult
from workbench.store.database import Store

# A model that draws its words often repeats a label or a sentence, but hardly ever this much text.
_LONG_CHARS = 300
_FEWEST_REPLIES = 3


def doubts_on_verdicts(
    store: Store, setup: Setup, batch: int, result: StoredResult
) -> Iterator[Doubt]:
    """A doubt for each such case. It voids if no reply ever varied, though some were long."""
    design = setup.design
    decided = [
        case
        for case in design.cases
        if not case.rows and (decision := result.decisions.get(case.name))
        if decision.verdict not in (None, "unclear")
    ]
    if not (design.contrast and decided):
        return
    arms = setup.scenario.arms
    drawing = [x for x in design.arms if arms[x].settings.model_keys.params.get("temperature") != 0]
    repeats = [each for each in runs.repeats(store, batch) if each.arm in drawing]
    alike = [each for each in repeats if each.identical and each.replies >= _FEWEST_REPLIES]
    # A program sets its own temperature, and may call no model at all.
    cached = all(each.identical for each in repeats) and any(
        each.longest >= _LONG_CHARS and not setup.resources.runners[each.arm].runs_program
        for each in alike
    )
    inputs = {each.input for each in alike}
    for name in dict.fromkeys(x.group or x.name for x in decided if x.input in inputs):
        if cached:
            said = (
                "Each arm gave the very same reply every time, however long, so a cache probably "
                f"answered `{name}` and its repeats are one run. Turn the cache off, or set "
                "`temperature = 0` in `params` if the model is meant to repeat itself."
            )
        else:
            said = (
                f"An arm gave the same reply every time in `{name}`. That is usual for a short "
                "answer, but if a cache gave it, the verdict rests on one run."
            )
        yield Doubt("identical_replies", said, cached, name)
