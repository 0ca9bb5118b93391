"""Finds what makes a test void: before it starts, and in its runs as they come in."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from workbench.common.doubts import Doubt
from workbench.common.errors import suggest
from workbench.common.next_steps import NextStep
from workbench.common.text import count, one_line
from workbench.engine import replay_doubts
from workbench.engine.resources import Slot
from workbench.engine.setup import Setup
from workbench.evidence.design import CaseDesign
from workbench.runners import inline_thinking
from workbench.scenario.rows.given_away import rows_sent_with_others
from workbench.store import runs, steps, symptoms
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import StoredResult
from workbench.store.database import Store

# An agent may reach a prompt or a tool only on some inputs, so this many rows of a file are tried.
_ROWS_TRIED = 10
# A few poor replies in a row may each crash a sound grader.
_CRASHES_TO_STOP = 8
_OF_A_PROGRAM = ("command", "function", "files", "fixture", "model")


def before(setup: Setup) -> Iterator[Doubt]:
    """The doubts that can void a test and need no run. A batch that one voids is refused."""
    yield from _identical_arms(setup)
    yield from _pasted_inputs(setup)
    yield from _fixed_seed(setup)
    yield from _rules_on_thinking(setup)
    yield from replay_doubts.before(setup)


def in_runs(store: Store, setup: Setup, batch: int, fewest_crashes: int = 1) -> Iterator[Doubt]:
    """The doubts that can void a test, from its stored runs. A later run may lift one."""
    yield from dict.fromkeys(_changes_not_applied(store, setup, batch))
    yield from _system_never_read(store, setup, batch)
    yield from _only_replayed(store, setup, batch)
    yield from replay_doubts.in_runs(store, setup, batch)
    yield from _tools_never_offered(store, setup, batch)
    yield from _crashing_graders(store, batch, fewest_crashes)


class VoidWatch:
    """Says when a running batch is void, so that it starts no more runs.

    It waits for a new run of every case in every arm, so each `resume` looks that much further.
    """

    def __init__(self, store: Store, setup: Setup, batch: int) -> None:
        self._store, self._setup, self._batch = store, setup, batch
        inputs: Counter[str] = Counter()
        for case in setup.design.cases:
            inputs[case.group or case.name] += case.rows or 1
        self._awaited = {
            (name, arm): min(rows, _ROWS_TRIED)
            for name, rows in inputs.items()
            for arm in setup.design.arms
        }
        self._graded, self._is_sound = 0, False
        self.is_void = False

    def graded(self, slot: Slot) -> None:
        if self._is_sound:
            return
        self._graded += 1
        for name in {case.written_name for case in slot.cases}:
            if (left := self._awaited.pop((name, slot.arm), 0)) > 1:
                self._awaited[name, slot.arm] = left - 1
        if not self._awaited:
            found = in_runs(self._store, self._setup, self._batch, _CRASHES_TO_STOP)
            self.is_void = any(doubt.voids for doubt in found)
            # What has worked once stays proven, so the store need not be read after every run.
            self._is_sound = not self.is_void and self._graded >= _CRASHES_TO_STOP * len(
                self._setup.scenario.written_cases
            )


def _identical_arms(setup: Setup) -> Iterator[Doubt]:
    """A claim needs a change to test. `compare` makes none, so it may measure noise on purpose."""
    design, slots = setup.design, setup.resources.row_slots
    if not (arms := design.contrast):
        return

    def is_unchanged(case: CaseDesign) -> bool:
        # A price is no part of a request.
        one, other = (slots[case.input, arm].digests for arm in arms)
        return case.metric != "cost" and one == other

    if setup.arms_are_identical:
        voids = design.settles_claim and all(map(is_unchanged, design.cases))
        fix = f" Put your change in {setup.scenario.wording.proposed}." if voids else ""
        said = "The two arms are identical, so any difference between them is noise."
        yield Doubt("identical_arms", said + fix, voids)
        return
    targets = defaultdict(list)
    for case in (case for case in design.cases if case.kind == "target"):
        targets[case.group or case.name].append(case)
    for name in (name for name, rows in targets.items() if all(map(is_unchanged, rows))):
        yield Doubt(
            "change_not_applied",
            f"Both arms send the same request for the target `{name}`, so it cannot show what the "
            "change does. Check whether its own `prompt`, `vars` or `fixture` override the arms'.",
            design.settles_claim,
            name,
        )


def _pasted_inputs(setup: Setup) -> Iterator[Doubt]:
    """Each case written by hand that the change quotes. As a target, it could never be `better`."""
    for case in (x for x in setup.design.cases if x.in_a_prompt and not x.group):
        yield Doubt(
            "rows_pasted",
            f"The proposed prompt quotes the input of `{case.name}`, so passing it may show only "
            "that the model can copy. Use another example in the prompt, or another input in "
            "the case.",
            setup.design.settles_claim and case.kind == "target",
            case.name,
        )


def _fixed_seed(setup: Setup) -> Iterator[Doubt]:
    """A seed makes one lucky reply look like many. A dataset's evidence is its rows instead."""
    design, scenario = setup.design, setup.scenario
    params = [arm.settings.model_keys.params for arm in scenario.arms.values()]
    if not (seeded := [each for each in params if each.get("seed") not in (None, -1)]):
        return
    # At a temperature of 0 the seed chooses nothing.
    draws = any(each.get("temperature") != 0 for each in seeded)
    repeats = any(not x.rows and (x.min_pass or not design.measures) for x in design.cases)
    yield Doubt(
        "fixed_seed",
        "`params` fixes a `seed`, so the repeats of one input are not independent: they may all "
        "be one lucky reply. Remove it.",
        voids=draws and repeats,
    )


def _rules_on_thinking(setup: Setup) -> Iterator[Doubt]:
    """Each rule that looks for a thinking tag, which is taken out before grading."""
    scenario = setup.scenario
    systems = "".join(arm.system for arm in scenario.arms.values())
    # The cases made from one file's rows share their graders.
    graders = {id(spec): (spec, case) for case in scenario.cases for spec in case.graders}
    for spec, case in graders.values():
        if tag := inline_thinking.tag_in(repr(spec), systems + (case.prompt or "")):
            # A rubric or a program may only mention the tag, and an artifact is graded whole.
            searches = not (spec.asks_model or case.artifact) and tag in " ".join(spec.templates)
            yield Doubt(
                "rule_on_thinking",
                f"The rule `{spec.label}` names {tag}, but a block of thinking at the start of a "
                "reply is taken out before grading, so the rule cannot see it. Take the tag out "
                "of the rule. The thinking is in each run's transcript.",
                searches,
                case.written_name,
            )


def _changes_not_applied(store: Store, setup: Setup, batch: int) -> Iterator[Doubt]:
    """What a gateway was to change in a program's calls, but that reached the model in no run."""
    arms = setup.scenario.arms
    gateways = {name: getattr(arm.settings, "gateway", None) for name, arm in arms.items()}
    overrides = [
        [(x.model, x.params) for x in each.tables.values()] for each in gateways.values() if each
    ]
    is_the_change = any(each != overrides[0] for each in overrides)
    for arm in (name for name in setup.design.arms if gateways.get(name)):
        if not (seen := symptoms.reaches(store, batch, arm)):
            continue
        missed = [old for old in seen[0].not_replaced if all(old in x.not_replaced for x in seen)]
        if (missed or is_the_change) and not any(each.calls_sent for each in seen):
            yield Doubt(
                "change_not_applied",
                "No call went through the gateway to the model, so the change that the gateway "
                "makes was not tested. Let the program read its address and key from the "
                "environment, and in a replay, lower `live_from`.",
                voids=True,
            )
            continue
        for old in missed:
            yield Doubt(
                "change_not_applied",
                f"The gateway's `replace` never found “{one_line(old, 60)}” in a system prompt "
                "that was sent to the model, so that change was not tested. Copy the text from a "
                "step, as `workbench show` prints it.",
                voids=True,
            )


def overridden_changes(
    store: Store, setup: Setup, batch: int, result: StoredResult
) -> Iterator[Doubt]:
    """What two programs ask differently of the model, but both arms' gateways make the same.

    An agent may ask for a second model only now and then, so this waits for the batch's end.
    """
    scenario, arms = setup.scenario, setup.design.contrast
    own = [[dict(x.settings).get(key) for key in _OF_A_PROGRAM] for x in scenario.arms.values()]
    if not arms or (own[0] == own[-1] and not scenario.copies):
        return
    before, after = (symptoms.overridden(store, batch, arm) for arm in arms)
    decisions = [*result.decisions.values(), *result.groups.values()]
    # The rest of the change did that harm.
    harmed = result.broad_drop or any(each.verdict == "worse" for each in decisions)
    for key in (key for key in before if key in after and before[key] != after[key]):
        new = after[key] - before[key] - {"null"} if key == "model" else set()
        what = f"the model {one_line(min(new), 60)}" if new else f"another `{key}`"
        fix = f"Take `{key}` out of [gateway]."
        if key == "model" and scenario.arms[arms.proposed].settings.model_keys.runner == "local":
            fix = "Give [gateway] that model's provider as its `runner`, and no `model`."
        yield Doubt(
            "change_not_applied",
            f"The program now asks for {what}, but [gateway] overrides that in both arms, so that "
            f"change was not tested. {fix}",
            voids=not harmed,
        )


def rows_sent_as_examples(
    store: Store, setup: Setup, batch_runs: BatchRuns, result: StoredResult
) -> Iterator[Doubt]:
    """A good verdict that counts rows which a gateway shows to be the program's examples.

    They may come from a database, say, so that no search of its files could set them apart.
    """
    arms = setup.design.arms
    settings = [setup.scenario.arms[arm].settings for arm in arms]
    if len(arms) > 2 or not getattr(settings[-1], "gateway", None):
        return
    for case in (x for x in setup.design.cases if x.rows):
        decision = result.decisions.get(case.name)
        if not decision or decision.verdict not in ("better", "held", "met"):
            continue
        copied = set[int]()
        for arm in reversed(arms):
            its = [x for x in batch_runs.runs.values() if (x.arm, x.input) == (arm, case.input)]
            ran = [(x.row, x) for x in its if x.row is not None]
            sent = [(row, _sent_in(store, run.id)) for row, run in ran[:_ROWS_TRIED]]
            shown = rows_sent_with_others(sent, setup.scenario.inputs_of[case.name])
            if arm == arms[-1]:
                copied = shown & {row for row, run in ran if run.outcome == "pass"} - case.pasted
            elif not case.min_pass:  # A row that both arms are shown, or always pass, is no gain.
                copied &= {row for row, run in ran if run.outcome == "fail"} - shown
        if copied:
            yield Doubt(
                "rows_pasted",
                f"The program sent {count(len(copied), 'row')} of `{case.name}` with the answer in "
                "the runs of other rows, so passing may show only that the model can copy. Use "
                "examples that are not in the dataset.",
                voids=True,
                case=case.name,
            )


def _sent_in(store: Store, run: int) -> str:
    requests = [step.request for step in steps.of_run(store, runs.get(store, run))]
    return json.dumps(requests, ensure_ascii=False)


def _system_never_read(store: Store, setup: Setup, batch: int) -> Iterator[Doubt]:
    """A program that ignores its system prompt, where the arms differ in nothing else."""
    scenario, digests = setup.scenario, setup.specification.digests
    # Each side of a commit has its own checkout, in which the program may find the prompt itself.
    if not (arms := setup.design.contrast) or scenario.copies:
        return
    # An empty prompt cannot be seen to be read, so only an arm that has one counts.
    with_a_prompt = [arm for arm in arms if scenario.arms[arm].system]
    seen = [each for arm in with_a_prompt for each in symptoms.reaches(store, batch, arm)]
    if not (seen and all(each.system_unread for each in seen)) or setup.arms_are_identical:
        return
    slots = setup.resources.row_slots
    if all(
        digests.request(replace(after.request, system=before.request.system)) == before.digest
        for input_ in {case.input for case in setup.design.cases}
        for before, after in zip(*(slots[input_, arm] for arm in arms), strict=True)
    ):
        yield Doubt(
            "change_not_applied",
            "The arms differ only in their system prompt, which the program never read, so the "
            "change was not tested. Let it read the file $WORKBENCH_SYSTEM, or edit its own prompt "
            "with a gateway's `replace`.",
            voids=True,
        )


def _only_replayed(store: Store, setup: Setup, batch: int) -> Iterator[Doubt]:
    """An agent with no code of its own, all of whose answers came from a recording."""
    design = setup.design
    arm = design.arms[-1]
    if not design.gives_verdicts or setup.resources.runners[arm].runs_program:
        return
    if not all(case.replay for case in setup.scenario.cases):
        return
    if (seen := symptoms.reaches(store, batch, arm)) and not any(each.calls_sent for each in seen):
        yield Doubt(
            "change_not_applied",
            "Every step was answered from the recording, so the model was never asked. Lower "
            "`live_from`.",
            voids=True,
        )


def _tools_never_offered(store: Store, setup: Setup, batch: int) -> Iterator[Doubt]:
    """A rule on a tool that no run had, as after a typo, would pass every run or fail every run."""
    cases = setup.scenario.written_cases
    named = {
        (name, tool): None
        for name, case in cases.items()
        for spec in case.graders
        for tool in spec.tools_named
    }
    if not named or (known := symptoms.tools_known(store, batch)) is None:
        return
    for name, tool in (each for each in named if each[1] not in known):
        hint = suggest(tool, sorted(known), "tools") if known else "They were offered none."
        yield Doubt(
            "tool_never_offered",
            f"A grader of `{name}` looks for calls of `{tool}`, but no run was offered that tool, "
            f"so the rule tests nothing. {hint}",
            voids=True,
            case=name,
        )


def _crashing_graders(store: Store, batch: int, fewest: int) -> Iterator[Doubt]:
    """A grader whose every failure is a traceback. Unless it has passed a run, it may be broken."""
    crashes: dict[str, list[str | None]] = defaultdict(list)
    for check in symptoms.failed_checks(store, batch):
        crashes[check.grader].append(check.crash)
    for grader, errors in crashes.items():
        if all(errors) and len(errors) >= fewest:
            voids = not symptoms.ever_passed(store, batch, grader)
            never = ", and it has passed no run" if voids else ""
            said = f"Every failure of the grader `{grader}` ends in a traceback"
            meaning = f"{never}. The grader may be broken, and not the replies."
            yield Doubt(
                "crashing_grader",
                f"{said}, such as `{errors[0]}`{meaning}",
                voids,
                next_step=NextStep(
                    "regrade", "Mend it, or let it catch the error and exit 1. Then {do}."
                ),
                to_commit=said + meaning,
            )
