"""A store on a network's disk is refused, and can be kept elsewhere through a link."""

import errno
import fcntl
import os

import pytest

from workbench.store.database import Store


@pytest.mark.parametrize("code", [errno.EBADF, errno.ENOLCK])
def test_a_disk_without_locks_is_named_with_the_way_out(
    project, server, monkeypatch, tmp_path, code
):
    flock = fcntl.flock

    def as_on_nfs(file, how):
        if os.path.realpath(file.name).startswith(str(project.root / ".workbench")):
            raise OSError(code, os.strerror(code))
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", as_on_nfs)
    project.scenario("runs = 1")
    ran = project.run("measure", "s.toml")
    assert (ran.code, server.received) == (2, []) and "NFS" in ran.err and "ln -s" in ran.err
    store = project.root / ".workbench"
    store.symlink_to(store.rename(tmp_path / "local"))
    assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
    assert (tmp_path / "local/store.sqlite").exists()


def test_a_linked_store_follows_its_renamed_investigation(project, tmp_path):
    (tmp_path / "local").mkdir()
    (project.root / ".workbench").symlink_to(tmp_path / "local")
    store = Store(project.root)
    renamed = project.root.rename(project.root.with_name("renamed"))
    assert store.folder == renamed / ".workbench"
    store.close()


def test_a_link_to_another_machines_disk_is_named(project, tmp_path):
    (project.root / ".workbench").symlink_to(tmp_path / "absent")
    project.scenario("runs = 1")
    ran = project.run("measure", "s.toml")
    assert ran.code == 2 and "does not exist on this machine" in " ".join(ran.err.split())
