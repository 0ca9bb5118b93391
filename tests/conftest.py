import compileall
import os
import re
import sys

import pytest

from tests.support.project import Project
from tests.support.server import Server

_OF_THE_MACHINE = ("OPENAI_", "ANTHROPIC_", "CLAUDE", "GITHUB_", "GH_", "PROMPTDIFF_", "NO_COLOR")


def pytest_configure(config):
    # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, each process that a test starts
    # would compile Workbench again, and each worker would compile the tests and Hypothesis.
    sys.dont_write_bytecode = False
    for folder in ("workbench", "benchmarks"):
        compileall.compile_dir(config.rootpath / folder, quiet=2, rx=re.compile("/samples/"))

    # The workers already fill the cores, so more threads for NumPy would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_of_this_machine(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(_OF_THE_MACHINE):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WORKBENCH_CONFIG", str(tmp_path_factory.mktemp("config")))


@pytest.fixture
def server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def project(tmp_path, server):
    (tmp_path / "project").mkdir()
    project = Project(tmp_path.resolve() / "project", server)
    yield project
    project.close()
