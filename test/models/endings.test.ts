import { describe, expect, test } from "vitest";
import { FAMILY_MODELS } from "../support/aimock.js";
import { movableClock, type OddReply, type OddScript, OVERLOADED, oddRuntime } from "../support/odd-replies.js";
import { tool } from "../support/runtime.js";
import { sizeFrom } from "../support/sizes.js";

const call = (id: number, name = "act") => ({ id: `call_${id}`, name, args: { what: "it" } });
const usage = { input: 1000, output: 10 };

/** A session whose `act` tool works, and whose `broken` tool never does. */
async function open(model: string, script: OddScript) {
  const ran: string[] = [];
  const act = tool("act", () => `result number ${ran.push("act")}`);
  const broken = tool("broken", () => {
    ran.push("broken");
    throw new Error("No such file");
  });
  const skipWaits = movableClock();
  const { runtime, requests, faults } = await oddRuntime(script, { tools: [act, broken] });
  const id = await runtime.create({ model, tools: ["act", "broken"] });
  async function ask(text = "Hello") {
    const stop = skipWaits(runtime.sessions, id);
    const result = await runtime.ask(id, text).finally(stop);
    expect(faults).toEqual([]);
    return result;
  }
  return { ask, ran, requests, runtime, id };
}

const failure = (error: RegExp) => ({ outcome: "failed", status: "failed", error: expect.stringMatching(error) });

describe.each(FAMILY_MODELS)("%s", (model) => {
  test("empty and reasoning-only replies are asked for again, billed, and then fail with the reason", async () => {
    const replies: OddReply[] = [{}, { thought: "Hm." }, { text: "42" }];
    const { ask, requests, runtime, id } = await open(model, (_, at) => ({ ...replies[at], usage }));
    expect(await ask()).toMatchObject({ outcome: "completed", text: "42" });
    expect(requests[1]!.raw).toContain("held no answer");
    expect(await ask()).toMatchObject({ ...failure(/empty reply.*4 tries/), text: "" });
    expect((await runtime.sessions.get(id)).usage.input).toBe(7 * usage.input);
  });

  test("a refusal runs nothing, fails with the reason, and leaves the context", async () => {
    const { ask, ran, requests } = await open(model, ({ raw }, at) =>
      raw.includes("forbidden") ? { text: "I will", call: call(at), ending: "refusal" } : { text: "Fine." },
    );
    await ask("Harmless");
    const reason = model.startsWith("anthropic") ? /cyber: It could do harm/ : /refused.*(SAFETY|content_filter)/;
    expect(await ask("Something forbidden")).toMatchObject(failure(reason));
    expect([ran, requests.length]).toEqual([[], 2]);
    expect(await ask()).toMatchObject({ outcome: "completed", text: "Fine." });
    expect(requests[2]!.raw).toContain("Harmless");
  });

  test("a reply that is cut at the output limit goes on, and the answer is whole", async () => {
    const replies = [{ text: "One, tw", ending: "length" }, { text: "o, thr", ending: "length" }, { text: "ee." }];
    const { ask, requests } = await open(model, (_, at) => replies[at] ?? { text: "la", ending: "length" });
    expect(await ask()).toMatchObject({ outcome: "completed", text: "One, two, three." });
    expect(requests[2]!.raw).toContain("One, tw");
    expect(await ask()).toMatchObject({ ...failure(/output limit 5 times/), text: "lalalalala" });
  });

  test("the same failing call is stopped after a few", async () => {
    const { ask, ran } = await open(model, (_, at) => ({ call: call(at, "broken") }));
    expect(await ask()).toMatchObject(failure(/same failing call of broken 5 times.*No such file/));
    expect(ran).toHaveLength(5);
  });

  test("529 for a minute is waited out, and costs nothing", async () => {
    let began: number | undefined;
    const { ask, requests, runtime, id } = await open(model, () => {
      began ??= Date.now();
      return Date.now() - began < 60_000 ? OVERLOADED : { text: "Back.", usage };
    });
    expect(await ask()).toMatchObject({ outcome: "completed", text: "Back." });
    expect(requests.length).toBeLessThan(10);
    expect(await runtime.sessions.get(id)).toMatchObject({ outage: null, usage });
  });
});

const GEMINI = "google/gemini-2.5-flash";

test.each(["OTHER", "MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL"])("Gemini's %s is no answer", async (ending) => {
  const { ask, requests } = await open(GEMINI, (_, at) => ({ text: at % 2 ? "Let me" : "", ending }));
  expect(await ask()).toMatchObject(failure(new RegExp(`${ending}.*4 tries`)));
  expect(requests).toHaveLength(4);
});

test.each([
  ["a result", (raw: string) => raw.includes("result number 1"), ["failed", "completed"]],
  ["the input before it", (raw: string) => /functionResponse/.test(raw), ["failed", "failed", "completed"]],
])("a session goes on when what is refused is %s", async (_, refuses, outcomes) => {
  const { ask } = await open(GEMINI, ({ raw }, at) =>
    at === 0 ? { call: call(at) } : refuses(raw) ? { ending: "refusal" } : { text: "Fine." },
  );
  for (const outcome of outcomes) expect(await ask()).toMatchObject({ outcome });
});

test("a call that was cut off before its arguments does not run", async () => {
  const cut = { call: { ...call(0), args: {} }, ending: "length" };
  const { ask, ran } = await open(FAMILY_MODELS[0]!, (_, at) => (at === 0 ? cut : { text: "Sorry." }));
  expect([(await ask()).text, ran]).toEqual(["Sorry.", []]);
});

function random(seed: number) {
  let state = seed * 2654435761;
  return (below: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

const ENDINGS = [undefined, undefined, "length", "refusal", "cut", "reset", "OTHER", "MALFORMED_RESPONSE", "error"];
const ERRORS: [number, string][] = [
  [529, "Overloaded"],
  [500, ""],
  [429, "Slow down"],
  [400, "prompt is too long"],
  [400, "Invalid signature in thinking block"],
  [401, "Bad key"],
  [404, "No such model"],
];

/** 15 minutes of outage take 35 tries, and a few rounds of those fit in a run that has no luck at all. */
const MOST_CALLS = 150;
const FIRST_SEED = sizeFrom("SEED", 1);
const SEEDS = process.env.SEED ? sizeFrom("ENDINGS", 1) : sizeFrom("ENDINGS", 12, 300);

test("whatever a provider sends, each run ends with an answer or a reason, in a bounded number of calls", async () => {
  const skipWaits = movableClock();
  let script: OddScript = () => ({});
  const tools = [tool("broken", () => Promise.reject(new Error("No such file")))];
  const { runtime, requests, faults } = await oddRuntime((seen, at) => script(seen, at), { tools });
  const outcomes = new Set<string | null>();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const below = random(seed);
    const pick = <T>(items: readonly T[]) => items[below(items.length)]!;
    // A provider that has few habits repeats them, which is what tests the bounds.
    const habits = Array.from({ length: 1 + below(4) }, () => {
      const [status, message] = pick(ERRORS);
      if (below(4) === 0) return { status, error: { message } };
      const [text, thought] = [pick([undefined, " ", "Words."]), pick([undefined, "Hm."])];
      return { text, thought, ending: pick(ENDINGS), tool: pick([undefined, undefined, "broken", "invented"]) };
    });
    script = (_, at) => {
      const habit = pick(habits);
      return habit.tool ? { ...habit, call: call(at, habit.tool) } : habit;
    };
    const id = await runtime.create({ model: FAMILY_MODELS[seed % FAMILY_MODELS.length], tools: ["broken"] });
    const stop = skipWaits(runtime.sessions, id);
    requests.length = 0;
    const { outcome, text, error } = await runtime.ask(id, "Hello");
    const about = `SEED=${seed}: ${outcome} after ${requests.length} calls, from ${JSON.stringify(habits)}`;
    expect((outcome === "completed" ? text : (error ?? "")).trim(), about).not.toBe("");
    expect(requests.length, about).toBeLessThan(MOST_CALLS);
    outcomes.add(outcome);
    script = () => ({ text: "Well again." });
    expect(await runtime.ask(id, "Again"), about).toMatchObject({ outcome: "completed", text: "Well again." });
    expect([faults, runtime.warnings.filter((text) => text.includes("A step of"))], about).toEqual([[], []]);
    await stop();
  }
  if (SEEDS >= 12) expect(outcomes).toEqual(new Set(["completed", "failed"]));
});
