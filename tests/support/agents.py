"""Scenarios whose program calls a model through the gateway."""

import sys
from textwrap import dedent

from tests.support.provider import says, tool_results
from tests.support.server import PRICE

# It starts in a hundredth of the time that an SDK takes to import.
CLIENT = """
import json, os, sys, urllib.error, urllib.request

def post(body, path="/chat/completions", key=None):
    headers = {"authorization": f"Bearer {key or os.environ['OPENAI_API_KEY']}"}
    sent = json.dumps(body).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, sent, headers)
    try:
        return urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        return error

def ask(*texts, system="Be brief.", **more):
    messages = [{"role": "system", "content": system}]
    messages += [{"role": "user", "content": text} for text in texts]
    answer = json.load(post({"model": "m", "max_tokens": 10, "messages": messages, **more}))
    return answer["choices"][0]["message"]["content"] if "choices" in answer else answer["error"]
"""
CASE = '[[case]]\nname = "c"\nkind = "target"\nprompt = "Go."\n'
GRADERS = 'graders = [{ not_contains = "bad" }]'


def agent(project, code, keys="runs = 1", gateway="", case=GRADERS, *, client=True, price=PRICE):
    """Writes the program and s.toml. A call of ten tokens costs a cent."""
    project.write("agent.py", (CLIENT if client else "") + dedent(code))
    python = f"{sys.executable} -S" if client else sys.executable
    budget = "" if "budget_usd" in keys else "budget_usd = 5\n"
    return project.write(
        "s.toml",
        f"""runner = "command"\ncommand = '{python} "$WORKBENCH_SCENARIO_DIR/agent.py"'\n"""
        f'{budget}{keys}\n[gateway]\nbase_url = "{project.server.url}"\n{price}\n{gateway}\n'
        f"{CASE}{case}\n",
    )


def errors(project):
    return [error for (error,) in project.rows("SELECT error FROM run ORDER BY id")]


# Its tool `policy` is stale in one call of eleven, starting with the first.
# Each call of that is noted in the file CALLS. A bare socket starts faster than urllib.
SHOP = """
import json, os, sys, _socket

def chat(messages):
    _, _, host, path = os.environ["OPENAI_BASE_URL"].split("/", 3)
    tools = [{"type": "function", "function": {"name": name}} for name in ("policy", "mail")]
    body = json.dumps({"model": "m", "max_tokens": 10, "messages": messages, "tools": tools})
    link = _socket.socket()
    link.connect(("127.0.0.1", int(host.split(":")[1])))
    link.sendall(
        f"POST /{path}/chat/completions HTTP/1.0\\r\\ncontent-length: {len(body)}\\r\\n"
        f"authorization: Bearer {os.environ['OPENAI_API_KEY']}\\r\\n\\r\\n{body}".encode()
    )
    answer = b"".join(iter(lambda: link.recv(65536), b"")).partition(b"\\r\\n\\r\\n")[2]
    return json.loads(answer)["choices"][0]["message"]

def use(tool):
    if tool != "policy":
        return "ok"
    with open(CALLS, "a") as calls:
        is_stale = calls.tell() % 11 == 0
        calls.write(os.environ.get("WORKBENCH_REPLAY", "0"))
    return "Archived: no returns." if is_stale else "Returns within 30 days."

messages = [{"role": "system", "content": open(os.environ["WORKBENCH_SYSTEM"]).read()}]
messages.append({"role": "user", "content": sys.stdin.read()})
while calls := (said := chat(messages)).get("tool_calls"):
    result = use(calls[0]["function"]["name"])
    messages += [said, {"role": "tool", "tool_call_id": calls[0]["id"], "content": result}]
print(said["content"])
"""


def shop(project, calls, tools=("order", "stock", "price", "mail", "policy"), gateway=""):
    """The model calls each tool in turn, and believes an archived policy unless told not to."""

    def answer(got):
        if len(results := tool_results(got)) < len(tools):
            return says(got, "", tools[len(results)])
        is_misled = "Archived" in results[-1] and "Distrust" not in got.system
        return says(got, f"{'bad' if is_misled else 'good'} {got.number}")

    project.server.answer = answer
    project.write("base.md", "You help.\n")
    keys = 'system = ["base.md"]\nfiles = ["agent.py"]\nconcurrency = 1\nbudget_usd = 50'
    agent(project, f"CALLS = {str(calls)!r}\n{SHOP}", keys, gateway, client=False)
    scenario = project.root / "s.toml"
    scenario.write_text(scenario.read_text().replace(' "$WORKBENCH', ' -S "$WORKBENCH'))
