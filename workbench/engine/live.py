"""Gathers streaming replies and stderr, so that the store takes them in one write per tick."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.common import limits
from workbench.common.secrets import Secrets
from workbench.engine.spender import Ticket
from workbench.sandbox.process import Sink
from workbench.store import batches, printed, runs
from workbench.store.database import Store


@dataclass
class _Stream:
    pending: list[str] = field(default_factory=list)
    length: int = 0
    ended: bool = False


class Live:
    def __init__(self, store: Store, batch: int, secrets: Secrets, progress: str) -> None:
        """`progress` is what the store has."""
        self._store, self._batch, self._secrets = store, batch, secrets
        self._streams: dict[tuple[int | None, str], _Stream] = {}
        self._shown: dict[int, str] = {}
        self._stored_progress = progress
        self.progress = ""
        self._streaming: dict[int, list[Ticket]] = {}  # A run's own, and then its steps'.

    @contextmanager
    def showing(self, run: int, ticket: Ticket) -> Iterator[None]:
        """Shows this call's reply as the run's, while it is the run's latest."""
        tickets = self._streaming.setdefault(run, [])
        if tickets and tickets[0].runner.shows_its_steps:
            yield
            return
        tickets.append(ticket)
        try:
            yield
        finally:
            tickets.remove(ticket)
            if tickets:  # A step's reply stays in view until the next one begins.
                tickets[0].reply.live = f"{ticket.reply.live}\n"
            else:
                del self._streaming[run]

    def stderr(self, run: int | None, source: str) -> Sink:
        def sink(text: str) -> None:
            stream = self._streams.setdefault((run, source), _Stream())
            room = limits.PRINTED_CHARS - stream.length
            stream.length += len(text)
            if room >= len(text):
                stream.pending.append(text)
            elif room >= 0:
                cut = f"… cut here: only the first {limits.PRINTED_CHARS:,} characters are kept\n"
                stream.pending.append(text[:room] + cut)

        return sink

    def end(self, run: int | None) -> None:
        for (owner, _), stream in self._streams.items():
            stream.ended |= owner == run

    def flush(self) -> None:
        replies = {run: tickets[-1].reply.live for run, tickets in self._streaming.items()}
        changed = {run: text for run, text in replies.items() if text != self._shown.get(run, "")}
        self._shown = replies
        if not (changed or self._streams or self.progress != self._stored_progress):
            return
        with self._store.writing(durable=False):
            for run, text in changed.items():
                runs.update(self._store, run, reply=self._secrets.split(text)[0])
            for key, stream in list(self._streams.items()):
                ready, held = self._secrets.in_errors.split("".join(stream.pending))
                stream.pending = [held]
                if stream.ended:
                    ready += held
                    del self._streams[key]
                if ready:
                    printed.add(self._store, self._batch, *key, ready)
            if self.progress != self._stored_progress:
                batches.update(self._store, self._batch, progress=self.progress)
                self._stored_progress = self.progress
