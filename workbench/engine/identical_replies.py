"""Finds runs that are too alike: repeats behind a cache, or two sides that run the same code."""

from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.engine.changed_files import is_known_to_have_run
from workbench.engine.setup import Setup
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.scenario.scripts import own_program
from workbench.steps.matching import Gist
from workbench.store import runs, steps, symptoms
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import StoredResult
from workbench.store.database import Store

# A model that draws its words often repeats a label or a sentence, but hardly ever this much text.
_LONG_CHARS = 300
_FEWEST_REPLIES = 3


def doubts_on_verdicts(
    store: Store, setup: Setup, batch: int, result: StoredResult
) -> Iterator[Doubt]:
    """A doubt for each case whose verdict rests on repeats that all got the same reply.

    It voids the verdict if no reply ever varied though some were long, which points to a cache.
    """
    design = setup.design
    decided = [
        case
        for case in design.cases
        if not case.rows and (decision := result.decisions.get(case.name))
        if decision.verdict not in (None, "unclear")
    ]
    if not ((design.contrast or design.with_min_pass) and decided):
        return
    arms = setup.scenario.arms
    drawing = [x for x in design.arms if arms[x].settings.model_keys.params.get("temperature") != 0]
    repeats = [each for each in symptoms.repeats(store, batch) if each.arm in drawing]
    alike = [each for each in repeats if each.identical and each.replies >= _FEWEST_REPLIES]
    # A program or a service sets its own temperature, and may call no model at all.
    runners = setup.resources.runners
    models = [arm for arm, x in runners.items() if x.has_steps and not x.runs_program]
    cached = all(each.identical for each in repeats) and any(
        each.longest >= _LONG_CHARS and each.arm in models for each in alike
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


def doubts_on_sides(store: Store, setup: Setup, batch_runs: BatchRuns) -> Iterator[Doubt]:
    """Says so if nothing tells the runs before a change from those after it.

    A refactoring looks just the same, so that voids the test only if a changed prompt went unread.
    """
    scenario, design = setup.scenario, setup.design
    if not scenario.copies or is_known_to_have_run(scenario):
        return
    is_command = all(own_program(dict(x.settings)) for x in scenario.arms.values())
    began_alike = _began_alike(store, batch_runs) if is_command else None
    if began_alike:
        yield Doubt(
            "equal_requests",
            "The program's first request was the same on both sides of the change, for every "
            "input. If the change should alter it, both sides may have run the same code.",
        )
    if (
        began_alike is False
        or design.mode != "compare"
        or not _ended_alike(store, setup, batch_runs)
    ):
        return
    same = "Both sides gave the same reply on every pair of runs"
    if is_command and began_alike is None and _new_prompt_unread(store, setup, batch_runs.batch):
        yield Doubt(
            "same_replies",
            f"{same}, and the program never read $WORKBENCH_SYSTEM, so nothing shows that the new "
            "system prompt was tested. Let it read that file.",
            voids=True,
        )
    elif is_command:
        yield Doubt(
            "same_replies",
            f"{same}. A harmless change does that, but so does a `command` that calls a server "
            "which was already running.",
        )
    elif any(case.rows for case in design.cases):  # Repeats of one input have their own doubt.
        yield Doubt(
            "same_replies",
            f"{same}. A harmless change does that, but so does a cache that ignores the change.",
        )


def _began_alike(store: Store, batch_runs: BatchRuns) -> bool | None:
    """Whether both sides had one first request and the same system prompts, for every input.

    None if no request was seen.
    """
    first: dict[tuple[str, int | None], dict[str, int]] = {}  # By input and row, a run of each arm.
    for run in batch_runs.runs.values():
        first.setdefault((run.input, run.row), {}).setdefault(run.arm, run.id)
    compared = False
    for pair in (each.values() for each in first.values() if each.keys() == {BASELINE, PROPOSED}):
        old, new = (steps.of_run(store, runs.get(store, number)) for number in pair)
        if [x.request for x in old[:1]] != [x.request for x in new[:1]]:
            return False
        was, now = ({Gist.of(x.api, x.request).system for x in side} for side in (old, new))
        if was - now and now - was:  # By chance, one side may just go further than the other.
            return False
        compared = compared or bool(old)
    return compared or None


def _ended_alike(store: Store, setup: Setup, batch_runs: BatchRuns) -> bool:
    """Whether each input always got one reply. A file that a run leaves may still differ."""
    if not setup.design.contrast or any(case.artifact for case in setup.scenario.cases):
        return False
    return symptoms.arms_replied_alike(store, batch_runs.batch)


def _new_prompt_unread(store: Store, setup: Setup, batch: int) -> bool:
    before, after = (setup.scenario.arms[arm].system for arm in setup.design.arms)
    seen = symptoms.reaches(store, batch, setup.design.arms[-1])
    return bool(after and after != before and seen) and all(x.system_unread for x in seen)
