"""Paid work survives a locked store, a read-only disk and a dataset that grows."""

import os
import select
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.store.test_database import bound_by_permissions
from tests.support.project import finish, until
from tests.support.server import PRICE
from workbench.store import database
from workbench.store.database import Store

RELEASED = Path(__file__).parent.parent / "released"


def test_a_batch_keeps_its_replies_until_a_lock_is_free(project, server, monkeypatch, caplog):
    monkeypatch.setattr(database, "_TURN_S", 0.02)
    monkeypatch.setattr(database, "_WARN_EVERY_S", 0.02)
    project.scenario("runs = 8\nconcurrency = 8")
    locked = threading.Event()

    def hold_the_lock():
        with closing(sqlite3.connect(project.root / ".workbench/store.sqlite")) as other:
            other.execute("BEGIN IMMEDIATE")
            locked.set()
            until(lambda: caplog.text.count("another program has locked") > 2)

    holder = threading.Thread(target=hold_the_lock)

    def answer(got):
        if got is server.received[0]:
            holder.start()
        locked.wait(60)
        return f"good {got.number}"

    server.answer = answer
    ran = project.json("measure", "s.toml")
    holder.join()
    assert "another program has locked" in caplog.text
    assert (ran.code, ran.counts(), len(server.received)) == (0, [8, 0, 0, 0], 8)


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_is_heard_while_the_store_is_locked(project, server, presses):
    project.scenario("runs = 5000\nconcurrency = 1")
    process = project.start("measure", "s.toml", "--quiet")
    until(lambda: server.received)
    with closing(sqlite3.connect(project.root / ".workbench/store.sqlite", timeout=60)) as other:
        other.execute("BEGIN IMMEDIATE")
        time.sleep(0.5)  # For it to reach its next write.
        process.send_signal(signal.SIGINT)
        assert select.select([process.stderr], [], [], 30)[0]
        assert "Press Ctrl-C again" in process.stderr.readline()
        if presses == 2:
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == -signal.SIGINT
            return
    finish(process)
    assert project.rows("SELECT stop FROM batch") == [("interrupted",)]
    assert project.rows("SELECT count(*) FROM run WHERE state = 'graded'") == [
        (len(server.received),)
    ]


def test_ctrl_z_never_leaves_the_store_locked(project, server):
    project.scenario("runs = 5000\nconcurrency = 8")
    process = project.start("measure", "s.toml", "--quiet", process_group=0)
    for _ in range(15):
        seen = len(server.received)
        until(lambda seen=seen: len(server.received) > seen + 8)
        process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        with closing(sqlite3.connect(project.root / ".workbench/store.sqlite", timeout=0)) as other:
            other.execute("BEGIN IMMEDIATE")
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("state", ["closed", "with a log", "with a log and no index", "older"])
def test_a_read_only_investigation_can_be_read(project, state):
    folder = project.root / ".workbench"
    if state == "older":
        shutil.copytree(RELEASED / "format-2", project.root, dirs_exist_ok=True)
        folder.mkdir()
        with closing(sqlite3.connect(folder / "store.sqlite")) as old:
            old.executescript((project.root / "store.sql").read_text())
    else:
        project.scenario("runs = 1")
        with closing(Store(project.root)):  # While it is open, the run stays in the log.
            project.run("measure", "s.toml")
            shutil.copytree(folder, project.root / "as it was")
    if state.startswith("with a log"):
        shutil.rmtree(folder)
        (project.root / "as it was").rename(folder)
    if state.endswith("no index"):
        (folder / "store.sqlite-shm").unlink()
    paths = [project.root, *project.root.rglob("*")]
    for path in paths:
        path.chmod(0o555)
    command = ["report"] if state == "older" else ["show", "B1"]
    ran = finish(project.start(*command, preexec_fn=bound_by_permissions))
    for path in paths:
        path.chmod(0o755)
    assert (ran.code, ran.err) == (0, "")
    assert ("B1" if state == "older" else "R1") in ran.out


def test_a_flush_goes_past_the_disks_own_cache(project):
    with closing(Store(project.root)) as store:
        assert store.rows("PRAGMA fullfsync")[0][0] == 1


def test_resume_and_regrade_keep_to_their_own_rows_when_a_dataset_grows(project, server):
    rows = [f'{{"text": "row {number}"}}\n' for number in range(7)]
    project.write("rows.jsonl", "".join(rows[:6]))
    project.write("notebook.toml", "")
    case = '[[case]]\nname = "c"\nprompt = "{{text}}"\ndataset = "rows.jsonl"\n'
    keys = f"budget_usd = 1\nmax_tokens = 10\nconcurrency = 1\n{PRICE}"
    project.scenario(keys, case + 'graders = [{ not_contains = "bad" }]')
    project.run("measure", "s.toml", "--budget-usd", "0.04")
    assert 0 < len(server.received) < 6
    before = project.rows("SELECT fingerprint, files FROM batch JOIN batch_record ON batch = id")

    project.write("rows.jsonl", "".join(rows))
    for command in (["resume", "--budget-usd", "1"], ["regrade", "s.toml"]):
        assert project.json(*command).counts() == [6, 0, 0, 0]
    sent = sorted(each.body["messages"][-1]["content"] for each in server.received)
    assert sent == [f"row {number}" for number in range(6)]
    assert before == project.rows(
        "SELECT fingerprint, files FROM batch JOIN batch_record ON batch = id"
    )
    project.write("rows.jsonl", "".join(rows[1:]))
    assert project.run("regrade", "s.toml").code == 2
