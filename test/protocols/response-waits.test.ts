import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Response, ResponseInputItem } from "openai/resources/responses/responses";
import { expect, test } from "vitest";
import { MASK } from "../../src/session/format/mask.js";
import { call, inTurn, read, scriptedCli } from "../cli/support.js";
import type { Script } from "../support/scripted-model.js";
import { openAi, openAiGateway, WEATHER } from "./support.js";

const model = "perdure";
const tools = [{ type: "function" as const, ...WEATHER, strict: false }];
const weatherIn = (city: string) => ({ name: "weather", args: { city } });

const forecaster: Script = ({ results, messages }) =>
  messages.some(({ calls }) => calls)
    ? `It is ${results.join(" and ") || messages.at(-1)!.text}`
    : { calls: [weatherIn("Oslo"), weatherIn("Lima")] };

function outputs({ output }: Pick<Response, "output">, ...texts: string[]): ResponseInputItem[] {
  const calls = output.filter((item) => item.type === "function_call");
  return texts.map((text, at) => ({ type: "function_call_output", call_id: calls[at]!.call_id, output: text }));
}

test("a caller's tool suspends the run until every output is there, and other outputs fork it", async () => {
  const { openai, sessions, ...seen } = await openAiGateway({ script: forecaster });
  const first = await openai.responses.stream({ model, input: "Weather?", tools }).finalResponse();
  expect(first.output).toMatchObject([{ arguments: '{"city":"Oslo"}' }, { arguments: '{"city":"Lima"}' }]);
  expect(await sessions()).toMatchObject([{ status: "waiting" }]);
  const answer = (...texts: string[]) =>
    openai.responses.create({ model, tools, previous_response_id: first.id, input: outputs(first, ...texts) });
  await expect(answer("cold")).rejects.toThrow("needs a function_call_output");
  expect((await answer("cold", "warm")).output_text).toBe("It is cold and warm");
  expect(await sessions()).toMatchObject([{ status: "idle" }]);
  await answer("wet", "dry");
  expect(seen.model.requests.at(-1)!.lastUser).toMatch(/Oslo.*wet.*Lima.*dry/s);
  expect(JSON.stringify(seen.model.requests.at(-1)!.messages)).not.toContain("cold");
  expect(await sessions()).toHaveLength(2);
});

test("a client that resends its whole input reaches the waiting run, with a message after the outputs", async () => {
  const { openai, sessions, ...seen } = await openAiGateway({ script: forecaster });
  const input: ResponseInputItem[] = [{ role: "user", content: "Weather?" }];
  const first = await openai.responses.create({ model, input, tools });
  input.push(...(first.output as ResponseInputItem[]), ...outputs(first, "cold", "warm"));
  input.push({ role: "user", content: "In one word." });
  expect((await openai.responses.create({ model, input, tools })).output_text).toBe("It is cold and warm");
  expect(seen.model.requests.map(({ lastUser }) => lastUser)).toEqual(["Weather?", "In one word."]);
  expect(await sessions()).toHaveLength(1);
});

test("the agent's calls and the caller's share a reply, and a cancel ends the wait", async () => {
  const calls = [weatherIn("Oslo"), { name: "shell", args: { command: "echo ran" } }];
  const { openai, sessions } = await openAiGateway({ script: inTurn({ calls }) });
  const { id, output } = await openai.responses.create({ model, input: "Go", tools });
  expect(output.map(({ type }) => type).sort()).toEqual(["function_call", "mcp_call"]);
  await openai.responses.cancel(id);
  expect(await sessions()).toMatchObject([{ status: "idle" }]);
});

test("a caller's tool that is named like one of the agent's is the caller's", async () => {
  const { openai } = await openAiGateway({ script: inTurn(call("shell", { command: "echo ran" }), "Done.") });
  const { output } = await openai.responses.create({ model, input: "Go", tools: [{ ...tools[0]!, name: "shell" }] });
  expect(output).toMatchObject([{ type: "function_call", name: "shell" }]);
});

test("a queued call of a tool that the caller has dropped does not go to the agent's tool of that name", async () => {
  const calls = [
    { name: "write", args: { path: "a", content: "x" } },
    { name: "shell", args: { command: "echo ran" } },
  ];
  const { openai } = await openAiGateway({ script: inTurn({ calls }, "Done."), settings: { approve: "ask" } });
  const first = await openai.responses.create({ model, input: "Go", tools: [{ ...tools[0]!, name: "shell" }] });
  expect(first.output).toMatchObject([{ type: "mcp_approval_request", name: "write" }]);
  const input = [{ type: "mcp_approval_response" as const, approval_request_id: first.output[0]!.id!, approve: true }];
  const { output } = await openai.responses.create({ model, previous_response_id: first.id, input });
  expect(output.at(-1)).toMatchObject({ type: "function_call", name: "shell" });
});

test("a call that holds a mask is not handed to the caller", async () => {
  const { openai, ...seen } = await openAiGateway({ script: inTurn({ calls: [weatherIn(MASK)] }, "Done.") });
  const { output } = await openai.responses.create({ model, input: "Go", tools });
  expect(output.map(({ type }) => type)).not.toContain("function_call");
  expect(seen.model.requests.at(-1)!.results).toEqual([expect.stringContaining("stands for a secret")]);
});

test("an approval is an mcp_approval_request, and a question is a message that the next input answers", async () => {
  const write = (path: string) => call("write", { path, content: "x" });
  const { openai, sessions, ...seen } = await openAiGateway({
    settings: { approve: "ask" },
    script: inTurn(write("yes"), write("no"), call("ask", { question: "Which?", options: ["A", "B"] }), "Done."),
  });
  const settle = ({ id, output }: Response, approve: boolean) => {
    expect(output.at(-1)).toMatchObject({ type: "mcp_approval_request", name: "write" });
    const input = [{ type: "mcp_approval_response" as const, approval_request_id: output.at(-1)!.id!, approve }];
    return openai.responses.create({ model, previous_response_id: id, input });
  };
  const asked = await settle(await settle(await openai.responses.create({ model, input: "Go" }), true), false);
  expect(asked.output_text).toBe("Which?\n- A\n- B");
  const { workspace } = (await sessions())[0]!;
  expect(["yes", "no"].filter((name) => existsSync(join(workspace, name)))).toEqual(["yes"]);
  const done = await openai.responses.create({ model, previous_response_id: asked.id, input: "B" });
  expect([done.output_text, seen.model.requests.at(-1)!.results]).toEqual(["Done.", [expect.stringContaining("B")]]);
});

test("a conversation goes on after kill -9, both while it waits for the caller and in mid-reply", async () => {
  const cli = await scriptedCli((request) => (request.index === 1 ? { text: "It", hang: true } : forecaster(request)));
  let gateway = await cli.serve();
  const responses = () => openAi(gateway.url, read(cli.home, "token").trim()).responses;
  const first = await responses().create({ model, input: "Weather?", tools });
  await gateway.kill("SIGKILL");

  gateway = await cli.serve();
  const input = outputs(first, "cold", "warm");
  const { id } = await responses().create({ model, tools, previous_response_id: first.id, input, background: true });
  await expect.poll(() => cli.provider.requests.length).toBe(2);
  await gateway.kill("SIGKILL");

  gateway = await cli.serve();
  await expect
    .poll(() => responses().retrieve(id))
    .toMatchObject({ status: "completed", output_text: "It is cold and warm" });
  expect((await responses().create({ model, input: "Again", previous_response_id: id })).output_text).toContain(
    "Again",
  );
  expect((await cli.json(["list", "--all"])).sessions).toMatchObject([{ title: "Weather?" }]);
});
