"""How the processor time of `capture --run` grows with a run's steps.

Run it with `python -m benchmarks.long_runs`. A program holds one long conversation with a mock,
through the gateway. The command is timed in this process, since starting Python would hide growth.
"""

import http.client
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.server import mock_server
from workbench import cli

_STEPS, _TIMES = (50, 500), 5
_TARGET = 12
_SCENARIO = """
runner = "command"
command = 'cd {root} && {python} -m benchmarks.long_runs {steps}'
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


def _as_the_program(steps: int) -> None:
    connection = http.client.HTTPConnection(urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    messages = []
    for number in range(steps):
        messages.append({"role": "user", "content": f"Question {number}. " * 20})
        body = json.dumps({"model": "mock-0", "max_tokens": 50, "messages": messages})
        connection.request("POST", "/v1/chat/completions", body.encode(), headers)
        messages.append(json.load(connection.getresponse())["choices"][0]["message"])
    print(messages[-1]["content"])


def _seconds(steps: int, url: str) -> float:
    """The least of several times."""
    root, times = Path(__file__).parents[1], []
    with tempfile.TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()):
        text = _SCENARIO.format(root=root, python=sys.executable, url=url, steps=steps)
        Path("s.toml").write_text(text)
        subprocess.check_output([sys.executable, "-m", "workbench", "measure", "s.toml", "--json"])
        sys.argv[1:] = ["capture", "--run", "R1", "--step", str(steps)]
        for _ in range(_TIMES):
            began = time.process_time()
            with suppress(SystemExit):
                cli.main()
            times.append(time.process_time() - began)
        assert len(list(Path("recordings").iterdir())) == _TIMES
    return min(times)


def main() -> None:
    with mock_server() as url:
        short, long = (_seconds(steps, url) for steps in _STEPS)
    print(f"{_STEPS[0]} steps: {short:.3f} s. {_STEPS[1]} steps: {long:.3f} s.")
    print(f"That is {long / short:.1f} times as much (target: {_TARGET}).")
    sys.exit(long / short > _TARGET)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        _as_the_program(int(sys.argv[1]))
    else:
        main()
