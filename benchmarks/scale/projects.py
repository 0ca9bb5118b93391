"""Writes the investigations that the benchmark runs."""

import subprocess
import sys
from pathlib import Path

TEXT_RULE = '{ contains = "fine" }'
PYTHON_GRADER = '{ python = "checks.py" }'
_SETTINGS = """
model = "mock-{latency_ms}"
base_url = "{url}"
price = {{ input = 1, output = 1 }}
budget_usd = 1000
concurrency = 16
system = ["system.md"]
"""
_ROWS = """
[[case]]
name = "tickets"
{key} = "tickets.csv"
prompt = "{prompt}"
graders = [{grader}]
"""
_ONE_INPUT = """
[[case]]
name = "fine"
kind = "target"
prompt = "Write."
graders = [{grader}]
"""
_HYPOTHESIS = """
[[hypothesis]]
id = "H{number}"
claim = "Seed {number} helps"
scenario = "h{number}.toml"
"""
_OF_AN_AGENT = """
runner = "command"
command = '{python} -S "$WORKBENCH_SCENARIO_DIR/agent.py" {steps} {remembered}'
budget_usd = 10
runs = 1
[gateway]
base_url = "{url}"
price = {{ input = 0.001, output = 0.001 }}
[[case]]
name = "long"
prompt = ""
graders = [{{ contains = "fine" }}]
"""
_AGENT = """
import http.client, json, os, sys, urllib.parse
steps, remembered = map(int, sys.argv[1:])
server = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
headers, messages = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}, []
for step in range(steps):
    messages.append({"role": "user", "content": f"Question {step}. " * 20})
    body = {"model": "mock-0", "max_tokens": 50, "messages": messages[1 - 2 * remembered :]}
    server.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
    messages.append(json.load(server.getresponse())["choices"][0]["message"])
print(messages[-1]["content"])
"""
# So small a drop cannot be ruled out early, so a comparison goes on over every row.
_EVERY_ROW = "max_drop = 0.0004\n"


def rows(
    folder: Path,
    url: str,
    key: str,
    number: int,
    *,
    latency_ms: int = 0,
    system: str = "Sort the ticket.",
    prompt: str = "{{ticket}}",
    every_row: bool = True,
) -> Path:
    """Writes s.toml, which reads so many rows as its `key`: a `dataset` or a `cases_file`."""
    settings = _SETTINGS.format(url=url, latency_ms=latency_ms)
    case = _ROWS.format(key=key, prompt=prompt, grader=TEXT_RULE)
    tickets = "".join(f"Ticket {n} asks for a refund,team {n % 7}\n" for n in range(number))
    return _write(
        folder,
        {
            "s.toml": settings + (_EVERY_ROW if key == "dataset" and every_row else "") + case,
            "pair.toml": 'extends = "s.toml"\n[proposed]\nparams = { temperature = 0.2 }\n',
            "system.md": system,
            "tickets.csv": "ticket,team\n" + tickets,
        },
    )


def with_a_change(folder: Path) -> Path:
    """Commits the folder on `main`, then edits its system prompt, for the gate to test."""
    git = ["git", "-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    for step in ("init -q -b main", "add .", "commit -q --no-gpg-sign -m Start"):
        subprocess.run([*git, *step.split()], cwd=folder, check=True)
    return _write(folder, {"system.md": "Sort the ticket with care."})


def one_input(folder: Path, url: str, grader: str) -> Path:
    """Writes s.toml, which has one case with this grader."""
    return _write(
        folder,
        {
            "s.toml": _SETTINGS.format(url=url, latency_ms=0) + _ONE_INPUT.format(grader=grader),
            "system.md": "Be brief.",
            "checks.py": 'def grade(output):\n    assert "fine" in output.text\n',
        },
    )


def with_a_function(folder: Path, url: str) -> Path:
    """Writes s.toml, and function.toml, in which a function takes the place of the mock."""
    files = {
        "function.toml": 'extends = "s.toml"\nrunner = "python"\nfunction = "app:answer"\n'
        "max_run_usd = 0\n",
        "app.py": 'def answer(prompt):\n    return "fine"\n',
    }
    return _write(one_input(folder, url, TEXT_RULE), files)


def hypotheses(folder: Path, url: str, number: int) -> Path:
    """Writes a notebook of so many hypotheses, each a small change to one scenario."""
    numbers = range(1, number + 1)
    change = 'extends = "s.toml"\n[proposed]\nparams = {{ seed = {} }}\n'
    files = {f"h{n}.toml": change.format(n) for n in numbers}
    files["notebook.toml"] = "format = 1\n" + "".join(_HYPOTHESIS.format(number=n) for n in numbers)
    return _write(one_input(folder, url, TEXT_RULE), files)


def agent(folder: Path, url: str, steps: int, remembered: int) -> Path:
    """Writes s.toml, whose program makes so many steps, and sends the latest few with each."""
    keys = {"python": sys.executable, "url": url, "steps": steps, "remembered": remembered}
    return _write(folder, {"s.toml": _OF_AN_AGENT.format(**keys), "agent.py": _AGENT})


def _write(folder: Path, files: dict[str, str]) -> Path:
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder
