"""The embedded models: downloaded once, checked, converted and cached."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
from platformdirs import user_cache_path
from socksio import SOCKSError

from workbench.common import network
from workbench.runners.base import RunError

_WEIGHTS = "model.safetensors"
_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_ATTEMPTS = 4
_BAR = 20


@dataclass(frozen=True)
class Model:
    repository: str
    revision: str
    sha256: str  # Of the weights.
    size: int


DEFAULT = "smollm2-360m"
MODELS = {
    DEFAULT: Model(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        "a10cc1512eabd3dde888204e902eca88bddb4951",
        "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e",
        723_674_912,
    ),
    "smollm2-135m": Model(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
        269_060_552,
    ),
}


def cache_folder() -> Path:
    return Path(os.environ.get("WORKBENCH_CACHE") or user_cache_path("workbench")) / "models"


async def fetch(name: str, progress: Callable[[str], None]) -> Path:
    """Returns the model's GGUF file, which is downloaded and converted the first time."""
    model = MODELS[name]
    gguf = cache_folder() / f"{name}-{model.revision[:8]}-q8_0.gguf"
    if gguf.exists():
        return gguf
    import filelock  # It is slow to import, and every scenario imports this module.

    progress(f"Fetching {name}")
    source = gguf.with_suffix(".source")
    gguf.parent.mkdir(parents=True, exist_ok=True)
    async with filelock.AsyncFileLock(gguf.with_suffix(".lock")):
        if not gguf.exists():
            # It needs the `local` extra, and every scenario imports this module.
            from workbench.runners.local.convert import convert

            await download(model, source, progress)
            progress("Converting the model, once")
            await asyncio.to_thread(convert, source, source / gguf.name)
            (source / gguf.name).replace(gguf)
            shutil.rmtree(source)
    return gguf


async def download(model: Model, folder: Path, progress: Callable[[str], None]) -> None:
    """Downloads the model's files, carrying on from whatever an earlier attempt left in `folder`.

    `huggingface_hub` (2.8) cannot replace this. It deletes a partial file, so Ctrl-C loses the
    download. It checks a new file's size but not its hash. And it blocks, so it would need a
    thread, which a stopped batch cannot cancel.
    """
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    base = f"{hub}/{model.repository}/resolve/{model.revision}/"
    folder.mkdir(exist_ok=True)
    options = {
        "base_url": base,
        "follow_redirects": True,
        "timeout": httpx.Timeout(180, connect=15),
    }
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            async with network.new_client(
                httpx.AsyncClient, tls=True, also_trusted=None, **options
            ) as client:
                for name in _SMALL_FILES:
                    (folder / name).write_bytes((await client.get(name)).raise_for_status().content)
                await _download_weights(client, model, folder / _WEIGHTS, progress)
            break
        except (httpx.HTTPError, SOCKSError) as error:
            fault = network.certificate_fault(error)
            if fault or attempt == _ATTEMPTS:
                cause = fault or str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                raise RunError(
                    f"Cannot download {model.repository} from {hub}: {cause}. "
                    "The next attempt carries on where this one stopped."
                ) from None
            await asyncio.sleep(attempt / 2)
    progress("Checking the download")
    with (folder / _WEIGHTS).open("rb") as weights:
        found = await asyncio.to_thread(hashlib.file_digest, weights, "sha256")
    if found.hexdigest() != model.sha256:
        shutil.rmtree(folder)
        raise RunError(f"The download of {model.repository} was damaged and is deleted.")


async def _download_weights(
    client: httpx.AsyncClient, model: Model, path: Path, progress: Callable[[str], None]
) -> None:
    have = path.stat().st_size if path.exists() else 0
    if have >= model.size:
        return
    async with client.stream("GET", _WEIGHTS, headers={"range": f"bytes={have}-"}) as response:
        continued = response.raise_for_status().status_code == httpx.codes.PARTIAL_CONTENT
        with path.open("ab" if continued else "wb") as file:
            async for chunk in response.aiter_bytes():
                file.write(chunk)
                bar = ("█" * (_BAR * file.tell() // model.size)).ljust(_BAR, "░")
                progress(f"Downloading {bar} {file.tell() // 10**6}/{model.size // 10**6} MB")
