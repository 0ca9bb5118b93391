"""Finds the thinking that a server left in a reply's text, so that it is not graded."""

import json
import re
from dataclasses import dataclass

# Each opening tag, and the tag that closes it.
_MODEL_TAGS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|START_THINKING|>": "<|END_THINKING|>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
}
# People ask for these in their own formats too. If the prompt names one, it is part of the answer.
_PLAIN_TAGS = {f"<{word}>": f"</{word}>" for word in ("thinking", "thought", "reasoning")}
_QUOTES = ("``", '""', "''", "“”", "‘’", "()", "**")
_SENTENCE_GOES_ON = re.compile(r" +[a-z(]|[.,;:!?)](\s|$)")
_BETWEEN_TWO_MENTIONS = ("and", "or", "/")

# Harmony, the format of gpt-oss, puts each message in a channel. The answer is in `final`.
_HARMONY_START = re.compile(r"\s*(<\|start\|>assistant[^<]*)?<\|channel\|>(analy|commen|final)")
_HARMONY_END = re.compile(r"<\|(?:end|return|call)\|>|(?=<\|start\|>)")
_HARMONY_TO_FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
_TAGS = _MODEL_TAGS | _PLAIN_TAGS
_ANY_TAG = re.compile("|".join(map(re.escape, [*_TAGS, *_TAGS.values(), _HARMONY_TO_FINAL])))
# What is left of it when a server drops the special tokens.
_BARE_HARMONY = re.compile(r"\s*analysis(.*?)assistantfinal(.*)", re.DOTALL)


@dataclass(frozen=True)
class Parts:
    answer: str
    thinking: str = ""
    tool_calls: tuple[tuple[str, str], ...] = ()  # The name and the arguments of each.


def split(text: str, prompt: str = "", cut: bool = False) -> Parts:
    """Separates the thinking at the start of `text` from the answer. A mentioned tag stays."""
    if _HARMONY_START.match(text):
        return _split_harmony(text)
    if found := _BARE_HARMONY.match(text):
        return Parts(found[2], found[1])
    if not _ANY_TAG.search(text):
        return Parts(text)
    tags = _tags_for(prompt)
    return _split_blocks(text, tags, cut) or _split_at_lone_end(text, tags) or Parts(text)


def tag_in(text: str, prompt: str) -> str | None:
    """The first tag in `text` that would mark thinking in a reply to `prompt`."""
    return next((tag for pair in _tags_for(prompt).items() for tag in pair if tag in text), None)


def _tags_for(prompt: str) -> dict[str, str]:
    return _MODEL_TAGS | {tag: end for tag, end in _PLAIN_TAGS.items() if tag not in prompt}


def _split_blocks(text: str, tags: dict[str, str], cut: bool) -> Parts | None:
    """Splits a text that opens with one or more blocks of thinking."""
    opening = re.compile(rf"\s*({'|'.join(map(re.escape, tags))})")
    thoughts, position = [], 0
    while found := opening.match(text, position):
        closing = tags[found[1]]
        end = _first_unquoted(text, closing, found.end())
        if end is None:
            if not cut and _SENTENCE_GOES_ON.match(text, found.end()):
                break
            end = len(text)  # The model never stopped thinking, so there is no answer.
        elif text[found.end() : end].strip() in _BETWEEN_TWO_MENTIONS:
            break
        thoughts.append(text[found.end() : end])
        position = end + len(closing)
    return Parts(text[position:].lstrip(), "".join(thoughts).strip()) if thoughts else None


def _split_at_lone_end(text: str, tags: dict[str, str]) -> Parts | None:
    """For a chat template that writes the opening tag itself, as part of the prompt."""
    for opening, closing in (tags | {"<|channel|>": _HARMONY_TO_FINAL}).items():
        end = _first_unquoted(text, closing, 0)
        if end is None:
            continue
        before, after = text[:end], text[end + len(closing) :]
        if _first_unquoted(before, opening, 0) is None and not _is_mention(before, after):
            if _is_json(text):
                return None
            return Parts(after.lstrip().removesuffix("<|return|>"), before.strip())
    return None


def _first_unquoted(text: str, tag: str, start: int) -> int | None:
    while (at := text.find(tag, start)) >= 0:
        start = at + len(tag)
        if text[at - 1 : at] + text[start : start + 1] not in _QUOTES:
            return at
    return None


def _is_mention(before: str, after: str) -> bool:
    """Whether a tag between these two texts stands in code, or as a word in a sentence."""
    line = before.rpartition("\n")[2]
    if before.count("```") % 2 or line.replace("```", "").count("`") % 2:
        return True
    if after.startswith("\n\n") and after.strip():
        return False
    follows_a_word = line.endswith(" ") and not line.rstrip().endswith((".", "!", "?"))
    starts_a_sentence = not line or line.endswith(" ")
    return follows_a_word or (starts_a_sentence and bool(_SENTENCE_GOES_ON.match(after)))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _split_harmony(text: str) -> Parts:
    answers, thoughts, tool_calls = [], [], []
    for message in _HARMONY_END.split(text):
        header, _, content = message.partition("<|message|>")
        if tool := re.search(r"to=functions\.([\w.-]+)", header):
            tool_calls.append((tool[1], content))
        elif "<|channel|>final" in header:
            answers.append(content)
        elif content:
            thoughts.append(content)
    return Parts("\n".join(answers), "\n".join(thoughts), tuple(tool_calls))
