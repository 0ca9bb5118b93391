"""Reads Claude Code's output, one JSON event a line, into a reply and a transcript."""

import json
from contextlib import suppress

from workbench.common import limits
from workbench.common.money import usd
from workbench.common.text import one_line
from workbench.runners.api.errors import INPUT_STATUSES
from workbench.runners.base import Call, RunError, check_event_size, check_reply_size
from workbench.runners.claude import invocation
from workbench.runners.claude.settings import settings_of
from workbench.wire.assembler import WRONG_FORMAT, StreamError
from workbench.wire.messages import MessagesAssembler
from workbench.wire.model import Json

_OVERLOADED = 529
_UNREACHABLE = ("ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN")
# Errors that every other run would meet too. A rate limit gets here only after its retries.
_FATAL = {
    "authentication_failed": "Log in with `claude auth login`, or export ANTHROPIC_API_KEY.",
    "billing_error": "The account is out of credit or over its limit.",
    "model_not_found": "Check `model`.",
    "rate_limit": "Wait for the limit to pass, or lower `concurrency`.",
}


class Events:
    def __init__(self, call: Call) -> None:
        self._call, self._reply = call, call.reply
        self._settings = settings_of(call.request)
        self._line: list[str] = []
        self._line_chars = self._transcript_chars = 0
        # The text of the latest message, and of those before it that `max_tokens` cut short.
        self._latest: list[str] = []
        self._continued = ""
        self._message = MessagesAssembler(self._hear)
        self._api_error: str | None = None
        self.printed = False
        self.result: Json = {}
        self.key_source = "none"
        self.input_tokens = 0  # Of every request that the provider began to answer.
        # A request got neither a status code nor an event, so the provider may have billed it.
        self.unanswered = False
        self._answering = self._retried = False

    def feed(self, text: str) -> None:
        self.printed = True
        *ends, rest = text.split("\n")
        for end in ends:
            line, self._line, self._line_chars = "".join([*self._line, end]), [], 0
            self._read_line(line)
        self._line_chars += len(rest)
        check_event_size(self._line_chars)
        self._line.append(rest)

    def end(self) -> None:
        """Keeps the text so far, however the run ended."""
        if any(self._line):
            with suppress(RunError):  # Past the reply limit, which has already been raised.
                check_event_size(self._line_chars)
                self.feed("\n")
        self._reply.text = self._continued + "".join(self._latest)

    def conclude(self) -> None:
        """Completes the reply from the result. Raises RunError if the result is a failure."""
        result = self.result
        if isinstance(turns := result.get("num_turns"), int):
            self._reply.steps = turns
        if self._api_error == "max_output_tokens":
            self._reply.cut = True
        elif result.get("stop_reason") == "refusal":
            # Claude Code calls this an error, and `result` is then its own message.
            self._reply.end("refusal")
        elif result.get("is_error"):
            raise self._failure()
        elif result.get("num_turns") == 0:
            raise RunError(
                "Claude Code ran the prompt as a command of its own, and asked no model."
            )
        else:
            self._reply.end(result.get("stop_reason") or "end_turn")
            # After a cut, `result` holds only the last piece.
            text = self._continued + str(result.get("result") or "")
            check_reply_size(len(text))
            self._reply.text = text

    def _failure(self) -> RunError:
        result = self.result
        if result.get("subtype") == "error_max_budget_usd":
            limit = usd(invocation.max_run_usd(self._settings))
            return RunError(
                f"Claude Code reached the per-run limit of {limit}. Raise `max_run_usd`."
            )
        if result.get("subtype") == "error_max_turns":
            return RunError("Claude Code reached the turn limit. Raise `max_turns`.")
        if str(result.get("terminal_reason")).startswith("aborted"):
            return RunError("Claude Code was interrupted.")
        cause = result.get("result") or "; ".join(
            map(str, result.get("errors") or ["no cause given"])
        )
        said = one_line(str(cause), 400).rstrip(".")
        message = f"Claude Code failed: {said}."
        if advice := _FATAL.get(self._api_error or ""):
            return RunError(f"{message} {advice}", fatal=True, quoted=said)
        status = result.get("api_error_status")
        # Claude Code retries a busy API by itself, but not when the error comes as an event.
        was_busy = status == _OVERLOADED and not (self.input_tokens or self._retried)
        retry = was_busy and not result.get("total_cost_usd")
        return RunError(message, retry=retry, about_input=status in INPUT_STATUSES)

    def _read_line(self, line: str) -> None:
        try:
            event = json.loads(line)
            match event["type"]:
                case "system":
                    self._read_notice(event)
                case "stream_event" if not event.get("parent_tool_use_id"):
                    with suppress(StreamError):  # Claude Code reports it in its own words.
                        self._read_stream(event["event"])
                case "assistant" if event["message"].get("model") == "<synthetic>":
                    self._read_error(event)
                case "assistant" | "user" if isinstance(event["message"]["content"], list):
                    for block in event["message"]["content"]:
                        self._record(event["type"], block)
                case "result":
                    self.result = event
        except WRONG_FORMAT:
            # Such as a line that a wrapper script printed. It must not cost a paid run.
            self._call.stderr(f"{line}\n")

    def _read_error(self, event: Json) -> None:
        self._api_error = event.get("error")
        if event.get("api_error") == "connection_failed":
            # Notices of a retry name no cause, so assume that all failed as the last one did.
            code = event.get("api_error_params", {}).get("connection_code")
            self.unanswered = code not in _UNREACHABLE

    def _read_notice(self, event: Json) -> None:
        match event.get("subtype"):
            case "init":
                self._reply.model = event.get("model")
                self._reply.tools_offered.update(event["tools"])
                self.key_source = event.get("apiKeySource", "none")
                for name in invocation.tool_names(self._settings):
                    if name not in ("default", *event["tools"]):
                        self._call.stderr(f"Claude Code has no tool `{name}`. Check `tools`.\n")
            case "status":
                self._answering = False
            case "api_retry":
                if not (event.get("error_status") or self._answering):
                    self.unanswered = True
                self._answering, self._retried = False, True
                cause = event.get("error_status") or "a broken connection"
                self._call.stderr(f"Claude Code is trying again after {cause}.\n")
            case "permission_denied":
                self._call.stderr(f"{event['tool_name']} was denied: {event['message']}\n")

    def _read_stream(self, event: Json) -> None:
        """Takes an event of the provider's, which Claude Code passes on."""
        if is_first := MessagesAssembler.is_first_event(event):
            self._message, self._answering = MessagesAssembler(self._hear), True
            # Work in the background can start another turn after a result.
            self._latest, self._api_error, self.result = [], None, {}
        self._message.add(event)
        if is_first:
            self.input_tokens += self._message.input_tokens
        if self._message.finish_reason == "max_tokens":
            self._continued += "".join(self._latest)
            self._latest = []
        elif self._message.finish_reason in ("tool_use", "refusal"):
            self._continued = ""

    def _hear(self, kind: str, piece: str) -> None:
        if kind != "kept":
            self._reply.count(piece)
        if kind == "text":
            self._latest.append(piece)
        if kind in ("text", "aside"):  # A tool call is shown once it is whole.
            self._reply.show(piece)

    def _record(self, speaker: str, block: Json) -> None:
        match block["type"]:
            case "text" | "thinking" as kind if speaker == "assistant":
                text = block[kind]
                self._reply.show("" if text.endswith("\n") else "\n")
            case "tool_use":
                arguments = json.dumps(block["input"], ensure_ascii=False)
                kind, text = "tool_call", f"{block['name']} {arguments}"
                self._reply.show(f"→ {one_line(text)}\n")
            case "tool_result":
                kind, text = "tool_result", _result_text(block.get("content") or "")
                self._reply.show(f"← {one_line(text)}\n")
            case _:
                return
        # A long task can read far more than it says, so past the limit only its calls are kept.
        self._transcript_chars += len(text)
        is_kept = kind == "tool_call" or self._transcript_chars <= limits.REPLY_CHARS
        if is_kept and (text or kind == "tool_result"):
            call_id = block.get("id") or block.get("tool_use_id")
            entry = {"type": kind, "text": text}
            self._reply.transcript.append(entry | {"id": call_id} if call_id else entry)


def _result_text(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", f"({block['type']})") for block in content)
