"""A real HTTP server on loopback, which answers as a test tells it to and keeps its own bill."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# At $1,000 per million output tokens, each token is a tenth of a cent.
PRICE = "price = { input = 0, output = 1000 }"
TOKEN_USD = Decimal("0.001")


@dataclass
class Received:
    number: int  # From 1, in order of arrival.
    method: str
    path: str
    headers: dict
    body: dict
    raw: bytes = b""
    at: float = field(default_factory=time.monotonic)

    @property
    def system(self):
        return "".join(m["content"] for m in self.body["messages"] if m["role"] == "system")

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Raw:
    """Exactly these bytes. A list is sent piece by piece, calling any function in it."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    drop: bool = False  # Closes the connection in place of ending the body.
    bill: Decimal = Decimal(0)


def sse(*events):
    return b"".join(f"data: {json.dumps(e, ensure_ascii=False)}\n\n".encode() for e in events)


def chat(text, *, tokens=10, delay=0.0, finish="stop", usage=True, wait_for=None):
    """A streamed chat completion. It stalls half way for `delay`, or until `wait_for` is set."""

    def delta(content, reason=None):
        return {"choices": [{"delta": {"content": content}, "finish_reason": reason}]}

    counted = {"prompt_tokens": 5, "completion_tokens": tokens} if usage is True else usage
    half = len(text) // 2
    ending = sse(delta(text[half:], finish), *[{"choices": [], "usage": counted}] * bool(usage))
    stall = (lambda: wait_for.wait(60)) if wait_for else (lambda: time.sleep(delay))
    pieces = [sse(delta(text[:half])), stall, ending + b"data: [DONE]\n\n"]
    return Raw(pieces, bill=tokens * TOKEN_USD)


def json_answer(body, status=200, headers=None):
    headers = {"content-type": "application/json", **(headers or {})}
    return Raw(json.dumps(body).encode(), status, headers)


def refusal(status, headers=None, **error):
    return json_answer({"error": {"message": "refused", **error}}, status, headers)


class Server:
    """Set `answer` to a function from a Received to a Raw, or to the text of a chat reply."""

    def __init__(self, answer=lambda received: "fine", tls=None):
        self.answer = answer
        self.received = []
        self.billed = Decimal(0)
        self.in_flight = self.most_in_flight = self.connections = 0
        self.lock = threading.Lock()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.address = self._http.server_address
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


class _Http(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with self.server.owner.lock:
            self.server.owner.connections += 1
        with suppress(ConnectionError):  # Clients are killed on purpose.
            super().handle()

    def do_POST(self):
        owner = self.server.owner
        length = int(self.headers.get("content-length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        headers = {name.lower(): value for name, value in self.headers.items()}
        with owner.lock:
            number = len(owner.received) + 1
            parsed = json.loads(body or "{}")
            received = Received(number, self.command, self.path, headers, parsed, body)
            owner.received.append(received)
            answer = owner.answer(received)
            answer = chat(answer) if isinstance(answer, str) else answer
            # As a provider does, it bills for a reply whether or not the client stays to read it.
            owner.billed += answer.bill
            owner.in_flight += 1
            owner.most_in_flight = max(owner.most_in_flight, owner.in_flight)
        try:
            self._send(answer)
        finally:
            with owner.lock:
                owner.in_flight -= 1
        if answer.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_PUT = do_PATCH = do_POST

    def _send(self, answer):
        self.send_response(answer.status)
        for name, value in {**answer.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in answer.body if isinstance(answer.body, list) else [answer.body]:
            if callable(piece):
                piece()
            elif piece:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def log_message(self, *_):
        pass
