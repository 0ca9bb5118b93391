"""What a batch is to do: its scenario, the options that change it, and its design."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass, field, replace

from workbench.common.fingerprints import Fingerprint, digest
from workbench.common.next_steps import NextStep
from workbench.engine.judge_margins import with_judges_margins
from workbench.engine.safeguards import with_safeguards
from workbench.evidence.design import (
    ROWS_JUDGED_ALONE,
    ArmName,
    CaseDesign,
    Design,
    Mode,
    Rule,
    Units,
)
from workbench.evidence.figures import clean_runs_needed
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Case, Flags, Scenario
from workbench.scenario.rows.given_away import answer_sent, pasted_by_hand, pasted_rows
from workbench.scenario.templates.filling import braced

_RUNS_TO_MEASURE, _RUNS_TO_READ = 12, 30
# By default a comparison passes over a dataset as often as it takes to make this many pairs.
DATASET_PAIRS = 400
_MOST_ROOM = 4  # Times those pairs, if most rows weigh little.
# By default a comparison has room for a rare defect to show this often. Seven failures to none
# show a fix, and a baseline that is expected to fail 12 times fails 7 times in 19 tests of 20.
_DEFECTS_EXPECTED = 12


@dataclass(frozen=True)
class Options:
    """What a command changes about a scenario. A batch stores them, for `resume`."""

    runs: int | None = None
    cases: list[str] = field(default_factory=list)
    concurrency: int | None = None
    rule: Rule | None = None
    budget_usd: str | None = None  # A cap on all the batches of the command.
    reuse_baseline: bool = False
    flags: Flags | None = None
    fast: bool = False  # Keeps `concurrency` runs in flight, though a verdict may need fewer.
    fresh: bool = False  # A grid reuses no stored run.


@dataclass(frozen=True)
class Specification:
    whole: Scenario  # As its files have it.
    scenario: Scenario  # With only the arms and cases that this batch runs.
    options: Options
    design: Design
    digests: Digests
    # False if the design is an earlier batch's, which today's files would not give.
    as_written: bool = True

    @property
    def fingerprint(self) -> Fingerprint:
        return self.digests.fingerprint()

    @property
    def concurrency(self) -> int:
        return self.options.concurrency or self.scenario.experiment.concurrency

    @property
    def own_replays(self) -> tuple[Case, int] | None:
        """A case that the batch replays of its own accord, as a search does, and its most runs."""
        return None

    def with_design(self, design: Design) -> "Specification":
        """The same, under a stored batch's design. Its cases must all be in the scenario."""
        as_written = replace(self.design, runs=design.runs) == design and all(
            then.units in (None, now.units)
            for then, now in zip(design.cases, self.design.cases, strict=True)
        )
        return replace(self, design=design, as_written=as_written)


def specify(
    whole: Scenario, mode: Mode, options: Options, only_arm: ArmName | None = None
) -> Specification:
    """Applies the options to a scenario. With `only_arm`, that arm takes the first one's place."""
    if whole.of_cells is not whole:
        raise whole.error(
            "only `workbench measure` runs a [grid], and it takes no `--arm`. To test one cell, "
            "write its keys under [proposed] in a file that `extends` this one."
        )
    scenario = whole.only(options.cases)
    if options.runs and any(case.runs for case in scenario.cases):
        scenario = replace(scenario, cases=tuple(replace(c, runs=None) for c in scenario.cases))
    if only_arm:
        scenario = replace(scenario, arms={next(iter(whole.arms)): whole.arms[only_arm]})
    digests = Digests(whole)
    design = _design(whole, scenario, mode, options, digests)
    if only_arm not in (None, *design.arms):
        design = replace(design, only_arm=only_arm)
    design = with_safeguards(scenario, design, options.runs or scenario.experiment.runs)
    design = with_judges_margins(design, scenario)
    _refuse_unsupported(scenario, design, options)
    return Specification(whole, scenario, options, design, digests)


def _design(
    whole: Scenario, scenario: Scenario, mode: Mode, options: Options, digests: Digests
) -> Design:
    experiment = scenario.experiment
    design = Design(
        mode,
        tuple(scenario.arms),
        cases=(),
        rule=options.rule or experiment.rule,
        seed=random.getrandbits(48),
        grid={name: cell.values for name, cell in scenario.grid.items()},
        **experiment.model_dump(include={"alpha", "beta", "min_effect", "max_drop"}),
    )
    asked = options.runs or experiment.runs
    to_read = len(scenario.cases) == 1 and scenario.cases[0].only_gathers
    to_measure = _RUNS_TO_READ if to_read else _RUNS_TO_MEASURE
    usual = design.runs if design.gives_verdicts else to_measure
    alone = (rows[0] for rows in scenario.inputs_of.values() if not rows[0].in_dataset)
    fitting = max((_runs_to_fit(design, scenario.defect_rate(case)) for case in alone), default=0)
    design = replace(design, runs=asked or max(usual, fitting))
    if scenario.has_stored_replies:
        # In one fixed order, so that asking again cannot draw a luckier one.
        design = replace(design, runs=1, seed=0)
    cases, groups = [], defaultdict(list)
    pasted = _pasted_cases(scenario)
    for rows in scenario.inputs_of.values():
        first = rows[0]
        if first.in_dataset:
            passes = _passes(scenario, design, rows, asked)
            case = _rows_together(scenario, design, rows, passes, digests)
            is_set = asked or scenario.has_stored_replies or not design.contrast or design.measures
            cases.append(case if is_set else _with_room_to_reweigh(case))
        else:
            case = _one_input(scenario, first, digests)
            cases.append(replace(case, in_a_prompt=True) if first.name in pasted else case)
            if first.group:
                groups[first.group].append(first)
    design = replace(design, cases=tuple(cases))
    if not design.settles_claim:
        return design
    left_out = tuple(whole.inputs_of[name][0].kind for name in scenario.left_out)
    several = [rows for rows in groups.values() if len(rows) > 1 and design.contrast]
    together = []
    for rows in several:
        as_dataset = len(rows) > ROWS_JUDGED_ALONE and not design.fixed_size
        passes = _passes(scenario, design, rows, asked) if as_dataset else design.runs
        together.append(_rows_together(scenario, design, rows, passes, digests))
    return replace(design, left_out=left_out, groups=tuple(together))


def _with_room_to_reweigh(case: CaseDesign) -> CaseDesign:
    """Allows more passes where only a part of each counts toward ruling out a drop."""
    if case.kind == "target" or not (ways := list(filter(None, case.weightings))):
        return case
    weight = max(min(sum(way.values()) for way in ways), len(case.rows_run) / _MOST_ROOM)
    return replace(case, runs=max(case.runs or 1, round(DATASET_PAIRS / weight)))


def _pasted_cases(scenario: Scenario) -> set[str]:
    """The names of the cases on one input that a prompt holds, such as a `cases_file`'s rows."""
    files = defaultdict(list)
    for case in (x for x in scenario.cases if x.group and x.row and not x.in_dataset):
        files[case.group].append(case)
    return {
        *(rows[x].name for rows in files.values() for x in pasted_rows(scenario, rows)),
        *pasted_by_hand(scenario),
    }


def _passes(scenario: Scenario, design: Design, rows: list[Case], asked: int | None) -> int:
    if scenario.has_stored_replies:
        return 1
    wanted = DATASET_PAIRS if design.gives_verdicts else 1
    wanted = max(wanted, _runs_to_fit(design, scenario.defect_rate(rows[0])))
    return asked or math.ceil(wanted / len(rows))


def _runs_to_fit(design: Design, defect_rate: float | None) -> int:
    """The runs per arm that a defect so rare takes to be seen or, with two arms, seen fixed."""
    if not defect_rate:
        return 0
    to_see_it = clean_runs_needed(defect_rate, design.alpha)
    if not (design.contrast and design.gives_verdicts):
        return to_see_it
    return max(to_see_it, math.ceil(_DEFECTS_EXPECTED / defect_rate))


def _one_input(scenario: Scenario, case: Case, digests: Digests) -> CaseDesign:
    return CaseDesign(
        case.name,
        case.kind,
        digests.input(scenario, case),
        digests.graders(case),
        case.runs,
        effect=scenario.own_effect(case, as_dataset=False),
        metric=case.metric,
        defect_rate=scenario.defect_rate(case),
        group=case.group,
        named_after_its_text=case.named_after_its_text,
        only_gathers=case.only_gathers,
    )


def _rows_together(
    scenario: Scenario, design: Design, rows: list[Case], passes: int, digests: Digests
) -> CaseDesign:
    return CaseDesign(
        rows[0].written_name,
        rows[0].kind,
        digest([digests.input(scenario, row) for row in rows]),
        digest([digests.graders(row) for row in rows]),
        passes,
        rows=len(rows),
        effect=scenario.own_effect(rows[0], as_dataset=True),
        metric=rows[0].metric,
        defect_rate=scenario.defect_rate(rows[0]),
        only_gathers=rows[0].only_gathers,
        units=_units(scenario, design, rows, digests),
    )


def _units(scenario: Scenario, design: Design, rows: list[Case], digests: Digests) -> Units:
    by_unit, held_back = defaultdict(list), []
    for number, case in enumerate(rows):
        by_unit[case.row.unit if case.row else case.name].append(number)
        if case.row and case.row.held_back:
            held_back.append(number)
    pasted, one_arm = set(pasted_rows(scenario, rows)), len(design.arms) == 1
    pasted = {x for unit in by_unit.values() if not pasted.isdisjoint(unit) for x in unit}
    if len(pasted) == len(rows) and rows[0].kind != "regression" and not one_arm:
        raise scenario.error(
            f"the input of every row of `{rows[0].written_name}` stands in a prompt, so a gain "
            "would show only that the model can copy. Add rows that neither prompt holds."
        )
    copies = [unit for unit in by_unit.values() if len(unit) > 1]
    runs_them = one_arm or len(pasted) == len(rows)
    if pasted and (runs_them or _looks_for_harm(scenario, design, rows, digests)):
        return Units(copies, held_back, pasted=sorted(pasted))
    return Units(copies, held_back, left_out=sorted(pasted))


def _looks_for_harm(scenario: Scenario, design: Design, rows: list[Case], digests: Digests) -> bool:
    """Whether a case on these rows can be `worse`, or miss a `min_pass`. Such cases share runs."""
    if design.measures:
        return False
    return any(
        len(others) == len(rows)
        and all(
            digests.input(scenario, x) == digests.input(scenario, y)
            for x, y in zip(rows, others, strict=True)
        )
        for others in (rows, *scenario.inputs_of.values())
        if others[0].kind != "target" or others[0].min_pass
    )


def _refuse_unsupported(scenario: Scenario, design: Design, options: Options) -> None:
    if design.contrast and design.gives_verdicts:
        _refuse_answers_in_prompts(scenario)
    first_on: dict[str, CaseDesign] = {}
    for case in design.cases:
        if (first := first_on.setdefault(case.input, case)).units != case.units:
            raise scenario.error(
                f"`{first.name}` and `{case.name}` send the same rows, so they share their runs. "
                "Give them the same `hold_back` and `cluster`."
            )
        if case.only_gathers and design.gives_verdicts:
            raise scenario.error(
                f"the case `{case.group or case.name}` has no graders, so it can get no verdict. "
                'Add one, such as { not_contains = "sorry" }, or `measure` it to read its replies '
                "first."
            )
        if scenario.has_stored_replies and design.gives_verdicts and not case.rows:
            raise scenario.error(
                f"`{case.name}` has one stored reply, which is too few for a verdict. Give "
                "`--case` the whole dataset."
            )
        if case.metric and design.has_verdict(case):
            _refuse_unsupported_metric(scenario, design, case, options)
        if case.rows:
            _refuse_unsupported_dataset(scenario, design, case)


def _refuse_answers_in_prompts(scenario: Scenario) -> None:
    for name, case in scenario.written_cases.items():
        if case.kind != "regression" and (column := answer_sent(scenario, case)):
            raise scenario.error(
                f"the proposed prompt has {braced(column)}, which is the answer that `{name}` "
                "expects, so a gain would show only that the model can copy. Take it out."
            )


def _refuse_unsupported_metric(
    scenario: Scenario, design: Design, case: CaseDesign, options: Options
) -> None:
    if not design.contrast:
        raise scenario.error(
            f"the `metric` of `{case.name}` needs two arms to compare. Add "
            f"{scenario.wording.second_arm},",
            NextStep("measure", "or {do}."),
        )
    if design.fixed_size:
        raise scenario.error(
            f"the `metric` of `{case.name}` gets its verdict only from the sequential rule, "
            f"not from `{design.rule}`. Remove `rule`."
        )
    if options.reuse_baseline and case.metric in ("cost", "seconds"):
        raise scenario.error(
            f'`{case.name}` has metric = "{case.metric}", and stored runs may have met other '
            "prices or another load. Leave out `--reuse-baseline`."
        )


def _refuse_unsupported_dataset(scenario: Scenario, design: Design, case: CaseDesign) -> None:
    if design.gives_verdicts and design.fixed_size:
        raise scenario.error(
            f"the dataset `{case.name}` gets its verdict only from the sequential rule, not "
            f"from `{design.rule}`. Remove `rule`, or use `cases_file`."
        )
