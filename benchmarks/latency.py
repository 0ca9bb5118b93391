"""How long a verdict takes when every call takes 2 s, beside a fixed number of runs.

Run it with `python -m benchmarks.latency`, or add `dataset` or `input` for one half. It times whole
commands on a mock server on loopback, takes about ten minutes, and exits 1 on a missed target.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean, median

from benchmarks.server import mock_server
from benchmarks.simulated_rows import without_intervals
from workbench.engine.specification import Options, specify
from workbench.evidence.decisions import Observation
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.evidence.order import RowOrder
from workbench.evidence.verdicts import decide
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns
from workbench.store.database import Store

_TRIES = 5
# Whether the baseline and the proposed arm pass, and on how many rows: 68% and 77% of 800.
_ROWS = {(True, True): 500, (False, True): 118, (True, False): 44, (False, False): 138}
_ABOUT_300_RUNS = range(280, 321)
# The command, with a seed for the order of the rows.
_SEEDED = "import random; random.getrandbits = lambda bits: {}; import workbench.__main__"
_SERVER = """
model = "mock-2000"
base_url = "{url}"
price = {{ input = 1, output = 1 }}
budget_usd = 100
"""
_DATASET = """
concurrency = 32
min_effect = 0.05
baseline = { template = "baseline.md" }
proposed = { template = "proposed.md" }
[[case]]
name = "rows"
kind = "target"
dataset = "rows.csv"
graders = [{ contains = "fine" }]
"""
_ONE_INPUT = """
concurrency = 64
baseline = { vars = { share = "35" } }
proposed = { vars = { share = "65" } }
[[case]]
name = "one"
kind = "target"
prompt = "Input NUMBER. Be fine {{share}}% of the time."
graders = [{ contains = "fine" }]
"""

Ratio = tuple[str, float, float]  # What it is, its value, and the most that it may be.


@dataclass(frozen=True)
class Timed:
    seconds: float
    runs: int
    needed: int  # The runs that its verdict rests on.


def _timed(scenario: str, arguments: str, seed: int = 0) -> Timed:
    """Runs one command in a new folder, on a new server."""
    with mock_server() as url, tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), scenario, url)
        command = [sys.executable, "-c", _SEEDED.format(seed), *arguments.split(), "s.toml"]
        began = time.perf_counter()
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - began
        with closing(Store(Path(folder), create=False)) as store:
            ended = [x for x in batches.select(store) if x.stop in ("decided", "finished")]
            if not ended:
                raise SystemExit(f"`{arguments}` failed:\n{ran.stderr[-2000:]}")
            runs = len(BatchRuns.read(store, ended[0].id).runs)
    return Timed(seconds, runs, 2 * sum(x.seen for x in ended[0].result.decisions.values()))


def _write(folder: Path, scenario: str, url: str) -> Path:
    rows = (passes for passes, rows in _ROWS.items() for _ in range(rows))
    lines = (f"{row},{100 * old},{100 * new}\n" for row, (old, new) in enumerate(rows))
    (folder / "rows.csv").write_text("row,baseline,proposed\n" + "".join(lines))
    for arm in (BASELINE, PROPOSED):
        (folder / f"{arm}.md").write_text(
            "Row {{row}}. Be fine {{ARM}}% of the time.".replace("ARM", arm)
        )
    (folder / "s.toml").write_text(_SERVER.format(url=url) + scenario)
    return folder / "s.toml"


def _seeds_for_300_runs() -> Iterator[int]:
    """The seeds whose order of the rows brings the verdict after about 300 runs."""
    with tempfile.TemporaryDirectory() as folder:
        scenario = load_scenario(_write(Path(folder), _DATASET, "http://127.0.0.1/v1"))
        designed = specify(scenario, "compare", Options()).design
    rows = [case.row.cells for case in scenario.inputs_of["rows"] if case.row]
    for seed in itertools.count():
        design, order = replace(designed, seed=seed), RowOrder(seed, *designed.cases)
        in_order = [rows[order.row_at(place)] for place in range(len(rows))]
        observed = {
            arm: [Observation("pass" if int(row[arm]) else "fail") for row in in_order]
            for arm in design.arms
        }
        with without_intervals():
            runs = 2 * decide(design, design.cases[0], observed).seen
        if runs in _ABOUT_300_RUNS:
            yield seed


def _show(work: str, tries: list[Timed]) -> None:
    seconds = [each.seconds for each in tries]
    spread = f"{median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"
    runs, needed = mean(x.runs for x in tries), mean(x.needed or x.runs for x in tries)
    print(f"| {work} | {spread} | {runs:,.0f} | {needed:,.0f} |", flush=True)


def on_a_dataset() -> list[Ratio]:
    seeds = itertools.islice(_seeds_for_300_runs(), _TRIES)
    verdicts = [_timed(_DATASET, "compare", seed) for seed in seeds]
    if any(each.needed not in _ABOUT_300_RUNS for each in verdicts):
        raise SystemExit(f"The verdicts did not take about 300 runs: {verdicts}")
    _show("A verdict on 800 rows", verdicts)
    fixed = _timed(_DATASET, "measure --runs 2")  # As many runs as both arms on every row.
    _show("Every row twice", [fixed])
    return [
        (
            "Dataset: time over the fixed run's",
            median(x.seconds for x in verdicts) / fixed.seconds,
            0.25,
        ),
        (
            "Dataset: share of runs wasted, at worst",
            max(1 - x.needed / x.runs for x in verdicts),
            0.25,
        ),
    ]


def on_one_input() -> list[Ratio]:
    ratios = []
    for runs in (30, 100):
        ways: dict[str, list[Timed]] = {"--rule contracts": [], "": [], "--fast": []}
        for number, way in itertools.product(range(_TRIES), ways):
            scenario = _ONE_INPUT.replace("NUMBER", str(number))
            ways[way].append(_timed(scenario, f"compare --runs {runs} {way}"))
        for way, tries in ways.items():
            _show(f"One input, `{f'--runs {runs} {way}'.strip()}`", tries)
        fixed, _, fast = (median(x.seconds for x in tries) for tries in ways.values())
        ratios.append((f"{runs} runs per arm: `--fast` over the fixed design", fast / fixed, 1.0))
    return ratios


def main() -> int:
    halves = {"dataset": on_a_dataset, "input": on_one_input}
    print("| Work | Median time | Runs | Runs needed |\n|---|---|---|---|")
    ratios = [ratio for name in sys.argv[1:] or halves for ratio in halves[name]()]
    print("\n| Ratio | Measured | Target |\n|---|---|---|")
    for name, ratio, most in ratios:
        print(f"| {name} | {ratio:.3f} | ≤ {most}{'' if ratio <= most else ', missed'} |")
    return 0 if all(ratio <= most for _, ratio, most in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
