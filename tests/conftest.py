import compileall
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.project import Project
from tests.support.server import Server

_OF_THE_MACHINE = ("OPENAI_", "ANTHROPIC_", "CLAUDE", "GITHUB_", "GH_", "PROMPTDIFF_", "NO_COLOR")
_IN_MEMORY = "/dev/shm"


def _has_room_in_memory():
    """Whether tests can keep their files there. In Docker it is small, and runs no scripts."""
    if sys.platform != "linux" or not os.access(_IN_MEMORY, os.W_OK):
        return False
    disk = os.statvfs(_IN_MEMORY)
    return disk.f_bavail * disk.f_frsize > 4 * 2**30 and not disk.f_flag & os.ST_NOEXEC


def pytest_configure(config):
    # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, each process that a test starts
    # would compile Workbench again, and each worker would compile the tests and Hypothesis.
    sys.dont_write_bytecode = False
    for folder in ("workbench", "benchmarks"):
        compileall.compile_dir(config.rootpath / folder, quiet=2, rx=re.compile("/samples/"))

    # The workers already fill the cores, so more threads for NumPy would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A batch flushes the disk after every run, which is a fifth of the time of most tests.
    if _has_room_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _IN_MEMORY)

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
def project(request, tmp_path, server):
    parent = tmp_path
    if request.node.get_closest_marker("isolated"):  # Bubblewrap hides all that is under /dev.
        folder = tempfile.TemporaryDirectory()
        request.addfinalizer(folder.cleanup)
        parent = Path(folder.name)
    (parent / "project").mkdir()
    project = Project(parent.resolve() / "project", server)
    yield project
    project.close()
