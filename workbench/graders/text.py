"""The text rules: equals, contains, matches and length."""

import asyncio
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Annotated, ClassVar, Self

import regex
from pydantic import BeforeValidator, PrivateAttr, WithJsonSchema, model_validator

from workbench.common import limits
from workbench.common.text import count, one_line, shortened
from workbench.graders.answer_text import accepted_in, labels_of, mark, question_in
from workbench.graders.base import Grader, Output
from workbench.graders.json_text import NotJson, parse
from workbench.graders.normal_form import caseless, normal, normal_json, plain_marks
from workbench.graders.numbers import as_number
from workbench.graders.patterns import PatternRunner
from workbench.scenario.grader_table import SELECTED_BY
from workbench.scenario.graders import GraderSpec
from workbench.scenario.keys import fields
from workbench.scenario.keys.json_paths import same_value
from workbench.scenario.templates.filling import PLACEHOLDER, fill, fill_whole, names_in
from workbench.scenario.templates.values import NULL, Value, data_of, is_null, items_of
from workbench.store.runs import Check

_KEPT_MATCHES = 20
# A text or a pattern, and each of its matches.
_Search = tuple[str, list[str]]
_QUANTIFIER = re.compile(r"[?*+]|\{[\d,]+\}")
_APOSTROPHE = re.compile(r"\w['’]\w")
# A letter or digit of a script that puts spaces around its words.
_IN_A_WORD = (
    r"(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"
    r"[\p{L}\p{N}\p{M}]"
)
_NUMBER_STARTS = (
    rf"(?<!{_IN_A_WORD}|\d[./:]|(?<![\w.])\.|(?<![\w)])[-−][$€£]?)(?!(?<=\d,)\d{{3}}(?!\d))"
)
_NUMBER_ENDS = r"(?!\d|\.0*[1-9]|[/:]\d|,\d{3}(?!\d))"


def _answer(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError("should be one text. To accept any of several, use `answer`")
    if not (text := str(Value.of(value))).strip():
        raise ValueError("should not be empty")
    return text


_Answer = Annotated[
    str, BeforeValidator(_answer), WithJsonSchema({"type": ["string", "number", "boolean"]})
]


class TextSpec(GraderSpec):
    selected_by = SELECTED_BY["text"]
    # It searches as a reader would: for a value as a whole word, and with any kind of apostrophe.
    reads_words: ClassVar[bool] = True

    equals: _Answer | None = None
    contains: fields.Texts = []
    not_contains: fields.Texts = []
    matches: fields.Patterns = []
    not_matches: fields.Patterns = []
    min_length: fields.Whole | None = None
    max_length: fields.Whole | None = None
    at_least: fields.Whole | None = None
    at_most: fields.Whole | None = None
    ignore_case: bool = False
    # Of the column that it expects. They change no grade, so no fingerprint covers them.
    _labels: list[str] = PrivateAttr(default_factory=list)

    @property
    def searched_for(self) -> list[str]:
        return [*self.contains, *self.not_contains, *self.matches, *self.not_matches]

    @property
    def templates(self) -> list[str]:
        return [*super().templates, self.equals or "", *self.searched_for]

    @property
    def columns_needed(self) -> tuple[str, ...]:
        return names_in(self.equals or "")

    @property
    def names_searched_for(self) -> list[str]:
        return [name for rule in self.searched_for for name in names_in(rule)]

    @property
    def names_wanted(self) -> list[str]:
        rules = (self.equals or "", *self.contains, *self.matches)
        return [name for rule in rules for name in names_in(rule)]

    @property
    def rule_for_the_answer(self) -> str | None:
        """Its `equals`, or a `contains` of just one {{name}}, which `answer` could stand in for."""
        if not self.reads_words:
            return None
        if self.equals is None and len(self.contains) == 1 and self.at_least is self.at_most:
            return self.contains[0] if PLACEHOLDER.fullmatch(self.contains[0]) else None
        return self.equals

    def among(self, rows: Iterable[Mapping[str, str]]) -> Self:
        if not (rule := self.rule_for_the_answer):
            return self
        if not (labels := labels_of(accepted_in(fill_whole(rule, each)) for each in rows)):
            return self
        copy = self.model_copy()
        copy._labels = labels
        return copy

    def answer_would_pass(self, output: Output) -> bool:
        """Whether `answer` would pass the reply in place of `rule_for_the_answer`."""
        accepted = accepted_in(fill_whole(self.rule_for_the_answer or "", output.vars))
        # `contains` wants every item of a list, and `answer` only one.
        if not accepted or (self.equals is None and len(accepted) > 1):
            return False
        question = question_in(output.turns)
        return mark(
            output.text, accepted, question=question, labels=self._labels, cut=output.cut
        ).right

    def grades_otherwise_now(self, values: Mapping[str, str]) -> bool:
        texts = (*self.contains, *self.not_contains)
        return self.reads_words and (
            any(name in values for rule in texts for name in names_in(rule))
            or any(_APOSTROPHE.search(fill(rule, values)) for rule in self.templates)
            or bool(self.field and self.equals)
            or super().grades_otherwise_now(values)
        )

    def empty_names(self, values: Mapping[str, str]) -> list[str]:
        lists = [name for name in self.names_searched_for if _has_no_items(values.get(name, ""))]
        return list(dict.fromkeys(super().empty_names(values) + lists))

    def accepted(self, values: Mapping[str, str]) -> list[str]:
        return [fill(text, values) for text in (self.equals, *self.contains) if text]

    def expected(self, values: Mapping[str, str]) -> str | None:
        return None if self.equals is None else fill(self.equals, values).strip()

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        given = self.model_fields_set
        if given & {"at_least", "at_most"} and not (self.contains or self.matches):
            raise ValueError("`at_least` and `at_most` count for `contains` or `matches`. Add one")
        for low, high in (("at_least", "at_most"), ("min_length", "max_length")):
            if {low, high} <= given and getattr(self, low) > getattr(self, high):
                raise ValueError(f"`{low}` is above `{high}`, so nothing can pass. Swap them")
        return self


class TextGrader(Grader):
    settings_model = TextSpec
    spec: TextSpec

    def __init__(self, spec: TextSpec) -> None:
        self.spec = spec
        self._patterns = PatternRunner()

    @property
    def needs_whole_reply(self) -> bool:
        spec = self.spec
        has_ceiling = spec.at_most is not None or spec.max_length is not None
        # More text cannot undo a match, unless its pattern looks at what follows it.
        looks_ahead = any("(?!" in pattern for pattern in spec.matches)
        return bool(spec.not_contains or spec.not_matches or has_ceiling or looks_ahead)

    async def grade(self, output: Output) -> Check:
        check = await self._literally(output)
        if check.only_in_form:
            right = await asyncio.to_thread(self.spec.answer_would_pass, output)
            return replace(check, only_in_form=right)
        return check

    async def _literally(self, output: Output) -> Check:
        check = partial(check_text, self.spec, output.text, output.vars)
        if not (self.spec.matches or self.spec.not_matches):
            return check(None)
        try:
            return await self._patterns.run(check, output.workspace)
        except TimeoutError:
            detail = f"The pattern took over {limits.PATTERN_SECONDS:g} s. Simplify its repeats."
            return Check(self.spec.label, "error", detail)


@dataclass(frozen=True)
class _Fault:
    detail: str
    matched: Sequence[str] = ()


def check_text(
    spec: TextSpec, reply: str, values: Mapping[str, str], seconds: float | None
) -> Check:
    """Applies the rules to a reply. Raises TimeoutError if a pattern takes over `seconds`."""
    text = normal(reply)
    wanted = _searches(spec, spec.contains, spec.matches, text, values, seconds)
    banned = _searches(spec, spec.not_contains, spec.not_matches, text, values, seconds)
    unequal = list(_inequality(spec, reply, values))
    missing = list(_miscounts(spec, wanted))
    faults = [
        *unequal,
        *missing,
        *(_Fault(f"found `{_joined(found)}`", found) for _, found in banned if found),
        *_wrong_length(spec, len(text)),
    ]
    answered = unequal if spec.equals is not None else [] if spec.matches else missing
    matched = list(dict.fromkeys(each for fault in faults for each in fault.matched if each))
    return Check(
        spec.label,
        "fail" if faults else "pass",
        "; ".join(fault.detail for fault in faults),
        matched=[each[:200] for each in matched[:_KEPT_MATCHES]],
        expected=spec.expected(values),
        only_in_form=bool(faults and faults == answered and spec.rule_for_the_answer),
        given=shortened(_as_given(reply), 200) if unequal else spec.expected(values),
    )


def _searches(
    spec: TextSpec,
    texts: list[str],
    patterns: list[str],
    reply: str,
    values: Mapping[str, str],
    seconds: float | None,
) -> list[_Search]:
    """Each rule, with its values filled in, and all that it finds in the reply."""
    # FULLCASE also serves a pattern that starts with (?i).
    flags = regex.FULLCASE | regex.IGNORECASE if spec.ignore_case else regex.FULLCASE

    def find(pattern: str, limit: float | None) -> list[str]:
        def search(pattern: str, text: str) -> list[str]:
            # Keeping the GIL stops other threads from spending this pattern's time.
            matches = regex.finditer(pattern, text, flags, timeout=limit, concurrent=False)
            return [reply[match.start() : match.end()] for match in matches]

        written = normal(pattern), reply
        plain = plain_marks(written[0]), plain_marks(reply)
        # Both are searched, so that a ban on a curly apostrophe itself still finds one.
        if spec.reads_words and plain != written and any(x in plain[0] for x in "' -"):
            return max(search(*written), search(*plain), key=len)
        return search(*written)

    searches = []
    rule_of = {text: rule for rule in texts for text in _filled_texts(rule, values)}
    for text, rule in rule_of.items():
        start, end = _edges(rule, text, values) if spec.reads_words else ("", "")
        found = find(start + regex.escape(normal(text)) + end, None)
        if spec.ignore_case and not found:
            # A few letters change their accents with their case, which `regex` does not follow.
            folded = regex.finditer(start + regex.escape(caseless(text)) + end, caseless(reply))
            found = [text for _ in folded]
        searches.append((text, found))
    filled = dict.fromkeys(each for rule in patterns for each in filled_patterns(rule, values))
    return searches + [(pattern, find(pattern, seconds)) for pattern in filled]


def _edges(rule: str, text: str, values: Mapping[str, str]) -> tuple[str, str]:
    """Patterns to put around a filled rule, so that a value at its edge is found only whole."""
    names = [found for found in PLACEHOLDER.finditer(rule) if found[1] in values]
    start = end = ""
    if names and names[0].start() == 0:
        if text[0].isdecimal():
            start = _NUMBER_STARTS
        elif regex.match(rf"{_IN_A_WORD}|[-−.]\d", text):
            start = f"(?<!{_IN_A_WORD})"
    if names and names[-1].end() == len(rule):
        if text[-1].isdecimal():
            # 4.5 is also in 4.50.
            end = rf"(?=0*{_NUMBER_ENDS})" if re.fullmatch(r"-?\d*\.\d+", text) else _NUMBER_ENDS
        elif regex.match(_IN_A_WORD, text[-1]):
            end = f"(?!{_IN_A_WORD})"
    return start, end


def _as_given(reply: str) -> str:
    return NULL if is_null(reply) else normal(reply).strip()


def _inequality(spec: TextSpec, reply: str, values: Mapping[str, str]) -> Iterator[_Fault]:
    if (expected := spec.expected(values)) is None:
        return
    text, spelling = _as_given(reply), caseless if spec.ignore_case else normal
    one, other = (plain_marks(spelling(each.replace("\r\n", "\n"))) for each in (text, expected))
    if not (one == other or _same_json(one, other, spelling) or _same_scalar(reply, expected)):
        yield _Fault(f"expected `{one_line(expected, 120)}`, not `{one_line(text, 120)}`")


def _same_scalar(field: str, expected: str) -> bool:
    """Whether a JSON field is the expected number or truth value, however that is written."""
    data = data_of(field)
    if isinstance(data, bool):
        return field == expected.lower()  # Spreadsheets write TRUE.
    number = as_number(expected)
    return isinstance(data, int | float) and number is not None and number == as_number(field)


def _same_json(one: str, other: str, spelling: Callable[[str], str]) -> bool:
    """Whether both are the same array or object, however they are spaced and ordered."""
    if not (one.startswith(("[", "{")) and other.startswith(("[", "{"))):
        return False
    try:
        # A character that was written as an escape gets its spelling only once it is parsed.
        return same_value(normal_json(parse(one), spelling), normal_json(parse(other), spelling))
    except (NotJson, RecursionError):
        return False


def _miscounts(spec: TextSpec, wanted: list[_Search]) -> Iterator[_Fault]:
    least, most = spec.at_least, spec.at_most
    if least is None:
        least = 1 if most is None else 0
    for rule, found in wanted:
        times = f"found `{one_line(rule, 60)}` {count(len(found), 'time')}"
        if len(found) < least:
            yield _Fault(f"{times}, not {least}" if found else f"no `{one_line(rule, 60)}`")
        elif most is not None and len(found) > most:
            yield _Fault(f"{times}, more than {most}", found)


def _wrong_length(spec: TextSpec, length: int) -> Iterator[_Fault]:
    if spec.min_length is not None and length < spec.min_length:
        yield _Fault(f"{count(length, 'character')}, fewer than {spec.min_length}")
    if spec.max_length is not None and length > spec.max_length:
        yield _Fault(f"{count(length, 'character')}, more than {spec.max_length}")


def _joined(found: list[str]) -> str:
    return one_line("`, `".join(dict.fromkeys(found)), 120)


def _filled_texts(rule: str, values: Mapping[str, str]) -> list[str]:
    """The rule with its values. If one is a list, there is a rule for each of its items."""
    return [fill(rule, each) for each in _choices(rule, values)]


def filled_patterns(
    rule: str, values: Mapping[str, str], escape: Callable[[str], str] = regex.escape
) -> list[str]:
    """As `_filled_texts`, but for a pattern, in which a value's signs have no special meaning."""

    def filled(chosen: Mapping[str, str]) -> str:
        def literal(found: re.Match[str]) -> str:
            text = escape(normal(chosen.get(found[1], found[0])))
            repeated = _QUANTIFIER.match(rule, found.end())
            return f"(?:{text})" if repeated and found[1] in chosen else text

        return PLACEHOLDER.sub(literal, rule)

    return [filled(each) for each in _choices(rule, values)]


def _has_no_items(value: str) -> bool:
    """Whether the value is a list with nothing in it to search for."""
    items = items_of(value)
    return items is not None and not any(each.strip() for each in items)


def _choices(rule: str, values: Mapping[str, str]) -> Iterator[dict[str, str]]:
    names = [name for name in names_in(rule) if name in values]
    for chosen in product(*(_searched_for(values[name]) for name in names)):
        yield dict(zip(names, chosen, strict=True))


def _searched_for(value: str) -> list[str]:
    """The value, or each of its items, without the white space that files and sheets leave."""
    items = items_of(value)
    return [each.strip() for each in ([value] if items is None else items) if each.strip()]
