"""The one writer of scenario files: what it writes loads, and a refusal leaves nothing behind."""

import pytest

from tests.support.project import NO_BAD
from workbench.common.errors import InputError
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.writing.editing import add_case
from workbench.scenario.writing.new_files import NewFiles

CASE = {"name": "new", "prompt": "Hi", "graders": [{"contains": "a"}]}


def everything_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def copying(project):
    """New files and keys that copy an arm out of a folder that will not last."""
    project.write("old/job/data.txt", "1")
    project.write("old/run it.sh", "echo hi")
    command = 'sh "$WORKBENCH_SCENARIO_DIR/run it.sh"'
    keys = f"runner = 'command'\ncommand = '{command}'\nfixture = 'job'\nfiles = 'job/data.txt'"
    old = load_scenario(project.write("old/s.toml", keys + NO_BAD))
    files = NewFiles(project.root / "new/s.toml", {old.file.parent: project.root / "new/copy"})
    arm = files.table(old.arms["baseline"].settings)
    return files, {**arm, "system": [files.add("prompts", "Be brief", ".md", "Be brief.")]}


def test_a_new_scenario_brings_the_files_that_would_not_last(project, copying):
    files, keys = copying
    with files.saved({**keys, "proposed": {}, "case": [CASE]}) as made:
        settings = made.arms["proposed"].settings
    copy = project.root / "new/copy"
    assert (settings.fixture, settings.files) == (copy / "job", [copy / "job/data.txt"])
    assert (copy / "run it.sh").read_text() == "echo hi"
    assert settings.command.startswith("WORKBENCH_SCENARIO_DIR=$WORKBENCH_SCENARIO_DIR/copy; ")


def test_a_new_scenario_that_does_not_load_leaves_no_file_or_folder(project, copying):
    files, keys = copying
    before = everything_in(project.root)
    with pytest.raises(InputError, match="no cases"), files.saved(keys):
        pass
    assert everything_in(project.root) == before


def test_a_case_that_does_not_load_leaves_everything_as_it_was(project):
    file = project.write("s.toml", f"\ufeff# Mine.{NO_BAD}".replace("\n", "\r\n").encode())
    scenario, before = load_scenario(file), everything_in(project.root)
    example = {project.root / "examples/new.txt": "b"}
    with pytest.raises(InputError, match="unknown key `promt`"):
        add_case(scenario, {**CASE, "promt": "Hi"}, example)
    assert everything_in(project.root) == before
    assert add_case(scenario, CASE, example).cases[-1].name == "new"
    assert file.read_bytes().startswith(before[file])
    assert file.read_bytes().count(b"\n") == file.read_bytes().count(b"\r\n")
