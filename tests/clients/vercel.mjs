// Runs one case with the Vercel AI SDK, and prints what came of it as JSON.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, Output, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, api, name, prompt, again] = process.argv.slice(1);
const model = {
  default: () => createOpenAI({ baseURL })("any"),
  chat: () => createOpenAI({ baseURL }).chat("any"),
  anthropic: () => createAnthropic({ baseURL })("any"),
}[api]();
const user = (content) => ({ role: "user", content });

const cases = {
  async structured(run) {
    const schema = z.object({ name: z.string(), age: z.number() });
    return (await run({ prompt, output: Output.object({ schema }) })).output;
  },
  async turns(run) {
    const { messages } = await (await run({ prompt })).response;
    return (await run({ messages: [user(prompt), ...messages, user(again)] })).text;
  },
  async tools(run) {
    const called = [];
    const define = (description, key, result) =>
      tool({
        description,
        inputSchema: z.object({ [key]: z.string() }),
        execute: (input) => (called.push(input[key]), result),
      });
    const tools = {
      find_city: define("Finds the city where a person lives.", "person", "Oslo"),
      get_temperature: define("Gets the temperature in a city.", "city", "17 degrees"),
    };
    return [await (await run({ prompt, tools, stopWhen: stepCountIs(4) })).text, called];
  },
};

const whole = (settings) => generateText({ model, ...settings });
const streamed = async (settings) => {
  const result = streamText({ model, ...settings });
  for await (const part of result.fullStream) if (part.type === "error") throw part.error;
  return result;
};
globalThis.AI_SDK_LOG_WARNINGS = false;
console.log(JSON.stringify([await cases[name](whole), await cases[name](streamed)]));
