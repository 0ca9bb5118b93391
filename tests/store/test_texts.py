"""A long prompt is stored once, however many rows send it, and is read back as it was sent."""

import random
from contextlib import closing

import pytest

from workbench.store import runs, steps
from workbench.store.database import Store
from workbench.store.texts import SharedReader, SharedWriter

WORDING = "".join(f'Rule {n} says "é\\".\n' for n in range(500))
PROMPT = f"{{{{ticket}}}}\n{WORDING}{{{{ticket}}}}, and again: {WORDING}End."
ROWS = '[[case]]\nname = "all"\ndataset = "rows.csv"\ngraders = [{ min_length = 1 }]\n'
IN_THE_TURN = 'prompt_file = "long.md"\n'


def stored_characters(project):
    tables = ("text", "request")
    return sum(project.rows(f"SELECT total(length(body)) FROM {each}")[0][0] for each in tables)


@pytest.mark.parametrize(
    ("keys", "case"),
    [
        ("", IN_THE_TURN),
        ('templates = "jinja"', IN_THE_TURN),
        ("", 'prompt = "Sort it."\n'),
        ("", IN_THE_TURN + 'follow_ups = ["Sure?"]\n'),
    ],
    ids=["turn", "jinja", "system", "steps"],
)
def test_a_prompt_around_a_cell_is_stored_once(project, keys, case):
    project.write("long.md", PROMPT)
    project.write("rows.csv", "ticket\n" + "".join(f"Rule {n}\n" for n in range(12)))
    project.scenario(keys, ROWS + case)
    project.write("base.md", "You sort." if IN_THE_TURN in case else PROMPT)
    assert project.run("measure", "s.toml").code == 0
    assert stored_characters(project) < 2 * len(PROMPT)
    sent = {PROMPT.replace("{{ticket}}", f"Rule {n}") for n in range(12)}
    with closing(Store(project.root)) as store:
        stored = [runs.get(store, run) for run in runs.ids_in(store, 1)]
        first_steps = [steps.of_run(store, run)[0] for run in stored]
    for each in (stored, first_steps):
        both = ((x.request["system"], x.request["turns"][0]["content"]) for x in each)
        assert {max(texts, key=len) for texts in both} == sent


def test_lists_that_nearly_go_on_from_each_other_are_read_back_as_written(project):
    draw, items, written = random.Random(0), [], []
    with closing(Store(project.root)) as store, store.writing():
        writer = SharedWriter(store, lambda value: value, [])
        for _ in range(300):
            items = items[: draw.choice([0, -1, None, None])]
            items += draw.choices([1, 12, 1.0, True, [], [1], "1", "1, 1"], k=draw.randint(0, 2))
            written.append((writer.write({"a": items}), repr({"a": items})))
        reader = SharedReader(store)
        assert all(repr(reader.read(packed)) == whole for packed, whole in written)
