"""Proposes other settings: more room where replies are cut, and a temperature of 0."""

from collections.abc import Iterator
from dataclasses import replace

from workbench.procedures.improve.proposals.brief import Brief
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.runners.prices import DEFAULT_MAX_TOKENS

_MORE_ROOM = 2
# Of the failures. Below this, more room could mend too few of them to be shown.
_LEAST_CUT = 0.2


def propose(brief: Brief) -> Iterator[Candidate]:
    settings, failures = brief.arm.settings, brief.failures
    keys = settings.model_keys
    cut = sum(run.cut for run in failures)
    if "max_tokens" in settings.keys_read() and cut and cut >= _LEAST_CUT * len(failures):
        room = (settings.max_tokens or DEFAULT_MAX_TOKENS) * _MORE_ROOM
        claim = f"Room for {room:,} tokens lets the replies that were cut finish"
        yield Candidate("more room", claim, replace(brief.change, max_tokens=room))
    # Some hosted models refuse any temperature, so one is changed only where it is known to work.
    takes_one = "temperature" in keys.params or keys.runner == "local"
    if takes_one and keys.params.get("temperature") != 0:
        change = replace(brief.change, params=brief.change.params | {"temperature": 0})
        yield Candidate("temperature 0", "A temperature of 0 makes fewer replies go astray", change)
