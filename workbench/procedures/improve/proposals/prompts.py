"""The texts of the leader that a proposer may edit, and the change that an edit comes to."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from workbench.common.text import well_formed
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.scenario.runner_table import runner_class
from workbench.scenario.templates.filling import braced
from workbench.wire.model import Turn

# Plain templates have no escape, but neither style fills a value in again. So a brace that would
# open a tag is written as a variable.
_BRACE = "left_brace"
_OPENS_A_TAG = re.compile(r"\{(?=[{%#]|\Z)")
TAG = re.compile(r"\{\{[^{}]*\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


@dataclass(frozen=True)
class EditablePrompt:
    name: str  # Such as "the system prompt".
    text: str
    changed_to: Callable[[str], ArmChange]  # The leader's change, with this text for its own.
    is_filled: bool = True  # False for an agent's prompt, in which braces mean nothing.
    ends_in_the_input: bool = False

    def literal(self, text: str, in_place_of: str = "") -> str:
        """The text, spelt so that it is sent as it is. Only tags of `in_place_of` stay tags."""
        if not self.is_filled:
            return well_formed(text)
        left, parts, start = Counter(TAG.findall(in_place_of)), [], 0
        for tag in TAG.finditer(text):
            if left[tag[0]] > 0:
                left[tag[0]] -= 1
                parts += [as_literal(text[start : tag.start()]), tag[0]]
                start = tag.end()
        return "".join([*parts, as_literal(text[start:])])

    def adding(self, words: str) -> ArmChange:
        """With these words as a paragraph: at its end, or else before the input."""
        new = self.literal(words)
        parts = [new, self.text] if self.ends_in_the_input else [self.text.rstrip("\n"), new]
        return self.changed_to("\n\n".join(filter(None, parts)))


def as_literal(text: str) -> str:
    """A row's or a model's text, spelt so that no template reads any of it as a tag."""
    as_a_file_gives_it = re.sub(r"\r\n?", "\n", well_formed(text))
    return _OPENS_A_TAG.sub(braced(_BRACE), as_a_file_gives_it)


def prompts_of(brief: Brief) -> list[EditablePrompt]:
    """What can be edited. The first is the place for a new instruction."""
    arm, settings = brief.arm, brief.arm.settings
    others = list(_template_prompts(brief))
    if not arm.system:
        others[:0] = _agent_prompts(brief)
    # A program that was given no system prompt so far may well not read one.
    is_a_model = runner_class(settings.runner).can_judge
    if "system" not in settings.keys_read() or (others and not (arm.system or is_a_model)):
        return others
    changed_to = partial(_with_system, brief.change)
    return [EditablePrompt("the system prompt", arm.system, changed_to), *others]


def template_turns(brief: Brief) -> tuple[Turn, ...]:
    """The leader's `template` as messages, or none unless it words every shown input."""
    arm = brief.arm
    if arm.template is None or any(arm.worded(case).ends_in_an_input for case in brief.cases):
        return ()
    turns = arm.prompt_turns(brief.cases[0])
    # A row may hold a whole chat, which is sent as turns only while the template is just its name.
    if arm.chat_name(brief.cases[0]) and any(
        brief.request(case).prompt != arm.templates.fill(arm.template, case.values(arm.settings))
        for case in brief.cases
    ):
        return ()
    return turns


def with_a_template(brief: Brief) -> Brief:
    """The same requests, with the case's own prompt as the leader's `template` if it can be.

    Only a template lets one arm send turns that the other does not.
    """
    case, arm = brief.cases[0], brief.arm
    is_taken = arm.template is not None or arm.usual_prompt
    if is_taken or not case.prompt or case.turns or looks_like_a_chat(case.prompt):
        return brief
    change = replace(brief.change, template=case.prompt, rewords=(case.written_name,))
    return replace(brief, leader=replace(brief.leader or Candidate("", "", change), change=change))


def with_turns(change: ArmChange, turns: Sequence[Turn]) -> ArmChange:
    """With a `template` that sends these messages, one to a line."""
    if len(turns) == 1:
        text = turns[0]["content"]
    else:
        lines = ",\n".join(f"  {json.dumps(turn, ensure_ascii=False)}" for turn in turns)
        text = f"[\n{lines}\n]\n"
    return _with_brace(replace(change, template=text), text)


def _with_system(change: ArmChange, text: str) -> ArmChange:
    return _with_brace(replace(change, system=text), text)


def _with_brace(change: ArmChange, text: str) -> ArmChange:
    return replace(change, vars=change.vars | {_BRACE: "{"}) if braced(_BRACE) in text else change


def _template_prompts(brief: Brief) -> Iterator[EditablePrompt]:
    turns = template_turns(brief)

    def changed_to(place: int, text: str) -> ArmChange:
        edited: Turn = {**turns[place], "content": text}
        return with_turns(brief.change, [*turns[:place], edited, *turns[place + 1 :]])

    for place, turn in enumerate(turns):
        is_input = place == len(turns) - 1 and turn["role"] == "user"
        if is_input or turn["role"] == "system":
            name = "the template" if is_input else "the template's system message"
            yield EditablePrompt(name, turn["content"], partial(changed_to, place), True, is_input)


def _agent_prompts(brief: Brief) -> list[EditablePrompt]:
    """Of each prompt that the agent sent, the longest stretch that most of its inputs share."""
    every = list(dict.fromkeys(text for run in brief.runs for text in run.agent_prompts))
    inputs_with = Counter(
        line
        for _, line in {
            (run.case.name, line)
            for run in brief.runs
            for text in run.agent_prompts
            for line in text.split("\n")
        }
    )

    def is_shared(line: str) -> bool:
        return 2 * inputs_with[line] > len(brief.cases)

    def changed_to(old: str, new: str) -> ArmChange:
        replacement = _smallest_replacement(old, new, every)
        return replace(brief.change, replacements=(*brief.change.replacements, replacement))

    stretches = (
        ["\n".join(lines) for shared, lines in groupby(text.split("\n"), is_shared) if shared]
        for text in every
    )
    texts = dict.fromkeys(max(each, key=len, default="").strip("\n") for each in stretches)
    return [
        EditablePrompt("the agent's prompt", text, partial(changed_to, text), is_filled=False)
        for text in texts
        if text.strip()
    ]


def _smallest_replacement(old: str, new: str, prompts: Sequence[str]) -> tuple[str, str]:
    """The lines that differ, with as many around them as it takes to match nowhere else."""
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    start = _lines_alike(before, after)
    end = _lines_alike(before[start:][::-1], after[start:][::-1])
    while True:
        was, now = ("".join(lines[start : len(lines) - end]) for lines in (before, after))
        elsewhere = any(text.count(was) > text.count(old) for text in prompts)
        if (was.strip() and not elsewhere) or not (start or end):
            return was, now
        start, end = (start - 1, end) if start else (start, end - 1)


def _lines_alike(one: Sequence[str], other: Sequence[str]) -> int:
    """How many lines both begin with."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
