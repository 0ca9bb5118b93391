"""Finds the rows and cases that a prompt gives away, by holding their input or their answer."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from workbench.common.errors import InputError
from workbench.common.text import read_text
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.rows.reading import column_name
from workbench.scenario.rows.recurring import Cells, is_long, plain, recurring_questions
from workbench.scenario.templates.filling import literal_parts

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")  # As in a row that was pasted as JSON.
# A shorter cell may be in a prompt by chance, so alone it does not stand for its row.
_TELLING_WORDS = 3
# A part of a row stands for it from this many letters, which is about ten words. Parts are matched
# by phrases of a few words, and a phrase is a row's own if hardly any other input has it.
_LONG_STRETCH, _PHRASE_WORDS, _MOST_SHARING = 40, 5, 3
_PROSE = (".md", ".txt", ".prompt", ".j2", ".jinja")
_ANSWER_COLUMN = re.compile(r"expected|gold|ground_?truth")

_Words = tuple[str, ...]


def pasted_rows(scenario: Scenario, rows: Sequence[Case]) -> list[int]:
    """The numbers of the rows that are pasted into any of the scenario's arms."""
    return rows_pasted_in(scenario.arms.values(), rows)


def rows_pasted_in(arms: Collection[Arm], rows: Sequence[Case]) -> list[int]:
    """The numbers of the rows whose input stands in what an arm sends whatever the row.

    Case, spacing and punctuation are ignored. Of an input with several cells, one is enough if
    it is a question, as when that is pasted without its document or id. So is a long stretch.
    """
    by_arm = [[plain_words(x) for x in _wording(arm, rows[0])] for arm in arms]
    if len(arms) == 2:
        by_arm[1].append(plain_words(_added_to_files(*arms)))
    if not any(map(any, by_arm)):
        return []
    inputs = [case.row.input for case in rows if case.row]
    pasted = _pasted_inputs(inputs, by_arm)
    if any(len(cells) > 1 for cells in inputs):
        expected = [case.row.expected for case in rows if case.row]
        questions = recurring_questions([tuple(map(plain, cells)) for cells in inputs], expected)
        # A question that recurs counts once, unless every row has it: then it is their context.
        asked = [questions.get(number, cells) for number, cells in enumerate(inputs)]
        if questions and len(set(asked)) > 1:
            pasted |= _pasted_inputs(asked, by_arm)
    return sorted(pasted)


def _pasted_inputs(cells_of: Sequence[Cells], by_arm: Sequence[Sequence[_Words]]) -> set[int]:
    """The places of the inputs of which a prompt holds all, or a cell or stretch of their own."""
    texts = [text for its in by_arm for text in its]
    vocabulary, prompts = {word for text in texts for word in text}, _searchable(texts)
    words = {cell: plain_words(cell) for cell in {cell for cells in cells_of for cell in cells}}
    in_prompts = {
        x for x in words.values() if x and vocabulary.issuperset(x) and _searchable([x]) in prompts
    }
    inputs = [tuple(words[cell] for cell in cells if words[cell]) for cells in cells_of]
    distinct = set(inputs)
    pasted = _pasted_in_part(distinct, by_arm)
    rows_with = Counter(x for cells in distinct for x in in_prompts.intersection(cells))
    for cells in distinct if in_prompts else ():
        found = tuple(x for x in cells if x in in_prompts)
        telling = any(len(cell) >= _TELLING_WORDS and rows_with[cell] == 1 for cell in found)
        if telling or (found and found == cells):
            pasted.add(cells)
    return {number for number, cells in enumerate(inputs) if cells in pasted} if pasted else set()


def _searchable(texts: Iterable[_Words]) -> str:
    """The texts in a form in which `in` matches only whole words within one text."""
    return "\n".join(f" {' '.join(text)} " for text in texts)


def is_pasted_by_the_change(scenario: Scenario, case: Case) -> bool:
    """Whether the second arm quotes the input of a case that is no row, and the first does not.

    A rule may well repeat some of the input's words, or all of a short question. So it takes the
    whole of a long input, or else the expected answer with half of the input or a long stretch.
    """
    first, second = scenario.arms.values()
    blank = case.copy_with(prompt="" if case.ends_in_an_input else None, turns=(), vars={})
    before, after = (
        _searchable(map(plain_words, _wording(replace(arm, rewordings={}), blank)))
        for arm in (first, second)
    )
    after += _searchable(filter(None, [plain_words(_added_to_files(first, second))]))
    if gateway := getattr(second.settings, "gateway", None):  # It only rewords what these match.
        tables = gateway.tables.values()
        before += _searchable(plain_words(x.old) for table in tables for x in table.replace)

    def is_new(words: _Words) -> bool:
        return _searchable([words]) in after and _searchable([words]) not in before

    def is_mostly_new(cell: _Words) -> bool:
        quoted = _covered(cell, set(filter(is_new, _phrases(cell))))
        letters = sum(len(cell[at]) for at in quoted)
        return is_new(cell) or 2 * len(quoted) >= len(cell) or letters >= _LONG_STRETCH

    texts = list(filter(plain_words, _own_input(first, case))) if before != after else []
    cells = {plain_words(text): is_long(plain(text)) for text in texts}
    whole = [cell for cell, long in cells.items() if long]
    if sum(len(word) for cell in whole for word in cell) >= _LONG_STRETCH and all(
        map(is_new, whole)
    ):
        return True
    values = case.values(first.settings)
    answers = (x for grader in case.graders for x in grader.accepted(grader.own_values(values)))
    sought = (_searchable([words]) for x in answers if (words := plain_words(x)))
    if not (cells and any(after.count(x) > before.count(x) for x in sought)):
        return False
    return any(is_mostly_new(x) for x, long in cells.items() if long or len(x) >= _TELLING_WORDS)


def _own_input(arm: Arm, case: Case) -> list[str]:
    """What a case asks: its own values, or else its last message. The rest is a template."""
    if values := [case.vars[name] for name in arm.names_used(case) if name in case.vars]:
        return values
    asked = [turn["content"] for turn in case.turns if turn["role"] == "user"]
    return list(literal_parts(case.prompt or (asked[-1] if asked else "")))


def _pasted_in_part(
    inputs: Collection[tuple[_Words, ...]], by_arm: Sequence[Sequence[_Words]]
) -> set[tuple[_Words, ...]]:
    """The inputs of which a prompt holds a long stretch that is their own.

    A row may itself quote the prompt, as a ticket quotes a policy. So a stretch that every arm
    holds counts only if it opens a cell.
    """
    of_arms = [{x for text in texts for x in _phrases(text)} for texts in by_arm]
    in_any, in_all = set.union(*of_arms), set.intersection(*of_arms)
    shared_with_prompts = {
        cells: found
        for cells in inputs
        if (found := {x for cell in cells for x in in_any.intersection(_phrases(cell))})
    }
    inputs_with = Counter(x for found in shared_with_prompts.values() for x in found)
    most = max(min(_MOST_SHARING, len(inputs) // 4), 1)
    own = {phrase for phrase, sharing in inputs_with.items() if sharing <= most}
    common = inputs_with.keys() - own

    def holds_a_stretch(cell: _Words) -> bool:
        stock = _covered(cell, common)
        matched, by_all = _covered(cell, own) - stock, _covered(cell, in_all)
        opening = min(set(range(len(cell))) - stock, default=0)
        runs = (list(x) for has, x in groupby(range(len(cell)), matched.__contains__) if has)
        return any(
            sum(len(cell[at]) for at in run) >= _LONG_STRETCH
            for run in runs
            if run[0] == opening or not by_all.issuperset(run)
        )

    likely = (cells for cells, found in shared_with_prompts.items() if not own.isdisjoint(found))
    return {cells for cells in likely if any(map(holds_a_stretch, cells))}


def _phrases(words: _Words) -> Iterator[_Words]:
    return zip(*(words[start:] for start in range(_PHRASE_WORDS)), strict=False)


def _covered(words: _Words, phrases: Collection[_Words]) -> set[int]:
    """The places of the words that lie within any of these phrases."""
    starts = (start for start, phrase in enumerate(_phrases(words)) if phrase in phrases)
    return {at for start in starts for at in range(start, start + _PHRASE_WORDS)}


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
    reads_all = case.graders_read_all_values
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


def _added_to_files(first: Arm, second: Arm) -> str:
    """The lines that only the second arm's program has in its text files, such as its prompts.

    What both have may be documents that it searches, and code may hold the rows themselves.
    """

    def lines(arm: Arm) -> Iterator[str]:
        for file in (x for x in arm.settings.files if x.suffix.lower() in _PROSE):
            with suppress(InputError):
                yield from read_text(file).splitlines()

    if first.settings.files == second.settings.files:
        return ""
    old = set(lines(first))
    return "\n".join(line for line in lines(second) if line not in old)


def plain_words(text: str) -> _Words:
    folded = _ESCAPE.sub(" ", unicodedata.normalize("NFC", text)).casefold()
    return tuple(_WORD.findall(folded) or folded.split())
