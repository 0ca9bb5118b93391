"""Loads a scenario, and refuses every mistake that its files can show."""

import mimetypes
import os
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name

from workbench.common import limits
from workbench.common.errors import InputError, suggest
from workbench.common.places import NOTEBOOK, name_within, root_for
from workbench.common.text import read_bytes, read_text, shown
from workbench.scenario.cases_file import cases_from
from workbench.scenario.format_table import FORMAT_OF_FLAGS, FORMATS
from workbench.scenario.layers import arms_of, experiment_of, read_layers
from workbench.scenario.model import PLACEHOLDER, Arm, Case, Flags, Image, Scenario, Turn, digest
from workbench.scenario.rows import refuse_other_formats
from workbench.scenario.schema import CaseSpec, TurnSpec
from workbench.scenario.settings import Settings

_FRONT_MATTER = re.compile(r"\A---[ \t]*\n.*?\n---[ \t]*(\n|\Z)", re.DOTALL)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


class Sources(dict[Path, str]):
    """Reads files, and remembers a digest of each."""

    def text(self, path: Path) -> str:
        text = read_text(path)
        self[path] = digest(text)
        return text

    def body(self, path: Path) -> str:
        """A skill or an agent, without its front matter."""
        return _FRONT_MATTER.sub("", self.text(path / "SKILL.md" if path.is_dir() else path))

    def image(self, path: Path) -> Image:
        media_type = "image/webp" if path.suffix == ".webp" else mimetypes.guess_type(path)[0]
        if media_type not in _IMAGE_TYPES:
            raise InputError(f"{shown(path)} is not a PNG, JPEG, GIF or WebP image. Convert it.")
        image = Image(path, media_type, read_bytes(path))
        self[path] = digest(image.data)
        return image


def load_scenario(path: Path, flags: Flags | None = None) -> Scenario:
    """Reads and checks a scenario of any format. Raises InputError."""
    path = Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.
    suffix = FORMAT_OF_FLAGS if flags else path.suffix.lower()
    if suffix in FORMATS and (flags or path.is_file()):
        imported: Scenario = resolve_name(FORMATS[suffix])(path, flags or Flags())
        return imported
    if not path.is_file() or path.name == NOTEBOOK:
        alike = f"*{suffix}" if suffix in FORMATS else "*.toml"
        folder = path if path.is_dir() else path.parent
        what = "scenario" if path.exists() else "file"
        beside = sorted(f.name for f in folder.glob(alike) if f.name != NOTEBOOK and f.is_file())
        raise InputError(
            f"{shown(path)} is not a {what}. {suggest(path.name, beside, 'scenarios')}"
        )
    layers = read_layers(path)
    sources = Sources({layer.path: layer.digest for layer in layers})
    settings, warnings = arms_of(layers)
    specs = next((x.file.case for x in layers[::-1] if "case" in x.file.model_fields_set), [])
    root = root_for(path.parent)
    arms = {name: _arm(each, specs, sources) for name, each in settings.items()}
    scenario = Scenario(
        file=path,
        root=root,
        id=layers[-1].file.id or name_within(root, path),
        experiment=experiment_of(layers),
        arms=arms,
        cases=tuple(case for spec in specs for case in _cases(spec, sources, arms.values())),
        sources=sources,
        warnings=(*warnings, *_empty_prompts(settings.values())),
    )
    check_cases(scenario)
    check_names_are_bound(scenario)
    return scenario


def join_prompts(parts: list[str]) -> str:
    return "\n\n".join(part.strip("\n") for part in parts)


def _arm(settings: Settings, cases: list[CaseSpec], sources: Sources) -> Arm:
    if any(case.artifact for case in cases):
        settings = settings.for_artifacts()
    parts = [text for text in map(sources.text, settings.system) if text.strip()]
    if not settings.installs_skills:
        parts += [sources.body(path) for path in settings.skills]
    return Arm(settings, join_prompts(parts))


def _empty_prompts(arms: Collection[Settings]) -> list[str]:
    files = dict.fromkeys(path for arm in arms for path in arm.system)
    empty = [path for path in files if not read_text(path).strip()]
    return [f"{shown(path)} is empty, so it adds nothing to the prompt." for path in empty]


def _cases(spec: CaseSpec, sources: Sources, arms: Collection[Arm]) -> list[Case]:
    case = Case(
        name=spec.name,
        kind=spec.kind,
        prompt=sources.text(spec.prompt_file) if spec.prompt_file else spec.prompt,
        graders=tuple(spec.graders),
        vars=spec.vars,
        turns=tuple(_turn(turn, sources) for turn in spec.turns),
        images=tuple(map(sources.image, spec.images)),
        artifact=spec.artifact,
        overrides={"fixture": spec.fixture} if spec.fixture else {},
    )
    if not spec.cases_file:
        return [case]
    refuse_other_formats(spec.cases_file)
    return cases_from(spec.cases_file, sources.text(spec.cases_file), case, arms)


def _turn(spec: TurnSpec, sources: Sources) -> Turn:
    content = sources.text(spec.content_file) if spec.content_file else spec.content
    turn: Turn = {"role": spec.role, "content": content}
    if spec.tool_calls:
        turn["tool_calls"] = [call.model_dump() for call in spec.tool_calls]
    if spec.tool_call_id:
        turn["tool_call_id"] = spec.tool_call_id
    return turn


def check_cases(scenario: Scenario) -> None:
    if not scenario.cases:
        raise scenario.error("there are no cases. Add a [[case]] with a name, prompt and graders.")
    if len(scenario.cases) > limits.CASES:
        raise scenario.error(f"there are more than {limits.CASES:,} cases. Split the scenario.")
    name, times = Counter(case.name for case in scenario.cases).most_common(1)[0]
    if times > 1:
        raise scenario.error(f"{times} cases are named `{name}`. Give each its own name.")
    for case in scenario.cases:
        for arm in scenario.arms.values():
            fixture = case.overrides.get("fixture", arm.settings.fixture)
            if fixture and scenario.root.is_relative_to(fixture):
                raise scenario.error(
                    f"the fixture {shown(fixture)} holds the investigation itself, which every run "
                    "would then see. Move the fixture's files to a folder of their own."
                )


def check_names_are_bound(scenario: Scenario) -> None:
    for arm in scenario.arms.values():
        in_system = PLACEHOLDER.findall(arm.system)
        for case in scenario.cases:
            texts = [case.prompt or "", *(turn["content"] for turn in case.turns)]
            bound = case.values(arm.settings)
            for name in in_system + [name for text in texts for name in PLACEHOLDER.findall(text)]:
                if name not in bound:
                    where = "the system prompt" if name in in_system else "its prompt"
                    raise scenario.error(
                        f"case `{case.name}` gives no value for {{{{{name}}}}} in {where}. "
                        f"Add it to `vars`. {suggest(name, bound, 'variables')}"
                    )
