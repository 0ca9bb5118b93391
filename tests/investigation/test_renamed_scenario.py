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
