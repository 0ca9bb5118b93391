"""Notices a `price` that was written for one model and has been inherited by another."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from workbench.common.doubts import Doubt
from workbench.scenario.settings import (
    STANDARD_TIER,
    InheritedPrice,
    ModelKeys,
    Price,
    is_loopback,
)


@dataclass(frozen=True)
class WrittenPrice:
    """A `price` as one table gives it, and the arms that it was written for."""

    price: Price
    meant_for: Sequence[ModelKeys]


def price_of(
    name: str, arm: ModelKeys, written: Sequence[WrittenPrice]
) -> tuple[Price | None, list[Doubt]]:
    """The price to use for an arm, and a doubt if it was meant for another model."""
    source = {key: each for each in written for key in each.price.model_fields_set}
    foreign = {key for key, each in source.items() if _is_for_another(each, arm)}
    if not (arm.price and foreign):
        return arm.price, []
    values = {key: getattr(arm.price, key) for key in source}
    needed = foreign & {"input", "output"}
    if not needed:
        # Left out, the prices of cached tokens follow this model's `input`.
        return Price.model_construct(**{k: v for k, v in values.items() if k not in foreign}), []
    other, this = _described(source[min(needed)].meant_for[0]), _described(arm)
    fix = f"Give the {name} arm its own `price`, or you may be billed more than the cap."
    if len(needed) == 1:
        cause = f"The {name} arm runs {this}, but `price.{min(needed)}` was written for {other}."
        return arm.price, [Doubt("inherited_price", f"{cause} {fix}")]
    return InheritedPrice.model_construct(**values), [
        Doubt(
            "inherited_price",
            f"The {name} arm runs {this}, but `price` was written for {other}. Its listed price is "
            "used if it has one. Otherwise that `price` is used, and you may be billed more than "
            f"the cap: give the {name} arm its own.",
        )
    ]


def is_priced_alike(old: ModelKeys, new: ModelKeys) -> bool:
    """Whether a price for `old` also holds for `new`."""
    if (old.model, old.tier) != (new.model, new.tier):
        return False
    # A proxy or a mock on this machine stands in for the provider that the price is for.
    return _host(old) == _host(new) or is_loopback(new.base_url or "")


def _is_for_another(written: WrittenPrice, arm: ModelKeys) -> bool:
    alike = (is_priced_alike(each, arm) for each in written.meant_for)
    return bool(written.meant_for) and not any(alike)


def _host(keys: ModelKeys) -> str:
    return urlsplit(keys.base_url or "").netloc


def _described(keys: ModelKeys) -> str:
    words = f"`{keys.model}`" if keys.model else "the default model"
    if keys.tier != STANDARD_TIER:
        words += f" at the {keys.tier} tier"
    return f"{words} on {_host(keys)}" if keys.base_url else words
