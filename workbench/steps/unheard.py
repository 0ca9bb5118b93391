"""Notes what a replayed run put to the recording, and so never to the model.

Only digests are kept. Comparing those of two arms shows a change that the replay hid.
"""

from collections import Counter
from dataclasses import dataclass, field

from workbench.common.fingerprints import digest
from workbench.steps.matching import steady
from workbench.wire.model import Json
from workbench.wire.reading import messages_of
from workbench.wire.table import DIALECTS, PARAMS

INSTRUCTIONS = "instructions"


@dataclass
class Unheard:
    # For each part of each replayed request: the recorded step, the part's name and its digest.
    asked: list[tuple[int, str, str]] = field(default_factory=list)
    # For each result that gave way to the recorded one: the step that called it, tool and digest.
    returned: list[tuple[int, str, str]] = field(default_factory=list)
    # The instructions of the steps that did go to the model.
    live: list[str] = field(default_factory=list)
    # Each recorded thing that it did not keep to: the step that it came after, and its name.
    escaped: list[tuple[int, str]] = field(default_factory=list)

    def note_replayed(self, step: int, sent: Json, as_written: Json) -> None:
        # A gateway's edit stands out even in a prompt that differs from run to run.
        now, was = (Counter(" ".join(_texts(x, system=True)).split()) for x in (sent, as_written))
        parts = {
            INSTRUCTIONS: _instructions(sent),
            "input": digest([steady(each) for each in _texts(sent, system=False)]),
            "limit": digest([sent.get(key) for x in DIALECTS.values() for key in x.limit_keys]),
            "edit": digest([sorted((now - was).items()), sorted((was - now).items())]),
        }
        self.asked += [(step, *each) for each in parts.items()]

    def note_result(self, step: int, tool: str, text: str) -> None:
        self.returned.append((step, tool, digest(steady(text))))

    def note_live(self, sent: Json) -> None:
        if (instructions := _instructions(sent)) not in self.live:
            self.live.append(instructions)


def _instructions(request: Json) -> str:
    """A digest of its system prompt, model, tools and parameters."""
    settings = {key: repr(x) for key, x in request.items() if key in PARAMS or key == "model"}
    return digest([[steady(each) for each in _texts(request, system=True)], settings])


def _texts(request: Json, *, system: bool) -> list[str]:
    return [each.text for each in messages_of(request) if (each.role == "system") == system]
