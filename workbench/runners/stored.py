"""The `stored` runner: gives the replies that a file already holds, and calls nothing."""

from decimal import Decimal

from workbench.common.money import ZERO
from workbench.runners.base import Call, Runner
from workbench.scenario.model import STORED_REPLY, Request
from workbench.scenario.settings import StoredSettings


class StoredRunner(Runner):
    """Gives back the reply that the loader found for the row, and put in the request."""

    settings_model = StoredSettings
    # Only judges see these.
    sends_images = replays_turns = True
    can_judge = False
    counts_tokens = has_steps = False

    def __init__(self, settings: StoredSettings) -> None:
        """Does nothing, since the loader has checked the settings."""

    def worst_case(self, request: Request) -> Decimal:
        return ZERO

    async def run(self, call: Call) -> None:
        call.reply.cost = ZERO
        call.reply.write(call.request.vars[STORED_REPLY])
