"""Proposes a prompt and a grader for a file of rows, which a person can then change."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from string import ascii_lowercase

from workbench.graders.json_text import NotJson, extract, parse
from workbench.investigation.authoring.answers import ANSWER, FIELDS, NO_RULE, CaseAnswers
from workbench.investigation.authoring.columns import Columns, flat
from workbench.scenario.rows.reading import column_name
from workbench.scenario.templates.filling import PLACEHOLDER, braced, names_in

# The usual names of each kind of column, the likeliest first.
_EXPECTED = (
    "expected", "expected_output", "expected_answer", "correct_answer", "ground_truth", "answer",
    "answers.text", "answers", "label", "gold", "target", "ideal", "reference", "category",
    "output",
)  # fmt: skip
_QUESTION = ("question", "query", "instruction", "prompt")
_CONTEXT = (
    "context", "contexts", "passage", "paragraph", "document", "documents", "article", "story",
    "text", "input",
)  # fmt: skip
_OPTIONS = ("choices", "options", "choices.text")
_ROW_LABELS = ("id", "index", "name")
_ASKS_FOR_JSON = re.compile(r'json|\{\s*"', re.IGNORECASE)
_QUOTED = re.compile(r"""["'`“]([^\W\d][\w .-]{0,60})["'`”]""")
# Digits and punctuation take more tokens than prose, and a model may indent and fence its JSON.
_CHARS_PER_TOKEN, _SPARE_TOKENS = 2.5, 10


def offer_case(columns: Columns, system: str) -> CaseAnswers:
    """A prompt with the columns that look like the input, and the grader that suits it."""
    expected = _first_of(_EXPECTED, columns.cells) if len(columns.cells) > 1 else None
    prompt = _prompt(columns, expected, system)
    offered = offer_grader(columns, prompt, system)
    fields = _fields(columns, prompt, system, ())
    if fields and not (columns.chat or _asks_for_json(_wording(columns, prompt, system))):
        keys = ", ".join(f'"{key}"' for key in fields)
        prompt += f"\n\nReply in JSON, with the keys {keys}."
    return CaseAnswers(prompt, offered.rule, offered.text)


def offer_grader(
    columns: Columns, prompt: str, system: str, replies: Iterable[str] = ()
) -> CaseAnswers:
    """`fields` if columns match the keys of stored replies, or those that the prompts ask for.

    Otherwise `answer`, if a column looks like the expected one.
    """
    if fields := _fields(columns, prompt, system, replies):
        listed = (key if column_name(key) == x else f"{key}={x}" for key, x in fields.items())
        return CaseAnswers(prompt, FIELDS, ", ".join(listed))
    free = _not_sent(columns, prompt, system)
    others = [name for name in free if name in columns.names and name not in _ROW_LABELS]
    if column := _first_of(_EXPECTED, free) or (others[0] if len(others) == 1 else None):
        return CaseAnswers(prompt, ANSWER, column)
    return CaseAnswers(prompt, NO_RULE, "")


def _fields(columns: Columns, prompt: str, system: str, replies: Iterable[str]) -> dict[str, str]:
    """The keys that a reply should have, each with the column of its expected value."""
    free = _not_sent(columns, prompt, system)
    plain = [name for name in free if name in columns.names]
    wording = _wording(columns, prompt, system)
    fields = _matched(_keys_of(replies), plain) or _asked_for(wording, plain)
    if not fields and (expected := _first_of(_EXPECTED, free)):  # It may hold a whole JSON object.
        inside = (name for name in columns.inside(expected) if name in plain)
        fields = {name.removeprefix(f"{expected}."): name for name in inside}
    return fields


def _not_sent(columns: Columns, prompt: str, system: str) -> list[str]:
    used = [column_name(name) for name in (*names_in(prompt), *names_in(system), *columns.images)]
    return [name for name in columns.cells if not _overlaps(name, used)]


def _asks_for_json(text: str) -> bool:
    return bool(_ASKS_FOR_JSON.search(text))


def tokens_for_json(columns: Columns, fields: dict[str, str]) -> int:
    """About how many tokens the longest right reply takes. `fields` gives each key's column."""
    longest = {key: max(columns.cells[name], key=len) for key, name in fields.items()}
    return round(len(json.dumps(longest, ensure_ascii=False)) / _CHARS_PER_TOKEN) + _SPARE_TOKENS


def _prompt(columns: Columns, expected: str | None, system: str) -> str:
    if columns.chat:
        return braced(columns.chat)
    taken = [*filter(None, [expected]), *columns.images]
    names = [name for name in columns.cells if not _overlaps(name, taken)]
    plain = [name for name in names if name in columns.names]
    if question := _first_of(_QUESTION, plain):
        return _with_its_context(question, plain, columns.cells.get(expected or "", ()))
    if columns.images:
        return "Here is the image." if system else "What does the image show?"
    if not (inputs := [x for x in plain if x not in _ROW_LABELS] or plain):
        return ""
    longest = max(inputs, key=lambda name: sum(map(len, columns.cells[name])))
    return braced(longest)


def _with_its_context(question: str, names: Sequence[str], answers: Sequence[str]) -> str:
    letters = [x for x in ascii_lowercase if all(y in names for y in ascii_lowercase if y <= x)]
    lines = [f"{x.upper()}. {braced(x)}" for x in letters] if len(letters) > 1 else []
    if options := _first_of(_OPTIONS, names):
        lines.append(f"Options: {braced(options)}")
        # A list's items have no labels, so the model cannot know that it is to give their place.
        if answers and all(re.fullmatch("[0-9A-J]", each) for each in answers):
            first = "A" if min(answers).isalpha() else min("1", *answers)
            lines.append(f"Reply with the option's place in the list, where the first is {first}.")
    asked = "\n".join([braced(question), *lines])
    context = _first_of(_CONTEXT, [name for name in names if name not in (question, options)])
    return f"{braced(context)}\n\n{asked}" if context else asked


def _first_of(usual: Sequence[str], names: Collection[str]) -> str | None:
    """The column with the likeliest name, or else one like `inputs.context` or `gold_label`."""
    exact = (each for each in usual if each in names)
    ending = (x for each in usual for x in names if x.endswith((f".{each}", f"_{each}")))
    return next(exact, None) or next(ending, None)


def _overlaps(name: str, others: Iterable[str]) -> bool:
    """Whether it is one of the others, lies inside one, or holds one."""
    return any(f"{name}.".startswith(f"{x}.") or x.startswith(f"{name}.") for x in others)


def _wording(columns: Columns, prompt: str, system: str) -> str:
    """The text that may ask for JSON. A row can carry its own instructions, as a chat does."""
    used = [x for x in map(column_name, names_in(prompt)) if x in columns.cells]
    own = [cell for name in used if "json" in (cell := columns.cells[name][0]).lower()]
    return "\n".join([PLACEHOLDER.sub("", f"{system}\n{prompt}"), *own]).replace('\\"', '"')


def _asked_for(wording: str, names: Sequence[str]) -> dict[str, str]:
    """The keys that a prompt asks for, each with its column. Those in quotes are the surest."""
    if not _asks_for_json(wording):
        return {}
    return _matched(_QUOTED.findall(wording), names) or _matched(
        re.findall(r"\w+", wording), [name for name in names if name not in _EXPECTED]
    )


def _keys_of(replies: Iterable[str]) -> list[str]:
    keys: dict[str, None] = {}
    for reply in replies:
        with suppress(NotJson):
            if isinstance(found := parse(extract(reply)), dict):
                keys |= {name: None for key, x in found.items() for name, _ in flat(key, x)}
    return list(keys)


def _matched(keys: Iterable[str], names: Sequence[str]) -> dict[str, str]:
    """Each key that a column is named after, with that column. `invoiceDate` is `invoice_date`."""

    def letters(name: str) -> str:
        return column_name(name).replace("_", "")

    spellings: dict[str, str] = {}
    for short in (str, lambda x: re.sub(r"^(expected|gold|true)_|^[^.]*\.", "", x)):
        spellings = {letters(short(name)): name for name in names} | spellings
    found: dict[str, str] = {}
    # In prose a key may also start a sentence, so its spelling in small letters goes first.
    for key in sorted(keys, key=lambda key: key[:1].isupper()):
        if (name := spellings.get(letters(key))) and not re.search("[,=]", key):
            found.setdefault(name, key)
    return {found[name]: name for name in names if name in found}
