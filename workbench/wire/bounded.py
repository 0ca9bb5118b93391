"""What each API is known to bill by the token, within limits that a request sets.

These are lists of what is safe, so a feature that a provider adds later is never taken to be free:

- A field or a kind of tool that is not listed is refused, unless the server is free. A
  scenario may vouch for a field in `free_params`.
- A kind of content part that is not listed is taken to fill the model's context window.
- A count in `usage` that is not listed leaves the call's cost unconfirmed.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.wire.model import Json

WHOLE_CONTEXT = 1_100_000  # Tokens. No model of OpenAI's or Anthropic's reads more.
# The tokens of a tool that the provider describes to the model, so that its text is not sent.
_BUILT_IN = 2500
# Parts that are billed at rates of their own, in any API.
_DEARER_PARTS = ("input_audio", "audio_url")
# The keys of a message or a part that hold further parts, each with the rest of the path to them.
_HOLD_PARTS = {"content": "", "output": "", "source": "content", "tool_changes": ""}
# Numbers in a `usage` that count nothing that is billed: times, speeds and the call itself.
_NO_COUNT = re.compile(r".*(_ms|_time|_latency|_duration|_rate|_per_sec\w*)|request_count")
# Fields that are known to cost more than a request's limits allow for, in any API.
_DEARER_FIELDS = {
    "audio", "web_search_options", "background", "background_options", "context_management",
    "multi_agent", "container", "fallbacks", "mcp_servers", "thread", "models", "plugins",
    "best_of",
}  # fmt: skip


class Unbounded(NamedTuple):
    """Why a request cannot go to a paid model."""

    cause: str  # As the end of a sentence: "It uses ...".
    fix: str = "Remove it."


@dataclass(frozen=True)
class Bounded:
    fields: set[str]
    # The kinds of tool that the caller runs itself, and the tokens that each adds to its own text.
    tools: Mapping[str, int]
    texts: set[str]  # The kinds of content part that have no more tokens than bytes.
    images: set[str]
    counts: set[str]  # The paths in `usage` that are priced, or are part of one that is.
    # Settings that are bounded only with these values, by their path in a request.
    choices: Mapping[str, set[str]] = field(default_factory=dict)

    def unbounded_in(self, body: Json, free_params: Collection[str] = ()) -> Unbounded | None:
        """The first thing in a request whose cost cannot be bounded."""
        for key, value in body.items():
            is_known = key in self.fields or (key == "extra_body" and _sets_only_thinking(value))
            if is_known or value in (None, False, [], ""):
                continue
            if key in _DEARER_FIELDS:
                return _dearer(f"`{key}`")
            if key not in free_params:
                return Unbounded(
                    f"`{key}`, which Workbench does not know, so it may be billed past the cap",
                    f'If it adds nothing to the bill, set free_params = ["{key}"]. Or remove it.',
                )
        for path, allowed in self.choices.items():
            for value in values_at(body, path):
                if str(value) not in allowed:
                    return _dearer(f"`{value}` in `{path}`")
        for tool in tools_in(body):
            if (kind := tool_kind(tool)) not in self.tools:
                return _dearer(f"the provider's own tool `{kind}`")
        kinds = (part.get("type") for part in parts_in(_content_of(body)))
        return next((_dearer(f"`{kind}`") for kind in kinds if kind in _DEARER_PARTS), None)

    def unknown_counts(self, usage: Json) -> list[str]:
        """The paths of the counts in a `usage` that are above zero, and that no price covers."""
        return [
            path
            for path in _counts_in(usage)
            if path not in self.counts and not _NO_COUNT.fullmatch(path)
        ]


def values_at(value: Any, path: str) -> Iterator[Any]:
    """The values at a dotted path, which leads through every item of a list."""
    if isinstance(value, list):
        for item in value:
            yield from values_at(item, path)
    elif not path:
        if value is not None:
            yield value
    elif isinstance(value, dict):
        key, _, rest = path.partition(".")
        if key in value:
            yield from values_at(value[key], rest)


def parts_in(value: Any) -> Iterator[Json]:
    """Every message and content part in a conversation, with those that they hold."""
    if isinstance(value, list):
        for item in value:
            yield from parts_in(item)
    elif isinstance(value, dict):
        yield value
        for key, rest in _HOLD_PARTS.items():
            if key in value and not isinstance(value[key], str):
                yield from parts_in(list(values_at(value[key], rest)))


def tools_in(body: Json) -> Iterator[Json]:
    """Every tool that a request declares: at its top, in a namespace, or in its conversation."""
    holders = [body, *(x for x in parts_in(_content_of(body)) if "tools" in x or "tool" in x)]
    while holders:
        holder = holders.pop()
        for tool in (*values_at(holder, "tools"), *values_at(holder, "tool.definition")):
            if isinstance(tool, dict):
                holders.append(tool)
                yield tool


def tool_kind(tool: Json) -> str:
    """A tool's `type`. For one that either side can run, it says when the caller does."""
    environment = next(values_at(tool, "environment.type"), None)
    is_callers = tool.get("execution") == "client" or environment == "local"
    return str(tool.get("type") or "custom") + (" (client)" if is_callers else "")


def _dearer(what: str) -> Unbounded:
    return Unbounded(f"{what}, whose cost cannot be bounded, so the cap could not hold")


def _sets_only_thinking(extra_body: Any) -> bool:
    """Whether it holds just Gemini's settings for thinking, which is billed as output."""
    config = next(values_at(extra_body, "google.thinking_config"), None)
    return bool(extra_body == {"google": {"thinking_config": config}})


def _content_of(body: Json) -> list[Any]:
    return [body.get("messages"), body.get("input")]


def _counts_in(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _counts_in(each, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:  # An item's kind decides how it is billed.
            kind = item.get("type") if isinstance(item, dict) else None
            yield from _counts_in(item, f"{path}.{kind}" if kind else path)
    elif type(value) is int and value:
        yield path


def _names(text: str, under: str = "") -> set[str]:
    return {f"{under}.{name}" if under else name for name in text.split()}


# OpenRouter's own account of a call's cost, in any API.
_COSTS = {"cost"} | _names(
    """upstream_inference_cost upstream_inference_prompt_cost upstream_inference_completions_cost
    upstream_inference_input_cost upstream_inference_output_cost""",
    "cost_details",
)
_OPENAI_FIELDS = _names(
    """model stream stream_options temperature top_p tools tool_choice parallel_tool_calls
    top_logprobs service_tier store metadata user safety_identifier moderation reasoning
    reasoning_effort verbosity response_format prompt_cache_key prompt_cache_options
    prompt_cache_retention"""
)
# Those of other servers with OpenAI's APIs, such as vLLM, llama.cpp, Ollama, OpenRouter, DeepSeek,
# Groq, Mistral and Qwen. They choose how tokens are sampled or written, or label a call.
_COMPATIBLE_FIELDS = _names(
    """frequency_penalty presence_penalty seed stop logit_bias logprobs top_k min_p top_a typical_p
    tfs_z top_n_sigma repetition_penalty repeat_penalty repeat_last_n length_penalty min_tokens
    mirostat mirostat_tau mirostat_eta mirostat_lr mirostat_target dynatemp_range dynatemp_exponent
    dry_multiplier dry_base dry_allowed_length dry_penalty_last_n dry_sequence_breakers
    xtc_probability xtc_threshold samplers do_sample random_seed stop_token_ids ignore_eos
    bad_words allowed_token_ids include_stop_str_in_output skip_special_tokens
    spaces_between_special_tokens add_generation_prompt continue_final_message add_special_tokens
    truncate_prompt_tokens prompt_logprobs return_token_ids echo chat_template_kwargs guided_json
    guided_regex guided_choice guided_grammar guided_decoding_backend guided_whitespace_pattern
    structured_outputs grammar json_schema regex ebnf format thinking enable_thinking
    thinking_budget think include_reasoning reasoning_format reasoning_split separate_reasoning
    disable_reasoning safe_prompt prompt_mode safety_settings cache_prompt cache_salt cache_control
    keep_alive provider transforms usage session_id request_id user_id trace tags drop_params"""
)
_REASONING_MODE = {"reasoning.mode": {"standard"}}

IN_CHAT = Bounded(
    fields=_OPENAI_FIELDS
    | _COMPATIBLE_FIELDS
    | _names("messages max_tokens max_completion_tokens n functions function_call modalities")
    | {"prediction"},  # What the model rejects of it is billed as output.
    choices={"modalities": {"text"}, **_REASONING_MODE},
    tools={"function": 0, "custom": 0},
    texts=_names("message text refusal thinking redacted_thinking"),
    images={"image_url"},
    counts=_COSTS
    | _names("prompt_tokens completion_tokens total_tokens")
    | _names(
        "cached_tokens cache_write_tokens cache_creation_tokens text_tokens image_tokens",
        "prompt_tokens_details",
    )
    | _names(
        "reasoning_tokens text_tokens accepted_prediction_tokens rejected_prediction_tokens",
        "completion_tokens_details",
    )
    # Other servers' names for parts of the same totals, and xAI's own sum of their prices.
    | _names(
        """prompt_cache_hit_tokens prompt_cache_miss_tokens cached_tokens num_cached_tokens
        cache_read_input_tokens cache_creation_input_tokens reasoning_tokens cost_in_usd_ticks"""
    ),
)

IN_RESPONSES = Bounded(
    fields=_OPENAI_FIELDS
    | _COMPATIBLE_FIELDS
    | _names(
        """input instructions max_output_tokens text include truncation max_tool_calls image
        access_programs storage_routing previous_response_id conversation prompt"""
    ),
    choices=_REASONING_MODE,
    tools=dict.fromkeys(("function", "custom", "namespace"), 0)
    | dict.fromkeys(_names("local_shell apply_patch computer computer_use_preview"), _BUILT_IN)
    | dict.fromkeys(("shell (client)", "tool_search (client)"), _BUILT_IN),
    texts=_names(
        """message input_text output_text refusal reasoning reasoning_text function_call
        function_call_output custom_tool_call custom_tool_call_output computer_call
        computer_call_output local_shell_call local_shell_call_output shell_call shell_call_output
        apply_patch_call apply_patch_call_output tool_search_call tool_search_output
        additional_tools"""
    ),
    images={"input_image", "computer_screenshot"},
    counts=_COSTS
    | _names("input_tokens output_tokens total_tokens output_tokens_details.reasoning_tokens")
    | _names("cached_tokens cache_write_tokens", "input_tokens_details")
    | _names("ttl_30m_tokens ttl_12h_tokens", "input_tokens_details.cache_write_tokens_details")
    | {"cost_in_usd_ticks"},
)

COMPACTION = "compact_20260112"
_ANTHROPIC_COUNTS = """input_tokens output_tokens cache_read_input_tokens
    cache_creation_input_tokens cache_creation.ephemeral_5m_input_tokens
    cache_creation.ephemeral_1h_input_tokens"""

IN_MESSAGES = Bounded(
    fields=_names(
        """model messages system max_tokens stream temperature top_p top_k stop_sequences tools
        tool_choice thinking output_config output_format service_tier speed inference_geo
        cache_control context_management compaction metadata diagnostics billing_policy
        fallback_credit_token resumption server_timeout_minutes provider"""
    ),
    choices={
        "context_management.edits.type": {
            "clear_tool_uses_20250919",
            "clear_thinking_20251015",
            COMPACTION,
        }
    },
    tools={"custom": 0}
    | dict.fromkeys(
        _names(
            """bash_20241022 bash_20250124 text_editor_20241022 text_editor_20250124
            text_editor_20250429 text_editor_20250728 computer_20241022 computer_20250124
            computer_20251124 memory_20250818 wait_20261101"""
        ),
        _BUILT_IN,
    )
    # A toolset is many tools, of a length that is not published.
    | dict.fromkeys(("computer_toolset_20260801", "browser_toolset_20260801"), WHOLE_CONTEXT),
    texts=_names(
        """message text thinking redacted_thinking tool_use tool_result tool_reference
        tool_addition tool_removal search_result compaction"""
    ),
    images={"image"},
    counts=_COSTS
    | _names(_ANTHROPIC_COUNTS)
    | _names(_ANTHROPIC_COUNTS, "iterations.message")
    | _names(_ANTHROPIC_COUNTS, "iterations.compaction")
    | _names("output_tokens_details.thinking_tokens total_tokens"),
)
