import pytest

from tests.tui.conftest import PAID


@pytest.fixture
def file(project, server):
    """A scenario whose test has just seen no defect."""
    server.answer = lambda got: "bad" if got.number == 20 else f"fine {got.number}"
    file = project.scenario(f"# Mine.\nruns = 12\n{PAID}")
    project.write("notebook.toml", "format = 1\n")
    project.run("add", "It happens", "--scenario", "s.toml")
    project.run("test", "H1")
    return file


async def test_a_clean_result_shows_its_bound_and_offers_to_look_harder(file, server, opened):
    async with opened((80, 24)) as user:
        await user.sees("H1 not seen: under 28%", "> Look harder")
        await user.press("greater_than_sign")
        await user.sees("How rare may the defect be?", "1 reply in 20   up to 59 runs, about $")
        assert "past the cap" in user.screen
        await user.press("down", "enter")
        await user.sees("H1 reproduced")
    assert "# Mine.\nruns = 59\n" in file.read_text() and "defect_rate = 0.05" in file.read_text()
    assert len(server.received) <= 22
