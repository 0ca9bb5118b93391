import asyncio
import compileall
import gc
import os
import random
import re
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.project import Project
from tests.support.server import Server

# Tests see these of the caller's variables, and no others.
_FOR_RUNNING = re.compile(r"PATH|TMPDIR|(DY)?LD_LIBRARY_PATH|PYTEST_\w+|UPDATE_SNAPSHOTS")
# The model's download also sees those that say how to reach the hub and where the cache is.
_FOR_DOWNLOADING = re.compile(
    r"SSL_CERT_(FILE|DIR)|(?i:(all|https?|no)_proxy)|HF_\w+|HOME|XDG_CACHE_HOME|WORKBENCH_CACHE"
)
_OF_THE_CALLER = dict(os.environ)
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

    # A batch flushes the disk after every run, which is a fifth of the time of most tests.
    if _has_room_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _IN_MEMORY)

    from hypothesis import settings

    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


def pytest_collection():
    """Empties the environment: after xdist has started its workers, and before tests are read."""
    for name in [name for name in os.environ if not _FOR_RUNNING.fullmatch(name)]:
        del os.environ[name]
    os.environ["GIT_CONFIG_NOSYSTEM"] = "1"
    # The workers already fill the cores, so more threads for NumPy would only spin.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.disable()  # What is imported now lives for good, so looking for garbage in it is a waste.


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture(scope="session", autouse=True)
def _a_home_for_shared_fixtures(tmp_path_factory):
    os.environ["HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def _a_new_home(monkeypatch, tmp_path_factory):
    # `mktemp` would list the folders of all earlier tests, to find the next number.
    (homes := tmp_path_factory.getbasetemp() / "homes").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", tempfile.mkdtemp(dir=homes))


@pytest.fixture
def real_model(monkeypatch):
    """The file of the smallest embedded model, from the caller's cache or downloaded into it."""
    from workbench.runners.local import models

    needed = filter(_FOR_DOWNLOADING.fullmatch, _OF_THE_CALLER)
    with patch.dict(os.environ, {name: _OF_THE_CALLER[name] for name in needed}):
        gguf = asyncio.run(models.fetch("smollm2-135m", lambda _: None)).absolute()
    monkeypatch.setenv("WORKBENCH_CACHE", str(gguf.parents[1]))
    return gguf


@pytest.fixture(autouse=True)
def _one_order_of_rows():
    """A batch draws its order of rows at random, and a verdict can be unlucky in a few orders."""
    random.seed(0)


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
