"""Times this checkout beside an earlier commit, and exits 1 if it is over a tenth slower.

Run it with `python -m benchmarks.release`, or name some parts, as in `python -m benchmarks.release
runs`. The two take turns, so that the machine's other work slows them alike. Both use the
libraries that are installed now.
"""

import argparse
import compileall
import io
import random
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks import app, peers
from benchmarks.server import mock_server

_CHECKOUT = Path(__file__).parents[1]
_MOST = 1.1
_RUNS, _HYPOTHESES, _KEYS = 1000, 20, 120
# What was timed, with its seconds in the earlier commit and now.
Row = tuple[str, Sequence[float]]


@dataclass(frozen=True)
class Version:
    """A folder that holds the package, and an investigation that it made."""

    source: Path
    folder: Path

    @property
    def command(self) -> list[str]:
        return ["env", f"PYTHONPATH={self.source}", sys.executable, "-m", "workbench"]

    def investigation(self, url: str) -> Path:
        if not self.folder.exists():
            app.investigation(self.folder, url, _HYPOTHESES, _RUNS, self.command)
        return self.folder


def exported(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", commit, "workbench"], cwd=_CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


def runs(versions: Sequence[Version], url: str, turns: int) -> Iterator[Row]:
    tries = [
        [peers.once(each.command, peers.workbench, url, _RUNS) for each in versions]
        for _ in range(turns)
    ]
    yield f"{_RUNS:,} runs", _medians([[each.seconds for each in turn] for turn in tries])
    of_processor = [[each.processor_seconds for each in turn] for turn in tries]
    yield "Their processor time", _medians(of_processor)


def frame(versions: Sequence[Version], url: str, turns: int) -> Iterator[Row]:
    def seconds(version: Version) -> float:
        with app.on_terminal(version.command, version.investigation(url)) as terminal:
            return terminal.wait_for("Ledger") - terminal.began

    tries = [[seconds(each) for each in versions] for _ in range(2 * turns)]
    yield "The app's first frame", _medians(tries)


def keys(versions: Sequence[Version], url: str, _: int) -> Iterator[Row]:
    """Both apps are open at once, and are given each key in turn."""
    pauses = random.Random(1)

    def seconds(terminal: app.Terminal, press: int) -> float:
        terminal.idle(pauses.uniform(0.05, 0.1))
        return terminal.answer_time(*app.PRESSES[press % len(app.PRESSES)])

    with ExitStack() as opened:
        terminals = []
        for each in versions:
            terminal = opened.enter_context(app.on_terminal(each.command, each.investigation(url)))
            terminal.wait_for("Claim")
            terminal.idle(2)
            terminals.append(terminal)
        tries = [[seconds(each, press) for each in terminals] for press in range(_KEYS)]
    yield "The app's answer to a key", _medians(tries)


def _medians(tries: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.median(of_one) for of_one in zip(*tries, strict=True)]


_PARTS: dict[str, Callable[[Sequence[Version], str, int], Iterator[Row]]] = {
    "runs": runs,
    "frame": frame,
    "keys": keys,
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.release", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(_PARTS))
    parser.add_argument("--commit", default="73d9380", help="The commit to compare with.")
    parser.add_argument("--turns", type=int, default=5, help="How often each makes its runs.")
    options = parser.parse_args()
    if unknown := set(options.parts) - _PARTS.keys():
        parser.error(f"there is no part `{min(unknown)}`: choose from {', '.join(_PARTS)}")
    missed = False
    print(f"| Work | {options.commit} | Now | Ratio | At most |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, mock_server() as url:
        versions = [
            Version(exported(options.commit, Path(scratch, "source")), Path(scratch, "earlier")),
            Version(_CHECKOUT, Path(scratch, "now")),
        ]
        for each in versions:  # Or else the first start of each would compile it.
            compileall.compile_dir(each.source / "workbench", quiet=1)
        for part in options.parts or _PARTS:
            for work, (earlier, now) in _PARTS[part](versions, url, options.turns):
                over = now / earlier > _MOST
                missed |= over
                times = f"{1000 * earlier:,.1f} ms | {1000 * now:,.1f} ms | {now / earlier:.2f}×"
                print(f"| {work} | {times} | {_MOST}×{', missed' if over else ''} |", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
