"""Three small LangChain and LangGraph programs. The argument chooses one."""

import sys

from langchain.agents import create_agent
from langchain.chat_models import init_chat_model
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import OpenAIEmbeddings
from langgraph.graph import START, MessagesState, StateGraph

CLAUDE, GPT = "anthropic:claude-sonnet-5", "openai:gpt-5-mini"
NOTES = ["Parcels leave on Mondays.", "You can return a lamp within 30 days."]


def get_weather(city: str) -> str:
    """Tells the weather in a city."""
    return f"It is sunny in {city}."


def tools():
    agent = create_agent(CLAUDE, tools=[get_weather], system_prompt="Be brief.")
    return agent.invoke({"messages": "What is the weather in Oslo?"})["messages"][-1].text


def retrieval():
    store = InMemoryVectorStore.from_texts(NOTES, OpenAIEmbeddings(model="text-embedding-3-small"))
    question = "When can I return a lamp?"
    (note,) = store.similarity_search(question, k=1)
    return init_chat_model(GPT).invoke(f"{question}\n{note.page_content}").text


def two_providers():
    def plan(state):
        return {"messages": [("user", init_chat_model(CLAUDE).invoke(state["messages"]).text)]}

    graph = StateGraph(MessagesState)
    graph.add_sequence([plan, ("work", create_agent(GPT, tools=[get_weather]))])
    graph.add_edge(START, "plan")
    return graph.compile().invoke({"messages": "Plan a day in Oslo."})["messages"][-1].text


print(globals()[sys.argv[1]]())
