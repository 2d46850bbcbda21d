import { expect, test, vi } from "vitest";
import { PerdureError } from "../../src/base/errors.js";
import { deferred } from "../support/mortal-host.js";
import { call, obedient, stopped, testRuntime, tool } from "../support/runtime.js";
import { scriptedModel } from "../support/scripted-model.js";

/** Only the header, which is all that anyone reads to learn an image's size. */
function png(width: number, height: number) {
  const bytes = Buffer.from("89504e470d0a1a0a0000000d4948445200000000000000000806000000", "hex");
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return { mediaType: "image/png", data: bytes.toString("base64") };
}

test("after a crash during call 2 of 3, the first keeps its result, the second is interrupted and the third runs", async () => {
  const ran: unknown[] = [];
  const reached = deferred();
  const step = tool("step", ({ n }, { signal }) => {
    ran.push(n);
    if (n !== 2) return `result ${n}`;
    reached.resolve();
    return stopped(signal);
  });
  const runtime = await testRuntime(obedient, { tools: [step] });
  const session = await runtime.create();
  await runtime.sessions.send(session, { text: 'step {"n":1}\nstep {"n":2}\nstep {"n":3}' });
  await reached.promise;
  await runtime.crash();

  const { text } = await runtime.sessions.wait(session);
  expect(text).toMatch(/^result 1\n.*outcome is unknown.*\nresult 3$/s);
  expect(ran).toEqual([1, 2, 3]);
  expect((await runtime.calls(session)).map(({ status }) => status)).toEqual(["ok", "interrupted", "ok"]);
  await runtime.sessions.compact(session);
  expect((await runtime.ask(session, "More")).text).toBe("You said: More");
});

test("a step that kills the process every time is given up, and the session goes on", async () => {
  let reached = deferred();
  const fatal = tool("fatal", (_, { signal }) => Promise.all([reached.resolve(), stopped(signal)]), {
    afterCrash: "rerun",
  });
  const runtime = await testRuntime(obedient, { tools: [fatal], serve: true, settings: { limits: { recoveries: 2 } } });
  const session = await runtime.create();
  await runtime.sessions.send(session, { text: "fatal {}" });
  for (let death = 0; death < 3; death++) {
    await reached.promise;
    reached = deferred();
    await runtime.crash();
  }
  expect(await runtime.sessions.wait(session)).toMatchObject({
    status: "failed",
    error: expect.stringContaining("died 3 times"),
  });
  expect((await runtime.ask(session, "Hello")).status).toBe("idle");
});

test("reasoning that was cut off before its signature is never sent back", async () => {
  const runtime = await testRuntime(({ index }) =>
    index === 0 ? { reasoning: "half a thought", cut: true } : { reasoning: "a whole thought", text: "Done." },
  );
  const session = await runtime.create();
  await runtime.ask(session, "One");
  await runtime.ask(session, "Two");
  const sent = JSON.stringify(runtime.model.requests.map(({ prompt }) => prompt));
  expect([sent.includes("half a thought"), sent.includes("a whole thought")]).toEqual([false, true]);
});

test("a rejected signature costs one retry, and another model never sees it", async () => {
  const other = scriptedModel(() => "From the other.", { modelId: "other" });
  const refusal = { error: { status: 400, message: "Invalid `signature` in `thinking` block" } };
  const runtime = await testRuntime(
    ({ prompt }) =>
      JSON.stringify(prompt).includes("old thought")
        ? refusal
        : { reasoning: runtime.model.requests.length === 1 ? "old thought" : "new thought", text: "Fine." },
    { otherModels: [other] },
  );
  const session = await runtime.create();
  await runtime.ask(session, "One");
  expect((await runtime.ask(session, "Two")).text).toBe("Fine.");
  expect(runtime.model.requests).toHaveLength(3);
  await runtime.sessions.update(session, { model: "custom/scripted/other" });
  expect((await runtime.ask(session, "Three")).text).toBe("From the other.");
  expect(JSON.stringify(other.requests[0]!.prompt)).not.toContain("thought");
});

test("an oversized image, a damaged one and 120 over time all leave the next turns working", async () => {
  const runtime = await testRuntime(() => "Seen.");
  const session = await runtime.create({ tools: [] });
  const batches = [[png(10_000, 800)], [{ mediaType: "image/png", data: "AAAA" }]];
  for (let batch = 0; batch < 12; batch++)
    batches.push(Array.from({ length: 10 }, (_, at) => png(3000, 100 + batch * 10 + at)));
  for (const attachments of batches) {
    const { seq } = await runtime.sessions.send(session, { text: "Look", attachments });
    expect(await runtime.sessions.wait(session, { input: seq })).toMatchObject({ status: "idle", text: "Seen." });
  }
  expect(runtime.model.requests[0]!.messages[0]!.text).toContain("too large");
  expect(runtime.model.requests.at(-1)!.messages.at(-1)!.images).toBe(10);
});

test("an image that the provider refuses is set aside", async () => {
  const refusal = { error: { status: 400, message: "Could not process image" } };
  const runtime = await testRuntime(({ messages }) => (messages.some(({ images }) => images) ? refusal : "No image."));
  const session = await runtime.create();
  await runtime.sessions.send(session, { text: "Look", attachments: [png(5, 5)] });
  expect((await runtime.sessions.wait(session)).text).toBe("No image.");
});

test("unknown tools, bad arguments and thrown errors become error results", async () => {
  const calls = [
    { name: "nope" },
    { name: "read", args: { path: 1 } },
    { name: "read", raw: '{"path": "cut' },
    { name: "throws" },
  ];
  const throws = tool("throws", () => Promise.reject(new Error("It broke.")));
  const runtime = await testRuntime(({ results }) => (results.length > 0 ? "Sorry." : { calls }), { tools: [throws] });
  const session = await runtime.create();
  await runtime.ask(session, "Go");
  expect((await runtime.calls(session)).map(({ status, output }) => `${status}: ${output}`)).toEqual([
    expect.stringMatching(/^error: There is no tool named nope/),
    expect.stringMatching(/^error: Invalid arguments for read.*path/),
    expect.stringMatching(/^error: The arguments were no JSON object/),
    "error: It broke.",
  ]);
});

test("read-only calls of one reply run side by side", async () => {
  const both = deferred();
  let begun = 0;
  const look = tool("look", () => (++begun === 2 ? both.resolve() : both.promise), { readOnly: true });
  const runtime = await testRuntime(obedient, { tools: [look] });
  expect((await runtime.ask(await runtime.create(), "look {}\nlook {}")).outcome).toBe("completed");
});

test("the request prefix is the same after a restart, and a changed convention is appended to it", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  await runtime.use(session, "write", { path: "AGENTS.md", content: "Use tabs." });
  await runtime.restart();
  await runtime.ask(session, "Two");
  await runtime.crash();
  await runtime.ask(session, "Three");
  const prompts = runtime.model.requests.map(({ prompt }) => JSON.stringify(prompt).slice(0, -1));
  for (const [at, prompt] of prompts.slice(1).entries()) expect(prompt.slice(0, prompts[at]!.length)).toBe(prompts[at]);
  expect(prompts.at(-1)).toContain("Use tabs.");
  expect(prompts.at(-1)).toMatch(/at=\\"\w+day \d{4}-/);
});

test("a model that hangs or returns 429 is retried, and one that keeps failing fails only its own run", async () => {
  const runtime = await testRuntime(
    ({ index, lastUser }) => {
      if (lastUser === "Doomed") return { error: { status: 500, message: "Down", retryAfter: 0 } };
      return [{ hang: true }, { error: { status: 429, retryAfter: 0 } }][index] ?? "Here.";
    },
    { settings: { stallMs: 300, limits: { modelRetries: 3 } } },
  );
  const session = await runtime.create();
  expect((await runtime.ask(session, "One")).text).toBe("Here.");
  const [doomed, next] = await Promise.all([runtime.ask(session, "Doomed"), runtime.ask(session, "Next")]);
  expect(doomed).toMatchObject({ outcome: "failed", error: expect.stringMatching(/Down.*4 tries/) });
  expect(next).toMatchObject({ status: "idle", text: "Here." });
});

test("a 50 MB result is stored once, out of line, and a wake does not need it", async () => {
  const output = `start ${"0123456789 ".repeat(4_500_000)}end`;
  const runtime = await testRuntime(({ results }) => (results.length > 0 ? "Read." : call("huge")), {
    tools: [tool("huge", () => output)],
  });
  const session = await runtime.create({ tools: ["huge"] });
  await runtime.ask(session, "One");
  await runtime.ask(session, "Two");
  const [first] = await runtime.calls(session);
  expect(first).toMatchObject({ truncated: true, output: expect.stringMatching(/^start .*left out.*end$/s) });
  expect((await runtime.sessions.content(session, first!.seq!)).bytes.length).toBe(output.length);
  const blobs = [];
  for await (const { id } of runtime.host.blobs.list()) blobs.push(id);
  expect(blobs).toHaveLength(1);
  await runtime.host.blobs.remove(blobs[0]!);
  await runtime.restart();
  await runtime.sessions.update(session, { tools: [] });
  expect((await runtime.ask(session, "Three")).outcome).toBe("completed");
});

test("a session that needs another program's tools is left to that program", async () => {
  const runtime = await testRuntime();
  const session = await runtime.create();
  await runtime.store.append(session, [{ type: "configured", tools: ["elsewhere"] }]);
  await expect(runtime.ask(session, "Hello")).rejects.toThrow(/stored.*elsewhere/);
  expect(await runtime.sessions.get(session)).toMatchObject({
    status: "running",
    awake: false,
    error: expect.stringContaining("elsewhere"),
  });
  await runtime.sessions.update(session, { tools: [] });
  expect((await runtime.sessions.wait(session)).text).toBe("You said: Hello");
});

test("a reply that a full disk refused is stored later, without asking the model again", async () => {
  const runtime = await testRuntime(({ lastUser }) => {
    vi.spyOn(runtime.store, "append").mockRejectedValueOnce(new PerdureError("disk_full", "The disk is full."));
    return lastUser;
  });
  const session = await runtime.create();
  await expect(runtime.ask(session, "Once")).rejects.toMatchObject({ code: "disk_full" });
  await expect
    .poll(async () => (await runtime.messages(session)).at(-1))
    .toMatchObject({ role: "assistant", text: "Once" });
  expect(runtime.model.requests).toHaveLength(1);
});
