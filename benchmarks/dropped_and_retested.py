"""Simulates arms that drop runs, and identical arms that are retested, through the shipped rule.

Run it with `python -m benchmarks.dropped_and_retested`. It exits 1 if a promise is broken.
"""

import random
import sys
from dataclasses import replace
from typing import Any

from workbench.evidence.design import CaseDesign, Decision, Design, Observation, Outcome
from workbench.evidence.verdicts import decide

_ARMS = ("baseline", "proposed")
_OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "error")
RETESTS: list[dict[str, Any]] = [{}, {"runs": 6}, {"min_effect": 0.1}]


def one_test(design: Design, draw: random.Random, *chances: tuple[float, ...]) -> Decision:
    """Each arm's chances are those of a pass, a failure and an error."""
    runs = [Observation(outcome) for outcome in _OUTCOMES]
    observed = [draw.choices(runs, each, k=3 * design.runs) for each in chances]
    return decide(design, design.cases[0], dict(zip(_ARMS, observed, strict=True)))


def share_better(rates: tuple[float, float], crashing: float, outage: float, trials: int) -> float:
    """`crashing` is the share of the proposed arm's failures that become errors."""
    design, draw = Design("test", _ARMS, (CaseDesign("c", "target", ""),)), random.Random(1)
    chances = []
    for rate, crashes in zip(rates, (0, crashing), strict=True):
        passes, failures = rate * (1 - outage), (1 - rate) * (1 - crashes) * (1 - outage)
        chances.append((passes, failures, 1 - passes - failures))
    return sum(one_test(design, draw, *chances).verdict == "better" for _ in range(trials)) / trials


def ever_better(rates: tuple[float, float], attempts: int, trials: int, **keys: Any) -> float:
    """How often any of so many attempts says `better`. A user goes on even after `no_gain`."""
    draw, chances, wins = random.Random(1), [(rate, 1 - rate, 0) for rate in rates], 0
    for _ in range(trials):
        case = CaseDesign("c", "target", "")
        for _ in range(attempts):
            decision = one_test(Design("test", _ARMS, (case,), **keys), draw, *chances)
            if decision.verdict == "better":
                wins += 1
                break
            case = replace(case, carried=(case.carried or 1) * (decision.wealth or 1))
    return wins / trials


def main() -> int:
    print("| Pass rates | Failures that crash | `better`, no outage | With 10% | With 30% |")
    print("| --- | --- | --- | --- | --- |")
    worst = 0.0
    for rates, crashing in (((0.5, 0.5), 0.3), ((0.5, 0.5), 1), ((0.7, 0.7), 1), ((0.25, 0.83), 0)):
        shares = [share_better(rates, crashing, outage, 10_000) for outage in (0, 0.1, 0.3)]
        worst = max(worst, shares[0]) if crashing else worst
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {rates[0]} → {rates[1]} | {crashing:.0%} | {cells} |")
    print("\n| Keys | Identical arms, ever `better` in 20 tests | 0.3 → 0.7, within 5 |")
    print("| --- | --- | --- |")
    fished = []
    for keys in RETESTS:
        fished.append(ever_better((0.5, 0.5), 20, 4000, **keys))
        named = ", ".join(f"`{key} = {value}`" for key, value in keys.items()) or "Defaults"
        print(f"| {named} | {fished[-1]:.1%} | {ever_better((0.3, 0.7), 5, 4000, **keys):.1%} |")
    return int(worst > Design.alpha or max(fished) >= 1.5 * Design.alpha)


if __name__ == "__main__":
    sys.exit(main())
