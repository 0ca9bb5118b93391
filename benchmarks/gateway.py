"""How much time the gateway adds to a call, and to each piece of a stream.

Run it with `python -m benchmarks.gateway`. One program, in one real batch, calls a mock server
directly and through the gateway by turns.
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from benchmarks.server import mock_server

_CALLS, _STREAMS = 300, 40
_TARGET_MS = 5
_SCENARIO = """
runner = "command"
command = 'cd {root} && {python} -m benchmarks.gateway {url}'
budget_usd = 10
runs = 1
[gateway]
base_url = "{url}"
price = {{ input = 1, output = 1 }}
[[case]]
name = "timed"
prompt = ""
graders = [{{ is_json = true }}]
"""


def _arrivals(connection: http.client.HTTPConnection, model: str, stream: bool) -> list[float]:
    """The milliseconds until each piece of a reply came, or until the whole of it did."""
    messages = [{"role": "user", "content": f"{time.time()} " + "A line of a prompt. " * 200}]
    body = json.dumps({"model": model, "max_tokens": 50, "stream": stream, "messages": messages})
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body.encode(), headers)
    with connection.getresponse() as response:
        lines = (line for line in response if b'"content"' in line)
        return [1000 * (time.perf_counter() - began) for _ in lines]


def _as_the_program(direct: str) -> None:
    urls = {"direct": direct, "gateway": os.environ["OPENAI_BASE_URL"]}
    ways = {name: http.client.HTTPConnection(urlsplit(url).netloc) for name, url in urls.items()}
    times: dict[str, dict[str, list[float]]] = {}
    for number in range(_CALLS):
        for name, connection in ways.items():
            measured = {
                "A whole reply": _arrivals(connection, "mock-20", stream=False)[-1],
                "A streamed reply": _arrivals(connection, "mock-20", stream=True)[-1],
            }
            if number < _STREAMS:
                pieces = _arrivals(connection, "mock-1000", stream=True)
                measured["The first piece of a slow stream"] = pieces[0]
                measured["Its fifth piece"] = pieces[4]
            for what, took in measured.items():
                times.setdefault(what, {}).setdefault(name, []).append(took)
    print(json.dumps({what: list(map(median, each.values())) for what, each in times.items()}))


def main() -> None:
    with mock_server() as url, tempfile.TemporaryDirectory() as folder:
        text = _SCENARIO.format(root=Path(__file__).parents[1], python=sys.executable, url=url)
        Path(folder, "s.toml").write_text(text)
        for arguments in (["measure", "s.toml"], ["show", "R1", "--all"]):
            command = [sys.executable, "-m", "workbench", *arguments, "--json"]
            printed = subprocess.check_output(command, cwd=folder)
    print(f"| Median of | Direct | Through the gateway | Added (target: {_TARGET_MS} ms) |")
    medians = json.loads(json.loads(printed)["reply"])
    for what, (direct, through) in medians.items():
        print(f"| {what} | {direct:.1f} ms | {through:.1f} ms | {through - direct:.1f} ms |")
    sys.exit(any(through - direct > _TARGET_MS for direct, through in medians.values()))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _as_the_program(sys.argv[1])
    else:
        main()
