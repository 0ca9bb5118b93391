"""Writes labelled replies as a judge's examples, for `calibrate` to try it on."""

from dataclasses import dataclass
from pathlib import Path

from workbench.common.atomic import written
from workbench.common.errors import suggest
from workbench.common.next_steps import NextStep
from workbench.common.places import name_within
from workbench.common.text import shown
from workbench.common.toml_writer import toml_lines
from workbench.graders.examples import IMAGES, companions
from workbench.graders.judge_keys import JudgeSpec
from workbench.graders.report_card import FROM_A_LABEL
from workbench.notebook import file as notebook
from workbench.notebook.entries import Label
from workbench.scenario.model import Case, Scenario
from workbench.scenario.templates.values import as_vars
from workbench.scenario.writing.new_files import NewFiles

_FOLDERS = {"good": "pass", "bad": "fail"}


@dataclass(frozen=True)
class WrittenExamples:
    folder: Path
    good: int
    bad: int
    left_out: int  # Their reply is empty, or was too long for the notebook to keep whole.


def judges_of(scenario: Scenario) -> dict[str, JudgeSpec]:
    specs = (spec for case in scenario.written_cases.values() for spec in case.graders)
    return {spec.label: spec for spec in specs if isinstance(spec, JudgeSpec)}


def write_examples(scenario: Scenario, judge: str) -> WrittenExamples:
    """Writes the labels on the judge's cases into its folder: good should pass, and bad fail."""
    judges = judges_of(scenario)
    if not (spec := judges.get(judge)):
        hint = suggest(judge, judges, "judges") if judges else "Add one to a case's `graders`."
        raise scenario.error(f"it has no judge `{judge}`. {hint}")
    if spec.should_pass or spec.should_fail:
        raise scenario.error(
            f"the judge `{judge}` lists its own examples, so it would not read new ones. Move "
            f"them to {shown(spec.examples_folder)}/, and remove `should_pass` and `should_fail`."
        )
    labelled = _labels_for(scenario, judge)
    usable = [(x, case) for x, case in labelled if x.reply.strip() and not x.shortened]
    if not usable:
        raise scenario.error(
            f"no whole reply to a case of the judge `{judge}` has a label.",
            NextStep("label", "Label some with {doing}."),
        )
    files: dict[Path, str] = {}
    outdated = []
    for label, case in usable:
        name = f"{FROM_A_LABEL}{label.digest}.md".replace("/", "")
        places = {each: spec.examples_folder / folder / name for each, folder in _FOLDERS.items()}
        example = places.pop(label.label)
        outdated += [path for other in places.values() for path in (other, *companions(other))]
        if example.exists():  # It may have been edited since.
            continue
        input_file, values_file = companions(example)
        files |= {example: label.reply.replace("\0", "\ufffd"), input_file: label.input}
        values = as_vars({name: x for name, x in case.vars.items() if name in spec.names_used})
        if case.images:
            values[IMAGES] = NewFiles(example).images(case.images)
        if values:
            files[values_file] = toml_lines(values)
    with written(files):
        for path in outdated:
            path.unlink(missing_ok=True)
    good = sum(label.label == "good" for label, _ in usable)
    left_out = len(labelled) - len(usable)
    return WrittenExamples(spec.examples_folder, good, len(usable) - good, left_out)


def _labels_for(scenario: Scenario, judge: str) -> list[tuple[Label, Case]]:
    """The labels on an input that the judge grades, even if they were made under another case."""
    judged = [case for case in scenario.cases if any(x.label == judge for x in case.graders)]
    if any(case.artifact for case in judged):
        raise scenario.error(
            f"the judge `{judge}` grades an `artifact`, and a label keeps only the reply. Copy "
            "its examples from the runs' files."
        )
    arms = list(scenario.arms)
    by_input = {scenario.request(arm, case).prompt: case for case in judged for arm in arms}
    by_name = {case.name: case for case in judged}
    files = {name_within(scenario.root, path) for path in scenario.sources}
    found = []
    for label in notebook.read(scenario.root).labels.values():
        named = by_name.get(label.case) if label.scenario in files else None
        case = named or by_input.get(label.input)
        if case and case.images and not named:
            raise scenario.error(
                f"a label on `{label.case}` keeps only text, so the judge `{judge}` would not know "
                f"its image. Write the examples yourself, each with `{IMAGES}` in its .vars.toml."
            )
        if case and not (case.row and case.row.held_back):
            found.append((label, case))
    return found
