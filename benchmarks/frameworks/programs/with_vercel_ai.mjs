// Three small programs on the Vercel AI SDK. The argument chooses one.

import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { cosineSimilarity, embed, embedMany, generateText, isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const claude = anthropic("claude-sonnet-5");
const gpt = openai("gpt-5-mini");
const notes = ["Parcels leave on Mondays.", "You can return a lamp within 30 days."];
const get_weather = tool({
  description: "Tells the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => `It is sunny in ${city}.`,
});

function tools(model = claude, prompt = "What is the weather in Oslo?") {
  return streamText({ model, prompt, tools: { get_weather }, stopWhen: isStepCount(5) }).text;
}

async function retrieval() {
  const model = openai.embedding("text-embedding-3-small");
  const question = "When can I return a lamp?";
  const { embeddings } = await embedMany({ model, values: notes });
  const { embedding } = await embed({ model, value: question });
  const scores = embeddings.map((each) => cosineSimilarity(embedding, each));
  const note = notes[scores.indexOf(Math.max(...scores))];
  return (await generateText({ model: gpt, prompt: `${question}\n${note}` })).text;
}

async function two_providers() {
  const plan = await generateText({ model: claude, prompt: "Plan a day in Oslo." });
  return tools(gpt, plan.text);
}

console.log(await { tools, retrieval, two_providers }[process.argv[2]]());
