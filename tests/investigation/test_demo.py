"""The demo settles as intended, at the rates measured for it on the embedded model."""

import numpy as np
import pytest

from workbench.engine.specification import Options, specify
from workbench.evidence.sequential import boundary_for
from workbench.investigation.authoring.new_investigation import SAMPLES
from workbench.scenario.loading.load import load_scenario

# The share of replies free of hype, and the share that name the product, from
# `workbench measure FILE --arm proposed --runs 100`. Measure them again if the demo changes.
RATES = {
    "base.toml": (0.11, 0.98),
    "avoid-cliches.toml": (0.04, 0.98),
    "cooler.toml": (0.01, 1.0),
    "examples.toml": (0.97, 1.0),
}
# The pairs of a screening or a confirmation that keep the demo short. Its cap pays for more.
PAIRS = 17


def chance(design, kind, answer, first, second):
    endings = boundary_for(design, kind).endings[answer]
    chances = endings.chances(np.array([first]), np.array([second]))[0]
    return chances[endings.pairs <= PAIRS].sum()


@pytest.mark.parametrize("file", ["avoid-cliches.toml", "cooler.toml", "examples.toml"])
def test_each_hypothesis_settles_as_intended_at_least_98_times_in_100(file):
    design = specify(load_scenario(SAMPLES / "demo" / file), "test", Options()).design
    before, after = RATES["base.toml"], RATES[file]
    if file == "examples.toml":
        better = chance(design, "target", "gain", before[0], after[0])
        # As the third try, it has to win twice.
        settled = better**2 + chance(design, "regression", "no_gain", after[1], before[1]) - 1
    else:
        settled = chance(design, "target", "no_gain", before[0], after[0])
    print(file, settled)
    assert settled >= 0.98


def test_without_the_local_extra_the_demo_says_how_to_add_it(project, monkeypatch):
    monkeypatch.setattr("workbench.runners.extras.find_spec", lambda name: None)
    ran = project.run("demo")
    assert ran.code == 2 and "[local]" in ran.err
    assert not list(project.root.iterdir())
