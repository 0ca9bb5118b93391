"""Reads a call from a span's attributes: OpenTelemetry GenAI, old and new, and OpenInference."""

import re
from typing import Any

from workbench.importers.logs.parameters import typed
from workbench.importers.logs.record import (
    CallRecord,
    Malformed,
    decoded,
    first,
    table,
    tables,
    word,
)
from workbench.importers.logs.shapes import (
    conversation_key,
    is_conversation,
    kinds_of_blocks,
    role_of,
)
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES

INPUT_EVENTS = ("gen_ai.user.message", "gen_ai.client.inference.operation.details")
MESSAGE_EVENTS = {f"gen_ai.{x}.message": x for x in ("system", "user", "assistant", "tool")}
MESSAGE_EVENTS["gen_ai.choice"] = "assistant"
# Each holds a list of messages, whole or as a name for each of its parts.
_INPUTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "llm.prompts")
_VERTEX_REQUEST = "gcp.vertex.agent.llm_request"
_INPUTS_ELSEWHERE = ("ai.prompt.messages", _VERTEX_REQUEST)
_OUTPUTS = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "llm.completions")
_TOOLS = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools")
_REQUEST = "gen_ai.request."
_PARAMETERS = ("llm.", "llm.request.", "gen_ai.openai.request.", "openai.request.", _REQUEST)
_DOTTED = {
    "reasoning.level": "reasoning_effort",
    "previous_response.id": "previous_response_id",
    "choice.count": "n",
}
_URLS = ("url.full", "gen_ai.openai.api_base", "openai.api_base")
_GROUPS = re.compile(
    r"(llm|gen_ai|input|output|openinference)(\.(request|response|span|input|output))?"
)
_WRAPPERS = {"message", "message_content", "tool_call", "tool", "json_schema"}


def flattened(attributes: Json, prefix: str = "") -> Json:
    """Gives attributes that an export has nested, as in {"llm": {"tools": …}}, whole names."""
    found: Json = {}
    for key, value in attributes.items():
        if isinstance(value, dict) and (
            _GROUPS.fullmatch(prefix + key)
            or (prefix == _REQUEST and any(f"{key}.{inner}" in _DOTTED for inner in value))
        ):
            found |= flattened(value, f"{prefix}{key}.")
        else:
            found[prefix + key] = value
    return found


def is_tool(attributes: Json) -> bool:
    kind = word(attributes, "openinference.span.kind", "gen_ai.operation.name")
    return kind.lower() in ("tool", "execute_tool")


def convention_of(attributes: Json) -> str:
    """The name under which a span has its messages."""
    names = (*_INPUTS, *_INPUTS_ELSEWHERE)
    return next((x for x in names if any(key.startswith(x) for key in attributes)), "")


def response_id(attributes: Json) -> str:
    named = word(attributes, "gen_ai.response.id", "ai.response.id")
    return named or word(table(attributes.get("output.value")), "id")


def holds_a_request(attributes: Json) -> bool:
    kind = word(attributes, "openinference.span.kind").upper()
    operation = word(attributes, "gen_ai.operation.name", "llm.request.type")
    if kind not in ("", "LLM") or operation in ("execute_tool", "embeddings", "embedding"):
        return False
    starts = tuple(f"{name}." for name in _INPUTS)
    return bool(
        first(attributes, *_INPUTS)
        or any(attributes.get(name) not in (None, "{}") for name in _INPUTS_ELSEWHERE)
        or any(name.startswith(starts) and re.search(r"\.\d", name) for name in attributes)
        or _events(attributes, replies=False)
        or (kind and request_in(attributes.get("input.value")))
    )


def record_from(attributes: Json, sent: Any = None, received: Any = None) -> CallRecord:
    """Reads a call. `sent` and `received` are its input and output, if they were logged apart."""
    record = CallRecord({}, wrappers=[attributes], url=word(attributes, *_URLS))
    record.provider = word(attributes, "gen_ai.provider.name", "llm.provider", "gen_ai.system")
    # The whole request is more faithful than the attributes that were made from it.
    wholes = (sent, attributes.get("input.value"), attributes.get(_VERTEX_REQUEST))
    whole = next(filter(None, map(request_in, wholes)), {})
    body = record.body = _parameters(attributes) | whole
    if "model" not in whole:
        body |= _dotted_parameters(attributes)
    if not whole:
        body["messages"] = _input(attributes, record)
    if not body.get("tools") and (tools := _tools(attributes)):
        body["tools"] = tools
    if system := _system(attributes):
        body.setdefault("system", system)
    if not _is_one_of_the_apis(output := received or attributes.get("output.value")):
        output = received or _output(attributes) or output
    record.response = output
    ids = word(attributes, "gen_ai.response.id"), word(body, "previous_response_id")
    is_named_so = any(each.startswith("resp_") for each in ids)
    if is_named_so or word(attributes, "openai.api.type") == "responses":
        record.dialect = RESPONSES
    elif ids[1]:
        record.gaps.append("It goes on from an earlier response, whose turns the provider held.")
    return record


def request_in(value: Any) -> Json:
    """A request's body, from a logged input that is one or is a list of messages. Else empty."""
    value = decoded(value, '{["')
    if is_conversation(value):
        return {"messages": value}
    if not isinstance(value, dict):
        return {}
    key = conversation_key(value)
    if key and is_conversation(messages := decoded(value[key], "[")):
        return value | {key: messages}
    is_one_text = key in ("input", "contents") and isinstance(value[key], str)
    return value if "model" in value and is_one_text else {}


def _is_one_of_the_apis(output: Any) -> bool:
    return bool(table(output).keys() & {"choices", "output", "stop_reason"})


def _input(attributes: Json, record: CallRecord) -> Any:
    for name in (*_INPUTS, *_INPUTS_ELSEWHERE):
        found = _gathered(attributes, name, record.gaps)
        if isinstance(found, str) and found.lstrip().startswith(("[", "{")):
            raise Malformed(f"`{name}` is not JSON, and may have been cut short by a limit")
        match found:
            case [str(prompt)] if name == "llm.prompts":
                return prompt
        if found:
            return request_in(found).get("messages", found)
    if events := _events(attributes, replies=False):
        return events
    raise Malformed("its messages were not logged")


def _output(attributes: Json) -> Any:
    for name in (*_OUTPUTS, "gcp.vertex.agent.llm_response"):
        if found := _gathered(attributes, name):
            return found
    if attributes.keys() & {"ai.response.text", "ai.response.toolCalls"}:
        calls = tables(attributes.get("ai.response.toolCalls"))
        text = first(attributes, "ai.response.text")
        return {"role": "assistant", "content": text, "tool_calls": calls}
    return _events(attributes, replies=True) or first(attributes, "ai.response.object")


def _system(attributes: Json) -> Any:
    """The system prompt, which a logged input may lack although the attributes have it."""
    if given := first(attributes, "gen_ai.system_instructions"):
        return parts if isinstance(parts := decoded(given, "["), list) else given
    for name in _INPUTS:
        for message in tables(_gathered(attributes, name))[:1]:
            if role_of(message) == "system":
                return first(message, "content", "contents", "parts")
    return None


def _events(attributes: Json, *, replies: bool) -> list[Json]:
    return [
        _with_its_blocks({"role": MESSAGE_EVENTS[name], **event, **table(event.get("message"))})
        for event in tables(attributes.get("events"))
        if (name := word(event, "event.name")) in MESSAGE_EVENTS
        and (name == "gen_ai.choice") == replies
    ]


def _with_its_blocks(message: Any) -> Any:
    """Parses a message's blocks, which some libraries write as JSON: an attribute is only text."""
    if not isinstance(message, dict):
        return message
    content = first(message, "content", "message")  # Strands has a reply under `message`.
    if content in ("null", "None") and message.get("tool_calls"):
        return message | {"content": None}
    kinds = kinds_of_blocks(blocks := decoded(content, "["))
    # A tool may well have returned such JSON, and the model was then sent it as text.
    if kinds and (message.get("role") != "tool" or "tool_result" in kinds):
        return message | {"content": blocks}
    return message


def _parameters(attributes: Json) -> Json:
    found = {}
    for prefix in _PARAMETERS:
        for name, value in attributes.items():
            key = name.removeprefix(prefix)
            # Under `llm.` itself, most names are no parameters.
            is_parameter = prefix != "llm." or key.endswith(("_penalty", "top_k", "stop_sequences"))
            if key != name and "." not in key and is_parameter and key not in ("type", "functions"):
                found[key] = value
    found = typed(found) | table(attributes.get("llm.invocation_parameters"))
    names = ("llm.request.model_name", "llm.model_name", "gen_ai.response.model", "ai.model.id")
    found["model"] = first(found, "model", "model_name") or first(attributes, *names)
    if attributes.get("gen_ai.output.type") == "json" and not first(found, "response_format"):
        found["gen_ai.output.type"] = "json"  # Not known as a parameter, so its loss is named.
    return found


def _dotted_parameters(attributes: Json) -> Json:
    """The request's parameters with dotted names, such as `reasoning.level`.

    An unknown one keeps its name, so that the user can be told that it is left out.
    """
    names = (x.removeprefix(_REQUEST) for x in attributes if x.startswith(_REQUEST))
    return typed({_DOTTED.get(x, x): attributes[_REQUEST + x] for x in names if "." in x})


def _tools(attributes: Json) -> list[Any]:
    for name in _TOOLS:
        if isinstance(found := _gathered(attributes, name), list) and found:
            return [decoded(_unwrapped(each)) for each in found]
    offered = table(attributes.get("model_request_parameters"))  # Pydantic AI's.
    return tables(offered.get("function_tools")) + tables(offered.get("output_tools"))


def _gathered(attributes: Json, name: str, gaps: list[str] | None = None) -> Any:
    """The value of `name`, which may be spread over attributes such as `name.0.role`."""
    parts = {k[len(name) + 1 :]: x for k, x in attributes.items() if k.startswith(f"{name}.")}
    parts = {key: value for key, value in parts.items() if key[:1].isdecimal()}
    found = _nested(parts or decoded(attributes.get(name), '[{"'))
    if name in ("gen_ai.prompt", "gen_ai.completion") and parts and isinstance(found, list):
        found = list(map(_with_its_blocks, found))
    numbers = {key.partition(".")[0] for key in parts}
    if gaps is not None and numbers and max(map(len, numbers)) < 9:
        known = sorted(int(each) for each in numbers if each.isdecimal())
        # Some libraries keep 0 for a system prompt that may not be there.
        if known and (known[0] > 1 or known[-1] - known[0] >= len(known)):
            gaps.append(f"Some of the messages in `{name}` are missing from the log.")
    return found


def _nested(value: Any) -> Any:
    """Turns dotted names into objects and lists, without the wrappers that OpenInference adds."""
    if isinstance(value, list):
        return [_nested(each) for each in value]
    if not isinstance(value, dict) or not any(map(_is_spread, value)):
        return value
    groups: dict[str, Any] = {}
    for key, each in value.items():
        head, _, rest = key.partition(".")
        if not rest:
            groups[head] = each
        elif isinstance(groups.setdefault(head, {}), dict):
            groups[head] = groups[head] | {rest: each}
    if all(key.isdecimal() for key in groups):
        return [_nested(groups[key]) for key in sorted(groups, key=lambda key: (len(key), key))]
    found: Json = {}
    for key, each in groups.items():
        is_text = key in ("content", "text", "arguments", "parameters", "json_schema")
        inner = each if is_text else _nested(each)
        found |= inner if key in _WRAPPERS and isinstance(inner, dict) else {key: inner}
    return found


def _is_spread(key: str) -> bool:
    head, dot, _ = key.partition(".")
    return head.isdecimal() or head in _WRAPPERS or (bool(dot) and not head.startswith("gen_ai"))


def _unwrapped(tool: Any) -> Any:
    return tool.get("json_schema", tool) if isinstance(tool, dict) else tool
