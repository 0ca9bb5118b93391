"""Three small LiteLLM programs. The argument chooses one."""

import json
import sys

from litellm import completion, embedding

CLAUDE, GPT = "anthropic/claude-sonnet-5", "openai/gpt-5-mini"
NOTES = ["Parcels leave on Mondays.", "You can return a lamp within 30 days."]
WEATHER = {
    "name": "get_weather",
    "description": "Tells the weather in a city.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}},
}


def ask(model, question, **options):
    messages = [{"role": "user", "content": question}]
    while (reply := completion(model, messages, **options).choices[0].message).tool_calls:
        messages.append(reply)
        for call in reply.tool_calls:
            weather = f"It is sunny in {json.loads(call.function.arguments)['city']}."
            messages.append({"role": "tool", "tool_call_id": call.id, "content": weather})
    return reply.content


def tools(model=CLAUDE, question="What is the weather in Oslo?"):
    return ask(model, question, tools=[{"type": "function", "function": WEATHER}])


def retrieval():
    question = "When can I return a lamp?"
    found = embedding("openai/text-embedding-3-small", input=[question, *NOTES])
    wanted, *vectors = (each["embedding"] for each in found.data)
    scores = [sum(a * b for a, b in zip(wanted, each, strict=True)) for each in vectors]
    return ask(GPT, f"{question}\n{NOTES[scores.index(max(scores))]}")


def two_providers():
    return tools(GPT, ask(CLAUDE, "Plan a day in Oslo."))


print(globals()[sys.argv[1]]())
