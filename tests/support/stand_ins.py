"""Each runner, set up so that all its replies come from one mock model with one planted defect."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tests.support.provider import says
from tests.support.server import PRICE, TOKEN_USD, json_answer
from workbench.runners import local
from workbench.runners.stored import StoredRunner
from workbench.store import batches
from workbench.store.database import Store

DEFECT = "Be rude."
_TOKENS = 4  # A call then costs what Claude Code's recording says that it did.
CALL_USD = _TOKENS * TOKEN_USD
_RECORDING = Path(__file__).parents[1] / "wire/claude-cli/text_ok.jsonl"
_MODEL = f"max_tokens = {_TOKENS}\n{PRICE}\n"

# Bash starts in a fifth of the time that Python does, and there are hundreds of runs.
_ASK = r"""
ask() {  # The address, the key, and the file of the system prompt.
    IFS=/ read -r _ _ host path <<<"$1"
    read -rd '' system <"$3"
    read -rd '' prompt
    said="$system $prompt"
    said='{"role": "user", "content": "'${said//[$'\n"\\']/ }'"}'
    body='{"model": "m", "max_tokens": 4, "messages": ['$said']}'
    exec 3<>"/dev/tcp/${host/://}"
    printf '%s\r\n' "POST /$path HTTP/1.0" "authorization: Bearer $2" "x-api-key: $2" \
        "content-length: ${#body}" "" >&3
    printf %s "$body" >&3
    read -rd '' answer <&3
    [[ $answer =~ (good|bad)\ [0-9]+ ]] || exit 1
    reply=$BASH_REMATCH
}
"""
_FUNCTION = """
import json, os, socket

def answer(prompt, system):
    body = json.dumps({"messages": [system, prompt]})
    head = f"POST /ask HTTP/1.0\\r\\ncontent-length: {len(body)}\\r\\n\\r\\n"
    with socket.socket() as link:
        link.connect(ADDRESS)
        link.sendall((head + body).encode())
        said = json.loads(next(line for line in link.makefile() if line.startswith("{")))
    with open(os.environ["WORKBENCH_USAGE"], "w") as usage:
        json.dump({"cost_usd": said["usd"]}, usage)
    return said["text"]
"""


class StandIn:
    """A runner's keys, and the mock behind it. A reply is bad if its request holds the defect."""

    def __init__(self, project, monkeypatch):
        self.project, self.server, self.monkeypatch = project, project.server, monkeypatch
        self.calls, self.stop_at, self.rows = 0, None, 0
        self.server.answer = self._answer

    def arm(self, name, *lines):
        """Writes the file that an arm rests on, and returns the arm's key and its value."""
        self.project.write(f"{name}.md", "".join(f"{line}\n" for line in lines))
        return "system", f'["{name}.md"]'

    def note_call(self):
        self.calls += 1
        if self.calls == self.stop_at:  # As `workbench stop --wait` does.
            with closing(Store(self.project.root)) as store:
                for batch in batches.select(store):
                    batches.update(store, batch.id, stop_requested="wait")

    def _answer(self, received):
        self.note_call()
        text = f"{'bad' if DEFECT.encode() in received.raw else 'good'} {received.number}"
        if received.path == "/ask":
            return replace(json_answer({"text": text, "usd": float(CALL_USD)}), bill=CALL_USD)
        return says(received, text, tokens=_TOKENS)

    def _script(self, name, code):
        self.project.write(name, f"#!/bin/bash\n{_ASK}{code}\n").chmod(0o755)

    def _command(self, code):
        self._script("agent.sh", f'{code}\necho "$reply"')
        return """runner = "command"\ncommand = 'exec "$WORKBENCH_SCENARIO_DIR/agent.sh"'\n"""


class OpenAI(StandIn):
    def keys(self):
        return f'runner = "openai"\nmodel = "m"\nbase_url = "{self.server.url}"\n{_MODEL}'


class Anthropic(StandIn):
    def keys(self):
        return f'runner = "anthropic"\nmodel = "m"\nbase_url = "{self.server.url}"\n{_MODEL}'


class Local(StandIn):
    """The mock takes the place of llama.cpp's server, since no truth can be planted in that."""

    def keys(self):
        self.project.write("m.gguf", b"GGUF")
        served = local.EmbeddedServer(self.server.url, "key-of-the-server", None)
        self.monkeypatch.setattr(local, "serve", lambda _: served)
        return f'runner = "local"\nmodel = "m.gguf"\n{_MODEL}'


class Claude(StandIn):
    """A `claude` that asks the mock through the gateway, and prints a recording with its reply."""

    def keys(self):
        self._script(
            "bin/claude",
            f"""
            until [[ $1 == --system-prompt-file ]]; do shift || exit 1; done
            ask "$ANTHROPIC_BASE_URL/v1/messages" "$ANTHROPIC_API_KEY" "$2"
            exec sed "s/Hello from the mock./$reply/; s/Hello from/$reply/; s/ the mock.//" \\
                '{_RECORDING}'
            """,
        )
        self.monkeypatch.setenv("PATH", str(self.project.root / "bin"), prepend=":")
        endpoint = f'base_url = "{self.server.url}"\nmax_run_usd = 0.01'
        return f'runner = "claude"\nmodel = "m"\n{endpoint}\n{_MODEL}'


class Command(StandIn):
    def keys(self):
        spent = f"""echo '{{"cost_usd": {CALL_USD}}}' >"$WORKBENCH_USAGE\""""
        asks = f'ask {self.server.origin}/ask none "$WORKBENCH_SYSTEM"\n{spent}'
        return f"{self._command(asks)}max_run_usd = 0.01\n"


class Gateway(StandIn):
    def keys(self):
        asks = 'ask "$OPENAI_BASE_URL/chat/completions" "$OPENAI_API_KEY" "$WORKBENCH_SYSTEM"'
        gateway = f'gateway = {{ base_url = "{self.server.url}", {PRICE} }}'
        return f"{self._command(asks)}max_run_usd = 0.01\n{gateway}\n"


class Python(StandIn):
    def keys(self):
        self.project.write("agent.py", f"ADDRESS = {self.server.address}\n{_FUNCTION}")
        return 'runner = "python"\nfunction = "agent:answer"\nmax_run_usd = 0.01\n'


class Http(StandIn):
    def keys(self):
        return (
            f'runner = "http"\nurl = "{self.server.origin}/ask"\nmax_run_usd = 0.01\n'
            'body = { q = "{{prompt}}", rules = "{{system}}" }\nreply = "text"\ncost = "usd"\n'
        )


class Stored(StandIn):
    """Each arm is a file of the replies that the mock would give. Reading one counts as a call."""

    def keys(self):
        read = StoredRunner.run

        async def counted(runner, call):
            self.note_call()
            await read(runner, call)

        self.monkeypatch.setattr(StoredRunner, "run", counted)
        return 'runner = "stored"\ncolumn = "reply"\n'

    def arm(self, name, *lines):
        said = "bad" if DEFECT in lines else "good"
        replies = "".join(f"Ticket {n}.,{said} {n} {len(lines)}\n" for n in range(self.rows))
        self.project.write(f"{name}.csv", f"ticket,reply\n{replies}")
        return "file", f'"{name}.csv"'
