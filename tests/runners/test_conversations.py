"""What both HTTP runners can send: images, earlier turns and the user's own parameters."""

import base64

import pytest

from tests.support.messages import api_error, message

PNG = b"\x89PNG\r\n\x1a\n"
ENCODED = base64.b64encode(PNG).decode()
REJECTED = """
[[case]]
name = "rework"
prompt = "Try again."
images = ["frame.png"]
graders = [{ contains = "fine" }]
turns = [
  { role = "user", content = "Plan it." },
  { role = "assistant", tool_calls = [
    { id = "a", name = "submit", arguments = { keep = 3 } }, { id = "b", name = "length" },
  ] },
  { role = "tool", tool_call_id = "a", content = "Rejected." },
  { role = "tool", tool_call_id = "b", content = "40" },
]
"""


def replayed(project, server, runner):
    project.write("frame.png", PNG)
    project.scenario(f'runner = "{runner}"\nruns = 1', REJECTED)
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    body = server.received[0].body
    assert not body.keys() & {"temperature", "top_p", "top_k", "seed"}
    return body["messages"]


def test_openai_gets_turns_tool_calls_and_images(project, server):
    def call(id_, name, arguments):
        return {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}

    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{ENCODED}"}}
    calls = [call("a", "submit", '{"keep": 3}'), call("b", "length", "{}")]
    assert replayed(project, server, "openai")[1:] == [
        {"role": "user", "content": "Plan it."},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "content": "Rejected."},
        {"role": "tool", "tool_call_id": "b", "content": "40"},
        {"role": "user", "content": [{"type": "text", "text": "Try again."}, image]},
    ]


def test_anthropic_gets_turns_tool_calls_and_images(project, server):
    server.answer = lambda _: message("fine")
    calls = [
        {"type": "tool_use", "id": "a", "name": "submit", "input": {"keep": 3}},
        {"type": "tool_use", "id": "b", "name": "length", "input": {}},
    ]
    last = [
        {"type": "tool_result", "tool_use_id": "a", "content": "Rejected."},
        {"type": "tool_result", "tool_use_id": "b", "content": "40"},
        {"type": "text", "text": "Try again."},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": ENCODED}},
    ]
    assert replayed(project, server, "anthropic") == [
        {"role": "user", "content": "Plan it."},
        {"role": "assistant", "content": calls},
        {"role": "user", "content": last},
    ]


@pytest.mark.parametrize("runner", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("refusal", "said"),
    [
        ("temperature: not supported for this model", "remove `temperature` in `params`"),
        ("Invalid request", "`params` held `temperature`, `top_k`"),
    ],
)
def test_a_rejected_parameter_is_named(project, server, runner, refusal, said):
    server.answer = lambda _: api_error(400, "invalid_request_error", refusal)
    project.scenario(f'runner = "{runner}"\nparams = {{ temperature = 0.2, top_k = 5 }}')
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["cost_usd"]) == (3, 0)
    assert said in ran.json["why_stopped"]
