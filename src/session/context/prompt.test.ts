import { expect, test } from "vitest";
import { EMPTY_CONTEXT } from "../fold/context.js";
import type { Context, Item } from "../format/state.js";
import { buildPrompt } from "./prompt.js";

const image = { name: "a.png", mediaType: "image/png", bytes: 3, blob: "0".repeat(64) };
const input = (seq: number, more = {}): Item => ({
  kind: "input",
  seq,
  at: 0,
  text: `Question ${seq}`,
  source: { kind: "person" },
  ...more,
});
const reply = (seq: number, output: string): Item => ({
  kind: "reply",
  seq,
  model: "a",
  parts: [
    { type: "reasoning", text: "Hm" },
    { type: "call", nativeId: "same", name: "read", args: {} },
  ],
  results: [{ seq: seq + 1, status: "ok", output }],
});
const adding =
  (item: Item) =>
  ({ items }: Context) => ({ items: [...items, item] });

test("a request is the same whether or not earlier ones were made from its context", () => {
  let now = { ...EMPTY_CONTEXT, model: "a", media: new Map() };
  const changes: ((context: Context) => Partial<typeof now>)[] = [
    adding(input(1, { attachments: [image] })),
    adding(reply(2, "first")),
    () => ({ media: new Map([[image, "AAAA"]]) }),
    adding(input(4)),
    adding({ kind: "notice", seq: 5, text: "Git changed", ahead: true }),
    adding(reply(6, "a repeated id")),
    ({ items }) => ({ items: items.with(1, reply(2, "pruned")) }),
    () => ({ model: "b" }),
    () => ({ model: "a" }),
    () => ({ reasoningFrom: 4 }),
    () => ({ media: new Map() }),
    () => ({ summary: "So far" }),
    () => ({ carried: "Todos" }),
    ({ items }) => ({ items: items.slice(0, 2) }),
  ];
  let last = {};
  for (const change of changes) {
    now = { ...now, ...change(now) };
    const { model, media, ...context } = now;
    const prompt = buildPrompt(context, model, media);
    const unseen = { ...context, items: context.items.map((item) => ({ ...item })) };
    expect(prompt).toEqual(buildPrompt(unseen, model, media));
    expect(prompt).not.toEqual(last);
    last = prompt;
  }
});
