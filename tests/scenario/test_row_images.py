"""A row's image is sent, reserved for, fingerprinted and judged, and is never sent as text."""

import base64
import json

import pytest

from tests.support.github import Repository
from workbench.common.errors import InputError
from workbench.engine.resources import Resources
from workbench.engine.specification import Options, specify
from workbench.investigation.authoring.answers import row_as_case
from workbench.procedures.gate.hypothesis import hypothesis_from
from workbench.scenario.fingerprint import Digests
from workbench.scenario.loading.load import load_scenario
from workbench.store import batches
from workbench.store.database import Store

RED, BLUE = (b"\x89PNG\r\n\x1a\n" + colour * 12 for colour in (b"red", b"blue"))
BARE = base64.b64encode(BLUE).decode()
URL = f"data:image/png;base64,{BARE}"
RULE = '{ not_contains = "bad" }'


def case(keys='images = ["{{photo}}"]', prompt="What colour?", grader=RULE):
    head = f'[[case]]\nname = "c"\ndataset = "data/in.jsonl"\nprompt = "{prompt}"'
    return f"{head}\n{keys}\ngraders = [{grader}]\n"


def files(*cells):
    rows = "\n".join(json.dumps({"photo": cell}) for cell in cells)
    return {"data/in.jsonl": rows, "data/red.png": RED, "data/copy.png": RED, "blue.png": BLUE}


def load(project, *cells, top="", **options):
    for name, content in files(*cells).items():
        project.write(name, content)
    return load_scenario(project.scenario(top, case(**options)))


def images_in(received):
    parts = received.prompt if isinstance(received.prompt, list) else []
    urls = (part["image_url"]["url"] for part in parts if "image_url" in part)
    return tuple(base64.b64decode(url.partition(",")[2]) for url in urls)


def images_of(scenario):
    return [[image.data for image in each.images] for each in scenario.cases]


def test_a_cell_gives_a_path_a_data_url_base64_or_a_list(project):
    scenario = load(project, "red.png", "blue.png", URL, BARE, ["red.png", URL], "file://red.png")
    assert images_of(scenario) == [[RED], [BLUE], [BLUE], [BLUE], [RED, BLUE], [RED]]
    assert scenario.doubts == ()
    assert images_of(load(project, "red", keys='images = "data/{{photo}}.png"')) == [[RED]]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("green.png", "line 2: there is no image `green.png`"),
        ("https://example.com/a.png", "line 2: `images` fetches no address"),
        (URL[:-3], "line 2: an image's base64 is damaged"),
        ("in.jsonl", "is not a PNG"),
    ],
)
def test_a_cell_that_gives_no_image_is_refused(project, cell, cause):
    with pytest.raises(InputError, match=cause):
        load(project, "red.png", cell)


@pytest.mark.parametrize("cells", [("Words", "red.png"), ("Words", URL), (BARE,), ("gone.jpg",)])
def test_an_image_that_would_be_sent_as_text_is_refused(project, cells):
    with pytest.raises(InputError, match=r'add `images = \["{{photo}}"\]`'):
        load(project, *cells, keys="", prompt="Colour of {{photo}}?")


def test_text_about_an_image_is_text(project):
    assert (
        len(load(project, "I cannot open red.png", "a.png", keys="", prompt="{{photo}}").cases) == 2
    )


def test_an_image_is_reserved_for_and_its_edit_changes_the_fingerprint(project):
    scenario = load(
        project, "", "red.png", ["red.png", URL], top="price = { input = 1, output = 1 }"
    )
    (slots,) = Resources(specify(scenario, "measure", Options())).row_slots.values()
    none, one, two = (x.worst for x in sorted(slots, key=lambda x: len(x.request.images)))
    assert min(two - one, one - none) * 1_000_000 > 1000  # In tokens, at $1 a million.
    project.write("data/red.png", BLUE)
    before, after = Digests(scenario), Digests(load_scenario(scenario.file))
    assert before.fingerprint().runs != after.fingerprint().runs
    assert [name for name, x in before.files().items() if after.files()[name] != x] == ["data"]


def test_a_held_back_image_is_one_unit_by_its_content_and_is_not_named(project):
    keys = 'images = ["{{photo}}"]\nhold_back = 0.999'
    scenario = load(project, "red.png", "copy.png", URL, keys=keys)
    red, copy, blue = (each.row.unit for each in scenario.cases)
    assert red == copy != blue
    assert "red" not in str([[each.name for each in scenario.cases], Digests(scenario).files()])


def test_a_judge_sees_each_rows_image_and_an_examples_own(project, server):
    def answer(received):
        verdict = "pass" if images_in(received) == (RED,) else "fail"
        return json.dumps({"verdict": verdict}) if received.body["model"] == "judge" else "Red."

    server.answer = answer
    judge = f'{{ judge = "j.md", model = "judge", base_url = "{server.url}" }}'
    project.write("j.md", "Pass the right colour.")
    for outcome, image in {"pass": "data/red.png", "fail": "blue.png"}.items():
        project.write(f"j.fixtures/{outcome}/1.md", f"Red, to {outcome}.")
        project.write(f"j.fixtures/{outcome}/1.vars.toml", f'images = ["../../{image}"]')
    load(project, "red.png", URL, grader=judge)
    project.run("calibrate", "s.toml")
    assert set(map(images_in, server.received)) == {(BLUE,), (RED,)}
    assert project.json("measure", "s.toml").counts() == [1, 1, 0, 0]


def test_a_row_keeps_its_image_as_a_case_of_its_own(project):
    project.run("init")
    scenario = load(project, "red.png", URL)
    for row, image in zip(scenario.cases, (RED, BLUE), strict=True):
        added = row_as_case(scenario, "c", row.row.name, "It fails.")
        assert images_of(load_scenario(project.root / added.scenario)) == [[image]]


def test_the_gate_sends_the_bases_images_and_points_out_an_edit(project, server):
    repository = Repository(project, cases=case(), files=files("red.png", URL))
    project.run("init")
    repository.break_prompt()
    project.write("data/red.png", RED + b"easier")
    ran = repository.gate("--runs", "1")
    assert set(map(images_in, server.received)) == {(RED,), (BLUE,)}
    assert "edits the input of 1 case" in ran.out
    added = hypothesis_from(project.root, batches.get(Store(project.root), 1), "c")
    assert images_of(load_scenario(project.root / added.scenario)) == [[RED], [BLUE]]


@pytest.mark.parametrize(
    ("odd", "keys", "cause"),
    [
        ({"photo": URL}, 'images = "{{photo}}"', "cannot send `images`"),
        ({"text": [{"role": "user", "content": "A"}] * 2}, "", "cannot replay `turns`"),
    ],
)
def test_one_row_that_the_runner_cannot_send_is_refused_before_any_run(project, odd, keys, cause):
    rows = [{"text": f"{n} " + "long " * 50, "photo": ""} for n in range(30)]
    rows[15] |= {"name": "15"} | odd
    project.write("data/in.jsonl", "\n".join(map(json.dumps, rows)))
    file = project.write("s.toml", 'runner = "claude"\nmodel = "sonnet"\n' + case(keys, "{{text}}"))
    with pytest.raises(InputError, match=cause):
        Resources(specify(load_scenario(file), "measure", Options()))
