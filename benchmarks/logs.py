"""The memory and the time that listing a large log takes.

Run it with `python -m benchmarks.logs [MEGABYTES]`. It writes each kind of log to a temporary
folder, and lists it with the real command in a process of its own.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

_TARGET_MB = 200
_WORDS = [f"{start}{end}" for start in ("order", "refund", "late", "café") for end in range(50)]


def _messages(words: int) -> list[dict[str, str]]:
    texts = (" ".join(random.choices(_WORDS, k=words)) for _ in range(3))
    roles = ("system", "user", "assistant")
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


def _request(_: int) -> object:
    *asked, reply = _messages(40)
    return {"request": {"model": "m", "messages": asked}, "response": reply}


def _span(number: int) -> object:
    """A trace's two spans lie 10,000 lines apart."""
    *asked, reply = _messages(200)
    values = {"gen_ai.input.messages": asked, "gen_ai.output.messages": [reply]}
    pairs = [{"key": key, "value": {"stringValue": json.dumps(x)}} for key, x in values.items()]
    trace = f"{number // 20_000}-{number % 10_000}"
    span = {"traceId": trace, "spanId": str(number), "startTimeUnixNano": number}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"attributes": pairs}]}]}]}


def _measure(line: Callable[[int], object], megabytes: int, log: Path) -> tuple[int, float, float]:
    """Returns the calls, the most megabytes held, and the seconds of processor time."""
    calls = 0
    with log.open("w") as file:
        while calls % 1000 or file.tell() < megabytes * 1_000_000:
            file.write(json.dumps(line(calls)) + "\n")
            calls += 1
    command = [sys.executable, "-m", "workbench", "capture", str(log), "--list", "--json", "--all"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert process.stdout
    listed = sum(b'"record"' in each for each in process.stdout)
    _, status, used = os.wait4(process.pid, 0)
    assert (status, listed) == (0, calls)
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return calls, peak / 1e6, used.ru_utime + used.ru_stime


def main() -> None:
    random.seed(0)
    megabytes, peaks = int(sys.argv[1]) if sys.argv[1:] else 500, []
    print("| Log | Calls | Peak memory | Processor time |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, line in (("Requests", _request), ("OTLP spans", _span)):
            calls, peak, seconds = _measure(line, megabytes, Path(folder) / "log.jsonl")
            print(f"| {name} | {calls:,} | {peak:.0f} MB | {seconds:.0f} s |", flush=True)
            peaks.append(peak)
    sys.exit(max(peaks) >= _TARGET_MB)


if __name__ == "__main__":
    main()
