import { expect, test } from "vitest";
import { gate } from "../support/gateway.js";
import type { Script } from "../support/scripted-model.js";
import { all, IMAGE_URL, openAi, openAiGateway } from "./support.js";

const model = "perdure";

/** Answers with everything that people have said, which shows what the context holds. */
const recite: Script = ({ messages }) =>
  messages
    .flatMap(({ role, text }) => (role === "user" && !text.startsWith("<") ? text.split("\n")[0]! : []))
    .join(" ");

test("a chain of responses is one listed session, and going on from an older one forks", async () => {
  const { openai, sessions } = await openAiGateway({ script: recite });
  const first = await openai.responses.create({ model, input: "one", metadata: { ticket: "7" } });
  expect(first).toMatchObject({ status: "completed", output_text: "one", metadata: { ticket: "7" } });
  expect(first.usage!.total_tokens).toBeGreaterThan(first.usage!.input_tokens);
  const second = await openai.responses.create({ model, input: "two", previous_response_id: first.id });
  expect(second.output_text).toBe("one two");
  const [session, ...others] = await sessions();
  expect([session!.title, others]).toEqual(["one", []]);

  const branch = await openai.responses.create({ model, input: "deux", previous_response_id: first.id });
  expect(branch.output_text).toBe("one deux");
  expect((await sessions())[0]!.parent!.id).toBe(session!.id);
  const next = async (from: string) =>
    (await openai.responses.create({ model, input: "end", previous_response_id: from })).output_text;
  expect([await next(second.id), await next(branch.id)]).toEqual(["one two end", "one deux end"]);
  expect(await sessions()).toHaveLength(2);
  for (const response of [first, second, branch])
    expect(await openai.responses.retrieve(response.id)).toEqual(response);
});

test("requests that race from one response each get a branch of their own", async () => {
  const { openai } = await openAiGateway({ script: recite });
  const { id } = await openai.responses.create({ model, input: "root" });
  const ask = (input: string) => openai.responses.create({ model, input, previous_response_id: id });
  const answers = await Promise.all(["a", "b", "c"].map(ask));
  expect(answers.map((answer) => answer.output_text)).toEqual(["root a", "root b", "root c"]);
});

test("requests that race count once each against their owner's limit", async () => {
  const { gateway } = await openAiGateway();
  const openai = openAi(gateway.url, (await gateway.owner("bob", { messagesPerMinute: 4 })).token);
  const { id } = await openai.responses.create({ model, input: "root" });
  const ask = (input: string) => openai.responses.create({ model, input, previous_response_id: id });
  const answers = await Promise.all(["a", "b", "c"].map(ask));
  expect(answers.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
});

test("a request that is refused in a conversation stores nothing, not even its instructions", async () => {
  const { openai, sessions, ...seen } = await openAiGateway({ script: () => ({ hang: true }) });
  const { id: conversation } = await openai.conversations.create({});
  await openai.responses.create({ model, input: "one", conversation, background: true });
  await expect.poll(() => seen.model.requests.length).toBe(1);
  const [before] = await sessions();
  const input = [
    { role: "assistant" as const, content: "earlier" },
    { role: "user" as const, content: "two" },
  ];
  const refused = openai.responses.create({ model, input, conversation, instructions: "Shout." });
  await expect(refused).rejects.toMatchObject({ status: 409 });
  expect((await sessions())[0]!.head).toBe(before!.head);
});

test("a record that an older log marks as withdrawn is no successor", async () => {
  const { openai, sessions, gateway } = await openAiGateway({ script: recite });
  const { id } = await openai.responses.create({ model, input: "one" });
  const session = (await sessions())[0]!.id;
  const [first] = await gateway.host.entries(session, { types: ["annotated"] });
  if (first?.type !== "annotated") throw new Error("The response has no record.");
  const data = { ...first.data, previous: id };
  await gateway.host.record(session, [{ type: "annotated", topic: "openai.response", data }]);
  const [, second] = await gateway.host.entries(session, { types: ["annotated"] });
  await gateway.host.record(session, [{ type: "annotated", topic: "openai.withdrawn", data: { marker: second!.seq } }]);
  const next = await openai.responses.create({ model, input: "two", previous_response_id: id });
  expect([next.output_text, (await sessions()).length]).toEqual(["one two", 1]);
});

test("requests that race from one response each keep their own instructions and tools", async () => {
  const { openai } = await openAiGateway({
    script: (request) =>
      [...new Set(JSON.stringify([request.prompt, request.tools]).match(/only_\w+/g))].join(" ") || "none",
  });
  const { id } = await openai.responses.create({ model, input: "root" });
  const names = ["a", "b", "c", "d"];
  const answers = await Promise.all(
    names.map((name) =>
      openai.responses.create({
        model,
        input: "go",
        previous_response_id: id,
        instructions: `only_${name}`,
        tools: [{ type: "function", name: `only_${name}_tool`, parameters: null, strict: false }],
      }),
    ),
  );
  expect(answers.map((answer) => answer.output_text)).toEqual(names.map((name) => `only_${name} only_${name}_tool`));
});

test("a stream shows text and the agent's own calls, and ends with what can be retrieved", async () => {
  const { openai, ...seen } = await openAiGateway({
    script: ({ results }) =>
      results.length > 0
        ? "It said 42."
        : { text: "Checking.", calls: [{ name: "shell", args: { command: "echo 42" } }] },
  });
  const content = [
    { type: "input_text" as const, text: "Go" },
    { type: "input_image" as const, image_url: IMAGE_URL, detail: "auto" as const },
  ];
  const stream = openai.responses.stream({ model, input: [{ role: "user", content }] });
  const events = await all(stream);
  const response = await stream.finalResponse();
  expect(events.map((event) => event.sequence_number)).toEqual(events.map((_, at) => at));
  const deltas = events.flatMap((event) => (event.type === "response.output_text.delta" ? event.delta : []));
  expect(deltas.join("")).toBe("Checking.It said 42.");
  expect(response.output).toMatchObject([
    { type: "message" },
    { type: "mcp_call", name: "shell", output: expect.stringContaining("42") },
    { type: "message", content: [{ text: "It said 42." }] },
  ]);
  expect(response).toMatchObject(await openai.responses.retrieve(response.id));
  expect(seen.model.requests[0]!.messages.at(-1)!.images).toBe(1);
});

test("a reply that breaks off is closed as incomplete in the stream, and left out of the response", async () => {
  const shown = gate();
  const { openai } = await openAiGateway({
    script: ({ index }) => (index === 0 ? { text: ["Hal", shown.opened], cut: true } : "Whole"),
  });
  const stream = openai.responses.stream({ model, input: "Go" }).on("response.output_text.delta", shown.open);
  const done = (await all(stream)).flatMap((event) => (event.type === "response.output_item.done" ? event.item : []));
  expect(done).toMatchObject([{ status: "incomplete" }, { status: "completed" }]);
  expect((await stream.finalResponse()).output).toMatchObject([{ content: [{ text: "Whole" }] }]);
});

test("instructions hold for one response, behind the configured ones", async () => {
  const { openai, ...seen } = await openAiGateway({ settings: { instructions: "Be brief." } });
  const { id } = await openai.responses.create({ model, input: "one", instructions: "Speak French." });
  expect(seen.model.requests[0]!.system).toContain("Be brief.\n\nSpeak French.");
  await openai.responses.create({ model, input: "two", previous_response_id: id });
  const { system, messages } = seen.model.requests[1]!;
  const told = [system, ...messages.map(({ text }) => text)].join("\n");
  expect(told.slice(told.lastIndexOf("Be brief."))).toMatch(/^Be brief\.(?!.*French)/s);
});

test("a conversation is created with items, gone on with, and deleted with its session", async () => {
  const { openai, sessions } = await openAiGateway({ script: recite });
  const items = [
    { role: "user" as const, content: "zero" },
    { role: "assistant" as const, content: "Noted." },
  ];
  const created = await openai.conversations.create({ items, metadata: { topic: "numbers" } });
  const conversation = created.id;
  expect(await openai.conversations.retrieve(conversation)).toEqual({ ...created, metadata: { topic: "numbers" } });
  await openai.responses.create({ model, input: "one", conversation });
  const last = await openai.responses.create({ model, input: "two", conversation });
  expect(last).toMatchObject({ output_text: "zero one two", conversation: { id: conversation } });
  expect(await openai.conversations.delete(conversation)).toMatchObject({ deleted: true });
  expect(await sessions()).toEqual([]);
  await expect(openai.responses.retrieve(last.id)).rejects.toMatchObject({ status: 404 });
  await expect(openai.responses.create({ model, input: "x", conversation })).rejects.toMatchObject({ status: 404 });
});

test("store: false keeps nothing and offers no server tool, streamed or not", async () => {
  const { openai, sessions, ...seen } = await openAiGateway({ script: recite });
  const request = { model, input: "one", store: false, temperature: 0.2 };
  const response = await openai.responses.create(request);
  expect(response.output_text).toBe("one");
  expect((await openai.responses.stream(request).finalResponse()).output).toMatchObject([
    { content: [{ text: "one" }] },
  ]);
  await expect(openai.responses.retrieve(response.id)).rejects.toMatchObject({ status: 404 });
  expect([await sessions(), seen.model.requests[0]!.tools]).toEqual([[], []]);
});

test("a background response is cancelled, and the chain goes on from it", async () => {
  const { openai, ...seen } = await openAiGateway({ script: ({ index }) => (index === 0 ? { hang: true } : "Back.") });
  const { id, status } = await openai.responses.create({ model, input: "one", background: true });
  expect(status).toBe("in_progress");
  await expect.poll(() => seen.model.requests.length).toBe(1);
  expect((await openai.responses.cancel(id)).status).toBe("cancelled");
  expect((await openai.responses.create({ model, input: "two", previous_response_id: id })).output_text).toBe("Back.");
  expect((await openai.responses.cancel(id)).status).toBe("cancelled");
});

test("a failed run is an error that clients don't resend, or a failed response in a stream", async () => {
  const { openai, sessions } = await openAiGateway({ script: () => ({ error: { status: 401, message: "bad key" } }) });
  const failing = openai.responses.create({ model, input: "one" }, { maxRetries: 2 });
  await expect(failing).rejects.toMatchObject({ status: 502, message: expect.stringContaining("bad key") });
  expect(await sessions()).toHaveLength(1);
  const events = await all(await openai.responses.create({ model, input: "one", stream: true }));
  expect(events.at(-1)).toMatchObject({ type: "response.failed", response: { error: { code: "server_error" } } });
});

test("a refused request names its parameter, and leaves no session", async () => {
  const { openai, sessions } = await openAiGateway();
  const refusals: [object, object][] = [
    [{ temperature: 0.2 }, { status: 400, code: "unsupported_parameter", param: "temperature" }],
    [{ text: { format: { type: "json_object" } } }, { param: "text.format" }],
    [{ reasoning: { effort: "high" } }, { param: "reasoning" }],
    [{ tools: [{ type: "web_search" }] }, { param: "tools[0].type" }],
    [{ prompt: { id: "p" } }, { param: "prompt" }],
    [{ store: false, background: true }, { param: "background" }],
    [{ previous_response_id: "a", conversation: "b" }, { param: "conversation" }],
    [{ previous_response_id: "resp_unknown" }, { status: 404 }],
    [{ input: [] }, { param: "input" }],
    [{ input: " " }, { status: 400 }],
    [{ input: [{ type: "function_call_output", call_id: "a", output: "?" }] }, { param: "input" }],
  ];
  for (const [change, error] of refusals) {
    const asking = openai.responses.create({ model, input: "one", ...change });
    await expect(asking, JSON.stringify(change)).rejects.toMatchObject(error);
  }
  expect(await sessions()).toEqual([]);
});

test("a response shows an outage, joins a reply that was cut off, and gives the reason for no answer", async () => {
  const replies = [
    { error: { status: 529, message: "Overloaded", retryAfter: 1 } },
    { text: "Hal", finish: "length" as const },
    "f",
    { text: "I will", finish: "content_filter" as const },
  ];
  const { openai } = await openAiGateway({ script: ({ index }) => replies[index] ?? "" });
  const stream = openai.responses.stream({ model, input: "Go" });
  const states = (await all(stream)).flatMap((event) => (event.type === "response.in_progress" ? event.response : []));
  expect(states).toMatchObject([{}, { outage: { cause: expect.stringContaining("Overloaded") } }]);
  const whole = await openai.responses.retrieve(states[0]!.id);
  expect([whole.status, whole.output_text, "outage" in whole]).toEqual(["completed", "Half", false]);
  expect(await openai.responses.create({ model, input: "Go" })).toMatchObject({
    status: "incomplete",
    incomplete_details: { reason: "content_filter" },
    output_text: expect.stringContaining("refused"),
  });
  await expect(openai.responses.create({ model, input: "Go" })).rejects.toThrow("empty reply");
});
