"""Finds the rows that a prompt gives away, by holding their input or their expected answer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

from workbench.common.text import read_text
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.rows.reading import column_name

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")  # As in a row that was pasted as JSON.
# A shorter cell may be in a prompt by chance, so alone it does not stand for its row.
_TELLING_WORDS = 3
_ANSWER_COLUMN = re.compile(r"expected|gold|ground_?truth")


def pasted_rows(scenario: Scenario, rows: Sequence[Case]) -> list[int]:
    """The numbers of the rows whose input stands in what an arm sends whatever the row.

    Case, spacing and punctuation are ignored. Of an input with several cells, one is enough if
    no other row has it, as when a question is pasted without its document.
    """
    texts = [_words(x) for arm in scenario.arms.values() for x in _wording(arm, rows[0])]
    vocabulary = {word for text in texts for word in text}
    prompts = "\n".join(f" {' '.join(text)} " for text in texts)
    cells_of = [case.row.input for case in rows if case.row]
    words = {cell: _words(cell) for cell in {cell for cells in cells_of for cell in cells}}
    in_prompts = {
        x
        for x in words.values()
        if x and vocabulary.issuperset(x) and f" {' '.join(x)} " in prompts
    }
    if not in_prompts:
        return []
    inputs = [[words[cell] for cell in cells if words[cell]] for cells in cells_of]
    rows_with = Counter(cell for cells in set(map(tuple, inputs)) for cell in set(cells))
    pasted = []
    for number, cells in enumerate(inputs):
        found = [x for x in cells if x in in_prompts]
        telling = any(len(cell) >= _TELLING_WORDS and rows_with[cell] == 1 for cell in found)
        if telling or (found and found == cells):
            pasted.append(number)
    return pasted


def answer_sent(scenario: Scenario, case: Case) -> str | None:
    """The name of a column that the second arm sends, though it holds the row's expected answer.

    A rule may well look for a part of the input, such as a product's name. So a column counts only
    if it is called what answers are called, or if a rule needs it and only the second arm sends it.
    """
    if not case.row:
        return None
    before, after = (
        {column_name(name): name for name in arm.names_used(case)} for arm in scenario.arms.values()
    )
    needed = {column_name(name) for grader in case.graders for name in grader.names_wanted}
    graded = set(map(column_name, case.names_in_graders))
    reads_all = any(grader.reads_all_values for grader in case.graders)
    sent = [column for column in after if column in case.row.cells]
    for column in sent:
        is_answer = _ANSWER_COLUMN.search(column) and (reads_all or column in graded)
        if len(sent) > 1 and (is_answer or (column in needed and column not in before)):
            return after[column]
    return None


def _wording(arm: Arm, case: Case) -> Iterator[str]:
    """All the text that an arm gives the model on every row."""
    yield from arm.common_texts(case)
    if gateway := getattr(arm.settings, "gateway", None):
        yield from (replacement.result for replacement in gateway.tool_results)
        yield from (each.new for table in gateway.tables.values() for each in table.replace)
    if arm.settings.installs_skills:
        for skill in arm.settings.skills:
            yield from map(read_text, skill.rglob("*.md") if skill.is_dir() else [skill])


def _words(text: str) -> tuple[str, ...]:
    plain = _ESCAPE.sub(" ", unicodedata.normalize("NFC", text)).casefold()
    return tuple(_WORD.findall(plain) or plain.split())
