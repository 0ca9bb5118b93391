"""What a batch runs with: its runners, its graders, and a slot for each input and arm."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.secrets import Secrets
from workbench.common.variables import Variables, env_files_around
from workbench.engine import row_sizes
from workbench.engine.specification import Specification
from workbench.evidence.design import ArmName, Metric
from workbench.graders import make_grader
from workbench.graders.base import Grader
from workbench.runners import make_runner
from workbench.runners.base import RunError, Runner
from workbench.runners.environment import passed
from workbench.sandbox.isolation import check_isolation
from workbench.scenario.model import Arm, Case, Request, Scenario
from workbench.scenario.settings import RunnerKeys, Settings, runner_settings


@dataclass(frozen=True)
class Slot:
    """What one run sends, and the cases that grade it."""

    arm: ArmName
    input: str
    request: Request
    digest: str  # Of the request.
    runner: Runner
    cases: tuple[Case, ...]
    worst: Decimal
    worst_grading: Decimal
    common_texts: tuple[str, ...] = ()  # Parts of the request that other rows send too.
    row: int | None = None  # In a dataset: the row's number, and the run's place in the order.
    place: int | None = None
    origin: int | None = None  # A stored run or another rival's, to copy in place of a new one.
    confirms: bool = False  # It is of its cases' second stage, which has places of its own.

    @property
    def held_back(self) -> bool:
        return any(case.held_back for case in self.cases)

    @property
    def worst_graded(self) -> Decimal:
        """The most that one run and its judges can cost."""
        return self.worst + self.worst_grading


class RowSlots:
    """One arm's slots for an input, by row. A dataset has many rows, and any other input one.

    A slot is made when it is first asked for, because most batches stop after a few rows.
    """

    def __init__(
        self, make: Callable[[int], Slot], digests: list[str], arm: Arm, inputs: list[list[Case]]
    ) -> None:
        self._make, self._arm, self._inputs = make, arm, inputs
        self._made: dict[int, Slot] = {}
        self.digests = digests  # Of each row's request.
        # If a runner would refuse any row, it refuses one of these, and so before a run is paid.
        self.extremes = [self[row] for row in row_sizes.extremes(arm, inputs[0])]

    @cached_property
    def by_size(self) -> list[tuple[Slot, int]]:
        """A few slots to price in place of all, each with the number of rows that it stands for."""
        bands = row_sizes.size_bands(self._arm, self._inputs)
        return [(self[row], rows) for row, rows in bands.items()]

    def __len__(self) -> int:
        return len(self.digests)

    def __getitem__(self, row: int) -> Slot:
        if row not in self._made:
            self._made[row] = self._make(row)
        return self._made[row]

    def __iter__(self) -> Iterator[Slot]:
        return map(self.__getitem__, range(len(self)))


class Resources:
    """A batch's runners, graders and slots.

    Making them refuses settings that cannot work, and spends and starts nothing.
    """

    def __init__(self, specification: Specification) -> None:
        self._specification = specification
        self._scenario = scenario = specification.scenario
        settings = [arm.settings for arm in specification.whole.arms.values()]
        specs = [x for case in specification.whole.written_cases.values() for x in case.graders]
        keys = [name for each in settings for name in each.model_keys.secret_variables]
        keys += [name for spec in specs for name in spec.key_variables]
        keys += scenario.improve.secret_variables if scenario.improve else []
        self._variables = Variables(scenario.env_files, keys)
        self._is_capped = False
        self.runners: dict[ArmName, Runner] = {}
        self._by_settings: dict[str, Runner] = {}
        for name, arm in scenario.arms.items():
            key = _runner_key(arm.settings)
            # A grid's cells share a model's runner, which may hold its weights or its connections.
            if not (scenario.grid and key in self._by_settings):
                with self._refusing(f"{name} arm" if len(scenario.arms) > 1 else ""):
                    self._by_settings[key] = self._make_runner(arm.settings)
            self.runners[name] = self._by_settings[key]
        self._graders: dict[int, Grader] = {}
        self._asked: dict[str, Runner] = {}
        self.row_slots = self._slots()  # By input and arm.
        self.slots = {key: rows[0] for key, rows in self.row_slots.items()}
        self._refuse_free_cost()
        handed = [name for each in settings for name in each.pass_env]
        handed += [name for spec in specs for name in spec.passed_variables]
        around = env_files_around(scenario.in_checkout(scenario.file).parent)
        env_files = dict.fromkeys([*scenario.env_files, *around, *env_files_around(scenario.root)])
        self.secrets = Secrets([*keys, *handed], Variables(env_files))

    @property
    def judges(self) -> list[Runner]:
        """The models that are asked about runs: the graders', and any `runner_to_ask`."""
        of_graders = [grader.runner for grader in self._graders.values() if grader.runner]
        return [*of_graders, *self._asked.values()]

    def runner_to_ask(self, keys: RunnerKeys) -> Runner:
        """The runner of a model that a procedure asks, which must first get it in `check`.

        It is then opened and closed as a judge's is.
        """
        if (key := keys.model_dump_json()) not in self._asked:
            with self._refusing(f"the model `{keys.model}`"):
                self._asked[key] = self._make_runner(runner_settings(keys).for_judging())
        return self._asked[key]

    @property
    def all_runners(self) -> list[Runner]:
        return [*dict.fromkeys(self.runners.values()), *self.judges]

    @property
    def notional(self) -> bool:
        """Whether none of the batch's dollars are really paid."""
        return all(runner.notional for runner in self.all_runners)

    @property
    def worst_run(self) -> Decimal:
        return max(slot.worst_graded for rows in self.row_slots.values() for slot in rows.extremes)

    def graders(self, case: Case) -> list[Grader]:
        for spec in case.graders:
            # The cases made from one file's rows share their graders.
            if id(spec) not in self._graders:
                with self._refusing(f"case `{case.name}`, grader `{spec.label}`"):
                    self._graders[id(spec)] = grader = make_grader(spec)
                grader.isolated = self._scenario.experiment.isolate and spec.runs_program
                grader.checkout, grader.variables = self._scenario.checkout, self._variables
                if grader.runner:
                    grader.runner.variables = self._variables
        return [self._graders[id(spec)] for spec in case.graders]

    def slot(
        self,
        arm: ArmName,
        input_: str,
        cases: tuple[Case, ...],
        row: int | None = None,
        scenario: Scenario | None = None,
    ) -> Slot:
        """The slot for cases that share an input. A `scenario` has arms of its own making."""
        runner = self._runner_for(scenario.arms[arm].settings) if scenario else self.runners[arm]
        scenario = scenario or self._scenario
        request = scenario.request(arm, cases[0])
        graders = [(g, case.values(request.settings)) for case in cases for g in self.graders(case)]
        with self._refusing(f"case `{cases[0].name}`", cases[0]):
            runner.check_request(request)
            for metric in (case.metric for case in cases if case.metric):
                _refuse_unmeasurable(metric, runner, request)
            blind = [grader.spec.label for grader, _ in graders if grader.spec.needs_steps]
            if blind and not runner.has_steps:
                raise SetupError(
                    f"`{blind[0]}` checks tool calls, but the {request.settings.runner} runner "
                    f"sees none{_unless_by_gateway(request)}"
                )
            worst = runner.worst_case(request)
            grading = sum((grader.worst_case(request, values) for grader, values in graders), ZERO)
        digest = self._specification.digests.request_of(scenario, arm, cases[0])
        common = scenario.arms[arm].common_texts(cases[0])
        return Slot(arm, input_, request, digest, runner, cases, worst, grading, common, row)

    async def check_access(self, runners: Sequence[Runner]) -> None:
        """Refuses a missing key or program, and isolation that this machine cannot keep."""
        with self._refusing(""):
            for runner in runners:
                runner.check()
            for name in (name for name, runner in self.runners.items() if runner in runners):
                passed(self._scenario.arms[name].settings.pass_env, self._variables)
            for grader in self._graders.values():
                passed(grader.spec.passed_variables, self._variables)
            programs = [each.runs_program and not each.ignores_isolate for each in runners]
            programs += [grader.spec.runs_program for grader in self._graders.values()]
            if self._scenario.experiment.isolate and any(programs):
                await check_isolation()

    def require_known_costs(self, runners: Sequence[Runner]) -> None:
        """Refuses those of these runners, and of any made later, that could pass a cap."""
        self._is_capped = True
        with self._refusing(""):
            for runner in runners:
                runner.require_known_costs()

    def _make_runner(self, settings: Settings) -> Runner:
        runner = make_runner(settings)
        runner.variables = self._variables
        if self._is_capped:
            runner.require_known_costs()
        return runner

    def _runner_for(self, settings: Settings) -> Runner:
        """An arm's runner if that fits, and otherwise one that the worker opens when it is used."""
        if (key := _runner_key(settings)) not in self._by_settings:
            with self._refusing(""):
                self._by_settings[key] = self._make_runner(settings)
        return self._by_settings[key]

    def _refuse_free_cost(self) -> None:
        for case in (case for case in self._specification.design.cases if case.metric == "cost"):
            slots = [self.slots[case.input, arm] for arm in self.runners]
            if not any(slot.worst for slot in slots):
                raise self._scenario.error(
                    f'case `{case.name}`: these runs are free, so metric = "cost" measures '
                    "nothing. Give the arms a `price`, or use another `metric`."
                )

    def _slots(self) -> dict[tuple[str, ArmName], RowSlots]:
        sharing: dict[str, list[list[Case]]] = {}
        for case in self._specification.design.cases:
            sharing.setdefault(case.input, []).append(self._scenario.inputs_of[case.name])
        return {
            (input_, arm): self._row_slots(arm, input_, inputs)
            for input_, inputs in sharing.items()
            for arm in self._scenario.arms
        }

    def _row_slots(self, arm: ArmName, input_: str, inputs: list[list[Case]]) -> RowSlots:
        """One arm's slots for an input.

        `inputs` has the rows of each case that shares these runs.
        """
        scenario, rows = self._scenario, inputs[0]

        def make(row: int) -> Slot:
            cases = tuple(each[row] for each in inputs)
            return self.slot(arm, input_, cases, row if cases[0].in_dataset else None)

        digests = [self._specification.digests.request_of(scenario, arm, case) for case in rows]
        return RowSlots(make, digests, scenario.arms[arm], inputs)

    @contextmanager
    def _refusing(self, where: str, case: Case | None = None) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            message = self._scenario.wording.explain(error)
            message = case.without_held_back(message) if case else message
            raise self._scenario.error(f"{where}: {message}" if where else message) from None


def _runner_key(settings: Settings) -> str:
    """The same for settings that differ only in what a runner takes from each request."""
    in_requests = {"system", "template", "templates", "vars", "fixture", "skills"}
    return repr([(key, value) for key, value in settings if key not in in_requests])


class ExtraRunners:
    """Opens a runner that belongs to no arm, for as long as a run is using it.

    A search mixes the arms' settings, and may come to hundreds of runners. They cannot all stay
    open.
    """

    def __init__(self, always_open: Iterable[Runner]) -> None:
        self._always_open = set(always_open)
        self._open: set[Runner] = set()
        self._users: Counter[Runner] = Counter()
        self._changing = asyncio.Lock()

    async def take(self, runner: Runner) -> None:
        """Opens the runner if need be. Raises RunError. Call `give_back` afterwards even so."""
        if runner in self._always_open:
            return
        self._users[runner] += 1
        async with self._changing:
            if runner not in self._open:
                try:
                    runner.check()
                except SetupError as error:
                    raise RunError(str(error)) from None
                await runner.open(lambda _: None)
                self._open.add(runner)

    async def give_back(self, runner: Runner) -> None:
        if runner in self._always_open:
            return
        self._users[runner] -= 1
        async with self._changing:
            if runner in self._open and not self._users[runner]:
                self._open.remove(runner)
                await runner.close()


def _unless_by_gateway(request: Request) -> str:
    """Ends a sentence about the steps that a runner cannot see."""
    if "gateway" in request.settings.keys_read():
        return " without a [gateway]. Add one."
    return ". Go by the reply alone."


def _refuse_unmeasurable(metric: Metric, runner: Runner, request: Request) -> None:
    """Raises SetupError if this runner can never report the metric."""
    name = request.settings.runner
    if metric == "output_tokens" and not runner.counts_tokens:
        raise SetupError(f'the {name} runner counts no tokens. Use metric = "length".')
    if metric == "steps" and not runner.has_steps:
        raise SetupError(f"the {name} runner counts no steps{_unless_by_gateway(request)}")
    if metric == "steps" and not (runner.runs_program or runner.makes_steps(request)):
        raise SetupError("every run is one step. Add a [[tool]], or use another `metric`.")
