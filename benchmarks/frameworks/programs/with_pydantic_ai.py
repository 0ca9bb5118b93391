"""Three small pydantic-ai programs. The argument chooses one."""

import sys

from pydantic_ai import Agent, Embedder

CLAUDE, GPT = "anthropic:claude-sonnet-5", "openai:gpt-5-mini"
NOTES = ["Parcels leave on Mondays.", "You can return a lamp within 30 days."]


def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"It is sunny in {city}."


def tools():
    agent = Agent(CLAUDE, instructions="Be brief.", tools=[get_weather])
    return agent.run_sync("What is the weather in Oslo?").output


def retrieval():
    embedder, question = Embedder("openai:text-embedding-3-small"), "When can I return a lamp?"
    vectors = embedder.embed_documents_sync(NOTES).embeddings
    (wanted,) = embedder.embed_query_sync(question).embeddings
    scores = [sum(a * b for a, b in zip(wanted, each, strict=True)) for each in vectors]
    return Agent(GPT).run_sync(f"{question}\n{NOTES[scores.index(max(scores))]}").output


def two_providers():
    plan = Agent(CLAUDE).run_sync("Plan a day in Oslo.").output
    return Agent(GPT, tools=[get_weather]).run_sync(plan).output


print(globals()[sys.argv[1]]())
