"""Keeps each long text once, and each long part that texts have in common."""

import hashlib
import json
from collections.abc import Sequence

from workbench.store.database import Store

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
