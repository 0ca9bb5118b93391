"""The scenario that the gate runs: the base's tests, on the arm of each side.

The head's arm is held to what the base allows: its endpoint, secrets, prices and inputs.
"""

import os
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import InputError
from workbench.common.places import name_within, root_for
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.gate.sides import Change, Side, read_sides, rewordings, with_columns_for
from workbench.procedures.git import Commits, Repository, existing_folder
from workbench.runners.prices import listed
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.layers import is_priced_alike
from workbench.scenario.loading.template_checks import check_names_are_bound
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import (
    GatewayKeys,
    InheritedPrice,
    ModelKeys,
    Price,
    ProviderKeys,
    Settings,
)
from workbench.store.batches import Batch
from workbench.wire.model import Usage

_SAMPLE_TOKENS = 1000


def scenario_between(file: Path, commits: Commits) -> Scenario:
    sides = read_sides(file, commits.base, commits.head)
    return joined(file, *(side.taken_as(commits) for side in sides))


def refuse_moved_checkout(batch: Batch, scenario: Scenario) -> None:
    """Refuses to go on if the working tree no longer holds the change that the batch tested."""
    if batch.fingerprint.runs != Digests(scenario).fingerprint().runs:
        raise moved_checkout(batch, "prompts or settings")


def moved_checkout(batch: Batch, what: str) -> InputError:
    return InputError(
        f"The {what} changed since {batch.name} began, so new runs would test something else. "
        "Undo that, or run the gate again."
    )


def joined(file: Path, base: Side, head: Side) -> Scenario:
    """The base's tests, on the arm of each side."""
    repository = Repository.holding(file)
    file = repository.top / repository.name_of(file)
    root, old = root_for(existing_folder(file.parent)), base.scenario
    named = old.id != name_within(old.root, old.file)
    with head.scenario.blaming(old.cases[0]):
        proposed = proposed_arm(base, head)
    scenario = replace(
        old,
        file=file,
        root=root,
        id=old.id if named else name_within(root, file),
        arms={
            BASELINE: with_weights(base.arm, file.parent),
            PROPOSED: with_weights(proposed, file.parent),
        },
        cases=tuple(old.as_guard(with_columns_for(proposed, case)) for case in old.cases),
        sources=head.scenario.sources,
        copies={base.top: repository.top, head.top: repository.top},
        doubts=tuple(
            # A template that the change itself broke is the very thing to test.
            replace(
                each,
                text=each.text.replace(f"{head.top}{os.sep}", ""),
                voids=each.voids and any(earlier.voids for earlier in old.doubts),
            )
            for each in head.scenario.doubts
        ),
    )
    # A change could commit a key of its own, and so have the prompts sent to its author's account.
    own = filter(repository.is_untracked, scenario.env_files)
    scenario = replace(scenario, trusted_env_files=(*own, *filter(base.holds, old.env_files)))
    if keys := guarded_changes(base, head):
        raise scenario.error(
            f"this change sets another `{keys[0]}`. That decides who can get the API key, so the "
            "gate does not run it. Review and merge that by itself; `workbench compare` tests it."
        )
    _check_names(scenario, head)
    return scenario


def with_changed_files(scenario: Scenario, change: Change) -> Scenario:
    """Tells each side's arm which changed files its program may read."""
    arms = dict(scenario.arms)
    # If both sides are one commit, they have one copy and no changed file.
    for name, top in zip(scenario.arms, scenario.copies, strict=False):
        arms[name] = replace(arms[name], changed_files=tuple(top / x for x in change.program_files))
    return replace(scenario, arms=arms)


def with_its_share(scenario: Scenario, change: Change) -> Scenario:
    """Divides `alpha` among a gate's batches, and a scenario's cap among its arms.

    So a false alarm stays as rare as with one batch, and the cap holds.
    """
    whole = scenario.experiment
    shared = {
        "alpha": whole.alpha / change.batches,
        "budget_usd": whole.budget_usd and whole.budget_usd / change.arms,
        "budget_runs": whole.budget_runs and whole.budget_runs // change.arms,
    }
    changed = {key: value for key, value in shared.items() if value is not None}
    return replace(scenario, experiment=whole.model_copy(update=changed))


def with_weights(arm: Arm, folder: Path) -> Arm:
    """Gives a side the checkout's model file, since those are seldom committed."""
    weights = folder / (arm.settings.model or "")
    if not arm.settings.model_file or not weights.is_file():
        return arm
    return replace(arm, settings=arm.settings.model_copy(update={"model": str(weights.resolve())}))


def _check_names(scenario: Scenario, head: Side) -> None:
    # A promptdiff file that binds no name sends its braces as they are.
    if not (head.arm.settings.vars or any(case.vars for case in head.scenario.cases)):
        return
    try:
        check_names_are_bound(scenario)
    except InputError as error:
        raise InputError(
            f"{error} The gate runs the base's cases, so give a new name a value for every case, "
            "at the top of the file. If cases or rows have their own values, merge those first."
        ) from None


def guarded_changes(base: Side, head: Side) -> list[str]:
    """The keys that the head changes but may not."""
    old, new = base.arm.settings, head.arm.settings
    guarded = dict.fromkeys((*old.guarded_keys, *new.guarded_keys))
    was, now = (each.model_dump(include=set(guarded), exclude_defaults=True) for each in (old, new))
    changed = [key for key in guarded if was.get(key) != now.get(key)]
    if not _tool_commands(new) <= _tool_commands(old):
        changed.append("tool.command")
    before, after = _gateway_tables(old), _gateway_tables(new)
    for table in before | after:
        if not (table in before and table in after):
            changed.append(table)
            continue
        was, now = dict(before[table]), dict(after[table])
        keys = (*Settings.guarded_keys, "base_url_env")
        changed += [f"{table}.{key}" for key in keys if was[key] != now[key]]
    return changed


def _gateway_tables(settings: Settings) -> dict[str, ProviderKeys]:
    keys = settings.model_keys
    return keys.tables if isinstance(keys, GatewayKeys) else {}


def _tool_commands(settings: Settings) -> set[str]:
    return {tool.command for tool in settings.tool if tool.command}


def proposed_arm(base: Side, head: Side) -> Arm:
    arm = replace(head.arm, rewordings=rewordings(base, head))
    old, new = base.arm.settings, arm.settings
    held: dict[str, object] = {
        "fixture": new.fixture if head.with_inputs else old.fixture,
        "vars": _vars(base, head, arm),
        "price": _price(old, new),
        "max_run_usd": old.max_run_usd,
        "pass_env": old.pass_env,
        "cost": dict(old).get("cost"),
    }
    if old.max_run_usd is not None and new.max_run_usd is not None:
        held["max_run_usd"] = max(old.max_run_usd, new.max_run_usd)
    if isinstance(was := old.model_keys, GatewayKeys) and isinstance(
        now := new.model_keys, GatewayKeys
    ):
        providers = {
            name: _at_held_prices(was.providers.get(name, each), each)
            for name, each in now.providers.items()
        }
        held["gateway"] = _at_held_prices(was, now.model_copy(update={"providers": providers}))
    read = {key: value for key, value in held.items() if key in new.keys_read()}
    return replace(arm, settings=new.model_copy(update=read))


def _at_held_prices(old: ProviderKeys, new: ProviderKeys) -> ProviderKeys:
    # Where the base gives no price for embeddings, the listed one holds.
    embedding = old.embedding_price
    if embedding is not None:
        embedding = max(embedding, new.embedding_price or embedding)
    return new.model_copy(update={"price": _price(old, new), "embedding_price": embedding})


def _vars(base: Side, head: Side, proposed: Arm) -> dict[str, str]:
    """The proposed arm's variables: the head's, but the base's if a case sends or grades by one."""
    cases = base.scenario.written_cases.values()
    without_system = replace(base.arm, system="")
    of_the_test = {
        name
        for case in cases
        for name in (() if head.with_inputs else without_system.names_used(case))
    } | {name for case in cases for name in case.names_in_graders}
    own = {name for case in cases for name in proposed.names_used(case)} - of_the_test
    return base.arm.settings.vars | {k: v for k, v in head.arm.settings.vars.items() if k in own}


def held_to_the_base(base: Side, head: Side) -> list[str]:
    """Notes on a `price` or a `pass_env` that is not taken as the change has it."""
    old, new = (side.arm.settings.model_keys for side in (base, head))
    notes = []
    if base.arm.settings.pass_env != head.arm.settings.pass_env:
        notes.append(
            "A change cannot set `pass_env` in its own gate, so both sides got the base's."
        )
    if old.price and old.price == new.price and not is_priced_alike(old, new):
        notes.append(
            "This change runs another model or tier at the same `price`. Check that price: if it "
            "is too low, you can be billed more than the cap."
        )
    if any(case.metric == "cost" for case in base.scenario.cases) and _price(old, new) != new.price:
        notes.append(
            "A change cannot lower a `price` in its own gate, so the cost after it may be "
            "overstated here."
        )
    return notes


def _price(old: ModelKeys, new: ModelKeys) -> Price | None:
    """The highest that either side gives or that is listed, so that no change can lower it."""
    if not (old.price or new.price) or (is_priced_alike(old, new) and old.price == new.price):
        return old.price
    if old.price and (old.model, old.price) == (new.model, new.price):
        # Only the tier changes, and the runner works out that tier's price from this one.
        return InheritedPrice.model_construct(**dict(old.price))
    known = [old.price, new.price]
    if not old.price or isinstance(old.price, InheritedPrice):
        known.append(listed_price(old))
    if not is_priced_alike(old, new):
        known.append(listed_price(new))
    prices = [each for each in known if each]
    return Price(
        input=max(each.input or Decimal(0) for each in prices),
        output=max(each.output or Decimal(0) for each in prices),
    )


def listed_price(settings: ModelKeys) -> Price | None:
    provider = runner_class(settings.runner).provider
    if not provider or not (
        pricing := listed(settings.model or "", provider, settings.base_url, settings.tier)
    ):
        return None
    scale = 1_000_000 // _SAMPLE_TOKENS
    return Price(
        input=pricing(Usage(input=_SAMPLE_TOKENS)) * scale,
        output=pricing(Usage(output=_SAMPLE_TOKENS)) * scale,
    )
