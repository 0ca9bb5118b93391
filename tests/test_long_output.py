"""Long output comes in pages that say what they omit, and nothing is out of reach."""

import json
import random
from pathlib import Path

import pytest

from tests.support.agents import agent
from tests.support.provider import says
from workbench.cli.output import print_json
from workbench.cli.paging import VARIABLE, Paging, page_of_lines
from workbench.common import limits
from workbench.common.errors import InputError


@pytest.mark.parametrize("seed", range(5))
def test_pages_of_json_fit_and_add_up_to_every_item(seed, capsys):
    draw = random.Random(seed)
    rows = [
        {"n": n, "text": "x" * draw.choice([5, 300, 20_000])} for n in range(draw.randint(60, 200))
    ]
    counts = {f"answer {n}": n for n in range(draw.randint(101, 300))}
    whole = {"cases": [{"interval": [0.1, 0.2], "rows": rows, "answers": counts}]}
    numbers, answers, page, pages = [], {}, 0, 1
    while (page := page + 1) <= pages:
        print_json(whole, Paging(page))
        out = capsys.readouterr().out
        assert len(out) < limits.PAGE + 500
        omitted, (case,) = json.loads(out).values()
        assert case["interval"] == [0.1, 0.2]
        assert omitted["items"]["cases[].rows"] == len(rows) - len(case["rows"])
        assert omitted["texts"] == sum("more characters" in row["text"] for row in case["rows"])
        pages = omitted["pages"]
        numbers += [row["n"] for row in case["rows"]]
        answers |= case["answers"]
    assert (numbers, answers) == (list(range(len(rows))), counts)
    with pytest.raises(InputError, match=f"The last is `--page {pages}`"):
        print_json(whole, Paging(page))


def test_output_up_to_the_limit_is_printed_as_it_is(capsys):
    value = {"text": "x" * (limits.WHOLE_OUTPUT - len('{\n  "text": ""\n}'))}
    print_json(value)
    assert capsys.readouterr().out == json.dumps(value, indent=2) + "\n"
    print_json({"text": value["text"] + "x"}, Paging())
    assert json.loads(capsys.readouterr().out)["omitted"]["texts"] == 1


@pytest.mark.parametrize(("cases", "has_all"), [(200, True), (2000, False)])
def test_a_paid_result_keeps_every_verdict_while_there_is_room(cases, has_all, capsys):
    whole = {
        "cases": [{"verdict": "worse", "arms": {"baseline": "x" * 900}, "summary": "y" * 50}]
        * cases
    }
    print_json(whole)
    out = capsys.readouterr().out
    omitted, printed = json.loads(out).values()
    Path(omitted["file"]).unlink()
    assert len(out) < limits.WHOLE_OUTPUT and (len(printed) == cases) == has_all
    without_arms = cases - sum("arms" in case for case in printed)
    assert omitted["in_brief" if has_all else "items"] == {"cases": without_arms}


def test_pages_of_lines_add_up_and_need_no_end():
    lines, found, page, has_more = [f"{n:99}\n" for n in range(1111)], [], 0, True
    while has_more:
        some, has_more = page_of_lines(lines, Paging(page := page + 1))
        found += some
    assert (found, page) == (lines, 5)
    assert page_of_lines(iter(lambda: "line\n", None), Paging(3))[1]


def test_a_long_run_is_read_by_page_or_step_and_captured_only_whole(project, server):
    server.answer = lambda got: says(got, f"reply {got.number}")
    talk = """
    said = []
    for n in range(24):
        said.append(f"question {n} " + "x" * 1500)
        print(ask(*said))
    """
    agent(project, talk, price="price = { input = 0, output = 0 }")
    assert project.run("measure", "s.toml").code == 0
    whole, cut = project.json("show", "R1", "--all"), project.json("show", "R1")
    assert len(whole.out) > 400_000 and len(cut.out) < 26_000 and "omitted" not in whole.json
    assert "--step N" in cut.json["omitted"]["more"]
    pages = range(1, cut.json["omitted"]["pages"] + 1)
    steps = [x for n in pages for x in project.json("show", "R1", "--page", n).json["steps"]]
    assert [x["new_messages"][-1]["text"].split()[1] for x in steps] == list(map(str, range(24)))

    one = project.json("show", "R1", "--step", 7)
    assert (one.json["steps"], one.json["steps_in_all"]) == (whole.json["steps"][6:7], 24)
    text = project.run("show", "R1", "--step", 7).out
    assert "question 6" in text and "question 5" not in text and "question 7" not in text
    assert "has 24 steps" in project.run("show", "R1", "--step", 25).err

    for part in (cut, one):
        project.write("run.json", part.out)
        refused = project.run("capture", "run.json", "--list")
        assert refused.code == 2 and "--json --all" in refused.err
    project.write("run.json", whole.out)
    assert len(project.json("capture", "run.json", "--list").json["records"]) == 24


def test_every_listing_is_bounded_and_a_paid_result_is_kept_whole(project, monkeypatch):
    project.write("rows.csv", "q\n" + "".join(f"question {n}\n" for n in range(30)))
    case = '[[case]]\nname = "c"\ndataset = "rows.csv"\nprompt = "{{q}}"\n'
    project.scenario(cases=case + 'graders = [{ contains = "never" }]')
    call = {"model": "m", "messages": [{"role": "user", "content": "Hello there."}]}
    project.write("log.jsonl", f"{json.dumps(call)}\n" * 30)
    project.run("init")
    for n in range(12):
        project.run("add", f"Claim {n}. " + "Because. " * 8, "--scenario", "s.toml")
    monkeypatch.setenv(VARIABLE, "none")
    assert project.run("measure", "s.toml").code == 2 and not project.server.received

    monkeypatch.setenv(VARIABLE, "700")
    paid = project.json("measure", "s.toml").json
    saved = Path(paid["omitted"]["file"])
    assert len(json.loads(saved.read_text())["cases"][0]["failing_rows"]) == 30
    assert len(paid["cases"][0]["failing_rows"]) < 30
    saved.unlink()
    for command in ("show B1", "rows", "notebook", "ledger", "report", "capture log.jsonl --list"):
        first, second = (project.json(*command.split(), "--page", n).json for n in (1, 2))
        assert "--page 2" in first.pop("omitted")["more"] and second.pop("omitted")["page"] == 2
        assert first != second and "omitted" not in project.json(*command.split(), "--all").json
    for command in ("show B1", "notebook", "capture log.jsonl --list"):
        assert "`--page 2` for the next page" in project.run(*command.split()).out
        assert "--page" not in project.run(*command.split(), "--all").out
    assert len(project.run("report", "--format", "jsonl").out.splitlines()) == 30
    monkeypatch.setenv(VARIABLE, "0")
    assert len(project.json("show", "B1").json["runs"]) == 30
