"""The first frame does not wait for the engine to load."""

import subprocess
import sys


def test_the_app_loads_no_statistics_scenario_or_store_before_it_draws():
    listing = "import sys, workbench.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    ours = {name.removeprefix("workbench.") for name in loaded if name.startswith("workbench.")}
    assert {name for name in ours if not name.startswith(("common", "tui"))} == {
        "pages",
        "pages.glyphs",
        "procedures",
        "procedures.presenting",
        "procedures.presenting.panel",
    }
    assert "scipy" not in loaded
