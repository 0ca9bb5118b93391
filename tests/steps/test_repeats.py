"""Long runs are written and read by what each request adds to earlier ones."""

import json
import random
from pathlib import Path

from workbench.steps.exchanges import exchanges
from workbench.steps.recording import read_recording, recording_text
from workbench.steps.step import Step


def branching_steps(seed):
    """Requests that mostly go on from the one before, and else from a part of any earlier one."""
    draw, steps, sent = random.Random(seed), [], [[]]
    for number in range(1, 25):
        start = sent[-1] if draw.random() < 0.6 else draw.choice(sent)[: draw.randrange(9)]
        texts = draw.choices("abc", k=draw.randrange(3))
        sent.append(start + [{"role": "user", "content": text * 200} for text in texts])
        request = {"system": draw.choice("xxxy") * 300, "messages": sent[-1]}
        steps.append(Step(number, "messages", request, "Yes.", seconds=0.0))
    return steps


def test_each_message_is_written_and_shown_once_and_all_read_back():
    for steps in map(branching_steps, range(30)):
        text = recording_text(steps)
        assert read_recording(text, Path("r")) == tuple(steps)
        written = [x.get("request", {}) for x in json.loads(text)["steps"]]
        assert sum("system" in each for each in written) == len(
            {x.request["system"] for x in steps}
        )
        in_file, shown = set(), set()
        for step, own, exchange in zip(steps, written, exchanges(steps), strict=True):
            said = [each["content"] for each in step.request["messages"]]
            starts = {tuple(said[:end]) for end in range(1, len(said) + 1)}
            assert len(own.get("messages", [])) == len(starts - in_file)
            under_its_system = {(step.request["system"], *each) for each in {(), *starts}}
            assert len(exchange.new) == len(under_its_system - shown)
            in_file, shown = in_file | starts, shown | under_its_system
