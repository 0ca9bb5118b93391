"""Edits, renames and switches files under running and stopped batches, and checks the promises.

Every run and grade that counts must have seen the version of each file that its batch names. The
bill must not pass a lowered cap, beyond calls already reserved, and no finding may be lost or go to
another branch's hypothesis. `--without watch` shows that these checks can fail.
"""

import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from decimal import Decimal
from functools import partial
from pathlib import Path

from benchmarks.chaos.folder import RUN_USD, RUNS, VERSIONED, Folder
from benchmarks.chaos.process import Command
from benchmarks.chaos.promises import Broken, require
from tests.support.server import Server, chat
from workbench.common.fingerprints import digest
from workbench.engine.file_watch import Scripts
from workbench.notebook import file as notebook
from workbench.store import batches, grades, ledger, runs
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch
from workbench.store.database import Store

_FAULTS_PER_BATCH, _BATCHES_AT_ONCE, _MOST_RESUMES = 12, 6, 5
_FEW_DESCRIPTORS = 64
_LOCK_S = 30
_VERSION = re.compile(r"(\S+)=(\d)")


class Trial:
    """One test of a hypothesis, which meets some faults and is then resumed to its end."""

    def __init__(self, parent: Path, seed: int, watched: bool) -> None:
        self._draw, self._log, self._watched = random.Random(seed), parent / "log", watched
        self.server = Server(lambda got: chat(f"bad {got.system}", delay=0.06))
        # Some caps are too tight to finish under, so that faults also land at the cap.
        cap = Decimal(self._draw.choice(["0.40", "0.60", "5"]))
        self._folder = Folder(parent, self.server.url, cap)
        self._stored: dict[int, str] = {}
        self._findings = 0
        self._command = self._start("test", "H1")
        self._wait_for_calls(1)

    def meet_a_fault(self) -> tuple[str, bool] | None:
        """Returns its name and whether the batch was running; or None if the batch has finished."""
        name, fault = self._draw.choice(self._faults())
        running = self._draw.random() < 0.7 and name != "few file descriptors"
        if not running:
            self._command.interrupt()
        if not (running and self._command.alive):
            self._check()
            if self._batch().ran_to_its_end:
                return None
            if running:
                self._command = self._start("resume", "B1")
        self._wait_for_calls(self._draw.randint(1, 2) if running else 0)
        running = self._command.alive
        with fault():
            if not running and not self._command.alive:
                self._command.wait()
                self._command = self._start("resume", "B1")
            if self._draw.random() < 0.4:  # Undone so soon that no poll is likely to see it.
                time.sleep(self._draw.uniform(0, 0.03))
            else:
                self._wait_for_calls(self._draw.randint(1, 6))
        return name, running

    def finish(self) -> None:
        self._check()
        for _ in range(_MOST_RESUMES):
            self._command = self._start("resume", "B1")
            printed = self._check()
            if not (batch := self._batch()).unfinished:
                return self._check_finding(batch)
            if batch.stop == "budget":
                require(self._folder.cap - batch.spend.cost < RUN_USD, "it stopped early")
                self._folder.cap += 5
                self._folder.write_scenario(self._folder.cap)
        raise Broken(f"resume never finished: {printed}")

    def close(self) -> None:
        self._command.kill()
        self.server.close()

    @property
    def billed(self) -> Decimal:
        return self.server.billed + RUN_USD * self._folder.bill.stat().st_size

    def _faults(self) -> list[tuple[str, Callable[[], AbstractContextManager[None]]]]:
        folder, choose = self._folder, self._draw.choice
        return [
            ("git switch", folder.on_other_branch),
            ("git stash", folder.notebook_stashed),
            ("changed id", partial(folder.with_scenario, folder.cap, 'id = "another"\n')),
            ("lowered cap", self._lowered_cap),
            ("edited grader", partial(folder.edited, choose(["check.sh", "unlisted.sh"]))),
            ("edited arm", partial(folder.edited, choose(["reply.sh", "job/word", "prompt.md"]))),
            ("renamed file", partial(folder.moved_aside, choose([*VERSIONED, "job", "s.toml"]))),
            ("touched file", partial(folder.touched, choose(list(VERSIONED)))),
            ("renamed folder", folder.renamed),
            ("few file descriptors", self._few_descriptors),
            ("kill", self._killed),
        ]

    @contextmanager
    def _lowered_cap(self) -> Iterator[None]:
        cap = min(self._folder.cap, self.billed + RUN_USD * self._draw.randint(0, 4))
        with self._folder.with_scenario(cap):
            with self._store() as store:
                before = ledger.committed(store, "s.toml")
            # One reservation may have been under way as the file was saved.
            allowed = max(cap, before.cost + before.reserved + RUN_USD)
            yield
            self._command.wait()
            require(self.billed <= allowed, "the bill is above the lowered cap")

    def _few_descriptors(self) -> AbstractContextManager[None]:
        self._command = self._start("resume", "B1", "--concurrency", "256", few_descriptors=True)
        self._wait_for_calls(3)
        self._command.interrupt()
        require("Too many open files" not in self._check(), "it ran out of file descriptors")
        return nullcontext()

    def _killed(self) -> AbstractContextManager[None]:
        if not self._command.alive:
            self._command = self._start("resume", "B1")
            self._wait_for_calls(1)
        self._command.kill()
        self._check()
        return nullcontext()

    def _start(self, *arguments: str, few_descriptors: bool = False) -> Command:
        # A batch remembers its concurrency, so the usual one has to be given again.
        concurrency = [] if "--concurrency" in arguments else ["--concurrency", "3"]
        descriptors = _FEW_DESCRIPTORS if few_descriptors else None
        given, without = [*arguments, *concurrency], None if self._watched else "watch"
        return Command(self._folder.path, self._log, given, descriptors, without)

    def _wait_for_calls(self, more: int) -> None:
        target = self.billed + more * RUN_USD
        while self.billed < target and self._command.alive:
            time.sleep(0.005)

    def _store(self) -> AbstractContextManager[Store]:
        return closing(Store(self._folder.path, create=False))

    def _batch(self) -> Batch:
        with self._store() as store:
            return batches.get(store, 1)

    def _check(self) -> str:
        """Waits for the command to end, checks every promise, and returns what it printed."""
        printed = self._command.wait()
        # A child that was being started at a kill holds the batch's lock until it has started.
        deadline = time.monotonic() + _LOCK_S
        while self._batch().alive:
            require(time.monotonic() < deadline, "a batch outlived its process")
            time.sleep(0.005)
        with self._store() as store:
            require(store.rows("PRAGMA integrity_check")[0][0] == "ok", "the store is damaged")
            batch = batches.get(store, 1)
            rows = store.rows("SELECT id, reply FROM run WHERE state IN ('replied', 'graded')")
            _check_what_it_rests_on(store, batch)
        require(self._stored.items() <= dict(rows).items(), "a stored run was lost or changed")
        self._stored = dict(rows)
        findings = (self._folder.path / "notebook.toml").read_text().count("[[finding]]")
        require(findings >= self._findings, "a finding was lost")
        self._findings = findings
        require(self.billed <= batch.spend.cost, f"the ledger is below the bill: {batch.spend}")
        require(self.billed <= self._folder.cap, "the bill is above the cap")
        require(not self._folder.path.with_name("renamed").exists(), "an old path was made anew")
        return printed

    def _check_finding(self, batch: Batch) -> None:
        finding = notebook.read(self._folder.path).finding_of.get(batch.uid)
        if not finding:
            raise Broken("the finding was lost")
        require(finding.hypothesis == "H1", "the finding went to another hypothesis")
        require(
            "[[finding]]" not in self._folder.notebook_of_other_branch(), "it went to the other H1"
        )
        require(finding.cost_usd == batch.spend.cost, "the finding leaves out some cost")
        require(finding.files == batch.files, "the finding names other files than its batch")
        counts = (finding.cases[0].baseline, finding.cases[0].proposed)
        require(counts == ([0, RUNS, 0, 0], [RUNS, 0, 0, 0]), f"the runs are miscounted: {counts}")


def _check_what_it_rests_on(store: Store, batch: Batch) -> None:
    """Every run and grade that counts must have seen the version of each file that is named."""
    named = batch.files | batch.read("scripts", Scripts).grading
    for run in BatchRuns.read(store, batch.id).runs.values():
        if not run.counts or run.state == "running":
            continue
        seen = dict(_VERSION.findall(runs.get(store, run.id).reply))
        used = ["prompt.md"] if run.arm == "baseline" else ["prompt.md", "reply.sh", "job/word"]
        for grade in grades.of_run(store, run.id)[-1:]:
            seen |= dict(_VERSION.findall(" ".join(check.detail for check in grade.checks)))
            used += ["check.sh", "unlisted.sh"]
        for name in used:
            content = VERSIONED[name].format(seen.get(name))
            require(
                named[name] in (digest(content), digest(content.encode())),
                f"R{run.id} counts, but rests on another {name} than the one that is named",
            )


def _one_batch(seed: int, most: int, watched: bool) -> list[tuple[str, bool]]:
    met: list[tuple[str, bool]] = []
    with (
        tempfile.TemporaryDirectory() as parent,
        closing(Trial(Path(parent).resolve(), seed, watched)) as trial,
    ):
        try:
            while len(met) < most and (fault := trial.meet_a_fault()):
                met.append(fault)
            trial.finish()
        except Broken as broken:
            raise Broken(f"{broken} (batch seed {seed}, after {met})") from None
    return met


def change_files(faults: int, seed: int, *, watched: bool = True) -> str:
    """Raises Broken. Returns what it did."""
    met: list[tuple[str, bool]] = []
    started = 0
    with ThreadPoolExecutor(_BATCHES_AT_ONCE) as pool:
        while (left := faults - len(met)) > 0:
            shares = [min(_FAULTS_PER_BATCH, n) for n in range(left, 0, -_FAULTS_PER_BATCH)]
            seeds = [seed * 10_000 + started + n for n in range(len(shares))]
            started += len(shares)
            for each in pool.map(partial(_one_batch, watched=watched), seeds, shares):
                met += each
    kinds = ", ".join(f"{n} × {name}" for name, n in sorted(Counter(x for x, _ in met).items()))
    running = sum(was_running for _, was_running in met)
    return (
        f"{len(met)} faults in {started} batches, {running} of them on a running one "
        f"({kinds}): nothing broke."
    )
