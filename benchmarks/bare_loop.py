"""The least that a program does to make runs and keep them: httpx and SQLite, and nothing else.

`peers` starts it as `python bare_loop.py URL MODEL RUNS AT_ONCE`. It streams each reply, checks it,
and commits it as it arrives. It has no cap, ledger, retries or statistics.
"""

import asyncio
import json
import sqlite3
import sys
from collections.abc import Iterator

import httpx


async def _reply(client: httpx.AsyncClient, url: str, model: str) -> str:
    body = {"model": model, "messages": [{"role": "user", "content": "Write."}], "stream": True}
    text = ""
    async with client.stream("POST", f"{url}/chat/completions", json=body) as response:
        response.raise_for_status()
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                for choice in json.loads(line.removeprefix("data: "))["choices"]:
                    text += choice["delta"]["content"]
    return text


async def main(url: str, model: str, runs: int, at_once: int) -> None:
    store = sqlite3.connect("runs.sqlite", isolation_level=None)
    store.execute("PRAGMA journal_mode = WAL")
    store.execute("PRAGMA synchronous = NORMAL")  # A commit then survives a kill, with no flush.
    store.execute("CREATE TABLE run (id INTEGER PRIMARY KEY, reply TEXT, passed INTEGER)")

    async def work(client: httpx.AsyncClient, numbers: Iterator[int]) -> None:
        for number in numbers:
            reply = await _reply(client, url, model)
            store.execute("INSERT INTO run VALUES (?, ?, ?)", (number, reply, "fine" in reply))

    async with httpx.AsyncClient() as client:
        numbers = iter(range(runs))
        await asyncio.gather(*(work(client, numbers) for _ in range(at_once)))
    ((passed, made),) = store.execute("SELECT sum(passed), count(*) FROM run")
    print(f"{passed} of {made} passed")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
