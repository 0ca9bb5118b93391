"""A timeout that a call cannot pass through our own slowness."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_TICKS = 20


@asynccontextmanager
async def own_timeout(seconds: float) -> AsyncIterator[None]:
    """Like `asyncio.timeout`, but it hardly counts the time in which the event loop is held up.

    A reply may be waiting whole in its socket while another run's files are copied or graded. So
    the time is counted in ticks, and a tick that ends late still counts as only one.
    """
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def count_down(ticks_left: int) -> None:
        nonlocal timer
        if ticks_left:
            timer = loop.call_later(seconds / _TICKS, count_down, ticks_left - 1)
        else:
            deadline.reschedule(0)

    async with asyncio.timeout(None) as deadline:
        timer = loop.call_later(seconds / _TICKS, count_down, _TICKS - 1)
        try:
            yield
        finally:
            timer.cancel()
