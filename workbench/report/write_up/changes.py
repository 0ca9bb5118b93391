"""A change to an arm, in words for a reader who has not seen its files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from workbench.common.text import count, one_line
from workbench.procedures.arm_table import is_a_price
from workbench.scenario.difference import Line, of_prompts

_PROMPTS, _MODELS = ("system", "template"), ("model", "gateway.model")
_EDITS, _QUOTED_CHARS = 3, 70


@dataclass(frozen=True)
class ChangeInWords:
    old: Mapping[str, str]  # Each arm's settings. The old ones are empty if they are not known.
    new: Mapping[str, str]
    difference: Sequence[Line] = ()
    prompt: str = "a changed prompt"  # What the title calls the new one.

    @property
    def model(self) -> str:
        return _model(self.new)

    @property
    def title(self) -> str:
        """Such as "mid in place of big, with a changed prompt". It can follow "Ship"."""
        old, new = _model(self.old), self.model
        parts = [self.prompt] * any(self._edits())
        if settings := self._settings():
            parts.append("changed settings" if len(settings) > 1 else settings[0][0])
        changed = " and ".join(parts)
        if old and new and old != new:
            return f"{new} in place of {old}" + f", with {changed}" * bool(changed)
        return " with ".join(filter(None, [new, changed or "the change"]))

    @property
    def told(self) -> str:
        """Each setting that changes, and the first edits to the prompt."""
        old, new = _model(self.old), self.model
        said = [f"The model goes from {old} to {new}."] * bool(old and new and old != new)
        said += [f"It has {now}, in place of {then}." for now, then in self._settings()]
        if edits := list(self._edits()):
            if more := edits[_EDITS:]:
                edits[_EDITS:] = [f"and {count(len(more), 'more line')}"]
            said.append(f"In the prompt: {'; '.join(edits)}.")
        return " ".join(said)

    def _settings(self) -> list[tuple[str, str]]:
        """Each changed setting with its new value, and its old value. Prices are left out."""
        keys = (x for x in {**self.old, **self.new} if x not in (*_PROMPTS, *_MODELS))
        return [
            (f"{key} {_value(self.new, key)}", _value(self.old, key))
            for key in keys
            if self.old and self.old.get(key) != self.new.get(key) and not is_a_price(key)
        ]

    def _edits(self) -> Iterator[str]:
        for is_changed, group in groupby(of_prompts(self.difference), _is_changed):
            lines = list(group) if is_changed else []
            old, new = (
                [
                    f"“{one_line(x[2:], _QUOTED_CHARS)}”"
                    for x, its in lines
                    if its == tone and x[2:].strip()
                ]
                for tone in ("removed", "added")
            )
            for was, now in zip_longest(old, new):
                if was and now:
                    yield f"{was} becomes {now}"
                else:
                    yield f"{now} is added" if now else f"{was} is removed"


def _is_changed(line: Line) -> bool:
    return line[1] in ("added", "removed")


def _model(settings: Mapping[str, str]) -> str:
    return one_line(next((settings[key] for key in _MODELS if key in settings), ""), 40)


def _value(settings: Mapping[str, str], key: str) -> str:
    return one_line(settings.get(key, "unset"), 40)
