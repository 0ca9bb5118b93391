"""What may make a result mislead, said before a batch and after it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from workbench.common.doubts import Doubt
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import count
from workbench.engine import void_tests
from workbench.engine.hidden_changes import doubts_on_replays
from workbench.engine.identical_replies import doubts_on_sides, doubts_on_verdicts
from workbench.engine.setup import Setup
from workbench.engine.specification import DATASET_PAIRS
from workbench.evidence.design import BASELINE, PROPOSED, Design
from workbench.evidence.figures import fisher_p
from workbench.evidence.units import fewest_units
from workbench.runners.gateway.env_files import doubts_on_env_files
from workbench.scenario.model import Scenario
from workbench.scenario.settings import InheritedPrice
from workbench.store import symptoms
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import StoredResult
from workbench.store.database import Store

_MANY_ROWS = 10
_ROWS_NAMED = 20


def before(setup: Setup) -> Iterator[Doubt]:
    scenario = setup.scenario
    yield from scenario.doubts
    yield from void_tests.before(setup)
    yield from dict.fromkeys(
        each for arm in scenario.arms.values() for each in doubts_on_env_files(arm.settings)
    )
    unconfined = {
        arm.settings.runner
        for name, arm in scenario.arms.items()
        if scenario.experiment.isolate and setup.resources.runners[name].ignores_isolate
    }
    for runner in sorted(unconfined):
        yield Doubt(
            "not_isolated",
            f"`isolate` covers the graders, but not the `{runner}` runner: its tools act with "
            "your rights. To confine it too, start it from a `command` runner.",
        )
    if any(case.carried is not None for case in (*setup.design.cases, *setup.design.groups)):
        shown = "that they hold" if setup.design.claims_no_worse else "a gain"
        yield Doubt(
            "retest",
            f"These arms were tested before without showing {shown}. So that trying again "
            "cannot pass off luck as a result, this retest needs more evidence than a first "
            "test.",
        )
    asked = setup.specification.options.runs or scenario.experiment.runs or 1
    if asked > 1 and scenario.has_stored_replies:
        said = (
            "A stored reply is the same every time, so each row is run once whatever `runs` says."
        )
        yield Doubt("unused_key", said)
    yield from _many_rows(setup.design)
    yield from _pasted_rows_that_are_run(setup.design)
    yield from _rows_that_count(scenario, setup.design)
    yield from _unexpected_claims(scenario, setup.design)
    yield from _min_pass_not_checked(scenario, setup.design)
    yield from _priced_on_one_side(scenario)
    production = scenario.experiment.production_model
    for name, arm in scenario.arms.items():
        model = arm.settings.model_keys.model or arm.settings.model
        if production and model != production and "model" in arm.settings.keys_read():
            tested = model or f"the {arm.settings.runner} runner's default model"
            yield Doubt(
                "not_production",
                f"The {name} arm tests {tested}, but production uses {production}. "
                "The result may not carry over.",
            )


def _min_pass_not_checked(scenario: Scenario, design: Design) -> Iterator[Doubt]:
    """Names each `min_pass` in the file that this batch's verdicts say nothing about."""
    checked = {
        case.group or case.name: case.min_pass or case.required_rate for case in design.cases
    }
    for name, case in scenario.written_cases.items():
        if not case.min_pass or checked.get(name, case.min_pass) == case.min_pass:
            continue
        arm = " --arm proposed" if design.contrast and not scenario.copies else ""
        why = f"To check it, start a batch of one arm with `workbench measure{arm}`."
        if design.grid:
            why = "Check it on the cell that you choose, in a file with no [grid]."
        if then := checked[name]:
            why = f"This batch began with {then:g}, and keeps that. Start a new one."
        said = f"The `min_pass` of `{name}` is not checked here, so a pass does not show it."
        yield Doubt("unused_key", f"{said} {why}", case=name)


def _priced_on_one_side(scenario: Scenario) -> Iterator[Doubt]:
    """Warns of an arm that counts as free only because its price was left out."""
    keys = {name: arm.settings.model_keys for name, arm in scenario.arms.items()}
    priced = {each.base_url for each in keys.values() if each.price and each.price.output}
    for name, each in keys.items():
        if each.is_keyless_and_local and not each.price and each.base_url in priced:
            yield Doubt(
                "taken_as_free",
                f"The {name} arm has no `price`, so it counts as free, though the other arm pays "
                "on the same server. Give it a `price` before you compare their costs.",
            )


def _unexpected_claims(scenario: Scenario, design: Design) -> Iterator[Doubt]:
    """Warns where a verdict will be about less than the file seems to ask."""
    cases = scenario.written_cases
    prices = (arm.settings.price for arm in scenario.arms.values())
    on_cost = any(case.metric == "cost" for case in design.cases)
    if on_cost and any(isinstance(price, InheritedPrice) for price in prices):
        yield Doubt(
            "inherited_price",
            "The proposed model has no `price` of its own. Unless it is a listed model, the "
            "verdict on cost takes it to be as dear per token as the baseline's.",
        )
    if design.claims_no_worse and not any(case.kind_given for case in cases.values()):
        yield Doubt(
            "only_no_worse",
            "No case has a `kind`, so this tests only that the proposed arm is no worse. To "
            'test for a gain, set kind = "target". If no worse is the claim, set '
            'kind = "regression".',
        )


def _pasted_rows_that_are_run(design: Design) -> Iterator[Doubt]:
    """Warns of the rows that a prompt holds, where no verdict on two arms sets them apart."""
    pasted, rows = Counter[str](), Counter[str]()
    for case in design.cases:
        if not (case.rows or case.group):
            continue  # `void_tests` tells of a case that was written by hand.
        is_set_apart = design.contrast and design.gives_verdicts and (case.rows or design.groups)
        if not (is_set_apart or case.only_gathers):
            pasted[case.group or case.name] += len(case.pasted)
            rows[case.group or case.name] += case.rows or 1
    effect = "They count for no gain" if len(design.arms) > 1 else "That may flatter its pass rate"
    for name, number in (+pasted).items():
        said = f"A prompt holds the input of {number:,} of the {rows[name]:,} rows of `{name}`."
        yield Doubt("rows_pasted", f"{said} {effect}.", case=name)


def _rows_that_count(scenario: Scenario, design: Design) -> Iterator[Doubt]:
    """Names the rows that no verdict rests on, and warns if too few are left to show a gain."""
    for case in (*design.cases, *design.groups):
        if not (case.units and design.contrast and design.gives_verdicts):
            continue
        rows = scenario.inputs_of.get(case.name) or [
            row for row in scenario.cases if row.group == case.name
        ]
        # A test of held-back rows alone loses nothing to a prompt that holds shown ones.
        loses_none = case.side == "held_back" and case.holds_back_no_pasted_row
        some = f"{len(case.left_out or case.pasted):,} of its {len(rows):,} rows"
        why = "because a prompt holds their input"
        if case.left_out and not loses_none:
            its_rows = (rows[number].row for number in case.left_out)
            names = [f"`{row.name}`" for row in its_rows if row and not row.held_back]
            more = len(case.left_out) - len(names[:_ROWS_NAMED])
            named = ", ".join(names[:_ROWS_NAMED] + [f"{more:,} not named here"] * bool(more))
            said = f"The verdict on `{case.name}` leaves out {some}, {why}"
            yield Doubt("rows_left_out", f"{said}: {named}.", case=case.name, to_commit=f"{said}.")
        elif case.pasted and not case.left_out:
            # These are still run, and every gate says so, so they are only counted.
            said = f"In `{case.name}`, {some} can show harm but no gain, {why}."
            yield Doubt("rows_left_out", said, case=case.name)
        if shown := len(case.shown_before):
            yield Doubt(
                "shown_before",
                f"Earlier batches show {shown:,} of the {case.rows_held_back:,} rows that "
                f"`{case.name}` holds back. Those cannot show that a fix works on new inputs, so "
                "they count as shown rows. Add new rows to have more to confirm on.",
                case=case.name,
            )
        units = len(case.units_for_a_gain)
        noun = "cluster" if rows[0].cluster else "distinct input"
        needed = fewest_units(design.alpha_for(case.kind) / 2)
        if case.kind != "regression" and rows[0].in_dataset and units < needed:
            yield Doubt(
                "few_rows",
                f"`{case.name}` has {count(units, noun)}, and it takes {needed} to "
                "show a gain on a dataset. Add rows, or write `cases_file` in place of `dataset` "
                "for a verdict on each input.",
                case=case.name,
            )


def _many_rows(design: Design) -> Iterator[Doubt]:
    """Points each long `cases_file` to `dataset`, with the runs that it would save."""
    for name, rows in Counter(case.group for case in design.cases if case.group).items():
        if rows <= _MANY_ROWS or name in design.judged_only_together:
            continue
        if not design.gives_verdicts:
            now, then = f"{rows * design.runs:,} runs", f"one pass rate in {rows:,}"
        else:
            arms = len(design.arms)
            pairs = rows * math.ceil(DATASET_PAIRS / rows)
            now = f"up to {rows * design.runs * arms:,} runs"
            then = f"one verdict in at most {pairs * arms:,}, and often in about 200"
        yield Doubt(
            "many_rows",
            f"`{name}` takes each of its {rows:,} rows by itself, which takes {now}. To judge "
            f"the rows together, write `dataset` in place of `cases_file`: that gives {then}.",
            case=name,
        )


def after(
    store: Store, setup: Setup, batch_runs: BatchRuns, result: StoredResult
) -> Iterator[Doubt]:
    on_verdicts = list(doubts_on_verdicts(store, setup, batch_runs.batch, result))
    yield from on_verdicts
    for arm, replies in [] if on_verdicts else symptoms.identical_replies(store, batch_runs.batch):
        yield Doubt(
            "identical_replies",
            f"All {replies} replies of the {arm} arm were identical for each input, so the repeats "
            "may not be independent: check for a cache, a seed or a temperature of 0.",
        )
    reused = (run.reused for run in batch_runs.runs.values())
    if setup.specification.options.reuse_baseline and not any(reused):
        yield Doubt(
            "nothing_reused",
            "No stored run of this baseline could be used, so `--reuse-baseline` did nothing.",
        )
    yield from _saved_by_cutting(setup.design, batch_runs, result)
    if unlike := symptoms.unlike_their_recording(store, batch_runs.batch):
        yield Doubt(
            "unlike_recording",
            f"{count(unlike, 'run')} asked something else than was recorded, and got the "
            "recorded answers all the same. The prompt of a replayed step is little like the "
            "recorded one, so the recording may no longer fit the program.",
        )
    said = [each.text for each in result.doubts]  # Its procedure may take one more seriously.
    in_runs = void_tests.in_runs(store, setup, batch_runs.batch)
    if any(each.kind == "replay_unmatched" for each in result.doubts):  # It may say more of why.
        in_runs = (each for each in in_runs if each.kind != "replay_unmatched")
    yield from (each for each in in_runs if each.text not in said)
    yield from doubts_on_replays(store, setup, batch_runs.batch, result)
    yield from void_tests.rows_sent_as_examples(store, setup, batch_runs, result)
    yield from _lopsided_errors(batch_runs)
    yield from _literal_rules(store, setup.scenario, batch_runs.batch)
    yield from _other_forms(store, batch_runs.batch)
    overridden = list(void_tests.overridden_changes(store, setup, batch_runs.batch, result))
    yield from overridden or doubts_on_sides(store, setup, batch_runs)


def _literal_rules(store: Store, scenario: Scenario, batch: int) -> Iterator[Doubt]:
    """Warns of each rule that failed right answers for the way that they were written."""
    failed = Counter(x.grader for x in symptoms.failed_checks(store, batch) if x.only_in_form)
    for grader, replies in failed.items():
        yield Doubt(
            "literal_rule",
            f"The grader `{grader}` failed {count(replies, 'reply', 'replies')} that `answer` "
            "would pass.",
            next_step=NextStep(
                "regrade",
                "If the wording does not matter, write `answer` for that rule. Then {do}, which "
                "is free.",
                name_within(store.root, scenario.in_checkout(scenario.file)),
            ),
        )


def _other_forms(store: Store, batch: int) -> Iterator[Doubt]:
    """Warns of each check whose failures are mostly the expected value, written another way."""
    alike = defaultdict(list)
    for check in symptoms.failed_checks(store, batch):
        for each in check.parts or [check]:
            if each.outcome == "fail" and each.expected:
                alike[each.grader].append(each.in_other_form)
    for name, its in alike.items():
        if 2 * sum(its) > len(its):
            yield Doubt(
                "other_form",
                f"In {sum(its):,} of {count(len(its), 'failure')} of `{name}`, the reply seems to "
                "give the expected value in another form, so the model may be right. Use one "
                "form in the prompt and in the expected values, such as 2025-03-31 or 1234.5.",
            )


def _saved_by_cutting(
    design: Design, batch_runs: BatchRuns, result: StoredResult
) -> Iterator[Doubt]:
    """Voids a saving that may be due to cut replies, if chance does not explain their number."""
    measured = defaultdict(list)
    for case in (case for case in design.cases if case.metric not in (None, "score")):
        measured[case.group or case.name].append(case)
    for name, cases in measured.items() if design.contrast else ():
        before, after = (
            Tally.of_all(batch_runs.tally(case, arm) for case in cases) for arm in design.arms
        )
        if after.cut <= before.cut:
            continue
        counts = [(each.cut, each.outcomes.total()) for each in (before, after)]
        decisions = [result.groups.get(name), *(result.decisions.get(x.name) for x in cases)]
        favoured = any(x and x.verdict in ("better", "held", "same") for x in decisions)
        yield Doubt(
            "saved_by_cutting",
            f"The proposed arm had {count(after.cut, 'reply', 'replies')} cut short in `{name}`, "
            f"and the baseline {before.cut:,}. A cut reply counts as a saving, so raise "
            "`max_tokens`.",
            favoured and fisher_p(counts[0], counts[1], "less") <= design.alpha,
            name,
        )


def _lopsided_errors(batch_runs: BatchRuns) -> Iterator[Doubt]:
    """Warns of an arm with many more errors, which would otherwise hide its failures."""
    errors = Counter(
        run.arm for run in batch_runs.runs.values() if run.counts and run.outcome == "error"
    )
    if errors[PROPOSED] < max(3, 3 * errors[BASELINE]):
        return
    yield Doubt(
        "lopsided_errors",
        f"The proposed arm had {errors[PROPOSED]} errors, and the baseline {errors[BASELINE]}. "
        "Errors enter no pass rate, so read them: they may hide its failures.",
    )
