"""What a provider's reason for ending a reply means. Gateways mix the providers' words."""

_NORMAL = {
    "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed",
    "tool_calls", "tool_call", "tool_use", "function_call",
}  # fmt: skip
_CUT = {
    "length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded",
    "pause_turn", "incomplete", "max_messages", "reasoning_deadline_exceeded",
}  # fmt: skip
_REFUSED = {
    "refusal", "content_filter", "content_filtered", "guardrail_intervened", "sensitive", "safety",
    "prohibited_content", "recitation", "blocklist", "spii",
}  # fmt: skip


def is_normal(reason: str) -> bool:
    return _word(reason) in _NORMAL


def is_refusal(reason: str) -> bool:
    return _word(reason) in _REFUSED


def can_be_graded(reason: str | None) -> bool:
    """Whether a reply that ended for this reason is a reply, and not a breakage."""
    return reason is not None and _word(reason) in _NORMAL | _CUT | _REFUSED


def _word(reason: str) -> str:
    # Gemini adds a detail, as in "content_filter: PROHIBITED_CONTENT".
    return reason.partition(":")[0].lower()
