"""What the graders expect of a shown row, written as a reply."""

import json
from collections.abc import Iterator

from workbench.graders.answer import AnswerSpec
from workbench.graders.answer_text import labels_among
from workbench.graders.json_fields import FieldsSpec
from workbench.graders.json_text import NotJson, parse
from workbench.graders.text import TextSpec
from workbench.procedures.improve.proposals.brief import Brief
from workbench.scenario.model import Case
from workbench.scenario.templates.filling import fill_whole
from workbench.scenario.templates.values import NULL, is_null


def expected_reply(brief: Brief, case: Case) -> str | None:
    """A whole reply that is right, if a grader spells one out."""
    for grader in (each for each in case.graders if not each.narrows):
        values = grader.own_values(case.values(brief.arm.settings))
        if isinstance(grader, AnswerSpec):
            return next(iter(grader.accepted(values)), None)
        if isinstance(grader, TextSpec) and (rule := grader.rule_for_the_answer):
            return fill_whole(rule, values).strip()
        if isinstance(grader, FieldsSpec) and (keys := keys_of(grader)):
            cells = (_as_json(fill_whole(grader.fields[key], values)) for key in keys)
            pairs = (f"{_quoted(key)}: {cell}" for key, cell in zip(keys, cells, strict=True))
            return "{" + ", ".join(pairs) + "}"
    return None


def values_wanted(brief: Brief, case: Case) -> Iterator[str]:
    """Each text that a reply must give in order to pass."""
    for grader in case.graders:
        values = grader.own_values(case.values(brief.arm.settings))
        if isinstance(grader, AnswerSpec):
            yield from grader.accepted(values)
        elif expected := grader.expected(values):
            yield expected
        yield from grader.expected_fields(values).values()
        if isinstance(grader, TextSpec):
            yield from (fill_whole(rule, values) for rule in grader.contains)


def labels_shown(brief: Brief) -> list[str]:
    """The labels that the shown rows of a dataset choose among, if their answers are labels."""
    replies = (expected_reply(brief, case) for case in brief.cases if case.in_dataset)
    return labels_among([each for each in replies if each and not each.startswith("{")])


def keys_of(grader: FieldsSpec) -> list[str]:
    """The keys of the JSON object that it expects, or none if one is a path into it."""
    is_flat = not grader.field and not any(set(name) & set(".[") for name in grader.fields)
    return list(grader.fields) if is_flat else []


def _as_json(cell: str) -> str:
    if is_null(cell) or not cell.strip():
        return NULL
    try:
        parse(cell)
    except NotJson:
        return _quoted(cell.strip())
    return cell.strip()  # As it is written, since 4.10 would come back as 4.1.


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
