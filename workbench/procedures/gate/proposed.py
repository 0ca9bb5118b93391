"""The head's arm, held to what the base allows: its endpoint, its prices and its inputs."""

from dataclasses import replace
from decimal import Decimal

from workbench.procedures.gate.prompts import rewordings
from workbench.procedures.gate.sides import Side
from workbench.runners.pricing.prices import listed
from workbench.scenario.loading.layers import is_priced_alike
from workbench.scenario.model import Arm
from workbench.scenario.runner_table import runner_class
from workbench.scenario.settings import (
    InheritedPrice,
    ModelKeys,
    Price,
    Settings,
)
from workbench.wire.model import Usage

_SAMPLE_TOKENS = 1000


def guarded_changes(base: Side, head: Side) -> list[str]:
    """The keys that the head changes but may not."""
    old, new = base.arm.settings, head.arm.settings
    guarded = dict.fromkeys((*old.guarded_keys, *new.guarded_keys))
    was, now = (each.model_dump(include=set(guarded), exclude_defaults=True) for each in (old, new))
    changed = [key for key in guarded if was.get(key) != now.get(key)]
    if not _tool_commands(new) <= _tool_commands(old):
        changed.append("tool.command")
    # `model_keys` is the settings themselves, unless they have a gateway.
    if old.model_keys is old and new.model_keys is new:
        return changed
    if old.model_keys is old or new.model_keys is new:
        return [*changed, "gateway"]
    before, after = dict(old.model_keys), dict(new.model_keys)
    return changed + [f"gateway.{x}" for x in Settings.guarded_keys if before[x] != after[x]]


def _tool_commands(settings: Settings) -> set[str]:
    return {tool.command for tool in settings.tool if tool.command}


def proposed_arm(base: Side, head: Side) -> Arm:
    arm = replace(head.arm, rewordings=rewordings(base, head))
    settings = arm.settings
    old, new = base.arm.settings, settings
    held: dict[str, object] = {
        "fixture": base.arm.settings.fixture,
        "vars": _vars(base, head, arm),
        "price": _price(old, new),
        "max_run_usd": old.max_run_usd,
    }
    if old.max_run_usd is not None and new.max_run_usd is not None:
        held["max_run_usd"] = max(old.max_run_usd, new.max_run_usd)
    if settings.model_keys is not settings:
        price = _price(old.model_keys, new.model_keys)
        held["gateway"] = settings.model_keys.model_copy(update={"price": price})
    read = {key: value for key, value in held.items() if key in settings.keys_read()}
    return replace(arm, settings=settings.model_copy(update=read))


def _vars(base: Side, head: Side, proposed: Arm) -> dict[str, str]:
    """The proposed arm's variables: the head's, but the base's if a case sends or grades by one."""
    cases = base.scenario.written_cases.values()
    without_system = replace(base.arm, system="")
    of_the_test = {
        name
        for case in cases
        for name in (*without_system.names_used(case), *case.names_in_graders)
    }
    own = {name for case in cases for name in proposed.names_used(case)} - of_the_test
    return base.arm.settings.vars | {k: v for k, v in head.arm.settings.vars.items() if k in own}


def price_notes(base: Side, head: Side) -> list[str]:
    """Notes if a `price` moves to another model, or if a verdict on cost uses another price."""
    old, new = (side.arm.settings.model_keys for side in (base, head))
    notes = []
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
