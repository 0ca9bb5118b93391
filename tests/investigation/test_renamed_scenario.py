"""`resume` follows a scenario whose file was renamed."""

from tests.procedures.test_verdicts import hypothesis
from tests.support.project import fixed_by_proposed


def stopped_and_renamed(project, server, keys):
    server.answer = fixed_by_proposed
    hypothesis(project, f"budget_runs = 2\n{keys}", fix=True)
    assert project.json("test", "H1").json["stop"] == "budget"
    (project.root / "s.toml").rename(project.root / "new.toml")
    project.write("notebook.toml", rewritten(project, "notebook.toml", '"s.toml"', '"new.toml"'))
    project.write("new.toml", rewritten(project, "new.toml", "budget_runs = 2", ""))


def rewritten(project, name, old, new):
    return (project.root / name).read_text().replace(old, new, 1)


def test_a_file_that_kept_its_id_is_found_through_its_hypothesis(project, server):
    stopped_and_renamed(project, server, 'id = "kept"')
    ran = project.json("resume")
    assert (ran.json["batch"], ran.json["status"]) == ("B1", "supported")
    assert ran.json["runs"] == len(server.received)
    (standing,) = project.json("notebook").json["hypotheses"]
    assert (standing["status"], standing["stale"]) == ("supported", False)


def test_one_that_lost_its_id_is_refused_with_the_fix(project, server):
    stopped_and_renamed(project, server, "")
    ran = project.run("resume")
    assert (ran.code, len(server.received)) == (2, 2) and "s.toml is gone" in ran.err
    (line,) = [each for each in ran.err.split("`") if each.startswith("id = ")]
    project.write("new.toml", f"{line}\n{(project.root / 'new.toml').read_text()}")
    assert project.json("resume").json["status"] == "supported"


def test_a_measurement_is_found_by_its_id_too(project, server):
    file = project.scenario("runs = 3\nbudget_runs = 2")
    project.run("measure", file)
    text = file.read_text().replace("budget_runs = 2", "")
    file.rename(project.root / "new.toml")
    ran = project.run("resume")
    (line,) = [each for each in ran.err.split("`") if each.startswith("id = ")]
    project.write("new.toml", f"{line}\n{text}")
    assert project.json("resume").json["runs"] == len(server.received) == 3


def test_a_new_hypothesis_cannot_take_the_old_name_and_its_spending(project, server):
    stopped_and_renamed(project, server, "")
    ran = project.run("add", "Another idea", "--scenario", project.scenario(fix=True))
    assert ran.code == 2 and "new.toml was tested under this name" in ran.err
