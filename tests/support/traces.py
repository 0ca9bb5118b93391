"""One small trace, written as each tool exports it: a question, a tool's result, and a reply."""

import json

from workbench.importers.logs.conversation import conversation_in
from workbench.importers.logs.log import Log

SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}}
FUNCTION = {"name": "find", "description": "Finds an order.", "parameters": SCHEMA}
TOOL = {"type": "function", "function": FUNCTION}
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is order 7?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"status": "lost"}'},
    {"role": "assistant", "content": "So sorry."},
]
PARAMS = {"temperature": 0.2, "max_tokens": 50}
# How many of the messages each step was sent. The later step is logged first, as spans often are.
STEPS = (4, 2)


def request(sent=4):
    return {"model": "m", **PARAMS, "tools": [TOOL], "messages": MESSAGES[:sent]}


def response(sent=4):
    return {"choices": [{"message": MESSAGES[sent]}]}


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


def read(folder, values, number=1):
    (folder / "log.json").write_text(lines(values))
    with Log([folder / "log.json"]) as log:
        return conversation_in(log, next(log.calls(number)))


def spread(prefix, value):
    """A nested value as attributes with dotted names."""
    if not isinstance(value, dict | list):
        return {} if value is None else {prefix: value}
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: x for key, each in pairs for k, x in spread(f"{prefix}.{key}", each).items()}


def with_parts(message):
    parts = [{"type": "text", "content": message["content"]}]
    if message["role"] == "tool":
        parts = [{"type": "tool_call_response", "id": "c1", "response": message["content"]}]
    if "tool_calls" in message:
        parts = [{"type": "tool_call", "id": "c1", "name": "find", "arguments": {"id": 7}}]
    return {"role": message["role"], "parts": parts}


def gen_ai(sent):
    return {
        **spread("gen_ai.request", {"model": "m", **PARAMS}),
        "gen_ai.operation.name": "chat",
        "gen_ai.system_instructions": json.dumps(with_parts(MESSAGES[0])["parts"]),
        "gen_ai.input.messages": json.dumps(list(map(with_parts, MESSAGES[1:sent]))),
        "gen_ai.output.messages": json.dumps([with_parts(MESSAGES[sent])]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **FUNCTION}]),
    }


def older_gen_ai(sent):
    flat = [{"id": "c1", **CALL["function"]}]
    messages = [x | {"tool_calls": flat} if "tool_calls" in x else x for x in MESSAGES]
    return {
        **spread("gen_ai.request", {"model": "m", **PARAMS}),
        **spread("gen_ai.prompt", messages[:sent]),
        **spread("gen_ai.completion", [messages[sent]]),
        **spread("llm.request.functions", [FUNCTION | {"parameters": json.dumps(SCHEMA)}]),
        "llm.request.type": "chat",
        "llm.request.reasoning_effort": "[]",
    }


def open_inference(sent):
    wrapped = [{"tool_call": CALL}]
    messages = [
        {"message": x | {"tool_calls": wrapped} if "tool_calls" in x else x} for x in MESSAGES
    ]
    text = {"message_content": {"type": "text", "text": MESSAGES[1]["content"]}}
    messages[1] = {"message": {"role": "user", "contents": [text]}}
    return {
        **spread("llm.input_messages", messages[:sent]),
        **spread("llm.output_messages", [messages[sent]]),
        "llm.tools.0.tool.json_schema": json.dumps(TOOL),
        "llm.model_name": "m",
        "llm.invocation_parameters": json.dumps(PARAMS),
        "openinference.span.kind": "LLM",
    }


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": otlp_pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(otlp_value, value))}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}


def otlp_pairs(values):
    return [{"key": k, "value": otlp_value(x)} for k, x in values.items() if x is not None]


def span(name, attributes, start=0, parent="root", trace="t1"):
    ids = {"traceId": trace, "spanId": name, "parentSpanId": parent}
    return ids | {"startTimeUnixNano": str(start), "attributes": otlp_pairs(attributes)}


def spans(convention):
    calls = [span(f"s{sent}", convention(sent), sent) for sent in STEPS]
    return [*calls, span("root", {"http.method": "POST"}, parent="")]


def otlp(some_spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": some_spans}]}]}


def tempo(convention):
    return {"batches": [{"instrumentationLibrarySpans": [{"spans": spans(convention)}]}]}


def jaeger(convention):
    def one(sent):
        tags = [{"key": key, "value": x} for key, x in convention(sent).items()]
        return {"traceID": "t1", "spanID": f"s{sent}", "startTime": sent, "tags": tags}

    return {"data": [{"traceID": "t1", "spans": list(map(one, STEPS)), "processes": {}}]}


def log_events():
    """Spans with no content, and the log events that hold it."""

    def event(sent, name, body):
        ids = {"traceId": "t1", "spanId": f"s{sent}", "timeUnixNano": str(sent)}
        return ids | {"eventName": f"gen_ai.{name}", "body": otlp_value(body)}

    def bare(sent):
        return {key: x for key, x in gen_ai(sent).items() if "request" in key or "tool" in key}

    events = []
    for sent in STEPS:
        for message in MESSAGES[:sent]:
            body = {
                "id" if k == "tool_call_id" else k: x for k, x in message.items() if k != "role"
            }
            events.append(event(sent, f"{message['role']}.message", body))
        events.append(event(sent, "choice", {"index": 0, "message": MESSAGES[sent]}))
    return [otlp(spans(bare)), {"resourceLogs": [{"scopeLogs": [{"logRecords": events}]}]}]


def generation(sent, **fields):
    return {
        "id": f"g{sent}",
        "traceId": "t1",
        "type": "GENERATION",
        "startTime": f"2026-01-01T00:00:0{sent}.000Z",
        "model": "m",
        "modelParameters": {"temperature": "0.2", "max_tokens": 50},
        "input": {"messages": MESSAGES[:sent], "tools": [TOOL]},
        "output": MESSAGES[sent],
    } | fields


def langfuse(fields=lambda sent: {}):
    scores = [{"name": "Tone", "value": 0.5}, {"name": "right", "value": 0, "observationId": "g4"}]
    observations = [generation(sent, **fields(sent)) for sent in STEPS]
    observations.append({"id": "o", "traceId": "t1", "type": "SPAN", "input": MESSAGES[:2]})
    return {"trace": {"id": "t1", "projectId": "p", "scores": scores}, "observations": observations}


def as_langchain_handler(sent):
    """It moves tool calls, logs tools as messages, and parses what was JSON."""
    messages = [*MESSAGES[:2], {"role": "assistant", "additional_kwargs": {"tool_calls": [CALL]}}]
    messages.append(MESSAGES[3] | {"content": {"status": "lost"}})
    return {"input": json.dumps([*messages[:sent], {"role": "tool", "content": TOOL}])}


def as_gemini(sent):
    parts = [
        {"role": "user", "parts": [{"text": MESSAGES[1]["content"]}]},
        {
            "role": "model",
            "parts": [{"function_call": {"id": "c1", "name": "find", "args": {"id": 7}}}],
        },
        {
            "role": "user",
            "parts": [{"function_response": {"name": "find", "response": {"status": "lost"}}}],
        },
        {"role": "model", "parts": [{"text": "So sorry."}]},
    ]
    schema = {"type": "OBJECT", "properties": {"id": {"type": "INTEGER"}}}
    tools = [{"function_declarations": [FUNCTION | {"parameters": schema}]}]
    config = {"system_instruction": "Be brief.", "tools": tools}
    return {
        "input": {"contents": parts[: sent - 1], "config": config},
        "output": {"content": parts[sent - 1]},
    }


def as_langchain(message):
    kind = {"system": "System", "user": "Human", "assistant": "AI", "tool": "Tool"}[message["role"]]
    kwargs = {key: x or "" for key, x in message.items() if key != "role"}
    if "tool_calls" in kwargs:
        kwargs["tool_calls"] = [
            {"id": "c1", "name": "find", "args": {"id": 7}, "type": "tool_call"}
        ]
    return {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": kwargs}


def run(sent, **fields):
    ids = {"id": f"r{sent}", "trace_id": "t1", "parent_run_id": "t1", "dotted_order": "o"}
    return ids | {"start_time": f"2026-01-01T00:00:0{sent}"} | fields


def langsmith_export():
    root = {"id": "t1", "trace_id": "t1", "run_type": "chain", "inputs": {"messages": MESSAGES[:2]}}
    runs = [
        run(
            sent,
            run_type="llm",
            inputs={"messages": [list(map(as_langchain, MESSAGES[:sent]))]},
            outputs={"generations": [[{"text": "", "message": as_langchain(MESSAGES[sent])}]]},
            extra={"invocation_params": {"model": "m", "_type": "chat", "tools": [TOOL], **PARAMS}},
        )
        for sent in STEPS
    ]
    return [root | {"feedback_stats": {"tone": {"n": 2, "avg": 0.5}}}, *runs]


def langsmith_upload():
    return {
        "post": [run(sent, run_type="llm", inputs=request(sent), outputs={}) for sent in STEPS],
        "patch": [run(sent, outputs=response(sent)) for sent in STEPS],
    }


def litellm(sent):
    return {
        "trace_id": "t1",
        "call_type": "acompletion",
        "custom_llm_provider": "openai",
        "startTime": 1.5 * sent,
        "model": "openai/m",
        "messages": MESSAGES[:sent],
        "model_parameters": {**PARAMS, "tools": [TOOL], "stream": False},
        "response": response(sent),
        "requester_ip_address": "203.0.113.9",
        "metadata": {"user_api_key_user_email": "ann@example.com"},
    }


def batch():
    requests = [{"custom_id": f"b{x}", "body": request(x)} for x in (2, 4)]
    return requests + [{"custom_id": f"b{x}", "response": {"body": response(x)}} for x in STEPS]


def claude_line(uuid, parent, role, content, reply=None, **fields):
    message = {"role": role, "content": content} | ({"id": reply, "model": "m"} if reply else {})
    ids = {"uuid": uuid, "parentUuid": parent, "sessionId": "s"}
    return ids | {"type": role, "message": message} | fields


def use(call):
    return {"type": "tool_use", "id": call, "name": "find", "input": {"id": 7}}


def result(call):
    return {"type": "tool_result", "tool_use_id": call, "content": f"of {call}"}


def claude_code():
    """Two calls in one reply whose results come the other way round, and a branch given up."""
    return [
        {"type": "summary", "summary": "Orders"},
        claude_line("u1", None, "user", "Where is order 7?"),
        claude_line("a1", "u1", "assistant", [{"type": "text", "text": "Looking."}], "m1"),
        claude_line("a2", "a1", "assistant", [use("c1")], "m1"),
        claude_line("a3", "a2", "assistant", [use("c2")], "m1"),
        claude_line("x1", None, "user", "Search.", isSidechain=True),
        claude_line("x2", "x1", "assistant", "Found.", "m2", isSidechain=True),
        claude_line("r2", "a3", "user", [result("c2")]),
        claude_line("r1", "a2", "user", [result("c1")]),
        claude_line("u2", "r1", "user", "Never mind."),
        {"type": "system", "uuid": "h", "parentUuid": "r1", "sessionId": "s"},
        claude_line("a4", "h", "assistant", [{"type": "text", "text": "So sorry."}], "m3"),
    ]


# Each is a list of the JSON values in a file.
EXPORTS = {
    "otlp": [otlp(spans(gen_ai))],
    "otlp, a span a line": [otlp([each]) for each in spans(open_inference)],
    "tempo": [tempo(older_gen_ai)],
    "jaeger": [jaeger(open_inference)],
    "log events": log_events(),
    "langfuse": [langfuse()],
    "langfuse, from langchain": [langfuse(as_langchain_handler)],
    "langfuse, from gemini": [langfuse(as_gemini)],
    "langfuse, with attributes": [
        langfuse(lambda x: {"input": MESSAGES[1:x], "metadata": {"attributes": open_inference(x)}})
    ],
    "langsmith": langsmith_export(),
    "langsmith, uploaded": [langsmith_upload()],
    "litellm": list(map(litellm, STEPS)),
    "batch": batch(),
    "any messages": [
        {
            "chat": {"history": MESSAGES[:x], "tools": [TOOL], **PARAMS},
            "model": "m",
            "reply": MESSAGES[x],
        }
        for x in (2, 4)
    ],
}
