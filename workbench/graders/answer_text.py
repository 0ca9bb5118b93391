"""Reads the one answer that a reply gives.

The expected answer decides only what to look for: a number, a letter, a label or other text. It
never decides between two things that were found. These rules do, in order:

1. What the reply denies is set aside: `not 5`, `B is wrong`, `more than 5`. So is a term of a sum.
2. Alternatives are never one answer: `A or B`, `5-6`, or B with option C's words.
3. A stated answer wins: `the answer is`, `Answer:`. A final one, such as `####`, wins over those.
4. Otherwise asides are left out, unless they correct the answer. Then an answer alone at the start
   wins: `B. Rome is…`, `Queue: billing`.
5. Under 3 and 4, a second answer leaves no clear one: another statement, a list, `Actually, …`, or
   working that ends in another number.
6. Otherwise a letter or label must be the only one named, leaving out what follows `because`. One
   that is named in a refusal, or in a sentence that was cut short, is no answer. Nor is a label
   inside another word (`self-service`), or inside a phrase that is only copied from the question.
7. Otherwise a number comes from the last sentence that has one. Among several, it is the only bold
   one, or the result (after `=` or `is`), or else the only one that is not in the question.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from workbench.graders.normal_form import caseless, plain_spelling
from workbench.graders.numbers import as_number, is_near, numbers_in
from workbench.graders.written_values import as_amount, same_value
from workbench.scenario.templates.values import NULL, is_null, items_of
from workbench.wire.model import Turn

_PAIRS = (("yes", "no"), ("true", "false"))
_MOST_LABELS = 100
_FEW_LABELS = 10
_LABEL_WORDS = 5
# How far before and after an answer its context is read, which keeps the time linear.
_NEAR = 120

_BOXED = re.compile(
    r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}|<answer>([^<]*)</answer>|^#### (.+)\s*\Z", re.M
)
_WORKED_SOLUTION = re.compile(r"^#### (.+)\s*\Z", re.MULTILINE)
_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_DECORATION = re.compile(
    r"""\*\*+|__+|[`"“”«»]|\\[()\[\]!,]|\\(?=[$%])|\\text\b|(?<=\d)\{(?=,\})|(?<=\{,)\}|<<[^<>\n]*>>"""
    r"|(?<![\w)])[*_'‘](?=\S)|(?<=\S)[*_'’](?![\w($.]|\s\d)|(?<=\S)[*_'’](?=\.(?!\d))"
)
_STEP = re.compile(r"\bstep \d+[:.]?", re.I)
_LIST_ITEM = re.compile(r"^ ?\d{1,2}[.)] ", re.M)
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|\Z)|\n")
_REASON = re.compile(r"(?<=[\w,)]) because\b(?:[^.!?\n]|\.\d)*", re.I)
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
# A note, an offer of more help, or a remark in brackets after a number.
_ASIDE = re.compile(
    r"(?:^\W{0,3}(?:please )?note that\b|\b(?:note|n\.?b\.?|p\.?s\.?):).*"
    r"|(?:^|(?<=[^\w,;:] ))(?:(?:want|would you|do you|shall i|should i|can i|need|any)\b"
    r"(?:[^.!?\n]|\.\d){0,200}\?"
    r"|(?:let me know|feel free|if you(?:'d)? (?:want|need|like|would))\b.*)"
    r"|(?<=\d)%?(?: [a-z]+){0,3} (?P<remark>\([a-z≈~][^()\n]*\))",
    re.I | re.M,
)
_NO_ASIDE = re.compile(
    r"=|\b(?:or|actually|wait|maybe|perhaps|sorry|correct\w*|wrong|mistake|instead|should be"
    r"|answer|total)\b",
    re.I,
)
_EXPLANATION = re.compile(r"\n\s*(?:explanation|reason(?:ing)?|working|why):", re.I)
_CIRCUMSTANCE = re.compile(r"\b(?:after|for|from|in|of|over|with|the|all) \Z", re.I)
_GOES_ON = re.compile(r"[ a-z]{0,20}(?:, (?:and|before|which we)| then|, then)\b")

_STATES = (
    r"(?:\b(?:the|my|final|correct|right|best) answer\b[^.!?:\n]{0,60}?\b(?:is|be)\b:?"
    r"|\banswer ?[:=]|\b(?:correct|right|best) (?:option|choice)(?: is\b:?|:))"
)
_FILLER = r"(?:[\s(\[{$]|\b(?:an?|the|option|letter|about|approximately|therefore|indeed)\b)*"
_STATED = re.compile(rf"{_STATES}{_FILLER}\Z", re.I)
_STATED_TEXT = re.compile(rf"{_STATES}\s*(.+)", re.I)
_STATED_AFTER = re.compile(r"\)? is (?:correct\b|the (?:correct |right |best )?answer\b)", re.I)
_SECOND_THOUGHT = re.compile(
    r"(?:[.!?;\n,]) ?(?:or|actually|wait|maybe|perhaps|sorry|correction|no,)[^\w][^.!?\n]*\Z", re.I
)
_OPENS = re.compile(r"[\W_]*(?:(?:option|[\w ]{1,20}:)\W*)?", re.I)
_STANDS_ALONE = re.compile(r" ?(?:[.,:;!)\]\n]|[-–—] |\Z)")
_DENIED = re.compile(
    r"(?:\bnot|n't|\bcannot|\bnever|\bneither|\bnor|\bnon|\bthan|\binstead of)"
    r"(?:[ (-]+(?:an?|the|about|be|is|it|it's|this|think|really|related|equal|to|for|option)\b)*"
    r"[ (-]*\Z",
    re.I,
)
_DENIED_AFTER = re.compile(r"\)? (?:is|was|would be) (?:wrong|incorrect|not\b)|\)? isn't", re.I)
_JOINS = re.compile(
    r"[^.!?\n]{0,20}\bor\b[^.!?\n]{0,20}|\)?(?:,? ?(?:and|&|to|/|,) ?|[-–])\(?", re.I
)
_OR_BEFORE = re.compile(r"\bor \Z")
_DECLINES = re.compile(
    r"\bI(?: (?:don't|do not) (?:have|know)| (?:can't|cannot) (?!be\b)"
    r"|(?:'m| am) (?:unable|not able))"
)
# What makes a label's word mean something else, as in `no spam`, `pre-payment` and `bug-free`.
_ALTERS = re.compile(r"(?:\b(?:no|without) |[^\W\d]-)\Z", re.I)
_ALTERS_AFTER = re.compile(r"-(?:free|less)\b", re.I)
# A word that describes the next one, unlike those with which a label is introduced.
_DESCRIBES = re.compile(
    r"\b(?!(?:an?|the|is|are|it's|as|about|to|for|of|in|under|with|answer|category|label) \Z)"
    r"(?<!')[\w']+ \Z",
    re.I,
)

_SIGN = (
    r"(?:[+*×÷^/]|\\times|\\div|\\cdot| [-−–x] |\b(?:plus|minus|times|(?:divided|multiplied) by)\b)"
)
_SIGN_BEFORE = re.compile(rf"[\w)%] ?{_SIGN}[ (]*\Z")
_SIGN_AFTER = re.compile(rf"\)? ?(?:{_SIGN}[ ($]*\.?\d|[-−]\d[^=\n]*=|[²³])")
_RESULT = re.compile(
    rf"(?:[=≈]|\b(?:is|are|be|equals?(?: to)?|get|gives(?: us)?)\b:?){_FILLER}\Z", re.I
)

_LETTER = re.compile(
    r"(?<![\w'°-])(?!A (?!is\b|or\b|and\b|because\b)[a-z]|I(?:'| (?!is\b|or\b)[a-z]))"
    r"(?:[A-J]|[a-j](?=\)|\.?\Z))(?![\w'+#]|\.\w|-\w\w)"
)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-J])[.):] +(.+?)(?=,? +\(?[A-J][.):] |$)", re.M)
_OWN_OPTION = re.compile(r"[.):]? ?\(?")


@dataclass(frozen=True)
class Marked:
    right: bool
    read: str | None  # None if the reply gives no single answer.


@dataclass(frozen=True)
class _Mention:
    """A place where the reply names an answer, or several at once, as in `A or B`."""

    start: int
    end: int
    values: frozenset[Fraction | str]
    written: str


def mark(
    reply: str,
    accepted: Sequence[str],
    *,
    question: str = "",
    labels: Sequence[str] = (),
    tolerance: float = 0,
    day_first: bool | None = None,
    cut: bool = False,
) -> Marked:
    """Whether the reply's answer is one of those accepted, and what that answer is."""
    text, question = _undecorated(reply), _undecorated(question)
    marks, bold = [], _bold_numbers(reply)
    for expected in accepted:
        if plain_text(expected) == plain_text(reply):
            return Marked(True, expected)
        bare = _undecorated(expected).removesuffix(".")
        if (number := as_number(bare)) is not None:
            read = _number_given(text, question, cut, bold)
            right = any(is_near(Fraction(x), number, tolerance) for x in _values(read))
        elif letter := re.fullmatch(r"\(?([A-Ja-j])\)?", bare):
            read = _choice_given(text, _letters(text, question), cut)
            right = letter[1].upper() in _values(read)
        elif known := _labels_beside(expected, labels):
            read = _choice_given(text, _labels_meant(text, known, question), cut)
            right = any(plain_text(str(x)) == plain_text(expected) for x in _values(read))
        else:
            read = _text_given(text)
            right = plain_text(expected) in _values(read)
        marks.append(Marked(right, read.written if read else None))
        if right:
            break
        # The file may write an amount or a date in its own way, such as `7,03 €`.
        if number is None:
            is_amount = as_amount(bare) is not None
            read = _number_given(text, question, cut, bold) if is_amount else _text_given(text)
        if read and "percent" not in text and same_value(bare, read.written, tolerance, day_first):
            marks.append(Marked(True, read.written))
    return max(marks, key=lambda each: (each.right, each.read is not None))


def plain_text(text: str) -> str:
    """The same for texts that differ in case, spacing, emphasis, quotes and a last full stop."""
    return " ".join(caseless(_undecorated(text)).split()).removesuffix(".") or text.strip()


def accepted_in(value: str) -> list[str]:
    """The answers that a value accepts: itself, its items, or what a worked solution ends in."""
    if is_null(value):
        return [NULL, "none"]
    if solution := _WORKED_SOLUTION.search(value):
        return [solution[1].strip()]
    items = items_of(value)
    return [each.strip() for each in ([value] if items is None else items) if each.strip()]


def labels_of(rows: Iterable[list[str]]) -> list[str]:
    """The labels that a file's rows choose among, given the answers that each row accepts."""
    return labels_among([accepted[0] for accepted in rows if len(accepted) == 1])


def question_in(turns: Sequence[Turn]) -> str:
    return next((str(x["content"]) for x in reversed(turns) if x["role"] == "user"), "")


def labels_among(answers: Sequence[str]) -> list[str]:
    """The labels of a column of expected answers. It has none unless they are short and recur."""
    distinct = set(answers)
    needed = len(distinct) + 1 if len(distinct) <= _FEW_LABELS else 2 * len(distinct)
    if len(answers) < needed or not 2 <= len(distinct) <= _MOST_LABELS:
        return []
    if any(len(each.split()) > _LABEL_WORDS for each in distinct):
        return []
    return sorted(each for each in distinct if as_number(each) is None)


def _undecorated(text: str) -> str:
    text = _FRACTION.sub(r"\1/\2", plain_spelling(text))
    text = _BOXED.sub(lambda x: f"\nFinal answer: {x[1] or x[2] or x[3] or ''}\n", text)
    return re.sub(r"[^\S\n]+", " ", _DECORATION.sub("", text)).strip()


def _values(mention: _Mention | None) -> frozenset[Fraction | str]:
    return mention.values if mention else frozenset()


def _only(mentions: Sequence[_Mention]) -> _Mention | None:
    """The answer that they all name, if they name just one."""
    values = {value for each in mentions for value in each.values}
    return mentions[-1] if len(values) == 1 else None


def _before(text: str, mention: _Mention) -> str:
    return text[max(mention.start - _NEAR, 0) : mention.start]


def _asserted(text: str, mentions: Iterable[_Mention]) -> list[_Mention]:
    """The mentions that the reply does not deny, with alternatives made into one mention."""
    kept: list[_Mention] = []
    denied_at: dict[frozenset[Fraction | str], int] = {}
    for each in mentions:
        if _DENIED.search(_before(text, each)) or _DENIED_AFTER.match(text, each.end):
            denied_at[each.values] = each.start
        elif kept and _JOINS.fullmatch(text, kept[-1].end, each.start):
            # Two values are enough to make it unclear.
            values = kept[-1].values if len(kept[-1].values) > 1 else kept[-1].values | each.values
            kept[-1] = replace(kept[-1], end=each.end, values=values)
        else:
            kept.append(each)
    return [each for each in kept if each.start > denied_at.get(each.values, -1)]


def _stated(text: str, mentions: Sequence[_Mention]) -> list[_Mention]:
    """Those that the reply calls its answer, and its second thoughts. A final answer wins."""
    stated: list[_Mention] = []
    final: list[_Mention] = []
    for each in mentions:
        before = _before(text, each)
        says = _STATED.search(before)
        if says and "final" in before[max(says.start() - 6, 0) :].lower():
            final.append(each)
        elif says or _STATED_AFTER.match(text, each.end):
            stated.append(each)
        elif _SECOND_THOUGHT.search(before) and (final or stated):
            (final or stated).append(each)
    return final or stated


def _opens(text: str, mention: _Mention) -> bool:
    """Whether the reply starts with it, alone or after a heading such as `Queue:`."""
    starts = _OPENS.fullmatch(text, 0, mention.start)
    return bool(starts and _STANDS_ALONE.match(text, mention.end))


def _without_reasons(text: str, mentions: list[_Mention]) -> list[_Mention]:
    """Leaves out what follows `because`, unless that leaves nothing."""
    blanked = _REASON.sub(lambda found: " " * len(found[0]), text)
    return [each for each in mentions if blanked[each.start] != " "] or mentions


def _asides_blanked(text: str) -> str:
    """The text with spaces for its asides. One that could change the answer is no aside."""

    def blank(found: re.Match[str]) -> str:
        aside = found["remark"] or found[0]
        return found[0] if _NO_ASIDE.search(aside) else found[0].replace(aside, " " * len(aside))

    return _ASIDE.sub(blank, text)


def _without_asides(text: str, mentions: list[_Mention]) -> list[_Mention]:
    """Leaves out what notes, offers and remarks name, unless that leaves nothing."""
    blanked = _asides_blanked(text)
    return [each for each in mentions if blanked[each.start] != " "] or mentions


def _text_given(text: str) -> _Mention | None:
    mentions = [
        _Mention(*x.span(1), frozenset([plain_text(x[1])]), x[1].removesuffix("."))
        for x in _STATED_TEXT.finditer(text)
    ]
    said = _asides_blanked(text)
    if (explained := _EXPLANATION.search(said)) and not _NO_ASIDE.search(said, explained.end()):
        said = said[: explained.start()]
    said = said.strip() or text
    whole = _Mention(0, len(text), frozenset([plain_text(said)]), said)
    return _only(_stated(text, mentions) or [whole])


def _choice_given(text: str, found: list[_Mention], cut: bool) -> _Mention | None:
    mentions = _asserted(text, found)
    if stated := _stated(text, mentions):
        return _only(stated)
    mentions = _without_asides(text, mentions)
    if mentions and _opens(text, mentions[0]):
        return _only([mentions[0], *(x for x in mentions[1:] if _is_a_rival(text, x))])
    if not (named := _only(_without_reasons(text, mentions))) or _DECLINES.search(text):
        return None
    if _OR_BEFORE.search(_before(text, named)) or text.startswith(" or ", named.end):
        return None  # The alternative is none of the labels, as in "brown or green".
    in_first_sentence = not _SENTENCE_END.search(text, 0, mentions[0].start)
    is_unfinished = cut and not _SENTENCE_END.search(text, mentions[0].end)
    return None if is_unfinished and not in_first_sentence else named


def _is_a_rival(text: str, mention: _Mention) -> bool:
    """Whether it is offered as an answer too: as a second thought, or as an item of a list."""
    before = _before(text, mention)
    is_item = re.search(r"(?:[\n.:;]\W*|\()\Z", before) or text.startswith(")", mention.end)
    stands_alone = is_item and _STANDS_ALONE.match(text, mention.end)
    return bool(stands_alone or _SECOND_THOUGHT.search(before))


def _labels_beside(expected: str, labels: Sequence[str]) -> tuple[str, ...]:
    """All the labels that a reply may choose from. None if the expected answer is no label."""
    pair = next((pair for pair in _PAIRS if plain_text(expected) in pair), ())
    return (expected, *labels, *pair) if labels or pair else ()


@lru_cache(maxsize=256)
def _label_pattern(labels: tuple[str, ...]) -> tuple[re.Pattern[str], list[str]]:
    """A pattern with a group for each label, and the labels in that order: the longest first."""
    spelt = {plain_text(each): each for each in reversed(labels)}
    ordered = sorted(spelt, key=len, reverse=True)

    def pattern(label: str) -> str:
        if label == "no":  # Not as in "no doubt".
            return r"no(?![ -](?!or\b|and\b|because\b)\w)"
        words = "[ _-]?".join(map(re.escape, re.split("[ _-]", label)))
        has_twin = label.removesuffix("s") in spelt and label.removesuffix("s") + "s" in spelt
        return words if len(label) < 5 or has_twin else words.removesuffix("s") + "s?"

    groups = "|".join(f"({pattern(each)})" for each in ordered)
    return re.compile(rf"(?<!\w)(?:{groups})(?!\w)", re.I), [spelt[each] for each in ordered]


def _labels(text: str, labels: tuple[str, ...]) -> Iterator[_Mention]:
    pattern, ordered = _label_pattern(labels)
    for found in pattern.finditer(text):
        label = ordered[(found.lastindex or 1) - 1]
        yield _Mention(*found.span(), frozenset([label]), label)


def _labels_meant(text: str, labels: tuple[str, ...], question: str) -> list[_Mention]:
    """Each label in the reply that is not just a part of some other word or phrase."""
    found = list(_labels(text, labels))
    ends, is_copied = {each.end for each in found}, plain_text(text) in plain_text(question)

    def is_meant(label: _Mention) -> bool:
        if label.start - 1 in ends:  # As in "billing-delivery".
            return True
        before = _before(text, label)
        is_altered = _ALTERS.search(before) or _ALTERS_AFTER.match(text, label.end)
        return not (is_altered or (is_copied and _DESCRIBES.search(before)))

    return list(filter(is_meant, found))


def _letters(text: str, question: str) -> list[_Mention]:
    """Each letter in the reply, and each option's own words, as the question lists them."""
    options = {letter: words.rstrip("?.") for letter, words in _OPTION.findall(question)}
    letter_of = {
        words: letter
        for letter, words in options.items()
        if len(options) > 1 and not re.fullmatch("[A-Ja-j]?", words)
    }
    named = [
        replace(each, values=frozenset([letter_of[each.written]]), written=letter_of[each.written])
        for each in (_labels(text, tuple(letter_of)) if letter_of else ())
    ]
    inside = {at for each in named for at in range(each.start, each.end)}
    letters = [
        _Mention(*found.span(), frozenset([found[0].upper()]), found[0].upper())
        for found in _LETTER.finditer(text)
        if found.start() not in inside
    ]
    mentions: list[_Mention] = []
    for each in sorted(letters + named, key=lambda each: each.start):
        # "B. Rome" is one mention, and names two answers if Rome is not B.
        is_words = each.start in inside
        if is_words and mentions and _OWN_OPTION.fullmatch(text, mentions[-1].end, each.start):
            last = mentions.pop()
            mentions.append(replace(last, end=each.end, values=last.values | each.values))
        else:
            mentions.append(each)
    return mentions


def _number_given(text: str, question: str, cut: bool, bold: set[Fraction]) -> _Mention | None:
    text = _STEP.sub("", text)
    if len(_LIST_ITEM.findall(text)) > 1:
        text = _LIST_ITEM.sub("", text)
    mentions = _asserted(text, _numbers(text, cut))
    if stated := _stated(text, mentions):
        return _only(stated)
    mentions = _without_asides(text, mentions)
    sentences = _by_sentence(text, _without_reasons(text, mentions), cut)
    results = [each for each in mentions if _RESULT.search(_before(text, each))]
    asked = {value for _, value in numbers_in(question)}
    closing = _closing(sentences, results, asked)
    if mentions and _opens(text, mentions[0]) and ":" not in text[: mentions[0].end + 1]:
        rivals = [x for x in mentions[1:] if _is_a_rival(text, x)]
        ends = [x for x in closing if x in results and not _is_a_step(text, x)]
        return _only([mentions[0], *rivals, *ends])
    return _emphasised(text, sentences, bold, asked) or _only(closing)


def _is_a_step(text: str, result: _Mention) -> bool:
    """Whether an explanation under the first line only passes through this result."""
    is_explained = _EXPLANATION.search(text, 0, result.start)
    return bool(is_explained and _GOES_ON.match(text, result.end))


def _bold_numbers(reply: str) -> set[Fraction]:
    spans = (_STEP.sub("", _undecorated(each)) for each in _BOLD.findall(reply))
    return {value for each in spans for _, value in numbers_in(each)}


def _emphasised(
    text: str, sentences: list[list[_Mention]], bold: set[Fraction], asked: set[Fraction]
) -> _Mention | None:
    """The only bold number, unless it restates the question or the reply goes on to another."""
    if len(bold) != 1:
        return None
    for sentence in reversed(sentences):
        if own := [each for each in sentence if each.values == bold]:
            later = sentence[sentence.index(own[-1]) + 1 :]
            goes_on = any(_RESULT.search(_before(text, x)) or _is_a_rival(text, x) for x in later)
            restates = bold <= asked and _CIRCUMSTANCE.search(_before(text, own[-1]))
            return None if goes_on or restates else own[-1]
        if any(not x.values <= asked or _RESULT.search(_before(text, x)) for x in sentence):
            break
    return None


def _numbers(text: str, cut: bool) -> Iterator[_Mention]:
    """Each number that could be an answer: not a term of a sum, and not one that was cut."""
    for found, value in numbers_in(text):
        mention = _Mention(*found.span(), frozenset([value]), found[0])
        is_division = "/" in found[0] and value.denominator == 1
        is_term = _SIGN_BEFORE.search(_before(text, mention)) or _SIGN_AFTER.match(
            text, mention.end, mention.end + _NEAR
        )
        if not (is_division or is_term or (cut and mention.end == len(text))):
            yield mention


def _by_sentence(text: str, mentions: list[_Mention], cut: bool) -> list[list[_Mention]]:
    """The mentions of each sentence that has some. An unfinished one counts only if alone."""
    sentences: list[list[_Mention]] = []
    for each in mentions:
        if sentences and not _SENTENCE_END.search(text, sentences[-1][-1].end, each.start + 1):
            sentences[-1].append(each)
        else:
            sentences.append([each])
    unfinished = cut and len(sentences) > 1 and not _SENTENCE_END.search(text, mentions[-1].end)
    return sentences[:-1] if unfinished else sentences


def _closing(
    sentences: list[list[_Mention]], results: list[_Mention], asked: set[Fraction]
) -> list[_Mention]:
    """What the working ends in. A sentence that only repeats the question's numbers is skipped."""
    are_results = set(results)
    for sentence in reversed(sentences):
        if own := [each for each in sentence if each in are_results]:
            return own[-1:]
        if _only(sentence):
            return sentence
        if new := [each for each in sentence if not each.values <= asked]:
            # As in "9 × 2 = 18. So she makes $18 from the 9 eggs."
            return [x for x in new if results and x.values == results[-1].values] or new
    return []
