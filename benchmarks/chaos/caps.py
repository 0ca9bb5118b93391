"""Suspends and kills batches that share an investigation, restores its store and renames its files.

Three scenarios spend under their own caps and the investigation's, often two at once, and the caps
are topped up only when they are reached. The server's bill must pass none of them. The ledger must
cover that bill without counting a call twice, and only a kill may lose a paid reply.
"""

import random
import shutil
import sqlite3
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from functools import partial
from pathlib import Path

from benchmarks.chaos.process import Command
from benchmarks.chaos.promises import Broken, require
from tests.support.server import PRICE, Server, chat
from workbench.investigation import actions
from workbench.investigation.state import read_investigation
from workbench.scenario.loading.load import load_scenario
from workbench.store.database import Store

_CALL_USD = Decimal("0.01")
_WHOLE_CAP, _OWN_CAP = 14 * _CALL_USD, 7 * _CALL_USD
_IN_FLIGHT = 2
_FAULTS_PER_TRIAL, _TRIALS_AT_ONCE = 40, 6
# The server tells the scenarios apart by their model.
_SCENARIO = f"""budget_usd = {_OWN_CAP}
model = "{{model}}"
base_url = "{{url}}"
max_tokens = 10
runs = 8
concurrency = {_IN_FLIGHT}
{PRICE.replace("{", "{{").replace("}", "}}")}

[[case]]
name = "clean"
prompt = "Write."
"""


class Trial:
    """One investigation, and the rounds of commands that are run in it."""

    def __init__(self, parent: Path, seed: int, without: str | None) -> None:
        self._draw, self._parent, self._without = random.Random(seed), parent, without
        self.server = Server(lambda got: chat(f"reply {got.number}", delay=0.04))
        self.met: list[str] = []
        self.stops_at_a_cap = 0
        self._root = parent / "investigation"
        self._store = self._root / ".workbench"
        self._root.mkdir()
        (self._root / "notebook.toml").write_text(f"budget_usd = {_WHOLE_CAP}\n")
        self._files = {model: self._root / f"{model}.toml" for model in "abc"}
        for model, file in self._files.items():
            file.write_text(_SCENARIO.format(model=model, url=self.server.url))
        self._whole_cap, self._caps = _WHOLE_CAP, dict.fromkeys(self._files, _OWN_CAP)
        self._commands: list[Command] = []
        self._backups: list[Path] = []
        self._unsent = Decimal(0)  # The most that was charged for calls that were never sent.
        self._only_in_the_store = False  # A killed batch's cost, until the next command.

    def play_a_round(self) -> None:
        calls, replies = len(self.server.received), self._replies()
        for number in range(self._draw.randint(1, 2)):
            self._start(number)
        self._wait_for_calls(1)
        under_way = [self._suspend] * 3 + [self._kill, self._rename, self._back_up]
        for fault in self._draw.choices(under_way, k=3):
            if alive := [each for each in self._commands if each.alive]:
                self._meet(fault, self._draw.choice(alive))
        self._end_the_round(calls, replies)
        at_rest = [self._rename, self._back_up]
        if not self._only_in_the_store:
            at_rest += [self._clone] + [self._restore] * 2 * bool(self._backups)
        for fault in self._draw.sample(at_rest, 2):
            self._meet(fault, None)
            self._check()

    def close(self) -> None:
        for command in self._commands:
            command.kill()
        self.server.close()

    def _meet(self, fault: Callable[[Command | None], str | None], at: Command | None) -> None:
        if name := fault(at):
            self.met.append(name)

    def _suspend(self, command: Command | None) -> str:
        """As Ctrl-Z does. Another batch may meanwhile spend, or need the store."""
        assert command
        with command.suspended():
            time.sleep(self._draw.uniform(0, 0.08))
        time.sleep(self._draw.uniform(0, 0.02))
        return "suspended process"

    def _kill(self, command: Command | None) -> str | None:
        assert command
        command.kill()
        command.wait()
        return "kill" if command.killed else None

    def _rename(self, command: Command | None) -> str:
        """Under a running batch, it starts another on the new name."""
        model = self._draw.choice(list(self._files))
        renamed = self._root / f"{model}{len(self.met)}.toml"
        self._files[model] = self._files[model].rename(renamed)
        if command:
            self._run(len(self._commands), "measure", renamed.name)
        return "renamed scenario"

    def _back_up(self, _: Command | None) -> None:
        """It is no fault by itself. A copy that is made mid-batch holds calls in flight."""
        if Store.exists(self._root):
            self._backups.append(self._parent / f"backup{len(self._backups)}")
            with (
                closing(self._database()) as store,
                closing(sqlite3.connect(self._backups[-1])) as to,
            ):
                store.backup(to)

    def _restore(self, _: Command | None) -> str:
        self._clone(None)
        self._store.mkdir()
        shutil.copyfile(self._draw.choice(self._backups), self._store / "store.sqlite")
        return "restored store"

    def _clone(self, _: Command | None) -> str:
        shutil.rmtree(self._store, ignore_errors=True)
        return "fresh clone"

    def _start(self, number: int) -> None:
        found = read_investigation(self._root).batches
        resumable = [x.name for x in found if x.unfinished and (self._root / x.file).exists()]
        if resumable and not number and self._draw.random() < 0.5:
            self._run(number, "resume", self._draw.choice(resumable))
        else:
            self._run(number, "measure", self._draw.choice(list(self._files.values())).name)

    def _run(self, number: int, *arguments: str) -> None:
        log = self._parent / f"log{number}"
        self._commands.append(Command(self._root, log, list(arguments), without=self._without))

    def _wait_for_calls(self, more: int) -> None:
        target = len(self.server.received) + more
        while len(self.server.received) < target and any(x.alive for x in self._commands):
            time.sleep(0.005)

    def _end_the_round(self, calls: int, replies: int) -> None:
        for command in self._commands:
            command.wait()
        results = [each.stdout for each in self._commands if '"stop"' in each.stdout]
        if killed := sum(each.killed for each in self._commands):
            self._unsent += killed * _IN_FLIGHT * _CALL_USD
            self._only_in_the_store = True
        else:
            paid, stored = len(self.server.received) - calls, self._replies() - replies
            require(paid == stored, f"{paid} replies were paid for, and {stored} stored")
            self._only_in_the_store &= not results
        self._commands = []
        self._check()
        if stops := sum('"stop": "budget"' in each for each in results):
            self.stops_at_a_cap += stops
            self._top_up()

    def _top_up(self) -> None:
        """Raises each cap that the ledger says is reached."""
        found = read_investigation(self._root)
        if found.limit.left < _CALL_USD:
            self._whole_cap += actions.top_up_investigation(self._root, _WHOLE_CAP).usd
        for model, file in self._files.items():
            if self._billed(model) + self._unsent >= self._caps[model]:
                self._caps[model] += actions.top_up(load_scenario(file), _OWN_CAP).usd

    def _check(self) -> None:
        billed, ledger = self.server.billed, read_investigation(self._root).spend.cost
        require(billed <= self._whole_cap, "the bill is above the investigation's cap")
        for model, cap in self._caps.items():
            require(self._billed(model) <= cap, "the bill is above a scenario's cap")
        require(billed <= ledger, f"the ledger, {ledger}, is below the bill, {billed}")
        require(ledger <= billed + self._unsent, f"the ledger, {ledger}, counts a call twice")

    def _billed(self, model: str) -> Decimal:
        return _CALL_USD * sum(got.body["model"] == model for got in self.server.received)

    def _replies(self) -> int:
        if not Store.exists(self._root):
            return 0
        with closing(Store(self._root, create=False)) as store:
            return len(store.rows("SELECT id FROM run WHERE state IN ('replied', 'graded')"))

    def _database(self) -> sqlite3.Connection:
        return sqlite3.connect(self._store / "store.sqlite")


def _one_trial(seed: int, faults: int, without: str | None) -> tuple[list[str], int]:
    with (
        tempfile.TemporaryDirectory() as parent,
        closing(Trial(Path(parent).resolve(), seed, without)) as trial,
    ):
        try:
            while len(trial.met) < faults:
                trial.play_a_round()
        except Broken as broken:
            raise Broken(f"{broken} (trial seed {seed}, after {trial.met})") from None
        return trial.met, trial.stops_at_a_cap


def share_caps(faults: int, seed: int, *, without: str | None = None) -> str:
    """Makes at least so many faults. Raises Broken. Returns what it did."""
    shares = [min(_FAULTS_PER_TRIAL, left) for left in range(faults, 0, -_FAULTS_PER_TRIAL)]
    seeds = [seed * 10_000 + number for number in range(len(shares))]
    with ThreadPoolExecutor(_TRIALS_AT_ONCE) as pool:
        trials = list(pool.map(partial(_one_trial, without=without), seeds, shares))
    met = Counter(name for names, _ in trials for name in names)
    kinds = ", ".join(f"{times} × {name}" for name, times in sorted(met.items()))
    return (
        f"{met.total()} faults in {len(trials)} investigations ({kinds}), with "
        f"{sum(stops for _, stops in trials)} stops at a cap: nothing broke."
    )
