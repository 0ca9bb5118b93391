"""Checks that a gain on a dataset counts each row once, and speaks only for rows it may speak for.

Run it with `python -m benchmarks.rows RESULTS.csv`, on the results that `benchmarks.datasets`
describes. Each trial draws a small dataset of its own from the 800 items. It exits 1 on a miss.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean

from benchmarks.datasets import COT, GPT_4, GPT_35, read_pass_rates
from benchmarks.simulated_rows import Rows, design_for, replay, replays, share, without_intervals
from benchmarks.verdicts import Targets, report, table
from workbench.evidence.decisions import Decision
from workbench.evidence.design import POWER, Design, Kind, Units

LLAMA = "codellama-34b"
# By the number of rows, how often the reference rule finds the gain.
FOUND = {20: 0.44, 50: 0.91, 200: 1.0}
FOUND_HELD_BACK = {100: 0.45, 200: 0.73, 400: 0.96}
MOST_SHORTFALL = 0.03


def without_gain(rows: Rows) -> Rows:
    """The same rows and their mirror images. The arms differ on each, but not on average."""
    return Rows([*rows.baseline, *rows.proposed], [*rows.proposed, *rows.baseline])


def drawn(population: Rows, count: int, draw: random.Random, copies: int = 1) -> Rows:
    chosen = [
        x for x in draw.choices(range(len(population.baseline)), k=count) for _ in range(copies)
    ]
    return Rows([population.baseline[x] for x in chosen], [population.proposed[x] for x in chosen])


def samples(population: Rows, count: int, trials: int, copies: int = 1) -> list[Decision]:
    """Tests of datasets of so many distinct rows, each of which is in the file `copies` times."""
    draw = random.Random(1)
    design = design_for(drawn(population, count, draw, copies), "target")
    if copies > 1:
        units = Units([range(n * copies, (n + 1) * copies) for n in range(count)])
        design = replace(design, cases=(replace(*design.cases, units=units),))
    with without_intervals():
        return [replay(design, drawn(population, count, draw, copies), draw) for _ in range(trials)]


def held_back(population: Rows, count: int, trials: int, *, pasted: bool = False) -> list[Decision]:
    """One pass over the held-back half. With `pasted`, the proposed arm knows every shown row."""
    draw, decisions, shown = random.Random(1), [], count // 2
    design = design_for(drawn(population, count, draw), "target")
    case = replace(*design.cases, units=Units(held_back=range(shown, count)))
    design = replace(design, cases=(case.on("held_back", passes=1),))
    with without_intervals():
        for _ in range(trials):
            rows = drawn(population, count, draw)
            if pasted:
                rows = replace(rows, proposed=[*[1.0] * shown, *rows.proposed[shown:]])
            decisions.append(replay(design, rows, draw))
    return decisions


def beside_a_large_unit(rate: float, trials: int, kind: Kind = "target") -> list[Decision]:
    """150 inputs go from 80% to 97%, and one that has 60 rows goes from 80% to `rate`."""
    rows = Rows([0.8] * 210, [rate] * 60 + [0.97] * 150, copies=[range(60)])
    return replays(design_for(rows, kind), rows, trials)


def every_row_alike(trials: int) -> Targets:
    kept, broken = (share(beside_a_large_unit(rate, trials), "better") for rate in (0.8, 0))
    held = share(beside_a_large_unit(0, trials, "regression"), "held")
    headings = ["The large unit keeps its rate: `better`", "It breaks: `better`", "`held`"]
    table(headings, [[f"{each:.1%}" for each in (kept, broken, held)]])
    return {
        "A large unit does not hide a gain": kept >= POWER,
        "A drop over the rows is no gain": broken <= Design.alpha,
        "A drop over the rows does not hold": held <= Design.beta,
    }


def each_row_once(gain: Rows, trials: int) -> Targets:
    targets, lines = {}, []
    for count, copies in (*((count, 1) for count in FOUND), (20, 10)):
        false, true = (samples(x, count, trials, copies) for x in (without_gain(gain), gain))
        name = f"{count} rows" + (f", {copies} times each" if copies > 1 else "")
        wrong, found = share(false, "better"), share(true, "better")
        targets[f"{name}: a false gain is rare"] = wrong <= Design.alpha
        targets[f"{name}: a true one is found"] = found >= FOUND[count] - MOST_SHORTFALL
        runs = (f"{2 * mean(x.seen for x in each):.0f}" for each in (false, true))
        lines.append([name, f"{wrong:.1%}", f"{found:.0%}", f"{FOUND[count]:.0%}", *runs])
    headings = ["Dataset", "No gain: `better`", f"{gain.gain:+.0%}: `better`", "Reference"]
    table([*headings, "Runs with no gain", "With the gain"], lines)
    return targets


def on_held_back_rows(gain: Rows, trials: int) -> Targets:
    targets, lines = {}, []
    for count, reference in FOUND_HELD_BACK.items():
        wrong = share(held_back(without_gain(gain), count, trials, pasted=True), "better")
        found = share(held_back(gain, count, trials), "better")
        targets[f"Half of {count} rows: pasting does not help"] = wrong <= Design.alpha
        targets[f"Half of {count} rows: a gain is found"] = found >= reference - MOST_SHORTFALL
        lines.append([count, f"{wrong:.1%}", f"{found:.0%}", f"{reference:.0%}"])
    headings = ["Rows, half held back", "Shown rows pasted in: `better`"]
    table([*headings, f"{gain.gain:+.0%}: `better`", "Reference"], lines)
    return targets


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--trials", type=int, default=2000)
    options = parser.parse_args(arguments)
    try:
        rates = read_pass_rates(options.results, LLAMA)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.results}: {error}")
    to_gpt_4, from_llama = (
        Rows(rates[GPT_35], rates[GPT_4]),
        Rows(rates[LLAMA], rates[GPT_35 + COT]),
    )
    return report(
        each_row_once(to_gpt_4, options.trials)
        | every_row_alike(options.trials)
        | on_held_back_rows(from_llama, options.trials)
    )


if __name__ == "__main__":
    sys.exit(main())
