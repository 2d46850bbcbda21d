import { expect, test } from "vitest";
import { z } from "zod";
import { validate } from "../../src/base/validate.js";
import { gate, testGateway } from "../support/gateway.js";
import { testRuntime } from "../support/runtime.js";

const KEYS = Object.fromEntries(Array.from({ length: 100_000 }, (_, index) => [`key${index}`, 1]));
const LONG = "x".repeat(500_000);
const many = (count: number, item: unknown) => Array(count).fill(item);

test("a refusal over HTTP is short, however large the request", async () => {
  const gateway = await testGateway();
  await gateway.client.create({ name: "s" });
  const [s, model] = ["/v1/sessions/s", "perdure"];
  const cases: [string, unknown, RegExp][] = [
    ["/v1/sessions", KEYS, /"key4" and 99995 more/],
    ["/v1/sessions", { [LONG]: 1 }, /Unrecognized key/],
    ["/v1/sessions", { tools: many(200_000, 1) }, /tools: Too big/],
    ["/v1/tokens", { owner: LONG }, /owner/],
    ["/v1/pairings", { code: LONG }, /code/],
    [`${s}/messages`, { text: "x", attachments: many(100_000, {}) }, /attachments: Too big/],
    [`${s}/schedules`, { prompt: "x", at: LONG }, /time/],
    [`${s}/schedules`, { prompt: "x", every: LONG }, /xxx/],
    [`${s}/schedules`, { prompt: "x", cron: "* * * * *", timeZone: LONG }, /zone/],
    ["/v1/chat/completions", { model, messages: many(500_000, {}) }, /limits.jsonValues/],
    ["/v1/chat/completions", { model, messages: many(500_000, { role: "user", content: "" }) }, /limits.jsonValues/],
    ["/v1/chat/completions", { model, messages: many(100_000, {}) }, /messages\[0\]/],
    ["/v1/chat/completions", { model, messages: [{ role: "tool", tool_call_id: LONG, content: "" }] }, /call/],
    ["/v1/responses", { model, input: "x", ...KEYS }, /key0/],
    ["/v1/responses", { model, input: "x", previous_response_id: LONG }, /response/],
    ["/v1/conversations", { items: many(100_000, {}) }, /items\[0\]/],
  ];
  for (const [path, body, cause] of cases) {
    const { status, text, json } = await gateway.request("POST", path, { body });
    expect
      .soft([Math.floor(status / 100), json.error?.message.slice(0, 2000)], path)
      .toEqual([4, expect.stringMatching(cause)]);
    expect.soft(text.length, path).toBeLessThan(2000);
  }
});

test("the history of a long tool loop, sent whole, is within the limit on values", async () => {
  const gateway = await testGateway({ script: () => "Done." });
  const round = (id: string) => [
    {
      role: "assistant",
      content: null,
      tool_calls: [{ id, type: "function", function: { name: "f", arguments: "{}" } }],
    },
    { role: "tool", tool_call_id: id, content: "ok" },
  ];
  const rounds = Array.from({ length: 20_000 }, (_, at) => round(`c${at}`)).flat();
  const body = { model: "missing/model", messages: [{ role: "user", content: "Go" }, ...rounds] };
  // The model is looked up only after the whole body has been taken.
  expect((await gateway.request("POST", "/v1/chat/completions", { body })).json.error.code).toBe("model_not_found");
});

test("a refusal in the library is short too", async () => {
  const { sessions } = await testRuntime();
  for (const refused of [() => sessions.create(KEYS), () => sessions.get(LONG), () => sessions.unschedule(LONG)])
    await expect(refused()).rejects.toSatisfy(({ message }) => message.length < 2000);
});

test("a large value is checked only up to its first fault, and a small one in full", () => {
  let checked = 0;
  const list = z.array(z.preprocess((item) => checked++ && item, z.string()));
  expect(() => validate(list, many(500_000, 1), "list")).toThrow("Invalid list: 0:");
  expect(checked).toBe(1);
  expect(() => validate(list, [1, 2], "list")).toThrow(/0: .*; 1: /);
});

test("a full inbox takes an interrupt, which runs first", async () => {
  const { open, opened } = gate();
  const asked: string[] = [];
  const script = async ({ lastUser }: { lastUser: string }) => {
    asked.push(lastUser);
    await opened;
    return "Done.";
  };
  const runtime = await testRuntime(script, { settings: { limits: { waitingInputs: 2 } } });
  const { sessions } = runtime;
  const id = await runtime.create();
  await sessions.send(id, { text: "first" });
  await expect.poll(() => asked).toHaveLength(1);
  for (const text of ["second", "third"]) await sessions.send(id, { text });
  await expect(sessions.send(id, { text: "fourth" })).rejects.toMatchObject({ code: "limit" });
  await sessions.send(id, { text: "stop", delivery: "interrupt" });
  open();
  await sessions.wait(id);
  expect(asked.map((text) => text.split("\n").at(-1))).toEqual(["first", "stop", "second", "third"]);
});
