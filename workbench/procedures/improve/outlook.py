"""How many runs a search can pay for, how it shares them, and what gain they can show."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from statistics import fmean
from typing import NamedTuple

from workbench.common.money import ZERO, Spend, usd
from workbench.common.text import count
from workbench.engine.accounts import Spending
from workbench.engine.budget import Limit, cap_of, investigation_cap
from workbench.engine.setup import Setup
from workbench.evidence import screening, tries
from workbench.evidence.design import BASELINE, CaseDesign, Design
from workbench.notebook import file as notebook
from workbench.procedures.improve.proposals import examples
from workbench.procedures.improve.target import target_in
from workbench.procedures.past_costs import PastCosts
from workbench.procedures.phrases import points
from workbench.store.database import Store

# The runs of a search, unless a cap allows fewer or `--runs` says otherwise.
RUNS_UNDER_A_CAP, RUNS_WITH_NO_CAP = 1500, 600
# About what regression cases take to hold: a dataset, and the first and each further single input.
_FOR_A_DATASET, _FOR_ONE_INPUT, _FOR_EACH_FURTHER = 300, 100, 20
_MOST_FOR_GUARDS = 1 / 3
_SAMPLE = 30  # The rows from which the usual length of a request is taken.
_DEARER = Decimal("1.05")  # The runs to come may cost a little more than those so far.


class SearchSize(NamedTuple):
    runs: int
    is_capped: bool  # Whether a cap allows fewer runs than were planned.


def total_under(
    asked: int | None, made: int, limits: Sequence[Limit], price: Decimal, worst: Decimal
) -> SearchSize:
    """A search's total of runs under these limits: those `made`, and more at `price` each.

    The last run needs room for its `worst` case.
    """
    allowed = [x.cap.runs - x.spend.runs for x in limits if x.cap.runs is not None]
    for limit in (x for x in limits if x.cap.usd is not None and price):
        allowed.append(math.floor((limit.left - worst) / (price * _DEARER)) + 1)
    planned = asked or (RUNS_UNDER_A_CAP if allowed else RUNS_WITH_NO_CAP)
    runs = min([planned, *(made + max(each, 0) for each in allowed)])
    return SearchSize(runs, runs < planned)


def guards_in(design: Design) -> list[CaseDesign]:
    """One regression case for each input that is not the target's."""
    target = target_in(design)
    return list({x.input: x for x in design.cases if x.input != target.input}.values())


def runs_to_guard(design: Design, total: int) -> int:
    """How many of a search's runs are kept for the regression cases of its confirmation."""
    guards = guards_in(design)
    inputs = sum(not case.rows for case in guards)
    wanted = _FOR_A_DATASET * (len(guards) - inputs)
    wanted += inputs and _FOR_ONE_INPUT + _FOR_EACH_FURTHER * (inputs - 1)
    return min(wanted, int(total * _MOST_FOR_GUARDS))


def runs_to_screen(design: Design, total: int) -> int:
    """The runs that are left for screening once the confirmation's are set aside."""
    on_target = total - runs_to_guard(design, total)
    return on_target - screening.runs_to_confirm(on_target, len(target_in(design).held_back))


@dataclass(frozen=True)
class SearchOutlook:
    """What a search that has not begun can show."""

    case: str
    shown: int  # Rows. Both are 0 on one input.
    held_back: int
    runs: int
    most_runs: int  # If the cost of a run is not known yet, the caps may allow this many.
    to_screen: int
    pairs: int  # Of the confirmation.
    gain: float | None
    try_number: int
    cost: Decimal  # Of `runs`, at the baseline's price.
    # If the longest prompt that is likely to be tried leads: the cost, and the runs in the caps.
    high_cost: Decimal
    fewest_runs: int
    notional: bool
    is_priced: bool  # Whether runs of the baseline have been billed. If not, `cost` is the worst.

    @property
    def cost_in_words(self) -> str:
        high = usd(self.high_cost, self.notional)
        if not self.is_priced:
            return f"up to {high}"
        if self.high_cost <= self.cost * _DEARER:
            return f"about {usd(self.cost, self.notional)}"
        return f"about {usd(self.cost)} to {high}, as a longer prompt costs more"

    @property
    def if_a_long_prompt_leads(self) -> str:
        """Says that a cap may cut the search short. It is empty if none is likely to."""
        if not self.is_priced or self.fewest_runs == self.runs:
            return ""
        return (
            f"If a long prompt leads, the cap allows only about {count(self.fewest_runs, 'run')}, "
            "and a gain must be larger to show."
        )

    @property
    def sentences(self) -> list[str]:
        rows = f"{count(self.shown, 'shown row')} of `{self.case}`"
        there, then = f"on {rows}", f"on {count(self.held_back, 'held-back row')}"
        if not self.shown:
            there, then = f"on `{self.case}`", "on fresh runs, for that input only"
        said = [
            f"The search plans {count(self.runs, 'run')}: up to {self.to_screen:,} to screen "
            f"fixes {there}, and the rest to confirm one {then}.",
            f"That shows a gain of about {points(self.gain)} or more 8 times in 10."
            if self.gain
            else "That is too few to show any gain reliably.",
        ]
        if self.most_runs > self.runs:
            said.append("That is at a run's worst cost. If runs cost less, it makes more of them.")
        if self.cost:
            said.append(f"It costs {self.cost_in_words}.")
        said += filter(None, [self.if_a_long_prompt_leads])
        if self.try_number > 1:
            said.append(f"It is try {self.try_number} here, so a gain takes more evidence.")
        return said

    def json(self) -> dict[str, object]:
        return {
            "case": self.case,
            "rows_shown": self.shown,
            "rows_held_back": self.held_back,
            "runs": self.runs,
            "screening_runs": self.to_screen,
            "confirming_pairs": self.pairs,
            "smallest_gain": self.gain,
            "try_number": self.try_number,
            "expected_usd": self.cost,
            "high_usd": self.high_cost,
            "notional": self.notional,
            "summary": " ".join(self.sentences),
        }


def outlook_of(setup: Setup, given: Sequence[str] = ()) -> SearchOutlook:
    """What a search can show, once it is set up and before it has spent anything.

    `given` are the user's own system prompts, if it tries only those.
    """
    design, target = setup.design, target_in(setup.design)
    with closing(Store(setup.scenario.root, create=False)) as store:
        limits, known = _limits(store, setup), _past_price(store, setup)
    asked, worst = setup.specification.options.runs, setup.resources.worst_run
    price = worst if known is None else known
    runs = total_under(asked, 0, limits, price, worst).runs
    # Nothing is known of the price but that it is less than the worst.
    most = total_under(asked, 0, limits, worst / 100, worst).runs if known is None else runs
    # As the search itself does, it prices a run halfway between the baseline and its rival.
    dear = price * (1 + _times_as_long(setup, given)) / 2 if price else ZERO
    fewest = total_under(asked, 0, limits, dear, worst).runs
    high = min([runs * dear, *(x.left for x in limits if x.cap.usd is not None)])
    to_screen, held_back = runs_to_screen(design, runs), len(target.held_back)
    pairs = screening.pairs_to_confirm(runs - to_screen - runs_to_guard(design, runs), held_back)
    units = len(target.on("held_back").units_run)
    alpha = design.alpha * tries.share_of_try(target.try_number)
    return SearchOutlook(
        target.name,
        len(target.rows_run) if target.rows else 0,
        held_back,
        runs,
        most,
        to_screen,
        pairs,
        screening.smallest_gain(pairs, units, alpha),
        target.try_number,
        runs * price if price else ZERO,
        high,
        fewest,
        setup.resources.notional,
        known is not None,
    )


def _times_as_long(setup: Setup, given: Sequence[str]) -> Decimal:
    """The length of the longest request that is likely to be tried, over the baseline's."""
    target = target_in(setup.design)
    slots = setup.resources.row_slots[target.input, BASELINE]
    requests = [slots[row].request for row in (target.rows_run[:_SAMPLE] if target.rows else [0])]
    usual = fmean(len(x.system) + len(str(x.turns)) for x in requests)
    if given:
        added = max(max(map(len, given)) - len(requests[0].system), 0.0)
    else:
        one_example = fmean(len(str(x.turns[-1])) for x in requests) if target.rows else 0
        added = min(examples.MOST * one_example, examples.MOST_CHARS)
    return Decimal(1 + added / usual)


def _limits(store: Store, setup: Setup) -> list[Limit]:
    book, scenario = notebook.read(store.root), setup.scenario
    spending = Spending(store, book, scenario, setup.specification.digests)
    of_scenario = cap_of(spending.names, scenario.experiment, book)
    return [
        Limit("investigation", investigation_cap(book), spending.in_all),
        Limit("scenario", of_scenario, spending.under(spending.names)),
        Limit("batch", setup.budget.own_cap, Spend()),
    ]


def _past_price(store: Store, setup: Setup) -> Decimal | None:
    """What a run of the baseline has cost with its judges, if any is stored."""
    past = PastCosts(store, setup)
    rows = setup.resources.row_slots[target_in(setup.design).input, BASELINE]
    own, judging = past.of_a_run(rows), past.of_its_judges(rows)
    return min(own.cost + judging.cost, setup.resources.worst_run) if own.runs else None
