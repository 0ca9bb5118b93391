"""Races four rivals, and tests each by itself, to compare the runs and the winners that they name.

Run it with `python -m benchmarks.race`. It exits 1 if a target is missed. The first table plays
many races through the shipped rules. The second has several good rivals. The third plays the
first few again through the whole
engine, with a fake model, which adds the runs in flight at a verdict.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from statistics import mean

from benchmarks.dataset_promises import coins, usual_rows
from benchmarks.race_in_engine import by_engine, luck
from benchmarks.simulated_rows import Rows, Runs, design_for, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.evidence.decisions import Observation
from workbench.evidence.design import BASELINE, PROPOSED, CaseDesign, Design
from workbench.evidence.head_to_head import ROUND, Duel, duel, grace, leaders, most_to_play
from workbench.evidence.order import order_of
from workbench.evidence.verdicts import decide

RIVALS = 4
MOST_RUNS, LEAST_FOUND, MOST_FALSE = 0.8, 0.9, 0.05
LEAST_BETTER = 0.81
_TRIALS, _ENGINE_TRIALS = 3000, 20
_RUNS = {True: Observation("pass", 1.0), False: Observation("fail")}


@dataclass(frozen=True)
class Field:
    """The first rival passes as the proposed arm of `rows` does, and the rest as its baseline."""

    name: str
    rows: Rows  # One row stands for one input.
    has_target: bool = True

    @property
    def rivals(self) -> list[Sequence[float]]:
        return [self.rows.proposed, *[self.rows.baseline] * (RIVALS - 1)]


FIELDS = (
    Field("One input, 0.25 → 0.83", Rows([0.25], [0.83])),
    Field("One input, all at 0.5", Rows([0.5], [0.5])),
    Field("400 rows, a gain of 0.2", usual_rows(0.2, 400)),
    Field("400 rows, all at 0.5", coins(400)(0)),
)
# Gains of only `min_effect`, which show what sharing `alpha` costs.
SLIGHT = (
    Field("One input, 0.5 → 0.8", Rows([0.5], [0.8]), has_target=False),
    Field("400 rows, a gain of 0.1", usual_rows(0.1, 400), has_target=False),
)
# Takes the baseline's chances, the rivals' and a seed, and races them; one rival is just tested.
# It returns the runs that it took, and the best rival's number if there is one.
Contest = Callable[[Sequence[float], Sequence[Sequence[float]], int], tuple[int, int | None]]


@dataclass(frozen=True)
class Tried:
    """What many trials of a field gave."""

    runs: float
    named: list[list[int]]  # In each trial: the best of a race, or all that tests supported.

    def share_named(self, field: Field) -> float:
        """How often it named the good rival alone, or, if there is none, any rival."""
        return mean(named == [0] if field.rows.gain else bool(named) for named in self.named)


def by_rules(
    baseline: Sequence[float], rivals: Sequence[Sequence[float]], seed: int
) -> tuple[int, int | None]:
    ended = race_by_rules(baseline, rivals, seed)
    return ended.runs, ended.leaders[0] if len(ended.leaders) == 1 else None


@dataclass(frozen=True)
class Ended:
    runs: int
    supported: int
    leaders: list[int]
    tied: bool


def race_by_rules(baseline: Sequence[float], rivals: Sequence[Sequence[float]], seed: int) -> Ended:
    """The baseline runs until every rival is settled. The supported ones then play on."""
    design = replace(_design(baseline), rivals=len(rivals), seed=seed)
    (case,), shared = design.cases, _runs(design, baseline, BASELINE)
    own = [_runs(design, chances, f"rival-{n}") for n, chances in enumerate(rivals)]
    with without_intervals():
        decisions = [decide(design, case, {BASELINE: shared, PROPOSED: runs}) for runs in own]
    seen = [decision.seen for decision in decisions]

    @cache
    def after(rival: int, other: int, pairs: int) -> Duel:
        return duel(design, case, [(own[other][at], own[rival][at]) for at in range(pairs)])

    def against(rival: int, other: int) -> Duel:
        return after(rival, other, min(seen[rival], seen[other]))

    def beat(rival: int, other: int) -> bool:
        return against(rival, other) == "won"

    supported: list[int] = []
    for rival in sorted(range(len(rivals)), key=seen.__getitem__):
        limits = (grace(seen[winner]) for winner in supported if beat(winner, rival))
        seen[rival] = min([seen[rival], *limits])
        if decisions[rival].verdict == "better" and seen[rival] == decisions[rival].seen:
            supported.append(rival)
    baseline_runs, most = max(seen), most_to_play(design, case)
    while True:
        unbeaten = leaders(supported, beat)
        unsettled = (two for two in combinations(unbeaten, 2) if against(*two) == "open")
        if not (playing := {rival for two in unsettled for rival in two if seen[rival] < most}):
            break
        reach = min((min(seen[rival] for rival in playing) // ROUND + 1) * ROUND, most)
        for rival in playing:
            seen[rival] = max(seen[rival], reach)
    tied = [against(*two) == "tied" for two in combinations(unbeaten, 2)]
    return Ended(baseline_runs + sum(seen), len(supported), unbeaten, bool(tied) and all(tied))


def races(contest: Contest, field: Field, trials: int) -> Tried:
    ran = [contest(field.rows.baseline, field.rivals, seed) for seed in range(trials)]
    return Tried(mean(runs for runs, _ in ran), [[] if x is None else [x] for _, x in ran])


def separate_tests(contest: Contest, field: Field, trials: int) -> Tried:
    """Each rival has its own baseline runs, and the whole of `alpha`."""
    runs, named = 0, []
    for trial in range(trials):
        ran = [
            contest(field.rows.baseline, [chances], RIVALS * trial + number)
            for number, chances in enumerate(field.rivals)
        ]
        runs += sum(its for its, _ in ran)
        named.append([number for number, (_, best) in enumerate(ran) if best is not None])
    return Tried(runs / trials, named)


def _design(baseline: Sequence[float]) -> Design:
    if len(baseline) > 1:
        return design_for(Rows(baseline, baseline), "target")
    return Design("test", (BASELINE, PROPOSED), (CaseDesign("c", "target", ""),))


def _runs(design: Design, chances: Sequence[float], arm: str) -> Runs:
    order, draw = order_of(design, *design.cases), luck(design.seed, arm)
    most = most_to_play(design, *design.cases)
    return Runs(most, lambda place: _RUNS[draw.random() < chances[order.row_at(place)]])


def against_separate_tests(fields: Sequence[Field], trials: int) -> Targets:
    """Prints what the shipped rules do in each field, and returns which targets they met."""
    lines, targets = [], {}
    for field in fields:
        ours, theirs = races(by_rules, field, trials), separate_tests(by_rules, field, trials)
        share, named = ours.runs / theirs.runs, ours.share_named(field)
        runs = [f"{ours.runs:,.0f}", f"{theirs.runs:,.0f}", f"{share:.1%}"]
        lines.append([field.name, *runs, f"{named:.1%}", f"{theirs.share_named(field):.1%}"])
        if field.has_target and field.rows.gain:
            targets[f"{field.name}: at most {MOST_RUNS:.0%} of the runs"] = share <= MOST_RUNS
            targets[f"{field.name}: named at least {LEAST_FOUND:.0%}"] = named >= LEAST_FOUND
        elif field.has_target:
            targets[f"{field.name}: a best at most {MOST_FALSE:.0%}"] = named <= MOST_FALSE
    headings = ["Rivals", "Runs of a race", "Of four tests", "Share", "Named by a race"]
    table([*headings, "By four tests"], lines)
    return targets


def among_good_rivals(trials: int) -> Targets:
    """Prints how races end when several rivals are truly better than a baseline of 20%."""
    fields = {
        "70% and 95%": (0.7, 0.95),
        "70% and 70%": (0.7, 0.7),
        "95% and 95%": (0.95, 0.95),
        "80% and 90%": (0.8, 0.9),
        "Eleven, 65% to 97%": tuple(0.65 + 0.032 * step for step in range(11)),
    }
    lines, targets = [], {}
    for name, rates in fields.items():
        rivals, times = [[rate] for rate in rates], 2 * trials // len(rates)
        ended = [race_by_rules([0.2], rivals, seed) for seed in range(times)]
        named = [rates[x.leaders[0]] for x in ended if len(x.leaders) == 1 < x.supported]
        alone = mean(each.supported == 1 for each in ended)
        right = named.count(max(rates)) / times if len(set(rates)) > 1 else 0
        wrong, tied = len(named) / times - right, mean(each.tied for each in ended)
        runs = mean(each.runs for each in ended)
        lines.append([name, *(f"{x:.1%}" for x in (right, wrong, tied, alone)), f"{runs:,.0f}"])
        targets[f"{name}: a false best at most {MOST_FALSE:.0%}"] = wrong <= MOST_FALSE
        if len(set(rates)) > 1:
            targets[f"{name}: a false tie at most {Design.beta:.0%}"] = tied <= Design.beta
        if rates == (0.7, 0.95):
            targets[f"{name}: named at least {LEAST_BETTER:.0%}"] = right >= LEAST_BETTER
    headings = ["Rivals on one input", "The best beats the rest", "Another does", "Tied"]
    table([*headings, "Only one is supported", "Runs"], lines)
    return targets


def against_the_engine(fields: Sequence[Field], trials: int) -> Targets:
    """Prints how many more runs the engine takes, given the very same luck as the rules."""
    lines, targets = [], {}
    for field in fields:
        cells, agree = [], True
        for tried in (races, separate_tests):
            real, ideal = tried(by_engine, field, trials), tried(by_rules, field, trials)
            cells.append(f"{real.runs / ideal.runs - 1:+.1%}")
            agree = agree and real.named == ideal.named
        lines.append([field.name, *cells])
        targets[f"{field.name}: the engine names the same rivals"] = agree
    table(["Rivals", "The engine's extra runs in a race", "In four tests"], lines)
    return targets


def main() -> int:
    targets = against_separate_tests(FIELDS + SLIGHT, _TRIALS)
    targets |= among_good_rivals(_TRIALS // 3)
    good = [field for field in FIELDS if field.rows.gain]
    return report(targets | against_the_engine(good, _ENGINE_TRIALS))


if __name__ == "__main__":
    sys.exit(main())
