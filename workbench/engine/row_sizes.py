"""Picks, by their sizes, the few rows that can stand for all those of a dataset."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.scenario.model import Arm, Case, Request
from workbench.scenario.templates.filling import PLACEHOLDER

# Rows whose sizes are within this factor of each other are priced alike.
_BAND = 1.02
_as_sent = json.JSONEncoder(ensure_ascii=False).encode


def extremes(arm: Arm, rows: list[Case]) -> list[int]:
    """The first row, and the longest of each form that the arm's requests take."""
    if len(rows) == 1:
        return [0]
    forms, sizes = _forms_and_sizes(arm, rows)
    by_form = defaultdict(list)
    for number, form in enumerate(forms):
        by_form[form].append(number)
    return [0, *(max(numbers, key=sizes.__getitem__) for numbers in by_form.values())]


def size_bands(arm: Arm, inputs: list[list[Case]]) -> dict[int, int]:
    """The longest row of each band of sizes, and the number of rows in its band.

    `inputs` has the rows of each case that shares the runs, since each may have its own judges.
    """
    forms, sizes = _forms_and_sizes(arm, inputs[0])
    judged = [
        _sizes(each, grader.templates)
        for each in inputs
        for grader in each[0].graders
        if grader.asks_model
    ]
    bands = defaultdict(list)
    for number, (form, *own) in enumerate(zip(forms, sizes, *judged, strict=True)):
        bands[form, *(int(math.log(size + 1, _BAND)) for size in own)].append(number)
    return {max(numbers, key=sizes.__getitem__): len(numbers) for numbers in bands.values()}


def _forms_and_sizes(arm: Arm, rows: list[Case]) -> tuple[list[Hashable], list[int]]:
    if arm.settings.templates != "plain":  # Jinja can make anything of a row, so each is rendered.
        measured = [(_form_of(each), _size_of(each)) for each in map(arm.request, rows)]
        return [form for form, _ in measured], [size for _, size in measured]
    chat = arm.chat_name(rows[0])
    forms = [
        _form_of(arm.request(case))
        if chat and looks_like_a_chat(case.vars.get(chat, ""))
        else len(case.images)
        for case in rows
    ]
    return forms, _sizes(rows, arm.texts(rows[0]))


def _form_of(request: Request) -> Hashable:
    """What, besides its size, a request may be priced or refused for."""
    roles = (turn["role"] for turn in request.turns[:2])
    return len(request.images), len(request.turns), bool(request.system), *roles


def _size_of(request: Request) -> int:
    texts = [request.system, *(turn["content"] for turn in request.turns), *request.follow_ups]
    texts += [text for tool in request.settings.tool for text in tool.templates]
    return len(_as_sent("".join(texts)).encode())


def _sizes(rows: list[Case], texts: Iterable[str]) -> list[int]:
    """The bytes that each row's values add to these texts."""
    columns = [
        [len(_as_sent(case.vars.get(name, "")).encode()) for case in rows]
        for text in texts
        for name in PLACEHOLDER.findall(text)
    ]
    return list(map(sum, zip(*columns, strict=True))) if columns else [0] * len(rows)
