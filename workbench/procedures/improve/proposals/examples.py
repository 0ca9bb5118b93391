"""Proposes solved examples from the shown rows: their expected values, or replies that passed."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from workbench.common.text import count
from workbench.procedures.improve.proposals.answers import expected_reply, labels_shown
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import ArmChange, Candidate
from workbench.procedures.improve.proposals.prompts import (
    as_literal,
    prompts_of,
    template_turns,
    with_a_template,
    with_turns,
)
from workbench.scenario.model import Case
from workbench.scenario.runner_table import runner_class
from workbench.wire.model import Turn

_USUAL, _FOR_EACH_LABEL, MOST = 4, 2, 12
MOST_CHARS = 6000  # Of all the examples together, which every later run pays for.
_ROWS_PER_EXAMPLE = 3  # The other rows must be enough to screen them on.


@dataclass(frozen=True)
class _Solved:
    case: Case
    input: str
    reply: str
    label: str | None

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.input.lower()))

    @property
    def size(self) -> int:
        return len(self.input) + len(self.reply)


def propose(brief: Brief) -> Iterator[Candidate]:
    # A case of one input is confirmed on that same input, so only a dataset's rows are quoted.
    quoted = brief.leader.quotes if brief.leader else ()
    rows = [x for x in brief.cases if x.in_dataset and not x.images and x.name not in quoted]
    shuffle = random.Random(f"{brief.seed} {len(brief.tried)}").shuffle
    if as_turns := _takes_turns(templated := with_a_template(brief)):
        brief = templated
    labels = labels_shown(brief)
    usual = _FOR_EACH_LABEL * len(labels) or _USUAL
    expected = {case.name: expected_reply(brief, case) for case in rows}
    passed = {x.case.name: x.reply.strip() for x in brief.runs if x.outcome == "pass" and not x.cut}
    failed = {run.case.name: expected.get(run.case.name) for run in brief.failures}
    most = min(MOST, len(rows) // _ROWS_PER_EXAMPLE)
    second = ("more examples", "solved {}") if most > usual else ("other examples", "other {}")
    # Which examples help is partly luck, so each candidate draws its own.
    draws: list[tuple[str, str, Mapping[str, str | None], int]] = [
        ("examples", "solved {}", expected, usual),
        (*second, expected, usual * 3 // 2),
        ("its own good replies", "{} of its own good replies", passed, usual),
        ("examples of failures", "solved {} of what it got wrong", failed, usual),
    ]
    for name, what, replies, size in draws:
        shuffle(rows)
        wanted = min(size, most)
        solved = [
            _Solved(
                case,
                brief.request(case).prompt if as_turns else _input_of(case),
                reply,
                expected[case.name] if labels else None,
            )
            for case in rows
            if (reply := replies.get(case.name))
        ]
        chosen = _varied([each for each in solved if each.input.strip()], wanted)
        if chosen and (change := (_as_turns if as_turns else _as_text)(brief, chosen)):
            number, _, noun = count(len(chosen), "example").partition(" ")
            number += " more" * bool(quoted)
            claim = f"Showing {number} {what.format(noun)} helps"
            # A copy of a quoted row is given away too.
            inputs = {_input_of(each.case) for each in chosen}
            quotes = tuple(case.name for case in brief.cases if _input_of(case) in inputs)
            yield Candidate(name, claim, change, quotes)


def _input_of(case: Case) -> str:
    return "\n".join(case.row.input) if case.row else ""


def _varied(solved: Sequence[_Solved], wanted: int) -> list[_Solved]:
    """Picks examples that differ: each has the rarest label so far, then the most new words."""
    chosen: list[_Solved] = []
    labels: Counter[str | None] = Counter()
    seen: set[str] = set()
    room = MOST_CHARS

    def likeness(each: _Solved) -> tuple[int, bool, float]:
        repeats_the_last = bool(chosen) and each.label == chosen[-1].label
        return labels[each.label], repeats_the_last, len(each.words & seen) / (len(each.words) or 1)

    while len(chosen) < wanted and (solved := [x for x in solved if x.size <= room]):
        chosen.append(best := min(solved, key=likeness))
        labels[best.label] += 1
        seen |= best.words
        room -= best.size
        solved = [each for each in solved if each.input != best.input]
    return chosen


def _takes_turns(brief: Brief) -> bool:
    """Whether examples can go before the input as turns, with no conversation to break into."""
    settings, turns = brief.arm.settings, template_turns(brief)
    runner = runner_class(settings.runner)
    # A program is offered turns too, but may well read only the prompt.
    is_a_chat_model = runner.replays_turns and runner.can_judge
    if not (is_a_chat_model and turns and turns[-1]["role"] == "user"):
        return False
    earlier = [turn for turn in turns[:-1] if turn["role"] != "system"]
    names = [name for turn in earlier for name in brief.arm.templates.names_in(turn["content"])]
    is_about_the_row = any(x.turns or x.vars.keys() & names for x in brief.cases)
    return not is_about_the_row and all(turn["role"] == "assistant" for turn in earlier[-1:])


def _as_turns(brief: Brief, chosen: Sequence[_Solved]) -> ArmChange:
    *earlier, last = template_turns(brief)
    for each in chosen:
        asked: Turn = {"role": "user", "content": as_literal(each.input)}
        earlier += [asked, {"role": "assistant", "content": as_literal(each.reply)}]
    return with_turns(brief.change, [*earlier, last])


def _as_text(brief: Brief, chosen: Sequence[_Solved]) -> ArmChange | None:
    examples = (f"Input: {each.input}\nReply: {each.reply}" for each in chosen)
    prompts = prompts_of(brief)
    return prompts[0].adding("\n\n".join(["Examples:", *examples])) if prompts else None
