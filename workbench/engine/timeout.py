"""A timeout that a call cannot pass through our own slowness."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_STEPS = 20


@asynccontextmanager
async def own_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but it hardly counts the time in which the event loop is held up.

    A reply may be waiting whole in its socket while another run's files are copied or graded. So
    the time is counted in steps, and a step that ends late still counts as only one.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count_down(steps_left: int) -> None:
        nonlocal timer
        if steps_left:
            timer = loop.call_later(seconds / _STEPS, count_down, steps_left - 1)
        else:
            deadline.reschedule(0)

    async with asyncio.timeout(None) as deadline:
        timer = loop.call_later(seconds / _STEPS, count_down, _STEPS - 1)
        try:
            yield
        finally:
            timer.cancel()
