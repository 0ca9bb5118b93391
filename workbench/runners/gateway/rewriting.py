"""What `[gateway]` changes in a program's request."""

from collections.abc import Sequence
from typing import Any

from workbench.runners.gateway.api import Dialect, Refusal
from workbench.scenario.gateway import Replacement
from workbench.steps.messages import CONVERSATION_KEYS, SYSTEM_KEYS, SYSTEM_ROLES
from workbench.steps.step import Json


class Replacements:
    """Applies `replace` to system prompts, and remembers which of its texts were ever found."""

    def __init__(self, replacements: Sequence[Replacement]) -> None:
        self._replacements = replacements
        self._found: set[str] = set()
        self._applied = False

    @property
    def never_found(self) -> list[str]:
        wanted = [each.old for each in self._replacements] if self._applied else []
        return [old for old in wanted if old not in self._found]

    def apply(self, body: Json) -> Json:
        if not self._replacements:
            return body
        self._applied = True
        changed = {key: self._in_content(body[key]) for key in SYSTEM_KEYS if key in body}
        for key in CONVERSATION_KEYS:
            if isinstance(body.get(key), list):
                changed[key] = [self._in_message(each) for each in body[key]]
        return body | changed

    def _in_message(self, message: Any) -> Any:
        if isinstance(message, dict) and message.get("role") in SYSTEM_ROLES:
            return message | {"content": self._in_content(message.get("content"))}
        return message

    def _in_content(self, content: Any) -> Any:
        if isinstance(content, list):
            return [self._in_content(part) for part in content]
        if isinstance(content, dict) and "text" in content:
            return content | {"text": self._in_content(content["text"])}
        if isinstance(content, str):
            for each in self._replacements:
                if each.old in content:
                    self._found.add(each.old)
                    content = content.replace(each.old, each.new)
        return content


def asked_limits(dialect: Dialect, body: Json) -> dict[str, int]:
    """The limits on the reply's length that the request holds, by their keys."""
    limits = {key: body[key] for key in dialect.limit_keys if body.get(key) is not None}
    for key, limit in limits.items():
        if not isinstance(limit, int) or limit < 1:
            raise Refusal(f"The program sent a `{key}` that is no positive whole number.")
    return limits
