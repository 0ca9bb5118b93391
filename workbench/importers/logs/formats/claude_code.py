"""Claude Code's session logs, which have a line for each event.

A reply may take several lines, and results may come in any order. So a request is rebuilt by
following `parentUuid` back to the start, and then looking each reply and result up by its id.
"""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from workbench.importers.logs.record import (
    CallRecord,
    Entry,
    Format,
    Related,
    seconds,
    table,
    tables,
    word,
)
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Json

_OTHER_EVENTS = {"summary", "file-history-snapshot", "queue-operation"}
_NEVER_LOGGED = "Claude Code logs neither its system prompt nor the definitions of its tools."
_ATTACHED = "What Claude Code attached to the messages, such as reminders and files, is left out."
_CLEARED = "Claude Code had cleared some of the older tool results, which are sent in full here."
_KEPT_IS_MISSING = "Some of the turns that Claude Code kept when it compacted are not in the log."


def _entries(line: Json) -> list[Entry] | None:
    if not ("parentUuid" in line or ("uuid" in line and _role(line))):
        is_ours = word(line, "type") in _OTHER_EVENTS or line.keys() >= {"type", "sessionId"}
        return [Entry()] if is_ours and "messages" not in line else None
    entries = [Entry(key=f"line {word(line, 'uuid')}"), Entry(key=f"thread {_thread(line)}")]
    entries += [Entry(key=f"result {word(x, 'tool_use_id')}") for x in _blocks(line, "tool_result")]
    if kept := _kept_by(line):
        entries += [Entry(key=f"compaction {word(kept, x)}") for x in ("anchorUuid", "tailUuid")]
    if _role(line) == "assistant":
        started = seconds(line.get("timestamp"))
        entries.append(Entry(True, _reply_key(line), "", _thread(line), started))
    return entries


def _record(line: Json, related: Related, *, only_its_ending: bool = False) -> CallRecord:
    record = CallRecord({"model": table(line.get("message")).get("model")}, dialect=MESSAGES)
    record.response, record.gaps = _reply(line, related), [_NEVER_LOGGED]
    record.omits_system = True
    messages: list[Json] = []  # The last one first.
    seen = {_reply_key(line)}
    for earlier in _lines_before(line, related, record.gaps):
        if _role(earlier) == "user":
            content = table(earlier["message"]).get("content")
            if results := _blocks(earlier, "tool_result"):
                content = [block for block in tables(content) if block not in results]
            if content:
                messages.append({"role": "user", "content": content})
        elif earlier.get("subtype") == "microcompact_boundary":
            record.gaps.append(_CLEARED)
        elif attached := table(earlier.get("attachment")):
            if attached.get("type") == "queued_command":  # Typed while the agent was working.
                messages.append({"role": "user", "content": attached.get("prompt")})
            elif _ATTACHED not in record.gaps:
                record.gaps.append(_ATTACHED)
        elif _role(earlier) == "assistant" and _reply_key(earlier) not in seen:
            seen.add(_reply_key(earlier))
            reply = _reply(earlier, related)
            if results := _results(reply, related):
                messages.append({"role": "user", "content": results})
            messages.append(reply)
        if only_its_ending and any(message["role"] == "user" for message in messages):
            break
    record.body["messages"] = messages[::-1]
    return record


def _lines_before(line: Json, related: Related, gaps: list[str]) -> Iterator[Json]:
    """The lines that led to this one, the latest first."""
    if not line.get("parentUuid"):  # A reply starts no conversation, so this log has no links.
        thread = related(f"thread {_thread(line)}")
        yield from list(takewhile(lambda x: x.get("uuid") != line.get("uuid"), thread))[::-1]
        return
    yield from _ancestors(line, related, gaps, set())


def _ancestors(line: Json, related: Related, gaps: list[str], visited: set[str]) -> Iterator[Json]:
    while (parent := word(line, "parentUuid")) and parent not in visited:
        # Turns that a compaction keeps still name their old parents, but now follow its anchor.
        for boundary in related(f"compaction {parent}"):
            kept = _kept_by(boundary)
            is_later = seconds(line.get("timestamp")) > seconds(boundary.get("timestamp"))
            if parent == word(kept, "anchorUuid") or is_later:
                visited.add(parent)
                yield from _kept_lines(kept, related, gaps, visited)
                parent = word(kept, "anchorUuid")
                break
        visited.add(parent)
        if not (line := next(related(f"line {parent}"), {})):
            gaps.append("The start of the conversation is missing from the log.")
        yield line


def _kept_by(line: Json) -> Json:
    """Which turns this line says that a compaction kept, in either of the two ways to say so."""
    about = table(line.get("compactMetadata"))
    kept = table(about.get("preservedSegment")) | table(about.get("preservedMessages"))
    match kept.get("uuids"):
        case [*_, last]:
            return kept | {"tailUuid": last}
    return (
        {key: value for key, value in kept.items() if key != "uuids"} if "tailUuid" in kept else {}
    )


def _kept_lines(kept: Json, related: Related, gaps: list[str], visited: set[str]) -> list[Json]:
    """The lines that a compaction kept, the latest first."""
    names = kept.get("uuids") or [kept["tailUuid"]]
    lines = [next(related(f"line {name}"), {}) for name in reversed(names)]
    if "uuids" not in kept:
        earlier = _ancestors(lines[0], related, [], visited)
        while lines[-1] and lines[-1].get("uuid") != kept.get("headUuid"):
            lines.append(next(earlier, {}))
    if all(lines):
        return lines
    gaps.append(_KEPT_IS_MISSING)
    return lines if "uuids" in kept else []


def _reply(line: Json, related: Related) -> Json:
    """The whole reply that this line is a part of."""
    blocks: list[Json] = []
    for part in related(_reply_key(line)):
        content = table(part.get("message")).get("content")
        own = [{"type": "text", "text": content}] if isinstance(content, str) else tables(content)
        blocks += [block for block in own if block not in blocks]
    return {"role": "assistant", "content": blocks}


def _results(reply: Json, related: Related) -> list[Json]:
    """The results of a reply's tool calls, in the order of the calls."""
    results = []
    for call in (word(x, "id") for x in reply["content"] if x.get("type") == "tool_use"):
        blocks = _blocks(next(related(f"result {call}"), {}), "tool_result")
        results += [block for block in blocks if word(block, "tool_use_id") == call]
    return results


def _role(line: Json) -> str:
    """Who said it. Empty for an event that is no message, such as an error worded as a reply."""
    message, kind = table(line.get("message")), word(line, "type")
    is_said = message and message.get("model") != "<synthetic>"
    return kind if is_said and kind in ("user", "assistant") else ""


def _blocks(line: Json, kind: str) -> list[Json]:
    content = table(line.get("message")).get("content")
    return [x for x in tables(content) if x.get("type") == kind] if type(content) is list else []


def _reply_key(line: Json) -> str:
    return f"reply {word(table(line.get('message')), 'id') or word(line, 'uuid')}"


def _thread(line: Json) -> str:
    """The session, or the subagent in it."""
    session = word(line, "sessionId", "session_id") or "session"
    agent = word(line, "parent_tool_use_id")
    if line.get("isSidechain"):
        agent = word(line, "agentId") or "sidechain"
    return f"{session}/{agent}" if agent else session


FORMAT = Format(
    _entries,
    _record,
    advice="Claude Code logged no reply in it.",
    ending=partial(_record, only_its_ending=True),
)
