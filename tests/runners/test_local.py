"""The embedded model. The first run downloads the 135M one into the usual cache."""

import asyncio
import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.project import NO_BAD
from tests.support.server import Raw
from workbench.runners.local import convert, models, serve

PARIS = """
max_tokens = 12
runs = 1
budget_usd = 1
price = { input = 1, output = 1 }
params = { temperature = 0 }

[[case]]
name = "capital"
prompt = "What is the capital of France?"
graders = [{ contains = "Paris" }]
"""
WEIGHTS = bytes(range(256)) * 40


def test_the_local_and_openai_runners_get_the_same_answer_from_a_real_model(
    project, real_model, monkeypatch
):
    gguf = real_model.resolve()
    llama = serve(gguf)
    monkeypatch.setenv("LLAMA_KEY", llama.key)
    monkeypatch.setenv("WRONG_KEY", "not-the-key")
    (project.root / "mine.gguf").symlink_to(gguf)

    def measure(keys):
        return project.json("measure", project.write("s.toml", keys + PARIS))

    embedded = measure("runner = 'local'\nmodel = 'smollm2-135m'")
    own_file = measure("runner = 'local'\nmodel = 'mine.gguf'")
    over_http = measure(f"base_url = '{llama.url}'\napi_key_env = 'LLAMA_KEY'")
    assert embedded.counts() == own_file.counts() == over_http.counts() == [1, 0, 0, 0]
    responses = measure(f"base_url = '{llama.url}'\napi_key_env = 'LLAMA_KEY'\napi = 'responses'")
    assert (responses.counts(), responses.json["unconfirmed_usd"]) == ([1, 0, 0, 0], 0)
    assert embedded.json["notional_usd"] == embedded.json["cost_usd"] > 0
    assert (over_http.json["notional_usd"], over_http.json["unconfirmed_usd"]) == (0, 0)
    assert "answered 401" in measure(f"base_url = '{llama.url}'\napi_key_env = 'WRONG_KEY'").err


@pytest.mark.parametrize(
    ("model", "code", "said"),
    [
        ("smollm2-135", 2, "Did you mean `smollm2-135m`?"),
        ("gone.gguf", 2, "gone.gguf does not exist"),
        ("~no-such-user/x.gguf", 2, "x.gguf does not exist"),
        ("page.gguf", 2, "page.gguf is not a GGUF file"),
        ("half.gguf", 3, "cannot load half.gguf"),
    ],
)
def test_a_model_that_cannot_be_used_is_named(project, model, code, said):
    project.write("page.gguf", "<html>")
    project.write("half.gguf", b"GGUF\3\0\0\0")
    project.write("s.toml", f"runner = 'local'\nmodel = '{model}'{NO_BAD}")
    ran = project.json("measure", "s.toml")
    assert ran.code == code
    assert said in ran.err


def test_a_notional_price_is_labelled_at_the_cap(project, real_model):
    project.write("s.toml", f"runner = 'local'\nmodel = 'smollm2-135m'{PARIS}")
    ran = project.run("measure", "s.toml", "--budget-usd", 0)
    assert ran.out.count("notional") == 3


class Hub:
    """Serves a tiny model, and cuts each of the first `cuts` downloads after 1,000 bytes."""

    def __init__(self):
        self.cuts, self.ranges, self.weights, self.starts = 0, True, WEIGHTS, []

    def __call__(self, got):
        if not got.path.endswith("model.safetensors"):
            return Raw(b"{}")
        self.starts.append(int(got.headers["range"].removeprefix("bytes=").rstrip("-")))
        rest = self.weights[self.starts[-1] * self.ranges :]
        cut = len(self.starts) <= self.cuts
        return Raw(rest[:1000] if cut else rest, 206 if self.ranges else 200, drop=cut)


@pytest.fixture
def hub(project, server, monkeypatch):
    tiny = models.Model("some/tiny", "0" * 40, hashlib.sha256(WEIGHTS).hexdigest(), len(WEIGHTS))
    monkeypatch.setitem(models.MODELS, "tiny", tiny)
    monkeypatch.setattr(models, "_ATTEMPTS", 2)
    monkeypatch.setattr(convert, "convert", lambda s, to: (s / "model.safetensors").rename(to))
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    monkeypatch.setenv("WORKBENCH_CACHE", str(project.root / "cache"))
    project.write("s.toml", f"runner = 'local'\nmodel = 'tiny'{NO_BAD}")
    server.answer = Hub()
    return server.answer


@pytest.mark.parametrize(("ranges", "starts"), [(True, [0, 1000, 2000]), (False, [0, 1000, 1000])])
def test_an_interrupted_download_carries_on_and_happens_once(project, hub, ranges, starts):
    hub.cuts, hub.ranges, shown = 2, ranges, []
    ran = project.json("measure", "s.toml")
    assert (ran.code, ran.json["runs"]) == (3, 0)
    assert "Cannot download some/tiny" in ran.err
    for _ in range(2):
        assert asyncio.run(models.fetch("tiny", shown.append)).read_bytes() == WEIGHTS
    assert hub.starts == starts
    assert any(line.startswith("Downloading " + "█" * 20) for line in shown)


def test_a_damaged_download_is_deleted(project, hub):
    hub.weights = WEIGHTS[::-1]
    assert "was damaged and is deleted" in project.json("measure", "s.toml").err
    assert not list(project.root.glob("cache/**/*.safetensors"))


def test_a_cache_that_cannot_be_written_is_explained(project, hub):
    project.write("cache", "a file in its place")
    assert "set $WORKBENCH_CACHE" in project.json("measure", "s.toml").err


def test_rivals_that_start_at_once_load_the_model_once(tmp_path, monkeypatch):
    loaded, second = [], threading.Event()

    class Llama:
        listening_address = "http://127.0.0.1:1"

        def __init__(self, params):
            loaded.append(self)
            if len(loaded) > 1:
                second.set()
            second.wait(0.2)  # Loading takes a while.

    monkeypatch.setattr("xllamacpp.Server", Llama)
    with ThreadPoolExecutor(3) as pool:
        servers = list(pool.map(serve, [tmp_path / "model.gguf"] * 3))
    assert [each.llama for each in servers] == loaded[:1] * 3
