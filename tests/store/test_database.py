"""A store that cannot be used is explained and left as it is."""

import ctypes
import os
import resource
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.project import finish
from tests.support.server import PRICE, chat


@pytest.fixture
def database(project):
    project.run("init")
    project.scenario("runs = 1")
    project.run("measure", "s.toml")
    file = project.root / ".workbench/store.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    # A copy, which no connection of this process still has open.
    content = file.read_bytes()
    for each in file.parent.glob("store.sqlite*"):
        each.unlink()
    file.write_bytes(content)
    return file


def bound_by_permissions():
    """In the child, before it starts: root gives up its right to write anywhere."""
    if os.geteuid() == 0 and sys.platform == "linux":
        pr_capbset_drop, cap_dac_override = 24, 1
        ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


DAMAGE = {
    "overwritten": (lambda data: b"not a database" * 100, "It is damaged"),
    "cut short": (lambda data: data[:5000], "It is damaged"),
    "newer": (lambda data: data[:60] + (99).to_bytes(4) + data[64:], "from a newer Workbench"),
}


@pytest.mark.parametrize(("damage", "said"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_or_newer_database_is_left_as_it_is(project, server, database, damage, said):
    database.write_bytes(damaged := damage(database.read_bytes()))
    for ran in (project.run("ledger"), project.run("measure", "s.toml")):
        assert (ran.code, len(server.received), database.read_bytes()) == (2, 1, damaged)
        assert ".workbench/store.sqlite" in ran.err
        assert said in ran.err
    database.parent.rename(project.root / "aside")
    assert project.json("ledger").json["runs"] == 1


@pytest.mark.parametrize("command", ["measure s.toml", "topup s.toml 1"])
def test_a_read_only_folder_is_refused_before_anything_is_spent(project, server, command):
    project.scenario("budget_usd = 1")
    project.root.chmod(0o555)
    ran = finish(project.start(*command.split(), preexec_fn=bound_by_permissions))
    project.root.chmod(0o755)
    assert (ran.code, server.received) == (2, [])
    assert "cannot be written: Permission denied" in ran.err


def files_of_at_most(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_disk_that_fills_stops_the_batch_and_resume_finishes_it(project, server):
    server.answer = lambda got: chat(f"{got.number} " + "x" * 20_000)
    project.scenario(f"runs = 20\nconcurrency = 1\nbudget_usd = 1\nmax_tokens = 10\n{PRICE}")
    ran = finish(project.start("measure", "s.toml", preexec_fn=files_of_at_most(600_000)))
    assert (ran.code, "Traceback" in ran.err) == (3, False)
    assert "run `workbench resume`" in ran.err
    assert 1 < len(server.received) < 20
    assert project.json("ledger").json["cost_usd"] >= float(server.billed)
    assert project.json("resume").counts() == [20, 0, 0, 0]
    assert len(server.received) <= 21


def test_a_full_disk_leaves_the_notebook_whole(project):
    project.scenario("budget_usd = 1")
    file = project.write("notebook.toml", "# A comment.\n" * 100)
    ran = finish(project.start("topup", "s.toml", 1, preexec_fn=files_of_at_most(1000)))
    assert (ran.code, file.read_text()) == (2, "# A comment.\n" * 100)
    assert "It is unchanged" in ran.err
    assert not list(project.root.glob(".notebook*"))


def test_a_failure_to_make_a_runs_folder_keeps_the_reply(project, server, monkeypatch):
    project.graded_by("command = 'true'")
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(project.root / "gone"))
        ran = project.run("measure", "s.toml")
    assert ran.code == 3
    assert "No such file or directory." in ran.err
    assert "mend it, then `workbench resume B1` grades them" in ran.out
    assert (project.json("resume").counts(), len(server.received)) == ([1, 0, 0, 0], 1)
