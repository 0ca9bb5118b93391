"""Kills a batch at random moments while its server misbehaves, and checks what must survive.

After each kill the database must pass SQLite's integrity check, no stored run may be lost, changed
or repeated, the ledger must cover the server's bill, and the bill must be within the cap. `resume`
must then bring the batch to exactly its planned runs.
"""

import json
import random
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from benchmarks.chaos.process import Command
from benchmarks.chaos.promises import Broken, require
from tests.support.agents import CLIENT
from tests.support.server import PRICE, Raw, Received, Server, chat, refusal
from workbench.investigation.state import read_investigation

_RUNS = 40
_CASE = """
[[case]]
name = "clean"
prompt = "Write."
graders = [{ not_contains = "bad" }, { command = "sleep 0.02; echo graded >&2" }]
"""
_SCENARIO = f"""
model = "m"
max_tokens = 20
runs = {_RUNS}
timeout_s = 1
{PRICE}
"""
# The same batch as a program: one call, then two at once, of which it hangs up on one.
_THROUGH_THE_GATEWAY = f"""
runner = "command"
command = '{sys.executable} -S "$WORKBENCH_SCENARIO_DIR/agent.py"'
max_run_usd = 0.06
runs = {_RUNS}
timeout_s = 1
[gateway]
{PRICE}
"""
_AGENT = """
body = {"model": "m", "max_tokens": 20, "stream": True, "messages": []}

def answer():
    for _ in range(5):
        if (got := post(body)).status in (200, 402):
            break
    return got

answer().read()
abandoned, last = answer(), answer()
abandoned.close()
print(last.read().decode())
"""
_FAULTS = {"none": 70, "drop": 6, "stall": 2, "400": 6, "429": 8, "500": 8}
_MOST_RESUMES = 40


class Trial:
    """One batch, killed up to a few times and then resumed to its end."""

    command: tuple[str, ...] = ("measure", "s.toml")
    most_calls = 16  # Between a start and its kill.
    # Some caps are too tight to finish under, so that kills also land at the cap.
    caps: tuple[str, ...] = ("0.30", "0.60", "5")
    outcome = "finished"

    def __init__(self, folder: Path, seed: int, faults: Counter[str], gateway: bool) -> None:
        self._folder, self._faults = folder, faults
        self._moments, self._answers = random.Random(seed), random.Random(-seed)
        self._cap, self._gateway = Decimal(self._moments.choice(self.caps)), gateway
        self._stored: dict[int, str] = {}
        self.server = Server(self._answer)
        self._write_files()
        self._worst_run = Decimal("0.06" if gateway else "0.02")
        self._steps: set[tuple[int, str]] = set()
        (folder / "notebook.toml").write_text("format = 1\n")

    def kill_once(self) -> bool:
        """Returns whether the kill came before the batch's end."""
        calls = len(self.server.received) + self._moments.randint(1, self.most_calls)
        command = self._start()
        while len(self.server.received) < calls and command.alive:
            time.sleep(0.001)
        time.sleep(self._moments.uniform(0, 0.06))
        command.kill()
        command.wait()
        self._check()
        return command.killed

    def finish(self) -> None:
        for _ in range(_MOST_RESUMES):
            command = self._start()
            printed = command.wait()
            self._check()
            require(command.stdout, f"resume gave no result: {printed}")
            result = json.loads(command.stdout)
            arm = result["cases"][0]["arms"]["baseline"]
            if result["stop"] == "budget":
                require(
                    self._cap - Decimal(str(result["cost_usd"])) < self._worst_run,
                    "it stopped early",
                )
                self._cap += 5
                self._command("topup", "s.toml", "5").wait()
            elif result["stop"] == "finished" and not arm["error"]:
                require(
                    arm["pass"] + arm["fail"] == len(self._stored) == _RUNS, "runs are miscounted"
                )
                return
        raise Broken("resume never finished")

    def _write_files(self) -> None:
        keys = _THROUGH_THE_GATEWAY if self._gateway else _SCENARIO
        text = f'budget_usd = {self._cap}{keys}base_url = "{self.server.url}"{_CASE}'
        (self._folder / "s.toml").write_text(text)
        (self._folder / "agent.py").write_text(CLIENT + _AGENT)

    def _text(self, received: Received) -> str:
        return f"{self._answers.choice(['good', 'bad'])} {received.number}"

    def _answer(self, received: Received) -> Raw:
        draw = self._answers
        (fault,) = draw.choices(list(_FAULTS), list(_FAULTS.values()))
        self._faults[fault] += 1
        if fault.isdigit():
            return refusal(int(fault), {"retry-after": "0.02"})
        text = self._text(received)
        reply = chat(
            text, tokens=draw.randint(1, 20), delay=2 if fault == "stall" else draw.uniform(0, 0.05)
        )
        return Raw(reply.body[:2], drop=True, bill=reply.bill) if fault == "drop" else reply

    def _check(self) -> None:
        self._check_what_was_paid()
        require(len(self._stored) <= _RUNS, "a run was repeated")

    def _check_what_was_paid(self) -> None:
        with closing(sqlite3.connect(self._folder / ".workbench/store.sqlite")) as store:
            require(store.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "damaged")
            stored = dict(
                store.execute("SELECT id, reply FROM run WHERE state IN ('replied', 'graded')")
            )
            steps = set(store.execute("SELECT id, reply FROM step WHERE seconds IS NOT NULL"))
        require(self._steps <= steps, "a stored step was lost or changed")
        self._steps = steps
        require(self._stored.items() <= stored.items(), "a stored run was lost or changed")
        require(len(set(stored.values())) == len(stored), "a run was repeated")
        self._stored = stored
        ledger = read_investigation(self._folder).spend.cost
        require(self.server.billed <= ledger, "the ledger is below the bill")
        require(self.server.billed <= self._cap, "the bill is above the cap")

    def _start(self) -> Command:
        return self._command(*(["resume", "B1"] if self.server.received else self.command))

    def _command(self, *arguments: str) -> Command:
        return Command(self._folder, self._folder / "log", list(arguments))


def chaos(kills: int, seed: int, *, gateway: bool = False, kind: type[Trial] = Trial) -> str:
    """Raises Broken. Returns what it did."""
    faults: Counter[str] = Counter()
    outcomes: Counter[str] = Counter()
    done = batches = 0
    while done < kills:
        batches += 1
        with tempfile.TemporaryDirectory() as folder:
            trial = kind(Path(folder), seed * 1000 + batches, faults, gateway)
            with closing(trial.server):
                for _ in range(min(4, kills - done)):
                    done += trial.kill_once()
                trial.finish()
            outcomes[trial.outcome] += 1
    injected = ", ".join(f"{faults[name]} × {name}" for name in list(_FAULTS)[1:])
    what = "batches through the gateway" if gateway else "batches"
    if kind is not Trial:
        what = f"searches ({', '.join(f'{times} {name}' for name, times in outcomes.items())})"
    return f"{done} kills in {batches} {what}, {faults.total()} calls ({injected}): nothing broke."
