"""Which recorded answer a call gets, and which recorded result a request gets back."""

import random
import uuid
from datetime import UTC, datetime

import pytest

from workbench.steps.replay import Replay, Replaying
from workbench.steps.results import returned_in, without_results
from workbench.steps.step import Step
from workbench.wire.model import ModelRequest, ToolCall
from workbench.wire.results import results_in, with_results
from workbench.wire.table import DIALECTS

STAMPS = [
    lambda at, _: at.isoformat(),
    lambda at, _: str(at),
    lambda at, _: at.ctime(),
    lambda at, _: at.strftime("%A, %B %d, %Y at %I:%M %p"),
    lambda at, _: at.strftime("%a, %d %b %Y %H:%M:%S GMT"),
    lambda at, _: at.strftime("%m/%d/%Y, %H:%M:%S"),
    lambda at, _: str(at.timestamp()),
    lambda _, chance: str(uuid.UUID(int=chance.getrandbits(128))),
    lambda _, chance: f"req_{chance.getrandbits(64):016x}",
]


def asking(text, system="Be brief.", model="m"):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    return {"model": model, "messages": messages}


def replaying(*requests, live_from=None):
    steps = (Step(n, "chat", x, f"reply {n}", seconds=0) for n, x in enumerate(requests, 1))
    return Replaying(Replay(tuple(steps), live_from or len(requests) + 1))


def answers(run, *requests):
    return [(step := run.answer("chat", each)) and step.number for each in requests]


@pytest.mark.parametrize("stamp", STAMPS)
def test_eight_parallel_calls_with_timestamps_each_get_their_own_answer(stamp):
    chance = random.Random(0)

    def call(topic, start):
        now = stamp(datetime.fromtimestamp(start + chance.uniform(0, 3), UTC), chance)
        return asking(f"[{now}] Tell me of {topic}.", f"It is {now}.")

    for _ in range(12):
        # Some differ only in a number, or in what looks like a stamp but is the same in each run.
        topics = chance.choice([range(8), [f"2020-01-0{n + 1}" for n in range(8)]])
        live_from, order = chance.randint(2, 9), chance.sample(range(8), 8)
        then, now = chance.uniform(1.7e9, 1.8e9), chance.uniform(1.8e9, 1.9e9)
        run = replaying(*(call(topic, then) for topic in topics), live_from=live_from)
        given = answers(run, *(call(topics[n], now) for n in order))
        assert given == [n + 1 if n + 1 < live_from else None for n in order]
        assert run.unmatched is None


def test_one_question_to_two_models_gets_each_models_answer_even_under_a_fix():
    for system in ("Be brief.", "Be kind."):
        run = replaying(asking("Why?", model="a"), asking("Why?", model="b"))
        assert answers(run, asking("Why?", system, "b"), asking("Why?", system, "a")) == [2, 1]


def test_a_fix_to_an_earlier_step_is_marked_and_samples_of_one_question_are_given_out():
    run = replaying(asking("Go.", "Review this copy."), asking("Go.", "Add some sparkle."))
    step = run.answer("chat", asking("Go. Now.", "Add some more sparkle."))
    assert (step.number, step.differs) == (2, True)
    run = replaying(*[asking("Go.")] * 3, live_from=3)
    assert (answers(run, *[asking("Go.")] * 3), run.unmatched) == ([1, 2, None], None)


@pytest.mark.parametrize(
    ("recorded", "asked", "said"),
    [
        ([asking("Apples?")], [asking("Pears?")], "no call asked what step 1"),
        ([asking("At 10:00"), asking("At 10:01")], [asking("At 11:00")], "step 1 or step 2"),
        # Each of the two agrees in one detail, and either may do so by chance.
        ([asking("Mon 10:00"), asking("Tue 11:00")], [asking("Mon 11:00")], "step 1 or step 2"),
        ([asking("Go.")], [asking("Go.", "Other."), asking("Go.")], "two calls could each be"),
    ],
)
def test_a_replay_says_why_it_cannot_be_matched(recorded, asked, said):
    run = replaying(*recorded)
    assert answers(run, *asked)[-1] is None
    assert said in run.unmatched


def conversation(api, results, call_id):
    """Requests that each add a call of the same tool with the same arguments, and its result."""
    turns, requests = [{"role": "user", "content": "Go."}], []
    for number, result in enumerate([*results, ""]):
        requests.append(DIALECTS[api].body(ModelRequest("m", "", tuple(turns), {}, 1)))
        call = {"id": call_id(number), "name": "policy", "arguments": {}}
        turns.append({"role": "assistant", "content": "", "tool_calls": [call]})
        turns.append({"role": "tool", "content": result, "tool_call_id": call["id"]})
    return requests


@pytest.mark.parametrize("call_id", [lambda n: f"call_{n}", lambda _: "always_the_same"])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_every_later_request_gets_the_results_of_replayed_steps_and_no_others(api, call_id):
    steps = [
        Step(n + 1, api, request, "", (ToolCall("policy", {}, call_id(n)),), seconds=0)
        for n, request in enumerate(conversation(api, ["old 1", "old 2", "old 3"], call_id))
    ]
    returned = returned_in(steps)
    assert [(x.step, x.tool) for x in returned] == [(n, "policy") for n in (1, 2, 3)]
    for dropped, second in ([], "old 2"), (returned[1:2], "new 2"):
        run, told = Replaying(Replay(without_results(steps, dropped), 3)), []
        for number, request in enumerate(conversation(api, ["new 1", "new 2", "new 3"], call_id)):
            request = with_results(request, run.recorded)
            told.append([each.text for each in results_in(request)])
            if not run.answer(api, request):
                run.made_live(steps[number])
        assert told == [[], ["old 1"], ["old 1", second], ["old 1", second, "new 3"]]
        assert run.unmatched is None


def test_a_result_keeps_its_picture_and_its_error_and_the_request_its_cache_mark():
    def request(**result):
        block = {"type": "tool_result", "tool_use_id": "a", **result}
        return {"messages": [{"role": "user", "content": [block]}]}

    old = {"content": [{"type": "image", "source": {}}], "is_error": True}
    (recorded,) = results_in(request(**old))
    mark = {"cache_control": {"type": "ephemeral"}}
    assert with_results(request(content="ok", **mark), lambda _: recorded) == request(**old, **mark)


def searched(told_as="tool", arguments=None, result="old"):
    """The requests of a run whose first step calls a tool."""
    first, call = asking("Go."), {"name": "search", "arguments": arguments or "{}"}
    said = {"role": "assistant", "tool_calls": [{"id": "a", "function": call}]}
    told = {"role": told_as, "tool_call_id": "a", "content": result}
    return first, first | {"messages": [*first["messages"], said, told]}


def embedding(after_step, *texts):
    return Step(after_step, "embeddings", {"input": list(texts)}, response={}, seconds=0)


def replay_of_a_search(*embeddings, told_as="tool"):
    first, second = searched(told_as)
    called = Step(1, "chat", first, "", (ToolCall("search", {}, "a"),), seconds=0)
    return Replaying(Replay((called, Step(2, "chat", second, embeddings=embeddings)), 2))


def told_in(run, requests):
    assert answers(run, requests[0]) == [1]
    return [each.text for each in results_in(with_results(requests[1], run.recorded))]


def test_a_result_is_kept_under_rewritten_arguments_and_missed_if_it_is_told_another_way():
    run = replay_of_a_search()
    assert told_in(run, searched(arguments='{"q": "x"}', result="new")) == ["old"]
    assert (run.unmatched, run.unheard.escaped) == (None, [])
    run = replay_of_a_search()
    assert told_in(run, searched("user", result="new")) == []
    assert "the result of step 1's tool" in run.unmatched


@pytest.mark.parametrize(
    ("recorded", "told_as", "is_matched"),
    [
        (embedding(1, "query"), "tool", True),  # The tool's result is replayed all the same.
        (embedding(1, "query"), "user", False),
        (embedding(0, "query"), "tool", False),
        (embedding(0, "one page", "another"), "tool", True),  # An index, which may be kept.
    ],
)
def test_a_run_that_skips_a_recorded_embedding_is_always_noted(recorded, told_as, is_matched):
    run = replay_of_a_search(recorded, told_as=told_as)
    assert run.vectors.answer({"input": ["query: query"]}) is None
    told_in(run, searched(told_as))
    assert (run.unmatched is None) == is_matched
    assert run.unheard.escaped == [(recorded.number, "an embedding")]


def test_an_embedding_is_matched_without_its_timestamp_unless_that_tells_two_apart():
    run = replay_of_a_search(*(embedding(0, x) for x in ("a 10:00", "b 10:00", "b 11:00")))
    got = [run.vectors.answer({"input": [x]}) for x in ("a 12:00", "b 12:00", "b 11:00")]
    assert [x and x.request["input"] for x in got] == [["a 10:00"], None, ["b 11:00"]]


@pytest.mark.parametrize(
    ("asked", "unlike"),
    [
        (asking("Go.", "Be brief. If a passage is old, search again."), 0),
        (asking("Go. Then check it."), 0),
        (asking("Go.", model="newer"), 0),
        (asking("Go.", "Translate this."), 1),
    ],
)
def test_an_adopted_fix_does_not_make_a_run_unlike_its_recording(asked, unlike):
    run = replaying(asking("Go."))
    assert (run.answer("chat", asked).differs, run.unlike) == (True, unlike)
