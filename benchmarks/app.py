"""Times the app on a real pseudo-terminal: its first frame, and its keys under load.

Run it with `python -m benchmarks.app`, and add `dataset`, `grid` or `steps` for that part alone. It
exits 1 if a target is missed.
"""

import fcntl
import os
import pty
import random
import re
import select
import sqlite3
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks.server import mock_server
from workbench.evidence.order import order_of
from workbench.store import batches
from workbench.store.database import Store

FIRST_FRAME_S, KEY_S = 0.8, 0.05
_WORKBENCH = [sys.executable, "-m", "workbench"]
_HYPOTHESES, _RUNS, _STARTS, _KEYS = 200, 100_000, 7, 200
# A key, and something that is drawn only in answer to it.
PRESSES = [(key, "┏") for key in "2341"]
_BARE_APP = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self): yield Static("Ledger")
Bare().run()
"""
# A grader that floods stderr. It ends before the limit on what is kept, and the next takes over.
_FLOOD = """
import sys, time
began = time.monotonic()
for burst in range(60):
    sys.stderr.write("".join(f"line {burst * 1000 + n}\\n" for n in range(1000)))
    time.sleep(max(began + (burst + 1) / 10 - time.monotonic(), 0))
"""
_SCENARIO = """
model = "mock-{latency}"
base_url = "{url}"
concurrency = 16
[[case]]
name = "fine"
kind = "target"
prompt = "Write."
graders = [{grader}]
"""
_ROWS = 10_000
_DATASET = """
model = "mock-{latency}"
base_url = "{url}"
concurrency = 16
[[case]]
name = "tickets"
dataset = "tickets.csv"
prompt = "{{{{ticket}}}}"
graders = [{{ contains = "{{{{word}}}}" }}]
"""
_MODELS, _TEMPERATURES, _GRID_ROWS = 10, 5, 2_000
_STEPS = 200
# An agent whose conversation grows by a reply and a tool's result of 2,000 characters each step.
_AGENT = f"""
import json, os, urllib.request
messages = [{{"role": "system", "content": "You are an agent. " * 200}}]
for step in range(1, {_STEPS + 1}):
    messages.append({{"role": "user", "content": f"<result-{{step}}> " + "A line of it. " * 143}})
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps({{"model": "mock-0", "max_tokens": 50, "messages": messages}}).encode(),
        {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}},
    )
    messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
print("All is fine.")
"""
_OF_THE_AGENT = """
runner = "command"
command = '{python} -S "$WORKBENCH_SCENARIO_DIR/agent.py"'
max_run_usd = 1
budget_usd = 5
runs = 2
[gateway]
base_url = "{url}"
price = {{ input = 0, output = 1 }}
[[case]]
name = "long"
prompt = "Go."
graders = [{{ contains = "fine" }}]
"""


class Terminal:
    """Our end of the pseudo-terminal that the app draws on."""

    def __init__(self, master: int) -> None:
        self._master = master
        self.began = time.perf_counter()

    def wait_for(self, text: str) -> float:
        """Reads until the text is drawn, and returns the time at which it was."""
        seen = b""
        while text.encode() not in seen:
            if not select.select([self._master], [], [], 30)[0]:
                raise SystemExit(f"The app never drew {text!r}.")
            seen = seen[-100:] + os.read(self._master, 65536)
        return time.perf_counter()

    def idle(self, seconds: float) -> None:
        """Waits, and discards what is drawn meanwhile."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            if select.select([self._master], [], [], left)[0]:
                os.read(self._master, 65536)

    def answer_time(self, key: str, drawn: str) -> float:
        """Presses a key, and returns the seconds until `drawn` appears."""
        sent = time.perf_counter()
        os.write(self._master, key.encode())
        return self.wait_for(drawn) - sent


@contextmanager
def on_terminal(command: list[str], folder: Path) -> Iterator[Terminal]:
    """Runs a command on a pseudo-terminal of 120 by 36, and kills it afterwards."""
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 36, 120, 0, 0))
    # Without colour, the focused panel has a heavy border, which is how a key's answer is seen.
    env = os.environ | {"TERM": "xterm-256color", "NO_COLOR": "1", "WORKBENCH_CONFIG": str(folder)}
    terminal = Terminal(master)
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=slave, stdout=slave, stderr=slave
    ) as app:
        try:
            yield terminal
        finally:
            app.kill()
            os.close(master)
            os.close(slave)


def start_times(command: list[str], folder: Path, *texts: str) -> list[float]:
    """The median seconds from launch to each text in turn."""
    times = []
    for _ in range(_STARTS):
        with on_terminal(command, folder) as terminal:
            times.append([terminal.wait_for(text) - terminal.began for text in texts])
    return [statistics.median(column) for column in zip(*times, strict=True)]


def key_times(folder: Path, ready: str) -> tuple[float, float]:
    """The median and the 95th percentile, from a key to the redrawn panel."""
    pauses, times = random.Random(1), []
    with on_terminal(_WORKBENCH, folder) as terminal:
        terminal.wait_for(ready)
        terminal.idle(2)
        for press in range(_KEYS):
            key, drawn = PRESSES[press % len(PRESSES)]
            terminal.idle(pauses.uniform(0.05, 0.15))
            times.append(terminal.answer_time(key, drawn))
    return statistics.median(times), statistics.quantiles(times, n=20)[-1]


def investigation(
    folder: Path, url: str, hypotheses: int, runs: int, workbench: Sequence[str] = _WORKBENCH
) -> Path:
    """Makes an investigation of this size. One batch is really run, and the rest are copies."""
    folder.mkdir()
    (folder / "base.toml").write_text(
        _SCENARIO.format(latency=0, url=url, grader='{ contains = "fine" }')
    )
    entries = []
    for number in range(1, hypotheses + 1):
        (folder / f"h{number}.toml").write_text('extends = "base.toml"\n')
        entries.append(
            f'[[hypothesis]]\nid = "H{number}"\nclaim = "Claim"\nscenario = "h{number}.toml"\n'
        )
    (folder / "notebook.toml").write_text("".join(entries))
    test = ["test", "H1", "--rule", "contracts", "--runs", str(runs // hypotheses), "--quiet"]
    subprocess.run([*workbench, *test], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    _copy_first_batch(folder, hypotheses, runs // hypotheses)
    return folder


def _copy_first_batch(folder: Path, copies: int, runs: int) -> None:
    """Copies the first batch, its runs and its finding for each further hypothesis."""
    notebook = (folder / "notebook.toml").read_text()
    finding = notebook[notebook.index("[[finding]]") :]
    finding = re.sub(r"(?m)^(hypothesis_)?entry = .*\n", "", finding)  # Each copy is its own.
    with closing(sqlite3.connect(folder / ".workbench/store.sqlite")) as store, store:
        ((uid,),) = store.execute("SELECT uid FROM batch")
        for n in range(2, copies + 1):
            name, shift = f"'h{n}.toml'", (n - 1) * runs
            batch = {"id": n, "uid": f"'{uid}{n}'", "hypothesis": f"'H{n}'", "runs": 0}
            changes = {
                "batch": batch | dict.fromkeys(("scenario", "account", "file"), name),
                "batch_record": {"batch": n},
                "run": {"id": f"id + {shift}", "batch": n},
                "grade": {"id": "NULL", "batch": n, "run": f"run + {shift}"},
            }
            for table, changed in changes.items():
                _copy(store, table, changed, "id = 1" if table == "batch" else "batch = 1")
            copy = finding.replace(uid, f"{uid}{n}").replace('"H1"', f'"H{n}"')
            notebook += copy.replace('"B1"', f'"B{n}"').replace("h1.toml", f"h{n}.toml")
    (folder / "notebook.toml").write_text(notebook)


def _copy(store: sqlite3.Connection, table: str, changed: Mapping[str, object], where: str) -> None:
    """Adds a copy of some rows of a table, with other values in these columns."""
    columns = [row[1] for row in store.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(str(changed.get(column, column)) for column in columns)
    store.execute(f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {where}")


@contextmanager
def under_load(folder: Path, url: str) -> Iterator[None]:
    """Keeps a batch going: 16 runs stream while a grader prints 10,000 lines a second."""
    (folder / "flood.py").write_text(_FLOOD)
    turn, script = folder / "turn", folder / "flood.py"
    flood = f"mkdir {turn} 2>/dev/null || exit 0; {sys.executable} -S {script}; rmdir {turn}"
    scenario = _SCENARIO.format(latency=2000, url=url, grader=f"{{ command = '{flood}' }}")
    (folder / "load.toml").write_text(scenario)
    command = [*_WORKBENCH, "measure", "load.toml", "--runs", "9999", "--concurrency", "17", "-q"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as batch:
        try:
            yield
        finally:
            batch.terminate()


def dataset(folder: Path, url: str) -> Path:
    """Makes an investigation in which each of 10,000 rows has been run once, and half fail."""
    folder.mkdir()
    rows = (f"Ticket {n},{'fine' if n % 2 else 'good'},team {n % 7}\n" for n in range(_ROWS))
    (folder / "tickets.csv").write_text("ticket,word,team\n" + "".join(rows))
    (folder / "tickets.toml").write_text(_DATASET.format(latency=0, url=url))
    (folder / "notebook.toml").write_text("format = 1\n")
    measure = [*_WORKBENCH, "measure", "tickets.toml", "--quiet"]
    subprocess.run(measure, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def time_dataset(folder: Path) -> bool:
    """Prints the times with 10,000 rows, and returns whether the keys met their target."""
    with on_terminal(_WORKBENCH, folder) as terminal:
        filled = terminal.wait_for(f"of {_ROWS:,} rows") - terminal.began
        terminal.idle(1)
        rows = terminal.answer_time("v", "Ticket")
        terminal.answer_time("q", "Ledger")
        terminal.answer_time("o", "so far")
        search = terminal.answer_time("/no such\r", " 0 runs")
    print(f"{_ROWS:,} rows: filled {filled:.2f} s, rows {rows:.2f} s, search {search:.2f} s")
    more = [*_WORKBENCH, "resume", "B1", "--runs", "99", "--concurrency", "2", "--quiet"]
    with subprocess.Popen(more, cwd=folder, stdout=subprocess.DEVNULL) as batch:
        try:
            median, slow = key_times(folder, "more runs")
        finally:
            batch.terminate()
    print(f"Keys, as its runs land: median {median * 1000:.0f} ms, p95 {slow * 1000:.0f} ms")
    return slow <= KEY_S


def grid(folder: Path, url: str) -> Path:
    """Makes a grid of 50 cells on 2,000 rows. One row is really run, and the rest are copies."""
    folder.mkdir()
    cells = _MODELS * _TEMPERATURES
    rows = (f"Ticket {n},fine\n" for n in range(_GRID_ROWS))
    (folder / "tickets.csv").write_text("ticket,word\n" + "".join(rows))
    models = [f"m{n}-0" for n in range(_MODELS)]
    params = ", ".join(f"{{ temperature = 0.{n} }}" for n in range(_TEMPERATURES))
    scenario = _DATASET.format(latency=0, url=url)
    scenario += f"[grid]\nparams = [{params}]\nmodel = {models}\n"
    (folder / "grid.toml").write_text(f"budget_runs = {cells}\n{scenario}")
    (folder / "notebook.toml").write_text("format = 1\n")
    measure = [*_WORKBENCH, "measure", "grid.toml", "--quiet"]
    subprocess.run(measure, cwd=folder, check=False, stdout=subprocess.DEVNULL)
    (folder / "grid.toml").write_text(scenario)
    with closing(Store(folder)) as stored:
        design = batches.get(stored, 1).design
    order = order_of(design, design.cases[0])
    with closing(sqlite3.connect(folder / ".workbench/store.sqlite")) as store, store:
        for place in range(1, _GRID_ROWS):
            shift = place * cells
            run = {"id": f"id + {shift}", "place": place, "row": order.row_at(place)}
            _copy(store, "run", run, f"id <= {cells}")
            _copy(store, "grade", {"id": "NULL", "run": f"run + {shift}"}, f"run <= {cells}")
    return folder


def time_grid(folder: Path) -> bool:
    """Prints the times as a second pass over the grid lands, and whether keys met their target."""
    pauses, times = random.Random(1), []
    more = [*_WORKBENCH, "resume", "B1", "--runs", "2", "--concurrency", "2", "--quiet"]
    with subprocess.Popen(more, cwd=folder, stdout=subprocess.DEVNULL) as batch:
        try:
            with on_terminal(_WORKBENCH, folder) as terminal:
                terminal.wait_for("more runs")
            with on_terminal(_WORKBENCH, folder) as terminal:
                filled = terminal.wait_for("Press c for all") - terminal.began
                terminal.idle(1)
                opened = terminal.answer_time("c", "model = m0-0")
                # Only the selected line has its settings written out.
                for press in range(1, _KEYS + 1):
                    terminal.idle(pauses.uniform(0.05, 0.15))
                    times.append(terminal.answer_time("j", f"model = m{press % _MODELS}-0"))
                by_rate = terminal.answer_time("S", "by pass rate")
        finally:
            batch.terminate()
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    firsts = f"filled {filled:.2f} s, table {opened:.2f} s, sort {by_rate * 1000:.0f} ms"
    print(f"{_MODELS * _TEMPERATURES} cells on {_GRID_ROWS:,} rows: {firsts}")
    print(f"Keys, as its runs land: median {median * 1000:.0f} ms, p95 {slow * 1000:.0f} ms")
    return slow <= KEY_S


def long_runs(folder: Path, url: str) -> Path:
    """Makes an investigation with two runs of 200 steps."""
    folder.mkdir()
    (folder / "agent.py").write_text(_AGENT)
    (folder / "agent.toml").write_text(_OF_THE_AGENT.format(python=sys.executable, url=url))
    (folder / "notebook.toml").write_text("format = 1\n")
    measure = [*_WORKBENCH, "measure", "agent.toml", "--quiet"]
    subprocess.run(measure, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def time_steps(folder: Path) -> bool:
    """Prints the times on a run of 200 steps, and returns whether the keys met their target."""
    pauses, times = random.Random(1), []
    with on_terminal(_WORKBENCH, folder) as terminal:
        terminal.wait_for("Measured")
        terminal.idle(1)
        opened = terminal.answer_time("o", "B1/R1")
        terminal.idle(1)
        other = terminal.answer_time("j", "B1/R2")
        terminal.idle(1)
        terminal.answer_time("l", "settings")
        terminal.idle(1)
        tab = terminal.answer_time("l", f"Step 1 of {_STEPS}")
        # A step's result fills the page, so the next one is drawn only in answer to the key.
        for step in range(2, _STEPS + 1):
            terminal.idle(pauses.uniform(0.05, 0.15))
            times.append(terminal.answer_time("]", f"<result-{step}>"))
    median, slow = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    firsts = f"open {opened * 1000:.0f} ms, next run {other * 1000:.0f} ms"
    print(f"{_STEPS} steps: {firsts}, Steps tab {tab * 1000:.0f} ms")
    print(f"Keys, from step to step: median {median * 1000:.0f} ms, p95 {slow * 1000:.0f} ms")
    return slow <= KEY_S


def main() -> int:
    if set(sys.argv[1:]) - {"dataset", "grid", "steps"}:
        raise SystemExit("The parts are `dataset`, `grid` and `steps`.")
    with tempfile.TemporaryDirectory() as scratch, mock_server() as url:
        met, parts = True, sys.argv[1:]
        if "dataset" in parts or not parts:
            met &= time_dataset(dataset(Path(scratch, "dataset"), url))
        if "grid" in parts or not parts:
            met &= time_grid(grid(Path(scratch, "grid"), url))
        if "steps" in parts or not parts:
            met &= time_steps(long_runs(Path(scratch, "steps"), url))
        if parts:
            return 0 if met else 1
        small = investigation(Path(scratch, "small"), url, 3, 30)
        large = investigation(Path(scratch, "large"), url, _HYPOTHESES, _RUNS)
        (bare,) = start_times([sys.executable, "-c", _BARE_APP], small, "Ledger")
        print(f"A bare Textual app: first frame {bare:.2f} s")
        for name, folder in (
            ("3 hypotheses", small),
            (f"{_HYPOTHESES} hypotheses, {_RUNS:,} runs", large),
        ):
            first, filled = start_times(_WORKBENCH, folder, "Ledger", "Claim")
            times = f"first frame {first:.2f} s ({first / bare:.1f}× bare), filled {filled:.2f} s"
            print(f"{name}: {times}")
            met &= first <= FIRST_FRAME_S
        idle = key_times(large, "Claim")
        with under_load(large, url):
            loaded = key_times(large, ": line ")
        for name, (median, slow) in (("idle", idle), ("under load", loaded)):
            times = f"median {median * 1000:.0f} ms, p95 {slow * 1000:.0f} ms"
            print(f"Keys, {name}: {times} ({slow / idle[1]:.1f}× idle)")
    return 0 if met and loaded[1] <= KEY_S else 1


if __name__ == "__main__":
    sys.exit(main())
