"""Loads a scenario, and refuses every mistake that its files can show."""

import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from workbench.common import limits
from workbench.common.doubts import Doubt
from workbench.common.errors import InputError, suggest
from workbench.common.fingerprints import digest
from workbench.common.places import NOTEBOOK, name_within, root_for
from workbench.common.text import count, read_text, shown
from workbench.evidence.design import BASELINE, ArmName
from workbench.scenario.loading.grid import cells_of
from workbench.scenario.loading.layers import arms_of, cases_of, experiment_of, read_layers
from workbench.scenario.loading.template_checks import check_names_are_bound, with_templates_checked
from workbench.scenario.model import Arm, Case, Cell, Flags, Image, Scenario, join_prompts
from workbench.scenario.rows.cases import (
    cases_from,
    read_for,
    rows_where,
    with_labels,
    with_own_values,
)
from workbench.scenario.rows.images import CaseImages, read_image
from workbench.scenario.rows.reading import Layout, content_of
from workbench.scenario.rows.stored_replies import (
    check_stored,
    input_as_prompt,
    with_stored_replies,
)
from workbench.scenario.schema import CaseSpec, Experiment, TurnSpec
from workbench.scenario.settings import Settings, StoredSettings
from workbench.scenario.templates.values import files_of
from workbench.steps.recording import read_recording
from workbench.steps.replay import Replay
from workbench.wire.model import Turn

# Other tools' formats, by suffix. Each names a function of a file's path and the `Flags`.
_FORMATS = {".json": "workbench.importers.promptdiff.load:load_promptdiff"}
FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?\n---[ \t]*(\n|\Z)", re.DOTALL)


class Sources(dict[Path, str]):
    """Reads files, and remembers a digest of each."""

    def text(self, path: Path) -> str:
        text = read_text(path)
        self[path] = digest(text)
        return text

    def note(self, values: Mapping[str, str]) -> None:
        """Remembers the files that these values came from."""
        for file in files_of(values):
            self.text(file)

    def body(self, path: Path) -> str:
        """A skill or an agent, without its front matter."""
        return FRONT_MATTER.sub("", self.text(path / "SKILL.md" if path.is_dir() else path))

    def image(self, path: Path) -> Image:
        image = read_image(path)
        self[path] = image.digest
        return image


def load_scenario(path: Path, flags: Flags | None = None) -> Scenario:
    """Reads and checks a scenario of any format. Raises InputError."""
    path = Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.
    suffix = flags.format if flags else path.suffix.lower()
    if not flags and path.is_file():
        _refuse_other_tools(path)
    if suffix in _FORMATS and (flags or path.is_file()):
        imported: Scenario = resolve_name(_FORMATS[suffix])(path, flags or Flags())
        return imported
    if flags and not all(map(os.path.exists, flags.stand_ins)):
        raise InputError(
            f"{path.name} ran functions of a Python program, and only that program has them. "
            "Call it again from there."
        )
    if not flags and (not path.is_file() or path.name == NOTEBOOK):
        alike = f"*{suffix}" if suffix in _FORMATS else "*.toml"
        folder = path if path.is_dir() else path.parent
        what = "scenario" if path.exists() else "file"
        beside = sorted(f.name for f in folder.glob(alike) if f.name != NOTEBOOK and f.is_file())
        raise InputError(
            f"{shown(path)} is not a {what}. {suggest(path.name, beside, 'scenarios')}", file=path
        )
    layers = read_layers(path, flags.keys if flags else None)
    sources = Sources({layer.path: layer.digest for layer in layers})
    cells, of_cells = cells_of(layers)
    settings, doubts = arms_of(layers, [cell.settings for cell in cells.values()])
    specs, baseline = cases_of(layers), None
    if cells:  # They are checked in place of the baseline, which may lack what they vary.
        baseline = _arm(settings[BASELINE], specs, sources)
        settings, doubts = {name: cell.settings for name, cell in cells.items()}, of_cells
    root = root_for(path.parent)
    arms = {name: _arm(each, specs, sources) for name, each in settings.items()}
    written = [_case(spec, sources) for spec in specs]
    check_stored(path, settings.values(), specs)
    if lacking := [x for x, case in zip(specs, written, strict=True) if not case.ends_in_an_input]:
        arms = {name: _with_usual_prompt(arm, settings, lacking) for name, arm in arms.items()}
    _check_inputs(path, written, arms)
    doubts += _empty_prompts(settings.values(), written)
    doubts += _unused_templates(written, settings.values())
    doubts += _unused_margins(specs) + _unused_defect_rates(layers[-1].file, specs)
    scenario = Scenario(
        file=path,
        root=root,
        id=layers[-1].file.id or name_within(root, path),
        experiment=experiment_of(layers),
        arms=arms,
        cases=(),
        sources=sources,
        doubts=tuple(doubts),
        # Tables are not merged here, so that no key or price follows it to another model.
        improve=next((x.file.improve for x in layers[::-1] if x.file.improve), None),
    )
    datasets = {spec.name for spec in specs if spec.dataset}
    _refuse_repeats(scenario, [spec.name for spec in specs if spec.name in datasets])
    # The rows of files that share a name get one verdict together, so they must ask the same.
    pairs = list(zip(specs, written, strict=True))
    asked = {(case.name, case.kind, case.metric) for spec, case in pairs if spec.rows_file}
    _refuse_repeats(scenario, sorted(name for name, _, _ in asked))
    cases: list[Case] = []
    for spec, case in pairs:
        cases += _with_rows(scenario, case, spec, sources, baseline)
    scenario = replace(scenario, cases=tuple(cases))
    check_cases(scenario)
    if len(cells) * len(cases) > limits.CELL_ROWS:
        raise scenario.error(
            f"{len(cells)} cells on {len(cases):,} rows make more than {limits.CELL_ROWS:,} runs. "
            "Take values out of [grid], or choose fewer rows with `where`."
        )
    check_names_are_bound(scenario)
    scenario = with_templates_checked(with_stored_replies(scenario))
    if not baseline:
        return scenario
    grid = {name: Cell(x.values, x.keys, scenario.arms[name]) for name, x in cells.items()}
    baseline = _with_usual_prompt(baseline, settings, lacking) if lacking else baseline
    scenario = replace(scenario, arms={BASELINE: baseline}, grid=grid)
    with suppress(InputError):  # Perhaps only the cells say where the replies are.
        scenario = with_stored_replies(scenario)
    return scenario


def _refuse_other_tools(path: Path) -> None:
    if path.name.startswith("promptfooconfig.") and path.suffix != ".toml":
        raise InputError(
            f"{shown(path)} is promptfoo's configuration, which Workbench does not read. Start "
            "with `workbench init`, and give it your prompt and your tests as a CSV or .xlsx file.",
            file=path,
        )
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(
            f"{shown(path)} is YAML, but a scenario is TOML. `workbench init` writes one for you.",
            file=path,
        )


def _arm(settings: Settings, cases: list[CaseSpec], sources: Sources) -> Arm:
    settings = settings.with_its_code()
    if any(case.artifact for case in cases):
        settings = settings.for_artifacts()
    parts = [text for text in map(sources.text, settings.system) if text.strip()]
    if not settings.installs_skills:
        parts += [sources.body(path) for path in settings.skills]
    sources.note(settings.vars)
    template = sources.text(settings.template) if settings.template else None
    return Arm(settings, join_prompts(parts), template)


def _with_usual_prompt(arm: Arm, arms: Mapping[ArmName, Settings], cases: list[CaseSpec]) -> Arm:
    """Spares these cases a prompt, if the arm's runner needs none."""
    if isinstance(arm.settings, StoredSettings) and arm.template is None:
        return replace(arm, usual_prompt=input_as_prompt(arms.values(), cases))
    return replace(arm, usual_prompt=arm.settings.usual_prompt)


def _empty_prompts(arms: Collection[Settings], cases: list[Case]) -> list[Doubt]:
    files = [path for arm in arms for path in (*arm.system, arm.template)]
    files += [case.prompt_file for case in cases]
    empty = [path for path in dict.fromkeys(files) if path and not read_text(path).strip()]
    return [
        Doubt("empty_prompt", f"{shown(path)} is empty, so it adds nothing to the prompt.")
        for path in empty
    ]


def _case(spec: CaseSpec, sources: Sources) -> Case:
    sources.note(spec.vars)
    return Case(
        name=spec.name,
        kind=spec.kind,
        prompt=sources.text(spec.prompt_file) if spec.prompt_file else spec.prompt,
        graders=tuple(spec.graders),
        vars=spec.vars,
        turns=tuple(_turn(turn, sources) for turn in spec.turns),
        artifact=spec.artifact,
        overrides={"fixture": spec.fixture} if spec.fixture else {},
        prompt_file=spec.prompt_file,
        turn_files={n: x.content_file for n, x in enumerate(spec.turns) if x.content_file},
        wants_refusal=spec.wants_refusal,
        in_dataset=spec.dataset is not None,
        min_effect=spec.min_effect,
        max_drop=spec.max_drop,
        defect_rate=spec.defect_rate,
        min_pass=spec.min_pass,
        metric=spec.metric,
        kind_given="kind" in spec.model_fields_set,
        follow_ups=tuple(spec.follow_ups),
        replay=_replay(spec, sources),
        hold_back=spec.hold_back,
        cluster=spec.cluster,
    )


def _replay(spec: CaseSpec, sources: Sources) -> Replay | None:
    if not (spec.recording and spec.live_from):
        return None
    steps = read_recording(sources.text(spec.recording), spec.recording)
    if spec.live_from > len(steps) + 1:
        raise InputError(
            f"{shown(spec.recording)} has {count(len(steps), 'step')}, but the case `{spec.name}` "
            f"says `live_from = {spec.live_from}`. Lower that to {len(steps) + 1} or less.",
            file=spec.recording,
        )
    return Replay(steps, spec.live_from, spec.recording)


def _with_rows(
    scenario: Scenario, case: Case, spec: CaseSpec, sources: Sources, baseline: Arm | None
) -> list[Case]:
    """The case itself, or a case for each row of its file. A grid gives its `baseline` too."""
    arms, file = list(scenario.arms.values()), spec.rows_file
    if baseline:  # Its wording decides which rows are held back, as it does without the grid.
        template = baseline.template or arms[0].template
        arms.insert(0, replace(arms[0], system=baseline.system, template=template))
    images = CaseImages(spec.images, sources.image, file)
    with scenario.blaming(case):
        if not file:
            return [with_own_values(case, arms, images, scenario.file.parent)]
        layout = Layout(spec.sheet, spec.rows_key, spec.columns)
        content = content_of(file, layout)
        sources[file] = digest(content)
        rows = read_for(file, content, layout, case, arms, images, spec.where)
        return rows_where(file, with_labels(cases_from(file, rows, case, arms, images)), spec.where)


def _turn(spec: TurnSpec, sources: Sources) -> Turn:
    content = sources.text(spec.content_file) if spec.content_file else spec.content
    turn: Turn = {"role": spec.role, "content": content}
    if spec.tool_calls:
        # An empty `extra` is left out, so that a case without one keeps its digest.
        turn["tool_calls"] = [
            call.model_dump(exclude=None if call.extra else {"extra"}) for call in spec.tool_calls
        ]
    if spec.extra:
        turn["extra"] = spec.extra
    if spec.tool_call_id:
        turn["tool_call_id"] = spec.tool_call_id
    return turn


def check_cases(scenario: Scenario) -> None:
    if not scenario.cases:
        raise scenario.error("there are no cases. Add a [[case]] with a name, prompt and graders.")
    if len(scenario.inputs_of) > limits.CASES:
        raise scenario.error(f"there are more than {limits.CASES:,} cases. Split the scenario.")
    _refuse_repeats(scenario, [case.name for case in scenario.cases])
    # The rows of a file share their overrides.
    for overrides in {id(case.overrides): case.overrides for case in scenario.cases}.values():
        for arm in scenario.arms.values():
            fixture = overrides.get("fixture", arm.settings.fixture)
            if fixture and scenario.root.is_relative_to(fixture):
                raise scenario.error(
                    f"the fixture {shown(fixture)} holds the investigation itself, which every run "
                    "would then see. Move the fixture's files to a folder of their own."
                )


def _refuse_repeats(scenario: Scenario, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise scenario.error(f"{times} cases are named `{name}`. Give each its own name.")


def _check_inputs(path: Path, cases: list[Case], arms: Mapping[ArmName, Arm]) -> None:
    without = [name for name, arm in arms.items() if arm.template is None and not arm.usual_prompt]
    for case in cases:
        if without and not case.ends_in_an_input:
            whom = "the arms" if len(without) == len(arms) else f"the {without[0]} arm"
            raise InputError(
                f'{shown(path)}: `case "{case.name}"`: has no input. Add `prompt` or '
                f"`prompt_file`, or give {whom} a `template`.",
                file=path,
            )


def _unused_templates(cases: list[Case], arms: Collection[Settings]) -> list[Doubt]:
    if not all(case.ends_in_an_input for case in cases):
        return []
    files = dict.fromkeys(arm.template for arm in arms if arm.template)
    return [
        Doubt(
            "unused_key",
            f"No case uses the `template` {shown(file)}, because each has a prompt of its own.",
        )
        for file in files
    ]


def _unused_defect_rates(experiment: Experiment, cases: list[CaseSpec]) -> list[Doubt]:
    why = "`defect_rate` is only for a target or regression case with no `metric`, so"
    doubts = [
        Doubt("unused_key", f"{why} `{case.name}` does not use it.", case=case.name)
        for case in cases
        if case.defect_rate and (case.kind == "compare" or case.metric)
    ]
    if experiment.defect_rate and all(case.kind != "target" or case.metric for case in cases):
        why = 'The scenario\'s `defect_rate` is only for cases with kind = "target" and no `metric`'
        doubts.append(Doubt("unused_key", f"{why}, so no case here uses it."))
    return doubts


def _unused_margins(cases: list[CaseSpec]) -> list[Doubt]:
    doubts = []
    for case in cases:
        used, other = "min_effect", "max_drop"
        if case.kind == "regression":
            used, other = other, used
        if getattr(case, other) and not getattr(case, used):
            # The gate takes every case for a regression case.
            exception = ", except in the gate" if other == "max_drop" else ""
            doubts.append(
                Doubt(
                    "unused_key",
                    f"`{case.name}` is a {case.kind} case, so it uses `{used}` and not its "
                    f"`{other}`{exception}.",
                    case=case.name,
                )
            )
    return doubts
