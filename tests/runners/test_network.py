"""Proxies, certificates and servers that refuse a parameter. Every server is the test's own."""

import os
import select
import socket
import socketserver
import ssl
import threading

import pytest
import trustme

from tests.support.agents import agent, errors
from tests.support.server import Server, chat, refusal
from workbench.common import network
from workbench.runners.api import http


@pytest.fixture(autouse=True)
def _no_remembered_certificates():
    network._trusted.cache_clear()
    yield
    network._trusted.cache_clear()


class _Socks(socketserver.BaseRequestHandler):
    """Leads every connection to the one server."""

    def handle(self):
        client = self.request
        client.recv(99)
        client.sendall(self.server.greeting)
        if not client.recv(99):
            return
        self.server.connections += 1
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(self.server.target) as target:
            other = {client: target, target: client}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def socks(server, monkeypatch):
    monkeypatch.setattr(http, "is_loopback", lambda _: False)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Socks) as proxy:
        proxy.daemon_threads = True
        proxy.target, proxy.greeting, proxy.connections = server.address, b"\x05\x00", 0
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        yield proxy
        proxy.shutdown()


def test_a_socks_proxy_is_used(ask, socks):
    reply, error = ask(chat("fine"))
    assert (reply.text, error, socks.connections) == ("fine", None, 1)


def test_a_proxy_that_cannot_work_is_named_and_costs_nothing(ask, socks, monkeypatch):
    socks.greeting = b"HTTP/1.1 400 Bad Request"
    reply, error = ask(chat("fine"))
    assert reply.cost == 0 and "Check the proxy" in error.message
    monkeypatch.setenv("ALL_PROXY", os.environ["ALL_PROXY"].replace("socks5://", "socks4://a:pw@"))
    reply, error = ask(chat("fine"))
    assert (reply.cost, error.fatal, "pw@" in error.message) == (0, True, False)
    assert "$ALL_PROXY" in error.message


def test_the_systems_certificates_are_trusted_and_others_are_named(project, monkeypatch):
    issuer, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1").configure_cert(tls)
    project.server = secure = Server(tls=tls)
    project.scenario("runs = 1")
    try:
        assert project.run("measure", "s.toml").code == 3
        (error,) = errors(project)
        assert "certificate was refused" in error and "server is running" not in error
        assert len(project.rows("SELECT 1 FROM call")) == 1
        bundle = project.write("ca.pem", issuer.cert_pem.bytes())
        monkeypatch.setattr(network, "SYSTEM_BUNDLES", [bundle])
        network._trusted.cache_clear()
        assert project.json("measure", "s.toml").counts() == [1, 0, 0, 0]
        monkeypatch.setenv("SSL_CERT_FILE", str(project.root / "missing.pem"))
        assert "$SSL_CERT_FILE names" in project.run("measure", "s.toml").out
    finally:
        secure.close()


def strict(received):
    if "stream_options" in received.body:
        return refusal(422, message="Extra inputs are not permitted: stream_options")
    return "fine"


@pytest.mark.parametrize(("keys", "requests"), [("", 3), ("params.stream_options = false", 2)])
def test_stream_options_are_left_out_for_a_server_that_refuses_them(
    project, server, keys, requests
):
    server.answer = strict
    project.scenario(f"runs = 2\nconcurrency = 1\nretries = 0\n{keys}")
    assert project.json("measure", "s.toml").counts() == [2, 0, 0, 0]
    assert len(server.received) == requests


def test_the_gateway_leaves_them_out_too(project, server):
    server.answer = strict
    code = 'print(post({"model": "m", "messages": [], "stream": True}).status)'
    agent(project, code, gateway="max_tokens = 10")
    project.run("measure", "s.toml")
    assert project.replies() == ["200\n"]


def test_a_load_balancer_s_cookie_is_sent_back(project, server):
    def answer(received):
        reply = chat("fine")
        reply.headers["set-cookie"] = "node=2"
        return reply

    server.answer = answer
    project.scenario("runs = 2\nconcurrency = 1")
    project.run("measure", "s.toml")
    assert [each.headers.get("cookie") for each in server.received] == [None, "node=2"]
