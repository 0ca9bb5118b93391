"""Merges two changes to one arm: its prompts line by line, and its settings key by key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from workbench.common.fingerprints import digest
from workbench.common.text_merge import Clash, merged_text
from workbench.scenario.keys.chat import turns_in
from workbench.scenario.keys.fields import plain
from workbench.scenario.model import Arm
from workbench.scenario.writing.arm_keys import Key, Keys, changed_keys, key_as_toml, keys_of

# Lists to which two fixes may each add something.
_ADDED_TO = ("replace", "tool_results", "skills", "tool", "files", "pass_env", "free_params")


@dataclass(frozen=True)
class ArmContent:
    """What an arm sends, whichever files hold it."""

    system: str
    template: str | None
    keys: Keys = field(default_factory=dict)

    @classmethod
    def of(cls, arm: Arm, file: Path) -> Self:
        """With its settings as `file` would spell them."""
        return cls(arm.system, arm.template, keys_of(arm.settings, file))

    @property
    def digest(self) -> str:
        keys = {".".join(key): plain(value) for key, value in self.keys.items()}
        return digest([self.system, self.template, keys])


def merged(base: ArmContent, first: ArmContent, second: ArmContent) -> ArmContent:
    """`base` with both changes. Raises Clash."""
    system = merged_text("the system prompt", base.system, first.system, second.system)
    keys = dict(first.keys)
    theirs = changed_keys(base.keys, second.keys)
    for key in theirs:
        keys[key] = _setting(key, *(each.keys.get(key) for each in (base, first, second)))
    return ArmContent(
        system.strip("\n") if system not in (first.system, second.system) else system,
        _template(base.template, first.template, second.template),
        {key: value for key, value in keys.items() if value is not None},
    )


def _setting(key: Key, base: object, first: object, second: object) -> object:
    if plain(first) in (plain(base), plain(second)):
        return second
    old = base or []
    if key[-1] in _ADDED_TO and isinstance(old, list):
        one, other = (x if isinstance(x, list) else [] for x in (first, second))
        if one[: len(old)] == old == other[: len(old)]:
            return one + [each for each in other if each not in one]
    raise Clash(f"`{'.'.join(key)}`", *([key_as_toml(key, x)] for x in (base, first, second)))


def _template(base: str | None, first: str | None, second: str | None) -> str | None:
    if first in (base, second):
        return second
    if second == base:
        return first
    if base is not None and first is not None and second is not None:
        text = merged_text("the template", base, first, second)
        # Lines from two lists of messages need not make a third.
        if turns_in(text) or not (turns_in(first) or turns_in(second)):
            return text
    raise Clash("the template", *((x or "").splitlines() for x in (base, first, second)))
