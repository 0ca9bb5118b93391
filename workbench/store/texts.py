"""Keeps each long text once, and each long part that texts have in common."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from workbench.store.database import Store
from workbench.wire.model import Json

# A shorter text takes about as much room as a reference to it.
LONG = 200


def keep(store: Store, text: str, common: Sequence[str] = ()) -> str:
    """Stores a text unless it is there already, and returns its digest.

    `common` is as for `cut_out`.
    """
    digest = digest_of(text)
    if not store.rows("SELECT 1 FROM text WHERE digest = ?", digest):
        store.execute("INSERT INTO text VALUES (?, ?, ?)", digest, *cut_out(store, text, common))
    return digest


def read(store: Store, digest: str) -> str:
    ((body, cuts),) = store.rows("SELECT body, cuts FROM text WHERE digest = ?", digest)
    return put_back(store, body, cuts)


def cut_out(store: Store, text: str, common: Sequence[str]) -> tuple[str, str]:
    """Cuts from a JSON text the strings that others are likely to hold, and keeps each once.

    Returns what is left, and the cuts that `put_back` undoes.
    """
    cuts = []
    for part in (json.dumps(each)[1:-1] for each in common if len(each) > LONG):
        if (at := text.find(part)) >= 0:
            cuts.append((at, keep(store, part)))
            text = text[:at] + text[at + len(part) :]
    return text, json.dumps(cuts)


def put_back(store: Store, text: str, cuts: str) -> str:
    for at, digest in reversed(json.loads(cuts)):
        text = text[:at] + read(store, digest) + text[at:]
    return text


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


class SharedWriter:
    """Stores JSON objects that repeat each other, such as a growing conversation, only once.

    Each long value, and each item of a list, is kept in `text` under its digest. A list is a chain
    of links, each naming one item and the link before it. So a request that adds a message to an
    earlier one stores that message and one link, however long the conversation is.
    """

    def __init__(self, store: Store, hide: Callable[[Any], Any], common: Sequence[str]) -> None:
        """`hide` masks the secrets in a JSON value. `common` is as for `cut_out`."""
        self._store, self._hide, self._common = store, hide, common
        self._kept: dict[str, str] = {}  # From the digest before masking to the one after.
        self._links: set[str] = set()
        # By key, the latest list: its JSON without the closing bracket, its length, its last link.
        self._latest: dict[str, tuple[str, int, str]] = {}

    def write(self, value: Json) -> str:
        """Stores the long parts, and returns the short JSON that `SharedReader` reads back."""
        packed = {}
        for key, each in value.items():
            if isinstance(each, list):
                packed[key] = {"last": self._chain(key, each)}
            elif len(json.dumps(each)) > LONG:
                packed[key] = {"text": self._keep(each)}
            else:
                packed[key] = {"value": self._hide(each)}
        return json.dumps(packed)

    def _chain(self, key: str, items: list[Any]) -> str:
        # Most lists go on from the one before, which one comparison of their JSON shows.
        text = json.dumps(items)
        start, length, last = self._latest.get(key, ("", 0, ""))
        if not (text.startswith(start) and text.startswith((",", "]"), len(start))):
            length, last = 0, ""
        for item in items[length:]:
            link = f"{last} {self._keep(item)}"
            if link not in self._links:
                keep(self._store, link)
                self._links.add(link)
            last = digest_of(link)
        self._latest[key] = text[:-1], len(items), last
        return last

    def _keep(self, value: Any) -> str:
        seen = digest_of(json.dumps(value))
        if seen not in self._kept:
            self._kept[seen] = keep(self._store, json.dumps(self._hide(value)), self._common)
        return self._kept[seen]


class SharedReader:
    """Reads back what `SharedWriter` stored.

    The objects that it returns share their repeated parts, so they must not be changed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._values: dict[str, Any] = {}
        self._links: dict[str, list[str]] = {}
        self._lists: dict[str, list[Any]] = {"": []}  # Those read so far, by their last link.

    def read(self, packed: str) -> Json:
        return {key: self._unpacked(each) for key, each in json.loads(packed).items()}

    def _unpacked(self, packed: Json) -> Any:
        if "last" not in packed:
            return self._value(packed["text"]) if "text" in packed else packed["value"]
        items, link = [], packed["last"]
        while link not in self._lists:
            if link not in self._links:
                self._links[link] = read(self._store, link).split(" ")
            link, item = self._links[link]
            items.append(self._value(item))
        whole = self._lists[packed["last"]] = self._lists[link] + items[::-1]
        return whole

    def _value(self, digest: str) -> Any:
        if digest not in self._values:
            self._values[digest] = json.loads(read(self._store, digest))
        return self._values[digest]
