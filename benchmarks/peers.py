"""Workbench beside a bare loop, Inspect and promptfoo, on one mock server on loopback.

Run it with `python -m benchmarks.peers`, with Node 22 on the PATH. It installs both peers under
.tools/, runs each with an emptied environment and a temporary home, and exits 1 on a missed target.
With `--loop` it compares Workbench with the bare loop alone, and installs nothing.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.server import mock_server

INSPECT, PROMPTFOO = "inspect-ai==0.3.298", "promptfoo@0.126.0"
_TOOLS = Path(__file__).parent.parent / ".tools"
_PROGRAMS = {
    "Workbench": Path(sys.executable).with_name("workbench"),
    "promptfoo": _TOOLS / "promptfoo/node_modules/.bin/promptfoo",
    "Inspect": _TOOLS / "inspect/bin/inspect",
}
_BARE_LOOP = Path(__file__).with_name("bare_loop.py")
_REPEATS, _TURNS, _AT_ONCE = 3, 7, 16
_OVER_THE_LOOP = 1.2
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


class Measured(NamedTuple):
    """A command's wall time, processor time and peak memory."""

    seconds: float
    processor_seconds: float
    megabytes: float

    @classmethod
    def median(cls, tries: Sequence["Measured"]) -> "Measured":
        return cls(*map(statistics.median, zip(*tries, strict=True)))


# Given a folder, the mock's address, a model and the runs, it returns a program's arguments.
Arguments = Callable[[Path, str, str, int], str]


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


def bare_loop(home: Path, url: str, model: str, runs: int) -> str:
    return f"{url} {model} {runs} {_AT_ONCE}"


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


_COMMANDS: dict[str, Arguments] = {
    "Workbench": workbench,
    "promptfoo": promptfoo,
    "Inspect": inspect,
}


def measure(tool: str, url: str, runs: int, latency_ms: int = 0) -> Measured:
    """Times a tool, as the median of three tries. With no runs, it times `--help`."""
    program = [str(_PROGRAMS[tool])]
    tries = [once(program, _COMMANDS[tool], url, runs, latency_ms) for _ in range(_REPEATS)]
    return Measured.median(tries)


def once(
    program: Sequence[str], arguments: Arguments, url: str, runs: int, latency_ms: int = 0
) -> Measured:
    """Times one start of a program in a new folder, and checks that it made so many calls."""
    with tempfile.TemporaryDirectory() as home:
        given = arguments(Path(home), url, f"mock-{latency_ms}", runs) if runs else "--help"
        before = _replies_so_far(url)
        measured = _timed([*program, *given.split()], home, url)
    if (made := _replies_so_far(url) - before - 1) != runs:
        raise SystemExit(f"`{' '.join(program)}` made {made} calls, not {runs}.")
    return measured


def _timed(command: list[str], home: str, url: str) -> Measured:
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
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(seconds, usage.ru_utime + usage.ru_stime, megabytes)


def _replies_so_far(url: str) -> int:
    """How many replies the mock has given, counting the one to this question."""
    answer = httpx.post(f"{url}/chat/completions", json={"model": "mock-0"}, trust_env=False).json()
    return int(answer["choices"][0]["message"]["content"].split()[1])


def beside_the_loop() -> bool:
    """Prints 1,000 runs of each, which take turns, and returns whether the target is met."""
    programs: dict[str, tuple[list[str], Arguments]] = {
        "Workbench": ([str(_PROGRAMS["Workbench"])], workbench),
        "A bare loop": ([sys.executable, str(_BARE_LOOP)], bare_loop),
    }
    with mock_server() as url:
        tries = [[once(*each, url, 1000) for each in programs.values()] for _ in range(_TURNS)]
    ours, loop = map(Measured.median, zip(*tries, strict=True))
    print("| 1,000 runs | Time | Processor time | Peak memory |\n|---|---|---|---|")
    for name, (seconds, of_processor, megabytes) in zip(programs, (ours, loop), strict=True):
        print(f"| {name} | {seconds:.2f} s | {of_processor:.2f} s | {megabytes:.0f} MB |")
    ratio = ours.seconds / loop.seconds
    target = f"at most {_OVER_THE_LOOP}{'' if ratio <= _OVER_THE_LOOP else ', missed'}"
    print(f"\nWorkbench takes {ratio:.2f} times as long ({target}).\n", flush=True)
    return ratio <= _OVER_THE_LOOP


def beside_the_peers() -> bool:
    """Prints the times of all three tools, and returns whether the targets are met."""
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
    return all(met for *_, met in rows)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--loop", action="store_true", help="Leave out Inspect and promptfoo.")
    only_the_loop = parser.parse_args().loop
    met = beside_the_loop()
    if not only_the_loop:
        met &= beside_the_peers()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
