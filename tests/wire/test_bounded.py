"""The lists of what is bounded, against the types of the official SDKs.

If an upgrade fails a test here, find out how the new thing is billed. Then add it to
`wire/bounded.py` if a request bounds its cost, and otherwise to the names below.
"""

from importlib import import_module
from typing import Annotated, get_args, get_origin

import pytest
from pydantic import BaseModel
from typing_extensions import get_type_hints, is_typeddict

from workbench.wire.bounded import IN_CHAT, WHOLE_CONTEXT
from workbench.wire.bounds import Bounds
from workbench.wire.model import Usage
from workbench.wire.table import DIALECTS

SENT_AS_HEADERS = {"betas", "user_profile_id", "workspace_id"}
REFUSED_FIELDS = {
    "chat": "audio web_search_options",
    "responses": "background background_options context_management multi_agent",
    "messages": "container fallbacks mcp_servers thread",
}
REFUSED_TOOLS = {
    "chat": "",
    # The caller's own `shell` and `tool_search` are bounded.
    "responses": """clock code_interpreter file_search image_generation mcp shell tool_search
        programmatic_tool_calling video_read web_search web_search_2025_08_26 web_search_preview
        web_search_preview_2025_03_11""",
    "messages": """advisor_20260301 code_execution_20250522 code_execution_20250825 mcp_toolset
        code_execution_20260120 code_execution_20260521 tool_search_tool_bm25 tool_search_tool_regex
        tool_search_tool_bm25_20251119 tool_search_tool_regex_20251119 web_fetch_20250910
        web_fetch_20260209 web_fetch_20260309 web_fetch_20260318 web_search_20250305
        web_search_20260209 web_search_20260318""",
}
# Each is taken to fill the context window, or is refused if it is audio.
UNCOUNTED_PARTS = {
    "chat": "file input_audio",
    "responses": """agent_message clock_call clock_call_output code_interpreter_call compaction
        compaction_trigger configuration_update current_time_reminder encrypted_content
        file_search_call image_generation_call input_audio input_file input_video_reference
        item_reference mcp_approval_request mcp_approval_response mcp_call mcp_list_tools
        multi_agent_call multi_agent_call_output program program_output reasoning_deadline
        video_metadata_call video_metadata_call_output video_read_call video_read_call_output
        web_search_call""",
    "messages": """advisor_tool_result bash_code_execution_tool_result code_execution_tool_result
        container_upload document fallback mcp_tool_listing mcp_tool_result mcp_tool_use
        server_tool_use text_editor_code_execution_tool_result tool_search_tool_result
        web_fetch_tool_result web_search_tool_result""",
}
UNPRICED_COUNTS = {
    "chat": ("prompt_tokens_details.audio_tokens", "completion_tokens_details.audio_tokens"),
    "responses": (),
    "messages": ("server_tool_use.", "iterations.advisor_message.", "iterations.fallback_message."),
}
# What a `usage` says besides its counts. A new one may choose a price, as a tier does.
LABELS = {"type", "model", "speed", "service_tier", "inference_geo", "reason", "remove_to_redeem"}
each_api = pytest.mark.parametrize("api", DIALECTS)


@pytest.fixture
def sdk():
    """Its import takes seconds, which every worker would pay if it came at the top."""
    return import_module("tests.wire.sdk_types")


def leaves(hint):
    """The classes and literal values in a type, through its unions and lists."""
    inner = get_args(hint)[: 1 if get_origin(hint) is Annotated else None]
    return [leaf for each in inner for leaf in leaves(each)] if inner else [hint]


def under(tables, *keys):
    hints = [get_type_hints(table) for table in tables if is_typeddict(table)]
    return [leaf for each in hints for key in keys if key in each for leaf in leaves(each[key])]


def kinds(tables):
    return {kind for kind in under(tables, "type") if isinstance(kind, str)}


def paths_in(model, path=""):
    """Each path in a `usage`, and whether it holds a number."""
    for name, field in model.model_fields.items():
        for leaf in leaves(field.annotation):
            if isinstance(leaf, type) and issubclass(leaf, BaseModel):
                kind = leaf.model_fields.get("type")
                step = f"{leaves(kind.annotation)[0]}." if kind else ""
                yield from paths_in(leaf, f"{path}{name}.{step}")
            elif leaf is not type(None):
                yield path + name, leaf in (int, float)


@each_api
def test_every_field_of_a_request_is_bounded_or_refused(sdk, api):
    fields = {name for each in sdk.REQUESTS[api] for name in get_type_hints(each)} - SENT_AS_HEADERS
    bounded = DIALECTS[api].bounded
    refused = {name for name in fields if bounded.unbounded_in({name: "text"})}
    assert refused == set(REFUSED_FIELDS[api].split())
    assert all(bounded.unbounded_in({name: "text"}, free_params=[name]) for name in refused)


@each_api
def test_every_kind_of_tool_is_bounded_or_refused(sdk, api):
    tools, bounded = kinds(under(sdk.REQUESTS[api], "tools")), DIALECTS[api].bounded
    refused = {kind for kind in tools if bounded.unbounded_in({"tools": [{"type": kind}]})}
    assert tools and refused == set(REFUSED_TOOLS[api].split())


@each_api
def test_every_kind_of_part_is_counted_or_fills_the_context(sdk, api):
    items, bounded = under(sdk.REQUESTS[api], "messages", "input", "system"), DIALECTS[api].bounded
    parts = kinds([*items, *under(items, "content", "output")])
    assert parts - bounded.texts - bounded.images == set(UNCOUNTED_PARTS[api].split())


def test_every_edit_of_a_context_is_bounded(sdk):
    edits = kinds(under(under(sdk.REQUESTS["messages"], "context_management"), "edits"))
    assert edits == DIALECTS["messages"].bounded.choices["context_management.edits.type"]


@each_api
def test_everything_in_a_usage_is_priced_or_known_not_to_be(sdk, api):
    paths = {each for model in sdk.USAGES[api] for each in paths_in(model)}
    counts = {path for path, is_count in paths if is_count}
    unpriced = {path for path in counts if path.startswith(UNPRICED_COUNTS[api])}
    assert counts and counts - DIALECTS[api].bounded.counts == unpriced
    assert {path.rpartition(".")[2] for path, is_count in paths if not is_count} <= LABELS


def said(*parts):
    return [{"role": "user", "content": list(parts)}]


SEARCH = {"type": "web_search"}
INLINE = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}


@pytest.mark.parametrize(
    ("api", "body", "named"),
    [
        ("chat", {"from_next_year": 1}, "`from_next_year`"),
        ("chat", {"models": ["dearer"]}, "`models`"),
        ("chat", {"modalities": ["text", "image"]}, "`image` in `modalities`"),
        ("chat", {"messages": said({"type": "input_audio"})}, "`input_audio`"),
        ("responses", {"input": [{"type": "additional_tools", "tools": [SEARCH]}]}, "`web_search`"),
        ("responses", {"tools": [{"type": "namespace", "tools": [SEARCH]}]}, "`web_search`"),
        ("responses", {"reasoning": {"mode": "pro"}}, "`pro`"),
        ("messages", {"messages": said(INLINE)}, "`web_search`"),
        ("messages", {"context_management": {"edits": [{"type": "newer"}]}}, "`newer`"),
        ("chat", {"top_k": 4, "min_p": 0.1, "repetition_penalty": 1.1, "audio": None}, None),
        ("chat", {"chat_template_kwargs": {"tools": [SEARCH]}, "modalities": ["text"]}, None),
        ("responses", {"tools": [{"type": "shell", "environment": {"type": "local"}}]}, None),
        ("responses", {"tools": [{"type": "tool_search", "execution": "client"}]}, None),
    ],
)
def test_what_is_unbounded_is_named_wherever_it_stands(api, body, named):
    found = DIALECTS[api].bounded.unbounded_in(body)
    assert named in found.cause if named else found is None


@pytest.mark.parametrize(
    ("api", "body", "named"),
    [
        ("chat", {"messages": said({"type": "video_url"})}, "`video_url`"),
        ("responses", {"input": [{"id": "msg_1"}]}, "`item_reference`"),
        ("responses", {"previous_response_id": "r", "conversation": "c"}, "`previous_response_id`"),
        ("messages", {"tools": [{"type": "computer_toolset_20260801"}]}, "`computer_toolset_"),
        (
            "messages",
            {"messages": said({"type": "tool_result", "content": [{"type": "x"}]})},
            "`x`",
        ),
    ],
)
def test_what_cannot_be_counted_fills_the_context_once_and_is_named(api, body, named):
    bound = Bounds().measure(DIALECTS[api], body).bound
    assert bound.tokens == WHOLE_CONTEXT and named in bound.uncounted


def test_what_a_run_was_sent_itself_is_bounded_by_its_count():
    bounds, api = Bounds(), DIALECTS["responses"]
    first = bounds.measure(api, {"input": "Hello."})
    bounds.learn(first, Usage(3000, 500), {"id": "r", "output": [{"id": "msg_1"}]})
    item = bounds.measure(api, {"input": [{"type": "item_reference", "id": "msg_1"}]}).bound
    whole = bounds.measure(api, {"previous_response_id": "r"}).bound
    assert 500 < item.tokens < 700 and 3500 < whole.tokens < 3700
    assert item.uncounted is whole.uncounted is None


def test_timings_and_geminis_thinking_budget_are_harmless():
    usage = {"latency_checkpoint": {"engine_ttft_ms": 30}, "request_count": 1, "acceptance_rate": 4}
    assert IN_CHAT.unknown_counts(usage | {"num_sources_used": 2}) == ["num_sources_used"]
    google = {"thinking_config": {"thinking_budget": 10}}
    assert IN_CHAT.unbounded_in({"extra_body": {"google": google}}) is None
    cached = {"extra_body": {"google": google | {"cached_content": "c"}}}
    assert IN_CHAT.unbounded_in(cached).cause.startswith("`extra_body`")
