"""The head's arm, held to what the base allows: its endpoint, its prices and its inputs."""

from dataclasses import replace
from decimal import Decimal

from workbench.procedures.gate.sides import Side
from workbench.runners.prices import Usage, listed
from workbench.scenario.model import PLACEHOLDER, Arm
from workbench.scenario.settings import Price, Settings

# These decide who is sent the API key, or what may run beside it.
_GUARDED = ("runner", "base_url", "api_key_env", "tools", "user_settings")
_SAMPLE_TOKENS = 1000


def guarded_changes(base: Side, head: Side) -> list[str]:
    old, new = base.arm.settings, head.arm.settings
    return [key for key in _GUARDED if getattr(old, key) != getattr(new, key)]


def proposed_arm(base: Side, head: Side) -> Arm:
    old, new = base.arm.settings, head.arm.settings
    held = {
        "fixture": old.fixture,
        "vars": _vars(base, head),
        "price": _price(old, new),
        "max_run_usd": old.max_run_usd,
    }
    if old.max_run_usd is not None and new.max_run_usd is not None:
        held["max_run_usd"] = max(old.max_run_usd, new.max_run_usd)
    return replace(head.arm, settings=new.model_copy(update=held))


def _vars(base: Side, head: Side) -> dict[str, str]:
    """The head sets those of its system prompt. One that a case sends is a part of the test."""
    sent = {
        name
        for case in base.scenario.cases
        for text in (case.prompt or "", *(turn["content"] for turn in case.turns))
        for name in PLACEHOLDER.findall(text)
    }
    own = set(PLACEHOLDER.findall(head.arm.system)) - sent
    return base.arm.settings.vars | {k: v for k, v in head.arm.settings.vars.items() if k in own}


def _price(old: Settings, new: Settings) -> Price | None:
    """The highest that either side gives or that is listed, so that no change can lower it."""
    if (old.model, old.price) == (new.model, new.price) or not (old.price or new.price):
        return old.price
    known = [old.price or _listed(old), new.price, _listed(new) if new.model != old.model else None]
    prices = [each for each in known if each]
    return Price(
        input=max(each.input or Decimal(0) for each in prices),
        output=max(each.output or Decimal(0) for each in prices),
    )


def _listed(settings: Settings) -> Price | None:
    provider = "openai" if settings.runner == "openai" else "anthropic"
    if not (pricing := listed(settings.model or "", provider, settings.base_url)):
        return None
    scale = 1_000_000 // _SAMPLE_TOKENS
    return Price(
        input=pricing(Usage(input=_SAMPLE_TOKENS)) * scale,
        output=pricing(Usage(output=_SAMPLE_TOKENS)) * scale,
    )
