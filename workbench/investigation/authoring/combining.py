"""Makes a hypothesis from arms that exist: of several fixes together, or of a grid's cell."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

from workbench.common.errors import InputError, suggest
from workbench.common.text import one_line, parse_toml, read_text, series
from workbench.common.text_merge import Clash
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.authoring.answers import check_runnable
from workbench.notebook import file as notebook
from workbench.notebook.entries import Hypothesis, Notebook
from workbench.scenario.loading.layers import arms_of, read_layers
from workbench.scenario.model import Arm, Cell, Scenario
from workbench.scenario.writing.arm_keys import (
    SYSTEM,
    TEMPLATE,
    as_table,
    changed_keys,
    keys_of,
    keys_to_write,
    overrides,
    prompt_keys,
)
from workbench.scenario.writing.arm_merge import ArmContent, merged
from workbench.scenario.writing.new_files import (
    NewFiles,
    case_file,
    load_within,
)

_LINES_SHOWN = 6


def combine(root: Path, names: Sequence[str], claim: str = "") -> Hypothesis:
    """Adds a hypothesis with the changes of all these, on the cases of the first."""
    book = notebook.read(root)
    parts = {each.id: each for each in map(book.find, names)}
    if len(parts) < 2:
        raise InputError("Name two hypotheses or more to combine, such as H1 H2.")
    scenarios = {name: _with_a_fix(root, each, book) for name, each in parts.items()}
    first_name, first = next(iter(scenarios.items()))
    claim = claim.strip() or claim_for(list(parts))
    draft = _draft_beside(first, claim)
    base = ArmContent.of(first.arms[BASELINE], draft.file)
    for name, each in scenarios.items():
        if ArmContent.of(each.arms[BASELINE], draft.file) != base:
            raise InputError(
                f"{first_name} and {name} change different baselines, so they cannot be combined. "
                "Let both `extend` one file."
            )
    fixes = {name: ArmContent.of(x.arms[PROPOSED], draft.file) for name, x in scenarios.items()}
    whole = _all_of(base, fixes)
    if same := next((name for name, fix in fixes.items() if fix == whole), None):
        raise InputError(f"{same} has all of these changes already, so there is nothing to add.")
    source = next(filter(None, (each.copied_from for each in parts.values())), None)
    original = load_within(root, source) if source else None
    arms = [each.arms[PROPOSED] for each in scenarios.values()]
    return _added(claim, draft, first, whole, arms, original)


def hypothesis_of_cell(scenario: Scenario, name: str, claim: str = "") -> Hypothesis:
    """Adds a hypothesis whose proposed arm is this cell of the scenario's grid."""
    arm = cell_named(scenario, name).arm
    claim = claim.strip() or f"{name} does better"
    draft = _draft_beside(scenario, claim)
    wanted = ArmContent.of(arm, draft.file)
    if wanted == ArmContent.of(scenario.arms[BASELINE], draft.file):
        raise scenario.error(f"`{name}` is its baseline, so there would be nothing to test.")
    return _added(claim, draft, scenario, wanted, [arm])


def cell_named(scenario: Scenario, name: str) -> Cell:
    if not scenario.grid:
        raise scenario.error("it has no [grid], and so no cells.")
    if name not in scenario.grid:
        known = list(scenario.grid)
        raise scenario.error(f"its grid has no cell `{name}`. {suggest(name, known, 'cells')}")
    return scenario.grid[name]


def _clash_in_words(clash: Clash, first: str, second: str) -> str:
    """The lines that two hypotheses both change."""
    lines = [f"{first} and {second} both change {clash.what} here:"]
    for whose, side in (("The baseline", clash.base), (first, clash.first), (second, clash.second)):
        lines.append(f"{whose}:")
        lines += [f"  {one_line(line, 200)}" for line in side[:_LINES_SHOWN] or ["(nothing)"]]
        lines += ["  …"] * (len(side) > _LINES_SHOWN)
    return "\n".join(lines)


def _with_a_fix(root: Path, hypothesis: Hypothesis, book: Notebook) -> Scenario:
    scenario = load_within(root, hypothesis.scenario)
    contents = [ArmContent.of(arm, scenario.file) for arm in scenario.arms.values()]
    if contents[0] == contents[-1]:
        why = "was adopted" if hypothesis.id in book.adoption_of else "proposes no change"
        raise InputError(f"{hypothesis.id} {why}, so it has nothing to add to its baseline.")
    return scenario


def _all_of(base: ArmContent, fixes: Mapping[str, ArmContent]) -> ArmContent:
    """All the fixes together. Each pair is tried first, so that a clash names its two sides."""
    whole, names = base, ("", "")
    try:
        for names in combinations(fixes, 2):
            merged(base, fixes[names[0]], fixes[names[1]])
        for name, fix in fixes.items():
            names = ("The others", name)
            whole = merged(base, whole, fix)
    except Clash as clash:
        raise InputError(
            f"{_clash_in_words(clash, *names)}\nNothing was added. Branch from one of them, and "
            "write the version that you want."
        ) from None
    return whole


def _draft_beside(parent: Scenario, claim: str) -> NewFiles:
    return NewFiles.named_after(claim, case_file(parent).parent, parent.root)


def _added(
    claim: str,
    draft: NewFiles,
    parent: Scenario,
    wanted: ArmContent,
    arms: Sequence[Arm],
    original: Scenario | None = None,
) -> Hypothesis:
    """Writes a file whose proposed arm has `wanted`, with the prompt files of `arms` that fit."""
    layers = read_layers(parent.file)
    # A file that only proposes a change is passed over, so that this one does not depend on it.
    while len(layers) > 1 and _only_proposes(layers[-1].path):
        layers.pop()
    empty = {"extends": str(layers[-1].path), "proposed": {}}
    inherited = arms_of(read_layers(draft.file, empty))[0][PROPOSED]
    differing = keys_to_write(keys_of(inherited, draft.file), wanted.keys)
    runs_it = next((x for x in arms if x.settings.runner != inherited.runner), arms[0])
    keys = overrides(differing, wanted.keys, runs_it.settings)
    for key, text in ((SYSTEM, wanted.system), (TEMPLATE, wanted.template)):
        if same := next((arm for arm in arms if getattr(arm, key[0]) == text), None):
            files = prompt_keys(same.settings, draft.file).get(key)
        else:
            files = new_prompt(draft, key[0], wanted, arms[0], draft.file.stem)
        if files is not None and files != prompt_keys(inherited, draft.file).get(key):
            keys[key] = files
    table = {"extends": draft.path(layers[-1].path), "proposed": as_table(keys)}
    with draft.saved(table) as scenario:
        got = ArmContent.of(scenario.arms[PROPOSED], draft.file)
        if got.digest != wanted.digest:
            what = [".".join(key) for key in changed_keys(got.keys, wanted.keys)] or ["system"]
            raise parent.error(
                f"a [proposed] table on top of it cannot get the right `{what[0]}`, so nothing "
                "was added. Write this hypothesis by hand."
            )
        check_runnable(scenario)
        return notebook.add_hypothesis(claim, scenario, original)


def new_prompt(draft: NewFiles, key: str, wanted: ArmContent, like: Arm, name: str) -> object:
    """Plans a file with the system prompt or the template, and gives the key's value."""
    if key == "system":
        text = without_skills(wanted.system, like)
        return [draft.add("prompts", name, ".md", text + "\n")] if text else []
    suffix = like.settings.template.suffix if like.settings.template else ".md"
    return draft.add("prompts", f"template {name}", suffix, wanted.template or "")


def without_skills(system: str, like: Arm) -> str:
    """A system prompt without the skills that an arm adds to the end of its files."""
    own = "\n\n".join(x for file in like.settings.system if (x := read_text(file).strip("\n")))
    return system.removesuffix(like.system.removeprefix(own)).strip("\n")


def _only_proposes(file: Path) -> bool:
    return parse_toml(read_text(file), file).keys() <= {"format", "id", "extends", "proposed"}


def claim_for(names: Sequence[str]) -> str:
    return f"{series(names)} help together"
