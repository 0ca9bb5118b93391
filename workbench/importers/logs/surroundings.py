"""Completes a logged call from the fields around its messages, whatever the log's format."""

import re
from dataclasses import replace

from workbench.importers.logs.messages import TurnReader, as_text
from workbench.importers.logs.parameters import lifted
from workbench.importers.logs.record import CallRecord, Malformed, word
from workbench.importers.logs.replies import reply_in
from workbench.importers.logs.shapes import conversation_key, messages_in

_QUESTIONS = ("input", "prompt", "question", "query", "message", "user_input", "user_message")
_SPEAKER = re.compile(r"(?:^|\n)(system|developer|user|assistant|tool): ")
_NO_CHAT_MODEL = re.compile(r"embed(ding)?\b|moderation|rerank|whisper|\btts\b", re.IGNORECASE)
_NO_CHAT_PATH = re.compile(r"/(embeddings|moderations|audio/speech)/?(\?|$)")


def completed(record: CallRecord) -> CallRecord:
    """The call with what was logged beside its messages. Raises Malformed if it is no chat."""
    if _NO_CHAT_MODEL.search(word(record.body, "model")) or _NO_CHAT_PATH.search(record.url):
        raise Malformed("it is no chat, but a call for embeddings, moderation, ranking or speech")
    return _with_the_system_prompt(_with_the_question(_with_its_turns(record)))


def _with_its_turns(record: CallRecord) -> CallRecord:
    """Splits a conversation that is logged as one text, as OpenLIT does, where a role is named."""
    match record.body.get("messages"):
        case str(text) | [{"role": "user", "content": str(text)}] if not record.verbatim:
            before, *said = _SPEAKER.split(text)
        case _:
            return record
    roles = said[::2]
    if before or "user" not in roles or "tool" in roles:
        return record
    messages = [{"role": x, "content": y} for x, y in zip(roles, said[1::2], strict=True)]
    guess = "The log holds the conversation as one text, which is split where a line names a role."
    body = record.body | {"messages": messages}
    return replace(record, body=body, guesses=[*record.guesses, guess])


def _with_the_question(record: CallRecord) -> CallRecord:
    """Adds the user's last message, which an application may log apart from the history."""
    body, key = record.body, conversation_key(record.body)
    names = [x for x in _QUESTIONS if x != key and isinstance(body.get(x), str) and body[x].strip()]
    if not (names and isinstance(history := body.get(key), list)):
        return record
    question, messages = body[names[0]], messages_in(history)
    if messages and (messages[-1].role in ("user", "tool", "function") or messages[-1].calls):
        return record
    asked = [as_text(each) for each in messages if each.role == "user"]
    if reply := reply_in(record.response):
        is_answered = bool(messages) and as_text(messages[-1]) == reply.text
        is_there = is_answered or any(question in each for each in asked[-1:])
    else:
        is_there = any(question in each for each in asked)
    if is_there:
        return record
    body = {name: value for name, value in body.items() if name != names[0]}
    body[key] = [*history, {"role": "user", "content": question}]
    guess = f"`{names[0]}` is taken for the user's last message, after those in the list."
    return replace(record, body=body, guesses=[*record.guesses, guess])


def _with_the_system_prompt(record: CallRecord) -> CallRecord:
    given = (holder.get("system_prompt") for holder in record.wrappers)
    system = next((each for each in given if each and isinstance(each, str)), None)
    if not system or TurnReader(lifted(record.body)).system:
        return record
    guess = "The `system_prompt` beside the request is taken for its system prompt."
    body = record.body | {"system_prompt": system}
    return replace(record, body=body, guesses=[*record.guesses, guess])
