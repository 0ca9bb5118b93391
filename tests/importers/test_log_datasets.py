"""`capture --dataset` and `--recording`: many calls as rows, and a trace to replay."""

import json

import pytest

from tests.support import traces
from tests.support.traces import EXPORTS, lines
from workbench.scenario.loading.load import load_scenario


def asked(text, system="Serve {{input}}.", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return {"request": {"model": "m", "messages": messages}, "response": f"Re: {text}", **fields}


def grow(project, log, *flags):
    project.write("log.jsonl", lines(log))
    to = () if "--into" in flags else ("--base-url", project.server.url)
    return project.json("capture", "log.jsonl", "--dataset", "prod.jsonl", *to, *flags)


def rows(project):
    return [json.loads(x) for x in (project.root / "prod.jsonl").read_text().splitlines()]


def sent(project, file="prod.toml"):
    project.server.received.clear()
    assert project.run("measure", file).code == 0
    return sorted((each.body["messages"] for each in project.server.received), key=str)


def test_each_row_sends_its_logged_conversation(project):
    chat = json.dumps([{"role": "user", "content": "Pasted."}])
    log = [asked("A {{b}}", score=1), asked(chat), asked("A {{b}}"), {"messages": []}]
    made = grow(project, log, "--not-contains", "sorry").json
    assert [made[key] for key in ("matched", "added", "duplicates", "unusable")] == [4, 2, 1, 1]
    assert "record 4: it has no message from a user" in made["not_carried"][0]
    assert (rows(project)[0]["score"], rows(project)[0]["reply"]) == (1, "Re: A {{b}}")
    assert sent(project) == sorted((x["request"]["messages"] for x in log[:2]), key=str)


def test_rows_with_several_system_prompts_or_turns_keep_them(project):
    log = [asked("A", "One."), asked("A", "Two."), traces.request()]
    assert "2 different models or sets" in grow(project, log).json["not_carried"][0]
    expected = [each.get("request", each)["messages"] for each in log]
    assert sent(project) == sorted(expected, key=str)


def test_a_newer_log_adds_only_its_new_rows_and_keeps_what_was_edited(project):
    grow(project, [asked("A"), asked("B")], "-o", "s.toml")
    first, second = rows(project)
    edited = lines([first | {"input": "A, mended"}, second | {"name": "mine", "expected": "b"}])
    project.write("prod.jsonl", edited.rstrip())
    scenario = (project.root / "s.toml").read_text()
    made = grow(project, [asked("C", "New."), asked("B"), asked("A")], "-o", "s.toml").json
    assert (made["added"], made["known"], made["rows"], made["files"]) == (1, 2, 3, ["prod.jsonl"])
    assert "another system prompt" in made["not_carried"][0]
    assert (project.root / "prod.jsonl").read_text().startswith(edited)
    assert (project.root / "s.toml").read_text() == scenario
    assert len(load_scenario(project.root / "s.toml").cases) == 3


def test_a_sample_depends_on_its_seed_and_not_on_the_order_of_the_log(project):
    log = [asked(f"Q{n}", score=n % 2) for n in range(40)]

    def sample(log, seed):
        (project.root / "prod.jsonl").unlink(missing_ok=True)
        grow(project, log, "--where", "score=1", "--sample", 5, "--seed", seed)
        return {row["input"] for row in rows(project)}

    other, chosen = sample(log, 2), sample(log, 1)
    assert len(chosen) == 5 and all(int(text[1:]) % 2 for text in chosen)
    assert sample(log[::-1], 1) == chosen != other
    assert grow(project, log, "--where", "score=1", "--sample", 5, "--seed", 1).json["added"] == 0


def test_a_dataset_joins_a_scenario_once_and_gets_its_system_prompt(project):
    project.scenario()
    for log in ([asked("A", "One."), asked("B", "Two.")], [asked("C")]):
        assert grow(project, log, "--into", "s.toml", "--contains", "fine").json["case"] == "prod"
    assert {messages[0]["content"] for messages in sent(project, "s.toml")} == {"You write."}
    assert len(load_scenario(project.root / "s.toml").cases) == 4


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--where", "scor>1"), "Did you mean `score`?"),
        (("--where", "score>high"), "needs a number"),
        (("--where", "score!==1"), "!== is not one of"),
        (("--where", "score==1"), "== is not one of"),
        (("--where", "score=>1"), "=> is not one of"),
        (("--where", "input=~A"), "=~ is not one of"),
        (("--where", "input= =A"), "None meets the conditions"),
        (("--where", "input=<b>"), "None meets the conditions"),
        (("--where", "sorry"), "is no condition"),
        (("--where", "score>1"), "None meets the conditions"),
        (("--matches", "("), "not a valid pattern"),
        (("--seed", 1), "`--seed` for a `--sample`"),
        (("--record", 1), "does not go with `--dataset`"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(project, flags, said):
    ran = grow(project, [asked("A", score=1)], *flags)
    assert ran.code == 2 and said in ran.err
    assert [file.name for file in project.root.rglob("*") if file.is_file()] == ["log.jsonl"]


def test_a_file_that_capture_did_not_make_is_left_alone(project):
    project.write("prod.jsonl", '{"input": "Mine."}\n')
    assert "not a dataset that `capture` made" in grow(project, [asked("A")]).err
    assert rows(project) == [{"input": "Mine."}]


AGENT = """
[[tool]]
name = "find"
result = '{"status": "lost"}'
"""


def test_a_trace_is_replayed_up_to_a_step_and_live_from_there(project, server):
    project.scenario(AGENT)
    project.write("base.md", "Be brief.")
    project.write("log.json", lines(EXPORTS["otlp"]))
    flags = ("--recording", "--step", 2, "--into", "s.toml", "--not-contains", "sorry")
    case = project.json("capture", "log.json", *flags).json["case"]
    assert project.json("measure", "s.toml", "--case", case, "--runs", 1).counts() == [1, 0, 0, 0]
    assert [each.body["messages"] for each in server.received] == [traces.MESSAGES[:4]]
    steps = project.json("show", "R1").json["steps"]
    assert [(x["replayed"], x["differs"]) for x in steps] == [(True, False), (False, False)]


def test_a_recording_needs_whole_requests_and_a_case_needs_an_agent(project):
    project.scenario()
    project.write("log.json", lines(EXPORTS["langfuse"]))
    made = project.json("capture", "log.json", "--recording").json
    assert (made["recording"], made["steps"]) == ("recordings/trace-1.steps.json", 2)
    ran = project.run("capture", "log.json", "--recording", "--step", 1, "--into", "s.toml")
    assert ran.code == 2 and "runs no agent" in ran.err
    project.write("log.json", lines(traces.claude_code()))
    ran = project.run("capture", "log.json", "--recording", "--trace", 1)
    assert ran.code == 2 and "neither its system prompt" in ran.err


def test_half_of_a_character_is_replaced_even_in_json_inside_a_string(project):
    calls = json.dumps([{"id": "c\ud83d", "name": "find\ud83d", "arguments": '{"q": "\\ud83d"}'}])
    entry = asked("A\ud83d", scores={"fit\ud83d": "so\ud83d"})
    entry["request"]["messages"] += [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "content": "Found."},
    ]
    entry["response"] = {"role": "assistant", "tool_calls": calls}
    grow(project, [entry])
    (row,) = rows(project)
    assert (row["input"][0]["content"], row["fit?"]) == ("A?", "so?")
    assert row["input"][1]["tool_calls"] == [{"id": "c?", "name": "find?", "arguments": {"q": "?"}}]
    assert json.loads(row["reply"]) == {"tool": "find?", "arguments": {"q": "?"}}


def test_the_same_loss_in_different_messages_is_counted_as_one(project):
    log = [asked("A"), asked("B")]
    for place, entry in enumerate(log):
        entry["request"]["messages"][place]["name"] = "n"
    assert grow(project, log).json["not_carried"] == ["2 rows: In a message, `name` is left out."]
