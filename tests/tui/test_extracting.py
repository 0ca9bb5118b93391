"""From a file of receipts to a grader of its fields, with no TOML written by hand."""

import json

from workbench.notebook import file as notebook
from workbench.scenario.loading.load import load_scenario

RECEIPTS = "receipt,vendor,total\nKiln Total 4.10,Kiln,4.10\nTin Owl Total 2.00,Tin Owl,2.00\n"


async def test_fields_are_offered_by_the_set_up_and_for_stored_replies(project, server, opened):
    project.write("receipts.csv", RECEIPTS)
    server.answer = lambda _: json.dumps({"vendor": "Kiln", "total": 4.1})
    async with opened((80, 24)) as user:
        await user.sees("Set up my own")
        await user.fills("s", "(1 of 2)", "Why?", None, "m", server.url)
        await user.fills(None, "receipts.csv has 2 rows", "Total in JSON: {{receipt}}")
        await user.fills(None, "Your prompt asks for these fields")
        await user.sees("Measure scenario.toml")
        await user.press("enter")
        await user.sees("Measured")
        await user.press("ctrl+p New case")
        await user.sees("a grader for receipts")
        await user.press("j", "j", "enter")
        await user.fills(None, "vendor, total")
        await user.is_told("Regrade (ctrl+p) regrades")
    assert not notebook.read(project.root).hypothesis
    graders = load_scenario(project.root / "scenario.toml").cases[0].graders
    assert [list(each.fields) for each in graders] == [["Total"], ["vendor", "total"]]
