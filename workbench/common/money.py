"""Amounts spent, caps, and how dollars are written. Dollars are Decimal, so sums are exact."""

from dataclasses import dataclass, replace
from decimal import Decimal

from workbench.common.text import count

ZERO = Decimal(0)


@dataclass(frozen=True)
class Spend:
    """What some runs have cost.

    `cost` includes `unconfirmed` (calls that got no bill, charged at their worst case) and
    `notional` (priced, but not really paid). `reserved` is held for calls still in flight.
    """

    cost: Decimal = ZERO
    unconfirmed: Decimal = ZERO
    notional: Decimal = ZERO
    reserved: Decimal = ZERO
    runs: int = 0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.cost + other.cost,
            self.unconfirmed + other.unconfirmed,
            self.notional + other.notional,
            self.reserved + other.reserved,
            self.runs + other.runs,
        )

    @property
    def is_all_notional(self) -> bool:
        return self.notional > 0 and self.notional >= self.cost

    def or_larger(self, other: "Spend") -> "Spend":
        """Of two records of one batch's spend, the one with the higher cost, and the most runs."""
        larger = other if other.cost > self.cost + self.reserved else self
        return replace(larger, runs=max(self.runs, other.runs))

    def __str__(self) -> str:
        if self.is_all_notional and not self.unconfirmed:
            return usd(self.cost, notional=True)
        notes = [
            f"{usd(part)} {word}" if part < self.cost else f"all {word}"
            for word, part in (("notional", self.notional), ("unconfirmed", self.unconfirmed))
            if part
        ]
        return usd(self.cost) + (f" ({', '.join(notes)})" if notes else "")


@dataclass(frozen=True)
class Cap:
    """What a scenario or an investigation may ever spend. None is no limit."""

    usd: Decimal | None = None
    runs: int | None = None

    def __str__(self) -> str:
        parts = []
        if self.usd is not None:
            parts.append(usd(self.usd))
        if self.runs is not None:
            parts.append(count(self.runs, "run"))
        return " and ".join(parts) or "none"

    def left(self, spend: Spend) -> Decimal:
        """The dollars that are neither spent nor reserved."""
        if self.usd is None:
            return Decimal("Infinity")
        return max(self.usd - spend.cost - spend.reserved, ZERO)

    def passed_by(self, spend: Spend) -> Decimal:
        """The dollars that are spent beyond it, as when two clones each spent what was left."""
        return ZERO if self.usd is None else max(spend.cost - self.usd, ZERO)


def usd(amount: Decimal, notional: bool = False) -> str:
    """Writes an amount in dollars and cents. A small one gets the places to show two digits."""
    places = 2
    if 0 < abs(amount) < 1:
        places = max(3, 1 - amount.adjusted())
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    dollars = f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"
    return f"{dollars} notional" if notional else dollars


def usd_per_thousand(cost_per_run: Decimal) -> str:
    """Writes what 1,000 runs cost, which is how arms are compared."""
    return usd(1000 * cost_per_run)
