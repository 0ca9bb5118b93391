"""A logged call, as a line of a list and as a page."""

from collections.abc import Iterator

from textual.content import Content

from workbench.common.text import count, one_line
from workbench.importers.logs.conversation import Conversation
from workbench.importers.logs.listing import Summary
from workbench.tui.theme import text
from workbench.wire.model import ToolCall, Turn

# Laying out more than this would hold up the keys.
_LAST_CHARS, _EARLIER_CHARS, _EARLIER_TURNS = 6000, 500, 30


def call_line(summary: Summary, width: int) -> Content:
    """Its number, its place in its trace, and as much of its input and reply as fits."""
    call, brief = summary.call, summary.brief
    step = f"T{call.trace} {call.step}/{call.steps}" if call.steps > 1 else ""
    head = f"{call.number:>4} {step}".ljust(13 if step else 5) + " "
    if summary.problem:
        return text(head, "quiet") + text(brief["input"], "error")
    room = max((width - len(head) - 3) // 2, 10)
    asked = one_line(brief["input"], room).ljust(room)
    return text(head, "quiet") + text(asked) + text(" → ", "quiet") + text(brief["reply"])


def call_page(summary: Summary, said: Conversation) -> Iterator[Content]:
    """The last message and the reply come first, since a conversation may be long."""
    scores = [f"{name} {value}" for name, value in summary.scores.items()]
    tools = said.settings["params"].get("tools")
    offered = count(len(tools), "tool") if isinstance(tools, list) else ""
    yield text(" · ".join(filter(None, [said.settings["model"], offered, *scores])), "quiet")
    *earlier, last = said.turns
    yield from _turn(last, _LAST_CHARS)
    yield _labelled("reply", said.reply or "(none was logged)", _LAST_CHARS, "heading")
    if said.lost:
        yield from (Content(), text("Not carried over", "heading"))
        yield from (text(one_line(each, 300), "unclear") for each in said.lost[:_EARLIER_TURNS])
    if said.system or earlier:
        yield from (Content(), text("Before that", "heading"))
    if said.system:
        yield _labelled("system", said.system, _LAST_CHARS)
    if len(earlier) > _EARLIER_TURNS:
        yield text(f"… {count(len(earlier) - _EARLIER_TURNS, 'earlier message')}", "quiet")
    for turn in earlier[-_EARLIER_TURNS:]:
        yield from _turn(turn, _EARLIER_CHARS)


def _turn(turn: Turn, most: int) -> Iterator[Content]:
    if turn["content"] or "tool_calls" not in turn:
        yield _labelled("result" if turn["role"] == "tool" else turn["role"], turn["content"], most)
    for call in turn.get("tool_calls", []):
        arguments = ToolCall(call["name"], call["arguments"]).arguments_text
        yield _labelled("called", f"{call['name']} {arguments}", most)


def _labelled(label: str, said: str, most: int, tone: str = "quiet") -> Content:
    rest = text(f"… {count(len(said) - most, 'more character')}", "quiet") if said[most:] else ""
    return text(f"{label}  ", tone) + text(said[:most]) + rest
