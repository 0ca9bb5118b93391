"""A fixture is copied only for a run that needs it, and stored once."""

import shutil
from unittest.mock import patch

KEYS = 'runs = 3\nfixture = "job"'


def stored(project):
    folders = [project.root / ".workbench" / name for name in ("fixtures", "runs")]
    return sorted(file.name for each in folders for file in each.rglob("*") if file.is_file())


def test_a_fixture_that_nothing_touches_is_never_copied(project):
    project.write("job/large", "data")
    project.graded_by("contains = 'fine'", keys=KEYS)
    with patch("shutil.copy2", wraps=shutil.copy2) as copy:
        assert project.json("measure", "s.toml").counts() == [3, 0, 0, 0]
        assert (copy.call_count, stored(project)) == (0, [])
        project.graded_by("command = 'test -f large'", keys=KEYS)
        assert project.json("measure", "s.toml").counts() == [3, 0, 0, 0]
        assert copy.called


def test_a_run_stores_only_what_it_changed(project):
    project.write("job/large", "data")
    project.write("job/edited", "old")
    runner = "runner = 'command'\ncommand = 'cat large >> edited; echo done'\nmax_run_usd = 0"
    case = '[[case]]\nname = "c"\nprompt = ""\nartifact = "edited"'
    project.write("s.toml", f"{KEYS}\n{runner}\n{case}\ngraders = [{{ contains = 'olddata' }}]")
    for _ in range(2):
        assert project.json("measure", "s.toml").counts() == [3, 0, 0, 0]
    assert stored(project) == ["edited"] * 7 + ["large"]
