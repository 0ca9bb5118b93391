"""What a batch is to do: its scenario, the options that change it, and its design."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.common import limits
from workbench.evidence.design import ArmName, CaseDesign, Design, Mode, Rule
from workbench.scenario.fingerprint import Digests, Fingerprint
from workbench.scenario.model import Case, Flags, Scenario

_RUNS_TO_MEASURE = 12


@dataclass(frozen=True)
class Options:
    """What a command changes about a scenario. A batch stores them, for `resume`."""

    runs: int | None = None
    cases: list[str] = field(default_factory=list)
    concurrency: int | None = None
    rule: Rule | None = None
    budget_usd: str | None = None  # A cap for this batch alone.
    reuse_baseline: bool = False
    flags: Flags | None = None


@dataclass(frozen=True)
class Specification:
    whole: Scenario  # As its files have it.
    scenario: Scenario  # With only the arms and cases that this batch runs.
    options: Options
    design: Design
    digests: Digests
    # False if the design is an earlier batch's, which today's files would not give.
    as_written: bool = True

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return self.digests.fingerprint()

    @property
    def concurrency(self) -> int:
        return self.options.concurrency or self.scenario.experiment.concurrency

    def runs_for(self, cases: tuple[Case, ...]) -> int:
        """The runs per arm that are planned for the input which these cases share."""
        return max((self.design.fixed_size and case.runs) or self.design.runs for case in cases)

    def with_design(self, design: Design) -> "Specification":
        """The same, under a stored batch's design. Its cases must all be in the scenario."""
        as_written = replace(self.design, runs=design.runs) == design
        return replace(self, design=design, as_written=as_written)


def specify(
    whole: Scenario, mode: Mode, options: Options, only_arm: ArmName | None = None
) -> Specification:
    """Applies the options to a scenario. With `only_arm`, that arm takes the first one's place."""
    scenario = whole.only(options.cases)
    if options.runs:
        scenario = replace(scenario, cases=tuple(replace(c, runs=None) for c in scenario.cases))
    if only_arm:
        scenario = replace(scenario, arms={next(iter(whole.arms)): whole.arms[only_arm]})
    digests = Digests(whole)
    design = _design(whole, scenario, mode, options, digests)
    if design.contrast and not design.fixed_size and design.runs > limits.SEQUENTIAL_RUNS:
        raise scenario.error(
            f"the sequential rule takes at most {limits.SEQUENTIAL_RUNS} `runs` per arm, not "
            f'{design.runs:,}. Lower it, or set rule = "contracts".'
        )
    return Specification(whole, scenario, options, design, digests)


def _design(
    whole: Scenario, scenario: Scenario, mode: Mode, options: Options, digests: Digests
) -> Design:
    experiment = scenario.experiment
    cases = [
        CaseDesign(c.name, c.kind, digests.input(scenario, c), digests.graders(c), c.runs)
        for c in scenario.cases
    ]
    design = Design(
        mode,
        tuple(scenario.arms),
        tuple(cases),
        rule=options.rule or experiment.rule,
        **experiment.model_dump(include={"alpha", "beta", "min_effect", "max_drop"}),
    )
    usual_runs = design.runs if design.gives_verdicts else _RUNS_TO_MEASURE
    design = replace(design, runs=options.runs or experiment.runs or usual_runs)
    if not design.settles_claim:
        return design
    chosen = {case.name for case in cases}
    return replace(design, left_out=tuple(c.kind for c in whole.cases if c.name not in chosen))
