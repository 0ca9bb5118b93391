"""Workbench beside Inspect and promptfoo, on one mock server on loopback.

Run it with `python -m benchmarks.peers`, with Node 22 on the PATH. It installs both peers under
.tools/, runs each with an emptied environment and a temporary home, and exits 1 on a missed target.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.server import mock_server

INSPECT, PROMPTFOO = "inspect-ai==0.3.298", "promptfoo@0.126.0"
_TOOLS = Path(__file__).parent.parent / ".tools"
_PROGRAMS = {
    "Workbench": Path(sys.executable).with_name("workbench"),
    "promptfoo": _TOOLS / "promptfoo/node_modules/.bin/promptfoo",
    "Inspect": _TOOLS / "inspect/bin/inspect",
}
_REPEATS, _AT_ONCE = 3, 16
_SCENARIO = """
model = "{model}"
base_url = "{url}"
price = {{ input = 1, output = 1 }}
budget_usd = 100
[[case]]
name = "fine"
prompt = "Write."
graders = [{{ contains = "fine" }}]
"""
_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes

@task
def fine():
    return Task(dataset=[Sample(input="Write.", target="fine")], scorer=includes())
"""


@dataclass(frozen=True)
class Measured:
    """A command's wall time and peak memory."""

    seconds: float
    megabytes: float


def install() -> None:
    """Installs the two peers under .tools/, unless they are there."""
    if not _PROGRAMS["Inspect"].exists():
        subprocess.run([sys.executable, "-m", "venv", _TOOLS / "inspect"], check=True)
        subprocess.run([_TOOLS / "inspect/bin/pip", "install", "-q", INSPECT, "openai"], check=True)
    if not _PROGRAMS["promptfoo"].exists():
        prefix = _TOOLS / "promptfoo"
        subprocess.run(["npm", "install", "--silent", "--prefix", prefix, PROMPTFOO], check=True)


def workbench(home: Path, url: str, model: str, runs: int) -> str:
    """Writes Workbench's input in `home`, and returns the arguments that run it."""
    (home / "s.toml").write_text(_SCENARIO.format(model=model, url=url))
    return f"measure s.toml --runs {runs} --concurrency {_AT_ONCE}"


def promptfoo(home: Path, url: str, model: str, runs: int) -> str:
    """Writes promptfoo's input in `home`, and returns the arguments that run it."""
    config = {
        "prompts": ["Write."],
        "providers": [{"id": f"openai:chat:{model}", "config": {"apiBaseUrl": url, "apiKey": "-"}}],
        "tests": [{"assert": [{"type": "contains", "value": "fine"}]}],
    }
    (home / "config.json").write_text(json.dumps(config))
    return (
        f"eval -c config.json --repeat {runs} -j {_AT_ONCE} --no-cache --no-table --no-progress-bar"
    )


def inspect(home: Path, url: str, model: str, runs: int) -> str:
    """Writes Inspect's input in `home`, and returns the arguments that run it."""
    (home / "fine.py").write_text(_TASK)
    limits = f"--epochs {runs} --max-connections {_AT_ONCE}"
    return f"eval fine.py --model openai-api/mock/{model} {limits} --display none"


_COMMANDS: dict[str, Callable[[Path, str, str, int], str]] = {
    "Workbench": workbench,
    "promptfoo": promptfoo,
    "Inspect": inspect,
}


def measure(tool: str, url: str, runs: int, latency_ms: int = 0) -> Measured:
    """Times a tool, as the median of three tries. With no runs, it times `--help`."""
    results = []
    for _ in range(_REPEATS):
        with tempfile.TemporaryDirectory() as home:
            arguments = (
                _COMMANDS[tool](Path(home), url, f"mock-{latency_ms}", runs) if runs else "--help"
            )
            before = _replies_so_far(url)
            results.append(_timed([str(_PROGRAMS[tool]), *arguments.split()], home, url))
            if (made := _replies_so_far(url) - before - 1) != runs:
                raise SystemExit(f"{tool} made {made} calls, not {runs}.")
    return Measured(*map(statistics.median, zip(*results, strict=True)))


def _timed(command: list[str], home: str, url: str) -> tuple[float, float]:
    """Runs a command, and returns its seconds and its peak megabytes."""
    env = {
        "PATH": os.environ["PATH"],
        "HOME": home,
        "MOCK_BASE_URL": url,
        "MOCK_API_KEY": "-",
        **{f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING")},
        # Whatever else a tool tries to send ends at the mock.
        "HTTPS_PROXY": url.removesuffix("/v1"),
        "NO_PROXY": "127.0.0.1",
    }
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=home, env=env, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            output.seek(0)
            raise SystemExit(f"{command[0]} failed:\n{output.read().decode()[-2000:]}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _replies_so_far(url: str) -> int:
    """How many replies the mock has given, counting the one to this question."""
    answer = httpx.post(f"{url}/chat/completions", json={"model": "mock-0"}, trust_env=False).json()
    return int(answer["choices"][0]["message"]["content"].split()[1])


def main() -> int:
    install()
    with mock_server() as url:
        fast, slow, helps = (
            {tool: measure(tool, url, runs, latency) for tool in _PROGRAMS}
            for runs, latency in ((1000, 0), (48, 1000), (0, 0))
        )
        large = measure("Workbench", url, 10_000)
    print(f"| Work | {' | '.join(_PROGRAMS)} |\n|---|---|---|---|")
    for work, results in (
        ("1,000 runs, no latency", fast),
        ("48 runs of 1 s", slow),
        ("`--help`", helps),
    ):
        print(f"| {work} | {' | '.join(f'{each.seconds:.2f} s' for each in results.values())} |")
    print(f"| Peak memory | {' | '.join(f'{x.megabytes:.0f} MB' for x in fast.values())} |")
    print(f"| 10,000 runs | {large.seconds:.1f} s, {large.megabytes:.0f} MB | | |")

    ours = fast["Workbench"]
    at_least = [
        ("1,000 runs: times faster than promptfoo", fast["promptfoo"].seconds / ours.seconds, 4),
        ("1,000 runs: times faster than Inspect", fast["Inspect"].seconds / ours.seconds, 8),
        (
            "`--help`: times faster than promptfoo",
            helps["promptfoo"].seconds / helps["Workbench"].seconds,
            8,
        ),
    ]
    at_most = [
        ("48 runs of 1 s, over the limit of 3 s", slow["Workbench"].seconds / 3, 1.35),
        ("Peak memory, over Inspect's", ours.megabytes / fast["Inspect"].megabytes, 0.5),
        ("10,000 runs over 1,000: time", large.seconds / ours.seconds, 11),
        ("10,000 runs over 1,000: memory", large.megabytes / ours.megabytes, 1.3),
    ]
    rows = [(name, ratio, f"≥ {target}", ratio >= target) for name, ratio, target in at_least]
    rows += [(name, ratio, f"≤ {target}", ratio <= target) for name, ratio, target in at_most]
    print("\n| Ratio | Measured | Target |\n|---|---|---|")
    for name, ratio, target, met in rows:
        print(f"| {name} | {ratio:.2f} | {target}{'' if met else ', missed'} |")
    return 0 if all(met for *_, met in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
