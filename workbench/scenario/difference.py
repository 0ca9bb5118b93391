"""How two arms differ: in their settings, and line by line in their prompts."""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal

from workbench.scenario.model import Scenario

# A line, and whether it is "added", "removed", a "heading", or "quiet" context.
Line = tuple[str, str]
# How much of a change a text has.
Presence = Literal["all", "some", "none"]
KEPT_CHARS = 500  # Of each line of a difference that the notebook stores.
_TONES = {"+": "added", "-": "removed"}
SETTINGS = "Settings"  # The heading over changed settings.
_CASES_TRIED, _MOST_LINES = 5, 60
_AFTER_THE_ROLE = " │ "


def arm_difference(scenario: Scenario) -> list[Line]:
    if len(scenario.arms) == 1:
        return [("This scenario has one arm, so there is nothing to compare.", "quiet")]
    # Of each case, a row that may be shown. A case with a prompt of its own hides a new template.
    shown = {x.written_name: x for x in reversed(scenario.cases) if not x.held_back}
    pairs = [
        [scenario.request(arm, case).record for arm in scenario.arms]
        for case in list(reversed(shown.values()))[:_CASES_TRIED] or scenario.cases[:1]
    ]
    return request_difference(*next((x for x in pairs if x[0]["turns"] != x[1]["turns"]), pairs[0]))


def request_difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Line]:
    lines: list[Line] = []
    for heading, old, new in zip(
        (SETTINGS, "System prompt", "Input"), _parts(before), _parts(after), strict=True
    ):
        changed = text_difference(old, new)
        if heading == "Input" and len(before["turns"]) != len(after["turns"]):
            was, now = _turns_of(before), _turns_of(after)
            # The inputs are matched with each other, also if an example is that very row.
            changed = _turn_difference(was[:-1], now[:-1]) + _turn_difference(was[-1:], now[-1:])
        if changed:
            lines += [(heading, "heading"), *changed]
    return lines or [("The two arms send the same request.", "quiet")]


def text_difference(before: str, after: str) -> list[Line]:
    difference = difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm="")
    lines: list[Line] = []
    for line in list(difference)[3:]:  # Skips two file names and the first hunk's heading.
        sign, text = line[0], line[1:]
        if sign == "@":
            lines.append(("  …", "quiet"))
        else:
            lines.append((f"{sign} {text}", _TONES.get(sign, "quiet")))
    return lines


def _turn_difference(before: list[str], after: list[str]) -> list[Line]:
    """Whole turns, since the many lines that examples share would match in the wrong place."""
    lines: list[Line] = []
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for kind, start, end, first, last in matcher.get_opcodes():
        sides = [("-", before[start:end]), ("+", after[first:last])]
        for sign, turns in [(" ", before[start:end])] if kind == "equal" else sides:
            said = [line for turn in turns for line in turn.split("\n")]
            lines += [(f"{sign} {line}", _TONES.get(sign, "quiet")) for line in said]
    return lines


def _turns_of(request: Mapping[str, Any]) -> list[str]:
    turns = [(turn["role"], turn["content"]) for turn in request["turns"]]
    turns += [("user", text) for text in request.get("follow_ups", [])]
    further = f"\n{'':<9}{_AFTER_THE_ROLE}"
    return [f"{role:<9}{_AFTER_THE_ROLE}" + text.replace("\n", further) for role, text in turns]


def first_lines(lines: Sequence[Line]) -> list[Line]:
    """As much of a difference as a report or the notebook takes, marked if there is more."""
    more = [("  … and more", "quiet")] if len(lines) > _MOST_LINES else []
    return [*lines[:_MOST_LINES], *more]


def of_prompts(lines: Sequence[Line]) -> Iterator[Line]:
    """A difference without its parts on settings and on scenario files.

    It goes by the headings, since the notebook stores a difference as plain text.
    """
    is_a_prompt = True
    for text, tone in lines:
        if tone == "heading":
            is_a_prompt = text != SETTINGS and PurePath(text).suffix != ".toml"
        if is_a_prompt:
            yield text, tone


def untoned(lines: Iterable[Line]) -> str:
    """The lines as one text, without their tones."""
    return "\n".join(line for line, _ in lines)


def toned(difference: str) -> list[Line]:
    """The lines of a difference that was stored as text."""
    tones = {"+ ": "added", "- ": "removed", "  ": "quiet"}
    return [(line, tones.get(line[:2], "heading")) for line in difference.split("\n") if line]


def added_lines(difference: str) -> list[str]:
    """What a difference that was stored as text adds."""
    added = (line[2:] for line, tone in toned(difference) if tone == "added")
    return [line.rpartition(_AFTER_THE_ROLE)[2].strip() for line in added]


def sections_of(lines: Sequence[Line]) -> dict[str, list[Line]]:
    """The lines under each heading."""
    sections: dict[str, list[Line]] = {}
    heading = ""
    for text, tone in lines:
        if tone == "heading":
            heading = text
        else:
            sections.setdefault(heading, []).append((text, tone))
    return sections


def presence_in(text: str, lines: Sequence[Line], *, whole_lines: bool = False) -> Presence:
    """How much of a stored difference the text has: its added lines, and not its removed ones.

    A line that only has words added to it is still there, unless `whole_lines` must match.
    """
    now = {f"  {line}"[:KEPT_CHARS].strip() for line in text.split("\n")}
    added, removed = _texts(lines, "added"), _texts(lines, "removed")
    # A line that was shortened is also a part of the old line, so only the whole of it counts.
    parts = set() if whole_lines else {x for x in added if not _in_any(x, removed)}
    made = [line in now or (line in parts and line in text) for line in added]
    gone = [line not in now for line in removed - added]
    if not (changes := made or gone):
        return "some"
    return "all" if all(made + gone) else "some" if any(changes) else "none"


def _texts(lines: Sequence[Line], tone: str) -> set[str]:
    return {line[2:].strip() for line, its in lines if its == tone} - {""}


def _in_any(part: str, lines: Iterable[str]) -> bool:
    return any(part in line for line in lines)


def undoes(later: Sequence[Line], earlier: str) -> bool:
    """Whether a difference takes out a line that a stored one added, or puts back one it removed.

    A line that only has words added to it is not taken out.
    """
    before, added = toned(earlier), _texts(later, "added")
    taken_out = _texts(later, "removed") & _texts(before, "added")
    is_lost = any(not _in_any(line, added) for line in taken_out)
    return is_lost or bool(added & (_texts(before, "removed") - _texts(before, "added")))


def _parts(request: Mapping[str, Any]) -> tuple[str, str, str]:
    settings = dict(request["settings"])
    settings |= settings.pop("params", {})
    settings |= {f"gateway.{key}": each for key, each in settings.pop("gateway", {}).items()}
    for tool in settings.pop("tool", []):
        settings |= {f"tool.{tool['name']}.{key}": each for key, each in tool.items()}
    listed = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    turns = [turn["content"] for turn in request["turns"]] + request.get("follow_ups", [])
    return "\n".join(sorted(listed)), request["system"], "\n".join(turns)
