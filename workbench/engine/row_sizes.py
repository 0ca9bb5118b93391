"""Picks, by their sizes, the few rows that can stand for all those of a dataset."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

from workbench.scenario.keys.chat import looks_like_a_chat
from workbench.scenario.model import Arm, Case
from workbench.scenario.templates.filling import PLACEHOLDER

# Rows whose sizes are within this factor of each other are priced alike.
_BAND = 1.02
_as_sent = json.JSONEncoder(ensure_ascii=False).encode


def extremes(arm: Arm, rows: list[Case]) -> list[int]:
    """The first row, and the longest of each form that the arm's requests take."""
    if not _size_tells(arm, rows):
        return list(range(len(rows)))
    by_form = defaultdict(list)
    for number, form in enumerate(_forms(arm, rows)):
        by_form[form].append(number)
    sizes = _sizes(rows, arm.texts(rows[0]))
    return [0, *(max(numbers, key=sizes.__getitem__) for numbers in by_form.values())]


def size_bands(arm: Arm, inputs: list[list[Case]]) -> dict[int, int]:
    """The longest row of each band of sizes, and the number of rows in its band.

    `inputs` has the rows of each case that shares the runs, since each may have its own judges.
    """
    rows = inputs[0]
    if not _size_tells(arm, rows):
        return dict.fromkeys(range(len(rows)), 1)
    sizes = _sizes(rows, arm.texts(rows[0]))
    judged = [
        _sizes(each, grader.templates)
        for each in inputs
        for grader in each[0].graders
        if grader.asks_model
    ]
    bands = defaultdict(list)
    for number, (form, *own) in enumerate(zip(_forms(arm, rows), sizes, *judged, strict=True)):
        bands[form, *(int(math.log(size + 1, _BAND)) for size in own)].append(number)
    return {max(numbers, key=sizes.__getitem__): len(numbers) for numbers in bands.values()}


def _size_tells(arm: Arm, rows: list[Case]) -> bool:
    return len(rows) > 1 and arm.settings.templates == "plain"  # Jinja can make anything of a row.


def _forms(arm: Arm, rows: list[Case]) -> list[Hashable]:
    """Each row's number of images and, if it is a chat, how it starts and its number of turns."""
    forms: list[Hashable] = [len(case.images) for case in rows]
    if chat := arm.chat_name(rows[0]):
        for number, case in enumerate(rows):
            if looks_like_a_chat(case.vars.get(chat, "")):
                turns = arm.request(case).turns
                forms[number] = (forms[number], len(turns), *(x["role"] for x in turns[:2]))
    return forms


def _sizes(rows: list[Case], texts: Iterable[str]) -> list[int]:
    """The bytes that each row's values add to these texts."""
    columns = [
        [len(_as_sent(case.vars.get(name, "")).encode()) for case in rows]
        for text in texts
        for name in PLACEHOLDER.findall(text)
    ]
    return list(map(sum, zip(*columns, strict=True))) if columns else [0] * len(rows)
