"""Turns a case that got worse into a hypothesis, in a folder that needs neither commit."""

import json
from decimal import Decimal
from pathlib import Path

from workbench.common.errors import SetupError
from workbench.common.places import name_within
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.graders.examples import companions
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis
from workbench.notebook.file import add_hypothesis
from workbench.procedures.gate.procedure import Gate
from workbench.procedures.gate.scenarios import refuse_moved_checkout, scenario_between
from workbench.procedures.gate.sides import as_template, system_first
from workbench.procedures.git import Repository
from workbench.scenario.fingerprint import Digests
from workbench.scenario.graders import GraderSpec
from workbench.scenario.model import Case, Scenario
from workbench.scenario.rows.reading import column_name
from workbench.scenario.settings import Settings
from workbench.scenario.templates.filling import braced
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.new_files import NewFiles, Table, free_path, load_within, mark_for
from workbench.store.batches import Batch
from workbench.wire.model import Turn

_IMAGES = "row_images"
_KEPT = {"budget_usd", "budget_runs", "concurrency", "timeout_s", "isolate"}
# For a promptdiff file, which has no cap to hand on.
_CAP_USD = Decimal("1.00")


def hypothesis_from(root: Path, batch: Batch, name: str) -> Hypothesis:
    """Adds the hypothesis that undoing the change mends this case. The change is its baseline."""
    change = batch.read("parameters", Gate).change
    scenario = scenario_between(root / batch.file, change)
    refuse_moved_checkout(batch, scenario)
    case, digests = scenario.inputs_of[name][0], Digests(scenario)
    if len({digests.request_of(scenario, arm, case) for arm in scenario.arms}) == 1:
        raise scenario.error(
            "the change is in code that `files` does not list, so it cannot be copied into a "
            "hypothesis. List the program's code there, and run the gate again."
        )
    repository = Repository.holding(scenario.file)
    after = repository.copy_of(change.head) if change.head else repository.top
    folder = free_path(root, f"worse {name}", "", mark_for(root))
    moved = {repository.copy_of(change.base): folder / "before", after: folder / "after"}
    files = _GateFiles(folder / "scenario.toml", moved)
    try:
        keys = files.keys(scenario, case)
    except SetupError as error:
        raise scenario.error(str(error)) from None
    with files.saved(keys):
        notebook.create(root)
        # Loaded again, as only the notebook above it makes the folder a part of this investigation.
        loaded = load_within(root, name_within(root, files.file))
        _check_same_input(loaded, scenario, case)
        return add_hypothesis(f"Undoing the change in {batch.name} mends {name}", loaded, scenario)


def _as_typed(case: Case) -> list[Turn]:
    if case.prompt is None:
        return list(case.turns)
    return [*case.turns, {"role": "user", "content": case.prompt}]


def _check_same_input(made: Scenario, gated: Scenario, case: Case) -> None:
    for new, old in ((BASELINE, PROPOSED), (PROPOSED, BASELINE)):
        if (
            made.request(new, made.inputs_of[case.verdict_name][0]).turns
            != gated.request(old, case).turns
        ):
            raise gated.error(f"the messages of `{case.name}` cannot be copied. Do it by hand.")


class _GateFiles(NewFiles):
    def keys(self, scenario: Scenario, case: Case) -> Table:
        """The new scenario's keys. The files that they name are planned on the way."""
        keys = scenario.experiment.model_dump(include=_KEPT, exclude_defaults=True)
        keys |= {"budget_usd": _CAP_USD} if scenario.capped_per_batch else {}
        before, after = scenario.arms.values()
        # Unless both sides send the case's own text, each arm gets its version as a `template`.
        own_text = all(system_first(arm, case) == _as_typed(case) for arm in (before, after))
        for table, arm, side in ((BASELINE, after, "after"), (PROPOSED, before, "before")):
            self.planned[self.folder / f"{side}.md"] = arm.system + "\n"
            read = case.overrides.keys() & arm.settings.keys_read()
            settings = arm.settings.with_overrides({key: case.overrides[key] for key in read})
            keys[table] = self._arm(settings, f"{side}.md")
            if not own_text:
                keys[table]["template"] = self.add("", f"{side} prompt", *as_template(arm, case))
        case_keys: Table = {
            "name": case.verdict_name,
            "kind": "target",
            "prompt": case.prompt if own_text else None,
            "turns": case.turns if own_text and case.turns else None,
            "follow_ups": case.follow_ups or None,
            "recording": case.replay and case.replay.file and self.path(case.replay.file),
            "live_from": case.replay and case.replay.live_from,
            "vars": as_vars(case.vars) or None,
            "wants_refusal": case.wants_refusal or None,
            "images": self.images(case.images),
            "artifact": case.artifact,
            "metric": case.metric,
            "graders": [self._grader(grader) for grader in case.graders],
        }
        if case.in_dataset:
            cases = [each for each in scenario.cases if each.group == case.group]
            rows: list[Table] = [dict(each.row.cells) for each in cases if each.row]
            if any(image.from_value for each in cases for image in each.images):
                # The copy of the rows lies elsewhere, so their paths are spelt anew.
                fixed = [image for image in case.images if not image.from_value]
                case_keys["images"] = [*(self.images(fixed) or ()), braced(_IMAGES)]
                for row, each in zip(rows, cases, strict=True):
                    row[_IMAGES] = self.images([x for x in each.images if x.from_value])
            lines = "".join(json.dumps(row) + "\n" for row in rows)
            shared = {x: value for x, value in case.vars.items() if column_name(x) not in rows[0]}
            case_keys |= {
                "dataset": self.add("", "rows", ".jsonl", lines),
                "hold_back": case.hold_back or None,
                "cluster": case.cluster,
                "vars": as_vars(shared) or None,
            }
        return keys | {"case": [case_keys]}

    def path(self, source: Path) -> str:
        """Spells in full a path outside the repository, so that it holds in any clone."""
        is_inside = any(map(source.is_relative_to, self.moved))
        if is_inside and (source.parent.parent / "pyvenv.cfg").is_file():
            raise SetupError(
                f"its command runs {source.name} from a virtual environment, which cannot be "
                "copied into a hypothesis. Activate it, name only the program, and gate again."
            )
        return super().path(source) if is_inside else str(source)

    def _arm(self, settings: Settings, system: str) -> Table:
        inlined = set() if settings.installs_skills else {"skills"}
        table = self.table(settings, {"system", "template", "vars", *inlined})
        return table | {"vars": as_vars(settings.vars) or None, "system": [system]}

    def _grader(self, grader: GraderSpec) -> Table:
        beside = [x for each in grader.should_pass + grader.should_fail for x in companions(each)]
        for path in filter(Path.exists, beside + grader.files_beside):
            self.path(path)
        return grader.as_table(self)
