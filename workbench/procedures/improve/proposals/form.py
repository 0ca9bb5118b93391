"""Proposes a line on the answer's form, from the graders and from what sets failures apart."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from workbench.common.text import count, one_line
from workbench.graders.json import JsonSpec
from workbench.graders.json_fields import FieldsSpec
from workbench.graders.numbers import as_number
from workbench.graders.text import TextSpec
from workbench.procedures.improve.proposals.answers import keys_of, labels_shown
from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.procedures.improve.proposals.prompts import prompts_of
from workbench.scenario.graders import GraderSpec
from workbench.scenario.templates.values import NULL

_MOST_BANNED = 12
_LEAST_PASSES = 3  # Fewer say nothing of how long a good reply is.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Instruction(NamedTuple):
    name: str
    claim: str
    text: str


def propose(brief: Brief) -> Iterator[Candidate]:
    prompts = prompts_of(brief)
    for rule in (_labels, _json, _banned, _length) if prompts else ():
        if (line := rule(brief)) and prompts[0].literal(line.text) not in prompts[0].text:
            yield Candidate(line.name, line.claim, prompts[0].adding(line.text))


def _failed_graders(brief: Brief) -> list[GraderSpec]:
    """A grader for each check that failed."""
    return [
        grader
        for run in brief.failures
        for grader in run.case.graders
        if any(x.grader == grader.label and x.outcome == "fail" for x in run.checks)
    ]


def _labels(brief: Brief) -> _Instruction | None:
    if labels := labels_shown(brief):
        return _Instruction(
            "name the labels",
            f"Asking for one of the {len(labels)} labels and nothing else makes more replies pass",
            f"Reply with exactly one of these, and nothing else: {', '.join(labels)}.",
        )
    checks = (check for run in brief.failures for check in run.checks)
    if any(x.only_in_form or (x.expected and x.given is None) for x in checks):
        return _Instruction(
            "answer only",
            "Asking for the answer alone makes more replies pass",
            "Reply with the answer alone, with no explanation and no other words.",
        )
    return None


def _json(brief: Brief) -> _Instruction | None:
    failed = _failed_graders(brief)
    text = "Reply with JSON only, with no other words and no code fence."
    if grader := next((x for x in failed if isinstance(x, FieldsSpec) and keys_of(x)), None):
        keys = ", ".join(f'"{key}"{_form_of(brief, grader, key)}' for key in keys_of(grader))
        text = f"Reply with one JSON object and nothing else. It has exactly these keys: {keys}."
    elif not any(isinstance(x, JsonSpec | FieldsSpec) or x.field for x in failed):
        return None
    return _Instruction("spell out the JSON", "Spelling out the JSON makes more replies pass", text)


def _form_of(brief: Brief, grader: FieldsSpec, key: str) -> str:
    """What a field's expected values have in common, in brackets, if that is anything."""
    cells = [
        grader.expected_fields(grader.own_values(case.values(brief.arm.settings)))[key]
        for case in brief.cases
        if case.in_dataset and grader in case.graders
    ]
    given, forms = [cell for cell in cells if cell != NULL], []
    if given and all(map(_ISO_DATE.fullmatch, given)):
        forms.append("a date as YYYY-MM-DD")
    elif given and all(as_number(cell) is not None for cell in given):
        forms.append("a number")
    if len(given) < len(cells):
        forms.append("null if the input does not give it")
    return f" ({', or '.join(forms)})" if forms else ""


def _banned(brief: Brief) -> _Instruction | None:
    """Bans what tripped a rule that is the same for every row."""
    rules = {
        x.label
        for x in _failed_graders(brief)
        if isinstance(x, TextSpec) and (x.not_contains or x.not_matches) and not x.names_used
    }
    checks = (x for run in brief.failures for x in run.checks if x.outcome == "fail")
    found = Counter(one_line(x, 60).lower() for c in checks if c.grader in rules for x in c.matched)
    if not (phrases := [phrase for phrase, _ in found.most_common(_MOST_BANNED) if phrase]):
        return None
    listed = ", ".join(f'"{phrase}"' for phrase in phrases)
    return _Instruction(
        "ban the words",
        f"Banning {count(len(phrases), 'phrase')} that failed replies used makes more replies pass",
        f"Never write any of these: {listed}.",
    )


def _length(brief: Brief) -> _Instruction | None:
    """A rule's own limit, or else the length that most failures exceed and no pass does."""
    claim = "A limit on the reply's length makes more replies pass"
    for grader in _failed_graders(brief):
        limit = grader.max_length if isinstance(grader, TextSpec) and not grader.narrows else None
        if limit and any(len(run.reply) > limit for run in brief.failures):
            return _Instruction(
                "keep it short", claim, f"Keep your reply under {limit} characters."
            )
    passed = [len(run.reply.split()) for run in brief.runs if run.outcome == "pass"]
    if len(passed) < _LEAST_PASSES or not (words := max(passed)):
        return None
    if 2 * sum(len(run.reply.split()) > words for run in brief.failures) <= len(brief.failures):
        return None
    return _Instruction("keep it short", claim, f"Reply in at most {count(words, 'word')}.")
