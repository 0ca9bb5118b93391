"""What `blame` is asked, what it refuses, and what its result means."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from workbench.common.errors import InputError, suggest
from workbench.common.text import explained, shown
from workbench.engine.setup import Setup
from workbench.engine.specification import Options, Specification
from workbench.evidence.blame import fewest_to_confirm
from workbench.evidence.design import Design
from workbench.procedures.base import Procedure
from workbench.procedures.blame.answer import save_prompt
from workbench.procedures.blame.hypothesis import add_culprit
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.blame.strategy import Searcher, design_of_search
from workbench.procedures.compare import Compare
from workbench.procedures.gate.change import Commits
from workbench.procedures.gate.scenarios import refuse_moved_checkout, scenario_between
from workbench.scenario.model import Arm, Scenario
from workbench.scenario.settings import any_runner_settings
from workbench.scenario.templates import PLACEHOLDER
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store


@dataclass(frozen=True)
class Blame(Procedure):
    command = "blame"
    regraded_by_default = False

    save: Path | None = None  # Where to write the smallest prompt that keeps the effect.
    add: bool = False  # Whether to add the answer to the notebook as a hypothesis.
    commits: Commits | None = None  # The arms are the two sides of this change, as in the gate.

    @classmethod
    def asked(
        cls, file: Path, base: str | None, head: str | None, save: Path | None, add: bool
    ) -> Self:
        """Makes a search of the command's flags, refusing those that could not be honoured."""
        if save and (os.path.lexists(save) or not os.access(save.parent, os.W_OK)):
            why = (
                "already exists" if os.path.lexists(save) else "is in no folder that can be written"
            )
            raise InputError(f"{shown(save)} {why}. Give `--save` the name of a new file.")
        if add and file.suffix != ".toml":
            raise InputError(f"{shown(file)}: `--add` needs a TOML scenario. Use `--save` instead.")
        if head and not base:
            raise InputError("`--head` needs `--base`. Give both, or neither.")
        commits = Commits.between(file, base, head) if base else None
        return cls(save.absolute() if save else None, add, commits)

    def read_scenario(self, file: Path, options: Options) -> Scenario:
        if self.commits:
            return scenario_between(file, self.commits)
        return super().read_scenario(file, options)

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        chosen = scenario.only(options.cases).inputs_of
        if len(chosen) > 1:
            hint = suggest("", chosen, "cases")
            raise scenario.error(f"blame searches on one case. Name it with `--case`. {hint}")
        # Under another rule, `runs` is a fixed number, and usually too few for this one.
        (rows,) = chosen.values()
        if rows[0].metric:
            raise scenario.error(
                f"blame searches on passes and failures, but `{rows[0].written_name}` has a "
                "`metric`. Give it a case with a rule such as `max_length` in its place."
            )
        as_written = scenario.experiment.rule == "sequential" or rows[0].in_dataset
        runs = options.runs or (None if as_written else Design.runs)
        options = replace(options, cases=list(chosen), rule="sequential", runs=runs)
        specification = Compare().specify(scenario, options)
        if other := _other_differences(specification):
            raise scenario.error(
                f"the arms differ in {', '.join(other)}, and blame searches only the system "
                "prompt. Make that the same in both, or test it by itself with `workbench compare`."
            )
        if any(map(_has_jinja_code, scenario.arms.values())):
            raise scenario.error(
                "blame mixes pieces of the two system prompts, which would break their Jinja code. "
                "Search on copies that hold only plain {{names}}."
            )
        if not fewest_to_confirm(design_of_search(specification.design)):
            raise scenario.error(
                f"with `runs` at {specification.design.runs}, no result could confirm a culprit. "
                "Raise it."
            )
        return specification

    def strategy(self, store: Store, batch: int, setup: Setup) -> Searcher:
        return Searcher(store, batch, setup)

    def result(self, batch: Batch, runs: BatchRuns) -> "BlameResult":
        return BlameResult(batch, runs, self.commits)

    def check_resumable(self, batch: Batch, scenario: Scenario) -> None:
        if self.commits:
            refuse_moved_checkout(batch, scenario)
        if batch.hypothesis:
            raise InputError(
                f"{batch.name} has its answer, which is {batch.hypothesis}. Test that."
            )

    def check_regradable(self, batch: Batch) -> None:
        raise InputError(f"{batch.name} is a search, whose grades chose its runs. Start a new one.")

    def follow_up(self, store: Store, batch: Batch, setup: Setup) -> list[str]:
        result = self.result(batch, BatchRuns(batch.id))
        if not result.answer.confirmed:
            return []
        try:
            if self.add:
                add_culprit(store, result, result.answer, setup.scenario)
            if self.save:
                saved = save_prompt(result.answer, self.save)
                return [f"Saved the smallest prompt as {shown(saved)}."]
        except (InputError, OSError) as error:
            # The answer is paid for, so a file that cannot be written must not hide it.
            warning = f"The answer is stored, but not kept as asked: {explained(error)}"
            batch.result.warnings.append(warning)
            batches.update(store, batch.id, result=batch.result)
            return [f"Warning: {warning}"]
        return []


def _other_differences(specification: Specification) -> list[str]:
    """The settings that the arms do not share. Files count by their content."""
    scenario, digests = specification.scenario, specification.digests
    case = scenario.cases[0]
    old, new = (scenario.request(arm, case) for arm in scenario.arms)
    inline = not (old.settings.installs_skills or new.settings.installs_skills)
    # The arms may have different runners, and so different keys.
    every_key = any_runner_settings()
    old, new = (replace(each, settings=each.settings.read_as(every_key)) for each in (old, new))
    # Inline skills are a part of the system prompt.
    keys = [key for key in type(old.settings).model_fields if not (inline and key == "skills")]
    same = digests.request(old)

    def differs(key: str) -> bool:
        settings = old.settings.model_copy(update={key: getattr(new.settings, key)})
        return digests.request(replace(old, settings=settings)) != same

    values = [case.values(each.settings) for each in (old, new)]
    shared = values[0].keys() & values[1].keys()
    variables = any(values[0][name] != values[1][name] for name in shared)
    found = [f"`{key}`" for key in keys if differs(key) or (key == "vars" and variables)]
    if old.settings.templates != new.settings.templates:
        found.append("`templates`")
    first, second = ((x.prompt_for(case), x.worded(case).turns) for x in scenario.arms.values())
    if first != second:
        found.append("their `template` or prompt file")
    return found


def _has_jinja_code(arm: Arm) -> bool:
    """Whether the system prompt holds more than plain {{names}}, which cutting could break."""
    rest = PLACEHOLDER.sub("", arm.system)
    return arm.settings.templates == "jinja" and any(mark in rest for mark in ("{{", "{%", "{#"))
