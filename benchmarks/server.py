"""A quick mock of OpenAI's chat completions on loopback, in a process of its own.

A request's model name sets the latency: "mock-1000" takes a second to stream its reply.
Every reply is "fine", unless the prompt says how many are: "Be fine 45% of the time."
"""

import asyncio
import itertools
import json
import random
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

_USAGE = {"prompt_tokens": 20, "completion_tokens": 20, "total_tokens": 40}
_PIECES = 10
_replies = itertools.count(1)
_times_asked: Counter[str] = Counter()


@contextmanager
def mock_server() -> Iterator[str]:
    """Starts the server, yields its base URL, and stops it afterwards."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answers the requests on one connection until it closes."""
    with suppress(ConnectionError, asyncio.IncompleteReadError, ValueError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
            await _answer(json.loads(await reader.readexactly(length)), writer)
    writer.close()


def _is_fine(messages: str) -> bool:
    """Draws by the prompt and how often it has come, so that every new server answers alike."""
    if not (asked := re.search(r"Be fine (\d+)%", messages)):
        return True
    _times_asked[messages] += 1
    return random.Random(f"{messages}{_times_asked[messages]}").randrange(100) < int(asked[1])


async def _answer(request: dict[str, Any], writer: asyncio.StreamWriter) -> None:
    """Sends a numbered reply, whole or streamed, over the time that the model's name asks for."""
    seconds = int(request["model"].partition("-")[2]) / 1000
    quality = "fine" if _is_fine(str(request.get("messages"))) else "poor"
    words = [f"Reply {next(_replies)} is {quality}", *[" and goes on"] * (_PIECES - 1)]
    about = {"id": "c", "created": 1, "model": request["model"]}
    kind = "text/event-stream" if request.get("stream") else "application/json"
    writer.write(f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\n".encode())
    writer.write(b"transfer-encoding: chunked\r\n\r\n")

    def send(text: str) -> None:
        writer.write(f"{len(text):x}\r\n{text}\r\n".encode())

    if request.get("stream"):
        loop = asyncio.get_running_loop()
        began, pieces = loop.time(), words if seconds else ["".join(words)]
        for number, piece in enumerate(pieces, 1):
            await asyncio.sleep(began + seconds * number / len(pieces) - loop.time())
            finish = "stop" if number == len(pieces) else None
            choice = {"index": 0, "delta": {"content": piece}, "finish_reason": finish}
            send(f"data: {json.dumps({**about, 'choices': [choice]})}\n\n")
        send(f"data: {json.dumps({**about, 'choices': [], 'usage': _USAGE})}\n\ndata: [DONE]\n\n")
    else:
        await asyncio.sleep(seconds)
        message = {"role": "assistant", "content": "".join(words)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        send(
            json.dumps({**about, "object": "chat.completion", "choices": [choice], "usage": _USAGE})
        )
    send("")
    await writer.drain()


async def _main() -> None:
    server = await asyncio.start_server(_serve, "127.0.0.1", 0)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_main())
