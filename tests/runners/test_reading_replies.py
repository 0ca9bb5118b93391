"""The text that is graded is the model's answer: all of it, and nothing else."""

import json
import sqlite3
import threading

import pytest

from tests.runners.test_claude import HELLO, claude  # noqa: F401
from tests.runners.test_openai import DONE, USAGE, delta
from tests.support.messages import events, in_turn, message, thinking, tool_use
from tests.support.server import PRICE, Raw, chat, json_answer, refusal, sse
from workbench.common import limits
from workbench.runners.api import reader
from workbench.runners.inline_thinking import split

ANTHROPIC = "runner = 'anthropic'"
PRICED = f"runs = 1\nbudget_usd = 9\nbudget_runs = 1\nmax_tokens = 300\n{PRICE}"
HARMONY = "<|channel|>analysis<|message|>42?<|end|><|start|>assistant<|channel|>final<|message|>"


def escaped(*chunks):
    return b"".join(f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks)


@pytest.mark.parametrize(
    "text",
    [
        "<think>Is it 42? No.</think>It is 41.",
        "\n<think>\n42?\n</think>\n\nIt is 41.",
        "<think>42?</think> <think>No, not 42.</think>It is 41.",
        "<think>Do not print `</think>` or 42.</think>It is 41.",
        "Is it 42? No.</think>It is 41.",
        "Is it 42? No. </think> It is 41.",
        "maybe 42\n</think>\nIt is 41.",
        "maybe 42 </think>\n\nIt is 41.",
        "<thinking>42?</thinking>It is 41.",
        "<reasoning>4</reasoning><reasoning>2?</reasoning>It is 41.",
        "<seed:think>42?</seed:think>It is 41.",
        "[THINK]42?[/THINK]It is 41.",
        "◁think▷42?◁/think▷It is 41.",
        "<|channel>thought\n42?<channel|>It is 41.",
        f"{HARMONY}It is 41.<|return|>",
        f"<|start|>assistant{HARMONY}It is 41.",
        HARMONY.removeprefix("<|channel|>analysis<|message|>") + "It is 41.",
        "analysisIs it 42?assistantfinalIt is 41.",
    ],
)
def test_inline_thinking_is_parted_from_the_answer(text):
    parts = split(text)
    assert parts.answer == "It is 41."
    assert "42" in parts.thinking


@pytest.mark.parametrize("text", ["<think>Is it 42", "<|channel|>analysis<|message|>Is it 42"])
def test_thinking_that_never_ends_leaves_no_answer(text):
    assert (split(text).answer, split(text).thinking) == ("", "Is it 42")


@pytest.mark.parametrize(
    "text",
    [
        "Models wrap thoughts in <think> and </think> tags.",
        "Write <think>like this</think> first.",
        "Close it with </think> at the end.",
        "The closing tag is </think>",
        "Close it with `</think>`.",
        'Strip "</think>" first.',
        "</think> is the closing tag.",
        "<think> is a tag that some models use.",
        "<think> and </think> mark thoughts.",
        "For example:\n```\nHm.\n</think>\n\nYes.\n```",
        '{"text": "a.</think>b"}',
        "Harmony starts with <|channel|>analysis<|message|>.",
        "analysis shows that it is 41.",
    ],
)
def test_a_reply_that_only_mentions_a_tag_stays_whole(text):
    assert split(text).answer == text


def test_a_format_that_the_prompt_asks_for_is_the_answer():
    text = "<reasoning>42?</reasoning>41"
    assert split(text, "Explain in <reasoning> tags.").answer == text


def test_a_harmony_tool_call_is_a_tool_call():
    text = '<|channel|>commentary to=functions.f <|constrain|>json<|message|>{"a": 1}<|call|>'
    assert split(text).tool_calls == (("f", '{"a": 1}'),)


THOUGHT = "<think>It is bad? No.</think>Fine."


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ("", Raw(sse(*(delta(content=char) for char in THOUGHT), delta("stop")))),
        (ANTHROPIC, message(THOUGHT)),
    ],
)
def test_inline_thinking_is_kept_and_not_graded(project, server, keys, answer):
    server.answer = lambda _: answer
    project.scenario(f"runs = 1\n{keys}")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    ((reply, details),) = project.rows("SELECT reply, details FROM run")
    assert reply == "Fine."
    assert json.loads(details)["transcript"] == [{"type": "thinking", "text": "It is bad? No."}]


def test_a_rule_that_looks_for_a_thinking_tag_is_refused(project):
    project.graded_by("not_contains = '<think>'")
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "the rule cannot see it" in ran.err


def command(project, output, grader):
    project.write("out", output.encode())
    keys = """runner = 'command'\ncommand = 'cat "$WORKBENCH_SCENARIO_DIR/out"'\nmax_run_usd = 0"""
    case = f"[[case]]\nname = 'c'\nprompt = 'Go.'\ngraders = [{{ {grader} }}]"
    project.write("s.toml", f"{keys}\nruns = 1\n{case}")


@pytest.mark.parametrize("output", ["yes\n", "yes\r\n", "<think>no</think>\nyes\n"])
def test_a_command_s_last_newline_is_not_graded_now_or_later(project, output):
    command(project, output, "max_length = 3")
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    command(project, output, "max_length = 3, min_length = 3")
    assert project.json("regrade", "s.toml").counts() == [1, 0, 0, 0]


def test_thinking_in_a_reply_that_a_release_stored_is_not_regraded(project):
    project.graded_by("contains = 'fine'")
    project.run("measure", "s.toml")
    with sqlite3.connect(project.root / ".workbench/store.sqlite") as database:
        database.execute("UPDATE run SET reply = '<think>42?</think>41'")
    database.close()
    project.graded_by("contains = '42'")
    assert project.json("regrade", "s.toml").counts() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ("", Raw(sse(delta(refusal="I can"), delta("stop", refusal="not.")))),
        (
            "",
            json_answer(
                {"choices": [{"message": {"refusal": "I cannot."}, "finish_reason": "stop"}]}
            ),
        ),
        ("", Raw(sse(delta("stop", content=[{"type": "refusal", "refusal": "I cannot."}])))),
        ("", chat("I cannot.", finish="content_filter")),
        ("", chat("I cannot.", finish="SAFETY")),
        (ANTHROPIC, message("I cannot.", stop="refusal")),
    ],
)
def test_a_refusal_is_marked_and_keeps_its_text(ask, keys, answer):
    reply, error = ask(answer, keys)
    assert (reply.refused, reply.text, error) == (True, "I cannot.", None)


def test_claude_code_s_refusal_is_marked_and_keeps_its_text(ask, claude):  # noqa: F811
    claude.play("refusal")
    reply, error = ask(None, "runner = 'claude'")
    assert (reply.refused, reply.text, error) == (True, HELLO, None)


def test_an_empty_refusal_field_is_no_refusal(ask):
    reply, _ = ask(Raw(sse(delta("stop", content="Yes.", refusal=""))))
    assert not reply.refused


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "error", "abort", "new_word"])
def test_a_finish_reason_that_is_not_known_is_an_error_that_names_it(ask, reason):
    for answer, keys in (chat("I am", finish=reason), ""), (message("I", stop=reason), ANTHROPIC):
        assert f"`{reason}`" in ask(answer, keys)[1].message


@pytest.mark.parametrize(
    ("reasons", "cut"),
    [(["eos"], False), (["STOP"], False), (["model_length"], True), (["length", "stop"], True)],
)
def test_other_servers_words_for_an_end_are_understood(ask, reasons, cut):
    reply, error = ask(Raw(sse(delta(content="a"), *map(delta, reasons))))
    assert (reply.cut, error) == (cut, None)


def piece(name=None, arguments=None, **call):
    return delta(tool_calls=[{**call, "function": {"name": name, "arguments": arguments}}])


def test_a_character_split_between_events_arrives_whole(ask):
    high, low = "\ud83d", "\ude00"
    chunks = [delta(reasoning=high), delta(reasoning=low), delta(content=high), delta(content=low)]
    chunks += [piece("f", f'{{"a": "{high}'), piece(None, f'{low}"}}'), delta("stop")]
    reply, _ = ask(Raw(escaped(*chunks)))
    assert reply.text == '😀\n{"tool": "f", "arguments": {"a": "😀"}}'
    assert reply.transcript == [{"type": "thinking", "text": "😀"}]


def test_a_stream_is_read_whatever_its_line_ends_and_packets(ask):
    body = sse(delta(content="a\u2028é"), delta("stop", content="😀")).replace(b"\n", b"\r\n")
    body = b"\xef\xbb\xbf" + body.rstrip()
    headers = {"content-type": "text/event-stream; charset=latin-1"}
    assert ask(Raw([bytes([b]) for b in body], headers=headers))[0].text == "a\u2028é😀"


SAID = sse(delta("stop", content="fine"))
COUNTED = sse({"choices": [], "usage": USAGE})
STRAY = b"data: bye\n\n"
NOT_STREAMED = json_answer(delta("stop", content="fine") | {"usage": USAGE})
MESSAGE = b"".join(message("fine", usage={"input_tokens": 5, "output_tokens": 7}).body[::2])
COMPLETE = {
    "openai": ("", Raw(SAID + COUNTED + DONE)),
    "openai, no last event": ("", Raw(SAID + COUNTED)),
    "openai, a stray line before the usage": ("", Raw(SAID + STRAY + COUNTED + DONE)),
    "openai, not streamed": ("", NOT_STREAMED),
    "anthropic": (ANTHROPIC, Raw(MESSAGE)),
}


@pytest.fixture
def hang():
    released = threading.Event()
    yield lambda: released.wait(60)
    released.set()


@pytest.mark.parametrize("then", ["drops", "hangs", "adds a line", "sends an error"])
@pytest.mark.parametrize(("keys", "answer"), COMPLETE.values(), ids=COMPLETE)
def test_a_complete_reply_is_graded_whatever_follows(project, server, hang, keys, answer, then):
    more = {"hangs": hang, "adds a line": STRAY, "sends an error": sse({"error": {"code": 500}})}
    pieces = [answer.body, more.get(then, b"")]
    server.answer = lambda _: Raw(pieces, headers=answer.headers, drop=then == "drops")
    project.scenario(f"{PRICED}\n{keys}")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), project.replies(), len(server.received)) == ([1, 0, 0, 0], ["fine"], 1)
    assert (ran.json["cost_usd"], ran.json["unconfirmed_usd"]) == (0.007, 0)


@pytest.mark.parametrize(("keys", "answer"), COMPLETE.values(), ids=COMPLETE)
def test_calls_in_a_row_share_one_connection(project, server, monkeypatch, keys, answer):
    monkeypatch.setattr(reader, "_WAIT_FOR_CLOSE_S", 30)
    server.answer = lambda _: answer
    project.scenario(f"runs = 3\nconcurrency = 1\n{keys}")
    assert (project.json("measure", "s.toml").counts(), server.connections) == ([3, 0, 0, 0], 1)


def test_a_reply_whose_usage_never_comes_is_graded_at_the_timeout(project, server, hang):
    early = delta(content="fi") | {"usage": USAGE}
    server.answer = lambda _: Raw([sse(early, delta("stop", content="ne")), hang])
    project.scenario(f"{PRICED}\ntimeout_s = 1.5")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["unconfirmed_usd"]) == ([1, 0, 0, 0], 0.3)


def test_claude_code_s_result_is_graded_even_if_it_never_exits(claude, project):  # noqa: F811
    script = claude.folder / "claude"
    script.write_text(script.read_text().replace("exit 0", "exec sleep 60"))
    ran = claude.measure("budget_runs = 1\ntimeout_s = 1.5")
    assert (ran.counts(), project.replies(), ran.json["cost_usd"]) == ([1, 0, 0, 0], [HELLO], 0.004)


LONG = "x" * 600
TOO_LONG = {
    "reasoning": ("", Raw(sse(delta(reasoning=LONG)) * 2)),
    "tool arguments": ("", Raw(sse(piece("f", LONG)) * 2)),
    "one line": ("", Raw([b"data: ", *[b"x" * 100_000] * 9])),
    "one event of many lines": ("", Raw([b"data: x\n" * 10_000] * 9)),
    "a body that is not streamed": ("", Raw(b"[" + b"1," * 9000, headers={})),
    "Anthropic's thinking": (ANTHROPIC, message(thinking(LONG * 2))),
    "Anthropic's tool arguments": (ANTHROPIC, message(tool_use("f", a=LONG * 2))),
}


@pytest.mark.parametrize(("keys", "answer"), TOO_LONG.values(), ids=TOO_LONG)
def test_the_reply_limit_covers_all_that_is_kept(ask, monkeypatch, keys, answer):
    monkeypatch.setattr(limits, "REPLY_CHARS", 1000)
    assert "passed the limit of 1,000 characters" in ask(answer, keys)[1].message


def test_an_error_body_is_not_read_to_its_end(ask, hang):
    reply, error = ask(Raw([b"x" * 200_000, hang, b"y"], 500, {}))
    assert (reply.cost, error.retry, len(error.body)) == (0, True, 100_000)


@pytest.mark.parametrize("printed", ["x" * 50_000, "thinking"], ids=["one line", "thinking"])
def test_the_reply_limit_covers_claude_code(claude, project, monkeypatch, printed):  # noqa: F811
    monkeypatch.setattr(limits, "REPLY_CHARS", 1000)
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking"}}
    delta = {"type": "content_block_delta", "index": 0, "delta": {"thinking": LONG}}
    lines = [json.dumps({"type": "stream_event", "event": x}) + "\n" for x in (start, delta, delta)]
    claude.prints("".join(lines) if printed == "thinking" else printed, 0)
    assert claude.measure().counts() == [0, 0, 0, 1]
    assert "passed the limit" in project.rows("SELECT error FROM run")[0][0]


BUSY = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.mark.parametrize(
    ("keys", "first", "second"),
    [
        (ANTHROPIC, Raw(events({"type": "ping"}, BUSY)), Raw(MESSAGE)),
        ("", Raw(sse({"error": {"type": "server_error"}})), Raw(SAID + COUNTED)),
        ("", Raw(sse(delta(role="assistant"), {"error": {"code": 429}})), Raw(SAID + COUNTED)),
        ("", Raw(sse(delta("error") | {"error": {"code": "503"}})), Raw(SAID + COUNTED)),
        ("", json_answer(BUSY), Raw(SAID + COUNTED)),
    ],
)
def test_a_busy_provider_s_first_event_is_retried_at_no_cost(project, server, keys, first, second):
    server.answer = in_turn(first, second)
    project.scenario(f"{PRICED}\n{keys}")
    ran = project.json("measure", "s.toml")
    assert (ran.counts(), ran.json["cost_usd"]) == ([1, 0, 0, 0], 0.007)


def test_an_error_after_the_input_was_counted_is_retried_but_not_free(ask):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}
    reply, error = ask(Raw(events(start, BUSY)), f"{ANTHROPIC}\n{PRICE}")
    assert (reply.cost, error.retry) == (None, True)


@pytest.mark.parametrize(
    ("answer", "about_input"),
    [
        (refusal(400, code="content_filter"), True),
        (refusal(413), True),
        (refusal(422), True),
        (refusal(403, message="Flagged by Moderation"), True),
        (Raw(sse({"error": {"code": "content_filter"}})), True),
        (Raw(sse(delta(content="a"), {"error": {"message": "content policy"}})), True),
        (refusal(400, message="credit balance is too low"), False),
        (refusal(403), False),
        (refusal(500), False),
    ],
)
def test_an_error_says_whether_it_may_be_about_this_input_alone(ask, answer, about_input):
    assert ask(answer)[1].about_input == about_input
