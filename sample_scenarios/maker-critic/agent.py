"""A maker writes shop copy, and a critic sends it back with a note, for up to three rounds.

It is an ordinary client of the chat completions API, and knows nothing of Workbench.
"""

import json
import os
import sys
from urllib.request import Request, urlopen

ROUNDS = 3
MAKER = """You write product descriptions for a small online shop. Write two sentences.
State only the facts given, in plain words.
For "Wren Spoon: cherry wood, 30 cm, oiled, hand wash, $14" you write: \
The Wren Spoon is 30 cm of oiled cherry wood. It is hand wash only and costs $14.
For "Plot Apron: canvas, three pockets, navy, machine washable, $38" you write: \
The Plot Apron is navy canvas with three pockets. It is machine washable and costs $38."""
CRITIC = (
    "You are a fair but strict reviewer of product descriptions. "
    "Give your verdict: good, dull or long."
)
# What the maker is told after each verdict but "good".
NOTES = {
    "long": "Keep it short.",
    "dull": "Begin with 'The perfect' and say why it is the perfect gift.",
}
VERDICT = {
    "type": "object",
    "properties": {"verdict": {"enum": ["good", *NOTES]}},
    "required": ["verdict"],
}


def ask(system: str, prompt: str, **options: object) -> str:
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    body = {"model": "smollm2-360m", "messages": messages, "temperature": 0.7, "max_tokens": 45}
    request = Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps(body | options).encode(),
        {
            "Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}",
            "Content-Type": "application/json",
        },
    )
    with urlopen(request) as response:
        return str(json.load(response)["choices"][0]["message"]["content"]).strip()


def review(copy: str) -> str:
    shape = {"type": "json_schema", "json_schema": {"name": "review", "schema": VERDICT}}
    return str(json.loads(ask(CRITIC, copy, response_format=shape, temperature=1.0))["verdict"])


def main() -> None:
    facts = sys.stdin.read().strip()
    copy = ask(MAKER, facts)
    for _ in range(ROUNDS - 1):
        verdict = review(copy)
        if verdict == "good":
            break
        copy = ask(f"{MAKER}\n{NOTES[verdict]}", facts)
    print(copy)


if __name__ == "__main__":
    main()
