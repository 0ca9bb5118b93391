"""Runs programs in four agent frameworks behind the gateway, and compares the ledger with the bill.

Run it with `python -m benchmarks.frameworks`, with Node 22 on the PATH. It installs the frameworks
under .tools/. The programs keep every default, and know nothing of Workbench. It exits 1 unless
each passes, is charged exactly what the mock billed, and asks for no other host.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from threading import Thread

from benchmarks.frameworks.providers import KEYS, PRICES, Providers
from workbench.wire.model import Json

PYTHON_PACKAGES = (
    "langchain==1.7.1",
    "langgraph==1.3.6",
    "langchain-openai==1.8.11",
    "langchain-anthropic==1.9.3",
    "pydantic-ai-slim[openai,anthropic]==2.85.0",
    "litellm==1.115.1",
    "numpy==2.4.6",  # For LangChain's vector store.
)
NODE_PACKAGES = ("ai@7.1.5", "@ai-sdk/openai@4.0.133", "@ai-sdk/anthropic@4.0.119", "zod@4.6.7")
_TOOLS = Path(__file__).parents[2] / ".tools/frameworks"
_VENV, _MODULES = _TOOLS / "py", _TOOLS / "js/node_modules"
_PROGRAMS = {
    "LangChain": "with_langchain.py",
    "pydantic-ai": "with_pydantic_ai.py",
    "LiteLLM": "with_litellm.py",
    "Vercel AI SDK": "with_vercel_ai.mjs",
}
_CLAUDE, _GPT, _EMBEDDER = PRICES
# For each task: what its answer must hold, and the models that it must have called.
_TASKS = {
    "tools": ("sunny in Oslo", {_CLAUDE}),
    "retrieval": ("30 days", {_GPT, _EMBEDDER}),
    "two_providers": ("sunny in Oslo", {_CLAUDE, _GPT}),
}
_BAD_INPUT = 2
# The mock has no listed prices, and gets a key only if one is named. A real provider needs neither.
_SCENARIO = """
runner = "command"
command = {command}
max_run_usd = 0.25
budget_usd = 2
runs = 1

[gateway]
runner = "openai"
base_url = "{origin}/v1"
api_key_env = "OPENAI_API_KEY"
price = {{ input = {gpt[0]}, output = {gpt[1]} }}
embedding_price = {embedder[0]}

[gateway.providers.claude]
runner = "anthropic"
base_url = "{origin}"
api_key_env = "ANTHROPIC_API_KEY"
price = {{ input = {claude[0]}, output = {claude[1]} }}

[[case]]
name = "answers"
prompt = ""
graders = [{{ contains = "{expected}" }}]
"""


def install() -> None:
    """Installs the frameworks under .tools/, unless they are there."""
    if not (_VENV / "bin/litellm").exists():
        subprocess.run([sys.executable, "-m", "venv", _VENV], check=True)
        subprocess.run([_VENV / "bin/pip", "install", "-q", *PYTHON_PACKAGES], check=True)
    if not (_MODULES / "ai").exists():
        npm = ["npm", "install", "--silent", "--prefix", str(_MODULES.parent)]
        subprocess.run([*npm, *NODE_PACKAGES], check=True)


def environment(home: Path, mock: Providers) -> dict[str, str]:
    """An emptied environment, in which the frameworks download and report nothing."""
    # LangChain's embeddings need tiktoken's vocabulary, of which LiteLLM ships a copy.
    (vocabularies,) = _VENV.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        **{f"{name.upper()}_API_KEY": key for name, key in KEYS.items()},
        "TIKTOKEN_CACHE_DIR": str(vocabularies),
        "LITELLM_OFFLINE_MODE": "true",
        "LITELLM_MODE": "PRODUCTION",  # Or else it looks for a .env above its own folder.
        "LANGSMITH_TRACING": "false",
        # Whatever else a program tries to send ends at the mock.
        "HTTP_PROXY": mock.origin,
        "HTTPS_PROXY": mock.origin,
        "NODE_USE_ENV_PROXY": "1",
        "NO_PROXY": "127.0.0.1",
    }


def try_out(program: str, task: str, home: Path, mock: Providers) -> tuple[Decimal, list[str]]:
    """Runs a program, and again with its first step replayed. Returns the ledger and any faults."""
    expected, models = _TASKS[task]
    shutil.copy(Path(__file__).with_name("programs") / program, home)
    (home / "node_modules").symlink_to(_MODULES)
    interpreter = str(_VENV / "bin/python") if program.endswith(".py") else "node"
    scenario = _SCENARIO.format(
        command=json.dumps(shlex.join([interpreter, str(home / program), task])),
        origin=mock.origin,
        gpt=PRICES[_GPT],
        claude=PRICES[_CLAUDE],
        embedder=PRICES[_EMBEDDER],
        expected=expected,
    )
    (home / "s.toml").write_text(scenario)

    def workbench(*arguments: str) -> Json:
        command = [str(Path(sys.executable).with_name("workbench")), *arguments, "--json"]
        env = environment(home, mock)
        ran = subprocess.run(
            command, cwd=home, env=env, capture_output=True, text=True, check=False
        )
        if ran.returncode == _BAD_INPUT or not ran.stdout:
            raise SystemExit(f"`workbench {' '.join(arguments)}` failed:\n{ran.stderr}")
        printed: Json = json.loads(ran.stdout, parse_float=Decimal)
        return printed

    warnings = workbench("measure", "s.toml")["warnings"]
    runs = [workbench("show", "R1", "--all")]
    if runs[0]["outcome"] == "pass":
        workbench("capture", "--run", "R1", "--step", "2", "--name", "again")
        warnings += workbench("measure", "again.toml")["warnings"]
        runs.append(workbench("show", "R2", "--all"))
    charged = Decimal(workbench("ledger")["cost_usd"])
    faults = [f"{x['outcome']}: {x['error'] or x['reply']}" for x in runs if x["outcome"] != "pass"]
    faults += [f"warned: {warning}" for warning in warnings]
    faults += [f"asked for {stray}" for stray in mock.strays]
    if (called := {model for model, _ in mock.bills}) != models:
        faults.append(f"called {sorted(called)}, not {sorted(models)}")
    if charged != mock.billed:
        faults.append("the ledger is not the bill")
    return charged, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=_PROGRAMS, help="try this framework alone")
    only = parser.parse_args().only
    install()
    all_faults = []
    print("| Framework | Task | Calls | Ledger | Bill |\n|---|---|---|---|---|")
    for name in [only] if only else _PROGRAMS:
        for task in _TASKS:
            with tempfile.TemporaryDirectory() as home, Providers() as mock:
                Thread(target=mock.serve_forever, daemon=True).start()
                try:
                    charged, faults = try_out(_PROGRAMS[name], task, Path(home), mock)
                finally:
                    mock.shutdown()
            print(
                f"| {name} | {task} | {len(mock.bills)} | ${charged:.8f} | ${mock.billed:.8f} |",
                flush=True,
            )
            all_faults += [f"{name}, {task}: {fault}" for fault in faults]
    for fault in all_faults:
        print(fault)
    return 1 if all_faults else 0


if __name__ == "__main__":
    sys.exit(main())
