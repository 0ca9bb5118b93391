"""Which model answers, and at what price: the keys that arms and judges share."""

import os
from typing import Any

from workbench.importers.promptdiff.schema import Endpoint, PromptdiffFile
from workbench.scenario.settings import TAKEN_AS_FREE, is_loopback

_KEY = "OPENAI_API_KEY"


def model_keys(endpoint: Endpoint, file: PromptdiffFile) -> dict[str, Any]:
    keys: dict[str, Any] = {"model": endpoint.model, "retries": file.retries}
    if price := file.pricing.get(endpoint.model or ""):
        keys["price"] = price
    if endpoint.runner != "openai":
        return keys | {"runner": "claude", "max_run_usd": file.max_budget_usd}
    if url := endpoint.base_url or os.environ.get("OPENAI_BASE_URL"):
        keys["base_url"] = url
        if os.environ.get(_KEY, "").strip():
            keys["api_key_env"] = _KEY
            # The file never asked for the key, so it is no sign that this server charges.
            if is_loopback(url):
                keys.setdefault("price", TAKEN_AS_FREE)
    return keys | {"runner": "openai"}
