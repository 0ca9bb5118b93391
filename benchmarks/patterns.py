"""How often `patterns` puts a planted phrase first, and how often pure noise gives a lead.

Run it with `python -m benchmarks.patterns`. Every batch has 100 simulated runs.
"""

import random
from collections.abc import Callable
from itertools import accumulate

from workbench.investigation.patterns.samples import SampledRun
from workbench.investigation.patterns.search import Lead, Traits, leads_among
from workbench.store.input_rows import InputRow

RUNS, FAILING = 100, 0.3
PLANTED = "limited edition"
# How often a failing reply has the planted phrase, and how often a passing one does.
IN_FAILING, IN_PASSING = 0.6, 0.05
_WORDS = [f"w{rank}" for rank in range(1, 1001)]
_ZIPF = list(accumulate(1 / rank for rank in range(1, 1001)))

# A batch: for each run its row's number and cells, its reply, and whether it failed.
Runs = list[tuple[int, dict[str, str], str, bool]]


def _text(chance: random.Random, most: int = 30) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_ZIPF, k=chance.randint(most // 3, most)))


def _cells(chance: random.Random) -> dict[str, str]:
    kind, price = chance.choice("abcd"), str(chance.randint(1, 99))
    return {"ticket": _text(chance, 12), "kind": kind, "price": price}


def one_input(chance: random.Random) -> Runs:
    return [(0, {}, _text(chance), chance.random() < FAILING) for _ in range(RUNS)]


def one_pass(chance: random.Random) -> Runs:
    return [(n, _cells(chance), _text(chance), chance.random() < FAILING) for n in range(RUNS)]


def repeated_rows(chance: random.Random) -> Runs:
    """Twenty rows, five times each. A row has its own failure rate, and its replies echo it."""
    runs: Runs = []
    for number in range(RUNS // 5):
        cells, rate = _cells(chance), chance.betavariate(0.6, 1.4)
        for _ in range(5):
            reply = f"{cells['ticket']}. {_text(chance)}"
            runs.append((number, cells, reply, chance.random() < rate))
    return runs


def identical_replies(chance: random.Random) -> Runs:
    """One input, whose runs give only ten different replies."""
    stock = [(_text(chance), chance.random() < FAILING) for _ in range(10)]
    return [(0, {}, *chance.choice(stock)) for _ in range(RUNS)]


def stock_replies(chance: random.Random) -> Runs:
    """The same ten replies, over a hundred rows."""
    return [(n, _cells(chance), *run[2:]) for n, run in enumerate(identical_replies(chance))]


def with_phrase(chance: random.Random, runs: Runs) -> Runs:
    planted: Runs = []
    for number, cells, reply, failed in runs:
        words = reply.split(" ")
        if chance.random() < (IN_FAILING if failed else IN_PASSING):
            words.insert(chance.randint(0, len(words)), PLANTED)
        planted.append((number, cells, " ".join(words), failed))
    return planted


def leads_of(runs: Runs) -> list[Lead]:
    samples = [
        SampledRun(
            run=place,
            bad=failed,
            case="case",
            request=str(number),
            digest=f"{number}-{reply}",
            reply=reply,
            input="",
            shown_to_model=(),
            row=InputRow("case", number, str(number), "", None, cells) if cells else None,
            tools=frozenset(),
            cut=False,
            length=len(reply),
        )
        for place, (number, cells, reply, failed) in enumerate(runs)
    ]
    return leads_among(samples, Traits(samples))[0]


def found_first(batch: Callable[[random.Random], Runs], batches: int) -> float:
    chance, found = random.Random(1), 0
    for _ in range(batches):
        leads = leads_of(with_phrase(chance, batch(chance)))
        found += bool(leads and leads[0].present and leads[0].trait.value == PLANTED)
    return found / batches


def false_leads(batch: Callable[[random.Random], Runs], batches: int) -> float:
    chance = random.Random(2)
    return sum(bool(leads_of(batch(chance))) for _ in range(batches)) / batches


def main(batches: int = 300) -> None:
    for batch in (one_input, one_pass, repeated_rows, identical_replies, stock_replies):
        said = f"{batch.__name__:<18} a lead on noise {false_leads(batch, batches):6.1%}"
        if batch not in (identical_replies, stock_replies):
            said += f"   planted phrase first {found_first(batch, batches):6.1%}"
        print(said, flush=True)


if __name__ == "__main__":
    main()
