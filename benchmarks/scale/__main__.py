"""Checks that costs stay flat as the work grows. Exits 1 if a target is missed.

Run it with `python -m benchmarks.scale`, or name some parts, as in `python -m benchmarks.scale
grader store`. Every command runs against a mock server on loopback.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median

from benchmarks import app
from benchmarks.scale import meters, projects
from benchmarks.server import mock_server

_REPEATS = 3
_WRITE_GRADES = ("measure", "regrade")  # A second one would not find the same store.
_COMMANDS = {
    "measure": "measure s.toml --runs 1",
    "compare": "compare pair.toml --runs 1",
    "gate": "gate s.toml --base main --runs 1",
}


@dataclass(frozen=True)
class Bench:
    folder: Path
    url: str
    rows: int  # In a large file.

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))


@dataclass(frozen=True)
class Figure:
    work: str
    measured: str
    value: float
    most: float
    unit: str = "×"


def rows(key: str, bench: Bench) -> Iterator[Figure]:
    """Processor time per run on many rows, over that on 100."""
    with meters.processor_meter() as meter:

        def per_run(command: str, number: int) -> float:
            folder = projects.with_a_change(
                projects.rows(bench.new_folder(), bench.url, key, number)
            )
            seconds = meter(folder, command)
            if (runs := meters.runs_in(folder)) < number:
                raise SystemExit(f"`{command}` made only {runs:,} runs on {number:,} rows.")
            return 1000 * seconds / runs

        for name, command in _COMMANDS.items():
            per_run(command, 100)
            small = median(per_run(command, 100) for _ in range(_REPEATS))
            large = per_run(command, bench.rows)
            work = f"`{name}`, a `{key}` of {bench.rows:,} rows over 100"
            yield Figure(work, f"{large:.2f} and {small:.2f} ms a run", large / small, 1.5)


def early_stop(bench: Bench) -> Iterator[Figure]:
    """What the rows that are never run cost a comparison that stops early."""

    def used(number: int) -> tuple[float, float]:
        folder = projects.rows(bench.new_folder(), bench.url, "dataset", number, every_row=False)
        return meters.seconds_and_megabytes(folder, "compare pair.toml")

    few, many, most = (used(number) for number in (200, bench.rows, 10 * bench.rows))
    for at, (what, unit) in enumerate((("Processor time", "s"), ("Peak memory", "MB"))):
        # What any batch takes is left out, as it would hide growth that is faster than the rows.
        added, ten_times = many[at] - few[at], most[at] - few[at]
        work = f"{what} that {10 * bench.rows:,} rows add, over what {bench.rows:,} add"
        yield Figure(work, f"{ten_times:.1f} and {added:.1f} {unit}", ten_times / added, 12)
    for number, (seconds, _) in ((bench.rows, many), (10 * bench.rows, most)):
        work = f"Processor time of an early stop, {number:,} rows over 200"
        yield Figure(work, f"{seconds:.1f} and {few[0]:.1f} s", seconds / few[0], 2)


def grader(bench: Bench) -> Iterator[Figure]:
    """Processor time of a run with a Python grader, over one with a text rule."""
    with meters.processor_meter() as meter:

        def per_run(grader: str, runs: int = 500) -> float:
            folder = projects.one_input(bench.new_folder(), bench.url, grader)
            return 1000 * meter(folder, f"measure s.toml --runs {runs}") / runs

        per_run(projects.PYTHON_GRADER, 10)
        kinds = (projects.PYTHON_GRADER, projects.TEXT_RULE)
        tries = [[per_run(kind) for kind in kinds] for _ in range(_REPEATS)]
    python, text = map(median, zip(*tries, strict=True))
    work = "A Python grader over a text rule"
    yield Figure(work, f"{python:.2f} and {text:.2f} ms a run", python / text, 4)


def function(bench: Bench) -> Iterator[Figure]:
    """Processor time of a run of a trivial function, over one that the mock answers."""
    with meters.processor_meter() as meter:

        def per_run(file: str, runs: int = 2000) -> float:
            folder = projects.with_a_function(bench.new_folder(), bench.url)
            return 1000 * meter(folder, f"measure {file} --runs {runs}") / runs

        per_run("function.toml", 10)
        tries = [[per_run(x) for x in ("function.toml", "s.toml")] for _ in range(_REPEATS)]
    called, sent = map(median, zip(*tries, strict=True))
    work = "A trivial function over a mock, both with a text rule"
    yield Figure(work, f"{called:.2f} and {sent:.2f} ms a run", called / sent, 4)


def hypotheses(bench: Bench) -> Iterator[Figure]:
    """Processor time of `test` on 500 hypotheses, over 50."""
    with meters.processor_meter() as meter:

        def seconds(number: int) -> float:
            folder = projects.hypotheses(bench.new_folder(), bench.url, number)
            return meter(folder, "test " + " ".join(f"H{n + 1}" for n in range(number)))

        seconds(2)
        few, many = seconds(50), seconds(500)
    yield Figure("`test` on 500 hypotheses over 50", f"{many:.1f} and {few:.1f} s", many / few, 12)


def _tenfold(
    what: str, few: int, make: Callable[[int], Path], commands: Sequence[str]
) -> Iterator[Figure]:
    """Processor time of each command in turn, on ten times as many of something.

    `make` writes an investigation of a size, which is also what `{n}` means in a command. One
    that only reads is timed twice.
    """
    with meters.processor_meter() as meter:

        def seconds(number: int) -> list[float]:
            folder, means = make(number), []
            for command in (each.format(n=number) for each in commands):
                times = 1 if command.startswith(_WRITE_GRADES) else 2
                means.append(fmean(meter(folder, command) for _ in range(times)))
            return means

        seconds(few // 5)  # It pays for the imports.
        small, large = seconds(few), seconds(10 * few)
    for command, before, after in zip(commands, small, large, strict=True):
        work = f"`{command.format(n='N')}`, {10 * few:,} {what} over {few:,}"
        yield Figure(work, f"{after:.3f} and {before:.3f} s", after / before, 12)


def tenfold_rows(bench: Bench) -> Iterator[Figure]:
    def make(number: int) -> Path:
        return projects.rows(bench.new_folder(), bench.url, "dataset", number)

    commands = (_COMMANDS["measure"], "plan s.toml", "rows B1 --all", "regrade s.toml", "report")
    return _tenfold("rows", bench.rows // 20, make, commands)


def tenfold_runs(bench: Bench) -> Iterator[Figure]:
    def make(_: int) -> Path:
        return projects.one_input(bench.new_folder(), bench.url, projects.TEXT_RULE)

    commands = ("measure s.toml --runs {n}", "show B1 --all", "regrade s.toml", "ledger", "report")
    return _tenfold("stored runs", bench.rows // 20, make, commands)


def tenfold_steps(bench: Bench) -> Iterator[Figure]:
    """A whole conversation is sent again at each step, so its run is timed with a short memory."""

    def forgetful(steps: int) -> Path:
        return projects.agent(bench.new_folder(), bench.url, steps, remembered=5)

    def conversation(steps: int) -> Path:
        folder = projects.agent(bench.new_folder(), bench.url, steps, remembered=steps)
        meters.seconds_and_megabytes(folder, "measure s.toml")
        return folder

    yield from _tenfold("steps of one size", 50, forgetful, ["measure s.toml"])
    commands = ("show R1 --all", "capture --run R1 --step {n}", "report")
    yield from _tenfold("steps of one conversation", 50, conversation, commands)


def tenfold_findings(bench: Bench) -> Iterator[Figure]:
    def make(number: int) -> Path:
        return app.investigation(bench.new_folder() / "work", bench.url, number, 10 * number)

    commands = ("notebook --all", "ledger", "history h1.toml", "report", "measure base.toml")
    return _tenfold("findings", 50, make, commands)


def store(bench: Bench) -> Iterator[Figure]:
    """The size of the store after 1,000 rows, wherever in the request the long prompt is."""
    long = "".join(f"Rule {n:05} is to sort each ticket well. " for n in range(5000))
    places = {
        "as the system prompt": (long, "{{ticket}}"),
        "with a cell in the system prompt": (long + "{{ticket}}", "Sort it."),
        "around a cell in the user's turn": ("", long[:100_000] + "{{ticket}}" + long[100_000:]),
    }
    with meters.processor_meter() as meter:
        for place, (system, prompt) in places.items():
            folder = bench.new_folder()
            projects.rows(folder, bench.url, "dataset", 1000, system=system, prompt=prompt)
            meter(folder, _COMMANDS["measure"])
            work = f"The store for 200 KB on 1,000 rows, {place}"
            yield Figure(work, "", meters.megabytes_stored(folder), 10, " MB")


def interrupt(bench: Bench) -> Iterator[Figure]:
    """Wall time from Ctrl-C to the end of a gate on many rows, over one on 100."""

    def seconds(key: str, number: int) -> float:
        folder = projects.rows(bench.new_folder(), bench.url, key, number, latency_ms=500)
        return meters.seconds_to_interrupt(
            projects.with_a_change(folder), "gate s.toml --base main"
        )

    for key in ("dataset", "cases_file"):
        tries = [[seconds(key, size) for size in (bench.rows, 100)] for _ in range(_REPEATS)]
        large, small = map(median, zip(*tries, strict=True))
        work = f"Ctrl-C on a gate, a `{key}` of {bench.rows:,} rows over 100"
        yield Figure(work, f"{large:.2f} and {small:.2f} s", large / small, 1.5)


def refusal(bench: Bench) -> Iterator[Figure]:
    """Peak memory of refusing a CSV that has few enough bytes, and far too many rows."""
    folder = projects.rows(bench.new_folder(), bench.url, "dataset", 0)
    with (folder / "tickets.csv").open("w") as file:
        file.writelines(["ticket\n", *["a\n" * 1000] * 9000])
    megabytes = meters.megabytes_to_refuse(folder, _COMMANDS["measure"], "more than 100,000 rows")
    yield Figure("Refusing a CSV of 9 million rows", "", megabytes, 150, " MB")


_PARTS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    "dataset": partial(rows, "dataset"),
    "cases-file": partial(rows, "cases_file"),
    "early-stop": early_stop,
    "grader": grader,
    "function": function,
    "hypotheses": hypotheses,
    "10x-rows": tenfold_rows,
    "10x-runs": tenfold_runs,
    "10x-steps": tenfold_steps,
    "10x-findings": tenfold_findings,
    "store": store,
    "interrupt": interrupt,
    "refusal": refusal,
}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.scale",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument("--rows", type=int, default=10_000, help="The rows in a large file.")
    options = parser.parse_args(arguments)
    for part in options.parts:
        if part not in _PARTS:
            parser.error(f"there is no part `{part}`: choose from {', '.join(_PARTS)}")
    missed = False
    print("| Work | Measured | Result | At most |\n|---|---|---|---|")
    with mock_server() as url, tempfile.TemporaryDirectory() as folder:
        os.environ["WORKBENCH_CONFIG"] = folder
        for part in options.parts or _PARTS:
            for each in _PARTS[part](Bench(Path(folder), url, options.rows)):
                over = each.value > each.most
                missed = missed or over
                target = f"{each.most}{each.unit}{', missed' if over else ''}"
                result = f"{each.value:.2f}{each.unit}"
                print(f"| {each.work} | {each.measured} | {result} | {target} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
