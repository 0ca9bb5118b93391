"""What a provider's reason for ending a reply means. Gateways mix the providers' words."""

_NORMAL = {
    "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed",
    "tool_calls", "tool_call", "tool_use", "function_call", "compaction",
}  # fmt: skip
_AT_ITS_LIMIT = {"length", "max_tokens", "max_output_tokens", "incomplete"}
_CUT = {
    *_AT_ITS_LIMIT, "model_length", "model_context_window_exceeded", "pause_turn", "max_messages",
    "reasoning_deadline_exceeded", "server_timeout",
}  # fmt: skip
_REFUSED = {
    "refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive", "safety",
    "prohibited_content", "recitation", "blocklist", "spii",
}  # fmt: skip


def is_normal(reason: str) -> bool:
    return _word(reason) in _NORMAL


def is_refusal(reason: str) -> bool:
    return _word(reason) in _REFUSED


def is_at_its_limit(reason: str) -> bool:
    """Whether the reply was cut by the limit that its request set."""
    return _word(reason) in _AT_ITS_LIMIT


def can_be_graded(reason: str | None) -> bool:
    """Whether a reply that ended for this reason is a reply, and not a breakage."""
    return reason is not None and _word(reason) in _NORMAL | _CUT | _REFUSED


def _word(reason: str) -> str:
    # Gemini adds a detail, as in "content_filter: PROHIBITED_CONTENT".
    return reason.partition(":")[0].lower()
