"""An agent whose retrieval goes wrong: blaming that, and holding both arms to the same past."""

from itertools import count

from tests.support.agents import SHOP, agent
from tests.support.provider import says, tool_results
from tests.support.server import json_answer

# The query of one embedding in five, starting with the first, lands on the wrong passage.
SEARCH = (
    SHOP[: SHOP.index("def use(")]
    .replace("def chat(messages):", "def chat(messages, route='chat/completions', **asked):")
    .replace('json.dumps({"model"', 'json.dumps(asked or {"model"')
    .replace("/{path}/chat/completions", "/{path}/{route}")
    .replace(
        'json.loads(answer)["choices"]',
        'json.loads(answer) if asked else json.loads(answer)["choices"]',
    )
    + """
def search():
    found = chat([], "embeddings", model="e", input=os.environ.get("PREFIX", "") + "returns")
    return ["Returns within 30 days.", "Archived: no returns."][found["data"][0]["embedding"][0]]

messages = [{"role": "user", "content": "Go."}]
"""
)
IN_A_TOOL = """
said = chat(messages)
passage, call = search(), said["tool_calls"][0]
messages += [said, {"role": "tool", "tool_call_id": call["id"], "content": passage}]
if os.environ.get("PASTE"):
    messages.append({"role": "user", "content": passage})
print(chat(messages)["content"])
"""
PASTED = "print(chat([{'role': 'system', 'content': search()}, *messages])['content'])"


def retrieving(project, code):
    embedded = count()

    def answer(got):
        if got.path.endswith("/embeddings"):
            data = [{"index": 0, "embedding": [int(next(embedded) % 5 == 0)]}]
            return json_answer({"data": data, "usage": {"prompt_tokens": 1}})
        if not (got.system or tool_results(got)):
            return says(got, "", "policy")
        passage = got.system or got.body["messages"][-1]["content"]
        return says(got, f"{'bad' if 'Archived' in passage else 'good'} {got.number}")

    project.server.answer = answer
    keys = "concurrency = 1\nbudget_usd = 50\nmin_effect = 0.6\nalpha = 0.2\nbeta = 0.3"
    agent(project, SEARCH + code, keys, "embedding_price = 1", client=False)
    scenario = project.root / "s.toml"
    scenario.write_text(scenario.read_text().replace(' "$WORKBENCH', ' -S "$WORKBENCH'))
    project.write("notebook.toml", "")
    assert project.json("measure", "s.toml", "--runs", 1).counts() == [0, 1, 0, 0]


def placebo(project, file, variable):
    """Compares the file's program with the same one, run with a variable that cures nothing."""
    text = (project.root / "s.toml").read_text()
    command = next(x for x in text.splitlines() if x.startswith("command"))
    changed = command.replace("= '", f"= '{variable}=x ")
    project.write("placebo.toml", f'extends = "{file}"\n[proposed]\n{changed}')
    ran = project.json("compare", "placebo.toml", "--yes")
    assert ran.json["cases"][0]["verdict"] == "unclear"
    return ran, " ".join(each["text"] for each in ran.json["doubts"] if each["voids"])


def test_blame_names_the_result_of_a_tool_that_embeds_and_no_placebo_beats_it(project):
    retrieving(project, IN_A_TOOL)
    (piece,) = project.json("blame", "--run", "R1", "--add", "--yes").json["pieces"]
    assert (piece["step"], piece["tool"], piece["text"]) == (1, "policy", "Archived: no returns.")
    (found,) = project.json("notebook").json["hypotheses"]

    ran, why = placebo(project, found["scenario"], "PREFIX")
    assert ran.counts("baseline")[0] == ran.counts("proposed")[0] == 0
    assert "Lower its `live_from` to 1" in why

    ran, why = placebo(project, found["scenario"], "PASTE")
    assert ran.counts("proposed")[0] > ran.counts("baseline")[0]
    assert "only one arm was held to what `policy` returned after step 1" in why


def test_blame_names_a_retrieval_that_is_pasted_in_and_another_query_gives_no_signal(project):
    retrieving(project, PASTED)
    blamed = project.json("blame", "--run", "R1", "--add", "--yes").json
    assert [(x["part"], x["step"], x["text"]) for x in blamed["pieces"]] == [
        ("retrieval", 0, "returns")
    ]
    assert "the retrieval before step 1 of R1 makes `c` fail" in blamed["summary"]
    (found,) = project.json("notebook").json["hypotheses"]

    ran, why = placebo(project, found["scenario"], "PREFIX")
    assert ran.counts("proposed")[:2] == [0, 0] and ran.counts("baseline")[1] > 0
    assert "the text that the recording embedded before step 1" in why
