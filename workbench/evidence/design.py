"""The words of an experiment, and its design: all that is fixed before the first run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

from workbench.evidence.weightings import Weighting, weightings

ArmName = str
Kind = Literal["target", "regression", "compare"]
Outcome = Literal["pass", "fail", "no_signal", "error"]
Metric = Literal["cost", "seconds", "output_tokens", "length", "steps", "score"]
Rule = Literal["sequential", "contracts", "noise-floor"]
# What the verdicts are for: only `min_pass` gives any, each stands alone, or they settle a claim.
Mode = Literal["measure", "compare", "test"]
# The rows of a dataset that a verdict is given on, and the inputs that it holds for.
Side = Literal["all", "shown", "held_back"]
SpeaksFor = Literal["these_rows", "new_inputs"]
Stop = Literal["finished", "decided", "budget", "errors", "interrupted"]
Status = Literal["open", "supported", "eliminated", "inconclusive", "set_aside"]

OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "no_signal", "error")
# The names of a scenario's arms, as its file and all JSON spell them.
BASELINE: ArmName = "baseline"
PROPOSED: ArmName = "proposed"
# The most pairs that the exact rule takes. The work to build it grows with the cube of this.
EXACT_PAIRS = 200
# Under `test`, the rows of a longer `cases_file` get no verdicts of their own, which cost far more.
ROWS_JUDGED_ALONE = 20
# A prompt's examples are often the rows that failed. Once they come to this share of the other
# shown rows, those could hide a real gain, so there is no screening on them.
_TOO_MANY_LEFT_OUT = 0.05
# Numbers the rules that give verdicts. Raise it when one that they gave would no longer be given.
RULES = 2
# The most pairs of a confirmation on one input, in place of the default `runs`. A real fix has to
# win twice, and with only that many it would run out too often.
_PAIRS_TO_CONFIRM = 60
# The same for a guard's own test. With several noisy guards, one would too often be left unclear.
_PAIRS_TO_GUARD = 45
# A plan says that a test finds a change if it does so this often.
POWER = 0.8


class Contrast(NamedTuple):
    """The two arms that a verdict compares. A gain is the second doing better than the first."""

    baseline: ArmName
    proposed: ArmName


@dataclass(frozen=True)
class Units:
    """Which rows of a dataset count as one, and which are set apart. All are row numbers."""

    copies: Sequence[Sequence[int]] = ()  # Each set of rows with the same input or cluster.
    held_back: Sequence[int] = ()
    left_out: Sequence[int] = ()  # They stand in a prompt, so they are not run.
    pasted: Sequence[int] = ()  # The same, but they are run, since they can still show harm.


@dataclass(frozen=True)
class CaseDesign:
    """What a batch fixes about one case."""

    name: str
    kind: Kind
    input: str  # Cases with the same input share their runs.
    graders: str = ""  # A digest, which tells a regrade whether they changed.
    runs: int | None = None  # Its own number of runs; for a dataset, of passes over its rows.
    rows: int | None = None  # Set for a dataset.
    effect: float | None = None  # Its own `min_effect` or `max_drop`, whichever its kind uses.
    metric: Metric | None = None  # What its verdict is about, if not passes.
    defect_rate: float | None = None  # How rare its defect may be.
    min_pass: float | None = None  # Set only in a measurement of one arm, which then checks it.
    # The same in a comparison, for the proposed arm. Settling it may take up to `rate_pairs`.
    required_rate: float | None = None
    rate_pairs: int = field(default=0, compare=False)
    has_fixed_replies: bool = field(default=False, compare=False)  # Set only with either rate.
    # A drop to rule out besides its own margin: with a metric by its graders, and otherwise as a
    # mean over all regression cases. On one input, that may take up to `guard_pairs`.
    drop_in_passes: float | None = field(default=None, compare=False)
    guard_pairs: int = field(default=0, compare=False)
    # `no_gain` must also rule out that failures were halved.
    rules_out_halving: bool = field(default=False, compare=False)
    # For cost and time: the pairs that the totals need, and whether an uncounted one goes first.
    least_pairs: int = field(default=0, compare=False)
    warms_up: bool = field(default=False, compare=False)
    # The name of the `cases_file` whose row it is.
    group: str | None = field(default=None, compare=False)
    named_after_its_text: bool = field(default=False, compare=False)  # A row with no `name`.
    in_a_prompt: bool = field(default=False, compare=False)  # A row whose input a prompt holds.
    # On a retest, the wealth that earlier retests of these very arms and graders ended with.
    carried: float | None = field(default=None, compare=False)
    # It has no grader and no metric, so each of its runs gives no signal.
    only_gathers: bool = field(default=False, compare=False)
    # Set for a dataset, unless an earlier release began it. Its rule then counts every pair.
    units: Units | None = field(default=None, compare=False)
    side: Side = "all"
    # Held-back rows that an earlier batch showed. A verdict takes them for shown ones.
    shown_before: Sequence[int] = field(default=(), compare=False)
    # The same for all tries to beat one baseline on this input. tries.py explains the rest.
    contest: str = field(default="", compare=False)
    try_number: int = field(default=1, compare=False)
    held_back_use: int = field(default=0, compare=False)  # Counts from 1, if rows are held back.
    on_stored: bool = field(default=False, compare=False)  # It may use stored baseline runs.
    share: float = field(default=1.0, compare=False)  # Of `alpha`.
    confirm_share: float | None = field(default=None, compare=False)  # None with only one stage.
    confirming: bool = field(default=False, compare=False)  # It stands for its second stage.
    # A number of pairs in place of `runs`. A gain on a dataset is then tested once, at the last.
    pairs: int | None = field(default=None, compare=False)
    holds_for: SpeaksFor | None = field(default=None, compare=False)  # If its side does not tell.

    def on(self, side: Side, passes: int | None = None) -> Self:
        """The same dataset, run on only one side of its rows."""
        return replace(self, side=side, runs=passes or self.runs)

    @property
    def held_back(self) -> list[int]:
        """The held-back rows that a verdict may rest on."""
        return self.on("held_back").rows_run

    @property
    def rows_held_back(self) -> int:
        """How many of its rows no view shows."""
        return len(self.units.held_back) if self.units else 0

    @property
    def left_out(self) -> Sequence[int]:
        return self.units.left_out if self.units else ()

    @cached_property
    def pasted(self) -> frozenset[int]:
        """The rows that are run though a prompt holds them. They count for no gain."""
        return frozenset(self.units.pasted if self.units else [0] * self.in_a_prompt)

    @cached_property
    def weightings(self) -> list[Weighting]:
        """The other ways to weigh its rows, under which a drop must be ruled out too."""
        return weightings(self.units_run, self.pasted) if self.units else []

    @property
    def holds_back_no_pasted_row(self) -> bool:
        return set(self.left_out).isdisjoint((self.units or Units()).held_back)

    @cached_property
    def all_units(self) -> list[Sequence[int]]:
        """Every row of the file, with those that count as one together."""
        together = {row: rows for rows in (self.units or Units()).copies for row in rows}
        if not together:
            return [(row,) for row in range(self.rows or 1)]
        units = (together.get(row, (row,)) for row in range(self.rows or 1))
        return [rows for row, rows in enumerate(units) if rows[0] == row]

    @cached_property
    def units_run(self) -> list[Sequence[int]]:
        """The units on its side, apart from those that are left out."""
        units = self.units or Units()
        held = set(units.held_back).difference(self.shown_before)
        skipped = set(units.left_out)
        if self.side == "all" and not skipped:
            return [list(unit) for unit in self.all_units]
        sides = {"all": (False, True), "shown": (False,), "held_back": (True,)}[self.side]
        on_side = (unit for unit in self.all_units if held.issuperset(unit) in sides)
        return [rows for unit in on_side if (rows := [row for row in unit if row not in skipped])]

    @cached_property
    def units_for_a_gain(self) -> list[Sequence[int]]:
        return [unit for unit in self.units_run if unit[0] not in self.pasted]

    @cached_property
    def first_of_copies(self) -> dict[int, int]:
        """For each row that is run with copies, the row that stands for them all."""
        return {row: unit[0] for unit in self.units_run if len(unit) > 1 for row in unit}

    @cached_property
    def rows_run(self) -> list[int]:
        return [row for unit in self.units_run for row in unit]

    @property
    def rows_beyond_its_pairs(self) -> int:
        """How many of its rows a fixed number of pairs does not reach."""
        return max(len(self.rows_run) - self.pairs, 0) if self.rows and self.pairs else 0

    @property
    def speaks_for(self) -> SpeaksFor:
        """Which inputs its verdict holds for.

        Only one pass over rows that nobody was shown can speak for other inputs.
        """
        if self.holds_for:
            return self.holds_for
        return "new_inputs" if (self.side, self.runs) == ("held_back", 1) else "these_rows"

    @cached_property
    def stages(self) -> "tuple[CaseDesign, ...]":
        """The case as each stage runs it: itself, or its screening and then its confirmation."""
        if self.confirm_share is None:
            return (self,)
        screening = replace(self, confirm_share=None)
        confirmation = replace(screening, share=self.confirm_share, carried=None, on_stored=False)
        if self.held_back_use:
            screening, confirmation = screening.on("shown"), confirmation.on("held_back", passes=1)
            if len(self.left_out) >= _TOO_MANY_LEFT_OUT * len(screening.rows_run):
                return (confirmation,)
        if self.kind == "regression":
            return (screening,)
        return screening, replace(confirmation, confirming=True)

    @property
    def joins_guards(self) -> bool:
        """Whether it holds only once the regression cases together rule out a mean drop."""
        return bool(self.drop_in_passes) and not self.metric

    @property
    def bets(self) -> bool:
        """Whether it is always compared by betting, as all but passes on one input are."""
        return bool(self.rows or self.metric)

    @property
    def question(self) -> str:
        """The same whenever the same requests are graded in the same way."""
        return f"{self.input}-{self.graders}"


def weightings_of(rows: Sequence[CaseDesign]) -> list[Weighting]:
    """`CaseDesign.weightings` for rows that are each a case, by their place in `rows`."""
    by_input: dict[str, list[int]] = {}
    for place, row in enumerate(rows):
        by_input.setdefault(row.input, []).append(place)
    pasted = {place for place, row in enumerate(rows) if row.in_a_prompt}
    return weightings(list(by_input.values()), pasted)


@dataclass(frozen=True)
class Design:
    """A batch's arms, cases and error rates."""

    mode: Mode
    arms: tuple[ArmName, ...]
    cases: tuple[CaseDesign, ...]
    runs: int = 30
    rule: Rule = "sequential"
    alpha: float = 0.05
    beta: float = 0.10
    min_effect: float = 0.3
    max_drop: float = 0.5
    # Cases that `--case` left out of a test. Its claim still rests on them.
    left_out: tuple[Kind, ...] = ()
    rivals: int = 1  # In a race, how many hypotheses share `alpha`.
    share: float = 1.0  # Of `alpha`, for a gain or for "no worse". `for_case` sets it.
    # For each `cases_file` of a test, its rows taken together as if they were a dataset.
    groups: tuple[CaseDesign, ...] = field(default=(), compare=False)
    seed: int = field(default=0, compare=False)  # Decides the order of a dataset's rows.
    # A batch that saw no defect, and whose runs this one goes on from.
    kept_from: str | None = field(default=None, compare=False)
    rules: int = field(default=RULES, compare=False)  # Those that it began under.
    # The arm that it runs alone and stores under the baseline's name, if that is another.
    only_arm: ArmName | None = field(default=None, compare=False)
    # If its arms are the cells of a grid: each one's values, and the keys that it sets, in words.
    grid: Mapping[ArmName, Mapping[str, Any]] = field(default_factory=dict, compare=False)
    cell_settings: Mapping[ArmName, Mapping[str, str]] = field(default_factory=dict, compare=False)
    cell_prices: Mapping[ArmName, str] = field(default_factory=dict, compare=False)  # Digests.

    def true_arm(self, stored: ArmName) -> ArmName:
        """The scenario's name for the arm whose runs are stored under this name."""
        return self.only_arm or stored

    @cached_property
    def contrast(self) -> Contrast | None:
        """The arms to compare, or None if there is only one or they are a grid's."""
        return Contrast(*self.arms) if len(self.arms) == 2 and not self.grid else None

    @property
    def gives_verdicts(self) -> bool:
        return not self.measures or bool(self.with_min_pass)

    @property
    def measures(self) -> bool:
        return self.mode == "measure"

    @cached_property
    def with_min_pass(self) -> int:
        """How many cases have a `min_pass`."""
        return sum(bool(case.min_pass) for case in self.cases)

    @property
    def only_gathers(self) -> bool:
        """Whether no case has a grader or a metric."""
        return all(case.only_gathers for case in self.cases)

    @property
    def settles_claim(self) -> bool:
        return self.mode == "test"

    @property
    def claims_no_worse(self) -> bool:
        """Whether it tests a hypothesis that has only regression cases."""
        return self.settles_claim and self._kinds.keys() == {"regression"}

    def question(self, case: CaseDesign) -> str:
        """Tells a retest from a new question. "No worse" is a new one at each margin."""
        margin = f"-{self.for_case(case).max_drop:g}" if self.claims_no_worse else ""
        return case.question + margin

    @property
    def fixed_size(self) -> bool:
        """Whether the number of runs is known in advance."""
        return not self.gives_verdicts or self.rule != "sequential"

    def runs_for(self, case: CaseDesign) -> int:
        """The case's runs per arm: exact if the size is fixed, and otherwise the most."""
        if case.pairs:
            return case.pairs
        if case.rows:
            return len(case.rows_run) * (case.runs or 1)
        if together := self.judged_only_together.get(case.group or ""):
            return together.runs or 1
        if case.confirming and self.runs == Design.runs:
            return max(_PAIRS_TO_CONFIRM, case.least_pairs)
        if case.joins_guards and self.runs == Design.runs:
            return max(self.runs, min(case.guard_pairs, _PAIRS_TO_GUARD))
        own = case.runs if self.fixed_size or self.measures else None
        return own or max(self.runs, case.least_pairs)

    def most_pairs(self, case: CaseDesign) -> int:
        """The same, with the further pairs that its safeguards may take."""
        if case.rows:
            return max(self.runs_for(case), case.rate_pairs)
        return max(self.runs_for(case), case.guard_pairs, case.rate_pairs) + case.warms_up

    @cached_property
    def runs_by_input(self) -> dict[str, int]:
        """Per arm. Cases that share an input get as many runs as the one that wants most."""
        runs: dict[str, int] = {}
        for case in self.cases:
            runs[case.input] = max(runs.get(case.input, 0), sum(map(self.most_pairs, case.stages)))
        return runs

    def for_case(self, case: CaseDesign) -> "Design":
        """The design with this case's own effect, number of runs and share of `alpha`."""
        own = case.effect, self.runs_for(case), case.share
        if own == (None, self.runs, self.share):
            return self
        if own not in self._for_cases:
            min_effect, max_drop = case.effect or self.min_effect, case.effect or self.max_drop
            self._for_cases[own] = replace(
                self, runs=own[1], share=case.share, min_effect=min_effect, max_drop=max_drop
            )
        return self._for_cases[own]

    @cached_property
    def _for_cases(self) -> "dict[tuple[float | None, int, float], Design]":
        return {}

    def is_exact(self, case: CaseDesign) -> bool:
        """Whether two arms follow the exact rule, which is for short tests of common defects."""
        return not (case.bets or case.defect_rate) and self.runs_for(case) <= EXACT_PAIRS

    @cached_property
    def judged_only_together(self) -> dict[str, CaseDesign]:
        """By name, each `cases_file` that is too long for a verdict on every row."""
        long = (x for x in self.groups if x.units and (x.rows or 0) > ROWS_JUDGED_ALONE)
        return {} if self.fixed_size else {group.name: group for group in long}

    def has_verdict(self, case: CaseDesign) -> bool:
        if case.group in self.judged_only_together:
            return False
        if self.measures:
            return bool(case.min_pass)
        return self.contrast is not None or case.kind == "target"

    def how_many(self, kind: Kind) -> int:
        return self._kinds[kind]

    @cached_property
    def _kinds(self) -> Counter[Kind]:
        together = self.judged_only_together
        judged = [*(case for case in self.cases if case.group not in together), *together.values()]
        return Counter([*(case.kind for case in judged), *self.left_out])

    @cached_property
    def guards_joined(self) -> int:
        return sum(case.joins_guards for case in self.cases)

    def effect(self, kind: Kind) -> float:
        """The change in pass rate that a case of this kind must find or rule out."""
        return self.max_drop if kind == "regression" else self.min_effect

    def alpha_for(self, kind: Kind) -> float:
        """The chance of a false alarm allowed to one case, in one direction."""
        if kind == "regression":
            return self.alpha / self.how_many(kind)
        alpha = self.alpha * self.share / self.rivals
        if kind == "compare":
            return alpha / 2 / (self.how_many(kind) if self.settles_claim else 1)
        return alpha

    def beta_for(self, kind: Kind) -> float:
        """The chance allowed to one case of ruling out a change that is real."""
        if self.claims_no_worse:  # That mistake would support a false claim.
            return min(self.alpha * self.share / self.rivals, self.beta)
        shared = kind == "target" and self.settles_claim
        return self.beta / self.how_many(kind) if shared else self.beta

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Design":
        tuples = {"arms": tuple(data["arms"]), "left_out": tuple(data["left_out"])}
        for key in ("cases", "groups"):
            tuples[key] = tuple(
                CaseDesign(**case | {"units": Units(**x) if (x := case.get("units")) else None})
                for case in data.get(key, ())
            )
        return cls(**{"rules": 1, **data, **tuples})
