"""Turning a stored run into a case."""

from workbench.scenario.load import load_scenario


async def test_a_stored_run_becomes_a_case_with_its_reply_as_the_example(
    tested, project, server, opened
):
    paid, before = len(server.received), (project.root / "s.toml").read_text()
    async with opened() as user:
        await user.press("o")
        await user.sees("B1/R1")
        await user.press("n")
        await user.sees("baseline · fail")
        reply = user.app.screen.record.run.reply
        await user.fills("c", "Case from B1/", "absent")
        await user.sees("passes the bad reply")
        assert (project.root / "s.toml").read_text() == before
        await user.press("escape")
        await user.fills("c", "Case from B1/", "bad", None, None, "again")
        await user.is_told("Added the case again")
    case = load_scenario(project.root / "s.toml").cases[-1]
    assert (case.name, case.kind, case.prompt) == ("again", "target", "Write.")
    assert case.graders[0].should_fail[0].read_text() == reply
    assert len(server.received) == paid
