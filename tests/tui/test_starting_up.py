"""The first frame does not wait for the engine to load."""

import subprocess
import sys


def test_the_app_loads_no_statistics_scenario_or_store_before_it_draws():
    listing = "import sys, workbench.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    packages = {name.split(".")[1] for name in loaded if name.startswith("workbench.")}
    assert packages == {"common", "report", "tui"}
    assert "scipy" not in loaded
