"""Simulates the safeguards of a default scenario: on guards, near the ceiling, and on cost.

Run it with `python -m benchmarks.safeguards`. It exits 1 if a target is missed. The figures are
the rules' own, with no runs in flight. The references come from a separate implementation.
"""

import math
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import ge
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.simulated_rows import Runs, without_intervals
from benchmarks.verdicts import SUITE, Targets, report, table
from workbench.engine.specification import Options, specify
from workbench.evidence.broad_drop import BroadDrop
from workbench.evidence.checks import SHARE_BESIDE_A_VERDICT, ChecksOfGuard
from workbench.evidence.decisions import Decision, Observation
from workbench.evidence.design import CaseDesign, Design, Mode
from workbench.evidence.verdicts import decide, rule_for
from workbench.procedures.across_cases import HeldTogether
from workbench.scenario.loading.load import load_scenario

_RUNS = {True: Observation("pass", 1.0), False: Observation("fail")}
_GRADED = 'graders = [{ contains = "x" }]'
# How alike a dataset's rows are. With this, the margin alone takes about the reference's runs.
_ALIKE = 2
Pair = tuple[Observation, Observation]
# The two pass rates, and the reference's chance that the cases hold and its mean runs.
GUARDS = ((1, 1, 1, 36), (0.95, 0.95, 0.998, 61), (0.7, 0.7, 0.96, 244))
FALLS = ((0.95, 0.75, 0.035, 116), (0.99, 0.7, 0.003, 58))
# The two pass rates, and the reference's chances of `no_gain` and of `better`.
CEILINGS = ((0.95, 0.99, 0.01, 0.88), (0.85, 0.925, 0.06, 0.86), (0.85, 0.85, 0.95, 0.04))
# The share of rows on which each field is wrong, before and after, and whether that is by chance.
FIELDS = (
    ("Unchanged, the same mistakes each time", (0.1,) * 4, (0.1,) * 4, False),
    ("Unchanged, each wrong in 2% of runs", (0.02,) * 4, (0.02,) * 4, True),
    ("Unchanged, each wrong in 10% of runs", (0.1,) * 4, (0.1,) * 4, True),
    ("One is mended on 30%, one breaks on 10%", (0.3, 0, 0, 0), (0, 0.1, 0, 0), False),
    ("The same, with 5% of noise", (0.35, 0.05, 0.05, 0.05), (0.05, 0.15, 0.05, 0.05), True),
    ("One is mended on 30%, one breaks on 20%", (0.3, 0, 0, 0), (0, 0.2, 0, 0), False),
)


@dataclass(frozen=True)
class Endings:
    """The share of the trials that ended in each way, and the mean runs."""

    share: dict[str | None, float]
    runs: float


def endings(trial: Callable[[random.Random], tuple[str | None, int]], trials: int) -> Endings:
    draw = random.Random(1)
    with without_intervals():
        verdicts, runs = zip(*(trial(draw) for _ in range(trials)), strict=True)
    shares = {verdict: times / trials for verdict, times in Counter(verdicts).items()}
    return Endings(defaultdict(float, shares), sum(runs) / trials)


@cache
def shipped_design(mode: Mode, *cases: str, keys: str = "") -> Design:
    """What the command makes of a scenario whose cases have these keys."""
    tables = (
        f'[[case]]\nname = "c{n}"\nprompt = "{n} {{{{q}}}}"\n{x}\n' for n, x in enumerate(cases)
    )
    with TemporaryDirectory() as folder:
        file = Path(folder, "s.toml")
        file.with_name("rows.csv").write_text("\n".join(["q", *(f"Row {n}" for n in range(400))]))
        head = f'model = "m"\nvars = {{ q = "" }}\n{keys}\n[proposed]\nmodel = "n"\n'
        file.write_text(head + "".join(tables))
        return specify(load_scenario(file), mode, Options()).design


class _Pairs:
    """Stands in for a batch's runs."""

    def __init__(self) -> None:
        self.series: dict[tuple[str, str], list[Observation]] = defaultdict(list)

    def observed(self, case: CaseDesign, arm: str) -> list[Observation]:
        return self.series[case.name, arm]


def guards(cases: int, before: float, after: float, trials: int) -> Endings:
    """How a gate on so many like cases ends."""
    return suite([(before, after)] * cases, trials)


def suite(rates: list[tuple[float, float]], trials: int, *, of_first: bool = False) -> Endings:
    """How a gate on cases with these two pass rates ends, or else how the first of them does.

    They take turns, a pair at a time.
    """
    design = shipped_design("compare", *[_GRADED] * len(rates))

    def trial(draw: random.Random) -> tuple[str | None, int]:
        pairs, fell, made = _Pairs(), BroadDrop(design), 0
        held = HeldTogether(replace(design, seed=draw.getrandbits(32)), pairs, spare=0)
        rules = {case.name: rule_for(design, case) for case in design.cases}
        alone = dict.fromkeys(rules, Decision())
        standing, owed = dict(alone), Counter()
        while not all(each.verdict for each in standing.values()):
            for case, (before, after) in zip(design.cases, rates, strict=True):
                observed = {arm: pairs.observed(case, arm) for arm in design.arms}
                old, new = observed.values()
                ended = alone[case.name].verdict or held.have_stopped([case.name])
                if ended and len(old) >= owed[case.input]:
                    continue
                old.append(_RUNS[draw.random() < before])
                new.append(_RUNS[draw.random() < after])
                made += 2
                fell.add([(old[-1], new[-1])])
                alone[case.name] = rules[case.name].decide(observed)
                standing |= held.update({case.name: alone[case.name]}, fell=fell.found)
                dict.update(owed, held.newly_owed())
        if of_first:
            return standing[design.cases[0].name].verdict, made
        verdicts = {each.verdict for each in standing.values()}
        if fell.found or "worse" in verdicts:
            return "worse", made
        return "held" if verdicts == {"held"} else "unclear", made

    return endings(trial, trials)


def one_case(design: Design, pair: Callable[[random.Random], Pair], trials: int) -> Endings:
    """How the design's only case ends on such pairs of runs."""
    (case,) = design.cases

    def trial(draw: random.Random) -> tuple[str | None, int]:
        pair_at = cache(lambda _: pair(draw))
        observed = {
            arm: Runs(design.most_pairs(case), lambda place, side=side: pair_at(place)[side])
            for side, arm in enumerate(design.arms)
        }
        decision = decide(design, case, observed)
        return decision.verdict, 2 * (decision.seen + decision.skipped)

    return endings(trial, trials)


def target(before: float, after: float, trials: int, *, on_rows: bool, keys: str = "") -> Endings:
    """Rows differ in difficulty. The proposed arm removes the same share of each one's failures."""
    rows = 'dataset = "rows.csv"' if on_rows else ""
    design = shipped_design("test", f'kind = "target"\n{_GRADED}\n{rows}', keys=keys)
    kept = (1 - after) / (1 - before)

    def pair(draw: random.Random) -> Pair:
        fails = draw.betavariate(_ALIKE * (1 - before), _ALIKE * before) if on_rows else 1 - before
        return _RUNS[draw.random() >= fails], _RUNS[draw.random() >= fails * kept]

    return one_case(design, pair, trials)


def fields(
    before: Sequence[float],
    after: Sequence[float],
    trials: int,
    *,
    noisy: bool = False,
    total_only: bool = False,
) -> Endings:
    """How a gate on 400 rows ends, if each field is wrong on these shares of them.

    With `noisy`, a field's mistakes fall afresh in each run. Otherwise they belong to the row.
    """
    design = shipped_design("compare", f'{_GRADED}\ndataset = "rows.csv"')
    (case,) = design.cases
    own, most = design.for_case(case), design.most_pairs(case)

    def trial(draw: random.Random) -> tuple[str | None, int]:
        @cache
        def passes_at(_: int) -> tuple[list[bool], list[bool]]:
            luck = [draw.random() for _ in before]
            again = [draw.random() for _ in before] if noisy else luck
            return list(map(ge, luck, before)), list(map(ge, again, after))

        observed = {
            arm: Runs(most, lambda place, side=side: _RUNS[all(passes_at(place)[side])])
            for side, arm in enumerate(design.arms)
        }
        total = decide(design, case, observed)
        if total_only or total.verdict != "held":
            return total.verdict, 2 * total.seen
        alpha = design.alpha * SHARE_BESIDE_A_VERDICT / len(before)
        checks = ChecksOfGuard(own.max_drop, alpha, own.beta_for(case.kind), total.seen)
        while checks.pairs < total.seen or (checks.soonest and checks.pairs < most):
            old, new = passes_at(checks.pairs)
            gains = {str(n): y - x for n, (x, y) in enumerate(zip(old, new, strict=True))}
            checks.add(gains, all(new) - all(old))
        return "worse" if checks.worse else "unclear" if checks.open else "held", 2 * checks.pairs

    return endings(trial, trials)


def half_price(dear_share: float, trials: int) -> Endings:
    """The proposed arm costs half as much, but 20 times as much on this share of its runs."""

    def pair(draw: random.Random) -> Pair:
        prices = 1, 20 if draw.random() < dear_share else 0.5
        old, new = (Observation("pass", value=x * draw.lognormvariate(0, 0.25)) for x in prices)
        return old, new

    return one_case(shipped_design("test", 'kind = "target"\nmetric = "cost"'), pair, trials)


def _rates(before: float, after: float) -> str:
    return (
        f"{before:.0%}, unchanged"
        if before == after
        else f"{before:.1%} → {after:.1%}".replace(".0", "")
    )


def passing_guards() -> Targets:
    lines, targets = [], {}
    for before, after, their_held, their_runs in GUARDS + FALLS:
        one, three, five = (guards(cases, before, after, 1000) for cases in (1, 3, 5))
        held = [each.share["held"] for each in (one, three, five)]
        name = _rates(before, after)
        if before == after:
            alarms = max(each.share["worse"] for each in (one, three, five))
            targets[f"{name}: holds at most 0.03 less often"] = min(held) >= their_held - 0.03
            targets[f"{name}: false alarms at most 1.25 alpha"] = alarms <= 1.25 * Design.alpha
        else:
            targets[f"{name}: holds at most beta of the time"] = max(held) <= Design.beta
        for cases, ended in (("one case takes", one), ("five take", five)):
            targets[f"{name}: {cases} at most 15% more runs"] = ended.runs <= 1.15 * their_runs
        cells = [f"{x.share['held']:.1%}, {x.runs:.0f} runs" for x in (one, three, five)]
        lines.append([name, *cells, f"{their_held:.1%}, {their_runs} runs"])
    table(["True pass rates", "One case holds", "Three hold", "Five hold", "Reference"], lines)
    return targets


def broken_cases() -> Targets:
    """Stopping at a broad drop must not keep a case that is plainly broken from being named."""
    lines, targets = [], {}
    for own in ((0.95, 0), (0.95, 0.1), (0.98, 0.4)):
        beside = ((0.95, 0.95), (0.99, 0.7), own)
        named = [suite([own, *[x] * 4], 300, of_first=True).share["worse"] for x in beside]
        lines.append([_rates(*own), *(f"{share:.0%}" for share in named)])
        if own[1] <= 0.1:
            targets[f"{_rates(*own)}: named at least 90% of the time"] = min(named) >= 0.9
    table(["One of five is `worse`", "The rest unchanged", "99% → 70%", "The same"], lines)
    return targets


def single_fields() -> Targets:
    """A field that broke must not pass behind one that was mended."""
    lines, targets, trials = [], {}, 2000
    # A drop of just the margin passes nearly `beta` of the time, so chance must be allowed for.
    most = Design.beta + 2 * math.sqrt(Design.beta * (1 - Design.beta) / trials)
    for name, before, after, noisy in FIELDS:
        alone, ended = (
            fields(before, after, trials, noisy=noisy, total_only=x) for x in (True, False)
        )
        held, worse = ended.share["held"], ended.share["worse"]
        if before == after:
            targets[f"{name}: passes at most 0.05 less often"] = held >= alone.share["held"] - 0.05
            targets[f"{name}: false alarms at most alpha"] = worse <= Design.alpha
        else:
            targets[f"{name}: passes at most beta of the time"] = held <= most
        lines.append([name, *(f"{x.share['held']:.1%}, {x.runs:.0f} runs" for x in (alone, ended))])
    table(["Four fields on 400 rows", "The total holds", "Every field holds too"], lines)
    return targets


def ten_cases() -> Targets:
    ended = suite([(rate, rate) for rate in SUITE], 1000)
    held, worse = ended.share["held"], ended.share["worse"]
    print(f"Ten unchanged cases: {held:.1%} held, {worse:.1%} worse, in {ended.runs:.0f} runs.\n")
    return {"Ten unchanged cases hold 97%, and alarm at most 2%": held >= 0.97 and worse <= 0.02}


def near_the_ceiling() -> Targets:
    lines, targets = [], {}
    for before, after, their_no_gain, their_better in CEILINGS:
        alone = target(before, after, 500, on_rows=True, keys="min_effect = 0.1")
        both, name = target(before, after, 1000, on_rows=True), _rates(before, after)
        no_gain, better = both.share["no_gain"], both.share["better"]
        if before == after:
            targets[f"{name}: as often `no_gain`"] = no_gain >= their_no_gain - 0.03
            targets[f"{name}: at most 15% over 194 runs"] = both.runs <= 1.15 * 194
            targets[f"{name}: false `better` at most alpha"] = better <= Design.alpha
        else:
            targets[f"{name}: false `no_gain` at most beta"] = no_gain <= Design.beta
            targets[f"{name}: as often `better`"] = better >= their_better - 0.03
        lines.append([f"400 rows, {name}", *_both_ways(alone, both)])
    for before, after in ((0.7, 0.85), (0.9, 0.95), (0.25, 0.25), (0.5, 0.5), (0.9, 0.9)):
        alone = target(before, after, 1000, on_rows=False, keys="min_effect = 0.3")
        both, name = target(before, after, 1000, on_rows=False), _rates(before, after)
        if before != after:
            sound = both.share["no_gain"] <= Design.beta
            targets[f"One input, {name}: false `no_gain` at most beta"] = sound
        lines.append([f"One input, {name}", *_both_ways(alone, both)])
    table(["True pass rates", "`no_gain` by the margin alone", "By both bets", "`better`"], lines)
    return targets


def _both_ways(alone: Endings, both: Endings) -> list[str]:
    no_gain = [f"{each.share['no_gain']:.0%}, {each.runs:.0f} runs" for each in (alone, both)]
    return [*no_gain, f"{both.share['better']:.0%}"]


def totals() -> Targets:
    cheap, dear = half_price(0, 1000), half_price(0.05, 2000)
    arms = {"Half price": cheap, "The same, but 20 times the price on 5% of runs": dear}
    lines = [[name, f"{x.share['better']:.1%}", f"{x.runs:.0f}"] for name, x in arms.items()]
    table(["Proposed arm", "`better`", "Mean runs"], lines)
    return {
        "Half price is `better` at least 97% of the time": cheap.share["better"] >= 0.97,
        "An arm that is dearer in all is `better` at most 16%": dear.share["better"] <= 0.16,
    }


def main() -> int:
    of_guards = passing_guards() | broken_cases() | single_fields() | ten_cases()
    return report(of_guards | near_the_ceiling() | totals())


if __name__ == "__main__":
    sys.exit(main())
