"""Finds the rows and cases that a prompt gives away, by holding their input or their answer."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate, groupby
from operator import and_
from typing import NamedTuple

from workbench.common.text import read_text
from workbench.scenario.model import Arm, Case, Scenario
from workbench.scenario.rows.program_text import ProgramText, program_texts
from workbench.scenario.rows.reading import column_name
from workbench.scenario.rows.recurring import (
    GREETING_WORDS,
    Cells,
    is_long,
    plain,
    recurring_questions,
)
from workbench.scenario.templates.filling import literal_parts

_WORD = re.compile(r"\w+")
_ESCAPE = re.compile(r"\\[nrt]")  # As in a row that was pasted as JSON.
# A shorter cell may be in a prompt by chance, so alone it does not stand for its row.
_TELLING_WORDS = 3
# A part of a row stands for it from this many letters, which is about ten words. Parts are matched
# by phrases of a few words, and a phrase is a row's own if hardly any other input has it.
_LONG_STRETCH, _PHRASE_WORDS, _MOST_SHARING = 40, 5, 3
# A rule may name a short question, and a label elsewhere, so there the answer must follow closely.
# That of a long question may come just before it, or after some reasoning.
_CLOSE_WORDS, _REASONING_WORDS = 8, 120
_MOST_SEARCHED = 2 << 20  # Characters of a program's texts. The shortest texts come first.
_ANSWER_COLUMN = re.compile(r"expected|gold|ground_?truth")

_Words = tuple[str, ...]


class _Example(NamedTuple):
    question: list[_Words]  # In one part or more.
    answers: list[_Words]


def pasted_rows(scenario: Scenario, rows: Sequence[Case]) -> list[int]:
    """The numbers of the rows that are pasted into any of the scenario's arms, or its program."""
    programs = [program_texts(scenario, arm) for arm in scenario.arms.values()]
    in_programs = _rows_in_programs(programs, rows) if any(programs) else set()
    return sorted(in_programs.union(rows_pasted_in(scenario.arms.values(), rows)))


def rows_pasted_in(arms: Collection[Arm], rows: Sequence[Case]) -> list[int]:
    """The numbers of the rows whose input stands in what an arm sends whatever the row."""
    return sorted(_rows_in([[plain_words(x) for x in _wording(a, rows[0])] for a in arms], rows))


def _rows_in(by_arm: Sequence[Sequence[_Words]], rows: Sequence[Case]) -> set[int]:
    """The numbers of the rows whose input stands in these texts.

    Case, spacing and punctuation are ignored. Of an input with several cells, one is enough if
    it is a question, as when that is pasted without its document or id. So is a long stretch.
    """
    if not any(map(any, by_arm)):
        return set()
    inputs = [case.row.input for case in rows if case.row]
    expected = [case.row.expected for case in rows if case.row]
    pasted = _pasted_inputs(inputs, expected, by_arm)
    if any(len(cells) > 1 for cells in inputs):
        questions = recurring_questions([tuple(map(plain, cells)) for cells in inputs], expected)
        # A question that recurs counts once, unless every row has it: then it is their context.
        asked = [questions.get(number, cells) for number, cells in enumerate(inputs)]
        if questions and len(set(asked)) > 1:
            pasted |= _pasted_inputs(asked, expected, by_arm)
    return pasted


def _rows_in_programs(programs: list[list[ProgramText]], rows: Sequence[Case]) -> set[int]:
    """The numbers of the rows that are pasted into the arms' programs.

    What only some arms have is searched like a prompt. What all have may be documents to search,
    or a copy of the rows. So there it takes a whole question with its answer, for a few rows.
    """
    examples = [
        _example(case.row.input, case.row.expected) for case in rows if case.row is not None
    ]
    texts = _within_reach({each.text for program in programs for each in program})
    answered = dict(zip(texts, _answered_in(map(plain_words, texts), examples), strict=True))

    def is_most(numbers: Collection[int]) -> bool:
        return 2 * len(numbers) > len(rows)

    def is_a_copy(each: ProgramText) -> bool:
        return each.kind == "stray table" and is_most(_rows_in([[plain_words(each.text)]], rows))

    kept = [[each.text for each in program if not is_a_copy(each)] for program in programs]
    telling = {n for n, each in enumerate(examples) if any(map(_is_telling, each.question))}
    searched = [[answered.get(text, set()) for text in its] for its in kept]
    few = telling & {n for its in searched for found in its if not is_most(found) for n in found}
    pasted = set() if is_most(few) else few
    own = list(map(plain_words, _own_lines(kept)))
    # Code has many words of its own, so a short input counts only with its answer.
    short = [_Example([], []) if n in telling else each for n, each in enumerate(examples)]
    by_arm = list(_answered_in(own, short))
    if _rows_in([own, []], rows):  # Searching each arm is seldom needed.
        for found, words in zip(by_arm, own, strict=True):
            found |= _rows_in([[words], []], rows) & telling
    # What all arms have in other lines was only moved or rewrapped.
    pasted |= set.union(*by_arm) - set.intersection(*by_arm)
    questions = {
        x.question[0] for n, x in enumerate(examples) if n in pasted and len(x.question) == 1
    }
    holds = _Sought(filter(_is_telling, questions)).is_in
    return pasted | {n for n, x in enumerate(examples) if any(map(holds, x.question))}


def rows_sent_with_others(sent: Sequence[tuple[int, str]], rows: Sequence[Case]) -> set[int]:
    """The rows that stand with their answers in what was sent for another, given by its number."""
    values = [case.row for case in rows if case.row]
    examples = [_example(row.input, row.expected) for row in values]
    answered = _answered_in((plain_words(text) for _, text in sent), examples)
    found = set()
    for (number, _), others in zip(sent, answered, strict=True):
        own = _searchable(map(plain_words, values[number].cells.values()))
        for other in others:
            question = list(filter(_is_telling, examples[other].question))
            if not all(_searchable([part]) in own for part in question):
                found.add(other)
    return found


def _own_lines(programs: Sequence[Sequence[str]]) -> list[str]:
    """For each program, the lines of its texts that it has more often than some other has."""
    shared = set.intersection(*map(set, programs))
    lines = [
        [line for text in _within_reach(set(its) - shared) for line in text.splitlines()]
        for its in programs
    ]
    counts = [Counter(its) for its in lines]
    in_all = reduce(and_, counts)
    return [
        "\n".join(line for line in its if count[line] > in_all[line])
        for its, count in zip(lines, counts, strict=True)
    ]


def _within_reach(texts: Iterable[str]) -> list[str]:
    ordered = sorted(texts, key=lambda text: (len(text), text))
    sizes = accumulate(map(len, ordered))
    return [text for text, size in zip(ordered, sizes, strict=True) if size <= _MOST_SEARCHED]


def _example(cells: Iterable[str], answers: Iterable[str]) -> _Example:
    """Its question is without the short cells, such as an id, unless it has no others."""
    parts = list(filter(None, map(plain_words, cells)))
    question = list(filter(_is_telling, parts)) or parts
    return _Example(question, list(filter(None, map(plain_words, answers))))


def _is_telling(cell: _Words) -> bool:
    return len(cell) >= _TELLING_WORDS or is_long(" ".join(cell))


class _Sought:
    """Finds any of many runs of words in one pass over a text."""

    def __init__(self, runs: Iterable[_Words]) -> None:
        self._runs = set(runs)
        self._lengths: dict[_Words, set[int]] = defaultdict(set)  # By their first words.
        for run in self._runs:
            self._lengths[run[:_TELLING_WORDS]].add(len(run))
        self._first = {run[0] for run in self._runs}

    def places_in(self, words: _Words) -> Iterator[tuple[int, _Words]]:
        for at in (at for at, word in enumerate(words) if word in self._first):
            for opening in range(1, _TELLING_WORDS + 1):
                for length in self._lengths.get(words[at : at + opening], ()):
                    if (run := words[at : at + length]) in self._runs:
                        yield at, run

    def is_in(self, words: _Words) -> bool:
        return bool(self._runs) and any(self.places_in(words))


def _answered_in(texts: Iterable[_Words], examples: Sequence[_Example]) -> Iterator[set[int]]:
    """For each text, the places of the examples whose whole question it has, near an answer."""
    having = defaultdict(list)
    for number, example in enumerate(examples):
        for part in example.question if example.answers else ():
            having[part].append(number)
    sought = _Sought(having)
    for words in texts:
        near: dict[_Words, list[_Words]] = defaultdict(list)
        for at, part in sought.places_in(words):
            end = at + len(part)
            if sum(map(len, part)) < _LONG_STRETCH:
                near[part].append(words[end : end + _CLOSE_WORDS])
            else:
                near[part] += (
                    words[max(at - _CLOSE_WORDS, 0) : at],
                    words[end : end + _REASONING_WORDS],
                )
        around = {part: _searchable(its) for part, its in near.items()}
        yield {
            number
            for part, text in around.items()
            for number in having[part]
            if all(x in around for x in examples[number].question)
            and any(_searchable([x[:_PHRASE_WORDS]]) in text for x in examples[number].answers)
        }


def _pasted_inputs(
    cells_of: Sequence[Cells], expected: Sequence[Cells], by_arm: Sequence[Sequence[_Words]]
) -> set[int]:
    """The places of the inputs of which a prompt holds all, or a cell or stretch of their own.

    An input that contains such a one's question is among them.
    """
    texts = [text for its in by_arm for text in its]
    vocabulary, prompts = {word for text in texts for word in text}, _searchable(texts)
    words = {cell: plain_words(cell) for cell in {cell for cells in cells_of for cell in cells}}
    in_prompts = {
        x for x in words.values() if x and vocabulary.issuperset(x) and _searchable([x]) in prompts
    }
    inputs = [tuple(words[cell] for cell in cells if words[cell]) for cells in cells_of]
    distinct = dict(zip(inputs, expected, strict=True))
    pasted = _pasted_in_part(distinct, by_arm)
    rows_with = Counter(x for cells in distinct for x in in_prompts.intersection(cells))
    questions = []
    for cells in distinct if in_prompts else ():
        found = tuple(x for x in cells if x in in_prompts)
        telling = [x for x in found if len(x) >= _TELLING_WORDS and rows_with[x] == 1]
        if telling or (found and found == cells):
            pasted.add(cells)
            questions += telling
    if questions:
        holds = _Sought(questions).is_in
        pasted.update(cells for cells in distinct if any(map(holds, cells)))
    return {number for number, cells in enumerate(inputs) if cells in pasted} if pasted else set()


def _searchable(texts: Iterable[_Words]) -> str:
    """The texts in a form in which `in` matches only whole words within one text."""
    return "\n".join(f" {' '.join(text)} " for text in texts)


def pasted_by_hand(scenario: Scenario) -> Iterator[str]:
    """The names of the cases that are no rows, and that the second of two arms gives away.

    A target that both arms quote can still show a gain. A guard that is an example guards nothing.
    """
    cases = [case for case in scenario.cases if not case.row]
    if len(scenario.arms) != 2 or scenario.grid or not cases:
        return
    first, second = scenario.arms.values()
    programs = [program_texts(scenario, arm) for arm in (first, second)]
    own = list(map(plain_words, _own_lines([[x.text for x in its] for its in programs])))
    code = list(map(plain_words, _within_reach(x.text for x in programs[1] if x.kind == "code")))
    for case in cases:
        blank = case.copy_with(prompt="" if case.ends_in_an_input else None, turns=(), vars={})
        before, after = (
            [*map(plain_words, _wording(replace(arm, rewordings={}), blank)), *filter(None, [its])]
            for arm, its in zip((first, second), own, strict=True)
        )
        if gateway := getattr(second.settings, "gateway", None):  # It rewords what these match.
            before += (plain_words(x.old) for each in gateway.tables.values() for x in each.replace)
        values, asked = case.values(first.settings), _own_input(first, case)
        answers = [x for grader in case.graders for x in grader.accepted(grader.own_values(values))]
        if _is_newly_quoted(asked, answers, _searchable(before), _searchable(after)) or (
            case.kind == "regression" and _is_an_example(_example(asked, answers), after + code)
        ):
            yield case.name


def _is_an_example(case: _Example, texts: Sequence[_Words]) -> bool:
    """Whether a text has a case's input near its answer, perhaps without a lead-in."""
    if not (case.answers and any(map(_is_telling, case.question))):
        return False
    ways = [case]
    if len(case.question) == 1:
        (whole,) = case.question
        ends = (whole[at:] for at in range(1, min(len(whole) // 2, 2 * GREETING_WORDS) + 1))
        ways += [_Example([x], case.answers) for x in ends if sum(map(len, x)) >= _LONG_STRETCH]
    return any(_answered_in(texts, ways))


def _is_newly_quoted(asked: list[str], answers: list[str], before: str, after: str) -> bool:
    """Whether only the second of two `_searchable` texts quotes a case's input.

    A rule may well repeat some of the input's words, or all of a short question. So it takes the
    whole of a long input, or else the expected answer with half of the input or a long stretch.
    """

    def is_new(words: _Words) -> bool:
        return _searchable([words]) in after and _searchable([words]) not in before

    def is_mostly_new(cell: _Words) -> bool:
        quoted = _covered(cell, set(filter(is_new, _phrases(cell))))
        letters = sum(len(cell[at]) for at in quoted)
        return is_new(cell) or 2 * len(quoted) >= len(cell) or letters >= _LONG_STRETCH

    texts = list(filter(plain_words, asked)) if before != after else []
    cells = {plain_words(text): is_long(plain(text)) for text in texts}
    whole = [cell for cell, long in cells.items() if long]
    if sum(len(word) for cell in whole for word in cell) >= _LONG_STRETCH and all(
        map(is_new, whole)
    ):
        return True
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
    inputs: Mapping[tuple[_Words, ...], Cells], by_arm: Sequence[Sequence[_Words]]
) -> set[tuple[_Words, ...]]:
    """The inputs of which a prompt holds a long stretch that is their own.

    Each comes with what it expects. Copies of a question with other greetings count as one owner.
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
    expected_with: dict[_Words, set[Cells]] = defaultdict(set)
    for cells, found in shared_with_prompts.items():
        if shared := found - own:
            long = [cell for cell in cells if len(cell) > _TELLING_WORDS]
            rest = sum(len(cell) - len(_covered(cell, found)) for cell in long)
            is_greeted = len(long) == 1 and rest <= min(2 * GREETING_WORDS, len(long[0]) // 3)
            for phrase in shared:
                expected_with[phrase].add(inputs[cells] if is_greeted else ())
    own.update(
        phrase
        for phrase, (answer, *others) in expected_with.items()
        if any(answer) and not others and inputs_with[phrase] < len(inputs)
    )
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


def plain_words(text: str) -> _Words:
    folded = _ESCAPE.sub(" ", unicodedata.normalize("NFC", text)).casefold()
    return tuple(_WORD.findall(folded) or folded.split())
