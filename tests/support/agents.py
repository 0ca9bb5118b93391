"""Scenarios whose program calls a model through the gateway."""

import sys
from textwrap import dedent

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
