"""Seeded models with known rates, for tests of the error promises through the whole engine."""

import random
from decimal import Decimal

from workbench.runners.base import RunError, Runner
from workbench.runners.openai import OpenAIRunner
from workbench.scenario.runner_table import RUNNERS


class Seeded(Runner):
    """Answers in this process, which is quick enough for thousands of batches."""

    draw = random.Random()
    # From the request to "pass", "fail", "crash", "refuse" or "empty"; or to the reply itself.
    behave = staticmethod(lambda request: "pass")

    def __init__(self, settings):
        pass

    def worst_case(self, request):
        return Decimal(0)

    async def run(self, call):
        call.reply.cost = Decimal(0)
        done = Seeded.behave(call.request)
        if done == "crash":
            raise RunError("It crashed.")
        call.reply.refused = done == "refuse"
        replies = {"pass": "good", "fail": "bad", "refuse": "No.", "empty": ""}
        if text := replies.get(done, done):
            call.reply.write(f"{text} {Seeded.draw.random()}")


def use_seeded(monkeypatch, behave, seed=1):
    """Lets a scenario say `runner = "seeded"`. `behave` takes the request and a Random."""
    draw = random.Random(seed)
    random.seed(seed)  # The order of the arms in each pair.
    monkeypatch.setitem(RUNNERS, "seeded", "tests.support.models:Seeded")
    monkeypatch.setattr(Seeded, "behave", staticmethod(lambda request: behave(request, draw)))


class Direct(Seeded):
    """Gives the server's `answer` the request itself. The answer must be plain text."""

    settings_model = OpenAIRunner.settings_model
    server = None

    async def run(self, call):
        call.reply.cost = Decimal(0)
        call.reply.write(self.server.answer(call.request))


def skip_http(monkeypatch, server):
    """For a test of thousands of runs, where HTTP would take half of the time."""
    monkeypatch.setitem(RUNNERS, "openai", "tests.support.models:Direct")
    monkeypatch.setattr(Direct, "server", server)
