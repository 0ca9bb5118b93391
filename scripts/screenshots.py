"""Runs two samples on the embedded model, and draws screenshots/ from them: `make screenshots`.

With the argument `demo`, `dataset` or `improve`, it draws only that part. It needs the Fira Code
and DejaVu fonts, and Chromium for the picture of the report.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import resvg_py
from textual.pilot import Pilot

from workbench.engine.specification import Options
from workbench.investigation.actions import parse_usd, top_up
from workbench.investigation.authoring.new_investigation import start_demo
from workbench.investigation.running.orders import Order, RunFile, RunHypotheses
from workbench.investigation.state import read_investigation
from workbench.notebook import file as notebook
from workbench.procedures.blame.procedure import Blame
from workbench.procedures.improve.procedure import Improve
from workbench.procedures.measure import Measure
from workbench.procedures.sentences import BOTH_ARMS
from workbench.report.files import save
from workbench.scenario.loading.load import load_scenario
from workbench.tui.app import Workbench
from workbench.tui.snapshot import Pick, Snapshot
from workbench.tui.theme import DARK, LIGHT

_CHECKOUT = Path(__file__).resolve().parent.parent
_FOLDER = _CHECKOUT / "screenshots"
_TRIAGE = _CHECKOUT / "sample_scenarios" / "triage"


class Camera:
    """Drives the app, and saves pictures of it."""

    def __init__(self, app: Workbench, pilot: Pilot[None]) -> None:
        self._app, self._pilot = app, pilot

    async def until(self, condition: Callable[[Snapshot], object]) -> None:
        async with asyncio.timeout(3600):
            while not condition(self._app.shown):
                await asyncio.sleep(0.05)

    async def press(self, *keys: str) -> None:
        for key in keys:
            await self._pilot.press(key)
            await self._pilot.pause(1.5)

    async def start(self, order: Order) -> None:
        """Returns once the order's batch is on show."""
        known = len(self._app.investigation.batches)
        self._app.start(order)
        await self.until(lambda shown: shown.batch and shown.batch.id > known)

    async def until_it_ends(self) -> None:
        await self.until(lambda shown: not (shown.live or (shown.batch and shown.batch.alive)))
        await self.press("escape")  # Clears the message that says so.

    async def take(self, name: str) -> None:
        await self._pilot.pause()
        svg = self._app.export_screenshot(title="workbench")
        (_FOLDER / f"{name}.png").write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))


def _ready_for_live_picture(shown: Snapshot) -> bool:
    """Whether the last hypothesis has some grades while a reply streams, or has ended."""
    cases = shown.evidence.cases
    if not (cases and shown.batch and shown.batch.hypothesis == "H3"):
        return False
    streaming = any(each.outcome == "running" and len(each.text) > 50 for each in shown.replies)
    return not shown.batch.alive or (streaming and all(arm.count[1] > 1 for arm in cases[0].arms))


async def photograph(root: Path) -> None:
    """Runs the demo in `root`, and takes each screenshot of the app on the way."""
    app = Workbench(root, test_all=True)
    async with app.run_test(size=(120, 32)) as pilot:
        camera = Camera(app, pilot)
        await camera.until(_ready_for_live_picture)
        await camera.take("live")
        await camera.until(lambda shown: not shown.live)
        await camera.press("o", "n", "=")
        await camera.take("side-by-side")
        await camera.press("escape", "escape", "3", "enter")
        await camera.take("ledger")
        await camera.press("escape")
        await pilot.resize_terminal(80, 24)
        app.theme = LIGHT.name
        await camera.press("2")
        await camera.take("findings")

        await pilot.resize_terminal(120, 32)
        app.theme = DARK.name
        top_up(load_scenario(root / "examples.toml"), parse_usd("0.25"))
        blame = RunFile(Blame(add=True), root / "examples.toml", Options(cases=["no-hype"]))
        await camera.start(blame)
        await camera.until_it_ends()
        await camera.press("2")
        await camera.take("blame")


async def photograph_dataset(root: Path) -> None:
    """Tests the triage sample's fix in `root`, measures its size, and then runs a grid."""
    app = Workbench(root)
    async with app.run_test(size=(120, 36)) as pilot:
        camera = Camera(app, pilot)
        await camera.until(lambda shown: shown.investigation)
        measure = RunFile(Measure(BOTH_ARMS), root / "examples.toml")
        for order in (RunHypotheses(root, ["H3"]), measure):
            await camera.start(order)
            await camera.until_it_ends()
        await camera.press("2", "v", "l")
        await camera.take("rows")
        app.look_at(Pick(hypothesis="H3"))
        await camera.press("escape", "2")
        await camera.take("dataset")

        # Two of its cells are the arms of examples.toml, whose runs it reuses.
        await camera.start(RunFile(Measure(), root / "grid.toml"))
        await camera.until_it_ends()
        await pilot.resize_terminal(120, 18)
        await camera.press("c")
        await camera.take("grid")


def _some_are_out(shown: Snapshot) -> bool:
    """Whether the screening has dropped its first candidates, or the search has ended."""
    lines = shown.evidence.table.lines if shown.evidence.table else ()
    return not shown.live or any(line.standing == "dropped" and line.graded for line in lines)


async def photograph_search(root: Path) -> None:
    """Looks for a fix to the triage sample's baseline, and takes the screening and the end."""
    app = Workbench(root)
    async with app.run_test(size=(120, 32)) as pilot:
        camera = Camera(app, pilot)
        await camera.until(lambda shown: shown.investigation)
        await camera.press("2")
        await camera.start(RunFile(Improve(), root / "base.toml"))
        await camera.until(_some_are_out)
        await camera.take("improve")
        await camera.until_it_ends()
        await camera.take("improved")


def draw_demo(scratch: Path) -> None:
    start_demo(root := scratch / "demo")
    os.chdir(root)
    asyncio.run(photograph(root))


def draw_dataset(scratch: Path) -> None:
    asyncio.run(photograph_dataset(root := _enter_triage(scratch / "dataset")))
    draw_report(root, scratch)


def draw_report(root: Path, scratch: Path) -> None:
    save(read_investigation(root), root / "report.html")
    browser = ["chromium", "--headless", "--disable-background-networking"]
    if os.geteuid() == 0:  # As root it does not start otherwise.
        browser.append("--no-sandbox")
    page = ["--window-size=1100,1500", f"--screenshot={_FOLDER / 'report.png'}", "report.html"]
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch)}
    subprocess.run([*browser, "--hide-scrollbars", *page], env=env, cwd=root, check=True)


def draw_search(scratch: Path) -> None:
    root = _enter_triage(scratch / "improve")
    # The search begins from the plain baseline, without the sample's own ideas for a fix.
    question = notebook.read(root).question
    for file in set(root.glob("*.toml")) - {root / "base.toml"}:
        file.unlink()
    notebook.create(root, question)
    asyncio.run(photograph_search(root))


def _enter_triage(folder: Path) -> Path:
    root = folder / "triage"
    shutil.copytree(_TRIAGE, root, ignore=shutil.ignore_patterns(".workbench"))
    os.chdir(root)
    return root


def main() -> None:
    if not subprocess.run(["fc-list", "Fira Code"], capture_output=True, check=True).stdout:
        sys.exit("Install the Fira Code font. Without it the pictures have no text.")
    samples = {"demo": draw_demo, "dataset": draw_dataset, "improve": draw_search}
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WORKBENCH_CONFIG"] = scratch
        for name in sys.argv[1:] or samples:
            samples[name](Path(scratch).resolve())


if __name__ == "__main__":
    main()
