"""Carries the other fixes onto an adopted baseline, so that testing one does not undo it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.common.atomic import written
from workbench.common.errors import InputError
from workbench.common.text import one_line, read_text, saved_like
from workbench.common.text_merge import Clash
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.investigation.adopt.rewrites import Rewrite
from workbench.investigation.authoring.combining import new_prompt, without_skills
from workbench.investigation.hypothesis_status import Standing
from workbench.scenario.loading.layers import read_layers
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Arm, Scenario, join_prompts
from workbench.scenario.writing.arm_keys import (
    SYSTEM,
    TEMPLATE,
    ArmTables,
    Key,
    key_as_toml,
    keys_to_write,
    overrides,
)
from workbench.scenario.writing.arm_merge import ArmContent, merged
from workbench.scenario.writing.editing import Place, edited_text
from workbench.scenario.writing.new_files import NewFiles


@dataclass(frozen=True)
class Carry:
    """What an adoption does to another fix of the same baseline."""

    name: str
    identity: str
    file: Path
    depth: int  # How many files it is made of. One that extends another is carried after it.
    why_not: str = ""  # Empty if it is carried.
    wanted: str = ""  # The digest that its proposed arm is to have.
    is_included: bool = False  # The new baseline has all of its change.
    edits: list[tuple[Place, Any]] = field(default_factory=list)  # Of its [proposed] table.
    new_files: dict[Path, str | bytes | Path] = field(default_factory=dict)

    @property
    def removed(self) -> set[Place]:
        """Its [proposed] table, if that goes."""
        return {place for place, _ in self.edits if place.path == (PROPOSED,)}

    @property
    def settings(self) -> str:
        """What its [proposed] table is given, in words."""
        return ", ".join(key_as_toml(tuple(map(str, x.path[1:])), value) for x, value in self.edits)


def carries(
    winner: Scenario, rewrites: Sequence[Rewrite], standings: Sequence[Standing]
) -> list[Carry]:
    """Plans how each fix that is still of interest is carried over. It writes nothing."""
    found: dict[str, tuple[Scenario, ArmContent]] = {}
    plans: dict[str, Carry] = {}
    for standing, scenario in _rivals(winner, rewrites, standings):
        name = standing.hypothesis.id
        depth = len(read_layers(scenario.file))
        plans[name] = plan = Carry(name, standing.hypothesis.identity, scenario.file, depth)
        base = ArmContent.of(winner.arms[BASELINE], scenario.file)
        won = ArmContent.of(winner.arms[PROPOSED], scenario.file)
        own = ArmContent.of(scenario.arms[PROPOSED], scenario.file)
        try:
            if standing.live:
                raise InputError("it is being tested")
            if ArmContent.of(scenario.arms[BASELINE], scenario.file) != base:
                raise InputError("its baseline is not the same")
            found[name] = scenario, (wanted := merged(base, won, own))
            plans[name] = replace(plan, wanted=wanted.digest, is_included=wanted == won)
        except Clash as clash:
            what = next(filter(str.strip, clash.base), "")
            plans[name] = replace(
                plan, why_not=f"both change {clash.what} (“{one_line(what, 60)}”)"
            )
        except InputError as error:
            plans[name] = replace(plan, why_not=str(error).removesuffix("."))
    edited = {place for each in rewrites for place, _ in each.edits}
    for name in sorted(found, key=lambda name: plans[name].depth):
        plans[name] = _planned(plans[name], *found[name], winner, rewrites, edited)
        edited |= plans[name].removed
    return list(plans.values())


def _rivals(
    winner: Scenario, rewrites: Sequence[Rewrite], standings: Sequence[Standing]
) -> Iterator[tuple[Standing, Scenario]]:
    """The fixes that are neither ruled out nor adopted, and whose baseline is about to change."""
    changed = {each.path for each in rewrites if each.changes_baseline}
    for standing in standings:
        scenario = standing.current.scenario
        if standing.status in ("eliminated", "set_aside") or standing.adopted or not scenario:
            continue
        is_a_fix = PROPOSED in scenario.arms and scenario.is_toml
        if is_a_fix and scenario.file != winner.file:
            layers = (table.file for table in ArmTables(scenario.file, BASELINE).all)
            if changed & {*layers, *scenario.arms[BASELINE].settings.paths}:
                yield standing, scenario


def _planned(
    plan: Carry,
    rival: Scenario,
    wanted: ArmContent,
    winner: Scenario,
    rewrites: Sequence[Rewrite],
    edited: set[Place],
) -> Carry:
    """Gives the rival's [proposed] table whatever would not reach it from the new baseline."""
    tables, arm = ArmTables(rival.file, PROPOSED), rival.arms[PROPOSED]
    own = [table for table in tables.own if table not in edited]
    if plan.is_included and own == [Place(rival.file, (PROPOSED,))]:
        return replace(plan, edits=[(own[0], None)])
    baseline = ArmTables(rival.file, BASELINE)

    def is_pinned(key: Key) -> bool:
        return any(table in own for table in tables.holders(key))

    def follows_the_baseline(key: Key) -> bool:
        # A key under [baseline] does not reach the proposed arm.
        is_hidden = baseline.home_of(key) in baseline.own or any(
            Place(table.file, (*table.path, *key)) in edited for table in baseline.own
        )
        return not (is_pinned(key) or is_hidden)

    now, won = (ArmContent.of(each, rival.file) for each in (arm, winner.arms[PROPOSED]))
    # What it will have if nothing is done: its own keys, and otherwise the new baseline's.
    left = {
        key: (won if follows_the_baseline(key) else now).keys.get(key)
        for key in now.keys | won.keys
        if follows_the_baseline(key) or is_pinned(key) or not _is_lost(key, tables, own)
    }
    differing = keys_to_write({k: x for k, x in left.items() if x is not None}, wanted.keys)
    keys = overrides(differing, wanted.keys, arm.settings)
    keys |= {
        x: None
        for x in differing
        if x not in keys and Place(rival.file, (PROPOSED,)) in tables.holders(x)
    }
    draft, texts = NewFiles(rival.file), {each.path: each.new_text for each in rewrites}
    for key, text in ((SYSTEM, without_skills(wanted.system, arm)), (TEMPLATE, wanted.template)):
        if follows_the_baseline(key):
            is_right = getattr(wanted, key[0]) == getattr(won, key[0])
        else:
            is_kept = is_pinned(key) or not _is_lost(key, tables, own)
            is_right = is_kept and _text_after(arm, key, texts) == text
        if not is_right and text is not None:
            draft.mark = f"-{plan.identity[:4]}"
            keys[key] = new_prompt(draft, key[0], wanted, arm, rival.file.stem)
    edits = [(Place(rival.file, (PROPOSED, *key)), value) for key, value in keys.items()]
    return replace(plan, edits=edits, new_files=draft.planned)


def _is_lost(key: Key, tables: ArmTables, kept: Sequence[Place]) -> bool:
    """Whether a key comes from a [proposed] table that the adoption removes."""
    return any(table in tables.own and table not in kept for table in tables.holders(key))


def _text_after(arm: Arm, key: Key, texts: dict[Path, str]) -> str | None:
    """What an arm's own prompt files will hold, once those in `texts` are written."""
    files = arm.settings.system if key == SYSTEM else filter(None, [arm.settings.template])
    parts = [texts[file] if file in texts else read_text(file) for file in files]
    if key == SYSTEM:
        return join_prompts([part for part in parts if part.strip()])
    return parts[0] if parts else None


def carry_over(plans: Sequence[Carry], undo: ExitStack) -> list[Carry]:
    """Carries out the plans on the new baseline. One that fails leaves its files as they were."""
    done = {x.name: _carried(x, undo) for x in sorted(plans, key=lambda x: x.depth)}
    return [done[plan.name] for plan in plans]


def _carried(plan: Carry, undo: ExitStack) -> Carry:
    if plan.why_not:
        return plan
    try:
        files = {path: text for path, text in plan.new_files.items() if not path.exists()}
        if plan.edits:
            text = edited_text(plan.file, plan.edits)
            files[plan.file] = saved_like(plan.file.read_bytes(), text)
        with ExitStack() as attempt:
            attempt.enter_context(written(files))
            if proposed_digest(load_scenario(plan.file)) != plan.wanted:
                raise InputError("its [proposed] table cannot be given both changes")
            undo.push(attempt.pop_all())
    except (InputError, OSError) as error:
        why = str(getattr(error, "strerror", error)).removesuffix(".")
        return replace(plan, why_not=why, edits=[], new_files={})
    return plan


def left_behind(file: Path) -> str:
    """The digest of a fix that was not carried, which tells whether it has been edited since."""
    try:
        return proposed_digest(load_scenario(file))
    except InputError:
        return ""


def proposed_digest(scenario: Scenario) -> str:
    return ArmContent.of(scenario.tested, scenario.file).digest
