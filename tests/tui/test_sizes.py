"""One key finds the size of a gain that a test only showed to exist."""

from workbench.investigation.state import read_investigation

TOP_UP = '\n[[topup]]\nscenario = "s.toml"\nusd = 5\n'


async def test_the_offer_leads_to_a_measurement_of_both_arms(tested, project, opened):
    project.write("notebook.toml", (project.root / "notebook.toml").read_text() + TOP_UP)
    async with opened((80, 24)) as user:
        await user.sees("Size not known. Press M to measure it.")
        await user.press("M")
        await user.sees("both, to find the size")
        await user.press("enter")
        await user.sees("2 arms", "200")
        await user.press("enter")
        await user.sees("Measured: 0% → 100% pass")
    assert "Measured in full by B2" in read_investigation(project.root).standing("H1").summary
