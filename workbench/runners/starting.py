"""A call that this machine could not start costs nothing, and its error names the cause."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from workbench.common.money import ZERO
from workbench.common.text import os_cause
from workbench.runners.base import Reply, RunError

_FREE_SPACE = "Free some space, or set $TMPDIR to a folder that has some."
_NO_SPACE = {errno.ENOSPC: _FREE_SPACE, errno.EDQUOT: _FREE_SPACE}
# These may pass as other runs end.
_SHORTAGES = {
    errno.EMFILE: "Lower `concurrency`, or raise the limit with `ulimit -n`.",
    errno.ENFILE: "Lower `concurrency`.",
    errno.EAGAIN: "Lower `concurrency`, or allow more processes with `ulimit -u`.",
    errno.ENOMEM: "Lower `concurrency`.",
}


@contextmanager
def before_sending(reply: Reply) -> Iterator[None]:
    """Wraps work that comes before a call. The run is free until the runner unsets its cost."""
    reply.cost = ZERO
    try:
        yield
    except OSError as error:
        raise could_not_start(error) from None


def could_not_start(error: OSError) -> RunError:
    advice = (_NO_SPACE | _SHORTAGES).get(error.errno or 0, "")
    message = f"The run could not start: {os_cause(error)}. {advice}".rstrip()
    return RunError(message, retry=error.errno in _SHORTAGES, fatal=True)


def shortage_behind(error: BaseException | None) -> OSError | None:
    """The lack of files or memory on this machine that a library reported as `error`, if any."""
    if error is None or (isinstance(error, OSError) and error.errno in _SHORTAGES):
        return error
    causes = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    found = map(shortage_behind, (*causes, error.__cause__ or error.__context__))
    return next(filter(None, found), None)
