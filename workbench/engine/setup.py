"""A scenario made ready to run. Everything that can be refused before spending is refused here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from workbench.common import limits
from workbench.common.errors import SetupError
from workbench.common.money import ZERO, Cap, usd
from workbench.common.secrets import Secrets
from workbench.common.text import shown
from workbench.evidence.design import ArmName, CaseDesign, Design, Mode, Rule
from workbench.graders import make_grader
from workbench.graders.base import Grader
from workbench.notebook.entries import Hypothesis
from workbench.runners import make_runner
from workbench.runners.base import Runner
from workbench.sandbox.isolation import check_isolation
from workbench.scenario.fingerprint import Digests
from workbench.scenario.load import load_scenario
from workbench.scenario.model import Case, Request, Scenario
from workbench.scenario.settings import EndpointKeys

_DEFAULT_RUNS = {"measure": 12, "compare": 30, "test": 30}


@dataclass(frozen=True)
class Options:
    """What a command changes about a scenario. Stored with the batch, for `resume`."""

    runs: int | None = None
    cases: list[str] = field(default_factory=list)
    concurrency: int | None = None
    rule: Rule | None = None
    budget_usd: str | None = None  # A cap for this batch alone.
    arm: ArmName = "baseline"  # The one that `measure` runs.
    reuse_baseline: bool = False
    # The batch has the whole of the scenario's budget to itself, as the gate does.
    own_budget: bool = False
    # What a command such as `gate` needs to build the same scenario again.
    source: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Slot:
    """What one run sends, and the cases that grade it."""

    arm: str
    input: str
    request: Request
    digest: str  # Of the request.
    runner: Runner
    cases: tuple[Case, ...]
    worst: Decimal
    worst_grading: Decimal

    @property
    def worst_graded(self) -> Decimal:
        """The most that one run and its judges can cost."""
        return self.worst + self.worst_grading


class Setup:
    def __init__(self, whole: Scenario, mode: Mode, options: Options) -> None:
        self.options = options
        self.whole = whole
        self.scenario = scenario = _narrowed(whole, mode, options)
        self.digests = Digests(whole)
        self.fingerprint = self.digests.fingerprint()
        self.concurrency = options.concurrency or scenario.experiment.concurrency
        self.design = self._design(mode)
        self._check_design()
        self.runners: dict[ArmName, Runner] = {}
        for name, arm in scenario.arms.items():
            with self._refusing(f"{name} arm" if len(scenario.arms) > 1 else ""):
                self.runners[name] = make_runner(arm.settings)
        self._graders: dict[int, Grader] = {}
        self.slots = self._slots()
        # False once the design is an earlier batch's that today's files would not give.
        self.as_written = True
        keys = [arm.settings.read_as(EndpointKeys).api_key_env for arm in whole.arms.values()]
        keys += [name for grader in self.all_graders for name in grader.spec.key_variables]
        self.secrets = Secrets(filter(None, keys))

    @property
    def all_graders(self) -> list[Grader]:
        return list(self._graders.values())

    @property
    def judges(self) -> list[Runner]:
        return [grader.runner for grader in self.all_graders if grader.runner]

    @property
    def notional(self) -> bool:
        return all(runner.notional for runner in [*self.runners.values(), *self.judges])

    @property
    def account(self) -> str:
        return f"{self.scenario.id} (gate)" if self.options.own_budget else self.scenario.id

    @property
    def own_cap(self) -> Cap:
        """The cap on this batch alone, which holds beside the scenario's."""
        experiment, given = self.scenario.experiment, self.options.budget_usd
        caps = [] if given is None else [Decimal(given)]
        if self.options.own_budget:
            caps += [] if experiment.budget_usd is None else [experiment.budget_usd]
        if self.scenario.capped_per_batch and not caps:
            caps = [self.worst_total]
        runs = experiment.budget_runs if self.options.own_budget else None
        return Cap(min(caps, default=None), runs)

    @property
    def worst_run(self) -> Decimal:
        return max(slot.worst_graded for slot in self.slots.values())

    @property
    def worst_total(self) -> Decimal:
        """With every run at its worst, and none replaced."""
        return sum((self.runs_for(each) * each.worst_graded for each in self.slots.values()), ZERO)

    def runs_for(self, slot: Slot) -> int:
        return max((self.design.fixed_size and c.runs) or self.design.runs for c in slot.cases)

    def graders(self, case: Case) -> list[Grader]:
        for spec in case.graders:
            # The cases made from one file's rows share their graders.
            if id(spec) not in self._graders:
                with self._refusing(f"case `{case.name}`, grader `{spec.label}`"):
                    self._graders[id(spec)] = grader = make_grader(spec)
                grader.isolated = self.scenario.experiment.isolate and spec.runs_program
        return [self._graders[id(spec)] for spec in case.graders]

    def slot(self, arm: ArmName, input_: str, request: Request, cases: tuple[Case, ...]) -> Slot:
        runner = self.runners[arm]
        graders = [grader for case in cases for grader in self.graders(case)]
        with self._refusing(f"case `{cases[0].name}`"):
            runner.check_request(request)
            worst = runner.worst_case(request)
            grading = sum((grader.worst_case(request) for grader in graders), ZERO)
        digest = self.digests.request(request)
        return Slot(arm, input_, request, digest, runner, cases, worst, grading)

    def continue_as(self, design: Design, options: Options) -> None:
        """Takes on a stored batch's design, whose cases must all be in the scenario."""
        self.options = options
        self.scenario = _narrowed(self.whole, design.mode, options)
        self.as_written = replace(self._design(design.mode), runs=design.runs) == design
        self.design = design
        self.slots = self._slots()

    def check_budget(self) -> None:
        worst, scenario = self.worst_run, self.scenario
        if worst and scenario.experiment.budget_usd is None and not scenario.capped_per_batch:
            raise scenario.error(
                f"a run can cost {usd(worst, self.notional)}, so a cap is required. Add "
                "`budget_usd = 5.00` at the top of the file, with the most it may ever spend."
            )

    def check_access(self, runners: list[Runner]) -> None:
        with self._refusing(""):
            for runner in runners:
                runner.check()
            confined = any(r.runs_program and not r.ignores_isolate for r in runners)
            isolate = self.scenario.experiment.isolate
            if (isolate and confined) or any(g.isolated for g in self.all_graders):
                check_isolation()

    def _slots(self) -> dict[tuple[str, str], Slot]:
        by_name = {case.name: case for case in self.scenario.cases}
        inputs: dict[str, list[Case]] = {}
        for case in self.design.cases:
            inputs.setdefault(case.input, []).append(by_name[case.name])
        return {
            (key, arm): self.slot(arm, key, self.scenario.request(arm, cases[0]), tuple(cases))
            for key, cases in inputs.items()
            for arm in self.scenario.arms
        }

    def _design(self, mode: Mode) -> Design:
        scenario, experiment = self.scenario, self.scenario.experiment
        chosen = {case.name for case in scenario.cases}
        cases = [
            CaseDesign(
                c.name, c.kind, self.digests.input(scenario, c), self.digests.graders(c), c.runs
            )
            for c in scenario.cases
        ]
        return Design(
            mode=mode,
            arms=tuple(scenario.arms),
            cases=tuple(cases),
            runs=self.options.runs or experiment.runs or _DEFAULT_RUNS[mode],
            rule=self.options.rule or experiment.rule,
            **experiment.model_dump(include={"alpha", "beta", "min_effect", "max_drop"}),
            left_out=tuple(
                case.kind for case in self.whole.cases if mode == "test" and case.name not in chosen
            ),
        )

    def _check_design(self) -> None:
        design, error = self.design, self.scenario.error
        kinds = {case.kind for case in design.cases}
        if design.mode == "compare" and len(design.arms) == 1:
            raise error(
                "there is only one arm. Add a [proposed] table, or use `workbench measure`."
            )
        claims = {"target"} if len(design.arms) == 1 else {"target", "compare"}
        if design.mode == "test" and not kinds & claims:
            raise error('no case can settle a claim. Set kind = "target" on the one that tests it.')
        if not design.fixed_size and len(design.arms) == 2 and design.runs > limits.SEQUENTIAL_RUNS:
            raise error(
                f"the sequential rule takes at most {limits.SEQUENTIAL_RUNS} `runs` per arm, not "
                f'{design.runs:,}. Lower it, or set rule = "contracts".'
            )

    @contextmanager
    def _refusing(self, where: str) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            raise self.scenario.error(f"{where}: {error}" if where else str(error)) from None


def setup_to_test(root: Path, hypothesis: Hypothesis, options: Options) -> Setup:
    scenario = load_scenario(root / hypothesis.scenario.replace("\\", "/"))
    if scenario.root != root:
        raise scenario.error(
            f"it lies outside this investigation, so its spend could be counted in two ledgers. "
            f"Move it under {shown(root)}, or write a scenario there that `extends` it."
        )
    return Setup(scenario, "test", options)


def _narrowed(whole: Scenario, mode: Mode, options: Options) -> Scenario:
    scenario = whole.only(options.cases)
    if options.runs:
        scenario = replace(scenario, cases=tuple(replace(c, runs=None) for c in scenario.cases))
    if mode != "measure":
        return scenario
    if options.arm not in whole.arms:
        raise whole.error("there is no [proposed] arm. Leave out `--arm`.")
    return replace(scenario, arms={"baseline": whole.arms[options.arm]})
