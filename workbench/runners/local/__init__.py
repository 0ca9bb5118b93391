"""The `local` runner: llama.cpp in this process, on an embedded model or the user's GGUF file."""

import asyncio
import os
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workbench.common.errors import SetupError, suggest
from workbench.common.text import os_cause, shown
from workbench.runners.api.http import Access
from workbench.runners.api.runner import ModelRunner
from workbench.runners.base import RunError
from workbench.runners.billing import Billing
from workbench.runners.extras import check_installed
from workbench.runners.local.models import DEFAULT, MODELS, fetch
from workbench.scenario.settings import (
    CHAT_KEYS,
    TAKEN_AS_FREE,
    HttpSettings,
    Settings,
)
from workbench.wire.chat import CHAT

DEFAULT_MAX_TOKENS = 1024
_CONTEXT_TOKENS = 8192
_SLOTS = 4
# Arms take turns, and without this the model would read each one's whole prompt for every row.
_PROMPT_CACHE_MIB = 512
_LOADING = threading.Lock()


class LocalSettings(Settings):
    """An arm on the embedded model."""

    shared_keys = CHAT_KEYS


class LocalRunner(ModelRunner):
    settings_model = LocalSettings
    notional = True
    sends_images = price_in_doubt = False
    most_at_once = _SLOTS

    def __init__(self, settings: Settings) -> None:
        self._model = settings.model or DEFAULT
        if self._model.endswith(".gguf"):
            _check_gguf(Path(self._model))
        elif self._model not in MODELS:
            hint = suggest(self._model, MODELS, "models")
            raise SetupError(f"`{self._model}` is no embedded model or .gguf file. {hint}")
        # Only the price counts: the embedded server has no tiers and is in no price list.
        priced = HttpSettings.model_construct(price=settings.price or TAKEN_AS_FREE)
        super().__init__(settings, CHAT, Billing(priced, CHAT.provider))
        self._longest = settings.max_tokens or DEFAULT_MAX_TOKENS

    def check(self) -> None:
        check_installed()

    async def open(self, progress: Callable[[str], None]) -> None:
        server = await self.start_server(progress)
        self._connect(server.url, Access(server.key))

    async def start_server(self, progress: Callable[[str], None]) -> "EmbeddedServer":
        """Downloads the model if need be, and loads it. Raises RunError."""
        path = Path(self._model)
        if self._model in MODELS:
            try:
                path = await fetch(self._model, progress)
            except OSError as error:
                raise RunError(
                    f"The model cannot be cached: {os_cause(error)}. Free some space, or set "
                    "$WORKBENCH_CACHE to a folder that you can write in."
                ) from None
        progress("Loading the model")
        return await asyncio.to_thread(serve, path)


@dataclass(frozen=True)
class EmbeddedServer:
    url: str
    key: str
    llama: object  # It serves for as long as this is held.


def serve(path: Path) -> EmbeddedServer:
    """The model's server. Arms, queued batches and the rivals of a race all share one."""
    with _LOADING:  # Rivals ask at once, and `cache` alone would load it for each of them.
        return _load(path)


@cache
def _load(path: Path) -> EmbeddedServer:
    """Starts llama.cpp's server on a loopback port."""
    import xllamacpp  # It is in the `local` extra, and every scenario imports this module.

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.n_ctx, params.n_parallel, params.kv_unified = _CONTEXT_TOKENS, _SLOTS, True
    params.cache_ram_mib, params.verbosity = _PROMPT_CACHE_MIB, 0
    params.warmup = False
    params.model_alias = {path.stem}  # Or else each reply would name the file's whole path.
    # With every core taken, llama.cpp's threads spin while waiting for each other.
    threads = min(8, max(1, _cores() - 1))
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    # The port is open to every user of this machine.
    key = secrets.token_hex(16)
    params.api_keys = [key]
    try:
        llama = xllamacpp.Server(params)
    except RuntimeError as error:
        raise RunError(f"llama.cpp cannot load {shown(path)}: {error}") from None
    return EmbeddedServer(f"{llama.listening_address}/v1", key, llama)


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _check_gguf(path: Path) -> None:
    if not (path.is_absolute() and path.is_file()):
        raise SetupError(f"the model file {path} does not exist. Paths start at the scenario.")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise SetupError(f"{shown(path)} is not a GGUF file. Download or convert it again.")
